//! The operations, the engine and a real database together, on a clock that the tests step by hand.
//!
//! `ONBEAT_TEST_DATABASE` chooses the database. Tests of the engine alone need none, and are in the engine's crate.

mod alarms;
mod applies;
mod batches;
mod calendars;
mod containment;
mod delivery;
mod dependencies;
mod edits;
mod grid;
mod groups;
mod lists;
mod logs;
mod memory_store;
mod metrics;
mod overview;
mod placeholders;
mod repairs;
mod reruns;
mod retention;
mod runs;
mod schedules;
mod shared_work;
mod task_edits;
mod tasks;
mod world;
