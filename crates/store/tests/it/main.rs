//! The store's conformance suite. It runs on SQLite, or on the database that `ONBEAT_TEST_DATABASE` names.
//!
//! Every SQL statement of the store has a test here, because this is the suite that is repeated on each database.
//! A test of what only a database server has, such as leases and row locks, returns at once on SQLite.

#![allow(clippy::unwrap_used, reason = "a test's harness fails by panicking")]

mod accounts;
mod alarms;
mod audit;
mod backup;
mod batches;
mod builders;
mod calendars;
mod channels;
mod company_sign_in;
mod copy;
mod database;
mod deleted_jobs;
mod disk;
mod edits;
mod encryption;
mod gauges;
mod groups;
mod history;
mod imports;
mod items;
mod job_lists;
mod job_search;
mod jobs;
mod large_edits;
mod leases;
mod logs;
mod notices;
mod opening;
mod partitions;
mod permits;
mod pgbouncer;
mod rollups;
mod run_lists;
mod runs;
mod scripts;
mod search;
mod sign_ins;
mod silences;
mod snapshots;
mod sql;
mod timers;
mod transactions;
mod upgrade;
mod xxl_job;
