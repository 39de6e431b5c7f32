//! Backing up the embedded database, and putting a backup in its place.

use std::fs::{self, File};
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use onbeat_model::{Action, Door, Hold, HoldId, RunId};
use onbeat_records::{AuditEntry, ChangedIds, Clock, HoldRecord, HoldScope};
use sea_orm::{ConnectionTrait, DbBackend, DbErr, Statement};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::connection::commit;
use crate::open::schema::{Schema, schema};
use crate::open::sqlite;
use crate::open::{Database, OpenError};
use crate::store::Store;
use crate::{audit, edits, holds, partition_messages, partitions};

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("{} exists already; choose another name.", .0.display())]
    Exists(PathBuf),
    #[error("{} cannot be {verb} ({cause}).", .file.display())]
    File {
        file: PathBuf,
        verb: &'static str,
        cause: String,
    },
    #[error("{} is not a whole backup of Onbeat ({cause}). Nothing was changed.", .file.display())]
    Damaged { file: PathBuf, cause: String },
    #[error("The data folder {} has a database already. With --replace it is kept beside the restored one.", .0.display())]
    Occupied(PathBuf),
}

/// Writes a copy of the database as it is at one moment, in whichever format it has. A server may
/// be running, and is not held up.
pub async fn back_up(folder: &Path, file: &Path) -> Result<(), BackupError> {
    if file.exists() {
        return Err(BackupError::Exists(file.to_owned()));
    }
    sqlite::require_database(folder)?;
    let db = sqlite::writer(folder).await?;
    let copied = sqlite::write_copy(&db, file).await;
    _ = db.close().await;
    copied.map_err(failed(file, "written"))
}

/// Puts a backup into a folder that no server is using, under a hold. Gives the name under which the folder's
/// previous database has been kept.
pub async fn restore(
    file: &Path,
    folder: &Path,
    may_replace: bool,
) -> Result<Option<PathBuf>, BackupError> {
    let mut backup = File::open(file).map_err(failed(file, "read"))?;
    let _lock = sqlite::lock(folder)?;
    let database = folder.join(sqlite::FILE);
    if database.exists() && !may_replace {
        return Err(BackupError::Occupied(folder.to_owned()));
    }
    // The backup gets its hold in a folder of its own, so that it is never in place without one.
    let staging = tempfile::tempdir_in(folder).map_err(failed(&database, "written"))?;
    let staged = staging.path().join(sqlite::FILE);
    let mut copy = NamedTempFile::new_in(&staging).map_err(failed(&database, "written"))?;
    io::copy(&mut backup, &mut copy).map_err(failed(file, "copied"))?;
    let damaged = |cause: String| BackupError::Damaged {
        file: file.to_owned(),
        cause,
    };
    match check_backup(copy.path())
        .await
        .map_err(|error| damaged(OpenError::cause_of(error)))?
    {
        (_, verdict) if verdict != "ok" => return Err(damaged(verdict.replace('\n', " "))),
        (Schema::Newer(format), _) => {
            return Err(OpenError::Newer {
                place: sqlite::place(file),
                format,
            }
            .into());
        }
        (Schema::Empty | Schema::Foreign, _) => {
            return Err(damaged("it has none of the tables".to_owned()));
        }
        (Schema::Older(_) | Schema::Current, _) => {}
    }

    sqlite::persist(copy, &staged).map_err(failed(&database, "written"))?;
    mark_restored(&Database::Folder(staging.path().to_owned())).await?;
    let ready = staging.path().join("ready.db");
    back_up(staging.path(), &ready).await?;

    // A write-ahead log goes with its own database, or it would be applied to the restored one.
    let aside = format!("onbeat-until-{}.db", sqlite::timestamp());
    let kept = database.exists().then(|| folder.join(&aside));
    for suffix in ["", "-wal", "-shm"] {
        let old = folder.join(format!("{}{suffix}", sqlite::FILE));
        if old.exists() {
            fs::rename(&old, folder.join(format!("{aside}{suffix}")))
                .map_err(failed(&old, "moved"))?;
        }
    }
    fs::rename(ready, &database).map_err(failed(&database, "written"))?;
    remove_copied_mark(folder)?;
    Ok(kept)
}

/// Puts a database that has been restored by other means under a hold. All that is open in it or has fallen due is in
/// doubt from then on. A data folder that has been copied can be used again afterwards.
pub async fn mark_restored(database: &Database) -> Result<(), BackupError> {
    let store = match database {
        Database::Folder(folder) => {
            sqlite::require_database(folder)?;
            sqlite::open_even_if_copied(folder).await?
        }
        Database::Url(_) => Store::open(database).await?,
    };
    let held = hold_everything(&store).await;
    held.map_err(|cause| OpenError::broken(database, cause))?;
    if let Database::Folder(folder) = database {
        remove_copied_mark(folder)?;
    }
    Ok(store
        .close()
        .await
        .map_err(|cause| OpenError::broken(database, cause))?)
}

async fn hold_everything(store: &Store) -> crate::Result<()> {
    let db = store.write_with_edit_lock().await?;
    let now = Clock::system().now();
    let mut hold = HoldRecord {
        id: HoldId(0),
        scope: HoldScope::Everything,
        tag: None,
        from: now,
        until: None,
        catch_up: None,
        reason: Hold::RESTORE_REASON.to_owned(),
        author: "Onbeat".to_owned(),
        released: None,
        last_restored_run: Some(RunId(partitions::last_id(&db).await?)),
    };
    holds::insert(&db, &mut hold).await?;
    partition_messages::halt_parent_ends(&db).await?;
    edits::add(&db, &ChangedIds::of_holds(), now).await?;
    let origin = Ipv4Addr::LOCALHOST.into();
    let entry = AuditEntry::new(
        now,
        &hold.author,
        Door::CommandLine,
        origin,
        Action::CreateHold,
        "*",
    );
    audit::add(&db, entry.after(&json!({"reason": hold.reason}))).await?;
    commit(db).await
}

fn remove_copied_mark(folder: &Path) -> Result<(), BackupError> {
    let mark = folder.join(sqlite::COPIED_FILE);
    if mark.exists() {
        fs::remove_file(&mark).map_err(failed(&mark, "removed"))?;
    }
    sqlite::sync_folder(folder);
    Ok(())
}

/// Gives the file's schema, and the result of SQLite's integrity check.
async fn check_backup(file: &Path) -> Result<(Schema, String), DbErr> {
    let db = sqlite::pool(sqlite::options(file).read_only(true).immutable(true), 1).await?;
    let schema = schema(&db).await?;
    let row = db
        .query_one_raw(Statement::from_string(
            DbBackend::Sqlite,
            "PRAGMA integrity_check(1)",
        ))
        .await?;
    let verdict = row
        .map(|row| row.try_get_by_index(0))
        .transpose()?
        .unwrap_or_default();
    db.close().await.map(|()| (schema, verdict))
}

fn failed<E: ToString>(file: &Path, verb: &'static str) -> impl Fn(E) -> BackupError {
    move |cause| BackupError::File {
        file: file.to_owned(),
        verb,
        cause: cause.to_string(),
    }
}
