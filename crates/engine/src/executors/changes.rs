//! The consequences of a change to an executor.

use onbeat_model::{Address, GroupId, Time};

use super::log_copies;
use crate::state::{EngineState, Executor};

/// Follows every change to an executor's record, including its removal. It wakes the jobs that the
/// change concerns and, if the engine holds the group's partition, stores the record by `deadline`.
pub(crate) fn executor_changed(
    engine: &mut EngineState,
    group_id: GroupId,
    address: &Address,
    deadline: Time,
) {
    let Some(group) = engine.fleet.group_mut(group_id) else {
        return;
    };
    let executor = group.executors.get_mut(address);
    if engine.partitions.holds(group_id) {
        let record = executor.as_deref().map(Executor::to_record);
        let batch = engine.writes.write_by(deadline);
        batch.save_executor(group_id, address, record);
    }
    let is_live = executor.as_deref().is_some_and(Executor::is_live);
    if !is_live && let Some(executor) = executor {
        engine.ready_jobs.extend(executor.queue.drain());
        engine.ready_jobs.extend(executor.backlog_queue.drain());
    }
    if is_live != group.live.contains(address) {
        group.update_live();
        engine.group_alarms.check_at(engine.now, group_id);
        let awaiting_executor = std::mem::take(&mut group.jobs_awaiting_executor);
        engine.ready_jobs.extend(awaiting_executor);
        // Jobs that are queued at other executors may be able to use a new one.
        let queued_elsewhere = group
            .congested
            .iter()
            .filter_map(|congested| group.executors.get(congested))
            .flat_map(|congested| congested.queue.iter());
        engine.ready_jobs.extend(queued_elsewhere);
    }
    log_copies::resume(engine, group_id, address);
    engine.fleet.load_changed(group_id, address);
    engine
        .fleet
        .schedule_maintenance(group_id, address, engine.now);
}
