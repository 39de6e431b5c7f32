//! One request's change to a job, and all that is checked and written for it.

use onbeat_model::DeleteOptions;
use std::collections::BTreeSet;

use onbeat_model::{Conflict, JobDraft, JobId, JobSpec, OperationError, Right};
use onbeat_records::{ChangedIds, JobRecord};
use onbeat_store as store;

use super::name_cache::NameCache;
use super::placeholders::{self, FormerPaths};
use super::write::{JobWriter, SaveOptions, WrittenJob};
use super::{links, rules};
use crate::caller::Caller;
use crate::edit::Edit;
use crate::lookup;

pub(super) enum JobEdit {
    Save(Box<Save>),
    SetEnabled(JobId, bool),
    Delete(JobId, DeleteOptions),
}

/// Replaces the job `id`, or creates a job.
pub(super) struct Save {
    id: Option<JobId>,
    pub spec: JobSpec,
    pub options: SaveOptions,
    /// Without this, a job that exists stays started or stopped.
    enabled: Option<bool>,
    /// Without these, the job keeps the children that it has.
    children: Option<BTreeSet<JobId>>,
}

pub(super) struct EditedJob {
    pub id: JobId,
    /// The job as this edit left it, since another may change it before the reply. It is absent after a simple
    /// creation, whose id nobody else has yet, and after a deletion.
    pub record: Option<Box<JobRecord>>,
}

/// What an edit has done, before its commit.
pub(super) struct Edited {
    pub job: EditedJob,
    pub ids: ChangedIds,
    /// Nothing is written for a job that is already as it was asked to be.
    pub is_written: bool,
}

impl Save {
    pub fn new(
        id: Option<JobId>,
        draft: &JobDraft,
        children: Option<&BTreeSet<JobId>>,
    ) -> Result<Self, OperationError> {
        Ok(Self {
            id,
            spec: draft.validate()?,
            options: draft.into(),
            enabled: draft.enabled,
            children: children
                .filter(|children| id.is_some() || !children.is_empty())
                .cloned(),
        })
    }

    /// Whether this creates a job that can be checked in full before it has an id. A link needs the id, and so do the
    /// times of a schedule with a spread.
    pub fn is_simple_creation(&self) -> bool {
        let spread = self
            .spec
            .schedule
            .as_ref()
            .and_then(|schedule| schedule.spread);
        self.id.is_none()
            && self.children.is_none()
            && self.spec.after.is_empty()
            && spread.is_none()
    }

    async fn write(self, edit: &Edit, caller: &Caller) -> Result<Edited, OperationError> {
        let Self {
            id,
            mut spec,
            options,
            enabled,
            children,
        } = self;
        let mut writer = JobWriter::new(edit, caller);
        let (mut saved, written) = match id {
            Some(id) => {
                let old = lookup::job(&edit.db, caller, Right::Edit, id).await?;
                spec.enabled = enabled.unwrap_or(old.spec.enabled);
                let updated = writer.update(&old, spec, options).await?;
                (
                    updated.as_ref().map_or(old, |updated| updated.job.clone()),
                    updated,
                )
            }
            None => {
                let created = writer.create(spec, options).await?;
                (created.job.clone(), Some(created))
            }
        };
        let mut written = Vec::from_iter(written);
        if let Some(children) = children {
            written.extend(
                links::set_children(&edit.db, &mut writer, caller, &saved, &children).await?,
            );
            // The job is read again, because it may have become its own child.
            saved = lookup::job(&edit.db, caller, Right::View, saved.id).await?;
        }
        finish(edit, caller, &saved, written).await
    }
}

impl JobEdit {
    /// After an error, some of the change may have been written.
    pub async fn write(self, edit: &Edit, caller: &Caller) -> Result<Edited, OperationError> {
        match self {
            Self::Save(save) => save.write(edit, caller).await,
            Self::SetEnabled(id, enabled) => set_enabled(edit, caller, id, enabled).await,
            Self::Delete(id, options) => delete(edit, caller, id, options).await,
        }
    }
}

async fn set_enabled(
    edit: &Edit,
    caller: &Caller,
    id: JobId,
    enabled: bool,
) -> Result<Edited, OperationError> {
    let old = lookup::job(&edit.db, caller, Right::Operate, id).await?;
    let written = JobWriter::new(edit, caller)
        .set_enabled(&old, enabled)
        .await?;
    let saved = written.as_ref().map_or(old, |written| written.job.clone());
    finish(edit, caller, &saved, Vec::from_iter(written)).await
}

async fn delete(
    edit: &Edit,
    caller: &Caller,
    id: JobId,
    options: DeleteOptions,
) -> Result<Edited, OperationError> {
    let old = lookup::job(&edit.db, caller, Right::Edit, id).await?;
    let children = store::jobs::children(&edit.db, id).await?;
    if !children.is_empty() {
        let jobs = lookup::job_paths(&edit.db, caller, &children).await?;
        return Err(Conflict::Awaited { jobs }.into());
    }
    let count = store::timers::tally(&edit.db, id).await?.pending;
    if count > 0 && !options.discard_timers {
        return Err(Conflict::TimersPending { count }.into());
    }
    let (job, entry) = JobWriter::new(edit, caller).delete(old).await?;
    edit.audit(entry).await?;
    Ok(Edited {
        job: EditedJob { id, record: None },
        ids: ChangedIds::of_job(&job),
        is_written: true,
    })
}

/// Checks and audits the jobs that were `written`, if any. `saved` is the job that the request is
/// about, as the edit leaves it.
async fn finish(
    edit: &Edit,
    caller: &Caller,
    saved: &JobRecord,
    written: Vec<WrittenJob>,
) -> Result<Edited, OperationError> {
    let mut ids = ChangedIds::of_job(saved);
    let is_written = !written.is_empty();
    if is_written {
        rules::check_no_cycle(&edit.db, caller, saved).await?;
    }
    let mut former_paths = FormerPaths::new();
    for written in written {
        if written.is_retimed {
            rules::check_fires(&edit.db, &mut NameCache::default(), &written.job).await?;
        }
        store::audit::add_many(&edit.db, written.entries).await?;
        former_paths.extend(written.former_path.map(|path| (written.job.id, path)));
        ids.add(ChangedIds::of_job(&written.job));
    }
    ids.add(placeholders::follow_renames(edit, caller, &former_paths).await?);
    let record = store::jobs::get(&edit.db, saved.id).await?.map(Box::new);
    Ok(Edited {
        job: EditedJob {
            id: saved.id,
            record,
        },
        ids,
        is_written,
    })
}
