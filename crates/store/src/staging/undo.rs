//! The undo tables, and the triggers and views that go with them.
//!
//! An undo table has its table's columns and key, and one more column, `existed`. It holds each row that the open edit
//! has touched, as it was before the edit. All SQL is made from the schema as it is in the file, so that a later
//! release can undo an edit before it migrates.

use std::time::Instant;

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DbBackend, DbErr, FromQueryResult, SqliteTransactionMode,
    Statement, TransactionOptions, TransactionTrait,
};

use crate::disk::Disk;
use crate::sql::LONGEST_TURN;

/// The tables in which a staged edit may insert, change and delete rows.
const CHANGEABLE: [&str; 18] = [
    "account",
    "calendar",
    "channel",
    "dependency",
    "earlier_task",
    "edit",
    "edit_lock",
    "executor_group",
    "former_retention",
    "imported",
    "job",
    "job_failure",
    "job_success",
    "job_timing",
    "receiver",
    "run_total",
    "script_version",
    "sign_in_rules",
];
/// In these it may only insert. Their views then need no `UNION`, with which queries could not keep to their indexes.
const APPEND_ONLY: [&str; 3] = ["audit", "outbox", "run"];

/// The table `undo` has one row, the mark, while an edit is open.
pub(super) const MARK_OPEN: &str = "INSERT INTO undo VALUES (1)";
pub(super) const MARK_CLOSED: &str = "DELETE FROM undo";
const IS_OPEN: &str = "EXISTS (SELECT 1 FROM undo)";
const ROWS_PER_STATEMENT: usize = 100;

type DbResult<T> = Result<T, DbErr>;

#[derive(Debug)]
pub(crate) struct UndoTables {
    /// The tables that have an undo table.
    tracked: Vec<Table>,
    /// The names of the tables that a staged edit may not write to.
    others: Vec<String>,
}

#[derive(Debug)]
struct Table {
    name: String,
    columns: Vec<Column>,
}

#[derive(Debug, FromQueryResult)]
struct Column {
    name: String,
    kind: String,
    /// The column's place in the key, from 1. It is zero for the other columns.
    pk: i32,
}

impl UndoTables {
    /// Creates those that are missing.
    pub async fn create(db: &DatabaseConnection) -> DbResult<()> {
        let mut sql = "CREATE TABLE IF NOT EXISTS undo (is_open integer);".to_owned();
        for name in CHANGEABLE.into_iter().chain(APPEND_ONLY) {
            sql += &Table::read(db, name).await?.undo_table();
        }
        execute_together(db, &sql).await
    }

    pub async fn read(db: &DatabaseConnection) -> DbResult<Self> {
        let query =
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'";
        let names = rows(db, query).await?;
        let names = names.iter().map(|row| row.try_get_by_index(0));
        let names = names.collect::<DbResult<Vec<String>>>()?;
        let mut tracked = Vec::new();
        let mut others = Vec::new();
        for name in names.iter().filter(|name| !name.starts_with("undo")) {
            if names.contains(&format!("undo_{name}")) {
                tracked.push(Table::read(db, name).await?);
            } else {
                others.push(name.clone());
            }
        }
        Ok(Self { tracked, others })
    }

    /// A migration may change the tables whose columns these repeat. They must have been settled.
    pub async fn remove(self, db: &DatabaseConnection) -> DbResult<()> {
        let drop = |table: &Table| format!("DROP TABLE undo_{};", table.name);
        execute_together(db, &String::from_iter(self.tracked.iter().map(drop))).await
    }

    /// Empties the undo tables, a piece at a time. If the edit is still marked as open, their rows are put back first.
    pub async fn settle(&self, writer: &DatabaseConnection, disk: &Disk) -> DbResult<()> {
        let mut remaining = self.tracked.as_slice();
        while !remaining.is_empty() {
            disk.make_room();
            let options = TransactionOptions {
                sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
                ..Default::default()
            };
            let db = writer.begin_with_options(options).await?;
            let is_open = !rows(&db, "SELECT 1 FROM undo").await?.is_empty();
            let began = Instant::now();
            while let [table, rest @ ..] = remaining
                && began.elapsed() < LONGEST_TURN
            {
                if !table.settle_some(&db, is_open).await? {
                    remaining = rest;
                }
            }
            if is_open && remaining.is_empty() {
                db.execute_unprepared(MARK_CLOSED).await?;
            }
            db.commit().await?;
        }
        Ok(())
    }

    /// The statements that prepare an edit's connection. A write that could not be undone fails there.
    pub(super) fn triggers(&self) -> String {
        let mut sql = String::new();
        for table in &self.tracked {
            let Table { name, .. } = table;
            sql += &trigger(name, "INSERT", &table.note_insertion());
            for event in ["UPDATE", "DELETE"] {
                sql += &if table.is_append_only() {
                    refusal(name, event)
                } else {
                    trigger(name, event, &table.note_old_row())
                };
            }
        }
        for name in &self.others {
            sql.extend(["INSERT", "UPDATE", "DELETE"].map(|event| refusal(name, event)));
        }
        sql
    }

    /// The statements that prepare a reader's connection. SQLite looks for a name among the temporary views first.
    pub(super) fn views(&self) -> String {
        self.tracked.iter().map(Table::view).collect()
    }
}

impl Table {
    async fn read(db: &DatabaseConnection, name: &str) -> DbResult<Self> {
        let query = "SELECT name, type AS kind, pk FROM pragma_table_info(?) ORDER BY cid";
        let query = Statement::from_sql_and_values(DbBackend::Sqlite, query, [name.into()]);
        Ok(Self {
            name: name.to_owned(),
            columns: Column::find_by_statement(query).all(db).await?,
        })
    }

    fn is_append_only(&self) -> bool {
        APPEND_ONLY.contains(&self.name.as_str())
    }

    /// The columns have the same types, or SQLite would not take a query's conditions into both halves of a view.
    fn undo_table(&self) -> String {
        let define = |column: &Column| format!(r#""{}" {}"#, column.name, column.kind);
        let columns = Vec::from_iter(self.columns.iter().map(define)).join(", ");
        format!(
            "CREATE TABLE IF NOT EXISTS undo_{} ({columns}, existed boolean, PRIMARY KEY ({}));",
            self.name,
            self.key("")
        )
    }

    fn note_insertion(&self) -> String {
        format!(
            "INSERT INTO undo_{} ({}, existed) SELECT {}, FALSE WHERE NOT {}",
            self.name,
            self.key(""),
            self.key("NEW."),
            self.is_noted("NEW.")
        )
    }

    /// `OR IGNORE` would not do, since a trigger takes the conflict clause of the statement that fires it.
    fn note_old_row(&self) -> String {
        format!(
            "INSERT INTO undo_{} SELECT {}, TRUE WHERE NOT {}",
            self.name,
            self.all("OLD."),
            self.is_noted("OLD.")
        )
    }

    fn view(&self) -> String {
        let name = &self.name;
        let columns = self.all("");
        let is_touched = format!("{IS_OPEN} AND {}", self.is_noted("present."));
        let mut rows =
            format!("SELECT {columns} FROM main.{name} AS present WHERE NOT ({is_touched})");
        if !self.is_append_only() {
            rows += &format!(
                " UNION ALL SELECT {columns} FROM undo_{name} WHERE existed AND {IS_OPEN}"
            );
        }
        format!("CREATE TEMP VIEW {name} AS {rows};")
    }

    /// Says whether there were any rows. A row that `OR REPLACE` removes for its name is one that the edit has touched,
    /// so it is put back too.
    async fn settle_some(&self, db: &impl ConnectionTrait, is_open: bool) -> DbResult<bool> {
        let name = &self.name;
        let first =
            format!("SELECT rowid FROM undo_{name} ORDER BY rowid LIMIT {ROWS_PER_STATEMENT}");
        let some = format!("FROM undo_{name} WHERE rowid IN ({first})");
        if is_open {
            let key = self.key("");
            let columns = self.all("");
            let put_back = format!(
                "DELETE FROM {name} WHERE ({key}) IN (SELECT {key} {some} AND NOT existed);
                 INSERT OR REPLACE INTO {name} SELECT {columns} {some} AND existed"
            );
            db.execute_unprepared(&put_back).await?;
        }
        let deleted = db.execute_unprepared(&format!("DELETE {some}")).await?;
        Ok(deleted.rows_affected() > 0)
    }

    /// The condition that the undo table has the key of the row whose columns are named with `prefix`.
    fn is_noted(&self, prefix: &str) -> String {
        format!(
            "EXISTS (SELECT 1 FROM undo_{} AS noted WHERE ({}) = ({}))",
            self.name,
            self.key("noted."),
            self.key(prefix)
        )
    }

    fn all(&self, prefix: &str) -> String {
        list(self.columns.iter().collect(), prefix)
    }

    fn key(&self, prefix: &str) -> String {
        let mut key = Vec::from_iter(self.columns.iter().filter(|column| column.pk > 0));
        key.sort_by_key(|column| column.pk);
        list(key, prefix)
    }
}

fn list(columns: Vec<&Column>, prefix: &str) -> String {
    let quote = |column: &Column| format!(r#"{prefix}"{}""#, column.name);
    Vec::from_iter(columns.into_iter().map(quote)).join(", ")
}

fn trigger(table: &str, event: &str, statement: &str) -> String {
    format!(
        r#"CREATE TEMP TRIGGER "{event} {table}" AFTER {event} ON main."{table}" BEGIN {statement}; END;"#
    )
}

fn refusal(table: &str, event: &str) -> String {
    let raise = format!("SELECT RAISE(FAIL, 'a staged edit cannot undo {event} on this table')");
    trigger(table, event, &raise)
}

async fn rows(db: &impl ConnectionTrait, query: &str) -> DbResult<Vec<sea_orm::QueryResult>> {
    db.query_all_raw(Statement::from_string(DbBackend::Sqlite, query))
        .await
}

async fn execute_together(db: &DatabaseConnection, statements: &str) -> DbResult<()> {
    let db = db.begin().await?;
    db.execute_unprepared(statements).await?;
    db.commit().await
}
