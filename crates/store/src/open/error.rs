//! Why a database cannot be opened, in words for whoever starts the server.

use std::path::PathBuf;
use std::{fmt, io};

use onbeat_migration::FORMAT;
use sea_orm::{DbErr, RuntimeErr, sqlx};

use crate::error::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("The data folder {} cannot be written ({cause}); fix its permissions or choose another with --data-dir.", .folder.display())]
    Unwritable { folder: PathBuf, cause: io::Error },
    #[error("Another Onbeat server is using the data folder {}; stop it or choose another with --data-dir.", .0.display())]
    InUse(PathBuf),
    #[error(
        "The database {place} was written by a newer release of Onbeat. It has format {format}, and this release knows only up to format {FORMAT}; upgrade, or restore a backup made with this release."
    )]
    Newer { place: String, format: i32 },
    #[error(
        "The database {place} has format {format}, and this release needs format {FORMAT}. Start a server of this release first, which upgrades it, or use the release that it was written by."
    )]
    Older { place: String, format: i32 },
    #[error("The database cannot be backed up to {} before its upgrade ({cause}). Nothing was changed; make room for a copy of it.", .file.display())]
    NotBackedUp { file: PathBuf, cause: String },
    #[error(
        "The data folder {} has been copied to another database, which its file copied.txt names, so a server here would fire every job a second time. Set ONBEAT_DATABASE_URL to use the copy. To go back, stop every server on the copy and run `onbeat restore --mark`.", .0.display()
    )]
    Copied(PathBuf),
    #[error(transparent)]
    Key(crate::encryption::KeyError),
    #[error("The database in {} is encrypted now, but its file cannot be rewritten ({cause}), and may still hold the earlier values. Make room for a copy of it, close other programs that use it, and start again.", .folder.display())]
    NotScrubbed { folder: PathBuf, cause: io::Error },
    #[error("There is no database in {}; name the server's folder with --data-dir.", .0.display())]
    Absent(PathBuf),
    #[error("The database {place} cannot be opened ({cause}).")]
    Database { place: String, cause: String },
    #[error("The database {place} cannot be used: {reason}")]
    Unsuitable { place: String, reason: String },
}

impl OpenError {
    pub(crate) fn broken(place: impl fmt::Display, error: impl Into<StoreError>) -> Self {
        Self::Database {
            place: place.to_string(),
            cause: Self::cause_of(error),
        }
    }

    /// An error's cause in the database's own words, without those of the libraries in between.
    pub fn cause_of(error: impl Into<StoreError>) -> String {
        let error = error.into();
        let StoreError::Database(database_error) = &error else {
            return error.to_string();
        };
        match driver_error(database_error) {
            Some(sqlx::Error::Database(reply)) => reply.message().to_owned(),
            Some(other) => super::tls::advice(other).unwrap_or_else(|| other.to_string()),
            None => error.to_string(),
        }
    }
}

pub(crate) fn driver_error(error: &DbErr) -> Option<&sqlx::Error> {
    match error {
        DbErr::Conn(RuntimeErr::SqlxError(error))
        | DbErr::Exec(RuntimeErr::SqlxError(error))
        | DbErr::Query(RuntimeErr::SqlxError(error)) => Some(error),
        _ => None,
    }
}

pub(crate) fn unconnected(error: sqlx::Error) -> DbErr {
    DbErr::Conn(RuntimeErr::SqlxError(error.into()))
}
