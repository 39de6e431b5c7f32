//! A store in memory, which keeps what an engine reads back and refuses what the database refuses.
//!
//! It leaves out secrets, the timings, the audit, the alarms' outbox and the messages between servers. A test in the runtime
//! gives this store and the real one the same writes, and compares them.

use onbeat_model::ItemState;
use onbeat_records::WorkOwner;

use super::work_table::WorkTable;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use onbeat_model::{
    Address, AlarmId, Ancestor, AttemptId, Calendar, GroupId, HoldId, JobId, RunId, RunState, Time,
    name_key,
};
use onbeat_records::{
    AlarmRecord, Arrival, AttemptRecord, Batch, Cursor, EarlierTask, ExecutorRecord, Fence,
    GroupRecord, HoldRecord, JobRecord, Partition, PartitionSnapshot, Partitions, PermitChange,
    RunChange, RunRecord, SharedSnapshot, Streak, earlier_versions,
};

use super::stored_form;

/// One change to a store. A definition is created if its id or name is new, and replaced otherwise.
pub enum Write {
    Group(Box<GroupRecord>),
    Calendar(Box<Calendar>),
    Job(Box<JobRecord>),
    EarlierTask(Box<EarlierTask>),
    Hold(Box<HoldRecord>),
    /// A server that starts takes all partitions.
    ClaimPartitions,
    Batch(Box<Batch>),
}

/// Why a batch was refused. Nothing of a refused batch is written.
#[derive(Debug, PartialEq)]
pub enum WriteError {
    /// The partitions have been claimed again since the batch's engine took them.
    Fenced,
    /// A run that the batch calls new is stored already.
    RunExists(RunId),
    /// The job has another run for this scheduled time.
    SlotTaken(JobId, Time),
}

#[derive(Default)]
pub struct MemoryStore {
    groups: BTreeMap<GroupId, GroupRecord>,
    /// Calendars by the key of their name.
    calendars: BTreeMap<String, Calendar>,
    jobs: BTreeMap<JobId, JobRecord>,
    holds: BTreeMap<HoldId, HoldRecord>,
    earlier_tasks: BTreeMap<(JobId, u32), EarlierTask>,
    /// Partitions are only ever claimed all together, so they share one epoch.
    epoch: i64,
    /// The number of the last batch that was written in this epoch.
    last_batch: i64,
    last_id: i64,
    runs: BTreeMap<RunId, RunRow>,
    /// The unique key on job and slot, with the run that holds each entry.
    slots: BTreeMap<(JobId, Time), RunId>,
    /// Attempts other than the first of their run.
    later_attempts: BTreeMap<(RunId, AttemptId), AttemptRecord>,
    run_of_later_attempt: BTreeMap<AttemptId, RunId>,
    cursors: BTreeMap<JobId, Cursor>,
    /// The key is the parent's run and the child job, so the oldest arrival comes first.
    arrivals: BTreeMap<(RunId, JobId), Arrival>,
    executors: BTreeMap<(Address, GroupId), ExecutorRecord>,
    streaks: BTreeMap<JobId, Streak>,
    alarms: BTreeMap<AlarmId, AlarmRecord>,
    permits: BTreeSet<RunId>,
    totals: BTreeMap<RunState, i64>,
    pub work: WorkTable,
}

struct RunRow {
    /// The run with its first attempt only.
    record: RunRecord,
    /// The state that the batch named, by which the database finds open runs.
    state: RunState,
    slot: Option<(JobId, Time)>,
}

/// Writing.
impl MemoryStore {
    pub fn write(&mut self, write: &Write) -> Result<(), WriteError> {
        match write {
            Write::Group(group) => {
                self.groups.insert(group.id, GroupRecord::clone(group));
            }
            Write::Calendar(calendar) => {
                let key = name_key(&calendar.name);
                self.calendars.insert(key, Calendar::clone(calendar));
            }
            Write::Job(job) => self.write_job(job),
            Write::EarlierTask(task) => {
                let stored = EarlierTask {
                    script_saved_at: stored_form::time(task.script_saved_at),
                    ..EarlierTask::clone(task)
                };
                self.earlier_tasks.insert((task.job, task.version), stored);
            }
            Write::Hold(hold) => _ = self.holds.insert(hold.id, HoldRecord::clone(hold)),
            Write::ClaimPartitions => {
                self.epoch += 1;
                self.last_batch = 0;
            }
            Write::Batch(batch) => self.write_batch(batch)?,
        }
        Ok(())
    }

    /// Like the database, it drops the earlier schedules that the job's cursor has passed.
    fn write_job(&mut self, job: &JobRecord) {
        let mut job = stored_form::job(job);
        if job.earlier_schedules.len() > 1 {
            let reached = self.cursor(job.id).map_or(0, |cursor| cursor.revision);
            job.earlier_schedules
                .retain(|earlier| earlier.revision >= reached);
        }
        self.jobs.insert(job.id, job);
    }

    fn write_batch(&mut self, batch: &Batch) -> Result<(), WriteError> {
        let Fence {
            number,
            epochs,
            last_id,
            ..
        } = &batch.fence;
        // An engine that holds no partition has nothing to prove.
        let has_fence = !epochs.is_empty();
        if epochs.iter().any(|(_, epoch)| *epoch != self.epoch) {
            return Err(WriteError::Fenced);
        }
        if has_fence && *number == self.last_batch {
            // The batch is a repeat of one whose reply was lost.
            return Ok(());
        }
        self.check_unique_keys(batch)?;
        if has_fence {
            self.last_batch = *number;
            self.last_id = self.last_id.max(*last_id);
        }

        self.write_runs(batch);
        self.write_later_attempts(batch);
        self.work.write(batch);
        for (job, cursor) in &batch.cursors {
            self.cursors.insert(*job, stored_form::cursor(cursor));
        }
        for ((child, run), arrival) in &batch.arrivals {
            set_or_remove(&mut self.arrivals, (*run, *child), arrival.clone());
        }
        for ((group, address), executor) in &batch.executors {
            let executor = executor.as_ref().map(stored_form::executor);
            set_or_remove(&mut self.executors, (address.clone(), *group), executor);
        }
        for (job, streak) in &batch.streaks {
            let streak = streak.as_ref().map(stored_form::streak);
            set_or_remove(&mut self.streaks, *job, streak);
        }
        self.alarms.extend(batch.alarms.clone());
        for (run, change) in &batch.permits {
            match change {
                PermitChange::Enqueue(..) | PermitChange::GiveWay(..) | PermitChange::Grant(_) => {
                    self.permits.insert(*run)
                }
                PermitChange::Release => self.permits.remove(run),
            };
        }
        for (key, runs) in &batch.totals {
            *self.totals.entry(key.state).or_default() += runs;
        }
        Ok(())
    }

    /// A batch's deletions come before its insertions, so it may write the time of a withdrawn run again.
    fn check_unique_keys(&self, batch: &Batch) -> Result<(), WriteError> {
        let stays =
            |run: &RunId| self.runs.contains_key(run) && !matches!(batch.runs.get(run), Some(None));
        if let Some(run) = batch.new_runs.keys().find(|run| stays(run)) {
            return Err(WriteError::RunExists(*run));
        }
        let changed = batch.runs.values().flatten();
        let mut inserted_slots = BTreeMap::new();
        for run in batch.new_runs.values().chain(changed) {
            let Some(slot) = slot_of(run).filter(|_| !stays(&run.id)) else {
                continue;
            };
            let holder = *inserted_slots.entry(slot).or_insert(run.id);
            if holder != run.id || self.slots.get(&slot).is_some_and(stays) {
                return Err(WriteError::SlotTaken(slot.0, slot.1));
            }
        }
        Ok(())
    }

    fn write_runs(&mut self, batch: &Batch) {
        for (id, _) in batch.runs.iter().filter(|(_, change)| change.is_none()) {
            if let Some(slot) = self.runs.remove(id).and_then(|row| row.slot) {
                self.slots.remove(&slot);
            }
        }
        let changed = batch.runs.values().flatten();
        for change in batch.new_runs.values().chain(changed) {
            let record = stored_form::run(change);
            if let Some(row) = self.runs.get_mut(&change.id) {
                // The other columns keep what they were inserted with.
                row.state = change.state;
                row.record.facts = record.facts;
                row.record.attempts = record.attempts;
            } else {
                let row = RunRow {
                    record,
                    state: change.state,
                    slot: slot_of(change),
                };
                self.slots.extend(row.slot.map(|slot| (slot, change.id)));
                self.runs.insert(change.id, row);
            }
        }
    }

    fn write_later_attempts(&mut self, batch: &Batch) {
        for (id, change) in &batch.attempts {
            if let Some(change) = change {
                let run = *self.run_of_later_attempt.entry(*id).or_insert(change.run);
                let attempt = stored_form::attempt(&change.attempt);
                self.later_attempts.insert((run, *id), attempt);
            } else if let Some(run) = self.run_of_later_attempt.remove(id) {
                self.later_attempts.remove(&(run, *id));
            }
        }
    }
}

/// What an engine starts from.
impl MemoryStore {
    pub fn shared_snapshot(&self) -> SharedSnapshot {
        let mut groups: Vec<_> = self.groups().cloned().collect();
        groups.sort_by_key(|group| name_key(&group.name));
        SharedSnapshot {
            groups,
            secrets: Vec::new(),
            executors: self.executors(),
            calendars: self.calendars.values().cloned().collect(),
            outlines: self
                .jobs()
                .filter_map(|job| Some((job.id, job.outline()?)))
                .collect(),
            ancestors: self.parents_of(self.jobs()),
            holds: self.holds(),
        }
    }

    /// The snapshot of all partitions, at the epoch of the last claim.
    pub fn partition_snapshot(&self) -> PartitionSnapshot {
        let open_rows = self.runs.values().filter(|row| row.state.is_open());
        let open_runs: Vec<_> = open_rows.map(|row| self.with_attempts(row)).collect();
        let open_alarms = self.alarms.values().filter(|alarm| alarm.is_open());
        let open_alarms: Vec<_> = open_alarms.cloned().collect();

        let mut jobs_with_open_work: BTreeSet<_> = open_runs.iter().map(|run| run.job).collect();
        jobs_with_open_work.extend(open_alarms.iter().filter_map(|alarm| alarm.job));
        let is_current = |job: &&JobRecord| !job.deleted || self.may_owe_records(job);
        let (current, deleted): (Vec<_>, Vec<_>) = self.jobs().partition(is_current);
        let deleted = deleted
            .into_iter()
            .filter(|job| jobs_with_open_work.contains(&job.id));
        let jobs = current.into_iter().chain(deleted);

        let mut streaks = Vec::from_iter(self.streaks.clone());
        streaks.sort_by_key(|(_, streak)| Reverse(streak.last_at));
        let segments = self.runs.values().map(|row| row.record.segment);
        PartitionSnapshot {
            epochs: self.epochs(),
            executors: self.executors(),
            jobs: jobs.map(|job| job.clone().for_engine()).collect(),
            cursors: Vec::from_iter(self.cursors.clone()),
            streaks,
            earlier_tasks: earlier_versions(self.jobs(), &open_runs)
                .into_iter()
                .filter_map(|(job, version)| self.earlier_task(job, version))
                .collect(),
            open_items: open_runs
                .iter()
                .filter(|run| run.closing_attempt().is_some())
                .flat_map(|run| self.work.of_owner(WorkOwner::Items(run.id)))
                .filter(|item| item.item_state() == Some(ItemState::Running))
                .cloned()
                .collect(),
            timer_tallies: self.work.tallies(),
            open_runs,
            arrivals: self
                .arrivals
                .iter()
                .map(|((_, child), arrival)| (*child, arrival.clone()))
                .collect(),
            open_alarms,
            runs_in_permit_queues: self.permits.clone(),
            last_id: self.last_id,
            segment: segments.max().unwrap_or(0),
        }
    }

    pub fn parents_of<'a>(
        &self,
        jobs: impl Iterator<Item = &'a JobRecord>,
    ) -> Vec<(JobId, Ancestor)> {
        let parents = jobs.flat_map(|job| &job.parents).map(|(parent, _)| *parent);
        let parents = BTreeSet::from_iter(parents).into_iter();
        parents
            .map(|parent| (parent, self.job(parent).as_ancestor()))
            .collect()
    }

    pub fn holds(&self) -> Vec<HoldRecord> {
        self.holds.values().cloned().collect()
    }

    pub fn open_alarms(&self) -> Vec<&AlarmRecord> {
        self.alarms
            .values()
            .filter(|alarm| alarm.is_open())
            .collect()
    }

    pub fn last_id(&self) -> i64 {
        self.last_id
    }

    pub fn earlier_task(&self, job: JobId, version: u32) -> Option<EarlierTask> {
        self.earlier_tasks.get(&(job, version)).cloned()
    }

    pub fn epochs(&self) -> Vec<(Partition, i64)> {
        let partitions = Partitions::ALL.iter();
        partitions
            .map(|partition| (partition, self.epoch))
            .collect()
    }

    /// Whether the job had a schedule, and no engine has acted on its latest revision.
    fn may_owe_records(&self, job: &JobRecord) -> bool {
        let reached = self.cursor(job.id).map(|cursor| cursor.revision);
        !job.earlier_schedules.is_empty() && reached != Some(job.revision)
    }
}

/// Reading single kinds of record.
impl MemoryStore {
    pub fn groups(&self) -> impl Iterator<Item = &GroupRecord> {
        self.groups.values()
    }

    pub fn executors(&self) -> Vec<(GroupId, ExecutorRecord)> {
        self.executors
            .iter()
            .map(|((_, group), executor)| (*group, executor.clone()))
            .collect()
    }

    /// Deleted jobs are included.
    pub fn jobs(&self) -> impl ExactSizeIterator<Item = &JobRecord> {
        self.jobs.values()
    }

    pub fn job(&self, id: JobId) -> &JobRecord {
        &self.jobs[&id]
    }

    pub fn cursor(&self, job: JobId) -> Option<&Cursor> {
        self.cursors.get(&job)
    }

    /// The oldest run comes first.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = RunRecord> {
        self.runs.values().map(|row| self.with_attempts(row))
    }

    pub fn run(&self, id: RunId) -> Option<RunRecord> {
        self.runs.get(&id).map(|row| self.with_attempts(row))
    }

    /// A run's first attempt has the run's id.
    pub fn run_of_attempt(&self, attempt: AttemptId) -> RunId {
        let run = self.run_of_later_attempt.get(&attempt);
        run.copied().unwrap_or(RunId(attempt.0))
    }

    pub fn count_runs(&self, state: RunState) -> usize {
        self.runs.values().filter(|row| row.state == state).count()
    }

    /// How many runs have ended in each state, over all days and groups.
    pub fn totals(&self) -> BTreeMap<RunState, u64> {
        self.totals
            .iter()
            .filter(|(_, runs)| **runs != 0)
            .map(|(state, runs)| (*state, u64::try_from(*runs).unwrap()))
            .collect()
    }

    fn with_attempts(&self, row: &RunRow) -> RunRecord {
        let mut run = row.record.clone();
        let keys = (run.id, AttemptId(i64::MIN))..=(run.id, AttemptId(i64::MAX));
        let later = self.later_attempts.range(keys);
        run.attempts
            .extend(later.map(|(_, attempt)| attempt.clone()));
        run
    }
}

fn slot_of(run: &RunChange) -> Option<(JobId, Time)> {
    run.slot.map(|slot| (run.job, stored_form::time(slot)))
}

fn set_or_remove<K: Ord, V>(table: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => table.insert(key, value),
        None => table.remove(&key),
    };
}
