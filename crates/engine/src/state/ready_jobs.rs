//! The jobs that an event has given something to do.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use onbeat_model::{JobId, Priority};

/// One event, such as a hold's release, can ready many jobs. They then take their turns by priority.
#[derive(Default)]
pub(crate) struct ReadyJobs {
    /// Most callers have only a job's id, so its priority is looked up later.
    unranked: BTreeSet<JobId>,
    ranked: BTreeSet<(Reverse<Priority>, JobId)>,
}

impl ReadyJobs {
    pub fn insert(&mut self, job: JobId) {
        self.unranked.insert(job);
    }

    pub fn extend(&mut self, jobs: impl IntoIterator<Item = JobId>) {
        self.unranked.extend(jobs);
    }

    pub fn remove(&mut self, job: JobId) {
        self.unranked.remove(&job);
        for priority in [Priority::High, Priority::Normal, Priority::Low] {
            self.ranked.remove(&(Reverse(priority), job));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.unranked.is_empty() && self.ranked.is_empty()
    }

    pub fn first(&mut self, priority_of: impl Fn(JobId) -> Priority) -> Option<JobId> {
        while let Some(job) = self.unranked.pop_first() {
            self.ranked.insert((Reverse(priority_of(job)), job));
        }
        self.ranked.first().map(|(_, job)| *job)
    }
}
