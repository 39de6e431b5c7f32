//! The running system, as the operations see it.

use onbeat_records::Effects;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use onbeat_model::{
    Address, ChannelSpec, ExecutorFailure, GroupId, OperationError, ServerId, ServerState,
};
use onbeat_operations::{ExecutorLog, Runtime};
use onbeat_records::{Command, GroupScope, Health, LogKey, Partitions, Report, Target};
use onbeat_store::Store;
use tokio_util::sync::CancellationToken;

use crate::alarms::Transport;
use crate::cluster::Cluster;
use crate::commands::CommandRouter;
use crate::engine_handle::EngineHandle;
use crate::link_directory::LinkDirectory;
use crate::{health, xxl};

pub(crate) struct System {
    pub store: Store,
    pub engine: EngineHandle,
    pub cluster: Arc<Cluster>,
    pub links: LinkDirectory,
    pub router: Arc<CommandRouter>,
    pub xxl: xxl::Client,
    pub transport: Arc<Transport>,
}

#[async_trait]
impl Runtime for System {
    async fn command_each(
        &self,
        partitions: Partitions,
        command_for: &(dyn Fn(Partitions) -> Command + Sync),
    ) -> Result<Effects, OperationError> {
        self.router
            .command_each(partitions, command_for, |_| ())
            .await
    }

    async fn store_results(
        &self,
        reports: Vec<Report>,
        scope: GroupScope,
    ) -> Result<(), OperationError> {
        self.router.store_results(reports, scope, |_| ()).await
    }

    async fn share_executor(&self, group: GroupId, address: &Address) {
        self.router.share_executor(group, address).await;
    }

    async fn read_executor_log(
        &self,
        target: &Target,
        log: LogKey,
        from: u64,
    ) -> Result<ExecutorLog, ExecutorFailure> {
        self.xxl
            .log(target, log, from)
            .await
            .map_err(ExecutorFailure::from)
    }

    async fn send_test_message(
        &self,
        channel: &ChannelSpec,
        user: &str,
    ) -> Result<Duration, OperationError> {
        self.transport.send_test(channel, user).await
    }

    fn require_writable(&self) -> Result<(), OperationError> {
        if self.engine.is_working() && self.cluster.lease.is_held() {
            Ok(())
        } else if self.store.disk().is_some_and(|disk| disk.is_full) {
            Err(OperationError::DiskFull)
        } else {
            Err(OperationError::Unavailable)
        }
    }

    fn why_not_ready(&self) -> Option<&'static str> {
        if self.cluster.view.borrow().is_superseded {
            return Some(
                "a newer release has upgraded the database, or it is encrypted with another key",
            );
        }
        match self.require_writable() {
            Ok(()) => {}
            Err(OperationError::DiskFull) => return Some("the disk of the data folder is full"),
            Err(_) => return Some("the database does not take writes"),
        }
        if self.cluster.leaving.is_cancelled() {
            return Some("the server is shutting down");
        }
        match self.cluster.state() {
            ServerState::Serving => None,
            ServerState::Joining | ServerState::Leaving => {
                Some("the server has not reached the others yet")
            }
        }
    }

    fn is_clustered(&self) -> bool {
        self.cluster.is_shared()
    }

    fn server_id(&self) -> Option<ServerId> {
        self.cluster.id()
    }

    fn health(&self) -> Health {
        health::current(&self.cluster, &self.links, self.store.meters())
    }

    fn shutdown(&self) -> &CancellationToken {
        &self.cluster.leaving
    }
}
