//! Copies logs from listening executors, which may be gone when someone comes to read them: those of failed attempts,
//! and all in a group that has `copy_logs`. A copy that finds its executor away is made when the executor returns.

use onbeat_model::{Address, ExecutorState, GroupId, Reason, RunId};
use onbeat_records::{AttemptRecord, LogKey};

use crate::call::CallKind;
use crate::state::{EngineState, Executor};

/// How many logs are remembered for an executor that is away. It is as many as may wait to be copied, since each of
/// those comes back here when the executor goes.
const MAX_POSTPONED: usize = 100_000;

/// A log that is to be copied.
#[derive(Clone, Copy, Debug)]
pub struct LogCopy {
    /// The run of the attempt, or of the item whose attempt it is.
    pub run: RunId,
    pub log: LogKey,
}

/// Has the log of an attempt that has just ended copied, if it is to be kept.
pub(crate) fn attempt_ended(
    engine: &mut EngineState,
    group: GroupId,
    run: RunId,
    attempt: &AttemptRecord,
) {
    let is_listening = attempt
        .executor
        .as_ref()
        .is_some_and(|address| !address.is_link());
    if !is_listening || matches!(attempt.reason, Some(Reason::Refused { .. })) {
        return;
    }
    let copies_all = || {
        engine
            .fleet
            .group(group)
            .is_some_and(|group| group.record.copy_logs)
    };
    if attempt.state().is_failure() || copies_all() {
        request(engine, group, run, attempt);
    }
}

pub(crate) fn request(
    engine: &mut EngineState,
    group: GroupId,
    run: RunId,
    attempt: &AttemptRecord,
) {
    let Some((address, log)) = attempt.executor.as_ref().zip(attempt.log_key()) else {
        return;
    };
    if address.is_link() {
        return;
    }
    let copy = LogCopy { run, log };
    match engine.fleet.executor_mut(group, address) {
        Some(executor) if executor.state == ExecutorState::Unreachable => postpone(executor, copy),
        _ => _ = engine.call(group, address, CallKind::CopyLog(copy)),
    }
}

/// A log may be postponed twice, which does no harm: its lines are stored once.
pub(super) fn postpone(executor: &mut Executor, copy: LogCopy) {
    if executor.uncopied_logs.len() < MAX_POSTPONED {
        executor.uncopied_logs.push(copy);
    }
}

/// Makes the postponed copies, if the executor is back.
pub(super) fn resume(engine: &mut EngineState, group: GroupId, address: &Address) {
    let executor = engine.fleet.executor_mut(group, address);
    let Some(executor) = executor.filter(|executor| executor.state == ExecutorState::Live) else {
        return;
    };
    for copy in std::mem::take(&mut executor.uncopied_logs) {
        engine.call(group, address, CallKind::CopyLog(copy));
    }
}
