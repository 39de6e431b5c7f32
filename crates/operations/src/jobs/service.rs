//! The operations on jobs.

use super::bulk;
use onbeat_model::DeleteOptions;
use onbeat_model::Tag;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::ops::Range;

use onbeat_model::{
    Action, BulkRequest, Door, Grid, GridQuery, GroupId, InputError, Job, JobChange, JobDraft,
    JobFilter, JobGraph, JobId, JobOrder, OperationError, Page, PairingDraft, PairingView, Right,
    ScriptDraft, ScriptVersion, Subject, TaskDraft, Wait,
};
use onbeat_records::{ChangedIds, Clock, JobRecord};
use onbeat_store::job_search::JobSearch;
use onbeat_store::{self as store, Store};

use super::edit_queue::EditQueue;
use super::job_edit::{EditedJob, JobEdit, Save};
use super::links::{self, Children};
use super::view::{view_jobs, view_without_runs};
use super::{grid, pairing, waits};
use crate::batching::BatchReader;
use crate::caller::Caller;
use crate::edit::Edits;
use crate::workload::pause;
use crate::{audit, graph, lookup};

const MAX_SUGGESTIONS: u64 = 20;

#[derive(Clone)]
pub struct Jobs {
    store: Store,
    clock: Clock,
    edits: Edits,
    queue: EditQueue,
    created: BatchReader<JobId, (GroupId, Job)>,
}

impl Jobs {
    pub(crate) fn new(store: Store, clock: Clock, edits: Edits) -> Self {
        Self {
            queue: EditQueue::new(edits.clone()),
            created: BatchReader::new(store.clone(), view_without_runs),
            store,
            clock,
            edits,
        }
    }

    pub async fn list(
        &self,
        caller: &Caller,
        filter: &JobFilter,
    ) -> Result<Page<Job>, OperationError> {
        let filter = &filter.with_stored_tag()?;
        let size = filter.page_size()?;
        let recent_runs = filter.recent_runs()?;
        let db = self.store.read().await?;
        let scope = lookup::group_scope(&db, caller, filter.group.as_deref()).await?;
        let records = store::job_lists::list(&db, &scope, filter, u64::from(size) + 1).await?;
        // In the order of age, the cursor is the last id. In any other order, it is an offset.
        let offset = filter.cursor.unwrap_or(0).max(0);
        let cursor = |job: &JobRecord| match filter.sort {
            JobOrder::Oldest => job.id.0.into(),
            _ => offset.saturating_add(size.into()),
        };
        let Page { items, next } = Page::cut(records, size, cursor);
        let items = view_jobs(&db, caller, items, recent_runs).await?;
        Ok(Page { items, next })
    }

    /// Counts the jobs on all pages of a list.
    pub async fn count(&self, caller: &Caller, filter: &JobFilter) -> Result<u64, OperationError> {
        let filter = &filter.with_stored_tag()?;
        let db = self.store.read().await?;
        let scope = lookup::group_scope(&db, caller, filter.group.as_deref()).await?;
        Ok(store::job_lists::count(&db, &scope, filter).await?)
    }

    /// Lists the tags of the jobs that the caller may see.
    pub async fn tags(&self, caller: &Caller) -> Result<Vec<Tag>, OperationError> {
        Ok(store::job_lists::tags(self.store.readers(), &caller.visible_groups()).await?)
    }

    /// Gives the jobs that a search most likely means, each with its `group/name`.
    pub async fn suggest(
        &self,
        caller: &Caller,
        text: &str,
    ) -> Result<Vec<(JobId, String)>, OperationError> {
        let db = self.store.read().await?;
        let ids =
            store::job_lists::best_matches(&db, &caller.visible_groups(), text, MAX_SUGGESTIONS)
                .await?;
        let names = store::jobs::names(&db, ids.clone()).await?;
        Ok(ids
            .into_iter()
            .map(|id| (id, store::jobs::path(&names, id)))
            .collect())
    }

    /// Searches the group with this name, or else all that the caller may see.
    ///
    /// Returns the number of jobs that are found, and those at the positions `page` when the newest
    /// comes first. Each comes with the present version of its script.
    pub async fn search(
        &self,
        caller: &Caller,
        group: Option<&str>,
        search: &JobSearch,
        page: Range<usize>,
    ) -> Result<(usize, Vec<(Job, Option<ScriptVersion>)>), OperationError> {
        let db = self.store.read().await?;
        let scope = lookup::group_scope(&db, caller, group).await?;
        let found = store::job_search::find(&db, &scope, search, page).await?;
        let mut records = store::jobs::get_readable(&db, found.on_page).await?;
        records.sort_by_key(|job| Reverse(job.id));
        let mut jobs = Vec::new();
        for job in view_jobs(&db, caller, records, 1).await? {
            let script = match job.script_version {
                Some(version) => store::scripts::get(&db, job.id, version).await?,
                None => None,
            };
            jobs.push((job, script));
        }
        Ok((found.total, jobs))
    }

    pub async fn get(&self, caller: &Caller, id: JobId) -> Result<Job, OperationError> {
        let db = self.store.read().await?;
        let job = lookup::job(&db, caller, Right::View, id).await?;
        view_one(&db, caller, job).await
    }

    pub async fn create(&self, caller: &Caller, draft: &JobDraft) -> Result<Job, OperationError> {
        self.save(caller, None, draft, None).await
    }

    /// Replaces all of a job's settings. Without `enabled`, the job stays started or stopped.
    pub async fn update(
        &self,
        caller: &Caller,
        id: JobId,
        draft: &JobDraft,
    ) -> Result<Job, OperationError> {
        self.save(caller, Some(id), draft, None).await
    }

    /// Schedules the job from now on. A job that is already started is left as it is.
    pub async fn start(&self, caller: &Caller, id: JobId) -> Result<Job, OperationError> {
        self.set_enabled(caller, id, true).await
    }

    /// Once this has returned, no later scheduled time will run. Runs that were due before carry
    /// on.
    pub async fn stop(&self, caller: &Caller, id: JobId) -> Result<Job, OperationError> {
        self.set_enabled(caller, id, false).await
    }

    /// Stops a job that has reached its `pause_after`, unless someone has changed it since
    /// `revision`. The server itself asks for this, so there is no caller.
    pub async fn pause(&self, id: JobId, revision: i64) -> Result<(), OperationError> {
        let is_unchanged = |job: &JobRecord| job.revision == revision;
        // The first check spares the edit lock when the job has been paused already.
        let job = store::jobs::get(self.store.readers(), id).await?;
        if !job.as_ref().is_some_and(is_unchanged) {
            return Ok(());
        }
        let edit = self.edits.begin().await?;
        let Some(old) = store::jobs::get(&edit.db, id).await?.filter(is_unchanged) else {
            return Ok(());
        };
        let mut job = old.clone().revised(edit.now());
        job.spec.enabled = false;
        let server = Caller::without_rights("Onbeat", Door::Alarm, Ipv4Addr::LOCALHOST.into());
        let entry = audit::job_entry(edit.now(), &server, Action::PauseJob, &job)
            .before(&old.spec)
            .after(&job.spec);
        store::jobs::update(&edit.db, &job).await?;
        edit.audit(entry).await?;
        edit.commit_and_sync(ChangedIds::of_job(&job)).await
    }

    /// Deletes a job for which no other waits. Its history stays, and the attempts that an executor
    /// already has still get their results.
    pub async fn delete(
        &self,
        caller: &Caller,
        id: JobId,
        options: DeleteOptions,
    ) -> Result<(), OperationError> {
        self.queue
            .submit(caller, JobEdit::Delete(id, options))
            .await?;
        Ok(())
    }

    /// Starts, stops or deletes each job in an edit of its own. Returns the jobs that were refused,
    /// each with its error.
    pub async fn change_many(
        &self,
        caller: &Caller,
        request: BulkRequest,
    ) -> Result<Vec<(JobId, OperationError)>, OperationError> {
        let mut ids = bulk::chosen_jobs(self.store.readers(), caller, &request).await?;
        let BulkRequest {
            change,
            discard_timers,
            ..
        } = request;
        if change == JobChange::Delete {
            // A parent can be deleted only after its children.
            let edges = store::jobs::edges(self.store.readers()).await?;
            ids = graph::children_first(&ids, &edges);
        }
        let edit_of = |id: &JobId| match change {
            JobChange::Start => JobEdit::SetEnabled(*id, true),
            JobChange::Stop => JobEdit::SetEnabled(*id, false),
            JobChange::Delete => JobEdit::Delete(*id, DeleteOptions { discard_timers }),
        };
        let mut outcomes = Vec::with_capacity(ids.len());
        for ids in ids.chunks(bulk::MAX_IDS) {
            outcomes.extend(
                self.queue
                    .submit_all(caller, ids.iter().map(edit_of).collect())
                    .await?,
            );
        }
        let refusal = |(id, outcome): (JobId, Result<_, _>)| Some((id, outcome.err()?));
        let mut refused = Vec::from_iter(ids.into_iter().zip(outcomes).filter_map(refusal));
        refused.sort_by_key(|(id, _)| *id);
        Ok(refused)
    }

    /// Lists the last 30 versions of a job's script, newest first.
    pub async fn script_versions(
        &self,
        caller: &Caller,
        id: JobId,
    ) -> Result<Vec<ScriptVersion>, OperationError> {
        let db = self.store.read().await?;
        lookup::job_even_if_deleted(&db, caller, Right::View, id).await?;
        Ok(store::scripts::versions(&db, id).await?)
    }

    /// Makes an earlier version of a job's script its task again, as a new version.
    pub async fn restore_script(
        &self,
        caller: &Caller,
        id: JobId,
        version: u32,
    ) -> Result<Job, OperationError> {
        let db = self.store.read().await?;
        let job = lookup::job(&db, caller, Right::EditScripts, id).await?;
        let versions = store::scripts::versions(&db, id).await?;
        drop(db);
        let Some(wanted) = versions.iter().find(|script| script.version == version) else {
            let error = match versions.last().zip(versions.first()) {
                Some((oldest, newest)) => InputError::out_of_range(oldest.version, newest.version),
                None => InputError::needs("task.script"),
            };
            return Err(error.at("version").into());
        };
        let script = ScriptDraft {
            language: wanted.language,
            source: wanted.source.clone(),
            note: format!("Back to version {version}"),
        };
        let mut draft = JobDraft::from(&job.spec);
        draft.task = TaskDraft {
            handler: String::new(),
            script: Some(script),
            http: None,
        };
        draft.if_revision = Some(job.revision);
        self.update(caller, id, &draft).await
    }

    /// Gives the nearest hundred jobs that a job is linked to, as far as the caller may see them.
    pub async fn graph(&self, caller: &Caller, id: JobId) -> Result<JobGraph, OperationError> {
        let db = self.store.read().await?;
        lookup::job(&db, caller, Right::View, id).await?;
        Ok(links::graph_around(&db, caller, id).await?)
    }

    /// Lists the periods and chains for which a join of all its parents waits, the oldest first.
    pub async fn waits(&self, caller: &Caller, id: JobId) -> Result<Vec<Wait>, OperationError> {
        let db = self.store.read().await?;
        let job = lookup::job(&db, caller, Right::View, id).await?;
        waits::of_job(&db, caller, &job, self.clock.now()).await
    }

    /// Says which runs of these parents would pair, or why a join of them would be refused.
    pub async fn pairing(
        &self,
        caller: &Caller,
        draft: &PairingDraft,
    ) -> Result<PairingView, OperationError> {
        let db = self.store.read().await?;
        pairing::preview(&db, caller, draft, self.clock.now()).await
    }

    /// Sets days against the jobs of [`Self::graph`].
    pub async fn grid(
        &self,
        caller: &Caller,
        id: JobId,
        query: &GridQuery,
    ) -> Result<Grid, OperationError> {
        let db = self.store.read().await?;
        lookup::job(&db, caller, Right::View, id).await?;
        grid::around(&db, caller, id, query, self.clock.now()).await
    }

    /// Gives, for each of `parents`, the jobs that its success starts and that the caller may see.
    pub async fn children(
        &self,
        caller: &Caller,
        parents: &BTreeSet<JobId>,
    ) -> Result<Children, OperationError> {
        let db = self.store.read().await?;
        Ok(links::children_of(&db, caller, parents).await?)
    }

    /// Replaces the job `id` or creates a job, and sets its children in the same edit. Making or
    /// breaking a link takes the right to edit the child.
    pub async fn save_with_children(
        &self,
        caller: &Caller,
        id: Option<JobId>,
        draft: &JobDraft,
        children: &BTreeSet<JobId>,
    ) -> Result<Job, OperationError> {
        self.save(caller, id, draft, Some(children)).await
    }

    async fn save(
        &self,
        caller: &Caller,
        id: Option<JobId>,
        draft: &JobDraft,
        children: Option<&BTreeSet<JobId>>,
    ) -> Result<Job, OperationError> {
        let save = Box::new(Save::new(id, draft, children)?);
        let edited = match id {
            Some(id) if self.path_of(id).await? != save.spec.path() => {
                self.rename(caller, JobEdit::Save(save)).await?
            }
            _ => self.queue.submit(caller, JobEdit::Save(save)).await?,
        };
        self.view_edited(caller, edited).await
    }

    async fn path_of(&self, id: JobId) -> store::Result<String> {
        let names = store::jobs::names(self.store.readers(), [id]).await?;
        Ok(store::jobs::path(&names, id))
    }

    /// A job's new name is written into the placeholders of any number of later jobs, so a rename
    /// shares its transaction with no other edit.
    async fn rename(&self, caller: &Caller, save: JobEdit) -> Result<EditedJob, OperationError> {
        let edit = self.edits.begin_large().await?;
        let edited = save.write(&edit, caller).await?;
        if edited.is_written {
            edit.commit_and_sync(edited.ids).await?;
        } else {
            edit.roll_back_and_sync(edited.ids).await?;
        }
        Ok(edited.job)
    }

    async fn set_enabled(
        &self,
        caller: &Caller,
        id: JobId,
        enabled: bool,
    ) -> Result<Job, OperationError> {
        let edited = self
            .queue
            .submit(caller, JobEdit::SetEnabled(id, enabled))
            .await?;
        self.view_edited(caller, edited).await
    }

    async fn view_edited(&self, caller: &Caller, edited: EditedJob) -> Result<Job, OperationError> {
        match edited.record {
            Some(job) => view_one(&self.store.read().await?, caller, *job).await,
            None => self.view_created(caller, edited.id).await,
        }
    }

    /// Like [`Self::get`], for a job that is too new to have a history.
    async fn view_created(&self, caller: &Caller, id: JobId) -> Result<Job, OperationError> {
        let created = pause(self.created.get(id)).await?;
        let (group, job) = created.ok_or(OperationError::NotFound(Subject::Job))?;
        caller.require(Right::View, group, Subject::Job)?;
        Ok(job)
    }
}

async fn view_one(
    db: &impl store::Db,
    caller: &Caller,
    job: JobRecord,
) -> Result<Job, OperationError> {
    let view = view_jobs(db, caller, vec![job], 1).await?.pop();
    view.ok_or(OperationError::NotFound(Subject::Job))
}
