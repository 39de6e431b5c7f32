//! Measures joins that pair by period, and the calls that show them.

use chrono::TimeDelta;
use serde_json::json;

use crate::arrivals::{Arrivals, wait_until};
use crate::onbeat::{Onbeat, soon};
use crate::options::Options;
use crate::rounds::{Line, line_of};
use crate::sizes::time_pages;

const GROUP: &str = "joined";
/// Every third job waits for the two before it, which fire each second.
const JOBS: usize = 1_500;

pub async fn measure(options: &Options) -> anyhow::Result<Vec<Line>> {
    let onbeat = Onbeat::on_sqlite(&options.server).await?;
    let arrivals = Arrivals::default();
    let _executor = onbeat.endpoint().link(GROUP, &arrivals).await?;
    let start = soon(TimeDelta::milliseconds(2 * JOBS as i64));
    let settings = |index: usize| match index % 3 {
        2 => {
            json!({"after": [format!("job-{}", index - 2), format!("job-{}", index - 1)], "join": "all"})
        }
        _ => json!({"schedule": {"cron": "* * * * * ?", "start": start}}),
    };
    onbeat.define(GROUP, JOBS, settings).await?;
    wait_until(start.timestamp_millis()).await;
    let sample = arrivals.sample(options.seconds.unwrap_or(120), JOBS).await;
    sample.require_exactly_once()?;
    let mut lines = vec![
        sample.after(format!("- {} joins a second, with their parents", JOBS / 3)),
        line_of!["- Peak memory: ", onbeat.usage().peak_memory()?, " MB"],
    ];

    let run = onbeat
        .api()
        .get("/runs?job=3&state=succeeded&limit=1")
        .await?["items"][0]["id"]
        .take();
    let pages = format!(
        "/api/v1/jobs/3/waits /api/v1/jobs/3/days /api/v1/chains/{run} /jobs/3 /chains/{run}"
    );
    lines.extend(time_pages(&onbeat.console_user().await?, &pages, 5).await?);
    Ok(lines)
}
