//! What the engine knows of each job that it holds.

use onbeat_model::{Address, AttemptId, GroupId, JobId, Time};
use onbeat_records::{Arrival, Cursor, JobRecord, Phase, Report, RunRecord};
use rustc_hash::FxHashMap;
use thin_vec::ThinVec;

use super::alarms::Alarms;
use crate::decide::route::Usage;

pub(crate) type Jobs = FxHashMap<JobId, Box<JobState>>;

/// An engine may hold a million jobs, so each list that is nearly always empty is a `ThinVec`,
/// which takes one word.
pub(crate) struct JobState {
    pub record: Box<JobRecord>,
    pub cursor: Cursor,
    pub cursor_unsaved: bool,
    /// The open runs, oldest first.
    pub runs: Vec<RunRecord>,
    /// The ends of parents' runs that the job's join remembers, oldest first.
    pub arrivals: ThinVec<Arrival>,
    pub consecutive_failures: u64,
    pub alarms: Alarms,
    pub routing: Routing,
    /// The listening executors with an unanswered kill, which would also hit any attempt of the
    /// job that is sent after it.
    pub kills_in_flight: ThinVec<Address>,
    /// The groups in whose permit queue the job waits.
    pub permit_queues: ThinVec<GroupId>,
    /// This is `Some` while the job is set aside, and then holds the results that have come for it.
    pub set_aside: Option<ThinVec<Report>>,
    /// The times of the job's entries in the engine's two timer queues.
    pub wake_at: Option<Time>,
    pub plan_at: Option<Time>,
}

/// What routing remembers from one attempt to the next.
#[derive(Default)]
pub(crate) struct Routing {
    pub usage: Usage,
    /// Whether a probe for failover or busyover is unanswered.
    pub is_probing: bool,
    /// The executors that have declined in the current round of probes.
    pub declined: ThinVec<Address>,
    /// When the next round of probes may begin.
    pub next_round_at: Option<Time>,
}

impl JobState {
    pub fn new(record: Box<JobRecord>) -> Box<Self> {
        Box::new(Self {
            record,
            cursor: Cursor::default(),
            cursor_unsaved: false,
            runs: Vec::new(),
            arrivals: ThinVec::new(),
            consecutive_failures: 0,
            alarms: Alarms::default(),
            routing: Routing::default(),
            kills_in_flight: ThinVec::new(),
            permit_queues: ThinVec::new(),
            set_aside: None,
            wake_at: None,
            plan_at: None,
        })
    }

    /// The index of an attempt's run in `runs`, and the index of the attempt in that run.
    pub fn locate(&self, attempt: AttemptId) -> Option<(usize, usize)> {
        // A run shares its id with its first attempt, and only a run that was reopened is out of order.
        if let Ok(run_index) = self.runs.binary_search_by_key(&attempt.0, |run| run.id.0) {
            return Some((run_index, 0));
        }
        self.runs.iter().enumerate().find_map(|(run_index, run)| {
            let attempt_index = run.attempts.iter().position(|other| other.id == attempt)?;
            Some((run_index, attempt_index))
        })
    }

    /// Whether an order has neither started nor come back, or a kill on a listening executor is unanswered.
    pub fn awaits_answer(&self) -> bool {
        let is_sending = |run: &RunRecord| {
            run.memory.is_recalled || run.has(|attempt| attempt.phase == Phase::Sending)
        };
        !self.kills_in_flight.is_empty() || self.runs.iter().any(is_sending)
    }

    /// How many of the open runs are neither a timer's nor an item's.
    pub fn ordinary_runs(&self) -> usize {
        self.runs.iter().filter(|run| !run.is_keyed()).count()
    }

    pub fn is_set_aside(&self) -> bool {
        self.set_aside.is_some()
    }

    /// Whether the job is deleted and has nothing left to do.
    pub fn is_finished(&self) -> bool {
        self.record.deleted
            && self.runs.is_empty()
            && self.wake_at.is_none()
            && self.plan_at.is_none()
    }
}
