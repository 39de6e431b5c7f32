//! Labels, reserved executors, canaries, and runs on a named executor.

use onbeat_model::RunState::{Failed, Succeeded};
use onbeat_model::{DrainEnd, InputError, JobId, Labels, Reason, Route, Subject};
use onbeat_simulation::memory::World;
use onbeat_simulation::{BILLING, Work, states};
use serde_json::{Value, json};

/// Each entry has an executor's labels, and whether it is reserved. They are named `e0`, `e1` and so on.
fn world_with(executors: &[(&str, bool)]) -> World {
    let mut world = World::with_executors(0);
    for (index, (labels, reserved)) in executors.iter().enumerate() {
        world.add_labelled(&format!("e{index}"), &["work"], labels, *reserved);
    }
    world
}

fn job(world: &mut World, name: &str, mut settings: Value) -> JobId {
    settings["task"] = json!({"handler": "work"});
    world.job(name, settings)
}

fn count_on(world: &World, job: JobId, executor: usize) -> usize {
    world
        .placements(job)
        .iter()
        .filter(|placed| **placed == executor)
        .count()
}

fn reason_of_a_run(world: &mut World, job: JobId) -> Option<Reason> {
    let run = world.trigger(job);
    world.advance(120.0);
    world.run(run).reason
}

#[test]
fn under_every_route_only_executors_with_all_labels_get_a_run() {
    for route in Route::ALL {
        let mut world = world_with(&[
            ("zone=sh", false),
            ("zone=sh, gpu=yes", false),
            ("zone=bj, gpu=yes", false),
        ]);
        let settings = json!({"schedule": {"every": 1}, "route": route, "labels": {"Zone": "SH", "gpu": "yes"}});
        let job = job(&mut world, "render", settings);
        world.advance(4.0);
        assert_eq!(world.placements(job), [1; 4], "{route}");
        assert_eq!(world.start_times(job), [1.0, 2.0, 3.0, 4.0], "{route}");
    }
}

#[test]
fn a_run_without_an_executor_names_the_label_that_is_lacking() {
    let mut world = world_with(&[("zone=sh", false), ("zone=bj, gpu=yes", false)]);
    let job = job(
        &mut world,
        "render",
        json!({"labels": {"zone": "sh", "disk": "ssd"}}),
    );
    let label = "disk=ssd".to_owned();
    assert_eq!(
        reason_of_a_run(&mut world, job),
        Some(Reason::NoExecutorWithLabel { label })
    );
}

#[test]
fn a_run_waits_for_a_labelled_executor_that_restarts() {
    let mut world = world_with(&[("zone=sh", false), ("zone=bj", false)]);
    let job = job(&mut world, "report", json!({"labels": {"zone": "sh"}}));
    world.kill_executor(0);
    let run = world.trigger(job);
    world.advance(3.0);
    world.add_labelled("e0", &["work"], "zone=sh", false);
    assert_eq!(world.run(run).state, Succeeded);
    assert_eq!(world.placements(job), [2]);
}

#[test]
fn a_reserved_executor_takes_only_what_asks_for_it_or_its_labels() {
    let mut world = world_with(&[("", false), ("owner=me", true)]);
    let plain = job(&mut world, "plain", json!({"schedule": {"every": 1}}));
    let everywhere = job(
        &mut world,
        "all",
        json!({"schedule": {"every": 1}, "route": "broadcast"}),
    );
    let mine = job(
        &mut world,
        "mine",
        json!({"schedule": {"every": 1}, "labels": {"owner": "me"}}),
    );
    world.advance(3.0);
    world.trigger_on(plain, "E1").unwrap();
    assert_eq!(world.placements(plain), [0, 0, 0, 1]);
    assert_eq!(world.placements(everywhere), [0; 3]);
    assert_eq!(world.placements(mine), [1; 3]);
}

#[test]
fn a_run_that_finds_only_reserved_executors_says_so() {
    let mut world = world_with(&[("owner=me", true)]);
    let job = job(&mut world, "plain", json!({}));
    assert_eq!(reason_of_a_run(&mut world, job), Some(Reason::AllReserved));
}

#[test]
fn labels_that_an_administrator_sets_reach_a_run_that_is_planned_already() {
    let mut world = World::with_executors(2);
    let job = world.job("tick", json!({"schedule": {"every": 1}, "route": "first"}));
    world.advance(1.95);
    world.label_executor(0, "", true);
    world.advance(1.05);
    assert_eq!(world.placements(job), [0, 1, 1]);
    assert_eq!(world.start_times(job), [1.0, 2.0, 3.0]);
}

#[test]
fn a_shards_retry_leaves_an_executor_that_no_longer_fits_the_job() {
    let mut world = world_with(&[("zone=sh", false), ("zone=bj", false)]);
    world.handler("work", |_| Work::fails_in(0.1));
    let settings =
        json!({"route": "broadcast", "shards": 1, "retries": 1, "labels": {"zone": "sh"}});
    let job = job(&mut world, "report", settings);
    world.trigger(job);
    world.advance(1.0);
    world.change_jobs(&[job], |spec| {
        spec.labels = Labels::parse("zone=bj").unwrap()
    });
    world.advance(20.0);
    assert_eq!(world.placements(job), [0, 1]);
}

#[test]
fn a_named_executor_keeps_the_run_through_a_retry_and_a_crash_of_the_server() {
    let mut world = world_with(&[("", false), ("", false), ("", false)]);
    world.handler("work", |_| Work::fails_in(0.1));
    let job = job(&mut world, "report", json!({"retries": 2}));
    let run = world.trigger_on(job, "e1").unwrap();
    world.advance(1.0);
    world.crash_server_for(1.0);
    world.advance(40.0);
    assert_eq!(world.placements(job), [1; 3]);
    assert_eq!(world.run(run).executors, ["link://e1"]);
}

#[test]
fn a_run_for_an_executor_that_has_gone_fails_and_goes_to_no_other() {
    let mut world = world_with(&[("", false), ("", false)]);
    world.kill_executor(1);
    let job = job(&mut world, "report", json!({}));
    let run = world.trigger_on(job, "e1").unwrap();
    world.advance(120.0);
    let executors = vec!["link://e1".to_owned()];
    assert_eq!(
        world.run(run).reason,
        Some(Reason::NamedExecutorAway { executors })
    );
    assert!(world.starts.is_empty());
}

#[test]
fn a_broadcast_for_a_list_of_executors_is_divided_among_those() {
    let mut world = World::with_executors(3);
    let job = world.job("sync", json!({"route": "broadcast"}));
    world
        .trigger_on(job, "10.0.0.1:9999, HTTP://10.0.0.3:9999/")
        .unwrap();
    let mut placements = world.placements(job);
    placements.sort_unstable();
    assert_eq!(placements, [0, 2]);
}

#[test]
fn a_trigger_is_refused_for_an_executor_that_is_unknown_unfit_or_drained() {
    let mut world = world_with(&[("zone=sh", false), ("zone=bj", false)]);
    let job = job(&mut world, "report", json!({"labels": {"zone": "sh"}}));
    let first = world.executors[0].address.clone();
    world
        .engine()
        .drain(BILLING, &first, Some(DrainEnd::Resume))
        .unwrap();
    for (executor, error) in [
        (
            "e7",
            InputError::Unknown {
                subject: Subject::Executor,
                name: "e7".into(),
            },
        ),
        (
            "e1",
            InputError::LacksLabel {
                label: "zone=sh".into(),
            },
        ),
        (first.as_str(), InputError::ExecutorDrained),
    ] {
        assert_eq!(
            world.trigger_on(job, executor),
            Err(error.at("executor").into())
        );
    }
    assert!(world.runs(job).is_empty());
}

fn with_canary(share: u32) -> Value {
    json!({"schedule": {"every": 1}, "canary": {"labels": {"track": "canary"}, "share": share}})
}

#[test]
fn a_canary_takes_its_share_whether_or_not_it_is_reserved() {
    for reserved in [false, true] {
        let mut world = world_with(&[("", false), ("track=canary", reserved)]);
        let jobs =
            [0, 10, 100].map(|share| job(&mut world, &format!("at-{share}"), with_canary(share)));
        world.advance(1000.0);
        let [none, tenth, all] = jobs.map(|job| count_on(&world, job, 1));
        assert_eq!((none, all), (0, 1000));
        assert!((70..=130).contains(&tenth), "{tenth}");
    }
}

#[test]
fn a_canary_takes_its_share_of_timers() {
    let mut world = world_with(&[("", false), ("track=canary", true)]);
    let mut settings = with_canary(20);
    settings["schedule"].take();
    let job = job(&mut world, "expire", settings);
    for order in 0..300 {
        world.set_timer(job, &format!("order-{order}"), 1.0);
    }
    world.advance(5.0);
    assert_eq!(world.starts.len(), 300);
    assert!((40..=80).contains(&count_on(&world, job, 1)));
}

#[test]
fn a_canary_that_is_away_costs_no_run_and_one_that_fails_gets_no_retry() {
    let mut world = world_with(&[("", false), ("track=canary", true)]);
    world.handler("work", |order| Work {
        state: if order.number == 1 { Failed } else { Succeeded },
        ..Work::succeeds_in(0.0)
    });
    let mut settings = with_canary(100);
    settings["schedule"].take();
    settings["retries"] = json!(1);
    let job = job(&mut world, "report", settings);
    world.trigger(job);
    world.advance(20.0);
    world.kill_executor(1);
    world.trigger(job);
    world.advance(20.0);
    assert_eq!(world.placements(job), [1, 0, 0, 0]);
    assert_eq!(states(&world.runs(job)), [Succeeded; 2]);
}
