//! Sends the attempts whose assignment is committed, and takes the executors' replies.

use crate::order::Sending;
use chrono::TimeDelta;
use onbeat_model::Task;
use onbeat_model::{Reason, RunState, Time};
use onbeat_records::outcome::shorten;
use onbeat_records::{Ahead, AttemptRecord, JobRecord, LogKey, Phase, RunRecord};

use super::reaper::INQUIRY_INTERVAL;
use super::{router, withdrawal};
use crate::call::{CallKind, Delivery};
use crate::executors::capacity;
use crate::order::Order;
use crate::runs::{self, AttemptEnd};
use crate::state::JobState;
use crate::step::JobStep;

pub(super) fn send(job: &JobRecord, run: &mut RunRecord, step: &mut JobStep) {
    for attempt_index in 0..run.attempts.len() {
        if run.attempts[attempt_index].phase != Phase::Assigned {
            continue;
        }
        if run.facts.timer.is_some() && !is_due_or_wait(&run.attempts[attempt_index], step) {
            continue;
        }
        let script_version = run.script_version(job);
        let is_script = matches!(run.task(job), Some(Task::Script(_)));
        let attempt = &run.attempts[attempt_index];
        let Some((executor, log)) = attempt.executor.clone().zip(attempt.log_key()) else {
            continue;
        };
        let fleet = &step.engine.fleet;
        let may_keep = fleet.may_keep(run, job, &executor);
        let attempt = &mut run.attempts[attempt_index];
        let allows_scripts = fleet
            .group(run.group)
            .is_some_and(|group| group.record.scripts);
        // The stored attempt names its script's version, so a new script needs a new assignment.
        let is_outdated =
            attempt.script_version != script_version || (is_script && !allows_scripts);
        if is_outdated || !may_keep {
            attempt.take_back();
            step.save(attempt);
            step.repeat();
            continue;
        }
        if !step.committed_or_wait(attempt.memory.batch) {
            continue;
        }
        if !capacity::begin_send_or_wait(step, run.group, &executor) {
            continue;
        }
        let is_early = run.memory.ahead == Ahead::Sent && attempt.due_at > step.now;
        let starts_at = if is_early { attempt.due_at } else { step.now };
        let will_wait = is_early
            || step
                .engine
                .fleet
                .executor(run.group, &executor)
                .is_some_and(|executor| {
                    executor.queues() && executor.is_past_capacity(run.is_keyed())
                });
        let made_with = run.made_with(job);
        let task_version = made_with.task_versions.current;
        let sending = Sending {
            log,
            starts_at,
            will_wait,
            priority: job.spec.priority,
        };
        let order = match step.engine.fleet.group(run.group) {
            Some(group) => Order::new(group, made_with, run, &run.attempts[attempt_index], sending),
            None => Err(Reason::NoExecutor),
        };
        run.facts.task_version = task_version;
        let attempt = &mut run.attempts[attempt_index];
        match order {
            Ok(order) => {
                // Nothing is written here, because a stored `Assigned` already means "may have been sent".
                attempt.phase = Phase::Sending;
                attempt.started_at = Some(starts_at);
                let request = CallKind::Run(Box::new(order));
                step.engine.call(run.group, &executor, request);
            }
            Err(reason) => {
                capacity::end_send(&mut step.engine.fleet, run.group, &executor, step.now);
                attempt.unpin();
                if is_early {
                    // No run fails before its time.
                    runs::requeue_attempt(job, run, attempt_index, step);
                    step.repeat();
                } else {
                    let end = AttemptEnd::because(RunState::Failed, reason);
                    runs::end_attempt(job, run, attempt_index, step, end);
                }
            }
        }
    }
}

/// A timer's attempt is assigned ahead of its time, and is sent only then, so that the timer can be cancelled until then.
fn is_due_or_wait(attempt: &AttemptRecord, step: &mut JobStep) -> bool {
    /// The commit is hurried only this close to the time, so that many timers share one.
    const COMMIT_AHEAD: TimeDelta = TimeDelta::milliseconds(20);
    if step.due_or_wake_at(attempt.due_at - COMMIT_AHEAD) {
        step.committed_or_wait(attempt.memory.batch);
    }
    step.due_or_wake_at(attempt.due_at)
}

/// Takes the reply to the send that `sent` identifies.
pub(crate) fn send_answered(
    job: &mut JobState,
    step: &mut JobStep,
    sent: LogKey,
    delivery: Delivery,
) {
    let Some((run_index, attempt_index)) = job.locate(sent.attempt) else {
        return;
    };
    let run = &mut job.runs[run_index];
    let attempt = &mut run.attempts[attempt_index];
    // The attempt's result can overtake the reply.
    if attempt.phase != Phase::Sending || attempt.log_key() != Some(sent) {
        return;
    }
    match delivery {
        Delivery::Accepted => started(attempt, 0, step),
        Delivery::Queued => attempt.memory.is_queued = true,
        Delivery::Unknown => {
            withdrawal::doubt(attempt, step.now);
            if run.memory.is_recalled {
                attempt.memory.next_inquiry = None;
            }
            step.save_lazily(attempt);
        }
        // No run fails before its time, by when the executor may be another.
        Delivery::Refused(..) if run.memory.ahead == Ahead::Sent && attempt.due_at > step.now => {
            runs::requeue_attempt(&job.record, run, attempt_index, step);
        }
        Delivery::NotTaken => {
            attempt.memory.starved_since.get_or_insert(step.now);
            runs::requeue_attempt(&job.record, run, attempt_index, step);
        }
        Delivery::Full => {
            if router::may_move(&job.record, run) {
                run.attempts[attempt_index].unpin();
            }
            runs::requeue_attempt(&job.record, run, attempt_index, step);
        }
        Delivery::Refused(detail, diagnosis) => {
            let end = match attempt.stop.clone() {
                Some(stop) => stop.into(),
                None => {
                    let detail = shorten(detail);
                    AttemptEnd::because(RunState::Failed, Reason::Refused { detail, diagnosis })
                }
            };
            runs::end_attempt(&job.record, run, attempt_index, step, end);
        }
    }
}

/// Notes that an attempt has started, `waited_ms` after the time that its order gave.
pub(crate) fn started(attempt: &mut AttemptRecord, waited_ms: u32, step: &mut JobStep) {
    note_start_time(attempt, waited_ms, step);
    attempt.phase = Phase::Running;
    attempt.memory.is_queued = false;
    attempt.memory.next_inquiry = Some(step.now + INQUIRY_INTERVAL);
    attempt.memory.answered_at = Some(step.now);
    step.save_deferred(attempt);
}

/// Sets and returns the time at which an attempt started. The wait counts only if the start was not known yet.
pub(super) fn note_start_time(attempt: &mut AttemptRecord, waited_ms: u32, step: &JobStep) -> Time {
    let mut started_at = attempt
        .started_at
        .or(attempt.cleared_at)
        .unwrap_or(step.now);
    if attempt.is_unconfirmed() {
        let waited = TimeDelta::milliseconds(waited_ms.into());
        started_at = started_at.max(step.now.min(started_at + waited));
    }
    attempt.started_at = Some(started_at);
    started_at
}
