//! The queries that timers and items share: by key, and in the order in which they are taken.

use onbeat_model::TimerState;
use onbeat_records::{Batch, WorkOwner, WorkPage, WorkPlace, WorkQuery, WorkRecord};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, DbBackend, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select, Statement,
};

use crate::connection::{Db, Strict};
use crate::error::Result;
use crate::reading::decode_all;
use crate::sql::{CHUNK, padded};
use crate::tables::timer_tally;
use crate::tables::work::{Column, Entity, Model};
use crate::work_rows::{from_row, owner_number, to_row};
use crate::{bulk, items};

/// The rows of a batch's timers and items, and of their tallies.
pub(crate) struct WorkRows {
    work: Vec<Model>,
    tallies: Vec<timer_tally::Model>,
}

impl WorkRows {
    pub fn of(batch: &Batch) -> Self {
        let mut work = Vec::from_iter(batch.work.values().map(|change| to_row(&change.record)));
        // New rows then lie in the order in which they will be taken.
        work.sort_by_key(|row| (row.owner, row.position));
        let tallies = batch
            .timer_tallies
            .iter()
            .map(|(job, tally)| timer_tally::Model {
                job_id: job.0,
                pending: tally.pending.cast_signed(),
                largest: tally.largest.cast_signed(),
            });
        Self {
            work,
            tallies: tallies.collect(),
        }
    }

    pub async fn write(self, db: &impl Db) -> Result<()> {
        let changeable = [
            Column::State,
            Column::Position,
            Column::AttemptId,
            Column::Params,
            Column::Facts,
        ];
        bulk::upsert::<Entity>(db, self.work, &changeable).await?;
        let changeable = [timer_tally::Column::Pending, timer_tally::Column::Largest];
        bulk::upsert::<timer_tally::Entity>(db, self.tallies, &changeable).await
    }
}

/// PostgreSQL's statistics do not know an owner that has just gained a million rows. Given a list of keys, it would read all
/// of those rows and compare each with the list.
const ONE_LOOKUP_FOR_EACH_KEY: &str = "SELECT found.* FROM json_array_elements_text($2::text::json) AS wanted (work_key), \
    LATERAL (SELECT * FROM keyed_work WHERE owner = $1 AND work_key = wanted.work_key LIMIT 1) AS found";

/// Finds those of the keys that have a record. It fails if one cannot be read.
pub async fn by_keys(db: &impl Db, owner: WorkOwner, keys: &[&str]) -> Result<Vec<WorkRecord>> {
    let mut records = Vec::new();
    for keys in keys.chunks(CHUNK) {
        let rows = if db.get_database_backend() == DbBackend::Postgres {
            let values = [
                owner_number(owner).into(),
                serde_json::Value::from(keys).to_string().into(),
            ];
            let statement = Statement::from_sql_and_values(
                DbBackend::Postgres,
                ONE_LOOKUP_FOR_EACH_KEY,
                values,
            );
            Entity::find().from_raw_sql(statement).all(db).await?
        } else {
            of_owner(owner)
                .filter(Column::WorkKey.is_in(padded(keys.iter().copied())))
                .all(db)
                .await?
        };
        records.extend(decode_all(&Strict(db), &rows, from_row)?);
    }
    Ok(records)
}

/// Reads a page for the engine.
pub async fn page(db: &impl Db, query: &WorkQuery) -> Result<WorkPage> {
    match query {
        WorkQuery::Pending {
            owner,
            from,
            until,
            limit,
        } => {
            let pending = || in_state(*owner, TimerState::Pending.as_str());
            let within = pending()
                .filter(from_place(db, from))
                .filter(Column::Position.lte(*until));
            let mut page = read_page(db, within, *limit).await?;
            if page.next.is_none() && *until < i64::MAX {
                page.next = read_page(db, pending().filter(Column::Position.gt(*until)), 0)
                    .await?
                    .next;
            }
            Ok(page)
        }
        WorkQuery::Unfinished { run, from, limit } => {
            items::page(db, *run, &items::UNFINISHED, *from, *limit).await
        }
    }
}

/// Reads the first rows of an ordered query. Those that cannot be read are left out.
pub(crate) async fn read_page(
    db: &impl Db,
    query: Select<Entity>,
    limit: usize,
) -> Result<WorkPage> {
    let mut rows = query.limit(limit as u64 + 1).all(db).await?;
    let is_beyond = rows.len() > limit;
    let next = rows.pop_if(|_| is_beyond).map(|row| WorkPlace {
        position: row.position,
        key: row.work_key.into(),
    });
    Ok(WorkPage {
        records: decode_all(db, &rows, from_row)?,
        next,
    })
}

pub(crate) fn of_owner(owner: WorkOwner) -> Select<Entity> {
    Entity::find().filter(Column::Owner.eq(owner_number(owner)))
}

/// Selects an owner's records in one state, in the order of their places.
pub(crate) fn in_state(owner: WorkOwner, state: &str) -> Select<Entity> {
    of_owner(owner)
        .filter(Column::State.eq(state))
        .order_by_asc(Column::Position)
        .order_by_asc(Column::WorkKey)
}

/// The condition that a record is not before a place. Each database seeks its index for only one of the two forms.
pub(crate) fn from_place(db: &impl Db, place: &WorkPlace) -> Expr {
    let WorkPlace { position, key } = place;
    if db.get_database_backend() == DbBackend::MySql {
        return Column::Position.gt(*position).or(Column::Position
            .eq(*position)
            .and(Column::WorkKey.gte(&**key)));
    }
    Expr::tuple([Expr::col(Column::Position), Expr::col(Column::WorkKey)])
        .gte(Expr::tuple([Expr::val(*position), Expr::val(&**key)]))
}

/// Removes a bounded number of the records that `query` selects, all of which are one owner's. Gives `false` if there were
/// none.
pub(crate) async fn delete_some(
    db: &impl Db,
    owner: WorkOwner,
    query: Select<Entity>,
    still_applies: Expr,
) -> Result<bool> {
    let keys: Vec<String> = query
        .select_only()
        .column(Column::WorkKey)
        .limit(CHUNK as u64)
        .into_tuple()
        .all(db)
        .await?;
    if keys.is_empty() {
        return Ok(false);
    }
    Entity::delete_many()
        .filter(Column::Owner.eq(owner_number(owner)))
        .filter(Column::WorkKey.is_in(keys))
        .filter(still_applies)
        .exec(db)
        .await?;
    Ok(true)
}

/// The position, in a form that leads no planner to the index on it.
pub(crate) fn unindexed_position() -> Expr {
    Expr::col(Column::Position).add(Expr::Constant(0.into()))
}

/// The state, likewise.
pub(crate) fn unindexed_state() -> Expr {
    sea_orm::sea_query::Func::lower(Expr::col(Column::State)).into()
}
