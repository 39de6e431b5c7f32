//! The stored forms of runs and attempts, of which there may be billions.
//!
//! The JSON leaves out what has its usual value, and counts times in milliseconds from the run's
//! scheduled time. The forms borrow from their records, so writing a run copies nothing.

use onbeat_model::{Names, TraceParent};
use std::sync::Arc;

use onbeat_records::{FanOutFacts, FiredTimer};
use std::borrow::Cow;

use onbeat_model::placeholder::EarlierResult;
use onbeat_model::{
    Address, AttemptId, Choice, Diagnosis, JobId, Reason, RunId, RunState, Span, Time, Trigger,
    Zone,
};
use onbeat_records::{
    Arrival, AttemptMemory, AttemptRecord, Dating, Lineage, LogKey, LogTail, PeriodMark,
    PeriodState, Phase, RunFacts, Shards, Stop,
};
use serde::{Deserialize, Serialize};

use super::column::{Cause, Decoded, from_json, millis, to_json, to_time};
use super::form::{self, stored_as};

/// The column `run.facts`.
#[derive(Serialize, Deserialize)]
struct StoredRunFacts<'a> {
    #[serde(default = "usual_trigger", skip_serializing_if = "is_usual_trigger")]
    trigger: Trigger,
    #[serde(default = "usual_zone", skip_serializing_if = "is_usual_zone")]
    zone: Zone,
    #[serde(default, skip_serializing_if = "is_default")]
    due_at: Offset,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    params: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "is_default")]
    given: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    literal: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    task: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    original: bool,
    #[serde(
        default = "usual_shards",
        skip_serializing_if = "is_usual_shards",
        with = "form"
    )]
    shards: Shards,
    #[serde(default, skip_serializing_if = "is_default")]
    judged: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    paced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    halted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    lineage: Option<Cow<'a, Lineage>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rerun_of: Option<RunId>,
    /// This is absent if it is the usual one for the trigger.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    dating: Option<Dating>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    backfill: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    timer: Option<Cow<'a, FiredTimer>>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    fan_out: Option<Cow<'a, FanOutFacts>>,
    #[serde(default, skip_serializing_if = "is_default")]
    executors: Names,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    traceparent: Option<String>,
}

pub(crate) fn encode_run_facts(facts: &RunFacts, scheduled_at: Time) -> String {
    let RunFacts {
        trigger,
        zone,
        due_at,
        params,
        has_given_params,
        has_literal_params,
        task_version,
        is_original,
        shards,
        judged,
        paced,
        halted,
        lineage,
        rerun_of,
        dating,
        backfill,
        timer,
        fan_out,
        executors,
        trace,
    } = facts;
    to_json(&StoredRunFacts {
        trigger: *trigger,
        zone: *zone,
        due_at: Offset::between(scheduled_at, *due_at),
        params: Cow::Borrowed(params),
        given: *has_given_params,
        literal: *has_literal_params,
        task: *task_version,
        original: *is_original,
        shards: *shards,
        judged: *judged,
        paced: *paced,
        halted: *halted,
        lineage: lineage.as_deref().map(Cow::Borrowed),
        rerun_of: *rerun_of,
        dating: Some(*dating).filter(|dating| *dating != Dating::usual_for(*trigger)),
        backfill: *backfill,
        timer: timer.as_deref().map(Cow::Borrowed),
        fan_out: fan_out.as_deref().map(Cow::Borrowed),
        executors: executors.clone(),
        traceparent: trace.as_ref().map(ToString::to_string),
    })
}

pub(crate) fn decode_run_facts(json: &str, scheduled_at: Time) -> Decoded<RunFacts> {
    let StoredRunFacts {
        trigger,
        zone,
        due_at,
        params,
        given,
        literal,
        task,
        original,
        shards,
        judged,
        paced,
        halted,
        lineage,
        rerun_of,
        dating,
        backfill,
        timer,
        fan_out,
        executors,
        traceparent,
    } = from_json("facts", json)?;
    Ok(RunFacts {
        trigger,
        zone,
        due_at: due_at.after(scheduled_at)?,
        params: params.into_owned(),
        has_given_params: given,
        has_literal_params: literal,
        task_version: task,
        is_original: original,
        shards,
        judged,
        paced,
        halted,
        lineage: lineage.map(|lineage| Box::new(lineage.into_owned())),
        rerun_of,
        dating: dating.unwrap_or(Dating::usual_for(trigger)),
        backfill,
        timer: timer.map(|timer| Box::new(timer.into_owned())),
        fan_out: fan_out.map(|fan_out| Box::new(fan_out.into_owned())),
        executors,
        trace: traceparent
            .as_deref()
            .and_then(TraceParent::parse)
            .map(Box::new),
    })
}

/// The columns `run.first_attempt` and `attempt.facts`. An attempt's id is the id of its row.
#[derive(Serialize, Deserialize)]
struct StoredAttempt<'a> {
    #[serde(default, skip_serializing_if = "is_default")]
    shard: u32,
    #[serde(default = "first_number", skip_serializing_if = "is_first_number")]
    number: u32,
    #[serde(with = "form")]
    phase: Phase,
    #[serde(default, skip_serializing_if = "is_default")]
    due_at: Offset,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shard_params: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "is_default")]
    then: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    executor: Option<Cow<'a, Address>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    choice: Option<Choice>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cleared_at: Option<Offset>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    witness: Option<LogKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timeout: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    script_version: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    progress: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    started_at: Option<Offset>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    vacated_at: Option<Offset>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    awaited_until: Option<Offset>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    stop: Option<Cow<'a, Stop>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ended_at: Option<Offset>,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    message: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    diagnosis: Option<Cow<'a, Diagnosis>>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    reason: Option<Cow<'a, Reason>>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    log: Option<Cow<'a, LogTail>>,
    #[serde(default, skip_serializing_if = "is_default")]
    retried: bool,
}

pub(crate) fn encode_attempt(attempt: &AttemptRecord, scheduled_at: Time) -> String {
    let AttemptRecord {
        id: _,
        shard,
        number,
        phase,
        is_then,
        due_at,
        shard_params,
        executor,
        choice,
        cleared_at,
        witness,
        timeout,
        script_version,
        progress,
        started_at,
        vacated_at,
        awaited_until,
        stop,
        ended_at,
        message,
        diagnosis,
        reason,
        log_tail,
        retried,
        memory: _,
    } = attempt;
    let offset = |time| Offset::between(scheduled_at, time);
    to_json(&StoredAttempt {
        shard: *shard,
        number: *number,
        phase: *phase,
        due_at: offset(*due_at),
        shard_params: shard_params.as_deref().map(Cow::Borrowed),
        then: *is_then,
        executor: executor.as_ref().map(Cow::Borrowed),
        choice: *choice,
        cleared_at: cleared_at.map(offset),
        witness: *witness,
        timeout: *timeout,
        script_version: *script_version,
        progress: *progress,
        started_at: started_at.map(offset),
        vacated_at: vacated_at.map(offset),
        awaited_until: awaited_until.map(offset),
        stop: stop.as_ref().map(Cow::Borrowed),
        ended_at: ended_at.map(offset),
        message: Cow::Borrowed(message),
        diagnosis: diagnosis.as_deref().map(Cow::Borrowed),
        reason: reason.as_ref().map(Cow::Borrowed),
        log: log_tail.as_deref().map(Cow::Borrowed),
        retried: *retried,
    })
}

pub(crate) fn decode_attempt(
    column: &str,
    json: &str,
    id: AttemptId,
    scheduled_at: Time,
) -> Decoded<AttemptRecord> {
    let StoredAttempt {
        shard,
        number,
        phase,
        then,
        due_at,
        shard_params,
        executor,
        choice,
        cleared_at,
        witness,
        timeout,
        script_version,
        progress,
        started_at,
        vacated_at,
        awaited_until,
        stop,
        ended_at,
        message,
        diagnosis,
        reason,
        log,
        retried,
    } = from_json(column, json)?;
    let time = |offset: Option<Offset>| offset.map(|offset| offset.after(scheduled_at)).transpose();
    Ok(AttemptRecord {
        id,
        shard,
        number,
        phase,
        due_at: due_at.after(scheduled_at)?,
        shard_params: shard_params.map(Cow::into_owned),
        is_then: then,
        executor: executor.map(Cow::into_owned),
        choice,
        cleared_at: time(cleared_at)?,
        witness,
        timeout,
        script_version,
        progress,
        started_at: time(started_at)?,
        vacated_at: time(vacated_at)?,
        awaited_until: time(awaited_until)?,
        stop: stop.map(Cow::into_owned),
        ended_at: time(ended_at)?,
        message: message.into_owned(),
        diagnosis: diagnosis.map(|diagnosis| Box::new(diagnosis.into_owned())),
        reason: reason.map(Cow::into_owned),
        log_tail: log.map(|log| Box::new(log.into_owned())),
        retried,
        memory: AttemptMemory::default(),
    })
}

/// A time, in milliseconds from the run's scheduled time.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Offset(i64);

impl Offset {
    pub fn between(scheduled_at: Time, time: Time) -> Self {
        Self(millis(time) - millis(scheduled_at))
    }

    pub fn after(self, scheduled_at: Time) -> Decoded<Time> {
        let time = millis(scheduled_at).checked_add(self.0);
        to_time(time.ok_or_else(Cause::time_out_of_range)?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Shards", rename_all = "snake_case")]
enum StoredShards {
    Undecided,
    Single,
    Fixed(u32),
    OnePerExecutor(u32),
    Rerun(u32),
}
stored_as!(Shards => StoredShards);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Phase", rename_all = "snake_case")]
enum StoredPhase {
    Waiting,
    Assigned,
    Sending,
    InDoubt,
    Running,
    AwaitingItems,
    Ended(RunState),
}
stored_as!(Phase => StoredPhase);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Stop")]
struct StoredStop {
    state: RunState,
    #[serde(with = "form")]
    reason: Reason,
}
stored_as!(Stop => StoredStop);

#[derive(Serialize, Deserialize)]
#[serde(remote = "LogTail")]
struct StoredLogTail {
    first_line: u64,
    text: String,
}
stored_as!(LogTail => StoredLogTail);

#[derive(Serialize, Deserialize)]
#[serde(remote = "FiredTimer")]
struct StoredFiredTimer {
    key: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expires: Option<Time>,
}

stored_as!(FiredTimer => StoredFiredTimer);

#[derive(Serialize, Deserialize)]
#[serde(remote = "FanOutFacts")]
struct StoredFanOutFacts {
    #[serde(default, skip_serializing_if = "is_default")]
    has_list: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    total: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    succeeded: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    failed: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    largest: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    began_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    has_reached_then: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    earlier_runs: Vec<RunId>,
    #[serde(default, skip_serializing_if = "is_default")]
    succeeded_earlier: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    copy_from: Option<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    copied: u32,
}

stored_as!(FanOutFacts => StoredFanOutFacts);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Lineage")]
struct StoredLineage {
    chain: RunId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    merged: Vec<RunId>,
    origin: JobId,
    parents: Vec<RunId>,
    #[serde(with = "form")]
    results: Vec<EarlierResult>,
}
stored_as!(Lineage => StoredLineage);

#[derive(Serialize, Deserialize)]
#[serde(remote = "EarlierResult")]
struct StoredEarlierResult {
    job: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    job_id: Option<JobId>,
    message: String,
}
stored_as!(EarlierResult => StoredEarlierResult);

/// The column `arrival.facts`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Arrival")]
struct StoredArrival {
    parent: JobId,
    run: RunId,
    chain: RunId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    merged: Vec<RunId>,
    origin: JobId,
    met: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scheduled_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default", with = "form")]
    dating: Dating,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    period: Option<PeriodMark>,
    #[serde(with = "form")]
    results: Vec<EarlierResult>,
}
stored_as!(Arrival => StoredArrival);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Dating", rename_all = "snake_case")]
enum StoredDating {
    Dated,
    Undated,
    Repeated,
}
stored_as!(Dating => StoredDating);

#[derive(Serialize, Deserialize)]
#[serde(remote = "PeriodMark")]
struct StoredPeriodMark {
    from: Time,
    over_at: Time,
    #[serde(with = "form")]
    state: PeriodState,
}
stored_as!(PeriodMark => StoredPeriodMark);

#[derive(Serialize, Deserialize)]
#[serde(remote = "PeriodState", rename_all = "snake_case")]
enum StoredPeriodState {
    Waiting,
    Dismissed,
    Started(RunId),
}
stored_as!(PeriodState => StoredPeriodState);

// The values below are what an absent field means in every row ever written, so they never change.

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn usual_trigger() -> Trigger {
    Trigger::Schedule
}

fn is_usual_trigger(trigger: &Trigger) -> bool {
    *trigger == usual_trigger()
}

fn usual_zone() -> Zone {
    Zone::UTC
}

fn is_usual_zone(zone: &Zone) -> bool {
    *zone == usual_zone()
}

fn usual_shards() -> Shards {
    Shards::Single
}

fn is_usual_shards(shards: &Shards) -> bool {
    *shards == usual_shards()
}

fn first_number() -> u32 {
    1
}

fn is_first_number(number: &u32) -> bool {
    *number == first_number()
}
