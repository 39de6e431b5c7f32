//! Finds runs by id, by attempt and by state.

use crate::items;
use onbeat_records::Phase;
use onbeat_records::{WorkFacts, WorkOwner};
use std::collections::{BTreeSet, HashMap, HashSet};

use onbeat_model::{Address, AttemptId, GroupId, JobId, RunId, RunState, Time};
use onbeat_records::{GroupScope, Partitions, RunRecord};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect,
    QueryTrait, Select,
};

use crate::connection::{Db, Strict};
use crate::error::Result;
use crate::reading::{decode_all, skip_unreadable};
use crate::run_rows;
use crate::sql::{CHUNK, in_partitions, in_scope, padded};
use crate::stored::millis;
use crate::tables::{attempt, run};

const OPEN_STATES: [RunState; 2] = [RunState::Queued, RunState::Running];

/// The condition that a run is in one of these states, none of which may be `succeeded`. The
/// partial index on the state is used only by a query that repeats the index's own condition.
pub(crate) fn in_states(states: &[RunState]) -> Expr {
    run::Column::State
        .is_in(states.iter().map(|state| state.as_str()))
        .and(Expr::cust("state <> 'succeeded'"))
}

/// A number's value, in a form that leads no planner to an index on it.
pub(crate) fn unindexed(column: run::Column) -> Expr {
    Expr::col(column).add(Expr::Constant(0.into()))
}

/// The condition that a run is in one of the groups, for queries that must not use the index on the
/// group.
pub(crate) fn among(groups: &GroupScope) -> Condition {
    in_scope(groups, unindexed(run::Column::GroupId))
}

pub async fn get(db: &impl Db, id: RunId) -> Result<Option<RunRecord>> {
    Ok(load(&Strict(db), run::Entity::find_by_id(id.0))
        .await?
        .runs
        .pop())
}

/// Says which of these runs have not been removed.
pub async fn stored_among(db: &impl Db, ids: &[RunId]) -> Result<Vec<RunId>> {
    let mut stored = Vec::new();
    for ids in ids.chunks(CHUNK) {
        let found: Vec<i64> = run::Entity::find()
            .filter(run::Column::Id.is_in(ids.iter().map(|id| id.0)))
            .select_only()
            .column(run::Column::Id)
            .into_tuple()
            .all(db)
            .await?;
        stored.extend(found.into_iter().map(RunId));
    }
    Ok(stored)
}

/// Finds runs, and gives them oldest first.
pub async fn get_many(db: &impl Db, ids: &[RunId]) -> Result<Vec<RunRecord>> {
    let mut runs = Vec::new();
    for ids in ids.chunks(CHUNK) {
        runs.extend(
            load(
                db,
                run::Entity::find().filter(run::Column::Id.is_in(ids.iter().map(|id| id.0))),
            )
            .await?
            .runs,
        );
    }
    runs.sort_by_key(|run| run.id);
    Ok(runs)
}

pub async fn of_attempts(db: &impl Db, attempts: &[AttemptId]) -> Result<Vec<RunRecord>> {
    let mut runs = BTreeSet::new();
    for attempts in attempts.chunks(CHUNK) {
        runs.extend(run_ids(db, attempts).await?.into_iter().map(|(_, run)| run));
    }
    get_many(db, &Vec::from_iter(runs)).await
}

/// Finds the run of each attempt. An attempt without a row of its own is taken for the first
/// attempt of the run with the same id.
async fn run_ids(db: &impl Db, attempts: &[AttemptId]) -> Result<Vec<(AttemptId, RunId)>> {
    let further = attempt::Entity::find()
        .filter(attempt::Column::Id.is_in(attempts.iter().map(|attempt| attempt.0)));
    let further: Vec<(i64, i64)> = further
        .select_only()
        .columns([attempt::Column::Id, attempt::Column::RunId])
        .into_tuple()
        .all(db)
        .await?;
    let further = HashMap::<_, _>::from_iter(further);
    Ok(attempts
        .iter()
        .map(|attempt| {
            (
                *attempt,
                RunId(further.get(&attempt.0).copied().unwrap_or(attempt.0)),
            )
        })
        .collect())
}

/// Finds the run of each attempt that belongs to the group.
pub(crate) async fn runs_of_attempts_in(
    db: &impl Db,
    group: GroupId,
    attempts: &[AttemptId],
) -> Result<HashMap<AttemptId, RunId>> {
    let mut runs_of_attempts_in = HashMap::new();
    for attempts in attempts.chunks(CHUNK) {
        let mut runs = run_ids(db, attempts).await?;
        let of_items = items::runs_of_attempts(db, attempts).await?;
        for (attempt, run) in &mut runs {
            *run = of_items.get(attempt).copied().unwrap_or(*run);
        }
        let own = run::Entity::find()
            .filter(run::Column::Id.is_in(runs.iter().map(|(_, run)| run.0)))
            .filter(unindexed(run::Column::GroupId).eq(group.0));
        let own = HashSet::<i64>::from_iter(
            own.select_only()
                .column(run::Column::Id)
                .into_tuple::<i64>()
                .all(db)
                .await?,
        );
        runs_of_attempts_in.extend(runs.into_iter().filter(|(_, run)| own.contains(&run.0)));
    }
    Ok(runs_of_attempts_in)
}

/// Finds those of the runs that have a single attempt. That takes one statement, and so no transaction. It fails if
/// one of them cannot be read.
pub async fn with_one_attempt(db: &impl Db, ids: &[RunId]) -> Result<Vec<RunRecord>> {
    let rows = run::Entity::find()
        .filter(run::Column::Id.is_in(padded(ids.iter().map(|id| id.0))))
        .filter(Expr::exists(further_attempts().into_query()).not())
        .all(db)
        .await?;
    decode_all(&Strict(db), &rows, run_rows::to_run)
}

/// Selects the attempts after the first of the outer query's run.
fn further_attempts() -> Select<attempt::Entity> {
    let run_id = Expr::col((attempt::Entity, attempt::Column::RunId));
    attempt::Entity::find().filter(run_id.equals((run::Entity, run::Column::Id)))
}

/// Reads the partitions' open runs, the oldest first.
pub(crate) async fn open(db: &impl Db, partitions: Partitions) -> Result<Loaded> {
    let open = run::Entity::find().filter(in_states(&OPEN_STATES));
    let mut loaded = load(db, open.filter(in_partitions(partitions, run::Column::Id))).await?;
    loaded.runs.sort_by_key(|run| run.id);
    Ok(loaded)
}

pub async fn any_open_in(db: &impl Db, group: GroupId) -> Result<bool> {
    let open = run::Entity::find()
        .filter(in_states(&OPEN_STATES))
        .filter(unindexed(run::Column::GroupId).eq(group.0));
    Ok(open.one(db).await?.is_some())
}

pub(crate) async fn any_open_of(db: &impl Db, job: JobId) -> Result<bool> {
    let open = run::Entity::find()
        .filter(in_states(&OPEN_STATES))
        .filter(unindexed(run::Column::JobId).eq(job.0));
    Ok(open.one(db).await?.is_some())
}

/// Lists the runs in an open `state` that were recorded before `before`, the oldest first.
pub async fn oldest(
    db: &impl Db,
    groups: &GroupScope,
    state: RunState,
    before: Time,
    limit: u64,
) -> Result<Vec<RunRecord>> {
    let query = in_state(groups, state).filter(run::Column::Id.lt(before.timestamp_micros()));
    Ok(load(db, query.order_by_asc(run::Column::Id).limit(limit))
        .await?
        .runs)
}

/// Lists the newest runs that a restore at `since` has left in doubt.
pub async fn in_doubt(
    db: &impl Db,
    groups: &GroupScope,
    since: Time,
    limit: u64,
) -> Result<Vec<RunRecord>> {
    const REASON: &str = r#"%"code":"restored"%"#;
    let by_later_attempt = further_attempts().filter(attempt::Column::Facts.like(REASON));
    let query = run::Entity::find()
        .filter(in_states(&[
            RunState::Skipped,
            RunState::Lost,
            RunState::Failed,
            RunState::TimedOut,
        ]))
        .filter(among(groups))
        .filter(unindexed(run::Column::EndedAt).gte(millis(since)))
        .filter(
            run::Column::FirstAttempt
                .like(REASON)
                .or(Expr::exists(by_later_attempt.into_query())),
        );
    Ok(load(
        db,
        query.order_by_desc(unindexed(run::Column::Id)).limit(limit),
    )
    .await?
    .runs)
}

pub async fn count(db: &impl Db, groups: &GroupScope, state: RunState) -> Result<u64> {
    Ok(in_state(groups, state)
        .select_only()
        .column(run::Column::Id)
        .count(db)
        .await?)
}

/// How many attempts each executor has now.
pub async fn loads(
    db: &impl Db,
    groups: &GroupScope,
) -> Result<HashMap<GroupId, HashMap<Address, u32>>> {
    let mut loads: HashMap<_, HashMap<_, _>> = HashMap::new();
    let runs = load(db, in_state(groups, RunState::Running)).await?.runs;
    let mut item_attempts = HashMap::<_, Vec<_>>::new();
    for item in items::open(db, &runs).await? {
        if let WorkFacts::Item { attempts, .. } = item.facts {
            item_attempts
                .entry(item.owner)
                .or_default()
                .extend(attempts);
        }
    }
    for run in runs {
        let mut of_items = item_attempts
            .remove(&WorkOwner::Items(run.id))
            .unwrap_or_default();
        // An item is sent as soon as it is stored as assigned, and its start is stored later.
        for attempt in of_items
            .iter_mut()
            .filter(|attempt| attempt.phase == Phase::Assigned)
        {
            attempt.phase = Phase::Sending;
        }
        for executor in run
            .attempts
            .iter()
            .chain(&of_items)
            .filter(|attempt| attempt.is_in_flight())
            .filter_map(|attempt| attempt.executor.clone())
        {
            *loads
                .entry(run.group)
                .or_default()
                .entry(executor)
                .or_default() += 1;
        }
    }
    Ok(loads)
}

pub(crate) fn in_state(groups: &GroupScope, state: RunState) -> Select<run::Entity> {
    run::Entity::find()
        .filter(in_states(&[state]))
        .filter(among(groups))
}

/// The runs that a query found.
pub(crate) struct Loaded {
    pub runs: Vec<RunRecord>,
    /// The runs that are left out because their own row or an attempt's cannot be read, each with its
    /// job.
    pub unreadable: HashMap<RunId, JobId>,
}

async fn load(db: &impl Db, query: Select<run::Entity>) -> Result<Loaded> {
    let rows = query.all(db).await?;
    let mut runs = Vec::with_capacity(rows.len());
    let mut unreadable = HashMap::new();
    for row in rows {
        match skip_unreadable(db, &row, run_rows::to_run(&row))? {
            Some(run) => runs.push(run),
            None => _ = unreadable.insert(RunId(row.id), JobId(row.job_id)),
        }
    }
    for runs in runs.chunks_mut(CHUNK) {
        let positions: HashMap<i64, usize> = runs
            .iter()
            .enumerate()
            .map(|(position, run)| (run.id.0, position))
            .collect();
        let further =
            attempt::Entity::find().filter(attempt::Column::RunId.is_in(positions.keys().copied()));
        for row in further.order_by_asc(attempt::Column::Id).all(db).await? {
            let run = &mut runs[positions[&row.run_id]];
            match skip_unreadable(db, &row, run_rows::to_attempt(&row, run.scheduled_at))? {
                Some(attempt) => run.attempts.push(attempt),
                None => _ = unreadable.insert(run.id, run.job),
            }
        }
    }
    runs.retain(|run| !unreadable.contains_key(&run.id));
    Ok(Loaded { runs, unreadable })
}
