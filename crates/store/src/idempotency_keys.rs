//! Finds out whether idempotency keys have been used.

use std::collections::{BTreeSet, HashMap};

use onbeat_model::{JobId, RunId};
use sea_orm::sea_query::{Expr, ExprTrait, UnionType};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait};

use crate::connection::{Db, as_stored};
use crate::error::Result;
use crate::runs::unindexed;
use crate::sql::padded;
use crate::tables::{run, spent_key};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyUse {
    Run(RunId),
    /// The key's run has been cleared from history.
    Spent,
}

/// Gives those of the jobs' keys that have been used. It takes one statement, so it misses no key whose run is being
/// cleared. The work grows with the square of the number of keys.
pub async fn uses(
    db: &impl Db,
    wanted: &[(JobId, String)],
) -> Result<HashMap<(JobId, String), KeyUse>> {
    let jobs = padded(BTreeSet::from_iter(wanted.iter().map(|(job, _)| job.0)));
    let keys = padded(wanted.iter().map(|(_, key)| key));
    let spent = spent_key::Entity::find()
        .filter(spent_key::Column::JobId.is_in(jobs.clone()))
        .filter(spent_key::Column::IdempotencyKey.is_in(keys.clone()))
        .select_only()
        .columns([spent_key::Column::JobId, spent_key::Column::IdempotencyKey])
        .expr(Expr::cust("NULL"));
    let mut query = run::Entity::find()
        .filter(run::Column::IdempotencyKey.is_in(keys))
        .filter(unindexed(run::Column::JobId).is_in(jobs))
        .select_only()
        .columns([
            run::Column::JobId,
            run::Column::IdempotencyKey,
            run::Column::Id,
        ]);
    QueryTrait::query(&mut query).union(UnionType::All, spent.into_query());
    let mut rows: Vec<(i32, String, Option<i64>)> = query.into_tuple().all(db).await?;

    // Of several uses of a key, the newest run counts.
    rows.sort_unstable_by_key(|(.., run)| *run);
    let found: HashMap<_, _> = rows
        .into_iter()
        .map(|(job, key, run)| ((JobId(job), key), run))
        .collect();
    let use_of = |(job, key): &(JobId, String)| {
        let run = found.get(&(*job, as_stored(key)))?;
        let key_use = run.map_or(KeyUse::Spent, |run| KeyUse::Run(RunId(run)));
        Some(((*job, key.clone()), key_use))
    };
    Ok(wanted.iter().filter_map(use_of).collect())
}
