//! One call about timers, through one server's REST API or one executor's link.

use chrono::DateTime;
use onbeat_executor::{RequestError, Timer, Timers};
use serde_json::{Value, json};

use super::timers::{TimerJob, instant, key, params};
use crate::api::Api;

/// A timer to set. Times are Unix milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct NewTimer {
    pub number: i64,
    pub at: i64,
    pub keeps: bool,
}

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Set(&'a [NewTimer]),
    Move { number: i64, to: i64 },
    Cancel { number: i64 },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Done,
    /// The call came too late: the timer has become this run.
    Fired(i64),
    /// Any other answer that is final.
    Refused(String),
}

/// Gives `None` if the outcome is unknown.
pub async fn over_rest(api: &Api, job: &TimerJob, request: Request<'_>) -> Option<Answer> {
    let all = format!("/jobs/{}/timers", job.id);
    let one = |number| format!("{all}/{}", key(number));
    let draft = |timer: &NewTimer| {
        json!({
            "at": instant(timer.at),
            "params": params(timer.number),
            "if_exists": if timer.keeps { "keep" } else { "replace" },
        })
    };
    let item = |timer: &NewTimer| {
        let mut item = draft(timer);
        item["key"] = json!(key(timer.number));
        item
    };
    let (method, path, body) = match request {
        Request::Set([timer]) => ("PUT", one(timer.number), draft(timer)),
        Request::Set(timers) => (
            "POST",
            all.clone(),
            json!({"items": Value::from_iter(timers.iter().map(item))}),
        ),
        Request::Move { number, to } => ("PATCH", one(number), json!({"at": instant(to)})),
        Request::Cancel { number } => ("DELETE", one(number), Value::Null),
    };
    let (status, reply) = api.send(method, &path, body).await.ok()?;
    let run = serde_json::from_str::<Value>(&reply)
        .ok()
        .and_then(|problem| problem["run"].as_i64());
    match (status, run) {
        (200, _) => Some(Answer::Done),
        (409, Some(run)) => Some(Answer::Fired(run)),
        (503, _) => None,
        _ => Some(Answer::Refused(format!("{status} {reply}"))),
    }
}

/// Gives `None` if the outcome is unknown.
pub async fn over_link(timers: &Timers, request: Request<'_>) -> Option<Answer> {
    let time = |unix_millis| DateTime::from_timestamp_millis(unix_millis).unwrap_or_default();
    let draft = |timer: &NewTimer| {
        let draft = Timer::at(key(timer.number), time(timer.at)).params(params(timer.number));
        if timer.keeps {
            draft.keep_existing()
        } else {
            draft
        }
    };
    let outcome = match request {
        Request::Set([timer]) => timers.set(draft(timer)).await.map(drop),
        Request::Set(all) => timers
            .set_many(Vec::from_iter(all.iter().map(draft)))
            .await
            .map(drop),
        Request::Move { number, to } => timers.move_to(&key(number), time(to)).await.map(drop),
        Request::Cancel { number } => timers.cancel(&key(number)).await.map(drop),
    };
    match outcome {
        Ok(()) => Some(Answer::Done),
        Err(RequestError::Fired { run }) => Some(Answer::Fired(run)),
        Err(RequestError::Unavailable | RequestError::ShutDown) => None,
        Err(error) => Some(Answer::Refused(error.to_string())),
    }
}
