//! Onbeat's store, engine and operations.
//!
//! [`Scheduler`] is the only way in. The console, REST and the executor endpoints are thin doors to its
//! methods, and have no rules or SQL of their own. `docs/architecture.md` shows how the parts fit.

mod alarms;
mod clock;
mod decide;
mod driver;
mod engine;
mod exposition;
mod handle;
mod holidays;
mod lifecycle;
mod link;
mod meters;
mod network;
mod operations;
mod pruner;
mod record;
mod rescue;
mod secret;
mod store;
#[cfg(test)]
mod tests;
mod throttle;
mod waiters;
mod xxl;

pub use alarms::AlarmSettings;
use clock::Clock;
pub use engine::Report;
pub use lifecycle::{Service, Settings, StartError};
pub use link::{LinkInput, LinkOutput};
pub use onbeat_channels::MailServer;
pub use onbeat_outbound::Loopback;
pub use operations::{Caller, ExecutorPass, Hello, Scheduler, SignIn};
pub use pruner::Retention;
pub use rescue::reset_password;
pub use store::{OpenError, SignInStore, StoreError};
