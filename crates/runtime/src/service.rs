//! Starts and stops the runtime's background work.

use crate::key_change;
use crate::spans::SpanExporter;
use std::sync::Arc;
use std::time::Duration;

use onbeat_engine::Engine;
use onbeat_operations::setup::{self, SetupError};
use onbeat_operations::{DirectoryRecheck, Operations};
use onbeat_outbound::HttpClient;

use onbeat_store::{Database, Store, StoreError};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::cluster::{Cluster, DatabaseClock};
use crate::endpoints::{LinkEndpoint, PeerEndpoint};
use crate::engine_handle::EngineHandle;
use crate::link_directory::LinkDirectory;
use crate::settings::Settings;
use crate::task::result_or_panic;
use crate::threads::Threads;
use crate::wiring::{Parts, wire};
use crate::{directory_rechecker, disk_watcher, local_executor, xxl};

/// This is long enough for a dead server's lease to run out. After it, the server starts without being ready.
const JOIN_TIMEOUT: Duration = Duration::from_secs(6);
/// How long a server that stops waits for the others to take its partitions.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);
/// This is longer than a run request may take, so that only a database that is away cuts a shutdown short.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(
        "The HTTP client cannot be set up ({0}); check that the system's CA certificates are installed."
    )]
    Client(String),
    #[error("A thread cannot be started ({0}).")]
    Thread(std::io::Error),
}

impl From<StoreError> for StartError {
    fn from(error: StoreError) -> Self {
        Self::Setup(error.into())
    }
}

/// The running scheduler. Dropping it ends the work as abruptly as a crash. For a clean end, call
/// [`Self::stop_sending`], [`Self::drained`] and [`Self::stop`] in that order.
pub struct Service {
    pub operations: Operations,
    pub link_endpoint: LinkEndpoint,
    pub peer_endpoint: PeerEndpoint,
    /// The password of `admin`, if this start generated it. It cannot be had again.
    pub first_password: Option<String>,
    store: Store,
    cluster: Arc<Cluster>,
    pub(crate) engine: EngineHandle,
    links: LinkDirectory,
    /// Cancelling `shutdown` ends the supervisor, after a last commit.
    supervisor: AbortOnDropHandle<()>,
    shutdown: CancellationToken,
    /// Cancelling `drain` ends the tasks in `draining`, once they have finished what they had begun.
    draining: TaskTracker,
    drain: CancellationToken,
    tasks: Vec<AbortOnDropHandle<()>>,
    _threads: Threads,
}

impl Service {
    pub async fn start(settings: Settings) -> Result<Self, StartError> {
        let xxl = xxl::Client::new(&settings.calls.trust)
            .map_err(|error| StartError::Client(error.to_string()))?;
        let http = HttpClient::new(settings.calls.clone())
            .map_err(|error| StartError::Client(error.to_string()))?;
        let threads = Threads::start().map_err(StartError::Thread)?;
        let store = Store::open_with_keys(&settings.database, &settings.secret_keys)
            .await
            .map_err(SetupError::Open)?;
        setup::create_built_in_group(&store).await?;

        let database_clock =
            matches!(settings.database, Database::Url(_)).then(|| Arc::new(DatabaseClock::new()));
        let cluster = Arc::new(Cluster::new(settings.identity.clone(), database_clock));
        let clock = cluster.steady_clock.clone().into_clock();
        let exporting = settings
            .otlp
            .clone()
            .map(|otlp| SpanExporter::new(otlp, &settings.calls))
            .transpose();
        let (spans, exporter) = exporting
            .map_err(|error| StartError::Client(error.to_string()))?
            .unzip();
        let Parts {
            operations,
            link_endpoint,
            peer_endpoint,
            supervisor,
            notifier,
            pruner,
            requests,
        } = wire(
            &settings,
            &store,
            &cluster,
            &clock,
            &xxl,
            &threads.scheduling,
            spans,
        );
        let engine = supervisor.engine.clone();
        let links = supervisor.links.clone();

        let joining = threads.scheduling.spawn(async move {
            let membership = supervisor.join_first().await;
            (supervisor, membership)
        });
        let (supervisor, membership) = result_or_panic(joining.await);
        let shutdown = CancellationToken::new();
        let running = supervisor.run(
            membership?,
            requests,
            threads.engine.clone(),
            shutdown.clone(),
        );
        let supervisor = AbortOnDropHandle::new(threads.scheduling.spawn(running));
        let join_timeout = if cluster.is_shared() {
            JOIN_TIMEOUT
        } else {
            Duration::MAX
        };
        if let Ok(Err(cause)) = timeout(join_timeout, cluster.joined()).await {
            return Err(SetupError::Store(cause).into());
        }
        // This is the last step that can fail, so that a generated password is never stored unseen.
        let first_password = setup::create_first_account(&store, settings.admin_password).await?;

        let drain = CancellationToken::new();
        let draining = TaskTracker::new();
        let local_executor =
            local_executor::run(store.clone(), link_endpoint.clone(), http, drain.clone());
        let recheck = DirectoryRecheck {
            store: store.clone(),
            clock: clock.clone(),
            settings: settings.sign_in,
        };
        let mut tasks = vec![
            spawn_owned(directory_rechecker::run(recheck, cluster.clone())),
            spawn_owned(key_change::run(store.clone())),
            spawn_owned(xxl.close_unused_connections()),
            spawn_owned(pruner.run()),
            spawn_owned(disk_watcher::run(store.clone())),
            spawn_owned(draining.track_future(local_executor)),
            spawn_owned(draining.track_future(notifier.run(drain.clone()))),
        ];
        tasks.extend(
            exporter
                .map(|exporter| spawn_owned(draining.track_future(exporter.run(drain.clone())))),
        );
        draining.close();
        Ok(Self {
            operations,
            link_endpoint,
            peer_endpoint,
            first_password,
            store,
            cluster,
            engine,
            links,
            supervisor,
            shutdown,
            draining,
            drain,
            tasks,
            _threads: threads,
        })
    }

    /// Resolves only if the server can no longer replace its engine. The process should then end, and recover on its next start.
    pub async fn failed(&self) {
        self.engine.ended().await;
    }

    /// Hands the partitions to the other servers. If there are none, nothing more is sent, but results are still
    /// taken. Whoever waits for a run gets it as it stands.
    pub async fn stop_sending(&self) {
        if self.cluster.is_shared() {
            _ = timeout(HANDOVER_TIMEOUT, self.cluster.leave()).await;
        }
        self.cluster.leaving.cancel();
        self.engine.send(Engine::begin_shutdown);
        self.drain.cancel();
    }

    /// Has the executors whose links end here dial another server, if there is one.
    pub async fn send_executors_away(&self) {
        if self.cluster.has_other_servers() {
            self.links.send_away().await;
        }
    }

    /// Resolves when the server's own HTTP calls and the alarm deliveries under way have ended.
    pub async fn drained(&self) {
        _ = timeout(SHUTDOWN_TIMEOUT, self.draining.wait()).await;
    }

    /// Stores the last changes, leaves the cluster and closes the database.
    pub async fn stop(self) {
        drop(self.tasks);
        self.shutdown.cancel();
        if timeout(SHUTDOWN_TIMEOUT, self.supervisor).await.is_err() {
            tracing::warn!(
                "the last changes could not be stored; whoever takes over will settle them"
            );
        } else if let Err(error) = self.store.close().await {
            tracing::warn!(%error, "the database did not close cleanly");
        }
    }
}

/// Spawns a task that ends when its handle is dropped.
fn spawn_owned(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}
