//! Bounds the work and the memory that requests take, in all and for each caller.
//!
//! The server gives every request a [`Turn`], and runs it inside that. The operations find the turn
//! through their task, to say who the caller has proved to be and when the request only waits. Work
//! outside a request has no turn, and is not counted.

mod compute;
mod credentials;
mod limits;
mod party;
mod quota;
mod search;
mod turn;

pub use compute::compute;
pub use limits::Workload;
pub(crate) use party::Party;
pub(crate) use search::SearchPermit;
pub use turn::{Turn, pause};
pub(crate) use turn::{identify, pause_for_call};

#[cfg(test)]
mod tests;
