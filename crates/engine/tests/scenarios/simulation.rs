//! The seeded simulation. `ONBEAT_TEST_SEEDS=100..200` tries other seeds.

use std::num::NonZero;
use std::thread;

use onbeat_simulation::memory::World;
use onbeat_simulation::seeded;

#[test]
fn the_promises_hold_through_random_edits_faults_and_restarts() {
    play(seeded::simulate);
}

#[test]
fn each_night_settles_once_with_its_own_parents_through_failures_repairs_holds_and_restarts() {
    play(seeded::simulate_nights);
}

#[test]
fn every_timer_fires_once_or_is_cancelled_and_every_item_has_one_outcome_through_races_and_restarts()
 {
    play(seeded::simulate_keyed_work);
}

fn play(simulate: fn(u64) -> World) {
    let seeds = Vec::from_iter(seeded::seeds(0..24));
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    for at_once in seeds.chunks(cores) {
        thread::scope(|scope| {
            for &seed in at_once {
                // A panic's message names its thread, and so the seed that failed.
                thread::Builder::new()
                    .name(format!("seed {seed}"))
                    .spawn_scoped(scope, move || drop(simulate(seed)))
                    .unwrap();
            }
        });
    }
}
