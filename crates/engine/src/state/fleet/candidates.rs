//! What a task requires of an executor, and the live executors that meet a requirement.

use onbeat_model::{JobSpec, Step};
use onbeat_records::{JobRecord, RunRecord};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use onbeat_model::{Address, ScriptLanguage, Task};
use onbeat_records::Target;
use rustc_hash::FxHashMap;

use crate::decide::ring::Ring;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Requirement<'a> {
    Handler(&'a str),
    Script(ScriptLanguage),
    /// A script that is the first task of a fan-out.
    ListingScript(ScriptLanguage),
    Http,
}

impl<'a> Requirement<'a> {
    pub fn of(task: &'a Task) -> Self {
        match task {
            Task::Handler(name) => Self::Handler(name),
            Task::Script(script) => Self::Script(script.language),
            Task::Http(_) => Self::Http,
        }
    }

    pub fn of_first_task(job: &'a JobSpec) -> Self {
        match Self::of(&job.task) {
            Self::Script(language) if job.fan_out.is_some() => Self::ListingScript(language),
            requirement => requirement,
        }
    }

    /// What the run's next attempt requires. A run that lacks its task is ended before anything is sent.
    pub fn of_run(run: &'a RunRecord, job: &'a JobRecord) -> Self {
        match run.task(job).filter(|_| run.step() != Step::First) {
            Some(task) => Self::of(task),
            None => Self::of_first_task(&run.made_with(job).spec),
        }
    }

    pub fn is_met_by(self, executor: &Target) -> bool {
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

/// The live executors that meet one requirement, in their group's order.
#[derive(Default)]
pub(crate) struct Candidates {
    addresses: Vec<Address>,
    ring: OnceLock<Ring>,
}

impl Candidates {
    /// The ring for consistent hashing, which is built on first use.
    pub fn ring(&self) -> &Ring {
        self.ring.get_or_init(|| Ring::new(&self.addresses))
    }
}

impl Deref for Candidates {
    type Target = [Address];

    fn deref(&self) -> &[Address] {
        &self.addresses
    }
}

/// One group's candidates for each requirement that has been asked about.
#[derive(Default)]
pub(super) struct CandidateCache {
    by_handler: FxHashMap<String, Arc<Candidates>>,
    /// The key is a script's language, or "http".
    by_task_kind: FxHashMap<String, Arc<Candidates>>,
    by_listing_language: FxHashMap<String, Arc<Candidates>>,
}

impl CandidateCache {
    pub fn get_or_insert_with(
        &mut self,
        requirement: Requirement,
        find: impl FnOnce() -> Vec<Address>,
    ) -> Arc<Candidates> {
        let (cache, key) = match requirement {
            Requirement::Handler(name) => (&mut self.by_handler, name),
            Requirement::Script(language) => (&mut self.by_task_kind, language.as_str()),
            Requirement::ListingScript(language) => {
                (&mut self.by_listing_language, language.as_str())
            }
            Requirement::Http => (&mut self.by_task_kind, "http"),
        };
        if let Some(candidates) = cache.get(key) {
            return candidates.clone();
        }
        let candidates = Arc::new(Candidates {
            addresses: find(),
            ring: OnceLock::new(),
        });
        cache.insert(key.to_owned(), candidates.clone());
        candidates
    }
}
