//! All SQL. Queries are plain functions over a connection, and apart from `open` none is particular to SQLite.

pub(crate) mod accounts;
mod batch;
pub(crate) mod calendars;
pub(crate) mod groups;
pub(crate) mod history;
pub(crate) mod jobs;
pub(crate) mod logs;
mod open;
pub(crate) mod runs;
pub(crate) mod scripts;
mod sign_ins;
mod snapshot;
mod tables;

use std::fs::File;
use std::sync::Arc;

use onbeat_model::{Refusal, Time};
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbErr, SqliteTransactionMode,
    TransactionOptions, TransactionTrait,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use batch::Batch;
pub use open::OpenError;
pub use sign_ins::SignInStore;

/// Rows or ids in one statement. With the widest table this stays below SQLite's 32,766 parameters.
const CHUNK: usize = 1000;

#[derive(Clone, Debug)]
pub(crate) struct Store {
    /// One connection, so that writers queue fairly here instead of polling for SQLite's lock.
    writer: DatabaseConnection,
    readers: DatabaseConnection,
    /// Holds the lock on the data folder.
    _lock: Arc<File>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Database(#[from] DbErr),
    #[error("a stored value cannot be read: {0}")]
    Unreadable(String),
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

/// A transaction, or the readers.
pub(crate) trait Db: ConnectionTrait {}

impl<T: ConnectionTrait> Db for T {}

impl Store {
    /// For single statements. What several of them read may come from different moments.
    pub fn readers(&self) -> &DatabaseConnection {
        &self.readers
    }

    /// A transaction that sees one moment.
    pub async fn read(&self) -> Result<DatabaseTransaction> {
        Ok(self.readers.begin().await?)
    }

    pub async fn write(&self) -> Result<DatabaseTransaction> {
        let immediate = Some(SqliteTransactionMode::Immediate);
        Ok(self
            .writer
            .begin_with_options(TransactionOptions {
                sqlite_transaction_mode: immediate,
                ..Default::default()
            })
            .await?)
    }

    /// Closing the last connection folds the write-ahead log into the database file.
    pub async fn close(&self) -> Result<()> {
        self.readers.close_by_ref().await?;
        Ok(self.writer.close_by_ref().await?)
    }
}

pub(crate) async fn commit(transaction: DatabaseTransaction) -> Result<()> {
    Ok(transaction.commit().await?)
}

/// The cause goes to the server's log, since it may say more about the installation than a caller should know.
impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "a request failed in the database");
        Self::Unavailable
    }
}

fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records hold nothing that JSON cannot")
}

fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| StoreError::Unreadable(error.to_string()))
}

fn word<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| StoreError::Unreadable(format!("unknown word {text:?}")))
}

fn time(millis: i64) -> Result<Time> {
    Time::from_timestamp_millis(millis)
        .ok_or_else(|| StoreError::Unreadable(format!("{millis} is not a time")))
}

fn millis(time: Time) -> i64 {
    time.timestamp_millis()
}
