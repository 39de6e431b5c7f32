//! Renews the lease, keeps the clock with the database's, and acts when the lease lapses.

use std::sync::Arc;
use std::time::Duration;

use onbeat_engine::Engine;
use onbeat_model::{Server, ServerId};
use onbeat_records::{HEARTBEAT_INTERVAL, LEASE_DURATION};
use onbeat_store::{self as store, Store, servers};
use tokio::time::{Instant, sleep_until, timeout};

use crate::cluster::{Cluster, DatabaseClock};
use crate::engine_handle::EngineHandle;
use crate::health;
use crate::link_directory::LinkDirectory;

/// After this long a renewal is tried on another connection, in time to save the lease.
const RENEWAL_TIMEOUT: Duration = Duration::from_millis(600);
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(super) struct Heartbeat {
    pub id: ServerId,
    pub store: Store,
    pub cluster: Arc<Cluster>,
    pub links: LinkDirectory,
}

impl Heartbeat {
    /// Returns when another server has ended the lease.
    pub async fn run(self) {
        let Some(clock) = &self.cluster.database_clock else {
            return;
        };
        let mut was_clock_off = false;
        loop {
            let asked = Instant::now();
            let health = health::current(&self.cluster, &self.links, self.store.meters());
            let is_clock_off = health.clock_offset_ms.abs() > Server::CLOCK_TOLERANCE_MS;
            if is_clock_off && !was_clock_off {
                warn_of_clock(health.clock_offset_ms);
            }
            was_clock_off = is_clock_off;

            let renewal = servers::renew(self.store.lease_pool(), self.id, LEASE_DURATION, &health);
            match timeout(RENEWAL_TIMEOUT, renewal).await {
                Ok(Ok(false)) => return,
                Ok(Ok(true)) => {
                    self.cluster.lease.renewed(asked);
                    _ = timeout(HEARTBEAT_INTERVAL, align_clock(&self.store, clock)).await;
                    sleep_until(asked + HEARTBEAT_INTERVAL).await;
                }
                Ok(Err(_)) | Err(_) => sleep_until(asked + RETRY_DELAY).await,
            }
        }
    }
}

fn warn_of_clock(offset_ms: i64) {
    let seconds = offset_ms.abs() as f64 / 1000.0;
    let side = if offset_ms > 0 { "ahead of" } else { "behind" };
    tracing::warn!(
        "this machine's clock is {seconds:.1} s {side} the database's; jobs fire by the database's"
    );
}

pub(super) async fn align_clock(store: &Store, clock: &DatabaseClock) -> store::Result<()> {
    let asked = std::time::Instant::now();
    let time = servers::now(store.lease_pool()).await?;
    clock.align(asked, time, std::time::Instant::now());
    Ok(())
}

/// While the lease has lapsed, sends executors to the other servers, which may still reach the database.
pub(super) async fn watch_lease(cluster: Arc<Cluster>, engine: EngineHandle, links: LinkDirectory) {
    let lease = &cluster.lease;
    loop {
        lease.lapsed().await;
        tracing::error!(
            "the lease could not be renewed in time; nothing is sent until the database answers"
        );
        loop {
            engine.send(Engine::database_is_away);
            if lease.is_held() {
                break;
            }
            links.send_away().await;
            _ = timeout(HEARTBEAT_INTERVAL, lease.held()).await;
        }
        tracing::info!("the lease is renewed, and scheduling resumes");
    }
}
