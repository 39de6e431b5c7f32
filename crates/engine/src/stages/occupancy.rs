//! What a job's runs occupy at one moment, which decides whether another run may start and where.

use onbeat_model::{FanOut, limits};
use onbeat_records::{JobRecord, WorkOwner};
use std::collections::BTreeMap;

use onbeat_model::{Address, JobSpec, Overlap, RunId};
use onbeat_records::RunRecord;

use crate::state::JobState;

pub(crate) struct Occupancy {
    /// The runs that are under way, or have been admitted in this step.
    admitted: Vec<AdmittedRun>,
    /// How many such runs each owner of keyed work has. They are not among `admitted`.
    keyed: BTreeMap<WorkOwner, u32>,
    /// The executors that are busy with the job.
    executors: BTreeMap<Address, Occupant>,
}

struct AdmittedRun {
    id: RunId,
    paced: bool,
}

/// What keeps an executor busy with a job.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occupant {
    Run(RunId),
    /// The run of a timer or an item is on a listening executor.
    KeyedRun,
    UnansweredKill,
}

impl Occupant {
    pub fn run(self) -> Option<RunId> {
        match self {
            Self::Run(run) => Some(run),
            Self::KeyedRun | Self::UnansweredKill => None,
        }
    }
}

impl Occupancy {
    pub fn of(job: &JobState) -> Self {
        let mut occupancy = Self {
            admitted: Vec::new(),
            keyed: BTreeMap::new(),
            executors: BTreeMap::new(),
        };
        for address in &job.kills_in_flight {
            let kill = Occupant::UnansweredKill;
            occupancy.executors.insert(address.clone(), kill);
        }
        for run in job.runs.iter().filter(|run| run.is_under_way()) {
            occupancy.add_run(run);
            for attempt in &run.attempts {
                if run.occupies_executor(attempt)
                    && let Some(executor) = &attempt.executor
                {
                    occupancy.occupy(executor, run);
                }
            }
        }
        occupancy
    }

    /// The part that a run must avoid when it is assigned ahead of time: the listening executors.
    ///
    /// A crash could leave the run in doubt beside another attempt on such an executor. No inquiry
    /// could settle that doubt, and stopping the run would kill the other attempt.
    pub fn listening_only(&self) -> Self {
        Self {
            admitted: Vec::new(),
            keyed: BTreeMap::new(),
            executors: self
                .executors
                .iter()
                .filter(|(executor, _)| !executor.is_link())
                .map(|(executor, occupant)| (executor.clone(), *occupant))
                .collect(),
        }
    }

    pub fn add_run(&mut self, run: &RunRecord) {
        if let Some(owner) = run.work_owner() {
            *self.keyed.entry(owner).or_default() += 1;
            return;
        }
        self.admitted.push(AdmittedRun {
            id: run.id,
            paced: run.facts.paced,
        });
    }

    pub fn occupy(&mut self, executor: &Address, run: &RunRecord) {
        if !run.is_keyed() {
            self.executors
                .insert(executor.clone(), Occupant::Run(run.id));
        } else if !executor.is_link() {
            self.executors.insert(executor.clone(), Occupant::KeyedRun);
        }
    }

    pub fn has_run(&self, run: &RunRecord) -> bool {
        if run.is_keyed() {
            run.is_under_way()
        } else {
            self.admitted.iter().any(|admitted| admitted.id == run.id)
        }
    }

    pub fn keyed_runs(&self, owner: WorkOwner) -> u32 {
        self.keyed.get(&owner).copied().unwrap_or(0)
    }

    pub fn first_run(&self) -> Option<RunId> {
        self.admitted.first().map(|admitted| admitted.id)
    }

    pub fn is_busy(&self, executor: &Address) -> bool {
        self.executors.contains_key(executor)
    }

    pub fn has_busy_executors(&self) -> bool {
        !self.executors.is_empty()
    }

    /// Whether a run may start beside the admitted runs. Paced runs go one at a time, whatever the
    /// job's overlap policy.
    pub fn admits(&self, job: &JobRecord, run: &RunRecord) -> bool {
        if let Some(owner) = run.work_owner() {
            let limit = match owner {
                WorkOwner::Timers(_) => concurrency(job.spec.timer_concurrency),
                WorkOwner::Items(_) => item_concurrency(job, run),
            };
            return run.is_under_way() || self.keyed_runs(owner) < limit;
        }
        let job = &job.spec;
        let is_serial = job.overlap != Overlap::Allow && !job.overlaps_by_executor();
        let conflicts = |other: &AdmittedRun| {
            other.id != run.id && (is_serial || (other.paced && run.facts.paced))
        };
        !self.admitted.iter().any(conflicts) || (run.has_started() && run.is_under_way())
    }

    /// What keeps an attempt of `run` from this executor, if anything. A listening executor gets
    /// one attempt of a job at a time, because a kill there hits all of the job's attempts.
    pub(super) fn blocker(
        &self,
        job: &JobSpec,
        run: &RunRecord,
        executor: &Address,
    ) -> Option<Occupant> {
        let occupant = *self.executors.get(executor)?;
        let is_serial_per_executor =
            job.overlaps_by_executor() && job.overlap != Overlap::Allow && !run.is_keyed();
        let blocks =
            !executor.is_link() || (is_serial_per_executor && occupant != Occupant::Run(run.id));
        blocks.then_some(occupant)
    }
}

pub(super) fn concurrency(setting: Option<u32>) -> u32 {
    setting.unwrap_or(limits::CONCURRENCY)
}

/// `run` is a run that fans out, or one of its items.
pub(super) fn item_concurrency(job: &JobRecord, run: &RunRecord) -> u32 {
    concurrency(fan_out_settings(job, run).and_then(|settings| settings.concurrency))
}

/// An edit of `concurrency` or `tolerate` reaches the runs that are open.
pub(super) fn fan_out_settings<'a>(job: &'a JobRecord, run: &'a RunRecord) -> Option<&'a FanOut> {
    job.spec
        .fan_out
        .as_deref()
        .or(run.made_with(job).spec.fan_out.as_deref())
}
