//! Divides a batch by whose changes it holds, to find the ones that a database refuses.

use std::collections::{BTreeMap, BTreeSet};

use onbeat_model::{Address, GroupId, JobId};

use crate::batch::Batch;
use crate::partition_message::PartitionMessage;

/// Whose change a row is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Job(JobId),
    Executor(GroupId, Address),
}

impl Batch {
    pub fn owners(&self) -> BTreeSet<Owner> {
        let runs = self.new_runs.values().chain(self.runs.values().flatten());
        let messages = self.sent_messages.iter();
        let jobs = runs
            .map(|run| run.job)
            .chain(self.attempts.values().flatten().map(|attempt| attempt.job))
            .chain(self.cursors.iter().map(|(job, _)| *job))
            .chain(self.arrivals.keys().map(|(child, _)| *child))
            .chain(self.work.values().map(|change| change.job))
            .chain(self.streaks.keys().copied())
            .chain(self.alarms.values().filter_map(|alarm| alarm.job))
            .chain(messages.filter_map(|(_, message)| sender_of(message)));
        let executors = self.executors.keys().cloned();
        let executors = executors.map(|(group, address)| Owner::Executor(group, address));
        jobs.map(Owner::Job).chain(executors).collect()
    }

    /// The changes of some `owners`, which must be in order. All deletions of runs stay in, since a
    /// new run may take the time of a deleted one.
    pub fn part_of(&self, owners: &[Owner]) -> Self {
        let has = |owner: Owner| owners.binary_search(&owner).is_ok();
        let has_job = |job: JobId| has(Owner::Job(job));
        let cursors = self.cursors.iter().filter(|(job, _)| has_job(*job));
        let messages = self.sent_messages.iter();
        let messages = messages.filter(|(_, message)| sender_of(message).is_some_and(has_job));
        Self {
            new_runs: select(&self.new_runs, |_, run| has_job(run.job)),
            runs: select(&self.runs, |_, run| {
                run.as_ref().is_none_or(|run| has_job(run.job))
            }),
            attempts: select(&self.attempts, |_, attempt| {
                attempt.as_ref().is_some_and(|attempt| has_job(attempt.job))
            }),
            cursors: cursors.copied().collect(),
            work: select(&self.work, |_, change| has_job(change.job)),
            arrivals: select(&self.arrivals, |(child, _), _| has_job(*child)),
            executors: select(&self.executors, |(group, address), _| {
                has(Owner::Executor(*group, address.clone()))
            }),
            streaks: select(&self.streaks, |job, _| has_job(*job)),
            alarms: select(&self.alarms, |_, alarm| alarm.job.is_some_and(has_job)),
            sent_messages: messages.cloned().collect(),
            ..Self::default()
        }
    }
}

fn sender_of(message: &PartitionMessage) -> Option<JobId> {
    match message {
        PartitionMessage::ParentEnded { end, .. } => Some(end.job),
        PartitionMessage::Witness { .. } => None,
    }
}

fn select<K: Ord + Clone, V: Clone>(
    changes: &BTreeMap<K, V>,
    is_wanted: impl Fn(&K, &V) -> bool,
) -> BTreeMap<K, V> {
    let wanted = changes.iter().filter(|(key, value)| is_wanted(key, value));
    wanted
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
