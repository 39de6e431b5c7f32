//! Jobs as users see them, with their next time and their recent runs.

use std::collections::HashMap;

use onbeat_model::{GroupId, Job, JobId};
use onbeat_records::JobRecord;
use onbeat_store::{self as store, Db, Store};

use crate::caller::Caller;

pub(super) async fn view_jobs(
    db: &impl Db,
    caller: &Caller,
    records: Vec<JobRecord>,
    recent_runs: u32,
) -> store::Result<Vec<Job>> {
    let ids: Vec<_> = records.iter().map(|job| job.id).collect();
    let next_times = store::jobs::next_times(db, &ids).await?;
    let visible = caller.visible_groups();
    let mut last_runs = store::run_lists::last_ended(db, &ids, &visible, recent_runs).await?;
    let view = |job: JobRecord| {
        let next_at = next_times.get(&job.id).copied();
        let recent = last_runs.remove(&job.id).unwrap_or_default();
        job.view(next_at, recent)
    };
    Ok(records.into_iter().map(view).collect())
}

/// Reads those of the jobs that exist, each with its group, and leaves out their recent runs.
pub(super) async fn view_without_runs(
    store: Store,
    ids: Vec<JobId>,
) -> store::Result<HashMap<JobId, (GroupId, Job)>> {
    let db = store.read().await?;
    let next_times = store::jobs::next_times(&db, &ids).await?;
    let jobs = store::jobs::get_many(&db, ids).await?;
    let view = |job: JobRecord| {
        let next_at = next_times.get(&job.id).copied();
        (job.id, (job.group, job.view(next_at, Vec::new())))
    };
    Ok(jobs
        .into_iter()
        .filter(|job| !job.deleted)
        .map(view)
        .collect())
}
