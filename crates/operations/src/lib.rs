//! Everything that a user or an executor can ask of Onbeat.
//!
//! Each subject has a service that holds only the handles that it uses, and [`Operations`] bundles
//! the services for the doors. An operation takes proof of who is asking, checks their rights in
//! the stored object's group, validates, writes and audits. It reaches the running system only
//! through the [`Runtime`] trait.

// What the subjects share. None of these modules imports a subject.

pub mod batching;
mod caller;
mod commands;
mod edit;
mod graph;
mod lookup;
mod runtime;
pub mod secret;
pub mod workload;

// The subjects.

mod access;
mod alarms;
mod ancestry;
mod audit;
mod calendars;
mod dashboard;
mod definitions;
mod executors;
mod groups;
mod holds;
mod import;
mod jobs;
mod metrics;
mod runs;
mod secrets;
mod servers;
pub mod setup;
mod timers;

// The bundle of the subjects' services.

mod wiring;

pub use access::{DirectoryRecheck, SignIn, SignInSettings};
pub use alarms::view_alarms;
pub use caller::Caller;
pub use executors::{ExecutorPass, Hello, LinkPass};
pub use jobs::Jobs;
pub use onbeat_store::job_search::JobSearch;
pub use runs::{Logs, Scan, Search, purge};
pub use runtime::{ExecutorLog, Runtime};
pub use wiring::{Operations, ServerTokens};
