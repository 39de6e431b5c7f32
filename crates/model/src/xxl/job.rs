//! Translates the fields of an XXL-JOB job into a draft that behaves as that job does.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::keywords::{
    MISFIRES, OVERLAPS, ROUTES, check_glue_type, parse_keyword, script_language, unknown_keyword,
};
use crate::alarm::mail_addresses;
use crate::cron::Cron;
use crate::input::{self, FieldErrors};
use crate::naming::one_line;
use crate::text::normalize;
use crate::{
    AlarmDraft, Backoff, FieldError, InputError, JobDraft, Join, Overlap, OverlapScope, Route,
    ScheduleDraft, ScriptDraft, Span, SpanDraft, TaskDraft, Zone, limits,
};

/// A job in XXL-JOB's own fields. What is null or absent there is empty or zero here.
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
    /// The draft is stopped, has no parents, and is not yet validated.
    pub draft: JobDraft,
    /// What could not be carried over, under the names of XXL-JOB's form fields. In the place of
    /// each, the draft has the nearest value that is allowed, or the default.
    pub errors: Vec<FieldError>,
}

impl JobFields {
    /// `zone` is the one in which XXL-JOB reads cron expressions.
    pub fn translate(&self, group: &str, name: &str, zone: Zone) -> Translation {
        let Self {
            description,
            author,
            alarm_email,
            schedule_type,
            schedule_conf,
            misfire_strategy,
            route_strategy,
            block_strategy,
            handler,
            param,
            timeout,
            retries,
            glue_type,
            glue_source,
            glue_remark,
        } = self;
        let mut errors = FieldErrors::default();
        let route = errors.take(
            "executorRouteStrategy",
            parse_keyword(route_strategy, &ROUTES),
        );
        let overlap = errors.take(
            "executorBlockStrategy",
            parse_keyword(block_strategy, &OVERLAPS),
        );
        let timeout = capped(
            *timeout,
            limits::TIMEOUT.millis() / 1000,
            "executorTimeout",
            &mut errors,
        );
        let draft = JobDraft {
            group: group.to_owned(),
            name: name.to_owned(),
            description: description.trim().to_owned(),
            owner: one_line(author, limits::OWNER),
            enabled: Some(false),
            schedule: translate_schedule(schedule_type, schedule_conf, zone, &mut errors),
            task: translate_task(handler, glue_type, glue_source, glue_remark, &mut errors),
            params: param.clone(),
            route,
            shards: None,
            shard_params: None,
            // XXL-JOB sends nothing when every executor is busy, so with busyover its block
            // strategy never applies.
            overlap: if route == Route::Busyover {
                Overlap::Skip
            } else {
                overlap
            },
            overlap_scope: OverlapScope::Executor,
            queue_limit: None,
            misfire: errors.take(
                "misfireStrategy",
                parse_keyword(misfire_strategy, &MISFIRES),
            ),
            timeout: (timeout > 0).then(|| SpanDraft::Seconds(timeout.into())),
            retries: capped(
                *retries,
                limits::RETRIES.into(),
                "executorFailRetryCount",
                &mut errors,
            ),
            retry_delay: None,
            retry_backoff: Backoff::default(),
            retry_max_delay: None,
            after: Vec::new(),
            join: Join::default(),
            period: None,
            fan_out: None,
            timer_concurrency: None,
            tags: Vec::new(),
            secrets: Vec::new(),
            labels: Default::default(),
            canary: None,
            priority: Default::default(),
            retention: None,
            failure_retention: None,
            alarm: Some(AlarmDraft {
                email: translate_alarm_email(alarm_email, &mut errors),
                channels: Vec::new(),
                expected_duration: None,
                success_within: None,
                pause_after: None,
                remind_every: None,
            }),
            if_revision: None,
            id: IgnoredAny,
            next_at: IgnoredAny,
            script_version: IgnoredAny,
            last_run: IgnoredAny,
            recent_runs: IgnoredAny,
            revision: IgnoredAny,
            created_at: IgnoredAny,
            updated_at: IgnoredAny,
        };
        Translation {
            draft,
            errors: errors.finish(()).err().unwrap_or_default(),
        }
    }
}

fn translate_schedule(
    schedule_type: &str,
    schedule_conf: &str,
    zone: Zone,
    errors: &mut FieldErrors,
) -> Option<ScheduleDraft> {
    let draft = |cron, every, delay| ScheduleDraft {
        cron,
        every,
        delay,
        at: None,
        zone: Some(zone.name().to_owned()),
        start: None,
        end: None,
        spread: None,
        calendar: None,
    };
    let conf = normalize(schedule_conf);
    let schedule = match normalize(schedule_type).to_ascii_uppercase().as_str() {
        "NONE" => return None,
        "" if conf.is_empty() => return None,
        "CRON" | "" => translate_cron(&conf).map(|cron| draft(Some(cron), None, None)),
        "FIX_RATE" => parse_period(&conf).map(|every| draft(None, Some(every), None)),
        "FIX_DELAY" => parse_period(&conf).map(|delay| draft(None, None, Some(delay))),
        other => {
            errors.add(
                "scheduleType",
                unknown_keyword(other, &["NONE", "CRON", "FIX_RATE", "FIX_DELAY"]),
            );
            return None;
        }
    };
    errors.take("scheduleConf", schedule.map(Some))
}

fn translate_task(
    handler: &str,
    glue_type: &str,
    glue_source: &str,
    glue_remark: &str,
    errors: &mut FieldErrors,
) -> TaskDraft {
    errors.take("glueType", check_glue_type(glue_type));
    match script_language(glue_type) {
        None => TaskDraft {
            handler: handler.to_owned(),
            script: None,
            http: None,
        },
        Some(language) => TaskDraft {
            handler: String::new(),
            script: Some(ScriptDraft {
                language,
                source: glue_source.to_owned(),
                note: one_line(glue_remark, limits::SCRIPT_NOTE),
            }),
            http: None,
        },
    }
}

/// Validates each address separately, so that one bad address does not drop the others.
fn translate_alarm_email(alarm_email: &str, errors: &mut FieldErrors) -> Vec<String> {
    let addresses = |entry: &str| errors.take("alarmEmail", mail_addresses(&[entry.to_owned()]));
    normalize(alarm_email)
        .split([',', ';'])
        .flat_map(addresses)
        .collect()
}

/// Clamps a number to `0..=max`. A negative one is no error, because XXL-JOB reads it as none.
fn capped(given: i64, max: i64, field: &str, errors: &mut FieldErrors) -> u32 {
    if given > max {
        errors.add(field, InputError::out_of_range(0, max));
    }
    given.clamp(0, max).try_into().unwrap_or_default()
}

fn parse_period(seconds: &str) -> Result<SpanDraft, InputError> {
    let max = (Span::MAX.millis() / 1000).try_into().unwrap_or(u32::MAX);
    let seconds = input::number(seconds.parse().unwrap_or(0), 1, max)?;
    Ok(SpanDraft::Seconds(seconds.into()))
}

/// Returns the expression without the steps that XXL-JOB ignores: a step of zero, and a step after
/// a name.
fn translate_cron(text: &str) -> Result<String, InputError> {
    let term = |term: &str| match term.split_once('/') {
        Some((start, "0")) if start.parse::<u32>().is_ok() => start.to_owned(),
        Some((start, _)) if start.starts_with(|c: char| c.is_ascii_alphabetic()) => {
            start.to_owned()
        }
        _ => term.to_owned(),
    };
    let field = |field: &str| field.split(',').map(term).collect::<Vec<_>>().join(",");
    let fields: Vec<_> = text.split_whitespace().map(field).collect();
    // Onbeat would read five fields as Unix's, where the first is the minute and Monday is 1.
    if fields.len() < 6 {
        let detail =
            format!("{text:?} is not Quartz's cron, which has six or seven fields, seconds first.");
        return Err(InputError::Unreadable { detail });
    }
    Ok(fields.join(" ").parse::<Cron>()?.to_string())
}

#[cfg(test)]
mod tests;
