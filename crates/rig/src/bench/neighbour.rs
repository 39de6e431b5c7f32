//! What each input of the hostile neighbour costs the server, and another group's jobs.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use chrono::Utc;
use clap::ValueEnum;
use onbeat_executor::Run;
use onbeat_rig::eventually;
use onbeat_rig::hostile::{Input, Neighbour};
use serde_json::json;

use crate::executors::HANDLER;
use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::rounds::{median, repeat};
use crate::thread::Thread;

const GROUP: &str = "punctual";
/// The jobs are spread over the second, so that a short stall is likely to meet one.
const JOBS: usize = 20;
const MAX_MEGABYTES: f64 = 400.0;
const MAX_LATENESS_MS: i64 = 250;

/// What the other group's handler has seen, in milliseconds.
#[derive(Default)]
struct Starts {
    worst_lateness: AtomicI64,
    latest_due: AtomicI64,
}

/// What one input has cost in one round.
struct Cost {
    answer: String,
    took: Duration,
    cpu: Duration,
    disk: f64,
    memory: f64,
    lateness: i64,
}

pub async fn measure(options: &Options) -> anyhow::Result<()> {
    println!(
        "| Name | Input | Answer | Took | CPU | Disk | Peak memory | Worst lateness | Within aims |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for input in Input::value_variants() {
        let Some(value) = input.to_possible_value() else {
            continue;
        };
        let name = value.get_name();
        if !name.contains(&options.matching) {
            continue;
        }
        let about = value.get_help().map(ToString::to_string);
        // A server that dies of one input must not cost the other rows.
        let rounds = repeat(options, async || measure_one(options, *input).await).await;
        let figures = rounds.map(|rounds| cells(&rounds));
        let figures = figures.unwrap_or_else(|error| format!("{error:#} | | | | | | **no**"));
        println!("| `{name}` | {} | {figures} |", about.unwrap_or_default());
    }
    Ok(())
}

/// Each input gets a new server.
async fn measure_one(options: &Options, input: Input) -> anyhow::Result<Cost> {
    let onbeat = Onbeat::on_sqlite(&options.server).await?;
    let neighbour = Neighbour::move_in(&onbeat.site).await?;
    neighbour.prepare(input).await?;
    let starts = Arc::<Starts>::default();
    let builder = onbeat.endpoint().builder(GROUP);
    let builder = builder.handler_with(
        HANDLER,
        starts.clone(),
        async |starts: Arc<Starts>, run: Run| {
            starts.note(run.scheduled_at().timestamp_millis());
            Ok(())
        },
    );
    // The executor has its own thread, so that the neighbour's work in this process does not make it late.
    let _executor = Thread::start(async move || Ok(builder.start().await?)).await?;
    onbeat.load(GROUP, JOBS, true, json!({})).await?;
    starts.await_a_whole_second().await?;

    let usage = onbeat.usage();
    usage.forget_peak()?;
    starts.worst_lateness.store(0, Ordering::Relaxed);
    let cpu_before = usage.cpu()?;
    let disk_before = onbeat.disk()?;
    let began = Instant::now();
    let answer = neighbour.send(input).await?;
    let took = began.elapsed();
    starts.await_a_whole_second().await?;

    let cpu = usage.cpu()?.saturating_sub(cpu_before);
    let disk = onbeat.disk()? - disk_before;
    let memory = usage.peak_memory()?;
    let lateness = starts.worst_lateness.load(Ordering::Relaxed);
    Ok(Cost {
        answer,
        took,
        cpu,
        disk,
        memory,
        lateness,
    })
}

fn cells(rounds: &[Cost]) -> String {
    let answer = &rounds[0].answer;
    let took = median(rounds, |cost| cost.took);
    let cpu = median(rounds, |cost| cost.cpu);
    let disk = median(rounds, |cost| cost.disk);
    let memory = median(rounds, |cost| cost.memory);
    let lateness = median(rounds, |cost| cost.lateness);
    let is_within_aims = memory < MAX_MEGABYTES && lateness <= MAX_LATENESS_MS;
    let verdict = if is_within_aims { "yes" } else { "**no**" };
    format!(
        "{answer} | {took:.1?} | {cpu:.1?} | {disk:.0} MB | {memory:.0} MB | {lateness} ms | {verdict}"
    )
}

impl Starts {
    fn note(&self, due: i64) {
        let lateness = Utc::now().timestamp_millis() - due;
        self.worst_lateness.fetch_max(lateness, Ordering::Relaxed);
        self.latest_due.fetch_max(due, Ordering::Relaxed);
    }

    /// Waits for the start of a run that falls due over a second from now. By then, the runs that were
    /// held up have shown their lateness.
    async fn await_a_whole_second(&self) -> anyhow::Result<()> {
        let wanted = Utc::now().timestamp_millis() + 1000;
        let has_come = async || (self.latest_due.load(Ordering::Relaxed) > wanted).then_some(());
        eventually("the other group's jobs to run", has_come).await
    }
}
