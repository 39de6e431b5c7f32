//! All of Onbeat's SQL, and the stored form of each record.
//!
//! Queries are plain functions over a connection, in one module for each subject. Only `open/` and
//! a few expressions differ by database. `stored/` decides what a row holds, and `reading` what
//! happens when a row cannot be read.

pub mod accounts;
pub mod alarms;
pub mod arrivals;
pub mod audit;
pub mod backup;
mod batch;
mod bulk;
pub mod calendars;
pub mod channels;
pub mod clock;
mod connection;
pub mod copy;
pub mod deleted_jobs;
mod disk;
pub mod earlier_tasks;
pub mod edits;
mod error;
pub mod gauges;
pub mod groups;
pub mod history;
pub mod holds;
pub mod idempotency_keys;
pub mod imports;
pub mod items;
pub mod job_lists;
mod job_rows;
pub mod job_search;
pub mod jobs;
pub mod logs;
pub mod meters;
pub mod moves;
pub mod notices;
mod open;
pub mod partition_messages;
pub mod partitions;
pub mod permits;
mod reading;
mod refusal;
pub mod rollups;
pub mod run_lists;
mod run_rows;
pub mod runs;
pub mod schedules;
pub mod scripts;
pub mod servers;
mod set_aside;
mod sign_ins;
pub mod silences;
pub mod snapshot;
pub mod spent_keys;
mod sql;
mod staging;
mod store;
mod stored;
mod tables;
pub mod timers;
pub mod tokens;
pub mod work;
mod work_rows;
pub mod xxl_job;

pub use connection::{Db, Pool, Strict, Transaction, commit};
pub use disk::DiskSpace;
pub use error::{Result, StoreError, if_readable};
pub use open::{Database, DatabaseUrl, OpenError};
pub use set_aside::UnreadableRow;
pub use sign_ins::SignInStore;
pub use sql::{CHUNK, LONGEST_TURN};
pub use store::Store;
