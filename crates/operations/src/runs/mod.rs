//! Runs and their logs.

mod backfill;
mod chain;
mod filter;
mod items;
mod logs;
mod page_size;
pub mod purge;
mod rerun;
mod search;
mod service;
mod trigger;
mod view;

pub(crate) use items::max_listed;
pub use logs::Logs;
pub use search::{Scan, Search};
pub(crate) use service::Runs;
pub(crate) use trigger::TriggerReads;
pub(crate) use view::view_runs;
