//! Keeps a run's task together with the parameters that were meant for it.
//!
//! Each edit of a job's task or parameters makes a new *task version*, and a run notes the version
//! that it was made with. The versions that edits replace are kept as [`EarlierTask`]s.

use onbeat_model::Step;
use std::collections::BTreeSet;
use std::sync::Arc;

use onbeat_model::{JobId, JobSpec, Time, Trigger};
use rustc_hash::FxHashMap;

use crate::job::JobRecord;
use crate::run::RunRecord;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TaskVersions {
    pub current: u32,
    /// From this version on, only the script's source or the HTTP request has changed.
    pub same_params_since: u32,
}

/// A job's settings in a task version that has been replaced.
#[derive(Clone, Debug)]
pub struct EarlierTask {
    pub job: JobId,
    pub version: u32,
    /// The values of secret headers are not kept.
    pub spec: JobSpec,
    pub script_versions: u32,
    pub script_saved_at: Time,
}

/// Where an open run takes its task from.
#[derive(Clone, Debug, Default)]
pub enum TaskSource {
    /// The job's present revision.
    #[default]
    Job,
    /// The job as it was before an edit.
    Earlier(Arc<JobRecord>),
    /// The run's task is not on record, so the run must fail.
    Unknown,
}

impl JobRecord {
    /// Numbers the task of a revision that an edit has made from `old`. Returns the task that has
    /// been replaced, if any, which must be stored with the edit.
    pub fn replace_task_of(&mut self, old: &Self) -> Option<EarlierTask> {
        self.task_versions = old.task_versions;
        let has_same_params = self.spec.has_params_of(&old.spec);
        if has_same_params && self.spec.has_tasks_of(&old.spec) {
            return None;
        }
        let versions = &mut self.task_versions;
        versions.current += 1;
        if !has_same_params || !self.spec.has_versions_of(&old.spec) {
            versions.same_params_since = versions.current;
        }
        let mut spec = old.spec.clone();
        spec.group.clear();
        spec.after.clear();
        for step in Step::ALL {
            for secret in spec
                .http_mut(step)
                .into_iter()
                .flat_map(|http| http.secret_headers.values_mut())
            {
                secret.0 = None;
            }
        }
        Some(EarlierTask {
            job: old.id,
            version: old.task_versions.current,
            spec,
            script_versions: old.script_versions,
            script_saved_at: old.script_saved_at,
        })
    }

    /// The job with an earlier task and its parameters. Gives `None` for an HTTP task whose secret
    /// headers the job no longer has for that origin.
    pub fn with_task(&self, earlier: &EarlierTask) -> Option<Self> {
        let mut spec = earlier.spec.clone();
        for step in Step::ALL {
            if let Some(http) = spec.http_mut(step) {
                http.keep_secrets_of(self.spec.http_of(step)).ok()?;
            }
        }
        Some(Self {
            spec,
            task_versions: TaskVersions {
                current: earlier.version,
                same_params_since: earlier.version,
            },
            script_versions: earlier.script_versions,
            script_saved_at: earlier.script_saved_at,
            named_jobs: Default::default(),
            ..self.clone()
        })
    }
}

impl RunRecord {
    /// Whether the job's present task is this run's. An edit of a script's source or of an HTTP
    /// request alone reaches open runs, so that a fix reaches a retry.
    pub fn follows(&self, job: &JobRecord) -> bool {
        let version = self.facts.task_version;
        version == job.task_versions.current
            || (!self.facts.is_original && version >= job.task_versions.same_params_since)
    }

    /// The revision of the job from which the run takes its task and its shards. All other settings
    /// are those of the present revision.
    pub fn made_with<'a>(&'a self, job: &'a JobRecord) -> &'a JobRecord {
        match &self.memory.task {
            TaskSource::Earlier(earlier) => earlier,
            TaskSource::Job | TaskSource::Unknown => job,
        }
    }

    /// Whether a person may have given the run its parameters.
    pub fn is_by_hand(&self) -> bool {
        matches!(self.facts.trigger, Trigger::Manual | Trigger::Rerun)
    }

    /// Whether the run can have got its parameters together with the task in `spec`. It cannot if
    /// the job was edited while a release ran that kept no task versions.
    pub fn fits(&self, spec: &JobSpec) -> bool {
        self.is_by_hand() || self.facts.has_given_params || self.facts.params == spec.params
    }

    /// Format 1 does not say who gave a run its parameters. If they are not those of `spec`, and the
    /// job has been edited since the run was made, they may be meant for another task.
    pub fn may_have_stale_params(&self, spec: &JobSpec, job_edited_at: Time) -> bool {
        !self.facts.has_given_params
            && self.facts.params != spec.params
            && job_edited_at > self.facts.due_at
    }
}

/// The task versions that open runs need and that their jobs no longer have.
pub fn earlier_versions<'a>(
    jobs: impl IntoIterator<Item = &'a JobRecord>,
    open_runs: &[RunRecord],
) -> BTreeSet<(JobId, u32)> {
    let is_edited = |job: &&JobRecord| job.task_versions.current > 0;
    let edited = jobs.into_iter().filter(is_edited);
    let edited: FxHashMap<_, _> = edited.map(|job| (job.id, job)).collect();
    open_runs
        .iter()
        .filter(|run| edited.get(&run.job).is_some_and(|job| !run.follows(job)))
        .map(|run| (run.job, run.facts.task_version))
        .collect()
}
