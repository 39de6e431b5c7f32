//! Calls a handler with no server and no executor.
//!
//! ```
//! use onbeat_executor::testing::TestRun;
//! use onbeat_executor::{Failure, Run};
//!
//! async fn greet(run: Run) -> Result<&'static str, Failure> {
//!     run.log(format!("Hello, {}!", run.params()));
//!     Ok("Said hello")
//! }
//!
//! # #[tokio::main]
//! # async fn main() {
//! let test = TestRun::new().params("world");
//! assert_eq!(greet(test.run()).await.unwrap(), "Said hello");
//! assert!(test.log().ends_with(" Hello, world!\n"));
//! # }
//! ```

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use onbeat_protocol::link::{ItemResult, Masker, Task};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::attempt::Attempt;
use crate::fan_out::{Item, refuse_secret};
use crate::requests::RequestError;
use crate::run::{Backend, Run};
use crate::run_log::{LogSink, RunLog};
use crate::secrets::Secrets;

/// Makes a [`Run`] for a test, and shows what the handler did with it.
///
/// The run has no server, so its [timer calls](Run::timers) fail with [`RequestError::NotOnLink`].
#[must_use]
pub struct TestRun {
    attempt: Attempt,
    sink: Arc<RecordingSink>,
    items: Arc<TestItems>,
    cancellation: CancellationToken,
}

impl TestRun {
    /// The first try of an unsharded run that is due now, with no parameters.
    pub fn new() -> Self {
        let attempt = Attempt {
            id: 1,
            job_id: 1,
            triggered_at: Utc::now().timestamp_millis(),
            key: "test".to_owned(),
            number: 1,
            task: Task::Handler("test".to_owned()),
            params: String::new(),
            shard: (0, 1),
            timeout: None,
            work_key: None,
            lists_items: false,
            traceparent: None,
            secrets: Secrets::default(),
        };
        Self {
            attempt,
            sink: Arc::default(),
            items: Arc::default(),
            cancellation: CancellationToken::new(),
        }
    }

    /// Sets [`Run::params`].
    pub fn params(mut self, params: impl Into<String>) -> Self {
        self.attempt.params = params.into();
        self
    }

    /// Sets [`Run::shard`].
    pub fn shard(mut self, index: u32, total: u32) -> Self {
        self.attempt.shard = (index, total);
        self
    }

    /// Sets [`Run::key`].
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.attempt.key = key.into();
        self
    }

    /// Sets [`Run::attempt_number`].
    pub fn attempt_number(mut self, number: u32) -> Self {
        self.attempt.number = number;
        self
    }

    /// Sets [`Run::scheduled_at`].
    pub fn scheduled_at(mut self, time: DateTime<Utc>) -> Self {
        self.attempt.triggered_at = time.timestamp_millis();
        self
    }

    /// Sets [`Run::work_key`].
    pub fn work_key(mut self, key: impl Into<String>) -> Self {
        self.attempt.work_key = Some(key.into());
        self
    }

    /// Adds a secret for [`Run::secret`]. Its value is masked in the [`log`](Self::log), though not in escaped forms.
    pub fn secret(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let known = self.attempt.secrets.iter();
        let mut values =
            BTreeMap::from_iter(known.map(|(name, value)| (name.clone(), value.clone())));
        values.insert(name.into(), value.into());
        let masker = Masker::new(
            values
                .values()
                .flat_map(|value| value.lines())
                .map(str::trim),
        );
        self.attempt.secrets = Secrets::new(values, masker);
        self
    }

    /// Sets [`Run::traceparent`].
    pub fn traceparent(mut self, traceparent: impl Into<String>) -> Self {
        self.attempt.traceparent = Some(traceparent.into());
        self
    }

    /// Sets what [`Run::results`] gives.
    pub fn results(self, results: impl IntoIterator<Item = ItemResult>) -> Self {
        *self.items.results.lock() = results.into_iter().collect();
        self
    }

    /// The [`Run`] to pass to the handler.
    pub fn run(&self) -> Run {
        Run {
            attempt: Arc::new(self.attempt.clone()),
            log: RunLog::new(self.sink.clone(), self.attempt.secrets.masker.clone()),
            cancellation: self.cancellation.clone(),
            backend: Backend::Test(self.items.clone()),
        }
    }

    /// Asks the run to stop, before the handler starts or while it works.
    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    /// The lines given to [`Run::log`] so far, each with its time.
    pub fn log(&self) -> String {
        self.sink.log.lock().clone()
    }

    /// The items given to [`Run::emit`] so far.
    pub fn emitted(&self) -> Vec<Item> {
        self.items.emitted.lock().clone()
    }

    /// The latest [`Run::progress`], in percent.
    pub fn progress(&self) -> Option<u8> {
        *self.sink.progress.lock()
    }
}

impl Default for TestRun {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TestRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestRun").field(&self.run()).finish()
    }
}

#[derive(Default)]
struct RecordingSink {
    log: Mutex<String>,
    progress: Mutex<Option<u8>>,
}

impl LogSink for RecordingSink {
    fn append(&self, lines: &str) {
        self.log.lock().push_str(lines);
    }

    fn set_progress(&self, percent: u8) {
        *self.progress.lock() = Some(percent);
    }
}

/// Stands in for the server's side of a fan-out.
#[derive(Default)]
pub(crate) struct TestItems {
    emitted: Mutex<Vec<Item>>,
    pub results: Mutex<Vec<ItemResult>>,
}

impl TestItems {
    pub fn record(
        &self,
        items: impl Iterator<Item = Item>,
        masker: &Masker,
    ) -> Result<(), RequestError> {
        for item in items {
            let item = refuse_secret(item.into_request()?, masker)?;
            self.emitted.lock().push(Item::new(item.key, item.params));
        }
        Ok(())
    }
}
