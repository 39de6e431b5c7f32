//! Everything that a user or an executor can ask for.
//!
//! Each operation takes proof of who is asking, checks their rights in the stored object's group,
//! validates, writes and audits.

mod access;
mod alarms;
mod apply;
mod bulk;
mod calendars;
mod caller;
mod channels;
mod directory;
mod executors;
mod export;
mod graph;
mod groups;
mod history;
mod job_rules;
mod jobs;
mod logs;
mod metrics;
mod overview;
mod restore;
mod runs;
mod silences;
mod tokens;
mod users;

use std::sync::{Arc, Mutex};

use onbeat_model::{Action, Conflict, Refusal, Time};
use sea_orm::DatabaseTransaction;
use tokio::sync::{OwnedMutexGuard, Semaphore};

pub use access::SignIn;
pub use caller::Caller;
pub use executors::{ExecutorPass, Hello};

use crate::alarms::Post;
use crate::engine::Engine;
use crate::handle::EngineHandle;
use crate::link::Links;
use crate::network::Network;
use crate::record::{AuditEntry, GroupRecord, JobRecord};
use crate::store::{self, SignInStore, Store, audit};
use crate::throttle::Throttle;
use crate::{Clock, Settings};

#[derive(Clone)]
pub struct Scheduler(Arc<Parts>);

struct Parts {
    store: Store,
    engine: EngineHandle,
    network: Network,
    post: Post,
    clock: Clock,
    api_token: Option<String>,
    executor_token: Option<String>,
    throttle: Mutex<Throttle>,
    /// Each check of a password takes 46 MB.
    password_checks: Arc<Semaphore>,
    /// Held from an edit's first read until the engine has been told, so that it hears of edits in their order.
    edits: Arc<tokio::sync::Mutex<()>>,
    /// Held by whatever reads an ended run and then acts on it through the engine.
    look_backs: tokio::sync::Mutex<()>,
}

impl Scheduler {
    pub(crate) fn new(
        settings: &Settings,
        store: Store,
        engine: EngineHandle,
        network: Network,
        clock: Clock,
    ) -> Self {
        // An empty token would match a request that has none.
        let token = |token: &Option<String>| {
            token.as_deref().map(str::trim).filter(|token| !token.is_empty()).map(str::to_owned)
        };
        Self(Arc::new(Parts {
            store,
            engine,
            network,
            post: Post::new(settings),
            clock,
            api_token: token(&settings.api_token),
            executor_token: token(&settings.executor_token),
            throttle: Mutex::default(),
            password_checks: Arc::new(Semaphore::new(2)),
            edits: Arc::default(),
            look_backs: tokio::sync::Mutex::default(),
        }))
    }

    /// Whether the engine runs and its last commit succeeded.
    pub fn is_ready(&self) -> bool {
        self.0.engine.is_working()
    }

    pub fn session_store(&self) -> SignInStore {
        SignInStore(self.0.store.clone())
    }

    pub(crate) fn engine(&self) -> &EngineHandle {
        &self.0.engine
    }

    pub(crate) fn links(&self) -> &Links {
        &self.0.network.links
    }

    pub(crate) fn post(&self) -> &Post {
        &self.0.post
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn now(&self) -> Time {
        self.0.clock.now()
    }

    fn audit(&self, caller: &Caller, action: Action, subject: &str) -> AuditEntry {
        AuditEntry::new(self.now(), &caller.name, caller.door, caller.origin, action, subject)
    }

    fn audit_group(&self, caller: &Caller, action: Action, group: &GroupRecord) -> AuditEntry {
        AuditEntry { group: Some(group.id), ..self.audit(caller, action, &group.name) }
    }

    fn audit_job(&self, caller: &Caller, action: Action, job: &JobRecord) -> AuditEntry {
        AuditEntry {
            group: Some(job.group),
            job: Some(job.id),
            ..self.audit(caller, action, &job.spec.path())
        }
    }

    /// For an audit entry that goes with no other write.
    async fn record(&self, entry: AuditEntry) -> Result<(), Refusal> {
        let db = self.0.store.write().await?;
        audit::add(&db, entry).await?;
        Ok(store::commit(db).await?)
    }

    /// Has the engine carry out a request, and audits it in the same commit.
    async fn request<T: Send + 'static>(
        &self,
        entry: AuditEntry,
        act: impl FnOnce(&mut Engine) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        if !self.is_ready() {
            return Err(Refusal::Unavailable);
        }
        self.0.engine.ask(|engine| act(engine).inspect(|_| engine.audit(entry))).await?
    }

    async fn begin_edit(&self) -> Result<Edit, Refusal> {
        if !self.is_ready() {
            return Err(Refusal::Unavailable);
        }
        let turn = self.0.edits.clone().lock_owned().await;
        Ok(Edit { db: self.0.store.write().await?, engine: self.0.engine.clone(), turn })
    }
}

/// Keeps a change from undoing one that its author has not seen. `stored` is read in the transaction that writes.
fn check_revision(expected: Option<i64>, stored: i64) -> Result<(), Conflict> {
    expected.is_none_or(|expected| expected == stored).then_some(()).ok_or(Conflict::Edited)
}

/// A change to what users define. Dropping it changes nothing.
struct Edit {
    db: DatabaseTransaction,
    engine: EngineHandle,
    turn: OwnedMutexGuard<()>,
}

impl Edit {
    async fn finish(
        self,
        entry: AuditEntry,
        tell: impl FnOnce(&mut Engine) + Send + 'static,
    ) -> Result<(), Refusal> {
        audit::add(&self.db, entry).await?;
        self.commit(tell).await
    }

    /// Commits, tells the engine, and resolves once the engine has stored the consequences.
    async fn commit(self, tell: impl FnOnce(&mut Engine) + Send + 'static) -> Result<(), Refusal> {
        // A task of its own, so that a caller who hangs up cannot leave the engine untold.
        let finishing = tokio::spawn(async move {
            store::commit(self.db).await?;
            let acknowledged = self.engine.tell(tell).await;
            drop(self.turn);
            acknowledged.await
        });
        finishing.await.unwrap_or(Err(Refusal::Unavailable))
    }
}
