mod attempts;
mod dialling;
mod draining;
mod handlers;
mod logs;
pub mod server;
