//! The audit log: how an operation makes an entry, and who may read the entries.

use onbeat_model::{Action, AuditEvent, AuditFilter, GroupId, JobId, OperationError, Page, Time};
use onbeat_records::{AuditEntry, GroupRecord, JobRecord};
use onbeat_store::jobs::JobLabel;
use onbeat_store::{self as store, Db, Store};
use serde_json::Value;

use crate::caller::Caller;

const MAX_AUDITED_PARAMS: usize = 1000;

pub struct AuditLog {
    pub(crate) store: Store,
}

impl AuditLog {
    /// Lists the newest events first. An administrator sees all of them, and anyone else those of
    /// their groups.
    pub async fn list(
        &self,
        caller: &Caller,
        filter: &AuditFilter,
    ) -> Result<Page<AuditEvent>, OperationError> {
        let size = filter.page_size()?;
        let scope = (!caller.is_admin()).then(|| caller.visible_groups());
        let range = filter.range()?;
        let limit = u64::from(size) + 1;
        let events =
            store::audit::list(self.store.readers(), scope.as_ref(), filter, range, limit).await?;
        Ok(Page::cut(events, size, |event| event.id))
    }
}

/// Makes an entry that belongs to no group, so that only administrators see it.
pub(crate) fn entry(at: Time, caller: &Caller, action: Action, subject: &str) -> AuditEntry {
    AuditEntry::new(
        at,
        caller.name(),
        caller.door,
        caller.origin,
        action,
        subject,
    )
}

pub(crate) fn group_entry(
    at: Time,
    caller: &Caller,
    action: Action,
    group: &GroupRecord,
) -> AuditEntry {
    AuditEntry {
        group: Some(group.id),
        ..entry(at, caller, action, &group.name)
    }
}

pub(crate) fn job_entry(at: Time, caller: &Caller, action: Action, job: &JobRecord) -> AuditEntry {
    AuditEntry {
        group: Some(job.group),
        job: Some(job.id),
        ..entry(at, caller, action, &job.spec.path())
    }
}

/// Like [`job_entry`], for a job whose settings have not been read.
pub(crate) fn labelled_job_entry(
    at: Time,
    caller: &Caller,
    action: Action,
    id: JobId,
    job: &JobLabel,
) -> AuditEntry {
    let subject = format!("{}/{}", job.group_name, job.name);
    AuditEntry {
        group: Some(job.group),
        job: Some(id),
        ..entry(at, caller, action, &subject)
    }
}

/// Makes an entry about a job for a group that it is in or has left, under the name that the group
/// knows.
pub(crate) async fn job_entry_in(
    db: &impl Db,
    at: Time,
    caller: &Caller,
    action: Action,
    (job, group): (JobId, GroupId),
) -> store::Result<AuditEntry> {
    let mut names = store::moves::names(db, [(job, group)]).await?;
    let known_as = names.remove(&(job, group)).unwrap_or_default();
    let subject = format!("{}/{}", known_as.group, known_as.name);
    Ok(AuditEntry {
        group: Some(group),
        job: Some(job),
        ..entry(at, caller, action, &subject)
    })
}

/// Cuts the `params` of a request for a run. The run has them whole, and its entry outlasts it by far.
pub(crate) fn with_short_params(mut request: Value) -> Value {
    if let Some(Value::String(params)) = request.get_mut("params") {
        AuditEvent::cut_params(params, MAX_AUDITED_PARAMS);
    }
    request
}

/// Stores an entry that goes with no other write, in a transaction of its own.
pub(crate) async fn record(store: &Store, entry: AuditEntry) -> Result<(), OperationError> {
    let db = store.write().await?;
    store::audit::add(&db, entry).await?;
    Ok(store::commit(db).await?)
}
