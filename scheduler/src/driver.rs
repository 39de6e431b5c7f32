//! Gives the engine its clock, its database and its network.
//!
//! One batch commits at a time. Whatever happens meanwhile gathers into the next, so the busier the
//! server, the larger and cheaper its commits.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Scheduler;
use crate::engine::{Answer, Call, Engine};
use crate::handle::{Acknowledgement, Requests};
use crate::store::{Batch, StoreError};

const COMMIT_RETRY: Duration = Duration::from_millis(500);
/// Timers run on the monotonic clock. Waking this often notices a wall clock that was set.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub(crate) struct Driver {
    engine: Engine,
    scheduler: Scheduler,
    calls: JoinSet<(Call, Answer)>,
    /// At most one.
    commit: JoinSet<(Batch, Result<(), StoreError>)>,
    /// Owed when the commit under way succeeds, and when the one after it does.
    owed_now: Vec<Acknowledgement>,
    owed_next: Vec<Acknowledgement>,
}

impl Driver {
    pub fn new(engine: Engine, scheduler: Scheduler) -> Self {
        scheduler.engine().is_committing.store(true, Ordering::Relaxed);
        Self {
            engine,
            scheduler,
            calls: JoinSet::new(),
            commit: JoinSet::new(),
            owed_now: Vec::new(),
            owed_next: Vec::new(),
        }
    }

    /// Returns after `shutdown`, or as soon as a batch finds that its partitions have been taken over.
    pub async fn run(mut self, requests: &mut Requests, shutdown: &CancellationToken) {
        let mut is_stopping = false;
        let mut taken = Vec::new();
        loop {
            self.engine.set_time(self.scheduler.now());
            while let Some(answered) = self.calls.try_join_next() {
                let (call, answer) = unwind(answered);
                self.engine.answered(call, answer);
            }
            if let Some(Ok(overdue)) =
                self.engine.next_wake().map(|wake| (self.scheduler.now() - wake).to_std())
            {
                self.scheduler.store().meters().note_lag(overdue);
            }
            self.engine.step();
            for call in self.engine.take_calls() {
                let scheduler = self.scheduler.clone();
                self.calls.spawn(async move {
                    let answer = scheduler.network().perform(&call, &scheduler.cluster().lease).await;
                    (call, answer)
                });
            }
            self.start_commit(is_stopping);
            if is_stopping && self.commit.is_empty() && !self.engine.has_sends_in_flight() {
                return;
            }

            let pause = self.pause();
            tokio::select! {
                Some(committed) = self.commit.join_next() => match unwind(committed) {
                    (_, Err(StoreError::Deposed)) => return,
                    (batch, result) => self.finish_commit(batch, result),
                },
                Some(answered) = self.calls.join_next() => {
                    let (call, answer) = unwind(answered);
                    self.engine.set_time(self.scheduler.now());
                    self.engine.answered(call, answer);
                }
                1.. = requests.recv_many(&mut taken, 256) => {
                    self.engine.set_time(self.scheduler.now());
                    self.owed_next.extend(taken.drain(..).filter_map(|request| request(&mut self.engine)));
                }
                () = shutdown.cancelled(), if !is_stopping => {
                    is_stopping = true;
                    self.engine.set_time(self.scheduler.now());
                    self.engine.begin_shutdown();
                }
                // Even a zero sleep would wait for the timer's next millisecond.
                () = async { if pause.is_zero() { tokio::task::yield_now().await } else { tokio::time::sleep(pause).await } } => {}
            }
        }
    }

    fn pause(&self) -> Duration {
        let batch = self.engine.batch_deadline().filter(|_| self.commit.is_empty());
        let wake = self.engine.next_wake().into_iter().chain(batch).min();
        wake.map_or(LONGEST_SLEEP, |at| self.scheduler.clock().until(at).min(LONGEST_SLEEP))
    }

    fn start_commit(&mut self, is_stopping: bool) {
        if !self.commit.is_empty() {
            return;
        }
        if !self.engine.has_unsaved() {
            self.owed_next.drain(..).for_each(|acknowledge| acknowledge());
        }
        if self.engine.batch_deadline().is_some_and(|deadline| {
            deadline <= self.scheduler.now() || !self.owed_next.is_empty() || is_stopping
        }) {
            self.owed_now = std::mem::take(&mut self.owed_next);
            let batch = self.engine.take_batch();
            self.spawn_commit(batch, None);
        }
    }

    fn spawn_commit(&mut self, batch: Batch, delay: Option<Duration>) {
        let store = self.scheduler.store().clone();
        self.commit.spawn(async move {
            if let Some(delay) = delay {
                tokio::time::sleep(delay).await;
            }
            let result = store.commit_batch(&batch).await;
            (batch, result)
        });
    }

    fn finish_commit(&mut self, batch: Batch, result: Result<(), StoreError>) {
        self.engine.set_time(self.scheduler.now());
        let was_committing = self.scheduler.engine().is_committing.swap(result.is_ok(), Ordering::Relaxed);
        match result {
            Ok(()) => {
                if !was_committing {
                    tracing::info!("the database takes writes again, and scheduling resumes");
                }
                self.engine.batch_committed();
                self.scheduler.engine().waiters.wake(|run| batch.ends(run));
                self.scheduler.cluster().batch_committed(&batch);
                self.owed_now.drain(..).for_each(|acknowledge| acknowledge());
            }
            Err(error) => {
                if was_committing {
                    tracing::error!(%error, "the database refuses writes; nothing more is sent until it takes them");
                }
                // Dropping an acknowledgement tells its caller that the database is away.
                self.owed_now.clear();
                self.owed_next.clear();
                self.engine.database_is_away();
                self.spawn_commit(batch, Some(COMMIT_RETRY));
            }
        }
    }
}

/// The engine cannot go on without an answer, so a panic in one of its tasks is its own.
pub(crate) fn unwind<T>(joined: Result<T, tokio::task::JoinError>) -> T {
    joined.unwrap_or_else(|error| {
        std::panic::resume_unwind(error.try_into_panic().unwrap_or_else(|error| Box::new(error)))
    })
}
