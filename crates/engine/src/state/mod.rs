//! The state that lasts as long as the engine.

mod alarms;
mod bursts;
mod engine_state;
mod family_tree;
mod fleet;
mod job;
mod limits;
mod partitions;
mod pending_writes;
mod permit_request;
mod ready_jobs;
mod sequences;
mod timers;
mod work;

pub(crate) use self::alarms::{Alarms, Condition, GroupWatch};
pub(crate) use self::engine_state::{EndedParent, EngineState, IdleCheck, MAX_LEAD, Recall};
pub(crate) use self::fleet::{
    Executor, Fleet, GONE_RETENTION, Group, LINK_RECONNECT_TIMEOUT, Maintenance, Requirement, Turn,
};
pub(crate) use self::job::{JobState, Jobs};
pub use self::limits::Limits;
pub(crate) use self::limits::{EXECUTOR_WAIT_TIMEOUT, MAX_OPEN_RUNS, OUTAGE_GRACE};
pub(crate) use self::pending_writes::{LAZY_WRITE_DELAY, PendingWrites};
pub use self::permit_request::PermitRequest;
pub(crate) use self::permit_request::QueuedPermit;
pub(crate) use self::timers::Timers;
pub(crate) use self::work::{KeyedWork, Reach, Window};
pub use self::work::{ReadMark, WorkRead};
