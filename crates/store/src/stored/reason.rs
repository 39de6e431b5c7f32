//! The stored form of what Onbeat itself says of an attempt: a code with values.

use onbeat_model::{Diagnosis, HoldId, Reason, RunId, RunState, ScriptLanguage, Span, Time};
use serde::{Deserialize, Serialize};

use super::form::{self, stored_as};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reason", tag = "code", rename_all = "snake_case")]
enum StoredReason {
    Missed {
        count: u64,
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
    JobPaused,
    JobDeleted,
    JobMoved,
    NoExecutor,
    UnknownHandler {
        known: Vec<String>,
    },
    NoExecutorFor {
        language: Option<ScriptLanguage>,
    },
    NoExecutorForItems,
    NoExecutorWithLabel {
        label: String,
    },
    AllReserved,
    NamedExecutorAway {
        executors: Vec<String>,
    },
    NoExecutorForSecrets,
    SecretMissing {
        name: String,
    },
    ScriptsNotAllowed,
    LinkLost,
    Unreachable,
    Refused {
        detail: String,
        #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
        diagnosis: Option<Box<Diagnosis>>,
    },
    TimedOut {
        after: Span,
    },
    NoResult,
    ExecutorSilent,
    InDoubt,
    NoValue {
        placeholder: String,
    },
    ResultCut {
        placeholder: String,
    },
    ParamsTooLong,
    TaskUnknown,
    Held {
        hold: HoldId,
        count: u64,
        until: Time,
    },
    Restored {
        hold: HoldId,
        count: u64,
        until: Time,
    },
    NoList,
    TooManyItems {
        max: u32,
    },
    BadItem {
        detail: String,
    },
    FirstTaskFailed,
    ItemsEnded {
        total: u32,
        failed: u32,
        tolerated: u32,
    },
    TimerExpired,
    MarkedSucceeded {
        by: String,
        note: String,
        was: RunState,
    },
}
stored_as!(Reason => StoredReason);

// The link's protocol already keeps the form of a diagnosis from changing, so it is stored as it is sent.
stored_as!(Diagnosis => Diagnosis);
