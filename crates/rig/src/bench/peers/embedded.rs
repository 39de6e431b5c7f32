//! Runs Quartz and Elastic-Job, which are libraries, inside the Java hosts of `crates/rig/peers/`.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use chrono::DateTime;
use onbeat_rig::{Kind, Process, Storage, free_port, open_folder};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::{Jobs, Running, jdbc_url};
use crate::arrivals::Arrivals;
use crate::thread::Thread;

const SET_UP_TIMEOUT: Duration = Duration::from_secs(120);

/// Quartz is clustered, with its JDBC job store on PostgreSQL.
pub async fn quartz(hosts: &Path, jobs: &Jobs<'_>) -> anyhow::Result<Running> {
    let folder = open_folder()?;
    let storage =
        Storage::set_up(Kind::Postgres, folder.path().join("data"), folder.path()).await?;
    let url = jdbc_url(&storage.url().context("the database has no URL")?);
    let mut scheduler = java(&hosts.join("quartz"), "QuartzHost", &url, folder.path());
    let executor = start_host(&mut scheduler, jobs).await?;
    Ok(Running {
        scheduler,
        _executor: executor,
        _zookeeper: None,
        _database: Some(storage),
        _folder: folder,
    })
}

/// Elastic-Job has one ZooKeeper server, in a process of its own.
pub async fn elastic_job(hosts: &Path, jobs: &Jobs<'_>) -> anyhow::Result<Running> {
    let folder = tempfile::tempdir()?;
    let classes = hosts.join("elastic-job");
    let port = free_port();
    let settings = format!(
        "dataDir=data\nclientPortAddress=127.0.0.1\nclientPort={port}\nadmin.enableServer=false\n"
    );
    std::fs::write(folder.path().join("zoo.cfg"), settings)?;
    let zookeeper = java(
        &classes,
        "org.apache.zookeeper.server.ZooKeeperServerMain",
        "./zoo.cfg",
        folder.path(),
    );
    let address = format!("127.0.0.1:{port}");
    zookeeper
        .bring_up(async || TcpStream::connect(&address).await.is_ok())
        .await?;
    let mut scheduler = java(&classes, "ElasticJobHost", &address, folder.path());
    let executor = start_host(&mut scheduler, jobs).await?;
    Ok(Running {
        scheduler,
        _executor: executor,
        _zookeeper: Some(zookeeper),
        _database: None,
        _folder: folder,
    })
}

pub(super) fn java(classes: &Path, main: &str, argument: &str, logs: &Path) -> Process {
    let path = format!("{0}:{0}/*", classes.display());
    let quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn";
    Process::new(
        ["java", quiet, "-classpath", &path, main, argument],
        logs.join(format!("{main}.log")),
    )
}

/// The host connects once all its jobs are scheduled, and then reports their runs.
async fn start_host(host: &mut Process, jobs: &Jobs<'_>) -> anyhow::Result<Thread> {
    let port = free_port();
    let arguments = [jobs.count.to_string(), jobs.cron.clone(), port.to_string()];
    host.command.extend(arguments.map(Into::into));
    host.start()?;
    let arrivals = jobs.arrivals.clone();
    let accept = async move || {
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        let (socket, _) = timeout(SET_UP_TIMEOUT, listener.accept()).await??;
        Ok(tokio::spawn(note_runs(socket, arrivals)))
    };
    let reader = Thread::start(accept).await;
    reader.with_context(|| format!("the jobs were not set up: {:.2000}", host.output()))
}

/// Reads what `Arrivals.java` writes.
async fn note_runs(socket: TcpStream, arrivals: Arrivals) -> anyhow::Result<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let job = socket.read_i64().await?;
        let due = socket.read_i64().await?;
        let started = DateTime::from_timestamp_micros(socket.read_i64().await?);
        arrivals.note_at(
            started.context("a time is out of range")?,
            job,
            0,
            (due != 0).then_some(due),
        );
    }
}
