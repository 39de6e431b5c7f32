//! Creates, stops and ends runs and attempts. A retry goes into the same batch as the end that
//! causes it.

use onbeat_model::Step;
use std::ops::RangeBounds;

use onbeat_model::{AttemptId, Diagnosis, JobId, Reason, RunId, RunState, Time, Trigger, Zone};
use onbeat_records::{AttemptRecord, Dating, JobRecord, Phase, RunFacts, RunRecord, Shards, Stop};
use rand::RngExt;

use crate::decide::retry;
use crate::executors::{capacity, log_copies};
use crate::state::EngineState;
use crate::step::JobStep;

/// How an attempt ends.
pub(crate) struct AttemptEnd {
    pub state: RunState,
    pub reason: Option<Reason>,
    pub message: String,
    pub diagnosis: Option<Box<Diagnosis>>,
    /// When the attempt ended, if its executor has said so.
    pub at: Option<Time>,
}

impl AttemptEnd {
    pub fn because(state: RunState, reason: Reason) -> Self {
        Self {
            state,
            reason: Some(reason),
            message: String::new(),
            diagnosis: None,
            at: None,
        }
    }
}

impl From<Stop> for AttemptEnd {
    fn from(stop: Stop) -> Self {
        Self::because(stop.state, stop.reason)
    }
}

/// Creates a run with one attempt, whose id it shares. The caller adds it to the job's open runs.
pub(crate) fn new_run(
    job: &JobRecord,
    engine: &mut EngineState,
    trigger: Trigger,
    scheduled_at: Time,
    due_at: Time,
) -> RunRecord {
    let attempt = new_attempt(job.id, engine, 0, 1, due_at);
    let batch = attempt.memory.batch;
    let schedule = job.spec.schedule.as_ref();
    let mut run = RunRecord {
        id: RunId(attempt.id.0),
        job: job.id,
        group: job.group,
        scheduled_at,
        segment: engine.sequences.segment_for_new_run(engine.limits.segment),
        idempotency_key: None,
        facts: RunFacts {
            trigger,
            zone: schedule.map_or(Zone::UTC, |schedule| schedule.zone),
            due_at,
            params: job.spec.params.clone(),
            has_given_params: false,
            has_literal_params: false,
            task_version: job.task_versions.current,
            is_original: false,
            shards: Shards::Undecided,
            judged: false,
            paced: false,
            halted: false,
            lineage: None,
            rerun_of: None,
            dating: Dating::usual_for(trigger),
            backfill: None,
            timer: None,
            fan_out: job.spec.fan_out.as_ref().map(|_| Box::default()),
            executors: Default::default(),
            trace: None,
        },
        attempts: vec![attempt],
        memory: Default::default(),
    };
    run.memory.is_new = true;
    run.memory.batch = batch;
    run
}

/// Creates a waiting attempt. The caller adds it to a run.
pub(crate) fn new_attempt(
    job: JobId,
    engine: &mut EngineState,
    shard: u32,
    number: u32,
    due_at: Time,
) -> AttemptRecord {
    let id = AttemptId(engine.sequences.next_id(job.into(), engine.now));
    let mut attempt = AttemptRecord::new(id, shard, number, due_at);
    engine.open_attempts.insert(id, job);
    engine.writes.save_attempt(job, &mut attempt, engine.now);
    attempt
}

/// Ends an attempt, and adds its retry if it gets one.
pub(crate) fn end_attempt(
    job: &JobRecord,
    run: &mut RunRecord,
    attempt_index: usize,
    step: &mut JobStep,
    end: AttemptEnd,
) {
    let attempt = &mut run.attempts[attempt_index];
    if attempt.is_unsent() && attempt.started_at.is_none() {
        attempt.cleared_at = None;
    }
    attempt.phase = Phase::Ended(end.state);
    attempt.reason = end.reason;
    attempt.message = end.message;
    attempt.diagnosis = end.diagnosis;
    attempt.ended_at = Some(end.at.unwrap_or(step.now));
    attempt.stop = None;
    attempt.witness = None;
    attempt.vacated_at = None;
    attempt.awaited_until = None;
    step.save(attempt);
    capacity::release_after_commit(step.engine, run.group, attempt);

    let attempt = &run.attempts[attempt_index];
    log_copies::attempt_ended(step.engine, run.group, run.shown_id(), attempt);

    // A shard can be lost from a run that a crash kept from being judged. The run's other shards
    // must not wait for the judgement.
    run.facts.judged = true;
    step.repeat();
    step.engine
        .record_span(job, run, run.attempts.get(attempt_index));
    add_retry(job, run, attempt_index, step.engine);
}

fn add_retry(job: &JobRecord, run: &mut RunRecord, attempt_index: usize, engine: &mut EngineState) {
    // The closing attempt of a fan-out is retried only as an attempt of `then`.
    if run.attempts[attempt_index].is_then && run.step() != Step::Then {
        return;
    }
    let ended = &mut run.attempts[attempt_index];
    let jitter = engine.random.random();
    let Some(delay) = retry::delay(&job.spec, ended.state(), ended.number, jitter) else {
        return;
    };
    let is_hopeless = ended.reason.as_ref().is_some_and(Reason::is_permanent);
    if is_hopeless || run.facts.halted || job.deleted || job.group != run.group {
        return;
    }
    let due_at = engine.now + delay;
    let mut retry = new_attempt(job.id, engine, ended.shard, ended.number + 1, due_at);
    retry.shard_params = ended.shard_params.clone();
    retry.is_then = ended.is_then;
    // A shard returns to its executor if that is still live. Any other retry is routed anew.
    if run.facts.shards != Shards::Single {
        retry.executor = ended.executor.clone();
        retry.choice = ended.choice;
    }
    ended.retried = true;
    run.attempts.push(retry);
}

/// Makes an attempt wait again, without using a retry, after its executor has proved not to have
/// received it. An attempt that was being stopped ends instead.
pub(crate) fn requeue_attempt(
    job: &JobRecord,
    run: &mut RunRecord,
    attempt_index: usize,
    step: &mut JobStep,
) {
    let attempt = &mut run.attempts[attempt_index];
    attempt.take_back();
    match attempt.stop.take() {
        Some(stop) => end_attempt(job, run, attempt_index, step, stop.into()),
        None => step.save(attempt),
    }
}

/// Ends an attempt now if it has not been sent, and otherwise marks it for the reaper to kill.
pub(crate) fn stop_attempt(
    job: &JobRecord,
    run: &mut RunRecord,
    attempt_index: usize,
    step: &mut JobStep,
    stop: &Stop,
) {
    let attempt = &mut run.attempts[attempt_index];
    let earlier_stop = attempt.stop.as_ref();
    let is_being_cancelled = earlier_stop.is_some_and(|stop| stop.state == RunState::Cancelled);
    if attempt.is_unsent() {
        end_attempt(job, run, attempt_index, step, stop.clone().into());
    } else if attempt.state().is_open() && !is_being_cancelled {
        attempt.stop = Some(stop.clone());
        step.save(attempt);
        step.repeat();
    }
}

/// Stops all attempts of a run. The run gets no retries, and starts no children.
pub(crate) fn stop_run(
    job: &JobRecord,
    run: &mut RunRecord,
    step: &mut JobStep,
    state: RunState,
    reason: Reason,
) {
    run.facts.halted = true;
    let stop = Stop { state, reason };
    for attempt_index in 0..run.attempts.len() {
        stop_attempt(job, run, attempt_index, step, &stop);
    }
}

/// A run that an executor already has carries on, so that its result is not lost.
pub(crate) fn cancel_if_job_is_deleted(job: &JobRecord, run: &mut RunRecord, step: &mut JobStep) {
    if job.deleted && !run.is_under_way() && run.latest_attempts().all(AttemptRecord::is_unsent) {
        stop_run(job, run, step, RunState::Cancelled, Reason::JobDeleted);
    }
}

/// Ends the attempts of a run that have not been sent, and lets the others finish.
pub(crate) fn end_unsent_attempts(
    job: &JobRecord,
    run: &mut RunRecord,
    step: &mut JobStep,
    state: RunState,
    reason: &Reason,
) {
    for attempt_index in 0..run.attempts.len() {
        if run.attempts[attempt_index].is_unsent() {
            let end = AttemptEnd::because(state, reason.clone());
            end_attempt(job, run, attempt_index, step, end);
        }
    }
}

/// Deletes attempts that were never sent. The caller must save one of the remaining attempts, so
/// that the run is written.
pub(crate) fn delete_attempts(
    run: &mut RunRecord,
    engine: &mut EngineState,
    indexes: impl RangeBounds<usize>,
) {
    for mut attempt in run.attempts.drain(indexes) {
        capacity::release(&mut engine.fleet, run.group, &mut attempt);
        engine.open_attempts.remove(&attempt.id);
        run.memory.dropped_attempts.push(attempt.id);
    }
}
