//! The stored form of a hold.

use onbeat_model::{CatchUp, GroupId, HoldId, JobId, RunId, Time};
use onbeat_records::{HoldRecord, HoldScope};
use serde::{Deserialize, Serialize};

use super::form::{self, stored_as};

/// The column `job_hold.facts`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "HoldRecord")]
struct StoredHoldRecord {
    /// The row holds the id.
    #[serde(skip, default = "no_id")]
    id: HoldId,
    #[serde(with = "form")]
    scope: HoldScope,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    from: Time,
    until: Option<Time>,
    catch_up: Option<CatchUp>,
    reason: String,
    author: String,
    released: Option<(Time, String)>,
    last_restored_run: Option<RunId>,
}
stored_as!(HoldRecord => StoredHoldRecord);

fn no_id() -> HoldId {
    HoldId(0)
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "HoldScope", rename_all = "snake_case")]
enum StoredHoldScope {
    Everything,
    Group(GroupId),
    Job(JobId),
}
stored_as!(HoldScope => StoredHoldScope);
