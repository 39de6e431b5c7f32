//! What every statement passes through, whichever the database.

use crate::encryption::Cipher;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use prometheus_client::metrics::histogram::Histogram;
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, ExecResult,
    QueryResult, SqliteTransactionMode, Statement, TransactionOptions, TransactionTrait, Value,
};
use tokio::sync::{OwnedMutexGuard, OwnedRwLockReadGuard};

use crate::error::Result;
use crate::set_aside::SetAside;
use crate::staging::{CommittedView, StagedEdit};

/// What a query runs on: a transaction, or a pool.
pub trait Db: ConnectionTrait {
    /// The list on which unreadable rows are reported.
    fn set_aside(&self) -> &SetAside;

    /// Whether a read of many rows fails on an unreadable row, and does not skip it.
    fn is_strict(&self) -> bool;

    fn cipher(&self) -> &Cipher;
}

pub type Pool = Connection<Connections>;
pub type Transaction = Connection<OpenTransaction>;

#[derive(Clone, Debug)]
pub struct Connection<C> {
    inner: C,
    /// How long to wait for the reply to each statement. The drivers would wait for ever on a
    /// connection that has gone silent.
    reply_timeout: Duration,
    set_aside: Arc<SetAside>,
    cipher: Arc<Cipher>,
}

#[derive(Clone, Debug)]
pub struct Connections {
    plain: DatabaseConnection,
    /// Only SQLite's readers have this.
    during_staging: Option<CommittedView>,
}

pub struct OpenTransaction(TransactionKind);

enum TransactionKind {
    Plain {
        transaction: DatabaseTransaction,
        _queue_guard: Option<OwnedMutexGuard<()>>,
        _reading_permit: Option<OwnedRwLockReadGuard<()>>,
    },
    Staged(StagedEdit),
}

#[async_trait]
pub trait Executes: Sync {
    type Inner: ConnectionTrait;

    fn connection(&self) -> &Self::Inner;

    /// Carries out the statement that `start` begins on the connection that it is given.
    async fn run<'a, T: Send>(
        &'a self,
        is_read: bool,
        start: impl FnOnce(&'a Self::Inner) -> BoxFuture<'a, DbResult<T>> + Send,
    ) -> DbResult<T>;
}

impl Connections {
    /// The permit has to be held for as long as the connections are used.
    fn choose(&self) -> (&DatabaseConnection, Option<OwnedRwLockReadGuard<()>>) {
        let Some(view) = &self.during_staging else {
            return (&self.plain, None);
        };
        match view.permit_plain_reading() {
            Some(permit) => (&self.plain, Some(permit)),
            None => (&view.connections, None),
        }
    }
}

#[async_trait]
impl Executes for Connections {
    type Inner = DatabaseConnection;

    fn connection(&self) -> &DatabaseConnection {
        &self.plain
    }

    async fn run<'a, T: Send>(
        &'a self,
        _: bool,
        start: impl FnOnce(&'a Self::Inner) -> BoxFuture<'a, DbResult<T>> + Send,
    ) -> DbResult<T> {
        let (connections, _permit) = self.choose();
        start(connections).await
    }
}

#[async_trait]
impl Executes for OpenTransaction {
    type Inner = DatabaseTransaction;

    fn connection(&self) -> &DatabaseTransaction {
        match &self.0 {
            TransactionKind::Plain { transaction, .. } => transaction,
            TransactionKind::Staged(edit) => edit.connection(),
        }
    }

    async fn run<'a, T: Send>(
        &'a self,
        is_read: bool,
        start: impl FnOnce(&'a Self::Inner) -> BoxFuture<'a, DbResult<T>> + Send,
    ) -> DbResult<T> {
        let statement = start(self.connection());
        match &self.0 {
            TransactionKind::Plain { .. } => statement.await,
            TransactionKind::Staged(edit) => edit.run(is_read, statement).await,
        }
    }
}

impl Pool {
    /// The time that each statement takes is recorded in `statements`.
    pub(crate) fn new(
        mut inner: DatabaseConnection,
        reply_timeout: Duration,
        statements: &Histogram,
        set_aside: Arc<SetAside>,
        cipher: Arc<Cipher>,
    ) -> Self {
        let statements = statements.clone();
        inner.set_metric_callback(move |statement| {
            statements.observe(statement.elapsed.as_secs_f64())
        });
        Self {
            inner: Connections {
                plain: inner,
                during_staging: None,
            },
            reply_timeout,
            set_aside,
            cipher,
        }
    }

    /// Keeps a staged edit from being seen through this pool before its commit.
    pub(crate) fn with_view(mut self, view: CommittedView) -> Self {
        self.inner.during_staging = Some(view);
        self
    }

    pub(crate) fn wrap_staged(&self, edit: StagedEdit) -> Transaction {
        self.wrap(TransactionKind::Staged(edit))
    }

    pub(crate) async fn begin_reading(&self) -> Result<Transaction> {
        self.begin(None, None).await
    }

    /// `queue_guard` is held until the transaction ends.
    pub(crate) async fn begin_writing(
        &self,
        queue_guard: Option<OwnedMutexGuard<()>>,
    ) -> Result<Transaction> {
        self.begin(Some(SqliteTransactionMode::Immediate), queue_guard)
            .await
    }

    async fn begin(
        &self,
        mode: Option<SqliteTransactionMode>,
        queue_guard: Option<OwnedMutexGuard<()>>,
    ) -> Result<Transaction> {
        let options = TransactionOptions {
            sqlite_transaction_mode: mode,
            ..Default::default()
        };
        let (connections, permit) = self.inner.choose();
        let transaction =
            with_timeout(self.reply_timeout, connections.begin_with_options(options)).await?;
        Ok(self.wrap(TransactionKind::Plain {
            transaction,
            _queue_guard: queue_guard,
            _reading_permit: permit,
        }))
    }

    fn wrap(&self, kind: TransactionKind) -> Transaction {
        Connection {
            inner: OpenTransaction(kind),
            reply_timeout: self.reply_timeout,
            set_aside: self.set_aside.clone(),
            cipher: self.cipher.clone(),
        }
    }

    pub(crate) async fn close(&self) -> Result<()> {
        if let Some(view) = &self.inner.during_staging {
            view.connections.close_by_ref().await?;
        }
        Ok(with_timeout(self.reply_timeout, self.inner.plain.close_by_ref()).await?)
    }
}

impl Transaction {
    /// Marks the point to which [`Self::roll_back_to_savepoint`] returns. A staged edit has no savepoints.
    pub async fn set_savepoint(&self) -> Result<()> {
        self.execute_unprepared("SAVEPOINT latest").await?;
        Ok(())
    }

    /// Takes back what was written since the latest savepoint, even after a statement has failed. If this fails, the
    /// database may have ended the transaction, which must then be dropped.
    pub async fn roll_back_to_savepoint(&self) -> Result<()> {
        self.execute_unprepared("ROLLBACK TO SAVEPOINT latest")
            .await?;
        Ok(())
    }
}

/// After an error, the transaction may still have been committed.
pub async fn commit(db: Transaction) -> Result<()> {
    match db.inner.0 {
        TransactionKind::Plain {
            transaction,
            _queue_guard,
            _reading_permit,
        } => Ok(with_timeout(db.reply_timeout, transaction.commit()).await?),
        TransactionKind::Staged(edit) => Ok(edit.commit().await?),
    }
}

#[async_trait]
impl<C: Executes> ConnectionTrait for Connection<C> {
    fn get_database_backend(&self) -> DbBackend {
        self.inner.connection().get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> DbResult<ExecResult> {
        let is_read = is_read(&statement.sql);
        let statement = without_nul(statement);
        let running = self.inner.run(is_read, |db| db.execute_raw(statement));
        with_timeout(self.reply_timeout, running).await
    }

    async fn execute_unprepared(&self, sql: &str) -> DbResult<ExecResult> {
        let running = self.inner.run(false, |db| db.execute_unprepared(sql));
        with_timeout(self.reply_timeout, running).await
    }

    async fn query_one_raw(&self, statement: Statement) -> DbResult<Option<QueryResult>> {
        let is_read = is_read(&statement.sql);
        let statement = without_nul(statement);
        let running = self.inner.run(is_read, |db| db.query_one_raw(statement));
        with_timeout(self.reply_timeout, running).await
    }

    async fn query_all_raw(&self, statement: Statement) -> DbResult<Vec<QueryResult>> {
        let is_read = is_read(&statement.sql);
        let statement = without_nul(statement);
        let running = self.inner.run(is_read, |db| db.query_all_raw(statement));
        with_timeout(self.reply_timeout, running).await
    }
}

impl<C: Executes> Db for Connection<C> {
    fn set_aside(&self) -> &SetAside {
        &self.set_aside
    }

    fn is_strict(&self) -> bool {
        false
    }

    fn cipher(&self) -> &Cipher {
        &self.cipher
    }
}

/// Wraps a connection for a caller that would take a skipped row for an absent one. Every read
/// through it fails on an unreadable row.
pub struct Strict<'a, D>(pub &'a D);

impl<D: Db> Db for Strict<'_, D> {
    fn set_aside(&self) -> &SetAside {
        self.0.set_aside()
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn cipher(&self) -> &Cipher {
        self.0.cipher()
    }
}

#[async_trait]
impl<D: Db> ConnectionTrait for Strict<'_, D> {
    fn get_database_backend(&self) -> DbBackend {
        self.0.get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> DbResult<ExecResult> {
        self.0.execute_raw(statement).await
    }

    async fn execute_unprepared(&self, sql: &str) -> DbResult<ExecResult> {
        self.0.execute_unprepared(sql).await
    }

    async fn query_one_raw(&self, statement: Statement) -> DbResult<Option<QueryResult>> {
        self.0.query_one_raw(statement).await
    }

    async fn query_all_raw(&self, statement: Statement) -> DbResult<Vec<QueryResult>> {
        self.0.query_all_raw(statement).await
    }
}

type DbResult<T> = std::result::Result<T, DbErr>;

async fn with_timeout<T>(
    reply_timeout: Duration,
    step: impl Future<Output = DbResult<T>>,
) -> DbResult<T> {
    let timed_out = |_| {
        Err(DbErr::Custom(format!(
            "no answer within {} s",
            reply_timeout.as_secs()
        )))
    };
    tokio::time::timeout(reply_timeout, step)
        .await
        .unwrap_or_else(timed_out)
}

/// An insert may give rows too, so the method by which a statement is run does not tell.
fn is_read(sql: &str) -> bool {
    sql.starts_with("SELECT ")
}

/// PostgreSQL refuses text with a NUL character, which a log may have. The character is replaced on
/// every database, so that all of them store the same text.
fn without_nul(mut statement: Statement) -> Statement {
    for value in statement.values.iter_mut().flat_map(|values| &mut values.0) {
        if let Value::String(Some(text)) = value
            && text.contains('\0')
        {
            *text = as_stored(text);
        }
    }
    statement
}

pub(crate) fn as_stored(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
