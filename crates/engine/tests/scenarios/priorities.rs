//! The order in which jobs that wait for room get it.

use onbeat_model::{GroupDraft, JobId, Priority};
use onbeat_records::HoldScope;
use onbeat_simulation::Work;
use onbeat_simulation::memory::World;
use serde_json::json;

/// Gives two worlds with room for one run: by the executor's capacity, and by the group's cap.
fn worlds_with_room_for_one() -> [World; 2] {
    [(1, None), (8, Some(1))].map(|(capacity, max_concurrent)| {
        let mut world = World::with_executors(0);
        world.save_group(&GroupDraft {
            name: "billing".into(),
            max_concurrent,
            ..GroupDraft::default()
        });
        world.add_linked("worker", &["work"], capacity);
        world.handler("work", |_| Work::succeeds_in(1.0));
        world
    })
}

fn job(world: &mut World, priority: &str, schedule: Option<u32>) -> JobId {
    let schedule = schedule.map(|every| json!({"every": every}));
    let name = format!("job-{}", world.store().jobs().len());
    world.job(
        &name,
        json!({"task": {"handler": "work"}, "priority": priority, "schedule": schedule}),
    )
}

fn order_of_starts(world: &World) -> Vec<JobId> {
    world.starts.iter().map(|start| start.order.job).collect()
}

#[test]
fn a_higher_priority_goes_first_and_equal_ones_in_the_order_of_arrival() {
    for mut world in worlds_with_room_for_one() {
        let jobs = ["normal", "low", "normal", "high", "low", "high"]
            .map(|priority| job(&mut world, priority, None));
        for job in jobs {
            world.trigger(job);
        }
        world.advance(10.0);
        assert_eq!(
            order_of_starts(&world),
            [0, 3, 5, 2, 1, 4].map(|index| jobs[index])
        );
    }
}

#[test]
fn of_the_jobs_that_are_due_together_the_highest_gets_the_free_room() {
    for mut world in worlds_with_room_for_one() {
        let [low, normal, high] =
            ["low", "normal", "high"].map(|priority| job(&mut world, priority, Some(60)));
        world.advance(70.0);
        assert_eq!(order_of_starts(&world), [high, normal, low]);
    }
}

#[test]
fn a_low_priority_gets_turns_while_higher_ones_never_stop_coming() {
    for mut world in worlds_with_room_for_one() {
        for priority in ["high", "high", "high", "normal", "normal"] {
            job(&mut world, priority, Some(1));
        }
        let low = job(&mut world, "low", None);
        world.advance(5.0);
        world.trigger(low);
        world.advance(30.0);
        let [started_at] = world.start_times(low)[..] else {
            panic!("the run was starved");
        };
        assert!((15.0..=21.0).contains(&started_at), "{started_at}");
    }
}

#[test]
fn raising_the_priority_of_a_waiting_job_moves_it_up() {
    for mut world in worlds_with_room_for_one() {
        let jobs = ["normal"; 3].map(|priority| job(&mut world, priority, None));
        for job in jobs {
            world.trigger(job);
        }
        world.change_jobs(&jobs[2..], |spec| spec.priority = Priority::High);
        world.advance(5.0);
        assert_eq!(order_of_starts(&world), [0, 2, 1].map(|index| jobs[index]));
    }
}

#[test]
fn of_the_jobs_that_a_release_sets_going_the_highest_gets_the_free_room() {
    for mut world in worlds_with_room_for_one() {
        let [low, normal, high] =
            ["low", "normal", "high"].map(|priority| job(&mut world, priority, None));
        let hold = world.hold(HoldScope::Everything, world.now(), None);
        for job in [low, normal, high] {
            world.trigger(job);
        }
        world.advance(1.0);
        world.release(hold, None);
        world.advance(10.0);
        assert_eq!(order_of_starts(&world), [high, normal, low]);
    }
}
