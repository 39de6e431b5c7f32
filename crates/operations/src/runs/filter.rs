//! Turns the filter of a request for runs into the store's, within the caller's rights.

use onbeat_model::{OperationError, RunFilter, RunId, Tag, Zone};
use onbeat_store::run_lists::{Filter, Tagged};
use onbeat_store::{self as store, Db};

use crate::caller::Caller;
use crate::lookup;

pub(super) async fn resolve(
    db: &impl Db,
    caller: &Caller,
    filter: &RunFilter,
) -> Result<Filter, OperationError> {
    let job = match filter.job {
        Some(job) => store::jobs::get(db, job).await?,
        None => None,
    };
    let schedule = job.and_then(|job| job.spec.schedule);
    let (from, to) = filter.range(schedule.map_or(Zone::UTC, |schedule| schedule.zone))?;
    let groups = lookup::group_scope(db, caller, filter.group.as_deref()).await?;
    let among_jobs = match &filter.job_name {
        Some(part) => lookup::jobs_named_like(db, &groups, part).await?,
        None => None,
    };
    let resolved = Filter {
        groups,
        job: filter.job,
        among_jobs,
        tagged: None,
        by: filter.by.unwrap_or_default(),
        state: filter.state,
        chain: filter.chain,
        from,
        to,
        before: filter.cursor.map(RunId),
    };
    let Some(tag) = filter.tag.as_deref().filter(|tag| !tag.trim().is_empty()) else {
        return Ok(resolved);
    };
    let tag = Tag::validate(tag).map_err(|error| error.at("tag"))?;
    let groups = caller.visible_groups();
    Ok(resolved.with_tag(db, Tagged { tag, groups }).await?)
}
