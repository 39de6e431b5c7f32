//! Takes an operation's command to the server that holds its partition, and carries it out there.

mod handler;
mod keyed_work;
mod keys;
mod locks;
mod router;

pub(crate) use handler::CommandHandler;
pub(crate) use keyed_work::TimerReader;
pub(crate) use keys::KeyReader;
pub(crate) use router::CommandRouter;
