//! The members of a cluster, and the timing of their leases.

use std::time::Duration;

use onbeat_model::{Obstacle, ServerId, ServerState, Time};

/// How long a lease lasts from each renewal, on the database's clock.
pub const LEASE_DURATION: Duration = Duration::from_millis(1500);
/// How often a server renews its lease.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

/// One period of a process's membership. A server that has lost its lease joins again under a new
/// id.
#[derive(Clone)]
pub struct ServerRecord {
    /// Ids rise in the order of joining.
    pub id: ServerId,
    pub state: ServerState,
    /// The end of the lease, on the database's clock. After it, any other server may remove the
    /// record.
    pub expires_at: Time,
    pub contact: Contact,
    pub health: Health,
}

/// How to reach a server. The type is not `Debug`, so that the key cannot slip into a log.
#[derive(Clone)]
pub struct Contact {
    pub name: String,
    pub version: String,
    /// The version of the server's time zone rules. It is empty if it is unknown.
    pub zone_rules: String,
    /// The address at which other servers reach this server.
    pub url: String,
    /// The token that other servers must bring.
    pub key: String,
    /// The id of the secret key that the server was started with.
    pub secret_key_id: Option<String>,
    pub joined_at: Time,
}

/// What a server says of itself with each renewal of its lease.
#[derive(Clone, Default)]
pub struct Health {
    pub lag_ms: u64,
    /// How far the server's own clock is ahead of the database's.
    pub clock_offset_ms: i64,
    pub links: u32,
    /// How many other servers this server is connected to.
    pub peers: usize,
    /// Why the server stays out of the cluster, if it does.
    pub obstacle: Option<Obstacle>,
    /// The time by which the server fires, in Unix milliseconds. It is not the database's after a leap.
    pub time_ms: Option<i64>,
}
