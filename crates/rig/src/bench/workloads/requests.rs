//! Measures how many requests a second the server commits for callers that each wait for their reply.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::try_join_all;
use serde_json::json;

use super::GROUP;
use super::definitions::daily_job;
use crate::arrivals::Arrivals;
use crate::connection::{Connection, Identified};
use crate::onbeat::Onbeat;
use crate::rounds::{Line, line_of};

pub const CALLERS: usize = 32;
const TRIGGERED_JOBS: usize = 1000;
const REPEATED_KEYS: usize = 20;

/// The replies to the requests of all callers.
struct Replies {
    /// Each request's number, with the id in its reply and the time that the reply took.
    all: Vec<(usize, i64, Duration)>,
    took: Duration,
}

pub async fn triggers(
    onbeat: &Onbeat,
    duration: Duration,
    are_keyed: bool,
) -> anyhow::Result<Line> {
    let arrivals = Arrivals::default();
    onbeat.define(GROUP, TRIGGERED_JOBS, |_| json!({})).await?;
    let _executor = onbeat.endpoint().link(GROUP, &arrivals).await?;
    let request = |number: usize| {
        let path = format!("/jobs/{}/trigger", 1 + number % TRIGGERED_JOBS);
        // Callers' keys are random, and so come in no order that would suit an index.
        let key = format!(
            "{:016x}",
            (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        );
        let body = if are_keyed {
            format!(r#"{{"idempotency_key":"{key}"}}"#)
        } else {
            "{}".to_owned()
        };
        (path, body)
    };
    let replies = post_for(onbeat, duration, request).await?;

    if are_keyed {
        let mut connection = Connection::open(&onbeat.endpoint()).await?;
        for (number, run, _) in replies
            .all
            .iter()
            .step_by(1 + replies.all.len() / REPEATED_KEYS)
        {
            let again = post(&mut connection, request(*number)).await?;
            ensure!(again == *run, "one key gave the runs {run} and {again}");
        }
    }
    let triggers = replies.all.len() as u64;
    let stored = onbeat.await_successes(triggers).await?;
    let started = arrivals.total();
    ensure!(
        (started, stored) == (triggers, triggers),
        "{triggers} triggers started {started} runs, and {stored} were stored"
    );
    Ok(replies.summary())
}

pub async fn creations(onbeat: &Onbeat, duration: Duration) -> anyhow::Result<Line> {
    onbeat.api().post("/groups", json!({"name": GROUP})).await?;
    let request = |number| ("/jobs".to_owned(), daily_job(number).to_string());
    let replies = post_for(onbeat, duration, request).await?;
    let stored = onbeat.api().all::<Identified>("/jobs?").await?.len();
    let created = replies.all.len();
    ensure!(stored == created, "of {created} jobs, {stored} were stored");
    Ok(replies.summary())
}

/// `request` gives the path and the body for a request's number. Every reply must have an id of its own.
async fn post_for(
    onbeat: &Onbeat,
    duration: Duration,
    request: impl Fn(usize) -> (String, String),
) -> anyhow::Result<Replies> {
    let endpoint = onbeat.endpoint();
    let connections = try_join_all((0..CALLERS).map(|_| Connection::open(&endpoint))).await?;
    let next_number = Cell::new(0);
    let began = Instant::now();
    let call = async |mut connection: Connection| {
        let mut replies = Vec::new();
        while began.elapsed() < duration {
            let number = next_number.replace(next_number.get() + 1);
            let sent = Instant::now();
            let id = post(&mut connection, request(number)).await?;
            replies.push((number, id, sent.elapsed()));
        }
        anyhow::Ok(replies)
    };
    let of_each = try_join_all(connections.into_iter().map(call)).await?;
    let took = began.elapsed();
    let all = of_each.concat();
    let ids: HashSet<_> = all.iter().map(|(_, id, _)| id).collect();
    ensure!(ids.len() == all.len(), "two requests got the same id");
    Ok(Replies { all, took })
}

async fn post(connection: &mut Connection, (path, body): (String, String)) -> anyhow::Result<i64> {
    let reply = connection.rest("POST", &path, body).await?;
    Ok(serde_json::from_slice::<Identified>(&reply)?.id)
}

impl Replies {
    fn summary(mut self) -> Line {
        self.all.sort_by_key(|(_, _, took)| *took);
        let count = self.all.len();
        let percentile = |percent: usize| self.all[count * percent / 100].2;
        let rate = count as f64 / self.took.as_secs_f64();
        line_of![
            rate,
            " a second; a reply takes ",
            percentile(50),
            ", p99 ",
            percentile(99)
        ]
    }
}
