//! Fan-outs: how items are listed and handed out, and how they decide their run.

use onbeat_model::RunState::{Cancelled, Failed, Lost, Running, Succeeded};
use onbeat_model::{AttemptId, Conflict, GroupDraft, ItemState, JobId, Reason, RunId};
use onbeat_simulation::memory::World;
use onbeat_simulation::{Start, Work, states};
use serde_json::{Value, json};

const HANDLERS: [&str; 4] = ["list", "sync", "sum", "child"];

/// The first task gives the items 0 to `items`, which take a second each.
fn world_with(items: u32, fan_out: Value, mut settings: Value) -> (World, JobId) {
    let mut world = World::with_executors(0);
    world.add_queueing("worker", &HANDLERS, 5);
    let list = json!(Vec::from_iter(0..items)).to_string();
    world.handler("list", move |_| Work::succeeds_in(0.0).saying(&list));
    world.handler("sync", |_| Work::succeeds_in(1.0));
    settings["fan_out"] = json!({"task": {"handler": "sync"}, "then": {"handler": "sum"}});
    settings["fan_out"]
        .as_object_mut()
        .unwrap()
        .extend(fan_out.as_object().unwrap().clone());
    let job = world.job("list", settings);
    (world, job)
}

fn starts_of<'a>(world: &'a World, handler: &str) -> Vec<&'a Start> {
    let is_its =
        |start: &&Start| start.order.task == onbeat_protocol::link::Task::Handler(handler.into());
    world.starts.iter().filter(is_its).collect()
}

fn counts_given(world: &World) -> Vec<Value> {
    starts_of(world, "sum")
        .iter()
        .map(|start| start.order.params.parse().unwrap())
        .collect()
}

fn keys_in(world: &mut World, run: RunId, state: ItemState) -> Vec<String> {
    world
        .items(run)
        .into_iter()
        .filter(|item| item.state == state)
        .map(|item| item.key)
        .collect()
}

fn fail_items(world: &mut World, keys: &'static [&str]) {
    world.handler("sync", |order| {
        if keys.contains(&&*order.params) {
            Work::fails_in(1.0)
        } else {
            Work::succeeds_in(1.0)
        }
    });
}

#[test]
fn it_is_all_one_run_whose_then_and_child_follow_the_last_item() {
    let (mut world, job) = world_with(10, json!({"concurrency": 2}), json!({"params": "day=1"}));
    world.handler("sum", |_| Work::succeeds_in(1.0).saying("ten"));
    let child = world.job(
        "child",
        json!({"after": ["list"], "params": "${parent.message}"}),
    );
    let run = world.trigger(job);
    world.advance(2.5);
    let progress = world.run(run).fan_out.unwrap();
    assert_eq!(
        (progress.total, progress.succeeded, progress.open),
        (10, 4, 6)
    );
    assert_eq!(world.run(run).state, Running);
    world.advance(10.0);

    assert_eq!(
        counts_given(&world),
        [json!({"total": 10, "succeeded": 10, "failed": 0, "params": "day=1"})]
    );
    assert_eq!(states(&world.runs(job)), [Succeeded]);
    assert_eq!(world.start_times(child), [6.0]);
    assert_eq!(world.starts_of(child)[0].order.params, "ten");
}

#[test]
fn a_fast_executor_takes_more_and_one_that_joins_helps_at_once() {
    let (mut world, job) = world_with(200, json!({"concurrency": 8}), json!({}));
    world.trigger(job);
    world.advance(0.5);
    // Only the first executor's attempts were slow, and it still has them.
    world.handler("sync", |_| Work::succeeds_in(0.01));
    world.add_queueing("second", &HANDLERS, 5);
    world.advance(0.25);
    let placements = world.placements(job);
    assert_eq!(
        placements.iter().filter(|executor| **executor == 0).count(),
        1 + 4
    );
    assert!(placements.len() > 100);
}

#[test]
fn more_failed_items_than_tolerated_fail_the_run_and_skip_then() {
    for (tolerate, state) in [
        (json!(null), Failed),
        (json!(1), Failed),
        (json!(2), Succeeded),
        (json!("19%"), Failed),
        (json!("20%"), Succeeded),
    ] {
        let (mut world, job) = world_with(
            10,
            json!({"tolerate": tolerate}),
            json!({"retries": 1, "retry_delay": 1}),
        );
        fail_items(&mut world, &["3", "7"]);
        let run = world.trigger(job);
        world.advance(30.0);
        assert_eq!(world.run(run).state, state, "{tolerate}");
        assert_eq!(starts_of(&world, "sync").len(), 12);
        assert_eq!(
            starts_of(&world, "sum").len(),
            usize::from(state == Succeeded)
        );
        assert_eq!(keys_in(&mut world, run, ItemState::Failed), ["3", "7"]);
    }
}

#[test]
fn an_empty_list_succeeds_and_no_list_fails() {
    let (mut world, job) = world_with(0, json!({"then": null}), json!({"retries": 2}));
    let run = world.trigger(job);
    assert_eq!(world.run(run).state, Succeeded);

    world.handler("list", |_| Work::succeeds_in(0.0).saying("Done"));
    let run = world.trigger(job);
    let run = world.run(run);
    assert_eq!((run.state, run.reason), (Failed, Some(Reason::NoList)));
}

#[test]
fn items_start_while_they_are_emitted_and_a_retry_adds_no_key_twice() {
    let (mut world, job) = world_with(0, json!({}), json!({"retries": 1, "retry_delay": 1}));
    world.handler("list", |order| {
        if order.number == 1 {
            Work::fails_in(5.0)
        } else {
            Work::succeeds_in(5.0)
        }
    });
    let run = world.trigger(job);
    let first = AttemptId(run.0);
    world.emit(first, &["a", "b", "a"]).unwrap();
    world.advance(7.0);
    assert_eq!(keys_in(&mut world, run, ItemState::Succeeded), ["a", "b"]);

    assert_eq!(world.emit(first, &["stale"]), Err(Conflict::WrongAttempt));
    let retry = starts_of(&world, "list")[1].order.log.attempt;
    world.emit(retry, &["b", "c", "${run}"]).unwrap();
    world.advance(10.0);
    let given = Vec::from_iter(
        starts_of(&world, "sync")
            .iter()
            .map(|start| &*start.order.params),
    );
    assert_eq!(given, ["a", "b", "c", "${run}"]);
    assert_eq!(world.run(run).state, Succeeded);
}

#[test]
fn a_first_task_that_fails_decides_the_run_once_its_items_have_ended() {
    let (mut world, job) = world_with(0, json!({}), json!({}));
    world.handler("list", |_| {
        Work::fails_in(0.5).saying("The table is locked")
    });
    let run = world.trigger(job);
    world.emit(AttemptId(run.0), &["a"]).unwrap();
    world.advance(0.75);
    assert_eq!(world.run(run).state, Running);
    world.advance(5.0);
    let run = world.run(run);
    assert_eq!(
        (run.state, &*run.message, run.attempts.len()),
        (Failed, "The table is locked", 1)
    );
    assert!(starts_of(&world, "sum").is_empty());
}

#[test]
fn too_many_items_fail_the_run_and_stop_it() {
    let (mut world, job) = world_with(6, json!({}), json!({"retries": 1}));
    world.engine().limits().items_per_run = 5;
    let run = world.trigger(job);
    world.advance(30.0);
    let run = world.run(run);
    assert_eq!(
        (run.state, run.reason),
        (Failed, Some(Reason::TooManyItems { max: 5 }))
    );
    assert_eq!(world.starts.len(), 1);
}

#[test]
fn a_cancel_stops_the_running_items_and_starts_no_more() {
    let (mut world, job) = world_with(50, json!({}), json!({}));
    let run = world.trigger(job);
    world.advance(1.5);
    world.cancel_run(run);
    world.advance(0.1);
    let run = world.run(run);
    let progress = run.fan_out.unwrap();
    assert_eq!(
        (
            run.state,
            progress.succeeded,
            progress.cancelled,
            progress.open
        ),
        (Cancelled, 4, 46, 0)
    );
    assert_eq!(keys_in(&mut world, run.id, ItemState::Cancelled).len(), 46);
    assert!(world.starts.len() == 9 && world.starts.iter().all(|start| start.until <= world.now()));
}

#[test]
fn a_lost_executors_items_follow_the_jobs_retries() {
    for (retries, state) in [(0, Failed), (1, Succeeded)] {
        let (mut world, job) = world_with(10, json!({}), json!({"retries": retries}));
        let run = world.trigger(job);
        world.advance(0.5);
        world.kill_executor(0);
        world.advance(5.0);
        world.add_queueing("second", &HANDLERS, 5);
        world.advance(200.0);
        assert_eq!(world.run(run).state, state);
        let lost = world
            .items(run)
            .into_iter()
            .filter(|item| item.attempts[0].state == Lost);
        assert_eq!(lost.count(), 4);
    }
}

#[test]
fn a_rerun_of_the_failed_takes_only_those_and_its_then_counts_both_runs() {
    let (mut world, job) = world_with(20, json!({}), json!({}));
    fail_items(&mut world, &["1", "2", "3", "5", "8", "13", "19"]);
    let first = world.trigger(job);
    world.advance(30.0);
    fail_items(&mut world, &["8"]);
    let second = world.rerun_failed_shards(first).id;
    world.crash_server_for(1.0);
    world.advance(30.0);
    fail_items(&mut world, &[]);
    let third = world.rerun_failed_shards(second).id;
    world.advance(30.0);

    assert_eq!(states(&world.runs(job)), [Failed, Failed, Succeeded]);
    assert_eq!(
        (world.items(second).len(), world.items(third).len()),
        (7, 1)
    );
    assert_eq!(
        (
            starts_of(&world, "list").len(),
            starts_of(&world, "sync").len()
        ),
        (1, 28)
    );
    assert_eq!(
        counts_given(&world),
        [json!({"total": 20, "succeeded": 20, "failed": 0, "params": ""})]
    );
}

#[test]
fn an_item_task_that_no_executor_knows_fails_the_run_and_leaves_the_items() {
    let (mut world, job) = world_with(10, json!({"task": {"handler": "typo"}}), json!({}));
    let run = world.trigger(job);
    let run = world.run(run);
    assert!(run.state == Failed && matches!(run.reason, Some(Reason::UnknownHandler { .. })));
    assert_eq!(run.fan_out.unwrap().cancelled, 10);
}

#[test]
fn a_fan_out_takes_one_permit_and_keeps_the_next_run_waiting() {
    let (mut world, job) = world_with(8, json!({}), json!({}));
    world.save_group(&GroupDraft {
        name: "billing".into(),
        max_concurrent: Some(1),
        ..GroupDraft::default()
    });
    world.trigger(job);
    world.trigger(job);
    world.advance(10.0);
    let lists = Vec::from_iter(starts_of(&world, "list").iter().map(|start| start.at));
    assert_eq!(lists, [world.time_after(0.0), world.time_after(2.0)]);
    assert_eq!(states(&world.runs(job)), [Succeeded; 2]);
}

#[test]
fn an_open_run_keeps_its_item_task_through_an_edit_and_a_restart_and_takes_the_new_concurrency() {
    let (mut world, job) = world_with(12, json!({"concurrency": 1}), json!({}));
    world.trigger(job);
    world.advance(0.5);
    world.change_jobs(&[job], |spec| {
        let fan_out = spec.fan_out.as_mut().unwrap();
        fan_out.task = onbeat_model::Task::Handler("child".into());
        fan_out.concurrency = Some(3);
    });
    world.advance(1.0);
    world.crash_server_for(1.0);
    world.advance(30.0);
    assert_eq!(
        (starts_of(&world, "sync").len(), world.peak_concurrency(job)),
        (12, 3)
    );
    assert_eq!(states(&world.runs(job)), [Succeeded]);
}

#[test]
fn a_restore_runs_none_of_an_open_fan_outs_items() {
    let (mut world, job) = world_with(20, json!({}), json!({"retries": 3}));
    let run = world.trigger(job);
    world.advance(1.5);
    world.kill_server();
    world.advance(100.0);
    let hold = world.mark_restored();
    world.start_server();
    world.advance(5.0);
    world.release(hold, None);
    world.advance(600.0);
    assert_eq!((world.run(run).state, world.starts.len()), (Lost, 9));
    assert!(keys_in(&mut world, run, ItemState::Running).is_empty());
}
