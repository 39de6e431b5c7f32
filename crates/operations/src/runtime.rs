//! The one way from an operation to the running system.

use onbeat_records::Effects;
use std::time::Duration;

use async_trait::async_trait;
use onbeat_model::{Address, ChannelSpec, ExecutorFailure, GroupId, OperationError, ServerId};
use onbeat_records::{Command, GroupScope, Health, LogKey, Partition, Partitions, Report, Target};
use tokio_util::sync::CancellationToken;

/// What operations need of the engines, the cluster and the network. The runtime crate implements
/// it, so that neither the operations nor the console depend on any of those.
#[async_trait]
pub trait Runtime: Send + Sync {
    /// Gives each server that holds some of the partitions the command for its part. Resolves once
    /// all effects are stored, with what the commands made.
    async fn command_each(
        &self,
        partitions: Partitions,
        command_for: &(dyn Fn(Partitions) -> Command + Sync),
    ) -> Result<Effects, OperationError>;

    /// Gives one partition's holder a command, as [`Self::command_each`] does.
    async fn command(&self, to: Partition, command: Command) -> Result<Effects, OperationError> {
        self.command_each(Partitions::only(to), &|_| command.clone())
            .await
    }

    /// Resolves once the results are stored. Results that are unknown, repeated or outside `scope`
    /// are ignored.
    async fn store_results(
        &self,
        reports: Vec<Report>,
        scope: GroupScope,
    ) -> Result<(), OperationError>;

    /// Has every server read what the group's partition has just stored about an executor.
    async fn share_executor(&self, group: GroupId, address: &Address);

    /// Reads a log from a listening executor, beginning at line `from`. The error says why it gave
    /// no answer.
    async fn read_executor_log(
        &self,
        target: &Target,
        log: LogKey,
        from: u64,
    ) -> Result<ExecutorLog, ExecutorFailure>;

    /// Sends a channel a test message in the name of `user`, and gives how long its next message
    /// must wait.
    async fn send_test_message(
        &self,
        channel: &ChannelSpec,
        user: &str,
    ) -> Result<Duration, OperationError>;

    /// Fails unless this server's last commit succeeded and it holds its lease. A request is then refused at once
    /// instead of waiting for a timeout.
    fn require_writable(&self) -> Result<(), OperationError>;

    /// Why this server should not be sent work, if it should not. Anyone may read it, so it names
    /// no other server.
    fn why_not_ready(&self) -> Option<&'static str>;

    /// Whether other servers may share the database.
    fn is_clustered(&self) -> bool;

    /// This server's id, or `None` while it is not a member of the cluster.
    fn server_id(&self) -> Option<ServerId>;

    fn health(&self) -> Health;

    /// A token that is cancelled when this server begins to shut down.
    fn shutdown(&self) -> &CancellationToken;
}

/// A listening executor's answer to a request for a log.
#[derive(Debug, PartialEq)]
pub enum ExecutorLog {
    /// An empty text means that there is nothing new.
    Lines {
        text: String,
        next: u64,
    },
    Missing,
    /// The executor gave a reason, or text that is not from the lines that were asked for.
    Refused(String),
}
