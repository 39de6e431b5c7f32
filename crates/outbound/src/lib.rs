//! HTTP calls to addresses that users have typed, for Onbeat's server and its standalone executor.
//!
//! An [`HttpClient`] makes the calls. [`classify`] decides which addresses they may reach.

#![warn(missing_docs)]

mod attempt;
mod body;
mod client;
mod error;
mod guard;
mod loopback;
mod proxy;
mod request;
mod route;
mod secret_forms;
mod settings;
mod tls_failure;
mod transcript;
mod trust;

pub use attempt::CallAttempt;
pub use client::{CallOutcome, HttpClient, Reply};
pub use error::SetupError;
pub use guard::{AddressGuard, Blocked, Reach, classify};
pub use loopback::{Loopback, ParseLoopbackError};
pub use proxy::{InvalidProxy, Proxy};
pub use settings::CallSettings;
pub use tls_failure::diagnose_tls_failure;
pub use trust::{Trust, TrustFileError};
