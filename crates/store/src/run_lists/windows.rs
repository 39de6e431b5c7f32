//! Goes through all runs that a filter allows, newest first, in ranges of ids that each take a short statement.
//!
//! A window is bounded by how many runs an index has in it, and not by how many of them are wanted. So a statement is
//! short even if the filter lets nothing through.

use std::time::{Duration, Instant};

use onbeat_model::{RunId, RunState};
use onbeat_records::GroupScope;
use sea_orm::sea_query::{Expr, Func};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, QueryFilter, QuerySelect, Select, TryGetableMany,
};

use super::Filter;
use crate::connection::Db;
use crate::error::Result;
use crate::runs::unindexed;
use crate::tables::run::{Column, Entity};

/// A window has between this many runs. It grows and shrinks so that reading it takes about [`WINDOW_TIME`].
const MIN_RUNS: u64 = 256;
const MAX_RUNS: u64 = 4096;
const WINDOW_TIME: Duration = Duration::from_millis(25);
/// Each job or group takes two statements for a window. With more than this, going through all runs is quicker.
const MAX_INDEX_RANGES: usize = 8;

pub(crate) struct Windows {
    /// Together these give every wanted run, and maybe others. Each goes along one index.
    ranges: Vec<Select<Entity>>,
    wanted: Condition,
    lowest: i64,
    /// The highest id that is left.
    highest: i64,
    size: u64,
}

impl Windows {
    pub async fn open(db: &impl Db, filter: &Filter) -> Result<Self> {
        let (lowest, highest) = filter.id_bounds(db).await?;
        let mut lowest = lowest.unwrap_or(0).max(0);
        let mut highest = highest.unwrap_or(i64::MAX);
        if let Some(displaced) = filter.displaced()
            && let (Some(first), Some(last)) = ends_of(db, displaced).await?
        {
            lowest = lowest.min(first);
            highest = highest.max(last);
        }
        if let Some(before) = filter.before {
            highest = highest.min(before.0.saturating_sub(1));
        }
        let ranges = filter.indexed_part().searches(db).await?;
        Ok(Self {
            ranges: ranges.into_iter().flatten().collect(),
            wanted: filter.matching().add(filter.of_job_and_groups()),
            lowest,
            highest,
            size: MIN_RUNS,
        })
    }

    /// Gives the highest id that is left, or `None` after the last window.
    pub fn next_id(&self) -> Option<RunId> {
        (self.lowest <= self.highest).then_some(RunId(self.highest))
    }

    /// Reads the next window, in no order. `shape` chooses the columns, and may narrow the runs further.
    pub async fn read<T: TryGetableMany>(
        &mut self,
        db: &impl Db,
        shape: impl Fn(Select<Entity>) -> Select<Entity>,
    ) -> Result<Vec<T>> {
        let began = Instant::now();
        let mut start = self.lowest;
        for range in &self.ranges {
            let last: Option<i64> = range
                .clone()
                .filter(Column::Id.between(start, self.highest))
                .select_only()
                .column(Column::Id)
                .offset(self.size)
                .into_tuple()
                .one(db)
                .await?;
            start = last.unwrap_or(start);
        }
        let mut rows = Vec::new();
        for range in &self.ranges {
            let runs = range
                .clone()
                .filter(Column::Id.between(start, self.highest));
            let runs = shape(runs.filter(self.wanted.clone()).select_only());
            rows.extend(runs.into_tuple::<T>().all(db).await?);
        }
        self.highest = start.saturating_sub(1);
        let size = if began.elapsed() < WINDOW_TIME {
            self.size * 2
        } else {
            self.size / 2
        };
        self.size = size.clamp(MIN_RUNS, MAX_RUNS);
        Ok(rows)
    }
}

/// Gives the lowest and the highest id of the runs that meet a condition.
async fn ends_of(db: &impl Db, condition: Expr) -> Result<(Option<i64>, Option<i64>)> {
    let ends = Entity::find()
        .filter(condition)
        .select_only()
        .expr_as(Func::min(unindexed(Column::Id)), "first_id")
        .expr_as(Func::max(unindexed(Column::Id)), "last_id");
    Ok(ends.into_tuple().one(db).await?.unwrap_or_default())
}

impl Filter {
    /// Keeps only the part of the filter whose index is to be used.
    fn indexed_part(&self) -> Self {
        let jobs = self.jobs().filter(|jobs| jobs.len() <= MAX_INDEX_RANGES);
        let state = self.state.filter(|state| *state != RunState::Succeeded);
        let groups = self
            .groups
            .0
            .clone()
            .filter(|groups| groups.len() <= MAX_INDEX_RANGES);
        let mut part = Self::default();
        if self.chain.is_some() {
            part.chain = self.chain;
        } else if jobs.is_some() {
            part.among_jobs = jobs;
        } else if state.is_some() {
            part.state = state;
        } else {
            part.groups = GroupScope(groups);
        }
        part
    }
}
