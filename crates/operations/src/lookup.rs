//! Finds what a request names, and checks the caller's right to it. What a caller may not see is
//! reported as missing.

use onbeat_model::Tag;
use onbeat_model::{
    Calendar, Conflict, FieldError, GroupId, InputError, JobId, OperationError, Right, RunId,
    Schedule, Subject,
};
use onbeat_records::{GroupRecord, GroupScope, JobRecord, RunRecord};
use onbeat_store::{self as store, Db};

use crate::caller::Caller;

/// An error names at most this many of the jobs that prevent a deletion.
pub(crate) const MAX_JOBS_NAMED: usize = 10;
/// This stands in an error for the path of a job that the caller may not see.
pub(crate) const HIDDEN_PATH: &str = "…";

pub(crate) async fn job(
    db: &impl Db,
    caller: &Caller,
    right: Right,
    id: JobId,
) -> Result<JobRecord, OperationError> {
    let job = job_even_if_deleted(db, caller, right, id).await?;
    if job.deleted {
        return Err(OperationError::NotFound(Subject::Job));
    }
    Ok(job)
}

pub(crate) async fn job_even_if_deleted(
    db: &impl Db,
    caller: &Caller,
    right: Right,
    id: JobId,
) -> Result<JobRecord, OperationError> {
    let job = store::jobs::get(db, id)
        .await?
        .ok_or(OperationError::NotFound(Subject::Job))?;
    caller.require(right, job.group, Subject::Job)?;
    Ok(job)
}

/// Gives the groups that a job is in or has left, as far as the caller has `right` in them. It fails
/// if there is none.
pub(crate) async fn groups_of_job(
    db: &impl Db,
    caller: &Caller,
    right: Right,
    job: &JobRecord,
) -> Result<Vec<GroupId>, OperationError> {
    let mut groups = store::moves::groups_of(db, job.id).await?;
    groups.retain(|group| *group != job.group);
    groups.push(job.group);
    groups.retain(|group| caller.may(right, *group));
    if groups.is_empty() {
        caller.require(right, job.group, Subject::Job)?;
    }
    Ok(groups)
}

/// Gives each job's `group/name`, or [`HIDDEN_PATH`].
pub(crate) async fn job_paths(
    db: &impl Db,
    caller: &Caller,
    ids: &[JobId],
) -> store::Result<Vec<String>> {
    let names = store::jobs::names(db, ids.to_vec()).await?;
    let groups = store::groups::all(db).await?;
    let may_see = |name: &str| {
        groups
            .iter()
            .any(|group| group.name == name && caller.may(Right::View, group.id))
    };
    let path = |id: &JobId| {
        if names.get(id).is_some_and(|(group, _)| may_see(group)) {
            store::jobs::path(&names, *id)
        } else {
            HIDDEN_PATH.to_owned()
        }
    };
    Ok(ids.iter().map(path).collect())
}

/// The rights to a run are those in the group in which it ran, even if its job has moved since.
pub(crate) async fn run(
    db: &impl Db,
    caller: &Caller,
    right: Right,
    id: RunId,
) -> Result<RunRecord, OperationError> {
    let run = store::runs::get(db, id)
        .await?
        .ok_or(OperationError::NotFound(Subject::Run))?;
    caller.require(right, run.group, Subject::Run)?;
    Ok(run)
}

/// Finds the group that the request's `field` names.
pub(crate) async fn group_named(
    db: &impl Db,
    caller: &Caller,
    name: &str,
    field: &str,
) -> Result<GroupRecord, OperationError> {
    match store::groups::by_name(db, name).await? {
        Some(group) if caller.may(Right::View, group.id) => Ok(group),
        _ => Err(unknown(Subject::Group, name, field).into()),
    }
}

/// Gives the groups that a list covers: the one that its filter names, or else all that the caller
/// may see.
pub(crate) async fn group_scope(
    db: &impl Db,
    caller: &Caller,
    name: Option<&str>,
) -> Result<GroupScope, OperationError> {
    let Some(name) = name.filter(|name| !name.trim().is_empty()) else {
        return Ok(caller.visible_groups());
    };
    let group = group_named(db, caller, name, "group").await?;
    Ok(GroupScope(Some(vec![group.id])))
}

/// Anyone may read a calendar, so no right is checked.
pub(crate) async fn calendar_of(
    db: &impl Db,
    schedule: &Schedule,
) -> Result<Option<Calendar>, OperationError> {
    let Some(name) = &schedule.calendar else {
        return Ok(None);
    };
    match store::calendars::get(db, name).await? {
        Some(calendar) => Ok(Some(calendar)),
        None => Err(unknown(Subject::Calendar, name, "calendar").into()),
    }
}

/// The error for a `field` that names something which does not exist.
pub(crate) fn unknown(subject: Subject, name: &str, field: &str) -> FieldError {
    let name = name.to_owned();
    InputError::Unknown { subject, name }.at(field)
}

/// Refuses the deletion of a group, a calendar or a channel if any `jobs` still use it.
pub(crate) fn require_unused(jobs: &[JobRecord]) -> Result<(), Conflict> {
    if jobs.is_empty() {
        return Ok(());
    }
    let named = jobs.iter().take(MAX_JOBS_NAMED);
    Err(Conflict::InUse {
        jobs: named.map(|job| job.spec.path()).collect(),
    })
}

/// Gives a typed tag as it is stored, and up to `limit` of the groups' jobs that have it. A tag that none has is refused,
/// since it is most likely mistyped.
pub(crate) async fn tagged_jobs(
    db: &impl Db,
    groups: &GroupScope,
    typed: &str,
    limit: usize,
) -> Result<(String, Vec<JobId>), OperationError> {
    let tag = Tag::validate(typed).map_err(|error| error.at("tag"))?;
    let jobs = store::job_lists::tagged(db, groups, &tag, limit as u64).await?;
    if jobs.is_empty() {
        return Err(unknown(Subject::Tag, &tag, "tag").into());
    }
    Ok((tag, jobs))
}

/// Finds the jobs whose name has this part. A blank part narrows nothing, and gives `None`.
pub(crate) async fn jobs_named_like(
    db: &impl Db,
    groups: &GroupScope,
    part: &str,
) -> Result<Option<Vec<JobId>>, OperationError> {
    const MAX_MATCHES: usize = 200;

    if onbeat_model::name_key(part).is_empty() {
        return Ok(None);
    }
    let jobs = store::job_lists::named_like(db, groups, part, MAX_MATCHES as u64 + 1).await?;
    if jobs.len() > MAX_MATCHES {
        return Err(InputError::TooManyMatches { max: MAX_MATCHES }
            .at("job_name")
            .into());
    }
    Ok(Some(jobs))
}
