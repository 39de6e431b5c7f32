//! The jobs that take timers, their handler, and what the servers have stored of the timers.

use std::time::Duration;

use chrono::{DateTime, Utc};
use onbeat_executor::{Builder, Run};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::journal::{Journal, Role};
use crate::api::Api;
use crate::executors::{NATIVE_GROUP, XXL_GROUP};
use crate::load::{DRAIN_TIMEOUT, TIMEOUT_SECONDS};

const NAME_PREFIX: &str = "timers-";
/// With this many, every server is likely to own one.
const LINKED_JOBS: usize = 6;
const LISTENING_JOBS: usize = 2;
/// The first attempt fails for one in this many timers on the link.
const FAILING_EVERY: i64 = 10;

#[derive(Debug, Deserialize)]
pub struct TimerJob {
    pub id: i32,
    pub group: String,
    pub name: String,
    pub retries: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct StoredTimer {
    pub key: String,
    pub at: DateTime<Utc>,
    pub state: String,
    pub run: Option<i64>,
}

impl TimerJob {
    pub fn is_linked(&self) -> bool {
        self.group == NATIVE_GROUP
    }
}

/// Every timer of a round has a number of its own.
pub fn key(number: i64) -> String {
    format!("order-{number}")
}

/// The Java host records only an instant, so a timer's parameters are its number as one.
pub fn params(number: i64) -> String {
    instant(number)
}

pub fn instant(unix_millis: i64) -> String {
    DateTime::from_timestamp_millis(unix_millis)
        .unwrap_or_default()
        .to_rfc3339()
}

pub fn definitions(has_xxl: bool) -> Vec<Value> {
    let linked = (0..LINKED_JOBS).map(|index| {
        json!({
            "group": NATIVE_GROUP,
            "name": format!("{NAME_PREFIX}{index}"),
            "task": {"handler": "timer"},
            "retries": index % 2,
            "retry_delay": 0,
            "timer_concurrency": (index % 3 == 0).then_some(4),
            "timeout": TIMEOUT_SECONDS,
        })
    });
    let listening = (0..LISTENING_JOBS).filter(|_| has_xxl).map(|index| {
        json!({
            "group": XXL_GROUP,
            "name": format!("{NAME_PREFIX}listening-{index}"),
            "task": {"handler": "record"},
            "timeout": TIMEOUT_SECONDS,
        })
    });
    linked.chain(listening).collect()
}

pub async fn jobs(api: &Api) -> anyhow::Result<Vec<TimerJob>> {
    api.all(&format!("/jobs?search={NAME_PREFIX}&")).await
}

pub fn with_handler(builder: Builder, journal: &Journal) -> Builder {
    builder.handler_with(
        "timer",
        journal.clone(),
        async |journal: Journal, run: Run| {
            let work = async {
                let number = DateTime::parse_from_rfc3339(run.params())?.timestamp_millis();
                // The handler takes a while, so that faults also find timers under way.
                sleep(Duration::from_millis(number.unsigned_abs() % 4 * 20)).await;
                if number % FAILING_EVERY == 0 && run.attempt_number() == 1 {
                    return Err("The first try fails, as planned.".into());
                }
                Ok(String::new())
            };
            journal.record(Role::Timer, &run, work).await
        },
    )
}

/// Gives up in the end, and leaves it to the check to name the timers that are still pending.
pub async fn await_none_pending(api: &Api, jobs: &[TimerJob]) -> anyhow::Result<()> {
    let deadline = Instant::now() + DRAIN_TIMEOUT;
    for job in jobs {
        let path = format!("/jobs/{}/timer-summary", job.id);
        while api.get(&path).await?["pending"] != 0 && Instant::now() < deadline {
            sleep(Duration::from_millis(100)).await;
        }
    }
    Ok(())
}

pub async fn stored(api: &Api, jobs: &[TimerJob]) -> anyhow::Result<Vec<StoredTimer>> {
    let mut timers = Vec::new();
    for job in jobs {
        for state in ["pending", "fired", "cancelled", "expired"] {
            timers.extend(
                api.all(&format!("/jobs/{}/timers?state={state}&", job.id))
                    .await?,
            );
        }
    }
    Ok(timers)
}
