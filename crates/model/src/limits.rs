//! The validation limits that an import must know too, so that it can truncate what it brings.
//! Lengths are in characters.

use crate::Span;

pub const JOB_NAME: usize = 128;
pub const DESCRIPTION: usize = 2000;
pub const OWNER: usize = 128;
pub const SCRIPT_NOTE: usize = 200;
pub const TIMEOUT: Span = Span::days(365);
pub const RETRIES: u32 = 100;
pub const PARENTS: usize = 100;
pub const SHARDS: u32 = 1000;

/// The length of a name that stands before a slash, such as a group's.
pub const SEGMENT: usize = 64;
pub const GROUP_TITLE: usize = 128;
pub const ADDRESSES: usize = 1000;
pub const EXECUTOR_TOKEN: usize = 255;
/// A result's message is cut at this many characters, as in XXL-JOB.
pub const RESULT_MESSAGE: usize = 15_000;

/// The most timers' runs and items that one job has under way.
pub const CONCURRENCY: u32 = 2000;
pub const PENDING_TIMERS_PER_GROUP: u64 = 20_000_000;
pub const LABELS: usize = 32;
pub const TAGS: usize = 32;
pub const SECRETS_PER_JOB: usize = 32;
pub const SECRETS_PER_GROUP: usize = 1000;
