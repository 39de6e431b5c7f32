//! Runs db-scheduler's one-time tasks, which are its timers, inside the Java host of `crates/rig/peers/db-scheduler/`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use chrono::DateTime;
use onbeat_rig::{Kind, Process, Storage, connect, eventually, open_folder};
use sea_orm::{ConnectionTrait, DbBackend, Statement};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use super::embedded::java;
use super::jdbc_url;
use crate::ledger::Ledger;
use crate::rounds::{Line, line_of};
use crate::usage::Usage;

/// These are the host's settings. All but the interval are those of db-scheduler's own benchmark.
pub const DESCRIPTION: &str =
    "db-scheduler on postgres (20 threads, lock-and-fetch from 4.0 to 20.0, polling every 50 ms)";

/// The fields are dropped in their order, so the host ends before its storage goes.
struct Host {
    process: Process,
    /// The host connects once its tasks are set.
    reports: BufReader<TcpStream>,
    storage: Storage,
    _folder: TempDir,
}

pub async fn set_singly(
    hosts: &Path,
    threads: usize,
    has_random_keys: bool,
    duration: Duration,
) -> anyhow::Result<Line> {
    let keys = if has_random_keys { "random" } else { "rising" };
    let mut host = Host::start(
        hosts,
        &format!("set {threads} {keys} {}", duration.as_millis()),
    )
    .await?;
    let count = host.reports.read_i64().await?;
    let took = Duration::from_nanos(host.reports.read_u64().await?);
    let stored = count_tasks(&host.storage).await?;
    ensure!(stored == count, "of {count} tasks, {stored} were stored");
    Ok(line_of![count as f64 / took.as_secs_f64(), " a second"])
}

pub async fn steady(hosts: &Path, per_second: usize, duration: Duration) -> anyhow::Result<Line> {
    let (ledger, _) = fire(hosts, per_second * duration.as_secs() as usize, duration).await?;
    Ok(ledger.require_exactly_once()?.after("Lateness"))
}

pub async fn backlog(hosts: &Path, count: usize) -> anyhow::Result<Line> {
    let (ledger, peak_memory) = fire(hosts, count, Duration::ZERO).await?;
    Ok(line_of![
        "All started in ",
        ledger.require_exactly_once()?.worst,
        "; memory at most ",
        peak_memory,
        " MB"
    ])
}

/// Runs tasks that fall due evenly over `spread`. Gives their starts, and the host's peak memory meanwhile.
async fn fire(hosts: &Path, count: usize, spread: Duration) -> anyhow::Result<(Ledger, f64)> {
    let mut host = Host::start(hosts, &format!("fire {count} {}", spread.as_millis())).await?;
    let usage = Usage::of([&host.process]);
    usage.forget_peak()?;
    let ledger = Ledger::new(count)?;
    let storage = &host.storage;
    let all_done = async {
        ledger.await_started(count).await?;
        let none_left = async || (count_tasks(storage).await.ok()? == 0).then_some(());
        eventually("db-scheduler to remove its finished tasks", none_left).await
    };
    tokio::select! {
        outcome = all_done => outcome?,
        outcome = note_starts(&mut host.reports, &ledger) => outcome?,
    }
    Ok((ledger, usage.peak_memory()?))
}

/// Reads what `Arrivals.java` writes.
async fn note_starts(reports: &mut BufReader<TcpStream>, ledger: &Ledger) -> anyhow::Result<()> {
    loop {
        let number = reports.read_i64().await?.try_into()?;
        let due = reports.read_i64().await?;
        let started = DateTime::from_timestamp_micros(reports.read_i64().await?);
        ledger.note_due(number, due, started.context("a time is out of range")?);
    }
}

impl Host {
    async fn start(hosts: &Path, arguments: &str) -> anyhow::Result<Self> {
        let folder = open_folder()?;
        let storage =
            Storage::set_up(Kind::Postgres, folder.path().join("data"), folder.path()).await?;
        let url = jdbc_url(&storage.url().context("the database has no URL")?);
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut process = java(
            &hosts.join("db-scheduler"),
            "DbSchedulerHost",
            &url,
            folder.path(),
        );
        process
            .command
            .push(listener.local_addr()?.port().to_string().into());
        process.command.extend(arguments.split(' ').map(Into::into));
        process.start()?;
        let has_ended = async {
            while process.is_running() {
                sleep(Duration::from_secs(1)).await;
            }
        };
        let (socket, _) = tokio::select! {
            accepted = listener.accept() => accepted?,
            () = has_ended => anyhow::bail!("db-scheduler's host has ended: {:.2000}", process.output()),
        };
        Ok(Self {
            process,
            reports: BufReader::new(socket),
            storage,
            _folder: folder,
        })
    }
}

async fn count_tasks(storage: &Storage) -> anyhow::Result<i64> {
    let database = connect(&storage.url().context("the database has no URL")?).await?;
    let query = Statement::from_string(DbBackend::Postgres, "SELECT count(*) FROM scheduled_tasks");
    let row = database
        .query_one_raw(query)
        .await?
        .context("the count is missing")?;
    database.close().await?;
    Ok(row.try_get_by_index(0)?)
}
