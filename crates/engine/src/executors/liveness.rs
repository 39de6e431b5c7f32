//! Learns from every answer and result whether an executor is reachable and alive.

use std::sync::Arc;

use chrono::TimeDelta;
use onbeat_model::{Address, ExecutorState, GroupId, Time};
use onbeat_records::{LogKey, PartitionMessage};

use super::capacity;
use super::changes::executor_changed;
use super::log_copies;
use crate::call::{Answer, Call, CallKind, Delivery, Presence};
use crate::state::{EngineState, Executor, LAZY_WRITE_DELAY};
use crate::step::JobStep;

/// Signs of life and witnesses are stored no more often than this, however busy the executor is.
const MIN_STORE_INTERVAL: TimeDelta = TimeDelta::seconds(10);

/// How long a broadcast waits for linked executors to reconnect after a server has started or gone.
const LINK_MOVE_TIMEOUT: TimeDelta = TimeDelta::seconds(3);

/// What an answer shows about the executor.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Alive,
    /// A refusal is no sign of life, because any program at the executor's address may refuse.
    Reachable,
    Unreachable,
    Nothing,
}

impl Evidence {
    fn of(call: &Call, answer: &Answer) -> Self {
        match answer {
            Answer::NoConnection { .. } if matches!(call.kind, CallKind::CopyLog(_)) => {
                Self::Unreachable
            }
            Answer::Delivery(Delivery::Accepted | Delivery::Queued, _)
            | Answer::Presence(Presence::Yes)
            | Answer::Finding(Some(_)) => Self::Alive,
            Answer::Delivery(Delivery::Refused(..) | Delivery::Full, _)
            | Answer::Presence(Presence::No) => Self::Reachable,
            Answer::Delivery(Delivery::NotTaken | Delivery::Unknown, _)
            | Answer::Presence(Presence::Silent) => Self::Unreachable,
            Answer::Finding(None) | Answer::NoConnection { .. } | Answer::Done => Self::Nothing,
        }
    }
}

pub(crate) fn note_answer(engine: &mut EngineState, call: &Call, answer: &Answer) {
    let now = engine.now;
    let address = &call.target.address;
    let Some(executor) = engine.fleet.executor_mut(call.group, address) else {
        return;
    };
    let stored_fields =
        |executor: &Executor| (executor.state, executor.seen_at, executor.target.dialect);
    let before = stored_fields(executor);
    apply_answer(executor, call, answer, now);
    if stored_fields(executor) != before {
        executor_changed(engine, call.group, address, now + LAZY_WRITE_DELAY);
    }
    if matches!(call.kind, CallKind::Run(_)) {
        capacity::end_send(&mut engine.fleet, call.group, address, now);
    }
    engine.fleet.schedule_maintenance(call.group, address, now);
}

fn apply_answer(executor: &mut Executor, call: &Call, answer: &Answer, now: Time) {
    let evidence = Evidence::of(call, answer);
    let is_link = call.target.address.is_link();
    let is_health_check = matches!(call.kind, CallKind::Beat);

    // An answer from an earlier link says nothing about the link that has replaced it.
    let is_outdated = is_link && !Arc::ptr_eq(&call.target, &executor.target);
    match (evidence, executor.state) {
        _ if is_outdated => {}
        // A draining executor still answers for its attempts, so only a health check revives one.
        (Evidence::Alive | Evidence::Reachable, ExecutorState::Unreachable)
            if is_health_check && (executor.link.is_some() || !is_link) =>
        {
            executor.state = ExecutorState::Live;
        }
        (Evidence::Unreachable, ExecutorState::Live | ExecutorState::Unreachable) => {
            executor.mark_unreachable(now);
        }
        _ => {}
    }
    if evidence == Evidence::Alive && executor.seen_at < Some(now - MIN_STORE_INTERVAL) {
        executor.seen_at = Some(now);
    }
    if let (CallKind::CopyLog(log), Answer::NoConnection { .. }) = (&call.kind, answer) {
        log_copies::postpone(executor, *log);
    }
    if is_health_check {
        executor.checked_at = Some(now);
    }
    if let Answer::Delivery(delivery, dialect) = answer {
        match delivery {
            Delivery::Accepted | Delivery::Queued => executor.failures = 0,
            Delivery::Full => executor.full_until = Some(now + capacity::FULL_BACKOFF),
            Delivery::Refused(..) | Delivery::NotTaken | Delivery::Unknown => {}
        }
        if *dialect != executor.target.dialect {
            Arc::make_mut(&mut executor.target).dialect = *dialect;
        }
    }
}

/// Notes that a listening executor has reported on the attempt with this log, which can then serve
/// as the witness for later attempts.
pub(crate) fn note_witness(
    engine: &mut EngineState,
    group: GroupId,
    address: &Address,
    log: LogKey,
) {
    let Some(executor) = engine.fleet.executor_mut(group, address) else {
        return;
    };
    let is_recent = |witness: LogKey| log.time - witness.time < MIN_STORE_INTERVAL;
    if executor.witness.is_some_and(is_recent) {
        return;
    }
    executor.witness = Some(log);
    executor_changed(engine, group, address, engine.now);
    if !engine.partitions.holds(group) {
        let message = PartitionMessage::Witness {
            group,
            executor: address.clone(),
            log,
        };
        engine.send_message(group.into(), message);
    }
}

/// Returns whether the group's linked executors are back after a server has started or gone. If
/// they are not, the job is advanced again when the group changes or the wait is over.
pub(crate) fn links_settled_or_wait(step: &mut JobStep, group: GroupId) -> bool {
    let deadline = step.engine.links_moved_at + LINK_MOVE_TIMEOUT;
    if deadline <= step.now {
        return true;
    }
    let is_reconnecting = |executor: &Executor| {
        executor.target.offer.is_some()
            && executor.link.is_none()
            && executor.state == ExecutorState::Unreachable
    };
    let fleet = &mut step.engine.fleet;
    let must_wait = fleet
        .group(group)
        .is_some_and(|group| group.executors.values().any(is_reconnecting));
    if must_wait {
        fleet.wait_for_executor(group, step.job);
        step.wake_at(deadline);
    }
    !must_wait
}
