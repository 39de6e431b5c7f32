//! Format 2 gives tables and columns plain names, and records the format where every edit checks it. It also keeps what
//! has to outlast an edit, a move or a purge: earlier tasks, a former group's retention, and idempotency keys.
//! Each cursor gets the zone offset of its next time, each total how long its runs were open, and holds get a table.
//! So do timers, the items of fan-outs, secrets and the state of encryption.
//!
//! A server of format 1 checks no format once it runs. It is barred by the renaming itself: it can no longer find the
//! table in which it renews its lease, nor the one that it locks to edit or to join.
//!
//! Indexes keep their names, because SQLite could rename one only by building it anew.

use crate::dialect::IndexKind;
use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::{
    big_integer, big_integer_null, boolean, boolean_null, integer, integer_null, pk_auto, string,
    string_len, string_null, text, text_null,
};
use sea_orm_migration::sea_orm::DbBackend;

use crate::bar::bar_older_servers;
use crate::dialect::{self, Dialect, table};

/// The names that tables have only while a new database is being created, or in format 1.
pub const FORMER_TABLES: [&str; 5] = ["turn", "letter", "seat", "seat_counter", "server"];
const NEW_TABLES: [&str; 5] = [
    "edit_lock",
    "partition_message",
    "group_permit",
    "permit_counter",
    "cluster_member",
];

/// Each entry is a table, a column's old name and its new name.
const COLUMNS: [(&str, &str, &str); 7] = [
    ("job", "former", "earlier_schedules"),
    ("account", "permits", "grants"),
    ("run", "era", "segment"),
    ("run_total", "lane", "writer_partition"),
    ("run_timing", "lane", "writer_partition"),
    ("group_permit", "ticket", "position"),
    ("permit_counter", "last_ticket", "last_position"),
];

/// The tables that keep their names, but are changed.
const CHANGED_TABLES: [&str; 8] = [
    "job_partition",
    "executor_group",
    "job",
    "job_cursor",
    "account",
    "run",
    "run_total",
    "run_timing",
];

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        if manager.has_table("turn").await? {
            rename_tables(manager).await?;
        }
        add_column(manager, "edit_lock", integer("format").default(1).take()).await?;
        add_column(
            manager,
            "cluster_member",
            boolean("barred").default(false).take(),
        )
        .await?;
        bar_older_servers(manager.get_connection(), 2).await?;
        add_column(manager, "job_cursor", integer_null("zone_offset")).await?;
        for (table, old, new) in COLUMNS {
            if manager.has_column(table, old).await? {
                manager
                    .alter_table(Table::alter().table(table).rename_column(old, new).take())
                    .await?;
            }
        }

        let is_mysql = manager.get_database_backend() == DbBackend::MySql;
        // `tags` and `secret_names` serve searches. Each name in them is in lower case, and between commas.
        for (table, name) in [
            ("job", "facts"),
            ("job", "tags"),
            ("job", "secret_names"),
            ("executor_group", "facts"),
        ] {
            let mut column = text_null(name);
            if is_mysql {
                column.custom("longtext");
            }
            add_column(manager, table, column).await?;
        }
        if is_mysql {
            // An encrypted token is longer than the 255 characters that only MySQL enforces.
            let widen =
                "ALTER TABLE executor_group MODIFY token text NOT NULL, MODIFY old_token text";
            manager.get_connection().execute_unprepared(widen).await?;
        }
        add_column(
            manager,
            "group_permit",
            integer("priority").default(1).take(),
        )
        .await?;
        add_column(manager, "job", boolean_null("applied_enabled")).await?;
        // Format 1 did not note how long its runs were open, so they are given a day.
        let longest_open = big_integer("longest_open").default(86_400_000).take();
        add_column(manager, "run_total", longest_open).await?;
        let dialect = Dialect::of(manager).await?;
        for table in added_tables() {
            dialect.create_table(table).await?;
        }
        crate::company_sign_in::up(manager).await?;
        // This index begins with the state, so that no planner takes it for a search by key.
        dialect
            .create_index(
                "keyed_work",
                &["state", "owner", "position", "work_key"],
                IndexKind::Plain,
            )
            .await?;
        dialect
            .create_index(
                "keyed_work",
                &["attempt_id"],
                IndexKind::Partial("attempt_id IS NOT NULL"),
            )
            .await?;
        Ok(())
    }
}

fn added_tables() -> [dialect::Table; 8] {
    [
        table(
            "group_secret",
            [
                integer("group_id"),
                string("name_key"),
                string("name"),
                text("value"),
                big_integer("updated_at"),
                text("updated_by"),
            ],
        )
        .keyed_by(&["group_id", "name_key"]),
        // It has one row once a key is in use. Until that is complete, values may be plain, or sealed with the old key.
        table(
            "encryption",
            [
                integer("id"),
                string("key_id"),
                string_null("old_key_id"),
                boolean("is_complete"),
            ],
        )
        .keyed_by(&["id"]),
        // Timers and items. The owner is a timer's job or an item's run, and no run's id is as low as a job's.
        table(
            "keyed_work",
            [
                big_integer("owner"),
                string_len("work_key", 256),
                string_len("state", 16),
                big_integer("position"),
                // The last attempt that was sent of an item which has not succeeded. Lines of its log may still come.
                big_integer_null("attempt_id"),
                text_null("params"),
                text_null("facts"),
            ],
        )
        .keyed_by(&["owner", "work_key"]),
        // A job has a row from its first timer on.
        table(
            "timer_tally",
            [
                integer("job_id"),
                big_integer("pending"),
                integer("largest"),
            ],
        )
        .keyed_by(&["job_id"]),
        // The tasks and parameters that edits have replaced.
        table(
            "earlier_task",
            [
                integer("job_id"),
                integer("version"),
                text("spec"),
                integer("script_version"),
                big_integer("script_saved_at"),
            ],
        )
        .keyed_by(&["job_id", "version"]),
        // The retention that a job had when it left a group, which its runs there keep.
        table(
            "former_retention",
            [
                integer("job_id"),
                integer("group_id"),
                big_integer_null("retention"),
                big_integer_null("failure_retention"),
            ],
        )
        .keyed_by(&["job_id", "group_id"]),
        // `ends_at` is null while only a release can end the hold.
        table(
            "job_hold",
            [pk_auto("id"), big_integer_null("ends_at"), text("facts")],
        ),
        // The idempotency keys of runs that were removed before their retention was over.
        table(
            "spent_key",
            [
                integer("job_id"),
                string("idempotency_key"),
                big_integer("ended_at"),
                boolean("failed"),
            ],
        )
        .keyed_by(&["job_id", "idempotency_key"]),
    ]
}

/// Older servers stop working once this has succeeded, so it first makes sure that no later step has to wait. A
/// frozen server or a backup may hold a lock on a table for long. Then this gives up within a second, having changed
/// nothing, and the older servers carry on until it is tried again.
async fn rename_tables(manager: &SchemaManager<'_>) -> Result<(), DbErr> {
    let db = manager.get_connection();
    let renames = FORMER_TABLES.into_iter().zip(NEW_TABLES);
    match manager.get_database_backend() {
        DbBackend::MySql => {
            // One statement is atomic. Renaming a table there and back only takes its lock.
            let there_and_back = CHANGED_TABLES.map(|table| {
                format!("`{table}` TO `onbeat_renaming`, `onbeat_renaming` TO `{table}`")
            });
            let renames = renames.map(|(old, new)| format!("`{old}` TO `{new}`"));
            let all: Vec<_> = renames.chain(there_and_back).collect();
            db.execute_unprepared("SET SESSION lock_wait_timeout = 1")
                .await?;
            db.execute_unprepared(&format!("RENAME TABLE {}", all.join(", ")))
                .await?;
            return Ok(());
        }
        DbBackend::Postgres => {
            // Edits begin with `turn` and batches with `job_partition`, so with those two locked the other tables
            // soon come free. `server` is last, so that leases are renewed meanwhile.
            let [edit_lock, others @ ..] = FORMER_TABLES;
            let tables = [&[edit_lock][..], &CHANGED_TABLES, &others]
                .concat()
                .join(", ");
            let lock = format!(
                "SET LOCAL statement_timeout = 700; LOCK TABLE {tables}; SET LOCAL statement_timeout = 0"
            );
            db.execute_unprepared(&lock).await?;
        }
        _ => {}
    }
    for (old, new) in renames {
        manager
            .rename_table(Table::rename().table(old, new).take())
            .await?;
    }
    Ok(())
}

pub(crate) async fn add_column(
    manager: &SchemaManager<'_>,
    table: &'static str,
    column: ColumnDef,
) -> Result<(), DbErr> {
    if manager.has_column(table, column.get_column_name()).await? {
        return Ok(());
    }
    manager
        .alter_table(Table::alter().table(table).add_column(column).take())
        .await
}
