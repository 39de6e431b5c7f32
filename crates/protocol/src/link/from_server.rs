//! The messages that the server sends.

use serde::{Deserialize, Serialize};

use super::task::Task;

/// A message from the server to an executor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromServer {
    /// Answers `hello`: the executor is registered.
    Welcome,
    /// Answers `hello`, and the link closes.
    Rejected {
        /// One sentence for the executor's owner.
        reason: String,
    },
    /// Follows `welcome` where another server could take this one's place.
    Pace {
        /// The server will never be silent for this long, unless it has failed.
        silence_ms: u64,
    },
    /// Asks for an attempt to be started. It gets one of `accepted`, `queued`, `declined` and `refused`.
    Run(Box<Order>),
    /// Asks for an attempt to be stopped. Its `result` follows once all of its work has ended.
    Cancel {
        /// The attempt's id.
        attempt: i64,
    },
    /// Asks for an attempt's `status`.
    Inquire {
        /// The attempt's id.
        attempt: i64,
    },
    /// Like `inquire`, but the executor first forgets the order if it is still in its queue.
    Withdraw {
        /// The attempt's id.
        attempt: i64,
    },
    /// The server needs none of the attempt's lines below `line` again.
    LogStored {
        /// The attempt's id.
        attempt: i64,
        /// One more than the number of the last line in the `log` message that this answers.
        line: u64,
    },
    /// The attempt's result is stored, and may be forgotten.
    ResultStored {
        /// The attempt's id.
        attempt: i64,
    },
    /// Answers a `request`.
    Response {
        /// The request's id.
        id: u64,
        /// The answer.
        reply: super::Reply,
    },
    /// Shows that the link is alive. It gets no answer.
    Ping,
    /// A message of a type from a later release.
    #[serde(other)]
    Unknown,
}

/// One attempt to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// The attempt's id, which is never reused. An executor that has seen the id answers `accepted` and starts nothing.
    pub attempt: i64,
    /// An idempotency key: it is the same for every try of one shard of one run.
    pub run_key: String,
    /// The number of this try, from 1.
    pub number: u32,
    /// The job's id.
    pub job: i32,
    /// The time that the run is for, in Unix milliseconds.
    pub scheduled_at: i64,
    /// What to do.
    pub task: Task,
    /// Free text, with its placeholders filled in.
    pub params: String,
    /// This shard's index, from 0.
    pub shard: u32,
    /// How many shards the run has.
    pub shard_total: u32,
    /// How long the attempt may take.
    #[serde(default)]
    pub timeout_ms: Option<u64>,
    /// Whether an administrator has allowed scripts and commands in the group.
    #[serde(default)]
    pub allow_commands: bool,
    /// Only an executor that [queues](super::Hello::queues) is told this. Without it, an attempt starts at once or
    /// not at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Start>,
    /// The key of the timer or the item that this is an attempt of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work_key: Option<String>,
    /// The attempt is the first task of a fan-out, and has to give its items.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lists_items: bool,
    /// The attempt's W3C `traceparent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// The job's secrets.
    #[serde(default, skip_serializing_if = "super::Secrets::is_empty")]
    pub secrets: super::Secrets,
}

/// When an attempt is to start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The time on the server's clock, in Unix milliseconds. It only says which orders go first, and which go together.
    pub at: i64,
    /// How many microseconds were left when the order was sent, so that the two clocks need not agree.
    pub in_us: u64,
    /// Of the orders with the same `at`, those with a higher priority go first. It is -1, 0 or 1.
    #[serde(default, skip_serializing_if = "is_normal")]
    pub priority: i8,
}

fn is_normal(priority: &i8) -> bool {
    *priority == 0
}
