//! The engine's methods for the reads of timers and items, and for the items that a first task gives.

use onbeat_model::{AttemptId, Conflict, GroupId, Reason, RunId, RunState};
use onbeat_protocol::link::Item;
use onbeat_records::{JobRecord, RunRecord, WorkOwner, WorkPage, WorkQuery};

use super::Engine;
use crate::runs;
use crate::stages::{fan_out, timers};
use crate::state::{ReadMark, WorkRead};
use crate::step::JobStep;

impl Engine {
    /// Begins a read of the keys that a request names.
    pub fn read_mark(&mut self) -> ReadMark {
        self.state.work.mark(self.state.writes.committed_batch())
    }

    /// Takes the reads that the driver has to make.
    pub fn take_reads(&mut self) -> Vec<WorkRead> {
        std::mem::take(&mut self.state.work.reads)
    }

    /// Takes the page for one of the reads from [`take_reads`](Self::take_reads).
    pub fn page_read(&mut self, read: WorkRead, page: WorkPage) {
        if !self.state.work.end_read(&read) {
            return;
        }
        self.update_job(read.job, |job, step| {
            let run = job
                .runs
                .iter_mut()
                .find(|run| WorkOwner::Items(run.id) == read.owner);
            match (&read.query, run) {
                (WorkQuery::Pending { owner, from, .. }, run) => {
                    let fan_out = run.and_then(|run| run.facts.fan_out.as_deref());
                    let reach = fan_out.map_or(timers::reach(step.engine, read.job), |fan_out| {
                        fan_out::reach(step.engine, fan_out)
                    });
                    step.engine
                        .work
                        .extend_window(*owner, from, page.records, page.next, reach);
                }
                (WorkQuery::Unfinished { .. }, Some(run)) => fan_out::copy_items(run, step, page),
                (WorkQuery::Unfinished { .. }, None) => {}
            }
        });
    }

    /// The run that takes its list of items from this attempt now, if any, with its group.
    pub fn run_listed_by(&self, attempt: AttemptId) -> Option<(RunId, GroupId)> {
        let job = self.jobs.get(self.state.open_attempts.get(&attempt)?)?;
        let (run_index, attempt_index) = job.locate(attempt)?;
        let run = &job.runs[run_index];
        fan_out::is_listing(run, attempt_index).then_some((run.id, run.group))
    }

    /// Adds items to a first task's run. `is_stored` says which of their keys a read under a [`ReadMark`] has found.
    pub fn add_items(
        &mut self,
        attempt: AttemptId,
        items: Vec<Item>,
        is_stored: impl Fn(&str) -> bool,
    ) -> Result<(), Conflict> {
        self.update_listed_run(attempt, |job, run, step| {
            fan_out::add_items(job, run, step, items, is_stored)
        })
        .unwrap_or(Err(Conflict::WrongAttempt))
    }

    /// Fails the run of a first task whose result holds a list that cannot be taken.
    pub fn refuse_list(&mut self, attempt: AttemptId, reason: Reason) {
        self.update_listed_run(attempt, |job, run, step| {
            runs::stop_run(job, run, step, RunState::Failed, reason)
        });
    }

    fn update_listed_run<T>(
        &mut self,
        attempt: AttemptId,
        apply: impl FnOnce(&JobRecord, &mut RunRecord, &mut JobStep) -> T,
    ) -> Option<T> {
        self.run_listed_by(attempt)?;
        let id = *self.state.open_attempts.get(&attempt)?;
        self.update_job(id, |job, step| {
            let (run_index, _) = job.locate(attempt)?;
            Some(apply(&job.record, &mut job.runs[run_index], step))
        })?
    }
}
