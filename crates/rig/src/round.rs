//! One round of the fault suite: load, faults, recovery, and the check.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::io::Write;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::checker::Verdict;
use crate::faults::{Fault, PlannedFault, Targets};
use crate::hostile::{Input, Neighbour};
use crate::kind::Kind;
use crate::load::Load;
use crate::submitted::Submitted;
use crate::testbed::{Programs, Testbed};

#[derive(Clone, Copy)]
pub struct Round {
    pub kind: Kind,
    pub seed: u64,
    pub faults: usize,
    pub jobs: usize,
    /// The mean time from one fault to the next.
    pub mean_interval: Duration,
    pub fills_the_disk: bool,
    /// What a killed executor had takes minutes to be declared lost, and the round waits for that.
    pub kills_executors: bool,
    /// Another group sends hostile input for as long as there are faults.
    pub has_hostile_neighbour: bool,
}

pub struct Report {
    round: Round,
    injected: BTreeMap<Fault, usize>,
    hostile_inputs: BTreeMap<Input, usize>,
    took: Duration,
    pub verdict: Verdict,
}

impl Round {
    /// If the round does not end clean, the logs are kept and their folder is named.
    pub async fn play(self, programs: &Programs) -> anyhow::Result<Report> {
        let mut testbed = Testbed::set_up(self.kind, programs, self.fills_the_disk).await?;
        let report = Box::pin(self.play_on(&testbed)).await;
        if !report
            .as_ref()
            .is_ok_and(|report| report.verdict.is_clean())
        {
            testbed.folder.disable_cleanup(true);
            eprintln!(
                "The logs of the round on {} are in {}",
                self.kind,
                testbed.folder.path().display()
            );
        }
        report
    }

    async fn play_on(self, testbed: &Testbed) -> anyhow::Result<Report> {
        let targets = Targets {
            servers: testbed.site.nodes.len(),
            proxies: testbed.executors.proxies.len(),
            has_database_server: testbed.storage.server.is_some(),
            has_disk: self.fills_the_disk,
            has_clock: testbed.clock.is_some(),
            has_xxl: testbed.executors.has_xxl,
            kills_executors: self.kills_executors,
        };
        let mut by_target = HashMap::<_, Vec<PlannedFault>>::new();
        let mut injected = BTreeMap::new();
        for planned in targets.plan(self.seed, self.faults, self.mean_interval) {
            by_target.entry(planned.target).or_default().push(planned);
            *injected.entry(planned.fault).or_default() += 1;
        }
        let api = &testbed.site.nodes[0].api;
        let mut neighbour = None;
        if self.has_hostile_neighbour {
            neighbour = Some(Neighbour::move_in(&testbed.site).await?);
        }
        let mut load = Load::begin(api, &testbed.executors, self.jobs).await?;
        let submitted = Submitted::begin(testbed, &mut load).await?;
        let began = Instant::now();
        let fault_log = std::fs::File::create(testbed.folder.path().join("faults.log"))?;
        let inject_each = async |faults: Vec<PlannedFault>| {
            for planned in faults {
                sleep_until(began + planned.at).await;
                writeln!(&fault_log, "{} {planned:?}", chrono::Utc::now())?;
                planned
                    .inject(testbed)
                    .await
                    .with_context(|| format!("{planned:?}"))?;
            }
            anyhow::Ok(())
        };
        // A database that has met a full disk may give up a little later.
        let keep_database_up = async {
            loop {
                sleep(Duration::from_secs(2)).await;
                testbed
                    .storage
                    .server
                    .iter()
                    .try_for_each(|database| database.process.start())?;
            }
        };
        let faults_are_over = CancellationToken::new();
        let strike_and_recover = async {
            let faults = try_join_all(by_target.into_values().map(inject_each));
            let (outcome, hostile_inputs) = beside(neighbour.as_ref(), faults).await;
            outcome?;
            let took = began.elapsed();
            faults_are_over.cancel();
            // If the last fault costs a server its lease, the lease runs out within this time.
            sleep(Duration::from_secs(4)).await;
            testbed.site.bring_up().await?;
            anyhow::Ok((took, hostile_inputs))
        };
        let played = async {
            let callers = submitted.call_until(self.seed, &faults_are_over);
            let ((took, hostile_inputs), stories) = tokio::try_join!(strike_and_recover, callers)?;
            let verdict = submitted.end(load, &stories).await?;
            Ok(Report {
                round: self,
                injected,
                hostile_inputs,
                took,
                verdict,
            })
        };
        tokio::select! {
            report = played => report,
            failure = keep_database_up => failure,
        }
    }
}

/// Does `work` while the neighbour, if there is one, sends its inputs. Gives how often it sent each.
async fn beside<T>(
    neighbour: Option<&Neighbour>,
    work: impl Future<Output = T>,
) -> (T, BTreeMap<Input, usize>) {
    let Some(neighbour) = neighbour else {
        return (work.await, BTreeMap::new());
    };
    let is_done = CancellationToken::new();
    let work = async {
        let outcome = work.await;
        is_done.cancel();
        outcome
    };
    tokio::join!(work, neighbour.run_until(&is_done))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Round {
            kind,
            seed,
            faults,
            jobs,
            ..
        } = self.round;
        writeln!(
            f,
            "{kind}, seed {seed}: {faults} faults in {} s, with {jobs} jobs firing every second",
            self.took.as_secs()
        )?;
        if self.round.has_hostile_neighbour {
            writeln!(f, "  The hostile neighbour sent {:?}", self.hostile_inputs)?;
        }
        write!(f, "  {:?}\n{}", self.injected, self.verdict)
    }
}
