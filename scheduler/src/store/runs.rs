use std::collections::{BTreeSet, HashMap, HashSet};

use onbeat_model::{Address, AttemptId, GroupId, JobId, LastRun, RunId, RunState, Time};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    Select,
};

use super::tables::{attempt, run};
use super::{Among, CHUNK, Db, Result, decode, encode, millis, time, within, word};
use crate::partition::Partitions;
use crate::record::RunRecord;

pub(super) const OPEN: [&str; 2] = ["queued", "running"];

#[derive(Default)]
pub(crate) struct Filter {
    pub groups: Among,
    pub job: Option<JobId>,
    pub state: Option<RunState>,
    pub chain: Option<RunId>,
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub before: Option<RunId>,
}

/// Newest first.
pub(crate) async fn list(db: &impl Db, filter: &Filter, limit: u64) -> Result<Vec<RunRecord>> {
    // Without statistics a planner may prefer the index on state, which for a common state reads every job's runs.
    let state = match filter.job {
        Some(_) => Expr::expr(sea_orm::sea_query::Func::lower(Expr::col(run::Column::State))),
        None => Expr::col(run::Column::State),
    };
    let query = run::Entity::find()
        .filter(filter.groups.has(run::Column::GroupId))
        .apply_if(filter.job, |query, job| query.filter(run::Column::JobId.eq(job.0)))
        .apply_if(filter.state, |query, wanted| query.filter(state.eq(wanted.as_str())))
        .apply_if(filter.chain, |query, chain| {
            query.filter(
                Condition::any().add(run::Column::Id.eq(chain.0)).add(run::Column::ChainId.eq(chain.0)),
            )
        })
        .apply_if(filter.from, |query, from| query.filter(run::Column::ScheduledAt.gte(millis(from))))
        .apply_if(filter.to, |query, to| query.filter(run::Column::ScheduledAt.lte(millis(to))))
        .apply_if(filter.before, |query, before| query.filter(run::Column::Id.lt(before.0)));
    load(db, query.order_by_desc(run::Column::Id).limit(limit)).await
}

pub(crate) async fn get(db: &impl Db, id: RunId) -> Result<Option<RunRecord>> {
    Ok(load(db, run::Entity::find_by_id(id.0)).await?.pop())
}

/// Oldest first.
pub(crate) async fn get_many(db: &impl Db, ids: &[RunId]) -> Result<Vec<RunRecord>> {
    let mut runs = Vec::new();
    for ids in ids.chunks(CHUNK) {
        runs.extend(
            load(db, run::Entity::find().filter(run::Column::Id.is_in(ids.iter().map(|id| id.0)))).await?,
        );
    }
    runs.sort_by_key(|run| run.id);
    Ok(runs)
}

pub(crate) async fn of_attempts(db: &impl Db, attempts: &[AttemptId]) -> Result<Vec<RunRecord>> {
    let mut runs = BTreeSet::new();
    for attempts in attempts.chunks(CHUNK) {
        runs.extend(run_ids(db, attempts).await?.into_iter().map(|(_, run)| run));
    }
    get_many(db, &Vec::from_iter(runs)).await
}

/// An attempt without a row of its own is the first of the run with its id, if there is one.
async fn run_ids(db: &impl Db, attempts: &[AttemptId]) -> Result<Vec<(AttemptId, RunId)>> {
    let further =
        attempt::Entity::find().filter(attempt::Column::Id.is_in(attempts.iter().map(|attempt| attempt.0)));
    let further: Vec<(i64, i64)> = further
        .select_only()
        .columns([attempt::Column::Id, attempt::Column::RunId])
        .into_tuple()
        .all(db)
        .await?;
    let further = HashMap::<_, _>::from_iter(further);
    Ok(attempts
        .iter()
        .map(|attempt| (*attempt, RunId(further.get(&attempt.0).copied().unwrap_or(attempt.0))))
        .collect())
}

/// The run of each of these attempts that is one of the group's.
pub(super) async fn owners(
    db: &impl Db,
    group: GroupId,
    attempts: &[AttemptId],
) -> Result<HashMap<AttemptId, RunId>> {
    let mut owners = HashMap::new();
    for attempts in attempts.chunks(CHUNK) {
        let runs = run_ids(db, attempts).await?;
        let own = run::Entity::find()
            .filter(run::Column::Id.is_in(runs.iter().map(|(_, run)| run.0)))
            .filter(run::Column::GroupId.eq(group.0));
        let own = HashSet::<i64>::from_iter(
            own.select_only().column(run::Column::Id).into_tuple::<i64>().all(db).await?,
        );
        owners.extend(runs.into_iter().filter(|(_, run)| own.contains(&run.0)));
    }
    Ok(owners)
}

pub(crate) async fn with_key(db: &impl Db, job: JobId, key: &str) -> Result<Option<RunRecord>> {
    let query =
        run::Entity::find().filter(run::Column::JobId.eq(job.0)).filter(run::Column::IdempotencyKey.eq(key));
    Ok(load(db, query).await?.pop())
}

/// Oldest first.
pub(super) async fn open(db: &impl Db, partitions: Partitions) -> Result<Vec<RunRecord>> {
    let open = run::Entity::find().filter(run::Column::State.is_in(OPEN));
    let mut runs = load(db, open.filter(within(partitions, run::Column::Id))).await?;
    runs.sort_by_key(|run| run.id);
    Ok(runs)
}

pub(crate) async fn any_open_in(db: &impl Db, group: GroupId) -> Result<bool> {
    let open =
        run::Entity::find().filter(run::Column::State.is_in(OPEN)).filter(run::Column::GroupId.eq(group.0));
    Ok(open.one(db).await?.is_some())
}

/// Those in a state that were recorded before `before`, oldest first.
pub(crate) async fn oldest(
    db: &impl Db,
    groups: &Among,
    state: RunState,
    before: Time,
    limit: u64,
) -> Result<Vec<RunRecord>> {
    let query = in_state(groups, state).filter(run::Column::Id.lt(before.timestamp_micros()));
    load(db, query.order_by_asc(run::Column::Id).limit(limit)).await
}

pub(crate) async fn count(db: &impl Db, groups: &Among, state: RunState) -> Result<u64> {
    Ok(in_state(groups, state).count(db).await?)
}

/// How many attempts each executor has now.
pub(crate) async fn loads(db: &impl Db, groups: &Among) -> Result<HashMap<GroupId, HashMap<Address, u32>>> {
    let mut loads: HashMap<_, HashMap<_, _>> = HashMap::new();
    for run in load(db, in_state(groups, RunState::Running)).await? {
        for executor in run
            .attempts
            .iter()
            .filter(|attempt| attempt.is_in_flight())
            .filter_map(|attempt| attempt.executor.clone())
        {
            *loads.entry(run.group).or_default().entry(executor).or_default() += 1;
        }
    }
    Ok(loads)
}

fn in_state(groups: &Among, state: RunState) -> Select<run::Entity> {
    run::Entity::find().filter(run::Column::State.eq(state.as_str())).filter(groups.has(run::Column::GroupId))
}

/// A job's newest ended runs, newest first.
pub(crate) async fn last_ended(db: &impl Db, job: JobId, limit: u32) -> Result<Vec<LastRun>> {
    let query =
        run::Entity::find().filter(run::Column::JobId.eq(job.0)).filter(run::Column::EndedAt.is_not_null());
    let query = query.order_by_desc(run::Column::Id).limit(u64::from(limit)).select_only();
    let rows: Vec<(i64, String, i64)> = query
        .columns([run::Column::Id, run::Column::State, run::Column::EndedAt])
        .into_tuple()
        .all(db)
        .await?;
    rows.into_iter()
        .map(|(id, state, ended_at)| {
            Ok(LastRun { id: RunId(id), state: word(&state)?, ended_at: time(ended_at)? })
        })
        .collect()
}

async fn load(db: &impl Db, query: Select<run::Entity>) -> Result<Vec<RunRecord>> {
    let mut runs = query.all(db).await?.into_iter().map(from_row).collect::<Result<Vec<_>>>()?;
    for runs in runs.chunks_mut(CHUNK) {
        let positions: HashMap<i64, usize> =
            runs.iter().enumerate().map(|(position, run)| (run.id.0, position)).collect();
        let further = attempt::Entity::find().filter(attempt::Column::RunId.is_in(positions.keys().copied()));
        for row in further.order_by_asc(attempt::Column::Id).all(db).await? {
            runs[positions[&row.run_id]].attempts.push(decode(&row.facts)?);
        }
    }
    Ok(runs)
}

fn from_row(row: run::Model) -> Result<RunRecord> {
    Ok(RunRecord {
        id: RunId(row.id),
        job: JobId(row.job_id),
        group: GroupId(row.group_id),
        scheduled_at: time(row.scheduled_at)?,
        idempotency_key: row.idempotency_key,
        facts: decode(&row.facts)?,
        attempts: vec![decode(&row.first_attempt)?],
        memory: Default::default(),
    })
}

pub(super) fn to_row(run: &RunRecord) -> run::Model {
    run::Model {
        id: run.id.0,
        job_id: run.job.0,
        group_id: run.group.0,
        state: run.state().to_string(),
        scheduled_at: millis(run.scheduled_at),
        slot: run.slot().map(millis),
        ended_at: run.ended_at().map(millis),
        chain_id: run.facts.lineage.as_ref().map(|lineage| lineage.chain.0),
        idempotency_key: run.idempotency_key.clone(),
        facts: encode(&run.facts),
        first_attempt: encode(&run.attempts[0]),
    }
}
