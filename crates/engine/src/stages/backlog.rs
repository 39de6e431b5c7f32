//! Turns keyed work into runs, as far as there is room, and keeps its window filled. Timers and items share all of this.

use crate::alarms::timer_alarms;
use onbeat_model::{Address, Choice, Route};
use onbeat_records::{Phase, RunRecord, WorkOwner, WorkQuery};

use super::occupancy::Occupancy;
use super::{admission, fan_out, timers};
use crate::decide::route;
use crate::executors::capacity;
use crate::state::{JobState, MAX_OPEN_RUNS, Reach, Requirement};
use crate::step::JobStep;

/// On a server under load, a job's backlog gets no more open runs than this.
const OPEN_RUNS_UNDER_LOAD: usize = 16;

/// No more is read while the next batch has this many timers and items, so that a stalled database costs no memory.
const MAX_UNSAVED_WORK: usize = 8192;

/// Where a new run is to go. Without an executor it is routed like any other.
pub(super) struct Placement(Option<(Address, Choice)>);

/// Starts one job's keyed work during one step.
pub(super) struct Launcher {
    occupancy: Occupancy,
    open_runs: usize,
    /// The owners that have a run which has not found its executor or its permit. They start no further one.
    blocked: Vec<WorkOwner>,
}

pub(crate) fn start_work(job: &mut JobState, step: &mut JobStep, occupancy: Occupancy) {
    let has_timers = step
        .engine
        .work
        .windows
        .contains_key(&WorkOwner::Timers(step.job));
    let has_items = job.runs.iter().any(|run| run.closing_attempt().is_some());
    if !has_timers && !has_items {
        return timer_alarms::check(job, step, None);
    }
    let waiting = job.runs.iter().filter(|run| is_unplaced(run));
    let mut launcher = Launcher {
        occupancy,
        open_runs: job.runs.len() - job.ordinary_runs(),
        blocked: waiting.filter_map(RunRecord::work_owner).collect(),
    };
    timers::fire(job, step, &mut launcher);
    fan_out::start_items(job, step, &mut launcher);
}

/// Whether a timer that is due, or an item, waits for room.
pub(super) fn is_waiting(job: &JobState, step: &JobStep) -> bool {
    let windows = &step.engine.work.windows;
    let has_pending_items = |run: &RunRecord| {
        run.closing_attempt().is_some()
            && windows
                .get(&WorkOwner::Items(run.id))
                .is_some_and(|window| !window.pending.is_empty())
    };
    windows
        .get(&WorkOwner::Timers(step.job))
        .is_some_and(|window| window.late_since.is_some())
        || job.runs.iter().any(has_pending_items)
}

fn is_unplaced(run: &RunRecord) -> bool {
    run.attempts
        .iter()
        .all(|attempt| attempt.phase == Phase::Waiting)
}

impl Launcher {
    /// Finds room for one more run. If there is none, the job is advanced again when there may be.
    pub fn place(
        &self,
        job: &JobState,
        step: &mut JobStep,
        owner: WorkOwner,
        requirement: Requirement,
        concurrency: u32,
    ) -> Option<Placement> {
        let is_under_load =
            step.engine.open_attempts.len() >= step.engine.limits.overload_attempts / 5;
        let max_open_runs = if is_under_load {
            OPEN_RUNS_UNDER_LOAD
        } else {
            MAX_OPEN_RUNS
        };
        if self.open_runs >= max_open_runs
            || self.blocked.contains(&owner)
            || self.occupancy.keyed_runs(owner) >= concurrency
        {
            return None;
        }
        let group = job.record.group;
        let fleet = &step.engine.fleet;
        let candidates = fleet.candidates(group, requirement);
        let has_room = |address: &&Address| {
            if address.is_link() {
                capacity::may_send_backlog(step, group, address)
            } else {
                !self.occupancy.is_busy(address)
            }
        };
        let with_room = Vec::from_iter(candidates.iter().filter(has_room).cloned());
        let placement = match owner {
            _ if fleet.unrunnable_reason(group, requirement).is_some() => None,
            WorkOwner::Items(_) => {
                let used =
                    |address: &Address| capacity::expected_use(fleet, group, address, step.now);
                let least_used = with_room
                    .iter()
                    .min_by(|one, other| used(one).total_cmp(&used(other)));
                least_used.map(|address| Placement(Some((address.clone(), Choice::MostRoom))))
            }
            WorkOwner::Timers(_) => place_by_route(job, step, requirement, &with_room),
        };
        if placement.is_none() {
            step.engine.fleet.wait_for_executor(group, step.job);
            for full in candidates
                .iter()
                .filter(|address| address.is_link() && !with_room.contains(address))
            {
                capacity::enqueue_backlog(step, group, full);
            }
        }
        placement
    }

    /// Adds a new run to the job's, and takes it as far towards its send as it can go now.
    pub fn launch(
        &mut self,
        job: &mut JobState,
        step: &mut JobStep,
        mut run: RunRecord,
        placement: Placement,
    ) {
        if let Placement(Some((executor, choice))) = placement {
            run.attempts[0].executor = Some(executor);
            run.attempts[0].choice = Some(choice);
        }
        let run_index = job.runs.len();
        job.runs.push(run);
        self.open_runs += 1;
        admission::start_judged_run(job, run_index, step, &mut self.occupancy);
        let run = &job.runs[run_index];
        self.blocked
            .extend(run.work_owner().filter(|_| is_unplaced(run)));
    }
}

fn place_by_route(
    job: &JobState,
    step: &mut JobStep,
    requirement: Requirement,
    with_room: &[Address],
) -> Option<Placement> {
    let route = job.record.spec.route;
    let candidates = step.engine.fleet.candidates(job.record.group, requirement);
    // As for any run, such a route waits for a listening executor that is busy with the job.
    let is_considered = |address: &&Address| {
        with_room.contains(address) || (route::insists_on_executor(route) && !address.is_link())
    };
    let considered = Vec::from_iter(candidates.iter().filter(is_considered).cloned());
    let random = rand::RngExt::random::<u32>(&mut step.engine.random) as usize;
    let (executor, choice) = route::choose(
        route,
        job.record.id,
        &candidates,
        &considered,
        &job.routing.usage,
        || candidates.ring(),
        random,
    )?;
    let needs_probe = matches!(route, Route::Failover | Route::Busyover) && !executor.is_link();
    let is_settled = route != Route::Broadcast && !needs_probe;
    with_room
        .contains(executor)
        .then(|| Placement(is_settled.then(|| (executor.clone(), choice))))
}

/// Has the next page read, if the window has room for it and has not reached the end.
pub(super) fn refill(step: &mut JobStep, owner: WorkOwner, reach: Reach) {
    let window = step
        .engine
        .work
        .windows
        .get(&owner)
        .filter(|window| window.pending.len() <= reach.page);
    if let Some(from) = window.and_then(|window| window.unread_from.clone()) {
        let query = WorkQuery::Pending {
            owner,
            from,
            until: reach.last_position,
            limit: reach.page,
        };
        read_or_wait(step, owner, query);
    }
}

/// The job is advanced again when a read under way has ended, or the commit that this one waits for.
pub(super) fn read_or_wait(step: &mut JobStep, owner: WorkOwner, query: WorkQuery) {
    let engine = &mut *step.engine;
    if engine
        .work
        .windows
        .get(&owner)
        .is_some_and(|window| window.is_reading())
    {
        return;
    }
    if engine.writes.unsaved_work() >= MAX_UNSAVED_WORK {
        return engine
            .writes
            .wait_for(engine.writes.next_batch(), step.job, step.now);
    }
    engine
        .work
        .read(step.job, owner, query, engine.writes.committed_batch());
}
