//! Writes many rows of any table in few statements.

use sea_orm::sea_query::{Expr, ExprTrait, Func, OnConflict};
use sea_orm::{
    ColumnTrait, DbBackend, EntityTrait, IntoActiveModel, Iterable, ModelTrait, PrimaryKeyToColumn,
    PrimaryKeyTrait, QueryFilter, QueryTrait, Value,
};

use super::{CHUNK, Db, Result};

/// Of text in one statement, unless a single row has more. MariaDB takes 16 MiB by default.
const CHUNK_BYTES: usize = 4 << 20;

pub(super) trait Table:
    EntityTrait<Model: IntoActiveModel<Self::ActiveModel>, ActiveModel: Send>
{
}

impl<E: EntityTrait<Model: IntoActiveModel<E::ActiveModel>, ActiveModel: Send>> Table for E {}

pub(super) async fn insert<E: Table>(db: &impl Db, rows: Vec<E::Model>) -> Result<()> {
    write::<E>(db, rows, None, false).await
}

/// The database gives the rows their ids.
pub(super) async fn append<E: Table>(db: &impl Db, rows: Vec<E::Model>) -> Result<()> {
    write::<E>(db, rows, None, E::PrimaryKey::auto_increment()).await
}

pub(super) async fn upsert<E: Table>(
    db: &impl Db,
    rows: Vec<E::Model>,
    changeable: &[E::Column],
) -> Result<()> {
    let update = OnConflict::columns(key_of::<E>()).update_columns(changeable.iter().copied()).to_owned();
    write::<E>(db, rows, Some(update), false).await
}

/// Inserts rows, or adds them to those that are there.
pub(super) async fn accumulate<E: Table>(
    db: &impl Db,
    rows: Vec<E::Model>,
    sums: &[E::Column],
    greatest: Option<E::Column>,
) -> Result<()> {
    let stored = |column: E::Column| Expr::col((E::default(), column));
    let incoming = |column: E::Column| match db.get_database_backend() {
        DbBackend::MySql => Func::cust("VALUES").arg(Expr::col(column)).into(),
        _ => Expr::col(("excluded", column)),
    };
    let mut merge = OnConflict::columns(key_of::<E>());
    merge.values(sums.iter().map(|column| (*column, stored(*column).add(incoming(*column)))));
    merge.values(greatest.map(|column| (column, Func::greatest([stored(column), incoming(column)]).into())));
    write::<E>(db, rows, Some(merge), false).await
}

pub(super) async fn delete<E: EntityTrait>(db: &impl Db, id: E::Column, ids: Vec<i64>) -> Result<()> {
    for ids in ids.chunks(CHUNK) {
        E::delete_many().filter(id.is_in(ids.iter().copied())).exec(db).await?;
    }
    Ok(())
}

async fn write<E: Table>(
    db: &impl Db,
    rows: Vec<E::Model>,
    conflict: Option<OnConflict>,
    draws_ids: bool,
) -> Result<()> {
    let mut rows = rows.into_iter().map(|row| (weight::<E>(&row), row)).peekable();
    while rows.peek().is_some() {
        let (mut chunk, mut bytes) = (Vec::new(), 0);
        while let Some((weight, row)) = rows
            .next_if(|(weight, _)| chunk.is_empty() || (chunk.len() < CHUNK && bytes + weight <= CHUNK_BYTES))
        {
            let mut row = row.into_active_model();
            if draws_ids {
                key_of::<E>().for_each(|id| sea_orm::ActiveModelTrait::not_set(&mut row, id));
            }
            bytes += weight;
            chunk.push(row);
        }
        let mut insert = E::insert_many(chunk);
        if let Some(conflict) = &conflict {
            insert.query().on_conflict(conflict.clone());
        }
        insert.exec_without_returning(db).await?;
    }
    Ok(())
}

fn weight<E: EntityTrait>(row: &E::Model) -> usize {
    let length = |column| if let Value::String(Some(text)) = row.get(column) { text.len() } else { 0 };
    E::Column::iter().map(length).sum()
}

pub(super) fn key_of<E: EntityTrait>() -> impl Iterator<Item = E::Column> {
    E::PrimaryKey::iter().map(PrimaryKeyToColumn::into_column)
}
