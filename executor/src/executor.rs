use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use crate::Builder;
use crate::runner::Runner;
use crate::xxl::Listening;

/// A running executor.
///
/// Dropping it begins a [`shutdown`](Self::shutdown) that nothing waits for.
#[derive(Debug)]
#[must_use = "an executor stops when it is dropped"]
pub struct Executor {
    address: String,
    local_addr: SocketAddr,
    stop: DropGuard,
    task: JoinHandle<()>,
}

impl Executor {
    /// Begins to describe an executor of this group, which XXL-JOB calls the app name.
    pub fn builder(group: impl Into<String>) -> Builder {
        Builder::new(group.into())
    }

    pub(crate) fn spawn(transport: Listening, runner: Arc<Runner>, grace: Duration) -> Self {
        let (address, local_addr) = (transport.address().to_owned(), transport.local_addr());
        let stop = CancellationToken::new();
        let stopped = stop.clone().cancelled_owned();
        let task = tokio::spawn(async move {
            let _pruner = AbortOnDropHandle::new(tokio::spawn(runner.logs().clone().prune_hourly()));
            let mut transport = transport.serve(runner.clone());
            stopped.await;
            runner.close();
            tokio::join!(transport.deregister(), runner.drain(grace));
            transport.flush_and_close().await;
        });
        Self { address, local_addr, stop: stop.drop_guard(), task }
    }

    /// The URL under which this executor registers, such as `http://10.0.0.5:9999/`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The socket address on which it listens, with the port that was picked for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    /// Stops in good order.
    ///
    /// The executor deregisters and refuses new runs. Accepted runs have the
    /// [`shutdown_grace`](Builder::shutdown_grace) to finish; the rest are cancelled and reported as interrupted.
    /// Results that no server takes within 5 more seconds stay on disk for the next start.
    pub async fn shutdown(self) {
        drop(self.stop);
        if let Err(error) = self.task.await {
            tracing::error!(%error, "the executor did not shut down in good order");
        }
    }

    /// Takes runs until `signal` completes, then [shuts down](Self::shutdown).
    pub async fn run_until(self, signal: impl Future) {
        signal.await;
        self.shutdown().await;
    }
}
