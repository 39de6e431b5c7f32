//! The executor on the native link, against a mock server.

mod attempts;
mod dialing;
mod draining;
mod handlers;
mod logs;
mod queue;
pub mod server;
