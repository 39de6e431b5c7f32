//! Gives the engine its clock, its database and its network.
//!
//! One batch commits at a time. Whatever happens meanwhile gathers into the next, so the busier the
//! server, the larger and cheaper its commits.

use onbeat_engine::WorkRead;
use onbeat_records::WorkPage;
use tokio::sync::Semaphore;
mod dispatcher;
mod fault;
mod log_copier;
mod pace;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use onbeat_engine::{Answer, Call, CallKind, Engine};
use onbeat_records::{Batch, Clock};
use onbeat_store::{Store, StoreError};
use tokio::runtime::Handle;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::fault::Fault;
use self::pace::Pace;
use crate::cluster::Cluster;
use crate::engine_handle::{Acknowledgement, EngineHandle, Request, Requests};
use crate::task::result_or_panic;

pub(crate) use self::dispatcher::Dispatcher;

const COMMIT_RETRY_DELAY: Duration = Duration::from_millis(500);
/// Timers run on the monotonic clock. Waking this often notices a wall clock that was set.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// A batch for so many jobs gains nothing by growing further.
const FULL_BATCH_JOBS: usize = 4096;

/// Calls that left together, and their answers in the same order.
type Answered = (Vec<Call>, Vec<Answer>);

/// Why a server's membership of the cluster ends.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    LeaseLost,
    /// What the engine has in memory can no longer be used.
    EngineOutdated,
    Shutdown,
}

pub(crate) struct Driver {
    engine: Engine,
    handle: EngineHandle,
    store: Store,
    clock: Clock,
    cluster: Arc<Cluster>,
    dispatcher: Arc<Dispatcher>,
    /// The threads for commits.
    scheduling: Handle,
    /// The threads for calls that read a log, which stay off the engine's thread.
    workers: Handle,
    /// Calls to listening executors. Each answer makes room for another send, so the engine gets it at once.
    calls: JoinSet<Answered>,
    link_calls: JoinSet<Answered>,
    /// Answers from links that the engine has not been given yet.
    unread_answers: Vec<Answered>,
    /// How many answers from links the engine has been given.
    read_answers: usize,
    /// The reads of timers and items. They take turns, so that they leave the engine's other reads a connection.
    reads: JoinSet<(WorkRead, WorkPage)>,
    reading: Arc<Semaphore>,
    /// The commit under way. There is at most one.
    commit: JoinSet<(Batch, Result<(), StoreError>)>,
    /// The acknowledgements that wait for the commit under way.
    awaiting_commit: Vec<Acknowledgement>,
    /// The acknowledgements that wait for the commit after it.
    awaiting_next_commit: Vec<Acknowledgement>,
    pace: Pace,
}

impl Driver {
    /// A driver must be made on the threads for commits, and run on the engine's thread.
    pub fn new(
        mut engine: Engine,
        handle: EngineHandle,
        store: Store,
        clock: Clock,
        cluster: Arc<Cluster>,
        dispatcher: Arc<Dispatcher>,
        workers: Handle,
    ) -> Self {
        handle.is_committing.store(true, Ordering::Relaxed);
        if dispatcher.spans.is_some() {
            engine.record_spans();
        }
        Self {
            engine,
            handle,
            store,
            clock,
            cluster,
            dispatcher,
            scheduling: Handle::current(),
            workers,
            calls: JoinSet::new(),
            link_calls: JoinSet::new(),
            unread_answers: Vec::new(),
            read_answers: 0,
            reads: JoinSet::new(),
            reading: Arc::new(Semaphore::new(1)),
            commit: JoinSet::new(),
            awaiting_commit: Vec::new(),
            awaiting_next_commit: Vec::new(),
            pace: Pace::default(),
        }
    }

    /// Returns after `shutdown`, as soon as a batch finds that its partitions have been taken over, or after a fault
    /// that takes a new engine.
    pub async fn run(mut self, requests: &mut Requests, shutdown: &CancellationToken) -> End {
        let driven = AssertUnwindSafe(self.drive(requests, shutdown))
            .catch_unwind()
            .await;
        let fault = match driven {
            Ok(Ok(end)) => return end,
            Ok(Err(fault)) => fault,
            Err(_) => Fault::panic_in(self.engine.active_job()),
        };
        // The last batch must not overtake one that is still on its way.
        if let Some(Ok((_, Ok(())))) = self.commit.join_next().await {
            acknowledge_all(&mut self.awaiting_commit);
        }
        let setting_aside = fault.set_aside(self.engine, self.store);
        _ = AbortOnDropHandle::new(self.scheduling.spawn(setting_aside)).await;
        End::EngineOutdated
    }

    async fn drive(
        &mut self,
        requests: &mut Requests,
        shutdown: &CancellationToken,
    ) -> Result<End, Fault> {
        let mut is_stopping = false;
        loop {
            self.engine.set_time(self.clock.now());
            self.collect_answers();
            let answered = (!self.engine.has_sends_due()).then_some(self.link_answer_count());
            self.pace.resume_reading_if_due(answered, Instant::now());
            let is_reading = !self.pace.is_reading_paused();
            if is_reading {
                self.read_queued(requests);
            }
            self.step();
            // The calls run on this thread too, and leave before anything else is done.
            yield_now().await;
            self.engine.set_time(self.clock.now());
            self.start_commit(is_stopping);
            if is_stopping && self.commit.is_empty() && !self.engine.has_sends_in_flight() {
                return Ok(End::Shutdown);
            }

            let pause = self.pause();
            tokio::select! {
                biased;
                Some(committed) = self.commit.join_next() => match result_or_panic(committed) {
                    (_, Err(StoreError::Fenced)) => return Ok(End::LeaseLost),
                    (_, Err(StoreError::Refused { jobs, cause })) => return Err(Fault::refusal(jobs, cause)),
                    (batch, result) => self.finish_commit(batch, result),
                },
                () = shutdown.cancelled(), if !is_stopping => {
                    is_stopping = true;
                    self.engine.set_time(self.clock.now());
                    self.engine.begin_shutdown();
                }
                // Even a zero sleep would wait for the timer's next millisecond.
                () = async {}, if pause.is_zero() => {}
                Some(answered) = self.calls.join_next() => self.apply_answers(result_or_panic(answered)),
                Some(answered) = self.link_calls.join_next() => self.unread_answers.push(result_or_panic(answered)),
                Some(read) = self.reads.join_next() => self.apply_page(result_or_panic(read)),
                Some(request) = requests.recv(), if is_reading => self.apply_request(request),
                () = sleep(pause) => {}
            }
        }
    }

    fn apply_page(&mut self, (read, page): (WorkRead, WorkPage)) {
        self.engine.set_time(self.clock.now());
        self.engine.page_read(read, page);
    }

    /// A read that fails is repeated until it succeeds. A database that is away is reported elsewhere.
    fn spawn_read(&mut self, read: WorkRead) {
        let store = self.store.clone();
        let reading = self.reading.clone();
        let page = async move {
            loop {
                let turn = reading.acquire().await;
                if let Ok(page) =
                    onbeat_store::work::page(store.engine_readers(), &read.query).await
                {
                    return (read, page);
                }
                drop(turn);
                sleep(COMMIT_RETRY_DELAY).await;
            }
        };
        self.reads.spawn_on(page, &self.scheduling);
    }

    fn collect_answers(&mut self) {
        while let Some(read) = self.reads.try_join_next() {
            self.apply_page(result_or_panic(read));
        }
        while let Some(answered) = self.calls.try_join_next() {
            self.apply_answers(result_or_panic(answered));
        }
        while let Some(answered) = self.link_calls.try_join_next() {
            self.unread_answers.push(result_or_panic(answered));
        }
    }

    fn link_answer_count(&self) -> usize {
        self.read_answers + self.unread_answers.len()
    }

    /// Reads only what is queued already, so that the engine gets its turn however fast more comes. Requests, most of
    /// which are results, go first, since the answer to an order whose run has ended needs no attention.
    fn read_queued(&mut self, requests: &mut Requests) {
        for _ in 0..requests.len() {
            if let Ok(request) = requests.try_recv() {
                self.apply_request(request);
            }
        }
        self.read_answers += self.unread_answers.len();
        for answered in std::mem::take(&mut self.unread_answers) {
            self.apply_answers(answered);
        }
    }

    fn apply_answers(&mut self, (calls, answers): Answered) {
        self.engine.set_time(self.clock.now());
        for (call, answer) in calls.into_iter().zip(answers) {
            self.engine.answered(call, answer);
        }
    }

    fn apply_request(&mut self, request: Request) {
        self.engine.set_time(self.clock.now());
        let acknowledgement = request(&mut self.engine);
        if acknowledgement.as_ref().is_some_and(|it| it.is_urgent) {
            self.pace.end_gap();
        }
        self.awaiting_next_commit.extend(acknowledgement);
    }

    /// Lets the engine do some of what is due, and starts the calls that come of it.
    fn step(&mut self) {
        let lag = self.engine.take_lag();
        self.store
            .meters()
            .note_lag(lag.to_std().unwrap_or_default());
        let is_in_burst = self.engine.step();
        if is_in_burst && self.engine.unsaved_jobs() < FULL_BATCH_JOBS {
            let half_the_lead = self.engine.lead().to_std().unwrap_or_default() / 2;
            self.pace.postpone_commit(half_the_lead, Instant::now());
        }
        for calls in dispatcher::bundle(self.engine.take_calls()) {
            self.spawn_calls(calls);
        }
        for read in self.engine.take_reads() {
            self.spawn_read(read);
        }
        if self.engine.has_sends_due() {
            self.pace.pause_reading(
                self.link_answer_count() + self.link_calls.len(),
                Instant::now(),
            );
        }
    }

    fn spawn_calls(&mut self, calls: Vec<Call>) {
        let is_link = calls[0].target.address.is_link();
        let reads_a_log = matches!(
            calls[0].kind,
            CallKind::CopyLog(_) | CallKind::Inquire { log: Some(_), .. }
        );
        let dispatcher = self.dispatcher.clone();
        let performed = async move {
            let answers = dispatcher.perform(&calls).await;
            (calls, answers)
        };
        let tasks = if is_link {
            &mut self.link_calls
        } else {
            &mut self.calls
        };
        if reads_a_log {
            tasks.spawn_on(performed, &self.workers);
        } else {
            tasks.spawn(performed);
        }
    }

    /// How long the driver may sleep if nothing wakes it.
    fn pause(&self) -> Duration {
        let until_wake = self.engine.next_wake().map(|at| self.clock.until(at));
        let until_reading = self.pace.until_reading_resumes(Instant::now());
        [until_wake, self.until_commit(), until_reading]
            .into_iter()
            .flatten()
            .fold(LONGEST_SLEEP, Duration::min)
    }

    /// Gives `None` while a commit is under way, or there is nothing to commit.
    fn until_commit(&self) -> Option<Duration> {
        let deadline = self
            .engine
            .batch_deadline()
            .filter(|_| self.commit.is_empty())?;
        let wanted = if self.awaiting_next_commit.is_empty() {
            self.clock.until(deadline)
        } else {
            Duration::ZERO
        };
        if self.engine.awaits_commit() {
            return Some(wanted);
        }
        Some(wanted.max(self.pace.until_commit(Instant::now())))
    }

    fn start_commit(&mut self, is_stopping: bool) {
        // Requests that changed nothing need no commit.
        if self.commit.is_empty() && !self.engine.has_unsaved() {
            acknowledge_all(&mut self.awaiting_next_commit);
        }
        if self
            .until_commit()
            .is_some_and(|wait| wait.is_zero() || is_stopping)
        {
            self.awaiting_commit = std::mem::take(&mut self.awaiting_next_commit);
            let batch = self.engine.take_batch();
            self.pace.commit_begins(batch.run_count(), Instant::now());
            self.spawn_commit(batch, None);
        }
    }

    fn spawn_commit(&mut self, batch: Batch, delay: Option<Duration>) {
        let store = self.store.clone();
        let commit = async move {
            if let Some(delay) = delay {
                sleep(delay).await;
            }
            let result = store.commit_batch(&batch).await;
            (batch, result)
        };
        self.commit.spawn_on(commit, &self.scheduling);
    }

    fn finish_commit(&mut self, batch: Batch, result: Result<(), StoreError>) {
        self.engine.set_time(self.clock.now());
        let was_committing = self
            .handle
            .is_committing
            .swap(result.is_ok(), Ordering::Relaxed);
        match result {
            Ok(()) => {
                if !was_committing {
                    tracing::info!("the database takes writes again, and scheduling resumes");
                }
                self.engine.batch_committed();
                self.handle.waiters.wake(|run| batch.ends(run));
                self.cluster.batch_committed(&batch);
                acknowledge_all(&mut self.awaiting_commit);
                // Freeing thousands of records takes long enough to make a send late.
                let spans = self.dispatcher.spans.clone();
                self.scheduling.spawn(async move {
                    let batch = batch;
                    if let Some(spans) = spans {
                        spans.offer(batch.spans);
                    }
                });
            }
            Err(error) => {
                if was_committing {
                    tracing::error!(%error, "the database refuses writes; nothing more is sent until it takes them");
                }
                // Dropping an acknowledgement tells its caller that the database is away.
                self.awaiting_commit.clear();
                self.awaiting_next_commit.clear();
                self.engine.database_is_away();
                self.spawn_commit(batch, Some(COMMIT_RETRY_DELAY));
            }
        }
    }
}

fn acknowledge_all(acknowledgements: &mut Vec<Acknowledgement>) {
    for acknowledgement in acknowledgements.drain(..) {
        (acknowledgement.send)();
    }
}
