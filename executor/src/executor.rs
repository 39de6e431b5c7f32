//! The handle to a running executor.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard, WaitForCancellationFutureOwned};

use crate::hooks::{self, Hook};
use crate::requests::Requests;
use crate::timers::Timers;

/// A running executor.
///
/// Dropping it begins a [`shutdown`](Self::shutdown) that nothing waits for.
#[must_use = "an executor stops when it is dropped"]
pub struct Executor {
    address: String,
    local_addr: SocketAddr,
    /// There are no requests in listening mode.
    requests: Option<Arc<Requests>>,
    stop: DropGuard,
    task: JoinHandle<()>,
}

impl Executor {
    /// Spawns the transport. `serve` is given the signal to shut down, and its future ends once the shutdown is
    /// complete.
    pub(crate) fn spawn<F: Future<Output = ()> + Send + 'static>(
        address: String,
        local_addr: SocketAddr,
        requests: Option<Arc<Requests>>,
        on_stop: Vec<Hook>,
        serve: impl FnOnce(WaitForCancellationFutureOwned) -> F,
    ) -> Self {
        let stop = CancellationToken::new();
        let serving = serve(stop.clone().cancelled_owned());
        let task = tokio::spawn(async move {
            serving.await;
            hooks::run_stop_hooks(on_stop).await;
        });
        Self {
            address,
            local_addr,
            requests,
            stop: stop.drop_guard(),
            task,
        }
    }

    /// What the server lists this executor as: `link://{name}/{instance}`, or in listening mode its URL, such as
    /// `http://10.0.0.5:9999/`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The socket address given to [`listen`](crate::Builder::listen), with the port that was picked for port 0.
    ///
    /// On the link no port is open, and this is `0.0.0.0:0`.
    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    /// The timers of the job that has this name in the executor's group. They can be used before the link is up.
    pub fn timers(&self, job_name: impl Into<String>) -> Timers {
        Timers::new(job_name.into(), self.requests.clone())
    }

    /// Shuts down gracefully.
    ///
    /// The executor tells the server, and takes no new runs. Accepted runs have the
    /// [`shutdown_grace`](crate::Builder::shutdown_grace) to finish; the rest are cancelled and reported as
    /// interrupted. Results get 5 more seconds to reach a server, and then the [stop hooks](crate::Builder::on_stop)
    /// run.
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

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("address", &self.address)
            .field("local_addr", &self.local_addr)
            .finish_non_exhaustive()
    }
}
