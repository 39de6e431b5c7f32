//! A run's entry in a permit queue that the servers of a cluster share.

use onbeat_model::{GroupId, JobId, RunId};

/// A run's request for one of its group's permits, which has not been granted yet.
#[derive(Clone, Copy, PartialEq)]
pub struct PermitRequest {
    pub run: RunId,
    pub group: GroupId,
    pub(crate) job: JobId,
    /// The batch that stores the request. It tells the request from an earlier one of the same run.
    pub(crate) batch: u64,
    /// During how many turns the run has given way to one of a higher priority. A turn lasts while no permit is passed on.
    pub(crate) turns_missed: u32,
    /// The latest of those turns, known by the last run that had a permit in it.
    pub(crate) last_turn_missed: Option<RunId>,
}

/// An entry near the front of a group's queue, as the driver last read it.
pub(crate) struct QueuedPermit {
    pub run: RunId,
    /// The request that the entry stood for, if it was one of this engine's that was waiting.
    pub request: Option<PermitRequest>,
}
