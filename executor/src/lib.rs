//! Runs scheduled jobs inside a Rust service, for an Onbeat server or an XXL-JOB admin.
//!
//! ```no_run
#![doc = include_str!("../examples/hello.rs")]
//! ```
//!
//! Start at [`Executor::builder`]. A handler is given a [`Run`]. [`log_layer`] puts its `tracing` events in the
//! run's log, and [`testing`] calls it with no server. [`Timers`] run a job later under a key, and [`Run::emit`] gives a
//! fan-out its items.

#![warn(missing_docs)]

mod address;
mod attempt;
mod builder;
mod capture;
mod client;
mod config;
mod error;
mod execution;
mod executor;
mod fan_out;
mod handler;
mod handler_registry;
mod hooks;
mod labels;
mod link;
mod logs;
mod outbox;
mod params;
mod recent_attempts;
mod requests;
mod run;
mod run_log;
mod runner;
mod scripts;
mod secrets;
#[cfg(feature = "standalone")]
pub mod standalone;
mod start;
pub mod testing;
mod text;
mod timers;
mod xxl;

pub use builder::Builder;
pub use capture::log_layer;
pub use error::StartError;
pub use executor::Executor;
pub use fan_out::{Item, ItemCounts, Results};
pub use handler::{Failure, Message};
pub use onbeat_protocol::link::{ItemResult, TimerState};
pub use params::ParamsError;
pub use requests::RequestError;
pub use run::Run;
pub use secrets::MissingSecret;
pub use timers::{StoredTimer, Timer, Timers};
