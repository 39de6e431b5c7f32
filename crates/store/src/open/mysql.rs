//! What is particular to MySQL and MariaDB.

use sea_orm::DatabaseConnection;
use sea_orm::sqlx::mysql::{
    MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlSslMode,
};
use sea_orm::sqlx::{self, ConnectOptions, MySql};

use super::dialect::{Dialect, NamedValues};
use super::error::{OpenError, unconnected};
use super::pools::{
    FIRST_CONNECT_TIMEOUT, IDLE_BATCH_TIMEOUT, IDLE_READER_TIMEOUT, IDLE_WRITER_TIMEOUT, Purpose,
    pool_options,
};
use super::tls;
use super::url::{DatabaseUrl, Kind};

/// The largest row is a run with the results of a hundred parents.
const MIN_PACKET_BYTES: u64 = 16 << 20;

pub(super) const DIALECT: Dialect = Dialect {
    pool,
    settings: "SHOW VARIABLES WHERE Variable_name IN ('version', 'read_only', 'innodb_read_only', \
               'character_set_database', 'max_allowed_packet', 'innodb_flush_log_at_trx_commit')",
    why_unsuitable,
    durability_warning: |settings| {
        (settings.get("innodb_flush_log_at_trx_commit") != "1")
            .then_some("MySQL's innodb_flush_log_at_trx_commit is not 1")
    },
    tables: "SELECT CAST(table_name AS CHAR), '' FROM information_schema.tables \
             WHERE table_schema = DATABASE() AND table_comment <> 'onbeat'",
    // Named locks belong to the whole server, and a name has at most 64 characters.
    lock: "SELECT GET_LOCK(CONCAT('onbeat ', LEFT(DATABASE(), 50)), 600)",
    // The numbers are those of a lock timeout and a deadlock.
    is_lock_conflict: |error| {
        error
            .try_downcast_ref::<MySqlDatabaseError>()
            .is_some_and(|error| matches!(error.number(), 1205 | 1213))
    },
};

fn why_unsuitable(settings: &NamedValues) -> Option<String> {
    let version = settings.get("version");
    let characters = settings.get("character_set_database");
    let release: Vec<u32> = version
        .split(['.', '-'])
        .map_while(|number| number.parse().ok())
        .collect();
    // These versions are needed for `SKIP LOCKED`, and for a collation that heeds final spaces.
    let oldest: &[u32] = if version.contains("MariaDB") {
        &[10, 6]
    } else {
        &[8, 0, 17]
    };
    if release.as_slice() < oldest {
        Some(format!(
            "its version is {version}. Use MySQL 8.0.17 or MariaDB 10.6, or a later one."
        ))
    } else if settings.get("read_only") != "OFF" || settings.get("innodb_read_only") == "ON" {
        Some("it is read-only, as a replica is. Give the URL of the primary.".to_owned())
    } else if characters != "utf8mb4" {
        Some(format!(
            "its character set is {characters}. Change that with ALTER DATABASE … CHARACTER SET utf8mb4."
        ))
    } else if settings
        .get("max_allowed_packet")
        .parse()
        .is_ok_and(|bytes: u64| bytes < MIN_PACKET_BYTES)
    {
        Some("its max_allowed_packet is too small. Set that to 16M or more.".to_owned())
    } else {
        None
    }
}

pub(super) fn options(url: &DatabaseUrl) -> Result<MySqlConnectOptions, sqlx::Error> {
    Ok(MySqlConnectOptions::from_url(&url.url)?
        .disable_statement_logging()
        .statement_cache_capacity(64))
}

/// Opens one connection to another program's database, whose times are read in the database server's own zone.
///
/// That database may be as old as MySQL 5.7. If TLS is only preferred and its handshake fails, the connection goes
/// without, and `remarks` is told so.
pub async fn connect(
    url: &DatabaseUrl,
    remarks: &mut Vec<String>,
) -> Result<MySqlConnection, OpenError> {
    if url.kind != Kind::MySql {
        let reason = "only MySQL and MariaDB can be read. Give a mysql:// URL.".to_owned();
        return Err(OpenError::Unsuitable {
            place: url.to_string(),
            reason,
        });
    }
    let connecting = async {
        let options = options(url)?.timezone(None);
        let may_go_without_tls = matches!(options.get_ssl_mode(), MySqlSslMode::Preferred);
        match options.connect().await {
            Err(error) if may_go_without_tls && tls::may_be_failed_handshake(&error) => {
                remarks.push(
                    "The database's TLS is too old to be used, so it was read without encryption. \
                     With sslmode=require in its URL, it would have been refused."
                        .to_owned(),
                );
                options.ssl_mode(MySqlSslMode::Disabled).connect().await
            }
            outcome => outcome,
        }
    };
    tokio::time::timeout(FIRST_CONNECT_TIMEOUT, connecting)
        .await
        .unwrap_or_else(|elapsed| Err(sqlx::Error::Io(elapsed.into())))
        .map_err(|error| OpenError::broken(url, unconnected(error)))
}

fn pool(url: &DatabaseUrl, purpose: Purpose) -> Result<DatabaseConnection, sqlx::Error> {
    // MySQL has no timeout for idle transactions alone, so a writer's connection is closed whenever it is idle.
    let (isolation, idle_timeout) = match purpose {
        Purpose::Reading | Purpose::EngineReading => ("REPEATABLE READ", IDLE_READER_TIMEOUT),
        Purpose::Writing => ("READ COMMITTED", IDLE_WRITER_TIMEOUT),
        Purpose::EngineWriting => ("READ COMMITTED", IDLE_BATCH_TIMEOUT),
        Purpose::Migrating => ("READ COMMITTED", IDLE_READER_TIMEOUT),
    };
    let set_up = format!(
        "SET SESSION TRANSACTION ISOLATION LEVEL {isolation}; \
         SET autocommit = 1, sql_safe_updates = 0, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
         wait_timeout = {idle_timeout}, net_read_timeout = {idle_timeout}, net_write_timeout = {idle_timeout}, \
         innodb_lock_wait_timeout = {}",
        purpose.statement_timeout().as_secs(),
        idle_timeout = idle_timeout.as_millis().div_ceil(1000),
    );
    // MariaDB 12 gives `read_only` as a word, and the others as a number.
    let check = "ROLLBACK; SELECT 1 FROM DUAL \
        WHERE CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF') OR @@innodb_read_only";
    // The pool closes an idle connection first, or the database would log each as aborted.
    Ok(pool_options::<MySql>(url, purpose, set_up, check)
        .idle_timeout(idle_timeout / 3)
        .connect_lazy_with(options(url)?)
        .into())
}
