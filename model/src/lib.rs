//! Onbeat's jobs, schedules and runs: types, validation and fire times.
//!
//! Nothing here does I/O, so the server and the browser run the same code.

pub mod cron;
mod language;

pub use language::Language;
