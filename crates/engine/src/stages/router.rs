//! Chooses the executor for one attempt, among those that are live, can do its task and have free
//! capacity.

use crate::state::Requirement;
use onbeat_model::Step;
use std::borrow::Cow;

use chrono::TimeDelta;
use onbeat_model::{Address, AttemptId, Choice, ExecutorState, Overlap, Reason, Route, RunState};
use onbeat_records::{JobRecord, Phase, RunRecord, Shards};
use rand::RngExt;

use super::occupancy::Occupancy;
use crate::call::{CallKind, Presence};
use crate::decide::route;
use crate::executors::capacity;
use crate::runs::{self, AttemptEnd};
use crate::state::{Fleet, JobState, LINK_RECONNECT_TIMEOUT};
use crate::step::JobStep;

/// How long busyover waits before it probes all executors again.
const PROBE_ROUND_DELAY: TimeDelta = TimeDelta::seconds(1);

/// Returns the attempt's executor, and chooses one if the attempt has no live one. `None` means
/// that the attempt has to wait, or has been ended.
pub(super) fn route(
    job: &mut JobState,
    run_index: usize,
    attempt_index: usize,
    step: &mut JobStep,
    occupancy: &Occupancy,
) -> Option<Address> {
    let run = &mut job.runs[run_index];
    let attempt = &run.attempts[attempt_index];
    if let Some(executor) = &attempt.executor {
        if step.engine.fleet.may_keep(run, &job.record, executor) {
            return Some(executor.clone());
        }
        if matches!(run.facts.shards, Shards::OnePerExecutor(_)) && attempt.number == 1 {
            wait_for_reconnect_or_fail(&job.record, run, attempt_index, step);
            return None;
        }
        run.attempts[attempt_index].unpin();
    }
    let (executor, choice) = match (run.facts.shards, job.record.spec.route) {
        (Shards::Single, Route::Failover | Route::Busyover) => {
            choose_by_probing(job, run_index, attempt_index, step, occupancy)?
        }
        (Shards::Single, _) => choose_by_route(job, run_index, step, occupancy)?,
        _ => choose_for_shard(&job.record, run, step)?,
    };
    let attempt = &mut job.runs[run_index].attempts[attempt_index];
    attempt.executor = Some(executor.clone());
    attempt.choice = Some(choice);
    Some(executor)
}

/// Handles a shard that must run on one particular executor, which is not live. The shard fails,
/// but first waits a while for a link that is down, since a link is usually back in a moment.
fn wait_for_reconnect_or_fail(
    job: &JobRecord,
    run: &mut RunRecord,
    attempt_index: usize,
    step: &mut JobStep,
) {
    let attempt = &mut run.attempts[attempt_index];
    if let Some(address) = &attempt.executor
        && address.is_link()
        && let Some(executor) = step.engine.fleet.executor(run.group, address)
        && executor.state == ExecutorState::Unreachable
    {
        let since = *attempt.memory.awaited_since.get_or_insert(step.now);
        if !step.due_or_wake_at(since + LINK_RECONNECT_TIMEOUT) {
            step.engine.fleet.wait_for_executor(run.group, run.job);
            return;
        }
    }
    let end = AttemptEnd::because(RunState::Failed, Reason::Unreachable);
    runs::end_attempt(job, run, attempt_index, step, end);
}

/// Counts the run's executor into the job's routing history, once for each attempt. Only judged
/// runs count, so that skipped runs do not skew a round.
pub(super) fn record_usage(job: &mut JobState, run_index: usize, fleet: &Fleet) {
    let spec = &job.record.spec;
    let run = &mut job.runs[run_index];
    if !run.facts.judged || run.facts.shards != Shards::Single {
        return;
    }
    for index in 0..run.attempts.len() {
        let attempt = &run.attempts[index];
        if attempt.is_unsent()
            && !attempt.memory.counted
            && let Some(executor) = &attempt.executor
        {
            let candidates = fleet.candidates(run.group, Requirement::of_run(run, &job.record));
            job.routing.usage.record(spec.route, executor, &candidates);
            run.attempts[index].memory.counted = true;
        }
    }
}

/// Chooses the available executor that has the fewest of the run's open shards.
fn choose_for_shard(
    job: &JobRecord,
    run: &RunRecord,
    step: &mut JobStep,
) -> Option<(Address, Choice)> {
    let open_shards_on = |executor: &&Address| {
        run.attempts
            .iter()
            .filter(|attempt| attempt.state().is_open())
            .filter(|attempt| attempt.executor.as_ref() == Some(executor))
            .count()
    };
    let candidates = step
        .engine
        .fleet
        .candidates(run.group, Requirement::of_run(run, job));
    let available = capacity::select_available_or_enqueue(step, run.group, &candidates);
    let executor = available.iter().min_by_key(open_shards_on)?;
    Some((executor.clone(), Choice::FewestShards))
}

fn choose_by_route(
    job: &JobState,
    run_index: usize,
    step: &mut JobStep,
    occupancy: &Occupancy,
) -> Option<(Address, Choice)> {
    let spec = &job.record.spec;
    let run = &job.runs[run_index];
    let random = step.engine.random.random::<u32>() as usize;
    let candidates = step
        .engine
        .fleet
        .candidates(run.group, Requirement::of_run(run, &job.record));
    // The point of hashing is to stay with one executor, so that route waits for capacity there.
    let mut available = if spec.route == Route::ConsistentHash {
        Cow::Borrowed(&candidates[..])
    } else {
        capacity::select_available_or_enqueue(step, run.group, &candidates)
    };
    // An executor that is busy with the job is passed over, unless the route insists on it or the
    // overlap policy has to be applied there.
    let may_choose_busy = route::insists_on_executor(spec.route)
        || (spec.overlaps_by_executor() && spec.overlap != Overlap::Allow && !run.is_keyed());
    if run.facts.judged && !may_choose_busy && occupancy.has_busy_executors() {
        available
            .to_mut()
            .retain(|address| occupancy.blocker(spec, run, address).is_none());
    }
    let choose_among = |available: &[Address]| {
        let (executor, choice) = route::choose(
            spec.route,
            job.record.id,
            &candidates,
            available,
            &job.routing.usage,
            || candidates.ring(),
            random,
        )?;
        Some((executor.clone(), choice))
    };
    let chosen = choose_among(&available)?;
    // A burst is spread while it is planned, since an order that is sent ahead stays with its executor.
    let fleet = &step.engine.fleet;
    let due_at = run.facts.due_at;
    let is_planning = !run.facts.judged && spec.route != Route::ConsistentHash;
    if is_planning
        && available.len() > 1
        && capacity::expected_use(fleet, run.group, &chosen.0, due_at) >= 1.0
    {
        return choose_among(&capacity::select_with_room_at(
            fleet, run.group, &available, due_at,
        ));
    }
    Some(chosen)
}

/// Probes the executors in order, one at a time, for failover or busyover. [`probe_answered`] takes
/// each answer.
fn choose_by_probing(
    job: &mut JobState,
    run_index: usize,
    attempt_index: usize,
    step: &mut JobStep,
    occupancy: &Occupancy,
) -> Option<(Address, Choice)> {
    let spec = &job.record.spec;
    let run = &mut job.runs[run_index];
    let routing = &mut job.routing;
    if let Some(at) = routing.next_round_at
        && step.due_or_wake_at(at)
    {
        routing.next_round_at = None;
        routing.declined.clear();
    }
    let candidates = step
        .engine
        .fleet
        .candidates(run.group, Requirement::of_run(run, &job.record));
    let available = capacity::select_available_or_enqueue(step, run.group, &candidates);
    if routing.is_probing {
        return None;
    }
    let first = available.first()?;

    let needs_idle = spec.route == Route::Busyover;
    let is_worth_probing = |address: &&Address| {
        let is_known_busy = needs_idle && occupancy.is_busy(address);
        !is_known_busy && !routing.declined.contains(address)
    };
    if let Some(next) = available.iter().find(is_worth_probing) {
        // A linked executor needs no probe. The link shows that it is there, and the server knows
        // all that runs on it.
        if next.is_link() {
            routing.declined.clear();
            return Some((next.clone(), probed_choice(spec.route)));
        }
        let executor = step.engine.fleet.executor(run.group, next);
        let is_believed = executor.is_none_or(|executor| !executor.credit.is_lost());
        let probe = CallKind::Probe {
            job: run.job,
            attempt: run.attempts[attempt_index].id,
            idle: needs_idle && is_believed,
        };
        routing.is_probing = step.engine.call(run.group, next, probe);
        return None;
    }

    // From here on, every executor has declined or is known to be busy.
    if !run.facts.judged {
        // The answers given ahead of time may no longer hold when the run is due.
        routing.next_round_at = Some(run.facts.due_at);
        return None;
    }
    let overlap_applies = run.attempts[attempt_index].number == 1
        && !run.facts.paced
        && !run.is_keyed()
        && run.step() == Step::First;
    let sends_anyway = !needs_idle
        || (spec.overlap == Overlap::Replace && overlap_applies)
        || (spec.overlap == Overlap::Allow && first.is_link());
    if sends_anyway {
        // If no executor will accept, a send to the first at least brings its reason to light.
        routing.declined.clear();
        return Some((first.clone(), Choice::First));
    }
    if spec.overlap == Overlap::Skip && overlap_applies {
        routing.declined.clear();
        let end = AttemptEnd::because(RunState::Skipped, Reason::AllBusy);
        runs::end_attempt(&job.record, run, attempt_index, step, end);
    } else if !routing.declined.is_empty() {
        let next_round_at = step.now + PROBE_ROUND_DELAY;
        step.wake_at(*routing.next_round_at.get_or_insert(next_round_at));
    }
    None
}

pub(crate) fn probe_answered(
    job: &mut JobState,
    attempt: AttemptId,
    executor: &Address,
    presence: Presence,
) {
    job.routing.is_probing = false;
    if presence != Presence::Yes {
        job.routing.declined.push(executor.clone());
        return;
    }
    job.routing.declined.clear();
    let Some((run_index, attempt_index)) = job.locate(attempt) else {
        return;
    };
    let attempt = &mut job.runs[run_index].attempts[attempt_index];
    if attempt.phase == Phase::Waiting {
        attempt.executor = Some(executor.clone());
        attempt.choice = Some(probed_choice(job.record.spec.route));
    }
}

fn probed_choice(route: Route) -> Choice {
    if route == Route::Busyover {
        Choice::FirstIdle
    } else {
        Choice::FirstToAnswer
    }
}

/// Whether a run's attempt may go to another executor when its own has no room.
pub(super) fn may_move(job: &JobRecord, run: &RunRecord) -> bool {
    run.facts.shards == Shards::Single && job.spec.route != Route::ConsistentHash
}
