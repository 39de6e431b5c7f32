//! An executor on the link that lives in this process, and can still be killed as a process can.

use onbeat_executor::{Builder, Executor};
use tokio::runtime::{self, Runtime};

/// Dropping this ends the executor's handlers where they are. Dropping an [`Executor`] alone would let them finish, and
/// deliver their results.
pub struct LinkedExecutor {
    _runtime: OwnRuntime,
    pub executor: Executor,
}

/// A bare runtime cannot be dropped in async code.
struct OwnRuntime(Option<Runtime>);

impl LinkedExecutor {
    pub async fn start(builder: Builder) -> anyhow::Result<Self> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let starting = runtime.spawn(builder.start());
        let runtime = OwnRuntime(Some(runtime));
        Ok(Self {
            executor: starting.await??,
            _runtime: runtime,
        })
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
