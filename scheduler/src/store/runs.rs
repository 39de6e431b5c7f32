use std::collections::{HashMap, HashSet};

use onbeat_model::{AttemptId, GroupId, JobId, RunId, RunState, Time};
use sea_orm::sea_query::{Expr, ExprTrait, Query};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, Order, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
};

use super::tables::{attempt, job, run};
use super::{CHUNK, Db, Result, decode, encode, millis, time};
use crate::record::RunRecord;

pub(super) const OPEN: [&str; 2] = ["queued", "running"];

#[derive(Default)]
pub(crate) struct Filter {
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

pub(crate) async fn of_attempt(db: &impl Db, attempt: AttemptId) -> Result<Option<RunRecord>> {
    let further = attempt::Entity::find_by_id(attempt.0).one(db).await?;
    get(db, RunId(further.map_or(attempt.0, |row| row.run_id))).await
}

/// The run of each of these attempts that is one of the group's.
pub(super) async fn owners(
    db: &impl Db,
    group: GroupId,
    attempts: &[AttemptId],
) -> Result<HashMap<AttemptId, RunId>> {
    let mut owners = HashMap::new();
    for attempts in attempts.chunks(CHUNK) {
        let further = attempt::Entity::find()
            .filter(attempt::Column::Id.is_in(attempts.iter().map(|attempt| attempt.0)));
        let further: Vec<(i64, i64)> = further
            .select_only()
            .columns([attempt::Column::Id, attempt::Column::RunId])
            .into_tuple()
            .all(db)
            .await?;
        let further = HashMap::<_, _>::from_iter(further);
        let run_of = |attempt: &AttemptId| further.get(&attempt.0).copied().unwrap_or(attempt.0);
        let own = run::Entity::find()
            .filter(run::Column::Id.is_in(attempts.iter().map(run_of)))
            .filter(run::Column::GroupId.eq(group.0));
        let own = HashSet::<i64>::from_iter(
            own.select_only().column(run::Column::Id).into_tuple::<i64>().all(db).await?,
        );
        owners.extend(
            attempts
                .iter()
                .map(|attempt| (*attempt, RunId(run_of(attempt))))
                .filter(|(_, run)| own.contains(&run.0)),
        );
    }
    Ok(owners)
}

pub(crate) async fn with_key(db: &impl Db, job: JobId, key: &str) -> Result<Option<RunRecord>> {
    let query =
        run::Entity::find().filter(run::Column::JobId.eq(job.0)).filter(run::Column::IdempotencyKey.eq(key));
    Ok(load(db, query).await?.pop())
}

/// Oldest first.
pub(super) async fn open(db: &impl Db) -> Result<Vec<RunRecord>> {
    let mut runs = load(db, run::Entity::find().filter(run::Column::State.is_in(OPEN))).await?;
    runs.sort_by_key(|run| run.id);
    Ok(runs)
}

pub(crate) async fn any_open_in(db: &impl Db, group: GroupId) -> Result<bool> {
    let open =
        run::Entity::find().filter(run::Column::State.is_in(OPEN)).filter(run::Column::GroupId.eq(group.0));
    Ok(open.one(db).await?.is_some())
}

/// The newest ended run of each of these jobs that has one.
pub(crate) async fn last_ended(db: &impl Db, jobs: &[JobId]) -> Result<Vec<RunRecord>> {
    let newest = Query::select()
        .column((run::Entity, run::Column::Id))
        .from(run::Entity)
        .and_where(Expr::col((run::Entity, run::Column::JobId)).equals((job::Entity, job::Column::Id)))
        .and_where(run::Column::EndedAt.is_not_null())
        .order_by((run::Entity, run::Column::Id), Order::Desc)
        .limit(1)
        .take();
    let of_jobs = job::Entity::find().filter(job::Column::Id.is_in(jobs.iter().map(|job| job.0)));
    let ids: Vec<Option<i64>> =
        of_jobs.select_only().expr_as(Expr::from(newest), "run").into_tuple().all(db).await?;
    get_many(db, &ids.into_iter().flatten().map(RunId).collect::<Vec<_>>()).await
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
