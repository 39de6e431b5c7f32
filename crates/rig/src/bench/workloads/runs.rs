//! Measures how long many short runs take in all.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::ensure;
use chrono::TimeDelta;
use onbeat_executor::Run;
use serde_json::json;
use tokio::process::Command;

use super::GROUP;
use super::definitions::daily_job;
use crate::arrivals::Arrivals;
use crate::executors::HANDLER;
use crate::onbeat::{Onbeat, soon};
use crate::rounds::{Line, line_of, median};

const SCRIPT: &str = "echo \"Shard $2 of $3\"\n";
const REPEATS: usize = 3;

/// Each run is of another job, and all are due in the same instant.
pub async fn capped(onbeat: &Onbeat, runs: usize, cap: usize) -> anyhow::Result<Line> {
    let group = json!({"name": GROUP, "max_concurrent": cap});
    onbeat.api().post("/groups", group).await?;
    let arrivals = Arrivals::default();
    let _executor = onbeat.endpoint().link(GROUP, &arrivals).await?;
    let due = soon(TimeDelta::milliseconds(runs as i64));
    arrivals.watch(due.timestamp()..due.timestamp() + 1);
    onbeat
        .define(GROUP, runs, |_| json!({"schedule": {"at": due}}))
        .await?;
    let punctuality = arrivals.await_punctuality(runs).await;
    punctuality.require_exactly_once()?;
    onbeat.await_successes(runs as u64).await?;
    Ok(line_of!["The last starts after ", punctuality.worst])
}

pub async fn backfills(onbeat: &Onbeat, jobs: usize, days: u64) -> anyhow::Result<Line> {
    onbeat.define(GROUP, jobs, daily_job).await?;
    let log = async |run: Run| {
        run.log(format!("Closed the books of {}.", run.scheduled_at()));
        Ok(())
    };
    let _executor = onbeat
        .endpoint()
        .builder(GROUP)
        .handler(HANDLER, log)
        .start()
        .await?;
    onbeat.await_executor(GROUP).await?;
    let began = Instant::now();
    let mut runs = 0;
    for job in 1..=jobs {
        runs += onbeat.backfill(job as i64, days).await?;
    }
    onbeat.await_successes(runs as u64).await?;
    Ok(line_of![
        format!("All {runs} results are stored after "),
        began.elapsed()
    ])
}

pub async fn scripts(
    onbeat: &Onbeat,
    executor: Option<&Path>,
    shards: usize,
) -> anyhow::Result<Line> {
    let Some(executor) = executor else {
        return Ok(line_of!["Not measured without --executor"]);
    };
    let api = onbeat.api();
    api.post("/groups", json!({"name": GROUP, "scripts": true}))
        .await?;
    let _executor = onbeat.standalone_executor(executor, GROUP).await?;
    let task = json!({"script": {"language": "shell", "source": SCRIPT}});
    let job = json!({"group": GROUP, "name": "scripts", "task": task, "route": "broadcast", "shards": shards});
    let job = api.post("/jobs", job).await?["id"].take();

    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let began = Instant::now();
        let run = api
            .post(&format!("/jobs/{job}/trigger?wait=50s"), json!({}))
            .await?;
        let took = began.elapsed();
        ensure!(
            run["state"] == "succeeded",
            "the run is {}: {}",
            run["state"],
            run["message"]
        );
        times.push((took, bare_bash(shards).await?));
    }
    Ok(line_of![
        median(&times, |time| time.0),
        "; bare bash takes ",
        median(&times, |time| time.1)
    ])
}

/// One shell starts all the scripts side by side, and waits for them.
async fn bare_bash(shards: usize) -> anyhow::Result<Duration> {
    let script = tempfile::NamedTempFile::new()?;
    std::fs::write(&script, SCRIPT)?;
    let all =
        format!(r#"for ((i = 0; i < {shards}; i++)); do bash "$0" '' $i {shards} & done; wait"#);
    let mut bash = Command::new("bash");
    bash.args(["-c", &all])
        .arg(script.path())
        .stdin(Stdio::null());
    let began = Instant::now();
    let output = bash.output().await?;
    let took = began.elapsed();
    let lines = String::from_utf8(output.stdout)?.lines().count();
    ensure!(lines == shards, "{lines} of {shards} scripts have run");
    Ok(took)
}
