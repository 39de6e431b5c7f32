//! Divides a run into shards, and assigns each of its attempts to an executor.

use crate::state::Requirement;
use onbeat_model::Step;
use onbeat_model::{Address, Choice, Reason, Route, RunState};
use onbeat_records::{AttemptRecord, JobRecord, Phase, RunRecord, Shards, Stop, TaskSource};

use super::occupancy::{Occupancy, Occupant};
use super::router;
use crate::decide::overlap::{self, Decision};
use crate::decide::route;
use crate::executors::{capacity, liveness};
use crate::permits;
use crate::runs::{self, AttemptEnd};
use crate::state::{EXECUTOR_WAIT_TIMEOUT, Fleet, JobState};
use crate::step::JobStep;

/// Assigns a run that has not been judged yet, so that the row which is written ahead of time
/// already names its executors. Such an assignment reserves neither capacity nor a permit.
pub(super) fn assign_ahead(
    job: &mut JobState,
    run_index: usize,
    step: &mut JobStep,
    occupancy: &Occupancy,
) {
    let run = &mut job.runs[run_index];
    let requirement = Requirement::of_run(run, &job.record);
    let fleet = &step.engine.fleet;
    if run.has(|attempt| attempt.phase == Phase::Assigned)
        || run.waits_to_repeat_items()
        || fleet.candidates(run.group, requirement).is_empty()
        || fleet.unrunnable_reason(run.group, requirement).is_some()
    {
        return;
    }
    run.memory.placed_for = fleet.live_version(run.group);
    assign_run(job, run_index, step, &mut occupancy.listening_only());
}

/// Assigns as many of a run's waiting attempts as can be assigned now.
pub(super) fn assign_run(
    job: &mut JobState,
    run_index: usize,
    step: &mut JobStep,
    occupancy: &mut Occupancy,
) {
    let run = &mut job.runs[run_index];
    if must_reshard(run, &job.record, &step.engine.fleet) {
        unassign(run, step);
        step.repeat();
        return;
    }
    if run.facts.shards == Shards::Undecided {
        if run.made_with(&job.record).spec.route != Route::Broadcast {
            run.facts.shards = Shards::Single;
        } else if broadcast_ready_or_wait(run, step) {
            create_shards(&job.record, run, step);
        } else {
            return;
        }
    }

    for attempt_index in 0..run.attempts.len() {
        let run = &job.runs[run_index];
        let attempt = &run.attempts[attempt_index];
        let is_early = run.facts.judged && attempt.due_at > step.now && !run.is_unsent_timer();
        if attempt.phase != Phase::Waiting || is_early || step.holds_back(attempt) {
            continue;
        }
        let Some(executor) = router::route(job, run_index, attempt_index, step, occupancy) else {
            continue;
        };
        router::record_usage(job, run_index, &step.engine.fleet);

        let run = &mut job.runs[run_index];
        if let Some(blocker) = occupancy.blocker(&job.record.spec, run, &executor) {
            if run.facts.judged {
                apply_overlap_on_executor(job, run_index, attempt_index, step, &executor, blocker);
            }
            continue;
        }
        if run.facts.judged {
            let is_keyed = run.is_keyed();
            if !capacity::reserve_or_enqueue(
                step,
                run.group,
                &mut run.attempts[attempt_index],
                is_keyed,
            ) {
                continue;
            }
            if !permits::acquire_or_enqueue(run, step) {
                let attempt = &mut run.attempts[attempt_index];
                capacity::release(&mut step.engine.fleet, run.group, attempt);
                return;
            }
        }
        assign_attempt(&job.record, run, attempt_index, step, &executor);
        occupancy.occupy(&executor, run);
    }
}

/// Whether a broadcast has lost one of its executors before any of its shards was sent.
fn must_reshard(run: &RunRecord, job: &JobRecord, fleet: &Fleet) -> bool {
    let is_unsent_first = |attempt: &AttemptRecord| attempt.is_unsent() && attempt.number == 1;
    let has_lost_executor = |attempt: &AttemptRecord| {
        let executor = attempt.executor.as_ref();
        executor.is_some_and(|executor| !fleet.may_keep(run, job, executor))
    };
    matches!(
        run.facts.shards,
        Shards::Fixed(_) | Shards::OnePerExecutor(_)
    ) && run.attempts.iter().all(is_unsent_first)
        && run.has(has_lost_executor)
}

/// Returns whether a broadcast may be divided into shards now. If not, the job is advanced again
/// when it may. The division comes as late as possible, after a judged run has its permit, so that
/// the shards go to the executors that are live when the run starts.
fn broadcast_ready_or_wait(run: &mut RunRecord, step: &mut JobStep) -> bool {
    if !liveness::links_settled_or_wait(step, run.group) {
        return false;
    }
    !run.facts.judged || permits::acquire_or_enqueue(run, step)
}

fn create_shards(job: &JobRecord, run: &mut RunRecord, step: &mut JobStep) {
    let spec = &run.made_with(job).spec;
    let candidates = step
        .engine
        .fleet
        .candidates(run.group, Requirement::of_run(run, job));
    let executors = route::distribute_shards(job.id, spec.shards, &candidates);
    let mut shard_params = spec.shard_params.clone();
    run.facts.shards = match spec.shards {
        Some(count) => Shards::Fixed(count),
        None => Shards::OnePerExecutor(executors.len() as u32),
    };
    // The latest attempt becomes shard 0. Earlier attempts failed for want of any executor and
    // stood for the whole run, so every shard continues their numbering.
    let first_index = run.attempts.len() - 1;
    let number = run.attempts[first_index].number;
    let due_at = run.attempts[first_index].due_at;
    for (shard, executor) in (0..).zip(executors) {
        if shard > 0 {
            let attempt = runs::new_attempt(job.id, step.engine, shard, number, due_at);
            run.attempts.push(attempt);
        }
        let attempt = &mut run.attempts[first_index + shard as usize];
        attempt.shard_params = shard_params.remove(&shard);
        attempt.executor = Some(executor);
        attempt.choice = Some(Choice::Shard);
        step.save(attempt);
    }
}

/// Handles an attempt whose executor is busy with the job. The attempt just waits, unless the job's
/// overlap policy applies to each executor.
fn apply_overlap_on_executor(
    job: &mut JobState,
    run_index: usize,
    attempt_index: usize,
    step: &mut JobStep,
    executor: &Address,
    blocker: Occupant,
) {
    let record = &job.record;
    let run = &mut job.runs[run_index];
    let is_retry = run.attempts[attempt_index].number > 1;
    if !record.spec.overlaps_by_executor()
        || is_retry
        || run.is_keyed()
        || run.step() == Step::Then
        || run.facts.paced
        || blocker == Occupant::Run(run.id)
    {
        return;
    }
    match overlap::decide(
        record.spec.overlap,
        blocker.run(),
        0,
        record.spec.queue_limit,
    ) {
        Decision::Proceed => {}
        Decision::Skip(reason) => {
            let end = AttemptEnd::because(RunState::Skipped, reason);
            runs::end_attempt(record, run, attempt_index, step, end);
        }
        Decision::Replace => {
            let stop = Stop {
                state: RunState::Cancelled,
                reason: Reason::Replaced { by: run.id },
            };
            let earlier_runs = job.runs[..run_index].iter_mut();
            for earlier in earlier_runs.filter(|run| run.may_be_replaced_in(record.group)) {
                for index in 0..earlier.attempts.len() {
                    if earlier.attempts[index].executor.as_ref() == Some(executor) {
                        runs::stop_attempt(record, earlier, index, step, &stop);
                    }
                }
            }
        }
    }
}

fn assign_attempt(
    job: &JobRecord,
    run: &mut RunRecord,
    attempt_index: usize,
    step: &mut JobStep,
    address: &Address,
) {
    let executor = step.engine.fleet.executor(run.group, address);
    let made_with = run.made_with(job);
    let script_version = run.script_version(job);
    run.facts.task_version = made_with.task_versions.current;
    if matches!(run.memory.task, TaskSource::Job) {
        run.rename_results(job);
    }
    let attempt = &mut run.attempts[attempt_index];
    attempt.phase = Phase::Assigned;
    attempt.cleared_at = Some(attempt.due_at.max(step.now));
    attempt.witness = executor.and_then(|executor| executor.witness);
    attempt.timeout = job.spec.timeout;
    attempt.script_version = script_version;
    match attempt.memory.stored.take() {
        // The database still holds an equal assignment, so this one needs no write.
        Some(stored) if stored.stands_for(attempt) => attempt.cleared_at = Some(stored.cleared_at),
        _ => step.save(attempt),
    }
    if attempt.due_at > step.now {
        capacity::expect_attempt(step.engine, run.group, address, attempt.due_at);
    }
}

/// Undoes the assignment of a run of which nothing has been sent. A rerun of chosen shards keeps
/// its shards and their executors.
pub(super) fn unassign(run: &mut RunRecord, step: &mut JobStep) {
    // In a burst that exceeds an executor's capacity, most runs return to the same executor. The
    // stored assignment is remembered, so that those runs need no further write.
    let first = &run.attempts[0];
    let is_stored = run.facts.shards == Shards::Single && !first.memory.unsaved;
    let mut stored = first.assignment().filter(|_| is_stored).map(Box::new);

    let is_rerun = matches!(run.facts.shards, Shards::Rerun(_));
    if !is_rerun {
        run.facts.shards = Shards::Undecided;
        let first = &mut run.attempts[0];
        if !first.is_then {
            first.shard_params = None;
        }
        runs::delete_attempts(run, step.engine, 1..);
    }
    for attempt in &mut run.attempts {
        capacity::release(&mut step.engine.fleet, run.group, attempt);
        attempt.take_back();
        if !is_rerun {
            attempt.unpin();
        }
        attempt.memory.stored = stored.take();
        if attempt.memory.stored.is_some() {
            step.save_deferred(attempt);
        } else {
            step.save_lazily(attempt);
        }
    }
}

/// Lets a run's due attempts wait for an executor that can take them. They fail when they have
/// waited too long, or at once if there is an `unrunnable` reason.
pub(super) fn wait_for_executor_or_fail(
    job: &JobRecord,
    run: &mut RunRecord,
    step: &mut JobStep,
    unrunnable: Option<&Reason>,
) {
    step.engine.fleet.wait_for_executor(run.group, job.id);
    // A timer or an item that came back unsent waits for an executor as long as it would have waited on disk.
    let group = step.engine.fleet.group(run.group);
    if run.is_keyed()
        && run.attempts.iter().all(AttemptRecord::is_unsent)
        && group.is_some_and(|group| group.live.is_empty())
    {
        return;
    }
    for attempt_index in 0..run.attempts.len() {
        let attempt = &mut run.attempts[attempt_index];
        if attempt.phase != Phase::Waiting || attempt.due_at > step.now || step.holds_back(attempt)
        {
            continue;
        }
        let since = *attempt.memory.starved_since.get_or_insert(step.now);
        let reason = if let Some(reason) = unrunnable {
            reason.clone()
        } else if step.due_or_wake_at(since + EXECUTOR_WAIT_TIMEOUT) {
            let fleet = &step.engine.fleet;
            fleet.no_candidate_reason(run.group, Requirement::of_run(run, job))
        } else {
            continue;
        };
        run.attempts[attempt_index].unpin();
        let end = AttemptEnd::because(RunState::Failed, reason);
        runs::end_attempt(job, run, attempt_index, step, end);
    }
}
