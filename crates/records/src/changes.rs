//! What an edit changed.

use crate::SecretRecord;
use std::collections::BTreeSet;

use onbeat_model::{Ancestor, Calendar, GroupId, JobId, name_key};

use crate::group::GroupRecord;
use crate::hold::HoldRecord;
use crate::job::JobRecord;
use crate::partition::Partitions;

/// The definitions that an edit created, changed or deleted. Every server reads them anew.
#[derive(Default)]
pub struct ChangedIds {
    pub groups: BTreeSet<GroupId>,
    pub calendars: BTreeSet<String>,
    pub jobs: BTreeSet<JobId>,
    pub holds: bool,
    /// The partitions that must have applied the edit before it is acknowledged. They are not
    /// stored.
    pub concerns: Partitions,
}

impl ChangedIds {
    pub fn of_group(group: GroupId) -> Self {
        Self {
            groups: [group].into(),
            calendars: BTreeSet::new(),
            jobs: BTreeSet::new(),
            holds: false,
            concerns: Partitions::ALL,
        }
    }

    pub fn of_job(job: &JobRecord) -> Self {
        let concerns = job
            .parents
            .iter()
            .map(|(parent, _)| *parent)
            .chain([job.id])
            .collect();
        Self {
            groups: BTreeSet::new(),
            calendars: BTreeSet::new(),
            jobs: [job.id].into(),
            holds: false,
            concerns,
        }
    }

    pub fn of_holds() -> Self {
        Self {
            holds: true,
            concerns: Partitions::ALL,
            ..Self::default()
        }
    }

    /// The change to a calendar, and to the `jobs` that name it.
    pub fn of_calendar(name: &str, jobs: &[JobRecord]) -> Self {
        let mut changes = Self {
            groups: BTreeSet::new(),
            calendars: [name_key(name)].into(),
            jobs: BTreeSet::new(),
            holds: false,
            concerns: Partitions::NONE,
        };
        for job in jobs {
            changes.add(Self::of_job(job));
        }
        changes
    }

    pub fn add(&mut self, other: Self) {
        let Self {
            groups,
            calendars,
            jobs,
            holds,
            concerns,
        } = other;
        self.holds |= holds;
        self.groups.extend(groups);
        self.calendars.extend(calendars);
        self.jobs.extend(jobs);
        self.concerns |= concerns;
    }
}

/// Definitions that have changed, as they are now. `None` stands for a deleted definition.
#[derive(Default)]
pub struct DefinitionChanges {
    pub groups: Vec<(GroupId, Option<GroupRecord>)>,
    /// All secrets of the `groups`.
    pub secrets: Vec<SecretRecord>,
    /// The calendars, each with the key of its name.
    pub calendars: Vec<(String, Option<Calendar>)>,
    pub jobs: Vec<JobRecord>,
    /// The parents of `jobs`.
    pub ancestors: Vec<(JobId, Ancestor)>,
    /// All holds, if any has changed.
    pub holds: Option<Vec<HoldRecord>>,
}
