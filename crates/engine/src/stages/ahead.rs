//! Lets a run go to its executors shortly before its time, so that neither the engine nor the database lies between
//! that time and the handler. The executors keep the orders in a queue, and start them on their own timers.
//!
//! An order in a queue counts as under way. To withdraw it, the engine puts it in doubt: the reaper then asks about it,
//! and only the executor's word that it has not started frees the attempt.

use chrono::TimeDelta;
use onbeat_model::{Address, Route, Time};
use onbeat_records::{Ahead, AttemptRecord, JobRecord, Phase, RunRecord, Shards};

use super::{planner, router};
use crate::executors::capacity;
use crate::state::{EngineState, Executor, JobState, Recall};
use crate::step::JobStep;
use crate::{permits, runs};

/// An executor that is killed takes its orders with it, so none is sent further ahead than its burst needs.
pub(crate) const MAX_AHEAD: TimeDelta = TimeDelta::milliseconds(300);
/// The orders of a burst leave in groups of this size, each `GROUP_INTERVAL` before the one that is nearer to the time.
const ORDERS_PER_GROUP: u32 = 700;
const GROUP_INTERVAL: TimeDelta = TimeDelta::milliseconds(10);
/// How long an order may wait for room after its time, if no other executor has any.
const MAX_WAIT_FOR_ROOM: TimeDelta = TimeDelta::seconds(1);
/// How long a user's request waits for the withdrawal of an order whose time has passed.
const RECALL_TIMEOUT: TimeDelta = TimeDelta::milliseconds(250);

/// How long it may take to hand over this many orders, or to work off as many quick ones.
fn time_for(orders: u32) -> TimeDelta {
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

fn executor_of<'a>(
    run: &RunRecord,
    attempt: &AttemptRecord,
    step: &'a JobStep,
) -> Option<&'a Executor> {
    step.engine
        .fleet
        .executor(run.group, attempt.executor.as_ref()?)
}

fn has_room_elsewhere(
    job: &JobRecord,
    run: &RunRecord,
    attempt: &AttemptRecord,
    step: &JobStep,
) -> bool {
    let has_room = |address: &Address| {
        attempt.executor.as_ref() != Some(address)
            && capacity::is_available(step, run.group, address)
    };
    may_move(job, run)
        && step
            .engine
            .fleet
            .candidates(run.group, &run.made_with(job).spec.task)
            .iter()
            .any(has_room)
}

fn may_move(job: &JobRecord, run: &RunRecord) -> bool {
    run.facts.shards == Shards::Single && job.spec.route != Route::ConsistentHash
}

/// Has the orders of a run withdrawn that may be waiting in a queue, because of something that a user has done.
pub(crate) fn recall(run: &mut RunRecord, engine: &mut EngineState) {
    for attempt in &mut run.attempts {
        let is_early = attempt.cleared_at > Some(engine.now)
            && attempt.executor.as_ref().is_some_and(Address::is_link);
        if !attempt.is_unconfirmed() || !(is_early || attempt.memory.is_queued) {
            continue;
        }
        attempt.memory.next_inquiry = None;
        run.memory.is_recalled = true;
        engine.ready_jobs.insert(run.job);
        engine.recalls.push(Recall {
            job: run.job,
            attempt: attempt.id,
            deadline: attempt
                .due_at
                .clamp(engine.now + RECALL_TIMEOUT, engine.now + MAX_AHEAD),
        });
    }
}

/// Puts an attempt in doubt. If its order was sent ahead, the executor gets the chance to start it before it is asked.
pub(crate) fn doubt(attempt: &mut AttemptRecord, now: Time) {
    attempt.phase = Phase::InDoubt;
    let starts_at = attempt
        .cleared_at
        .filter(|at| (now..=now + MAX_AHEAD).contains(at) && *at != now);
    attempt.memory.next_inquiry = starts_at.map(|at| at + time_for(0));
}

/// Withdraws the queued orders that must not start, or that have waited too long for room.
pub(crate) fn withdraw_orders(job: &mut JobState, step: &mut JobStep) {
    for run in &mut job.runs {
        for attempt_index in 0..run.attempts.len() {
            let attempt = &run.attempts[attempt_index];
            if attempt.phase != Phase::Sending || !attempt.memory.is_queued {
                continue;
            }
            let is_held = step.is_held && attempt.due_at <= step.now;
            if run.memory.is_recalled
                || attempt.stop.is_some()
                || is_held
                || has_waited_enough_or_wake(&job.record, run, attempt, step)
            {
                run.attempts[attempt_index].phase = Phase::InDoubt;
            }
        }
    }
}

fn has_waited_enough_or_wake(
    job: &JobRecord,
    run: &RunRecord,
    attempt: &AttemptRecord,
    step: &mut JobStep,
) -> bool {
    let Some((executor, starts_at)) = executor_of(run, attempt, step).zip(attempt.started_at)
    else {
        return true;
    };
    let is_live = executor.is_live();
    let burst_time = time_for(executor.load.max(executor.bookings.count(starts_at)));
    let expected_by = starts_at + burst_time;
    if !step.due_or_wake_at(expected_by) {
        return false;
    }
    if !is_live
        || has_room_elsewhere(job, run, attempt, step)
        || step.due_or_wake_at(expected_by + MAX_WAIT_FOR_ROOM)
    {
        return true;
    }
    // Another executor may have room later.
    step.wake_at(step.now + burst_time);
    false
}

/// Frees an attempt that an executor has had no room for, so that another executor can take it.
pub(super) fn give_back(
    job: &JobRecord,
    run: &mut RunRecord,
    attempt_index: usize,
    step: &mut JobStep,
) {
    let may_move = may_move(job, run);
    let attempt = &mut run.attempts[attempt_index];
    capacity::release(&mut step.engine.fleet, run.group, attempt);
    if let Some(address) = &attempt.executor {
        capacity::found_no_room(step.engine, run.group, address);
    }
    if may_move {
        attempt.unpin();
    }
}

/// A run whose orders have all come back before its time is a planned run again. If it was recalled, it is planned
/// anew, by the job as it is now.
pub(crate) fn take_returned_runs(job: &mut JobState, step: &mut JobStep) {
    let mut must_plan_anew = false;
    for run in &mut job.runs {
        let was_sent_ahead = run.memory.ahead == Ahead::Sent || run.memory.is_recalled;
        if !was_sent_ahead || run.has(AttemptRecord::is_unconfirmed) {
            continue;
        }
        let was_recalled = std::mem::take(&mut run.memory.is_recalled);
        run.memory.ahead = Ahead::Over;
        if run.facts.due_at <= step.now || !run.attempts.iter().all(AttemptRecord::is_unsent) {
            runs::cancel_if_job_is_deleted(&job.record, run, step);
            continue;
        }
        run.facts.judged = false;
        permits::release(run, step.engine);
        for attempt in &mut run.attempts {
            capacity::release(&mut step.engine.fleet, run.group, attempt);
        }
        must_plan_anew |= was_recalled;
    }
    if must_plan_anew {
        planner::recompute_cursor(job, step.engine);
    }
}
