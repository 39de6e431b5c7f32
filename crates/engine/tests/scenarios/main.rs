//! The engine among simulated executors, with a store in memory and a clock that the tests step by hand.

#![allow(clippy::unwrap_used, reason = "a test's harness fails by panicking")]

mod ahead;
mod any_schedule;
mod dependencies;
mod edits;
mod executors;
mod fan_out;
mod growth;
mod handover;
mod holds;
mod links;
mod log_copies;
mod offline_edits;
mod overlap;
mod overload;
mod periods;
mod priorities;
mod recovery;
mod repair;
mod retries;
mod routing;
mod schedules;
mod scripts;
mod shards;
mod silence;
mod simulation;
mod stalls;
mod targeting;
mod timers;
mod zone_rules;
