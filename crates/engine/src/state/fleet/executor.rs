//! One executor: its state, its load, and when it next needs maintenance.

use onbeat_protocol::link::backlog_share;
use onbeat_records::RunRecord;
use std::collections::VecDeque;
use std::sync::Arc;

use chrono::TimeDelta;
use onbeat_model::{DrainEnd, ExecutorState, Time};
use onbeat_records::{ExecutorRecord, LogKey, Target};

use super::job_queue::JobQueue;
use crate::call::LinkEnd;
use crate::state::bursts::Bursts;

/// How long an executor may be without its link before it is given up. It reconnects within 2 s.
pub(crate) const LINK_RECONNECT_TIMEOUT: TimeDelta = TimeDelta::seconds(15);
/// How long a registration lasts without a heartbeat: three of the slowest heartbeat intervals.
const HEARTBEAT_TIMEOUT: TimeDelta = TimeDelta::seconds(90);
/// How long an executor that is gone stays known, so that its attempts can still be asked about.
pub(crate) const GONE_RETENTION: TimeDelta = TimeDelta::minutes(10);
/// How often the server checks a hand-entered executor, which need not send heartbeats.
const HEALTH_CHECK_INTERVAL: TimeDelta = TimeDelta::seconds(30);
/// The delay before an unreachable executor is checked again. It doubles with each failure.
const RECHECK_BASE_DELAY_MILLIS: i64 = 125;
const MAX_RECHECK_DOUBLINGS: u32 = 5;

/// How many sends a listening executor may leave unanswered, so that a slow executor delays only
/// its own work.
const MAX_SENDS_IN_FLIGHT: u32 = 32;
/// How long an idle connection is assumed to stay open. The shortest keep-alive of common servers
/// is 5 s.
const CONNECTION_IDLE_TIMEOUT: TimeDelta = TimeDelta::seconds(4);

/// An attempt is quick if it has ended this soon after the time that its order gave, with its wait in the queue.
const QUICK_ATTEMPT: TimeDelta = TimeDelta::milliseconds(250);

pub(crate) struct Executor {
    pub target: Arc<Target>,
    pub state: ExecutorState,
    /// Whether `target` comes from the executor's own registration, and not from the group's list.
    pub registered: bool,
    /// What ends the drain, if a user has taken the executor out of routing.
    pub drained_until: Option<DrainEnd>,
    pub seen_at: Option<Time>,
    /// When the executor last registered or deregistered.
    announced_at: Option<Time>,
    /// A recent attempt on which the executor reported. See `AttemptRecord::witness`.
    pub witness: Option<LogKey>,
    /// The number of the executor's link, while it has one.
    pub link: Option<u64>,
    /// The executor has deregistered, hung up or been expelled, and has not been back since.
    pub has_left: bool,
    /// The logs to copy when the executor is back.
    pub uncopied_logs: Vec<crate::LogCopy>,
    /// When the executor last registered or lost its link, or became known to this process.
    heartbeat_at: Time,
    /// How many calls have failed since the executor last accepted a run.
    pub failures: u32,
    /// When the executor's health was last checked, or `None` while a check is unanswered.
    pub checked_at: Option<Time>,
    pub sends_in_flight: u32,
    /// How many of this engine's attempts count towards a linked executor's capacity. Those that are sent ahead count
    /// from their time on.
    pub load: u32,
    /// How many orders an executor that queues is sent beyond its capacity, so that quick handlers do not wait for the server.
    pub extra_room: u32,
    /// The part of the load that is timers and items.
    pub backlog_load: u32,
    /// The part of the extra room that timers and items have earned themselves.
    backlog_extra_room: u32,
    /// The attempts that have been assigned to a linked executor ahead of their time.
    pub bookings: Bursts,
    /// Until this time the executor is taken to be full, whatever its load from this engine.
    pub full_until: Option<Time>,
    /// For each of the executor's results that is not committed yet, the batch that holds it.
    pub uncommitted_results: VecDeque<u64>,
    /// The jobs that wait for the executor to have free capacity.
    pub queue: JobQueue,
    /// The jobs whose timers or items wait for that. They come after all of `queue`.
    pub backlog_queue: JobQueue,
    pub connections: ConnectionEstimate,
    pub credit: Credit,
}

/// What a listening executor's answers about being busy have been worth.
#[derive(Default)]
pub(crate) struct Credit {
    /// The executor has called itself idle after a result, so it is not checked again.
    pub is_proven: bool,
    /// How often in a row it has called itself busy with a job that it had finished.
    pub wrong_answers: u32,
    pub checked_at: Option<Time>,
}

impl Credit {
    /// One wrong answer may be a handler that was still winding up.
    pub fn is_lost(&self) -> bool {
        self.wrong_answers >= 3
    }
}

/// The engine's estimate of the open HTTP connections to a listening executor.
#[derive(Default)]
pub(crate) struct ConnectionEstimate {
    pub open: u32,
    pub used_at: Option<Time>,
    /// How many attempts have been assigned ahead of time since the last send.
    pub wanted: u32,
}

pub(crate) enum Maintenance {
    HealthCheck,
    /// Stop taking the executor to be full.
    EndBackoff,
    /// Mark the executor as gone.
    Expire,
    /// Remove an executor that has been gone for long enough.
    Remove,
}

impl Executor {
    pub fn new(target: Target, now: Time) -> Self {
        let record = ExecutorRecord {
            target,
            state: ExecutorState::Live,
            registered: false,
            drained: false,
            drained_until: None,
            last_seen: None,
            announced_at: None,
            witness: None,
        };
        Self::from_record(record, now)
    }

    pub fn from_record(record: ExecutorRecord, now: Time) -> Self {
        Self {
            drained_until: record.drain_end(),
            target: Arc::new(record.target),
            state: record.state,
            registered: record.registered,
            seen_at: record.last_seen,
            announced_at: record.announced_at,
            witness: record.witness,
            link: None,
            has_left: false,
            uncopied_logs: Vec::new(),
            heartbeat_at: now,
            failures: 0,
            checked_at: Some(Time::UNIX_EPOCH),
            sends_in_flight: 0,
            load: 0,
            extra_room: 0,
            backlog_load: 0,
            backlog_extra_room: 0,
            bookings: Bursts::default(),
            full_until: None,
            uncommitted_results: VecDeque::new(),
            queue: JobQueue::default(),
            backlog_queue: JobQueue::default(),
            connections: ConnectionEstimate::default(),
            credit: Credit::default(),
        }
    }

    pub fn to_record(&self) -> ExecutorRecord {
        ExecutorRecord {
            target: Target::clone(&self.target),
            state: self.state,
            registered: self.registered,
            drained: self.drained_until.is_some(),
            drained_until: self.drained_until,
            last_seen: self.seen_at,
            announced_at: self.announced_at,
            witness: self.witness,
        }
    }

    /// Whether the executor may be given new attempts.
    pub fn is_live(&self) -> bool {
        self.state == ExecutorState::Live && self.drained_until.is_none()
    }

    pub fn is_full(&self) -> bool {
        match &self.target.offer {
            Some(capabilities) => {
                // Timers and items beyond their share wait in the executor's queue, where other runs pass them.
                let passed = self.backlog_load.saturating_sub(self.backlog_share());
                self.load.saturating_sub(passed)
                    >= capabilities.capacity.saturating_add(self.extra_room)
                    || self.full_until.is_some()
            }
            None => self.sends_in_flight >= MAX_SENDS_IN_FLIGHT,
        }
    }

    /// How much of a linked executor's capacity timers and items may use.
    fn backlog_share(&self) -> u32 {
        backlog_share(self.target.offer.as_ref().map_or(1, |offer| offer.capacity))
    }

    /// Whether a linked executor has room for a timer or an item.
    pub fn has_room_for_backlog(&self) -> bool {
        self.load
            < self
                .backlog_share()
                .saturating_add(self.backlog_extra_room.min(self.extra_room))
            && self.full_until.is_none()
    }

    pub fn has_full_backlog_share(&self) -> bool {
        self.backlog_load >= self.backlog_share()
    }

    /// Whether a waiting job can be given room now.
    pub fn can_dequeue(&self) -> bool {
        if self.queue.is_empty() {
            !self.backlog_queue.is_empty() && self.has_room_for_backlog()
        } else {
            !self.is_full()
        }
    }

    /// Whether the executor keeps orders until their time has come and it has room. Such an executor counts only its
    /// handlers towards its capacity.
    pub fn queues(&self) -> bool {
        self.target.offer.as_ref().is_some_and(|offer| offer.queues)
    }

    /// Whether an order that is sent now will find all handlers at work.
    pub fn is_past_capacity(&self, is_keyed: bool) -> bool {
        self.target.offer.as_ref().is_some_and(|offer| {
            self.load
                > if is_keyed {
                    self.backlog_share()
                } else {
                    offer.capacity
                }
        })
    }

    /// The extra room grows with each quick result while jobs wait for the executor, and shrinks with any other. So it
    /// holds a moment's work at most, and is gone when the backlog is.
    pub fn adjust_extra_room(&mut self, attempt_took: TimeDelta, run: &RunRecord) {
        let is_awaited = !self.queue.is_empty() || !self.backlog_queue.is_empty();
        let change = if self.queues() && attempt_took < QUICK_ATTEMPT && is_awaited {
            1
        } else {
            -1
        };
        if run.is_keyed() {
            // A timer that expires is not to count as fired while it waits in a queue.
            let expires = run
                .facts
                .timer
                .as_ref()
                .is_some_and(|timer| timer.expires.is_some());
            self.backlog_extra_room = self
                .backlog_extra_room
                .min(self.extra_room)
                .saturating_add_signed(if expires { -1 } else { change });
        }
        self.extra_room = self.extra_room.saturating_add_signed(change);
    }

    /// The share of its capacity that a linked executor is expected to use at `due_at`.
    pub fn expected_use(&self, due_at: Time) -> f64 {
        let attempts = f64::from(self.load) + f64::from(self.bookings.count(due_at));
        let offer = self.target.offer.as_ref();
        offer.map_or(0.0, |offer| attempts / f64::from(offer.capacity))
    }

    pub fn forget_committed_results(&mut self, committed_batch: u64) {
        let results = &mut self.uncommitted_results;
        while results
            .front()
            .is_some_and(|batch| *batch <= committed_batch)
        {
            results.pop_front();
        }
    }

    pub fn register(&mut self, target: Target, now: Time) {
        self.set_registered_target(target);
        self.registered = true;
        self.has_left = false;
        self.heartbeat_at = now;
        self.seen_at = Some(now);
        self.mark_announced(now);
        match self.state {
            ExecutorState::Gone => self.state = ExecutorState::Live,
            // A call from the executor does not prove that the server can call it back, so it only
            // brings the next health check forward.
            ExecutorState::Unreachable => self.failures = 0,
            ExecutorState::Live | ExecutorState::Draining => {}
        }
    }

    pub fn deregister(&mut self, is_hand_entered: bool, now: Time) {
        self.mark_announced(now);
        self.state = if is_hand_entered {
            ExecutorState::Unreachable
        } else {
            ExecutorState::Gone
        };
        self.has_left = true;
        self.failures = u32::MAX;
        self.restart_check_delay(now);
        self.end_drain_until_restart();
    }

    /// Gives up an executor that has been silent for too long.
    pub fn expire(&mut self) {
        self.state = ExecutorState::Gone;
        self.end_drain_until_restart();
    }

    /// A listening executor keeps its address, so its having been away is the only sign of a restart. A linked one
    /// comes back under a new address.
    fn end_drain_until_restart(&mut self) {
        if !self.target.address.is_link() {
            self.drained_until
                .take_if(|until| *until == DrainEnd::Restart);
        }
    }

    pub fn mark_unreachable(&mut self, now: Time) {
        self.state = ExecutorState::Unreachable;
        self.failures = self.failures.saturating_add(1);
        self.restart_check_delay(now);
        self.connections.open = 0;
    }

    pub fn open_link(&mut self, target: Target, link: u64, is_draining: bool, now: Time) {
        self.target = Arc::new(target);
        self.state = if is_draining {
            ExecutorState::Draining
        } else {
            ExecutorState::Live
        };
        self.link = Some(link);
        self.has_left = false;
        self.registered = true;
        self.seen_at = Some(now);
        self.failures = 0;
    }

    pub fn close_link(&mut self, end: LinkEnd, now: Time) {
        // An executor that its group has expelled cannot return, so nothing waits for it either.
        self.has_left = end == LinkEnd::HungUp || self.state == ExecutorState::Gone;
        self.state = match self.state {
            ExecutorState::Draining | ExecutorState::Gone => ExecutorState::Gone,
            ExecutorState::Live | ExecutorState::Unreachable => ExecutorState::Unreachable,
        };
        self.link = None;
        self.heartbeat_at = now;
        self.seen_at = Some(now);
    }

    /// Takes in the record that the holder of the group's partition has stored.
    pub fn merge_stored(&mut self, stored: ExecutorRecord) {
        self.drained_until = stored.drain_end();
        let witnesses = self.witness.into_iter().chain(stored.witness);
        self.witness = witnesses.max_by_key(|witness| witness.time);

        let is_newer = |at: &Time| Some(*at) > self.announced_at;
        let Some(announced_at) = stored.announced_at.filter(is_newer) else {
            return;
        };
        self.announced_at = Some(announced_at);
        self.heartbeat_at = announced_at;
        self.seen_at = self.seen_at.max(stored.last_seen);
        self.set_registered_target(stored.target);
        self.registered = stored.registered;
        self.has_left = stored.state == ExecutorState::Gone;
        self.failures = 0;
        // Another server may reach an executor that this server cannot.
        let stays_unreachable =
            self.state == ExecutorState::Unreachable && stored.state == ExecutorState::Live;
        if !stays_unreachable {
            self.state = stored.state;
        }
    }

    /// The executor's earliest maintenance, and when it is due.
    pub fn next_maintenance(&self, is_hand_entered: bool) -> Option<(Time, Maintenance)> {
        if self.state == ExecutorState::Gone {
            let heard_at = self
                .seen_at
                .map_or(self.heartbeat_at, |seen_at| seen_at.max(self.heartbeat_at));
            let removal = (heard_at + GONE_RETENTION, Maintenance::Remove);
            let keeps_drain = self.drained_until == Some(DrainEnd::Resume);
            return (self.sends_in_flight == 0 && !keeps_drain).then_some(removal);
        }
        let check_at = self.next_health_check_at(is_hand_entered);
        let expires_at = self.expires_at(is_hand_entered);
        [
            check_at.map(|at| (at, Maintenance::HealthCheck)),
            expires_at.map(|at| (at, Maintenance::Expire)),
            self.full_until.map(|at| (at, Maintenance::EndBackoff)),
        ]
        .into_iter()
        .flatten()
        .min_by_key(|(at, _)| *at)
    }

    fn next_health_check_at(&self, is_hand_entered: bool) -> Option<Time> {
        if self.has_lost_link() {
            return None;
        }
        let delay = if self.state == ExecutorState::Unreachable {
            let doublings = self.failures.min(MAX_RECHECK_DOUBLINGS);
            TimeDelta::milliseconds(RECHECK_BASE_DELAY_MILLIS << doublings)
        } else if is_hand_entered {
            HEALTH_CHECK_INTERVAL
        } else {
            return None;
        };
        Some(self.checked_at? + delay)
    }

    fn expires_at(&self, is_hand_entered: bool) -> Option<Time> {
        if is_hand_entered || self.link.is_some() {
            None
        } else if self.has_lost_link() {
            Some(self.heartbeat_at + LINK_RECONNECT_TIMEOUT)
        } else {
            Some(self.heartbeat_at + HEARTBEAT_TIMEOUT)
        }
    }

    fn has_lost_link(&self) -> bool {
        self.target.address.is_link() && self.link.is_none()
    }

    /// Counts the delay until the next health check from now, unless a check is unanswered.
    fn restart_check_delay(&mut self, now: Time) {
        if self.checked_at.is_some() {
            self.checked_at = Some(now);
        }
    }

    /// Keeps the dialect of an executor that is still registered, because what sends have shown
    /// about the dialect is surer than what a registration suggests.
    fn set_registered_target(&mut self, mut target: Target) {
        if self.registered && self.state != ExecutorState::Gone {
            target.dialect = self.target.dialect;
        }
        self.target = Arc::new(target);
    }

    /// Raises `announced_at` even if the clock has not moved, because other servers tell a new
    /// registration or deregistration from an earlier one by that time.
    fn mark_announced(&mut self, now: Time) {
        let after_previous = self.announced_at.map(|at| at + TimeDelta::milliseconds(1));
        self.announced_at = after_previous.max(Some(now));
    }
}

impl ConnectionEstimate {
    /// Counts a send that is about to be due. Returns true if the send needs one more connection,
    /// which the caller must open.
    pub fn expect_send(&mut self, now: Time) -> bool {
        if self.used_at < Some(now - CONNECTION_IDLE_TIMEOUT) {
            *self = Self {
                open: 0,
                used_at: Some(now),
                wanted: 0,
            };
        }
        self.wanted = MAX_SENDS_IN_FLIGHT.min(self.wanted + 1);
        let needs_connection = self.open < self.wanted;
        if needs_connection {
            self.open += 1;
        }
        needs_connection
    }
}
