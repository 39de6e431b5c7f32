//! Measures a burst whose handlers log, and how late that makes other jobs on the same executor.

use std::time::Duration;

use anyhow::{Context, ensure};
use onbeat_executor::Run;
use onbeat_rig::{Api, Kind, eventually};
use serde_json::json;
use tokio::time::sleep;

use crate::arrivals::{Arrivals, next_seconds};
use crate::executors::{HANDLER, note};
use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::rounds::{Line, line_of, print_medians};

const GROUP: &str = "measured";
const JOBS: usize = 5000;
const LINES: usize = 5;
/// This many further jobs are spread over the second, so that they meet every phase of a burst.
const SPREAD_JOBS: usize = 20;
const SAMPLED_JOBS: usize = 25;
const WARM_UP: Duration = Duration::from_secs(2);

pub async fn measure(options: &Options) -> anyhow::Result<()> {
    for database in [Kind::Sqlite, Kind::Postgres] {
        let load = format!("{JOBS} at once that log {LINES} lines, on {database}");
        if load.contains(&options.matching) {
            println!("- {load}");
            print_medians(options, async || round(options, database).await).await?;
        }
    }
    Ok(())
}

async fn round(options: &Options, database: Kind) -> anyhow::Result<Vec<Line>> {
    let onbeat = Onbeat::on(&options.server, database).await?;
    let [burst, simultaneous, spread] = std::array::from_fn(|_| Arrivals::default());
    let log = async |arrivals, run: Run| {
        note(arrivals, run.clone()).await?;
        (0..LINES).for_each(|line| run.log(log_line(run.job_id().into(), line)));
        Ok(())
    };
    let builder = onbeat.endpoint().builder(GROUP);
    let _executor = builder
        .handler_with(HANDLER, burst.clone(), log)
        .handler_with("simultaneous", simultaneous.clone(), note)
        .handler_with("spread", spread.clone(), note)
        .start()
        .await?;
    onbeat.load(GROUP, JOBS, false, json!({})).await?;
    for (handler, jobs, spread) in [
        ("simultaneous", 1, None),
        ("spread", SPREAD_JOBS, Some("1s")),
    ] {
        let settings = |index| {
            json!({
                "name": format!("{handler}-{index}"),
                "task": {"handler": handler},
                "schedule": {"cron": "* * * * * ?", "spread": spread},
            })
        };
        onbeat.define(GROUP, jobs, settings).await?;
    }
    sleep(WARM_UP).await;

    let window = next_seconds(options.seconds.unwrap_or(10));
    let watched = [
        ("The burst", burst, JOBS),
        ("One more, due in the same instant", simultaneous, 1),
        (
            "One more, due at any offset in the second",
            spread,
            SPREAD_JOBS,
        ),
    ];
    for (_, arrivals, _) in &watched {
        arrivals.watch(window.clone());
    }
    let mut lines = Vec::new();
    for (name, arrivals, jobs) in watched {
        let punctuality = arrivals.await_punctuality(jobs).await;
        punctuality.require_exactly_once()?;
        lines.push(punctuality.after(format!("  - {name}")));
    }
    let memory = onbeat.usage().peak_memory()?;
    lines.push(line_of!["  - Peak memory: ", memory, " MB"]);
    for job in (1..=JOBS).step_by(JOBS / SAMPLED_JOBS) {
        require_stored_log(onbeat.api(), job as i64).await?;
    }
    Ok(lines)
}

/// Reads the log of the job's latest success.
async fn require_stored_log(api: &Api, job: i64) -> anyhow::Result<()> {
    let runs = api
        .get(&format!("/runs?job={job}&state=succeeded&limit=1"))
        .await?;
    let run = runs["items"][0]["id"]
        .as_i64()
        .context("no run has succeeded")?;
    let whole_log = async || {
        let log = api.get(&format!("/runs/{run}/log")).await.ok()?;
        let text = log["text"].as_str()?.to_owned();
        (text.lines().count() >= LINES).then_some(text)
    };
    let text = eventually(&format!("the log of run {run}"), whole_log).await?;
    let is_as_written = |(line, text): (_, &str)| text.ends_with(&log_line(job, line));
    ensure!(
        text.lines().enumerate().all(is_as_written),
        "run {run} has the log {text:?}"
    );
    Ok(())
}

fn log_line(job: i64, line: usize) -> String {
    format!("Job {job} has finished step {line}, and found nothing to complain of.")
}
