//! Rewrites SQLite's file so that it can shrink, which a file of format 1 cannot, and holds nothing that was deleted.
//!
//! A plain `VACUUM` would need room for two more copies. This makes one, and gives it the database's name.

use std::path::Path;
use std::{fs, io};

use sea_orm::sqlx::sqlite::{SqliteAutoVacuum, SqliteJournalMode};
use sea_orm::{ConnectionTrait, DbBackend, DbErr, Statement};

use super::error::OpenError;
use super::sqlite::{FILE, options, pool, private_file, sync_folder};

/// The name is fixed, so that the next start removes what an interrupted one has left.
const COPY: &str = "onbeat.db-rewrite";

/// The caller holds the folder's lock, and has closed its connections. After an error the database is as it was.
pub(super) async fn with_auto_vacuum(folder: &Path, used_bytes: u64) -> io::Result<()> {
    let copy = std::path::absolute(folder.join(COPY))?;
    _ = fs::remove_file(&copy);
    if fs4::available_space(folder)? < used_bytes {
        return Err(io::ErrorKind::StorageFull.into());
    }

    let outcome = replace_with_copy(folder, &copy).await;
    _ = fs::remove_file(&copy);
    outcome
}

async fn replace_with_copy(folder: &Path, copy: &Path) -> io::Result<()> {
    let file = private_file().create_new(true).open(copy)?;
    vacuum_into(folder, copy)
        .await
        .map_err(|error| io::Error::other(OpenError::cause_of(error)))?;
    file.sync_all()?;
    fs::rename(copy, folder.join(FILE))?;
    sync_folder(folder);
    Ok(())
}

async fn vacuum_into(folder: &Path, copy: &Path) -> Result<(), DbErr> {
    // No write-ahead log may be left for the new file to find. Leaving that mode removes the log, and fails while
    // another process has the database open.
    let source = options(&folder.join(FILE))
        .auto_vacuum(SqliteAutoVacuum::Incremental)
        .journal_mode(SqliteJournalMode::Delete);
    let db = pool(source, 1).await?;
    let name = copy.to_string_lossy().into_owned();
    let vacuum = Statement::from_sql_and_values(DbBackend::Sqlite, "VACUUM INTO ?", [name.into()]);
    let outcome = db.execute_raw(vacuum).await;
    db.close().await?;
    outcome.map(drop)
}
