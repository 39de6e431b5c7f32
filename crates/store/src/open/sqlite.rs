//! The embedded database: a write-ahead log with full syncs, one writer, and a lock on the data folder.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use onbeat_migration::{FORMAT, Migrator, MigratorTrait};
use sea_orm::sqlx::ConnectOptions;
use sea_orm::sqlx::sqlite::{
    SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous,
};
use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend, DbErr, Statement, TransactionTrait};
use tempfile::NamedTempFile;

use super::error::{OpenError, unconnected};
use super::rewrite;
use super::schema::{Schema, schema};
use crate::connection::Pool;
use crate::disk::{Disk, MAX_WAL_BYTES, Pages};
use crate::meters::Meters;
use crate::staging::{Staging, UndoTables};
use crate::store::Store;

pub(crate) const FILE: &str = "onbeat.db";
/// A folder that has this file has been copied to another database, and no server may start on it.
pub(crate) const COPIED_FILE: &str = "copied.txt";
const LOCK_FILE: &str = "onbeat.lock";
const READERS: u32 = 4;
const ENGINE_READERS: u32 = 2;
/// A reader keeps this many statements prepared, which covers those of a stream of triggers and edits.
const READERS_STATEMENTS: usize = 32;
/// How long a connection waits for the lock of another process.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// There is no connection that could go silent.
const REPLY_TIMEOUT: Duration = Duration::MAX;

pub(super) async fn open(folder: &Path) -> Result<Store, OpenError> {
    if folder.join(COPIED_FILE).exists() {
        return Err(OpenError::Copied(folder.to_owned()));
    }
    open_even_if_copied(folder).await
}

pub(crate) async fn open_even_if_copied(folder: &Path) -> Result<Store, OpenError> {
    let lock = lock(folder)?;
    // SQLite gives its other files the permissions of this one.
    private_file()
        .create(true)
        .open(folder.join(FILE))
        .map_err(unwritable(folder))?;
    let writer = writer(folder).await?;
    match schema(&writer).await {
        Ok(Schema::Newer(format)) => {
            return Err(OpenError::Newer {
                place: place(folder),
                format,
            });
        }
        Ok(Schema::Older(format)) => {
            let undo_tables = undo_open_edit(folder, &writer).await?;
            undo_tables.remove(&writer).await.map_err(broken(folder))?;
            upgrade(folder, &writer, format).await?;
        }
        Ok(Schema::Current) => _ = undo_open_edit(folder, &writer).await?,
        _ => create_tables(&writer).await.map_err(broken(folder))?,
    }
    let writer = make_shrinkable(folder, writer).await?;
    UndoTables::create(&writer).await.map_err(broken(folder))?;
    let store = into_store(folder, writer, Some(Arc::new(lock))).await?;
    let measured = store.measure_disk().await;
    measured.map_err(|cause| OpenError::broken(place(folder), cause))?;
    Ok(store)
}

pub(super) async fn visit(folder: &Path) -> Result<Store, OpenError> {
    require_database(folder)?;
    let writer = writer(folder).await?;
    match schema(&writer).await {
        Ok(Schema::Newer(format)) => Err(OpenError::Newer {
            place: place(folder),
            format,
        }),
        Ok(Schema::Older(format)) => Err(OpenError::Older {
            place: place(folder),
            format,
        }),
        _ => into_store(folder, writer, None).await,
    }
}

/// A crash may have left a staged edit, and so may a backup that was made during one.
async fn undo_open_edit(
    folder: &Path,
    writer: &DatabaseConnection,
) -> Result<UndoTables, OpenError> {
    let tables = UndoTables::read(writer).await.map_err(broken(folder))?;
    let settled = tables.settle(writer, &Disk::of(folder)).await;
    settled.map_err(broken(folder))?;
    Ok(tables)
}

/// Backs the database up beside itself, and then migrates it.
async fn upgrade(folder: &Path, writer: &DatabaseConnection, format: i32) -> Result<(), OpenError> {
    let backup = folder.join(format!("onbeat-format-{format}-{}.db", timestamp()));
    tracing::info!(backup = %backup.display(), "the database is backed up, and then upgraded from format {format} to {FORMAT}");
    write_copy(writer, &backup)
        .await
        .map_err(|cause| OpenError::NotBackedUp {
            file: backup.clone(),
            cause: cause.to_string(),
        })?;
    let db = writer.begin().await.map_err(broken(folder))?;
    if let Err(error) = Migrator::up(&db, None).await {
        // A server that is restarted again and again must not fill the disk with copies of an unchanged database.
        _ = fs::remove_file(&backup);
        return Err(broken(folder)(error));
    }
    db.commit().await.map_err(broken(folder))
}

/// A file that cannot be rewritten now still serves. It only keeps its size, and reuses the room inside.
async fn make_shrinkable(
    folder: &Path,
    db: DatabaseConnection,
) -> Result<DatabaseConnection, OpenError> {
    let pages = Pages::read(&db).await.map_err(broken(folder))?;
    if pages.can_shrink() {
        return Ok(db);
    }
    db.close().await.map_err(broken(folder))?;
    tracing::info!("the database's file is rewritten once, so that it can give space back");
    if let Err(error) = rewrite::with_auto_vacuum(folder, pages.used_bytes()).await {
        tracing::warn!(%error, "the database's file cannot give space back until it is rewritten; the next start tries again");
    }
    writer(folder).await
}

/// Rewrites the file, whose free pages and log may still hold what has been encrypted since.
pub(crate) async fn scrub(folder: &Path) -> Result<(), OpenError> {
    let _lock = lock(folder)?;
    let db = writer(folder).await?;
    let pages = Pages::read(&db).await.map_err(broken(folder))?;
    db.close().await.map_err(broken(folder))?;
    let rewritten = rewrite::with_auto_vacuum(folder, pages.used_bytes()).await;
    rewritten.map_err(|cause| OpenError::NotScrubbed {
        folder: folder.to_owned(),
        cause,
    })?;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("onbeat-") && name.ends_with(".db") {
            tracing::warn!(file = %entry.path().display(), "this earlier copy of the database is not encrypted with the present key; delete it once it is not needed");
        }
    }
    Ok(())
}

async fn create_tables(writer: &DatabaseConnection) -> Result<(), DbErr> {
    let db = writer.begin().await?;
    Migrator::up(&db, None).await?;
    db.commit().await
}

/// Opens the one connection that writes, so that writers queue fairly here instead of polling for SQLite's lock.
pub(crate) async fn writer(folder: &Path) -> Result<DatabaseConnection, OpenError> {
    // Even opening the database writes to the disk.
    Disk::of(folder).make_room();
    let mut options = durable(folder);
    // The setting only takes in an empty file, and in any other it would cost a write.
    if folder
        .join(FILE)
        .metadata()
        .is_ok_and(|file| file.len() == 0)
    {
        options = options.auto_vacuum(SqliteAutoVacuum::Incremental);
    }
    pool(options, 1).await.map_err(broken(folder))
}

fn durable(folder: &Path) -> SqliteConnectOptions {
    options(&folder.join(FILE))
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // This is what makes a sync survive power loss on macOS.
        .pragma("fullfsync", "ON")
        // The size is in KiB. It holds the pages that every batch returns to: the cursors, and the index of the
        // latest history segment.
        .pragma("cache_size", "-4096")
        .pragma("temp_store", "MEMORY")
        // The interval is in pages. The pages that every batch changes are then copied once for many commits.
        .pragma("wal_autocheckpoint", "4096")
        .pragma("journal_size_limit", MAX_WAL_BYTES.to_string())
}

async fn into_store(
    folder: &Path,
    writer: DatabaseConnection,
    lock: Option<Arc<File>>,
) -> Result<Store, OpenError> {
    let meters = Arc::<Meters>::default();
    let cipher = Arc::<crate::Cipher>::default();
    let disk = Arc::new(Disk::of(folder));
    let staging = Staging::new(writer.clone(), durable(folder), disk.clone());
    let staging = staging.await.map_err(broken(folder))?;
    let read_only = options(&folder.join(FILE))
        .read_only(true)
        .statement_cache_capacity(READERS_STATEMENTS)
        .pragma("cache_size", "-512");
    let reading_pool = async |size| {
        let connections = pool(read_only.clone(), size).await;
        let connections = Pool::new(
            connections.map_err(broken(folder))?,
            REPLY_TIMEOUT,
            &meters.reader_statements,
            meters.set_aside.clone(),
            cipher.clone(),
        );
        Ok::<_, OpenError>(connections.with_view(staging.view(read_only.clone(), size)))
    };
    let readers = reading_pool(READERS).await?;
    let engine_readers = reading_pool(ENGINE_READERS).await?;
    let writer = Pool::new(
        writer,
        REPLY_TIMEOUT,
        &meters.writer_statements,
        meters.set_aside.clone(),
        cipher.clone(),
    );
    Ok(Store {
        engine_readers,
        readers,
        engine: writer.clone(),
        writers: writer,
        edit_queue: Arc::default(),
        write_queue: Arc::default(),
        meters,
        disk: Some(disk),
        staging: Some(Arc::new(staging)),
        _lock: lock,
    })
}

/// Writes the database, as it is at one moment, to a new file. Only its owner can read the copy, and it gets its
/// name once it is whole.
pub(crate) async fn write_copy(db: &DatabaseConnection, file: &Path) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    let copy = NamedTempFile::new_in(file.parent().unwrap_or(&file).canonicalize()?)?;
    let name = copy.path().to_string_lossy().into_owned();
    let vacuum = Statement::from_sql_and_values(DbBackend::Sqlite, "VACUUM INTO ?", [name.into()]);
    db.execute_raw(vacuum)
        .await
        .map_err(|error| io::Error::other(OpenError::cause_of(error)))?;
    persist(copy, &file)
}

/// Gives a temporary file its name, once its contents are on disk.
pub(crate) fn persist(copy: NamedTempFile, path: &Path) -> io::Result<()> {
    copy.as_file().sync_all()?;
    copy.persist_noclobber(path)?;
    if let Some(folder) = path.parent() {
        sync_folder(folder);
    }
    Ok(())
}

/// Not every system can sync a folder.
pub(crate) fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// The present time, for a file's name.
pub(crate) fn timestamp() -> String {
    chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ").to_string()
}

/// Names a database in a message, after the words "the database".
pub(crate) fn place(path: &Path) -> String {
    format!("in {}", path.display())
}

pub(crate) fn require_database(folder: &Path) -> Result<(), OpenError> {
    let exists = folder.join(FILE).try_exists().map_err(unwritable(folder))?;
    exists
        .then_some(())
        .ok_or_else(|| OpenError::Absent(folder.to_owned()))
}

/// Creates the folder if need be, and locks it. No server can use the folder while the returned file is open.
pub(crate) fn lock(folder: &Path) -> Result<File, OpenError> {
    create_private_folder(folder).map_err(unwritable(folder))?;
    let lock = private_file()
        .create(true)
        .open(folder.join(LOCK_FILE))
        .map_err(unwritable(folder))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse(folder.to_owned())),
        Err(TryLockError::Error(cause)) => Err(unwritable(folder)(cause)),
    }
}

pub(crate) fn options(file: &Path) -> SqliteConnectOptions {
    // The last statement for each of a batch's tables has any length, so remembering many would only hold memory.
    SqliteConnectOptions::new()
        .filename(file)
        .busy_timeout(BUSY_TIMEOUT)
        .disable_statement_logging()
        .statement_cache_capacity(12)
}

pub(crate) async fn pool(
    options: SqliteConnectOptions,
    size: u32,
) -> Result<DatabaseConnection, DbErr> {
    let pool = SqlitePoolOptions::new()
        .max_connections(size)
        .min_connections(1)
        .max_lifetime(None)
        .test_before_acquire(false)
        .acquire_timeout(Duration::from_secs(10));
    Ok(pool
        .connect_with(options)
        .await
        .map_err(unconnected)?
        .into())
}

fn broken(folder: &Path) -> impl Fn(DbErr) -> OpenError {
    |cause| OpenError::broken(place(folder), cause)
}

fn unwritable(folder: &Path) -> impl Fn(io::Error) -> OpenError {
    |cause| OpenError::Unwritable {
        folder: folder.to_owned(),
        cause,
    }
}

/// The database holds executors' tokens, so only its owner may read it.
fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true);
    options
}
