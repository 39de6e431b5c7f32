//! The command line's client of REST.

mod calls;
mod connection;
mod errors;

pub use calls::{Client, PAGE_SIZE, with_query};
pub use connection::Connection;
pub use errors::{ErrorReply, InvalidField, OutcomeUnknown};
