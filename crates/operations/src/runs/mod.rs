//! Runs and their logs.

mod backfill;
mod chain;
mod items;
mod logs;
mod page_size;
pub mod purge;
mod rerun;
mod service;
mod trigger;
mod view;

pub(crate) use items::max_listed;
pub use logs::Logs;
pub(crate) use service::Runs;
pub(crate) use trigger::TriggerReads;
pub(crate) use view::view_runs;
