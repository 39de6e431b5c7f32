//! The schedulers that Onbeat is compared with, each with its usual settings.

pub mod db_scheduler;
mod embedded;
mod ratch_job;
mod xxl_job;

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use onbeat_rig::{Process, Storage};
use tempfile::TempDir;

use crate::arrivals::Arrivals;
use crate::options::Options;
use crate::thread::Thread;

const GROUP: &str = "measured";

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    RatchJob,
    XxlJob,
    Quartz,
    ElasticJob,
}

/// The jobs that a peer is to fire.
pub struct Jobs<'a> {
    pub count: usize,
    pub cron: String,
    pub arrivals: &'a Arrivals,
}

/// A peer whose jobs are firing. The fields are dropped in their order, so the scheduler ends before its storage goes.
pub struct Running {
    pub scheduler: Process,
    _executor: Thread,
    _zookeeper: Option<Process>,
    _database: Option<Storage>,
    _folder: TempDir,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::RatchJob => "ratch-job",
            Self::XxlJob => "XXL-JOB",
            Self::Quartz => "Quartz",
            Self::ElasticJob => "Elastic-Job",
        }
    }

    /// The options name the files that each peer needs.
    pub fn files(self, options: &Options) -> Option<&Path> {
        match self {
            Self::RatchJob => options.ratch_job.as_deref(),
            Self::XxlJob => options.xxl_job_admin.as_deref(),
            Self::Quartz | Self::ElasticJob => options.java_peers.as_deref(),
        }
    }

    /// A Java program is slow until its code has been compiled.
    pub fn warm_up(self) -> Duration {
        Duration::from_secs(if self == Self::RatchJob { 3 } else { 15 })
    }

    pub async fn start(self, options: &Options, jobs: &Jobs<'_>) -> anyhow::Result<Running> {
        let files = self
            .files(options)
            .context("the peer is not given")?
            .canonicalize()?;
        match self {
            Self::RatchJob => ratch_job::start(&files, jobs).await,
            Self::XxlJob => {
                let schema = options
                    .xxl_job_schema
                    .as_ref()
                    .context("the schema is not given")?;
                xxl_job::start(&files, schema, jobs).await
            }
            Self::Quartz => embedded::quartz(&files, jobs).await,
            Self::ElasticJob => embedded::elastic_job(&files, jobs).await,
        }
    }
}

/// Gives the JDBC form of a database's URL, with its user and password.
fn jdbc_url(url: &url::Url) -> String {
    let driver = if url.scheme() == "mysql" {
        "mysql"
    } else {
        "postgresql"
    };
    format!(
        "jdbc:{driver}://127.0.0.1:{}{}?user={}&password={}&{}",
        url.port().unwrap_or_default(),
        url.path(),
        url.username(),
        url.password().unwrap_or_default(),
        // Onbeat's own connections go without TLS too.
        if driver == "mysql" {
            "sslMode=DISABLED"
        } else {
            "sslmode=disable"
        },
    )
}
