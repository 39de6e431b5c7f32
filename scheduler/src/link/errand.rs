//! An engine's call, in the form in which it can travel to the server at which the link ends.

use onbeat_model::AttemptId;
use onbeat_protocol::link;
use serde::{Deserialize, Serialize};

use crate::engine::{Answer, Ask, Delivery, Order, Presence};
use crate::record::LogKey;
use crate::xxl::Dialect;

#[derive(Serialize, Deserialize)]
pub(crate) enum Errand {
    Run(Box<link::Order>, LogKey),
    /// With the sending that is in doubt, if one is.
    Inquire(AttemptId, Option<LogKey>),
    Cancel(AttemptId),
    Dismiss,
    Beat,
}

impl Errand {
    pub fn of(ask: &Ask) -> Self {
        match ask {
            Ask::Run(order) => Self::Run(Box::new(on_the_wire(order)), order.log),
            Ask::Inquire { attempt, log, .. } => Self::Inquire(*attempt, *log),
            Ask::Kill { attempt, .. } => Self::Cancel(*attempt),
            Ask::Dismiss => Self::Dismiss,
            Ask::Beat | Ask::Probe { .. } | Ask::CopyLog(_) => Self::Beat,
        }
    }

    /// The answer when it certainly did not reach the executor.
    pub fn undone(&self) -> Answer {
        self.failed(Delivery::NotTaken)
    }

    /// The answer when it may have.
    pub fn unanswered(&self) -> Answer {
        self.failed(Delivery::Unknown)
    }

    fn failed(&self, delivery: Delivery) -> Answer {
        match self {
            Self::Run(..) => Answer::Delivery(delivery, Dialect::default()),
            Self::Inquire(..) => Answer::Finding(None),
            Self::Cancel(_) | Self::Dismiss | Self::Beat => Answer::Presence(Presence::Silent),
        }
    }
}

fn on_the_wire(order: &Order) -> link::Order {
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
    }
}
