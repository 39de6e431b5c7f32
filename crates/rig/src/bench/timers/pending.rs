//! Compares a server that has very many pending timers with the same server before it had any.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::callers::{Callers, Until};
use super::timer_job::{GROUP, TimerJob};
use crate::arrivals::{Arrivals, Punctuality};
use crate::ledger::Ledger;
use crate::rounds::{Line, line_of};

/// The first timer is due this far ahead, which is after the measurement on any machine.
const FIRST_DUE: TimeDelta = TimeDelta::hours(6);
const SPREAD_OVER: TimeDelta = TimeDelta::days(30);

/// A server after a restart, with jobs that fire every second.
struct Restarted {
    ready: Duration,
    memory: f64,
    lateness: Punctuality,
}

pub async fn measure(
    job: &TimerJob<'_>,
    count: usize,
    scheduled_jobs: usize,
    duration: Duration,
) -> anyhow::Result<Line> {
    let without = restart(job, scheduled_jobs, duration).await?;
    let first_due = (Utc::now() + FIRST_DUE).timestamp_millis();
    let due =
        |number: usize| first_due + SPREAD_OVER.num_milliseconds() * number as i64 / count as i64;
    let set = Callers::BATCHES.set(job, Until::Count(count), due).await?;
    let memory_after_setting = job.onbeat.usage().memory()?;
    let with = restart(job, scheduled_jobs, duration).await?;
    job.require_pending(Callers::BATCHES.keys, count).await?;

    let mut line = line_of![
        "Set at ",
        set.rate(),
        " a second; memory ",
        memory_after_setting,
        " MB then, ",
        with.memory,
        " MB after a restart, and ",
        without.memory,
        " MB with none; ready in ",
        with.ready,
        ", and in ",
        without.ready,
        " with none"
    ];
    line.append(
        with.lateness
            .after(format!("; {scheduled_jobs} scheduled runs a second")),
    );
    line.append(without.lateness.after("; the same with none"));
    Ok(line)
}

async fn restart(
    job: &TimerJob<'_>,
    scheduled_jobs: usize,
    duration: Duration,
) -> anyhow::Result<Restarted> {
    let onbeat = job.onbeat;
    onbeat.stop().await?;
    let ready = onbeat.start().await?;
    let no_timers = Ledger::new(0)?;
    let arrivals = Arrivals::default();
    let executor = job.link(&no_timers, &arrivals).await?;
    onbeat.load(GROUP, scheduled_jobs, true, json!({})).await?;
    let lateness = arrivals
        .sample(duration.as_secs() as u32, scheduled_jobs)
        .await;
    let memory = onbeat.usage().memory()?;
    job.stop_scheduled(scheduled_jobs).await?;
    executor.shutdown().await;
    lateness.require_exactly_once()?;
    no_timers.require_exactly_once()?;
    Ok(Restarted {
        ready,
        memory,
        lateness,
    })
}
