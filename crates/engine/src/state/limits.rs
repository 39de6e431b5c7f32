//! The limits and timeouts that several parts of the engine apply.

use chrono::TimeDelta;

/// The most open runs that one job may have, including those that wait for a retry. It may have as many again of timers and
/// items.
pub(crate) const MAX_OPEN_RUNS: usize = 5000;
/// How long a run waits for its group to have an executor.
pub(crate) const EXECUTOR_WAIT_TIMEOUT: TimeDelta = TimeDelta::seconds(60);
/// How long executors have to report after a restart, a takeover or an outage of the database.
pub(crate) const OUTAGE_GRACE: TimeDelta = TimeDelta::seconds(90);

/// The limits that tests lower, in order to reach them with little work.
pub struct Limits {
    /// The number of open attempts at which the server is overloaded. Planning is then throttled,
    /// so that memory stops growing.
    pub overload_attempts: usize,
    /// The number of runs in one history segment. A segment's index is a few megabytes, which
    /// bounds the pages that a batch writes there.
    pub segment: u32,
    pub pending_timers_per_group: u64,
    pub items_per_run: u32,
    /// The most timers or items that are read at once.
    pub work_page: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            overload_attempts: 100_000,
            segment: 125_000,
            work_page: 2000,
            pending_timers_per_group: onbeat_model::limits::PENDING_TIMERS_PER_GROUP,
            items_per_run: onbeat_protocol::link::MAX_ITEMS as u32,
        }
    }
}
