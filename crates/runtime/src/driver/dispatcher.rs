//! Carries out the engine's calls, by whichever way each executor is reached.

use crate::spans::SpanQueue;
use std::sync::Arc;

use onbeat_engine::{Answer, Call, CallKind};
use onbeat_records::Clock;
use onbeat_store::Store;
use rustc_hash::FxHashMap;

use super::log_copier::LogCopier;
use crate::lease::Lease;
use crate::link_directory::LinkDirectory;
use crate::xxl;

pub(crate) struct Dispatcher {
    /// Where the spans of each committed batch go, if they are exported.
    pub(super) spans: Option<SpanQueue>,
    xxl: xxl::Client,
    links: LinkDirectory,
    log_copier: LogCopier,
    lease: Lease,
    clock: Clock,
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
        spans: Option<SpanQueue>,
    ) -> Self {
        Self {
            spans,
            log_copier: LogCopier::new(xxl.clone(), store),
            xxl,
            links,
            lease,
            clock,
        }
    }

    /// Performs one bundle of calls. Nothing leaves while the lease has lapsed, since another server may have taken over.
    pub async fn perform(&self, calls: &[Call]) -> Vec<Answer> {
        match calls {
            [
                Call {
                    kind: CallKind::CopyLog(copy),
                    group,
                    target,
                },
            ] => {
                // The future is boxed, or every call's task would be as large as this rare one's.
                vec![Box::pin(self.log_copier.copy(*group, target, *copy)).await]
            }
            [call] if !call.target.address.is_link() => {
                self.lease.held().await;
                vec![self.xxl.perform(call).await]
            }
            _ => self.links.perform(calls, &self.lease, &self.clock).await,
        }
    }
}
