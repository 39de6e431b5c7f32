//! What a run requires of an executor.

use std::hash::{BuildHasher, Hash};

use onbeat_model::{JobSpec, Labels, ScriptLanguage, Step, Task};
use onbeat_records::{GroupRecord, JobRecord, RunRecord, Target, scatter};
use rustc_hash::FxBuildHasher;

#[derive(Clone, Copy)]
pub(crate) struct Requirement<'a> {
    pub ability: Ability<'a>,
    pub labels: &'a Labels,
    pub canary: Option<CanaryChoice<'a>>,
    pub needs_secrets: bool,
    /// If a trigger has named executors, no other will do.
    pub named: &'a [String],
}

/// What an executor must have announced in order to run a task.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ability<'a> {
    Handler(&'a str),
    Script(ScriptLanguage),
    /// A script that is the first task of a fan-out.
    ListingScript(ScriptLanguage),
    Http,
}

/// On which side of a job's canary a run belongs. It goes to the other side only if its own has no executor.
#[derive(Clone, Copy)]
pub(crate) struct CanaryChoice<'a> {
    pub labels: &'a Labels,
    pub is_for_canary: bool,
}

impl<'a> Requirement<'a> {
    /// What the run's next attempt requires.
    pub fn of_run(run: &'a RunRecord, job: &'a JobRecord) -> Self {
        let requirement = Self::of_step(run, job, run.step());
        if job.spec.canary.is_none() {
            return requirement;
        }
        // A retry stays away from the canary, which may be what made the first attempt fail.
        let is_retry = run.has(|attempt| attempt.number > 1);
        let mut requirement = match run.work_key() {
            Some(key) => requirement.drawn_by(key, &job.spec),
            None => requirement.drawn_by(run.id, &job.spec),
        };
        if let Some(canary) = &mut requirement.canary {
            canary.is_for_canary &= !is_retry;
        }
        requirement
    }

    /// What the run's item with this key requires.
    pub fn of_item(run: &'a RunRecord, job: &'a JobRecord, key: &str) -> Self {
        Self::of_step(run, job, Step::Item).drawn_by(key, &job.spec)
    }

    /// What the run of the job's timer with this key requires.
    pub fn of_timer(job: &'a JobSpec, key: &str) -> Self {
        Self::of_job(job).drawn_by(key, job)
    }

    /// What any run of the job's first task requires.
    pub fn of_job(job: &'a JobSpec) -> Self {
        Self {
            ability: Ability::of(job, Step::First),
            labels: &job.labels,
            canary: None,
            needs_secrets: !job.secrets.is_empty(),
            named: &[],
        }
    }

    /// Secrets go with the task that the run was made with. Labels are those of the present revision.
    fn of_step(run: &'a RunRecord, job: &'a JobRecord, step: Step) -> Self {
        let made_with = &run.made_with(job).spec;
        Self {
            ability: Ability::of(made_with, step),
            labels: &job.spec.labels,
            canary: None,
            needs_secrets: !made_with.secrets.is_empty(),
            named: &run.facts.executors,
        }
    }

    /// The same `lot` always falls on the same side, so that no wait for room changes the share.
    fn drawn_by(self, lot: impl Hash, job: &'a JobSpec) -> Self {
        let canary = job.canary.as_ref().filter(|_| self.named.is_empty());
        let canary = canary.map(|canary| CanaryChoice {
            labels: &canary.labels,
            is_for_canary: scatter(FxBuildHasher.hash_one(lot)) % 100 < canary.share.into(),
        });
        Self { canary, ..self }
    }

    pub fn is_met_by(self, group: &GroupRecord, executor: &Target) -> bool {
        self.allows(group, executor) && self.ability.is_offered_by(executor)
    }

    /// Whether the run may go to the executor, whatever that can run.
    pub fn allows(self, group: &GroupRecord, executor: &Target) -> bool {
        let (labels, is_reserved) = group.labels_of(executor);
        self.is_for(executor)
            && labels.has_all(self.labels)
            && (!is_reserved || self.asks_for(labels))
            && (!self.needs_secrets || takes_secrets(executor))
    }

    /// Whether the trigger has named this executor, or none.
    pub fn is_for(self, executor: &Target) -> bool {
        let address = &executor.address;
        let is_named = |name: &String| name == address.as_str() || name == address.stable_part();
        self.named.is_empty() || self.named.iter().any(is_named)
    }

    /// Whether the run asks for an executor which fits it and has these labels, as a reserved one demands.
    pub fn asks_for(self, labels: &Labels) -> bool {
        let is_its_canary =
            |canary: CanaryChoice| canary.is_for_canary && labels.has_all(canary.labels);
        !self.named.is_empty() || !self.labels.is_empty() || self.canary.is_some_and(is_its_canary)
    }
}

pub(super) fn takes_secrets(executor: &Target) -> bool {
    executor.offer.as_ref().is_some_and(|offer| offer.secrets)
}

impl<'a> Ability<'a> {
    /// A run that lacks the task of its step is ended before anything is sent.
    fn of(job: &'a JobSpec, step: Step) -> Self {
        match job.task_of(step).unwrap_or(&job.task) {
            Task::Handler(name) => Self::Handler(name),
            Task::Script(script) if step == Step::First && job.fan_out.is_some() => {
                Self::ListingScript(script.language)
            }
            Task::Script(script) => Self::Script(script.language),
            Task::Http(_) => Self::Http,
        }
    }

    pub fn is_offered_by(self, executor: &Target) -> bool {
        // A listening executor announces no capabilities, so it is tried with every task that its
        // protocol can carry.
        let Some(capabilities) = &executor.offer else {
            return !matches!(self, Self::Http | Self::ListingScript(_));
        };
        match self {
            Self::Handler(name) => capabilities.handlers.contains(name),
            Self::Script(language) => capabilities.scripts.contains(&language),
            Self::ListingScript(language) => {
                capabilities.items && capabilities.scripts.contains(&language)
            }
            Self::Http => capabilities.http,
        }
    }
}
