//! The real executor against mock admins on loopback.

#![allow(clippy::unwrap_used, reason = "a failure in a fixture is a failure of the test")]

mod admin;
mod dialects;
mod handlers;
mod logs;
mod overlap;
mod registration;
mod requests;
mod results;
mod rig;
mod settings;
mod shutdown;
