//! All groups and their executors: which executors are live, and which jobs wait for them.

use onbeat_records::{JobRecord, RunRecord};
mod candidates;
mod executor;
mod group;
mod job_queue;
mod requirement;
mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use onbeat_model::{Address, GroupId, JobId, Reason, Time};

use self::candidates::Candidates;
pub(crate) use self::executor::{Executor, GONE_RETENTION, LINK_RECONNECT_TIMEOUT, Maintenance};
pub(crate) use self::group::Group;
pub(crate) use self::requirement::Requirement;

pub(crate) use self::job_queue::Turn;

#[derive(Default)]
pub(crate) struct Fleet {
    pub groups: BTreeMap<GroupId, Group>,
    /// When an executor next needs maintenance, or a group's old token expires.
    pub next_maintenance_at: Option<Time>,
    /// The executors that have both free capacity and queued jobs.
    ready_executors: BTreeSet<(GroupId, Address)>,
    /// How many orders each executor has been sent for each time that is still to come.
    pub later_loads: BTreeMap<(Time, GroupId, Address), u32>,
}

impl Fleet {
    pub fn group(&self, id: GroupId) -> Option<&Group> {
        self.groups.get(&id)
    }

    pub fn group_mut(&mut self, id: GroupId) -> Option<&mut Group> {
        self.groups.get_mut(&id)
    }

    pub fn executor(&self, group: GroupId, address: &Address) -> Option<&Executor> {
        self.group(group)?.executors.get(address)
    }

    pub fn executor_mut(&mut self, group: GroupId, address: &Address) -> Option<&mut Executor> {
        self.group_mut(group)?.executors.get_mut(address)
    }

    /// Whether an executor that was chosen earlier is live, and may still have the run. Labels and secrets may have changed.
    pub fn may_keep(&self, run: &RunRecord, job: &JobRecord, address: &Address) -> bool {
        self.group(run.group).is_some_and(|group| {
            group.executors.get(address).is_some_and(|executor| {
                executor.is_live()
                    && Requirement::of_run(run, job).allows(&group.record, &executor.target)
            })
        })
    }

    /// A number that changes whenever the group's list of live executors does, or their labels.
    pub fn live_version(&self, group: GroupId) -> Option<u64> {
        self.group(group).map(|group| group.live_version)
    }

    /// The group's live executors that can do the task.
    pub fn candidates(&self, group: GroupId, requirement: Requirement) -> Arc<Candidates> {
        self.group(group)
            .map_or_else(Arc::default, |group| group.candidates(requirement))
    }

    /// The reason to fail a run at once, if there is no point in waiting for an executor.
    pub fn unrunnable_reason(&self, group: GroupId, requirement: Requirement) -> Option<Reason> {
        self.group(group)?.unrunnable_reason(requirement)
    }

    /// The reason to give a run that no executor can take.
    pub fn no_candidate_reason(&self, group: GroupId, requirement: Requirement) -> Reason {
        self.group(group).map_or(Reason::NoExecutor, |group| {
            group.no_candidate_reason(requirement)
        })
    }

    pub fn has_sends_in_flight(&self) -> bool {
        self.groups
            .values()
            .flat_map(|group| group.executors.values())
            .any(|executor| executor.sends_in_flight > 0)
    }

    /// Has the job advanced when the group's executors next change.
    pub fn wait_for_executor(&mut self, group: GroupId, job: JobId) {
        if let Some(group) = self.group_mut(group) {
            group.jobs_awaiting_executor.insert(job);
        }
    }

    pub fn has_job_to_dequeue(&self) -> bool {
        !self.ready_executors.is_empty()
    }

    /// Takes the job whose turn it is at some executor which now has free capacity.
    pub fn dequeue_job(&mut self, now: Time) -> Option<(JobId, Turn)> {
        let (group, address) = self.ready_executors.first()?.clone();
        let job =
            self.executor_mut(group, &address)
                .and_then(|executor| match executor.queue.pop(now) {
                    Some(job) => Some((job, Turn::Dequeued)),
                    None => Some((executor.backlog_queue.pop(now)?, Turn::BacklogDequeued)),
                });
        self.load_changed(group, &address);
        job
    }

    /// Adds the orders whose time has come to their executors' loads.
    pub fn count_due_orders(&mut self, now: Time) {
        while let Some(due) = self
            .later_loads
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
        {
            let ((_, group, address), orders) = due.remove_entry();
            if let Some(executor) = self.executor_mut(group, &address) {
                executor.load += orders;
                self.load_changed(group, &address);
            }
        }
    }

    /// Updates the indexes of ready and of congested executors. Every change to an executor's load
    /// or queue must be followed by this call.
    pub fn load_changed(&mut self, group: GroupId, address: &Address) {
        let executor = self.executor(group, address);
        let is_full = executor.is_some_and(Executor::is_full);
        let has_queue = executor.is_some_and(|executor| !executor.queue.is_empty());
        if executor.is_some_and(Executor::can_dequeue) {
            self.ready_executors.insert((group, address.clone()));
        } else if !self.ready_executors.is_empty() {
            self.ready_executors.remove(&(group, address.clone()));
        }
        if address.is_link()
            && let Some(group) = self.group_mut(group)
        {
            if is_full || has_queue {
                group.congested.insert(address.clone());
            } else {
                group.congested.remove(address);
            }
        }
    }

    /// Makes sure that maintenance runs when this executor next needs it.
    pub fn schedule_maintenance(&mut self, group: GroupId, address: &Address, now: Time) {
        if let Some(group) = self.group(group)
            && let Some(executor) = group.executors.get(address)
            && let Some((at, _)) = executor.next_maintenance(group.is_hand_entered())
        {
            self.maintain_by(at, now);
        }
    }

    /// Makes sure that maintenance runs no later than `at`.
    pub fn maintain_by(&mut self, at: Time, now: Time) {
        // An executor's first health check has been due since 1970, which must not count as lag.
        let at = at.max(now);
        let earliest = self.next_maintenance_at.map_or(at, |other| other.min(at));
        self.next_maintenance_at = Some(earliest);
    }
}
