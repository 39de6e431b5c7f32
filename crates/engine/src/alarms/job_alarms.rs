//! A job's alarms: for runs that fail or take too long, and for a success that does not come.

use onbeat_model::stack_trace::root_cause_first;
use onbeat_model::{AlarmEnd, AlarmId, Reason, RunState, Time, Trigger, Trouble};
use onbeat_records::{AttemptRecord, JobRecord, Pause, RunRecord};

use super::{lifecycle, period_alarms, stall_alarms};
use crate::runs;
use crate::state::{Alarms, Condition, EngineState, JobState, OUTAGE_GRACE};
use crate::step::JobStep;

/// How many characters of a handler's message an alarm quotes.
const MAX_QUOTED_CHARS: usize = 500;
/// How many failed times of backfills an alarm remembers.
const MAX_UNREPAIRED: usize = 1000;

const FAILING: Condition = |trouble| matches!(trouble, Trouble::Failing { .. });
const SLOW: Condition = |trouble| matches!(trouble, Trouble::Slow { .. });
pub(crate) const SET_ASIDE: Condition = |trouble| matches!(trouble, Trouble::SetAside { .. });
const OVERDUE: Condition = |trouble| matches!(trouble, Trouble::Overdue { .. });

/// Raises and ends the alarms that depend on the time.
pub(crate) fn check(job: &mut JobState, step: &mut JobStep) {
    lifecycle::expire(&mut job.alarms, step);
    if !job.record.deleted {
        check_duration(job, step);
        check_success_deadline(job, step);
        stall_alarms::check(job, step);
        period_alarms::check(job, step);
    }
}

fn check_duration(job: &mut JobState, step: &mut JobStep) {
    let Some(expected) = job.record.spec.alarm.expected_duration else {
        return;
    };
    let alarm = job.alarms.find_open(SLOW);
    let reported = alarm.and_then(|alarm| alarm.trouble.run());
    // The loop visits every run, so that each sets its timer.
    let mut newest_slow = None;
    for run in &job.runs {
        if run.group == job.record.group
            && !run.is_item()
            && let Some(started_at) = run.started_at()
            && step.due_or_wake_at(started_at + expected.delta())
            && (Some(run.id) <= reported || outage_grace_over_or_wake(started_at, step))
        {
            newest_slow = newest_slow.max(Some(run.id));
        }
    }
    match newest_slow {
        None => lifecycle::resolve(&mut job.alarms, step.engine, SLOW),
        Some(run) if Some(run) > reported => {
            let trouble = Trouble::Slow { run, expected };
            raise(&job.record, &mut job.alarms, step.engine, trouble, 1);
        }
        Some(_) => {}
    }
}

fn check_success_deadline(job: &mut JobState, step: &mut JobStep) {
    let Some(within) = job.record.spec.alarm.success_within else {
        return;
    };
    let Some(healthy_at) = job.cursor.healthy_at else {
        return;
    };
    let alarm = job.alarms.find_open(OVERDUE);
    let is_raised = alarm.is_some_and(|alarm| alarm.calm_since.is_none());
    if is_raised || !step.due_or_wake_at(healthy_at + within.delta()) {
        return;
    }
    if let Some(started_at) = job.runs.iter().filter_map(RunRecord::started_at).min()
        && !outage_grace_over_or_wake(started_at, step)
    {
        return;
    }
    let trouble = Trouble::Overdue { within };
    raise(&job.record, &mut job.alarms, step.engine, trouble, 1);
}

/// A run that started before an outage may have ended during it. Returns whether its executor has
/// had time to say so. If not, the job is advanced again when that time is over.
fn outage_grace_over_or_wake(started_at: Time, step: &mut JobStep) -> bool {
    let resumed_at = step.resumed_at();
    started_at >= resumed_at || step.due_or_wake_at(resumed_at + OUTAGE_GRACE)
}

/// Skips the due runs of a job that has reached its `pause_after`.
///
/// Only an operation can stop a job. This stage enforces the pause until an operation has done so,
/// and for the runs that were already queued.
pub(crate) fn enforce_pause(job: &mut JobState, step: &mut JobStep) {
    let alarm = job.alarms.find_open(FAILING);
    if alarm.is_none_or(|alarm| alarm.pause.is_none()) {
        return;
    }
    for run in &mut job.runs {
        let is_automatic = matches!(
            run.facts.trigger,
            Trigger::Schedule | Trigger::Misfire | Trigger::Parent
        );
        let is_queued = !run.is_under_way() && run.attempts.iter().all(AttemptRecord::is_unsent);
        if is_automatic && is_queued && step.due_or_wake_at(run.facts.due_at) {
            runs::stop_run(&job.record, run, step, RunState::Skipped, Reason::JobPaused);
        }
    }
}

pub(crate) fn run_ended(
    job: &JobRecord,
    alarms: &mut Alarms,
    run: &RunRecord,
    engine: &mut EngineState,
) {
    let state = run.state();
    if state == RunState::Succeeded {
        note_success(alarms, run, engine);
        lifecycle::resolve(alarms, engine, OVERDUE);
        return;
    }

    if job.deleted || is_expected_failure(job, alarms, run) {
        return;
    }
    stall_alarms::run_ended(job, alarms, run, engine);
    let Some(trouble) = trouble_of(run) else {
        return;
    };
    raise(job, alarms, engine, trouble, run.count());
    if run.facts.backfill.is_some()
        && let Some(alarm) = alarms.find_open(FAILING)
        && alarm.unrepaired.len() < MAX_UNREPAIRED
    {
        alarm.unrepaired.push(run.scheduled_at);
        lifecycle::save(alarm, engine);
    }
    if state.is_failure() {
        count_towards_pause(job, alarms, engine);
    }
}

/// A success ends the alarm for failures, but no other time makes up for a failed time of a backfill.
fn note_success(alarms: &mut Alarms, run: &RunRecord, engine: &mut EngineState) {
    let Some(alarm) = alarms.find_open(FAILING) else {
        return;
    };
    let is_repair = alarm.unrepaired.contains(&run.scheduled_at);
    if is_repair {
        alarm.unrepaired.retain(|time| *time != run.scheduled_at);
        lifecycle::save(alarm, engine);
    }
    // A late result or a mark says nothing about the runs that have failed since.
    let is_news = run.memory.reopened_from.is_none() || alarm.trouble.run() == Some(run.id);
    if alarm.unrepaired.is_empty() && (is_repair || is_news) {
        lifecycle::resolve(alarms, engine, FAILING);
    }
}

/// Whether a run has succeeded, and has left the job's alarm for failures in force.
pub(crate) fn is_failing_despite(alarms: &mut Alarms, run: &RunRecord) -> bool {
    run.state() == RunState::Succeeded
        && alarms
            .find_open(FAILING)
            .is_some_and(|alarm| alarm.calm_since.is_none())
}

/// Tells a group of the failure of a run that was under way when its job left. No later run can
/// end that alarm, so it ends at once.
pub(crate) fn run_ended_in_former_group(run: &RunRecord, engine: &mut EngineState) {
    let Some(trouble) = trouble_of(run) else {
        return;
    };
    let mut alarms = Alarms::default();
    lifecycle::raise(
        &mut alarms,
        engine,
        run.group,
        Some(run.job),
        trouble,
        run.count(),
    );
    for alarm in alarms.all_open() {
        lifecycle::end(alarm, engine, AlarmEnd::Obsolete);
    }
}

/// Gives `None` for a run whose end raises no alarm. A late result raises none, since the run's
/// loss has.
fn trouble_of(run: &RunRecord) -> Option<Trouble> {
    let state = run.state();
    let is_trouble = state.is_failure() || state == RunState::Missed;
    if !is_trouble || run.memory.reopened_from.is_some() {
        return None;
    }
    let deciding = run.verdict()?;
    let failed_shards = run.failed_shards();
    let message = match failed_shards {
        Some(_) => run.message().into(),
        None => root_cause_first(deciding.message.trim()),
    };
    Some(Trouble::Failing {
        run: run.id,
        state,
        reason: deciding.reason.clone(),
        diagnosis: run.diagnosis(),
        message: message.chars().take(MAX_QUOTED_CHARS).collect(),
        failed_shards: failed_shards.map(Box::new),
    })
}

/// Ends and forgets the alarms that belong to a group which the job has left.
fn leave_former_group(job: &mut JobState, engine: &mut EngineState) {
    let group = job.record.group;
    for alarm in job.alarms.all_open() {
        if alarm.group != group {
            lifecycle::end(alarm, engine, AlarmEnd::Obsolete);
        }
    }
    job.alarms.records.retain(|alarm| alarm.group == group);
}

/// A user who stops a failing job knows that the runs scheduled before then will fail too.
fn is_expected_failure(job: &JobRecord, alarms: &Alarms, run: &RunRecord) -> bool {
    match alarms.find(FAILING).and_then(|alarm| alarm.ended) {
        Some((stopped_at, AlarmEnd::Obsolete)) => {
            !job.spec.enabled && run.slot().is_some_and(|slot| slot <= stopped_at)
        }
        _ => false,
    }
}

fn count_towards_pause(job: &JobRecord, alarms: &mut Alarms, engine: &mut EngineState) {
    if job.spec.enabled
        && let Some(limit) = job.spec.alarm.pause_after
        && let Some(alarm) = alarms.find_open(FAILING)
        && alarm.pause.is_none()
    {
        alarm.strikes += 1;
        if alarm.strikes >= limit {
            alarm.pause = Some(Pause {
                revision: job.revision,
                count: alarm.count,
            });
            lifecycle::announce(alarm, engine);
        } else {
            lifecycle::save(alarm, engine);
        }
    }
}

/// Ends the alarms that an edit has made obsolete. The edit may also have changed the receivers, so
/// the alarms that stay open are announced again.
pub(crate) fn job_changed(job: &mut JobState, engine: &mut EngineState) {
    leave_former_group(job, engine);
    let record = &job.record;
    let spec = &record.spec;
    let mut success_deadline = None;
    match spec.alarm.success_within {
        Some(within) if spec.enabled && !record.deleted => {
            let healthy_at = *job.cursor.healthy_at.get_or_insert(record.updated_at);
            success_deadline = Some(healthy_at + within.delta());
        }
        _ => job.cursor.healthy_at = None,
    }
    for alarm in job.alarms.all_open() {
        if spec.enabled && alarm.pause.is_some() {
            alarm.pause = None;
            alarm.strikes = 0;
        }
        let still_applies = match alarm.trouble {
            Trouble::Failing { .. } => spec.enabled || alarm.pause.is_some(),
            Trouble::Slow { expected, .. } => spec
                .alarm
                .expected_duration
                .is_some_and(|edited| edited <= expected),
            Trouble::Overdue { .. } => {
                success_deadline.is_some_and(|deadline| deadline <= engine.now)
            }
            Trouble::Stuck { .. } | Trouble::QueueFull { .. } => true,
            Trouble::TimersLate { .. } => spec.enabled,
            Trouble::PeriodUnmet { .. } | Trouble::PeriodAssumed => {
                spec.enabled && record.is_join_of_all()
            }
            Trouble::SetAside { .. }
            | Trouble::NoExecutor
            | Trouble::ClockLeap { .. }
            | Trouble::ClockBehind { .. }
            | Trouble::DiskLow { .. } => false,
        };
        if still_applies && !record.deleted {
            lifecycle::announce(alarm, engine);
        } else {
            lifecycle::end(alarm, engine, AlarmEnd::Obsolete);
        }
    }
}

/// Ends the job's alarm with this id, if that is open and can be dismissed.
pub(crate) fn dismiss(job: &mut JobState, engine: &mut EngineState, id: AlarmId) {
    let alarm = job.alarms.all_open().find(|alarm| alarm.id == id);
    if let Some(alarm) = alarm
        && alarm.trouble.can_be_dismissed()
    {
        lifecycle::end(alarm, engine, AlarmEnd::Dismissed);
        if period_alarms::UNMET(&alarm.trouble) {
            period_alarms::dismiss(job, engine);
        }
    }
}

fn raise(
    job: &JobRecord,
    alarms: &mut Alarms,
    engine: &mut EngineState,
    trouble: Trouble,
    count: u64,
) {
    lifecycle::raise(alarms, engine, job.group, Some(job.id), trouble, count);
}
