//! Measures timers that fall due, at a steady rate or all at once.

use std::time::Duration;

use anyhow::ensure;
use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::callers::{Callers, Until};
use super::timer_job::{GROUP, TimerJob};
use crate::arrivals::{Arrivals, wait_until};
use crate::ledger::Ledger;
use crate::onbeat::soon;
use crate::rounds::{Line, line_of};

/// So many timers of another job show how long the setting will take.
const TRIAL_TIMERS: usize = 20_000;
/// The setting is given this many times as long as the trial suggests, since it slows down as the table grows.
const SETTING_MARGIN: f64 = 2.0;
const SCHEDULED_JOBS: usize = 100;
const LONGEST_BACKLOG_SECONDS: i64 = 3600;

pub async fn steady(
    job: &TimerJob<'_>,
    per_second: usize,
    duration: Duration,
) -> anyhow::Result<Line> {
    let count = per_second * duration.as_secs() as usize;
    let ledger = Ledger::new(count)?;
    let _executor = job.link(&ledger, &Arrivals::default()).await?;
    let first_due = set_ahead(job, count, |number| (number * 1000 / per_second) as i64).await?;
    wait_until(first_due).await;
    ledger.await_started(count).await?;
    job.require_all_stored(|| count as u64).await?;
    Ok(ledger.require_exactly_once()?.after("Lateness"))
}

/// The scheduled jobs are in the timers' group, and share its one executor.
pub async fn backlog(job: &TimerJob<'_>, count: usize) -> anyhow::Result<Line> {
    let ledger = Ledger::new(count)?;
    let arrivals = Arrivals::default();
    let _executor = job.link(&ledger, &arrivals).await?;
    job.onbeat
        .load(GROUP, SCHEDULED_JOBS, true, json!({}))
        .await?;
    let due = set_ahead(job, count, |_| 0).await?;
    arrivals.watch(due / 1000..due / 1000 + LONGEST_BACKLOG_SECONDS);
    let usage = job.onbeat.usage();
    wait_until(due - 1000).await;
    usage.forget_peak()?;
    let mut memory = line_of![
        "; memory ",
        usage.memory()?,
        " MB before, after each quarter"
    ];
    wait_until(due).await;
    for quarter in 1..=4 {
        ledger.await_started(count * quarter / 4).await?;
        memory.append(line_of![" ", usage.memory()?, ","]);
    }
    memory.append(line_of![" and at most ", usage.peak_memory()?]);
    arrivals.stop_watching();
    let scheduled = arrivals.await_punctuality(SCHEDULED_JOBS).await;
    scheduled.require_exactly_once()?;
    job.stop_scheduled(SCHEDULED_JOBS).await?;
    job.require_all_stored(|| count as u64 + arrivals.total())
        .await?;

    let mut line = line_of!["All started in ", ledger.require_exactly_once()?.worst];
    line.append(memory);
    line.append(scheduled.after("; the group's scheduled jobs meanwhile"));
    Ok(line)
}

/// Sets timers for a whole second that comes after the last is set, and gives it in Unix milliseconds.
/// `offset` says how many milliseconds after that second each timer is due.
async fn set_ahead(
    job: &TimerJob<'_>,
    count: usize,
    offset: impl Fn(usize) -> i64,
) -> anyhow::Result<i64> {
    let tomorrow = (Utc::now() + TimeDelta::days(1)).timestamp_millis();
    let trial_job = job.sibling("trial").await?;
    let trial = Callers::BATCHES
        .set(&trial_job, Until::Count(count.min(TRIAL_TIMERS)), |_| {
            tomorrow
        })
        .await?;
    let allowed = Duration::from_secs_f64(SETTING_MARGIN * count as f64 / trial.rate());
    let first_due = soon(TimeDelta::from_std(allowed)? + TimeDelta::seconds(1)).timestamp_millis();
    let set = Callers::BATCHES
        .set(job, Until::Count(count), |number| {
            first_due + offset(number)
        })
        .await?;
    ensure!(
        Utc::now().timestamp_millis() < first_due,
        "the timers fell due before all were set, which took {:?}",
        set.took
    );
    Ok(first_due)
}
