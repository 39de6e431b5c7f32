//! Decides when each run may start, however it was triggered.
//!
//! A run that is not due yet is assigned ahead of time. When it falls due it is *judged*, once: the
//! job's misfire and overlap policies are applied to it. It then waits for its turn, is assigned if
//! it needs to be, and is sent. A run that can be sent [`ahead`] is judged early.

use super::{fan_out, timers};
use crate::state::Requirement;
use onbeat_model::{Address, Overlap, Reason, RunState, Time};
use onbeat_records::JobRecord;
use onbeat_records::{AttemptRecord, Phase, RunRecord, TaskSource};

use super::occupancy::Occupancy;
use super::{ahead, assigner, dispatcher, planner, router};
use crate::decide::overlap::{self, Decision};
use crate::executors::capacity;
use crate::state::{EngineState, JobState, MAX_OPEN_RUNS};
use crate::step::JobStep;
use crate::{permits, runs};

/// Takes each of the job's open runs, oldest first, as far towards its send as it can go now. Returns what they occupy
/// then, or `None` if nothing may start.
pub(crate) fn start_runs(job: &mut JobState, step: &mut JobStep) -> Option<Occupancy> {
    release_unused(job, step.engine);
    if step.is_leaving() {
        return None;
    }
    let mut occupancy = Occupancy::of(job);
    let mut an_earlier_run_waits = false;
    for run_index in 0..job.runs.len() {
        let run = &mut job.runs[run_index];
        // The executors of the job's former group must not get its present script or secrets.
        if run.group != job.record.group {
            runs::end_unsent_attempts(
                &job.record,
                run,
                step,
                RunState::Cancelled,
                &Reason::JobMoved,
            );
        }
        if matches!(run.memory.task, TaskSource::Unknown) {
            runs::end_unsent_attempts(
                &job.record,
                run,
                step,
                RunState::Failed,
                &Reason::TaskUnknown,
            );
        }
        timers::end_if_expired(&job.record, run, step);
        if step.is_held && !run.is_under_way() && !run.is_item() {
            continue;
        }
        if !run.facts.judged && run.attempts.iter().all(AttemptRecord::is_unsent) {
            // A run is judged only once it is stored, so that a stalled database shows as lateness,
            // to which misfire applies.
            let due_at = run.facts.due_at;
            if due_at <= step.now && step.committed_or_wait(run.memory.batch) {
                judge(job, run_index, step, &mut occupancy);
            } else if !an_earlier_run_waits {
                assigner::assign_ahead(job, run_index, step, &occupancy);
                ahead::judge_early(job, step);
            }
            if due_at > step.now && !job.runs[run_index].facts.judged {
                step.wake_at(due_at);
            }
        }
        if job.runs[run_index].facts.judged {
            start_judged_run(job, run_index, step, &mut occupancy);
        }
        let run = &job.runs[run_index];
        an_earlier_run_waits |= !run.facts.judged || is_queued(run, step.now);
    }
    for run in &mut job.runs {
        permits::withdraw_unused_request(run, step);
    }
    Some(occupancy)
}

pub(super) fn start_judged_run(
    job: &mut JobState,
    run_index: usize,
    step: &mut JobStep,
    occupancy: &mut Occupancy,
) {
    admit(job, run_index, step, occupancy);
    dispatcher::send(&job.record, &mut job.runs[run_index], step);
}

/// Releases the permits and the executor capacity that the job's runs no longer use.
fn release_unused(job: &mut JobState, engine: &mut EngineState) {
    for run in &mut job.runs {
        if run.memory.has_permit && !run.is_under_way() {
            permits::release(run, engine);
        }
        for attempt_index in 0..run.attempts.len() {
            if !run.occupies_executor(&run.attempts[attempt_index]) {
                let attempt = &mut run.attempts[attempt_index];
                capacity::release(&mut engine.fleet, run.group, attempt);
            }
        }
    }
}

/// Applies misfire and overlap to a run that has fallen due, and then confirms or undoes the
/// assignment that it got ahead of time.
fn judge(job: &mut JobState, run_index: usize, step: &mut JobStep, occupancy: &mut Occupancy) {
    let run = &mut job.runs[run_index];
    planner::apply_misfire(&job.record, run, step);
    if !run.facts.paced && run.state().is_open() {
        apply_overlap(job, run_index, step, occupancy);
    }
    let run = &mut job.runs[run_index];
    run.facts.judged = true;
    if !run.state().is_open() {
        return;
    }

    let executors: Vec<_> = run
        .attempts
        .iter()
        .filter(|attempt| attempt.phase == Phase::Assigned)
        .filter_map(|attempt| attempt.executor.clone())
        .collect();
    if !is_assignment_valid(&job.record, run, &executors, step.engine, occupancy) {
        assigner::unassign(run, step);
    } else if executors.is_empty() {
        step.save_lazily(&mut run.attempts[0]);
    } else if reserve_assignment_or_enqueue(run, step) {
        occupancy.add_run(run);
        for executor in executors {
            occupancy.occupy(&executor, run);
        }
        router::record_usage(job, run_index, &step.engine.fleet);
    } else {
        assigner::unassign(run, step);
    }
}

/// Whether a run may still start on the `executors` that it was assigned ahead of time.
fn is_assignment_valid(
    job: &JobRecord,
    run: &RunRecord,
    executors: &[Address],
    engine: &EngineState,
    occupancy: &Occupancy,
) -> bool {
    let is_free = |executor| occupancy.blocker(&job.spec, run, executor).is_none();
    run.memory.placed_for == engine.fleet.live_version(run.group)
        && occupancy.admits(job, run)
        && executors.iter().all(is_free)
}

/// Reserves capacity for each assigned attempt, and a permit for the run. At the first that is not
/// to be had, this queues the job for it and returns false.
fn reserve_assignment_or_enqueue(run: &mut RunRecord, step: &mut JobStep) -> bool {
    let is_keyed = run.is_keyed();
    for attempt in &mut run.attempts {
        if attempt.phase == Phase::Assigned
            && !capacity::reserve_or_enqueue(step, run.group, attempt, is_keyed)
        {
            return false;
        }
    }
    permits::acquire_or_enqueue(run, step)
}

fn apply_overlap(
    job: &mut JobState,
    run_index: usize,
    step: &mut JobStep,
    occupancy: &mut Occupancy,
) {
    let spec = &job.record.spec;
    // Overlap on each executor has to wait until the executor is known, so only the queue's limit
    // applies here.
    let policy = if spec.overlaps_by_executor() {
        Overlap::Queue
    } else {
        spec.overlap
    };
    let queued_runs = || {
        job.runs
            .iter()
            .filter(|run| is_queued(run, step.now) && !run.is_under_way())
    };
    let blocked_by = occupancy
        .first_run()
        .or_else(|| queued_runs().next().map(|run| run.id));
    let earlier_runs = job.runs[..run_index].iter().filter(|run| !run.is_keyed());
    let queue_length = if run_index >= MAX_OPEN_RUNS && earlier_runs.count() >= MAX_OPEN_RUNS {
        usize::MAX
    } else {
        queued_runs().filter(|run| !run.facts.paced).count()
    };
    match overlap::decide(policy, blocked_by, queue_length, spec.queue_limit) {
        Decision::Proceed => {}
        Decision::Skip(reason) => {
            let run = &mut job.runs[run_index];
            runs::stop_run(&job.record, run, step, RunState::Skipped, reason);
        }
        Decision::Replace => {
            let id = job.runs[run_index].id;
            for other in &mut job.runs {
                if other.id != id && other.may_be_replaced_in(job.record.group) {
                    let reason = Reason::Replaced { by: id };
                    runs::stop_run(&job.record, other, step, RunState::Cancelled, reason);
                }
            }
            *occupancy = Occupancy::of(job);
        }
    }
}

/// Has a judged run's due attempts assigned, if it is the run's turn.
fn admit(job: &mut JobState, run_index: usize, step: &mut JobStep, occupancy: &mut Occupancy) {
    let run = &mut job.runs[run_index];
    let mut has_due_attempt = false;
    for attempt in &run.attempts {
        if attempt.phase == Phase::Waiting && !step.holds_back(attempt) {
            has_due_attempt |= step.due_or_wake_at(attempt.due_at) || run.is_unsent_timer();
        }
    }
    if !has_due_attempt {
        return;
    }
    let is_admitted = occupancy.admits(&job.record, run);
    if is_admitted && !occupancy.has_run(run) {
        occupancy.add_run(run);
    }
    if run.waits_to_repeat_items() {
        if is_admitted {
            fan_out::begin_rerun(run, step);
        }
        return;
    }

    let fleet = &step.engine.fleet;
    let requirement = Requirement::of_run(run, &job.record);
    let unrunnable = fleet.unrunnable_reason(run.group, requirement);
    let lacks_executor =
        unrunnable.is_some() || fleet.candidates(run.group, requirement).is_empty();
    // Without executors, all queued runs time out together. Paced runs time out one at a time.
    if lacks_executor && (is_admitted || !run.facts.paced) {
        assigner::wait_for_executor_or_fail(&job.record, run, step, unrunnable.as_ref());
        return;
    }
    if is_admitted {
        assigner::assign_run(job, run_index, step, occupancy);
    }
    // An attempt that still waits is waiting for something other than an executor to exist.
    for attempt in &mut job.runs[run_index].attempts {
        if attempt.phase == Phase::Waiting {
            attempt.memory.starved_since = None;
        }
    }
}

/// Whether the run is in its job's queue: it is judged, and has an attempt that is due but not assigned.
fn is_queued(run: &RunRecord, now: Time) -> bool {
    !run.is_keyed()
        && run.facts.judged
        && run.has(|attempt| attempt.phase == Phase::Waiting && attempt.due_at <= now)
}
