//! How the rest of this server reaches its engine, which lives on a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use onbeat_engine::Engine;
use onbeat_model::OperationError;
use tokio::sync::{mpsc, oneshot};

use crate::waiters::Waiters;

/// How long a request waits for its commit before it is told that the database is away.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

const RECALL_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Something to do to the engine. It may return an acknowledgement, which is sent once its effects are committed.
pub(crate) type Request = Box<dyn FnOnce(&mut Engine) -> Option<Acknowledgement> + Send>;

pub(crate) type Requests = mpsc::UnboundedReceiver<Request>;

pub(crate) struct Acknowledgement {
    /// The commit does not wait for further changes to gather.
    pub is_urgent: bool,
    pub send: Box<dyn FnOnce() + Send>,
}

/// The engine carries out requests in the order in which they were queued.
#[derive(Clone)]
pub(crate) struct EngineHandle {
    /// The queue needs no bound, because the driver empties it even while the database is away.
    queue: mpsc::UnboundedSender<Request>,
    /// Whether the driver's last commit succeeded.
    pub is_committing: Arc<AtomicBool>,
    /// The driver wakes these after each commit.
    pub waiters: Arc<Waiters>,
}

impl EngineHandle {
    pub fn new() -> (Self, Requests) {
        let (queue, requests) = mpsc::unbounded_channel();
        let handle = Self {
            queue,
            is_committing: Arc::new(AtomicBool::new(true)),
            waiters: Arc::default(),
        };
        (handle, requests)
    }

    /// Queues `action` at once. The future resolves when the action has run and all that it changed is stored.
    pub fn commit<T: Send + 'static, F: FnOnce(&mut Engine) -> T + Send + 'static>(
        &self,
        action: F,
    ) -> impl Future<Output = Result<T, OperationError>> + use<T, F> {
        self.queue_for_commit(action, false)
    }

    /// Like [`Self::commit`], for a caller that can do nothing else meanwhile. Such callers would gain nothing from the
    /// gap between commits, since they bring no further changes during it.
    pub fn commit_at_once<T: Send + 'static, F: FnOnce(&mut Engine) -> T + Send + 'static>(
        &self,
        action: F,
    ) -> impl Future<Output = Result<T, OperationError>> + use<T, F> {
        self.queue_for_commit(action, true)
    }

    fn queue_for_commit<T: Send + 'static, F: FnOnce(&mut Engine) -> T + Send + 'static>(
        &self,
        action: F,
        is_urgent: bool,
    ) -> impl Future<Output = Result<T, OperationError>> + use<T, F> {
        let (reply, replied) = oneshot::channel();
        _ = self.queue.send(Box::new(move |engine| {
            let result = action(engine);
            let send = Box::new(move || _ = reply.send(result));
            Some(Acknowledgement { is_urgent, send })
        }));
        await_reply(replied)
    }

    /// Resolves when `action` has run, without waiting for a commit.
    pub async fn query<T: Send + 'static>(
        &self,
        action: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T, OperationError> {
        let (reply, replied) = oneshot::channel();
        self.send(move |engine| _ = reply.send(action(engine)));
        await_reply(replied).await
    }

    /// Resolves when the orders that are being withdrawn for users' requests are back or past their time, and that is
    /// stored.
    pub async fn await_recalls(&self) -> Result<(), OperationError> {
        let deadline = self.query(Engine::recall_deadline).await?;
        let is_waiting = move |engine: &mut Engine| {
            engine.recall_deadline().is_some() && Some(engine.now()) < deadline
        };
        while self.query(is_waiting).await? {
            tokio::time::sleep(RECALL_POLL_INTERVAL).await;
        }
        self.commit_at_once(|_| ()).await
    }

    /// Queues an action that needs no answer.
    pub fn send(&self, action: impl FnOnce(&mut Engine) + Send + 'static) {
        _ = self.queue.send(Box::new(|engine| {
            action(engine);
            None
        }));
    }

    pub fn is_working(&self) -> bool {
        !self.queue.is_closed() && self.is_committing.load(Ordering::Relaxed)
    }

    /// Resolves when no engine will take requests again.
    pub async fn ended(&self) {
        self.queue.closed().await;
    }
}

/// If the engine ends or its commit fails, the request is dropped together with the reply's sender, so the caller
/// does not wait for the timeout.
async fn await_reply<T>(replied: oneshot::Receiver<T>) -> Result<T, OperationError> {
    match tokio::time::timeout(REQUEST_TIMEOUT, replied).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(_)) | Err(_) => Err(OperationError::Unavailable),
    }
}
