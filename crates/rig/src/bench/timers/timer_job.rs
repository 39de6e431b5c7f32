//! The one job that takes all timers of a measurement, in a group with a token of its own.

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use onbeat_executor::{Executor, Failure, Run};
use onbeat_rig::eventually;
use serde::Deserialize;
use serde_json::json;

use super::callers::Keys;
use crate::arrivals::Arrivals;
use crate::connection::{Connection, Identified};
use crate::executors::{Endpoint, HANDLER, note};
use crate::ledger::Ledger;
use crate::onbeat::Onbeat;

pub const GROUP: &str = "measured";
const TIMER_HANDLER: &str = "expire";

pub struct TimerJob<'a> {
    pub onbeat: &'a Onbeat,
    pub id: i64,
    pub name: &'static str,
    /// This has the group's own token, as an application would.
    pub endpoint: Endpoint,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Listed>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    key: String,
    at: DateTime<Utc>,
    params: String,
}

/// A timer's parameters are its number and its time in Unix milliseconds, so that the handler need believe no server.
pub fn params(number: usize, due: i64) -> String {
    format!("{number} {due}")
}

fn read_params(params: &str) -> anyhow::Result<(usize, i64)> {
    let (number, due) = params
        .split_once(' ')
        .context("the parameters are not a timer's")?;
    Ok((number.parse()?, due.parse()?))
}

impl<'a> TimerJob<'a> {
    pub async fn define(onbeat: &'a Onbeat) -> anyhow::Result<Self> {
        let group = onbeat.api().post("/groups", json!({"name": GROUP})).await?;
        let token = group["token"]
            .as_str()
            .context("the group has no token")?
            .to_owned();
        Self::create(
            onbeat,
            "expire-order",
            Endpoint {
                token,
                ..onbeat.endpoint()
            },
        )
        .await
    }

    /// Defines another such job in the same group.
    pub async fn sibling(&self, name: &'static str) -> anyhow::Result<Self> {
        Self::create(self.onbeat, name, self.endpoint.clone()).await
    }

    async fn create(
        onbeat: &'a Onbeat,
        name: &'static str,
        endpoint: Endpoint,
    ) -> anyhow::Result<Self> {
        let job = json!({"group": GROUP, "name": name, "task": {"handler": TIMER_HANDLER}});
        let Identified { id } = onbeat.api().call("POST", "/jobs", job).await?;
        Ok(Self {
            onbeat,
            id,
            name,
            endpoint,
        })
    }

    /// Starts the group's executor, which notes timers in `ledger` and scheduled runs in `arrivals`.
    pub async fn link(&self, ledger: &Ledger, arrivals: &Arrivals) -> anyhow::Result<Executor> {
        let builder =
            self.endpoint
                .builder(GROUP)
                .handler_with(TIMER_HANDLER, ledger.clone(), expire);
        Ok(builder
            .handler_with(HANDLER, arrivals.clone(), note)
            .start()
            .await?)
    }

    /// Takes the schedules from so many jobs that [`Onbeat::load`] has defined.
    pub async fn stop_scheduled(&self, jobs: usize) -> anyhow::Result<()> {
        self.onbeat.define(GROUP, jobs, |_| json!({})).await
    }

    /// Reads all pending timers, and fails unless they are exactly the first `count`, as they were set.
    pub async fn require_pending(&self, keys: Keys, count: usize) -> anyhow::Result<()> {
        self.require_pending_count(count).await?;
        let listed = Ledger::new(count)?;
        let mut connection = Connection::open(&self.onbeat.endpoint()).await?;
        let mut cursor = String::new();
        loop {
            let path = format!("/jobs/{}/timers?limit=1000{cursor}", self.id);
            let page: Page =
                serde_json::from_slice(&connection.rest("GET", &path, String::new()).await?)?;
            for timer in page.items {
                let (number, due) = read_params(&timer.params)?;
                ensure!(
                    timer.key == keys.of(number) && timer.at.timestamp_millis() == due,
                    "the timer {} is not as it was set",
                    timer.key
                );
                listed.note(number);
            }
            let Some(next) = page.next else {
                return listed
                    .require_exactly_once()
                    .map(drop)
                    .context("in the list of timers");
            };
            cursor = format!(
                "&cursor={}",
                String::from_iter(url::form_urlencoded::byte_serialize(next.as_bytes()))
            );
        }
    }

    /// Waits until the group's history has a success for each start that `started` counts, and no more.
    pub async fn require_all_stored(&self, started: impl Fn() -> u64) -> anyhow::Result<()> {
        let agrees = async || {
            let totals = self.onbeat.api().totals_in(GROUP).await.ok()?;
            (totals.get("succeeded") == Some(&started())).then_some(())
        };
        eventually("one stored success for each start", agrees).await?;
        self.require_pending_count(0).await
    }

    async fn require_pending_count(&self, count: usize) -> anyhow::Result<()> {
        let summary = self
            .onbeat
            .api()
            .get(&format!("/jobs/{}/timer-summary", self.id))
            .await?;
        ensure!(
            summary["pending"] == count,
            "{} timers are pending, and not {count}",
            summary["pending"]
        );
        Ok(())
    }
}

async fn expire(ledger: Ledger, run: Run) -> Result<(), Failure> {
    let started = Utc::now();
    let (number, due) = read_params(run.params())?;
    ledger.note_due(number, due, started);
    Ok(())
}
