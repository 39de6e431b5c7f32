//! The columns that are sealed, and sealing them anew with another key.

use sea_orm::sea_query::{Expr, ExprTrait, Order, Query};
use sea_orm::{DbErr, QueryResult, Value};

use super::cipher::is_sealed_with;
use crate::connection::Db;
use crate::error::Result;

/// A transaction takes this many rows, so that it keeps no edit waiting for long.
const ROWS_PER_PAGE: u64 = 200;

pub(super) struct SealedColumn {
    table: &'static str,
    /// The table's primary key. Its columns are `integer`s or texts.
    key: &'static [&'static str],
    column: &'static str,
}

const fn sealed(
    table: &'static str,
    key: &'static [&'static str],
    column: &'static str,
) -> SealedColumn {
    SealedColumn { table, key, column }
}

pub(super) const SEALED: &[SealedColumn] = &[
    sealed("account", &["id"], "refresh_token"),
    sealed("account", &["id"], "totp_seed"),
    sealed("channel", &["name_key"], "settings"),
    sealed("cluster_member", &["id"], "contact"),
    sealed("executor", &["group_id", "address"], "facts"),
    sealed("executor_group", &["id"], "addresses"),
    sealed("executor_group", &["id"], "old_token"),
    sealed("executor_group", &["id"], "token"),
    sealed("group_secret", &["group_id", "name_key"], "value"),
    sealed("job", &["id"], "secrets"),
];

impl SealedColumn {
    /// Seals the page of rows after the key `after` with the key in use, whose id is `key_id`. Gives the key of the page's
    /// last row, if it has any. A value that cannot be opened is left as it is, and is reported when it is read.
    pub async fn reseal_page(
        &self,
        db: &impl Db,
        key_id: &str,
        after: Option<Vec<Value>>,
    ) -> Result<Option<Vec<Value>>> {
        let Self { table, key, column } = *self;
        let key_columns = || Expr::tuple(key.iter().map(|name| Expr::col(*name)));
        let values = |values: Vec<Value>| Expr::tuple(values.into_iter().map(Expr::value));
        let page = Query::select()
            .columns(key.iter().copied())
            .column(column)
            .from(table)
            .and_where(Expr::col(column).is_not_null())
            .and_where_option(after.map(|after| key_columns().gt(values(after))))
            .order_by_columns(key.iter().map(|name| (*name, Order::Asc)))
            .limit(ROWS_PER_PAGE)
            .take();
        let mut last = None;
        for row in db.query_all(&page).await? {
            let row_key = (0..key.len()).map(|index| key_value(&row, index));
            let row_key: Vec<_> = row_key.collect::<std::result::Result<_, _>>()?;
            let stored: String = row.try_get_by_index(key.len())?;
            if !is_sealed_with(key_id, &stored)
                && let Ok(text) = db.cipher().open(column, &stored)
            {
                // An engine writes its executors without the edit lock, so the value may have changed since.
                let update = Query::update()
                    .table(table)
                    .value(column, db.cipher().seal(&text))
                    .and_where(key_columns().eq(values(row_key.clone())))
                    .and_where(Expr::col(column).eq(&stored))
                    .to_owned();
                db.execute(&update).await?;
            }
            last = Some(row_key);
        }
        Ok(last)
    }
}

fn key_value(row: &QueryResult, index: usize) -> std::result::Result<Value, DbErr> {
    let number = row.try_get_by_index::<i32>(index).map(Value::from);
    number.or_else(|_| row.try_get_by_index::<String>(index).map(Value::from))
}
