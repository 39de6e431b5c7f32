//! Ends attempts and runs. A retry, a `delay` job's next time and any children go into the same batch as
//! the end that causes them.

use std::ops::RangeBounds;

use onbeat_model::{AttemptId, GroupId, Reason, RunState};
use rand::RngExt;

use super::children::Ending;
use super::{Context, Engine, JobState, planner};
use crate::decide::outcome::shorten;
use crate::decide::retry;
use crate::record::{JobRecord, Phase, RunRecord, Shards, Stop};

/// An executor's word on how an attempt ended.
#[derive(Clone, Debug)]
pub struct Report {
    pub attempt: AttemptId,
    /// `Succeeded`, `Failed` or `TimedOut`.
    pub state: RunState,
    pub message: String,
}

pub(super) struct End {
    state: RunState,
    reason: Option<Reason>,
    message: String,
}

impl End {
    pub fn because(state: RunState, reason: Reason) -> Self {
        Self { state, reason: Some(reason), message: String::new() }
    }
}

impl From<Stop> for End {
    fn from(stop: Stop) -> Self {
        Self::because(stop.state, stop.reason)
    }
}

impl Engine {
    /// Takes results for the groups that `may_report` admits. Gives back those whose runs are not open.
    pub fn report(&mut self, reports: Vec<Report>, may_report: impl Fn(GroupId) -> bool) -> Vec<Report> {
        let mut not_open = Vec::new();
        for report in reports {
            let Some(job) = self.cx.owners.get(&report.attempt).and_then(|job| self.jobs.get_mut(job)) else {
                not_open.push(report);
                continue;
            };
            let id = job.record.id;
            if let Some((index, position)) =
                job.find(report.attempt).filter(|(index, _)| may_report(job.runs[*index].group))
            {
                self.cx.enter(id);
                take_report(&job.record, &mut job.runs[index], position, &mut self.cx, report);
                self.advance(id);
            }
        }
        not_open
    }

    /// Takes a result that arrives after its run has been closed with the attempt as lost.
    pub fn amend(&mut self, record: JobRecord, mut run: RunRecord, report: Report) {
        let is_lost = |attempt: &crate::record::AttemptRecord| {
            attempt.id == report.attempt && attempt.state() == RunState::Lost
        };
        let (Some(position), Some(ended_at)) = (run.attempts.iter().position(is_lost), run.ended_at()) else {
            return;
        };
        let (id, cx) = (record.id, &mut self.cx);
        cx.enter(id);
        cx.journal.write_by(cx.now).count(ended_at, run.group, run.state(), -1);
        run.memory.reopened_from = Some(run.state());
        let job = self.jobs.entry(id).or_insert_with(|| JobState::new(record));
        take_report(&job.record, &mut run, position, cx, report);
        job.runs.push(run);
        self.advance(id);
    }
}

fn take_report(job: &JobRecord, run: &mut RunRecord, position: usize, cx: &mut Context, report: Report) {
    let attempt = &mut run.attempts[position];
    let was_lost = attempt.state() == RunState::Lost;
    let was_out = attempt.state() == RunState::Running || (attempt.is_unsent() && attempt.memory.returned);
    // Otherwise the first result stands.
    if !was_lost && !was_out {
        return;
    }
    attempt.started_at = attempt.started_at.or(attempt.cleared_at).or(Some(cx.now));
    run.facts.judged = true;
    if let (Some(executor), Some(log)) = (&attempt.executor, attempt.log_key()) {
        cx.note_result(run.group, executor, log);
    }

    // An attempt that succeeded before any kill could reach it did succeed. A stop from before a restart
    // may have been followed by one.
    let may_be_killed = attempt.memory.killed_at.is_some() || attempt.memory.batch == 0;
    let message = shorten(report.message);
    let outcome = match attempt.stop.clone().filter(|_| may_be_killed || report.state != RunState::Succeeded)
    {
        Some(stop) => End { message, ..stop.into() },
        None => End { state: report.state, reason: None, message },
    };
    if !was_lost {
        return end(job, run, position, cx, outcome);
    }

    (attempt.phase, attempt.reason, attempt.message) = (Phase::Ended(outcome.state), None, outcome.message);
    attempt.ended_at = Some(cx.now);
    cx.save(attempt);
    let (shard, number) = (attempt.shard, attempt.number);
    let retry = run
        .attempts
        .iter()
        .position(|next| (next.shard, next.number) == (shard, number + 1) && next.is_unsent());
    if let Some(retry) = retry.filter(|_| outcome.state == RunState::Succeeded) {
        run.attempts[position].retried = false;
        drop_attempts(run, cx, retry..=retry);
    }
}

pub(super) fn end(job: &JobRecord, run: &mut RunRecord, position: usize, cx: &mut Context, end: End) {
    let attempt = &mut run.attempts[position];
    if attempt.is_unsent() && attempt.started_at.is_none() {
        attempt.cleared_at = None;
    }
    (attempt.phase, attempt.reason, attempt.message) = (Phase::Ended(end.state), end.reason, end.message);
    attempt.ended_at = Some(cx.now);
    (attempt.stop, attempt.witness, attempt.vacated_at) = (None, None, None);
    cx.save(attempt);
    cx.again = true;

    let delay = retry::delay(&job.spec, end.state, attempt.number, cx.random.random());
    if let Some(delay) = delay.filter(|_| !run.facts.halted && !job.deleted) {
        let mut next = cx.new_attempt(attempt.shard, attempt.number + 1, cx.now + delay);
        next.shard_params = attempt.shard_params.clone();
        // A shard goes back to its executor if that is live then. Anything else is routed anew.
        if run.facts.shards != Shards::Single {
            (next.executor, next.choice) = (attempt.executor.clone(), attempt.choice);
        }
        attempt.retried = true;
        run.attempts.push(next);
    }
}

/// An attempt turns out not to have been received. It waits again, using no retry.
pub(super) fn not_received(job: &JobRecord, run: &mut RunRecord, position: usize, cx: &mut Context) {
    let attempt = &mut run.attempts[position];
    attempt.take_back();
    match attempt.stop.take() {
        Some(stop) => end(job, run, position, cx, stop.into()),
        None => cx.save(attempt),
    }
}

/// Ends an attempt now if no executor has it, and otherwise has the reaper stop it.
pub(super) fn stop(job: &JobRecord, run: &mut RunRecord, position: usize, cx: &mut Context, stop: &Stop) {
    let attempt = &mut run.attempts[position];
    if attempt.is_unsent() {
        end(job, run, position, cx, stop.clone().into());
    } else if attempt.state().is_open()
        && attempt.stop.as_ref().is_none_or(|earlier| earlier.state != RunState::Cancelled)
    {
        attempt.stop = Some(stop.clone());
        cx.save(attempt);
        cx.again = true;
    }
}

/// Stops a whole run, for good.
pub(super) fn halt(job: &JobRecord, run: &mut RunRecord, cx: &mut Context, state: RunState, reason: &Reason) {
    run.facts.halted = true;
    let halt = Stop { state, reason: reason.clone() };
    for position in 0..run.attempts.len() {
        stop(job, run, position, cx, &halt);
    }
}

/// Removes attempts that were never sent. The caller saves one that stays.
pub(super) fn drop_attempts(run: &mut RunRecord, cx: &mut Context, positions: impl RangeBounds<usize>) {
    for attempt in run.attempts.drain(positions) {
        cx.owners.remove(&attempt.id);
        run.memory.dropped_attempts.push(attempt.id);
    }
}

/// Closes the runs whose attempts have all ended.
pub(super) fn conclude(job: &mut JobState, cx: &mut Context) {
    let mut firing_ended = false;
    for mut run in job.runs.extract_if(.., |run| run.verdict().is_some()) {
        cx.unseat(&mut run);
        run.attempts.iter().for_each(|attempt| _ = cx.owners.remove(&attempt.id));
        let now = cx.now;
        let batch = cx.journal.write_by(now);
        batch.count(run.ended_at().unwrap_or(now), run.group, run.state(), run.count().cast_signed());
        batch.save_run(&mut run);
        firing_ended |= run.slot().is_some();
        cx.endings.push(Ending { job_name: job.record.spec.name.clone(), run });
    }
    if firing_ended && job.cursor.next.is_none() {
        planner::resume_after_pause(job, cx);
        cx.again = true;
    }
}
