//! The engine's methods for its life in a cluster: starting, taking over and giving up partitions,
//! and the partition messages and permits that pass through the database.
//!
//! A single server is a cluster of one, which takes over all partitions when it starts.

use crate::stages::timers;
use crate::state::Window;
use onbeat_model::AttemptId;
use onbeat_model::Priority;
use onbeat_records::{TimerTally, WorkFacts, WorkOwner, WorkRecord};
use std::collections::{BTreeMap, BTreeSet};

use onbeat_model::{Address, GroupId, JobId, RunId, Time};
use onbeat_records::{
    AlarmRecord, AttemptRecord, ExecutorRecord, Holds, Partition, PartitionMessage,
    PartitionSnapshot, Partitions, PermitChange, Phase, RunRecord, SharedSnapshot, StoredMessage,
};

use super::Engine;
use super::definitions::index_outline;
use crate::alarms::job_alarms;
use crate::executors::{capacity, liveness, stored};
use crate::permits;
use crate::stages::{ahead, children, planner, withdrawal, zone_change};
use crate::state::{EngineState, Executor, Jobs, MAX_LEAD, PermitRequest, QueuedPermit, Timers};
use crate::step::JobStep;
use crate::tasks::EarlierTasks;

impl Engine {
    /// Creates an engine that holds no partition yet. `is_clustered` says whether other engines may
    /// hold some of the partitions.
    pub fn new(snapshot: SharedSnapshot, is_clustered: bool, now: Time, seed: u64) -> Self {
        let SharedSnapshot {
            groups,
            secrets,
            executors,
            calendars,
            outlines,
            ancestors,
            holds,
        } = snapshot;
        let mut state = EngineState::new(calendars, is_clustered, now, seed);
        stored::load(&mut state, groups, executors);
        crate::executors::groups::add_secrets(&mut state, secrets);
        for (id, outline) in &outlines {
            index_outline(&mut state, *id, outline);
        }
        for (id, ancestor) in ancestors {
            state.family_tree.update(id, ancestor);
        }
        state.holds = Holds::new(holds);
        Self {
            jobs: Jobs::default(),
            outlines,
            wake_timers: Timers::default(),
            plan_timers: Timers::default(),
            state,
        }
    }

    /// Takes over the partitions in a snapshot. The engine must have been given all definition
    /// changes up to the moment at which the snapshot was read.
    pub fn adopt(&mut self, snapshot: PartitionSnapshot) {
        let PartitionSnapshot {
            epochs,
            executors,
            jobs,
            cursors,
            streaks,
            open_runs,
            open_items,
            timer_tallies,
            earlier_tasks,
            arrivals,
            open_alarms,
            runs_in_permit_queues,
            last_id,
            segment,
        } = snapshot;
        self.acquire_partitions(&epochs, &executors, last_id);
        self.state.sequences.continue_from_segment(segment);

        let ids: Vec<_> = jobs.iter().map(|job| job.id).collect();
        self.jobs.reserve(ids.len());
        for job in jobs {
            self.install_job(job);
        }
        let earlier_tasks = EarlierTasks::new(&earlier_tasks, &self.jobs);
        self.restore_runs(open_runs, &earlier_tasks, runs_in_permit_queues);
        self.restore_keyed_work(open_items, timer_tallies);
        for (id, arrival) in arrivals {
            if let Some(job) = self.jobs.get_mut(&id) {
                job.arrivals.push(arrival);
            }
        }
        for (id, streak) in streaks {
            if let Some(job) = self.jobs.get_mut(&id) {
                job.consecutive_failures = streak.failures;
            }
        }
        for (id, cursor) in cursors {
            if let Some(job) = self.jobs.get_mut(&id) {
                job.cursor = cursor;
            }
        }
        for alarm in open_alarms {
            self.restore_alarm(alarm);
        }
        self.resume_jobs(ids);
    }

    /// Whether the engine holds all of these partitions.
    pub fn holds(&self, partitions: Partitions) -> bool {
        self.state.partitions.holds_all(partitions)
    }

    /// The partitions that the engine holds, each with the epoch at which it was acquired.
    pub fn epochs(&self) -> Vec<(Partition, i64)> {
        self.state.partitions.epochs()
    }

    /// Begins to give up the partitions beyond `share`, and returns how many the engine keeps.
    pub fn keep_at_most(&mut self, share: usize) -> usize {
        let staying = self.state.partitions.staying();
        let excess: Partitions = staying.scattered().skip(share).collect();
        if !excess.is_empty() {
            self.withdraw_unsent(excess);
            let jobs = self.jobs.keys().copied().filter(|job| excess.has(*job));
            let now = self.state.now;
            self.state.partitions.begin_release(excess, jobs, now);
        }
        staying.len().min(share)
    }

    /// Stops planning and sending for good. The engine still takes results. Once the sends in
    /// flight are answered and a last batch is committed, a restart finds nothing in doubt.
    pub fn begin_shutdown(&mut self) {
        self.state.partitions.begin_shutdown();
        self.withdraw_unsent(Partitions::ALL);
    }

    pub fn has_sends_in_flight(&self) -> bool {
        self.state.fleet.has_sends_in_flight()
    }

    /// Takes all the messages stored for the partitions which the engine held at `epochs`.
    /// The messages of each call must have been read after those of the previous call.
    pub fn take_messages(&mut self, messages: Vec<StoredMessage>, epochs: &[(Partition, i64)]) {
        let handled_before = std::mem::take(&mut self.state.handled_messages);
        let still_held: Partitions = self
            .epochs()
            .into_iter()
            .filter(|held| epochs.contains(held))
            .map(|(partition, _)| partition)
            .collect();
        for StoredMessage { id, to, message } in messages {
            if !still_held.has(to) {
                continue;
            }
            self.state.handled_messages.insert(id);
            if handled_before.contains(&id) {
                continue;
            }
            self.state.write_now().handled_messages.push(id);
            match message {
                PartitionMessage::ParentEnded { children, end } => {
                    children::notify_local(&children, &mut self.jobs, &mut self.state, &end);
                }
                PartitionMessage::Witness {
                    group,
                    executor,
                    log,
                } => liveness::note_witness(&mut self.state, group, &executor, log),
            }
        }
        children::notify_of_ended_parents(&mut self.jobs, &mut self.state);
    }

    /// The permit requests that are stored and not granted, each with its group's cap.
    pub fn permit_requests(&self) -> Vec<(PermitRequest, u32)> {
        let state = &self.state;
        state
            .permit_requests
            .values()
            .filter(|request| request.batch <= state.writes.committed_batch())
            .filter_map(|request| Some((*request, permits::cluster_cap(state, request.group)?)))
            .collect()
    }

    /// Takes the front of a group's permit queue, which the driver has read after taking `requests`.
    pub fn take_permit_queue(
        &mut self,
        group: GroupId,
        front: &[(RunId, Priority)],
        requests: &BTreeMap<RunId, PermitRequest>,
    ) {
        permits::give_way(group, front, requests, &mut self.state);
        let entry = |(run, _): &(RunId, Priority)| QueuedPermit {
            run: *run,
            request: requests.get(run).copied(),
        };
        if let Some(known) = self.state.fleet.group_mut(group) {
            known.known_cluster_queue = front.iter().map(entry).collect();
        }
        self.state.moved_permit_queues.insert(group);
        permits::grant_at_the_front(&mut self.jobs, &mut self.state);
    }

    fn acquire_partitions(
        &mut self,
        epochs: &[(Partition, i64)],
        executors: &[(GroupId, ExecutorRecord)],
        last_id: i64,
    ) {
        let state = &mut self.state;
        // The stored executors come first, because they are ignored once their partition is held.
        for (group, record) in executors {
            stored::merge(state, *group, record.clone());
        }
        for &(partition, epoch) in epochs {
            state.partitions.acquire(partition, epoch, state.now);
            state.sequences.continue_ids_after(partition, last_id);
        }
        let acquired = epochs.iter().map(|(partition, _)| *partition).collect();
        stored::take_over(state, acquired, executors);
    }

    /// `permit_entries` are the runs that have an entry in a permit queue in the database.
    fn restore_runs(
        &mut self,
        runs: Vec<RunRecord>,
        earlier_tasks: &EarlierTasks,
        mut permit_entries: BTreeSet<RunId>,
    ) {
        let state = &mut self.state;
        for mut run in runs {
            let Some(job) = self.jobs.get_mut(&run.job) else {
                continue;
            };
            run.memory.task = earlier_tasks.source_for(&run, &job.record);
            restore_attempts(&mut run, state);
            if run.closing_attempt().is_some() {
                state
                    .work
                    .windows
                    .insert(WorkOwner::Items(run.id), Window::unread());
            }
            let has_permit_entry = permit_entries.remove(&run.id);
            if has_permit_entry {
                permits::track_request(&mut run, state, 0);
            }
            if run.is_under_way() {
                permits::force_acquire(&mut run, state);
            }
            job.runs.push(run);
        }
        for orphan in permit_entries {
            let batch = state.write_now();
            batch.permits.insert(orphan, PermitChange::Release);
        }
    }

    /// The items' runs must have been restored.
    fn restore_keyed_work(
        &mut self,
        open_items: Vec<WorkRecord>,
        timer_tallies: Vec<(JobId, TimerTally)>,
    ) {
        let state = &mut self.state;
        for item in open_items {
            if let (WorkOwner::Items(id), WorkFacts::Item { attempts, .. }) =
                (item.owner, &item.facts)
                && let Some(job) = state
                    .open_attempts
                    .get(&AttemptId(id.0))
                    .and_then(|job| self.jobs.get_mut(job))
                && let Some(run) = job.runs.iter().find(|run| run.id == id)
            {
                let mut item_run = run.of_item(&job.record, &item, attempts.clone());
                restore_attempts(&mut item_run, state);
                let index = job.runs.partition_point(|run| run.id < item_run.id);
                job.runs.insert(index, item_run);
            }
        }
        for (job, tally) in timer_tallies
            .into_iter()
            .filter(|(job, _)| self.jobs.contains_key(job))
        {
            state.work.timer_tallies.insert(job, tally);
            state
                .work
                .windows
                .insert(WorkOwner::Timers(job), Window::unread());
        }
    }

    fn restore_alarm(&mut self, alarm: AlarmRecord) {
        let Some(id) = alarm.job else {
            self.state.group_alarms.restore(alarm, self.state.now);
            return;
        };
        if let Some(job) = self.jobs.get_mut(&id) {
            job.alarms.records.push(alarm);
        }
    }

    /// Has restored jobs advanced, and applies the edits that their previous holder did not.
    fn resume_jobs(&mut self, ids: Vec<JobId>) {
        let mut behind_revision = Vec::new();
        for id in ids {
            let Some(job) = self.jobs.get_mut(&id) else {
                continue;
            };
            if job.alarms.find_open(job_alarms::SET_ASIDE).is_some() {
                job.set_aside = Some(Default::default());
                self.resume_if_released(id);
                behind_revision.push(id);
                continue;
            }
            zone_change::follow_current_rules(job, &mut JobStep::new(&mut self.state, id));
            if job.cursor.revision == job.record.revision {
                job.record.earlier_schedules = Default::default();
            } else {
                behind_revision.push(id);
            }
            self.state.ready_jobs.insert(id);
        }
        for id in behind_revision {
            self.apply_revision(id);
        }
    }

    /// Takes back the runs that were planned ahead and the assignments that were not sent, so that
    /// the partitions' next holder finds none of them in doubt.
    fn withdraw_unsent(&mut self, partitions: Partitions) {
        let state = &mut self.state;
        for (id, job) in &mut self.jobs {
            if !partitions.has(*id) || job.runs.is_empty() || job.is_set_aside() {
                continue;
            }
            planner::withdraw_future_runs(job, state);
            timers::withdraw_early_runs(job, state, |_| true);
            for attempt in job.runs.iter_mut().flat_map(|run| &mut run.attempts) {
                if attempt.phase == Phase::Assigned {
                    attempt.take_back();
                    state.writes.save_attempt(*id, attempt, state.now);
                }
            }
        }
    }
}

fn restore_attempts(run: &mut RunRecord, state: &mut EngineState) {
    let is_keyed = run.is_keyed();
    for attempt in &mut run.attempts {
        state.open_attempts.insert(attempt.id, run.job);
        let executor = attempt
            .executor
            .as_ref()
            .and_then(|address| state.fleet.executor(run.group, address));
        let may_be_queued = executor.map_or(
            attempt.executor.as_ref().is_some_and(Address::is_link),
            Executor::queues,
        );
        if may_have_been_sent(attempt, run.facts.judged, may_be_queued, state.now) {
            withdrawal::doubt(attempt, state.now);
        }
        if attempt.is_in_flight() {
            capacity::force_reserve(&mut state.fleet, run.group, attempt, is_keyed);
        }
    }
}

/// Whether a partition's previous holder may have sent a stored attempt without storing the reply.
fn may_have_been_sent(
    attempt: &AttemptRecord,
    is_run_judged: bool,
    may_be_queued: bool,
    now: Time,
) -> bool {
    let sent_until = if may_be_queued {
        now + ahead::MAX_AHEAD
    } else {
        now
    };
    // A time further ahead than runs are ever planned means that the clock was set back.
    let is_planned_ahead = attempt
        .cleared_at
        .is_some_and(|at| at > sent_until && at <= now + MAX_LEAD);
    match attempt.phase {
        Phase::Sending => true,
        Phase::Assigned => is_run_judged || !is_planned_ahead,
        Phase::Waiting
        | Phase::InDoubt
        | Phase::Running
        | Phase::AwaitingItems
        | Phase::Ended(_) => false,
    }
}
