//! Plans daily totals from XXL-JOB's report rows, and ended runs from its log rows.

use std::collections::HashSet;

use chrono::TimeDelta;
use onbeat_model::naming::one_line;
use onbeat_model::xxl::{LogRow, Table};
use onbeat_model::{Address, AttemptId, GroupId, JobId, RunId, RunState, Trigger, limits};
use onbeat_protocol::xxl::{SUCCESS, TIMEOUT};
use onbeat_records::outcome::shorten;
use onbeat_records::{AttemptRecord, Dating, DayMark, Phase, RunFacts, RunRecord, Shards};

use super::jobs::{PlannedJob, position_of};
use super::source::Source;
use crate::import::notes::Notes;

/// A run's id is its time, so the id of a more recent run could be given out by the engine too.
const MIN_RUN_AGE: TimeDelta = TimeDelta::seconds(10);
/// XXL-JOB stores the kind of trigger only in words, in the language that it is set to.
const TRIGGER_WORDS: [(&[&str], Trigger); 4] = [
    (&["manual", "手动", "手動"], Trigger::Manual),
    (&["parent", "父任"], Trigger::Parent),
    (&["retry", "重试", "重試"], Trigger::Rerun),
    (&["misfire", "过期", "過期"], Trigger::Misfire),
];

pub(crate) struct PlannedDay {
    pub origin: String,
    pub counts: DayMark,
}

pub(crate) struct PlannedRun {
    pub xxl_id: i64,
    pub job: usize,
    /// The record still lacks its own id, and those of its job and group.
    pub run: RunRecord,
}

pub(super) fn plan_days(source: &Source, notes: &mut Notes) -> Vec<PlannedDay> {
    let mut days = Vec::new();
    let mut origins = HashSet::new();
    for row in &source.import.days {
        // The row's id tells it from the same day of another installation.
        let origin = format!("{} {}", row.id, one_line(&row.day, 10));
        let Some(midnight) = source.time(&row.day).filter(|_| !origins.contains(&origin)) else {
            notes.leave_out(Table::Day, row.id, "It has no date of its own.");
            continue;
        };
        origins.insert(origin.clone());
        // The runs are counted at noon, which falls on the same day for people in most other zones.
        let noon = midnight + TimeDelta::hours(12);
        let counts = DayMark {
            at: noon.min(source.now.max(midnight)),
            succeeded: row.succeeded.into(),
            failed: row.failed.into(),
        };
        days.push(PlannedDay { origin, counts });
    }
    days
}

pub(super) fn plan_runs(
    source: &Source,
    jobs: &[PlannedJob],
    notes: &mut Notes,
) -> Vec<PlannedRun> {
    let mut runs = Vec::new();
    for row in &source.import.logs {
        let Some(job) = position_of(jobs, row.job_id) else {
            notes.leave_out(Table::Run, row.id, "Its job is not imported.");
            continue;
        };
        match run_of(source, row) {
            Ok(run) => runs.push(PlannedRun {
                xxl_id: row.id,
                job,
                run,
            }),
            Err(cause) => notes.leave_out(Table::Run, row.id, cause),
        }
    }
    runs
}

/// The error says why the row is left out.
fn run_of(source: &Source, row: &LogRow) -> Result<RunRecord, &'static str> {
    let success = i64::from(SUCCESS);
    let state = match row.handle_code {
        0 if [0, success].contains(&row.trigger_code) => return Err("It has no result yet."),
        code if code == success => RunState::Succeeded,
        code if code == i64::from(TIMEOUT) => RunState::TimedOut,
        _ => RunState::Failed,
    };
    let at = source.time(&row.trigger_time).ok_or("It has no time.")?;
    if at > source.now - MIN_RUN_AGE {
        return Err("It is seconds old, or in the future because the database's zone is another.");
    }
    let shard = shard_of(row);
    let trigger = trigger_named_in(&row.trigger_message);
    let started_at = (row.trigger_code == success || row.handle_code != 0).then_some(at);
    let ended_at = source.time(&row.handle_time).unwrap_or(at).max(at);
    let message = if row.handle_code == 0 {
        &row.trigger_message
    } else {
        &row.handle_message
    };
    let attempt = AttemptRecord {
        phase: Phase::Ended(state),
        executor: Address::parse(&row.address).ok(),
        cleared_at: started_at,
        started_at,
        ended_at: Some(ended_at),
        message: shorten(strip_tags(message)),
        ..AttemptRecord::new(AttemptId(0), shard.map_or(0, |(index, _)| index), 1, at)
    };
    Ok(RunRecord {
        id: RunId(0),
        job: JobId(0),
        group: GroupId(0),
        scheduled_at: at,
        segment: RunRecord::IMPORTED_SEGMENT,
        idempotency_key: Some(RunRecord::imported_key(row.id)),
        facts: RunFacts {
            fan_out: None,
            executors: Default::default(),
            trace: None,
            timer: None,
            trigger,
            zone: source.zone,
            due_at: at,
            params: row.param.clone(),
            has_given_params: false,
            has_literal_params: false,
            task_version: 0,
            is_original: false,
            shards: shard.map_or(Shards::Single, |(_, total)| Shards::Rerun(total)),
            judged: true,
            paced: false,
            halted: false,
            lineage: None,
            rerun_of: None,
            dating: Dating::usual_for(trigger),
            backfill: None,
        },
        attempts: vec![attempt],
        memory: Default::default(),
    })
}

/// Gives the shard and the number of shards.
pub(crate) fn shard_of(row: &LogRow) -> Option<(u32, u32)> {
    row.shard.split_once('/').and_then(|(index, total)| {
        Some((index.parse().ok()?, total.parse().ok()?))
            .filter(|(index, total)| index < total && *total <= limits::SHARDS)
    })
}

pub(crate) fn trigger_named_in(message: &str) -> Trigger {
    let first_line = message
        .split("<br>")
        .next()
        .unwrap_or_default()
        .to_lowercase();
    TRIGGER_WORDS
        .iter()
        .find(|(words, _)| words.iter().any(|word| first_line.contains(word)))
        .map_or(Trigger::Schedule, |(_, trigger)| *trigger)
}

/// Removes the two tags that XXL-JOB adds. Anything else may be the handler's own text, such as
/// `List<String>`.
fn strip_tags(message: &str) -> String {
    let message = message.replace("<br>", "\n").replace("</span>", "");
    let mut parts = message.split("<span ");
    let mut text = parts.next().unwrap_or_default().to_owned();
    text.extend(parts.map(|part| part.split_once('>').map_or(part, |(_, text)| text)));
    text.trim().to_owned()
}
