//! Starting and stopping the scheduler's background work.

use std::path::PathBuf;
use std::time::Duration;

use onbeat_model::{Group, GroupId};
use onbeat_outbound::{Caller, Loopback};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::driver::Driver;
use crate::engine::Engine;
use crate::handle::EngineHandle;
use crate::link::local;
use crate::network::Network;
use crate::record::{AccountRecord, GroupRecord};
use crate::store::{self, OpenError, Store, StoreError, accounts, groups};
use crate::xxl::Client;
use crate::{AlarmSettings, Clock, Retention, Scheduler, alarms, pruner, secret};

/// Longer than a run request may take, so that only a database that is away cuts a shutdown short.
const SHUTDOWN: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Settings {
    pub data_dir: PathBuf,
    /// Used only when the database has no account yet. One is generated if this is absent.
    pub admin_password: Option<String>,
    pub api_token: Option<String>,
    /// Accepted for every group.
    pub executor_token: Option<String>,
    pub retention: Retention,
    /// What the built-in group and the channels may call on this machine itself.
    pub loopback: Loopback,
    pub alarms: AlarmSettings,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("The database cannot be used ({0}).")]
    Store(#[from] StoreError),
    #[error("The HTTP client cannot be set up ({0}); check that the system's CA certificates are installed.")]
    Client(String),
    #[error("The first password cannot be hashed ({0}).")]
    Password(String),
}

/// The running scheduler. Dropping it ends the work as abruptly as a crash; `stop` ends it cleanly.
pub struct Service {
    pub scheduler: Scheduler,
    /// The password of `admin`, if this start generated it. It cannot be had again.
    pub first_password: Option<String>,
    store: Store,
    shutdown: CancellationToken,
    drain: CancellationToken,
    driver: AbortOnDropHandle<()>,
    local: AbortOnDropHandle<()>,
    pruner: AbortOnDropHandle<()>,
    notifier: AbortOnDropHandle<()>,
}

impl Service {
    pub async fn start(settings: Settings) -> Result<Self, StartError> {
        let clock = Clock::system();
        let client = Client::new().map_err(|error| StartError::Client(error.to_string()))?;
        let caller =
            Caller::new(settings.loopback.clone()).map_err(|error| StartError::Client(error.to_string()))?;
        let store = Store::open(&settings.data_dir).await?;
        create_built_in_group(&store).await?;
        let snapshot = store.snapshot().await?;
        // The last step that can fail, so that a generated password is never stored unseen.
        let first_password = create_first_account(&store, settings.admin_password.clone()).await?;

        let engine = Engine::recover(snapshot, clock.now(), rand::random());
        let (handle, requests) = EngineHandle::new();
        let (shutdown, drain) = (CancellationToken::new(), CancellationToken::new());
        let network = Network::new(client, store.clone());
        let driver = Driver::new(engine, &handle, store.clone(), network.clone(), clock.clone());
        let scheduler = Scheduler::new(&settings, store.clone(), handle, network, clock.clone());
        Ok(Self {
            driver: AbortOnDropHandle::new(tokio::spawn(driver.run(requests, shutdown.clone()))),
            pruner: AbortOnDropHandle::new(tokio::spawn(pruner::run(
                store.clone(),
                clock.clone(),
                settings.retention,
            ))),
            local: AbortOnDropHandle::new(tokio::spawn(local::run(scheduler.clone(), caller, drain.clone()))),
            notifier: AbortOnDropHandle::new(tokio::spawn(alarms::run(scheduler.clone(), drain.clone()))),
            scheduler,
            drain,
            first_password,
            store,
            shutdown,
        })
    }

    /// Resolves only if the engine dies. The process should then end, and recover on its next start.
    pub async fn failed(&self) {
        self.scheduler.engine().ended().await;
    }

    /// Nothing more is sent, but results are still taken. Whoever waits for a run gets it as it stands.
    pub async fn stop_sending(&self) {
        self.scheduler.engine().waiters.dismiss();
        self.scheduler.engine().mention(Engine::begin_shutdown).await;
    }

    pub async fn stop(self) {
        self.stop_sending().await;
        drop(self.pruner);
        self.drain.cancel();
        _ = tokio::time::timeout(SHUTDOWN, async { tokio::join!(self.local, self.notifier) }).await;
        self.shutdown.cancel();
        if tokio::time::timeout(SHUTDOWN, self.driver).await.is_err() {
            tracing::warn!("the last changes could not be stored; the next start will settle them");
        } else if let Err(error) = self.store.close().await {
            tracing::warn!(%error, "the database did not close cleanly");
        }
    }
}

async fn create_built_in_group(store: &Store) -> store::Result<()> {
    if groups::by_name(store.readers(), Group::LOCAL).await?.is_some() {
        return Ok(());
    }
    let mut group = GroupRecord {
        id: GroupId(0),
        name: Group::LOCAL.to_owned(),
        title: String::new(),
        token: secret::generate(32),
        old_token: None,
        listed: Vec::new(),
        scripts: false,
        tokenless: false,
        max_concurrent: None,
        revision: 1,
    };
    let db = store.write().await?;
    groups::insert(&db, &mut group).await?;
    store::commit(db).await
}

async fn create_first_account(store: &Store, given: Option<String>) -> Result<Option<String>, StartError> {
    if !accounts::all(store.readers()).await?.is_empty() {
        return Ok(None);
    }
    let password = given.clone().unwrap_or_else(|| secret::generate(secret::PASSWORD_LENGTH));
    // Nothing else runs yet, so the hash blocks nobody.
    let hash = secret::hash_password(&password).map_err(|error| StartError::Password(error.to_string()))?;
    let db = store.write().await?;
    accounts::insert(&db, &mut AccountRecord::administrator("admin", hash)).await?;
    store::commit(db).await?;
    Ok(given.is_none().then_some(password))
}
