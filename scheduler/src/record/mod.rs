//! What the store keeps and the engine works on. The serde forms here are the stored format.

mod account;
mod alarm;
mod attempt;
mod audit;
mod group;
mod job;
mod run;
mod view;

pub(crate) use account::{AccountRecord, Permit, TokenRecord};
pub(crate) use alarm::{
    AlarmRecord, ChannelRecord, Notice, Pause, ReceiverKey, ReceiverRecord, SilenceRecord, Wave,
};
pub(crate) use attempt::{AttemptRecord, LogKey, Phase, Stop, Trace};
pub(crate) use audit::AuditEntry;
pub(crate) use group::{Admission, ExecutorRecord, GroupRecord, Listing, OldToken, Target};
pub(crate) use job::{Arrival, Cursor, JobRecord};
pub(crate) use run::{Lineage, RunFacts, RunRecord, Shards};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
