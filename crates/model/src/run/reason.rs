//! Why the server ended a run, and why it chose an executor.

use serde::{Deserialize, Serialize};

use crate::keyword::keyword;
use crate::{Diagnosis, HoldId, RunId, RunState, ScriptLanguage, Span, Time};

/// Why the server, rather than a handler, ended a run or an attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Reason {
    /// `count` scheduled times, from the run's own up to `until`, were found too late.
    Missed {
        count: u64,
        #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
        until: Time,
    },
    Overlap {
        blocked_by: RunId,
    },
    QueueFull {
        limit: u32,
    },
    AllBusy,
    Replaced {
        by: RunId,
    },
    Cancelled {
        by: String,
    },
    JobStopped,
    /// The job has reached its `pause_after`.
    JobPaused,
    JobDeleted,
    JobMoved,
    NoExecutor,
    /// No executor has announced the handler. `known` lists the handlers that they have.
    UnknownHandler {
        known: Vec<String>,
    },
    /// No executor has announced that it runs this kind of script, or HTTP calls if there is no
    /// language.
    NoExecutorFor {
        language: Option<ScriptLanguage>,
    },
    /// No executor has announced that its scripts can give a fan-out's items.
    NoExecutorForItems,
    /// No live executor has this label, as `name=value`, together with the job's others.
    NoExecutorWithLabel {
        label: String,
    },
    /// Every live executor is reserved, and the run asks for none of them.
    AllReserved,
    /// None of the executors that the trigger named is live.
    NamedExecutorAway {
        executors: Vec<String>,
    },
    /// No executor that could run the task has announced that it takes secrets.
    NoExecutorForSecrets,
    /// The group no longer has this secret, or it cannot be read, so nothing was sent.
    SecretMissing {
        name: String,
    },
    ScriptsNotAllowed,
    /// The executor's link went down and did not come back.
    LinkLost,
    /// The one executor that this shard was meant for could not be reached.
    Unreachable,
    Refused {
        detail: String,
        /// `detail` as a `code` with values, if its words are Onbeat's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
        diagnosis: Option<Box<Diagnosis>>,
    },
    TimedOut {
        after: Span,
    },
    /// The executor is idle, but never reported.
    NoResult,
    ExecutorSilent,
    /// Nothing shows whether the request arrived, so it was not repeated.
    InDoubt,
    /// The placeholder has no value in this run, so nothing was sent.
    NoValue {
        placeholder: String,
    },
    /// The result that the placeholder stands for was cut, so nothing was sent.
    ResultCut {
        placeholder: String,
    },
    /// The parameters are too long with their placeholders filled in.
    ParamsTooLong,
    /// The job has been edited, and the task that the run was made with is not on record.
    TaskUnknown,
    /// A hold covered `count` scheduled times, from the run's own up to `until`, and they were not caught up.
    Held {
        hold: HoldId,
        count: u64,
        #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
        until: Time,
    },
    /// The database was restored, and the work for `count` scheduled times up to `until` may have run since the backup.
    Restored {
        hold: HoldId,
        count: u64,
        #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
        until: Time,
    },
    /// The first task of a fan-out succeeded without giving a list of items.
    NoList,
    TooManyItems {
        max: u32,
    },
    /// An item in the first task's result cannot be taken. `detail` says why, in English.
    BadItem {
        detail: String,
    },
    /// The first task of a fan-out did not succeed, so its list may be incomplete and `then` did not run.
    FirstTaskFailed,
    /// All items of a fan-out have ended. The run has failed if `failed` is above `tolerated`.
    ItemsEnded {
        total: u32,
        failed: u32,
        tolerated: u32,
    },
    /// The timer's run had not started by its `expires`.
    TimerExpired,
    /// A person declared the work done, after it had ended in the state `was`.
    MarkedSucceeded {
        by: String,
        note: String,
        was: RunState,
    },
}

impl Reason {
    /// Whether a retry is certain to fail in the same way.
    pub fn is_permanent(&self) -> bool {
        matches!(
            self,
            Self::NoValue { .. }
                | Self::ResultCut { .. }
                | Self::ParamsTooLong
                | Self::TaskUnknown
                | Self::NoList
        )
    }
}

keyword! {
    /// Why an attempt went to its executor.
    pub enum Choice {
        First,
        Last,
        /// The route is round robin.
        NextInTurn,
        Random,
        ConsistentHash,
        LeastFrequentlyUsed,
        LeastRecentlyUsed,
        /// The route is failover.
        FirstToAnswer,
        /// The route is busyover.
        FirstIdle,
        /// The attempt is this executor's share of a broadcast.
        Shard,
        /// The shard had no live executor of its own, and this executor had the fewest of the run's
        /// shards.
        FewestShards,
        /// This executor had the largest share of its capacity free for an item.
        MostRoom,
    }
}
