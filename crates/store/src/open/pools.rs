//! The pools of connections to PostgreSQL or MySQL, and their timeouts.

use std::io;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use onbeat_records::LEASE_DURATION;
use sea_orm::sqlx::pool::PoolOptions;
use sea_orm::sqlx::{self, Executor};
use tokio::time::timeout;

use super::url::DatabaseUrl;

/// The database ends a writing transaction that is idle for this long, which frees a frozen server's locks.
pub(super) const IDLE_WRITER_TIMEOUT: Duration = Duration::from_secs(3);
/// For a batch it is as long as a lease, so that a frozen server's locks on its partitions go when they do.
pub(super) const IDLE_BATCH_TIMEOUT: Duration = LEASE_DURATION;
/// Other transactions hold up no batch, and may be idle for this long.
pub(super) const IDLE_READER_TIMEOUT: Duration = Duration::from_secs(60);
pub(super) const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// The timeout for a statement that asks the database for nothing. A connection that has lain idle for as long is
/// pinged before it is used.
const PING_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) const USUAL_CONNECTIONS: u32 = 20;
/// With this many each, three servers fit into PgBouncer's default pool of 20.
pub(super) const MIN_CONNECTIONS: u32 = 6;
pub(super) const MAX_CONNECTIONS: u32 = 200;
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// What a pool is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Reading,
    Writing,
    /// Batches and leases.
    EngineWriting,
    EngineReading,
    /// One connection, which holds the migration lock and may take its time.
    Migrating,
}

impl Purpose {
    /// The pool's share of the `total` that a server may open, which is at least [`MIN_CONNECTIONS`].
    pub fn connections(self, total: u32) -> u32 {
        let share = |usual: u32| usual * total / USUAL_CONNECTIONS;
        match self {
            Self::Reading => share(8),
            Self::Writing => share(6),
            Self::EngineWriting => share(3).max(2),
            Self::EngineReading => share(3).max(1),
            Self::Migrating => 1,
        }
    }

    /// How long the database lets a statement take, with its waits for locks. The engine meets only the locks of a
    /// frozen server.
    pub fn statement_timeout(self) -> Duration {
        match self {
            Self::EngineWriting => IDLE_WRITER_TIMEOUT + Duration::from_secs(1),
            Self::EngineReading => Duration::from_secs(8),
            Self::Reading | Self::Writing => Duration::from_secs(20),
            Self::Migrating => Duration::from_secs(600),
        }
    }

    /// How long this server waits for a statement's reply, before it takes the connection for dead.
    pub fn reply_timeout(self) -> Duration {
        self.statement_timeout() + PING_TIMEOUT
    }
}

/// `set_up` is run on each new connection. `check` ends any transaction, and gives a row if the database is
/// read-only. It is run on each connection that is new, comes back to the pool, or has lain idle.
///
/// After a failover the former primary may stay up as a replica. Connections to it are dropped and not taken, those for
/// reading too, so the pools find the new primary as soon as the address leads there.
pub(super) fn pool_options<D>(
    url: &DatabaseUrl,
    purpose: Purpose,
    set_up: String,
    check: &'static str,
) -> PoolOptions<D>
where
    D: sqlx::Database,
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
{
    PoolOptions::<D>::new()
        .max_connections(url.connections_for(purpose))
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .max_lifetime(None)
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            let set_up = sqlx::AssertSqlSafe(set_up.clone());
            Box::pin(async move {
                connection.execute(set_up).await?;
                is_usable(purpose, connection.fetch_all(check)).await?;
                Ok(())
            })
        })
        .before_acquire(move |connection, about| {
            let is_fresh = about.idle_for < PING_TIMEOUT;
            Box::pin(async move {
                if is_fresh {
                    Ok(true)
                } else {
                    is_usable(purpose, connection.fetch_all(check)).await
                }
            })
        })
        // Unchecked, a silent connection would keep its place in the pool for ever, and one whose
        // `BEGIN` was abandoned half way would take later statements into a transaction that nobody commits.
        .after_release(move |connection, _| {
            Box::pin(is_usable(purpose, connection.fetch_all(check)))
        })
}

/// An unusable connection is given as an error, which makes the pool drop it without closing it politely. That could
/// hang too.
async fn is_usable<Row>(
    purpose: Purpose,
    check: impl Future<Output = Result<Vec<Row>, sqlx::Error>>,
) -> Result<bool, sqlx::Error> {
    let rows = timeout(PING_TIMEOUT, check)
        .await
        .map_err(|elapsed| sqlx::Error::Io(elapsed.into()))??;
    // A start on a read-only database is refused with a message of its own.
    if rows.is_empty() || purpose == Purpose::Migrating {
        return Ok(true);
    }
    warn_of_read_only();
    Err(sqlx::Error::Io(io::ErrorKind::ReadOnlyFilesystem.into()))
}

fn warn_of_read_only() {
    static WARNED_AT: Mutex<Option<Instant>> = Mutex::new(None);
    let mut warned_at = WARNED_AT.lock().unwrap_or_else(PoisonError::into_inner);
    if warned_at.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
        *warned_at = Some(Instant::now());
        tracing::error!(
            "the database is read-only, as after a failover, so its connections are dropped; scheduling goes on once its address leads to a writable one"
        );
    }
}
