//! The changes since the last batch was taken, and the time by which they must be written.
//!
//! Batches are numbered from 1, and commit one at a time and in order.

use std::collections::{BTreeSet, VecDeque};

use chrono::TimeDelta;
use onbeat_model::{AttemptId, JobId, Time};
use onbeat_records::{AttemptRecord, Batch, EndedRun, Timings};

/// How long a change on which no promise depends may wait, so that it shares a commit with others.
pub(crate) const LAZY_WRITE_DELAY: TimeDelta = TimeDelta::milliseconds(100);

/// Up to this many deferred changes go with any batch. More than that are a burst.
const MAX_DEFERRED_OUTSIDE_BURST: usize = 256;
/// How long each deferred change waits during a burst.
const BURST_WRITE_DELAY: TimeDelta = TimeDelta::seconds(1);

/// Timings only feed charts and metrics, so they are summed in memory for at least this long. A
/// crash loses the timings that have not been written.
const MIN_TIMINGS_DELAY: TimeDelta = TimeDelta::seconds(5);
/// Timings take two rows for each job, so with more than a few thousand jobs they wait longer.
const TIMINGS_DELAY_PER_JOB: TimeDelta = TimeDelta::milliseconds(1);
const MAX_TIMINGS_DELAY: TimeDelta = TimeDelta::seconds(30);

pub(crate) struct PendingWrites {
    /// The number of the batch that is being gathered.
    next_batch: u64,
    /// The number of the last batch that was committed.
    committed_batch: u64,
    /// All changes but those to cursors and open runs, which are copied from `changed_jobs` only
    /// when the batch is taken.
    batch: Batch,
    /// The jobs with an unsaved cursor or attempt. A job may be listed more than once.
    changed_jobs: Vec<JobId>,
    /// The attempts whose change is not worth a write if another follows soon, each with the time
    /// of that change.
    deferred: VecDeque<(AttemptId, Time)>,
    /// When `batch` and `changed_jobs` must be written.
    deadline: Option<Time>,
    /// The jobs to advance after the next commit.
    waiting_jobs: BTreeSet<JobId>,
    timings: Timings,
    /// When the oldest of `timings` was added.
    timings_since: Option<Time>,
}

impl PendingWrites {
    pub fn new() -> Self {
        Self {
            next_batch: 1,
            committed_batch: 0,
            batch: Batch::default(),
            changed_jobs: Vec::new(),
            deferred: VecDeque::new(),
            deadline: None,
            waiting_jobs: BTreeSet::new(),
            timings: Timings::default(),
            timings_since: None,
        }
    }

    pub fn next_batch(&self) -> u64 {
        self.next_batch
    }

    pub fn committed_batch(&self) -> u64 {
        self.committed_batch
    }

    pub fn changed_job_count(&self) -> usize {
        self.changed_jobs.len()
    }

    pub fn unsaved_work(&self) -> usize {
        self.batch.work.len()
    }

    pub fn has_waiting_jobs(&self) -> bool {
        !self.waiting_jobs.is_empty()
    }

    /// Whether anything other than deferred changes and timings is unsaved.
    pub fn has_required_writes(&self) -> bool {
        self.deadline.is_some()
    }

    /// When the next batch should be taken, or `None` while nothing is unsaved.
    pub fn due_at(&self) -> Option<Time> {
        [self.deadline, self.deferred_due_at(), self.timings_due_at()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Makes the next batch due no later than `deadline`, and returns it for adding changes.
    pub fn write_by(&mut self, deadline: Time) -> &mut Batch {
        let earliest = self.deadline.map_or(deadline, |other| other.min(deadline));
        self.deadline = Some(earliest);
        &mut self.batch
    }

    /// Has the next batch collect the job's unsaved cursor and attempts.
    pub fn mark_changed(&mut self, job: JobId, deadline: Time) {
        if self.changed_jobs.last() != Some(&job) {
            self.changed_jobs.push(job);
        }
        self.write_by(deadline);
    }

    pub fn save_attempt(&mut self, job: JobId, attempt: &mut AttemptRecord, deadline: Time) {
        attempt.memory.unsaved = true;
        attempt.memory.batch = self.next_batch;
        self.mark_changed(job, deadline);
    }

    pub fn defer_attempt(&mut self, attempt: &mut AttemptRecord, now: Time) {
        attempt.memory.unsaved = true;
        self.deferred.push_back((attempt.id, now));
    }

    pub fn add_timing(&mut self, job: Option<JobId>, run: &EndedRun, now: Time) {
        self.timings_since.get_or_insert(now);
        self.timings.add(job, run);
    }

    /// Notes that a job waits for an uncommitted batch, and makes that batch due if it is still
    /// being gathered.
    pub fn wait_for(&mut self, batch: u64, job: JobId, now: Time) {
        if batch == self.next_batch {
            self.write_by(now);
        }
        self.waiting_jobs.insert(job);
    }

    /// Takes the batch that was being gathered, and the jobs whose changes the caller must add.
    ///
    /// Deferred changes and timings are included when they are due, or if `flush` is set.
    pub fn take(
        &mut self,
        now: Time,
        flush: bool,
        job_of: impl Fn(AttemptId) -> Option<JobId>,
    ) -> (Batch, Vec<JobId>) {
        let mut batch = std::mem::take(&mut self.batch);
        if self.timings_due_at().is_some_and(|at| flush || at <= now) {
            batch.timings = std::mem::take(&mut self.timings);
            self.timings_since = None;
        }

        let mut jobs = std::mem::take(&mut self.changed_jobs);
        let takes_all_deferred = flush || !self.is_in_burst();
        while let Some((attempt, _)) = self
            .deferred
            .pop_front_if(|(_, since)| takes_all_deferred || *since + BURST_WRITE_DELAY <= now)
        {
            jobs.extend(job_of(attempt));
        }
        jobs.sort_unstable();
        jobs.dedup();

        self.next_batch += 1;
        self.deadline = None;
        (batch, jobs)
    }

    /// Notes that the batch taken last is committed, and returns the jobs that waited for a commit.
    pub fn mark_committed(&mut self) -> BTreeSet<JobId> {
        self.committed_batch += 1;
        std::mem::take(&mut self.waiting_jobs)
    }

    fn is_in_burst(&self) -> bool {
        self.deferred.len() > MAX_DEFERRED_OUTSIDE_BURST
    }

    fn deferred_due_at(&self) -> Option<Time> {
        let (_, since) = *self.deferred.front()?;
        let delay = if self.is_in_burst() {
            BURST_WRITE_DELAY
        } else {
            LAZY_WRITE_DELAY
        };
        Some(since + delay)
    }

    fn timings_due_at(&self) -> Option<Time> {
        let since = self.timings_since?;
        let jobs = self.timings.jobs.len().try_into().unwrap_or(i32::MAX);
        Some(since + (TIMINGS_DELAY_PER_JOB * jobs).clamp(MIN_TIMINGS_DELAY, MAX_TIMINGS_DELAY))
    }
}
