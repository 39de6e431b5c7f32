//! The [`Engine`] and its main loop. Its other methods are grouped by what they take in:
//!
//! | File | Methods for |
//! |---|---|
//! | `commits` | Taking a batch, and learning that it is committed |
//! | `executors` | Registrations, links, the answers to calls, and results |
//! | `requests` | Users' requests: to run, to cancel, to mark as succeeded, and to dismiss an alarm |
//! | `timers` | Setting, moving and cancelling timers |
//! | `keyed_work` | The reads for timers and items, and the items that a first task gives |
//! | `definitions` | Edits to jobs, groups, calendars and holds |
//! | `foreign_runs` | Taking over the runs that XXL-JOB had under way |
//! | `cluster` | Starting, taking over and giving up partitions, partition messages, and permits |
//! | `set_aside` | Keeping a job that has caused a fault from causing it again |
//! | `surroundings` | What the driver finds out for the engine: the clock, the disk, and jobs' durations |

use crate::stages::backlog;
mod cluster;
mod commits;
mod definitions;
mod executors;
mod foreign_runs;
mod keyed_work;
mod requests;
mod set_aside;
mod surroundings;
mod timers;

use chrono::TimeDelta;
use onbeat_model::{JobId, Time};
use onbeat_records::{JobRecord, Outline, RunRecord};
use rustc_hash::FxHashMap;

pub use self::executors::Reported;
pub use self::timers::StoredTimers;
use crate::alarms::{group_alarms, job_alarms};
use crate::call::Call;
use crate::executors::maintenance;
use crate::permits;
use crate::stages::{
    admission, children, completer, holds, idle_check, planner, reaper, withdrawal,
};
use crate::state::Turn;
use crate::state::{EngineState, JobState, Jobs, Limits, Timers};
use crate::step::JobStep;

/// How many jobs the engine advances before it returns to its driver, so that the first sends of a
/// burst leave before the last are prepared.
const MAX_JOBS_AT_ONCE: usize = 128;
/// A job whose runs have no more attempts than this is advanced for each event by itself.
const MAX_ATTEMPTS_FOR_EACH_EVENT: usize = 32;

/// The scheduling state machine of one server.
pub struct Engine {
    /// The jobs in the partitions that the engine holds.
    jobs: Jobs,
    /// The outlines of all jobs, whichever server holds them.
    outlines: FxHashMap<JobId, Outline>,
    /// When each job next has something to do, apart from planning.
    wake_timers: Timers,
    /// When each job has to plan its next run. Planning is done well ahead, so these timers give
    /// way to all other work.
    plan_timers: Timers,
    state: EngineState,
}

impl Engine {
    /// Sets the engine's clock. The driver must call this before any other method, whenever time
    /// has passed.
    pub fn set_time(&mut self, now: Time) {
        self.state.now = now;
        self.state.fleet.count_due_orders(now);
        self.state.active_job = None;
    }

    pub fn now(&self) -> Time {
        self.state.now
    }

    /// Does some of the work that is due. [`next_wake`](Self::next_wake) says whether more is due.
    /// Returns whether the work was part of a burst.
    pub fn step(&mut self) -> bool {
        maintenance::run_due(&mut self.state);
        group_alarms::check_due(&mut self.state);
        let had_queued_jobs = self.state.fleet.has_job_to_dequeue();
        let mut advanced = 0;
        while advanced < MAX_JOBS_AT_ONCE {
            if let Some((job, turn)) = self.state.fleet.dequeue_job(self.state.now) {
                self.advance(job, turn);
            } else if let Some(job) = self.next_due_job() {
                self.advance(job, Turn::Ordinary);
            } else {
                break;
            }
            advanced += 1;
        }
        self.finish_release_if_idle();
        had_queued_jobs || advanced == MAX_JOBS_AT_ONCE
    }

    /// Takes the calls that the driver has to make. Each must get exactly one answer.
    pub fn take_calls(&mut self) -> Vec<Call> {
        std::mem::take(&mut self.state.calls)
    }

    /// When the engine next has work to do, which may be now or in the past.
    pub fn next_wake(&self) -> Option<Time> {
        let state = &self.state;
        let has_ready_job = !state.ready_jobs.is_empty() || state.fleet.has_job_to_dequeue();
        [
            has_ready_job.then_some(state.now),
            self.wake_timers.earliest(),
            self.plan_timers.earliest(),
            state.group_alarms.next_check_at(),
            state.fleet.next_maintenance_at,
            state.partitions.release_deadline(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Whether a job's timer is due for something other than planning.
    pub fn has_sends_due(&self) -> bool {
        self.wake_timers.first_due(self.state.now).is_some()
    }

    /// Until when a user's request may have to wait for the withdrawal of orders that were sent ahead, or `None` if none
    /// is being withdrawn.
    pub fn recall_deadline(&mut self) -> Option<Time> {
        let now = self.state.now;
        self.state.recalls.retain(|recall| {
            let is_unsettled = |run: &RunRecord| {
                run.memory.is_recalled && run.has(|attempt| attempt.id == recall.attempt)
            };
            let job = self.jobs.get(&recall.job);
            now < recall.deadline && job.is_some_and(|job| job.runs.iter().any(is_unsettled))
        });
        self.state
            .recalls
            .iter()
            .map(|recall| recall.deadline)
            .max()
    }

    /// How long before its scheduled time a run is written.
    pub fn lead(&self) -> TimeDelta {
        self.state.lead()
    }

    /// How far the engine has fallen behind the clock since the previous call of this method.
    pub fn take_lag(&mut self) -> TimeDelta {
        let planning_lag = std::mem::take(&mut self.state.planning_lag);
        let timer_lag = self
            .next_wake()
            .map_or(TimeDelta::zero(), |wake_at| self.state.now - wake_at);
        timer_lag.max(planning_lag)
    }

    /// Has every batch hold the spans of the runs and attempts that it ends.
    pub fn record_spans(&mut self) {
        self.state.records_spans = true;
    }

    /// Lets tests lower the limits, in order to reach them with little work.
    pub fn limits(&mut self) -> &mut Limits {
        &mut self.state.limits
    }

    /// Does all that is due for one job, and sets its timers.
    fn advance(&mut self, id: JobId, turn: Turn) {
        self.state.ready_jobs.remove(id);
        self.state.unsettled_jobs.remove(&id);
        let Some(job) = self.jobs.get_mut(&id).filter(|job| !job.is_set_aside()) else {
            return;
        };
        loop {
            let mut step = JobStep::in_turn(&mut self.state, id, turn);
            step.priority = job.record.spec.priority;
            withdrawal::take_returned_runs(job, &mut step);
            planner::plan(job, &mut step);
            holds::apply(job, &mut step);
            withdrawal::withdraw_orders(job, &mut step);
            reaper::check_sent_attempts(job, &mut step);
            completer::close_ended_runs(job, &mut step);
            job_alarms::enforce_pause(job, &mut step);
            if let Some(occupancy) = admission::start_runs(job, &mut step) {
                backlog::start_work(job, &mut step, occupancy);
            }
            idle_check::ask(job, &mut step);
            job_alarms::check(job, &mut step);
            let outcome = step.finish();

            permits::leave_queues_except(job, &mut self.state, outcome.permit_queues);
            if !outcome.must_repeat {
                let priority = job.record.spec.priority;
                self.wake_timers
                    .set(id, priority, &mut job.wake_at, outcome.wake_at);
                self.plan_timers
                    .set(id, priority, &mut job.plan_at, outcome.plan_at);
                break;
            }
        }
        // Most jobs are idle most of the time, and an idle job should own no buffer.
        if job.runs.is_empty() {
            job.runs = Vec::new();
        }
        children::notify_of_ended_parents(&mut self.jobs, &mut self.state);
        permits::grant_at_the_front(&mut self.jobs, &mut self.state);
        self.state.active_job = None;
    }

    /// Advances a job after an event. A pass over a run takes longer the more shards it has, so the
    /// events of a large run that stays open share the next step's pass. So do those of many timers or items.
    fn advance_after_event(&mut self, id: JobId) {
        let is_large = |run: &RunRecord| run.attempts.len() > MAX_ATTEMPTS_FOR_EACH_EVENT;
        let is_open = |run: &RunRecord| {
            let mut newest_first = run.attempts.iter().rev();
            newest_first.any(|attempt| attempt.state().is_open())
        };
        let runs = self.jobs.get(&id).map_or(&[][..], |job| &job.runs);
        if runs.len() > MAX_ATTEMPTS_FOR_EACH_EVENT && runs.iter().rev().any(RunRecord::is_keyed) {
            self.state.unsettled_jobs.insert(id);
            self.state.ready_jobs.insert(id);
            self.state.active_job = None;
        } else if runs.iter().any(is_large) && runs.iter().all(is_open) {
            self.state.ready_jobs.insert(id);
            self.state.active_job = None;
        } else {
            self.advance(id, Turn::Ordinary);
        }
    }

    /// Applies an event to a job, and then advances the job. Returns `None` if it is not held,
    /// or is set aside.
    fn update_job<T>(
        &mut self,
        id: JobId,
        apply: impl FnOnce(&mut JobState, &mut JobStep) -> T,
    ) -> Option<T> {
        let job = self.jobs.get_mut(&id).filter(|job| !job.is_set_aside())?;
        let result = apply(job, &mut JobStep::new(&mut self.state, id));
        self.advance_after_event(id);
        Some(result)
    }

    /// Lets `change` give a closed run another outcome, and closes the run again. `record` is its job, which may have
    /// left the engine.
    fn reopen(
        &mut self,
        record: JobRecord,
        mut run: RunRecord,
        change: impl FnOnce(&JobRecord, &mut RunRecord, &mut JobStep),
    ) {
        let id = record.id;
        let Some(ended_at) = run.ended_at().filter(|_| !self.is_set_aside(id)) else {
            return;
        };
        self.state
            .write_now()
            .count(ended_at, run.group, run.state(), -1);
        run.memory.reopened_from = Some(run.state());
        let job = self
            .jobs
            .entry(id)
            .or_insert_with(|| JobState::new(record.for_engine()));
        change(
            &job.record,
            &mut run,
            &mut JobStep::new(&mut self.state, id),
        );
        job.runs.push(run);
        self.advance(id, Turn::Ordinary);
    }

    fn next_due_job(&mut self) -> Option<JobId> {
        self.wake_timers
            .first_due(self.state.now)
            .or_else(|| {
                let job = |id| self.jobs.get(&id).map(|job| job.record.spec.priority);
                self.state
                    .ready_jobs
                    .first(|id| job(id).unwrap_or_default())
            })
            .or_else(|| self.plan_timers.first_due(self.state.now))
    }

    /// Has the next batch give up the partitions that are being released, once their calls are
    /// answered.
    fn finish_release_if_idle(&mut self) {
        let is_busy = |id: &JobId| self.jobs.get(id).is_some_and(|job| job.awaits_answer());
        let now = self.state.now;
        let is_finished = self.state.partitions.try_finish_release(now, is_busy);
        if is_finished {
            self.state.write_now();
        }
    }
}
