use chrono::serde::ts_milliseconds_option;
use onbeat_model::{Address, ExecutorState, Group, GroupId, Offer, Time};
use serde::{Deserialize, Serialize};

use super::LogKey;
use crate::xxl::Dialect;

/// None of these types is `Debug`, so that no token can slip into a log.
#[derive(Clone)]
pub(crate) struct GroupRecord {
    pub id: GroupId,
    pub name: String,
    pub title: String,
    /// Kept readable, because hand-entered executors expect the server to present it.
    pub token: String,
    pub listed: Vec<Listing>,
    pub scripts: bool,
    pub tokenless: bool,
    pub max_concurrent: Option<u32>,
}

impl GroupRecord {
    pub fn is_built_in(&self) -> bool {
        self.name == Group::LOCAL
    }
}

/// A hand-entered executor, and the token to send it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub address: Address,
    pub token: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ExecutorRecord {
    pub target: Target,
    pub state: ExecutorState,
    /// Whether `target` comes from the executor's own registration, not from a listing.
    pub registered: bool,
    #[serde(with = "ts_milliseconds_option")]
    pub last_seen: Option<Time>,
    /// A recent attempt that it reported on.
    pub witness: Option<LogKey>,
}

/// All that it takes to call an executor.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub address: Address,
    pub token: String,
    /// The group's name as the executor spells it.
    pub group_name: String,
    pub dialect: Dialect,
    /// Only an executor on the link has one.
    pub offer: Option<Offer>,
}

impl Target {
    pub fn listening(address: Address, token: String, group_name: String, dialect: Dialect) -> Self {
        Self { address, token, group_name, dialect, offer: None }
    }
}
