//! The benchmark behind `docs/performance.md`, for Linux. `scripts/bench` builds and runs it.

mod arrivals;
mod bystanders;
mod connection;
mod endurance;
mod executors;
mod fan_out;
mod features;
mod holds;
mod idle;
mod joins;
mod ledger;
mod limits;
mod logging;
mod neighbour;
mod onbeat;
mod options;
mod peers;
mod plot;

mod rates;
mod rounds;
mod search;
mod seeds;
mod sizes;
mod targeting;
mod thread;
mod timers;
mod usage;
mod workloads;

use clap::{Parser, ValueEnum};

use crate::options::{Options, Part};
use crate::rounds::print_medians;

/// The executors should take as little as they can from the scheduler, whichever it is.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut options = Options::parse();
    options.server = options.server.canonicalize()?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    // Dropping the work ends its processes.
    tokio::select! {
        outcome = Box::pin(run(&options)) => outcome,
        _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
    }
}

async fn run(options: &Options) -> anyhow::Result<()> {
    let is_wanted = |part: &&Part| {
        if options.parts.is_empty() {
            **part != Part::Soak
        } else {
            options.parts.contains(part)
        }
    };
    for part in Part::value_variants().iter().filter(is_wanted) {
        let about = part
            .to_possible_value()
            .and_then(|value| Some(value.get_help()?.to_string()));
        println!("\n## {}\n", about.unwrap_or_default());
        match part {
            Part::Limits => print_medians(options, limits::measure).await?,
            Part::Idle => print_medians(options, async || idle::measure(options).await).await?,
            Part::Bursts => plot::draw(
                &rates::measure(options, rates::bursts()).await?,
                options.plot.as_deref(),
            )?,
            Part::Logging => logging::measure(options).await?,
            Part::Spread => _ = rates::measure(options, rates::spread()).await?,
            Part::Workloads => workloads::measure(options).await?,
            Part::Timers => timers::measure(options).await?,
            Part::FanOut => fan_out::measure(options).await?,
            Part::Search => search::measure(options).await?,
            Part::Features => features::measure(options).await?,
            Part::Clusters => _ = rates::measure(options, rates::clusters()).await?,
            Part::Sustained => _ = rates::measure(options, rates::sustained()).await?,
            Part::Jobs => print_medians(options, async || sizes::many_jobs(options).await).await?,
            Part::History => {
                print_medians(options, async || sizes::long_history(options).await).await?
            }
            Part::Holds => print_medians(options, async || holds::measure(options).await).await?,
            Part::Joins => print_medians(options, async || joins::measure(options).await).await?,
            Part::Overload => endurance::overload(options).await?,
            Part::Neighbour => neighbour::measure(options).await?,
            Part::Soak => endurance::soak(options).await?,
        }
    }
    Ok(())
}
