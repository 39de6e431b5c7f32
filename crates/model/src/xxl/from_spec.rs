//! Converts a job into XXL-JOB's fields. A setting that XXL-JOB lacks becomes the nearest that it
//! has.

use super::job::JobFields;
use super::keywords::{MISFIRES, OVERLAPS, ROUTES, glue_type, keyword_for};
use crate::{Cadence, JobSpec, Misfire, Span, Task, Zone};

/// This reverses [`JobFields::translate`], except for the script's remark, which belongs to the
/// script's version.
impl From<&JobSpec> for JobFields {
    fn from(spec: &JobSpec) -> Self {
        let JobSpec {
            owner,
            schedule,
            task,
            params,
            route,
            overlap,
            misfire,
            timeout,
            retries,
            alarm,
            // `description` reads these two.
            name: _,
            description: _,
            // `JobFields` has no place for the rest.
            group: _,
            enabled: _,
            shards: _,
            shard_params: _,
            overlap_scope: _,
            queue_limit: _,
            retry_delay: _,
            retry_backoff: _,
            retry_max_delay: _,
            after: _,
            join: _,
            period: _,
            tags: _,
            secrets: _,
            labels: _,
            canary: _,
            priority: _,
            fan_out: _,
            timer_concurrency: _,
            retention: _,
            failure_retention: _,
        } = spec;
        let (schedule_type, schedule_conf) = match schedule {
            Some(schedule) => schedule_type_and_conf(&schedule.cadence, schedule.zone),
            None => ("NONE", String::new()),
        };
        let script = match task {
            Task::Script(script) => Some(script),
            Task::Handler(_) | Task::Http(_) => None,
        };
        let misfire = match *misfire {
            Misfire::All => Misfire::Once,
            other => other,
        };
        Self {
            description: description(spec).to_owned(),
            author: owner.clone(),
            alarm_email: alarm.email.join(","),
            schedule_type: schedule_type.to_owned(),
            schedule_conf,
            misfire_strategy: keyword_for(misfire, &MISFIRES).to_owned(),
            route_strategy: keyword_for(*route, &ROUTES).to_owned(),
            block_strategy: keyword_for(*overlap, &OVERLAPS).to_owned(),
            handler: task.handler().to_owned(),
            param: params.clone(),
            timeout: timeout.map_or(0, seconds_rounded_up),
            retries: (*retries).into(),
            glue_type: glue_type(script.map(|script| script.language)).to_owned(),
            glue_source: script
                .map(|script| script.source.clone())
                .unwrap_or_default(),
            glue_remark: String::new(),
        }
    }
}

/// Returns the job's description or, if that is blank, its name. XXL-JOB requires a description.
pub fn description(spec: &JobSpec) -> &str {
    if spec.description.trim().is_empty() {
        &spec.name
    } else {
        &spec.description
    }
}

fn schedule_type_and_conf(cadence: &Cadence, zone: Zone) -> (&'static str, String) {
    match cadence {
        Cadence::Cron(cron) => ("CRON", cron.to_string()),
        Cadence::Every(period) => ("FIX_RATE", seconds_rounded_up(*period).to_string()),
        Cadence::Delay(pause) => ("FIX_DELAY", seconds_rounded_up(*pause).to_string()),
        Cadence::At(at) => (
            "CRON",
            at.with_timezone(&zone)
                .format("%-S %-M %-H %-d %-m ? %Y")
                .to_string(),
        ),
    }
}

fn seconds_rounded_up(span: Span) -> i64 {
    (span.millis() + 999) / 1000
}
