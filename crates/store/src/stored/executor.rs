//! The stored forms of executors.

use onbeat_model::Labels;
use onbeat_records::ExecutorLabels;
use std::collections::BTreeMap;
use std::collections::BTreeSet;

use chrono::serde::{ts_milliseconds, ts_milliseconds_option};
use onbeat_model::{
    Address, AttemptId, Capabilities, DrainEnd, ExecutorState, ScriptLanguage, Time,
};
use onbeat_records::{Dialect, ExecutorRecord, Listing, LogKey, Target};
use serde::{Deserialize, Serialize};

use super::form::{self, stored_as};
use super::run::is_default;

/// An item of the list `executor_group.addresses`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Listing")]
struct StoredListing {
    address: Address,
    token: String,
}
stored_as!(Listing => StoredListing);

/// The column `executor_group.facts`, which is null while all of this has its default.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GroupFacts {
    pub copy_logs: bool,
    #[serde(with = "form")]
    pub executor_labels: BTreeMap<String, ExecutorLabels>,
}

stored_as!(GroupFacts => GroupFacts);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ExecutorLabels")]
struct StoredExecutorLabels {
    labels: Labels,
    #[serde(rename = "reserved")]
    is_reserved: bool,
}

stored_as!(ExecutorLabels => StoredExecutorLabels);

/// The column `executor.facts`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "ExecutorRecord")]
struct StoredExecutorRecord {
    #[serde(with = "form")]
    target: Target,
    state: ExecutorState,
    registered: bool,
    drained: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    drained_until: Option<DrainEnd>,
    #[serde(with = "ts_milliseconds_option")]
    last_seen: Option<Time>,
    #[serde(with = "ts_milliseconds_option")]
    announced_at: Option<Time>,
    #[serde(with = "form")]
    witness: Option<LogKey>,
}
stored_as!(ExecutorRecord => StoredExecutorRecord);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Target")]
struct StoredTarget {
    address: Address,
    token: String,
    group_name: String,
    #[serde(with = "form")]
    dialect: Dialect,
    #[serde(with = "form")]
    offer: Option<Capabilities>,
}
stored_as!(Target => StoredTarget);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Dialect", rename_all = "snake_case")]
enum StoredDialect {
    Run,
    Trigger,
}
stored_as!(Dialect => StoredDialect);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Capabilities")]
struct StoredCapabilities {
    version: String,
    handlers: BTreeSet<String>,
    scripts: BTreeSet<ScriptLanguage>,
    http: bool,
    capacity: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    queues: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    items: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    secrets: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    labels: Labels,
    #[serde(default, skip_serializing_if = "is_default")]
    reserved: bool,
}
stored_as!(Capabilities => StoredCapabilities);

#[derive(Serialize, Deserialize)]
#[serde(remote = "LogKey")]
struct StoredLogKey {
    attempt: AttemptId,
    #[serde(with = "ts_milliseconds")]
    time: Time,
}
stored_as!(LogKey => StoredLogKey);
