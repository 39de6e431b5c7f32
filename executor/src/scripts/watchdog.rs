//! Kills the trees of processes that the executor leaves behind, however it ends.
//!
//! One shell watches all trees. Its input is a pipe from the executor, on which it is told of each tree's start and end.
//! The pipe closes when the executor dies, and the shell then kills the trees that it still knows.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use rand::distr::{Alphanumeric, SampleString};
use rustix::process::Pid;

/// Every process of a tree inherits this variable, with a value that no other tree has.
pub(super) const MARKER_VARIABLE: &str = "ONBEAT_PROCESS_TREE";

/// Each line of the input is a command for this script, about a tree that it knows by a small number. The search for
/// marked processes is repeated because a process can fork just before it is killed.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
newline='
'
numbers=0
watch() {
    eval "marker$1=\$2 scratch$1=\$3 group$1="
    [ "$1" -lt "$numbers" ] || numbers=$(($1 + 1))
}
started() { eval "group$1=\$2"; }
release() { eval "marker$1="; }
abandon() { kill_trees "$1" & release "$1"; }
kill_trees() {
    markers=
    for number; do
        eval "marker=\$marker$number group=\$group$number"
        [ -n "$marker" ] || continue
        [ -z "$group" ] || kill -s KILL -- "-$group"
        markers=$markers${markers:+$newline}$NAME=$marker
    done
    [ -n "$markers" ] || return
    for round in 1 2 3 4 5 6 7 8; do
        marked=$(grep -lsF "$markers" /proc/[0-9]*/environ)
        [ -n "$marked" ] || break
        for file in $marked; do file=${file#/proc/}; kill -s KILL "${file%/environ}"; done
    done
    for number; do
        eval "marker=\$marker$number scratch=\$scratch$number"
        [ -z "$marker" ] || [ -z "$scratch" ] || rm -rf -- "$scratch"
    done
}
while read -r command; do eval "$command"; done
while [ "$numbers" -gt 0 ]; do numbers=$((numbers - 1)); set -- "$@" "$numbers"; done
kill_trees "$@"
"#;

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog {
    shell: None,
    trees: BTreeMap::new(),
});

struct Watchdog {
    /// The shell is started with the first tree, and again if somebody has killed it.
    shell: Option<Child>,
    /// What the shell has been told of each tree, by the tree's number.
    trees: BTreeMap<usize, Vec<u8>>,
}

/// The watch over one tree. Dropping it without [`release`](Self::release) kills the tree.
pub(super) struct Watch {
    number: usize,
    pub marker: String,
    is_released: bool,
}

impl Watch {
    /// The watch begins before the tree's first process, so that no moment is left out. `temp_dir` is removed when the
    /// tree is killed.
    pub fn begin(temp_dir: Option<&Path>) -> io::Result<Self> {
        let marker = Alphanumeric.sample_string(&mut rand::rng(), 24);
        let mut watchdog = WATCHDOG.lock();
        let number = watchdog.free_number();
        let mut command = format!("watch {number} {marker} ").into_bytes();
        command.extend(quote(temp_dir.unwrap_or(Path::new(""))));
        command.push(b'\n');
        watchdog.send(&command)?;
        watchdog.trees.insert(number, command);
        Ok(Self {
            number,
            marker,
            is_released: false,
        })
    }

    pub fn note_group(&self, group: Pid) {
        let command = format!("started {} {}\n", self.number, group.as_raw_nonzero());
        let mut watchdog = WATCHDOG.lock();
        // A watchdog that cannot be started again is no reason to fail a script that has started.
        let _ = watchdog.send(command.as_bytes());
        watchdog
            .trees
            .entry(self.number)
            .or_default()
            .extend(command.bytes());
    }

    /// Leaves any remaining process running.
    pub fn release(mut self) {
        self.is_released = true;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let verb = if self.is_released {
            "release"
        } else {
            "abandon"
        };
        let mut watchdog = WATCHDOG.lock();
        let _ = watchdog.send(format!("{verb} {}\n", self.number).as_bytes());
        watchdog.trees.remove(&self.number);
    }
}

impl Watchdog {
    /// Numbers are reused, so that the shell's variables do not grow with time.
    fn free_number(&self) -> usize {
        let first_gap = (0..)
            .zip(self.trees.keys())
            .find(|(index, number)| index != *number);
        first_gap.map_or(self.trees.len(), |(index, _)| index)
    }

    fn send(&mut self, command: &[u8]) -> io::Result<()> {
        if let Some(shell) = &mut self.shell {
            // A write would succeed if a child of the dead shell still held the pipe.
            if matches!(shell.try_wait(), Ok(None)) && write(shell, command).is_ok() {
                return Ok(());
            }
            let _ = shell.kill();
            let _ = shell.wait();
        }
        let shell = self.shell.insert(start_shell()?);
        for commands in self.trees.values() {
            write(shell, commands)?;
        }
        write(shell, command)
    }
}

fn write(shell: &mut Child, commands: &[u8]) -> io::Result<()> {
    let input = shell.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(commands)
}

/// The shell has a process group of its own, so that a signal to the executor's group misses it.
fn start_shell() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", SCRIPT])
        .process_group(0)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("NAME", MARKER_VARIABLE)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

/// Writes a path as one word of the shell's, on one line.
fn quote(path: &Path) -> Vec<u8> {
    let mut word = vec![b'\''];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\'' => word.extend(br"'\''"),
            b'\n' => word.extend(br#"'"$newline"'"#),
            byte => word.push(byte),
        }
    }
    word.push(b'\'');
    word
}
