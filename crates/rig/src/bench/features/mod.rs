//! Times each feature through each interface, at two sizes and on two databases.

mod calls;
mod executors;
mod installation;
mod report;
mod table;

use std::time::Duration;

use anyhow::Context;
use onbeat_rig::Kind;

use self::calls::Client;
use self::installation::Installation;
use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::rounds::{median, repeat};

const DATABASES: [Kind; 2] = [Kind::Sqlite, Kind::Postgres];
/// The numbers of jobs. All else that is stored grows with them.
const SIZES: [usize; 2] = [1000, 10_000];
const MIN_CALLS: usize = 3;
const MAX_CALLS: usize = 9;
/// A call is repeated beyond the minimum only until it has taken this long in all.
const TIME_FOR_A_CALL: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
struct Timing {
    feature: &'static str,
    interface: &'static str,
    time: Duration,
}

pub async fn measure(options: &Options) -> anyhow::Result<()> {
    let mut columns = Vec::new();
    for database in DATABASES {
        for jobs in SIZES {
            let rounds = repeat(options, async || round(options, database, jobs).await).await;
            let rounds = rounds.with_context(|| format!("with {jobs} jobs on {database}"))?;
            let of_rounds = |(row, timing): (usize, &Timing)| Timing {
                time: median(&rounds, |round| round[row].time),
                ..*timing
            };
            columns.push(rounds[0].iter().enumerate().map(of_rounds).collect());
        }
    }
    report::print(&columns);
    Ok(())
}

async fn round(options: &Options, database: Kind, jobs: usize) -> anyhow::Result<Vec<Timing>> {
    let onbeat = Onbeat::on(&options.server, database).await?;
    let mut installation = Installation::fill(&onbeat, jobs).await?;
    let mut client = Client::sign_in(&onbeat, &options.server).await?;
    let mut timings = Vec::new();
    for feature in table::features()? {
        if !feature.name.contains(&options.matching) {
            continue;
        }
        for call in &feature.calls {
            let time =
                typical(async || client.time(&feature, call, installation.draw()).await).await;
            timings.push(Timing {
                feature: feature.name,
                interface: call.interface.name(),
                time: time.with_context(|| format!("{}: {}", feature.name, call.request))?,
            });
        }
    }
    timings.extend(executors::measure(&onbeat, &options.matching).await?);
    Ok(timings)
}

/// Gives the median of several calls, each of which says how long it took.
async fn typical(
    mut call: impl AsyncFnMut() -> anyhow::Result<Duration>,
) -> anyhow::Result<Duration> {
    let mut times = Vec::new();
    while times.len() < MIN_CALLS
        || (times.len() < MAX_CALLS && times.iter().sum::<Duration>() < TIME_FOR_A_CALL)
    {
        times.push(call().await?);
    }
    Ok(median(&times, |time| *time))
}
