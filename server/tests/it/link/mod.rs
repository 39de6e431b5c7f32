//! Executors on the native link: the crate inside this process, and the standalone program.

mod bursts;
mod deploys;
mod handlers;
mod logs;
mod proxy;
mod scripts;

use chrono::{TimeDelta, Utc};
use onbeat_model::Time;

use crate::harness::standalone::shell;
use crate::*;

fn time(value: &Value) -> Time {
    value.as_str().unwrap().parse().unwrap()
}

fn attempt_states(run: &Value) -> Vec<&str> {
    run["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|attempt| attempt["state"].as_str().unwrap())
        .collect()
}
