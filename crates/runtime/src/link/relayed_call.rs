//! An engine's calls, in the form in which they can travel to the server at which the link ends.

use onbeat_engine::{Answer, Call, CallKind, Delivery, Order, Presence};
use onbeat_model::AttemptId;
use onbeat_model::Priority;
use onbeat_protocol::link;
use onbeat_records::{Clock, Dialect, LogKey};
use serde::{Deserialize, Serialize};

/// An executor starts the orders that wait for room by their `at`. Those of timers and items get one that is a century
/// later, so that they come after all others, and share it with none.
const BACKLOG_RANK: i64 = onbeat_model::Span::MAX.millis();

#[derive(Serialize, Deserialize)]
pub(crate) enum RelayedCall {
    /// This call gets an answer for each order. Every other gets one answer.
    Run(Vec<RelayedOrder>),
    /// The key names the sending that is in doubt, if there is one.
    Inquire(AttemptId, Option<LogKey>),
    Cancel(AttemptId),
    Dismiss,
    Beat,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RelayedOrder {
    pub order: Box<link::Order>,
    pub log: LogKey,
    /// The order is meant to wait in the executor's queue, so it does not wait for room at the server.
    pub will_wait: bool,
}

impl RelayedCall {
    /// `calls` is either one call, or several orders for one link.
    pub fn of(calls: &[Call], clock: &Clock) -> Self {
        let queues = calls[0]
            .target
            .offer
            .as_ref()
            .is_some_and(|offer| offer.queues);
        let start = |order: &Order| link::Start {
            at: order.starts_at.timestamp_millis()
                + if order.work_key.is_some() {
                    BACKLOG_RANK
                } else {
                    0
                },
            priority: match order.priority {
                Priority::Low => -1,
                Priority::Normal => 0,
                Priority::High => 1,
            },
            in_us: clock.until(order.starts_at).as_nanos().div_ceil(1000) as u64,
        };
        let order = |call: &Call| match &call.kind {
            CallKind::Run(order) => Some(RelayedOrder {
                order: Box::new(to_wire_order(order, queues.then(|| start(order)))),
                log: order.log,
                will_wait: order.will_wait,
            }),
            _ => None,
        };
        match &calls[0].kind {
            CallKind::Run(_) => Self::Run(calls.iter().filter_map(order).collect()),
            CallKind::Inquire { attempt, log, .. } => Self::Inquire(*attempt, *log),
            CallKind::Kill { attempt, .. } => Self::Cancel(*attempt),
            CallKind::Dismiss => Self::Dismiss,
            CallKind::Beat
            | CallKind::Probe { .. }
            | CallKind::CheckIdle { .. }
            | CallKind::CopyLog(_) => Self::Beat,
        }
    }

    /// The answers when the call certainly did not reach the executor.
    pub fn answers_if_unsent(&self) -> Vec<Answer> {
        self.failed(Delivery::NotTaken)
    }

    /// The answers when the call may have reached the executor.
    pub fn answers_if_in_doubt(&self) -> Vec<Answer> {
        self.failed(Delivery::Unknown)
    }

    fn failed(&self, delivery: Delivery) -> Vec<Answer> {
        match self {
            Self::Run(orders) => vec![Answer::Delivery(delivery, Dialect::default()); orders.len()],
            Self::Inquire(..) => vec![Answer::Finding(None)],
            Self::Cancel(_) | Self::Dismiss | Self::Beat => {
                vec![Answer::Presence(Presence::Silent)]
            }
        }
    }
}

fn to_wire_order(order: &Order, start: Option<link::Start>) -> link::Order {
    link::Order {
        attempt: order.log.attempt.0,
        run_key: order.run_key.clone(),
        number: order.number,
        job: order.job.0,
        scheduled_at: order.scheduled_at.timestamp_millis(),
        task: order.task.clone(),
        params: order.params.clone(),
        shard: order.shard,
        shard_total: order.shard_total,
        timeout_ms: order.timeout.map(|timeout| timeout.millis().unsigned_abs()),
        allow_commands: order.allow_commands,
        start,
        work_key: order.work_key.clone(),
        lists_items: order.lists_items,
        traceparent: Some(order.traceparent.to_string()),
        secrets: order.secrets.clone(),
    }
}
