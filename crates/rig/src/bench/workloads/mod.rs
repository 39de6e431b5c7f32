//! Measures work that arrives in bulk, each kind on a new server.

mod definitions;
mod requests;
mod runs;

use std::fmt;
use std::time::Duration;

use onbeat_rig::Kind;

use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::rounds::{Line, TABLE_HEAD, print_row};

const GROUP: &str = "measured";

#[derive(Clone, Copy)]
enum Workload {
    Triggers { are_keyed: bool },
    Creations,
    Apply { jobs: usize },
    CappedRuns { runs: usize, cap: usize },
    Backfills { jobs: usize, days: u64 },
    Scripts { shards: usize },
    PageList { jobs: usize },
}

const WORKLOADS: [Workload; 9] = [
    Workload::Triggers { are_keyed: false },
    Workload::Triggers { are_keyed: true },
    Workload::Creations,
    Workload::Apply { jobs: 20_000 },
    Workload::CappedRuns {
        runs: 2000,
        cap: 10,
    },
    Workload::Backfills {
        jobs: 20,
        days: 100,
    },
    Workload::Scripts { shards: 100 },
    Workload::Scripts { shards: 1000 },
    Workload::PageList { jobs: 50_000 },
];

pub async fn measure(options: &Options) -> anyhow::Result<()> {
    println!("{TABLE_HEAD}");
    for workload in WORKLOADS {
        for database in [Kind::Sqlite, Kind::Postgres] {
            let name = format!("{workload}, on {database}");
            let round = async || {
                let onbeat = Onbeat::on(&options.server, database).await?;
                workload.run(&onbeat, options).await
            };
            print_row(options, &name, round).await?;
        }
    }
    Ok(())
}

impl Workload {
    async fn run(self, onbeat: &Onbeat, options: &Options) -> anyhow::Result<Line> {
        let duration = Duration::from_secs(options.seconds.unwrap_or(5).into());
        match self {
            Self::Triggers { are_keyed } => requests::triggers(onbeat, duration, are_keyed).await,
            Self::Creations => requests::creations(onbeat, duration).await,
            Self::Apply { jobs } => definitions::apply(onbeat, jobs).await,
            Self::CappedRuns { runs, cap } => runs::capped(onbeat, runs, cap).await,
            Self::Backfills { jobs, days } => runs::backfills(onbeat, jobs, days).await,
            Self::Scripts { shards } => {
                runs::scripts(onbeat, options.executor.as_deref(), shards).await
            }
            Self::PageList { jobs } => definitions::page_list(onbeat, jobs).await,
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let callers = requests::CALLERS;
        match self {
            Self::Triggers { are_keyed: false } => {
                write!(f, "Plain triggers from {callers} callers")
            }
            Self::Triggers { are_keyed: true } => {
                write!(f, "Keyed triggers from {callers} callers")
            }
            Self::Creations => write!(f, "Jobs created by {callers} callers"),
            Self::Apply { jobs } => write!(f, "An apply of {jobs} jobs"),
            Self::CappedRuns { runs, cap } => write!(f, "{runs} runs under a cap of {cap}"),
            Self::Backfills { jobs, days } => write!(
                f,
                "Backfills of {days} days for {jobs} jobs that log a line"
            ),
            Self::Scripts { shards } => write!(f, "A run of {shards} shell scripts"),
            Self::PageList { jobs } => write!(f, "XXL-JOB's pageList, ten rows of {jobs} jobs"),
        }
    }
}
