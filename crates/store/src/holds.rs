//! Holds, and what waits under them.

use std::collections::BTreeMap;

use onbeat_model::{HoldId, JobId, RunState, Time};
use onbeat_records::{GroupScope, HoldRecord};
use sea_orm::ActiveValue::{NotSet, Set};
use sea_orm::sea_query::ExprTrait;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};

use crate::connection::Db;
use crate::error::Result;
use crate::reading::{decode_all, decode_one};
use crate::stored::{Decoded, decode, encode, millis, to_time};
use crate::tables::{cursor, hold, run};
use crate::{bulk, jobs, runs};

/// Lists all holds, including those that have ended, the oldest first.
pub async fn all(db: &impl Db) -> Result<Vec<HoldRecord>> {
    let rows = hold::Entity::find()
        .order_by_asc(hold::Column::Id)
        .all(db)
        .await?;
    decode_all(db, &rows, from_row)
}

/// Lists the holds that are in force or still to come, the oldest first.
pub async fn lasting_past(db: &impl Db, now: Time) -> Result<Vec<HoldRecord>> {
    let lasts = hold::Column::EndsAt
        .is_null()
        .or(hold::Column::EndsAt.gt(millis(now)));
    let rows = hold::Entity::find()
        .filter(lasts)
        .order_by_asc(hold::Column::Id)
        .all(db)
        .await?;
    decode_all(db, &rows, from_row)
}

pub async fn get(db: &impl Db, id: HoldId) -> Result<Option<HoldRecord>> {
    decode_one(db, hold::Entity::find_by_id(id.0).one(db).await?, from_row)
}

/// Inserts a hold, and sets its id.
pub async fn insert(db: &impl Db, record: &mut HoldRecord) -> Result<()> {
    let hold::Model {
        id: _,
        ends_at,
        facts,
    } = to_row(record);
    let row = hold::ActiveModel {
        id: NotSet,
        ends_at: Set(ends_at),
        facts: Set(facts),
    };
    record.id = HoldId(hold::Entity::insert(row).exec(db).await?.last_insert_id);
    Ok(())
}

pub async fn update(db: &impl Db, record: &HoldRecord) -> Result<()> {
    let changeable = [hold::Column::EndsAt, hold::Column::Facts];
    bulk::upsert::<hold::Entity>(db, vec![to_row(record)], &changeable).await
}

pub async fn delete_ended(db: &impl Db, before: Time) -> Result<()> {
    let ended = hold::Column::EndsAt.lt(millis(before));
    hold::Entity::delete_many().filter(ended).exec(db).await?;
    Ok(())
}

/// Finds up to `limit` of the groups' jobs whose cursor is not ahead of `now`, each with its first unrecorded time.
pub async fn overdue_jobs(
    db: &impl Db,
    groups: &GroupScope,
    only: Option<JobId>,
    tag: Option<&str>,
    now: Time,
    limit: u64,
) -> Result<BTreeMap<JobId, Time>> {
    let started = jobs::ids_among(groups, true)
        .and_where_option(tag.map(crate::job_lists::has_tag))
        .take();
    let rows = cursor::Entity::find()
        .filter(cursor::Column::NextAt.lte(millis(now)))
        .filter(cursor::Column::JobId.in_subquery(started))
        .apply_if(only, |rows, job| {
            rows.filter(cursor::Column::JobId.eq(job.0))
        })
        .order_by_asc(cursor::Column::JobId)
        .limit(limit)
        .all(db)
        .await?;
    let first_time =
        |row: &cursor::Model| Ok((JobId(row.job_id), to_time(row.next_at.unwrap_or_default())?));
    Ok(decode_all(db, &rows, first_time)?.into_iter().collect())
}

/// Counts the queued runs of each of the groups' jobs, apart from those that are written ahead of their time.
pub async fn queued_runs(
    db: &impl Db,
    groups: &GroupScope,
    now: Time,
) -> Result<BTreeMap<JobId, u64>> {
    let counts: Vec<(i32, i64)> = runs::in_state(groups, RunState::Queued)
        .filter(
            run::Column::Slot
                .is_null()
                .or(run::Column::ScheduledAt.lte(millis(now))),
        )
        .select_only()
        .column(run::Column::JobId)
        .column_as(run::Column::Id.count(), "runs")
        .group_by(run::Column::JobId)
        .into_tuple()
        .all(db)
        .await?;
    Ok(counts
        .into_iter()
        .map(|(job, runs)| (JobId(job), runs.unsigned_abs()))
        .collect())
}

fn to_row(record: &HoldRecord) -> hold::Model {
    hold::Model {
        id: record.id.0,
        ends_at: record.end().map(millis),
        facts: encode(record),
    }
}

fn from_row(row: &hold::Model) -> Decoded<HoldRecord> {
    Ok(HoldRecord {
        id: HoldId(row.id),
        ..decode("facts", &row.facts)?
    })
}
