//! Pages of runs that are bounded in bytes as well as in number. One run may have thousands of
//! attempts.

use std::collections::HashMap;

use onbeat_model::RunId;
use onbeat_records::RunRecord;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};

use super::{Filter, newest_ids};
use crate::connection::Db;
use crate::error::Result;
use crate::runs;
use crate::tables::attempt;

/// One query reads at most this many runs, with about this many further attempts.
const RUNS_AT_ONCE: usize = 50;
const ATTEMPTS_AT_ONCE: i64 = 500;

pub struct PageLimits {
    pub runs: u64,
    /// The page ends with the run that brings it to this many bytes.
    pub bytes: usize,
    pub bytes_of: fn(&RunRecord) -> usize,
}

pub struct RunPage {
    /// The newest come first.
    pub runs: Vec<RunRecord>,
    pub has_more: bool,
}

/// Reads a page of runs. It reads further in place of those that are unreadable.
pub async fn page(db: &impl Db, mut filter: Filter, limits: &PageLimits) -> Result<RunPage> {
    let mut runs = Vec::new();
    let mut bytes = 0_usize;
    let asked = limits.runs.saturating_add(1);
    loop {
        let ids = newest_ids(db, &filter, asked).await?;
        for ids in ids.chunks(RUNS_AT_ONCE) {
            for ids in by_attempts(db, ids).await? {
                for run in runs::get_many(db, &ids).await?.into_iter().rev() {
                    if runs.len() as u64 >= limits.runs || bytes >= limits.bytes {
                        let has_more = true;
                        return Ok(RunPage { runs, has_more });
                    }
                    bytes = bytes.saturating_add((limits.bytes_of)(&run));
                    runs.push(run);
                }
            }
        }
        if (ids.len() as u64) < asked {
            let has_more = false;
            return Ok(RunPage { runs, has_more });
        }
        filter.before = ids.last().copied();
    }
}

/// Gives as many of the first runs as may be read at once.
pub(crate) async fn first_lot(
    db: &impl Db,
    ids: impl Iterator<Item = RunId>,
) -> Result<Vec<RunId>> {
    let ids = Vec::from_iter(ids.take(RUNS_AT_ONCE));
    if ids.is_empty() {
        return Ok(ids);
    }
    let lots = by_attempts(db, &ids).await?;
    Ok(lots.into_iter().next().unwrap_or_default())
}

/// Divides runs, in their order, into lots that may each be read at once.
async fn by_attempts(db: &impl Db, ids: &[RunId]) -> Result<Vec<Vec<RunId>>> {
    let counts: Vec<(i64, i64)> = attempt::Entity::find()
        .filter(attempt::Column::RunId.is_in(ids.iter().map(|id| id.0)))
        .select_only()
        .column(attempt::Column::RunId)
        .column_as(attempt::Column::RunId.count(), "attempts")
        .group_by(attempt::Column::RunId)
        .into_tuple()
        .all(db)
        .await?;
    let counts = HashMap::<_, _>::from_iter(counts);
    let mut lots: Vec<Vec<RunId>> = Vec::new();
    let mut in_last_lot = 0;
    for id in ids {
        let attempts = counts.get(&id.0).copied().unwrap_or(0);
        in_last_lot += attempts;
        match lots.last_mut() {
            Some(lot) if in_last_lot <= ATTEMPTS_AT_ONCE => lot.push(*id),
            _ => {
                lots.push(vec![*id]);
                in_last_lot = attempts;
            }
        }
    }
    Ok(lots)
}
