//! Takes in definitions that operations have just committed.
//!
//! Operations write jobs; only the engine writes runs and cursors. If the server dies between the two,
//! the cursor's revision is behind the job's, and recovery does what is done here.

use std::sync::Arc;

use onbeat_model::{Calendar, JobId, Reason, RunState, name_key};

use super::{Engine, JobState, children, completer, planner, sentry};
use crate::record::{AttemptRecord, JobRecord};

impl Engine {
    /// Takes a job that was created, changed, started, stopped or deleted.
    pub fn job_changed(&mut self, record: JobRecord) {
        let id = record.id;
        self.close_old_schedule(id);
        self.install(record);
        self.adopt_revision(id);
        self.advance(id);
    }

    /// Takes a calendar, together with the jobs that use it.
    pub fn calendar_changed(&mut self, calendar: Calendar, jobs: Vec<JobRecord>) {
        jobs.iter().for_each(|job| self.close_old_schedule(job.id));
        self.cx.calendars.insert(name_key(&calendar.name), Arc::new(calendar));
        jobs.into_iter().for_each(|job| self.job_changed(job));
    }

    pub fn calendar_deleted(&mut self, name: &str) {
        self.cx.calendars.remove(&name_key(name));
    }

    /// Times up to now belong to the definition that was in force.
    fn close_old_schedule(&mut self, id: JobId) {
        if let Some(job) = self.jobs.get_mut(&id) {
            let now = self.cx.now;
            self.cx.enter(id);
            planner::record_until(job, &mut self.cx, now);
            completer::conclude(job, &mut self.cx);
        }
    }

    pub(super) fn install(&mut self, record: JobRecord) {
        let id = record.id;
        for (parent, _) in self.jobs.get(&id).iter().flat_map(|job| &job.record.parents) {
            self.children.get_mut(parent).map(|children| children.remove(&id));
        }
        for (parent, _) in &record.parents {
            self.children.entry(*parent).or_default().insert(id);
        }
        self.cx.vacancies.count(&record, 1, self.cx.now);
        match self.jobs.get_mut(&id) {
            Some(job) => {
                self.cx.vacancies.count(&job.record, -1, self.cx.now);
                if (job.record.spec.join, &job.record.parents) != (record.spec.join, &record.parents) {
                    children::forget(job, &mut self.cx, |_| true);
                }
                job.record = record;
            }
            None => _ = self.jobs.insert(id, JobState::new(record)),
        }
        self.cx.lead = planner::lead(self.jobs.len());
    }

    pub(super) fn adopt_revision(&mut self, id: JobId) {
        let Some(job) = self.jobs.get_mut(&id) else { return };
        self.cx.enter(id);
        sentry::job_changed(job, &mut self.cx);
        planner::retime(job, &mut self.cx);
        if job.record.deleted {
            // What an executor already has runs on, so that its result is not lost.
            let unsent = job
                .runs
                .iter_mut()
                .filter(|run| !run.is_under_way() && run.latest_attempts().all(AttemptRecord::is_unsent));
            for run in unsent {
                completer::halt(&job.record, run, &mut self.cx, RunState::Cancelled, &Reason::JobDeleted);
            }
        }
    }
}
