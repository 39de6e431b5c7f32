//! Searches 1 GB of logs, and measures how late that makes another group's jobs.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures_util::future::try_join_all;
use onbeat_executor::Run;
use onbeat_rig::{Kind, eventually};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::bystanders::Bystanders;
use crate::executors::HANDLER;
use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::rounds::{Line, line_of, print_medians};

const GROUP: &str = "searched";
const TOTAL_BYTES: usize = 1_000_000_000;
/// The last of these is short enough to be stored in its run's row.
const LOG_BYTES: [usize; 3] = [1_000_000, 10_000, 2000];

/// A line has this many bytes as it is stored, with the time that the executor puts before it.
const LINE_BYTES: usize = 125;
const TIME_BYTES: usize = 25;

/// The logs are written in waves of this size, so that the executor never has to cut one.
const WAVE_BYTES: usize = 10_000_000;
const TIMERS_PER_CALL: usize = 1000;
/// Every line has an order number of this form. Only the oldest and the newest run have this one.
const NEEDLE: &str = "ORD-00000000";
/// A caller may have this many searches open.
const AT_ONCE: usize = 4;
const STEPS: [&str; 6] = [
    "reserved", "priced", "invoiced", "paid", "packed", "shipped",
];

#[derive(Deserialize)]
struct Matches {
    items: Vec<Value>,
    next: Value,
}

/// How long a search has taken, from its request on.
struct Timing {
    first_match: Duration,
    end: Duration,
}

/// The logs are written once for each row, and only the searches are repeated.
pub async fn measure(options: &Options) -> anyhow::Result<()> {
    println!(
        "| Logs | First match | End | Server's CPU | Peak memory | Worst lateness | {AT_ONCE} at once; worst lateness | Keys and parameters |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for database in [Kind::Sqlite, Kind::Postgres] {
        for log_bytes in LOG_BYTES {
            let runs = options.scaled(TOTAL_BYTES / log_bytes).max(2);
            let name = format!("{runs} of {} KB, on {database}", log_bytes / 1000);
            if !options
                .matching
                .split(',')
                .all(|piece| name.contains(piece))
            {
                continue;
            }
            let onbeat = Onbeat::on(&options.server, database).await?;
            write_logs(&onbeat, runs, log_bytes).await?;
            let bystanders = Bystanders::start(&onbeat).await?;
            print_medians(options, async || {
                Ok(vec![round(&onbeat, &bystanders, &name).await?])
            })
            .await?;
        }
    }
    Ok(())
}

async fn round(onbeat: &Onbeat, bystanders: &Bystanders, name: &str) -> anyhow::Result<Line> {
    let usage = onbeat.usage();
    usage.forget_peak()?;
    bystanders.take_worst_lateness().await?;
    let cpu_before = usage.cpu()?;
    let Timing { first_match, end } = search(onbeat, "logs").await?;
    let cpu = usage.cpu()?.saturating_sub(cpu_before);
    let memory = usage.peak_memory()?;
    let lateness = bystanders.take_worst_lateness().await?;

    let began = Instant::now();
    try_join_all((0..AT_ONCE).map(|_| search(onbeat, "logs"))).await?;
    let all_ended = began.elapsed();
    let lateness_beside_all = bystanders.take_worst_lateness().await?;
    let of_runs = search(onbeat, "runs").await?.end;
    Ok(line_of![
        format!("| {name} | "),
        first_match,
        " | ",
        end,
        " | ",
        cpu,
        " | ",
        memory,
        " MB | ",
        lateness,
        " | ",
        all_ended,
        "; ",
        lateness_beside_all,
        " | ",
        of_runs,
        " |",
    ])
}

/// Makes one plain call, which must find both runs that have the needle and come to the end of history.
async fn search(onbeat: &Onbeat, list: &str) -> anyhow::Result<Timing> {
    let endpoint = onbeat.endpoint();
    let http = reqwest::Client::builder().no_proxy().build()?;
    let url = format!(
        "{}/api/v1/{list}?search={}",
        endpoint.url,
        NEEDLE.to_lowercase()
    );
    let began = Instant::now();
    let mut reply = http
        .get(url)
        .bearer_auth(&endpoint.token)
        .send()
        .await?
        .error_for_status()?;
    let mut body = Vec::new();
    let mut first_match = None;
    while let Some(bytes) = reply.chunk().await? {
        body.extend(bytes);
        if String::from_utf8_lossy(&body).contains(NEEDLE) {
            first_match.get_or_insert(began.elapsed());
        }
    }
    let end = began.elapsed();
    let Matches { items, next } = serde_json::from_slice(&body)?;
    ensure!(
        items.len() == 2 && next.is_null(),
        "the search gave {} matches, and the cursor {next}",
        items.len()
    );
    let first_match = first_match.context("no match has the text")?;
    Ok(Timing { first_match, end })
}

/// Has a linked executor write the logs, as the runs of timers.
async fn write_logs(onbeat: &Onbeat, runs: usize, log_bytes: usize) -> anyhow::Result<()> {
    let lines = log_bytes / LINE_BYTES;
    let write = move |run: Run| async move {
        let mut random = SmallRng::seed_from_u64(
            run.params()
                .bytes()
                .fold(0, |seed, byte| seed << 5 ^ u64::from(byte)),
        );
        run.log(log_line(run.params(), &mut random));
        for _ in 1..lines {
            let order = order_number(random.random_range(1..100_000_000));
            run.log(log_line(&order, &mut random));
        }
        Ok(())
    };
    let _executor = onbeat
        .endpoint()
        .builder(GROUP)
        .handler(HANDLER, write)
        .start()
        .await?;
    onbeat.await_executor(GROUP).await?;
    let api = onbeat.api();
    let job = json!({"group": GROUP, "name": "ship", "task": {"handler": HANDLER}});
    let job = api.post("/jobs", job).await?["id"].take();

    let order_of = |index: usize| order_number(if index + 1 == runs { 0 } else { index });
    let timer =
        |index: &usize| json!({"key": index.to_string(), "in": 0, "params": order_of(*index)});
    let indexes = Vec::from_iter(0..runs);
    // The two runs with the needle have waves to themselves, which makes them the oldest and the newest.
    let middle = indexes[1..runs - 1].chunks((WAVE_BYTES / log_bytes).max(1));
    let mut written = 0;
    for wave in [&indexes[..1]]
        .into_iter()
        .chain(middle)
        .chain([&indexes[runs - 1..]])
    {
        for some in wave.chunks(TIMERS_PER_CALL) {
            let items = Value::from_iter(some.iter().map(timer));
            api.post(&format!("/jobs/{job}/timers"), json!({"items": items}))
                .await?;
        }
        written += wave.len();
        onbeat.await_successes(written as u64).await?;
        await_whole_log(onbeat, lines * LINE_BYTES).await?;
    }
    Ok(())
}

/// Checks that the newest run's log is stored with all its bytes.
async fn await_whole_log(onbeat: &Onbeat, bytes: usize) -> anyhow::Result<()> {
    let api = onbeat.api();
    let run = api.get("/runs?limit=1").await?["items"][0]["id"].take();
    let path = format!("/runs/{run}/log/download");
    let is_whole = async || {
        let (_, text) = api.send("GET", &path, Value::Null).await.ok()?;
        (text.len() >= bytes).then_some(())
    };
    eventually(
        &format!("the {bytes} bytes of the log of run {run}"),
        is_whole,
    )
    .await
}

fn order_number(number: usize) -> String {
    format!("ORD-{number:08}")
}

fn log_line(order: &str, random: &mut SmallRng) -> String {
    let step = STEPS[random.random_range(0..STEPS.len())];
    let customer: u32 = random.random_range(0..1_000_000);
    let millis: u32 = random.random_range(1..500);
    let request: u64 = random.random();

    let line = format!(
        "INFO Order {order} of customer {customer} was {step} in {millis} ms, request={request:016x}"
    );
    format!("{line:<0$}", LINE_BYTES - TIME_BYTES - 1)
}
