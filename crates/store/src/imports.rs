//! What only an import does: it writes rows that bring their ids with them, and remembers where
//! they came from.

use std::collections::{HashMap, HashSet};

use onbeat_model::{Action, GroupId, JobId, RunId, RunState, Time};
use onbeat_records::partition;
use onbeat_records::{Batch, GroupRecord, JobRecord, RunChange, RunRecord};
use sea_orm::sea_query::{Expr, ExprTrait, Query};
use sea_orm::{
    ColumnTrait, ColumnType, DbBackend, EntityTrait, Iterable, PaginatorTrait, QueryFilter,
    QueryOrder, QuerySelect,
};

use crate::bulk::TableLayout;
use crate::connection::{Db, Strict};
use crate::error::Result;
use crate::reading::{decode_one, skip_unreadable};
use crate::sql::{CHUNK, page_after};
use crate::stored::{decode, encode};
use crate::tables::{audit, dependency, group, imported, job, run};
use crate::{bulk, groups, job_rows, rollups, run_rows, runs};

pub use crate::stored::Mark;

/// XXL-JOB's totals are of all groups together. No group has this id, so only administrators see
/// them.
const NO_GROUP: GroupId = GroupId(0);
/// Imported totals get a writer partition of their own, to which no server writes.
const WRITER_PARTITION: i32 = partition::COUNT as i32;

/// What an import has to know of a job that is stored already.
pub struct JobPlace {
    pub group: GroupId,
    pub name: String,
    pub is_deleted: bool,
    pub revision: i64,
}

pub async fn mark<M: Mark>(db: &impl Db, origin: &str) -> Result<Option<M>> {
    let row = imported::Entity::find_by_id((M::KIND.to_owned(), origin.to_owned()))
        .one(db)
        .await?;
    decode_one(db, row, |row| decode("facts", &row.facts))
}

/// Gives all marks of a kind, by their origins. An unreadable mark fails the call, since its row
/// would otherwise be imported twice.
pub async fn marks<M: Mark>(db: &impl Db) -> Result<HashMap<String, M>> {
    let query = imported::Entity::find().filter(imported::Column::Kind.eq(M::KIND));
    let query = query
        .order_by_asc(imported::Column::Origin)
        .limit(CHUNK as u64);
    let mut marks = HashMap::new();
    let mut after = String::new();
    while let rows = query
        .clone()
        .filter(imported::Column::Origin.gt(after.clone()))
        .all(db)
        .await?
        && !rows.is_empty()
    {
        for row in rows {
            after.clone_from(&row.origin);
            let mark = skip_unreadable(&Strict(db), &row, decode("facts", &row.facts))?;
            marks.extend(mark.map(|mark| (row.origin, mark)));
        }
    }
    Ok(marks)
}

pub async fn save_marks<M: Mark>(db: &impl Db, marks: &[(String, M)]) -> Result<()> {
    let row = |(origin, mark): &(String, M)| imported::Model {
        kind: M::KIND.to_owned(),
        origin: origin.clone(),
        facts: encode(mark),
    };
    bulk::upsert::<imported::Entity>(db, marks.iter().map(row), &[imported::Column::Facts]).await
}

pub async fn count_marks<M: Mark>(db: &impl Db) -> Result<u64> {
    Ok(imported::Entity::find()
        .filter(imported::Column::Kind.eq(M::KIND))
        .count(db)
        .await?)
}

pub async fn delete_marks<M: Mark>(db: &impl Db) -> Result<()> {
    imported::Entity::delete_many()
        .filter(imported::Column::Kind.eq(M::KIND))
        .exec(db)
        .await?;
    Ok(())
}

/// Lists the ids of deleted groups. Rights may still name them, so they must not come to mean
/// another group.
pub async fn deleted_groups(db: &impl Db) -> Result<Vec<i32>> {
    let deletions =
        audit::Entity::find().filter(audit::Column::Action.eq(Action::DeleteGroup.as_str()));
    let ids: Vec<Option<i32>> = deletions
        .select_only()
        .column(audit::Column::GroupId)
        .into_tuple()
        .all(db)
        .await?;
    Ok(ids.into_iter().flatten().collect())
}

/// Gives the place of every job, including deleted jobs.
pub async fn job_places(db: &impl Db) -> Result<HashMap<JobId, JobPlace>> {
    use job::Column::{GroupId as Group, Id, Name, NameKey, Revision};
    let query = job::Entity::find()
        .select_only()
        .columns([Id, Group, Name, NameKey, Revision]);
    let mut places = HashMap::new();
    let mut after = JobId(0);
    loop {
        let rows: Vec<(i32, i32, String, Option<String>, i64)> =
            page_after(&query, Id, after).into_tuple().all(db).await?;
        let Some((last, ..)) = rows.last() else {
            return Ok(places);
        };
        after = JobId(*last);
        places.extend(rows.into_iter().map(|(id, group, name, key, revision)| {
            (
                JobId(id),
                JobPlace {
                    group: GroupId(group),
                    name,
                    is_deleted: key.is_none(),
                    revision,
                },
            )
        }));
    }
}

/// Inserts or replaces groups.
pub async fn save_groups(db: &impl Db, records: &[GroupRecord]) -> Result<()> {
    let saved: Vec<_> = records
        .iter()
        .map(|record| groups::to_row(db, record))
        .collect();
    let columns: Vec<_> = group::Column::iter().skip(1).collect();
    bulk::upsert::<group::Entity>(db, saved, &columns).await
}

/// Inserts or replaces up to a thousand jobs, with their links to their parents.
pub async fn save_jobs(db: &impl Db, records: &[&JobRecord]) -> Result<()> {
    let mut saved = Vec::new();
    let mut links = Vec::new();
    let mut ids = Vec::new();
    for record in records {
        saved.push(job_rows::to_row(db, record));
        links.extend(job_rows::parent_rows(record));
        ids.push(record.id.0);
    }
    let columns = Vec::from_iter(job::Column::iter().skip(1));
    bulk::upsert::<job::Entity>(db, saved, &columns).await?;
    dependency::Entity::delete_many()
        .filter(dependency::Column::ChildId.is_in(ids))
        .exec(db)
        .await?;
    bulk::insert::<dependency::Entity>(db, links).await
}

pub async fn draw_group_ids_after(db: &impl Db, last: i32) -> Result<()> {
    draw_ids_after(db, &TableLayout::of::<group::Entity>(), last.into()).await
}

pub async fn draw_job_ids_after(db: &impl Db, last: i32) -> Result<()> {
    draw_ids_after(db, &TableLayout::of::<job::Entity>(), last.into()).await
}

/// Moves a table's counter past `last`, unless it is further already.
pub(crate) async fn draw_ids_after(db: &impl Db, layout: &TableLayout, last: i64) -> Result<()> {
    let table = layout.table;
    let is_last = || Expr::col("id").eq(last);
    if db.get_database_backend() == DbBackend::Postgres {
        let sequence = format!(r#"pg_get_serial_sequence('"{table}"', 'id')"#);
        let next = format!("GREATEST({last} + 1, nextval({sequence}))");
        db.execute_unprepared(&format!("SELECT setval({sequence}, {next}, false)"))
            .await?;
    } else if last > 0
        && db
            .query_one(
                &Query::select()
                    .column("id")
                    .from(table)
                    .and_where(is_last())
                    .take(),
            )
            .await?
            .is_none()
    {
        // SQLite's and MySQL's counters move past any id that is inserted, so a row is inserted and
        // deleted. Setting MySQL's counter directly would commit the transaction.
        let blank = |(_, kind): &(_, ColumnType)| {
            if matches!(kind, ColumnType::String(_)) {
                "".into()
            } else {
                0.into()
            }
        };
        let row = std::iter::once(last.into())
            .chain(layout.columns.iter().skip(1).map(blank))
            .collect();
        layout
            .write(db, Box::new(std::iter::once(row)), None)
            .await?;
        db.execute(
            &Query::delete()
                .from_table(table)
                .and_where(is_last())
                .take(),
        )
        .await?;
    }
    Ok(())
}

/// Adds to the totals of ended runs. A count may be negative, to take back some of what an earlier
/// import added.
pub async fn add_totals(db: &impl Db, counts: &[(Time, RunState, i64)]) -> Result<()> {
    let mut batch = Batch::default();
    for (at, state, runs) in counts {
        batch.count(*at, NO_GROUP, *state, *runs);
    }
    rollups::add_totals(db, &batch, WRITER_PARTITION).await
}

/// Finds the stored runs that have the id or the idempotency key of one of `runs`, which are at
/// most [`CHUNK`]. Gives the ids that are taken, and the keys that are taken with their jobs.
pub async fn runs_like(
    db: &impl Db,
    runs: &[RunRecord],
) -> Result<(HashSet<RunId>, HashSet<(JobId, String)>)> {
    let ids: Vec<i64> = runs.iter().map(|run| run.id.0).collect();
    let keys: Vec<String> = runs
        .iter()
        .filter_map(|run| run.idempotency_key.clone())
        .collect();
    let by_id = run::Entity::find()
        .filter(run::Column::Id.is_in(ids))
        .select_only();
    let ids: Vec<i64> = by_id.column(run::Column::Id).into_tuple().all(db).await?;
    let by_key = run::Entity::find()
        .filter(run::Column::IdempotencyKey.is_in(keys))
        .select_only();
    let keys: Vec<(i32, String)> = by_key
        .columns([run::Column::JobId, run::Column::IdempotencyKey])
        .into_tuple()
        .all(db)
        .await?;
    Ok((
        ids.into_iter().map(RunId).collect(),
        keys.into_iter()
            .map(|(job, key)| (JobId(job), key))
            .collect(),
    ))
}

/// Finds the imported runs that stand for these rows of XXL-JOB's log, which are at most [`CHUNK`].
pub async fn runs_for_logs(db: &impl Db, logs: &[i64]) -> Result<Vec<RunRecord>> {
    let ids: Vec<i64> = run::Entity::find()
        .filter(
            run::Column::IdempotencyKey.is_in(logs.iter().map(|log| RunRecord::imported_key(*log))),
        )
        .select_only()
        .column(run::Column::Id)
        .into_tuple()
        .all(db)
        .await?;
    let mut runs = runs::get_many(db, &Vec::from_iter(ids.into_iter().map(RunId))).await?;
    runs.retain(|run| run.imported_log().is_some());
    Ok(runs)
}

pub async fn add_runs(db: &impl Db, runs: &[RunRecord]) -> Result<()> {
    let row = |run: &RunRecord| run_rows::of_run(&RunChange::of(run));
    bulk::insert::<run::Entity>(db, runs.iter().map(row)).await
}
