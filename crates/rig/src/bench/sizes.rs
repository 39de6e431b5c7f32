//! Measures a server with very many jobs, and a very long history.

use std::time::{Duration, Instant};

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::json;
use tokio::time::sleep;

use crate::arrivals::Arrivals;
use crate::onbeat::{ConsoleUser, Onbeat, daily_cron};
use crate::options::Options;
use crate::rounds::{Line, line_of};
use crate::seeds::{self, TEMPLATE_JOBS};

const IDLE_TIME: Duration = Duration::from_secs(15);
const STORED_RUNS: i64 = 10_000_000;
const RUNS_PER_SECOND: usize = 5000;

pub async fn many_jobs(options: &Options) -> anyhow::Result<Vec<Line>> {
    let mut lines = Vec::new();
    for jobs in [100_000, 1_000_000] {
        let onbeat = Onbeat::on_sqlite(&options.server).await?;
        let daily = |index| json!({"schedule": {"cron": daily_cron(index)}});
        onbeat.define("daily", TEMPLATE_JOBS, daily).await?;
        onbeat.stop().await?;
        seeds::jobs(&onbeat, jobs).await?;
        let ready = onbeat.start().await?;
        let usage = onbeat.usage();
        sleep(ready.max(Duration::from_secs(2))).await;
        let before = usage.cpu()?;
        sleep(IDLE_TIME).await;
        let idle = (usage.cpu()? - before).div_duration_f64(IDLE_TIME) * 100.0;
        let memory = usage.peak_memory()?;
        lines.push(line_of![
            format!("- {jobs} jobs: ready in "),
            ready,
            ", at most ",
            memory,
            " MB, ",
            idle,
            "% of one core at rest"
        ]);
        let pages = "/ /jobs /jobs?sort=next /jobs?search=99 /metrics /api/v1/forecast";
        lines.extend(time_pages(&onbeat.console_user().await?, pages, 1).await?);
    }
    Ok(lines)
}

pub async fn long_history(options: &Options) -> anyhow::Result<Vec<Line>> {
    let onbeat = Onbeat::on_sqlite(&options.server).await?;
    let arrivals = Arrivals::default();
    let days_ago = |days| Utc::now() - TimeDelta::days(days);
    onbeat.define("busy", TEMPLATE_JOBS, |_| json!({})).await?;
    onbeat.define("quiet", 1, |_| json!({})).await?;
    let executor = onbeat.endpoint().link("busy", &arrivals).await?;
    onbeat
        .api()
        .post("/jobs/1/trigger?wait=30s", json!({}))
        .await?;
    executor.shutdown().await;
    onbeat.stop().await?;
    seeds::runs(&onbeat, STORED_RUNS, days_ago(29)).await?;
    let mut lines = vec![line_of![
        format!("- {STORED_RUNS} runs take "),
        onbeat.disk()?,
        " MB; ready in ",
        onbeat.start().await?
    ]];

    let _executor = onbeat.endpoint().link("measured", &arrivals).await?;
    onbeat
        .load("measured", RUNS_PER_SECOND, true, json!({}))
        .await?;
    let seconds = options.seconds.unwrap_or(20);
    let undisturbed = arrivals.sample(seconds, RUNS_PER_SECOND).await;
    undisturbed.require_exactly_once()?;
    lines.push(undisturbed.after(format!("- {RUNS_PER_SECOND} runs a second, spread")));

    let old = days_ago(20).date_naive();
    let deep = days_ago(25).timestamp_micros();
    let pages = format!(
        "/ /jobs /jobs?sort=next /jobs?search=999 /jobs?status=failing /jobs/1 /jobs/2 /jobs/1001 /groups /alarms /audit /cluster \
         /runs /runs?job=1 /runs?job=2 /runs?job=1001 /runs?group=quiet /runs?state=failed /runs?state=succeeded /runs?state=lost \
         /runs?state=failed&job=1001 /runs?state=failed&group=quiet /runs?cursor={deep} /runs?job=1&cursor={deep} \
         /runs?to={old} /runs?job=1&from={old}&to={old} /runs?group=quiet&from={old} /api/v1/runs?limit=1000&cursor={deep} \
         /runs?by=ended&from={old}&to={old} /runs?by=ended&state=succeeded&group=quiet&from={old}&to={old} /runs?job_name=99 \
         /api/v1/statistics?period=quarter /api/v1/totals /api/v1/forecast /metrics"
    );
    lines.push(line_of!["- Under that load:"]);
    lines.extend(time_pages(&onbeat.console_user().await?, &pages, 5).await?);

    let before = days_ago(28).to_rfc3339_opts(SecondsFormat::Secs, true);
    let began = Instant::now();
    let purge = async {
        let purged = onbeat
            .api()
            .post("/runs/purge", json!({"before": before}))
            .await?;
        anyhow::Ok((purged["removed"].as_f64().unwrap_or(0.0), began.elapsed()))
    };
    let (purged, busy) = tokio::join!(purge, arrivals.sample(seconds / 2, RUNS_PER_SECOND));
    let (removed, took) = purged?;
    busy.require_exactly_once()?;
    lines.push(line_of!["- Removing ", removed, " runs: ", took]);
    lines.push(busy.after("- The same load meanwhile"));
    Ok(lines)
}

pub async fn time_pages(
    console_user: &ConsoleUser,
    paths: &str,
    repeats: usize,
) -> anyhow::Result<Vec<Line>> {
    let mut lines = Vec::new();
    for path in paths.split_whitespace() {
        let mut longest = Duration::ZERO;
        for _ in 0..repeats {
            longest = longest.max(console_user.time(path).await?);
        }
        lines.push(line_of![
            format!("  - `{path}`: "),
            longest,
            format!(", the longest of {repeats}")
        ]);
    }
    Ok(lines)
}
