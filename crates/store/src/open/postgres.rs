//! What is particular to PostgreSQL.

use sea_orm::DatabaseConnection;
use sea_orm::sqlx::postgres::PgConnectOptions;
use sea_orm::sqlx::{self, ConnectOptions, Postgres};

use super::dialect::{Dialect, NamedValues};
use super::pools::{
    IDLE_BATCH_TIMEOUT, IDLE_READER_TIMEOUT, IDLE_WRITER_TIMEOUT, Purpose, pool_options,
};
use super::url::DatabaseUrl;

pub(super) const DIALECT: Dialect = Dialect {
    pool,
    settings: "SELECT name, setting FROM pg_settings",
    why_unsuitable,
    durability_warning: |settings| {
        (settings.get("synchronous_commit") == "off")
            .then_some("PostgreSQL's synchronous_commit is off")
    },
    tables: "SELECT tablename::text, '' FROM pg_tables WHERE schemaname = current_schema()",
    // The number spells "onbeat".
    lock: "SELECT pg_advisory_lock(122519887634804)",
    // The codes are those of a statement timeout, a lock timeout and a deadlock.
    is_lock_conflict: |error| matches!(error.code().as_deref(), Some("57014" | "55P03" | "40P01")),
};

fn why_unsuitable(settings: &NamedValues) -> Option<String> {
    match (
        settings.get("transaction_read_only"),
        settings.get("server_encoding"),
    ) {
        ("on", _) => {
            Some("it is read-only, as a replica is. Give the URL of the primary.".to_owned())
        }
        (_, "UTF8") => None,
        (_, other) => Some(format!(
            "its character set is {other}. Create one with ENCODING 'UTF8'."
        )),
    }
}

pub(super) fn options(url: &DatabaseUrl) -> Result<PgConnectOptions, sqlx::Error> {
    let options = PgConnectOptions::from_url(&url.url)?
        .disable_statement_logging()
        // PgBouncer refuses this parameter, and from PostgreSQL 12 on its default loses no digit either.
        .extra_float_digits(None)
        .statement_cache_capacity(64);
    Ok(if options.get_application_name().is_none() {
        options.application_name("onbeat")
    } else {
        options
    })
}

fn pool(url: &DatabaseUrl, purpose: Purpose) -> Result<DatabaseConnection, sqlx::Error> {
    let (isolation, idle_timeout) = match purpose {
        Purpose::Reading | Purpose::EngineReading => ("repeatable read", IDLE_READER_TIMEOUT),
        Purpose::Writing => ("read committed", IDLE_WRITER_TIMEOUT),
        Purpose::EngineWriting => ("read committed", IDLE_BATCH_TIMEOUT),
        Purpose::Migrating => ("read committed", IDLE_READER_TIMEOUT),
    };
    // A plan that was made for a small table would stay in use while one edit adds thousands of rows, and compare each
    // of them with every value of a list. A batch mostly inserts, where planning anew would only cost time.
    let plans = match purpose {
        Purpose::Writing | Purpose::EngineReading => "force_custom_plan",
        Purpose::Reading | Purpose::EngineWriting | Purpose::Migrating => "auto",
    };
    // The timeout of statements covers waits for locks, and a client that freezes half way through sending one.
    // Compiling a query takes longer than any of these takes to run.
    let set_up = format!(
        "SET default_transaction_isolation = '{isolation}'; SET idle_in_transaction_session_timeout = {}; \
         SET statement_timeout = {}; SET client_min_messages = error; SET plan_cache_mode = {plans}; SET jit = off",
        idle_timeout.as_millis(),
        purpose.statement_timeout().as_millis(),
    );
    // A `ROLLBACK` by itself would put a warning into the database's log.
    let check = "BEGIN; ROLLBACK; SELECT 1 WHERE current_setting('transaction_read_only') = 'on'";
    Ok(pool_options::<Postgres>(url, purpose, set_up, check)
        .connect_lazy_with(options(url)?)
        .into())
}
