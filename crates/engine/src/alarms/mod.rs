//! Decides when a job or a group is in trouble. Delivering alarms is not the engine's job: it only
//! stores each alarm, with an entry in the outbox, in the batch that holds the cause.

pub(crate) mod group_alarms;
pub(crate) mod installation_alarms;
pub(crate) mod job_alarms;
pub(crate) mod lifecycle;
mod period_alarms;
mod stall_alarms;
pub(crate) mod timer_alarms;
