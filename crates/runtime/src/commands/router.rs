//! Takes commands to the servers that hold their partitions, and follows a partition that changes hands.

use onbeat_records::Effects;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use onbeat_model::{Address, AttemptId, GroupId, OperationError};
use onbeat_records::{Command, GroupScope, Partitions, Report, Update};
use tokio::time::{Instant, timeout};

use super::handler::CommandHandler;
use crate::cluster::{Cluster, View};
use crate::engine_handle::{EngineHandle, REQUEST_TIMEOUT};
use crate::peer::{CommandError, CommandResult, Notice, Peer};

/// A command whose partition has no reachable owner is tried again after this long, or when the view changes.
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct CommandRouter {
    pub cluster: Arc<Cluster>,
    pub engine: EngineHandle,
    pub handler: Arc<CommandHandler>,
}

enum Owner {
    ThisServer,
    Peer(Arc<Peer>),
}

impl CommandRouter {
    /// Gives each owner the command for its part of the partitions, and calls `on_stored` as each part is stored.
    /// Resolves with what the commands made.
    pub async fn command_each(
        &self,
        mut remaining: Partitions,
        command_for: impl Fn(Partitions) -> Command,
        on_stored: impl Fn(Partitions),
    ) -> Result<Effects, OperationError> {
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        let mut view = self.cluster.view.subscribe();
        let mut effects = Effects::default();
        while !remaining.is_empty() {
            let owners = reachable_owners(&view.borrow_and_update(), remaining);
            let mut sends = Vec::new();
            for (owner, part) in owners {
                let command = command_for(part);
                let on_stored = &on_stored;
                sends.push(async move {
                    let is_repeatable = command.is_repeatable();
                    let result = self.send(owner, part, command).await;
                    (part, is_repeatable, result.inspect(|_| on_stored(part)))
                });
            }
            for (part, is_repeatable, result) in join_all(sends).await {
                match result {
                    Ok(made) => {
                        remaining -= part;
                        effects.runs.extend(made.runs);
                        effects.timers.extend(made.timers);
                    }
                    Err(CommandError::NotOwner) => {}
                    Err(CommandError::Operation(OperationError::Unavailable))
                        if is_repeatable && self.cluster.is_shared() => {}
                    Err(CommandError::Operation(error)) => return Err(error),
                }
            }
            if !remaining.is_empty() {
                if Instant::now() >= deadline || !self.cluster.lease.is_held() {
                    return Err(OperationError::Unavailable);
                }
                self.cluster.wake_balancer.notify_one();
                _ = timeout(RETRY_DELAY, view.changed()).await;
            }
        }
        Ok(effects)
    }

    /// Takes results to their partitions, and calls `receipt` for each as soon as it is stored or ignored.
    pub async fn store_results(
        &self,
        reports: Vec<Report>,
        scope: GroupScope,
        receipt: impl Fn(AttemptId),
    ) -> Result<(), OperationError> {
        let within = |partitions: Partitions| {
            reports
                .iter()
                .filter(move |report| partitions.has(report.attempt))
        };
        let command_for = |part| Command::Report(within(part).cloned().collect(), scope.clone());
        let on_stored = |part| within(part).for_each(|report| receipt(report.attempt));
        let partitions = reports.iter().map(|report| report.attempt).collect();
        self.command_each(partitions, command_for, on_stored)
            .await?;
        Ok(())
    }

    /// Has every server read what the group's partition has just stored about an executor. A server that misses
    /// this reads it a little later by itself.
    pub async fn share_executor(&self, group: GroupId, address: &Address) {
        if !self.cluster.is_shared() {
            return;
        }
        let peers: Vec<_> = self.cluster.view.borrow().peers.values().cloned().collect();
        let reload = || Command::ReloadExecutor(group, address.clone());
        let others = join_all(
            peers
                .iter()
                .map(|peer| peer.command(Partitions::NONE, reload())),
        );
        _ = tokio::join!(self.handler.handle(Partitions::NONE, reload()), others);
    }

    /// Passes an update on to the attempt's engine, if that can be reached.
    pub fn update(&self, group: GroupId, attempt: AttemptId, update: Update) {
        let view = self.cluster.view.borrow();
        match view
            .owner(attempt.into())
            .and_then(|owner| view.peers.get(&owner))
        {
            Some(peer) => peer.notify(Notice::Update(group, attempt, update)),
            None => self
                .engine
                .send(move |engine| engine.update(group, attempt, update)),
        }
    }

    async fn send(&self, owner: Owner, partitions: Partitions, command: Command) -> CommandResult {
        match owner {
            Owner::ThisServer => self.handler.handle(partitions, command).await,
            Owner::Peer(peer) => peer.command(partitions, command).await,
        }
    }
}

/// Leaves out the partitions that are free, or whose owner is not connected.
fn reachable_owners(view: &View, partitions: Partitions) -> Vec<(Owner, Partitions)> {
    let mut owners = Vec::new();
    for (id, part) in view.by_owner(partitions) {
        if view.id() == Some(id) {
            owners.push((Owner::ThisServer, part));
        } else if let Some(peer) = view.peers.get(&id) {
            owners.push((Owner::Peer(peer.clone()), part));
        }
    }
    owners
}
