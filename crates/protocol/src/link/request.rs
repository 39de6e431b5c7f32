//! What an executor asks of the server: timers, and the items of a fan-out.
//!
//! Every call may be repeated, so an executor sends an unanswered one again on its next link.

use serde::{Deserialize, Serialize};

use super::Item;

/// What a `request` asks for. A job is named within the link's group. Times are in Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Call {
    /// Sets up to [`MAX_BATCH`](super::MAX_BATCH) timers, all or none. The reply is `timers`, in the same order.
    SetTimers {
        /// The job's name.
        job: String,
        /// The timers.
        timers: Vec<NewTimer>,
    },
    /// Gives a pending timer another time. The reply is `timers`.
    MoveTimer {
        /// The job's name.
        job: String,
        /// The timer's key.
        key: String,
        /// The new time.
        at: i64,
    },
    /// Cancels a timer. The reply `timers` means that it will never start.
    CancelTimer {
        /// The job's name.
        job: String,
        /// The timer's key.
        key: String,
    },
    /// Reads a timer. The reply is `timers`.
    GetTimer {
        /// The job's name.
        job: String,
        /// The timer's key.
        key: String,
    },
    /// Adds up to [`MAX_BATCH`](super::MAX_BATCH) items to a fan-out. Even none count as a list. The reply is `emitted`.
    Emit {
        /// The attempt of the run's first task.
        attempt: i64,
        /// The items. A key that the run has already is passed over.
        items: Vec<Item>,
    },
    /// Reads a page of a fan-out's results. The reply is `results`.
    Results {
        /// The attempt of the run's `then`.
        attempt: i64,
        /// The `next` of the previous page.
        #[serde(default)]
        cursor: Option<i64>,
    },
    /// A call from a later release.
    #[serde(other)]
    Unknown,
}

/// A timer to set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewTimer {
    /// The key that the application has chosen.
    pub key: String,
    /// When the timer fires.
    pub at: i64,
    /// The run's parameters. Without them, it has the job's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<String>,
    /// Leaves a timer that has this key as it is.
    #[serde(default)]
    pub keep: bool,
    /// The timer does not start from this time on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<i64>,
}

/// The answer to a [`Call`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Reply {
    /// The timers as they are stored now.
    Timers {
        /// One for each that the call named.
        timers: Vec<Timer>,
    },
    /// The items are stored.
    Emitted,
    /// A page of results.
    Results {
        /// The page's items.
        items: Vec<ItemResult>,
        /// The cursor of the next page, unless this is the last.
        #[serde(default)]
        next: Option<i64>,
    },
    /// The call was not carried out or, if the code is `unavailable`, may not have been.
    Error {
        /// The kind of error.
        code: ErrorCode,
        /// The cause, in English.
        message: String,
        /// The run that a timer has become, if the code is `fired`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        run: Option<i64>,
    },
    /// A reply from a later release.
    #[serde(other)]
    Unknown,
}

/// The kind of a call's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    /// The call may be repeated after a moment.
    Unavailable,
    /// The link's token is not its group's own.
    Forbidden,
    /// The group has no job of this name.
    NoJob,
    /// The job has no timer with this key.
    NoTimer,
    /// The timer has fired.
    Fired,
    /// Any other reason, which repeating the call does not change.
    #[serde(other)]
    Refused,
}

/// A stored timer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    /// The timer's key.
    pub key: String,
    /// When the timer fires, or was to.
    pub at: i64,
    /// The timer's own parameters, if it has any.
    #[serde(default)]
    pub params: Option<String>,
    /// Where the timer stands.
    pub state: TimerState,
    /// The run that the timer has become.
    #[serde(default)]
    pub run: Option<i64>,
}

/// Where a timer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimerState {
    /// The timer waits for its time, or for room.
    Pending,
    /// The timer has become a run.
    Fired,
    /// The timer was cancelled, and never starts.
    Cancelled,
    /// The timer found no chance to start in time, and never does.
    Expired,
}

/// How one item has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemResult {
    /// The item's key.
    pub key: String,
    /// The item's parameters.
    pub params: String,
    /// Whether the item's last attempt succeeded.
    pub succeeded: bool,
    /// The message of that attempt.
    pub message: String,
}
