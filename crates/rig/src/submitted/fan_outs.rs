//! Jobs that fan out again and again, their handlers, and what the servers have stored of their items.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use onbeat_executor::{Builder, Failure, Item, Run};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::journal::{Journal, Role};
use crate::api::Api;
use crate::executors::NATIVE_GROUP;
use crate::load::{Attempt, History, TIMEOUT_SECONDS};

pub const ITEMS: usize = 20;
pub const RETRIES: usize = 2;
pub const TOLERATED: usize = 2;
const JOBS: usize = 2;
const CONCURRENT_READS: usize = 4;

#[derive(Clone, Debug, Deserialize)]
pub struct StoredItem {
    pub key: String,
    pub params: String,
    pub state: String,
    pub attempts: Vec<Attempt>,
}

/// Each job has a child. One job has few items under way at once, and the other delays its retries.
pub fn definitions() -> Vec<Value> {
    let with_child = |index: usize| {
        let name = format!("fan-out-{index}");
        let child = json!({
            "group": NATIVE_GROUP,
            "name": format!("child-of-{name}"),
            "task": {"handler": "record"},
            "after": [name],
            "overlap": "allow",
            "timeout": TIMEOUT_SECONDS,
        });
        let fan_out = json!({
            "task": {"handler": "item"},
            "then": {"handler": "then"},
            "concurrency": (index == 0).then_some(5),
            "tolerate": TOLERATED,
        });
        let parent = json!({
            "group": NATIVE_GROUP,
            "name": name,
            "task": {"handler": "list"},
            "fan_out": fan_out,
            "schedule": {"cron": "* * * * * ?"},
            "misfire": "all",
            "overlap": "allow",
            "retries": RETRIES,
            "retry_delay": index,
            "timeout": TIMEOUT_SECONDS,
        });
        [parent, child]
    };
    (0..JOBS).flat_map(with_child).collect()
}

pub fn key(index: usize) -> String {
    format!("item-{index}")
}

/// Sums up the items as `then` does, from each one's key and whether it succeeded.
pub fn summary<'a>(items: impl IntoIterator<Item = (&'a str, bool)>) -> String {
    let mut items = Vec::from_iter(
        items
            .into_iter()
            .map(|(key, succeeded)| format!("{key}={succeeded}")),
    );
    items.sort();
    items.join(" ")
}

pub fn with_handlers(builder: Builder, journal: &Journal) -> Builder {
    builder
        .handler_with(
            "list",
            journal.clone(),
            async |journal: Journal, run: Run| {
                journal.record(Role::FirstTask, &run, list(&run)).await
            },
        )
        .handler_with(
            "item",
            journal.clone(),
            async |journal: Journal, run: Run| {
                journal.record(Role::Item, &run, work_on_item(&run)).await
            },
        )
        .handler_with(
            "then",
            journal.clone(),
            async |journal: Journal, run: Run| journal.record(Role::Then, &run, sum_up(&run)).await,
        )
}

/// In every third run, the first try fails after half of the list.
async fn list(run: &Run) -> Result<String, Failure> {
    let item = |index: usize| Item::new(key(index), index.to_string());
    run.emit(Vec::from_iter((0..ITEMS / 2).map(item))).await?;
    sleep(Duration::from_millis(100)).await;
    if run.scheduled_at().timestamp() % 3 == 0 && run.attempt_number() == 1 {
        return Err("The first try stops halfway, as planned.".into());
    }
    run.emit(Vec::from_iter((ITEMS / 2..ITEMS).map(item)))
        .await?;
    Ok(String::new())
}

/// Some items need a retry and one fails for good. In every fourth run, more do than are tolerated.
async fn work_on_item(run: &Run) -> Result<String, Failure> {
    let index: usize = run.params().parse()?;
    let failing = if run.scheduled_at().timestamp() % 4 == 0 {
        TOLERATED + 1
    } else {
        1
    };
    sleep(Duration::from_millis(index as u64 % 5 * 30)).await;
    if index < failing || (index % 8 == 7 && run.attempt_number() == 1) {
        return Err("The item fails, as planned.".into());
    }
    Ok(String::new())
}

async fn sum_up(run: &Run) -> Result<String, Failure> {
    let mut pages = run.results();
    let mut results = Vec::new();
    while let Some(page) = pages.next_page().await? {
        results.extend(page);
    }
    Ok(summary(
        results
            .iter()
            .map(|result| (result.key.as_str(), result.succeeded)),
    ))
}

/// Gives the items of each run that fanned out, by the run's id.
pub async fn stored_items(
    api: &Api,
    history: &History,
) -> anyhow::Result<HashMap<i64, Vec<StoredItem>>> {
    let read = async |run: i64| anyhow::Ok((run, api.all(&format!("/runs/{run}/items?")).await?));
    let runs = history.runs.iter().filter(|run| run.fan_out.is_some());
    stream::iter(Vec::from_iter(runs.map(|run| run.id)))
        .map(read)
        .buffer_unordered(CONCURRENT_READS)
        .try_collect()
        .await
}
