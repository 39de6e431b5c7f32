//! What the store keeps and the engine works on, as plain data: records, a batch of changes,
//! snapshots and commands.
//!
//! Only the types that travel between servers derive serde's traits. The store crate decides how a
//! record is stored.

mod account;
mod alarm;
mod arrival;
mod attempt;
mod audit;
mod batch;
mod batch_parts;
mod changes;
mod clock;
mod command;
mod fingerprint;
mod group;
mod hold;
mod import;
mod job;
mod keyed_run;
pub mod outcome;
pub mod partition;
mod partition_message;
pub mod rollup;
mod run;
mod secret;
mod server;
mod snapshot;
pub mod stuck;
mod task;
mod trace;
mod view;
mod work;

pub use account::{
    AccountRecord, CodeTries, DirectoryRecord, GrantRecord, SecondFactorRecord, SignInRuleRecord,
    TokenRecord,
};
pub use alarm::{
    AlarmRecord, ChannelRecord, Notice, Pause, ReceiverKey, ReceiverRecord, SilenceRecord, Wave,
};
pub use arrival::{Arrival, PeriodMark, PeriodState, waiting_periods};
pub use attempt::{Assignment, AttemptMemory, AttemptRecord, LogKey, LogTail, Phase, Stop, Trace};
pub use audit::AuditEntry;
pub use batch::{AttemptChange, Batch, Fence, PermitChange, RunChange};
pub use batch_parts::Owner;
pub use changes::{ChangedIds, DefinitionChanges};
pub use clock::{CLOCK_LEAP, Clock, REWIND_MARGIN};
pub use command::{Command, Effects, Report, Rerun, Update, UserRequest};
pub use fingerprint::fingerprint;
pub use group::{
    Admission, Dialect, ExecutorLabels, ExecutorRecord, GroupRecord, GroupScope, Listing, OldToken,
    Target,
};
pub use hold::{HeldStretch, HoldRecord, HoldScope, Holds};
pub use import::{DayMark, ForeignRun, GroupMark, JobMark, ResultMark, UserMark, ZoneMark};
pub use job::{Cursor, EarlierSchedule, JobRecord, Outline, ResultKey};
pub use keyed_run::{FanOutFacts, FiredTimer, ItemOf};
pub use partition::{Partition, Partitions};
pub use partition_message::{ParentEnd, PartitionMessage, StoredMessage};
pub use rollup::{EndedRun, Measure, Streak, Timings};
pub use run::{
    Ahead, Dating, Lineage, MISFIRE_GRACE, PermitStatus, RunFacts, RunMemory, RunRecord, Shards,
};
pub use secret::SecretRecord;
pub use server::{Contact, HEARTBEAT_INTERVAL, Health, LEASE_DURATION, ServerRecord};
pub use snapshot::{PartitionSnapshot, SharedSnapshot};
pub use task::{EarlierTask, TaskSource, TaskVersions, earlier_versions};
pub use trace::{EndedSpan, SpanAttempt, scatter};
pub use work::{
    TimerFacts, TimerRequest, TimerTally, WorkChange, WorkFacts, WorkOwner, WorkPage, WorkPlace,
    WorkQuery, WorkRecord, first_position_from, item_cursor,
};
