//! The engine: a state machine with no I/O and no clock of its own.
//!
//! It holds the jobs and open runs of its server's partitions. Its driver tells it the time and what happened, and takes from it
//! a batch to commit and calls to make. Whatever happens to a job, the response is the same: `advance`
//! looks at where the job stands, does what is due, and notes when to look again.

mod alarms;
mod call;
mod children;
mod completer;
mod context;
mod dispatcher;
mod edits;
mod fleet;
mod gate;
mod holding;
mod journal;
mod letters;
mod order;
mod placer;
mod planner;
mod reaper;
mod recovery;
mod requests;
mod router;
mod sentry;
mod tally;
mod vacancy;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use onbeat_model::{Address, AttemptId, GroupId, JobId, Time};

pub(crate) use call::{Answer, Ask, Call, Delivery, Finding, Presence};
pub use completer::Report;
pub(crate) use edits::News;
pub(crate) use order::Order;
pub(crate) use recovery::{Estate, Surroundings};

use crate::decide::route::Usage;
use crate::record::{Arrival, Cursor, JobRecord, Outline, RunRecord};
use context::Context;

/// Jobs advanced in one `step`, so that the first sends of a burst leave before the last are prepared.
const STEP: usize = 128;

pub(crate) struct Engine {
    jobs: BTreeMap<JobId, JobState>,
    /// Of all jobs, held or not.
    outlines: HashMap<JobId, Outline>,
    children: HashMap<JobId, BTreeSet<JobId>>,
    timers: BTreeSet<(Time, JobId)>,
    cx: Context,
}

struct JobState {
    record: JobRecord,
    cursor: Cursor,
    cursor_unsaved: bool,
    /// The open ones, oldest first.
    runs: Vec<RunRecord>,
    arrivals: Vec<Arrival>,
    /// Its failures in a row.
    failures: u64,
    alarms: alarms::Alarms,
    routing: Routing,
    /// Executors with an unanswered kill, which would also hit anything sent after it.
    killing: Vec<Address>,
    /// The groups at whose cap it waits.
    lines: Vec<GroupId>,
    timer: Option<Time>,
}

#[derive(Default)]
struct Routing {
    usage: Usage,
    /// Whether an executor is being asked for failover or busyover.
    probing: bool,
    /// Those that have said no in this round of asking, and when a new round may begin.
    declined: Vec<Address>,
    next_round: Option<Time>,
}

impl Engine {
    /// Must precede every other call.
    pub fn set_time(&mut self, now: Time) {
        self.cx.now = now;
    }

    /// Does some of what is due. `next_wake` says whether more is.
    pub fn step(&mut self) {
        self.sweep_fleet();
        self.check_vacancies();
        for _ in 0..STEP {
            let timer = || self.timers.first().filter(|(at, _)| *at <= self.cx.now).map(|(_, job)| *job);
            let due = timer().or_else(|| self.cx.ready.first().copied());
            let Some(job) = due.or_else(|| self.cx.fleet.call_next()) else { break };
            self.advance(job);
            self.cx.fleet.called = None;
        }
        self.finish_release();
    }

    pub fn next_wake(&self) -> Option<Time> {
        let ready = (!self.cx.ready.is_empty() || self.cx.fleet.has_someone_to_call()).then_some(self.cx.now);
        let (job, group) =
            (self.timers.first().map(|(at, _)| *at), self.cx.vacancies.checks.first().map(|(at, _)| *at));
        [ready, job, group, self.cx.fleet.next_sweep, self.cx.holding.release_by()]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn take_calls(&mut self) -> Vec<Call> {
        std::mem::take(&mut self.cx.calls)
    }

    pub fn answered(&mut self, call: Call, answer: Answer) {
        self.cx.note_answer(&call, &answer);
        let Some(job) = call.ask.job().and_then(|job| self.jobs.get_mut(&job)) else { return };
        let id = job.record.id;
        self.cx.enter(id);
        let address = &call.target.address;
        match (call.ask, answer) {
            (Ask::Run(order), Answer::Delivery(delivery, _)) => {
                dispatcher::delivered(job, &mut self.cx, order.log, delivery)
            }
            (Ask::Inquire { attempt, log, .. }, Answer::Finding(finding)) => {
                reaper::found(job, &mut self.cx, attempt, log, finding)
            }
            (Ask::Probe { attempt, .. }, Answer::Presence(presence)) => {
                router::probed(job, attempt, address, presence)
            }
            (Ask::Kill { .. }, _) => reaper::killed(job, address),
            _ => {}
        }
        self.advance(id);
    }

    fn advance(&mut self, id: JobId) {
        self.cx.ready.remove(&id);
        let Some(job) = self.jobs.get_mut(&id) else { return };
        let cx = &mut self.cx;
        loop {
            cx.enter(id);
            planner::plan(job, cx);
            reaper::watch(job, cx);
            completer::conclude(job, cx);
            sentry::hold_back(job, cx);
            gate::pass(job, cx);
            sentry::watch(job, cx);
            cx.leave_lines(&mut job.lines);
            if !cx.again {
                break;
            }
        }

        let wake = cx.wake;
        if let Some(old) = std::mem::replace(&mut job.timer, wake) {
            self.timers.remove(&(old, id));
        }
        self.timers.extend(wake.map(|at| (at, id)));
        self.start_children();
    }
}

impl JobState {
    fn new(record: JobRecord) -> Self {
        Self {
            record,
            cursor: Cursor::default(),
            cursor_unsaved: false,
            runs: Vec::new(),
            arrivals: Vec::new(),
            failures: 0,
            alarms: alarms::Alarms::default(),
            routing: Routing::default(),
            killing: Vec::new(),
            lines: Vec::new(),
            timer: None,
        }
    }

    /// The positions of an attempt's run in `runs`, and of the attempt in that run.
    fn find(&self, attempt: AttemptId) -> Option<(usize, usize)> {
        let position = |run: &RunRecord| run.attempts.iter().position(|other| other.id == attempt);
        self.runs.iter().enumerate().find_map(|(index, run)| Some((index, position(run)?)))
    }
}
