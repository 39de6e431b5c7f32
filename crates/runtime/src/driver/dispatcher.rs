//! Carries out the engine's calls, by whichever way each executor is reached.

use std::sync::Arc;
use std::time::Duration;

use onbeat_engine::{Answer, Call, CallKind};
use onbeat_model::GroupId;
use onbeat_operations::ExecutorLog;
use onbeat_records::{Clock, LogKey, Target};
use onbeat_store::logs::Lines;
use onbeat_store::{self as store, Store};
use rustc_hash::FxHashMap;
use tokio::sync::Semaphore;

use crate::lease::Lease;
use crate::link_directory::LinkDirectory;
use crate::xxl::{self, CallError};

/// A log is copied this long after its result, because executors write a run's last lines after they have reported it.
const LOG_COPY_DELAY: Duration = Duration::from_secs(1);
const MAX_LOG_COPIES_AT_ONCE: usize = 2;
/// In a flood of failures, further logs stay on their executors.
const MAX_LOG_COPIES_WAITING: usize = 1000;
const MAX_PAGES_COPIED: usize = 200;

pub(crate) struct Dispatcher {
    xxl: xxl::Client,
    links: LinkDirectory,
    store: Store,
    lease: Lease,
    clock: Clock,
    copying: Semaphore,
    copies_waiting: Semaphore,
}

/// Puts the orders for each link together, so that they leave in one frame. Every other call stays by itself.
pub(super) fn bundle(calls: Vec<Call>) -> Vec<Vec<Call>> {
    let mut bundles = Vec::new();
    let mut position_of_link = FxHashMap::default();
    for call in calls {
        let position = match call.kind {
            CallKind::Run(_) if call.target.address.is_link() => *position_of_link
                .entry(Arc::as_ptr(&call.target))
                .or_insert(bundles.len()),
            _ => bundles.len(),
        };
        if position == bundles.len() {
            bundles.push(Vec::with_capacity(1));
        }
        bundles[position].push(call);
    }
    bundles
}

impl Dispatcher {
    pub fn new(
        xxl: xxl::Client,
        links: LinkDirectory,
        store: Store,
        lease: Lease,
        clock: Clock,
    ) -> Self {
        Self {
            xxl,
            links,
            store,
            lease,
            clock,
            copying: Semaphore::new(MAX_LOG_COPIES_AT_ONCE),
            copies_waiting: Semaphore::new(MAX_LOG_COPIES_WAITING),
        }
    }

    /// Performs one bundle of calls. Nothing leaves while the lease has lapsed, since another server may have taken over.
    pub async fn perform(&self, calls: &[Call]) -> Vec<Answer> {
        match calls {
            [
                Call {
                    kind: CallKind::CopyLog(log),
                    group,
                    target,
                },
            ] => {
                // The future is boxed, or every call's task would be as large as this rare one's.
                let copied = Box::pin(self.copy_log(*group, target, *log)).await;
                vec![copied.unwrap_or_else(|error| {
                    tracing::warn!(%error, "the log of a failed attempt could not be kept");
                    Answer::Done
                })]
            }
            [call] if !call.target.address.is_link() => {
                self.lease.held().await;
                vec![self.xxl.perform(call).await]
            }
            _ => self.links.perform(calls, &self.lease, &self.clock).await,
        }
    }

    async fn copy_log(
        &self,
        group: GroupId,
        target: &Target,
        log: LogKey,
    ) -> store::Result<Answer> {
        let Ok(_waiting) = self.copies_waiting.try_acquire() else {
            return Ok(Answer::Done);
        };
        tokio::time::sleep(LOG_COPY_DELAY).await;
        let _copying = self.copying.acquire().await;
        let mut executors_line = 1;
        let mut stored_line = 1;
        for _ in 0..MAX_PAGES_COPIED {
            let (text, next) = match self.xxl.log(target, log, executors_line).await {
                Ok(ExecutorLog::Lines { text, next }) => (text, next),
                Err(CallError::NoConnection { was_refused, .. }) => {
                    return Ok(Answer::NoConnection { was_refused });
                }
                Err(CallError::Draining) => return Ok(Answer::NoConnection { was_refused: false }),
                _ => break,
            };
            if text.is_empty() {
                break;
            }
            for lines in Lines::split(stored_line, &text) {
                stored_line = lines.next;
                self.store
                    .append_logs(group, vec![(log.attempt, lines)])
                    .await?;
            }
            executors_line = next;
        }
        Ok(Answer::Done)
    }
}
