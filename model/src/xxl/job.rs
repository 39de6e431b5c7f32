//! From the fields of an XXL-JOB job to a draft that behaves as that job does.

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use crate::cron::Cron;
use crate::input::{self, Faults, tidy};
use crate::{
    AlarmDraft, FieldError, Flaw, JobDraft, Misfire, Overlap, OverlapScope, Route, ScheduleDraft,
    ScriptDraft, ScriptLanguage, Span, SpanDraft, TaskDraft,
};

const MAX_NAME: usize = 128;
const MAX_RETRIES: i64 = 100;
const MAX_TIMEOUT: i64 = 365 * 86_400;

const ROUTES: [(&str, Route); 10] = [
    ("FIRST", Route::First),
    ("LAST", Route::Last),
    ("ROUND", Route::RoundRobin),
    ("RANDOM", Route::Random),
    ("CONSISTENT_HASH", Route::ConsistentHash),
    ("LEAST_FREQUENTLY_USED", Route::LeastFrequentlyUsed),
    ("LEAST_RECENTLY_USED", Route::LeastRecentlyUsed),
    ("FAILOVER", Route::Failover),
    ("BUSYOVER", Route::Busyover),
    ("SHARDING_BROADCAST", Route::Broadcast),
];
const OVERLAPS: [(&str, Overlap); 3] = [
    ("SERIAL_EXECUTION", Overlap::Queue),
    ("DISCARD_LATER", Overlap::Skip),
    ("COVER_EARLY", Overlap::Replace),
];
const MISFIRES: [(&str, Misfire); 2] = [("DO_NOTHING", Misfire::Skip), ("FIRE_ONCE_NOW", Misfire::Once)];
const GLUE_TYPES: [(&str, Option<ScriptLanguage>); 7] = [
    ("BEAN", None),
    ("GLUE_GROOVY", Some(ScriptLanguage::Groovy)),
    ("GLUE_SHELL", Some(ScriptLanguage::Shell)),
    ("GLUE_PYTHON", Some(ScriptLanguage::Python)),
    ("GLUE_PHP", Some(ScriptLanguage::Php)),
    ("GLUE_NODEJS", Some(ScriptLanguage::Node)),
    ("GLUE_POWERSHELL", Some(ScriptLanguage::Powershell)),
];
const PYTHON_2: &str = "GLUE_PYTHON2";

/// A job as XXL-JOB words it. What is null or absent there is empty or zero here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = XxlJobFields))]
#[serde(default, deny_unknown_fields)]
pub struct JobFields {
    pub description: String,
    pub author: String,
    pub alarm_email: String,
    /// If empty, `schedule_conf` is a cron expression, as 2.2's `jobCron` is.
    pub schedule_type: String,
    pub schedule_conf: String,
    pub misfire_strategy: String,
    pub route_strategy: String,
    pub block_strategy: String,
    pub handler: String,
    pub param: String,
    /// In seconds.
    pub timeout: i64,
    pub retries: i64,
    pub glue_type: String,
    pub glue_source: String,
    pub glue_remark: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Translation {
    /// Stopped, without parents, and not yet validated.
    pub draft: JobDraft,
    /// What could not be carried over, under the names of XXL-JOB's form fields. In the place of each, the
    /// draft has the nearest value that is allowed, or the default.
    pub faults: Vec<FieldError>,
}

impl JobFields {
    /// `zone` is the one in which XXL-JOB reads cron expressions.
    pub fn translate(&self, group: &str, name: &str, zone: Tz) -> Translation {
        let mut faults = Faults::default();
        let route = faults.take("executorRouteStrategy", word(&self.route_strategy, &ROUTES));
        let overlap = faults.take("executorBlockStrategy", word(&self.block_strategy, &OVERLAPS));
        let timeout = capped(self.timeout, MAX_TIMEOUT, "executorTimeout", &mut faults);
        let draft = JobDraft {
            group: group.to_owned(),
            name: name.to_owned(),
            description: self.description.trim().to_owned(),
            owner: one_line(&self.author, 128),
            enabled: Some(false),
            schedule: self.schedule(zone, &mut faults),
            task: self.task(&mut faults),
            params: self.param.clone(),
            route,
            // XXL-JOB sends nothing when every executor is busy, so the block strategy never comes into play.
            overlap: if route == Route::Busyover { Overlap::Skip } else { overlap },
            overlap_scope: OverlapScope::Executor,
            misfire: faults.take("misfireStrategy", word(&self.misfire_strategy, &MISFIRES)),
            timeout: (timeout > 0).then(|| SpanDraft::Seconds(timeout.into())),
            retries: capped(self.retries, MAX_RETRIES, "executorFailRetryCount", &mut faults),
            alarm: Some(AlarmDraft { email: self.receivers(&mut faults), ..AlarmDraft::default() }),
            ..JobDraft::default()
        };
        Translation { draft, faults: faults.finish(()).err().unwrap_or_default() }
    }

    fn schedule(&self, zone: Tz, faults: &mut Faults) -> Option<ScheduleDraft> {
        let blank = ScheduleDraft { zone: Some(zone.name().to_owned()), ..ScheduleDraft::default() };
        let conf = tidy(&self.schedule_conf);
        let schedule = match tidy(&self.schedule_type).to_ascii_uppercase().as_str() {
            "NONE" => return None,
            "" if conf.is_empty() => return None,
            "CRON" | "" => quartz(&conf).map(|cron| ScheduleDraft { cron: Some(cron), ..blank }),
            "FIX_RATE" => period(&conf).map(|every| ScheduleDraft { every: Some(every), ..blank }),
            "FIX_DELAY" => period(&conf).map(|delay| ScheduleDraft { delay: Some(delay), ..blank }),
            other => {
                faults.add("scheduleType", not_among(other, &["NONE", "CRON", "FIX_RATE", "FIX_DELAY"]));
                return None;
            }
        };
        faults.take("scheduleConf", schedule.map(Some))
    }

    fn task(&self, faults: &mut Faults) -> TaskDraft {
        let language = if tidy(&self.glue_type).eq_ignore_ascii_case(PYTHON_2) {
            let detail = "Onbeat has one Python, which XXL-JOB's executors from 3.2 run as python3.".into();
            faults.add("glueType", Flaw::Unreadable { detail });
            Some(ScriptLanguage::Python)
        } else {
            faults.take("glueType", word(&self.glue_type, &GLUE_TYPES))
        };
        let Some(language) = language else {
            return TaskDraft { handler: self.handler.clone(), ..TaskDraft::default() };
        };
        let (source, note) = (self.glue_source.clone(), one_line(&self.glue_remark, 200));
        TaskDraft { script: Some(ScriptDraft { language, source, note }), ..TaskDraft::default() }
    }

    /// One bad address does not cost the others their mail.
    fn receivers(&self, faults: &mut Faults) -> Vec<String> {
        let mut receivers = Vec::new();
        for entry in tidy(&self.alarm_email).split([',', ';']) {
            let mut own = Faults::default();
            let alarm = AlarmDraft { email: vec![entry.to_owned()], ..AlarmDraft::default() };
            receivers.extend(alarm.validate(&mut own).email);
            for error in own.finish(()).err().unwrap_or_default() {
                faults.add("alarmEmail", error.flaw);
            }
        }
        receivers
    }
}

/// `None` for `BEAN` and for what is unknown.
pub fn script_language(glue_type: &str) -> Option<ScriptLanguage> {
    let is_python_2 = tidy(glue_type).eq_ignore_ascii_case(PYTHON_2);
    if is_python_2 { Some(ScriptLanguage::Python) } else { word(glue_type, &GLUE_TYPES).ok().flatten() }
}

/// A legal name that is as near to the description as can be. If that is taken, it gets the first number
/// from `number` on that makes it free. `is_taken` should compare by [`name_key`](crate::name_key).
pub fn job_name(description: &str, mut number: u32, is_taken: impl Fn(&str) -> bool) -> String {
    let plain = Some(one_line(description, MAX_NAME)).filter(|name| !name.is_empty());
    let plain = plain.unwrap_or_else(|| "job".to_owned());
    let mut name = plain.clone();
    while is_taken(&name) {
        let suffix = format!("-{number}");
        name = one_line(&plain, MAX_NAME - suffix.len()) + &suffix;
        number = number.wrapping_add(1);
    }
    name
}

/// Any text as one line of at most `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    line.chars().take(max).collect::<String>().trim_end().to_owned()
}

/// An empty text means the first of `words`, as XXL-JOB's form has it.
fn word<T: Copy>(given: &str, words: &[(&str, T)]) -> Result<T, Flaw> {
    let given = tidy(given);
    let found = words.iter().find(|(word, _)| given.is_empty() || word.eq_ignore_ascii_case(&given));
    let all = || words.iter().map(|(word, _)| *word).collect::<Vec<_>>();
    found.map(|(_, value)| *value).ok_or_else(|| not_among(&given, &all()))
}

fn not_among(given: &str, words: &[&str]) -> Flaw {
    Flaw::Unreadable { detail: format!("{:?} is not one of {}.", one_line(given, 64), words.join(", ")) }
}

/// XXL-JOB takes a negative number for none.
fn capped(given: i64, max: i64, field: &str, faults: &mut Faults) -> u32 {
    if given > max {
        faults.add(field, Flaw::out_of_range(0, max));
    }
    given.clamp(0, max).try_into().unwrap_or_default()
}

fn period(seconds: &str) -> Result<SpanDraft, Flaw> {
    let max = (Span::MAX.millis() / 1000).try_into().unwrap_or(u32::MAX);
    let seconds = input::number(seconds.parse().unwrap_or(0), 1, max)?;
    Ok(SpanDraft::Seconds(seconds.into()))
}

/// The expression without the steps that XXL-JOB passes over: one of zero, and one after a name.
fn quartz(text: &str) -> Result<String, Flaw> {
    let term = |term: &str| match term.split_once('/') {
        Some((start, "0")) if start.parse::<u32>().is_ok() => start.to_owned(),
        Some((start, _)) if start.starts_with(|c: char| c.is_ascii_alphabetic()) => start.to_owned(),
        _ => term.to_owned(),
    };
    let field = |field: &str| field.split(',').map(term).collect::<Vec<_>>().join(",");
    let fields: Vec<_> = text.split_whitespace().map(field).collect();
    // Onbeat would read five fields as Unix's, where the first is the minute and Monday is 1.
    if fields.len() < 6 {
        let detail = format!("{text:?} is not Quartz's cron, which has six or seven fields, seconds first.");
        return Err(Flaw::Unreadable { detail });
    }
    Ok(fields.join(" ").parse::<Cron>()?.to_string())
}

#[cfg(test)]
mod tests;
