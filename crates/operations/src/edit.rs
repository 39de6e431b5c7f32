//! The transaction in which users change what they have defined, and how the engines learn of the
//! change.

use std::sync::Arc;

use onbeat_model::{Conflict, OperationError, Time};
use onbeat_records::{AuditEntry, ChangedIds, Clock, Command, Partitions};
use onbeat_store::{self as store, Store, Transaction};

use crate::commands;
use crate::runtime::Runtime;

/// Begins edits.
#[derive(Clone)]
pub(crate) struct Edits {
    pub store: Store,
    pub clock: Clock,
    pub runtime: Arc<dyn Runtime>,
}

impl Edits {
    /// Waits for the edit lock. On all servers together, one edit is open at a time.
    pub async fn begin(&self) -> Result<Edit, OperationError> {
        self.runtime.require_writable()?;
        Ok(self.edit_in(self.store.write_with_edit_lock().await?))
    }

    /// Like [`Self::begin`], for an edit that may touch any number of jobs. It takes a few milliseconds more, and no
    /// run waits for it. The caller must hold no other transaction.
    pub async fn begin_large(&self) -> Result<Edit, OperationError> {
        self.runtime.require_writable()?;
        Ok(self.edit_in(self.store.write_large_edit().await?))
    }

    /// Resolves once the partitions have stored the consequences of every edit so far.
    pub async fn sync(&self, partitions: Partitions) -> Result<(), OperationError> {
        sync_engines(&*self.runtime, partitions).await
    }

    fn edit_in(&self, db: Transaction) -> Edit {
        Edit {
            db,
            clock: self.clock.clone(),
            runtime: self.runtime.clone(),
        }
    }
}

/// An open transaction that holds the edit lock. Dropping it rolls it back.
pub(crate) struct Edit {
    pub db: Transaction,
    clock: Clock,
    runtime: Arc<dyn Runtime>,
}

impl Edit {
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub async fn audit(&self, entry: AuditEntry) -> Result<(), OperationError> {
        Ok(store::audit::add(&self.db, entry).await?)
    }

    /// Commits a change to something that no engine holds in memory, such as a user or a channel.
    pub async fn commit(self) -> Result<(), OperationError> {
        Ok(store::commit(self.db).await?)
    }

    /// Commits a change to jobs, groups or calendars, and waits until the engines have stored its
    /// consequences.
    pub async fn commit_and_sync(self, changed: ChangedIds) -> Result<(), OperationError> {
        // This is a task of its own, so that a caller who hangs up does not delay the news to the
        // engines.
        let task = tokio::spawn(async move {
            let runtime = self.runtime.clone();
            self.commit_without_sync(&changed).await?;
            sync_engines(&*runtime, changed.concerns).await
        });
        task.await.unwrap_or(Err(OperationError::Unavailable))
    }

    /// Like [`Self::commit_and_sync`], for a caller that goes on to [`Edits::sync`] itself.
    pub async fn commit_without_sync(self, changed: &ChangedIds) -> Result<(), OperationError> {
        store::edits::add(&self.db, changed, self.now()).await?;
        self.commit().await
    }

    /// Ends an edit that found nothing to change. It still waits for the engines, because the same
    /// change may have been made a moment ago and its consequences may not be stored yet.
    pub async fn roll_back_and_sync(self, unchanged: ChangedIds) -> Result<(), OperationError> {
        drop(self.db);
        sync_engines(&*self.runtime, unchanged.concerns).await
    }
}

async fn sync_engines(runtime: &dyn Runtime, partitions: Partitions) -> Result<(), OperationError> {
    commands::repeat_until_stored(runtime, partitions, Command::CatchUp).await
}

/// Keeps a change from undoing another that its author has not seen. `stored` must have been read
/// in the edit that writes.
pub(crate) fn check_revision(expected: Option<i64>, stored: i64) -> Result<(), Conflict> {
    match expected {
        Some(expected) if expected != stored => Err(Conflict::Edited),
        _ => Ok(()),
    }
}
