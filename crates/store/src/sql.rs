//! Expressions and limits that the queries of several subjects share.

use std::time::Duration;

use onbeat_model::{JobId, name_key};
use onbeat_records::partition;
use onbeat_records::{GroupScope, Partition, Partitions};
use sea_orm::sea_query::{Expr, LikeExpr};
use sea_orm::{
    ColumnTrait, Condition, DbBackend, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select,
    Value,
};

use crate::connection::Db;

/// How many ids one statement names, or how many rows it reads.
pub const CHUNK: usize = 1000;
/// Long work gives up the writer after this time. It is well below the time by which a run is written ahead.
pub const LONGEST_TURN: Duration = Duration::from_millis(25);

/// Selects the next page of a table that may have a million rows. The driver's rows are many times
/// the size of the records made from them, so they are never all read at once.
pub(crate) fn page_after<E: EntityTrait>(
    rows: &Select<E>,
    job: E::Column,
    after: JobId,
) -> Select<E> {
    rows.clone()
        .filter(job.gt(after.0))
        .order_by_asc(job)
        .limit(CHUNK as u64)
}

/// Fills a list up to a power of four by repeating its last value. A frequent query then has few different texts,
/// which the database keeps prepared.
pub(crate) fn padded(values: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Value> {
    let mut values = Vec::from_iter(values.into_iter().map(Into::into));
    if let Some(last) = values.last().cloned() {
        let bits = values.len().next_power_of_two().ilog2();
        values.resize(1 << bits.next_multiple_of(2), last);
    }
    values
}

/// The condition that a column, which is kept in lower case, contains the text.
pub(crate) fn contains_text(column: impl ColumnTrait, text: &str) -> Expr {
    // This is longer than any name, and within SQLite's limit on patterns.
    let text: String = name_key(text).chars().take(1000).collect();
    let literal = text
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    column.like(LikeExpr::new(format!("%{literal}%")).escape('!'))
}

/// The partition of an id. The modulus is not a parameter, or PostgreSQL could not group by the
/// expression.
pub(crate) fn partition_of(id: impl ColumnTrait) -> Expr {
    sea_orm::ExprTrait::modulo(
        id.into_expr(),
        Expr::Constant((partition::COUNT as i32).into()),
    )
}

pub(crate) fn in_partitions(partitions: Partitions, id: impl ColumnTrait) -> Expr {
    sea_orm::ExprTrait::is_in(partition_of(id), partitions.iter().map(Partition::number))
}

/// Casts a number to 64 bits. Without the cast, PostgreSQL and MySQL give a sum as a decimal, and
/// PostgreSQL gives a length in 32 bits.
pub(crate) fn as_i64(db: &impl Db, number: Expr) -> Expr {
    let name = if db.get_database_backend() == DbBackend::MySql {
        "SIGNED"
    } else {
        "BIGINT"
    };
    sea_orm::ExprTrait::cast_as(number, name)
}

/// The condition that a group's id is within the scope.
pub(crate) fn in_scope(scope: &GroupScope, id: Expr) -> Condition {
    let ids = scope
        .0
        .as_ref()
        .map(|groups| groups.iter().map(|group| group.0));
    Condition::all().add_option(ids.map(|ids| sea_orm::ExprTrait::is_in(id, ids)))
}
