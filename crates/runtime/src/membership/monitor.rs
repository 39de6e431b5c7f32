//! Finds out for the engine what it cannot see: the state of the clock and the disk, how long jobs have taken, and
//! how many timers the other servers have.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use onbeat_model::{JobId, Time, Trouble};
use onbeat_records::{CLOCK_LEAP, Clock, GroupScope, stuck};
use onbeat_store::{self as store, Store, rollups};
use tokio::time::sleep;

use crate::cluster::Cluster;
use crate::engine_handle::EngineHandle;

const INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Monitor {
    pub store: Store,
    pub clock: Clock,
    pub cluster: Arc<Cluster>,
    pub engine: EngineHandle,
}

impl Monitor {
    /// A database that is away is reported elsewhere, and the next round tries again.
    pub async fn run(self) {
        // Only an engine's start can find jobs ahead of the clock, so the search ends when it finds none.
        let mut may_be_behind = true;
        let mut reported = Vec::new();
        loop {
            sleep(INTERVAL).await;
            _ = self.look_up_durations().await;
            if let Ok(pending) = store::timers::pending_by_group(self.store.readers()).await {
                self.engine
                    .send(move |engine| engine.set_pending_timers(&pending));
            }
            let mut troubles = Vec::new();
            if may_be_behind {
                let Ok(until) = self.jobs_ahead_until().await else {
                    continue;
                };
                may_be_behind = until.is_some();
                troubles.extend(until.map(|until| Trouble::ClockBehind { until }));
            }
            let leap = self.cluster.steady_clock.leap();
            troubles.extend(leap.map(|leap| Trouble::ClockLeap {
                seconds: leap.num_seconds(),
            }));
            log_changes(&mut reported, &troubles);
            // The store logs each change of the disk's state itself.
            let low_disk = self.store.disk().filter(|disk| disk.is_low);
            troubles.extend(low_disk.map(|disk| Trouble::DiskLow {
                free_bytes: disk.free_bytes,
            }));
            self.engine
                .send(|engine| engine.set_installation_troubles(troubles));
        }
    }

    async fn jobs_ahead_until(&self) -> store::Result<Option<Time>> {
        let latest = store::clock::latest_job_time(self.store.readers()).await?;
        Ok(latest.filter(|latest| *latest >= self.clock.now() + CLOCK_LEAP))
    }

    async fn look_up_durations(&self) -> store::Result<()> {
        let awaiting = self.engine.query(|engine| engine.jobs_awaiting_durations());
        let since = self.clock.now() - stuck::HISTORY;
        for jobs in awaiting.await.unwrap_or_default().chunks(store::CHUNK) {
            let db = self.store.readers();
            let limit = jobs.len() as u64;
            let rows = rollups::slowest(db, &GroupScope(None), Some(jobs), since, limit).await?;
            let longest: HashMap<_, _> = rows
                .into_iter()
                .map(|(job, _, _, longest)| (JobId(job), TimeDelta::milliseconds(longest)))
                .collect();
            let jobs = jobs.to_vec();
            self.engine.send(move |engine| {
                for job in jobs {
                    engine.set_longest_duration(job, longest.get(&job).copied());
                }
            });
        }
        Ok(())
    }
}

/// `reported` holds the headlines of the troubles in the previous round.
fn log_changes(reported: &mut Vec<String>, troubles: &[Trouble]) {
    let headline = |trouble: &Trouble| trouble.headline(Default::default());
    for trouble in troubles {
        if !reported.contains(&headline(trouble)) {
            tracing::error!("{}", trouble.cause(Default::default()));
        }
    }
    let present: Vec<_> = troubles.iter().map(headline).collect();
    for trouble in reported.iter().filter(|earlier| !present.contains(earlier)) {
        tracing::info!(trouble, "a trouble of the installation is over");
    }
    *reported = present;
}
