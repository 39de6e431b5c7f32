//! Measures how many timers a second the server commits.

use std::time::Duration;

use chrono::Utc;

use super::callers::{Callers, Until};
use super::timer_job::TimerJob;
use crate::rounds::{Line, line_of};

const HALF_AN_HOUR_MILLIS: i64 = 1_800_000;

pub async fn measure(
    job: &TimerJob<'_>,
    callers: Callers,
    duration: Duration,
) -> anyhow::Result<Line> {
    let due = |_| Utc::now().timestamp_millis() + duration.as_millis() as i64 + HALF_AN_HOUR_MILLIS;
    let mut set = callers.set(job, Until::Elapsed(duration), due).await?;
    // The kill shows that what was acknowledged had been stored.
    job.onbeat.site.nodes[0].process.kill().await?;
    job.onbeat.start().await?;
    job.require_pending(callers.keys, set.count).await?;
    set.replies.sort();
    let percentile = |percent: usize| set.replies[set.replies.len() * percent / 100];
    Ok(line_of![
        set.rate(),
        " a second; a reply takes ",
        percentile(50),
        ", p99 ",
        percentile(99)
    ])
}
