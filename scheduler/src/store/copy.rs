//! Copies an installation from SQLite to PostgreSQL or MySQL, in one transaction.

use std::path::Path;

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    DbBackend, EntityTrait, FromQueryResult, PaginatorTrait, PrimaryKeyTrait, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait,
};

use super::open::sqlite;
use super::rows::{self, Table};
use super::tables::{for_each_table, group};
use super::{
    CHUNK, Database, DatabaseUrl, Db, OpenError, Result, Store, StoreError, Transaction, partitions,
};

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(
        "The database {0} holds an installation already. Copy into an empty one, on which no server has been started."
    )]
    Occupied(String),
    #[error("The copy failed ({0}), and nothing of it was kept.")]
    Failed(String),
}

/// Hears how many rows have been copied, and how many there are.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

impl From<StoreError> for CopyError {
    fn from(error: StoreError) -> Self {
        Self::Failed(OpenError::cause_of(error))
    }
}

/// No server may be using the folder, or it would go on firing what the copy fires too. Gives the number of rows.
pub async fn copy(
    folder: &Path,
    to: &DatabaseUrl,
    progress: Progress<'_>,
) -> std::result::Result<u64, CopyError> {
    sqlite::require_database(folder)?;
    let source = Store::open(&Database::Folder(folder.to_owned())).await?;
    let target = Store::open(&Database::Url(to.clone())).await?;
    let from = source.read().await?;
    let mut total = 0;
    for_each_table!(Entity => total += Entity::find().count(&from).await.map_err(StoreError::from)?);

    // A server's first start takes the turn too.
    let db = target.write_in_turn().await?;
    if group::Entity::find().one(&db).await.map_err(StoreError::from)?.is_some() {
        return Err(CopyError::Occupied(to.to_string()));
    }
    let mut copier = Copier { from: &from, to: &db, done: 0, total, progress };
    for_each_table!(Entity => copier.copy::<Entity>().await?);
    partitions::set_last_id(&db, partitions::last_id(&from).await?).await?;
    super::commit(db).await?;
    drop(from);
    _ = (source.close().await, target.close().await);
    Ok(total)
}

struct Copier<'a> {
    from: &'a Transaction,
    to: &'a Transaction,
    done: u64,
    total: u64,
    progress: Progress<'a>,
}

impl Copier<'_> {
    async fn copy<E: Table>(&mut self) -> Result<()> {
        let (position, mut after) = (|| Expr::cust("rowid"), i64::MIN);
        loop {
            let page = E::find().expr_as(position(), "row_number").filter(position().gt(after));
            let page = page.order_by_asc(position()).limit(CHUNK as u64).into_query();
            let page = sea_orm::ConnectionTrait::query_all(self.from, &page).await?;
            let Some(last) = page.last() else { return continue_ids::<E>(self.to).await };
            after = last.try_get("", "row_number")?;
            let rows = page.iter().map(|row| Ok(E::Model::from_query_result(row, "")?));
            rows::insert::<E>(self.to, rows.collect::<Result<_>>()?).await?;
            self.done += page.len() as u64;
            (self.progress)(self.done, self.total);
        }
    }
}

/// MySQL goes on from the highest id by itself.
async fn continue_ids<E: EntityTrait>(db: &impl Db) -> Result<()> {
    if E::PrimaryKey::auto_increment() && db.get_database_backend() == DbBackend::Postgres {
        let table = E::default().table_name();
        let sql =
            format!(r#"SELECT setval(pg_get_serial_sequence('"{table}"', 'id'), max(id)) FROM "{table}""#);
        db.execute_unprepared(&sql).await?;
    }
    Ok(())
}
