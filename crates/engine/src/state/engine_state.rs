//! The lasting state that all of an engine's jobs share.

use super::KeyedWork;
use super::ready_jobs::ReadyJobs;
use onbeat_records::AttemptRecord;
use onbeat_records::WorkRecord;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use chrono::TimeDelta;
use onbeat_model::{Address, AttemptId, Calendar, GroupId, JobId, Pairing, RunId, Time, name_key};
use onbeat_records::{Batch, Holds, JobRecord, Partition, PartitionMessage, ResultKey, RunRecord};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rustc_hash::FxHashMap;

use super::alarms::GroupAlarms;
use super::bursts::Bursts;
use super::family_tree::FamilyTree;
use super::fleet::Fleet;
use super::limits::Limits;
use super::partitions::HeldPartitions;
use super::pending_writes::PendingWrites;
use super::permit_request::PermitRequest;
use super::sequences::Sequences;
use crate::call::{Call, CallKind};

/// The bounds of [`EngineState::lead`]. The minimum is long enough for a slow sync of the disk.
const MIN_LEAD_MILLIS: i64 = 200;
pub(crate) const MAX_LEAD: TimeDelta = TimeDelta::milliseconds(500);
/// The lead grows by a millisecond for this many jobs, since all of them could be due at once.
const JOBS_PER_LEAD_MILLI: i64 = 30;

/// The jobs themselves are kept apart from this state, so that a stage can change one job and the
/// shared state together.
pub(crate) struct EngineState {
    pub now: Time,
    pub limits: Limits,
    pub random: SmallRng,

    /// Whether other engines hold, or may come to hold, some of the partitions.
    pub is_clustered: bool,
    pub records_spans: bool,
    pub partitions: HeldPartitions,
    /// When the server last failed to reach its database.
    pub database_failed_at: Time,
    /// When links last had to reconnect because a server started or went away.
    pub links_moved_at: Time,
    /// The partition messages that have been acted on, until they are seen to be deleted.
    pub handled_messages: BTreeSet<i64>,

    pub fleet: Fleet,
    pub group_alarms: GroupAlarms,
    /// The requests for cluster-wide permits that have not been granted.
    pub permit_requests: BTreeMap<RunId, PermitRequest>,
    /// The groups in whose cluster-wide queue a run may have reached the front.
    pub moved_permit_queues: BTreeSet<GroupId>,
    /// The calendars, by the key of their name.
    pub calendars: HashMap<String, Arc<Calendar>>,
    pub family_tree: FamilyTree,
    pub holds: Holds,
    pub work: KeyedWork,

    /// How many placeholders of all jobs, whichever server holds them, name each earlier job.
    pub named_results: FxHashMap<ResultKey, usize>,
    /// After how long an attempt is stuck, for the jobs that have a long one. `None` means that the
    /// driver has yet to look it up.
    pub stuck_limits: FxHashMap<JobId, Option<TimeDelta>>,
    pub idle_checks: FxHashMap<JobId, IdleCheck>,
    /// The job that is being worked on, which a panic is put down to.
    pub active_job: Option<JobId>,
    /// How many jobs the engine holds.
    pub job_count: usize,
    /// The job of every attempt of an open run.
    pub open_attempts: FxHashMap<AttemptId, JobId>,
    /// The jobs to advance as soon as possible.
    pub ready_jobs: ReadyJobs,
    /// Those of `ready_jobs` whose runs may have ended without being closed. No batch may store them like that.
    pub unsettled_jobs: BTreeSet<JobId>,
    /// The attempts that are to be sent ahead.
    pub bursts: Bursts,
    /// The withdrawals that users' requests may be waiting for.
    pub recalls: Vec<Recall>,
    /// The ended runs whose children have not been notified yet.
    pub ended_parents: Vec<EndedParent>,
    /// The longest that a run was planned after its time, since the driver last took the lag.
    pub planning_lag: TimeDelta,

    pub sequences: Sequences,
    pub writes: PendingWrites,
    /// The calls that the driver has not taken yet.
    pub calls: Vec<Call>,
}

/// A question to a listening executor about a job that it has just finished, to which the right
/// answer is "idle".
pub(crate) struct IdleCheck {
    pub group: GroupId,
    pub executor: Address,
    /// `None` while the question is unanswered.
    pub ask_at: Option<Time>,
}

/// An order that is being withdrawn from an executor's queue because of a user's request.
pub(crate) struct Recall {
    pub job: JobId,
    pub attempt: AttemptId,
    /// The request waits no longer than this, by when the attempt's time has passed.
    pub deadline: Time,
}

/// An ended run of a job that has children, or a new one that repeats a scheduled time.
pub(crate) struct EndedParent {
    pub job_name: String,
    /// The job has left the group to which the run's results belong.
    pub has_moved: bool,
    pub run: RunRecord,
}

impl EngineState {
    pub fn new(calendars: Vec<Calendar>, is_clustered: bool, now: Time, seed: u64) -> Self {
        Self {
            now,
            limits: Limits::default(),
            random: SmallRng::seed_from_u64(seed),
            is_clustered,
            records_spans: false,
            partitions: HeldPartitions::new(now),
            database_failed_at: now,
            links_moved_at: now,
            handled_messages: BTreeSet::new(),
            fleet: Fleet::default(),
            group_alarms: GroupAlarms::default(),
            permit_requests: BTreeMap::new(),
            moved_permit_queues: BTreeSet::new(),
            calendars: calendars
                .into_iter()
                .map(|calendar| (name_key(&calendar.name), Arc::new(calendar)))
                .collect(),
            family_tree: FamilyTree::default(),
            holds: Holds::default(),
            work: KeyedWork::default(),
            named_results: FxHashMap::default(),
            stuck_limits: FxHashMap::default(),
            idle_checks: FxHashMap::default(),
            active_job: None,
            job_count: 0,
            open_attempts: FxHashMap::default(),
            ready_jobs: ReadyJobs::default(),
            unsettled_jobs: BTreeSet::new(),
            bursts: Bursts::default(),
            recalls: Vec::new(),
            ended_parents: Vec::new(),
            planning_lag: TimeDelta::zero(),
            sequences: Sequences::new(),
            writes: PendingWrites::new(),
            calls: Vec::new(),
        }
    }

    /// How long before its scheduled time a run is written.
    pub fn lead(&self) -> TimeDelta {
        let millis = MIN_LEAD_MILLIS + self.job_count as i64 / JOBS_PER_LEAD_MILLI;
        MAX_LEAD.min(TimeDelta::milliseconds(millis))
    }

    /// When the partition of a job or group was taken over, or the server last failed to reach its
    /// database. Executors may have been unable to report before that time.
    pub fn resumed_at(&self, id: impl Into<Partition>) -> Time {
        let acquired_at = self.partitions.acquired_at(id.into());
        acquired_at.max(self.database_failed_at)
    }

    pub fn is_open(&self, run: RunId) -> bool {
        // A run shares its id with its first attempt.
        self.open_attempts.contains_key(&AttemptId(run.0))
    }

    pub fn calendar_of(&self, job: &JobRecord) -> Option<Arc<Calendar>> {
        let name = job.spec.schedule.as_ref()?.calendar.as_ref()?;
        self.calendars.get(&name_key(name)).cloned()
    }

    pub fn pairing_of(&mut self, child: &JobRecord) -> Arc<Pairing> {
        self.family_tree.pairing_of(child, &self.calendars)
    }

    /// Makes the next batch due now, and returns it for adding changes.
    pub fn write_now(&mut self) -> &mut Batch {
        self.writes.write_by(self.now)
    }

    /// Saves a timer or an item in a batch that is due now, and keeps it for the reads that are under way.
    pub fn save_work(&mut self, job: JobId, record: Arc<WorkRecord>) {
        self.work
            .note_change(record.clone(), self.writes.next_batch());
        self.write_now().save_work(job, record);
    }

    /// Has the span of an ended run, or of one of its attempts, exported once the next batch has committed.
    pub fn record_span(
        &mut self,
        job: &JobRecord,
        run: &RunRecord,
        attempt: Option<&AttemptRecord>,
    ) {
        // A late result does not make a second span of the same id.
        if self.records_spans && run.memory.reopened_from.is_none() {
            let group = self
                .fleet
                .group(run.group)
                .map_or("", |group| &group.record.name);
            let span = run.ended_span(attempt, group, job);
            self.write_now().spans.extend(span);
        }
    }

    /// Sends a message to a partition that another server holds, as part of the next batch.
    pub fn send_message(&mut self, to: Partition, message: PartitionMessage) {
        self.write_now().sent_messages.push((to, message));
    }

    /// Queues a call to an executor. Returns false if the executor is no longer known, in which
    /// case no answer will come.
    pub fn call(&mut self, group: GroupId, address: &Address, kind: CallKind) -> bool {
        let Some(executor) = self.fleet.executor(group, address) else {
            return false;
        };
        self.calls.push(Call {
            group,
            target: executor.target.clone(),
            kind,
        });
        true
    }
}
