//! Sends users' requests to the engine that holds the job, the run or the group concerned.

use std::time::Duration;

use onbeat_model::{OperationError, RunId};
use onbeat_records::{AuditEntry, Command, Partition, Partitions, UserRequest};
use tokio::time::{Instant, sleep};

use crate::runtime::Runtime;
use crate::workload::pause_for_call;

const NEW_ENGINE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Has a partition's holder carry out a request, and audit it in the same commit. Returns the runs
/// that the request made.
pub(crate) async fn send(
    runtime: &dyn Runtime,
    to: impl Into<Partition>,
    request: UserRequest,
    entry: AuditEntry,
) -> Result<Vec<RunId>, OperationError> {
    runtime.require_writable()?;
    let command = Command::UserRequest(request, Some(Box::new(entry)));
    Ok(pause_for_call(runtime.command(to.into(), command))
        .await??
        .runs)
}

/// Gives the partitions' engines a command that may be repeated. It outlasts the replacement of an engine, which the
/// command itself may bring about: by setting the clock back, or by resuming a job that is then set aside again.
pub(crate) async fn repeat_until_stored(
    runtime: &dyn Runtime,
    partitions: Partitions,
    command: Command,
) -> Result<(), OperationError> {
    let deadline = Instant::now() + NEW_ENGINE_TIMEOUT;
    let command_for = |_| command.clone();
    loop {
        match runtime.command_each(partitions, &command_for).await {
            Err(OperationError::Unavailable) if Instant::now() < deadline => {
                sleep(RETRY_DELAY).await
            }
            outcome => return outcome.map(drop),
        }
    }
}
