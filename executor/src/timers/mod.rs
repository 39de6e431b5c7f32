//! Sets, moves, cancels and reads a job's timers.

mod timer;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use onbeat_protocol::link::{Call, Masker, NewTimer, Reply};
use tokio::time::timeout;

pub use self::timer::{StoredTimer, Timer};
use crate::capture::CURRENT_LOG;
use crate::requests::{RequestError, Requests, batches};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// The timers of one job, from [`Executor::timers`](crate::Executor::timers) or [`Run::timers`](crate::Run::timers).
/// A clone is cheap.
///
/// A call waits for the link, and is repeated over outages. After 30 seconds it gives up with
/// [`RequestError::Unavailable`]. A call that has given up, or whose future was dropped, is not sent afterwards.
///
/// ```no_run
/// # use std::time::Duration;
/// # use onbeat_executor::{Executor, RequestError, Timer};
/// # async fn example(executor: Executor) -> Result<(), RequestError> {
/// let timeouts = executor.timers("cancel-unpaid-order");
/// timeouts.set(Timer::after("order-42", Duration::from_secs(1800)).params("42")).await?;
/// match timeouts.cancel("order-42").await {
///     Ok(_) => println!("The timer will never start"),
///     Err(RequestError::Fired { run }) => println!("Too late: it has become run {run}"),
///     Err(error) => return Err(error),
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Timers {
    job: Arc<str>,
    /// There are no requests off the link.
    requests: Option<Arc<Requests>>,
    /// The secrets of the run that has made this handle.
    masker: Masker,
}

impl Timers {
    pub(crate) fn new(job: String, requests: Option<Arc<Requests>>) -> Self {
        Self {
            job: job.into(),
            requests,
            masker: Masker::default(),
        }
    }

    pub(crate) fn for_run(self, masker: Masker) -> Self {
        Self { masker, ..self }
    }

    /// Sets a timer. It replaces a pending one that has its key, or follows one that has ended. With the same time and
    /// parameters as that one, it changes nothing.
    ///
    /// # Errors
    ///
    /// [`RequestError::Refused`] for a key that is too long, a time over ten years ahead, a group at its limit, or a
    /// timer that holds one of the run's [secrets](crate::Run::secret).
    pub async fn set(&self, timer: Timer) -> Result<StoredTimer, RequestError> {
        let timers = vec![self.to_request(timer)?];
        self.call_for_one(Call::SetTimers {
            job: self.job.to_string(),
            timers,
        })
        .await
    }

    /// Sets any number of timers, and gives them in the same order.
    ///
    /// They go in one call after another, of up to 1,000 timers and 476 KiB. Each call stores all of its timers or none.
    ///
    /// # Errors
    ///
    /// The first error ends it, and what the earlier calls have stored stays.
    pub fn set_many(
        &self,
        timers: impl IntoIterator<Item = Timer>,
    ) -> impl Future<Output = Result<Vec<StoredTimer>, RequestError>> + Send {
        let batches: Result<Vec<_>, _> =
            batches(timers.into_iter().map(|timer| self.to_request(timer))).collect();
        async move {
            let mut stored = Vec::new();
            for batch in batches? {
                let count = batch.entries.len();
                let call = Call::SetTimers {
                    job: self.job.to_string(),
                    timers: batch.entries,
                };
                stored.extend(self.call(call, count).await?);
            }
            Ok(stored)
        }
    }

    /// Gives a pending timer another time.
    ///
    /// # Errors
    ///
    /// [`RequestError::Fired`] if it is too late, and [`RequestError::Refused`] if the timer was cancelled or has expired.
    pub async fn move_to(
        &self,
        key: impl Into<String>,
        at: DateTime<Utc>,
    ) -> Result<StoredTimer, RequestError> {
        let call = Call::MoveTimer {
            job: self.job.to_string(),
            key: key.into(),
            at: at.timestamp_millis(),
        };
        self.call_for_one(call).await
    }

    /// Cancels a timer. `Ok` means that it will never start, also if it was cancelled before or has expired.
    ///
    /// # Errors
    ///
    /// [`RequestError::Fired`] if it is too late.
    pub async fn cancel(&self, key: impl Into<String>) -> Result<StoredTimer, RequestError> {
        self.call_for_one(Call::CancelTimer {
            job: self.job.to_string(),
            key: key.into(),
        })
        .await
    }

    /// Reads a timer, in whatever state.
    ///
    /// # Errors
    ///
    /// [`RequestError::NoTimer`] if the key was never set, or has been forgotten.
    pub async fn get(&self, key: impl Into<String>) -> Result<StoredTimer, RequestError> {
        self.call_for_one(Call::GetTimer {
            job: self.job.to_string(),
            key: key.into(),
        })
        .await
    }

    /// A handler may also use the executor's own handle, so the run that is calling counts as well.
    fn to_request(&self, timer: Timer) -> Result<NewTimer, RequestError> {
        let timer = timer.into_request()?;
        let holds_secret = |masker: &Masker| {
            let params = timer.params.as_deref().unwrap_or_default();
            masker.finds_in(&timer.key) || masker.finds_in(params)
        };
        let holds_callers_secret = CURRENT_LOG.try_with(|log| holds_secret(log.masker()));
        if holds_secret(&self.masker) || holds_callers_secret.unwrap_or(false) {
            return Err(RequestError::secret_in_timer());
        }
        Ok(timer)
    }

    async fn call_for_one(&self, call: Call) -> Result<StoredTimer, RequestError> {
        self.call(call, 1)
            .await?
            .pop()
            .ok_or_else(RequestError::unexpected_reply)
    }

    async fn call(&self, call: Call, count: usize) -> Result<Vec<StoredTimer>, RequestError> {
        let requests = self.requests.as_ref().ok_or(RequestError::NotOnLink)?;
        let reply = timeout(CALL_TIMEOUT, requests.call(call)).await;
        match reply.unwrap_or(Err(RequestError::Unavailable))? {
            Reply::Timers { timers } if timers.len() == count => {
                Ok(timers.into_iter().map(StoredTimer::from_reply).collect())
            }
            _ => Err(RequestError::unexpected_reply()),
        }
    }
}

impl fmt::Debug for Timers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timers")
            .field("job", &self.job)
            .finish_non_exhaustive()
    }
}
