//! The jobs of a round, and their history afterwards.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::api::Api;
use crate::executors::{Executors, NATIVE_GROUP, XXL_GROUP, XXL_PARAMS};

/// Open runs get this long to end, which is longer than it takes to give an attempt up and work off what waited behind it.
pub(crate) const DRAIN_TIMEOUT: Duration = Duration::from_secs(420);

/// This bounds how long a job waits for an executor that was killed out of sight.
pub(crate) const TIMEOUT_SECONDS: u32 = 120;

/// Jobs that fire every second. One in twenty has a child, and with XXL-JOB's executor one in ten runs there.
pub struct Load {
    definitions: Vec<Value>,
}

pub struct History {
    pub jobs: Vec<Job>,
    pub runs: Vec<Run>,
    /// How many runs the daily totals say have ended.
    pub total: u64,
    /// When the stop of all jobs had been acknowledged.
    pub stopped_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct Job {
    pub id: i32,
    pub group: String,
    pub name: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    /// A job that only takes timers has neither this nor a parent.
    pub schedule: Option<Value>,
    pub fan_out: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Run {
    pub id: i64,
    pub job: i32,
    pub scheduled_at: DateTime<Utc>,
    pub state: String,
    pub reason: Option<Value>,
    /// The key of the timer that became this run.
    pub timer: Option<String>,
    pub fan_out: Option<Counts>,
    pub attempts: Vec<Attempt>,
}

/// A fan-out's items, as its run counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct Counts {
    pub total: usize,
    pub succeeded: usize,
    pub failed: usize,
    pub cancelled: usize,
    pub open: usize,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Attempt {
    pub id: i64,
    pub state: String,
    /// The attempt is one of a fan-out's `then`.
    #[serde(default)]
    pub then: bool,
    pub reason: Option<Value>,
    pub diagnosis: Option<Value>,
}

impl Attempt {
    pub fn has_succeeded(&self) -> bool {
        self.state == "succeeded"
    }

    /// The server gave the attempt up, so its handler may have done anything or nothing.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self.state.as_str(), "lost" | "timed_out")
    }
}

impl Job {
    /// The name of the job's parent, if it has one.
    pub fn parent(&self) -> Option<&str> {
        self.name.strip_prefix("child-of-")
    }
}

impl Load {
    pub async fn begin(api: &Api, executors: &Executors, jobs: usize) -> anyhow::Result<Self> {
        let mut definitions = Vec::new();
        for index in 0..jobs {
            let (group, params) = if executors.has_xxl && index % 10 == 9 {
                (XXL_GROUP, XXL_PARAMS)
            } else {
                (NATIVE_GROUP, "")
            };
            let name = format!("job-{index}");
            let task = json!({"handler": "record"});
            if index % 20 == 0 {
                definitions.push(json!({"group": group, "name": format!("child-of-{name}"), "task": task, "after": [name], "timeout": TIMEOUT_SECONDS}));
            }
            let schedule = json!({"cron": "* * * * * ?"});
            definitions.push(json!({"group": group, "name": name, "task": task, "params": params, "schedule": schedule, "misfire": "all", "timeout": TIMEOUT_SECONDS}));
        }
        api.post("/apply", json!({"jobs": definitions})).await?;
        Ok(Self { definitions })
    }

    /// Adds jobs, which are stopped and read with the others.
    pub(crate) async fn add(&mut self, api: &Api, definitions: Vec<Value>) -> anyhow::Result<()> {
        api.post("/apply", json!({"jobs": definitions})).await?;
        self.definitions.extend(definitions);
        Ok(())
    }

    /// Stops the jobs, and waits until no run is open, or far longer than that may take.
    pub async fn end(mut self, api: &Api) -> anyhow::Result<History> {
        for job in &mut self.definitions {
            if job["after"].is_null() {
                job["enabled"] = json!(false);
            }
        }
        api.post("/apply", json!({"jobs": self.definitions}))
            .await?;
        let stopped_at = Utc::now();
        // Only the load's own groups are judged, since a hostile neighbour may be at work in another.
        let groups = self
            .definitions
            .iter()
            .filter_map(|job| job["group"].as_str());
        let groups = BTreeSet::from_iter(groups);
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        let mut idle_polls = 0;
        // One poll can miss a run that is between two states, or a child that is between two servers.
        while idle_polls < 3 && Instant::now() < deadline {
            idle_polls += 1;
            for group in &groups {
                for state in ["queued", "running"] {
                    let path = format!("/runs?group={group}&state={state}&limit=1");
                    if api.get(&path).await?["items"] != json!([]) {
                        idle_polls = 0;
                    }
                }
            }
            sleep(Duration::from_millis(300)).await;
        }
        let mut history = History {
            jobs: Vec::new(),
            runs: Vec::new(),
            total: 0,
            stopped_at,
        };
        for group in groups {
            history.total += api.totals_in(group).await?.values().sum::<u64>();
            history
                .jobs
                .extend(api.all::<Job>(&format!("/jobs?group={group}&")).await?);
            history
                .runs
                .extend(api.all::<Run>(&format!("/runs?group={group}&")).await?);
        }
        Ok(history)
    }
}
