//! A handler's view of the attempt that it runs.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::attempt::Attempt;
use crate::fan_out::{Emitter, Item, Results};
use crate::params::{self, ParamsError};
use crate::requests::{RequestError, Requests};
use crate::run_log::RunLog;
use crate::secrets::MissingSecret;
use crate::testing::TestItems;
use crate::timers::Timers;

/// What a handler is given: its parameters, its log and its cancellation signal.
///
/// A clone is cheap and stands for the same run, so it can be passed to other tasks and threads.
#[derive(Clone)]
pub struct Run {
    pub(crate) attempt: Arc<Attempt>,
    pub(crate) log: RunLog,
    pub(crate) cancellation: CancellationToken,
    pub(crate) backend: Backend,
}

/// Where a run's calls about timers, items and results go.
#[derive(Clone)]
pub(crate) enum Backend {
    Link {
        requests: Arc<Requests>,
        /// Only the first task of a fan-out has an emitter.
        emitter: Option<Arc<Emitter>>,
    },
    Listening,
    Test(Arc<TestItems>),
}

impl Backend {
    pub fn emitter(&self) -> Option<&Arc<Emitter>> {
        match self {
            Self::Link { emitter, .. } => emitter.as_ref(),
            Self::Listening | Self::Test(_) => None,
        }
    }
}

impl Run {
    /// The job's parameters, as they were typed.
    pub fn params(&self) -> &str {
        &self.attempt.params
    }

    /// The parameters read as JSON. Blank ones read as `None`, or as a struct whose fields all have defaults.
    ///
    /// # Errors
    ///
    /// If the parameters are not JSON or do not fit `T`. With `?`, the run fails with a message that names the field.
    pub fn params_as<T: DeserializeOwned>(&self) -> Result<T, ParamsError> {
        params::parse(self.params())
    }

    /// This shard's index, from zero, and the number of shards. An ordinary run has `(0, 1)`.
    pub fn shard(&self) -> (u32, u32) {
        self.attempt.shard
    }

    /// The id of this attempt, which is XXL-JOB's `logId`. A retry has a new one.
    pub fn attempt_id(&self) -> i64 {
        self.attempt.id
    }

    /// The id of the job.
    pub fn job_id(&self) -> i32 {
        self.attempt.job_id
    }

    /// An idempotency key: it is the same for every try of one shard of one run.
    ///
    /// XXL-JOB's protocol has no such key, so in listening mode this is the attempt's id.
    pub fn key(&self) -> &str {
        &self.attempt.key
    }

    /// The key of the timer or the item that this is an attempt of. In listening mode there is none.
    pub fn work_key(&self) -> Option<&str> {
        self.attempt.work_key.as_deref()
    }

    /// 1 for the first try, 2 for the first retry, and so on. In listening mode it is always 1.
    pub fn attempt_number(&self) -> u32 {
        self.attempt.number
    }

    /// The time that the run is for, which a delay or a retry does not change.
    ///
    /// In listening mode it is the time at which the server triggered this attempt.
    pub fn scheduled_at(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.attempt.triggered_at).unwrap_or_default()
    }

    /// The value of a secret that the job names in its `secrets`. In listening mode there are none.
    ///
    /// The value is replaced by `***` in the run's log and result, and an item or a timer that holds it is refused.
    ///
    /// # Errors
    ///
    /// If the run has no secret of this name. With `?`, the run fails with a message that says what to do.
    pub fn secret(&self, name: &str) -> Result<&str, MissingSecret> {
        self.attempt.secrets.get(name)
    }

    /// The attempt's W3C `traceparent`, to make the parent of the handler's own spans or to send with its calls.
    ///
    /// There is none from an XXL-JOB admin.
    pub fn traceparent(&self) -> Option<&str> {
        self.attempt.traceparent.as_deref()
    }

    /// Adds a timestamped line to the run's log, where the console shows it at once. It never waits for a server.
    ///
    /// A line is cut at 64 KiB, and a very long log loses part of itself. Lines written after the run has ended are
    /// dropped.
    pub fn log(&self, line: impl fmt::Display) {
        self.log.write(line);
    }

    /// Tells the server that `done` of `total` steps are done. It is cheap enough to call for every step.
    ///
    /// In listening mode it does nothing.
    pub fn progress(&self, done: u64, total: u64) {
        let percent = (u128::from(done) * 100)
            .checked_div(total.into())
            .unwrap_or(100);
        self.log.set_progress(percent.min(100) as u8);
    }

    /// Completes when the run is asked to stop: it was cancelled, replaced or timed out, or the executor is
    /// shutting down.
    ///
    /// The handler then has the [`cancel_grace`](crate::Builder::cancel_grace) to tidy up and return, after
    /// which it is dropped at its next `.await`. Whatever it returns, the run does not count as a success.
    pub async fn cancelled(&self) {
        self.cancellation.cancelled().await;
    }

    /// Whether the run has been asked to stop. See [`cancelled`](Self::cancelled).
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// The timers of the job that has this name in the executor's group.
    pub fn timers(&self, job_name: impl Into<String>) -> Timers {
        let requests = match &self.backend {
            Backend::Link { requests, .. } => Some(requests.clone()),
            Backend::Listening | Backend::Test(_) => None,
        };
        Timers::new(job_name.into(), requests).for_run(self.log.masker().clone())
    }

    /// Adds items to the fan-out whose first task this is, and completes when they are stored. It waits out an outage.
    ///
    /// The iterator is read as the server takes the items, so it may be of any length. No items are a list too. A key that
    /// the run already has is passed over, so a retry can emit everything again.
    ///
    /// So that a loop is fast, a call with exactly one item completes once that is queued, if an earlier item is stored
    /// already. A later call then reports its error, and `emit([])` waits for it. In any case, the attempt succeeds only
    /// once all its items are stored.
    ///
    /// # Errors
    ///
    /// If an item is refused, as one that holds a [secret](Self::secret) is, or the run is asked to stop. The
    /// attempt then fails, whatever the handler returns. It is an error too if this is not the first task of a fan-out on the link.
    // Stating `Send` spares the caller the compiler's proof, which fails for an iterator with a closure over references.
    pub fn emit(
        &self,
        items: impl IntoIterator<Item = Item, IntoIter: Send>,
    ) -> impl Future<Output = Result<(), RequestError>> + Send {
        let items = items.into_iter();
        async move {
            match self.backend.emitter() {
                Some(emitter) => emitter.emit(items.map(Item::into_request)).await,
                None => self.emit_without_emitter(items),
            }
        }
    }

    /// [`emit`](Self::emit) for a [blocking handler](crate::Builder::blocking_handler), or any other thread that may block.
    ///
    /// # Errors
    ///
    /// As for `emit`.
    ///
    /// # Panics
    ///
    /// If it is called in async code.
    pub fn emit_blocking(&self, items: impl IntoIterator<Item = Item>) -> Result<(), RequestError> {
        let items = items.into_iter();
        match self.backend.emitter() {
            Some(emitter) => emitter
                .runtime
                .block_on(emitter.emit(items.map(Item::into_request))),
            None => self.emit_without_emitter(items),
        }
    }

    fn emit_without_emitter(&self, items: impl Iterator<Item = Item>) -> Result<(), RequestError> {
        match &self.backend {
            Backend::Link { .. } => Err(RequestError::Refused(
                "only the first task of a fan-out can emit items".into(),
            )),
            Backend::Listening => Err(RequestError::NotOnLink),
            Backend::Test(_) if self.is_cancelled() => Err(RequestError::RunEnded),
            Backend::Test(recorded) => recorded.record(items, self.log.masker()),
        }
    }

    /// The results of the items, if this is the `then` of a fan-out. Its parameters are the
    /// [`ItemCounts`](crate::ItemCounts).
    pub fn results(&self) -> Results {
        Results::new(self.clone())
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("attempt_id", &self.attempt_id())
            .field("job_id", &self.job_id())
            .field("shard", &self.shard())
            .finish_non_exhaustive()
    }
}
