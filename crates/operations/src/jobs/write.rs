//! Writes jobs within an open edit, for the service and for an apply.

use onbeat_model::{Action, JobDraft, JobSpec, OperationError, Right, Script, ScriptVersion, Task};
use onbeat_records::{AuditEntry, JobRecord};
use onbeat_store as store;

use super::name_cache::NameCache;
use super::{revision, rules};
use crate::ancestry::Ancestors;
use crate::audit;
use crate::caller::Caller;
use crate::edit::{Edit, check_revision};

pub(crate) struct JobWriter<'a> {
    edit: &'a Edit,
    caller: &'a Caller,
    pub names: NameCache,
    ancestors: Ancestors,
}

/// A job in an edit that is still open. Before the commit, the edit's owner must store the `entries`,
/// rule out a cycle and follow a rename. If the job `is_retimed`, they must also rule out a schedule
/// that never fires.
pub(crate) struct WrittenJob {
    pub job: JobRecord,
    pub entries: Vec<AuditEntry>,
    /// The job's `group/name` before the edit, if that has changed.
    pub former_path: Option<String>,
    /// Whether the job is new, was started or was given another schedule.
    pub is_retimed: bool,
}

/// A job that has been checked, and has no id yet. While it waits to be inserted, its name must be
/// [reserved](NameCache::reserve).
pub(crate) struct NewJob {
    pub job: JobRecord,
    script: Option<ScriptVersion>,
    entry: AuditEntry,
}

/// What a draft says of the edit itself, and not of the job.
pub(crate) struct SaveOptions {
    pub if_revision: Option<i64>,
    script_note: String,
}

impl From<&JobDraft> for SaveOptions {
    fn from(draft: &JobDraft) -> Self {
        let script = draft.task.script.as_ref();
        Self {
            if_revision: draft.if_revision,
            script_note: script.map_or("", |script| script.note.trim()).to_owned(),
        }
    }
}

impl<'a> JobWriter<'a> {
    pub fn new(edit: &'a Edit, caller: &'a Caller) -> Self {
        Self {
            edit,
            caller,
            names: NameCache::default(),
            ancestors: Ancestors::default(),
        }
    }

    /// Checks and audits what follows in the name of another caller.
    pub fn act_for(&mut self, caller: &'a Caller) {
        self.caller = caller;
    }

    pub async fn create(
        &mut self,
        spec: JobSpec,
        options: SaveOptions,
    ) -> Result<WrittenJob, OperationError> {
        let new = self.prepare(spec, options).await?;
        let mut written = self.insert(vec![new]).await?;
        written.pop().ok_or(OperationError::Unavailable)
    }

    /// Checks a new job, and writes nothing. No other job can name it as a parent until it is inserted.
    pub async fn prepare(
        &mut self,
        spec: JobSpec,
        options: SaveOptions,
    ) -> Result<NewJob, OperationError> {
        let db = &self.edit.db;
        let mut job = JobRecord::new(spec, self.edit.now());
        rules::resolve(
            db,
            &mut self.names,
            self.caller,
            Right::Edit,
            &mut job,
            None,
        )
        .await?;
        self.check_pairing(&job).await?;
        let script = add_script_version(&mut job, self.caller, &options.script_note);
        let entry = self.audit_entry(Action::CreateJob, &job).after(&job.spec);
        Ok(NewJob { job, script, entry })
    }

    /// Inserts new jobs in a few statements, and gives them in the same order.
    pub async fn insert(&mut self, mut jobs: Vec<NewJob>) -> store::Result<Vec<WrittenJob>> {
        let db = &self.edit.db;
        let mut records = Vec::from_iter(jobs.iter_mut().map(|new| &mut new.job));
        store::jobs::insert_many(db, &mut records).await?;
        let scripts = jobs
            .iter()
            .filter_map(|new| Some((new.job.id, new.script.as_ref()?)));
        let scripts = Vec::from_iter(scripts);
        store::scripts::add_first(db, &scripts).await?;

        let mut written = Vec::with_capacity(jobs.len());
        for NewJob {
            job,
            script: _,
            mut entry,
        } in jobs
        {
            self.names.insert_job(&job);
            entry.job = Some(job.id);
            written.push(WrittenJob {
                job,
                entries: vec![entry],
                former_path: None,
                is_retimed: true,
            });
        }
        Ok(written)
    }

    /// Replaces all settings with `spec`. Returns `None`, and writes nothing, if the job has those settings already.
    pub async fn update(
        &mut self,
        old: &JobRecord,
        spec: JobSpec,
        options: SaveOptions,
    ) -> Result<Option<WrittenJob>, OperationError> {
        check_revision(options.if_revision, old.revision)?;
        self.change(
            old,
            spec,
            Right::Edit,
            Action::UpdateJob,
            &options.script_note,
        )
        .await
    }

    /// Starts or stops the job. Returns `None`, and writes nothing, if it is in that state already.
    pub async fn set_enabled(
        &mut self,
        old: &JobRecord,
        enabled: bool,
    ) -> Result<Option<WrittenJob>, OperationError> {
        let spec = JobSpec {
            enabled,
            ..old.spec.clone()
        };
        let action = if enabled {
            Action::StartJob
        } else {
            Action::StopJob
        };
        self.change(old, spec, Right::Operate, action, "").await
    }

    /// Marks the job as deleted. Neither the caller's right nor the job's children are checked
    /// here.
    pub async fn delete(&self, old: JobRecord) -> Result<(JobRecord, AuditEntry), OperationError> {
        let entry = self.audit_entry(Action::DeleteJob, &old).before(&old.spec);
        let job = old.into_deleted(entry.at);
        store::jobs::update(&self.edit.db, &job).await?;
        Ok((job, entry))
    }

    async fn change(
        &mut self,
        old: &JobRecord,
        spec: JobSpec,
        right: Right,
        action: Action,
        script_note: &str,
    ) -> Result<Option<WrittenJob>, OperationError> {
        let db = &self.edit.db;
        let mut job = old.clone().revised(self.edit.now());
        job.spec = spec;
        rules::resolve(db, &mut self.names, self.caller, right, &mut job, Some(old)).await?;
        if job.spec == old.spec {
            return Ok(None);
        }
        // A join whose parents have changed under it can still be stopped and started.
        if right != Right::Operate {
            self.check_pairing(&job).await?;
        }
        rules::check_timers(db, old, &job).await?;
        let is_retimed = job.is_retimed_from(old);
        job.restart_schedule_if_retimed(old);
        if job.spec.task != old.spec.task {
            let script = add_script_version(&mut job, self.caller, script_note);
            if let Some(script) = script {
                store::scripts::add(db, job.id, &script).await?;
            }
        }
        revision::store_history(db, old, &mut job).await?;
        store::jobs::update(db, &job).await?;
        self.names.insert_job(&job);
        self.ancestors.note_write(&job);
        let former_path = old.spec.path();
        Ok(Some(WrittenJob {
            entries: revision::audit_entries(self.edit.now(), self.caller, action, old, &job),
            former_path: (former_path != job.spec.path()).then_some(former_path),
            job,
            is_retimed,
        }))
    }

    async fn check_pairing(&mut self, job: &JobRecord) -> Result<(), OperationError> {
        if job.is_join_of_all() {
            let pairing = self.ancestors.pairing_of(&self.edit.db, job).await?;
            rules::check_pairing(&pairing, job.updated_at)?;
        }
        Ok(())
    }

    fn audit_entry(&self, action: Action, job: &JobRecord) -> AuditEntry {
        audit::job_entry(self.edit.now(), self.caller, action, job)
    }
}

/// If the job's task is a script, gives it the next version number and returns that version for
/// storing.
fn add_script_version(job: &mut JobRecord, caller: &Caller, note: &str) -> Option<ScriptVersion> {
    let Task::Script(Script { language, source }) = job.spec.task.clone() else {
        return None;
    };
    job.add_script_version();
    Some(ScriptVersion {
        version: job.script_versions,
        language,
        source,
        note: note.to_owned(),
        author: caller.name().to_owned(),
        saved_at: job.updated_at,
    })
}
