//! Keyed work: timers and the items of fan-outs. All of it is on disk, and the engine has a window on what is next.

use std::sync::Arc;

use onbeat_model::{ItemState, JobId, RunId, Time, Timer, TimerSpec, TimerState};
use serde::{Deserialize, Serialize};

use crate::AttemptRecord;

/// Whose work a record is. A key is unique within its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkOwner {
    Timers(JobId),
    Items(RunId),
}

/// A record's place in the order in which its owner's work is taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkPlace {
    /// An item's number in its run, or a time in Unix milliseconds: when a timer is due, or when it ended.
    pub position: i64,
    pub key: Arc<str>,
}

#[derive(Clone, Debug)]
pub struct WorkRecord {
    pub owner: WorkOwner,
    pub place: WorkPlace,
    /// Only a timer may have none.
    pub params: Option<String>,
    pub facts: WorkFacts,
}

#[derive(Clone, Debug)]
pub enum WorkFacts {
    Timer(TimerFacts),
    Item {
        state: ItemState,
        attempts: Vec<AttemptRecord>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct TimerFacts {
    pub state: TimerState,
    pub at: Time,
    pub expires: Option<Time>,
    pub set_at: Time,
    /// The job was a command when the timer was set, so its parameters were allowed as a command line.
    pub is_command: bool,
    /// The key's latest run. It is this timer's own if that has fired, and otherwise one to wait for.
    pub run: Option<RunId>,
}

/// A record as it is to be stored.
#[derive(Clone)]
pub struct WorkChange {
    pub job: JobId,
    pub record: Arc<WorkRecord>,
}

/// What is known of a job's pending timers without reading them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimerTally {
    pub pending: u64,
    /// No pending timer's parameters have more bytes.
    pub largest: u32,
}

/// What the engine wants read of keyed work.
#[derive(Clone, Debug)]
pub enum WorkQuery {
    /// The owner's pending records, from a place on and up to a position.
    Pending {
        owner: WorkOwner,
        from: WorkPlace,
        until: i64,
        limit: usize,
    },
    /// The items of an ended run that have not succeeded, from an [`item_cursor`] on.
    Unfinished { run: RunId, from: i64, limit: usize },
}

#[derive(Default)]
pub struct WorkPage {
    pub records: Vec<WorkRecord>,
    /// Where the first record is that the page leaves out. After `Unfinished`, its position is an [`item_cursor`].
    pub next: Option<WorkPlace>,
}

/// A change to a job's timers.
#[derive(Clone, Serialize, Deserialize)]
pub enum TimerRequest {
    /// The engine checks `may_give_commands`, since the job may have become a command after the rights were checked.
    Set {
        timers: Vec<TimerSpec>,
        may_give_commands: bool,
    },
    Move {
        key: String,
        at: Time,
    },
    Cancel {
        key: String,
    },
}

/// This is more than a run has items.
const CURSORS_PER_STATE: i64 = 10_000_000;

/// An item's place in a list, which is ordered by state and then by position.
pub fn item_cursor(state: ItemState, position: i64) -> i64 {
    state as i64 * CURSORS_PER_STATE + position
}

/// The first position that a list from `cursor` on has in this state, if it reaches that state at all.
pub fn first_position_from(cursor: i64, state: ItemState) -> Option<i64> {
    let position = cursor.saturating_sub(item_cursor(state, 0));
    (position < CURSORS_PER_STATE).then_some(position.max(0))
}

impl WorkPlace {
    /// The place before every record of this position.
    pub fn at(position: i64) -> Self {
        Self {
            position,
            key: Arc::default(),
        }
    }
}

impl TimerRequest {
    pub fn keys(&self) -> Vec<&str> {
        match self {
            Self::Set { timers, .. } => timers.iter().map(|timer| &*timer.key).collect(),
            Self::Move { key, .. } | Self::Cancel { key } => vec![key],
        }
    }
}

impl TimerFacts {
    pub fn has_expired(&self, now: Time) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

impl WorkRecord {
    /// `now` places a timer that has ended.
    pub fn of_timer(
        job: JobId,
        key: Arc<str>,
        params: Option<String>,
        facts: TimerFacts,
        now: Time,
    ) -> Self {
        let time = match facts.state {
            TimerState::Pending => facts.at,
            TimerState::Fired => facts.at.max(now),
            TimerState::Cancelled | TimerState::Expired => now,
        };
        Self {
            owner: WorkOwner::Timers(job),
            place: WorkPlace {
                position: time.timestamp_millis(),
                key,
            },
            params,
            facts: WorkFacts::Timer(facts),
        }
    }

    pub fn pending_item(run: RunId, place: WorkPlace, params: String) -> Self {
        Self {
            owner: WorkOwner::Items(run),
            place,
            params: Some(params),
            facts: WorkFacts::Item {
                state: ItemState::Pending,
                attempts: Vec::new(),
            },
        }
    }

    pub fn timer(&self) -> Option<TimerFacts> {
        match self.facts {
            WorkFacts::Timer(facts) => Some(facts),
            WorkFacts::Item { .. } => None,
        }
    }

    pub fn item_state(&self) -> Option<ItemState> {
        match self.facts {
            WorkFacts::Timer(_) => None,
            WorkFacts::Item { state, .. } => Some(state),
        }
    }

    pub fn is_pending(&self) -> bool {
        match self.facts {
            WorkFacts::Timer(facts) => facts.state == TimerState::Pending,
            WorkFacts::Item { state, .. } => state == ItemState::Pending,
        }
    }

    pub fn params_bytes(&self) -> u32 {
        self.params.as_ref().map_or(0, |params| params.len() as u32)
    }

    /// A timer's run is written shortly ahead, and the timer can be cancelled until its time. The engine notes an expiry
    /// only when it reaches the timer.
    pub fn view_timer(&self, now: Time) -> Option<Timer> {
        let facts = self.timer()?;
        let state = match facts.state {
            TimerState::Fired if now < facts.at => TimerState::Pending,
            TimerState::Pending if facts.has_expired(now) => TimerState::Expired,
            state => state,
        };
        Some(Timer {
            key: self.place.key.to_string(),
            at: facts.at,
            params: self.params.clone(),
            state,
            run: facts.run.filter(|_| state == TimerState::Fired),
            expires: facts.expires,
        })
    }
}
