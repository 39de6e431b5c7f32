//! Applications that set timers, and move or cancel them around their time. They repeat a call until it is answered.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::Context;
use chrono::Utc;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::timer_calls::{Answer, NewTimer, Request, over_link, over_rest};
use super::timers::TimerJob;
use crate::executors::LINKED_EXECUTORS;
use crate::testbed::Testbed;

/// A new caller comes after each such pause, unless there are too many.
const CALLER_INTERVAL: Duration = Duration::from_millis(60);
const MAX_CALLERS: usize = 100;
const BATCH: i64 = 6;
/// This is shorter than many freezes, so that a server also carries out calls that their callers have given up.
const CALL_TIMEOUT: Duration = Duration::from_secs(2);
const REPEAT_DELAY: Duration = Duration::from_millis(200);
/// After the last fault, the calls get this long to be answered.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
/// A timer that is this far ahead is still pending when its change arrives, whatever the faults.
const FAR_AHEAD_MILLIS: i64 = 3_600_000;

/// What a caller did with one timer, and what it was told.
#[derive(Clone, Debug)]
pub struct TimerStory {
    pub job: i32,
    pub timer: NewTimer,
    pub was_in_batch: bool,
    pub set: Exchange,
    pub change: Option<(Change, Exchange)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// The same timer is set again, which must change nothing.
    Repeat,
    Move {
        to: i64,
    },
    Cancel,
}

/// A call with all its repeats.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub answer: Answer,
    /// The answer came over the link, and not over REST.
    pub was_linked: bool,
    pub unanswered_tries: u32,
}

/// A timer, and the change that is asked for at some Unix millisecond.
struct Plan {
    timer: NewTimer,
    change: Option<(Change, i64)>,
}

pub struct TimerCallers<'a> {
    testbed: &'a Testbed,
    jobs: &'a [TimerJob],
    random: RefCell<SmallRng>,
}

impl<'a> TimerCallers<'a> {
    pub fn new(testbed: &'a Testbed, jobs: &'a [TimerJob], seed: u64) -> Self {
        Self {
            testbed,
            jobs,
            random: RefCell::new(SmallRng::seed_from_u64(seed)),
        }
    }

    pub async fn call_until(&self, stop: &CancellationToken) -> anyhow::Result<Vec<TimerStory>> {
        let stories = stream::iter(0..)
            .then(async |caller| {
                sleep(CALLER_INTERVAL).await;
                caller
            })
            .take_until(stop.cancelled())
            .map(|caller| self.play(caller))
            .buffer_unordered(MAX_CALLERS)
            .concat();
        let give_up = async {
            stop.cancelled().await;
            sleep(ANSWER_TIMEOUT).await;
        };
        tokio::select! {
            stories = stories => Some(stories),
            () = give_up => None,
        }
        .context("calls about timers were still unanswered long after the last fault")
    }

    /// Sets one timer or a batch, and then changes each as planned.
    async fn play(&self, caller: i64) -> Vec<TimerStory> {
        let job = &self.jobs[self.below(self.jobs.len())];
        let count = if self.below(4) == 0 { BATCH } else { 1 };
        let plans = Vec::from_iter((0..count).map(|index| self.plan(caller * BATCH + index)));
        let timers = Vec::from_iter(plans.iter().map(|plan| plan.timer));
        let set = self.exchange(job, Request::Set(&timers)).await;
        let follow = async |plan: &Plan| TimerStory {
            job: job.id,
            timer: plan.timer,
            was_in_batch: count > 1,
            set: set.clone(),
            change: self.change(job, plan).await,
        };
        join_all(plans.iter().map(follow)).await
    }

    fn plan(&self, number: i64) -> Plan {
        let random = &mut *self.random.borrow_mut();
        let now = Utc::now().timestamp_millis();
        let soon = now + random.random_range(-100..1200);
        // Half of the changes race with the firing itself, and the others with what comes before and after it.
        let spread = if random.random() { 15 } else { 400 };
        let around = soon + random.random_range(-spread..=spread);
        let moved = Change::Move {
            to: soon + random.random_range(-300..800),
        };
        let (at, change) = match random.random_range(0..10) {
            0..=2 => (soon, Some(Change::Cancel)),
            3..=4 => (soon, Some(moved)),
            5 => (soon, Some(Change::Repeat)),
            6 => (now + FAR_AHEAD_MILLIS, Some(Change::Cancel)),
            7 => (now + FAR_AHEAD_MILLIS, Some(moved)),
            _ => (soon, None),
        };
        // A try of the set that was given up may arrive after the move, and would by rights undo it.
        let keeps = change == Some(moved);
        Plan {
            timer: NewTimer { number, at, keeps },
            change: change.map(|change| (change, around)),
        }
    }

    async fn change(&self, job: &TimerJob, plan: &Plan) -> Option<(Change, Exchange)> {
        let (change, at) = plan.change?;
        let wait = at - Utc::now().timestamp_millis();
        sleep(Duration::from_millis(wait.try_into().unwrap_or(0))).await;
        let number = plan.timer.number;
        let request = match change {
            Change::Repeat => Request::Set(std::slice::from_ref(&plan.timer)),
            Change::Move { to } => Request::Move { number, to },
            Change::Cancel => Request::Cancel { number },
        };
        Some((change, self.exchange(job, request).await))
    }

    /// Each try goes through any server or, for a job in the linked executors' group, through any of their links.
    async fn exchange(&self, job: &TimerJob, request: Request<'_>) -> Exchange {
        let Testbed {
            site, executors, ..
        } = self.testbed;
        let mut unanswered_tries = 0;
        loop {
            let was_linked = job.is_linked() && self.below(2) == 0;
            let call = async {
                if was_linked {
                    over_link(
                        &executors.timers(self.below(LINKED_EXECUTORS), &job.name)?,
                        request,
                    )
                    .await
                } else {
                    over_rest(&site.nodes[self.below(site.nodes.len())].api, job, request).await
                }
            };
            if let Ok(Some(answer)) = timeout(CALL_TIMEOUT, call).await {
                return Exchange {
                    answer,
                    was_linked,
                    unanswered_tries,
                };
            }
            unanswered_tries += 1;
            sleep(REPEAT_DELAY).await;
        }
    }

    fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().random_range(0..limit)
    }
}
