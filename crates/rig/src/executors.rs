//! The executors of a round, which keep their own records of what they start.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use chrono::Utc;
use onbeat_executor::{Executor, Failure, Run, Timers};
use serde_json::json;

use crate::linked_executor::LinkedExecutor;
use crate::process::{Process, eventually, free_port};
use crate::proxy::{Flow, Proxy};
use crate::site::Site;
use crate::submitted::{self, Journal};

pub const NATIVE_GROUP: &str = "native";
pub const LINKED_EXECUTORS: usize = 2;
/// The Java host has this name built in.
pub const XXL_GROUP: &str = "billing";
/// The Java host's handler `record` needs the scheduled time as its parameter.
pub const XXL_PARAMS: &str = "${scheduled}";

/// One start of a handler. Times are Unix milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub job: i32,
    pub scheduled_at: i64,
    pub at: i64,
    pub is_native: bool,
}

pub struct Executors {
    /// All traffic between the executors and the servers passes through these proxies.
    pub proxies: Vec<Proxy>,
    pub has_xxl: bool,
    pub(crate) journal: Journal,
    starts: Arc<Mutex<Vec<Start>>>,
    xxl_record: PathBuf,
    linked: Vec<Mutex<Option<LinkedExecutor>>>,
    java_host: Option<Process>,
    /// The linked executors have their group's own token, since the shared one may not set timers.
    token: String,
}

impl Executors {
    /// Starts two executors on the native link, and with `java` XXL-JOB's own. Each knows only a load-balanced address.
    pub async fn start(site: &Site, java: Option<&Path>, folder: &Path) -> anyhow::Result<Self> {
        let starts = Arc::<Mutex<Vec<Start>>>::default();
        let mut proxies = Vec::new();
        let mut linked = Vec::new();
        let journal = Journal::default();
        let group = site.nodes[0]
            .api
            .post("/groups", json!({"name": NATIVE_GROUP}))
            .await?;
        let token = group["token"].as_str().context("the group has no token")?;
        for index in 0..LINKED_EXECUTORS {
            let balancer = site.balancer(index).await?;
            let executor = start_linked(&balancer, token, &starts, &journal).await?;
            linked.push(Mutex::new(Some(executor)));
            proxies.push(balancer);
        }
        let mut host = None;
        if let Some(java) = java {
            let port = free_port();
            let to_servers = site.balancer(2).await?;
            let to_executor = Proxy::to(vec![port]).await?;
            let class_path = std::env::join_paths([java.join("*"), java.to_owned()])?;
            let class_path = class_path.to_str().context("the path is no text")?;
            let java = [
                "java",
                "-Xmx256m",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-classpath",
                class_path,
                "Host",
            ];
            let arguments = [
                &to_servers.url(),
                &site.token,
                &port.to_string(),
                &to_executor.url(),
            ];
            let process = Process::new(
                java.into_iter().chain(arguments.map(String::as_str)),
                folder.join("java.log"),
            );
            process
                .bring_up(async || {
                    tokio::net::TcpStream::connect(("127.0.0.1", port))
                        .await
                        .is_ok()
                })
                .await?;
            proxies.extend([to_servers, to_executor]);
            host = Some(process);
        }
        let all_live = async || {
            let groups = site.nodes[0].api.get("/groups").await.ok()?;
            let groups = groups["items"]
                .as_array()?
                .iter()
                .filter(|group| group["built_in"] == false);
            let executors = groups
                .filter_map(|group| group["executors"].as_array())
                .flatten();
            let live = executors.filter(|executor| executor["state"] == "live");
            (live.count() == LINKED_EXECUTORS + usize::from(java.is_some())).then_some(())
        };
        eventually("the executors to register", all_live).await?;
        Ok(Self {
            proxies,
            has_xxl: java.is_some(),
            starts,
            xxl_record: folder.join("starts"),
            linked,
            java_host: host,
            journal,
            token: token.to_owned(),
        })
    }

    /// Ends the executor behind a proxy without a word, and after `lasts` starts another in its place.
    pub(crate) async fn kill(&self, proxy: usize, lasts: Duration) -> anyhow::Result<()> {
        let Some(slot) = self.linked.get(proxy) else {
            let host = self.java_host.as_ref().context("there is no Java host")?;
            host.kill().await?;
            tokio::time::sleep(lasts).await;
            return host.start();
        };
        let slot = || slot.lock().unwrap_or_else(PoisonError::into_inner);
        let proxy = &self.proxies[proxy];
        proxy.set(Flow::Cut);
        *slot() = None;
        tokio::time::sleep(lasts).await;
        proxy.set(Flow::Open);
        let executor = start_linked(proxy, &self.token, &self.starts, &self.journal).await?;
        *slot() = Some(executor);
        Ok(())
    }

    /// Freezes XXL-JOB's executor. The others live in this process, and a stall of their proxy stands in for that.
    pub(crate) async fn freeze(&self, lasts: Duration) -> anyhow::Result<()> {
        let host = self.java_host.as_ref().context("there is no Java host")?;
        host.freeze();
        tokio::time::sleep(lasts).await;
        host.thaw();
        Ok(())
    }

    /// Gives a job's timers through one linked executor, unless that is killed at the moment.
    pub(crate) fn timers(&self, executor: usize, job: &str) -> Option<Timers> {
        let slot = self.linked[executor]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        Some(slot.as_ref()?.executor.timers(job))
    }

    pub fn starts(&self) -> Vec<Start> {
        let xxl = std::fs::read_to_string(&self.xxl_record).unwrap_or_default();
        let read = |line: &str| {
            let mut numbers = line.split(' ').map(str::parse::<i64>);
            let mut next = || numbers.next()?.ok();
            Some(Start {
                job: next()?.try_into().ok()?,
                scheduled_at: next()?,
                at: next()?,
                is_native: false,
            })
        };
        let mut starts = self
            .starts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        starts.extend(
            xxl.split_inclusive('\n')
                .filter_map(|line| read(line.strip_suffix('\n')?)),
        );
        starts
    }
}

async fn start_linked(
    balancer: &Proxy,
    token: &str,
    starts: &Arc<Mutex<Vec<Start>>>,
    journal: &Journal,
) -> anyhow::Result<LinkedExecutor> {
    let builder = Executor::builder(NATIVE_GROUP)
        .server(balancer.url())
        .token(token)
        .capacity(2000);
    let builder = builder.handler_with("record", starts.clone(), record);
    LinkedExecutor::start(submitted::with_handlers(builder, journal)).await
}

/// Some jobs take a while and log, so that faults also find runs under way.
async fn record(starts: Arc<Mutex<Vec<Start>>>, run: Run) -> Result<(), Failure> {
    let scheduled_at = run.scheduled_at().timestamp_millis();
    let at = Utc::now().timestamp_millis();
    starts
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(Start {
            job: run.job_id(),
            scheduled_at,
            at,
            is_native: true,
        });
    if run.job_id() % 13 == 0 {
        run.log("at work");
        tokio::time::sleep(Duration::from_millis(150)).await;
    }
    Ok(())
}
