use std::fmt;

use serde::{Deserialize, Serialize};

use crate::keyword::keyword;
use crate::{RunId, ScriptLanguage, Span, Time};

/// Why the server, rather than a handler, ended a run or an attempt. It is displayed in English.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Reason {
    /// `count` times, from the run's own up to `until`, were found too late.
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
    JobDeleted,
    JobMoved,
    NoExecutor,
    /// No executor has announced the handler. `known` are those that they have.
    UnknownHandler {
        known: Vec<String>,
    },
    /// No executor has announced that it runs this kind of script, or HTTP calls if there is no language.
    NoExecutorFor {
        language: Option<ScriptLanguage>,
    },
    ScriptsNotAllowed,
    /// The executor's link went down and did not come back.
    LinkLost,
    /// The one executor that this shard was meant for could not be reached.
    Unreachable,
    Refused {
        detail: String,
    },
    TimedOut {
        after: Span,
    },
    /// The executor is idle, but never reported.
    NoResult,
    ExecutorSilent,
    /// Nothing shows whether the request arrived, so it was not repeated.
    InDoubt,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missed { count: 1, .. } => {
                write!(f, "The server reached this time more than a minute late.")
            }
            Self::Missed { count, until } => {
                write!(f, "The server reached {count} times, up to {until}, more than a minute late.")
            }
            Self::Overlap { blocked_by } => write!(f, "Run {blocked_by} had not ended."),
            Self::QueueFull { limit } => write!(f, "The queue was full: its limit is {limit}."),
            Self::AllBusy => write!(f, "Every executor was busy with this job."),
            Self::Replaced { by } => write!(f, "Run {by} replaced it."),
            Self::Cancelled { by } => write!(f, "Cancelled by {by}."),
            Self::JobStopped => write!(f, "The job was stopped."),
            Self::JobDeleted => write!(f, "The job was deleted."),
            Self::JobMoved => write!(f, "The job was moved to another group."),
            Self::NoExecutor => write!(f, "The group had no live executor for a minute."),
            Self::UnknownHandler { known } if known.is_empty() => {
                write!(f, "The group's executors have no handlers.")
            }
            Self::UnknownHandler { known } => {
                write!(f, "No executor has this handler. They have: {}.", known.join(", "))
            }
            Self::NoExecutorFor { language: Some(ScriptLanguage::Groovy) } => {
                write!(f, "Only XXL-JOB's Java executors run Groovy, and the group has none.")
            }
            Self::NoExecutorFor { language: Some(language) } => {
                write!(
                    f,
                    "No executor runs {language} scripts. One must have scripts turned on, and the interpreter installed."
                )
            }
            Self::NoExecutorFor { language: None } => {
                write!(f, "No executor makes HTTP calls. Use the standalone executor, or the group `local`.")
            }
            Self::ScriptsNotAllowed => write!(f, "Scripts are no longer allowed in this group."),
            Self::LinkLost => write!(f, "The process that had it is gone, and sent no result."),
            Self::Unreachable => {
                write!(f, "The executor that this shard was meant for could not be reached.")
            }
            Self::Refused { detail } => write!(f, "The executor refused it: {detail}"),
            Self::TimedOut { after } => write!(f, "It was still running after {after}."),
            Self::NoResult => write!(f, "The executor is no longer running it, and sent no result."),
            Self::ExecutorSilent => write!(f, "Nothing was heard from the executor for 90 s."),
            Self::InDoubt => {
                write!(f, "Nothing shows whether the executor received it, so it was not sent again.")
            }
        }
    }
}

keyword! {
    /// Why an attempt went to its executor.
    pub enum Choice {
        First,
        Last,
        /// Round robin.
        NextInTurn,
        Random,
        ConsistentHash,
        LeastFrequentlyUsed,
        LeastRecentlyUsed,
        /// Failover.
        FirstToAnswer,
        /// Busyover.
        FirstIdle,
        /// Its share of a broadcast.
        Shard,
        /// The shard had no live executor of its own, and this one had the fewest of the run's.
        FewestShards,
    }
}
