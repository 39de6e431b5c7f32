//! A job as XXL-JOB would show it. What XXL-JOB lacks is shown as the nearest thing that it has.

use chrono_tz::Tz;
use onbeat_model::xxl::JobFields;
use onbeat_model::{
    Cadence, Job, JobSpec, Misfire, Overlap, Refusal, Route, ScriptLanguage, Span, Task, Time,
};
use serde_json::{Value, json};

use super::call::Call;

pub async fn rows(call: &Call, jobs: Vec<Job>) -> Result<Vec<Value>, Refusal> {
    let groups = call.group_ids().await?;
    let children = call.scheduler.children(&call.caller, &jobs.iter().map(|job| job.id).collect()).await?;
    let mut rows = Vec::new();
    for job in jobs {
        let script = match job.spec.task {
            Task::Script(_) => call.scheduler.script_versions(&call.caller, job.id).await?.into_iter().next(),
            _ => None,
        };
        let children: Vec<_> = children.get(&job.id).into_iter().flatten().map(ToString::to_string).collect();
        let (fields, is_started) = (fields(&job.spec), is_started(&job.spec));
        let cron = if fields.schedule_type == "CRON" { fields.schedule_conf.as_str() } else { "" };
        let millis = |at: Option<Time>| at.filter(|_| is_started).map_or(0, |at| at.timestamp_millis());
        rows.push(json!({
            "id": job.id,
            "jobGroup": groups.get(&job.spec.group),
            "jobDesc": fields.description,
            "name": fields.description,
            "nameAsRead": fields.description,
            "author": fields.author,
            "alarmEmail": fields.alarm_email,
            "scheduleType": fields.schedule_type,
            "scheduleConf": fields.schedule_conf,
            "jobCron": cron,
            "jobCronAsRead": cron,
            "misfireStrategy": fields.misfire_strategy,
            "executorRouteStrategy": fields.route_strategy,
            "executorBlockStrategy": fields.block_strategy,
            "executorHandler": fields.handler,
            "executorParam": fields.param,
            "executorTimeout": fields.timeout,
            "executorFailRetryCount": fields.retries,
            "glueType": fields.glue_type,
            "glueSource": fields.glue_source,
            "glueRemark": script.as_ref().map_or("", |script| &script.note),
            "glueUpdatetime": call.date(script.as_ref().map_or(job.created_at, |script| script.saved_at)),
            "childJobId": children.join(","),
            "addTime": call.date(job.created_at),
            "updateTime": call.date(job.updated_at),
            "triggerStatus": u8::from(is_started),
            "triggerLastTime": millis(job.last_run.map(|run| run.ended_at)),
            "triggerNextTime": millis(job.next_at),
        }));
    }
    Ok(rows)
}

/// The reverse of [`JobFields::translate`], but for the script's remark, which belongs to its version.
pub fn fields(spec: &JobSpec) -> JobFields {
    let schedule = spec.schedule.as_ref().map(|schedule| cadence(&schedule.cadence, schedule.zone));
    let (schedule_type, schedule_conf) = schedule.unwrap_or(("NONE", String::new()));
    let (glue_type, glue_source) = match &spec.task {
        Task::Script(script) if script.language == ScriptLanguage::Node => {
            ("GLUE_NODEJS".to_owned(), script.source.clone())
        }
        Task::Script(script) => (format!("GLUE_{}", script.language).to_uppercase(), script.source.clone()),
        Task::Handler(_) | Task::Http(_) => ("BEAN".to_owned(), String::new()),
    };
    JobFields {
        description: description(spec).to_owned(),
        author: spec.owner.clone(),
        alarm_email: spec.alarm.email.join(","),
        schedule_type: schedule_type.to_owned(),
        schedule_conf,
        misfire_strategy: match spec.misfire {
            Misfire::Skip => "DO_NOTHING",
            Misfire::Once | Misfire::All => "FIRE_ONCE_NOW",
        }
        .to_owned(),
        route_strategy: match spec.route {
            Route::RoundRobin => "ROUND".to_owned(),
            Route::Broadcast => "SHARDING_BROADCAST".to_owned(),
            route => route.as_str().to_uppercase(),
        },
        block_strategy: match spec.overlap {
            Overlap::Queue | Overlap::Allow => "SERIAL_EXECUTION",
            Overlap::Skip => "DISCARD_LATER",
            Overlap::Replace => "COVER_EARLY",
        }
        .to_owned(),
        handler: handler(spec).to_owned(),
        param: spec.params.clone(),
        timeout: spec.timeout.map_or(0, seconds),
        retries: spec.retries.into(),
        glue_type,
        glue_source,
        glue_remark: String::new(),
    }
}

pub fn description(spec: &JobSpec) -> &str {
    if spec.description.trim().is_empty() { &spec.name } else { &spec.description }
}

pub fn handler(spec: &JobSpec) -> &str {
    if let Task::Handler(name) = &spec.task { name } else { "" }
}

/// To XXL-JOB, a job without a schedule is always stopped, and still follows its parents.
pub fn is_started(spec: &JobSpec) -> bool {
    spec.enabled && spec.schedule.is_some()
}

fn cadence(cadence: &Cadence, zone: Tz) -> (&'static str, String) {
    match cadence {
        Cadence::Cron(cron) => ("CRON", cron.to_string()),
        Cadence::Every(period) => ("FIX_RATE", seconds(*period).to_string()),
        Cadence::Delay(pause) => ("FIX_DELAY", seconds(*pause).to_string()),
        Cadence::At(at) => ("CRON", at.with_timezone(&zone).format("%-S %-M %-H %-d %-m ? %Y").to_string()),
    }
}

fn seconds(span: Span) -> i64 {
    (span.millis() + 999) / 1000
}

#[cfg(test)]
mod tests {
    use onbeat_model::JobDraft;

    use super::*;

    #[test]
    fn every_route_and_language_is_shown_by_a_word_that_translates_back_to_it() {
        for (route, language) in Route::ALL.iter().zip(ScriptLanguage::ALL.iter().cycle()) {
            let task = json!({"script": {"language": language, "source": "true"}});
            let draft = json!({"group": "billing", "name": "a", "route": route, "task": task});
            let spec = serde_json::from_value::<JobDraft>(draft).unwrap().validate().unwrap();
            let back = fields(&spec).translate("billing", "a", Tz::UTC);
            assert_eq!(back.faults, []);
            assert_eq!((back.draft.route, back.draft.validate().unwrap().task), (*route, spec.task));
        }
    }
}
