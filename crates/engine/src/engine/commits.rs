//! The engine's methods for committing: one batch is taken and committed at a time.

use crate::state::Turn;
use onbeat_model::{JobId, Time};
use onbeat_records::WorkOwner;
use onbeat_records::{Batch, Fence, Partitions};
use thin_vec::ThinVec;

use super::Engine;
use crate::executors::capacity;
use crate::permits;

impl Engine {
    /// When the next batch should be taken, or `None` while nothing is unsaved.
    pub fn batch_deadline(&self) -> Option<Time> {
        self.state.writes.due_at()
    }

    /// Roughly how many jobs have changes for the next batch. A job may be counted more than once.
    pub fn unsaved_jobs(&self) -> usize {
        self.state.writes.changed_job_count()
    }

    /// Whether some job cannot go on until a batch is committed.
    pub fn awaits_commit(&self) -> bool {
        self.state.writes.has_waiting_jobs()
    }

    /// Whether any change that a caller may have been promised is unsaved.
    pub fn has_unsaved(&self) -> bool {
        self.state.writes.has_required_writes()
    }

    /// Takes the unsaved changes. The previous batch must have been committed.
    pub fn take_batch(&mut self) -> Batch {
        while let Some(id) = self.state.unsettled_jobs.pop_first() {
            self.advance(id, Turn::Ordinary);
        }
        let state = &mut self.state;
        let number = state.writes.next_batch();
        let flush = state.partitions.next_batch_may_be_last();
        let job_of = |attempt| state.open_attempts.get(&attempt).copied();
        let (mut batch, changed_jobs) = state.writes.take(state.now, flush, job_of);
        for id in changed_jobs {
            self.collect_changes(id, &mut batch);
        }

        // The fence still covers the partitions that this batch gives up.
        let epochs = self.state.partitions.epochs();
        let released = self.state.partitions.take_released();
        batch.fence = Fence {
            number: number.cast_signed(),
            epochs,
            released,
            last_id: self.state.sequences.last_id(),
        };
        if !released.is_empty() {
            self.unload(released);
        }
        batch
    }

    /// Notes that the batch which was taken last is committed.
    pub fn batch_committed(&mut self) {
        let waiting_jobs = self.state.writes.mark_committed();
        self.state.ready_jobs.extend(waiting_jobs);
        self.state
            .work
            .forget_stored_changes(self.state.writes.committed_batch());
    }

    /// Notes that the database cannot be reached. Executors cannot report meanwhile, so they are
    /// given extra time afterwards.
    pub fn database_is_away(&mut self) {
        self.state.database_failed_at = self.state.now;
    }

    /// Copies a job's unsaved cursor and runs into the batch. A deleted job is dropped with its
    /// last change.
    fn collect_changes(&mut self, id: JobId, batch: &mut Batch) {
        let Some(job) = self.jobs.get_mut(&id) else {
            return;
        };
        if job.cursor_unsaved {
            batch.save_cursor(id, job.cursor);
            job.cursor_unsaved = false;
        }
        for run in &mut job.runs {
            if run.has(|attempt| attempt.memory.unsaved) {
                batch.save_run(run);
                for attempt in run.forget_retried_attempts() {
                    self.state.open_attempts.remove(&attempt);
                }
            }
        }
        if job.is_finished() {
            self.jobs.remove(&id);
        }
    }

    /// Drops from memory the partitions whose last batch has just been taken.
    fn unload(&mut self, partitions: Partitions) {
        let state = &mut self.state;
        for (id, mut job) in self.jobs.extract_if(|id, _| partitions.has(*id)) {
            state.stuck_limits.remove(&id);
            state.idle_checks.remove(&id);
            state.work.forget(WorkOwner::Timers(id));
            let priority = job.record.spec.priority;
            self.wake_timers.set(id, priority, &mut job.wake_at, None);
            self.plan_timers.set(id, priority, &mut job.plan_at, None);
            for run in &mut job.runs {
                permits::release_in_memory(run, state);
                state.work.forget(WorkOwner::Items(run.id));
                for attempt in &mut run.attempts {
                    capacity::release(&mut state.fleet, run.group, attempt);
                    state.open_attempts.remove(&attempt.id);
                }
            }
            permits::leave_queues_except(&mut job, state, ThinVec::new());
        }
        state.group_alarms.forget(partitions);
        state.job_count = self.jobs.len();
    }
}
