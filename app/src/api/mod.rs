//! The server functions. Each hands its arguments to an operation.
//!
//! All of them are POSTs under [`PREFIX`], so the server's cross-site check covers every one.

pub(crate) mod alarms;
#[cfg(feature = "ssr")]
mod browser_session;
pub(crate) mod calendars;
mod error;
#[cfg(feature = "ssr")]
mod excerpt;
pub(crate) mod groups;
pub(crate) mod holds;
pub(crate) mod items;
pub(crate) mod jobs;
pub(crate) mod overview;
pub(crate) mod runs;
mod secret;
pub(crate) mod session;
pub(crate) mod timers;
pub(crate) mod users;

#[cfg(feature = "ssr")]
pub(crate) use browser_session::set_status;
#[cfg(feature = "ssr")]
pub use browser_session::{BrowserSession, status_of};
pub use error::ApiError;
pub(crate) use secret::Secret;
#[cfg(feature = "ssr")]
pub use session::page_after_sign_in;
pub use session::{SignIn, SignOut};

/// `#[server]` takes only a literal, so each server function repeats this prefix.
pub const PREFIX: &str = "/console";
