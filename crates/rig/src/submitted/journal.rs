//! The linked executors' own record of the handlers of timers and fan-outs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::Utc;
use onbeat_executor::{Failure, Run};

#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Vec<Call>>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Timer,
    FirstTask,
    Item,
    Then,
}

/// One call of a handler. Times are Unix milliseconds.
#[derive(Clone, Debug)]
pub struct Call {
    pub role: Role,
    pub job: i32,
    pub scheduled_at: i64,
    pub attempt: i64,
    /// The key of the timer or the item.
    pub key: Option<String>,
    pub params: String,
    pub began_at: i64,
    /// A handler that was dropped has none.
    pub end: Option<End>,
}

#[derive(Clone, Debug)]
pub struct End {
    pub at: i64,
    /// The handler's message, or why it failed.
    pub result: Result<String, String>,
}

impl Journal {
    /// Records the beginning and the end of `work`, which is the handler's.
    pub async fn record(
        &self,
        role: Role,
        run: &Run,
        work: impl Future<Output = Result<String, Failure>>,
    ) -> Result<String, Failure> {
        let index = self.push(Call {
            role,
            job: run.job_id(),
            scheduled_at: run.scheduled_at().timestamp_millis(),
            attempt: run.attempt_id(),
            key: run.work_key().map(str::to_owned),
            params: run.params().to_owned(),
            began_at: Utc::now().timestamp_millis(),
            end: None,
        });
        let result = work.await;
        self.lock()[index].end = Some(End {
            at: Utc::now().timestamp_millis(),
            result: result.as_ref().cloned().map_err(Failure::to_string),
        });
        result
    }

    pub fn calls(&self) -> Vec<Call> {
        self.lock().clone()
    }

    fn push(&self, call: Call) -> usize {
        let mut calls = self.lock();
        calls.push(call);
        calls.len() - 1
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Call>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Call {
    /// The handler's message, if it succeeded.
    pub fn message(&self) -> Option<&str> {
        self.end.as_ref()?.result.as_deref().ok()
    }
}
