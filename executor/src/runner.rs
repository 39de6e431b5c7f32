//! Admits the listening mode's attempts and runs them, one at a time for each job.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use onbeat_protocol::link::Diagnosis;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::attempt::{Attempt, AttemptResult};
use crate::execution::{self, StopReason};
use crate::handler::Handler;
use crate::handler_registry::HandlerRegistry;
use crate::logs::{LogFile, LogStore};
use crate::outbox::Outbox;
use crate::recent_attempts::RecentAttempts;
use crate::run::Backend;
use crate::run_log::RunLog;

/// What becomes of an attempt whose job is busy on this executor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OverlapPolicy {
    Queue,
    Skip,
    Replace,
}

/// Why an attempt was not accepted. Such an attempt leaves no log, and no result follows.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RunRejection {
    #[error("The executor is shutting down")]
    Draining,
    #[error(transparent)]
    Unsupported(#[from] Diagnosis),
    #[error("Discarded: the job is still running on this executor")]
    Busy,
    #[error("The job already has {0} runs waiting on this executor, which is its limit")]
    QueueFull(usize),
    #[error("The executor cannot create the run's log: {0}")]
    CannotCreateLog(io::Error),
}

pub(crate) struct Runner {
    handlers: HandlerRegistry,
    logs: LogStore,
    outbox: Arc<Outbox>,
    queue_limit: usize,
    cancel_grace: Duration,
    workers: TaskTracker,
    /// Logs are created and results pushed to the outbox under this lock. So a server that has seen an attempt's log
    /// finds its job busy or its result on the way, and a server that has a job's last result finds the job idle.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    busy: HashMap<i32, BusyJob>,
    recent: RecentAttempts,
    closed: bool,
}

/// A job that has a worker.
struct BusyJob {
    /// Stops the running attempt. The sender is `None` once a stop has been requested.
    stop_sender: Option<oneshot::Sender<StopReason>>,
    queue: VecDeque<AcceptedAttempt>,
}

/// An attempt that has a log and must get a result.
struct AcceptedAttempt {
    attempt: Arc<Attempt>,
    handler: Handler,
    log: Arc<LogFile>,
}

impl AcceptedAttempt {
    /// Ends an attempt that is still queued.
    fn cancel_queued(self, reason: StopReason) -> AttemptResult {
        let message = format!("{reason} before it started");
        self.log.close(&message);
        self.attempt.result(reason.outcome(), &message)
    }
}

impl Runner {
    pub fn new(
        handlers: HandlerRegistry,
        logs: LogStore,
        outbox: Arc<Outbox>,
        queue_limit: usize,
        cancel_grace: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            handlers,
            logs,
            outbox,
            queue_limit,
            cancel_grace,
            workers: TaskTracker::new(),
            state: Mutex::default(),
        })
    }

    pub fn logs(&self) -> &LogStore {
        &self.logs
    }

    pub fn outbox(&self) -> &Arc<Outbox> {
        &self.outbox
    }

    /// Accepts an attempt, which then has a log and will be reported once. A repeat is accepted and not run.
    ///
    /// This does not await, so a caller that goes away cannot leave an attempt half accepted.
    pub fn submit(
        self: &Arc<Self>,
        attempt: Attempt,
        overlap: OverlapPolicy,
    ) -> Result<(), RunRejection> {
        let state = &mut *self.state.lock();
        // A repeat is recognised before any rejection, which would tell the server to give this attempt to another
        // executor.
        if state.recent.contains(attempt.id) || self.logs.has_seen(&attempt) {
            return Ok(());
        }
        if state.closed {
            return Err(RunRejection::Draining);
        }
        let handler = self.handlers.handler_for(&attempt.task)?;
        let job = state.busy.get_mut(&attempt.job_id);
        match (&job, overlap) {
            (Some(_), OverlapPolicy::Skip) => return Err(RunRejection::Busy),
            (Some(job), OverlapPolicy::Queue) if job.queue.len() >= self.queue_limit => {
                return Err(RunRejection::QueueFull(self.queue_limit));
            }
            _ => {}
        }

        let log = Arc::new(
            self.logs
                .create(&attempt)
                .map_err(RunRejection::CannotCreateLog)?,
        );
        state.recent.insert(attempt.id);
        let accepted = AcceptedAttempt {
            attempt: Arc::new(attempt),
            handler,
            log,
        };
        if let Some(job) = job {
            if overlap == OverlapPolicy::Replace {
                self.stop_job(
                    job,
                    StopReason::Replaced {
                        by: accepted.attempt.id,
                    },
                );
            }
            accepted
                .log
                .write("Waiting for the job's earlier run to end");
            job.queue.push_back(accepted);
        } else {
            let (stop_sender, stop_receiver) = oneshot::channel();
            state.busy.insert(
                accepted.attempt.job_id,
                BusyJob {
                    stop_sender: Some(stop_sender),
                    queue: VecDeque::new(),
                },
            );
            self.workers
                .spawn(self.clone().run_job_queue(accepted, stop_receiver));
        }
        Ok(())
    }

    /// Whether the job has an attempt running or queued.
    pub fn is_busy(&self, job_id: i32) -> bool {
        self.state.lock().busy.contains_key(&job_id)
    }

    /// Stops the job's running attempt and cancels its queued ones.
    pub fn kill(&self, job_id: i32) {
        if let Some(job) = self.state.lock().busy.get_mut(&job_id) {
            self.stop_job(job, StopReason::Cancelled);
        }
    }

    /// Refuses new attempts from now on.
    pub fn close(&self) {
        self.state.lock().closed = true;
        self.workers.close();
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    /// After [`close`](Self::close), gives accepted attempts `grace` to end, and then stops the rest.
    pub async fn drain(&self, grace: Duration) {
        if timeout(grace, self.workers.wait()).await.is_ok() {
            return;
        }
        for job in self.state.lock().busy.values_mut() {
            self.stop_job(job, StopReason::Shutdown);
        }
        // After this limit every attempt is reported, and only handlers that block their threads are left.
        let limit = execution::max_stop_time(self.cancel_grace);
        if timeout(limit, self.workers.wait()).await.is_err() {
            tracing::warn!("a handler is blocking its thread and outlives the executor");
        }
    }

    fn stop_job(&self, job: &mut BusyJob, reason: StopReason) {
        if let Some(stop_sender) = job.stop_sender.take() {
            // The send fails if the attempt has just ended by itself, and then its own result stands.
            let _ = stop_sender.send(reason);
        }
        for queued in job.queue.drain(..) {
            self.outbox.push(queued.cancel_queued(reason));
        }
    }

    /// Runs a job's attempts until its queue is empty.
    async fn run_job_queue(
        self: Arc<Self>,
        mut accepted: AcceptedAttempt,
        mut stop_receiver: oneshot::Receiver<StopReason>,
    ) {
        let job_id = accepted.attempt.job_id;
        loop {
            let AcceptedAttempt {
                attempt,
                handler,
                log,
            } = accepted;
            let completion = execution::execute(
                &attempt,
                handler,
                &RunLog::new(log.clone(), attempt.secrets.masker.clone()),
                Backend::Listening,
                stop_receiver,
                self.cancel_grace,
            )
            .await;
            log.close(&completion.summary());
            let result = attempt.result(completion.outcome(), &completion.message());
            // A blocked handler's result is sent at once, but its job stays busy until the handler returns.
            let next = if let Some(task) = completion.blocked_task {
                self.outbox.push(result);
                let _ = task.await;
                self.state.lock().start_next(job_id)
            } else {
                let mut state = self.state.lock();
                self.outbox.push(result);
                state.start_next(job_id)
            };
            let Some((next_attempt, next_receiver)) = next else {
                return;
            };
            accepted = next_attempt;
            stop_receiver = next_receiver;
            accepted.log.write("Started");
        }
    }
}

impl State {
    /// Makes the job's next attempt the running one, or the job idle if there is none.
    fn start_next(
        &mut self,
        job_id: i32,
    ) -> Option<(AcceptedAttempt, oneshot::Receiver<StopReason>)> {
        let job = self.busy.get_mut(&job_id)?;
        let Some(next) = job.queue.pop_front() else {
            self.busy.remove(&job_id);
            return None;
        };
        let (stop_sender, stop_receiver) = oneshot::channel();
        job.stop_sender = Some(stop_sender);
        Some((next, stop_receiver))
    }
}
