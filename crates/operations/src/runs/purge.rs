//! Removes ended runs, a few at a time, so that the engine's commits never wait long.

use chrono::TimeDelta;
use onbeat_model::{JobId, RunId, RunState, Time};
use onbeat_records::GroupScope;
use onbeat_store::history::{self, Candidate};
use onbeat_store::run_lists::Segments;
use onbeat_store::{self as store, Store};
use tokio::time::{Instant, sleep};

const RUNS_PER_TRANSACTION: usize = 500;

/// Runs that ended before these times are removed.
#[derive(Clone, Copy)]
pub struct Cutoff {
    pub runs: Time,
    pub failures: Time,
}

impl Cutoff {
    /// Failures are never kept for a shorter time than other runs.
    pub fn new(now: Time, runs: TimeDelta, failures: Option<TimeDelta>) -> Self {
        Self {
            runs: now - runs,
            failures: now - failures.map_or(runs, |failures| failures.max(runs)),
        }
    }

    pub fn covers(self, run: &Candidate) -> bool {
        let cutoff = if run.state.is_failure() || run.state == RunState::Missed {
            self.failures
        } else {
            self.runs
        };
        run.ended_at.is_some_and(|ended_at| ended_at < cutoff)
    }
}

/// Removes the runs of one job, or of all jobs, that ran in the `groups` and ended `before`. Returns
/// their number.
pub(super) async fn remove(
    store: &Store,
    job: Option<JobId>,
    groups: &GroupScope,
    before: Time,
) -> store::Result<u64> {
    let cutoff = Cutoff {
        runs: before,
        failures: before,
    };
    let mut batch = DeleteBatch::new(store).await?;
    batch.keeps_keys = true;
    batch
        .add(job, cutoff, |run| groups.includes(run.group))
        .await?;
    batch.flush().await?;
    Ok(batch.removed)
}

/// Gathers runs, of one job or many, and deletes them whenever there are enough for a transaction.
pub struct DeleteBatch<'a> {
    store: &'a Store,
    segments: Segments,
    gathered: Vec<RunId>,
    removed: u64,
    /// The runs' retention is not over, so their idempotency keys have to outlast them.
    keeps_keys: bool,
}

impl<'a> DeleteBatch<'a> {
    pub async fn new(store: &'a Store) -> store::Result<Self> {
        let segments = Segments::read(store.readers()).await?;
        Ok(Self {
            store,
            segments,
            gathered: Vec::new(),
            removed: 0,
            keeps_keys: false,
        })
    }

    /// Adds the old runs of one job, or of all jobs, as far as `is_wanted` accepts them.
    pub async fn add(
        &mut self,
        job: Option<JobId>,
        cutoff: Cutoff,
        is_wanted: impl Fn(&Candidate) -> bool,
    ) -> store::Result<()> {
        let mut after = RunId(0);
        loop {
            let job = job.map(|job| (job, &self.segments));
            let candidates = history::recorded_before(
                self.store.readers(),
                job,
                after,
                cutoff.runs,
                RUNS_PER_TRANSACTION as u64,
            )
            .await?;
            let Some(last) = candidates.last() else {
                return Ok(());
            };
            after = last.id;
            let old = candidates
                .iter()
                .filter(|run| cutoff.covers(run) && is_wanted(run));
            self.gathered.extend(old.map(|run| run.id));
            if self.gathered.len() >= RUNS_PER_TRANSACTION {
                self.flush().await?;
            }
        }
    }

    /// Deletes the runs that have been gathered, their logs and items first.
    pub async fn flush(&mut self) -> store::Result<()> {
        while !self.gathered.is_empty() {
            let db = self.store.write().await?;
            let began = Instant::now();
            let had_parts = history::delete_some_logs(&db, &self.gathered).await?
                || store::items::delete_some(&db, &self.gathered).await?;
            // A transaction deletes some logs, some items or the runs, so that it stays short.
            if !had_parts {
                if self.keeps_keys {
                    store::spent_keys::keep(&db, &self.gathered).await?;
                }
                self.removed += history::delete(&db, &std::mem::take(&mut self.gathered)).await?;
            }
            store::commit(db).await?;
            // The pause leaves at least half of the database's time to current runs.
            sleep(began.elapsed()).await;
        }
        Ok(())
    }
}
