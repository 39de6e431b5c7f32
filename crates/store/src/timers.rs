//! A job's timers as users list and count them, their tallies, and their removal.

use std::collections::HashMap;

use onbeat_model::{GroupId, JobId, Time, TimerState};
use onbeat_records::{GroupScope, Partitions, TimerTally, WorkOwner, WorkPage, WorkPlace};
use sea_orm::sea_query::{Expr, ExprTrait, Func};
use sea_orm::{
    ColumnTrait, EntityTrait, JoinType, Order, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    Select,
};

use crate::connection::Db;
use crate::error::Result;
use crate::sql::{as_i64, in_partitions, in_scope};
use crate::stored::millis;
use crate::tables::work::{Column, Entity};
use crate::tables::{job, timer_tally};
use crate::work::{self, unindexed_position, unindexed_state};

/// A prefix with at most this many keys is looked up by key. Any other is met often enough in the order of time.
const MAX_KEYS_SORTED: u64 = 20_000;

pub struct Filter {
    pub state: TimerState,
    pub prefix: Option<String>,
    pub from: WorkPlace,
    pub to: Option<Time>,
}

pub async fn list(db: &impl Db, job: JobId, filter: &Filter, limit: usize) -> Result<WorkPage> {
    let Filter {
        state,
        prefix,
        from,
        to,
    } = filter;
    let owner = WorkOwner::Timers(job);
    let to = to.map_or(i64::MAX, millis);
    let by_time = work::in_state(owner, state.as_str())
        .filter(work::from_place(db, from))
        .filter(Column::Position.lte(to));
    let Some(prefix) = prefix else {
        return work::read_page(db, by_time, limit).await;
    };
    let by_key = work::of_owner(owner)
        .filter(Column::WorkKey.between(prefix.clone(), format!("{prefix}{}", char::MAX)));
    let query = if count_up_to(db, by_key.clone(), MAX_KEYS_SORTED).await? < MAX_KEYS_SORTED {
        let is_later = unindexed_position().gt(from.position);
        let is_next = unindexed_position()
            .eq(from.position)
            .and(Column::WorkKey.gte(&*from.key));
        by_key
            .filter(unindexed_state().eq(state.as_str()))
            .filter(is_later.or(is_next))
            .filter(unindexed_position().lte(to))
            .order_by(unindexed_position(), Order::Asc)
            .order_by_asc(Column::WorkKey)
    } else {
        let start = Func::cust("SUBSTR").args([
            Expr::col(Column::WorkKey),
            Expr::Constant(1.into()),
            Expr::val(prefix.chars().count() as i32),
        ]);
        by_time.filter(Expr::from(start).eq(prefix))
    };
    work::read_page(db, query, limit).await
}

/// Counts the pending timers that are due after one time and up to another, but no more than `max`.
pub async fn count_due(
    db: &impl Db,
    job: JobId,
    after: Option<Time>,
    to: Option<Time>,
    max: u64,
) -> Result<u64> {
    let pending = work::in_state(WorkOwner::Timers(job), TimerState::Pending.as_str())
        .apply_if(after, |query, after| {
            query.filter(Column::Position.gt(millis(after)))
        })
        .apply_if(to, |query, to| {
            query.filter(Column::Position.lte(millis(to)))
        });
    count_up_to(db, pending, max).await
}

async fn count_up_to(db: &impl Db, query: Select<Entity>, max: u64) -> Result<u64> {
    let rows = query
        .select_only()
        .column(Column::Owner)
        .limit(max)
        .into_query();
    let count = sea_orm::sea_query::Query::select()
        .expr(Expr::col(Column::Owner).count())
        .from_subquery(rows, "counted")
        .take();
    let row = db.query_one(&count).await?;
    Ok(row
        .map(|row| row.try_get_by_index(0))
        .transpose()?
        .map_or(0, i64::unsigned_abs))
}

pub async fn next_at(db: &impl Db, job: JobId) -> Result<Option<Time>> {
    let pending = work::in_state(WorkOwner::Timers(job), TimerState::Pending.as_str());
    let first = work::read_page(db, pending, 0).await?.next;
    Ok(first.and_then(|place| Time::from_timestamp_millis(place.position)))
}

pub async fn tally(db: &impl Db, job: JobId) -> Result<TimerTally> {
    let row = timer_tally::Entity::find_by_id(job.0).one(db).await?;
    Ok(row.as_ref().map(to_tally).unwrap_or_default())
}

/// The tallies of the partitions' jobs that have pending timers.
pub async fn tallies(db: &impl Db, partitions: Partitions) -> Result<Vec<(JobId, TimerTally)>> {
    let rows = with_pending()
        .filter(in_partitions(partitions, timer_tally::Column::JobId))
        .order_by_asc(timer_tally::Column::JobId)
        .all(db)
        .await?;
    Ok(rows
        .iter()
        .map(|row| (JobId(row.job_id), to_tally(row)))
        .collect())
}

fn to_tally(row: &timer_tally::Model) -> TimerTally {
    TimerTally {
        pending: row.pending.unsigned_abs(),
        largest: row.largest.unsigned_abs(),
    }
}

fn with_pending() -> Select<timer_tally::Entity> {
    timer_tally::Entity::find().filter(timer_tally::Column::Pending.gt(0))
}

fn with_job(tallies: Select<timer_tally::Entity>) -> Select<timer_tally::Entity> {
    let job = timer_tally::Entity::belongs_to(job::Entity)
        .from(timer_tally::Column::JobId)
        .to(job::Column::Id);
    // A left join keeps a planner from beginning with the jobs, of which there may be a million.
    tallies.join(JoinType::LeftJoin, job.into()).select_only()
}

/// How many timers each group has pending. Those of deleted jobs do not count.
pub async fn pending_by_group(db: &impl Db) -> Result<HashMap<GroupId, u64>> {
    let pending = as_i64(
        db,
        Func::sum(Expr::col(timer_tally::Column::Pending)).into(),
    );
    let group = Expr::case(
        job::Column::NameKey.is_not_null(),
        job::Column::GroupId.into_expr(),
    );
    let rows: Vec<(Option<i64>, i64)> = with_job(with_pending())
        .expr_as(as_i64(db, group.into()), "group_number")
        .expr_as(pending, "timers")
        .group_by(Expr::col("group_number"))
        .into_tuple()
        .all(db)
        .await?;
    Ok(rows
        .into_iter()
        .filter_map(|(group, pending)| Some((GroupId(group? as i32), pending.unsigned_abs())))
        .collect())
}

/// The earliest time of a pending timer in each of the groups, among the jobs that are started.
pub async fn earliest_by_group(
    db: &impl Db,
    groups: &GroupScope,
) -> Result<HashMap<GroupId, Time>> {
    let first = Entity::find()
        .filter(Column::State.eq(TimerState::Pending.as_str()))
        .filter(
            Expr::col((Entity, Column::Owner))
                .equals((timer_tally::Entity, timer_tally::Column::JobId)),
        )
        .select_only()
        .expr(Func::min(Expr::col((Entity, Column::Position))));
    let rows: Vec<(i32, Option<i64>)> = with_job(with_pending())
        .filter(job::Column::NameKey.is_not_null())
        .filter(job::Column::Enabled.eq(true))
        .filter(in_scope(groups, job::Column::GroupId.into_expr()))
        .column(job::Column::GroupId)
        .expr_as(Expr::from(first.into_query()), "first_at")
        .into_tuple()
        .all(db)
        .await?;
    let mut earliest = HashMap::new();
    for (group, at) in rows {
        if let Some(at) = at.and_then(Time::from_timestamp_millis) {
            let known = earliest.entry(GroupId(group)).or_insert(at);
            *known = Ord::min(*known, at);
        }
    }
    Ok(earliest)
}

/// A job that has, or has had, timers.
pub struct TimerOwner {
    pub job: JobId,
    pub is_deleted: bool,
    /// The job's own retention, in milliseconds.
    pub retention: Option<i64>,
}

pub async fn owners(db: &impl Db) -> Result<Vec<TimerOwner>> {
    let rows: Vec<(i32, Option<String>, Option<i64>)> = with_job(timer_tally::Entity::find())
        .column(timer_tally::Column::JobId)
        .column(job::Column::NameKey)
        .column(job::Column::Retention)
        .into_tuple()
        .all(db)
        .await?;
    let owner = |(job, name_key, retention): (i32, Option<String>, _)| TimerOwner {
        job: JobId(job),
        is_deleted: name_key.is_none(),
        retention,
    };
    Ok(rows.into_iter().map(owner).collect())
}

/// Removes a bounded number of the job's timers that ended before a time. Gives `false` once none is left.
pub async fn delete_some_ended(db: &impl Db, job: JobId, before: Time) -> Result<bool> {
    let owner = WorkOwner::Timers(job);
    for state in [
        TimerState::Fired,
        TimerState::Cancelled,
        TimerState::Expired,
    ] {
        let old = work::in_state(owner, state.as_str()).filter(Column::Position.lt(millis(before)));
        // The engine may set a key anew between the two statements.
        let is_still_old = unindexed_state()
            .eq(state.as_str())
            .and(unindexed_position().lt(millis(before)));
        if work::delete_some(db, owner, old, is_still_old).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Removes a bounded number of a deleted job's timers and, with the last, its tally. Gives `false` once nothing is left.
pub async fn delete_some_of_deleted(db: &impl Db, job: JobId) -> Result<bool> {
    let owner = WorkOwner::Timers(job);
    let had_rows = work::delete_some(
        db,
        owner,
        work::of_owner(owner).order_by_asc(Column::WorkKey),
        Expr::value(true),
    )
    .await?;
    if !had_rows {
        timer_tally::Entity::delete_by_id(job.0).exec(db).await?;
    }
    Ok(had_rows)
}
