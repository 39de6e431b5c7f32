//! Times a run's way through both kinds of executor, which are the Rust library's two modes.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use onbeat_executor::{Failure, Run};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{Timing, typical};
use crate::connection::Connection;
use crate::executors::HANDLER;
use crate::onbeat::Onbeat;

/// With this as its parameter, the handler runs until it is cancelled. Any other is the number of lines to log.
const UNTIL_CANCELLED: &str = "wait";
const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Step {
    ToHandler,
    ToResult { lines: usize },
    ReadLog { lines: usize },
    Cancel,
}

const STEPS: [(&str, Step); 6] = [
    ("From a trigger to the handler", Step::ToHandler),
    ("From a trigger to the result", Step::ToResult { lines: 5 }),
    (
        "From a trigger to the result, with 10,000 lines of log",
        Step::ToResult { lines: 10_000 },
    ),
    ("Read a new log of 5 lines", Step::ReadLog { lines: 5 }),
    (
        "Read a new log of 10,000 lines",
        Step::ReadLog { lines: 10_000 },
    ),
    ("From a cancel to the run's end", Step::Cancel),
];

/// A job whose handler says when it starts.
struct Job {
    id: Value,
    connection: Connection,
    starts: mpsc::UnboundedReceiver<Instant>,
}

pub async fn measure(onbeat: &Onbeat, matching: &str) -> anyhow::Result<Vec<Timing>> {
    let mut timings = Vec::new();
    for (group, interface) in [
        ("linked", "linked executor"),
        ("listening", "listening executor"),
    ] {
        onbeat.define(group, 1, |_| json!({})).await?;
        let (started, starts) = mpsc::unbounded_channel();
        let logs = tempfile::tempdir()?;
        let mut builder = onbeat
            .endpoint()
            .builder(group)
            .handler_with(HANDLER, started, handle);
        if group == "listening" {
            builder = builder.listen(([127, 0, 0, 1], 0)).log_dir(logs.path());
        }
        let executor = builder.start().await?;
        onbeat.await_executor(group).await?;
        let mut job = Job {
            id: onbeat.api().get(&format!("/jobs?group={group}")).await?["items"][0]["id"].take(),
            connection: Connection::open(&onbeat.endpoint()).await?,
            starts,
        };
        for (feature, step) in STEPS
            .into_iter()
            .filter(|(feature, _)| feature.contains(matching))
        {
            let time = typical(async || job.time(step).await).await;
            let time = time.with_context(|| format!("{feature}, on the {interface}"))?;
            timings.push(Timing {
                feature,
                interface,
                time,
            });
        }
        executor.shutdown().await;
    }
    Ok(timings)
}

async fn handle(started: mpsc::UnboundedSender<Instant>, run: Run) -> Result<(), Failure> {
    started.send(Instant::now())?;
    if run.params() == UNTIL_CANCELLED {
        run.cancelled().await;
        return Ok(());
    }
    for line in 1..=run.params().parse()? {
        run.log(log_line(line));
    }
    Ok(())
}

fn log_line(line: usize) -> String {
    format!("Step {line} has finished, and found nothing to complain of.")
}

impl Job {
    async fn time(&mut self, step: Step) -> anyhow::Result<Duration> {
        let (params, wait) = match step {
            Step::ToHandler => ("0".to_owned(), 0),
            Step::ToResult { lines } | Step::ReadLog { lines } => (lines.to_string(), 30),
            Step::Cancel => (UNTIL_CANCELLED.to_owned(), 0),
        };
        let trigger = format!("/jobs/{}/trigger?wait={wait}", self.id);
        let called = Instant::now();
        let reply = self
            .connection
            .rest("POST", &trigger, json!({"params": params}).to_string())
            .await?;
        let answered = Instant::now();
        let run = format!("/runs/{}", serde_json::from_slice::<Value>(&reply)?["id"]);
        let started = timeout(START_TIMEOUT, self.starts.recv()).await?;
        let started = started.context("the executor has stopped")?;

        let began = Instant::now();
        let time = match step {
            Step::ToHandler => started - called,
            Step::ToResult { .. } => answered - called,
            Step::ReadLog { lines } => {
                let log = self.get(&format!("{run}/log/download")).await?;
                let time = began.elapsed();
                ensure!(
                    log.contains(&log_line(lines)),
                    "the log lacks its last line"
                );
                time
            }
            Step::Cancel => {
                self.connection
                    .rest("POST", &format!("{run}/cancel"), String::new())
                    .await?;
                self.await_state(&run, "cancelled").await?;
                return Ok(began.elapsed());
            }
        };
        self.await_state(&run, "succeeded").await?;
        Ok(time)
    }

    async fn await_state(&mut self, run: &str, state: &str) -> anyhow::Result<()> {
        let run: Value = serde_json::from_str(&self.get(&format!("{run}?wait=30")).await?)?;
        ensure!(
            run["state"] == state,
            "a run has not ended as {state}: {run}"
        );
        Ok(())
    }

    async fn get(&mut self, path: &str) -> anyhow::Result<String> {
        let reply = self.connection.rest("GET", path, String::new()).await?;
        Ok(String::from_utf8(reply.into())?)
    }
}
