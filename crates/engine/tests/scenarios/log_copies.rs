//! Which logs are copied from listening executors, also from those that go away and come back.

use onbeat_model::RunState::{Failed, Lost, Succeeded};
use onbeat_model::{AttemptId, GroupDraft};
use onbeat_simulation::Work;
use onbeat_simulation::memory::World;
use serde_json::json;

#[test]
fn a_log_is_copied_when_the_executor_that_failed_and_left_is_back() {
    let mut world = World::with_executors(1);
    world.handler("job", |_| Work::fails_in(1.0));
    let job = world.job("job", json!({}));
    let run = world.trigger(job);
    world.jump_to(world.now() + onbeat_simulation::seconds(1));
    world.let_executors_report();
    world.kill_executor(0);
    world.advance(20.0);
    assert_eq!(world.run(run).state, Failed);
    assert!(world.executors[0].copied_logs.is_empty());

    world.executors[0].is_up = true;
    world.advance(5.0);
    assert!(world.executors[0].copied_logs.contains(&AttemptId(run.0)));
}

#[test]
fn the_log_of_a_killed_run_is_copied_although_its_executor_is_back_for_only_half_a_minute() {
    let mut world = World::with_executors(1);
    world.advance(100.0);
    world.handler("job", |_| Work::succeeds_in(1000.0));
    let job = world.job("job", json!({}));
    let run = world.trigger(job);
    world.kill_executor(0);
    world.advance(10.0);
    world.executors[0].is_up = true;
    world.advance(30.0);
    world.kill_executor(0);
    world.advance(100.0);
    assert_eq!(world.run(run).state, Lost);
    assert!(world.executors[0].copied_logs.contains(&AttemptId(run.0)));
}

fn copy_all_logs(world: &mut World) {
    let draft = json!({"name": "billing", "copy_logs": true});
    world.save_group(&serde_json::from_value::<GroupDraft>(draft).unwrap());
}

#[test]
fn the_log_of_a_success_is_copied_only_in_a_group_that_asks_for_it() {
    let mut world = World::with_executors(1);
    world.handler("job", |_| Work::succeeds_in(1.0));
    let job = world.job("job", json!({}));
    let earlier = world.trigger(job);
    world.advance(5.0);
    copy_all_logs(&mut world);
    let later = world.trigger(job);
    world.advance(5.0);

    assert_eq!(
        [earlier, later].map(|run| world.run(run).state),
        [Succeeded; 2]
    );
    let copied = Vec::from_iter(world.executors[0].copied_logs.iter().copied());
    assert_eq!(copied, [AttemptId(later.0)]);
}

#[test]
fn every_log_of_a_burst_is_copied_when_its_executor_is_back() {
    const JOBS: usize = 1500;
    let mut world = World::with_executors(1);
    copy_all_logs(&mut world);
    world.handler("job", |_| Work::succeeds_in(10.0));
    for job in world.jobs("job", JOBS, json!({})) {
        world.trigger(job);
    }
    world.jump_to(world.now() + onbeat_simulation::seconds(10));
    world.let_executors_report();
    world.kill_executor(0);
    world.advance(20.0);
    assert!(world.executors[0].copied_logs.is_empty());

    world.executors[0].is_up = true;
    world.advance(5.0);
    assert_eq!(world.executors[0].copied_logs.len(), JOBS);
}
