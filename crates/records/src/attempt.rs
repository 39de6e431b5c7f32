//! An attempt: one try of one shard of a run, on one executor.

use onbeat_model::{Address, AttemptId, Choice, Diagnosis, Reason, RunState, Span, Time};
use serde::{Deserialize, Serialize};

/// Where an attempt stands. An attempt is sent only after `Assigned` has been committed, so a
/// stored `Waiting` proves that no executor has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Waiting,
    Assigned,
    /// The order has left, and the attempt is not known to have started.
    Sending,
    /// The attempt may or may not have reached the executor.
    InDoubt,
    Running,
    /// The closing attempt of a fan-out keeps its run open. No executor has it.
    AwaitingItems,
    Ended(RunState),
}

#[derive(Clone, Debug)]
pub struct AttemptRecord {
    pub id: AttemptId,
    pub shard: u32,
    pub number: u32,
    pub phase: Phase,
    pub due_at: Time,
    /// For a fan-out's `then`, these are the counts.
    pub shard_params: Option<String>,
    /// The attempt closes a fan-out, or is a retry of its `then`.
    pub is_then: bool,
    pub executor: Option<Address>,
    pub choice: Option<Choice>,
    /// The earliest time at which the attempt can have been sent. The executor files the log under
    /// this time.
    pub cleared_at: Option<Time>,
    /// An attempt that the executor had finished before this attempt was assigned. As long as the
    /// executor still serves that log, a missing log for this attempt is evidence that it never
    /// arrived.
    pub witness: Option<LogKey>,
    pub timeout: Option<Span>,
    pub script_version: Option<u32>,
    pub progress: Option<u8>,
    pub started_at: Option<Time>,
    /// When the executor was found to be no longer working on the attempt. From then on only the
    /// result is outstanding.
    pub vacated_at: Option<Time>,
    /// The attempt's executor has fallen silent and may still be at work. The attempt stays open
    /// until this time, so that the job's next run does not start beside it.
    pub awaited_until: Option<Time>,
    pub stop: Option<Stop>,
    pub ended_at: Option<Time>,
    /// What the executor reported. What the server has to say is in `reason`.
    pub message: String,
    /// The message as a code with values, if its words are those of Onbeat's executor.
    pub diagnosis: Option<Box<Diagnosis>>,
    pub reason: Option<Reason>,
    /// The last lines of the log, if they came together with the result. For a quick attempt that is all of its log.
    pub log_tail: Option<Box<LogTail>>,
    /// A later attempt has replaced this attempt for its shard.
    pub retried: bool,
    pub memory: AttemptMemory,
}

/// The engine's notes on an attempt. They are not stored, so a crash loses them.
#[derive(Clone, Debug, Default)]
pub struct AttemptMemory {
    pub unsaved: bool,
    /// The number of the batch that holds the attempt's latest change.
    pub batch: u64,
    /// The routing statistics have counted this use of the executor.
    pub counted: bool,
    /// The attempt was in doubt, and was found not to have arrived.
    pub returned: bool,
    /// The assignment that the database still has, although the engine has taken it back.
    pub stored: Option<Box<Assignment>>,
    /// The executor has put the order into its queue, and has not said since that the attempt has started.
    pub is_queued: bool,
    /// The executor towards whose capacity the attempt counts.
    pub held_on: Option<Address>,
    /// It counts there as a timer or an item.
    pub is_backlog_load: bool,
    /// The time since which no executor could take the attempt.
    pub starved_since: Option<Time>,
    /// The time since which the attempt's executor has been without its link.
    pub awaited_since: Option<Time>,
    /// The executor is being asked about the attempt.
    pub inquiring: bool,
    pub next_inquiry: Option<Time>,
    pub answered_at: Option<Time>,
    /// The time of the answer after which the next inquiry was brought forward. An inquiry that
    /// gets no answer is not repeated sooner.
    pub hastened_for: Option<Time>,
    /// The latest inquiry found nothing listening at the executor's address.
    pub is_refused: bool,
    /// The time since which no inquiry on the executor's open link has been answered.
    pub unanswered_since: Option<Time>,
    pub busy_at: Option<Time>,
    /// What the previous inquiry found, if it found the executor idle.
    pub idle_with: Option<Trace>,
    pub killed_at: Option<Time>,
}

/// Whole lines at the end of a log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogTail {
    pub first_line: u64,
    pub text: String,
}

/// What has to be stored before an attempt is sent on a link.
#[derive(Clone, Debug)]
pub struct Assignment {
    executor: Address,
    timeout: Option<Span>,
    script_version: Option<u32>,
    pub cleared_at: Time,
}

impl Assignment {
    /// Whether this assignment equals the attempt's present one, so that nothing has to be stored
    /// again.
    pub fn stands_for(&self, attempt: &AttemptRecord) -> bool {
        attempt.executor.as_ref() == Some(&self.executor)
            && attempt.timeout == self.timeout
            && attempt.script_version == self.script_version
    }
}

/// How an attempt will end once its executor has stopped working on it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    pub state: RunState,
    pub reason: Reason,
}

/// What an executor needs in order to find an attempt's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogKey {
    pub attempt: AttemptId,
    pub time: Time,
}

/// What an executor's logs say about whether an attempt reached it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trace {
    Arrived,
    NeverArrived,
    Unknown,
}

impl AttemptRecord {
    pub fn new(id: AttemptId, shard: u32, number: u32, due_at: Time) -> Self {
        Self {
            id,
            shard,
            number,
            phase: Phase::Waiting,
            due_at,
            shard_params: None,
            is_then: false,
            executor: None,
            choice: None,
            cleared_at: None,
            witness: None,
            timeout: None,
            script_version: None,
            progress: None,
            started_at: None,
            vacated_at: None,
            awaited_until: None,
            stop: None,
            ended_at: None,
            message: String::new(),
            diagnosis: None,
            reason: None,
            log_tail: None,
            retried: false,
            memory: AttemptMemory::default(),
        }
    }

    pub fn state(&self) -> RunState {
        match self.phase {
            Phase::Waiting | Phase::Assigned => RunState::Queued,
            Phase::Sending | Phase::InDoubt | Phase::Running | Phase::AwaitingItems => {
                RunState::Running
            }
            Phase::Ended(state) => state,
        }
    }

    pub fn is_unsent(&self) -> bool {
        self.state() == RunState::Queued
    }

    /// Whether the order has left, and the attempt is not known to have started.
    pub fn is_unconfirmed(&self) -> bool {
        matches!(self.phase, Phase::Sending | Phase::InDoubt)
    }

    /// Whether the executor may be working on the attempt.
    pub fn is_in_flight(&self) -> bool {
        self.state() == RunState::Running && self.vacated_at.is_none()
    }

    pub fn log_key(&self) -> Option<LogKey> {
        self.cleared_at.map(|time| LogKey {
            attempt: self.id,
            time,
        })
    }

    /// Gives `None` unless the attempt is assigned to an executor on the link.
    pub fn assignment(&self) -> Option<Assignment> {
        let executor = self
            .executor
            .clone()
            .filter(|executor| executor.is_link() && self.phase == Phase::Assigned)?;
        Some(Assignment {
            executor,
            timeout: self.timeout,
            script_version: self.script_version,
            cleared_at: self.cleared_at?,
        })
    }

    /// Makes the attempt wait again for the same executor. The caller must be certain that the
    /// executor has not received it.
    pub fn take_back(&mut self) {
        self.phase = Phase::Waiting;
        self.cleared_at = None;
        self.witness = None;
        self.started_at = None;
        self.timeout = None;
        self.script_version = None;
        self.awaited_until = None;
        self.memory.is_queued = false;
        self.memory.idle_with = None;
        self.memory.unanswered_since = None;
        self.memory.next_inquiry = None;
    }

    /// Frees the attempt to be routed to any executor.
    pub fn unpin(&mut self) {
        self.executor = None;
        self.choice = None;
        self.memory.counted = false;
    }
}
