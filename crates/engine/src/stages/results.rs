//! Applies the result that an executor reports for an attempt.

use onbeat_model::Reason;
use onbeat_model::RunState;
use onbeat_records::outcome::shorten;
use onbeat_records::{AttemptRecord, JobRecord, Phase, Report, RunRecord, Stop};

use super::{dispatcher, idle_check, reaper};
use crate::executors::liveness;
use crate::runs::{self, AttemptEnd};
use crate::step::JobStep;

/// Whether a result would count. An attempt's first result stands, but a result does replace the
/// presumption that the attempt was lost.
pub(crate) fn is_expected(attempt: &AttemptRecord) -> bool {
    (matches!(attempt.state(), RunState::Running | RunState::Lost)
        && attempt.phase != Phase::AwaitingItems)
        || (attempt.is_unsent() && attempt.memory.returned)
}

/// Ends an attempt with its result, if one is expected.
pub(crate) fn apply(
    job: &JobRecord,
    run: &mut RunRecord,
    attempt_index: usize,
    step: &mut JobStep,
    mut report: Report,
) {
    let fan_out = run.facts.fan_out.as_ref();
    let attempt = &run.attempts[attempt_index];
    let was_lost = attempt.state() == RunState::Lost;
    let is_first_task = fan_out.is_some() && !attempt.is_then;
    let lacks_list = is_first_task && fan_out.is_some_and(|fan_out| !fan_out.has_list);
    // A first task's items are refused once it is lost, so its late success would not mean that the list is whole.
    if !is_expected(attempt) || (was_lost && is_first_task) {
        return;
    }
    if let Some(address) = &attempt.memory.held_on
        && let Some(executor) = step.engine.fleet.executor_mut(run.group, address)
        && let Some((ordered_for, ended_at)) = attempt.started_at.zip(report.ended_at)
    {
        executor.adjust_extra_room(ended_at - ordered_for, run);
    }
    let attempt = &mut run.attempts[attempt_index];
    let started_at = dispatcher::note_start_time(attempt, report.waited_ms, step);
    attempt.log_tail = report.log_tail.take();
    run.facts.judged = true;
    if let Some(executor) = &attempt.executor
        && !executor.is_link()
        && let Some(log) = attempt.log_key()
    {
        liveness::note_witness(step.engine, run.group, executor, log);
        // A handler may outlive a timeout or a kill.
        if report.state != RunState::TimedOut && attempt.stop.is_none() {
            idle_check::plan(step, run.group, executor);
        }
    }

    let mut stop = overriding_stop(attempt, &report);
    // A listening executor's own timer can beat the server's, and Go's then reports a success.
    let was_out_of_reach = was_lost || attempt.awaited_until.is_some();
    if stop.is_none() && report.ended_at.is_none() && !was_out_of_reach {
        stop = reaper::timed_out_or_wake(attempt, step);
    }
    if stop.is_none() && lacks_list && report.state == RunState::Succeeded {
        stop = Some(Stop {
            state: RunState::Failed,
            reason: Reason::NoList,
        });
    }
    let end = AttemptEnd {
        state: stop.as_ref().map_or(report.state, |stop| stop.state),
        reason: stop.map(|stop| stop.reason),
        message: shorten(report.message),
        diagnosis: report.diagnosis,
        at: report.ended_at.map(|at| at.min(step.now).max(started_at)),
    };
    if was_lost {
        replace_loss(run, attempt_index, step, end);
    } else {
        runs::end_attempt(job, run, attempt_index, step, end);
    }
}

/// The attempt's pending stop, if that decides its end instead of the reported state.
///
/// An attempt that succeeded before any kill could reach it did succeed, unless it had timed out
/// and the executor does not say when it ended.
fn overriding_stop(attempt: &AttemptRecord, report: &Report) -> Option<Stop> {
    let stop = attempt.stop.as_ref()?;
    // A stop that was read from the database may have been followed by a kill before the restart.
    let is_from_database = attempt.memory.batch == 0;
    let may_be_killed = attempt.memory.killed_at.is_some() || is_from_database;
    // A first task has not succeeded if its list was refused.
    let overrides = may_be_killed
        || stop.state == RunState::Failed
        || report.state != RunState::Succeeded
        || (stop.state == RunState::TimedOut && report.ended_at.is_none());
    overrides.then(|| stop.clone())
}

/// Gives a lost attempt its real end. A success also deletes a retry that has not been sent.
fn replace_loss(run: &mut RunRecord, attempt_index: usize, step: &mut JobStep, end: AttemptEnd) {
    let attempt = &mut run.attempts[attempt_index];
    attempt.phase = Phase::Ended(end.state);
    attempt.reason = None;
    attempt.message = end.message;
    attempt.diagnosis = end.diagnosis;
    attempt.ended_at = Some(end.at.unwrap_or(step.now));
    step.save(attempt);

    let shard = attempt.shard;
    let retry_number = attempt.number + 1;
    let is_unsent_retry = |other: &AttemptRecord| {
        other.shard == shard && other.number == retry_number && other.is_unsent()
    };
    if end.state == RunState::Succeeded
        && let Some(retry_index) = run.attempts.iter().position(is_unsent_retry)
    {
        run.attempts[attempt_index].retried = false;
        runs::delete_attempts(run, step.engine, retry_index..=retry_index);
    }
}
