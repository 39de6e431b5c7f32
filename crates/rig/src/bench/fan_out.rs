//! Measures one run with very many items that do nothing, and compares its memory with that of a small run.

use std::time::{Duration, Instant};

use anyhow::ensure;
use onbeat_executor::{Executor, Item, Run};
use onbeat_rig::{Kind, eventually};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::connection::Identified;
use crate::ledger::Ledger;
use crate::onbeat::{ConsoleUser, Onbeat};
use crate::options::Options;
use crate::rounds::{TABLE_HEAD, line_of, print_row};

const GROUP: &str = "measured";
const FEW_ITEMS: usize = 10_000;

struct Outcome {
    /// From the trigger to the start of `then`.
    took: Duration,
    peak_memory: f64,
    halfway: PageTimes,
    afterwards: PageTimes,
}

struct PageTimes {
    console: Duration,
    items: Duration,
}

/// A start of `then`.
struct Then {
    at: Instant,
    params: String,
}

pub async fn measure(options: &Options) -> anyhow::Result<()> {
    let items = options.scaled(1_000_000);
    let few = FEW_ITEMS.min(items);
    println!("{TABLE_HEAD}");
    for database in [Kind::Sqlite, Kind::Postgres] {
        let round = async || {
            let small = fan_out(&Onbeat::on(&options.server, database).await?, few).await?;
            let large = fan_out(&Onbeat::on(&options.server, database).await?, items).await?;
            Ok(line_of![
                items as f64 / large.took.as_secs_f64(),
                " a second; at most ",
                large.peak_memory,
                " MB, and ",
                small.peak_memory,
                format!(" MB for {few} items; the run's page takes "),
                large.halfway.console,
                " halfway and ",
                large.afterwards.console,
                " afterwards, and the first page of items ",
                large.halfway.items,
                " and ",
                large.afterwards.items
            ])
        };
        print_row(
            options,
            &format!("A fan-out of {items} items, on {database}"),
            round,
        )
        .await?;
    }
    Ok(())
}

async fn fan_out(onbeat: &Onbeat, items: usize) -> anyhow::Result<Outcome> {
    let api = onbeat.api();
    let ledger = Ledger::new(items)?;
    let (then_starts, mut thens) = mpsc::unbounded_channel();
    let executor = link(onbeat, items, &ledger, then_starts).await?;
    onbeat.await_executor(GROUP).await?;
    let job = json!({
        "group": GROUP,
        "name": "sync",
        "task": {"handler": "list"},
        "fan_out": {"task": {"handler": "item"}, "then": {"handler": "then"}},
    });
    let job: Identified = api.call("POST", "/jobs", job).await?;
    let user = onbeat.console_user().await?;
    // Checking the password takes more memory than much of the work.
    onbeat.usage().forget_peak()?;

    let began = Instant::now();
    let run: Identified = api
        .call("POST", &format!("/jobs/{}/trigger", job.id), json!({}))
        .await?;
    ledger.await_started(items / 2).await?;
    let halfway = time_pages(&user, run.id).await?;
    ledger.await_started(items).await?;
    let ended = async || {
        let run = api.get(&format!("/runs/{}?wait=1s", run.id)).await.ok()?;
        run["ended_at"].is_string().then_some(run)
    };
    let ended = eventually("the run to end", ended).await?;
    let peak_memory = onbeat.usage().peak_memory()?;
    let afterwards = time_pages(&user, run.id).await?;
    executor.shutdown().await;

    let all_succeeded = |counts: &Value| counts["total"] == items && counts["succeeded"] == items;
    ensure!(
        ended["state"] == "succeeded" && all_succeeded(&ended["fan_out"]),
        "the run has ended as {ended}"
    );
    ledger.require_exactly_once()?;
    ensure!(thens.len() == 1, "`then` started {} times", thens.len());
    let then = thens.try_recv()?;
    ensure!(
        all_succeeded(&serde_json::from_str(&then.params)?),
        "`then` was given {}",
        then.params
    );
    Ok(Outcome {
        took: then.at - began,
        peak_memory,
        halfway,
        afterwards,
    })
}

async fn link(
    onbeat: &Onbeat,
    items: usize,
    ledger: &Ledger,
    then_starts: mpsc::UnboundedSender<Then>,
) -> anyhow::Result<Executor> {
    let list = async |items: usize, run: Run| {
        let item = |number: usize| Item::new(format!("district-{number}"), number.to_string());
        run.emit((0..items).map(item)).await?;
        Ok(())
    };
    let item = async |ledger: Ledger, run: Run| {
        ledger.note(run.params().parse()?);
        Ok(())
    };
    let then = async |starts: mpsc::UnboundedSender<Then>, run: Run| {
        Ok(starts.send(Then {
            at: Instant::now(),
            params: run.params().to_owned(),
        })?)
    };
    let builder = onbeat
        .endpoint()
        .builder(GROUP)
        .handler_with("list", items, list)
        .handler_with("item", ledger.clone(), item);
    Ok(builder
        .handler_with("then", then_starts, then)
        .start()
        .await?)
}

async fn time_pages(user: &ConsoleUser, run: i64) -> anyhow::Result<PageTimes> {
    Ok(PageTimes {
        console: user.time(&format!("/runs/{run}")).await?,
        items: user.time(&format!("/api/v1/runs/{run}/items")).await?,
    })
}
