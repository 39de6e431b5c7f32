//! Bounds the work that one executor has. Reaching the bound delays work and never drops it.
//!
//! A linked executor announces its capacity, of which an attempt reserves one unit from its
//! assignment to its end. A listening executor is bounded by its unanswered sends.

use crate::state::Executor;
use std::borrow::Cow;

use chrono::TimeDelta;
use onbeat_model::{Address, GroupId, Time};
use onbeat_records::AttemptRecord;

use crate::call::CallKind;
use crate::state::Turn;
use crate::state::{EngineState, Fleet};
use crate::step::JobStep;

/// How long an executor gets no work after other servers have used up its capacity.
pub(super) const FULL_BACKOFF: TimeDelta = TimeDelta::milliseconds(250);

/// Queued jobs go first, so that a job with a long backlog cannot keep an executor to itself.
pub(crate) fn is_available(step: &JobStep, group: GroupId, address: &Address) -> bool {
    let Some(executor) = step.engine.fleet.executor(group, address) else {
        return false;
    };
    !executor.is_full() && (executor.queue.is_empty() || step.turn == Turn::Dequeued)
}

/// Queues the job at an executor. The job is advanced again when its turn comes.
fn enqueue(step: &mut JobStep, group: GroupId, address: &Address) {
    let fleet = &mut step.engine.fleet;
    if let Some(executor) = fleet.executor_mut(group, address) {
        executor.queue.push(step.job, step.priority, step.now);
        fleet.load_changed(group, address);
    }
}

/// Returns whether the executor can take an attempt now. If it cannot, the job is queued there.
fn available_or_enqueue(step: &mut JobStep, group: GroupId, address: &Address) -> bool {
    let is_available = is_available(step, group, address);
    if !is_available {
        enqueue(step, group, address);
    }
    is_available
}

/// Returns the candidates that can be assigned an attempt now. If there are none, the job is
/// queued at every candidate.
pub(crate) fn select_available_or_enqueue<'a>(
    step: &mut JobStep,
    group: GroupId,
    candidates: &'a [Address],
) -> Cow<'a, [Address]> {
    let fleet = &step.engine.fleet;
    if fleet
        .group(group)
        .is_none_or(|group| group.congested.is_empty())
    {
        return Cow::Borrowed(candidates);
    }
    let available: Vec<_> = candidates
        .iter()
        .filter(|address| !address.is_link() || is_available(step, group, address))
        .cloned()
        .collect();
    if available.is_empty() {
        for address in candidates {
            enqueue(step, group, address);
        }
    }
    Cow::Owned(available)
}

/// Whether a linked executor can take one more of a job's timers or items now. Jobs with such a backlog take turns.
pub(crate) fn may_send_backlog(step: &JobStep, group: GroupId, address: &Address) -> bool {
    step.engine
        .fleet
        .executor(group, address)
        .is_some_and(|executor| {
            let is_next = executor
                .backlog_queue
                .front()
                .is_none_or(|job| job == step.job);
            executor.has_room_for_backlog()
                && executor.queue.is_empty()
                && (is_next || step.turn == Turn::BacklogDequeued)
        })
}

/// Has the job advanced again when it is its turn to give this executor more of its backlog.
pub(crate) fn enqueue_backlog(step: &mut JobStep, group: GroupId, address: &Address) {
    let fleet = &mut step.engine.fleet;
    if let Some(executor) = fleet.executor_mut(group, address) {
        executor
            .backlog_queue
            .push_to_back(step.job, step.priority, step.now);
        fleet.load_changed(group, address);
    }
}

/// Reserves capacity for an attempt, in place of any that it had. If its executor is linked and
/// has none to spare, this queues the job there and returns false.
pub(crate) fn reserve_or_enqueue(
    step: &mut JobStep,
    group: GroupId,
    attempt: &mut AttemptRecord,
    is_keyed: bool,
) -> bool {
    release(&mut step.engine.fleet, group, attempt);
    if let Some(address) = attempt
        .executor
        .as_ref()
        .filter(|address| address.is_link())
    {
        let lacks_room = |executor: &Executor| !executor.has_room_for_backlog();
        if is_keyed
            && step
                .engine
                .fleet
                .executor(group, address)
                .is_some_and(lacks_room)
        {
            enqueue_backlog(step, group, address);
            return false;
        }
        if !available_or_enqueue(step, group, address) {
            return false;
        }
    }
    force_reserve(&mut step.engine.fleet, group, attempt, is_keyed);
    true
}

/// Counts an attempt towards its linked executor's capacity, even if that is used up.
pub(crate) fn force_reserve(
    fleet: &mut Fleet,
    group: GroupId,
    attempt: &mut AttemptRecord,
    is_keyed: bool,
) {
    if let Some(address) = &attempt.executor
        && address.is_link()
        && let Some(executor) = fleet.executor_mut(group, address)
    {
        executor.load += 1;
        executor.backlog_load += u32::from(is_keyed);
        attempt.memory.is_backlog_load = is_keyed;
        attempt.memory.held_on = Some(address.clone());
        fleet.load_changed(group, address);
    }
}

/// Counts an attempt that is sent ahead towards its executor's capacity, from the attempt's time on.
pub(crate) fn reserve_for_later(fleet: &mut Fleet, group: GroupId, attempt: &mut AttemptRecord) {
    attempt.memory.held_on.clone_from(&attempt.executor);
    if let Some(address) = attempt.executor.clone() {
        *fleet
            .later_loads
            .entry((attempt.due_at, group, address))
            .or_default() += 1;
    }
}

/// Releases the capacity that an attempt has reserved, if any.
pub(crate) fn release(fleet: &mut Fleet, group: GroupId, attempt: &mut AttemptRecord) {
    let Some(address) = attempt.memory.held_on.take() else {
        return;
    };
    let is_backlog_load = std::mem::take(&mut attempt.memory.is_backlog_load);
    let key = (attempt.due_at, group, address);
    let (_, _, address) = &key;
    if !is_backlog_load && let Some(orders @ 1..) = fleet.later_loads.get_mut(&key) {
        *orders -= 1;
    } else if let Some(executor) = fleet.executor_mut(group, address) {
        executor.load = executor.load.saturating_sub(1);
        executor.backlog_load = executor.backlog_load.saturating_sub(is_backlog_load.into());
        fleet.load_changed(group, address);
    }
}

/// Notes that an order has found no room in an executor. Unless this engine's own attempts explain that, other servers'
/// do, and the executor is taken to be full for a while.
pub(crate) fn found_no_room(engine: &mut EngineState, group: GroupId, address: &Address) {
    let Some(executor) = engine.fleet.executor_mut(group, address) else {
        return;
    };
    executor.extra_room = 0;
    if engine.is_clustered && !executor.is_full() && !executor.has_full_backlog_share() {
        executor.full_until = Some(engine.now + FULL_BACKOFF);
    }
    engine.fleet.load_changed(group, address);
    engine
        .fleet
        .schedule_maintenance(group, address, engine.now);
}

/// Returns the candidates that are expected to have room at `due_at` or, if none is, the one that will be least busy.
pub(crate) fn select_with_room_at(
    fleet: &Fleet,
    group: GroupId,
    candidates: &[Address],
    due_at: Time,
) -> Vec<Address> {
    let used = |address: &Address| expected_use(fleet, group, address, due_at);
    let mut selected = Vec::from_iter(
        candidates
            .iter()
            .filter(|address| used(address) < 1.0)
            .cloned(),
    );
    if selected.is_empty() {
        selected.extend(
            candidates
                .iter()
                .min_by(|one, other| used(one).total_cmp(&used(other)))
                .cloned(),
        );
    }
    selected
}

pub(crate) fn expected_use(fleet: &Fleet, group: GroupId, address: &Address, due_at: Time) -> f64 {
    let executor = fleet.executor(group, address);
    executor.map_or(0.0, |executor| executor.expected_use(due_at))
}

/// Releases the capacity of an attempt whose end is in the next batch.
///
/// An executor that does not queue counts an attempt until its result is acknowledged, which follows the commit. So
/// its capacity can be reserved again at once, but no send may use it before that commit.
pub(crate) fn release_after_commit(
    engine: &mut EngineState,
    group: GroupId,
    attempt: &mut AttemptRecord,
) {
    if let Some(address) = &attempt.memory.held_on
        && let Some(executor) = engine.fleet.executor_mut(group, address)
        && !executor.queues()
    {
        executor.forget_committed_results(engine.writes.committed_batch());
        let batch = engine.writes.next_batch();
        executor.uncommitted_results.push_back(batch);
    }
    release(&mut engine.fleet, group, attempt);
}

/// Counts a send to the executor and returns true, if the executor can take it now. Otherwise the
/// job is advanced again when the executor can.
pub(crate) fn begin_send_or_wait(step: &mut JobStep, group: GroupId, address: &Address) -> bool {
    let may_send = if address.is_link() {
        results_acknowledged_or_wait(step, group, address)
    } else {
        available_or_enqueue(step, group, address)
    };
    let fleet = &mut step.engine.fleet;
    if may_send && let Some(executor) = fleet.executor_mut(group, address) {
        executor.sends_in_flight += 1;
        executor.connections.wanted = 0;
        fleet.load_changed(group, address);
    }
    may_send
}

/// Returns whether enough of a linked executor's results are committed for its reserved attempts
/// to fit. If not, the job is advanced again when the oldest result is committed.
fn results_acknowledged_or_wait(step: &mut JobStep, group: GroupId, address: &Address) -> bool {
    let Some(executor) = step.engine.fleet.executor_mut(group, address) else {
        return true;
    };
    executor.forget_committed_results(step.engine.writes.committed_batch());
    let in_hand = executor.load as usize + executor.uncommitted_results.len();
    let capabilities = executor.target.offer.as_ref();
    let is_over_capacity =
        capabilities.is_some_and(|announced| in_hand > announced.capacity as usize);
    match executor.uncommitted_results.front() {
        Some(&batch) if is_over_capacity => step.committed_or_wait(batch),
        _ => true,
    }
}

pub(crate) fn end_send(fleet: &mut Fleet, group: GroupId, address: &Address, now: Time) {
    if let Some(executor) = fleet.executor_mut(group, address) {
        executor.sends_in_flight = executor.sends_in_flight.saturating_sub(1);
        executor.connections.used_at = Some(now);
        fleet.load_changed(group, address);
    }
}

/// Prepares for an attempt that is about to be due. A linked executor is booked. To a listening one a connection is
/// opened, which also finds a dead executor while there is time to choose another.
pub(crate) fn expect_attempt(
    engine: &mut EngineState,
    group: GroupId,
    address: &Address,
    due_at: Time,
) {
    let Some(executor) = engine.fleet.executor_mut(group, address) else {
        return;
    };
    if address.is_link() {
        executor.bookings.add(due_at, 1, engine.now);
        return;
    }
    let needs_connection = executor.connections.expect_send(engine.now);
    if needs_connection {
        engine.call(group, address, CallKind::Beat);
    }
}
