//! The faults, the seeded plan for them, and how each is brought about.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Context;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use crate::process::eventually;
use crate::proxy::{Flow, Proxy};
use crate::testbed::Testbed;

/// If a server has made no commit for this long, the faults of the database pause, since they may be what keeps it from one.
const COMMIT_OVERDUE: Duration = Duration::from_secs(10);
/// From then on it gets this long to recover from earlier faults.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(60);
/// Executors on the link are killed only for this last part of a round. Their jobs wait until the takeovers pause, and
/// would sit out all later faults.
const LINKED_KILLS_FOR: Duration = Duration::from_secs(150);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Restart,
    Freeze,
    FreezeInTransaction,
    LoseCommitReply,
    CutDatabase,
    StallDatabase,
    /// The server cannot renew its lease, but its batches arrive. Only the partitions' epochs keep it from the jobs that
    /// it has lost.
    StallLease,
    CutServers,
    StallServers,
    CutExecutor,
    StallExecutor,
    CrashDatabase,
    FillDisk,
    /// The database stays up, and is read-only for a while.
    DemoteDatabase,
    /// The clock that the servers fire by is a year off for a while, in either direction.
    StepClock,
    KillExecutor,
    FreezeExecutor,
}

/// Faults on one target come one after another. Those on different targets overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Server(usize),
    ExecutorProxy(usize),
    Database,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlannedFault {
    pub fault: Fault,
    pub target: Target,
    /// When the fault begins, counted from the start of the round.
    pub at: Duration,
    pub lasts: Duration,
}

/// What there is to break.
#[derive(Clone, Copy)]
pub struct Targets {
    pub servers: usize,
    pub proxies: usize,
    pub has_database_server: bool,
    pub has_disk: bool,
    pub has_clock: bool,
    pub has_xxl: bool,
    pub kills_executors: bool,
}

impl Targets {
    /// The plan uses each of these once before it repeats any, so a short round leaves none out.
    fn possible_faults(self) -> Vec<Fault> {
        use Fault::*;
        let mut faults = vec![Kill, Restart, Freeze, CutExecutor, StallExecutor];
        faults.extend(self.has_disk.then_some(FillDisk));
        faults.extend(self.has_clock.then_some(StepClock));
        faults.extend(self.has_xxl.then_some(FreezeExecutor));
        faults.extend(self.kills_executors.then_some(KillExecutor));
        if self.has_database_server {
            faults.extend([
                FreezeInTransaction,
                LoseCommitReply,
                CutDatabase,
                StallDatabase,
                StallLease,
                CutServers,
                StallServers,
                CrashDatabase,
                DemoteDatabase,
            ]);
        }
        faults
    }

    /// The same seed gives the same plan. `mean_interval` is the mean time from one fault to the next.
    pub fn plan(self, seed: u64, count: usize, mean_interval: Duration) -> Vec<PlannedFault> {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut faults = Vec::new();
        let mut at = mean_interval;
        let mut free_at = HashMap::<Target, Duration>::new();
        let listening_executor = Target::ExecutorProxy(self.proxies - 1);
        let linked_kills_from = mean_interval
            .mul_f64(count as f64)
            .saturating_sub(LINKED_KILLS_FOR);
        let next = |_| {
            if faults.is_empty() {
                faults = self.possible_faults();
                faults.shuffle(&mut random);
            }
            let fault = faults.pop()?;
            let mut targets: Vec<_> = match fault {
                Fault::CrashDatabase
                | Fault::FillDisk
                | Fault::DemoteDatabase
                | Fault::StepClock => vec![Target::Database],
                Fault::FreezeExecutor => vec![listening_executor],
                Fault::KillExecutor if self.has_xxl && at < linked_kills_from => {
                    vec![listening_executor]
                }
                Fault::CutExecutor | Fault::StallExecutor | Fault::KillExecutor => {
                    (0..self.proxies).map(Target::ExecutorProxy).collect()
                }
                _ => (0..self.servers).map(Target::Server).collect(),
            };
            targets.shuffle(&mut random);
            let target = targets
                .into_iter()
                .min_by_key(|target| free_at.get(target).map_or(at, |free| at.max(*free)))?;
            // Some faults end within a lease, and most outlast it.
            let lasts = Duration::from_millis(match fault {
                Fault::LoseCommitReply | Fault::Restart | Fault::CrashDatabase => 0,
                Fault::Kill => random.random_range(0..3000),
                Fault::FreezeInTransaction | Fault::StallLease => random.random_range(3500..5500),
                _ => random.random_range(500..6000),
            });
            let planned = PlannedFault {
                fault,
                target,
                at,
                lasts,
            };
            free_at.insert(target, at + lasts + Duration::from_secs(1));
            at += mean_interval.mul_f64(random.random_range(0.2..1.8));
            Some(planned)
        };
        (0..count).filter_map(next).collect()
    }
}

impl PlannedFault {
    /// Returns when the fault is over, and whatever it ended runs again.
    pub async fn inject(self, testbed: &Testbed) -> anyhow::Result<()> {
        let database = || {
            testbed
                .storage
                .server
                .as_ref()
                .context("there is no database server")
        };
        let disk = || testbed.disk.as_ref().context("there is no disk to fill");
        let node = match self.target {
            Target::Server(index) => &testbed.site.nodes[index],
            Target::ExecutorProxy(_) | Target::Database => &testbed.site.nodes[0],
        };
        let to_database = || {
            node.to_database
                .as_ref()
                .context("the database is not reached over a network")
        };
        let executor = match self.target {
            Target::ExecutorProxy(index) => index,
            Target::Server(_) | Target::Database => 0,
        };
        let to_executor = &testbed.executors.proxies[executor];
        let _right_time = match self.fault {
            Fault::Kill | Fault::Restart => Some(testbed.right_time.read().await),
            _ => None,
        };
        let _broken_database = match self.target {
            Target::Database => Some(testbed.working_database.write().await),
            Target::Server(_) | Target::ExecutorProxy(_) => None,
        };
        let commit = async || {
            let caught = to_database()?.catch_commit();
            let give_up = async {
                sleep(COMMIT_OVERDUE).await;
                let _working = testbed.working_database.read().await;
                sleep(COMMIT_TIMEOUT).await;
            };
            tokio::select! {
                commit = caught => commit,
                () = give_up => None,
            }
            .context("no commit came")
        };
        match self.fault {
            Fault::Kill => {
                node.process.kill().await?;
                sleep(self.lasts).await;
            }
            Fault::Restart => _ = node.process.terminate().await?,
            Fault::Freeze => {
                node.process.freeze();
                sleep(self.lasts).await;
                node.process.thaw();
            }
            Fault::FreezeInTransaction => {
                let held_back = commit().await?;
                node.process.freeze();
                sleep(self.lasts).await;
                // The server wakes up and tries the batch again before it can hear that it was taken over.
                to_database()?.set(Flow::LeasesStalled);
                node.process.thaw();
                drop(held_back);
                sleep(Duration::from_secs(1)).await;
                to_database()?.set(Flow::Open);
            }
            Fault::LoseCommitReply => commit().await?.lose_the_reply(),
            Fault::CutDatabase => self.disturb(to_database()?, Flow::Cut).await,
            Fault::StallDatabase => self.disturb(to_database()?, Flow::Stalled).await,
            Fault::StallLease => self.disturb(to_database()?, Flow::LeasesStalled).await,
            Fault::CutServers => self.disturb(&node.from_peers, Flow::Cut).await,
            Fault::StallServers => self.disturb(&node.from_peers, Flow::Stalled).await,
            Fault::CutExecutor => self.disturb(to_executor, Flow::Cut).await,
            Fault::StallExecutor => self.disturb(to_executor, Flow::Stalled).await,
            Fault::CrashDatabase => database()?.process.kill().await?,
            Fault::FillDisk => {
                disk()?.fill()?;
                sleep(self.lasts).await;
                disk()?.free()?;
                if let Some(database) = &testbed.storage.server {
                    database.kill_if_waiting_for_room().await?;
                }
            }
            Fault::DemoteDatabase => {
                // A database that has met a full disk may be starting again.
                let set = async |value| database().ok()?.set_read_only(value).await.ok();
                eventually("the demotion", async || set(true).await).await?;
                sleep(self.lasts).await;
                eventually("the promotion", async || set(false).await).await?;
            }
            Fault::StepClock => self.step_clock(testbed).await?,
            Fault::KillExecutor => testbed.executors.kill(executor, self.lasts).await?,
            Fault::FreezeExecutor => testbed.executors.freeze(self.lasts).await?,
        }
        match (self.fault, self.target, &testbed.storage.server) {
            // A server listens before it is ready, and the next fault may reach it meanwhile.
            (Fault::Kill | Fault::Restart, ..) => {
                node.process
                    .bring_up(async || node.api.readiness().await.is_some())
                    .await
            }
            (_, Target::Database, Some(database)) => database.bring_up().await,
            _ => Ok(()),
        }
    }

    async fn step_clock(self, testbed: &Testbed) -> anyhow::Result<()> {
        let clock = testbed
            .clock
            .as_ref()
            .context("there is no clock to step")?;
        let _no_starts = testbed.right_time.write().await;
        let is_forward = self.lasts.as_millis().is_multiple_of(2);
        let set = async |days| clock.set_days_ahead(days).await.ok();
        let days = if is_forward { 365 } else { -365 };
        eventually("the step", async || set(days).await).await?;
        sleep(self.lasts + Duration::from_secs(1)).await;
        eventually("the step back", async || set(0).await).await
    }

    async fn disturb(self, proxy: &Proxy, flow: Flow) {
        proxy.set(flow);
        sleep(self.lasts).await;
        proxy.set(Flow::Open);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_plan_follows_from_its_seed_and_even_a_short_one_has_every_kind_of_fault() {
        let targets = Targets {
            servers: 3,
            proxies: 4,
            has_database_server: true,
            has_disk: true,
            has_clock: true,
            has_xxl: true,
            kills_executors: true,
        };
        let plan = |seed| targets.plan(seed, 18, Duration::from_secs(1));
        assert_eq!(plan(1), plan(1));
        assert_ne!(plan(1), plan(2));
        assert_eq!(
            plan(1)
                .iter()
                .map(|planned| planned.fault)
                .collect::<BTreeSet<_>>()
                .len(),
            18
        );
    }
}
