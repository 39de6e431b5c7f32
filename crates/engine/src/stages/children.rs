//! Starts the jobs that wait for a run's end.

use std::collections::BTreeSet;

use onbeat_model::placeholder::EarlierResult;
use onbeat_model::{JobId, Outcome, Reason, RunState, Time, Trigger};
use onbeat_records::{
    Arrival, Dating, JobRecord, Lineage, ParentEnd, Partition, PartitionMessage, Partitions,
    ResultKey, RunRecord,
};

use super::completer;
use super::joins::{self, Start};
use crate::runs;
use crate::state::{EndedParent, EngineState, JobState, Jobs, MAX_OPEN_RUNS};
use crate::step::JobStep;

/// How many earlier runs' messages a child can read: as many as a job can have parents.
const MAX_RESULTS: usize = 100;
/// How many other chains a run knows that it descends from.
const MAX_MERGED_CHAINS: usize = 1000;
/// A run inherits this many bytes of results that no placeholder names, the nearest first, in case
/// an edit comes to name one.
const MAX_UNNAMED_BYTES: usize = 4096;

/// Notifies the children of every run that has ended. A child's run can end at once, in which case
/// its own children are notified too.
pub(crate) fn notify_of_ended_parents(jobs: &mut Jobs, engine: &mut EngineState) {
    while !engine.ended_parents.is_empty() {
        for parent in std::mem::take(&mut engine.ended_parents) {
            let Some(children) = engine.family_tree.children.get(&parent.run.job) else {
                continue;
            };
            let (local, remote): (Vec<JobId>, Vec<JobId>) = children
                .iter()
                .partition(|child| engine.partitions.holds(**child));
            let end = describe_end(&parent, engine);
            notify_remote(&remote, engine, &end);
            notify_local(&local, jobs, engine, &end);
        }
    }
}

/// Has the job's children told of a run that repeats a scheduled time, before that run has ended.
pub(crate) fn announce_repeat(job: &JobRecord, run: &RunRecord, engine: &mut EngineState) {
    if run.facts.dating == Dating::Repeated && engine.family_tree.children.contains_key(&job.id) {
        engine.ended_parents.push(EndedParent {
            job_name: job.spec.name.clone(),
            has_moved: false,
            run: run.clone(),
        });
    }
}

fn describe_end(parent: &EndedParent, engine: &EngineState) -> ParentEnd {
    let EndedParent {
        job_name,
        has_moved,
        run,
    } = parent;
    let group = engine.fleet.group(run.group);
    let group_name = group.map_or("", |group| &group.record.name);
    let own_result = if run.is_marked() {
        EarlierResult::ABSENT
    } else {
        EarlierResult {
            job: format!("{group_name}/{job_name}"),
            job_id: Some(run.job),
            message: run.message(),
        }
    };
    let lineage = run.facts.lineage.as_deref();
    let mut unnamed_bytes = 0;
    let is_kept = |result: &&EarlierResult| {
        if ResultKey::all_of(result).any(|key| engine.named_results.contains_key(&key)) {
            return true;
        }
        unnamed_bytes += result.job.len() + result.message.len();
        unnamed_bytes <= MAX_UNNAMED_BYTES
    };
    let inherited = lineage.iter().flat_map(|lineage| &lineage.results);
    let inherited = inherited.filter(is_kept).cloned();
    ParentEnd {
        job: run.job,
        run: run.id,
        chain: run.chain(),
        merged: lineage.map_or(Vec::new(), |lineage| lineage.merged.clone()),
        origin: lineage.map_or(run.job, |lineage| lineage.origin),
        state: run.state(),
        reopened_from: run.memory.reopened_from,
        halted: run.facts.halted,
        paced: run.facts.paced,
        dating: run.facts.dating,
        backfill: run.facts.backfill,
        scheduled_at: run.scheduled_at,
        zone: run.facts.zone,
        results: std::iter::once(own_result)
            .chain(inherited)
            .take(if *has_moved { 0 } else { MAX_RESULTS })
            .collect(),
    }
}

/// Sends one message to each partition in which other servers hold some of the children.
fn notify_remote(children: &[JobId], engine: &mut EngineState, end: &ParentEnd) {
    let partitions: Partitions = children.iter().copied().collect();
    for partition in partitions.iter() {
        let is_in_partition = |child: &JobId| Partition::from(*child) == partition;
        let message = PartitionMessage::ParentEnded {
            children: children.iter().copied().filter(is_in_partition).collect(),
            end: end.clone(),
        };
        engine.send_message(partition, message);
    }
}

pub(crate) fn notify_local(
    children: &[JobId],
    jobs: &mut Jobs,
    engine: &mut EngineState,
    end: &ParentEnd,
) {
    for id in children {
        if let Some(child) = jobs.get_mut(id).filter(|child| !child.is_set_aside()) {
            notify(child, &mut JobStep::new(engine, *id), end);
        }
    }
}

fn notify(child: &mut JobState, step: &mut JobStep, parent: &ParentEnd) {
    let parents = &child.record.parents;
    let Some(&(_, wanted)) = parents.iter().find(|(job, _)| *job == parent.job) else {
        return;
    };
    if !concerns_child(parent, wanted) {
        return;
    }
    let arrival = Arrival {
        parent: parent.job,
        run: parent.run,
        chain: parent.chain,
        origin: parent.origin,
        met: wanted.is_met_by(parent.state) && !parent.halted,
        merged: parent.merged.clone(),
        scheduled_at: Some(parent.scheduled_at),
        dating: parent.dating,
        period: None,
        results: parent.results.clone(),
    };
    let has_outcome = Outcome::Either.is_met_by(parent.state);
    if parent.state.is_open() {
        joins::await_repeat(child, step.engine, arrival);
    } else if let Some(start) = joins::arrive(child, step.engine, arrival, has_outcome) {
        add_run(child, step, parent, start);
    }
    // A period that waits has an alarm to raise or to end.
    step.engine.ready_jobs.insert(child.record.id);
}

/// A late result concerns only the children that it would start, and that the loss has not started.
fn concerns_child(parent: &ParentEnd, wanted: Outcome) -> bool {
    parent
        .reopened_from
        .is_none_or(|before| !wanted.is_met_by(before) && wanted.is_met_by(parent.state))
}

/// Adds the child's run. It takes the scheduled time of the parent that ended last, so that dates
/// agree along a chain. For a period it takes the latest of its parents' times.
fn add_run(child: &mut JobState, step: &mut JobStep, last_parent: &ParentEnd, start: Start) {
    let Start {
        ends,
        dating,
        period,
    } = start;
    let record = &child.record;
    let times_in_period = ends.iter().filter_map(|end| period.and(end.scheduled_at));
    let scheduled_at = times_in_period.fold(last_parent.scheduled_at, Time::max);
    let mut run = runs::new_run(record, step.engine, Trigger::Parent, scheduled_at, step.now);
    let mut merged: BTreeSet<_> = ends.iter().flat_map(Arrival::chains).collect();
    merged.remove(&last_parent.chain);
    run.facts.lineage = Some(Box::new(Lineage {
        chain: last_parent.chain,
        merged: merged.into_iter().take(MAX_MERGED_CHAINS).collect(),
        origin: last_parent.origin,
        parents: ends.iter().map(|end| end.run).collect(),
        results: merge_results(&ends),
    }));
    run.rename_results(record);
    run.facts.dating = dating;
    run.facts.backfill = last_parent.backfill;
    run.facts.paced = last_parent.paced && child.ordinary_runs() < MAX_OPEN_RUNS;
    if record.spec.schedule.is_none() {
        run.facts.zone = period.map_or(last_parent.zone, |(_, zone)| zone);
    }
    if !record.spec.enabled {
        runs::stop_run(
            record,
            &mut run,
            step,
            RunState::Skipped,
            Reason::JobStopped,
        );
    }
    if let Some((from, _)) = period {
        joins::mark_started(child, step.engine, from, run.id);
    }
    child.runs.push(run);
    // A skipped run is closed at once. If a batch saved it from the list of open runs, a crash
    // would leave it out of the totals.
    completer::close_ended_runs(child, step);
}

/// The results that a child can read, one for each job: its parents' own, and then inherited ones.
fn merge_results(arrivals: &[Arrival]) -> Vec<EarlierResult> {
    // The first result stands for the parent that ended last, so no other may take its place.
    if arrivals.first().is_some_and(|last| last.results.is_empty()) {
        return Vec::new();
    }
    let own = arrivals
        .iter()
        .filter_map(|arrival| arrival.results.first());
    let inherited = arrivals
        .iter()
        .flat_map(|arrival| arrival.results.iter().skip(1));
    let mut results: Vec<EarlierResult> = Vec::new();
    for result in own.chain(inherited) {
        let is_same_job = |other: &EarlierResult| match (other.job_id, result.job_id) {
            (Some(one), Some(other)) => one == other,
            _ => other.job == result.job,
        };
        if results.len() < MAX_RESULTS && !results.iter().any(is_same_job) {
            results.push(result.clone());
        }
    }
    results
}
