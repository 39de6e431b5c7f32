//! Instants are integer UTC milliseconds. A `name_key` is the name in lower case, so that uniqueness does
//! not depend on a database's collation. What no query looks at is kept as JSON.
//!
//! The engine's tables have no foreign keys: a batch holds many jobs' work, and must not fail over one.

use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::*;

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        for table in [definitions(), engine(), rollups(), vec![logs()], alarms(), accounts()].concat() {
            manager.create_table(table).await?;
        }
        for index in indexes() {
            manager.create_index(index).await?;
        }
        Ok(())
    }
}

/// What users define. Only operations write these.
fn definitions() -> Vec<TableCreateStatement> {
    vec![
        table(
            "executor_group",
            [
                pk_auto("id"),
                string("name"),
                string_uniq("name_key"),
                string("title"),
                string("token"),
                string_len_uniq("token_hash", 64),
                // The token before, while it still works.
                string_null("old_token"),
                string_len_null("old_token_hash", 64),
                big_integer_null("old_token_until"),
                text("addresses"),
                boolean("scripts"),
                boolean("tokenless"),
                integer_null("max_concurrent"),
                big_integer("revision"),
            ],
        ),
        table(
            "job",
            [
                pk_auto("id"),
                integer("group_id"),
                string("name"),
                // Null once the job is deleted, which frees its name while its runs stay.
                string_null("name_key"),
                boolean("enabled"),
                text("search_text"),
                text("spec"),
                // The values of an HTTP job's secret headers, which `spec` never holds.
                text_null("secrets"),
                integer("script_version"),
                big_integer("script_saved_at"),
                string_null("calendar_key"),
                // The channels and addresses that its alarms name, each on a line between slashes.
                text_null("receivers"),
                big_integer_null("retention"),
                big_integer_null("failure_retention"),
                big_integer("revision"),
                big_integer("since"),
                big_integer("created_at"),
                big_integer("updated_at"),
            ],
        ),
        table(
            "dependency",
            [integer("child_id"), integer("parent_id"), integer("position"), string("outcome")],
        )
        .primary_key(Index::create().col("child_id").col("parent_id"))
        .take(),
        table("script_version", [integer("job_id"), integer("version"), text("facts")])
            .primary_key(Index::create().col("job_id").col("version"))
            .take(),
        table("calendar", [string("name_key").primary_key().take(), text("rules")]),
    ]
}

/// What happens. Only the engine writes these, and the pruner deletes from them.
fn engine() -> Vec<TableCreateStatement> {
    vec![
        table("id_sequence", [integer("id").primary_key().take(), big_integer("last")]),
        table(
            "job_cursor",
            [
                integer("job_id").primary_key().take(),
                big_integer("revision"),
                big_integer_null("last_at"),
                big_integer_null("next_at"),
                big_integer_null("healthy_at"),
            ],
        ),
        table(
            "run",
            [
                big_integer("id").primary_key().take(),
                integer("job_id"),
                integer("group_id"),
                string_len("state", 16),
                big_integer("scheduled_at"),
                // The scheduled time again, set only by the schedule's own firings.
                big_integer_null("slot"),
                big_integer_null("ended_at"),
                big_integer_null("chain_id"),
                string_null("idempotency_key"),
                text("facts"),
                // Most runs have one attempt, so the first is kept here and a run is one row.
                text("first_attempt"),
            ],
        ),
        table("attempt", [big_integer("id").primary_key().take(), big_integer("run_id"), text("facts")]),
        table("arrival", [integer("child_id"), big_integer("run_id"), text("facts")])
            .primary_key(Index::create().col("child_id").col("run_id"))
            .take(),
        table("executor", [integer("group_id"), string("address"), text("facts")])
            .primary_key(Index::create().col("group_id").col("address"))
            .take(),
    ]
}

/// `position` is how many bytes of the attempt's log were stored before the chunk.
fn logs() -> TableCreateStatement {
    let numbers = ["attempt_id", "line", "next_line", "position", "run_id"].map(big_integer);
    table("log_chunk", numbers.into_iter().chain([text("text")]))
        .primary_key(Index::create().col("attempt_id").col("line"))
        .take()
}

/// Sums that the engine keeps as runs end. `since` is where a row's stretch of time begins.
fn rollups() -> Vec<TableCreateStatement> {
    vec![
        table(
            "run_total",
            [big_integer("since"), integer("group_id"), string_len("state", 16), big_integer("runs")],
        )
        .primary_key(Index::create().col("since").col("group_id").col("state"))
        .take(),
        table(
            "run_timing",
            [
                big_integer("since"),
                integer("group_id"),
                integer("measure"),
                integer("bucket"),
                big_integer("runs"),
            ],
        )
        .primary_key(Index::create().col("since").col("group_id").col("measure").col("bucket"))
        .take(),
        table(
            "job_timing",
            [
                big_integer("since"),
                integer("job_id"),
                big_integer("runs"),
                big_integer("total"),
                big_integer("longest"),
            ],
        )
        .primary_key(Index::create().col("since").col("job_id"))
        .take(),
        table("job_success", [integer("job_id").primary_key().take(), big_integer("last_at")]),
        table(
            "job_failure",
            [
                integer("job_id").primary_key().take(),
                big_integer("failures"),
                big_integer("last_run_id"),
                big_integer("last_at"),
            ],
        ),
    ]
}

/// The engine writes `alarm` and `outbox` with its results. The notifier empties the outbox into `notice`.
fn alarms() -> Vec<TableCreateStatement> {
    vec![
        table(
            "alarm",
            [
                big_integer("id").primary_key().take(),
                integer("group_id"),
                integer_null("job_id"),
                big_integer_null("ended_at"),
                text("facts"),
            ],
        ),
        table("outbox", [big_pk_auto("id"), big_integer("alarm_id")]),
        table(
            "notice",
            [
                string("receiver"),
                big_integer("alarm_id"),
                big_integer_null("due_at"),
                big_integer_null("told_at"),
                big_integer("told_count"),
                boolean("done"),
            ],
        )
        .primary_key(Index::create().col("alarm_id").col("receiver"))
        .take(),
        table("receiver", [string("name").primary_key().take(), big_integer_null("next_at"), text("facts")]),
        table("channel", [string("name_key").primary_key().take(), text("settings")]),
        table(
            "silence",
            [
                pk_auto("id"),
                integer_null("group_id"),
                integer_null("job_id"),
                big_integer("begins_at"),
                big_integer("ends_at"),
                text("note"),
                string("author"),
            ],
        ),
    ]
}

fn accounts() -> Vec<TableCreateStatement> {
    vec![
        table(
            "account",
            [
                pk_auto("id"),
                string("name"),
                string_uniq("name_key"),
                string("password_hash"),
                big_integer("epoch"),
                boolean("enabled"),
                boolean("admin"),
                text("permits"),
                big_integer("revision"),
            ],
        ),
        table(
            "api_token",
            [
                pk_auto("id"),
                integer("account_id"),
                string("name"),
                string_len_uniq("token_hash", 64),
                string("scope"),
                text("limited_to"),
                big_integer("created_at"),
                big_integer("expires_at"),
            ],
        ),
        table(
            "sign_in",
            [string_len("id_hash", 64).primary_key().take(), text("record"), big_integer("expires_at")],
        ),
        table(
            "audit",
            [
                big_pk_auto("id"),
                big_integer("at"),
                string("actor"),
                string("door"),
                string("origin"),
                string("action"),
                string("subject"),
                text("search_text"),
                integer_null("group_id"),
                integer_null("job_id"),
                text_null("before"),
                text_null("after"),
            ],
        ),
    ]
}

fn indexes() -> Vec<IndexCreateStatement> {
    let is_set = |column: &'static str| Expr::col(column).is_not_null();
    vec![
        index("job", &["group_id", "name_key"]).unique().take(),
        index("dependency", &["parent_id"]),
        index("run", &["job_id", "id"]),
        index("run", &["job_id", "slot"]).unique().take(),
        index("run", &["state", "id"]),
        index("run", &["chain_id"]).and_where(is_set("chain_id")).take(),
        index("run", &["job_id", "idempotency_key"]).and_where(is_set("idempotency_key")).take(),
        index("attempt", &["run_id"]),
        index("audit", &["job_id", "id"]),
        index("log_chunk", &["run_id"]),
        index("alarm", &["ended_at"]),
        index("alarm", &["job_id", "id"]),
        index("notice", &["due_at", "receiver"]),
    ]
}

fn table(name: &'static str, columns: impl IntoIterator<Item = ColumnDef>) -> TableCreateStatement {
    let mut table = Table::create().table(name).take();
    for column in columns {
        table.col(column);
    }
    table
}

fn index(table: &'static str, columns: &[&'static str]) -> IndexCreateStatement {
    let mut index = Index::create().name(format!("{table}_by_{}", columns.join("_and_"))).table(table).take();
    for column in columns {
        index.col(*column);
    }
    index
}
