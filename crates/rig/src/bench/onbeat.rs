//! Onbeat with its default settings, on a new database of its own on the real disk.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use chrono::{DateTime, Days, SubsecRound, TimeDelta, Timelike, Utc};
use onbeat_rig::{Api, Kind, Process, Site, Storage, eventually, open_folder};
use reqwest::header::{COOKIE, HeaderValue, SET_COOKIE};
use reqwest::redirect::Policy;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::arrivals::wait_until;
use crate::executors::{Endpoint, HANDLER};
use crate::usage::Usage;

/// The fields are dropped in their order, so the servers end before their storage goes.
pub struct Onbeat {
    pub site: Site,
    _storage: Storage,
    folder: TempDir,
}

/// A signed-in user of the console.
pub struct ConsoleUser {
    http: reqwest::Client,
    endpoint: Endpoint,
    cookie: HeaderValue,
}

/// What `/metrics` says on every server.
pub struct Metrics(String);

impl Onbeat {
    /// Nothing but the database is started yet.
    pub async fn prepare(program: &Path, kind: Kind, servers: usize) -> anyhow::Result<Self> {
        let folder = open_folder()?;
        let storage = Storage::set_up(kind, folder.path().join("data"), folder.path()).await?;
        let mut site = storage.site(program, servers, folder.path()).await?;
        for node in &mut site.nodes {
            // The servers bypass the rig's proxies, which would take their share of the processors.
            let direct = storage
                .url()
                .into_iter()
                .map(|url| ("ONBEAT_DATABASE_URL", url.to_string()));
            let own = [
                ("ONBEAT_ADVERTISE_URL", node.api.url.clone()),
                ("ONBEAT_ADMIN_PASSWORD", site.token.clone()),
            ];
            node.process.environment.extend(
                direct
                    .chain(own)
                    .map(|(name, value)| (name.to_owned(), value)),
            );
        }
        Ok(Self {
            site,
            _storage: storage,
            folder,
        })
    }

    pub async fn on_sqlite(program: &Path) -> anyhow::Result<Self> {
        Self::on(program, Kind::Sqlite).await
    }

    /// Starts one server.
    pub async fn on(program: &Path, kind: Kind) -> anyhow::Result<Self> {
        let onbeat = Self::prepare(program, kind, 1).await?;
        onbeat.start().await?;
        Ok(onbeat)
    }

    /// Says how long it took until `/readyz` answered.
    pub async fn start(&self) -> anyhow::Result<Duration> {
        let began = Instant::now();
        futures_util::future::try_join_all(self.site.nodes.iter().map(|node| node.bring_up()))
            .await?;
        let took = began.elapsed();
        self.site.bring_up().await?;
        Ok(took)
    }

    pub async fn stop(&self) -> anyhow::Result<()> {
        for node in &self.site.nodes {
            ensure!(
                node.process.terminate().await?,
                "the server failed:\n{}",
                node.process.output()
            );
        }
        Ok(())
    }

    pub fn api(&self) -> &Api {
        &self.site.nodes[0].api
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint {
            url: self.api().url.clone(),
            token: self.site.token.clone(),
        }
    }

    pub fn usage(&self) -> Usage {
        Usage::of(self.site.nodes.iter().map(|node| &node.process))
    }

    pub fn sqlite_file(&self) -> PathBuf {
        self.folder.path().join("data/onbeat.db")
    }

    /// The size of the data folder, in MB.
    pub fn disk(&self) -> anyhow::Result<f64> {
        let sizes = std::fs::read_dir(self.folder.path().join("data"))?
            .map(|file| Ok(file?.metadata()?.len()));
        Ok(sizes.sum::<anyhow::Result<u64>>()? as f64 / 1e6)
    }

    /// `settings` gives what each job has beside its group. Its name and task have defaults.
    pub async fn define(
        &self,
        group: &str,
        jobs: usize,
        settings: impl Fn(usize) -> Value,
    ) -> anyhow::Result<()> {
        let job = |index| {
            let mut job = settings(index);
            job["group"] = json!(group);
            if job["name"].is_null() {
                job["name"] = json!(format!("job-{index}"));
            }
            if job["task"].is_null() {
                job["task"] = json!({"handler": HANDLER});
            }
            job
        };
        for some in Vec::from_iter(0..jobs).chunks(100) {
            let jobs = Value::from_iter(some.iter().copied().map(job));
            self.api()
                .post("/apply", json!({"groups": [{"name": group}], "jobs": jobs}))
                .await?;
        }
        Ok(())
    }

    /// Defines jobs that fire every second, and returns when they have begun to.
    pub async fn load(
        &self,
        group: &str,
        jobs: usize,
        is_spread: bool,
        mut settings: Value,
    ) -> anyhow::Result<()> {
        let start = soon(TimeDelta::microseconds(300) * jobs as i32);
        settings["schedule"] =
            json!({"cron": "* * * * * ?", "start": start, "spread": is_spread.then_some("1s")});
        self.define(group, jobs, |_| settings.clone()).await?;
        wait_until(start.timestamp_millis()).await;
        Ok(())
    }

    /// Starts `onbeat-executor` with scripts allowed, and returns when it is linked.
    pub async fn standalone_executor(
        &self,
        program: &Path,
        group: &str,
    ) -> anyhow::Result<Process> {
        let endpoint = self.endpoint();
        let mut process = Process::new(
            [program.canonicalize()?],
            self.folder.path().join("executor.log"),
        );
        let arguments = [
            "--server",
            &endpoint.url,
            "--group",
            group,
            "--allow-scripts",
        ];
        process.command.extend(arguments.map(Into::into));
        process
            .environment
            .push(("ONBEAT_EXECUTOR_TOKEN".to_owned(), endpoint.token));
        process.start()?;
        self.await_executor(group).await?;
        Ok(process)
    }

    /// Runs a daily job for so many past days, and says how many runs that makes.
    pub async fn backfill(&self, job: i64, days: u64) -> anyhow::Result<usize> {
        let range = json!({"from": days_ago(days + 1), "to": days_ago(2)});
        let reply = self
            .api()
            .post(&format!("/jobs/{job}/backfill"), range)
            .await?;
        Ok(reply["items"].as_array().map_or(0, Vec::len))
    }

    pub async fn await_executor(&self, group: &str) -> anyhow::Result<()> {
        let has_one =
            |listed: &Value| listed["name"] == group && listed["executors"][0].is_object();
        let has_executor = async || {
            self.api()
                .all("/groups?")
                .await
                .ok()?
                .into_iter()
                .find(has_one)
        };
        eventually(&format!("an executor of {group}"), has_executor)
            .await
            .map(drop)
    }

    /// Waits until at least so many runs are stored as succeeded, and says how many are.
    pub async fn await_successes(&self, runs: u64) -> anyhow::Result<u64> {
        let stored = async || {
            let totals = self.api().totals().await.ok()?;
            totals
                .get("succeeded")
                .copied()
                .filter(|stored| *stored >= runs)
        };
        eventually("the result of every run to be stored", stored).await
    }

    pub async fn metrics(&self) -> anyhow::Result<Metrics> {
        let mut text = String::new();
        for node in &self.site.nodes {
            text += &node.api.send("GET", "/metrics", Value::Null).await?.1;
        }
        Ok(Metrics(text))
    }

    pub async fn console_user(&self) -> anyhow::Result<ConsoleUser> {
        let endpoint = self.endpoint();
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .build()?;
        let sign_in = http.post(format!("{}/console/sign_in", endpoint.url));
        let sign_in = sign_in.header("content-type", "application/x-www-form-urlencoded");
        let reply = sign_in
            .body(format!("name=admin&password={}", endpoint.token))
            .send()
            .await?;
        let cookie = reply
            .headers()
            .get(SET_COOKIE)
            .context("the sign-in failed")?
            .clone();
        Ok(ConsoleUser {
            http,
            endpoint,
            cookie,
        })
    }
}

/// A whole second that is at least `after` and a second away.
pub fn soon(after: TimeDelta) -> DateTime<Utc> {
    (Utc::now() + after + TimeDelta::seconds(2)).trunc_subsecs(0)
}

/// Gives a date in UTC.
pub fn days_ago(days: u64) -> String {
    (Utc::now().date_naive() - Days::new(days)).to_string()
}

/// Gives one of many daily schedules. In UTC, none fires in this hour or the next.
pub fn daily_cron(index: usize) -> String {
    let hour = (Utc::now().hour() as usize + 2 + index % 21) % 24;
    format!("0 {} {hour} * * ?", index % 59)
}

impl ConsoleUser {
    /// How long a page or a REST call takes, to its last byte.
    pub async fn time(&self, path: &str) -> anyhow::Result<Duration> {
        let request = self.http.get(format!("{}{path}", self.endpoint.url));
        let began = Instant::now();
        let request = request
            .header(COOKIE, &self.cookie)
            .bearer_auth(&self.endpoint.token);
        let reply = request.send().await?;
        ensure!(reply.status() == 200, "{path} answered {}", reply.status());
        reply.bytes().await?;
        Ok(began.elapsed())
    }
}

impl Metrics {
    /// Adds up the series of a metric that have `label`.
    pub fn sum(&self, name: &str, label: &str) -> f64 {
        let series = self
            .0
            .lines()
            .filter_map(|line| line.strip_prefix("onbeat_")?.strip_prefix(name));
        let series = series.filter(|rest| rest.starts_with(['{', ' ']) && rest.contains(label));
        series
            .filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }

    /// Counts SQL statements, with the `BEGIN` and the `COMMIT` of each batch.
    pub fn statements(&self) -> f64 {
        self.sum("database_statement_seconds_count", "")
            + 2.0 * self.sum("database_commit_seconds_count", "")
    }
}
