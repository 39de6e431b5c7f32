//! Opens the embedded database, and brings its schema up to date.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use onbeat_migration::{Migrator, MigratorTrait};
use prometheus_client::metrics::histogram::Histogram;
use sea_orm::sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sea_orm::sqlx::{self, ConnectOptions};
use sea_orm::{DatabaseConnection, DbErr};

use super::{Store, StoreError};
use crate::meters::Meters;

const DATABASE: &str = "onbeat.db";
const LOCK: &str = "onbeat.lock";
const READERS: u32 = 4;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("The data folder {} cannot be written ({cause}); fix its permissions or choose another with --data-dir.", .folder.display())]
    Unwritable { folder: PathBuf, cause: io::Error },
    #[error("Another Onbeat server is using the data folder {}; stop it or choose another with --data-dir.", .0.display())]
    InUse(PathBuf),
    #[error("The database in {} was written by a newer release of Onbeat; upgrade, or restore a backup made with this one.", .0.display())]
    Newer(PathBuf),
    #[error("There is no database in {}; name the server's folder with --data-dir.", .0.display())]
    Absent(PathBuf),
    #[error("The database in {} cannot be opened ({cause}).", .folder.display())]
    Database { folder: PathBuf, cause: StoreError },
}

impl Store {
    pub async fn open(folder: &Path) -> Result<Self, OpenError> {
        let unwritable = |cause| OpenError::Unwritable { folder: folder.to_owned(), cause };
        create_private_folder(folder).map_err(unwritable)?;
        let lock = open_private_file(&folder.join(LOCK)).map_err(unwritable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse(folder.to_owned()),
            TryLockError::Error(cause) => unwritable(cause),
        })?;
        // SQLite gives its other files the permissions of this one.
        open_private_file(&folder.join(DATABASE)).map_err(unwritable)?;
        Self::connect(folder, Some(Arc::new(lock))).await
    }

    /// For a change to accounts, which a running server does not hold in memory.
    pub async fn visit(folder: &Path) -> Result<Self, OpenError> {
        match folder.join(DATABASE).try_exists() {
            Ok(true) => Self::connect(folder, None).await,
            Ok(false) => Err(OpenError::Absent(folder.to_owned())),
            Err(cause) => Err(OpenError::Unwritable { folder: folder.to_owned(), cause }),
        }
    }

    async fn connect(folder: &Path, lock: Option<Arc<File>>) -> Result<Self, OpenError> {
        let broken = |cause: DbErr| OpenError::Database { folder: folder.to_owned(), cause: cause.into() };
        let meters = Arc::<Meters>::default();
        let options = SqliteConnectOptions::new().filename(folder.join(DATABASE)).disable_statement_logging();
        // `fullfsync` is what makes a sync survive power loss on macOS.
        let durable = options
            .clone()
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "ON");
        // A batch's statements differ in length, so remembering many would only hold memory.
        let writer = connect(durable.statement_cache_capacity(24), 1, meters.writer_statements.clone())
            .await
            .map_err(broken)?;

        let known: Vec<_> =
            Migrator::migrations().iter().map(|migration| migration.name().to_owned()).collect();
        let applied = Migrator::get_migration_models(&writer).await.map_err(broken)?;
        if applied.iter().any(|migration| !known.contains(&migration.version)) {
            return Err(OpenError::Newer(folder.to_owned()));
        }
        if lock.is_some() {
            Migrator::up(&writer, None).await.map_err(broken)?;
        }

        let readers = connect(
            options.read_only(true).statement_cache_capacity(24),
            READERS,
            meters.reader_statements.clone(),
        )
        .await
        .map_err(broken)?;
        Ok(Self { writer, readers, meters, _lock: lock })
    }
}

async fn connect(
    options: SqliteConnectOptions,
    connections: u32,
    statements: Histogram,
) -> Result<DatabaseConnection, DbErr> {
    let pool = SqlitePoolOptions::new()
        .max_connections(connections)
        .min_connections(1)
        .max_lifetime(None)
        .test_before_acquire(false)
        .acquire_timeout(Duration::from_secs(10));
    let failed = |error: sqlx::Error| DbErr::Conn(sea_orm::RuntimeErr::SqlxError(error.into()));
    let mut connection = DatabaseConnection::from(pool.connect_with(options).await.map_err(failed)?);
    connection.set_metric_callback(move |statement| statements.observe(statement.elapsed.as_secs_f64()));
    Ok(connection)
}

/// The database holds executors' tokens, so only its owner may read it.
fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

fn open_private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}
