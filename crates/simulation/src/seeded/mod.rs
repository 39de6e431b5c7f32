//! The seeded simulation: random edits, triggers, results, faults and restarts, with the promises checked after each.

mod keyed_work;
mod nights;
mod promises;
mod simulation;

use std::ops::Range;

pub use keyed_work::simulate_keyed_work;
pub use nights::simulate_nights;
pub use simulation::simulate;

/// The seeds that `ONBEAT_TEST_SEEDS` names, such as `100..200`, and `default` if it is not set.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(seeds) = std::env::var("ONBEAT_TEST_SEEDS") else {
        return default;
    };
    let (first, end) = seeds
        .split_once("..")
        .expect("ONBEAT_TEST_SEEDS is a range, such as 100..200");
    first.parse().unwrap()..end.parse().unwrap()
}
