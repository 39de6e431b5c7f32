//! Gives the engine its clock, its database and its network.
//!
//! One batch commits at a time. Whatever happens meanwhile gathers into the next, so the busier the
//! server, the larger and cheaper its commits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Clock;
use crate::engine::{Answer, Call, Engine};
use crate::handle::{Acknowledgement, EngineHandle, Request};
use crate::network::Network;
use crate::store::{Batch, Store, StoreError};
use crate::waiters::Waiters;

const COMMIT_RETRY: Duration = Duration::from_millis(500);
/// Timers run on the monotonic clock. Waking this often notices a wall clock that was set.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub(crate) struct Driver {
    engine: Engine,
    store: Store,
    network: Network,
    clock: Clock,
    is_committing: Arc<AtomicBool>,
    waiters: Arc<Waiters>,
    calls: JoinSet<(Call, Answer)>,
    /// At most one.
    commit: JoinSet<(Batch, Result<(), StoreError>)>,
    /// Owed when the commit under way succeeds, and when the one after it does.
    owed_now: Vec<Acknowledgement>,
    owed_next: Vec<Acknowledgement>,
}

impl Driver {
    pub fn new(engine: Engine, handle: &EngineHandle, store: Store, network: Network, clock: Clock) -> Self {
        Self {
            engine,
            store,
            network,
            clock,
            is_committing: handle.is_committing.clone(),
            waiters: handle.waiters.clone(),
            calls: JoinSet::new(),
            commit: JoinSet::new(),
            owed_now: Vec::new(),
            owed_next: Vec::new(),
        }
    }

    pub async fn run(mut self, mut requests: mpsc::Receiver<Request>, shutdown: CancellationToken) {
        let mut is_stopping = false;
        let mut taken = Vec::new();
        loop {
            self.engine.set_time(self.clock.now());
            while let Some(answered) = self.calls.try_join_next() {
                let (call, answer) = unwind(answered);
                self.engine.answered(call, answer);
            }
            self.engine.step();
            for call in self.engine.take_calls() {
                let network = self.network.clone();
                self.calls.spawn(async move {
                    let answer = network.perform(&call).await;
                    (call, answer)
                });
            }
            self.start_commit(is_stopping);
            if is_stopping && self.commit.is_empty() && !self.engine.has_sends_in_flight() {
                return;
            }

            let pause = self.pause();
            tokio::select! {
                Some(committed) = self.commit.join_next() => self.finish_commit(unwind(committed)),
                Some(answered) = self.calls.join_next() => {
                    let (call, answer) = unwind(answered);
                    self.engine.set_time(self.clock.now());
                    self.engine.answered(call, answer);
                }
                1.. = requests.recv_many(&mut taken, 256) => {
                    self.engine.set_time(self.clock.now());
                    self.owed_next.extend(taken.drain(..).filter_map(|request| request(&mut self.engine)));
                }
                () = shutdown.cancelled(), if !is_stopping => {
                    is_stopping = true;
                    self.engine.set_time(self.clock.now());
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
        wake.map_or(LONGEST_SLEEP, |at| self.clock.until(at).min(LONGEST_SLEEP))
    }

    fn start_commit(&mut self, is_stopping: bool) {
        if !self.commit.is_empty() {
            return;
        }
        if !self.engine.has_unsaved() {
            self.owed_next.drain(..).for_each(|acknowledge| acknowledge());
        }
        if self
            .engine
            .batch_deadline()
            .is_some_and(|deadline| deadline <= self.clock.now() || !self.owed_next.is_empty() || is_stopping)
        {
            self.owed_now = std::mem::take(&mut self.owed_next);
            let batch = self.engine.take_batch();
            self.spawn_commit(batch, None);
        }
    }

    fn spawn_commit(&mut self, batch: Batch, delay: Option<Duration>) {
        let store = self.store.clone();
        self.commit.spawn(async move {
            if let Some(delay) = delay {
                tokio::time::sleep(delay).await;
            }
            let result = store.commit_batch(&batch).await;
            (batch, result)
        });
    }

    fn finish_commit(&mut self, (batch, result): (Batch, Result<(), StoreError>)) {
        self.engine.set_time(self.clock.now());
        let was_committing = self.is_committing.swap(result.is_ok(), Ordering::Relaxed);
        match result {
            Ok(()) => {
                if !was_committing {
                    tracing::info!("the database takes writes again, and scheduling resumes");
                }
                self.engine.batch_committed();
                self.waiters.wake(|run| batch.ends(run));
                self.owed_now.drain(..).for_each(|acknowledge| acknowledge());
            }
            Err(error) => {
                if was_committing {
                    tracing::error!(%error, "the database refuses writes; nothing more is sent until it takes them");
                }
                // Dropping an acknowledgement tells its caller that the database is away.
                self.owed_now.clear();
                self.owed_next.clear();
                self.engine.batch_failed();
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
