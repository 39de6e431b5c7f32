//! Asks things of the server over the link, and repeats a call until it is answered.

mod batch;
mod error;
mod table;

use std::sync::Arc;
use std::time::Duration;

use onbeat_protocol::link::{Call, ErrorCode, FromExecutor, MAX_REQUEST, Reply};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

pub(crate) use self::batch::{Batch, batches};
pub use self::error::RequestError;
use self::table::RequestTable;

/// The pause after an `unavailable` reply doubles from the first of these to the second.
const MIN_RETRY_PAUSE: Duration = Duration::from_millis(50);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The calls of one executor. They outlast every connection.
pub(crate) struct Requests {
    table: Mutex<RequestTable>,
    /// Wakes the link's writer.
    outgoing_ready: Arc<Notify>,
}

impl Requests {
    pub fn new(outgoing_ready: Arc<Notify>) -> Arc<Self> {
        Arc::new(Self {
            table: Mutex::default(),
            outgoing_ready,
        })
    }

    /// Makes the call until it gets a reply other than `unavailable`. Once the future is dropped, nothing more is sent.
    pub async fn call(&self, call: Call) -> Result<Reply, RequestError> {
        let bytes = batch::request_bytes(&call);
        if bytes > MAX_REQUEST {
            let kib = MAX_REQUEST >> 10;
            return Err(RequestError::Refused(format!(
                "a key or its parameters are too long: a call may take {kib} KiB"
            )));
        }
        let call = Arc::new(call);
        let mut reply = self.send(&call, bytes).await?;
        let mut pause = MIN_RETRY_PAUSE;
        while let Reply::Error {
            code: ErrorCode::Unavailable,
            ..
        } = reply
        {
            sleep(pause).await;
            pause = (pause * 2).min(MAX_RETRY_PAUSE);
            // The earlier try may have been carried out, even if a shutdown prevents this one.
            reply = self
                .send(&call, bytes)
                .await
                .map_err(|_| RequestError::Unavailable)?;
        }
        match reply {
            Reply::Error { code, message, run } => {
                Err(RequestError::from_reply(code, message, run))
            }
            reply => Ok(reply),
        }
    }

    async fn send(&self, call: &Arc<Call>, bytes: usize) -> Result<Reply, RequestError> {
        let (id, reply) = self
            .table
            .lock()
            .open(call.clone(), bytes)
            .ok_or(RequestError::ShutDown)?;
        let _withdrawal = WithdrawOnDrop { requests: self, id };
        self.outgoing_ready.notify_one();
        reply.await.map_err(|_| RequestError::Unavailable)
    }

    /// Takes the requests that fit in the window, oldest first.
    pub fn take_outgoing(&self) -> Vec<FromExecutor> {
        let calls = self.table.lock().take_outgoing();
        let request = |(id, call): (u64, Arc<Call>)| FromExecutor::Request {
            id,
            call: Some(Arc::unwrap_or_clone(call)),
        };
        calls.into_iter().map(request).collect()
    }

    pub fn answer(&self, id: u64, reply: Reply) {
        self.table.lock().answer(id, reply);
    }

    pub fn reset_for_new_link(&self) {
        self.table.lock().reset_for_new_link();
    }

    /// Fails every call, from now on.
    pub fn close(&self) {
        self.table.lock().close();
    }
}

struct WithdrawOnDrop<'a> {
    requests: &'a Requests,
    id: u64,
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        let was_unsent = self.requests.table.lock().withdraw(self.id);
        if was_unsent {
            // A smaller request behind this one may fit in the window.
            self.requests.outgoing_ready.notify_one();
        }
    }
}
