//! What a fan-out's `then` learns of the items.

use onbeat_protocol::link::{Call, ItemResult, Reply};
use serde::{Deserialize, Serialize};

use crate::requests::RequestError;
use crate::run::{Backend, Run};

/// The parameters of a fan-out's `then`, to read with [`Run::params_as`]. In a rerun they count both runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemCounts {
    /// How many items the run has.
    pub total: u32,
    /// How many of them have succeeded.
    pub succeeded: u32,
    /// How many of them have failed, after all their retries.
    pub failed: u32,
    /// The run's own parameters.
    #[serde(default)]
    pub params: String,
}

/// Pages through the results of a fan-out's items. [`Run::results`] makes one.
#[derive(Debug)]
#[must_use]
pub struct Results {
    run: Run,
    cursor: Option<i64>,
    has_ended: bool,
}

impl Results {
    pub(crate) fn new(run: Run) -> Self {
        Self {
            run,
            cursor: None,
            has_ended: false,
        }
    }

    /// Gives the next page, which is never empty, or `None` after the last. It waits out an outage.
    ///
    /// # Errors
    ///
    /// If the run is asked to stop, or this is not the `then` of a fan-out on the link.
    pub async fn next_page(&mut self) -> Result<Option<Vec<ItemResult>>, RequestError> {
        while !self.has_ended {
            let (items, next) = self.fetch().await?;
            self.cursor = next;
            self.has_ended = next.is_none();
            if !items.is_empty() {
                return Ok(Some(items));
            }
        }
        Ok(None)
    }

    async fn fetch(&self) -> Result<(Vec<ItemResult>, Option<i64>), RequestError> {
        let requests = match &self.run.backend {
            Backend::Link { requests, .. } => requests,
            Backend::Listening => return Err(RequestError::NotOnLink),
            Backend::Test(items) => return Ok((items.results.lock().clone(), None)),
        };
        let call = requests.call(Call::Results {
            attempt: self.run.attempt_id(),
            cursor: self.cursor,
        });
        let reply = self.run.cancellation.run_until_cancelled(call).await;
        match reply.ok_or(RequestError::RunEnded)?? {
            Reply::Results { items, next } => Ok((items, next)),
            _ => Err(RequestError::unexpected_reply()),
        }
    }
}
