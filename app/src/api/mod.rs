//! The server functions. Each hands its arguments to one of the scheduler's operations.
//!
//! All of them are POSTs under [`PREFIX`], so the server's cross-site check covers every one.

pub(crate) mod alarms;
pub(crate) mod calendars;
mod fault;
pub(crate) mod groups;
pub(crate) mod jobs;
pub(crate) mod overview;
pub(crate) mod runs;
mod secret;
pub(crate) mod session;
pub(crate) mod users;
#[cfg(feature = "ssr")]
mod visit;

pub use fault::Fault;
pub(crate) use secret::Secret;
pub use session::{SignIn, SignOut};
#[cfg(feature = "ssr")]
pub use visit::{Visit, status_of};
#[cfg(feature = "ssr")]
pub(crate) use visit::{answer, set_status, signed_in};

/// `#[server]` takes only a literal, so each function repeats this.
pub const PREFIX: &str = "/console";
