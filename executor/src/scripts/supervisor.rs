//! Runs a command for an attempt: logs its output, stops it on request and cleans up after it.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;

use encoding_rs::Encoding;
use onbeat_protocol::link::Diagnosis;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::output_reader::OutputReader;
use super::timeouts::{LEFTOVER_TIMEOUT, OUTPUT_TIMEOUT};
use super::tree::{self, ProcessTree};
use super::{items_file, private_folder};
use crate::handler::Failure;
use crate::run::Run;

const READ_BYTES: usize = 64 << 10;

/// Bounds the processes that are being started at once, each of which takes a thread.
static STARTS: Semaphore = Semaphore::const_new(8);

/// How one command is supervised.
pub(crate) struct Supervision<'a> {
    pub output_encoding: &'static Encoding,
    pub leftovers: Leftovers,
    /// A folder to remove if the executor dies first.
    pub temp_dir: Option<&'a Path>,
}

/// What becomes of the processes that a command leaves in the background when it exits.
#[derive(Clone, Copy)]
pub(crate) enum Leftovers {
    Stop,
    /// They go on, as under cron. The run lasts while any of them holds its output, since that one would otherwise die
    /// at its next write.
    Keep,
}

/// Runs a command with its output in the run's log, and returns once its processes are gone or left to themselves. If it
/// is the first task of a fan-out, the items that it has listed are then emitted.
pub(crate) async fn supervise(
    mut command: Command,
    supervision: Supervision<'_>,
    run: &Run,
) -> Result<(), Failure> {
    let Some(emitter) = run.backend.emitter() else {
        command.env_remove(items_file::VARIABLE);
        return run_processes(command, supervision, run).await;
    };
    let own_folder;
    let folder = match supervision.temp_dir {
        Some(folder) => folder,
        None => {
            own_folder = private_folder::create()
                .map_err(|error| format!("Cannot create a folder for the items: {error}"))?;
            own_folder.path()
        }
    };
    let path = folder.join(items_file::NAME);
    command.env(items_file::VARIABLE, &path);
    let encoding = supervision.output_encoding;
    run_processes(
        command,
        Supervision {
            temp_dir: Some(folder),
            ..supervision
        },
        run,
    )
    .await?;
    if run.is_cancelled() {
        return Ok(());
    }
    items_file::emit(&path, encoding, emitter, run).await
}

async fn run_processes(
    mut command: Command,
    supervision: Supervision<'_>,
    run: &Run,
) -> Result<(), Failure> {
    let program = command.as_std().get_program().display().to_string();
    let cannot_start = |error: io::Error| Diagnosis::CannotStart {
        program: program.clone(),
        reason: error.to_string(),
    };
    // One pipe for both streams keeps their lines in order.
    let (output, input) = io::pipe().map_err(cannot_start)?;
    let output = tree::async_reader(output).map_err(cannot_start)?;
    command
        .stdin(Stdio::null())
        .stdout(input.try_clone().map_err(cannot_start)?)
        .stderr(input);
    let mut tree = start(command, supervision.temp_dir)
        .await
        .map_err(cannot_start)?;

    let output_closed = CancellationToken::new();
    let mut wait_for_processes = pin!(async {
        let status = run
            .cancellation
            .run_until_cancelled(tree.wait_for_root())
            .await;
        if status.is_some() {
            match supervision.leftovers {
                Leftovers::Stop => stop_leftovers(&mut tree, run).await,
                Leftovers::Keep => {
                    let closed = output_closed.cancelled();
                    run.cancellation.run_until_cancelled(closed).await;
                }
            }
        }
        if run.is_cancelled() {
            tree.stop_all().await;
        }
        tree.release();
        status
    });
    let mut logging = pin!(async {
        log_output(output, supervision.output_encoding, run).await;
        output_closed.cancel();
    });
    let status = tokio::select! {
        () = &mut logging => wait_for_processes.await,
        status = &mut wait_for_processes => {
            let _ = timeout(OUTPUT_TIMEOUT, logging).await;
            status
        }
    };
    match status.transpose()? {
        Some(status) if !status.success() => Err(match status.code() {
            Some(exit_code) => Diagnosis::Exited { exit_code }.into(),
            None => Diagnosis::Killed {
                status: status.to_string(),
            }
            .into(),
        }),
        _ => Ok(()),
    }
}

/// Starting a process blocks its thread until the new program is loaded, and the link may share this thread. If the
/// future is dropped, so is the tree, which kills it.
async fn start(command: Command, temp_dir: Option<&Path>) -> io::Result<ProcessTree> {
    let temp_dir = temp_dir.map(Path::to_owned);
    let permit = STARTS.acquire().await;
    spawn_blocking(move || {
        let _permit = permit;
        ProcessTree::spawn(command, temp_dir.as_deref())
    })
    .await?
}

async fn stop_leftovers(tree: &mut ProcessTree, run: &Run) {
    let ended = timeout(LEFTOVER_TIMEOUT, tree.wait_for_leftovers()).await;
    if ended.is_err() {
        run.log("Stopping the processes that were left running in the background");
        tree.stop_leftovers().await;
    }
}

async fn log_output(mut output: impl AsyncRead + Unpin, encoding: &'static Encoding, run: &Run) {
    let mut reader = OutputReader::new(encoding, &run.log);
    let mut buffer = vec![0; READ_BYTES];
    while let Ok(length @ 1..) = output.read(&mut buffer).await {
        reader.feed(&buffer[..length]);
        // A script that floods its output never lets the read wait, and the link may share this thread.
        yield_now().await;
    }
}
