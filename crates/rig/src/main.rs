//! The fault suite and the measurements behind `docs/failures.md`. `scripts/faults` builds and runs it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use chrono::Utc;
use clap::Parser;
use onbeat_rig::timing::{self, Delays, KeyedTriggers};
use onbeat_rig::{Kind, Load, Programs, Round, Testbed, check};
use tokio::time::sleep;

#[derive(Parser)]
struct Options {
    /// The `onbeat` program
    #[arg(long)]
    server: PathBuf,
    /// The folder with the Java host and XXL-JOB's executor library
    #[arg(long)]
    java: Option<PathBuf>,
    #[arg(long, value_delimiter = ',', default_value = "sqlite,postgres,mysql")]
    databases: Vec<Kind>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// 1,000 faults on each database, and not 18
    #[arg(long)]
    long: bool,
    /// Another number of faults
    #[arg(long)]
    faults: Option<usize>,
    /// Another group sends hostile input meanwhile, as it does in the long round
    #[arg(long)]
    hostile: bool,
    /// Jobs that fire every second
    #[arg(long, default_value_t = 200)]
    jobs: usize,
    /// No round of faults, but this many timed kills, freezes and rolling restarts on each database server
    #[arg(long, value_name = "TRIALS", conflicts_with = "long")]
    timing: Option<usize>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    // The hostile neighbours open thousands of connections.
    rlimit::increase_nofile_limit(u64::MAX)?;
    // Dropping the work ends its processes and unmounts its disks.
    tokio::select! {
        outcome = Box::pin(run(options)) => outcome,
        _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
    }
}

async fn run(
    Options {
        server,
        java,
        databases,
        seed,
        long,
        faults,
        hostile,
        jobs,
        timing,
    }: Options,
) -> anyhow::Result<()> {
    let programs = Programs {
        server: server.canonicalize()?,
        java: java.map(|java| java.canonicalize()).transpose()?,
    };
    if let Some(trials) = timing {
        for kind in databases.into_iter().filter(|kind| *kind != Kind::Sqlite) {
            time(kind, &programs, jobs, trials).await?;
        }
        return Ok(());
    }
    let fills_the_disk = Testbed::can_fill_a_disk();
    if !fills_the_disk {
        println!("NOT TESTED: a full disk, which takes root on Linux.");
    }
    let faults = faults.unwrap_or(if long { 1000 } else { 18 });
    let mean_interval = Duration::from_millis(2500);
    let play = async |kind| {
        let report = Round {
            kind,
            seed,
            faults,
            jobs,
            mean_interval,
            fills_the_disk,
            kills_executors: true,
            has_hostile_neighbour: hostile || long,
        }
        .play(&programs)
        .await;
        report
            .inspect(|report| print!("{report}"))
            .inspect_err(|error| println!("{kind}: {error:#}"))
    };
    let reports = futures_util::future::join_all(databases.into_iter().map(play)).await;
    ensure!(
        reports.iter().all(|report| report
            .as_ref()
            .is_ok_and(|report| report.verdict.is_clean())),
        "a round failed"
    );
    Ok(())
}

async fn time(kind: Kind, programs: &Programs, jobs: usize, trials: usize) -> anyhow::Result<()> {
    let testbed = Testbed::set_up(kind, programs, false).await?;
    let site = &testbed.site;
    let executors = &testbed.executors;
    let load = Load::begin(&site.nodes[0].api, executors, jobs).await?;
    let triggers = KeyedTriggers::prepare(site).await?;
    sleep(Duration::from_secs(5)).await;
    for name in [
        "rolling restart",
        "kill",
        "freeze",
        "kill beside keyed triggers",
    ] {
        let mut delays = Vec::new();
        for trial in 0..trials {
            // The first trial begins just after a due instant, with runs on their way. The others spread over the second.
            let wanted = 2 + trial * 1000 / trials;
            let now = Utc::now().timestamp_subsec_millis() as usize;
            sleep(Duration::from_millis((2000 + wanted - now) as u64)).await;
            let node = &site.nodes[trial % site.nodes.len()];
            let takeover = timing::takeover(site, executors, node, name == "freeze");
            delays.push(match name {
                "rolling restart" => timing::rolling_restart(site, executors).await?,
                "kill" | "freeze" => takeover.await?,
                _ => triggers.beside(site, takeover).await?,
            });
        }
        let sorted = |delay_of: fn(&Delays) -> i64| {
            let mut sorted: Vec<_> = delays.iter().map(delay_of).collect();
            sorted.sort_unstable();
            sorted
        };
        println!(
            "{kind}, {name}, in ms: native {:?}, XXL-JOB {:?}",
            sorted(|delays| delays.native),
            sorted(|delays| delays.xxl)
        );
    }
    let verdict = check(&load.end(&site.nodes[0].api).await?, &executors.starts());
    print!("{verdict}");
    ensure!(verdict.is_clean(), "a promise was broken");
    Ok(())
}
