//! Takes back the orders that wait in an executor's queue and must not start there.
//!
//! An order in a queue counts as under way. To withdraw it, the engine puts it in doubt: the reaper then asks about it,
//! and only the executor's word that it has not started frees the attempt.

use chrono::TimeDelta;
use onbeat_model::Step;
use onbeat_model::{Address, Time};
use onbeat_records::{Ahead, AttemptRecord, JobRecord, Phase, RunRecord};

use super::ahead::{MAX_AHEAD, executor_of, has_room_elsewhere, time_for};
use super::{planner, router};
use crate::executors::capacity;
use crate::state::{EngineState, JobState, Recall};
use crate::step::JobStep;
use crate::{permits, runs};

/// How long an order may wait for room after its time, if no other executor has any.
const MAX_WAIT_FOR_ROOM: TimeDelta = TimeDelta::seconds(1);
/// How long a user's request waits for the withdrawal of an order whose time has passed.
const RECALL_TIMEOUT: TimeDelta = TimeDelta::milliseconds(250);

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
            let is_part_of_started_run = run.step() != Step::First && attempt.number == 1;
            let is_held = step.is_held && attempt.due_at <= step.now && !is_part_of_started_run;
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
    let may_move = router::may_move(job, run);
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
