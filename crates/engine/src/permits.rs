//! Enforces a group's concurrency cap. Reaching the cap delays work and never drops it.
//!
//! A run holds one of its group's permits while it is under way. On a single server, jobs wait for
//! a permit in a queue in memory. In a cluster the queue is in the database: a run stores a request
//! there, and the driver reads the front of the queue. When one of the engine's own runs ends, the engine moves its copy
//! of the queue up, and so passes the permit on without waiting for the database.

use std::collections::BTreeMap;

use onbeat_model::GroupId;
use onbeat_model::{Priority, RunId};
use onbeat_records::{PermitChange, PermitStatus, RunRecord};
use thin_vec::ThinVec;

use crate::state::{EngineState, JobState, Jobs, PermitRequest};
use crate::step::JobStep;

/// After this, a run keeps its place in a cluster's queue, so that none is starved.
const MAX_TURNS_MISSED: u32 = 4;

/// The group's cap, if it has one that several servers must keep together.
pub(crate) fn cluster_cap(engine: &EngineState, group: GroupId) -> Option<u32> {
    if !engine.is_clustered {
        return None;
    }
    engine.fleet.group(group)?.record.max_concurrent
}

/// Gives the run a permit and returns true, unless none is free or other jobs have waited longer.
/// In that case the job is queued, and is advanced again when its turn comes.
pub(crate) fn acquire_or_enqueue(run: &mut RunRecord, step: &mut JobStep) -> bool {
    // A fan-out is one run, whose permit covers its items.
    if run.memory.has_permit || run.is_item() {
        return true;
    }
    if cluster_cap(step.engine, run.group).is_some() {
        acquire_or_request(run, step);
        return run.memory.has_permit;
    }
    let Some(group) = step.engine.fleet.group_mut(run.group) else {
        return true;
    };
    let is_next = group.record.max_concurrent.is_none()
        || group.permit_queue.front().is_none_or(|job| job == run.job);
    if group.has_free_permit() && is_next {
        if group.permit_queue.front() == Some(run.job) {
            group.permit_queue.pop(step.now);
        }
        force_acquire(run, step.engine);
    } else if !step.permit_queues.contains(&run.group) {
        step.permit_queues.push(run.group);
        group.permit_queue.push(run.job, step.priority, step.now);
    }
    wake_next_in_queue(step.engine, run.group);
    run.memory.has_permit
}

/// Gives the run a permit and returns true, if that takes no waiting and passes no other job.
pub(crate) fn acquire_if_free(run: &mut RunRecord, engine: &mut EngineState) -> bool {
    let group = engine.fleet.group(run.group);
    if cluster_cap(engine, run.group).is_none()
        && group.is_some_and(|group| group.has_free_permit() && group.permit_queue.is_empty())
    {
        force_acquire(run, engine);
    }
    run.memory.has_permit
}

/// Takes a cluster-wide permit that has been granted to the run, or else requests one.
fn acquire_or_request(run: &mut RunRecord, step: &mut JobStep) {
    match run.memory.cluster_permit {
        PermitStatus::Granted => force_acquire(run, step.engine),
        PermitStatus::Waiting => step.runs_awaiting_permit.push(run.id),
        // A job requests a permit for one run at a time, so that a job with a long backlog cannot
        // keep the group to itself.
        PermitStatus::None if !step.runs_awaiting_permit.is_empty() => {}
        PermitStatus::None => {
            let change = PermitChange::Enqueue(run.group, step.priority);
            step.engine.write_now().permits.insert(run.id, change);
            let batch = step.engine.writes.next_batch();
            track_request(run, step.engine, batch);
            step.runs_awaiting_permit.push(run.id);
        }
    }
}

/// Notes that the run waits for a cluster-wide permit, with a request that `batch` stores.
pub(crate) fn track_request(run: &mut RunRecord, engine: &mut EngineState, batch: u64) {
    run.memory.cluster_permit = PermitStatus::Waiting;
    let request = PermitRequest {
        run: run.id,
        group: run.group,
        job: run.job,
        batch,
        turns_missed: 0,
        last_turn_missed: None,
    };
    engine.permit_requests.insert(run.id, request);
}

/// Sends this engine's `requests` to the end of the queue if a run of a higher priority waits behind them. No run may
/// jump the queue, since the other engines rely on their copies of it.
pub(crate) fn give_way(
    group: GroupId,
    front: &[(RunId, Priority)],
    requests: &BTreeMap<RunId, PermitRequest>,
    engine: &mut EngineState,
) {
    let cap = cluster_cap(engine, group).unwrap_or(u32::MAX) as usize;
    let turn = front.iter().take(cap).next_back().map(|(run, _)| *run);
    let mut highest_behind = Priority::Low;
    for (position, (run, priority)) in front.iter().enumerate().rev() {
        if *priority < highest_behind
            && let Some(request) = engine.permit_requests.get_mut(run)
            && requests.get(run) == Some(request)
            && (request.turns_missed < MAX_TURNS_MISSED || request.last_turn_missed == turn)
        {
            request.batch = engine.writes.next_batch();
            request.turns_missed += u32::from(request.last_turn_missed != turn);
            request.last_turn_missed = turn;
            let change = PermitChange::GiveWay(group, *priority);
            engine.write_now().permits.insert(*run, change);
        }
        if position >= cap {
            highest_behind = highest_behind.max(*priority);
        }
    }
}

/// Grants the requests that have come within their group's cap.
pub(crate) fn grant_at_the_front(jobs: &mut Jobs, engine: &mut EngineState) {
    while let Some(group_id) = engine.moved_permit_queues.pop_first() {
        let cap = cluster_cap(engine, group_id).unwrap_or(0) as usize;
        let Some(group) = engine.fleet.group_mut(group_id) else {
            continue;
        };
        let mut queue = std::mem::take(&mut group.known_cluster_queue);
        let mut requests = Vec::new();
        let mut position = 0;
        while let Some(entry) = queue.get_mut(position).filter(|_| position < cap) {
            if engine.partitions.holds(entry.run) && !engine.is_open(entry.run) {
                queue.remove(position);
            } else {
                requests.extend(entry.request.take());
                position += 1;
            }
        }
        if let Some(group) = engine.fleet.group_mut(group_id) {
            group.known_cluster_queue = queue;
        }
        for request in requests {
            grant(request, jobs, engine);
        }
    }
}

/// Grants a request, unless it has been withdrawn or replaced since the driver read it.
fn grant(request: PermitRequest, jobs: &mut Jobs, engine: &mut EngineState) {
    if engine.permit_requests.get(&request.run) == Some(&request)
        && let Some(job) = jobs.get_mut(&request.job)
        && let Some(run) = job.runs.iter_mut().find(|run| run.id == request.run)
    {
        engine.permit_requests.remove(&request.run);
        run.memory.cluster_permit = PermitStatus::Granted;
        engine.ready_jobs.insert(request.job);
    }
}

/// Gives the run a permit, even if that exceeds the cap.
pub(crate) fn force_acquire(run: &mut RunRecord, engine: &mut EngineState) {
    publish_permit(run, engine);
    run.memory.has_permit = true;
    if let Some(group) = engine.fleet.group_mut(run.group) {
        group.permits_in_use += 1;
    }
}

/// Makes the other servers count a run that holds a permit which the cluster has not granted.
fn publish_permit(run: &mut RunRecord, engine: &mut EngineState) {
    if run.memory.cluster_permit != PermitStatus::Granted
        && cluster_cap(engine, run.group).is_some()
    {
        run.memory.cluster_permit = PermitStatus::Granted;
        engine.permit_requests.remove(&run.id);
        let change = PermitChange::Grant(run.group);
        engine.write_now().permits.insert(run.id, change);
    }
}

/// Releases the run's permit, or withdraws its request for one.
pub(crate) fn release(run: &mut RunRecord, engine: &mut EngineState) {
    leave_cluster_queue(run, engine);
    release_in_memory(run, engine);
}

/// Stops counting the run here. Its entry in the cluster's queue stays, for the next holder of its
/// partition.
pub(crate) fn release_in_memory(run: &mut RunRecord, engine: &mut EngineState) {
    engine.permit_requests.remove(&run.id);
    if !run.memory.has_permit {
        return;
    }
    run.memory.has_permit = false;
    if let Some(group) = engine.fleet.group_mut(run.group) {
        group.permits_in_use = group.permits_in_use.saturating_sub(1);
    }
    wake_next_in_queue(engine, run.group);
}

/// Withdraws a request that the run has not renewed in this step. Such a run waits for something
/// else now, and must not keep other runs waiting.
pub(crate) fn withdraw_unused_request(run: &mut RunRecord, step: &mut JobStep) {
    if !run.memory.has_permit && !step.runs_awaiting_permit.contains(&run.id) {
        leave_cluster_queue(run, step.engine);
    }
}

fn leave_cluster_queue(run: &mut RunRecord, engine: &mut EngineState) {
    if run.memory.cluster_permit != PermitStatus::None {
        run.memory.cluster_permit = PermitStatus::None;
        engine.permit_requests.remove(&run.id);
        engine.moved_permit_queues.insert(run.group);
        let change = PermitChange::Release;
        engine.write_now().permits.insert(run.id, change);
    }
}

/// Takes the job out of the queues in memory, except those of the groups in `still_waiting`.
pub(crate) fn leave_queues_except(
    job: &mut JobState,
    engine: &mut EngineState,
    still_waiting: ThinVec<GroupId>,
) {
    for group_id in std::mem::replace(&mut job.permit_queues, still_waiting) {
        if !job.permit_queues.contains(&group_id)
            && let Some(group) = engine.fleet.group_mut(group_id)
        {
            group.permit_queue.remove(job.record.id);
            wake_next_in_queue(engine, group_id);
        }
    }
}

/// Follows a change to the group's definition, which may have set or lifted its cap.
pub(crate) fn cap_changed(group: GroupId, jobs: &mut Jobs, engine: &mut EngineState) {
    for request in engine.permit_requests.values() {
        if request.group == group {
            engine.ready_jobs.insert(request.job);
        }
    }
    if cluster_cap(engine, group).is_none() {
        return;
    }
    for run in jobs.values_mut().flat_map(|job| &mut job.runs) {
        if run.group == group && run.memory.has_permit {
            publish_permit(run, engine);
        }
    }
}

fn wake_next_in_queue(engine: &mut EngineState, group: GroupId) {
    if let Some(group) = engine.fleet.group(group)
        && group.has_free_permit()
    {
        engine.ready_jobs.extend(group.permit_queue.front());
    }
}
