//! What each input of the hostile neighbour costs the server, and another group's jobs.

use std::time::{Duration, Instant};

use clap::ValueEnum;

use onbeat_rig::hostile::{Input, Neighbour};

use crate::bystanders::Bystanders;
use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::rounds::{median, repeat};

const MAX_MEGABYTES: f64 = 400.0;
const MAX_LATENESS: Duration = Duration::from_millis(250);

/// What one input has cost in one round.
struct Cost {
    answer: String,
    took: Duration,
    cpu: Duration,
    disk: f64,
    memory: f64,
    lateness: Duration,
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
    let bystanders = Bystanders::start(&onbeat).await?;

    let usage = onbeat.usage();
    usage.forget_peak()?;

    let cpu_before = usage.cpu()?;
    let disk_before = onbeat.disk()?;
    let began = Instant::now();
    let answer = neighbour.send(input).await?;
    let took = began.elapsed();
    let lateness = bystanders.take_worst_lateness().await?;

    let cpu = usage.cpu()?.saturating_sub(cpu_before);
    let disk = onbeat.disk()? - disk_before;
    let memory = usage.peak_memory()?;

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
    let is_within_aims = memory < MAX_MEGABYTES && lateness <= MAX_LATENESS;
    let verdict = if is_within_aims { "yes" } else { "**no**" };
    format!(
        "{answer} | {took:.1?} | {cpu:.1?} | {disk:.0} MB | {memory:.0} MB | {lateness:?} | {verdict}"
    )
}
