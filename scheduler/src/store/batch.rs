//! What the engine commits in one transaction.

use std::collections::BTreeMap;

use onbeat_model::{Address, AlarmId, GroupId, JobId, RunId, RunState, Time};
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, Iterable, PrimaryKeyToColumn, QueryFilter};

use super::rollups::{Streak, Timings, Totals};
use super::tables::{alarm, arrival, attempt, cursor, executor, id_sequence, job_failure, run};
use super::{CHUNK, Db, Result, Store, alarms, audit, encode, millis, runs};
use crate::record::{AlarmRecord, Arrival, AuditEntry, Cursor, ExecutorRecord, RunRecord};

/// Each row is held once, in its latest form; None stands for a deletion.
#[derive(Default)]
pub(crate) struct Batch {
    new_runs: BTreeMap<i64, run::Model>,
    runs: BTreeMap<i64, Option<run::Model>>,
    attempts: BTreeMap<i64, Option<attempt::Model>>,
    cursors: Vec<cursor::Model>,
    arrivals: BTreeMap<(i32, i64), Option<String>>,
    executors: BTreeMap<(i32, Address), Option<ExecutorRecord>>,
    pub ended: Vec<crate::meters::EndedRun>,
    totals: Totals,
    pub timings: Timings,
    streaks: BTreeMap<i64, Option<job_failure::Model>>,
    alarms: BTreeMap<AlarmId, AlarmRecord>,
    outbox: Vec<AlarmId>,
    audit: Vec<AuditEntry>,
    last_id: Option<i64>,
}

impl Batch {
    /// Takes what is unsaved of a run, and marks it saved.
    pub fn save_run(&mut self, run: &mut RunRecord) {
        let row = runs::to_row(run);
        if std::mem::take(&mut run.memory.is_new) || self.new_runs.contains_key(&row.id) {
            self.new_runs.insert(row.id, row);
        } else {
            self.runs.insert(row.id, Some(row));
        }
        self.attempts.extend(run.memory.dropped_attempts.drain(..).map(|attempt| (attempt.0, None)));
        for (position, record) in run.attempts.iter_mut().enumerate() {
            if std::mem::take(&mut record.memory.unsaved) && position > 0 {
                let row = attempt::Model { id: record.id.0, run_id: run.id.0, facts: encode(record) };
                self.attempts.insert(row.id, Some(row));
            }
        }
    }

    pub fn delete_run(&mut self, run: &RunRecord) {
        if !run.memory.is_new {
            self.runs.insert(run.id.0, None);
            let further =
                run.attempts.iter().skip(1).map(|attempt| &attempt.id).chain(&run.memory.dropped_attempts);
            self.attempts.extend(further.map(|attempt| (attempt.0, None)));
        }
    }

    /// Whether it stores the run's end, or withdraws the run.
    pub fn ends(&self, run: RunId) -> bool {
        let has_ended = |row: &run::Model| !row.state.parse().is_ok_and(RunState::is_open);
        self.new_runs.get(&run.0).is_some_and(has_ended)
            || self.runs.get(&run.0).is_some_and(|row| row.as_ref().is_none_or(has_ended))
    }

    pub fn save_cursor(&mut self, job: JobId, Cursor { revision, last, next, healthy_at }: Cursor) {
        self.cursors.push(cursor::Model {
            job_id: job.0,
            revision,
            last_at: last.map(millis),
            next_at: next.map(millis),
            healthy_at: healthy_at.map(millis),
        });
    }

    pub fn save_arrival(&mut self, child: JobId, arrival: &Arrival) {
        self.arrivals.insert((child.0, arrival.run.0), Some(encode(arrival)));
    }

    pub fn delete_arrival(&mut self, child: JobId, run: RunId) {
        self.arrivals.insert((child.0, run.0), None);
    }

    pub fn save_executor(&mut self, group: GroupId, address: &Address, record: Option<ExecutorRecord>) {
        self.executors.insert((group.0, address.clone()), record);
    }

    pub fn count(&mut self, ended_at: Time, group: GroupId, state: RunState, runs: i64) {
        self.totals.add(ended_at, group, state, runs);
    }

    pub fn save_streak(&mut self, job: JobId, streak: Option<Streak>) {
        let row = |Streak { failures, last_run, last_at }| job_failure::Model {
            job_id: job.0,
            failures: failures.cast_signed(),
            last_run_id: last_run.0,
            last_at: millis(last_at),
        };
        self.streaks.insert(job.0.into(), streak.map(row));
    }

    pub fn save_alarm(&mut self, alarm: &AlarmRecord) {
        self.alarms.insert(alarm.id, alarm.clone());
    }

    pub fn announce(&mut self, alarm: AlarmId) {
        self.outbox.push(alarm);
    }

    pub fn audit(&mut self, entry: AuditEntry) {
        self.audit.push(entry);
    }

    pub fn save_last_id(&mut self, id: i64) {
        self.last_id = Some(id);
    }
}

impl Store {
    pub(super) async fn write_batch(&self, batch: &Batch) -> Result<()> {
        let db = self.write().await?;
        // Deletions come first: a withdrawn run's time may be written again in the same batch.
        delete::<run::Entity>(&db, run::Column::Id, &batch.runs).await?;
        delete::<attempt::Entity>(&db, attempt::Column::Id, &batch.attempts).await?;
        // A plain insert, so that the unique key on job and slot refuses a second firing for one time.
        for rows in batch.new_runs.values().collect::<Vec<_>>().chunks(CHUNK) {
            let rows = rows.iter().map(|row| (*row).clone().into_active_model());
            run::Entity::insert_many(rows).exec_without_returning(&db).await?;
        }
        let changeable =
            [run::Column::State, run::Column::EndedAt, run::Column::Facts, run::Column::FirstAttempt];
        upsert::<run::Entity>(&db, batch.runs.values().flatten().cloned().collect(), &changeable).await?;
        upsert::<attempt::Entity>(
            &db,
            batch.attempts.values().flatten().cloned().collect(),
            &[attempt::Column::Facts],
        )
        .await?;
        let moved = [
            cursor::Column::Revision,
            cursor::Column::LastAt,
            cursor::Column::NextAt,
            cursor::Column::HealthyAt,
        ];
        upsert::<cursor::Entity>(&db, batch.cursors.clone(), &moved).await?;
        let sequence = Vec::from_iter(batch.last_id.map(|last| id_sequence::Model { id: 1, last }));
        upsert::<id_sequence::Entity>(&db, sequence, &[id_sequence::Column::Last]).await?;
        write_arrivals(&db, batch).await?;
        write_executors(&db, batch).await?;
        batch.totals.write(&db).await?;
        batch.timings.write(&db).await?;
        delete::<job_failure::Entity>(&db, job_failure::Column::JobId, &batch.streaks).await?;
        let streak =
            [job_failure::Column::Failures, job_failure::Column::LastRunId, job_failure::Column::LastAt];
        upsert::<job_failure::Entity>(&db, batch.streaks.values().flatten().cloned().collect(), &streak)
            .await?;
        let changeable = [alarm::Column::GroupId, alarm::Column::EndedAt, alarm::Column::Facts];
        upsert::<alarm::Entity>(&db, batch.alarms.values().map(alarms::to_row).collect(), &changeable)
            .await?;
        alarms::announce(&db, &batch.outbox).await?;
        for entry in &batch.audit {
            audit::add(&db, entry.clone()).await?;
        }
        super::commit(db).await
    }
}

async fn write_arrivals(db: &impl Db, batch: &Batch) -> Result<()> {
    let mut rows = Vec::new();
    for (&(child_id, run_id), facts) in &batch.arrivals {
        match facts {
            Some(facts) => rows.push(arrival::Model { child_id, run_id, facts: facts.clone() }),
            None => _ = arrival::Entity::delete_by_id((child_id, run_id)).exec(db).await?,
        }
    }
    upsert::<arrival::Entity>(db, rows, &[arrival::Column::Facts]).await
}

async fn write_executors(db: &impl Db, batch: &Batch) -> Result<()> {
    let mut rows = Vec::new();
    for ((group_id, address), record) in &batch.executors {
        let (group_id, address) = (*group_id, address.to_string());
        match record {
            Some(record) => rows.push(executor::Model { group_id, address, facts: encode(record) }),
            None => _ = executor::Entity::delete_by_id((group_id, address)).exec(db).await?,
        }
    }
    upsert::<executor::Entity>(db, rows, &[executor::Column::Facts]).await
}

pub(super) async fn upsert<E>(db: &impl Db, rows: Vec<E::Model>, changeable: &[E::Column]) -> Result<()>
where
    E: EntityTrait<Model: IntoActiveModel<E::ActiveModel>, ActiveModel: Send>,
{
    let mut rows = rows.into_iter().map(IntoActiveModel::into_active_model).collect::<Vec<_>>();
    while !rows.is_empty() {
        let chunk = rows.split_off(rows.len().saturating_sub(CHUNK));
        let update = OnConflict::columns(key_of::<E>()).update_columns(changeable.iter().copied()).to_owned();
        E::insert_many(chunk).on_conflict(update).exec_without_returning(db).await?;
    }
    Ok(())
}

async fn delete<E: EntityTrait>(
    db: &impl Db,
    id: E::Column,
    rows: &BTreeMap<i64, Option<E::Model>>,
) -> Result<()> {
    let ids: Vec<i64> = rows.iter().filter(|(_, row)| row.is_none()).map(|(id, _)| *id).collect();
    for ids in ids.chunks(CHUNK) {
        E::delete_many().filter(id.is_in(ids.iter().copied())).exec(db).await?;
    }
    Ok(())
}

pub(super) fn key_of<E: EntityTrait>() -> Vec<E::Column> {
    E::PrimaryKey::iter().map(PrimaryKeyToColumn::into_column).collect()
}
