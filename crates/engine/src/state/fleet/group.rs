//! One group: its definition, its executors and its permits.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use onbeat_model::{Address, DrainEnd, JobId, Reason, Time};
use onbeat_records::{GroupRecord, Target};

use super::candidates::{self, CandidateCache, Candidates};
use super::executor::Executor;
use super::job_queue::JobQueue;
use super::requirement::{Ability, Requirement};
use super::secrets::GroupSecrets;
use crate::state::QueuedPermit;
use onbeat_model::{ExecutorState, InputError, Labels, Names, Subject, list_entries};

pub(crate) struct Group {
    pub record: GroupRecord,
    pub secrets: GroupSecrets,
    pub executors: BTreeMap<Address, Executor>,
    /// The live executors: hand-entered ones in the order typed, registered ones sorted as text.
    pub live: Vec<Address>,
    /// A number that changes whenever `live` does, or the labels of listening executors.
    pub live_version: u64,
    candidates: RefCell<CandidateCache>,
    /// The linked executors that are full or have queued jobs.
    pub congested: BTreeSet<Address>,
    /// The jobs to advance when the group's executors next change.
    pub jobs_awaiting_executor: BTreeSet<JobId>,
    /// How many of this engine's runs count towards the group's concurrency cap.
    pub permits_in_use: u32,
    /// The pending timers of all servers, as last read, with those that this engine has added since.
    pub pending_timers: u64,
    /// The jobs that wait for a permit on a single server. A cluster's queue is in the database.
    pub permit_queue: JobQueue,
    /// The front of a cluster's queue. An entry only ever moves forward there, so an old copy errs on the safe side.
    pub known_cluster_queue: VecDeque<QueuedPermit>,
}

impl Group {
    pub fn new(record: GroupRecord) -> Self {
        Self {
            record,
            secrets: GroupSecrets::default(),
            executors: BTreeMap::new(),
            live: Vec::new(),
            live_version: 0,
            candidates: RefCell::default(),
            congested: BTreeSet::new(),
            jobs_awaiting_executor: BTreeSet::new(),
            permits_in_use: 0,
            pending_timers: 0,
            permit_queue: JobQueue::default(),
            known_cluster_queue: VecDeque::new(),
        }
    }

    /// Whether a user has listed the group's executors. Such a group accepts no others.
    pub fn is_hand_entered(&self) -> bool {
        !self.record.listed.is_empty()
    }

    pub fn lists(&self, address: &Address) -> bool {
        let listed = &self.record.listed;
        listed.iter().any(|listing| listing.address == *address)
    }

    /// The address under which the group knows an executor, or `None` if it does not accept it.
    pub fn accepted_address(&self, address: &Address) -> Option<Address> {
        let known_as = self.record.known_as(address);
        (!self.is_hand_entered() || self.lists(&known_as)).then_some(known_as)
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.executors.keys().cloned().collect()
    }

    pub fn has_free_permit(&self) -> bool {
        self.record
            .max_concurrent
            .is_none_or(|cap| self.permits_in_use < cap)
    }

    /// The executor at the target's address, which is added if it is new.
    pub fn executor_or_insert(&mut self, target: &Target, now: Time) -> &mut Executor {
        self.executors
            .entry(target.address.clone())
            .or_insert_with(|| Executor::new(target.clone(), now))
    }

    /// Passes the drains that outlast a restart on to a new process. Returns the earlier processes that had one.
    pub fn pass_on_drain(&mut self, successor: &Address) -> Vec<Address> {
        let mut predecessors = Vec::new();
        for (address, executor) in &mut self.executors {
            if address.stable_part() == successor.stable_part()
                && executor.drained_until == Some(DrainEnd::Resume)
            {
                executor.drained_until = Some(DrainEnd::Restart);
                predecessors.push(address.clone());
            }
        }
        if let Some(executor) = self
            .executors
            .get_mut(successor)
            .filter(|_| !predecessors.is_empty())
        {
            executor.drained_until = Some(DrainEnd::Resume);
        }
        predecessors
    }

    /// Rebuilds `live` from the executors' states.
    pub fn update_live(&mut self) {
        let is_live =
            |address: &&Address| self.executors.get(*address).is_some_and(Executor::is_live);
        let live: Vec<Address> = if self.is_hand_entered() {
            let listed = self.record.listed.iter().map(|listing| &listing.address);
            listed.filter(is_live).cloned().collect()
        } else {
            self.executors.keys().filter(is_live).cloned().collect()
        };
        if live != self.live {
            self.live = live;
            self.live_version += 1;
            self.clear_candidates();
        }
    }

    /// Empties the cache of candidates, as any change to `live` or to capabilities requires.
    pub fn clear_candidates(&mut self) {
        *self.candidates.get_mut() = CandidateCache::default();
    }

    /// Finds the executors that a trigger names: one, or several in a list. A name stands for any process that has it.
    pub fn find_named(&self, text: &str, job_labels: &Labels) -> Result<Names, InputError> {
        let is_one = self.executors_called(text).next().is_some();
        let entries = if is_one {
            vec![text]
        } else {
            list_entries(text).collect()
        };
        let mut names = Vec::new();
        for entry in entries {
            let refusal = |executor: &Executor| match self
                .record
                .labels_of(&executor.target)
                .0
                .first_lacking(job_labels)
            {
                Some(label) => Some(InputError::LacksLabel { label }),
                None => executor.drained_until.map(|_| InputError::ExecutorDrained),
            };
            let called = Vec::from_iter(self.executors_called(entry));
            let Some(executor) = called
                .iter()
                .min_by_key(|executor| refusal(executor).is_some())
            else {
                let name = entry.to_owned();
                return Err(InputError::Unknown {
                    subject: Subject::Executor,
                    name,
                });
            };
            if let Some(refusal) = refusal(executor) {
                return Err(refusal);
            }
            let address = &executor.target.address;
            let is_one_process = address.is_same_executor(&Address::from_stored(entry));
            names.push(
                if is_one_process {
                    address.as_str()
                } else {
                    address.stable_part()
                }
                .to_owned(),
            );
        }
        if names.is_empty() {
            return Err(InputError::Required);
        }
        Ok(names.into())
    }

    fn executors_called(&self, name: &str) -> impl Iterator<Item = &Executor> {
        let executors = self.executors.values();
        executors.filter(move |executor| {
            executor.state != ExecutorState::Gone && executor.target.address.is_called(name)
        })
    }

    fn live_targets(&self) -> impl Iterator<Item = &Target> {
        let live = self
            .live
            .iter()
            .filter_map(|address| self.executors.get(address));
        live.map(|executor| &*executor.target)
    }

    pub(super) fn candidates(&self, requirement: Requirement) -> Arc<Candidates> {
        self.candidates
            .borrow_mut()
            .get_or_find(requirement, &self.record, self.live_targets())
    }

    pub(super) fn unrunnable_reason(&self, requirement: Requirement) -> Option<Reason> {
        if matches!(
            requirement.ability,
            Ability::Script(_) | Ability::ListingScript(_)
        ) && !self.record.scripts
        {
            return Some(Reason::ScriptsNotAllowed);
        }
        if self.live.is_empty() || !self.candidates(requirement).is_empty() {
            return None;
        }
        // A capable executor that is known but not live may be on its way back.
        let may_return = self
            .executors
            .values()
            .any(|executor| requirement.is_met_by(&self.record, &executor.target));
        (!may_return).then(|| self.no_candidate_reason(requirement))
    }

    pub(super) fn no_candidate_reason(&self, requirement: Requirement) -> Reason {
        candidates::why_none(requirement, &self.record, self.live_targets().collect())
    }
}
