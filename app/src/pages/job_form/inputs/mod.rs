//! The values that are typed into the job form, and their conversion from and to a draft.

mod alarm;
mod errors;
mod fan_out;
mod job;
mod merge;
mod schedule;
mod targeting;
mod task;
mod text_input;

pub use self::errors::{assign_to_fields, validate};
pub use self::job::JobInputs;
pub use self::merge::{Setting, merge};
pub use self::schedule::ScheduleKind;
pub use self::targeting::TargetingInputs;
pub use self::task::{TaskInputs, TaskKind};
