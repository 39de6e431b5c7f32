//! Writes many rows of any table in few statements.
//!
//! The work is done on plain values, so that the program has one copy of it and not one for each table.

use sea_orm::sea_query::{DynIden, Expr, ExprTrait, Func, IntoIden, OnConflict, Query};
use sea_orm::{
    ColumnTrait, ColumnType, DbBackend, EntityTrait, Iterable, ModelTrait, PrimaryKeyToColumn, Value,
};

use super::{CHUNK, Db, Result};

/// Of text in one statement, unless a single row has more. MariaDB takes 16 MiB by default.
const CHUNK_BYTES: usize = 4 << 20;

/// A table's name and columns.
pub(super) struct Shape {
    pub table: &'static str,
    pub columns: Vec<(DynIden, ColumnType)>,
}

impl Shape {
    pub fn of<E: EntityTrait>() -> Self {
        let column = |column: E::Column| (column.into_iden(), column.def().get_column_type().clone());
        Self { table: E::default().table_name(), columns: E::Column::iter().map(column).collect() }
    }

    pub fn names(&self) -> impl Iterator<Item = DynIden> {
        self.columns.iter().map(|(name, _)| name.clone())
    }

    pub async fn write(
        &self,
        db: &impl Db,
        rows: Vec<Vec<Value>>,
        conflict: Option<OnConflict>,
    ) -> Result<()> {
        let length = |value: &Value| if let Value::String(Some(text)) = value { text.len() } else { 0 };
        let mut rows = rows.into_iter().map(|row| (row.iter().map(length).sum::<usize>(), row)).peekable();
        while rows.peek().is_some() {
            let (mut insert, mut count, mut bytes) =
                (Query::insert().into_table(self.table).columns(self.names()).take(), 0, 0);
            while let Some((weight, row)) =
                rows.next_if(|(weight, _)| count == 0 || (count < CHUNK && bytes + weight <= CHUNK_BYTES))
            {
                insert.values_panic(row.into_iter().map(Expr::Value));
                (count, bytes) = (count + 1, bytes + weight);
            }
            conflict.clone().map(|conflict| insert.on_conflict(conflict));
            db.execute(&insert).await?;
        }
        Ok(())
    }
}

pub(super) async fn insert<E: EntityTrait>(db: &impl Db, rows: Vec<E::Model>) -> Result<()> {
    write::<E>(db, &rows, None).await
}

/// The database gives the rows their ids.
pub(super) async fn append<E: EntityTrait>(db: &impl Db, rows: Vec<E::Model>) -> Result<()> {
    let (mut shape, mut rows) = (Shape::of::<E>(), values::<E>(&rows));
    shape.columns.remove(0);
    rows.iter_mut().for_each(|row| _ = row.remove(0));
    shape.write(db, rows, None).await
}

pub(super) async fn upsert<E: EntityTrait>(
    db: &impl Db,
    rows: Vec<E::Model>,
    changeable: &[E::Column],
) -> Result<()> {
    write::<E>(db, &rows, Some(on_key::<E>().update_columns(changeable.iter().copied()).to_owned())).await
}

/// Inserts rows, or adds them to those that are there.
pub(super) async fn accumulate<E: EntityTrait>(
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
    let mut merge = on_key::<E>();
    merge.values(sums.iter().map(|column| (*column, stored(*column).add(incoming(*column)))));
    merge.values(greatest.map(|column| (column, Func::greatest([stored(column), incoming(column)]).into())));
    write::<E>(db, &rows, Some(merge)).await
}

pub(super) async fn delete<E: EntityTrait>(db: &impl Db, id: E::Column, ids: Vec<i64>) -> Result<()> {
    for ids in ids.chunks(CHUNK) {
        db.execute(&Query::delete().from_table(E::default()).and_where(id.is_in(ids.iter().copied())).take())
            .await?;
    }
    Ok(())
}

async fn write<E: EntityTrait>(db: &impl Db, rows: &[E::Model], conflict: Option<OnConflict>) -> Result<()> {
    if rows.is_empty() { Ok(()) } else { Shape::of::<E>().write(db, values::<E>(rows), conflict).await }
}

fn values<E: EntityTrait>(rows: &[E::Model]) -> Vec<Vec<Value>> {
    rows.iter().map(|row| E::Column::iter().map(|column| row.get(column)).collect()).collect()
}

fn on_key<E: EntityTrait>() -> OnConflict {
    OnConflict::columns(E::PrimaryKey::iter().map(PrimaryKeyToColumn::into_column))
}
