//! The messages that an executor sends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::diagnosis::Diagnosis;

/// A message from an executor to the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromExecutor {
    /// The first message on every link. Nothing follows until the server's `welcome`.
    Hello(Hello),
    /// Answers `run`: the attempt has started, now or at an earlier request.
    Accepted {
        /// The attempt's id.
        attempt: i64,
    },
    /// Answers `run`: the order waits in the executor's queue, for its time or for room.
    Queued {
        /// The attempt's id.
        attempt: i64,
    },
    /// An order that was queued has started. This is left out if the result is ready by then.
    Started {
        /// The attempt's id.
        attempt: i64,
        /// How long after its time the attempt started.
        #[serde(default)]
        waited_ms: u32,
    },
    /// Answers `run`: the executor is draining or full, and has not started the attempt. Another executor may.
    Declined {
        /// The attempt's id.
        attempt: i64,
    },
    /// Answers `run`: the executor cannot run this task, and the attempt fails.
    Refused {
        /// The attempt's id.
        attempt: i64,
        /// The reason, worded for the job's owner.
        reason: String,
        /// The reason as a code with values.
        #[serde(
            default,
            deserialize_with = "Diagnosis::read_if_known",
            skip_serializing_if = "Option::is_none"
        )]
        diagnosis: Option<Box<Diagnosis>>,
    },
    /// Answers `inquire` and `withdraw`.
    Status {
        /// The attempt's id.
        attempt: i64,
        /// What this process knows of the attempt.
        standing: Standing,
        /// How long after its time the attempt started, if its order was queued.
        #[serde(default, skip_serializing_if = "is_zero")]
        waited_ms: u32,
    },
    /// How far a running attempt has got. At most one a second is sent for an attempt.
    Progress {
        /// The attempt's id.
        attempt: i64,
        /// From 0 to 100.
        percent: u8,
    },
    /// Lines of an attempt's log. They are sent again after a reconnection, until `log_stored` covers them.
    Log {
        /// The attempt's id.
        attempt: i64,
        /// The number of the first line, counting from 1. Numbers that are left out stand for lines that were cut.
        line: u64,
        /// Whole lines, each ending in `\n`.
        text: String,
    },
    /// An attempt's result. It follows the last of the attempt's log, and is sent again on every link until
    /// `result_stored`.
    Result {
        /// The attempt's id.
        attempt: i64,
        /// How the attempt ended.
        outcome: Outcome,
        /// The handler's message.
        #[serde(default)]
        message: String,
        /// The message as a code with values, if the words are the executor's own.
        #[serde(
            default,
            deserialize_with = "Diagnosis::read_if_known",
            skip_serializing_if = "Option::is_none"
        )]
        diagnosis: Option<Box<Diagnosis>>,
        /// How long ago the attempt ended. This is an age and not a time, so that the two clocks need not agree.
        #[serde(default)]
        ago_ms: u64,
        /// How long after its time the attempt started, if its order was queued.
        #[serde(default, skip_serializing_if = "is_zero")]
        waited_ms: u32,
    },
    /// Asks something of the server, which sends one `response`. Requests are not answered in order.
    Request {
        /// Tells the request from the process's others.
        id: u64,
        /// A server finds none in a request that is far over [`MAX_REQUEST`](super::MAX_REQUEST).
        #[serde(default)]
        call: Option<super::Call>,
    },
    /// The executor takes nothing new, and will close the link when its work is reported.
    Draining,
    /// Shows that the link is alive. It gets no answer.
    Ping,
    /// A message of a type from a later release.
    #[serde(other)]
    Unknown,
}

/// Who an executor is, and what it can do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hello {
    /// The protocol's [`VERSION`](super::VERSION).
    pub protocol: u32,
    /// The group's name.
    pub group: String,
    /// A name for people, such as the host's: up to 64 characters, without `/`. It need not be unique.
    pub name: String,
    /// An id that is random for each process and the same on all its links: 8 to 32 ASCII letters and digits.
    pub instance: String,
    /// The version of the executor's software, for people.
    pub version: String,
    /// The names of the executor's handlers.
    pub handlers: Vec<String>,
    /// The languages in which the executor runs scripts. The list is empty unless its owner turned scripts on.
    pub scripts: Vec<String>,
    /// Whether the executor makes HTTP calls.
    pub http: bool,
    /// How many attempts the executor runs at once; at least 1.
    pub capacity: u32,
    /// Whether the executor keeps orders that have a `start` in a queue, until their time has come and it has room.
    pub queues: bool,
    /// Whether the executor emits a fan-out's items, from handlers and from scripts.
    pub items: bool,
    /// Whether the executor takes an order's secrets, and masks them.
    pub secrets: bool,
    /// The executor's labels: up to 32, each name and value one word of up to 64 characters.
    pub labels: BTreeMap<String, String>,
    /// Whether the executor takes only the runs that ask for it, or for one of its labels.
    pub reserved: bool,
    /// Whether the executor is already draining.
    pub draining: bool,
}

impl FromExecutor {
    /// Refuses an attempt, with the reason both in English and as a code.
    pub fn refusal(attempt: i64, diagnosis: Diagnosis) -> Self {
        Self::Refused {
            attempt,
            reason: diagnosis.to_string(),
            diagnosis: Some(Box::new(diagnosis)),
        }
    }
}

/// What a process knows of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The attempt's handler is running, or its order is in the queue.
    Running,
    /// The attempt ran here, and is over.
    Ended,
    /// This process has never started the attempt, and will not unless it is sent again.
    Unknown,
}

/// How an attempt ended. An attempt that was cancelled, or interrupted by a shutdown, has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The handler returned without an error.
    Succeeded,
    /// The attempt neither succeeded nor timed out.
    Failed,
    /// The executor stopped the attempt when its timeout passed.
    TimedOut,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}
