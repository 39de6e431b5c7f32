use std::collections::HashMap;

use chrono::TimeDelta;
use onbeat_model::{
    Conflict, GroupId, Job, JobDraft, JobFilter, JobId, JobSpec, Page, Refusal, Script, ScriptVersion,
    Subject, Task, Time,
};

use super::{Caller, Edit, Scheduler, groups, job_rules};
use crate::record::{AuditEntry, JobRecord};
use crate::store::{Db, jobs, runs, scripts};

impl Scheduler {
    /// Oldest first.
    pub async fn list_jobs(&self, _: &Caller, filter: &JobFilter) -> Result<Page<Job>, Refusal> {
        let size = filter.page_size()?;
        let db = self.0.store.read().await?;
        let group = groups::filter_by(&db, &filter.group).await?;
        let records =
            jobs::list(&db, group, filter.search.as_deref(), filter.cursor.unwrap_or(0), u64::from(size) + 1)
                .await?;
        let Page { items, next } = Page::cut(records, size, |job| job.id.0.into());
        Ok(Page { items: view(&db, items).await?, next })
    }

    pub async fn get_job(&self, _: &Caller, id: JobId) -> Result<Job, Refusal> {
        let db = self.0.store.read().await?;
        view(&db, vec![existing(&db, id).await?]).await?.pop().ok_or(Refusal::NotFound(Subject::Job))
    }

    pub async fn create_job(&self, caller: &Caller, draft: &JobDraft) -> Result<Job, Refusal> {
        let spec = draft.validate()?;
        let edit = self.begin_edit().await?;
        let now = self.now();
        let mut job = JobRecord {
            id: JobId(0),
            group: GroupId(0),
            spec,
            parents: Vec::new(),
            revision: 1,
            since: now,
            script_versions: 0,
            script_saved_at: Time::UNIX_EPOCH,
            created_at: now,
            updated_at: now,
            deleted: false,
        };
        job_rules::resolve(&edit.db, &mut job, None).await?;
        let script = new_script(&mut job, caller, Some(draft));
        jobs::insert(&edit.db, &mut job).await?;
        if let Some(script) = script {
            scripts::add(&edit.db, job.id, &script).await?;
        }
        job_rules::check_fires(&edit.db, &job).await?;
        let (id, entry) = (job.id, self.audit(caller, "job.create", job.id).after(&job.spec));
        edit.finish(entry, |engine| engine.job_changed(job)).await?;
        self.get_job(caller, id).await
    }

    /// Replaces all of a job's settings.
    pub async fn update_job(&self, caller: &Caller, id: JobId, draft: &JobDraft) -> Result<Job, Refusal> {
        let spec = draft.validate()?;
        self.change_job(caller, id, "job.update", Some(draft), |_| spec).await
    }

    /// Schedules from now. A job that is already started is left as it is.
    pub async fn start_job(&self, caller: &Caller, id: JobId) -> Result<Job, Refusal> {
        self.change_job(caller, id, "job.start", None, |spec| JobSpec { enabled: true, ..spec }).await
    }

    /// Nothing scheduled after this has returned will run. Runs that were due before it carry on.
    pub async fn stop_job(&self, caller: &Caller, id: JobId) -> Result<Job, Refusal> {
        self.change_job(caller, id, "job.stop", None, |spec| JobSpec { enabled: false, ..spec }).await
    }

    /// Its history stays, and attempts that an executor already has still get their results.
    pub async fn delete_job(&self, caller: &Caller, id: JobId) -> Result<(), Refusal> {
        let edit = self.begin_edit().await?;
        let old = existing(&edit.db, id).await?;
        let children = jobs::children(&edit.db, id).await?;
        if !children.is_empty() {
            let names = jobs::names(&edit.db, children.clone()).await?;
            return Err(Conflict::Awaited {
                jobs: children.iter().map(|child| jobs::path(&names, *child)).collect(),
            }
            .into());
        }
        let entry = self.audit(caller, "job.delete", id).before(&old.spec);
        save(edit, JobRecord { deleted: true, parents: Vec::new(), ..old.revised(entry.at) }, entry).await
    }

    /// The last 30, newest first.
    pub async fn script_versions(&self, _: &Caller, id: JobId) -> Result<Vec<ScriptVersion>, Refusal> {
        let db = self.0.store.read().await?;
        jobs::get(&db, id).await?.ok_or(Refusal::NotFound(Subject::Job))?;
        Ok(scripts::versions(&db, id).await?)
    }

    async fn change_job(
        &self,
        caller: &Caller,
        id: JobId,
        action: &'static str,
        draft: Option<&JobDraft>,
        change: impl FnOnce(JobSpec) -> JobSpec,
    ) -> Result<Job, Refusal> {
        let edit = self.begin_edit().await?;
        let old = existing(&edit.db, id).await?;
        let mut job = JobRecord { spec: change(old.spec.clone()), ..old.clone().revised(self.now()) };
        job_rules::resolve(&edit.db, &mut job, Some(&old)).await?;
        if job.spec == old.spec {
            drop(edit);
            // The same change may have been made a moment ago, and its consequences not be stored yet.
            self.0.engine.ask(|_| ()).await?;
            return self.get_job(caller, id).await;
        }
        if job.spec.schedule != old.spec.schedule || (job.spec.enabled && !old.spec.enabled) {
            job.since = job.updated_at;
            job_rules::check_fires(&edit.db, &job).await?;
        }
        if job.spec.task != old.spec.task
            && let Some(script) = new_script(&mut job, caller, draft)
        {
            scripts::add(&edit.db, id, &script).await?;
        }
        let entry = self.audit(caller, action, id).before(&old.spec).after(&job.spec);
        save(edit, job, entry).await?;
        self.get_job(caller, id).await
    }
}

/// Gives the job's script, if its task is one, the next version.
fn new_script(job: &mut JobRecord, caller: &Caller, draft: Option<&JobDraft>) -> Option<ScriptVersion> {
    let Task::Script(Script { language, source }) = job.spec.task.clone() else { return None };
    job.script_versions += 1;
    // Java executors tell versions apart by this time alone.
    job.script_saved_at = job.updated_at.max(job.script_saved_at + TimeDelta::milliseconds(1));
    let note =
        draft.and_then(|draft| draft.task.script.as_ref()).map_or("", |script| script.note.trim()).to_owned();
    Some(ScriptVersion {
        version: job.script_versions,
        language,
        source,
        note,
        author: caller.name().to_owned(),
        saved_at: job.updated_at,
    })
}

async fn save(edit: Edit, job: JobRecord, entry: AuditEntry) -> Result<(), Refusal> {
    jobs::update(&edit.db, &job).await?;
    edit.finish(entry, |engine| engine.job_changed(job)).await
}

pub(super) async fn existing(db: &impl Db, id: JobId) -> Result<JobRecord, Refusal> {
    jobs::get(db, id).await?.filter(|job| !job.deleted).ok_or(Refusal::NotFound(Subject::Job))
}

async fn view(db: &impl Db, records: Vec<JobRecord>) -> Result<Vec<Job>, Refusal> {
    let ids: Vec<_> = records.iter().map(|job| job.id).collect();
    let next = jobs::next_times(db, &ids).await?;
    let last: HashMap<_, _> =
        runs::last_ended(db, &ids).await?.iter().map(|run| (run.job, run.as_last_run())).collect();
    let view_one = |job: JobRecord| {
        let (next_at, last_run) = (next.get(&job.id).copied(), last.get(&job.id).copied().flatten());
        job.view(next_at, last_run)
    };
    Ok(records.into_iter().map(view_one).collect())
}
