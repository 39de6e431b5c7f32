//! One link: what goes out on it, and the replies that are awaited.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use onbeat_model::{Address, GroupId};
use onbeat_protocol::link::{FromExecutor, FromServer};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Connection {
    pub number: u64,
    pub group: GroupId,
    pub address: Address,
    /// Unbounded, but all that is sent answers a message or concerns an attempt within the executor's capacity.
    outgoing: mpsc::UnboundedSender<FromServer>,
    awaited: Mutex<HashMap<Question, oneshot::Sender<FromExecutor>>>,
    closed: CancellationToken,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Question {
    Run(i64),
    Inquire(i64),
}

/// What the server has to say on a link.
pub struct LinkOutput {
    messages: mpsc::UnboundedReceiver<FromServer>,
    closed: CancellationToken,
}

impl Connection {
    pub fn new(number: u64, group: GroupId, address: Address) -> (Arc<Self>, LinkOutput) {
        let ((outgoing, messages), closed) = (mpsc::unbounded_channel(), CancellationToken::new());
        let connection =
            Self { number, group, address, outgoing, awaited: Mutex::default(), closed: closed.clone() };
        (Arc::new(connection), LinkOutput { messages, closed })
    }

    pub fn send(&self, message: FromServer) {
        _ = self.outgoing.send(message);
    }

    /// None if no reply comes. The message may then have arrived or not.
    pub async fn ask(&self, question: Question, message: FromServer) -> Option<FromExecutor> {
        let (reply, replied) = oneshot::channel();
        self.awaited().insert(question, reply);
        self.send(message);
        let reply = tokio::select! {
            biased;
            reply = tokio::time::timeout(PATIENCE, replied) => reply.ok().and_then(Result::ok),
            () = self.closed.cancelled() => None,
        };
        if reply.is_none() {
            self.awaited().remove(&question);
        }
        reply
    }

    pub fn answer(&self, question: Question, reply: FromExecutor) {
        if let Some(asker) = self.awaited().remove(&question) {
            _ = asker.send(reply);
        }
    }

    pub fn is_open(&self) -> bool {
        !self.closed.is_cancelled()
    }

    pub fn close(&self) {
        self.closed.cancel();
    }

    fn awaited(&self) -> MutexGuard<'_, HashMap<Question, oneshot::Sender<FromExecutor>>> {
        self.awaited.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LinkOutput {
    /// None once the server has closed the link.
    pub async fn next(&mut self) -> Option<FromServer> {
        self.closed.run_until_cancelled(self.messages.recv()).await.flatten()
    }

    /// A further message that is ready now, to travel with the one before.
    pub fn next_ready(&mut self) -> Option<FromServer> {
        self.messages.try_recv().ok()
    }
}
