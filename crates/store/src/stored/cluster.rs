//! The stored forms of what servers tell each other: members, edits and partition messages.

use std::collections::BTreeSet;

use chrono::serde::ts_milliseconds;
use onbeat_model::placeholder::EarlierResult;
use onbeat_model::{Address, GroupId, JobId, Obstacle, RunId, RunState, Time, Zone};
use onbeat_records::{
    ChangedIds, Contact, Dating, Health, LogKey, ParentEnd, PartitionMessage, Partitions,
};
use serde::{Deserialize, Serialize};

use super::form::{self, stored_as};
use super::run::is_default;

/// The column `cluster_member.contact`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Contact")]
struct StoredContact {
    name: String,
    version: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    zone_rules: String,
    url: String,
    key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret_key_id: Option<String>,
    #[serde(with = "ts_milliseconds")]
    joined_at: Time,
}
stored_as!(Contact => StoredContact);

/// The column `cluster_member.health`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Health")]
struct StoredHealth {
    lag_ms: u64,
    clock_offset_ms: i64,
    links: u32,
    peers: usize,
    #[serde(with = "form")]
    obstacle: Option<Obstacle>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    time_ms: Option<i64>,
}
stored_as!(Health => StoredHealth);

/// The column `edit.changes`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "ChangedIds")]
struct StoredChangedIds {
    groups: BTreeSet<GroupId>,
    calendars: BTreeSet<String>,
    jobs: BTreeSet<JobId>,
    #[serde(default, skip_serializing_if = "is_default")]
    holds: bool,
    #[serde(skip)]
    concerns: Partitions,
}
stored_as!(ChangedIds => StoredChangedIds);

/// The column `partition_message.facts`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "PartitionMessage", rename_all = "snake_case")]
enum StoredPartitionMessage {
    ParentEnded {
        children: Vec<JobId>,
        #[serde(with = "form")]
        end: ParentEnd,
    },
    Witness {
        group: GroupId,
        executor: Address,
        #[serde(with = "form")]
        log: LogKey,
    },
}
stored_as!(PartitionMessage => StoredPartitionMessage);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ParentEnd")]
struct StoredParentEnd {
    job: JobId,
    run: RunId,
    chain: RunId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    merged: Vec<RunId>,
    origin: JobId,
    state: RunState,
    reopened_from: Option<RunState>,
    halted: bool,
    paced: bool,
    #[serde(default, skip_serializing_if = "is_default", with = "form")]
    dating: Dating,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    backfill: Option<RunId>,
    #[serde(with = "ts_milliseconds")]
    scheduled_at: Time,
    zone: Zone,
    #[serde(with = "form")]
    results: Vec<EarlierResult>,
}
stored_as!(ParentEnd => StoredParentEnd);
