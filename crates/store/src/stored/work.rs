//! The stored forms of timers and items, of which there may be many millions.

use onbeat_model::{AttemptId, RunId, Time, TimerState};
use onbeat_records::{AttemptRecord, TimerFacts};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::column::{Decoded, from_json, to_json, to_time};
use super::run::{Offset, decode_attempt, encode_attempt, is_default};

/// The column `keyed_work.facts` of a timer. Its times count from the row's `position`.
#[derive(Serialize, Deserialize)]
struct StoredTimer {
    #[serde(default, skip_serializing_if = "is_default")]
    at: Offset,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expires: Option<Offset>,
    set: Offset,
    #[serde(default, skip_serializing_if = "is_default")]
    command: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<RunId>,
}

pub(crate) fn encode_timer(facts: &TimerFacts, position: i64) -> String {
    let TimerFacts {
        state: _,
        at,
        expires,
        set_at,
        is_command,
        run,
    } = *facts;
    let offset = |time| {
        Offset::between(
            Time::from_timestamp_millis(position).unwrap_or_default(),
            time,
        )
    };
    to_json(&StoredTimer {
        at: offset(at),
        expires: expires.map(offset),
        set: offset(set_at),
        command: is_command,
        run,
    })
}

pub(crate) fn decode_timer(json: &str, state: TimerState, position: i64) -> Decoded<TimerFacts> {
    let StoredTimer {
        at,
        expires,
        set,
        command,
        run,
    } = from_json("facts", json)?;
    let base = to_time(position)?;
    Ok(TimerFacts {
        state,
        at: at.after(base)?,
        expires: expires.map(|expires| expires.after(base)).transpose()?,
        set_at: set.after(base)?,
        is_command: command,
        run,
    })
}

/// The column `keyed_work.facts` of an item: a pair of id and attempt for each of its attempts.
pub(crate) fn encode_item_attempts(attempts: &[AttemptRecord]) -> String {
    let pair = |attempt: &AttemptRecord| {
        format!(
            "[{},{}]",
            attempt.id,
            encode_attempt(attempt, time_of(attempt.id))
        )
    };
    format!("[{}]", Vec::from_iter(attempts.iter().map(pair)).join(","))
}

pub(crate) fn decode_item_attempts(json: &str) -> Decoded<Vec<AttemptRecord>> {
    let pairs: Vec<(AttemptId, &RawValue)> = from_json("facts", json)?;
    pairs
        .into_iter()
        .map(|(id, json)| decode_attempt("facts", json.get(), id, time_of(id)))
        .collect()
}

/// An item's attempt counts its times from its own id, which is about the time at which it was made.
fn time_of(attempt: AttemptId) -> Time {
    Time::from_timestamp_millis(attempt.0 / 1000).unwrap_or_default()
}
