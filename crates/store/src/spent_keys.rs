//! The idempotency keys of runs that were cleared from history before their retention was over.

use onbeat_model::{JobId, RunId, RunState, Time};
use onbeat_records::RunRecord;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait};

use crate::bulk;
use crate::connection::Db;
use crate::error::Result;
use crate::stored::millis;
use crate::tables::spent_key::{Column, Entity, Model};
use crate::tables::{job, run};

/// Keeps the keys of ended runs that are about to be deleted. An import's keys are not kept, so
/// that it can bring its runs again.
pub async fn keep(db: &impl Db, runs: &[RunId]) -> Result<()> {
    type Row = (i32, Option<String>, Option<i64>, String, i32);
    let rows: Vec<Row> = run::Entity::find()
        .filter(run::Column::Id.is_in(runs.iter().map(|run| run.0)))
        .select_only()
        .columns([
            run::Column::JobId,
            run::Column::IdempotencyKey,
            run::Column::EndedAt,
            run::Column::State,
            run::Column::Segment,
        ])
        .into_tuple()
        .all(db)
        .await?;
    let mut keys = Vec::new();
    for (job_id, key, ended_at, state, segment) in rows {
        if let Some((idempotency_key, ended_at)) = key.zip(ended_at)
            && segment != RunRecord::IMPORTED_SEGMENT
        {
            keys.push(Model {
                job_id,
                idempotency_key,
                ended_at,
                failed: state.parse().is_ok_and(RunState::is_failure),
            });
        }
    }
    bulk::upsert::<Entity>(db, keys, &[Column::EndedAt, Column::Failed]).await
}

/// Finds the keys whose runs ended before `runs` or, if they failed, before `failures`. Without a
/// `job`, it looks at the jobs that set no retention of their own.
pub struct Expired {
    pub job: Option<JobId>,
    pub runs: Time,
    pub failures: Time,
}

impl Expired {
    pub async fn exist(&self, db: &impl Db) -> Result<bool> {
        let first = Entity::find().filter(self.condition()).one(db).await?;
        Ok(first.is_some())
    }

    pub async fn delete(&self, db: &impl Db) -> Result<()> {
        Entity::delete_many()
            .filter(self.condition())
            .exec(db)
            .await?;
        Ok(())
    }

    fn condition(&self) -> Expr {
        let sets_retention = job::Column::Retention
            .is_not_null()
            .or(job::Column::FailureRetention.is_not_null());
        let with_own_retention = job::Entity::find()
            .filter(sets_retention)
            .select_only()
            .column(job::Column::Id);
        let of_jobs = match self.job {
            Some(job) => Column::JobId.eq(job.0),
            None => Column::JobId.not_in_subquery(with_own_retention.into_query()),
        };
        let is_old_success = Column::EndedAt
            .lt(millis(self.runs))
            .and(Column::Failed.eq(false));
        of_jobs.and(is_old_success.or(Column::EndedAt.lt(millis(self.failures))))
    }
}
