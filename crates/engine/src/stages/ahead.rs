//! Lets a run go to its executors shortly before its time, so that neither the engine nor the database lies between
//! that time and the handler. The executors keep the orders in a queue, and start them on their own timers.

use crate::state::Requirement;
use chrono::TimeDelta;
use onbeat_model::Address;
use onbeat_records::{Ahead, AttemptRecord, JobRecord, Phase, RunRecord};

use super::router;
use crate::executors::capacity;
use crate::permits;
use crate::state::{Executor, JobState};
use crate::step::JobStep;

/// An executor that is killed takes its orders with it, so none is sent further ahead than its burst needs.
pub(crate) const MAX_AHEAD: TimeDelta = TimeDelta::milliseconds(300);
/// The orders of a burst leave in groups of this size, each `GROUP_INTERVAL` before the one that is nearer to the time.
const ORDERS_PER_GROUP: u32 = 700;
const GROUP_INTERVAL: TimeDelta = TimeDelta::milliseconds(10);

/// How long it may take to hand over this many orders, or to work off as many quick ones.
pub(super) fn time_for(orders: u32) -> TimeDelta {
    GROUP_INTERVAL * (2 + orders / ORDERS_PER_GROUP).cast_signed()
}

/// Judges a run before its time, if it is to be sent now. Only a run that nothing stands in the way of can be judged
/// early. Any other goes at its time.
pub(super) fn judge_early(job: &mut JobState, step: &mut JobStep) {
    let [run] = &mut job.runs[..] else {
        return;
    };
    if run.facts.due_at <= step.now || !is_time_to_send_or_wake(run, step) {
        return;
    }
    let batches = run.attempts.iter().map(|attempt| attempt.memory.batch);
    if !step.committed_or_wait(batches.fold(run.memory.batch, u64::max))
        || run.memory.placed_for != step.engine.fleet.live_version(run.group)
        || !run
            .attempts
            .iter()
            .all(|attempt| may_queue(&job.record, run, attempt, step))
        || !permits::acquire_if_free(run, step.engine)
    {
        return;
    }
    for attempt in &mut run.attempts {
        capacity::reserve_for_later(&mut step.engine.fleet, run.group, attempt);
    }
    run.facts.judged = true;
    run.memory.ahead = Ahead::Sent;
    router::record_usage(job, 0, &step.engine.fleet);
}

fn is_time_to_send_or_wake(run: &mut RunRecord, step: &mut JobStep) -> bool {
    let goes_to_a_queue = |attempt: &AttemptRecord| {
        attempt.phase == Phase::Assigned
            && executor_of(run, attempt, step).is_some_and(Executor::queues)
    };
    if !run.attempts.iter().all(goes_to_a_queue) {
        return false;
    }
    if run.memory.ahead == Ahead::Undecided {
        let due_at = run.facts.due_at;
        let burst = step
            .engine
            .bursts
            .add(due_at, run.attempts.len() as u32, step.now);
        run.memory.ahead = Ahead::SendAt(due_at - time_for(burst).min(MAX_AHEAD));
    }
    matches!(run.memory.ahead, Ahead::SendAt(at) if step.due_or_wake_at(at))
}

/// An order may join the queue of a full executor only if it passes no job that waits there, and has nowhere else to go.
fn may_queue(job: &JobRecord, run: &RunRecord, attempt: &AttemptRecord, step: &JobStep) -> bool {
    executor_of(run, attempt, step).is_some_and(|executor| {
        let has_better_place = executor.is_full() && has_room_elsewhere(job, run, attempt, step);
        executor.queue.is_empty() && executor.full_until.is_none() && !has_better_place
    })
}

pub(super) fn executor_of<'a>(
    run: &RunRecord,
    attempt: &AttemptRecord,
    step: &'a JobStep,
) -> Option<&'a Executor> {
    step.engine
        .fleet
        .executor(run.group, attempt.executor.as_ref()?)
}

pub(super) fn has_room_elsewhere(
    job: &JobRecord,
    run: &RunRecord,
    attempt: &AttemptRecord,
    step: &JobStep,
) -> bool {
    let has_room = |address: &Address| {
        attempt.executor.as_ref() != Some(address)
            && capacity::is_available(step, run.group, address)
    };
    router::may_move(job, run)
        && step
            .engine
            .fleet
            .candidates(run.group, Requirement::of_run(run, job))
            .iter()
            .any(has_room)
}
