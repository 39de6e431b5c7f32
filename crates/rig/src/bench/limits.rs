//! Measures what the machine does with no scheduler in the way.

use std::io::Write;
use std::time::{Duration, Instant};

use hyper::Request;

use onbeat_rig::{DatabaseServer, Kind, Scratch, connect, open_folder};
use sea_orm::{ConnectionTrait, DatabaseConnection, TransactionTrait};

use tokio::task::JoinSet;

use crate::arrivals::Arrivals;
use crate::connection::Connection;
use crate::executors::{Endpoint, listen_alone};
use crate::rounds::{Line, line_of};

const MEASURING_TIME: Duration = Duration::from_secs(5);
/// Onbeat opens this many connections to one executor.
const CONNECTIONS: usize = 32;
const RUNS_PER_BATCH: u32 = 10_000;
const RUN_REQUEST: &str = r#"{"jobId":1,"executorHandler":"note","executorParams":"","executorBlockStrategy":"SERIAL_EXECUTION",
    "executorTimeout":0,"logId":1800000000000000,"logDateTime":1800000000000,"glueType":"BEAN","glueSource":"",
    "glueUpdatetime":0,"broadcastIndex":0,"broadcastTotal":1}"#;

pub async fn measure() -> anyhow::Result<Vec<Line>> {
    let mut lines = vec![
        line_of!["- A synced write: ", synced_write()?],
        line_of![
            "- Bare HTTP calls to the listening executor: ",
            calls().await?,
            " a second"
        ],
    ];
    for kind in [Kind::Sqlite, Kind::Postgres, Kind::Mysql] {
        lines.push(line_of![
            format!("- Bare runs in {kind}: "),
            rows_in(kind).await?,
            " a second"
        ]);
    }
    Ok(lines)
}

fn synced_write() -> anyhow::Result<Duration> {
    let mut file = tempfile::tempfile()?;
    let began = Instant::now();
    for _ in 0..100 {
        file.write_all(&[0; 4096])?;
        file.sync_data()?;
    }
    Ok(began.elapsed() / 100)
}

async fn calls() -> anyhow::Result<f64> {
    let arrivals = Arrivals::default();
    let (_executor, port) = listen_alone(&arrivals).await?;
    let began = Instant::now();
    let callers: JoinSet<_> = (0..CONNECTIONS)
        .map(|_| call_until(port, began + MEASURING_TIME))
        .collect();
    callers
        .join_all()
        .await
        .into_iter()
        .collect::<anyhow::Result<()>>()?;
    Ok(arrivals.total() as f64 / began.elapsed().as_secs_f64())
}

async fn call_until(port: u16, end: Instant) -> anyhow::Result<()> {
    let mut connection = Connection::open(&Endpoint::on_loopback(port)).await?;
    while Instant::now() < end {
        connection.send(Request::post("/run"), RUN_REQUEST).await?;
    }
    Ok(())
}

async fn rows_in(kind: Kind) -> anyhow::Result<f64> {
    let folder = open_folder()?;
    if kind == Kind::Sqlite {
        let db =
            connect(&format!("sqlite://{}/bare.db?mode=rwc", folder.path().display()).parse()?)
                .await?;
        db.execute_unprepared("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            .await?;
        return rows(db).await;
    }
    let server =
        DatabaseServer::start(kind, &folder.path().join("data"), folder.path(), &[]).await?;
    let scratch = Scratch::on(&server.url).await?;
    rows(connect(&scratch.url()).await?).await
}

/// Writes an insert, a cursor and a result for each run. There is no index but the key, and no row is sent to the database.
async fn rows(db: DatabaseConnection) -> anyhow::Result<f64> {
    let jobs: Vec<_> = (0..RUNS_PER_BATCH)
        .map(|job| format!("({job}, 0)"))
        .collect();
    for sql in [
        "CREATE TABLE job (id integer PRIMARY KEY, next_at bigint)",
        "CREATE TABLE run (id integer PRIMARY KEY, job integer, due_at bigint, state varchar(16), ended_at bigint)",
        &format!("INSERT INTO job VALUES {}", jobs.join(",")),
    ] {
        db.execute_unprepared(sql).await?;
    }
    let began = Instant::now();
    let mut runs = 0;
    while began.elapsed() < MEASURING_TIME {
        let planning = db.begin().await?;
        planning
            .execute_unprepared(&format!(
                "INSERT INTO run SELECT {runs} + id, id, next_at, 'queued', NULL FROM job"
            ))
            .await?;
        planning
            .execute_unprepared("UPDATE job SET next_at = next_at + 1000")
            .await?;
        planning.commit().await?;
        db.execute_unprepared(&format!(
            "UPDATE run SET state = 'succeeded', ended_at = due_at + 1 WHERE id >= {runs}"
        ))
        .await?;
        runs += RUNS_PER_BATCH;
    }
    Ok(f64::from(runs) / began.elapsed().as_secs_f64())
}
