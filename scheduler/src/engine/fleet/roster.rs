//! One group's executors, and whether each is live.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use chrono::TimeDelta;
use onbeat_model::{Address, ExecutorState, JobId, Time};

use crate::decide::ring::Ring;
use crate::record::{ExecutorRecord, GroupRecord, LogKey, Target};

/// Three of the slowest heartbeats.
const EXPIRY: TimeDelta = TimeDelta::seconds(90);
/// How long an executor that is gone stays known, so that its attempts can still be asked about.
pub(super) const REMEMBERED: TimeDelta = TimeDelta::minutes(10);
/// Hand-entered executors need not send heartbeats, so the server checks on them.
const LISTED_CHECK: TimeDelta = TimeDelta::seconds(30);

pub(in crate::engine) struct Roster {
    pub group: GroupRecord,
    pub members: BTreeMap<Address, Member>,
    /// Hand-entered executors in their typed order; registered ones sorted as text.
    pub live: Arc<[Address]>,
    /// Changes whenever `live` does.
    pub version: u64,
    ring: OnceCell<Ring>,
    /// Jobs that wait for the group to have an executor.
    pub starving: BTreeSet<JobId>,
    /// Runs that count towards the cap, and the jobs in line for it.
    pub seated: u32,
    pub line: VecDeque<JobId>,
}

pub(in crate::engine) struct Member {
    pub target: Arc<Target>,
    pub state: ExecutorState,
    pub registered: bool,
    pub seen_at: Option<Time>,
    pub witness: Option<LogKey>,
    /// When it last registered, or was first known to this process.
    pub heartbeat_at: Time,
    /// Calls that have failed since a run was last accepted.
    pub failures: u32,
    /// None while a check is unanswered.
    pub checked_at: Option<Time>,
    pub sending: u32,
    /// Jobs that wait for `sending` to drop.
    pub senders: BTreeSet<JobId>,
    pub pool: Pool,
}

/// The engine's estimate of its open connections to an executor.
#[derive(Default)]
pub(in crate::engine) struct Pool {
    pub open: u32,
    pub used_at: Option<Time>,
    /// Attempts assigned ahead since the last send.
    pub wanted: u32,
}

/// What is due for a member.
pub(super) enum Chore {
    Check,
    Expire,
    Forget,
}

impl Roster {
    pub fn new(group: GroupRecord) -> Self {
        Self {
            group,
            members: BTreeMap::new(),
            live: Arc::default(),
            version: 0,
            ring: OnceCell::new(),
            starving: BTreeSet::new(),
            seated: 0,
            line: VecDeque::new(),
        }
    }

    pub fn ring(&self) -> &Ring {
        self.ring.get_or_init(|| Ring::new(&self.live))
    }

    pub fn is_by_hand(&self) -> bool {
        !self.group.listed.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.group.max_concurrent.is_none_or(|max| self.seated < max)
    }

    pub fn update_live(&mut self) {
        let is_live = |address: &&Address| {
            self.members.get(*address).is_some_and(|member| member.state == ExecutorState::Live)
        };
        let live: Arc<[Address]> = match self.group.listed.as_slice() {
            [] => self.members.keys().filter(is_live).cloned().collect(),
            listed => listed.iter().map(|listing| &listing.address).filter(is_live).cloned().collect(),
        };
        if live != self.live {
            (self.live, self.ring, self.version) = (live, OnceCell::new(), self.version + 1);
        }
    }
}

impl Member {
    pub fn new(record: ExecutorRecord, now: Time) -> Self {
        Self {
            target: Arc::new(record.target),
            state: record.state,
            registered: record.registered,
            seen_at: record.last_seen,
            witness: record.witness,
            heartbeat_at: now,
            failures: 0,
            checked_at: Some(Time::UNIX_EPOCH),
            sending: 0,
            senders: BTreeSet::new(),
            pool: Pool::default(),
        }
    }

    pub fn record(&self) -> ExecutorRecord {
        let Self { state, registered, seen_at: last_seen, witness, .. } = *self;
        ExecutorRecord { target: Target::clone(&self.target), state, registered, last_seen, witness }
    }

    pub(super) fn next_chore(&self, by_hand: bool) -> Option<(Time, Chore)> {
        let check = |pause| self.checked_at.map(|at| (at + pause, Chore::Check));
        let expiry = (!by_hand).then_some((self.heartbeat_at + EXPIRY, Chore::Expire));
        let chore = match self.state {
            ExecutorState::Gone => {
                let heard = self.seen_at.map_or(self.heartbeat_at, |seen| seen.max(self.heartbeat_at));
                return (self.sending == 0).then_some((heard + REMEMBERED, Chore::Forget));
            }
            ExecutorState::Unreachable => check(TimeDelta::milliseconds(125 << self.failures.min(5))),
            ExecutorState::Live => check(LISTED_CHECK).filter(|_| by_hand),
        };
        chore.into_iter().chain(expiry).min_by_key(|(at, _)| *at)
    }
}
