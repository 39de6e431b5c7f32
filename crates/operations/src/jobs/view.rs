//! Jobs as users see them, with their next time and their recent runs.

use std::collections::HashMap;

use onbeat_model::{GroupId, Job, JobId};
use onbeat_records::JobRecord;
use onbeat_store::run_lists::{self, Segments};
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
    let segments = Segments::read(db).await?;
    let visible = caller.visible_groups();
    let mut jobs = Vec::new();
    for job in records {
        let next_at = next_times.get(&job.id).copied();
        let recent = run_lists::last_ended(db, &segments, job.id, &visible, recent_runs).await?;
        jobs.push(job.view(next_at, recent));
    }
    Ok(jobs)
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
