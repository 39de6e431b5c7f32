//! Fetches what other servers' batches leave for this server: partition messages, and released group permits.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use onbeat_records::HEARTBEAT_INTERVAL;
use onbeat_store::{self as store, Store, permits};
use tokio::time::{Instant, timeout};

use crate::cluster::Cluster;
use crate::engine_handle::EngineHandle;
use crate::engine_sync::EngineSync;

/// All executors are read this often, in case a server failed between storing a registration and saying so.
const EXECUTOR_RELOAD_INTERVAL: Duration = Duration::from_secs(15);

/// So many entries behind a group's cap are read too, which lets the engine pass on the permits of its own runs.
const PERMIT_LOOKAHEAD: u32 = 256;

pub(super) struct InboxPoller {
    pub store: Store,
    pub cluster: Arc<Cluster>,
    pub engine: EngineHandle,
    pub sync: Arc<EngineSync>,
}

impl InboxPoller {
    /// The inbox is polled on a timer; a peer's notice only brings the next poll forward.
    pub async fn run(self) {
        let mut reloaded_at = Instant::now();
        loop {
            _ = timeout(HEARTBEAT_INTERVAL, self.cluster.wake_inbox.notified()).await;
            self.cluster.lease.held().await;
            // A database that is away is reported elsewhere, and the next poll tries again.
            _ = self.grant_permits().await;
            _ = self.sync.deliver_messages().await;
            if reloaded_at.elapsed() > EXECUTOR_RELOAD_INTERVAL {
                let reloaded = self.sync.reload_executors(None).await;
                if reloaded.is_ok() {
                    reloaded_at = Instant::now();
                }
            }
        }
    }

    /// Gives the engine the front of each queue in which it has a run waiting.
    async fn grant_permits(&self) -> store::Result<()> {
        let waiting = self
            .engine
            .query(|engine| engine.permit_requests())
            .await
            .unwrap_or_default();
        let limits: BTreeMap<_, _> = waiting
            .iter()
            .map(|(request, limit)| (request.group, *limit))
            .collect();
        let mut fronts = Vec::new();
        for (group, limit) in limits {
            let count = limit.saturating_add(PERMIT_LOOKAHEAD);
            fronts.push((
                group,
                permits::first(self.store.engine_readers(), group, count).await?,
            ));
        }
        let requests = waiting
            .into_iter()
            .map(|(request, _)| (request.run, request))
            .collect();
        self.engine.send(move |engine| {
            for (group, front) in fronts {
                engine.take_permit_queue(group, &front, &requests);
            }
        });
        Ok(())
    }
}
