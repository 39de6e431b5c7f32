//! The requests that wait for a reply, and the window that bounds how many are sent. The table does no I/O.

use std::collections::BTreeSet;
use std::sync::Arc;

use onbeat_protocol::link::{Call, MIN_REQUEST_WEIGHT, REQUEST_WINDOW, Reply};
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;

#[derive(Default)]
pub(super) struct RequestTable {
    last_id: u64,
    /// The requests whose callers still wait.
    open: FxHashMap<u64, OpenRequest>,
    /// The open requests that have not been sent on this connection.
    unsent: BTreeSet<u64>,
    /// The weight of each request that is sent and not answered. One whose caller has given up stays here, since the
    /// server still holds it.
    in_flight: FxHashMap<u64, usize>,
    /// The sum of `in_flight`.
    window_bytes: usize,
    closed: bool,
}

struct OpenRequest {
    call: Arc<Call>,
    weight: usize,
    reply_sender: oneshot::Sender<Reply>,
}

impl RequestTable {
    /// Gives the request's id and the channel for its reply, unless the table is closed.
    pub fn open(
        &mut self,
        call: Arc<Call>,
        bytes: usize,
    ) -> Option<(u64, oneshot::Receiver<Reply>)> {
        if self.closed {
            return None;
        }
        self.last_id += 1;
        let (reply_sender, reply_receiver) = oneshot::channel();
        let request = OpenRequest {
            call,
            weight: bytes.max(MIN_REQUEST_WEIGHT),
            reply_sender,
        };
        self.open.insert(self.last_id, request);
        self.unsent.insert(self.last_id);
        Some((self.last_id, reply_receiver))
    }

    /// Forgets a request, and returns whether it was waiting to be sent.
    pub fn withdraw(&mut self, id: u64) -> bool {
        self.open.remove(&id);
        self.unsent.remove(&id)
    }

    pub fn take_outgoing(&mut self) -> Vec<(u64, Arc<Call>)> {
        let mut calls = Vec::new();
        while let Some(&id) = self.unsent.first()
            && let Some(request) = self.open.get(&id)
            && self.window_bytes + request.weight <= REQUEST_WINDOW
        {
            self.unsent.remove(&id);
            self.in_flight.insert(id, request.weight);
            self.window_bytes += request.weight;
            calls.push((id, request.call.clone()));
        }
        calls
    }

    pub fn answer(&mut self, id: u64, reply: Reply) {
        let Some(weight) = self.in_flight.remove(&id) else {
            return;
        };
        self.window_bytes -= weight;
        if let Some(request) = self.open.remove(&id) {
            // The send fails if the caller is giving up at this moment.
            let _ = request.reply_sender.send(reply);
        }
    }

    /// Prepares for a new connection, on which every open request is sent again.
    pub fn reset_for_new_link(&mut self) {
        self.in_flight.clear();
        self.window_bytes = 0;
        self.unsent.extend(self.open.keys());
    }

    pub fn close(&mut self) {
        self.closed = true;
        self.open.clear();
        self.unsent.clear();
    }
}
