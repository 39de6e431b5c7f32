//! An attempt and its result, in the form that both transports share.

use std::time::Duration;

use onbeat_protocol::link::{Item, Task};
use serde::{Deserialize, Serialize};

use crate::secrets::Secrets;

/// One attempt that a server asks for, whichever transport brought it.
#[derive(Clone)]
pub(crate) struct Attempt {
    pub id: i64,
    pub job_id: i32,
    /// The time that the run is for, in Unix milliseconds on the server's clock.
    pub triggered_at: i64,
    /// The idempotency key. On the link it is the same for every try; in listening mode it is the attempt's id.
    pub key: String,
    /// The number is 1 for the first try.
    pub number: u32,
    pub task: Task,
    pub params: String,
    /// The shard's index, from zero, and the number of shards.
    pub shard: (u32, u32),
    /// The timeout is counted from the handler's start.
    pub timeout: Option<Duration>,
    /// The key of the timer or the item that this is an attempt of.
    pub work_key: Option<String>,
    /// Whether this is the first task of a fan-out. Only the link says so.
    pub lists_items: bool,
    /// The attempt's W3C trace context, if the server has sent one.
    pub traceparent: Option<String>,
    /// Only the link carries secrets.
    pub secrets: Secrets,
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Succeeded,
    Failed,
    TimedOut,
    Cancelled,
}

/// The result of an attempt. Its JSON is the outbox's file format, which a later release must still read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AttemptResult {
    pub attempt_id: i64,
    pub triggered_at: i64,
    pub outcome: Outcome,
    pub message: String,
}

/// XXL-JOB's admin stores no more of a result's message.
const MAX_MESSAGE_CHARS: usize = 15_000;

/// A list may take this many bytes as a JSON string. A callback carries it twice, for two dialects, and must stay under
/// the 1 MiB that proxies commonly allow.
const MAX_CALLBACK_LIST_BYTES: usize = 500 << 10;

impl Attempt {
    /// The result in listening mode. Any attempt there may be a fan-out's first task, so a list is not cut.
    pub fn result(&self, outcome: Outcome, message: &str) -> AttemptResult {
        let is_list = outcome == Outcome::Succeeded
            && Item::may_be_list(message)
            && serde_json::to_vec(message).is_ok_and(|json| json.len() <= MAX_CALLBACK_LIST_BYTES);
        AttemptResult {
            attempt_id: self.id,
            triggered_at: self.triggered_at,
            outcome,
            message: if is_list {
                message.to_owned()
            } else {
                truncate_message(message)
            },
        }
    }
}

/// Cuts a message to the length that a result carries.
pub(crate) fn truncate_message(message: &str) -> String {
    message.chars().take(MAX_MESSAGE_CHARS).collect()
}
