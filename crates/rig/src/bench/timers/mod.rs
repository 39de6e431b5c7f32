//! Measures timers: very many that are pending, setting them, and their falling due. Each row has a new server.

mod callers;
mod falling_due;
mod pending;
mod setting;
mod timer_job;

use std::fmt;
use std::time::Duration;

use onbeat_rig::Kind;

use self::callers::{Callers, Interface, Keys};
use self::timer_job::TimerJob;
use crate::onbeat::Onbeat;
use crate::options::Options;
use crate::peers::db_scheduler;
use crate::rounds::{Line, TABLE_HEAD, print_row};

#[derive(Clone, Copy)]
enum Work {
    Setting(Callers),
    Steady { per_second: usize },
    Backlog { timers: usize },
    Pending { timers: usize },
}

pub async fn measure(options: &Options) -> anyhow::Result<()> {
    let duration = Duration::from_secs(options.seconds.unwrap_or(10).max(1).into());
    println!("{TABLE_HEAD}");
    for work in all_work(options) {
        for database in [Kind::Sqlite, Kind::Postgres] {
            let round = async || {
                let onbeat = Onbeat::on(&options.server, database).await?;
                work.run(&TimerJob::define(&onbeat).await?, options, duration)
                    .await
            };
            print_row(options, &format!("{work}, on {database}"), round).await?;
        }
        if let Some(hosts) = &options.java_peers {
            work.run_peer(&hosts.canonicalize()?, options, duration)
                .await?;
        }
    }
    Ok(())
}

fn all_work(options: &Options) -> Vec<Work> {
    let mut all = Vec::new();
    for callers in [Callers::BATCHES, Callers::SINGLE] {
        for keys in [Keys::Rising, Keys::Random] {
            for interface in [Interface::Rest, Interface::Link] {
                all.push(Work::Setting(Callers {
                    keys,
                    interface,
                    ..callers
                }));
            }
        }
    }
    all.extend([
        Work::Steady {
            per_second: options.scaled(5000),
        },
        Work::Backlog {
            timers: options.scaled(1_000_000),
        },
        Work::Pending {
            timers: options.scaled(10_000_000),
        },
    ]);
    all
}

impl Work {
    async fn run(
        self,
        job: &TimerJob<'_>,
        options: &Options,
        duration: Duration,
    ) -> anyhow::Result<Line> {
        match self {
            Self::Setting(callers) => setting::measure(job, callers, duration).await,
            Self::Steady { per_second } => falling_due::steady(job, per_second, duration).await,
            Self::Backlog { timers } => falling_due::backlog(job, timers).await,
            Self::Pending { timers } => {
                pending::measure(job, timers, options.scaled(1000), duration).await
            }
        }
    }

    /// Prints db-scheduler's row, if it has one for this work.
    async fn run_peer(
        self,
        hosts: &std::path::Path,
        options: &Options,
        duration: Duration,
    ) -> anyhow::Result<()> {
        let name = |work: &dyn fmt::Display| format!("{work}, by {}", db_scheduler::DESCRIPTION);
        match self {
            Self::Setting(Callers {
                batch: 1,
                count,
                keys,
                interface: Interface::Link,
            }) => {
                let work = format!("Setting timers singly from {count} threads, with {keys}");
                let round = async || {
                    db_scheduler::set_singly(hosts, count, keys == Keys::Random, duration).await
                };
                print_row(options, &name(&work), round).await
            }
            Self::Steady { per_second } => {
                print_row(options, &name(&self), async || {
                    db_scheduler::steady(hosts, per_second, duration).await
                })
                .await
            }
            Self::Backlog { timers } => {
                print_row(options, &name(&self), async || {
                    db_scheduler::backlog(hosts, timers).await
                })
                .await
            }
            Self::Setting(_) | Self::Pending { .. } => Ok(()),
        }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting(callers) => write!(f, "Setting timers {callers}"),
            Self::Steady { per_second } => write!(f, "{per_second} timers a second falling due"),
            Self::Backlog { timers } => write!(f, "{timers} timers due in one instant"),
            Self::Pending { timers } => write!(f, "{timers} pending timers"),
        }
    }
}
