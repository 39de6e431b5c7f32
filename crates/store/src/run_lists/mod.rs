//! Lists of runs, each read through an index that leads straight to its page, however many runs
//! there are.
//!
//! A planner cannot know which filter is the narrow one. So the index is chosen here, and the other
//! filters are written in a form that no index serves.

mod last_runs;
mod page;
mod tagged;
mod windows;

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use onbeat_model::{JobId, RunId, RunState, RunTime, Time};
use onbeat_records::{GroupScope, RunRecord};
use sea_orm::sea_query::{Expr, ExprTrait, Func};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, Order, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
    Select, TryGetableMany,
};

use crate::connection::Db;
use crate::error::Result;
use crate::reading::skip_unreadable_at;
use crate::rollups;
use crate::run_rows::MAX_DISPLACEMENT;
use crate::runs::{among, in_states, unindexed};
use crate::sql::CHUNK;
use crate::stored::{millis, parse_word, to_time};
use crate::tables::run::{Column, Entity};

pub use last_runs::last_ended;
pub(crate) use page::first_lot;
pub use page::{PageLimits, RunPage, page};
pub use tagged::Tagged;
pub(crate) use windows::Windows;

#[derive(Clone, Default)]
pub struct Filter {
    pub groups: GroupScope,
    pub job: Option<JobId>,
    /// Only the runs of any of these jobs. Each takes a query of its own.
    pub among_jobs: Option<Vec<JobId>>,
    /// It is tested on each run that the other filters lead to. [`Filter::with_tag`] sets it.
    pub tagged: Option<Tagged>,
    pub state: Option<RunState>,
    pub chain: Option<RunId>,
    /// The time that `from` and `to` bound.
    pub by: RunTime,
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub before: Option<RunId>,
}

/// The history segments in which there are runs. One job's runs are found by looking into one
/// segment after the other.
pub struct Segments(RangeInclusive<i32>);

impl Segments {
    pub async fn read(db: &impl Db) -> Result<Self> {
        let end = async |order| {
            let query = Entity::find()
                .select_only()
                .column(Column::Segment)
                .order_by(Column::Segment, order);
            query
                .into_tuple()
                .one(db)
                .await
                .map(Option::unwrap_or_default)
        };
        Ok(Self(end(Order::Asc).await?..=end(Order::Desc).await?))
    }

    pub fn latest(&self) -> i32 {
        *self.0.end()
    }

    /// Builds queries for those of `runs` that are the job's. Asked one after the other, the
    /// queries give the runs in the order of their ids.
    pub(crate) fn of_job(
        &self,
        job: JobId,
        runs: Select<Entity>,
        order: Order,
    ) -> Vec<Select<Entity>> {
        let mut segments = Vec::from_iter(self.0.clone());
        if order == Order::Desc {
            segments.reverse();
        }
        let runs = runs.filter(Column::JobId.eq(job.0));
        let runs = runs
            .order_by(Column::Segment, order.clone())
            .order_by(Column::Id, order);
        segments
            .chunks(CHUNK)
            .map(|segments| {
                runs.clone()
                    .filter(Column::Segment.is_in(segments.iter().copied()))
            })
            .collect()
    }
}

/// Lists runs, the newest first, however large they are.
pub async fn list(db: &impl Db, filter: &Filter, limit: u64) -> Result<Vec<RunRecord>> {
    let limits = PageLimits {
        runs: limit,
        bytes: usize::MAX,
        bytes_of: |_| 0,
    };
    Ok(page(db, filter.clone(), &limits).await?.runs)
}

/// How a run stands, without the rest of it.
#[derive(Clone, Copy)]
pub struct RunStatus {
    pub id: RunId,
    pub job: JobId,
    pub state: RunState,
    pub scheduled_at: Time,
}

/// Like [`list`], but reads only how each run stands.
pub async fn statuses(db: &impl Db, filter: &Filter, limit: u64) -> Result<Vec<RunStatus>> {
    let mut statuses = Vec::new();
    for ids in newest_ids(db, filter, limit).await?.chunks(CHUNK) {
        let rows: Vec<(i64, i32, String, i64)> = Entity::find()
            .filter(Column::Id.is_in(ids.iter().map(|id| id.0)))
            .select_only()
            .columns([
                Column::Id,
                Column::JobId,
                Column::State,
                Column::ScheduledAt,
            ])
            .order_by_desc(Column::Id)
            .into_tuple()
            .all(db)
            .await?;
        for (id, job, state, scheduled_at) in rows {
            let status = parse_word("state", &state).and_then(|state| {
                Ok(RunStatus {
                    id: RunId(id),
                    job: JobId(job),
                    state,
                    scheduled_at: to_time(scheduled_at)?,
                })
            });
            statuses.extend(skip_unreadable_at(db, Column::Id, id, status)?);
        }
    }
    Ok(statuses)
}

async fn newest_ids(db: &impl Db, filter: &Filter, limit: u64) -> Result<Vec<RunId>> {
    let mut ids = Vec::new();
    for queries in filter.searches(db).await? {
        ids.extend(find(db, queries, limit).await?);
    }
    keep_newest(&mut ids, limit);
    if let Some(displaced) = filter.displaced().filter(|_| filter.chain.is_none()) {
        let oldest = ids
            .get(limit.saturating_sub(1) as usize)
            .map_or(0, |id| id.0);
        let displaced = displaced.and(unindexed(Column::Id).gt(oldest));
        ids.extend(find(db, vec![filter.sorted_after_lookup(displaced)], limit).await?);
        keep_newest(&mut ids, limit);
    }
    Ok(ids)
}

async fn find(db: &impl Db, queries: Vec<Select<Entity>>, limit: u64) -> Result<Vec<RunId>> {
    let queries = queries
        .into_iter()
        .map(|runs| runs.select_only().column(Column::Id))
        .collect();
    Ok(first_rows(db, queries, limit)
        .await?
        .into_iter()
        .map(RunId)
        .collect())
}

/// Asks one query after the other, until they have given `limit` rows.
pub(crate) async fn first_rows<T: TryGetableMany>(
    db: &impl Db,
    queries: Vec<Select<Entity>>,
    limit: u64,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    for query in queries {
        let missing @ 1.. = limit - rows.len() as u64 else {
            break;
        };
        rows.extend(query.limit(missing).into_tuple::<T>().all(db).await?);
    }
    Ok(rows)
}

fn keep_newest(ids: &mut Vec<RunId>, limit: u64) {
    ids.sort_unstable_by_key(|id| Reverse(*id));
    ids.dedup();
    ids.truncate(limit as usize);
}

impl Filter {
    /// Selects a job's runs for the scheduled times from `from` up to and including `to`.
    pub fn of_times(groups: GroupScope, job: JobId, from: Time, to: Time) -> Self {
        Self {
            groups,
            job: Some(job),
            from: Some(from),
            to: Some(to),
            ..Self::default()
        }
    }

    /// Builds searches, each a list of queries that give ever older runs. A search by time may miss
    /// displaced runs, whose ids are far from their scheduled times.
    async fn searches(&self, db: &impl Db) -> Result<Vec<Vec<Select<Entity>>>> {
        if let Some(chain) = self.chain {
            return Ok(vec![vec![self.sorted_after_lookup(
                Column::Id.eq(chain.0).or(Column::ChainId.eq(chain.0)),
            )]]);
        }
        let (lowest, highest) = self.id_bounds(db).await?;
        let ids = Condition::all()
            .add_option(lowest.map(|id| Column::Id.gte(id)))
            .add_option(highest.map(|id| Column::Id.lte(id)))
            .add_option(self.before.map(|before| Column::Id.lt(before.0)));
        let runs = Entity::find().filter(self.matching()).filter(ids);
        let newest_first = |runs: Select<Entity>| vec![runs.order_by_desc(Column::Id)];
        let searches = match (
            self.state.filter(|state| *state != RunState::Succeeded),
            self.jobs(),
            &self.groups.0,
        ) {
            (Some(state), ..) => {
                vec![newest_first(
                    runs.filter(self.of_job_and_groups())
                        .filter(in_states(&[state])),
                )]
            }
            (None, Some(jobs), _) => {
                let segments = Segments::read(db).await?;
                let runs = runs.filter(among(&self.groups));
                let of_job = |job| segments.of_job(job, runs.clone(), Order::Desc);
                jobs.into_iter().map(of_job).collect()
            }
            (None, None, Some(groups)) => groups
                .iter()
                .map(|group| newest_first(runs.clone().filter(Column::GroupId.eq(group.0))))
                .collect(),
            (None, None, None) => vec![newest_first(runs)],
        };
        Ok(searches)
    }

    /// Gives the lowest and the highest id that `from` and `to` allow a run which is not displaced.
    async fn id_bounds(&self, db: &impl Db) -> Result<(Option<i64>, Option<i64>)> {
        let earliest_recorded = match (self.from, self.by) {
            (None, _) => None,
            (Some(from), RunTime::Scheduled) => Some(from),
            (Some(from), RunTime::Ended) => {
                Some(rollups::earliest_recorded(db, &self.groups, from, self.to).await?)
            }
        };
        let lowest = earliest_recorded.map(|at| (at - MAX_DISPLACEMENT).timestamp_micros());
        let highest = self.to.map(|to| (to + MAX_DISPLACEMENT).timestamp_micros());
        Ok((lowest, highest))
    }

    /// Gives the condition that finds the displaced runs between `from` and `to`, if those bound the scheduled time.
    fn displaced(&self) -> Option<Expr> {
        let is_bounded = self.by == RunTime::Scheduled && self.from.or(self.to).is_some();
        let from = self.from.map_or(i64::MIN, millis);
        let to = self.to.map_or(i64::MAX, millis);
        is_bounded.then(|| Column::DisplacedAt.between(from, to))
    }

    /// Gives the jobs to which the list is limited, if it is.
    fn jobs(&self) -> Option<Vec<JobId>> {
        match (self.job, &self.among_jobs) {
            (Some(job), Some(jobs)) if !jobs.contains(&job) => Some(Vec::new()),
            (Some(job), _) => Some(vec![job]),
            (None, jobs) => jobs.clone(),
        }
    }

    /// Finds runs through an index that gives them in no useful order, and then sorts them.
    fn sorted_after_lookup(&self, found_by: Expr) -> Select<Entity> {
        let runs = Entity::find().filter(self.matching());
        let runs = runs.filter(self.of_job_and_groups()).filter(found_by);
        let runs = runs.apply_if(self.before, |runs, before| {
            runs.filter(unindexed(Column::Id).lt(before.0))
        });
        runs.order_by_desc(unindexed(Column::Id))
    }

    fn matching(&self) -> Condition {
        // The state is compared in a form that no index serves. An index on it either leaves out
        // the runs that succeeded, or is swamped by them.
        let state = Expr::expr(Func::lower(Expr::col(Column::State)));
        let time = match self.by {
            RunTime::Scheduled => Column::ScheduledAt,
            RunTime::Ended => Column::EndedAt,
        };
        Condition::all()
            .add_option(self.state.map(|wanted| state.eq(wanted.as_str())))
            .add_option(self.from.map(|from| time.gte(millis(from))))
            .add_option(self.to.map(|to| time.lte(millis(to))))
            .add_option(self.tagged.as_ref().map(Tagged::of_run))
    }

    fn of_job_and_groups(&self) -> Condition {
        let of_jobs =
            |jobs: Vec<JobId>| unindexed(Column::JobId).is_in(jobs.iter().map(|job| job.0));
        among(&self.groups).add_option(self.jobs().map(of_jobs))
    }
}
