//! Measures a server with next to nothing to do.

use std::time::{Duration, Instant};

use anyhow::Context;
use onbeat_executor::Run;
use onbeat_rig::Kind;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::arrivals::Arrivals;
use crate::executors::HANDLER;
use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::rounds::{Line, line_of, median};
use crate::usage::Usage;

const TRIGGERS: usize = 200;

pub async fn measure(options: &Options) -> anyhow::Result<Vec<Line>> {
    let onbeat = Onbeat::prepare(&options.server, Kind::Sqlite, 1).await?;
    let mut lines = vec![line_of![
        "- Ready, on a first start: ",
        onbeat.start().await?
    ]];
    let endpoint = onbeat.endpoint();
    let standalone = match &options.executor {
        Some(program) => Some(onbeat.standalone_executor(program, "idle").await?),
        None => None,
    };
    onbeat.console_user().await?.time("/jobs").await?;
    sleep(Duration::from_secs(10)).await;
    lines.push(line_of![
        "- The server, after a sign-in and a page: ",
        onbeat.usage().memory()?,
        " MB"
    ]);
    if standalone.is_some() {
        lines.push(line_of![
            "- The standalone executor, linked: ",
            Usage::of(&standalone).memory()?,
            " MB"
        ]);
    }
    lines.push(line_of![
        "- From a trigger call to the handler, with its commit: median ",
        trigger(&onbeat).await?
    ]);

    let arrivals = Arrivals::default();
    let _executor = endpoint.link("single", &arrivals).await?;
    onbeat.load("single", 1, false, json!({})).await?;
    let punctuality = arrivals.sample(options.seconds.unwrap_or(20), 1).await;
    punctuality.require_exactly_once()?;
    lines.push(punctuality.after("- One job, from the due instant to the handler"));
    Ok(lines)
}

async fn trigger(onbeat: &Onbeat) -> anyhow::Result<Duration> {
    let (starts, mut started) = mpsc::unbounded_channel();
    let note =
        async |starts: mpsc::UnboundedSender<Instant>, _: Run| Ok(starts.send(Instant::now())?);
    let _executor = onbeat
        .endpoint()
        .builder("triggered")
        .handler_with(HANDLER, starts, note)
        .start()
        .await?;
    onbeat.define("triggered", 1, |_| json!({})).await?;
    let job = onbeat.api().get("/jobs?group=triggered").await?["items"][0]["id"].take();
    let mut delays = Vec::new();
    for _ in 0..TRIGGERS {
        sleep(Duration::from_millis(20)).await;
        let called = Instant::now();
        onbeat
            .api()
            .post(&format!("/jobs/{job}/trigger"), json!({}))
            .await?;
        delays.push(started.recv().await.context("the executor has stopped")? - called);
    }
    Ok(median(&delays, |delay| *delay))
}
