//! Runs one attempt, from its handler's start to its end, on either transport.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, future};

use onbeat_protocol::link::{Diagnosis, Masker, StopCause, Task};
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::attempt::{Attempt, Outcome};
use crate::capture::{self, CURRENT_LOG};
use crate::handler::{Handler, HandlerResult, WorkKind};
use crate::run::{Backend, Run};
use crate::run_log::RunLog;
use crate::scripts::KILL_DELAY;

/// A handler that has not ended this long after its abort is blocking its thread.
const ABORT_TIMEOUT: Duration = Duration::from_secs(1);

/// Why an attempt is ended early.
#[derive(Clone, Copy)]
pub(crate) enum StopReason {
    Cancelled,
    Replaced { by: i64 },
    TimedOut { after: Duration },
    Shutdown,
}

impl StopReason {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Cancelled | Self::Replaced { .. } => Outcome::Cancelled,
            Self::TimedOut { .. } => Outcome::TimedOut,
            Self::Shutdown => Outcome::Failed,
        }
    }
}

impl From<StopReason> for StopCause {
    fn from(reason: StopReason) -> Self {
        match reason {
            StopReason::Cancelled => Self::Cancelled,
            StopReason::Replaced { by } => Self::Replaced { by },
            StopReason::TimedOut { after } => Self::TimedOut {
                after_ms: after.as_millis().try_into().unwrap_or(u64::MAX),
            },
            StopReason::Shutdown => Self::Shutdown,
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        StopCause::from(*self).fmt(f)
    }
}

/// The longest time from a stop until all work that can be ended has ended.
pub(crate) fn max_stop_time(cancel_grace: Duration) -> Duration {
    cancel_grace
        .max(KILL_DELAY)
        .saturating_add(2 * ABORT_TIMEOUT)
}

/// How an attempt ended.
pub(crate) struct Completion {
    stop_reason: Option<StopReason>,
    /// The result is `None` if the handler was aborted.
    result: Option<HandlerResult>,
    /// The handler's task, if it blocks its thread and so could not be stopped.
    pub blocked_task: Option<JoinHandle<HandlerResult>>,
}

impl Completion {
    /// A stop decides the outcome, whatever the handler returned afterwards.
    pub fn outcome(&self) -> Outcome {
        match (self.stop_reason, &self.result) {
            (Some(reason), _) => reason.outcome(),
            (None, Some(result)) => result.outcome,
            (None, None) => Outcome::Failed,
        }
    }

    /// The message for the attempt's result.
    pub fn message(&self) -> String {
        match self.diagnosis() {
            Some(diagnosis) => diagnosis.to_string(),
            None => self.handler_message().to_owned(),
        }
    }

    /// The message as a code with values, unless it is the handler's own.
    pub fn diagnosis(&self) -> Option<Diagnosis> {
        let Some(reason) = self.stop_reason else {
            return self.result.as_ref()?.diagnosis.clone();
        };
        Some(Diagnosis::Stopped {
            cause: reason.into(),
            aborted: self.result.is_none(),
            message: self.handler_message().to_owned(),
        })
    }

    fn handler_message(&self) -> &str {
        self.result.as_ref().map_or("", |result| &result.message)
    }

    /// The line that ends the attempt's log.
    pub fn summary(&self) -> String {
        let message = self.message();
        match (self.stop_reason, self.outcome()) {
            (Some(_), _) => message,
            (None, Outcome::Succeeded) => with_detail("Succeeded", &message),
            (None, _) => with_detail("Failed", &message),
        }
    }

    /// Waits until a blocked handler has returned, however long that takes, and adopts its result.
    pub async fn wait_for_blocked_task(&mut self, masker: &Masker) {
        if let Some(task) = self.blocked_task.take() {
            self.result = joined_result(task.await, masker);
        }
    }
}

/// Runs the handler until it returns, the attempt's timeout passes or a request to stop arrives.
pub(crate) async fn execute(
    attempt: &Arc<Attempt>,
    handler: Handler,
    log: &RunLog,
    backend: Backend,
    stop_receiver: oneshot::Receiver<StopReason>,
    cancel_grace: Duration,
) -> Completion {
    let cancellation = CancellationToken::new();
    let kind = handler.kind;
    let masker = &attempt.secrets.masker;
    let run = Run {
        attempt: attempt.clone(),
        log: log.clone(),
        cancellation: cancellation.clone(),
        backend,
    };
    let _item_sender = spawn_item_sender(&run);
    let mut task = spawn_handler(handler, run);
    let reason = tokio::select! {
        biased;
        joined = &mut task => return Completion { stop_reason: None, result: joined_result(joined, masker), blocked_task: None },
        Ok(reason) = stop_receiver => reason,
        reason = wait_for_timeout(attempt.timeout) => reason,
    };

    log.write(format_args!("{reason}: asking the handler to stop"));
    cancellation.cancel();
    match stop_handler(&mut task, kind, cancel_grace).await {
        Some(joined) => Completion {
            stop_reason: Some(reason),
            result: joined_result(joined, masker),
            blocked_task: None,
        },
        None => Completion {
            stop_reason: Some(reason),
            result: Some(HandlerResult::failed(
                "the handler is blocking its thread; the job stays busy until it yields",
            )),
            blocked_task: Some(task),
        },
    }
}

/// The handler is called inside a task of its own, which confines a panic and can be aborted.
fn spawn_handler(handler: Handler, run: Run) -> JoinHandle<HandlerResult> {
    let name = match &run.attempt.task {
        Task::Handler(name) => name,
        Task::Script(script) => &script.language,
        Task::Http(_) => "http",
    };
    // The span has the highest level, so that it surrounds the events of every level that a filter lets through.
    let span = tracing::error_span!(parent: None, "run", handler = name, job = run.job_id(), attempt = run.attempt_id());
    capture::attach(&span, &run.log);
    let log = run.log.clone();
    let emitter = run.backend.emitter().cloned();
    let call = async move {
        let result = (handler.call)(run).await;
        match emitter {
            // The box keeps the task of every other attempt small.
            Some(emitter) => Box::pin(emitter.finish(result)).await,
            None => result,
        }
    };
    tokio::spawn(CURRENT_LOG.scope(log, call).instrument(span))
}

/// A first task's items are sent by a task of their own, which goes on while the handler does something else.
fn spawn_item_sender(run: &Run) -> Option<AbortOnDropHandle<()>> {
    let Backend::Link {
        requests,
        emitter: Some(emitter),
    } = &run.backend
    else {
        return None;
    };
    let sending = emitter.send_all(requests.clone(), run.attempt_id(), run.cancellation.clone());
    Some(AbortOnDropHandle::new(tokio::spawn(sending)))
}

async fn wait_for_timeout(limit: Option<Duration>) -> StopReason {
    let Some(after) = limit else {
        return future::pending().await;
    };
    sleep(after).await;
    StopReason::TimedOut { after }
}

/// Gives a cancelled handler its grace, and then aborts it if that can be done. Returns `None` if it still runs.
async fn stop_handler(
    task: &mut JoinHandle<HandlerResult>,
    kind: WorkKind,
    grace: Duration,
) -> Option<Result<HandlerResult, JoinError>> {
    match kind {
        WorkKind::Processes => Some(task.await),
        WorkKind::Thread => timeout(grace, task).await.ok(),
        WorkKind::Future => {
            if let Ok(joined) = timeout(grace, &mut *task).await {
                return Some(joined);
            }
            task.abort();
            timeout(ABORT_TIMEOUT, task).await.ok()
        }
    }
}

/// Gives `None` for a handler that was aborted. Every handler's result passes here, and so is masked.
fn joined_result(
    joined: Result<HandlerResult, JoinError>,
    masker: &Masker,
) -> Option<HandlerResult> {
    let result = match joined {
        Ok(result) => result,
        Err(error) => {
            let payload = error.try_into_panic().ok()?;
            let message = panic_message(&*payload).to_owned();
            Diagnosis::Panicked { message }.into()
        }
    };
    Some(result.masked(masker))
}

fn panic_message(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted
        .or_else(|| payload.downcast_ref::<&str>().copied())
        .unwrap_or_default()
}

fn with_detail(summary: impl fmt::Display, detail: &str) -> String {
    if detail.is_empty() {
        summary.to_string()
    } else {
        format!("{summary}: {detail}")
    }
}
