//! Measures a hold under which many scheduled times pass, and its release.

use std::time::{Duration, Instant};

use anyhow::ensure;
use chrono::TimeDelta;
use serde_json::json;
use tokio::time::sleep;

use crate::arrivals::{Arrivals, wait_until};
use crate::onbeat::{Onbeat, soon};
use crate::options::Options;
use crate::rounds::{Line, line_of};

const GROUP: &str = "held";
const JOBS: usize = 5_000;
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(600);

/// Every job fires each second for a while, all of it under the hold, so the backlog's size is known beforehand.
pub async fn measure(options: &Options) -> anyhow::Result<Vec<Line>> {
    let seconds = options.seconds.unwrap_or(40).clamp(1, 500);
    let backlog = JOBS as u64 * u64::from(seconds);
    let onbeat = Onbeat::on_sqlite(&options.server).await?;
    let api = onbeat.api();
    let arrivals = Arrivals::default();
    let _executor = onbeat.endpoint().link(GROUP, &arrivals).await?;
    let hold = api.post("/holds", json!({"reason": "Benchmark"})).await?["id"].take();
    let start = soon(TimeDelta::milliseconds(JOBS as i64));
    let end = start + TimeDelta::seconds(seconds.into());
    let schedule =
        json!({"cron": "* * * * * ?", "start": start, "end": end - TimeDelta::milliseconds(500)});
    onbeat
        .define(GROUP, JOBS, |_| json!({"schedule": schedule}))
        .await?;
    wait_until(start.timestamp_millis()).await;
    let memory_before = onbeat.usage().memory()?;
    wait_until(end.timestamp_millis()).await;
    let subject = format!("- Memory while {backlog} times of {JOBS} jobs are held: ");
    let mut lines = vec![line_of![
        subject,
        memory_before,
        " MB at first, ",
        onbeat.usage().memory()?,
        " MB at last"
    ]];
    ensure!(arrivals.total() == 0, "a held job has run");

    let began = Instant::now();
    let preview = api
        .get(&format!("/holds/{hold}/backlog?catch_up=all"))
        .await?;
    lines.push(line_of!["- The preview of the release: ", began.elapsed()]);
    ensure!(
        preview["caught_up"] == backlog,
        "the preview counts {}",
        preview["caught_up"]
    );

    arrivals.watch(start.timestamp()..end.timestamp());
    let began = Instant::now();
    api.post(
        &format!("/holds/{hold}/release"),
        json!({"catch_up": "all"}),
    )
    .await?;
    lines.push(line_of!["- The release: ", began.elapsed()]);
    while arrivals.total() < backlog && began.elapsed() < CATCH_UP_TIMEOUT {
        sleep(Duration::from_millis(20)).await;
    }
    lines.push(line_of![
        "- Catching up all of them: ",
        began.elapsed(),
        ", with a peak of ",
        onbeat.usage().peak_memory()?,
        " MB"
    ]);
    arrivals
        .await_punctuality(JOBS)
        .await
        .require_exactly_once()?;
    Ok(lines)
}
