//! The benchmark's command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
pub struct Options {
    /// The `onbeat` program
    #[arg(long)]
    pub server: PathBuf,
    /// The `onbeat-executor` program
    #[arg(long)]
    pub executor: Option<PathBuf>,
    /// The `ratchjob` program. It listens on every interface, so give it only inside a network namespace
    #[arg(long)]
    pub ratch_job: Option<PathBuf>,
    /// The folder into which `scripts/bench` has built the hosts of Quartz, Elastic-Job and db-scheduler
    #[arg(long, value_name = "FOLDER")]
    pub java_peers: Option<PathBuf>,
    /// The jar of XXL-JOB's admin, which is then measured too
    #[arg(long, value_name = "JAR", requires = "xxl_job_schema")]
    pub xxl_job_admin: Option<PathBuf>,
    /// That admin's `tables_xxl_job.sql`
    #[arg(long, value_name = "FILE", requires = "xxl_job_admin")]
    pub xxl_job_schema: Option<PathBuf>,
    /// Where to draw the bursts, as SVG
    #[arg(long)]
    pub plot: Option<PathBuf>,
    /// For each measurement of a load [default: as each part has it]
    #[arg(long)]
    pub seconds: Option<u32>,
    /// Each figure is the median of this many rounds. The overload and the soak have one
    #[arg(long, default_value = "3")]
    pub rounds: NonZeroUsize,
    /// For each load of the bursts, spread, clusters and sustained [default: as each part has it]
    #[arg(long)]
    pub jobs: Option<usize>,
    /// Multiplies the numbers of timers, items and searched logs, and the rate at which timers fall due
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR")]
    pub scale: f64,
    /// Only the loads with this in their description, or the features and the neighbour's inputs with this in their name.
    /// For the workloads, timers, fan-out and search it may be several pieces with commas between them, all of which a row must have
    #[arg(long, default_value = "")]
    pub matching: String,
    /// What to measure [default: all but the soak]
    pub parts: Vec<Part>,
}

impl Options {
    pub fn scaled(&self, size: usize) -> usize {
        ((size as f64 * self.scale).round() as usize).max(1)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    /// Bare HTTP calls and bare rows
    Limits,
    /// The start, memory at rest, and single runs
    Idle,
    /// All jobs due in the same instant, beside the peers
    Bursts,
    /// A burst whose handlers log, and other jobs on the same executor
    Logging,
    /// Evenly spread load, by itself and beside executors that hang or are many
    Spread,
    /// Triggers, new jobs, a large apply, a group's cap, backfills and scripts, in bulk
    Workloads,
    /// Setting timers, their falling due, and ten million that are pending, beside db-scheduler
    Timers,
    /// One run with a million items
    FanOut,
    /// A search of 1 GB of logs, beside another group's jobs
    Search,
    /// Each feature through each interface, at two sizes
    Features,
    /// PostgreSQL and MySQL, with one server and three
    Clusters,
    /// 100,000 and 1,000,000 jobs
    Jobs,
    /// Ten million stored runs
    History,
    /// Releasing a hold with a large backlog
    Holds,
    /// Joins that pair by period
    Joins,
    /// More than the server can do, and then nothing
    Overload,
    /// Hostile input from one group, beside another group's jobs
    Neighbour,
    /// Five minutes at a high rate on each database
    Sustained,
    /// An hour with short retention
    Soak,
}
