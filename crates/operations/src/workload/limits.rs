//! All of a server's quotas. `docs/limits.md` lists them.

use std::num::NonZero;
use std::thread::available_parallelism;
use std::time::Duration;

use super::credentials::Credentials;
use super::party::Party;
use super::quota::Quota;

const MIB: u32 = 1 << 20;
/// A body of up to this many bytes takes no quota. The number of open requests bounds those.
pub(super) const SMALL_BODY: usize = 16 << 10;
/// A body of more bytes than this takes the quota of large bodies, so that it keeps no ordinary one
/// waiting.
pub(super) const LARGE_BODY: usize = 2 << 20;

/// What one server lets requests take.
pub struct Workload {
    strangers: Lane,
    callers: Lane,
    executors: Lane,
    pub(super) large_bodies: Quota,
    /// The threads on which requests compute.
    pub(super) threads: Quota,
    /// The searches of runs or logs that are open.
    pub(super) searches: Quota,
    /// The searches that are reading from the database at this moment.
    pub(super) search_steps: Quota,
    pub(super) links: Quota,
    /// The links that may hold a buffer for the largest frame.
    pub(super) large_frames: Quota,
    pub(super) credentials: Credentials,
}

/// The quotas of one kind of party, which no other kind can use up.
pub(super) struct Lane {
    /// The requests that are open, whether they work or wait.
    pub open: Quota,
    /// The requests that are being worked on.
    pub slots: Quota,
    /// The requests that wait for an engine or an executor to do something for them.
    pub calls: Quota,
    /// The bytes of bodies that are neither small nor large.
    pub bodies: Quota,
    /// How long a request waits for a slot, or for room for its body.
    pub queue_timeout: Duration,
}

impl Default for Workload {
    fn default() -> Self {
        let cores = available_parallelism().map_or(1, NonZero::get);
        let threads_each = (cores / 4).clamp(1, 4) as u32;
        Self {
            strangers: Lane {
                open: Quota::new(1024, 4096),
                ..Lane::new(Quota::new(4, 16), Duration::from_secs(10))
            },
            // A share of slots is below the number of connections that read the database.
            callers: Lane::new(Quota::new(6, 64), Duration::from_secs(10)),
            // Some executors never repeat a result that was refused.
            executors: Lane::new(Quota::new(6, 32), Duration::from_secs(30)),
            large_bodies: Quota::new(128 * MIB, 160 * MIB),
            threads: Quota::new(threads_each, 2 * threads_each),
            // A share of searches is below that of slots, so that a caller's other requests go on.
            searches: Quota::new(4, 16),
            search_steps: Quota::new(1, 2),
            links: Quota::new(4096, 16_384),
            large_frames: Quota::new(2, 4),
            credentials: Credentials::default(),
        }
    }
}

impl Workload {
    pub(super) fn lane(&self, party: Party) -> &Lane {
        match party {
            Party::Stranger(_) => &self.strangers,
            Party::SignIns(_) | Party::Tokens(_) | Party::ServerToken | Party::GroupToken(_) => {
                &self.callers
            }
            Party::Executors(_) | Party::SharedToken(_) => &self.executors,
        }
    }
}

impl Lane {
    fn new(slots: Quota, queue_timeout: Duration) -> Self {
        Self {
            open: Quota::new(2048, 8192),
            slots,
            calls: Quota::new(128, 1024),
            bodies: Quota::new(8 * MIB, 32 * MIB),
            queue_timeout,
        }
    }
}
