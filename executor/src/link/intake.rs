//! Acts on the server's messages: starts and stops attempts, and records all that they do in the tracker.

use std::sync::Arc;
use std::time::Duration;

use onbeat_protocol::link::{self, Diagnosis, FromExecutor, FromServer, Order, Standing};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::TaskTracker;

use super::order_queue::Work;
use super::result_files::ResultFileStore;
use super::tracker::{AttemptTracker, PendingResult};
use super::waker::LinkWaker;
use crate::attempt::{self, Attempt, Outcome};
use crate::execution::{self, StopReason};
use crate::fan_out::Emitter;
use crate::handler::WorkKind;
use crate::handler_registry::HandlerRegistry;
use crate::requests::Requests;
use crate::run::Backend;
use crate::run_log::{LogSink, RunLog};
use crate::secrets::RecentSecrets;

/// Orders that were queued before a drain still start, and the server withdraws those that find no room. The drain
/// waits this long for both, whatever its grace.
const QUEUE_DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const QUEUE_DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// An attempt that the tracker counts as started.
struct StartedWork {
    work: Box<Work>,
    stop_receiver: oneshot::Receiver<StopReason>,
}

impl StartedWork {
    fn new(tracker: &mut AttemptTracker, work: Box<Work>) -> Self {
        tracker.keyed_at_work += u32::from(work.attempt.work_key.is_some());
        Self {
            stop_receiver: tracker.start(work.attempt.id),
            work,
        }
    }
}

pub(super) struct Intake {
    /// No `tracing` event may be emitted under this lock: inside a handler it becomes a log line, which takes the lock.
    pub tracker: Mutex<AttemptTracker>,
    pub requests: Arc<Requests>,
    /// Notified when the tracker or the requests may have something new to send.
    pub outgoing_ready: Arc<Notify>,
    waker: LinkWaker,
    result_acknowledged: Notify,
    /// Notified when the queue has a new time at which orders start.
    start_planned: Notify,
    handlers: HandlerRegistry,
    recent_secrets: RecentSecrets,
    capacity: u32,
    result_files: Option<ResultFileStore>,
    cancel_grace: Duration,
    workers: TaskTracker,
    file_removals: TaskTracker,
}

impl Intake {
    pub fn new(
        handlers: HandlerRegistry,
        capacity: u32,
        result_files: Option<ResultFileStore>,
        cancel_grace: Duration,
    ) -> Arc<Self> {
        let mut tracker = AttemptTracker::default();
        for (attempt, result) in result_files.iter().flat_map(ResultFileStore::load) {
            tracker.set_result(attempt, result);
        }
        let outgoing_ready = Arc::new(Notify::new());
        Arc::new(Self {
            tracker: Mutex::new(tracker),
            requests: Requests::new(outgoing_ready.clone()),
            waker: LinkWaker::new(outgoing_ready.clone()),
            outgoing_ready,
            result_acknowledged: Notify::new(),
            start_planned: Notify::new(),
            handlers,
            recent_secrets: RecentSecrets::default(),
            capacity,
            result_files,
            cancel_grace,
            workers: TaskTracker::new(),
            file_removals: TaskTracker::new(),
        })
    }

    /// This does not await, so a link that breaks cannot leave a message half acted on.
    pub fn receive(self: &Arc<Self>, message: FromServer, received_at: Instant) {
        let tracker = &mut *self.tracker.lock();
        match message {
            FromServer::Run(order) => {
                let reply = self.admit(tracker, *order, received_at);
                tracker.queue_reply(reply);
            }
            FromServer::Cancel { attempt } => stop(tracker, attempt, StopReason::Cancelled),
            FromServer::Inquire { attempt } | FromServer::Withdraw { attempt } => {
                if matches!(message, FromServer::Withdraw { .. }) {
                    tracker.queue.remove(attempt);
                }
                tracker.queue_reply(FromExecutor::Status {
                    attempt,
                    standing: tracker.standing(attempt),
                    waited_ms: tracker.waited_ms(attempt),
                });
            }
            FromServer::Response { id, reply } => self.requests.answer(id, reply),
            FromServer::LogStored { attempt, line } => tracker.acknowledge_log(attempt, line),
            FromServer::ResultStored { attempt } => {
                let was_pending = tracker.acknowledge_result(attempt);
                if was_pending && let Some(result_files) = self.result_files.clone() {
                    self.file_removals
                        .spawn_blocking(move || result_files.remove(attempt));
                }
                self.result_acknowledged.notify_one();
            }
            FromServer::Welcome
            | FromServer::Pace { .. }
            | FromServer::Rejected { .. }
            | FromServer::Ping
            | FromServer::Unknown => {
                return;
            }
        }
        self.outgoing_ready.notify_one();
    }

    /// Answers an order that this release cannot parse. A repeat of a known attempt is accepted, as any repeat is.
    pub fn receive_unreadable_order(&self, attempt: i64, error: &serde_json::Error) {
        let reason = error.to_string();
        let mut tracker = self.tracker.lock();
        let reply = reply_to_repeat(&tracker, attempt).unwrap_or_else(|| {
            FromExecutor::refusal(attempt, Diagnosis::UnreadableOrder { reason })
        });
        tracker.queue_reply(reply);
        self.outgoing_ready.notify_one();
    }

    /// Takes nothing new, gives the attempts `grace` to end, and then stops the rest.
    pub async fn drain(&self, grace: Duration) {
        self.tracker.lock().start_draining();
        self.outgoing_ready.notify_one();
        let began = Instant::now();
        while !self.tracker.lock().queue.is_empty() && began.elapsed() < QUEUE_DRAIN_TIMEOUT {
            tokio::time::sleep(QUEUE_DRAIN_POLL_INTERVAL).await;
        }
        self.workers.close();
        let _ = timeout(grace.saturating_sub(began.elapsed()), self.workers.wait()).await;
        self.stop_all();
        let stop_timeout = execution::max_stop_time(self.cancel_grace);
        if timeout(stop_timeout, self.workers.wait()).await.is_err() {
            tracing::warn!(
                "a handler cannot be stopped and outlives the executor; the server will mark its run lost"
            );
        }
    }

    fn stop_all(&self) {
        let tracker = &mut *self.tracker.lock();
        for attempt in tracker.queue.attempts() {
            stop(tracker, attempt, StopReason::Shutdown);
        }
        tracker.stop_all(StopReason::Shutdown);
        self.outgoing_ready.notify_one();
    }

    /// Starts the queued orders when their time comes. Those that find no room start as other attempts end.
    pub async fn start_orders_on_time(self: Arc<Self>) {
        loop {
            let now = Instant::now();
            while let Some(started) = self.start_next(now) {
                self.workers.spawn(self.clone().work(started));
                self.outgoing_ready.notify_one();
            }
            let next_start = self.tracker.lock().queue.next_start_after(now);
            match next_start {
                Some(at) => _ = timeout_at(at, self.start_planned.notified()).await,
                None => self.start_planned.notified().await,
            }
        }
    }

    fn start_next(&self, now: Instant) -> Option<StartedWork> {
        self.start_from_queue(&mut self.tracker.lock(), now)
    }

    /// Takes the first order whose time has come, if there is room for it.
    fn start_from_queue(&self, tracker: &mut AttemptTracker, now: Instant) -> Option<StartedWork> {
        if tracker.at_work() >= self.capacity as usize {
            return None;
        }
        let (work, waited) = tracker
            .queue
            .pop_due(now, self.has_room_for_keyed(tracker))?;
        let started = StartedWork::new(tracker, work);
        tracker.note_wait(started.work.attempt.id, waited, now);
        Some(started)
    }

    fn has_room_for_keyed(&self, tracker: &AttemptTracker) -> bool {
        tracker.keyed_at_work < link::backlog_share(self.capacity)
    }

    /// Completes when no result waits, in memory or on disk.
    pub async fn wait_until_results_stored(&self) {
        while self.tracker.lock().pending_results() > 0 {
            self.result_acknowledged.notified().await;
        }
        self.file_removals.close();
        self.file_removals.wait().await;
    }

    pub fn warn_of_undelivered(&self) {
        let results = self.tracker.lock().pending_results();
        let consequence = match self.result_files {
            Some(_) => "they will be sent after the next start",
            None => "they are lost, which a `state_dir` would prevent",
        };
        tracing::warn!(
            results,
            "some results could not be delivered; {consequence}"
        );
    }

    /// Starts or queues the attempt if it can, and returns the reply to the order.
    fn admit(
        self: &Arc<Self>,
        tracker: &mut AttemptTracker,
        order: Order,
        received_at: Instant,
    ) -> FromExecutor {
        let attempt = order.attempt;
        // A repeat is recognised before any refusal, which would tell the server that the attempt has not started.
        if let Some(reply) = reply_to_repeat(tracker, attempt) {
            return reply;
        }
        let has_room = match order.start {
            Some(_) => tracker.has_room_in_queue(self.capacity),
            None => tracker.has_room_at_once(self.capacity),
        };
        if !has_room {
            return FromExecutor::Declined { attempt };
        }
        let handler = match self.handlers.handler_for(&order.task) {
            Ok(handler) if handler.kind == WorkKind::Processes && !order.allow_commands => {
                return FromExecutor::refusal(attempt, Diagnosis::CommandsNotAllowed);
            }
            Ok(handler) => handler,
            Err(unsupported) => return FromExecutor::refusal(attempt, unsupported),
        };
        let is_full = tracker.at_work() >= self.capacity as usize
            || (order.work_key.is_some() && !self.has_room_for_keyed(tracker));
        let wait = order.start.filter(|start| start.in_us > 0 || is_full);
        let work = Work {
            attempt: to_attempt(order, &self.recent_secrets),
            handler,
        };
        if let Some(start) = wait {
            if tracker.queue.push(work, start, received_at) {
                self.start_planned.notify_one();
            }
            return FromExecutor::Queued { attempt };
        }
        let started = StartedWork::new(tracker, Box::new(work));
        self.workers.spawn(self.clone().work(started));
        FromExecutor::Accepted { attempt }
    }

    /// Runs an attempt, and then those from the queue that take its room.
    async fn work(self: Arc<Self>, first: StartedWork) {
        let mut next = Some(first);
        while let Some(started) = next {
            let attempt = started.work.attempt.id;
            let is_keyed = started.work.attempt.work_key.is_some();
            let result = self.run_attempt(started).await;
            let mut tracker = self.tracker.lock();
            tracker.keyed_at_work -= u32::from(is_keyed);
            tracker.set_result(attempt, result);
            next = self.start_from_queue(&mut tracker, Instant::now());
            drop(tracker);
            self.outgoing_ready.notify_one();
        }
    }

    async fn run_attempt(self: &Arc<Self>, started: StartedWork) -> PendingResult {
        let StartedWork {
            work,
            stop_receiver,
        } = started;
        let Work { attempt, handler } = *work;
        let id = attempt.id;
        let sink = Arc::new(TrackerSink {
            intake: self.clone(),
            attempt: id,
        });
        let log = RunLog::new(sink, attempt.secrets.masker.clone());
        let backend = Backend::Link {
            requests: self.requests.clone(),
            emitter: attempt
                .lists_items
                .then(|| Emitter::new(log.masker().clone())),
        };
        let mut completion = execution::execute(
            &Arc::new(attempt),
            handler,
            &log,
            backend,
            stop_receiver,
            self.cancel_grace,
        )
        .await;
        if completion.blocked_task.is_some() {
            log.write(completion.summary());
            completion.wait_for_blocked_task(log.masker()).await;
        }
        let recorded_at = Instant::now();
        let outcome = match completion.outcome() {
            Outcome::Succeeded => link::Outcome::Succeeded,
            Outcome::TimedOut => link::Outcome::TimedOut,
            Outcome::Failed | Outcome::Cancelled => link::Outcome::Failed,
        };
        if outcome != link::Outcome::Succeeded {
            log.write(completion.summary());
        }
        let message = attempt::truncate_message(&completion.message());
        let diagnosis = completion.diagnosis().map(Box::new);
        if let Some(result_files) = self.result_files.clone() {
            // The write is awaited, so that the file exists before an acknowledgement can come to remove it.
            let message = message.clone();
            let diagnosis = diagnosis.clone();
            let _ =
                spawn_blocking(move || result_files.store(id, outcome, message, diagnosis)).await;
        }
        PendingResult {
            outcome,
            message,
            diagnosis,
            recorded_at,
            age_when_recorded: Duration::ZERO,
        }
    }
}

/// Gives `None` unless the attempt is known.
fn reply_to_repeat(tracker: &AttemptTracker, attempt: i64) -> Option<FromExecutor> {
    if tracker.queue.contains(attempt) {
        return Some(FromExecutor::Queued { attempt });
    }
    (tracker.standing(attempt) != Standing::Unknown).then_some(FromExecutor::Accepted { attempt })
}

/// An order that is stopped in the queue gets its result at once, and its handler is never called.
fn stop(tracker: &mut AttemptTracker, attempt: i64, reason: StopReason) {
    if tracker.queue.remove(attempt).is_none() {
        return tracker.stop(attempt, reason);
    }
    let diagnosis = Diagnosis::Stopped {
        cause: reason.into(),
        aborted: true,
        message: String::new(),
    };
    let result = PendingResult {
        outcome: link::Outcome::Failed,
        message: diagnosis.to_string(),
        diagnosis: Some(Box::new(diagnosis)),
        recorded_at: Instant::now(),
        age_when_recorded: Duration::ZERO,
    };
    tracker.set_result(attempt, result);
}

fn to_attempt(order: Order, recent_secrets: &RecentSecrets) -> Attempt {
    Attempt {
        id: order.attempt,
        job_id: order.job,
        triggered_at: order.scheduled_at,
        key: order.run_key,
        number: order.number,
        task: order.task,
        params: order.params,
        shard: (order.shard, order.shard_total),
        timeout: order.timeout_ms.map(Duration::from_millis),
        work_key: order.work_key,
        lists_items: order.lists_items,
        traceparent: order.traceparent,
        secrets: recent_secrets.share(order.secrets),
    }
}

/// Passes one attempt's log and progress to the tracker.
struct TrackerSink {
    intake: Arc<Intake>,
    attempt: i64,
}

impl LogSink for TrackerSink {
    fn append(&self, lines: &str) {
        let has_more_to_send = self.intake.tracker.lock().append_log(self.attempt, lines);
        if has_more_to_send {
            self.intake.waker.wake();
        }
    }

    fn set_progress(&self, percent: u8) {
        let has_changed = self
            .intake
            .tracker
            .lock()
            .set_progress(self.attempt, percent);
        if has_changed {
            self.intake.waker.wake();
        }
    }
}
