//! One pass over one job, and the two things that a job can wait for in it: a time and a commit.

use crate::state::Turn;
use chrono::TimeDelta;
use onbeat_model::Priority;
use onbeat_model::{GroupId, JobId, RunId, Time};
use onbeat_records::{AttemptRecord, stuck};
use thin_vec::ThinVec;

use crate::state::{EngineState, LAZY_WRITE_DELAY};

/// The state of one pass over one job.
///
/// A step borrows the engine's state, so only one exists at a time, and nothing carries over to the
/// next. Stages therefore never cancel a wait: each step states anew all that the job waits for.
///
/// A step that runs the stages ends in [`finish`](Self::finish). A step that only applies an event
/// is dropped, because the job is advanced afterwards.
pub(crate) struct JobStep<'a> {
    pub engine: &'a mut EngineState,
    pub job: JobId,
    pub now: Time,
    pub turn: Turn,
    /// The priority with which the job joins a queue.
    pub priority: Priority,
    /// A hold covers the job now.
    pub is_held: bool,
    /// The groups in whose permit queue the job has been told to wait during this step.
    pub permit_queues: ThinVec<GroupId>,
    /// The runs that have asked for a cluster-wide permit during this step, and still wait for it.
    pub runs_awaiting_permit: Vec<RunId>,
    wake_at: Option<Time>,
    plan_at: Option<Time>,
    must_repeat: bool,
}

/// What a job waits for after a step.
#[must_use]
pub(crate) struct StepOutcome {
    /// When the job next has something to do, apart from planning.
    pub wake_at: Option<Time>,
    /// When the job next has to plan.
    pub plan_at: Option<Time>,
    /// The groups in whose permit queue the job waits.
    pub permit_queues: ThinVec<GroupId>,
    /// Whether a stage changed something that an earlier stage has to see.
    pub must_repeat: bool,
}

impl<'a> JobStep<'a> {
    pub fn new(engine: &'a mut EngineState, job: JobId) -> Self {
        Self::in_turn(engine, job, Turn::Ordinary)
    }

    pub fn in_turn(engine: &'a mut EngineState, job: JobId, turn: Turn) -> Self {
        engine.active_job = Some(job);
        Self {
            now: engine.now,
            engine,
            job,
            turn,
            priority: Priority::Normal,
            is_held: false,
            permit_queues: ThinVec::new(),
            runs_awaiting_permit: Vec::new(),
            wake_at: None,
            plan_at: None,
            must_repeat: false,
        }
    }

    pub fn finish(self) -> StepOutcome {
        StepOutcome {
            wake_at: self.wake_at,
            plan_at: self.plan_at,
            permit_queues: self.permit_queues,
            must_repeat: self.must_repeat,
        }
    }

    /// Has another step follow this one at once, so that the earlier stages see a change.
    pub fn repeat(&mut self) {
        self.must_repeat = true;
    }

    /// Has the job advanced again no later than `at`, which must be in the future.
    pub fn wake_at(&mut self, at: Time) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    /// Has the job advanced again at `at`, or as soon after as no other work is due.
    pub fn plan_at(&mut self, at: Time) {
        self.plan_at = Some(at);
    }

    /// Returns whether `at` has come. If it has not, the job is advanced again at that time.
    pub fn due_or_wake_at(&mut self, at: Time) -> bool {
        let is_due = at <= self.now;
        if !is_due {
            self.wake_at(at);
        }
        is_due
    }

    /// Returns whether `batch` is committed. If it is not, the job is advanced again once it is.
    pub fn committed_or_wait(&mut self, batch: u64) -> bool {
        let is_committed = batch <= self.engine.writes.committed_batch();
        if !is_committed {
            self.engine.writes.wait_for(batch, self.job, self.now);
        }
        is_committed
    }

    /// When the job was taken over, or the server last failed to reach its database.
    pub fn resumed_at(&self) -> Time {
        self.engine.resumed_at(self.job)
    }

    /// Returns how long an attempt may run before it is stuck, if the one that began at `started_at`
    /// has run for so long. If it has not, the job is advanced again when it has.
    pub fn stuck_or_wake(&mut self, started_at: Time) -> Option<TimeDelta> {
        if !self.due_or_wake_at(started_at + stuck::EARLIEST) {
            return None;
        }
        let limit = (*self.engine.stuck_limits.entry(self.job).or_default())?;
        self.due_or_wake_at(started_at + limit).then_some(limit)
    }

    /// Whether the engine is giving the job up, and so must plan and send nothing more for it.
    pub fn is_leaving(&self) -> bool {
        self.engine.partitions.is_leaving(self.job)
    }

    /// Whether a hold keeps back this attempt of a run that is under way. Its shards go on, and its retries wait.
    pub fn holds_back(&self, attempt: &AttemptRecord) -> bool {
        self.is_held && attempt.number > 1
    }

    /// Saves an attempt in a batch that is due now.
    pub fn save(&mut self, attempt: &mut AttemptRecord) {
        self.engine.writes.save_attempt(self.job, attempt, self.now);
    }

    /// Saves an attempt in the next batch, without making that batch due now.
    pub fn save_lazily(&mut self, attempt: &mut AttemptRecord) {
        let deadline = self.now + LAZY_WRITE_DELAY;
        self.engine.writes.save_attempt(self.job, attempt, deadline);
    }

    /// Saves an attempt later, in the hope that another change makes the write unnecessary. For
    /// example, a quick run's result arrives before its "running" has been written.
    pub fn save_deferred(&mut self, attempt: &mut AttemptRecord) {
        self.engine.writes.defer_attempt(attempt, self.now);
    }
}
