//! One accepted attempt, from its handler's start to its report.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, future};

use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Attempt, Outcome, Report};
use crate::Run;
use crate::handler::{Handler, HandlerResult};
use crate::logs::AttemptLog;

/// A handler that has not ended this long after its abort is blocking its thread.
pub(super) const ABORT_WAIT: Duration = Duration::from_secs(1);

/// Why an attempt is ended early.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Killed,
    Replaced { by: i64 },
    TimedOut { after: Duration },
    Shutdown,
}

impl Stop {
    fn outcome(self) -> Outcome {
        match self {
            Self::Killed | Self::Replaced { .. } => Outcome::Cancelled,
            Self::TimedOut { .. } => Outcome::TimedOut,
            Self::Shutdown => Outcome::Failed,
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed => write!(f, "Cancelled by the server"),
            Self::Replaced { by } => write!(f, "Replaced by attempt {by}"),
            Self::TimedOut { after } => write!(f, "Timed out after {} s", after.as_secs()),
            Self::Shutdown => write!(f, "Interrupted by the executor's shutdown"),
        }
    }
}

/// An attempt that has a log and is owed a report.
pub(super) struct Accepted {
    pub attempt: Arc<Attempt>,
    pub handler: Handler,
    pub log: Arc<AttemptLog>,
}

/// An attempt whose log is complete.
pub(super) struct Ended {
    pub report: Report,
    /// The handler's task, if it blocks its thread and so could not be stopped.
    pub straggler: Option<JoinHandle<HandlerResult>>,
}

impl Accepted {
    /// Ends an attempt that is still queued.
    pub fn withdraw(self, stop: Stop) -> Report {
        let message = format!("{stop} before it started");
        self.log.close(&message);
        self.attempt.report(stop.outcome(), &message)
    }

    /// Runs the handler until it returns, its time is up or a `stop` arrives.
    pub async fn execute(self, stop: oneshot::Receiver<Stop>, grace: Duration) -> Ended {
        let cancellation = CancellationToken::new();
        let mut task = self.spawn_handler(cancellation.clone());
        let stop = tokio::select! {
            biased;
            joined = &mut task => return Ended { report: self.conclude(result_of(joined)), straggler: None },
            Ok(stop) = stop => stop,
            stop = expiry(self.attempt.timeout) => stop,
        };

        self.log.write(format_args!("{stop}: asking the handler to stop"));
        cancellation.cancel();
        let (last_words, straggler) = wind_down(task, grace).await;
        let message = with_detail(stop, &last_words);
        self.log.close(&message);
        Ended { report: self.attempt.report(stop.outcome(), &message), straggler }
    }

    /// The handler is called inside a task of its own, which confines a panic and can be aborted.
    fn spawn_handler(&self, cancellation: CancellationToken) -> JoinHandle<HandlerResult> {
        let Attempt { id, job_id, handler: name, .. } = &*self.attempt;
        let span = tracing::info_span!("run", handler = name, job = job_id, attempt = id);
        let run = Run { attempt: self.attempt.clone(), log: self.log.clone(), cancellation };
        let handler = self.handler.clone();
        tokio::spawn(async move { handler(run).await }.instrument(span))
    }

    fn conclude(&self, result: HandlerResult) -> Report {
        let (outcome, word, message) = match result {
            Ok(message) => (Outcome::Succeeded, "Succeeded", message),
            Err(message) => (Outcome::Failed, "Failed", message),
        };
        self.log.close(&with_detail(word, &message));
        self.attempt.report(outcome, &message)
    }
}

async fn expiry(limit: Option<Duration>) -> Stop {
    let Some(after) = limit else { return future::pending().await };
    sleep(after).await;
    Stop::TimedOut { after }
}

/// Gives a cancelled handler its grace and then aborts it. Returns what there is to say, and the task if it lives on.
async fn wind_down(
    mut task: JoinHandle<HandlerResult>,
    grace: Duration,
) -> (String, Option<JoinHandle<HandlerResult>>) {
    if let Ok(joined) = timeout(grace, &mut task).await {
        let (Ok(message) | Err(message)) = result_of(joined);
        return (message, None);
    }
    task.abort();
    match timeout(ABORT_WAIT, &mut task).await {
        Ok(_) => ("the handler did not return in time and was aborted".to_owned(), None),
        Err(_) => {
            ("the handler is blocking its thread; the job stays busy until it yields".to_owned(), Some(task))
        }
    }
}

fn result_of(joined: Result<HandlerResult, JoinError>) -> HandlerResult {
    joined.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(payload) => Err(with_detail("The handler panicked", panic_message(&*payload))),
        Err(_) => Err(Stop::Shutdown.to_string()),
    })
}

fn panic_message(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or_default()
}

fn with_detail(summary: impl fmt::Display, detail: &str) -> String {
    if detail.is_empty() { summary.to_string() } else { format!("{summary}: {detail}") }
}
