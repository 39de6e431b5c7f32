//! All SQL. Queries are plain functions over a connection, and apart from `open` none is particular to SQLite.

pub(crate) mod accounts;
pub(crate) mod alarms;
pub(crate) mod audit;
mod batch;
pub(crate) mod calendars;
pub(crate) mod channels;
pub(crate) mod gauges;
pub(crate) mod groups;
pub(crate) mod history;
pub(crate) mod jobs;
pub(crate) mod logs;
pub(crate) mod notices;
mod open;
pub(crate) mod rollups;
pub(crate) mod runs;
pub(crate) mod scripts;
mod sign_ins;
pub(crate) mod silences;
mod snapshot;
mod tables;
pub(crate) mod tokens;

use std::fs::File;
use std::sync::Arc;
use std::time::Instant;

use onbeat_model::{GroupId, Refusal, Time, name_key};
use sea_orm::sea_query::{Expr, LikeExpr};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbErr,
    SqliteTransactionMode, TransactionOptions, TransactionTrait,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::meters::Meters;
pub(crate) use batch::Batch;
pub use open::OpenError;
pub use sign_ins::SignInStore;

/// Rows or ids in one statement. With the widest table this stays below SQLite's 32,766 parameters.
pub(crate) const CHUNK: usize = 1000;

#[derive(Clone, Debug)]
pub(crate) struct Store {
    /// One connection, so that writers queue fairly here instead of polling for SQLite's lock.
    writer: DatabaseConnection,
    readers: DatabaseConnection,
    meters: Arc<Meters>,
    /// Holds the lock on the data folder.
    _lock: Option<Arc<File>>,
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

/// Some groups, or with None all of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Among(pub Option<Vec<GroupId>>);

impl Among {
    pub fn includes(&self, group: GroupId) -> bool {
        self.0.as_ref().is_none_or(|groups| groups.contains(&group))
    }

    fn has(&self, column: impl ColumnTrait) -> Condition {
        Condition::all()
            .add_option(self.0.as_ref().map(|groups| column.is_in(groups.iter().map(|group| group.0))))
    }
}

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

    pub async fn commit_batch(&self, batch: &Batch) -> Result<()> {
        let began = Instant::now();
        self.write_batch(batch).await.inspect_err(|_| _ = self.meters.failed_commits.inc())?;
        self.meters.batch_committed(began.elapsed(), &batch.ended);
        Ok(())
    }

    pub fn meters(&self) -> &Meters {
        &self.meters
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

/// For a column that is kept in lower case.
fn containing(column: impl ColumnTrait, text: &str) -> Expr {
    // Longer than any name, and within SQLite's limit on patterns.
    let text: String = name_key(text).chars().take(1000).collect();
    let literal = text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
    column.like(LikeExpr::new(format!("%{literal}%")).escape('!'))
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
