//! Measures the figures in `docs/server.md`, on Linux: `cargo run -p onbeat --example measure -- FOLDER`,
//! where the folder holds the release builds of `onbeat` and `onbeat-executor`.
//!
//! Times are taken inside a handler, so the server does not judge itself.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;
use onbeat_executor::{Executor, Run};
use onbeat_model::Time;
use reqwest::header::HeaderValue;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::time::sleep;

const SECRET: &str = "only-for-this-measurement";
const FIRINGS: usize = 30;
const TRIGGERS: usize = 200;
const JOBS: usize = 10_000;
const LISTS: &str = "/ /jobs /jobs?sort=next /jobs?search=9999 /jobs?status=failing /runs /alarms /groups /audit \
    /api/v1/statistics?period=quarter /api/v1/forecast /metrics";

struct Server {
    process: Child,
    url: String,
    http: reqwest::Client,
}

#[tokio::main]
async fn main() -> Result<()> {
    let programs =
        PathBuf::from(std::env::args_os().nth(1).context("name the folder that holds the programs")?);
    let folder = tempfile::tempdir()?;
    let began = Instant::now();
    let server = Server::start(&programs, folder.path()).await?;
    println!("ready, on a first start: {} ms", began.elapsed().as_millis());

    let mut standalone = Command::new(programs.join("onbeat-executor"));
    standalone.args(["--server", &server.url, "--group", "idle"]).env("ONBEAT_EXECUTOR_TOKEN", SECRET);
    let standalone = standalone.stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    server.page("jobs", &server.sign_in().await?).await?;
    sleep(Duration::from_secs(10)).await;
    println!("idle server, after a sign-in and a page: {}", resident(&server.process)?);
    println!("idle standalone executor, linked: {}", resident(&standalone)?);
    report("a synced write in the data folder", synced_writes(folder.path())?);

    for (group, listens) in [("listening", true), ("linked", false)] {
        let (starts, mut started) = mpsc::unbounded_channel();
        let note = |starts: mpsc::UnboundedSender<(Time, String)>, run: Run| async move {
            Ok(starts.send((Utc::now(), run.params().to_owned()))?)
        };
        let mut builder =
            Executor::builder(group).server(&server.url).token(SECRET).handler_with("note", starts, note);
        if listens {
            builder = builder.listen(([127, 0, 0, 1], 0)).log_dir(folder.path().join("logs"));
        }
        server.post("groups", json!({"name": group})).await?;
        let executor = builder.start().await?;
        let job = json!({"group": group, "name": "note", "task": {"handler": "note"}, "params": "${scheduled}", "schedule": {"cron": "* * * * * ?"}});
        let job = server.post("jobs", job).await?["id"].clone();

        let mut lateness = Vec::new();
        for _ in 0..FIRINGS {
            let (at, scheduled) = started.recv().await.context("the executor stopped")?;
            lateness.push((at - scheduled.parse::<Time>()?).to_std()?);
        }
        report(&format!("{group}: from the due instant to the handler"), lateness);

        server.post(&format!("jobs/{job}/stop"), json!({})).await?;
        let mut delays = Vec::new();
        for _ in 0..TRIGGERS {
            sleep(Duration::from_millis(20)).await;
            let called = Utc::now();
            server.post(&format!("jobs/{job}/trigger"), json!({})).await?;
            delays.push((started.recv().await.context("the executor stopped")?.0 - called).to_std()?);
        }
        report(&format!("{group}: from a trigger call to the handler, its commit included"), delays);
        executor.shutdown().await;
    }
    lists(&server).await
}

async fn lists(server: &Server) -> Result<()> {
    for number in 0..JOBS {
        let schedule = json!({"cron": format!("0 {} {} * * ?", number % 60, number % 24)});
        let job = json!({"group": "linked", "name": format!("job-{number}"), "task": {"handler": "note"}, "schedule": schedule});
        server.post("jobs", job).await?;
    }
    let cookie = server.sign_in().await?;
    for page in LISTS.split_whitespace() {
        let mut times = Vec::new();
        for _ in 0..20 {
            let began = Instant::now();
            server.page(&page[1..], &cookie).await?;
            times.push(began.elapsed());
        }
        report(&format!("{page}, with {JOBS} jobs"), times);
    }
    Ok(())
}

impl Server {
    async fn start(programs: &Path, folder: &Path) -> Result<Self> {
        let mut command = Command::new(programs.join("onbeat"));
        command.args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(folder.join("data"));
        command.envs(
            ["ONBEAT_API_TOKEN", "ONBEAT_EXECUTOR_TOKEN", "ONBEAT_ADMIN_PASSWORD"].map(|name| (name, SECRET)),
        );
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let line = BufReader::new(process.stdout.take().context("no output")?).lines().next_line().await?;
        let url = line
            .as_deref()
            .and_then(|line| line.strip_prefix("Onbeat is ready at "))
            .context("the server did not start")?
            .to_owned();
        let http = reqwest::Client::builder().no_proxy().build()?;
        http.get(format!("{url}readyz")).send().await?.error_for_status()?;
        Ok(Self { process, url, http })
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let request = self.http.post(format!("{}api/v1/{path}", self.url)).bearer_auth(SECRET).json(&body);
        Ok(request.send().await?.error_for_status()?.json().await?)
    }

    async fn sign_in(&self) -> Result<HeaderValue> {
        let sign_in = self
            .http
            .post(format!("{}console/sign_in", self.url))
            .header("content-type", "application/x-www-form-urlencoded");
        let reply = sign_in.body(format!("name=admin&password={SECRET}")).send().await?;
        reply.headers().get("set-cookie").cloned().context("the sign-in failed")
    }

    async fn page(&self, path: &str, cookie: &HeaderValue) -> Result<String> {
        let request =
            self.http.get(format!("{}{path}", self.url)).header("cookie", cookie).bearer_auth(SECRET);
        Ok(request.send().await?.error_for_status()?.text().await?)
    }
}

fn resident(process: &Child) -> Result<String> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id().context("it has ended")?))?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(format!("{:.1} MiB resident", kilobytes.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0))
}

fn synced_writes(folder: &Path) -> Result<Vec<Duration>> {
    let mut file = std::fs::File::create(folder.join("sync"))?;
    let time_one = |_| {
        let began = Instant::now();
        file.write_all(&[0; 4096])?;
        file.sync_data()?;
        Ok(began.elapsed())
    };
    (0..100).map(time_one).collect()
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    println!(
        "{what}: median {:.1?}, longest {:.1?} of {}",
        times[times.len() / 2],
        times[times.len() - 1],
        times.len()
    );
}
