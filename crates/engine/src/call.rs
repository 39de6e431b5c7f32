//! The engine's calls to executors, and their answers. Every call gets exactly one answer.

use std::sync::Arc;

use onbeat_model::{AttemptId, Diagnosis, GroupId, JobId};
use onbeat_records::{Dialect, LogKey, Target, Trace};
use serde::{Deserialize, Serialize};

use crate::executors::log_copies::LogCopy;
use crate::order::Order;

#[derive(Clone)]
pub struct Call {
    pub group: GroupId,
    pub target: Arc<Target>,
    pub kind: CallKind,
}

#[derive(Clone, Debug)]
pub enum CallKind {
    /// Sends an attempt. The answer is a [`Delivery`].
    Run(Box<Order>),
    /// Stops an attempt. On a listening executor it stops all of the job's attempts. The answer is
    /// a [`Presence`].
    Kill { job: JobId, attempt: AttemptId },
    /// Closes the link of an executor that its group no longer accepts.
    Dismiss,
    /// Copies an attempt's log from a listening executor to the server.
    CopyLog(LogCopy),
    /// Checks the executor's health, and leaves a connection open. The answer is a [`Presence`].
    Beat,
    /// Asks whether the executor is there and, if `idle` is set, whether it is free of this job.
    /// The answer is a [`Presence`].
    Probe {
        job: JobId,
        attempt: AttemptId,
        idle: bool,
    },
    /// Asks a listening executor whether it is free of a job that it has finished. The answer is a
    /// [`Presence`].
    CheckIdle { job: JobId },
    /// Asks whether the executor is still working on the job and, if `log` is set, whether the
    /// attempt ever arrived. An order that is still in the executor's queue is then withdrawn, and counts as never
    /// having arrived. The answer is a [`Finding`].
    Inquire {
        job: JobId,
        attempt: AttemptId,
        log: Option<LogKey>,
        witness: Option<LogKey>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    /// The reply to a send, with the dialect to try first next time.
    Delivery(Delivery, Dialect),
    Presence(Presence),
    /// The finding is `None` if the executor did not answer.
    Finding(Option<Finding>),
    /// An inquiry or the copy of a log could not connect to a listening executor. A refusal shows
    /// that its process is gone.
    NoConnection {
        was_refused: bool,
    },
    /// The call is over, and has shown nothing about the executor.
    Done,
}

/// What became of a send.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Delivery {
    Accepted,
    /// The order waits in the executor's queue, for its time or for room.
    Queued,
    /// The executor will not run the attempt, because of a fault in the job or in the set-up. The
    /// text comes with its code if the words are Onbeat's.
    Refused(String, Option<Box<Diagnosis>>),
    /// The attempt certainly did not arrive, or the executor is draining. Another executor may
    /// take the attempt.
    NotTaken,
    /// The executor is healthy, but did not take the attempt because other servers have used up
    /// its capacity.
    Full,
    /// The attempt may or may not have arrived.
    Unknown,
}

/// An executor's reply to a call that it can only accept or decline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Presence {
    Yes,
    No,
    Silent,
}

/// What an inquiry has found out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Whether the executor is no longer working on the job.
    pub idle: bool,
    /// Whether the attempt arrived. The trace is looked for after `idle` has been established.
    pub trace: Trace,
    /// How long the order waited in the executor's queue after its time.
    #[serde(default)]
    pub waited_ms: u32,
}

/// How an executor's link ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkEnd {
    /// The executor's side closed the connection. If it opens no other, its process is gone.
    HungUp,
    /// The link fell silent, or a server gave it up. The process may still be at work.
    Dropped,
}

impl CallKind {
    /// The job that waits for the call's answer, if any.
    pub fn job(&self) -> Option<JobId> {
        match self {
            Self::Run(order) => Some(order.job),
            Self::Kill { job, .. }
            | Self::CheckIdle { job }
            | Self::Probe { job, .. }
            | Self::Inquire { job, .. } => Some(*job),
            Self::Beat | Self::Dismiss | Self::CopyLog(_) => None,
        }
    }
}
