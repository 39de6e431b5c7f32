//! Removes deleted jobs for good, with their scripts and all else that is kept by job, once nothing refers to them.

use crate::tables::timer_tally;
use onbeat_model::{JobId, Time};
use sea_orm::{ColumnTrait, EntityTrait, Order, QueryFilter, QuerySelect, Select};

use crate::bulk;
use crate::connection::Db;
use crate::error::Result;
use crate::reading::decode_one;
use crate::run_lists::{Segments, first_rows};
use crate::sql::page_after;
use crate::stored::{millis, parse_word};
use crate::tables::{
    alarm, arrival, cursor, earlier_task, former_retention, imported, job, job_failure,
    job_success, run, script_version, silence, spent_key,
};

/// The key under which imports find the highest id that has been removed. Only an import chooses ids. Every
/// database's own counter is past them anyway.
const HIGHEST_REMOVED: (&str, &str) = ("removed_job", "highest");

/// Lists the next jobs after `after` that were deleted before a time, and to which nothing refers. The second value
/// is where the search goes on, and `None` at its end.
pub async fn unused(
    db: &impl Db,
    after: JobId,
    before: Time,
) -> Result<(Vec<JobId>, Option<JobId>)> {
    let ids: Vec<i32> = page_after(&deleted_before(before), job::Column::Id, after)
        .into_tuple()
        .all(db)
        .await?;
    let segments = Segments::read(db).await?;
    let mut unused = Vec::new();
    for id in &ids {
        if !is_in_use(db, &segments, JobId(*id)).await? {
            unused.push(JobId(*id));
        }
    }
    Ok((unused, ids.last().copied().map(JobId)))
}

/// Removes a job that [`unused`] has listed, unless an import has brought it back since. The transaction must hold the
/// edit lock.
pub async fn remove(db: &impl Db, job: JobId, before: Time) -> Result<()> {
    let still_deleted = deleted_before(before).filter(job::Column::Id.eq(job.0));
    if still_deleted.into_tuple::<i32>().one(db).await?.is_none() {
        return Ok(());
    }
    let id = || vec![i64::from(job.0)];
    bulk::delete::<script_version::Entity>(db, script_version::Column::JobId, id()).await?;
    bulk::delete::<earlier_task::Entity>(db, earlier_task::Column::JobId, id()).await?;
    bulk::delete::<former_retention::Entity>(db, former_retention::Column::JobId, id()).await?;
    bulk::delete::<spent_key::Entity>(db, spent_key::Column::JobId, id()).await?;
    bulk::delete::<cursor::Entity>(db, cursor::Column::JobId, id()).await?;
    bulk::delete::<arrival::Entity>(db, arrival::Column::ChildId, id()).await?;
    bulk::delete::<job_success::Entity>(db, job_success::Column::JobId, id()).await?;
    bulk::delete::<job_failure::Entity>(db, job_failure::Column::JobId, id()).await?;
    bulk::delete::<job::Entity>(db, job::Column::Id, id()).await?;

    let (kind, origin) = HIGHEST_REMOVED;
    let highest = imported::Model {
        kind: kind.to_owned(),
        origin: origin.to_owned(),
        facts: highest_removed_id(db).await?.max(job.0).to_string(),
    };
    bulk::upsert::<imported::Entity>(db, [highest], &[imported::Column::Facts]).await
}

/// Gives an id that no removed job exceeds, or zero.
pub async fn highest_removed_id(db: &impl Db) -> Result<i32> {
    let (kind, origin) = HIGHEST_REMOVED;
    let row = imported::Entity::find_by_id((kind.to_owned(), origin.to_owned()))
        .one(db)
        .await?;
    Ok(decode_one(db, row, |row| parse_word("facts", &row.facts))?.unwrap_or(0))
}

fn deleted_before(time: Time) -> Select<job::Entity> {
    job::Entity::find()
        .filter(job::Column::NameKey.is_null())
        .filter(job::Column::UpdatedAt.lt(millis(time)))
        .select_only()
        .column(job::Column::Id)
}

async fn is_in_use(db: &impl Db, segments: &Segments, job: JobId) -> Result<bool> {
    let runs = run::Entity::find().select_only().column(run::Column::Id);
    let runs: Vec<i64> = first_rows(db, segments.of_job(job, runs, Order::Asc), 1).await?;
    let alarms = alarm::Entity::find().filter(alarm::Column::JobId.eq(job.0));
    let silences = silence::Entity::find().filter(silence::Column::JobId.eq(job.0));
    Ok(!runs.is_empty()
        || alarms.one(db).await?.is_some()
        || silences.one(db).await?.is_some()
        || timer_tally::Entity::find_by_id(job.0)
            .one(db)
            .await?
            .is_some()
        || has_unrecorded_times(db, job).await?)
}

/// A job that had a schedule is owed its last times until an engine has brought its cursor to the deletion.
async fn has_unrecorded_times(db: &impl Db, job: JobId) -> Result<bool> {
    let revision: Option<i64> = job::Entity::find_by_id(job.0)
        .filter(job::Column::EarlierSchedules.is_not_null())
        .select_only()
        .column(job::Column::Revision)
        .into_tuple()
        .one(db)
        .await?;
    let Some(revision) = revision else {
        return Ok(false);
    };
    let cursor = cursor::Entity::find_by_id(job.0).one(db).await?;
    Ok(cursor.is_none_or(|cursor| cursor.revision != revision))
}
