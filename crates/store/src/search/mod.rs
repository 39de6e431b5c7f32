//! Finds a text in runs and in their logs.
//!
//! No index can lead to any part of any text, so a search reads through history, from the newest run back. It goes in
//! *steps* of a few short statements, and holds no connection and no snapshot between them. The database only leaves
//! out the rows that cannot match. [`Needle`] decides what does, so all databases agree.

mod item_pages;
mod logs;
mod needle;
mod runs;

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};

pub use self::logs::{LineMatch, LogSearch, RunHead};
pub use self::needle::Needle;
pub use self::runs::RunSearch;
use crate::tables::{attempt, run};

/// The condition that a subquery finds a row. PostgreSQL may answer an `EXISTS` by reading the subquery's whole table,
/// but looks this form up for each row of the outer query.
pub(crate) fn has_row<E: EntityTrait>(rows: Select<E>) -> Expr {
    let one = rows.select_only().expr(Expr::Constant(1.into())).limit(1);
    Expr::from(one.into_query()).is_not_null()
}

/// Selects the rows whose `run_id` is that of the outer query's run.
fn of_the_run<E: EntityTrait>(run_id: E::Column) -> Select<E> {
    E::find().filter(run_id.into_expr().equals((run::Entity, run::Column::Id)))
}

fn further_attempts() -> Select<attempt::Entity> {
    of_the_run(attempt::Column::RunId)
}

fn fans_out() -> Expr {
    ColumnTrait::like(&run::Column::Facts, r#"%"fan_out":%"#)
}
