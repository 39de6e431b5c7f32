//! How operations reach the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use onbeat_model::Refusal;
use tokio::sync::{mpsc, oneshot};

use crate::engine::Engine;
use crate::waiters::Waiters;

/// Past this many waiting requests, senders wait too.
const INBOX: usize = 4096;
/// How long a request waits for its commit before it is told that the database is away.
const PATIENCE: Duration = Duration::from_secs(10);

/// Something to do to the engine. It gives back what to do once its effects are committed.
pub(crate) type Request = Box<dyn FnOnce(&mut Engine) -> Option<Acknowledgement> + Send>;
pub(crate) type Acknowledgement = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub(crate) struct EngineHandle {
    inbox: mpsc::Sender<Request>,
    /// Set by the driver: whether its last commit succeeded.
    pub is_committing: Arc<AtomicBool>,
    /// Woken by the driver, after each commit.
    pub waiters: Arc<Waiters>,
}

impl EngineHandle {
    pub fn new() -> (Self, mpsc::Receiver<Request>) {
        let (inbox, requests) = mpsc::channel(INBOX);
        (Self { inbox, is_committing: Arc::new(AtomicBool::new(true)), waiters: Arc::default() }, requests)
    }

    /// Resolves when `act` has run and all that it changed is stored.
    pub async fn ask<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        self.tell(act).await.await
    }

    /// Resolves when `act` has its place in the engine's order, with the rest of what `ask` does.
    pub async fn tell<T: Send + 'static, F: FnOnce(&mut Engine) -> T + Send + 'static>(
        &self,
        act: F,
    ) -> impl Future<Output = Result<T, Refusal>> + use<T, F> {
        self.submit(act, |_| ()).await
    }

    /// As `ask`. `on_stored` runs between the commit and any send that waits for it.
    pub async fn ask_then<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Engine) -> T + Send + 'static,
        on_stored: impl FnOnce(&T) + Send + 'static,
    ) -> Result<T, Refusal> {
        self.submit(act, on_stored).await.await
    }

    /// For what needs no commit of its own, and no answer.
    pub async fn mention(&self, act: impl FnOnce(&mut Engine) + Send + 'static) {
        let request: Request = Box::new(|engine| {
            act(engine);
            None
        });
        _ = self.inbox.send(request).await;
    }

    async fn submit<T, F, G>(
        &self,
        act: F,
        on_stored: G,
    ) -> impl Future<Output = Result<T, Refusal>> + use<T, F, G>
    where
        T: Send + 'static,
        F: FnOnce(&mut Engine) -> T + Send + 'static,
        G: FnOnce(&T) + Send + 'static,
    {
        let (reply, replied) = oneshot::channel();
        let request: Request = Box::new(move |engine| {
            let result = act(engine);
            Some(Box::new(move || {
                on_stored(&result);
                _ = reply.send(result);
            }))
        });
        // If the engine has ended, the request is dropped, and with it `reply`.
        _ = self.inbox.send(request).await;
        async {
            tokio::time::timeout(PATIENCE, replied)
                .await
                .ok()
                .and_then(Result::ok)
                .ok_or(Refusal::Unavailable)
        }
    }

    pub fn is_working(&self) -> bool {
        !self.inbox.is_closed() && self.is_committing.load(Ordering::Relaxed)
    }

    pub async fn ended(&self) {
        self.inbox.closed().await;
    }
}
