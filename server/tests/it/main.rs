//! The real program, with real executors, over HTTP on loopback.

#![allow(clippy::unwrap_used, reason = "a test's harness fails by panicking")]

mod access;
mod alarms;
mod automation;
mod backup;
mod bad_input;
mod cli;
mod clock;
mod cluster;
mod conformance;
mod console;
mod containment;
mod crash;
mod deploy;
mod dialects;
mod docs;
mod fan_out;
mod full_disk;
mod gate;
mod harness;
mod holidays;
mod http_jobs;
mod languages;
mod link;
mod management;
mod monitoring;
mod moves;
mod nights;
mod proxies;
mod published;
mod rest;
mod revisions;
mod rights;
mod search;
mod secrets;
mod settings;
mod sharding;
mod sign_in;
mod start_up;
mod tags;
mod targeting;
mod text;
mod timers;
mod tls;
mod traces;
mod upgrade;
mod users;
mod zones;

use serde_json::{Value, json};

use harness::{API_TOKEN, EXECUTOR_TOKEN, Server, eventually};
