//! The last runs of each job on a page of jobs.

use std::cmp::Reverse;
use std::collections::HashMap;

use onbeat_model::{GroupId, JobId, LastRun, RunId};
use onbeat_records::GroupScope;
use sea_orm::sea_query::{Asterisk, Query, SelectStatement, UnionType};
use sea_orm::{ColumnTrait, EntityTrait, Order, QueryFilter, QuerySelect, QueryTrait};

use super::Segments;
use crate::connection::Db;
use crate::error::Result;
use crate::reading::skip_unreadable_at;
use crate::stored::{parse_word, to_time};
use crate::tables::run::{Column, Entity};

/// Each query names up to a thousand segments, and SQLite takes 32,766 values in a statement.
const QUERIES_PER_STATEMENT: usize = 32;

type Row = (i64, i32, i32, String, i64);

/// Gives those of each job's `limit` newest ended runs that ran in the `groups`, newest first.
pub async fn last_ended(
    db: &impl Db,
    jobs: &[JobId],
    groups: &GroupScope,
    limit: u32,
) -> Result<HashMap<JobId, Vec<LastRun>>> {
    let mut rows = read_newest(db, jobs, limit).await?;
    rows.sort_unstable_by_key(|(id, job, ..)| (*job, Reverse(*id)));
    let of_each_job = rows.chunk_by(|(_, one, ..), (_, other, ..)| one == other);
    let mut last_runs = HashMap::<_, Vec<_>>::new();
    for (id, job, group, state, ended_at) in
        of_each_job.flat_map(|rows| rows.iter().take(limit as usize))
    {
        // The query does not filter, or it might read through all of a former group's runs.
        if !groups.includes(GroupId(*group)) {
            continue;
        }
        let run = parse_word("state", state).and_then(|state| {
            Ok(LastRun {
                id: RunId(*id),
                state,
                ended_at: to_time(*ended_at)?,
            })
        });
        let run = skip_unreadable_at(db, Column::Id, *id, run)?;
        last_runs.entry(JobId(*job)).or_default().extend(run);
    }
    Ok(last_runs)
}

/// Each job has a query of its own, which stops at the limit. Many of them share a statement.
async fn read_newest(db: &impl Db, jobs: &[JobId], limit: u32) -> Result<Vec<Row>> {
    let segments = Segments::read(db).await?;
    let ended = Entity::find()
        .filter(Column::EndedAt.is_not_null())
        .select_only()
        .columns([
            Column::Id,
            Column::JobId,
            Column::GroupId,
            Column::State,
            Column::EndedAt,
        ])
        .limit(u64::from(limit));
    let mut queries = jobs
        .iter()
        .flat_map(|job| segments.of_job(*job, ended.clone(), Order::Desc))
        .map(|query| as_part_of_union(query.into_query()));
    let mut rows = Vec::new();
    while let Some(mut union) = queries.next() {
        let others = queries.by_ref().take(QUERIES_PER_STATEMENT - 1);
        union.unions(others.map(|query| (UnionType::All, query)));
        for row in db.query_all(&union).await? {
            rows.push(row.try_get_many_by_index()?);
        }
    }
    Ok(rows)
}

/// SQLite allows a part of a union no order or limit of its own.
fn as_part_of_union(query: SelectStatement) -> SelectStatement {
    Query::select()
        .column(Asterisk)
        .from_subquery(query, "newest")
        .take()
}
