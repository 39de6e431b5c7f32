//! The handle to an open database: its pools, and the kinds of transaction.

use std::fs::File;
use std::sync::Arc;

use onbeat_model::DatabaseKind;
use sea_orm::{ConnectionTrait, DbBackend};
use tokio::sync::Mutex;

use crate::connection::{Pool, Transaction};
use crate::disk::Disk;
use crate::edits;
use crate::error::Result;
use crate::meters::Meters;
use crate::staging::{StagedEdit, Staging};

#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) readers: Pool,
    pub(crate) writers: Pool,
    /// Batches and leases have a pool of their own, so that they do not queue behind users'
    /// requests. SQLite has one writer for everything.
    pub(crate) engine: Pool,
    /// What the engine has to read has a pool of its own for the same reason.
    pub(crate) engine_readers: Pool,
    /// This server's edits wait here for each other, so that only one of them ties up a connection
    /// while it waits for the edit lock.
    pub(crate) edit_queue: Arc<Mutex<()>>,
    /// Other writes wait here for SQLite's one writer, so that a batch waits for at most one of them and one edit.
    pub(crate) write_queue: Arc<Mutex<()>>,
    pub(crate) meters: Arc<Meters>,
    /// Only SQLite has a disk that the server can see.
    pub(crate) disk: Option<Arc<Disk>>,
    /// Only SQLite stages edits.
    pub(crate) staging: Option<Arc<Staging>>,
    /// The open file holds the lock on the data folder.
    pub(crate) _lock: Option<Arc<File>>,
}

impl Store {
    /// The pool for single statements. What several of them read may come from different moments.
    pub fn readers(&self) -> &Pool {
        &self.readers
    }

    /// The pool for single statements about leases.
    pub fn lease_pool(&self) -> &Pool {
        &self.engine
    }

    /// The pool for single statements whose results the engine is waiting for.
    pub fn engine_readers(&self) -> &Pool {
        &self.engine_readers
    }

    /// The pool for lookups in a table that can grow by millions of rows within a minute. PostgreSQL would otherwise keep a
    /// plan that it made while the table was empty.
    pub fn replanning_readers(&self) -> &Pool {
        match self.kind() {
            DatabaseKind::Postgresql => &self.engine_readers,
            _ => &self.readers,
        }
    }

    /// Like [`Self::read`], on the engine's own connections.
    pub async fn read_for_engine(&self) -> Result<Transaction> {
        self.engine_readers.begin_reading().await
    }

    /// Begins a transaction that sees the database at one moment.
    pub async fn read(&self) -> Result<Transaction> {
        self.readers.begin_reading().await
    }

    /// Begins a writing transaction. Other transactions may change what it has read.
    pub async fn write(&self) -> Result<Transaction> {
        self.make_room();
        let mut turn = None;
        if self.kind() == DatabaseKind::Sqlite {
            turn = Some(self.write_queue.clone().lock_owned().await);
        }
        self.writers.begin_writing(turn).await
    }

    /// Begins a transaction for writes that depend on what they read. On all servers together, one
    /// such transaction runs at a time. No batch waits for it, except on SQLite.
    pub async fn write_with_edit_lock(&self) -> Result<Transaction> {
        self.make_room();
        let db = self
            .writers
            .begin_writing(Some(self.edit_queue.clone().lock_owned().await))
            .await?;
        edits::lock(&db).await?;
        Ok(db)
    }

    /// Like [`Self::write_with_edit_lock`], for an edit of any number of definitions. No batch waits long for it on
    /// any database. On SQLite it first waits for the reads that are under way, so the caller must have none.
    pub async fn write_large_edit(&self) -> Result<Transaction> {
        let Some(staging) = &self.staging else {
            return self.write_with_edit_lock().await;
        };
        let edit = StagedEdit::begin(staging.clone(), self.edit_queue.clone()).await?;
        let db = self.writers.wrap_staged(edit);
        edits::lock(&db).await?;
        Ok(db)
    }

    pub fn kind(&self) -> DatabaseKind {
        match self.readers.get_database_backend() {
            DbBackend::Postgres => DatabaseKind::Postgresql,
            DbBackend::MySql => DatabaseKind::Mysql,
            _ => DatabaseKind::Sqlite,
        }
    }

    pub fn meters(&self) -> &Meters {
        &self.meters
    }

    /// Closing SQLite's last connection folds the write-ahead log into the database file.
    pub async fn close(&self) -> Result<()> {
        self.readers.close().await?;
        self.engine_readers.close().await?;
        self.writers.close().await?;
        self.engine.close().await
    }
}
