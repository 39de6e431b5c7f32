//! A server in a process of its own, with a data folder of its own.

mod client;
pub mod mail;
pub mod mock;
mod needed;
pub mod standalone;

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use onbeat_executor::{Builder, Executor};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::time::{Instant, sleep};

pub use needed::say_missing;

pub const API_TOKEN: &str = "an-administrators-token";
pub const EXECUTOR_TOKEN: &str = "a-token-for-every-group";

/// Lets a test whose promise includes a deadline have the machine to itself.
static MACHINE: RwLock<()> = RwLock::const_new(());

/// For work that has no server of its own, which would hold the share.
pub async fn share_machine() -> RwLockReadGuard<'static, ()> {
    MACHINE.read().await
}

pub struct Server {
    pub url: String,
    pub folder: TempDir,
    pub output: Lines<BufReader<ChildStdout>>,
    process: Child,
    http: reqwest::Client,
    settings: Vec<(&'static str, String)>,
    _share: Option<RwLockReadGuard<'static, ()>>,
}

/// A program with none of the environment's settings, which ends with its test.
pub fn without_settings(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("ONBEAT_")) {
        command.env_remove(name);
    }
    command.kill_on_drop(true);
    command
}

pub fn serve(data_dir: &Path, listen: &str) -> Command {
    let mut command = without_settings(env!("CARGO_BIN_EXE_onbeat"));
    command.args(["serve", "--listen", listen, "--data-dir"]).arg(data_dir).stdout(Stdio::piped());
    command
}

pub async fn send_sigterm(process: &Child) {
    Command::new("sh").args(["-c", &format!("kill {}", process.id().unwrap())]).status().await.unwrap();
}

/// Below the range from which systems pick ports by themselves, so it stays free while its user restarts.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| rand::random_range(20_000..32_000))
        .find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(50)).await;
    }
}

impl Server {
    pub async fn start() -> Self {
        Self::launch(&Self::TOKENS, Some(MACHINE.read().await)).await
    }

    pub async fn start_with(settings: &[(&'static str, &str)]) -> Self {
        Self::launch(settings, Some(MACHINE.read().await)).await
    }

    pub async fn start_alone() -> (Self, RwLockWriteGuard<'static, ()>) {
        let machine = MACHINE.write().await;
        (Self::launch(&Self::TOKENS, None).await, machine)
    }

    const TOKENS: [(&str, &str); 2] =
        [("ONBEAT_API_TOKEN", API_TOKEN), ("ONBEAT_EXECUTOR_TOKEN", EXECUTOR_TOKEN)];

    async fn launch(settings: &[(&'static str, &str)], share: Option<RwLockReadGuard<'static, ()>>) -> Self {
        let (folder, url) = (tempfile::tempdir().unwrap(), format!("http://127.0.0.1:{}", free_port()));
        let settings: Vec<_> = settings.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        let (process, output) = spawn(&folder, &url, &settings).await;
        let http = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        Self { url, folder, output, process, http, settings, _share: share }
    }

    /// With SIGKILL.
    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// With SIGTERM. True if it exits cleanly.
    pub async fn terminate(&mut self) -> bool {
        send_sigterm(&self.process).await;
        self.process.wait().await.unwrap().success()
    }

    pub async fn restart(&mut self) {
        (self.process, self.output) = spawn(&self.folder, &self.url, &self.settings).await;
    }

    /// Starts an executor of the crate's in the group `billing`, on the link, and waits until it is live.
    pub async fn linked(&self, set_up: impl FnOnce(Builder) -> Builder) -> Executor {
        let executor = set_up(Executor::builder("billing").server(&self.url).token(EXECUTOR_TOKEN))
            .start()
            .await
            .unwrap();
        self.await_executor(executor.address(), "live").await;
        executor
    }

    /// The same, but listening.
    pub async fn executor(&self, set_up: impl FnOnce(Builder) -> Builder) -> Executor {
        let logs = tempfile::tempdir_in(&self.folder).unwrap().keep();
        self.linked(|builder| set_up(builder.listen(([127, 0, 0, 1], 0)).log_dir(logs))).await
    }
}

async fn spawn(
    folder: &TempDir,
    url: &str,
    settings: &[(&str, String)],
) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut process = serve(&folder.path().join("data"), url.trim_start_matches("http://"))
        .envs(settings.iter().cloned())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
    let base = settings.iter().find(|(name, _)| *name == "ONBEAT_BASE_PATH").map_or("", |(_, base)| base);
    assert_eq!(output.next_line().await.unwrap(), Some(format!("Onbeat is ready at {url}{base}/")));
    (process, output)
}
