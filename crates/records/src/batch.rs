//! The changes that the engine commits in one transaction.

use crate::EndedSpan;
use onbeat_model::Priority;
use std::sync::Arc;

use crate::{TimerTally, WorkChange, WorkOwner, WorkRecord};
use onbeat_model::ItemState;
use std::collections::BTreeMap;

use onbeat_model::{Address, AlarmId, AttemptId, GroupId, JobId, RunId, RunState, Time};

use crate::alarm::AlarmRecord;
use crate::arrival::Arrival;
use crate::attempt::AttemptRecord;
use crate::audit::AuditEntry;
use crate::group::ExecutorRecord;
use crate::job::Cursor;
use crate::partition::{Partition, Partitions};
use crate::partition_message::PartitionMessage;
use crate::rollup::{self, QUARTER_HOUR, TotalKey};
use crate::rollup::{EndedRun, Streak, Timings};
use crate::run::{RunFacts, RunRecord};

/// A batch holds each record once, in its latest form. In its maps, `None` stands for a deletion.
#[derive(Default)]
pub struct Batch {
    /// Runs that are not stored yet.
    pub new_runs: BTreeMap<RunId, Box<RunChange>>,
    pub runs: BTreeMap<RunId, Option<Box<RunChange>>>,
    /// Attempts other than the first of their run.
    pub attempts: BTreeMap<AttemptId, Option<AttemptChange>>,
    pub cursors: Vec<(JobId, Cursor)>,
    /// Timers and items, by their owner and key.
    pub work: BTreeMap<(WorkOwner, Arc<str>), WorkChange>,
    pub timer_tallies: BTreeMap<JobId, TimerTally>,
    /// Numbers of ended items to count in the metrics. They are not stored.
    pub ended_items: BTreeMap<(GroupId, ItemState), u64>,
    /// The key is the child job and its parent's run.
    pub arrivals: BTreeMap<(JobId, RunId), Option<Arrival>>,
    pub executors: BTreeMap<(GroupId, Address), Option<ExecutorRecord>>,
    /// Runs to count in the metrics. This list is not stored.
    pub ended: Vec<EndedRun>,
    /// Spans to export once the batch has committed. They are not stored.
    pub spans: Vec<EndedSpan>,
    /// Numbers of runs to add to the stored totals.
    pub totals: BTreeMap<TotalKey, i64>,
    pub timings: Timings,
    pub streaks: BTreeMap<JobId, Option<Streak>>,
    pub alarms: BTreeMap<AlarmId, AlarmRecord>,
    /// The alarms whose receivers have something new to hear.
    pub outbox: Vec<AlarmId>,
    pub audit: Vec<AuditEntry>,
    /// Messages to partitions that other servers hold.
    pub sent_messages: Vec<(Partition, PartitionMessage)>,
    /// The ids of the messages whose effects are in this batch.
    pub handled_messages: Vec<i64>,
    pub permits: BTreeMap<RunId, PermitChange>,
    pub fence: Fence,
}

/// A run as it is to be stored. Of its attempts it holds only the first, so that a change to one of
/// a thousand shards does not copy the others.
#[derive(Clone)]
pub struct RunChange {
    pub id: RunId,
    pub job: JobId,
    pub group: GroupId,
    pub state: RunState,
    pub scheduled_at: Time,
    /// See [`RunRecord::slot`].
    pub slot: Option<Time>,
    pub segment: i32,
    pub ended_at: Option<Time>,
    pub idempotency_key: Option<String>,
    pub facts: RunFacts,
    pub first_attempt: AttemptRecord,
}

/// An attempt as it is to be stored, with what the store needs to know of its run.
#[derive(Clone)]
pub struct AttemptChange {
    pub job: JobId,
    pub run: RunId,
    pub scheduled_at: Time,
    pub attempt: AttemptRecord,
}

/// A change to the queue for a group's permits, which all servers of a cluster share.
#[derive(Clone, Copy, PartialEq)]
pub enum PermitChange {
    /// The run joins the end of the queue.
    Enqueue(GroupId, Priority),
    /// The run leaves its place for the end of the queue.
    GiveWay(GroupId, Priority),
    /// The run is under way already, so it goes to the front.
    Grant(GroupId),
    Release,
}

/// The proof that an engine still holds its partitions, which the store checks before it writes a
/// batch.
#[derive(Default)]
pub struct Fence {
    /// The batch's number. No two batches of one engine have the same.
    pub number: i64,
    /// The partitions that the engine holds, the lowest first, with the epoch at which it took
    /// each.
    pub epochs: Vec<(Partition, i64)>,
    /// The partitions that this batch gives up.
    pub released: Partitions,
    /// The highest id that the engine has given out.
    pub last_id: i64,
}

impl RunChange {
    pub fn of(run: &RunRecord) -> Self {
        Self {
            id: run.id,
            job: run.job,
            group: run.group,
            state: run.state(),
            scheduled_at: run.scheduled_at,
            slot: run.slot(),
            segment: run.segment,
            ended_at: run.ended_at(),
            idempotency_key: run.idempotency_key.clone(),
            facts: run.facts.clone(),
            first_attempt: run.attempts[0].clone(),
        }
    }
}

impl AttemptChange {
    pub fn of(run: &RunRecord, attempt: &AttemptRecord) -> Self {
        Self {
            job: run.job,
            run: run.id,
            scheduled_at: run.scheduled_at,
            attempt: attempt.clone(),
        }
    }
}

impl Batch {
    /// Takes what is unsaved of a run, and marks the run as saved.
    pub fn save_run(&mut self, run: &mut RunRecord) {
        match run.as_item() {
            Some(item) => self.save_work(run.job, Arc::new(item)),
            None => self.save_rows_of(run),
        }
        for attempt in &mut run.attempts {
            attempt.memory.unsaved = false;
            attempt.memory.stored = None;
        }
    }

    pub fn save_work(&mut self, job: JobId, record: Arc<WorkRecord>) {
        self.work.insert(
            (record.owner, record.place.key.clone()),
            WorkChange { job, record },
        );
    }

    fn save_rows_of(&mut self, run: &mut RunRecord) {
        let change = Box::new(RunChange::of(run));
        let is_new = std::mem::take(&mut run.memory.is_new);
        if is_new || self.new_runs.contains_key(&run.id) {
            self.new_runs.insert(run.id, change);
        } else {
            self.runs.insert(run.id, Some(change));
        }
        for dropped in run.memory.dropped_attempts.drain(..) {
            self.attempts.insert(dropped, None);
        }
        for attempt in run
            .attempts
            .iter()
            .skip(1)
            .filter(|attempt| attempt.memory.unsaved)
        {
            self.attempts
                .insert(attempt.id, Some(AttemptChange::of(run, attempt)));
        }
    }

    pub fn delete_run(&mut self, run: &RunRecord) {
        if run.memory.is_new {
            return;
        }
        self.runs.insert(run.id, None);
        let later_attempts = run.attempts.iter().skip(1).map(|attempt| &attempt.id);
        for attempt in later_attempts.chain(&run.memory.dropped_attempts) {
            self.attempts.insert(*attempt, None);
        }
    }

    /// How many runs, timers and items the batch writes or deletes.
    pub fn run_count(&self) -> usize {
        self.new_runs.len() + self.runs.len() + self.work.len()
    }

    /// Whether the batch stores the run's end, withdraws the run, or hands it to another server.
    pub fn ends(&self, run: RunId) -> bool {
        let has_ended = |change: &RunChange| !change.state.is_open();
        self.fence.released.has(run)
            || self
                .new_runs
                .get(&run)
                .is_some_and(|change| has_ended(change))
            || self
                .runs
                .get(&run)
                .is_some_and(|change| change.as_deref().is_none_or(has_ended))
    }

    pub fn save_cursor(&mut self, job: JobId, cursor: Cursor) {
        self.cursors.push((job, cursor));
    }

    pub fn save_arrival(&mut self, child: JobId, arrival: &Arrival) {
        self.arrivals
            .insert((child, arrival.run), Some(arrival.clone()));
    }

    pub fn delete_arrival(&mut self, child: JobId, run: RunId) {
        self.arrivals.insert((child, run), None);
    }

    pub fn save_executor(
        &mut self,
        group: GroupId,
        address: &Address,
        record: Option<ExecutorRecord>,
    ) {
        self.executors.insert((group, address.clone()), record);
    }

    /// Adds to the total of runs that ended in `state`. A negative number takes runs back.
    pub fn count(&mut self, ended_at: Time, group: GroupId, state: RunState, runs: i64) {
        let since = rollup::floor(ended_at, QUARTER_HOUR);
        *self
            .totals
            .entry(TotalKey {
                since,
                group,
                state,
            })
            .or_default() += runs;
    }

    pub fn save_streak(&mut self, job: JobId, streak: Option<Streak>) {
        self.streaks.insert(job, streak);
    }

    pub fn save_alarm(&mut self, alarm: &AlarmRecord) {
        self.alarms.insert(alarm.id, alarm.clone());
    }

    pub fn announce(&mut self, alarm: AlarmId) {
        self.outbox.push(alarm);
    }

    pub fn audit(&mut self, entry: AuditEntry) {
        self.audit.push(entry);
    }

    /// The partitions that the batch sends messages to.
    pub fn recipients(&self) -> Partitions {
        self.sent_messages.iter().map(|(to, _)| *to).collect()
    }

    /// Whether a permit queue moves up.
    pub fn releases_a_permit(&self) -> bool {
        self.permits
            .values()
            .any(|change| matches!(change, PermitChange::Release | PermitChange::GiveWay(..)))
    }
}
