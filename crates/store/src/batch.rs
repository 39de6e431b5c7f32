//! Writes a batch of the engine's changes in one transaction.

use crate::work::WorkRows;
use std::collections::BTreeMap;
use std::time::Instant;

use onbeat_records::Batch;
use sea_orm::EntityTrait;

use crate::connection::{Db, commit};
use crate::error::{Result, StoreError};
use crate::partitions::FenceCheck;
use crate::store::Store;
use crate::stored::{encode, millis};
use crate::tables::{alarm, arrival, attempt, cursor, executor, job_failure, run};
use crate::{
    alarms, audit, bulk, partition_messages, partitions, permits, refusal, rollups, run_rows,
};

impl Store {
    /// Commits a batch. It may be called again after an error: a batch that was committed after all
    /// is not written twice. Only after [`StoreError::Refused`] and [`StoreError::Fenced`] is that in vain.
    pub async fn commit_batch(&self, batch: &Batch) -> Result<()> {
        let began = Instant::now();
        let mut outcome = self.write_batch(batch).await;
        // A deadlock, or one connection that broke, is no outage.
        if matches!(outcome, Err(StoreError::Database(_))) {
            self.meters.failed_commits.inc();
            outcome = self.write_batch(batch).await;
        }
        if outcome.as_ref().is_err_and(refusal::is_permanent) {
            outcome = self.write_past_refusal(batch).await;
        }
        if let Err(error) = outcome {
            self.meters.failed_commits.inc();
            return Err(error);
        }
        self.note_stored_disk_alarm(batch);
        self.meters.batch_committed(began.elapsed(), batch);
        Ok(())
    }

    /// Writes a part of a batch, and takes it back.
    pub(crate) async fn try_out(&self, part: &Batch) -> Result<()> {
        let runs = RunRows::of(part);
        let db = self.engine.begin_writing(None).await?;
        runs.write(&db).await?;
        WorkRows::of(part).write(&db).await?;
        write_cursors(&db, part).await?;
        write_arrivals(&db, part).await?;
        write_executors(&db, part).await?;
        write_streaks(&db, part).await?;
        write_alarms(&db, part).await?;
        partition_messages::write(&db, part).await
    }

    pub(crate) async fn write_batch(&self, batch: &Batch) -> Result<()> {
        self.require_room_for_batch()?;
        // Runs are encoded before the transaction begins, so that it holds its locks no longer than
        // the SQL takes.
        let runs = RunRows::of(batch);
        let work = WorkRows::of(batch);
        let db = self.engine.begin_writing(None).await?;
        let FenceCheck::Passed { writer_partition } =
            partitions::check_fence(&db, &batch.fence).await?
        else {
            return Ok(());
        };
        runs.write(&db).await?;
        work.write(&db).await?;
        write_cursors(&db, batch).await?;
        write_arrivals(&db, batch).await?;
        write_executors(&db, batch).await?;
        rollups::add_totals(&db, batch, writer_partition).await?;
        rollups::add_timings(&db, &batch.timings, writer_partition).await?;
        write_streaks(&db, batch).await?;
        write_alarms(&db, batch).await?;
        audit::add_many(&db, batch.audit.clone()).await?;
        partition_messages::write(&db, batch).await?;
        // Permits come last, because they take the one lock that servers share.
        permits::write(&db, &batch.permits).await?;
        commit(db).await
    }
}

/// The rows of a batch's runs and attempts.
struct RunRows {
    deleted_runs: Vec<i64>,
    deleted_attempts: Vec<i64>,
    new_runs: Vec<run::Model>,
    changed_runs: Vec<run::Model>,
    attempts: Vec<attempt::Model>,
}

impl RunRows {
    fn of(batch: &Batch) -> Self {
        Self {
            deleted_runs: deleted(&batch.runs).map(|run| run.0).collect(),
            deleted_attempts: deleted(&batch.attempts).map(|attempt| attempt.0).collect(),
            new_runs: batch
                .new_runs
                .values()
                .map(|run| run_rows::of_run(run))
                .collect(),
            changed_runs: batch
                .runs
                .values()
                .flatten()
                .map(|run| run_rows::of_run(run))
                .collect(),
            attempts: batch
                .attempts
                .values()
                .flatten()
                .map(run_rows::of_attempt)
                .collect(),
        }
    }

    async fn write(self, db: &impl Db) -> Result<()> {
        // Deletions come first: a withdrawn run's time may be written again in the same batch.
        bulk::delete::<run::Entity>(db, run::Column::Id, self.deleted_runs).await?;
        bulk::delete::<attempt::Entity>(db, attempt::Column::Id, self.deleted_attempts).await?;
        // This is a plain insert, so that the unique key on job and slot refuses a second firing
        // for one time.
        bulk::insert::<run::Entity>(db, self.new_runs).await?;
        let changeable = [
            run::Column::State,
            run::Column::EndedAt,
            run::Column::Facts,
            run::Column::FirstAttempt,
        ];
        bulk::upsert::<run::Entity>(db, self.changed_runs, &changeable).await?;
        bulk::upsert::<attempt::Entity>(db, self.attempts, &[attempt::Column::Facts]).await
    }
}

async fn write_cursors(db: &impl Db, batch: &Batch) -> Result<()> {
    let rows = batch.cursors.iter().map(|(job, cursor)| cursor::Model {
        job_id: job.0,
        revision: cursor.revision,
        last_at: cursor.last.map(millis),
        next_at: cursor.next.map(millis),
        healthy_at: cursor.healthy_at.map(millis),
        zone_offset: cursor.zone_offset,
    });
    let changeable = [
        cursor::Column::Revision,
        cursor::Column::LastAt,
        cursor::Column::NextAt,
        cursor::Column::HealthyAt,
        cursor::Column::ZoneOffset,
    ];
    bulk::upsert::<cursor::Entity>(db, rows.collect::<Vec<_>>(), &changeable).await
}

async fn write_arrivals(db: &impl Db, batch: &Batch) -> Result<()> {
    let mut rows = Vec::new();
    for ((child, run), arrival) in &batch.arrivals {
        match arrival {
            Some(arrival) => rows.push(arrival::Model {
                child_id: child.0,
                run_id: run.0,
                facts: encode(arrival),
            }),
            None => {
                _ = arrival::Entity::delete_by_id((child.0, run.0))
                    .exec(db)
                    .await?
            }
        }
    }
    bulk::upsert::<arrival::Entity>(db, rows, &[arrival::Column::Facts]).await
}

async fn write_executors(db: &impl Db, batch: &Batch) -> Result<()> {
    if batch.executors.is_empty() {
        return Ok(());
    }
    crate::encryption::refresh(db).await?;
    let withheld = db.set_aside().withheld().executors.clone();
    let mut rows = Vec::new();
    for ((group, address), record) in &batch.executors {
        let address = address.to_string();
        // The engine has only a stand-in for an unreadable executor, which must not replace its row.
        if withheld.contains(&(*group, address.clone())) {
            continue;
        }
        match record {
            Some(record) => rows.push(executor::Model {
                group_id: group.0,
                address,
                facts: db.cipher().seal(&encode(record)),
            }),
            None => {
                _ = executor::Entity::delete_by_id((group.0, address))
                    .exec(db)
                    .await?
            }
        }
    }
    bulk::upsert::<executor::Entity>(db, rows, &[executor::Column::Facts]).await
}

async fn write_streaks(db: &impl Db, batch: &Batch) -> Result<()> {
    let ended = deleted(&batch.streaks).map(|job| job.0.into()).collect();
    bulk::delete::<job_failure::Entity>(db, job_failure::Column::JobId, ended).await?;
    let mut rows = Vec::new();
    for (job, streak) in &batch.streaks {
        rows.extend(streak.map(|streak| job_failure::Model {
            job_id: job.0,
            failures: streak.failures.cast_signed(),
            last_run_id: streak.last_run.0,
            last_at: millis(streak.last_at),
        }));
    }
    let changeable = [
        job_failure::Column::Failures,
        job_failure::Column::LastRunId,
        job_failure::Column::LastAt,
    ];
    bulk::upsert::<job_failure::Entity>(db, rows, &changeable).await
}

async fn write_alarms(db: &impl Db, batch: &Batch) -> Result<()> {
    let changeable = [
        alarm::Column::GroupId,
        alarm::Column::EndedAt,
        alarm::Column::Facts,
    ];
    bulk::upsert::<alarm::Entity>(db, batch.alarms.values().map(alarms::to_row), &changeable)
        .await?;
    alarms::announce(db, &batch.outbox).await
}

/// The keys of the records that a batch deletes.
fn deleted<K: Copy, V>(changes: &BTreeMap<K, Option<V>>) -> impl Iterator<Item = K> {
    changes
        .iter()
        .filter(|(_, change)| change.is_none())
        .map(|(key, _)| *key)
}
