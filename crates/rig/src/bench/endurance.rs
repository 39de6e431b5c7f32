//! Measures an overload, and a steady load over a long time.

use std::time::Duration;

use anyhow::ensure;
use chrono::{TimeDelta, Utc};
use onbeat_rig::Kind;
use serde_json::json;
use tokio::time::sleep;

use crate::arrivals::{Arrivals, next_seconds, wait_until};
use crate::onbeat::{Onbeat, soon};
use crate::options::Options;
use crate::seeds::{self, TEMPLATE_JOBS};

const OVERLOAD_JOBS: usize = 200_000;
const SOAK_JOBS: usize = 2000;
const SOAK_SAMPLES: i64 = 12;

pub async fn overload(options: &Options) -> anyhow::Result<()> {
    let onbeat = Onbeat::on_sqlite(&options.server).await?;
    let arrivals = Arrivals::default();
    let start = soon(TimeDelta::seconds(10));
    let seconds = i64::from(options.seconds.unwrap_or(100));
    let end = start + TimeDelta::seconds(seconds - 1);
    let job = json!({"schedule": {"cron": "* * * * * ?", "start": start, "end": end}});
    onbeat
        .define("measured", TEMPLATE_JOBS, |_| job.clone())
        .await?;
    onbeat.stop().await?;
    seeds::jobs(&onbeat, OVERLOAD_JOBS).await?;
    onbeat.start().await?;
    let console_user = onbeat.console_user().await?;
    let usage = onbeat.usage();
    let _executor = onbeat.endpoint().link("measured", &arrivals).await?;
    arrivals.watch(start.timestamp()..start.timestamp() + seconds);
    println!("{OVERLOAD_JOBS} jobs fire every second for {seconds} s.\n");
    println!(
        "| After | Started | Recorded | Of these, missed | Lag shown | Memory | Dashboard | List of runs |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    wait_until(start.timestamp_millis()).await;
    let firings = OVERLOAD_JOBS as u64 * seconds.unsigned_abs();
    loop {
        sleep(Duration::from_secs(15)).await;
        let dashboard = console_user.time("/").await?;
        let list = console_user.time("/runs").await?;
        let lag = onbeat.api().get("/cluster").await?["servers"][0]["lag_ms"]
            .as_f64()
            .unwrap_or(0.0)
            / 1000.0;
        let totals = onbeat.api().totals().await?;
        let ended = |state: &str| totals.get(state).copied().unwrap_or(0);
        let after = (Utc::now() - start).num_seconds();
        let started = arrivals.total();
        let memory = usage.memory()?;
        let recorded = totals.values().sum::<u64>();
        let missed = ended("missed");
        println!(
            "| {after} s | {started} | {recorded} | {missed} | {lag:.0} s | {memory:.0} MB | {dashboard:.0?} | {list:.0?} |"
        );
        if recorded >= firings || after > seconds + 300 {
            let doubled = arrivals.await_punctuality(0).await.doubled;
            println!(
                "\nPeak memory {:.0} MB; {recorded} of {firings} firings recorded; {doubled} doubled.",
                usage.peak_memory()?
            );
            ensure!(
                (recorded, ended("succeeded"), doubled) == (firings, arrivals.total(), 0),
                "the records are wrong: {totals:?}"
            );
            return Ok(());
        }
    }
}

pub async fn soak(options: &Options) -> anyhow::Result<()> {
    let mut onbeat = Onbeat::prepare(&options.server, Kind::Sqlite, 1).await?;
    let arrivals = Arrivals::default();
    onbeat.site.nodes[0]
        .process
        .environment
        .push(("ONBEAT_RETENTION".to_owned(), "5m".to_owned()));
    onbeat.start().await?;
    let _executor = onbeat.endpoint().link("measured", &arrivals).await?;
    onbeat.load("measured", SOAK_JOBS, true, json!({})).await?;
    let window = next_seconds(options.seconds.unwrap_or(3600));
    arrivals.watch(window.clone());
    println!(
        "{SOAK_JOBS} runs a second, kept for 5 minutes.\n\n| After | Memory | Data folder |\n|---|---|---|"
    );
    for after in
        (1..=SOAK_SAMPLES).map(|sample| (window.end - window.start) * sample / SOAK_SAMPLES)
    {
        wait_until((window.start + after) * 1000).await;
        println!(
            "| {after} s | {:.1} MB | {:.1} MB |",
            onbeat.usage().memory()?,
            onbeat.disk()?
        );
    }
    let punctuality = arrivals.await_punctuality(SOAK_JOBS).await;
    println!("\n{}", punctuality.after("Lateness"));
    punctuality.require_exactly_once()
}
