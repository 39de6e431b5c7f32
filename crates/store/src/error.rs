//! The ways in which a call to the store fails.

use onbeat_model::OperationError;
use sea_orm::DbErr;

use crate::set_aside::UnreadableRow;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Database(#[from] DbErr),
    #[error("{0}")]
    Unreadable(UnreadableRow),
    /// The engine cannot be told what the edits changed, and has to be replaced by one that starts from
    /// a snapshot.
    #[error("the latest edits concern a row that cannot be read")]
    EditsUnreadable,
    #[error(
        "a row of the table {table} has {bytes} bytes, which is more than one statement may carry"
    )]
    RowTooLarge { table: &'static str, bytes: usize },
    /// The database works, and will never take this batch.
    #[error("the database refuses a batch ({cause})")]
    Refused {
        /// The jobs whose changes are refused. The list is empty if the refusal concerns none in particular.
        jobs: Vec<onbeat_model::JobId>,
        cause: String,
    },
    #[error("another server has taken over partitions that this one held")]
    Fenced,
    #[error(
        "a newer release has upgraded the database to format {format}, and this release knows only up to format {}",
        onbeat_migration::FORMAT
    )]
    Superseded { format: i32 },
    #[error(transparent)]
    Key(#[from] crate::encryption::KeyError),
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// The cause goes to the server's log, since it may say more about the installation than a caller
/// should know.
impl From<StoreError> for OperationError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "a request failed in the database");
        Self::Unavailable
    }
}

/// Gives `None` in place of the error for an unreadable row, for a caller that can go on without
/// the row. The row has been reported already.
pub fn if_readable<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Ok(record) => Ok(Some(record)),
        Err(StoreError::Unreadable(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
