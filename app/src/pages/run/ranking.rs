//! Which of a run's attempts matter most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use onbeat_model::{Attempt, AttemptId, RunState};

/// Puts first the shards that have failed, then those under way, and last those that succeeded. The attempts of one
/// shard stay together, in the order in which they were made.
pub fn failed_first(attempts: &[Attempt]) -> Vec<&Attempt> {
    let latest = latest_of_each_shard(attempts);
    let rank = |attempt: &Attempt| match latest.get(&part(attempt)).unwrap_or(&attempt).state {
        state if state.is_failure() => 0,
        RunState::Succeeded => 2,
        _ => 1,
    };
    let mut ranked = Vec::from_iter(attempts);
    ranked.sort_by_key(|attempt| (rank(attempt), part(attempt), attempt.number));
    ranked
}

/// Gives the attempt that explains the run: the last of a shard that has failed, or else the last that was sent.
pub fn most_telling(attempts: &[Attempt]) -> Option<AttemptId> {
    let latest = latest_of_each_shard(attempts).into_values();
    let failed = latest
        .filter(|attempt| attempt.state.is_failure())
        .map(part);
    let failed: Vec<_> = failed.collect();
    let has_failed = |attempt: &Attempt| failed.binary_search(&part(attempt)).is_ok();
    let weight = |attempt: &&Attempt| {
        let failed_shard =
            has_failed(attempt).then_some((attempt.started_at.is_some(), Reverse(attempt.shard)));
        (failed_shard, attempt.started_at, attempt.id)
    };
    attempts.iter().max_by_key(weight).map(|attempt| attempt.id)
}

/// The `then` of a fan-out counts as one more shard, after the first task.
fn part(attempt: &Attempt) -> (bool, u32) {
    (attempt.then, attempt.shard)
}

fn latest_of_each_shard(attempts: &[Attempt]) -> BTreeMap<(bool, u32), &Attempt> {
    let mut latest = BTreeMap::new();
    for attempt in attempts {
        let known = latest.entry(part(attempt)).or_insert(attempt);
        if attempt.number > known.number {
            *known = attempt;
        }
    }
    latest
}
