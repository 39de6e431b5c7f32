//! The executor on the native link, against a mock server.

mod attempts;
mod dialing;
mod draining;
mod fan_out;
mod handlers;
mod logs;
mod queue;
pub mod secrets;
pub mod server;
mod timers;
