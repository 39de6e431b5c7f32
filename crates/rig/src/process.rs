//! A program that a test starts, signals and starts again. It does not outlive its owner.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

const PORT_COUNT: u32 = 12_000;

pub struct Process {
    /// The program, then its arguments.
    pub command: Vec<OsString>,
    pub environment: Vec<(String, String)>,
    /// Both outputs of every start are appended to this file. The program runs in the file's folder.
    pub log: PathBuf,
    /// The signal that ends the program at once.
    pub kill_signal: Signal,
    child: Mutex<Option<Child>>,
}

impl Process {
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>, log: PathBuf) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        Self {
            command,
            environment: Vec::new(),
            log,
            kill_signal: Signal::KILL,
            child: Mutex::default(),
        }
    }

    /// Starts the program, and restarts it whenever it exits, until `is_up`.
    pub async fn bring_up(&self, is_up: impl AsyncFn() -> bool) -> anyhow::Result<()> {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            self.start()?;
            if is_up().await {
                return Ok(());
            }
            if Instant::now() > deadline {
                bail!(
                    "{:?} did not come up:\n{}",
                    self.command,
                    self.last_output()
                );
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Starts the program unless it is running.
    pub fn start(&self) -> anyhow::Result<()> {
        let mut child = self.child();
        if child
            .as_mut()
            .is_some_and(|child| matches!(child.try_wait(), Ok(None)))
        {
            return Ok(());
        }
        let (program, arguments) = self.command.split_first().context("there is no command")?;
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut command = Command::new(program);
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("ONBEAT_") && name != "ONBEAT_CACHE")
        {
            command.env_remove(name);
        }
        command
            .args(arguments)
            .envs(self.environment.iter().cloned())
            .stdout(log.try_clone()?)
            .stderr(log);
        *child = Some(command.current_dir(self.log.with_file_name("")).spawn()?);
        Ok(())
    }

    pub async fn kill(&self) -> anyhow::Result<()> {
        self.end_with(self.kill_signal).await.map(drop)
    }

    /// Sends SIGTERM, and says whether the program exited cleanly.
    pub async fn terminate(&self) -> anyhow::Result<bool> {
        Ok(self
            .end_with(Signal::TERM)
            .await?
            .is_some_and(|status| status.success()))
    }

    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// The process id, if the program has been started.
    pub fn id(&self) -> Option<u32> {
        self.child().as_ref()?.id()
    }

    pub fn is_running(&self) -> bool {
        self.child()
            .as_mut()
            .is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    pub fn output(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    fn last_output(&self) -> String {
        let output = self.output();
        let lines: Vec<_> = output.lines().collect();
        lines[lines.len().saturating_sub(30)..].join("\n")
    }

    async fn end_with(&self, signal: Signal) -> anyhow::Result<Option<ExitStatus>> {
        self.signal(signal);
        let Some(mut child) = self.child().take() else {
            return Ok(None);
        };
        Ok(Some(child.wait().await?))
    }

    fn signal(&self, signal: Signal) {
        if let Some(id) = self.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            _ = kill_process(id, signal);
        }
    }

    fn child(&self) -> MutexGuard<'_, Option<Child>> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.kill_signal);
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.last_output());
        }
    }
}

/// The port is below the range from which systems pick by themselves, so it stays free while its user restarts. Ports
/// are given out in turn, because the previous one may not be bound yet.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> =
        LazyLock::new(|| AtomicU32::new(rand::random_range(0..PORT_COUNT)));
    loop {
        let port = 20_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % PORT_COUNT) as u16;
        if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// Repeats `check` until it gives a value, for up to a minute.
pub async fn eventually<T>(
    what: &str,
    mut check: impl AsyncFnMut() -> Option<T>,
) -> anyhow::Result<T> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = check().await {
            return Ok(found);
        }
        anyhow::ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(50)).await;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_port_is_given_out_twice() {
        let ports: std::collections::HashSet<_> = (0..1000).map(|_| super::free_port()).collect();
        assert_eq!(ports.len(), 1000);
    }
}
