//! Runs scheduled jobs inside a Rust service, for an Onbeat server or an XXL-JOB admin.
//!
//! ```no_run
#![doc = include_str!("../examples/hello.rs")]
//! ```
//!
//! Start at [`Executor::builder`]. A handler is given a [`Run`].

#![warn(missing_docs)]

mod builder;
mod error;
mod executor;
mod handler;
mod logs;
mod outbox;
mod params;
mod run;
mod runner;
mod xxl;

pub use builder::Builder;
pub use error::StartError;
pub use executor::Executor;
pub use handler::{Failure, Message};
pub use params::ParamsError;
pub use run::Run;
