//! What the server's WebSockets lead to: executors' links, and the connections of other servers. The sockets
//! themselves are the server's, so here a connection is only messages in and messages out.

mod link;
mod peer;
mod requests;
mod result_writer;
mod write_queue;

pub use link::{LinkEndpoint, LinkInput};
pub use peer::{PeerEndpoint, PeerPass};
