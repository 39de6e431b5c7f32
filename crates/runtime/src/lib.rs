//! Runs the engine: its driver, the cluster, the connections to executors, alarm delivery and clean-up.
//!
//! [`Service`] starts all of it. Each part receives only the handles that it uses, and `wiring` is where they are
//! put together. `docs/architecture.md` follows one run through them.

mod alarms;
mod certificate;
mod clock_trust;
mod cluster;
mod commands;
mod directory_rechecker;
mod disk_watcher;
mod driver;
mod endpoints;
mod engine_handle;
mod engine_sync;
mod health;
mod key_change;
mod lease;
mod link;
mod link_directory;
mod local_executor;
mod membership;
mod peer;
mod pruner;
mod service;
mod settings;
mod spans;
mod system;
mod task;
#[cfg(test)]
mod tests;
mod threads;
mod waiters;
mod wiring;
mod xxl;

pub use alarms::AlarmSettings;
pub use certificate::is_about_certificate;
pub use cluster::Identity;
pub use endpoints::{LinkEndpoint, LinkInput, PeerEndpoint, PeerPass};
pub use link::LinkOutput;
pub use onbeat_engine::LinkEnd;
pub use peer::{MAX_PEER_FRAME, PEER_HEADER, PEER_PATH};
pub use pruner::Retention;
pub use service::{Service, StartError};
pub use settings::Settings;
pub use spans::OtlpSettings;
