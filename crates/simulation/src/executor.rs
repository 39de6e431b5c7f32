//! A simulated executor. It runs whatever it is sent, even a second time, so that tests see any repeat.

use std::collections::HashSet;

use chrono::TimeDelta;
use onbeat_engine::{Answer, Call, CallKind, Delivery, Finding, Order, Presence};
use onbeat_model::{Address, AttemptId, Capabilities, JobId, RunState, Time};
use onbeat_protocol::link::Task;
use onbeat_records::{LogKey, Report, Trace, Update};

const HEARTBEAT_INTERVAL: TimeDelta = TimeDelta::seconds(30);
/// An order that has waited in a queue for this long after its time is forgotten.
const MAX_WAIT_IN_QUEUE: TimeDelta = TimeDelta::seconds(10);
/// Every executor refuses to run the handler of this name.
const UNKNOWN_HANDLER: &str = "unknown";

/// What a handler does with one attempt.
#[derive(Clone, Debug)]
pub struct Work {
    pub takes: TimeDelta,
    pub state: RunState,
    pub message: String,
    /// The state that the handler reports when it is killed, or `None` if it ignores the kill.
    pub if_killed: Option<RunState>,
}

/// One start of a handler, as its executor saw it.
#[derive(Debug)]
pub struct Start {
    pub order: Order,
    pub executor: Address,
    pub at: Time,
    pub until: Time,
    pub work: Work,
}

/// When the connection that carries a run request breaks. The server gets no reply in either case.
#[derive(Clone, Copy, PartialEq)]
pub enum ConnectionDrop {
    BeforeArrival,
    AfterArrival,
}

pub struct Executor {
    pub address: Address,
    /// An executor on the native link has capabilities, and a listening executor has none.
    pub capabilities: Option<Capabilities>,
    /// The number of the executor's link, while one is open.
    pub link: Option<u64>,
    pub is_up: bool,
    /// While this is set, the executor works on, but nothing reaches it or comes from it.
    pub is_cut_off: bool,
    /// While this is false, the executor keeps its results for later.
    pub sends_results: bool,
    /// Jobs that the executor is busy with although this server did not send them.
    pub busy_with: Vec<JobId>,
    pub drops_connections: Option<ConnectionDrop>,
    /// How many run requests the executor has declined because it was full.
    pub declined: usize,
    /// The attempts that have a log on the executor's disk.
    pub logs: HashSet<AttemptId>,
    /// The attempts whose logs the server has copied.
    pub copied_logs: HashSet<AttemptId>,
    pub next_heartbeat: Option<Time>,
    /// Results that the server has not acknowledged.
    pub results: Vec<Report>,
    /// The orders that wait for their time or for room, if the executor queues.
    pub queue: Vec<Order>,
    /// The queued orders that have started, each with its wait, until the server is told.
    pub(crate) start_notices: Vec<(AttemptId, Update)>,
    /// The attempts that are under way, as positions in the world's starts.
    running: Vec<usize>,
}

/// The name is empty if the order's task is not a handler.
pub(crate) fn handler_name(order: &Order) -> &str {
    match &order.task {
        Task::Handler(name) => name,
        _ => "",
    }
}

impl Start {
    fn waited_ms(&self) -> u32 {
        (self.at - self.order.starts_at).num_milliseconds() as u32
    }
}

impl Work {
    pub fn succeeds_in(seconds: f64) -> Self {
        Self {
            takes: TimeDelta::milliseconds((seconds * 1000.0) as i64),
            state: RunState::Succeeded,
            message: String::new(),
            if_killed: Some(RunState::Failed),
        }
    }

    pub fn fails_in(seconds: f64) -> Self {
        Self {
            state: RunState::Failed,
            ..Self::succeeds_in(seconds)
        }
    }

    pub fn saying(self, message: &str) -> Self {
        Self {
            message: message.to_owned(),
            ..self
        }
    }
}

impl Executor {
    pub(crate) fn new(address: Address, capabilities: Option<Capabilities>, now: Time) -> Self {
        Self {
            address,
            capabilities,
            link: None,
            is_up: true,
            is_cut_off: false,
            sends_results: true,
            busy_with: Vec::new(),
            drops_connections: None,
            declined: 0,
            logs: HashSet::new(),
            copied_logs: HashSet::new(),
            next_heartbeat: Some(now),
            results: Vec::new(),
            queue: Vec::new(),
            start_notices: Vec::new(),
            running: Vec::new(),
        }
    }

    pub(crate) fn uses_link(&self) -> bool {
        self.capabilities.is_some()
    }

    pub(crate) fn is_reachable(&self) -> bool {
        self.is_up && !self.is_cut_off && (!self.uses_link() || self.link.is_some())
    }

    pub(crate) fn crash(&mut self, now: Time, starts: &mut [Start]) {
        self.finish_work(now, starts);
        for index in self.running.drain(..) {
            starts[index].until = now;
            starts[index].work.state = RunState::Lost;
        }
        self.queue.clear();
        self.start_notices.clear();
        self.is_up = false;
    }

    pub(crate) fn next_event(&self, now: Time, starts: &[Start]) -> Option<Time> {
        if !self.is_up {
            return None;
        }
        let ends = self.running.iter().map(|index| starts[*index].until);
        let queued = self
            .queue
            .iter()
            .map(|order| order.starts_at)
            .filter(|at| *at > now);
        ends.chain(queued).chain(self.next_heartbeat).min()
    }

    pub(crate) fn is_heartbeat_due(&self, now: Time) -> bool {
        self.is_up && self.next_heartbeat.is_some_and(|next| next <= now)
    }

    pub(crate) fn schedule_heartbeat(&mut self, now: Time) {
        self.next_heartbeat = Some(now + HEARTBEAT_INTERVAL);
    }

    /// Turns the attempts that have ended by `now` into results.
    pub(crate) fn finish_work(&mut self, now: Time, starts: &[Start]) {
        let reports_end_time = self.uses_link();
        let queues = self.queues();
        let has_ended = |index: &mut usize| starts[*index].until <= now;
        for index in self.running.extract_if(.., has_ended) {
            let start = &starts[index];
            self.results.push(Report {
                ended_at: reports_end_time.then_some(start.until),
                waited_ms: if queues { start.waited_ms() } else { 0 },
                ..Report::new(
                    start.order.log.attempt,
                    start.work.state,
                    start.work.message.clone(),
                )
            });
        }
    }

    fn queues(&self) -> bool {
        self.capabilities
            .as_ref()
            .is_some_and(|capabilities| capabilities.queues)
    }

    /// Starts the queued orders whose time has come, as far as there is room.
    pub(crate) fn start_queued(
        &mut self,
        now: Time,
        starts: &mut Vec<Start>,
        mut work: impl FnMut(&Order) -> Work,
    ) {
        self.queue
            .retain(|order| now - order.starts_at < MAX_WAIT_IN_QUEUE);
        loop {
            self.finish_work(now, starts);
            let first_due = |is_keyed| {
                self.queue.iter().position(|order| {
                    order.starts_at <= now && order.work_key.is_some() == is_keyed
                })
            };
            let due = first_due(false)
                .or_else(|| first_due(true).filter(|_| self.has_room_for_keyed(starts)));
            let Some(index) = due.filter(|_| !self.is_full()) else {
                return;
            };
            let order = self.queue.remove(index);
            let waited_ms = self.start(&order, work(&order), now, starts).waited_ms();
            self.start_notices
                .push((order.log.attempt, Update::Started { waited_ms }));
        }
    }

    fn start<'a>(
        &mut self,
        order: &Order,
        work: Work,
        now: Time,
        starts: &'a mut Vec<Start>,
    ) -> &'a Start {
        self.logs.insert(order.log.attempt);
        self.running.push(starts.len());
        starts.push_mut(Start {
            order: order.clone(),
            executor: self.address.clone(),
            at: now,
            until: now + work.takes,
            work,
        })
    }

    /// Acts on a call. If that starts a handler, `work` says what the handler does.
    pub(crate) fn answer(
        &mut self,
        call: &Call,
        now: Time,
        starts: &mut Vec<Start>,
        work: impl FnOnce(&Order) -> Work,
    ) -> Answer {
        self.finish_work(now, starts);
        match &call.kind {
            CallKind::CopyLog(_) | CallKind::Inquire { .. }
                if !self.is_reachable() && !self.uses_link() =>
            {
                Answer::NoConnection {
                    was_refused: !self.is_up,
                }
            }
            CallKind::CopyLog(copy) => {
                self.copied_logs.insert(copy.log.attempt);
                Answer::Done
            }
            CallKind::Dismiss => Answer::Done,
            CallKind::Run(order) => {
                let delivery = self.run(order, now, starts, work);
                Answer::Delivery(delivery, call.target.dialect)
            }
            CallKind::Inquire { .. } if !self.is_reachable() => Answer::Finding(None),
            _ if !self.is_reachable() => Answer::Presence(Presence::Silent),
            CallKind::Kill { job, attempt } => {
                self.kill(*job, *attempt, now, starts);
                Answer::Presence(Presence::Yes)
            }
            CallKind::Probe {
                job, idle: true, ..
            }
            | CallKind::CheckIdle { job }
                if self.is_busy_with(*job, starts) =>
            {
                Answer::Presence(Presence::No)
            }
            CallKind::Beat | CallKind::Probe { .. } | CallKind::CheckIdle { .. } => {
                Answer::Presence(Presence::Yes)
            }
            CallKind::Inquire { attempt, log, .. } if self.uses_link() => {
                Answer::Finding(Some(self.find_attempt(*attempt, *log, starts)))
            }
            CallKind::Inquire {
                job, log, witness, ..
            } => Answer::Finding(Some(self.find_job(*job, *log, *witness, starts))),
        }
    }

    fn run(
        &mut self,
        order: &Order,
        now: Time,
        starts: &mut Vec<Start>,
        work: impl FnOnce(&Order) -> Work,
    ) -> Delivery {
        if !self.is_reachable() {
            return Delivery::NotTaken;
        }
        if self.drops_connections == Some(ConnectionDrop::BeforeArrival) {
            return Delivery::Unknown;
        }
        if self.is_full() && !self.queues() {
            self.declined += 1;
            return Delivery::NotTaken;
        }
        if handler_name(order) == UNKNOWN_HANDLER {
            return Delivery::Refused("no such handler".into(), None);
        }
        let is_past_share =
            self.queues() && order.work_key.is_some() && !self.has_room_for_keyed(starts);
        let delivery = if order.starts_at > now || self.is_full() || is_past_share {
            assert!(
                self.queues(),
                "sent ahead to an executor that cannot wait: {order:?}"
            );
            self.queue.push(order.clone());
            Delivery::Queued
        } else {
            self.start(order, work(order), now, starts);
            Delivery::Accepted
        };
        match self.drops_connections {
            Some(_) => Delivery::Unknown,
            None => delivery,
        }
    }

    /// An executor on the link stops one attempt, and a listening executor stops all of the job's work.
    fn kill(&mut self, job: JobId, attempt: AttemptId, now: Time, starts: &mut [Start]) {
        if self.withdraw(attempt) {
            self.logs.insert(attempt);
            self.results
                .push(Report::new(attempt, RunState::Failed, "cancelled".into()));
        }
        for index in &self.running {
            let start = &mut starts[*index];
            let is_target = if self.uses_link() {
                start.order.log.attempt == attempt
            } else {
                start.order.job == job
            };
            if is_target && let Some(state) = start.work.if_killed {
                start.until = now;
                start.work.state = state;
            }
        }
    }

    fn withdraw(&mut self, attempt: AttemptId) -> bool {
        self.queue
            .extract_if(.., |order| order.log.attempt == attempt)
            .count()
            > 0
    }

    /// An executor on the link knows each attempt that has reached its process.
    fn find_attempt(
        &mut self,
        attempt: AttemptId,
        log: Option<LogKey>,
        starts: &[Start],
    ) -> Finding {
        if log.is_some() {
            self.withdraw(attempt);
        }
        let trace = match log {
            None => Trace::Unknown,
            Some(_) if self.logs.contains(&attempt) => Trace::Arrived,
            Some(_) => Trace::NeverArrived,
        };
        let is_other = |index: &usize| starts[*index].order.log.attempt != attempt;
        let start = starts
            .iter()
            .rfind(|start| start.order.log.attempt == attempt);
        Finding {
            idle: self.running.iter().all(is_other),
            trace,
            waited_ms: start.filter(|_| self.queues()).map_or(0, Start::waited_ms),
        }
    }

    /// A listening executor can only say whether it is busy with the job, and which logs it has.
    fn find_job(
        &self,
        job: JobId,
        log: Option<LogKey>,
        witness: Option<LogKey>,
        starts: &[Start],
    ) -> Finding {
        let trace = match (log, witness) {
            (Some(log), _) if self.logs.contains(&log.attempt) => Trace::Arrived,
            (Some(_), Some(witness)) if self.logs.contains(&witness.attempt) => Trace::NeverArrived,
            _ => Trace::Unknown,
        };
        Finding {
            idle: !self.is_busy_with(job, starts),
            trace,
            waited_ms: 0,
        }
    }

    fn has_room_for_keyed(&self, starts: &[Start]) -> bool {
        let keyed = self
            .running
            .iter()
            .filter(|index| starts[**index].order.work_key.is_some());
        self.capabilities.as_ref().is_none_or(|capabilities| {
            keyed.count() < onbeat_protocol::link::backlog_share(capabilities.capacity) as usize
        })
    }

    /// Unless the executor queues, an attempt counts towards the capacity until its result is acknowledged.
    fn is_full(&self) -> bool {
        let load = self.running.len() + if self.queues() { 0 } else { self.results.len() };
        self.capabilities
            .as_ref()
            .is_some_and(|capabilities| load >= capabilities.capacity as usize)
    }

    fn is_busy_with(&self, job: JobId, starts: &[Start]) -> bool {
        let is_of_job = |index: &usize| starts[*index].order.job == job;
        self.busy_with.contains(&job) || self.running.iter().any(is_of_job)
    }
}
