//! The items of fan-outs.

use std::collections::HashMap;

use onbeat_model::{AttemptId, ItemState, RunId};
use onbeat_records::{
    RunRecord, WorkOwner, WorkPage, WorkPlace, WorkRecord, first_position_from, item_cursor,
};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::connection::Db;
use crate::error::Result;
use crate::reading::decode_all;
use crate::sql::{CHUNK, padded};
use crate::tables::work::{Column, Entity};
use crate::work;
use crate::work_rows::from_row;

pub(crate) const UNFINISHED: [ItemState; 4] = [
    ItemState::Failed,
    ItemState::Running,
    ItemState::Pending,
    ItemState::Cancelled,
];

/// Reads a run's items in some `states`, which must be in order, from the item cursor `from` on. The position of the
/// page's `next` is such a cursor too.
pub async fn page(
    db: &impl Db,
    run: RunId,
    states: &[ItemState],
    from: i64,
    limit: usize,
) -> Result<WorkPage> {
    let mut records = Vec::new();
    for state in states {
        let Some(position) = first_position_from(from, *state) else {
            continue;
        };
        let query = work::in_state(WorkOwner::Items(run), state.as_str())
            .filter(Column::Position.gte(position));
        let page = work::read_page(db, query, limit - records.len()).await?;
        records.extend(page.records);
        if let Some(next) = page.next {
            let next = Some(WorkPlace::at(item_cursor(*state, next.position)));
            return Ok(WorkPage { records, next });
        }
    }
    Ok(WorkPage {
        records,
        next: None,
    })
}

/// Reads the items of these runs that are under way or wait for a retry.
pub(crate) async fn open(db: &impl Db, runs: &[RunRecord]) -> Result<Vec<WorkRecord>> {
    let mut items = Vec::new();
    for run in runs.iter().filter(|run| run.closing_attempt().is_some()) {
        let rows = work::in_state(WorkOwner::Items(run.id), ItemState::Running.as_str())
            .all(db)
            .await?;
        items.extend(decode_all(db, &rows, from_row)?);
    }
    Ok(items)
}

/// Finds the run of each attempt that is an item's, and whose log may still grow.
pub(crate) async fn runs_of_attempts(
    db: &impl Db,
    attempts: &[AttemptId],
) -> Result<HashMap<AttemptId, RunId>> {
    let rows: Vec<(i64, i64)> = Entity::find()
        .filter(Column::AttemptId.is_in(padded(attempts.iter().map(|attempt| attempt.0))))
        .select_only()
        .columns([Column::AttemptId, Column::Owner])
        .into_tuple()
        .all(db)
        .await?;
    Ok(rows
        .into_iter()
        .map(|(attempt, run)| (AttemptId(attempt), RunId(run)))
        .collect())
}

/// Removes a bounded part of these runs' items. Gives `false` once nothing is left.
pub async fn delete_some(db: &impl Db, runs: &[RunId]) -> Result<bool> {
    for runs in runs.chunks(CHUNK) {
        let of_runs = Entity::find().filter(Column::Owner.is_in(runs.iter().map(|run| run.0)));
        let run: Option<i64> = of_runs
            .select_only()
            .column(Column::Owner)
            .order_by_asc(Column::Owner)
            .into_tuple()
            .one(db)
            .await?;
        if let Some(owner) = run.map(|run| WorkOwner::Items(RunId(run))) {
            let items = work::of_owner(owner).order_by_asc(Column::WorkKey);
            return work::delete_some(db, owner, items, Expr::value(true)).await;
        }
    }
    Ok(false)
}
