//! The alarms that a job gets without asking when its work stalls: for a run that seems stuck, and
//! for a queue that has begun to skip.

use onbeat_model::{Reason, Span, Trouble};
use onbeat_records::{AttemptRecord, JobRecord, Phase, RunRecord};

use super::lifecycle;
use crate::state::{Alarms, Condition, EngineState, JobState, OUTAGE_GRACE};
use crate::step::JobStep;

const STUCK: Condition = |trouble| matches!(trouble, Trouble::Stuck { .. });
const QUEUE_FULL: Condition = |trouble| matches!(trouble, Trouble::QueueFull { .. });

pub(super) fn check(job: &mut JobState, step: &mut JobStep) {
    check_stuck(job, step);
    if job.alarms.find_open(QUEUE_FULL).is_some() {
        let waiting = job.runs.iter();
        let waiting =
            waiting.filter(|run| run.facts.judged && !run.is_keyed() && !run.is_under_way());
        if waiting.count() <= job.record.spec.queue_limit as usize / 2 {
            lifecycle::resolve(&mut job.alarms, step.engine, QUEUE_FULL);
        }
    }
}

/// A timeout ends an attempt by itself, and an `expected_duration` has an alarm of its own.
fn check_stuck(job: &mut JobState, step: &mut JobStep) {
    let record = &job.record;
    let alarm = job.alarms.find_open(STUCK);
    let reported = alarm.and_then(|alarm| alarm.trouble.run());
    let is_watched = |attempt: &&AttemptRecord| {
        matches!(attempt.phase, Phase::Running | Phase::InDoubt) && attempt.timeout.is_none()
    };
    let since = |run: &RunRecord| {
        let watched = run.attempts.iter().filter(is_watched);
        Some((
            watched.filter_map(|attempt| attempt.cleared_at).min()?,
            run.shown_id(),
        ))
    };
    let own_runs = job.runs.iter().filter(|run| run.group == record.group);
    let Some((started_at, run)) = own_runs.filter_map(since).min() else {
        step.engine.stuck_limits.remove(&record.id);
        return lifecycle::resolve(&mut job.alarms, step.engine, STUCK);
    };
    if reported == Some(run) {
        return;
    }
    let limit = step.stuck_or_wake(started_at);
    match limit.filter(|_| record.spec.alarm.expected_duration.is_none()) {
        Some(limit) if step.due_or_wake_at(step.resumed_at() + OUTAGE_GRACE) => {
            let after = Span::seconds(limit.num_seconds());
            let trouble = Trouble::Stuck { run, after };
            let job_id = Some(record.id);
            lifecycle::raise(
                &mut job.alarms,
                step.engine,
                record.group,
                job_id,
                trouble,
                1,
            );
        }
        _ => lifecycle::resolve(&mut job.alarms, step.engine, STUCK),
    }
}

pub(super) fn run_ended(
    job: &JobRecord,
    alarms: &mut Alarms,
    run: &RunRecord,
    engine: &mut EngineState,
) {
    let reason = run.verdict().and_then(|attempt| attempt.reason.as_ref());
    if let Some(&Reason::QueueFull { limit }) = reason {
        let trouble = Trouble::QueueFull { run: run.id, limit };
        lifecycle::raise(alarms, engine, job.group, Some(job.id), trouble, 1);
    }
}
