//! Starts the jobs that wait for a run's end.

use onbeat_model::placeholder::EarlierResult;
use onbeat_model::{JobId, Outcome, Reason, RunState, Trigger};

use super::{Context, Engine, JobState, completer, gate, planner};
use crate::decide::join;
use crate::record::{Arrival, Lineage, RunRecord};

/// How many earlier runs' messages a child can read: as many as it can have parents.
const MAX_RESULTS: usize = 100;

pub(super) struct Ending {
    pub job_name: String,
    pub run: RunRecord,
}

impl Engine {
    pub(super) fn start_children(&mut self) {
        while !self.cx.endings.is_empty() {
            for Ending { job_name, run } in std::mem::take(&mut self.cx.endings) {
                let Some(children) = self.children.get(&run.job) else { continue };
                let group = self.cx.fleet.roster(run.group).map_or("", |roster| &roster.group.name);
                let own = EarlierResult { job: format!("{group}/{job_name}"), message: run.message() };
                for child in children {
                    if let Some(child) = self.jobs.get_mut(child) {
                        notify(child, &mut self.cx, &run, &own);
                    }
                }
            }
        }
    }
}

fn notify(child: &mut JobState, cx: &mut Context, parent: &RunRecord, own: &EarlierResult) {
    let id = child.record.id;
    let Some((_, outcome)) = child.record.parents.iter().find(|(job, _)| *job == parent.job) else { return };
    if !is_news(parent, *outcome) {
        return;
    }
    let lineage = parent.facts.lineage.as_deref();
    let inherited = lineage.iter().flat_map(|lineage| &lineage.results);
    let arrival = Arrival {
        parent: parent.job,
        run: parent.id,
        chain: parent.chain(),
        origin: lineage.map_or(parent.job, |lineage| lineage.origin),
        met: outcome.is_met_by(parent.state()) && !parent.facts.halted,
        results: [own].into_iter().chain(inherited).take(MAX_RESULTS).cloned().collect(),
    };
    let parents: Vec<JobId> = child.record.parents.iter().map(|(job, _)| *job).collect();
    let verdict = join::judge(child.record.spec.join, &parents, &child.arrivals, arrival);

    cx.enter(id);
    forget(child, cx, |old| old.run == parent.id || verdict.forget.contains(&old.run));
    if let Some(arrival) = verdict.remember {
        cx.journal.write_by(cx.now).save_arrival(id, &arrival);
        child.arrivals.push(arrival);
    }
    if !verdict.starts.is_empty() {
        start(child, cx, parent, &verdict.starts);
    }
}

/// A late result concerns only the children that the loss had not started already.
fn is_news(parent: &RunRecord, outcome: Outcome) -> bool {
    parent
        .memory
        .reopened_from
        .is_none_or(|before| !outcome.is_met_by(before) && outcome.is_met_by(parent.state()))
}

pub(super) fn forget(child: &mut JobState, cx: &mut Context, test: impl Fn(&Arrival) -> bool) {
    for old in child.arrivals.extract_if(.., |old| test(old)) {
        cx.journal.write_by(cx.now).delete_arrival(child.record.id, old.run);
    }
}

/// The child takes over the scheduled time of the parent that ended last, so dates agree along a chain.
fn start(child: &mut JobState, cx: &mut Context, last: &RunRecord, ends: &[Arrival]) {
    let mut results: Vec<EarlierResult> = Vec::new();
    let own = ends.iter().filter_map(|end| end.results.first());
    for result in own.chain(ends.iter().flat_map(|end| end.results.iter().skip(1))) {
        if results.len() < MAX_RESULTS && results.iter().all(|other| other.job != result.job) {
            results.push(result.clone());
        }
    }
    let mut run = planner::new_run(&child.record, cx, Trigger::Parent, last.scheduled_at, cx.now);
    let parents = ends.iter().map(|end| end.run).collect();
    run.facts.lineage =
        Some(Box::new(Lineage { chain: ends[0].chain, origin: ends[0].origin, parents, results }));
    run.facts.paced = last.facts.paced && child.runs.len() < gate::MAX_OPEN;
    if child.record.spec.schedule.is_none() {
        run.facts.zone = last.facts.zone;
    }
    if !child.record.spec.enabled {
        completer::halt(&child.record, &mut run, cx, RunState::Skipped, &Reason::JobStopped);
    }
    child.runs.push(run);
    // An ended run must not be saved from the open list, or a crash would leave it out of the totals.
    completer::conclude(child, cx);
    cx.ready.insert(child.record.id);
}
