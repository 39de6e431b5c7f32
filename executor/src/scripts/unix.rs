//! A process and its descendants: a process group and, on Linux, those that have left it.

use std::io::{self, PipeReader};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::survivors::Survivors;
use super::timeouts::KILL_DELAY;
use super::watchdog::{MARKER_VARIABLE, Watch};

/// Dropping the tree without [`release`](Self::release) kills all of its processes, as the executor's death does.
pub(super) struct ProcessTree {
    root: Child,
    group: Pid,
    watch: Watch,
    #[cfg(target_os = "linux")]
    scanner: super::linux::ProcessScanner,
}

/// Which processes of a tree are meant: only those in its process group, or all.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Group,
    All,
}

pub(super) fn async_reader(output: PipeReader) -> io::Result<pipe::Receiver> {
    pipe::Receiver::from_owned_fd(output.into())
}

impl ProcessTree {
    pub fn spawn(mut command: Command, temp_dir: Option<&Path>) -> io::Result<Self> {
        let watch = Watch::begin(temp_dir).map_err(|error| {
            io::Error::new(error.kind(), format!("its watchdog, /bin/sh: {error}"))
        })?;
        let root = command
            .env(MARKER_VARIABLE, &watch.marker)
            .process_group(0)
            .spawn()?;
        let group = root
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()))
            .ok_or(io::ErrorKind::NotFound)?;
        watch.note_group(group);
        Ok(Self {
            root,
            group,
            #[cfg(target_os = "linux")]
            scanner: super::linux::ProcessScanner::new(
                group,
                format!("{MARKER_VARIABLE}={}", watch.marker),
            ),
            watch,
        })
    }

    pub async fn wait_for_root(&mut self) -> io::Result<ExitStatus> {
        self.root.wait().await
    }

    pub async fn wait_for_leftovers(&mut self) {
        self.wait(Scope::Group, None).await;
    }

    /// Spares processes that have left the group, which is how a script starts a daemon.
    pub async fn stop_leftovers(&mut self) {
        self.stop(Scope::Group).await;
    }

    pub async fn stop_all(&mut self) {
        self.stop(Scope::All).await;
    }

    /// Leaves any remaining process running.
    pub fn release(self) {
        self.watch.release();
    }

    async fn stop(&mut self, scope: Scope) {
        // The search comes before the signal, which would break the links from parent to child.
        let survivors = self.survivors(scope).await;
        self.signal(&survivors, Signal::TERM);
        if timeout(KILL_DELAY, self.wait(scope, None)).await.is_err() {
            self.wait(scope, Some(Signal::KILL)).await;
        }
    }

    /// Waits until no process is left. The system gives no notice of a grandchild's end, so this polls, and it sends
    /// `signal` at each poll.
    async fn wait(&mut self, scope: Scope, signal: Option<Signal>) {
        let mut poll_interval = Duration::from_millis(5);
        loop {
            let survivors = self.survivors(scope).await;
            if !survivors.in_group && survivors.detached.is_empty() {
                return;
            }
            if let Some(signal) = signal {
                self.signal(&survivors, signal);
            }
            sleep(poll_interval).await;
            poll_interval = (poll_interval * 2).min(Duration::from_millis(200));
        }
    }

    async fn survivors(&mut self, scope: Scope) -> Survivors {
        // Until it is reaped, the root counts as a member of the group.
        let _ = self.root.try_wait();
        let in_group = test_kill_process_group(self.group).is_ok();
        if !in_group && scope == Scope::Group {
            return Survivors::default();
        }
        #[cfg(target_os = "linux")]
        if let Some(mut survivors) = self.scanner.scan().await {
            if scope == Scope::Group {
                survivors.detached.clear();
            }
            return survivors;
        }
        Survivors {
            in_group,
            detached: Vec::new(),
        }
    }

    /// A signal fails if its process has just ended, or is another user's and can only be waited for.
    fn signal(&self, survivors: &Survivors, signal: Signal) {
        if survivors.in_group {
            let _ = kill_process_group(self.group, signal);
        }
        for &pid in &survivors.detached {
            let _ = kill_process(pid, signal);
        }
    }
}
