//! Holds, and the one that follows a restore.

use onbeat_model::RunState::{Lost, Skipped, Succeeded};
use onbeat_model::{CatchUp, JobId, Reason, RunState};
use onbeat_records::HoldScope;
use onbeat_simulation::memory::World;
use onbeat_simulation::{BILLING, Work, job_draft, seconds, states};
use serde_json::json;

/// Each record's state, its first scheduled time in seconds, and the number of times that it stands for.
fn records(world: &mut World, job: JobId) -> Vec<(RunState, i64, u64)> {
    let began = world.began;
    let runs = world.runs(job).into_iter();
    runs.map(|run| {
        (
            run.state,
            (run.scheduled_at - began).num_seconds(),
            run.count,
        )
    })
    .collect()
}

#[test]
fn held_times_are_caught_up_as_the_release_or_else_the_job_says_even_across_a_restart() {
    let none = vec![(Skipped, 100, 3)];
    let latest = vec![(Skipped, 100, 2), (Succeeded, 300, 1)];
    let all = [100, 200, 300].map(|time| (Succeeded, time, 1)).to_vec();
    for (catch_up, expected) in [
        (None, &latest),
        (Some(CatchUp::None), &none),
        (Some(CatchUp::Latest), &latest),
        (Some(CatchUp::All), &all),
    ] {
        let mut world = World::with_executors(1);
        let job = world.job(
            "job",
            json!({"schedule": {"every": 100}, "misfire": "once"}),
        );
        // The first run has been written ahead by now.
        world.advance(99.9);
        let hold = world.hold(HoldScope::Group(BILLING), world.now(), None);
        world.advance(100.0);
        world.crash_server_for(110.0);
        assert_eq!(records(&mut world, job), []);

        world.release(hold, catch_up);
        world.advance(10.0);
        assert_eq!(&records(&mut world, job), expected);
        assert!(world.store().open_alarms().is_empty());
    }
}

#[test]
fn work_under_way_finishes_while_triggers_children_and_retries_wait_and_then_leave_in_order() {
    let mut world = World::with_executors(2);
    let mut work = [Work::fails_in(5.0)].into_iter();
    world.handler("job", move |_| {
        work.next().unwrap_or(Work::succeeds_in(5.0))
    });
    world.handler("parent", |_| Work::succeeds_in(5.0));
    let parent = world.job("parent", json!({}));
    let job = world.job(
        "job",
        json!({"after": ["parent"], "overlap": "skip", "retries": 1, "retry_delay": 1}),
    );
    world.trigger(job);
    world.trigger(parent);
    world.hold(
        HoldScope::Everything,
        world.now(),
        Some(world.now() + seconds(200)),
    );
    world.advance(10.0);
    world.trigger(job);
    world.crash_server_for(10.0);
    world.advance(300.0);

    assert_eq!(world.start_times(job), [0.0, 200.0, 205.0, 210.0]);
    assert_eq!(states(&world.runs(job)), [Succeeded; 3]);
}

#[test]
fn catching_up_follows_the_last_hold_that_covers_a_job_and_other_jobs_go_on() {
    let mut world = World::with_executors(1);
    let [held, free] =
        ["held", "free"].map(|name| world.job(name, json!({"schedule": {"every": 100}})));
    let first = world.hold(HoldScope::Job(held), world.now(), None);
    let second = world.hold(HoldScope::Job(held), world.now() + seconds(150), None);
    world.advance(160.0);
    world.release(first, Some(CatchUp::None));
    world.advance(90.0);
    world.release(second, Some(CatchUp::All));
    world.advance(1.0);

    assert_eq!(world.start_times(held), [250.0, 250.0]);
    assert_eq!(world.start_times(free), [100.0, 200.0]);
}

#[test]
fn an_outage_around_a_hold_misses_only_the_times_outside_it() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({"schedule": {"every": 100}}));
    world.hold(
        HoldScope::Job(job),
        world.now() + seconds(200),
        Some(world.now() + seconds(400)),
    );
    world.crash_server_for(590.0);
    assert_eq!(
        records(&mut world, job),
        [
            (RunState::Missed, 100, 1),
            (Skipped, 200, 2),
            (RunState::Missed, 400, 2)
        ]
    );
}

#[test]
fn a_new_schedule_during_a_hold_leaves_the_latest_time_to_the_release() {
    for (catch_up, state) in [(CatchUp::Latest, Succeeded), (CatchUp::None, Skipped)] {
        let mut world = World::with_executors(1);
        let job = world.job("job", json!({"schedule": {"every": 100}}));
        let hold = world.hold(HoldScope::Everything, world.now(), None);
        world.advance(250.0);
        world.update_job(job, &job_draft("job", json!({"schedule": {"every": 1000}})));
        world.advance(100.0);
        assert!(world.starts.is_empty());

        world.release(hold, Some(catch_up));
        world.advance(1.0);
        assert_eq!(
            records(&mut world, job),
            [(Skipped, 100, 1), (state, 200, 1)]
        );
    }
}

#[test]
fn a_million_held_times_make_no_run_until_the_release_and_then_one_record() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({"schedule": {"every": 1}}));
    let hold = world.hold(HoldScope::Everything, world.now(), None);
    world.jump_to(world.now() + seconds(1_000_000));
    world.advance(0.5);
    assert_eq!(world.stored_runs().len(), 0);

    world.release(hold, None);
    world.advance(0.1);
    assert_eq!(records(&mut world, job), [(Skipped, 1, 1_000_000)]);
}

#[test]
fn after_a_restore_no_release_runs_what_was_open_or_due_nor_its_children() {
    let mut world = World::with_executors(1);
    world.handler("slow", |_| Work::succeeds_in(500.0));
    let slow = world.job("slow", json!({"retries": 1}));
    let child = world.job("child", json!({"after": [{"job": "slow", "on": "either"}]}));
    let ticking = world.job(
        "ticking",
        json!({"schedule": {"every": 100}, "misfire": "all"}),
    );
    world.trigger(slow);
    let queued = world.trigger(slow);
    world.advance(1.0);
    world.kill_server();
    world.advance(249.0);

    let hold = world.mark_restored();
    world.start_server();
    world.advance(100.0);
    assert_eq!(states(&world.runs(slow)), [Lost, Skipped]);
    assert!(matches!(
        world.run(queued).reason,
        Some(Reason::Restored { .. })
    ));
    world.release(hold, Some(CatchUp::All));
    world.advance(1.0);
    assert_eq!(
        records(&mut world, ticking),
        [(Skipped, 100, 2), (Succeeded, 300, 1)]
    );

    // The first run's result arrives after all.
    world.advance(200.0);
    assert_eq!(states(&world.runs(slow)), [Succeeded, Skipped]);
    assert!(world.runs(child).is_empty());
    world.rerun(queued);
    world.advance(600.0);
    assert_eq!(states(&world.runs(child)), [Succeeded]);
}

#[test]
fn a_hold_of_a_tag_covers_the_jobs_that_have_it_or_get_it() {
    let mut world = World::with_executors(1);
    let every_minute = |tags| json!({"schedule": {"every": 60}, "misfire": "once", "tags": tags});
    let tagged = world.job("tagged", every_minute(json!(["Oracle"])));
    let later = world.job("later", every_minute(json!([])));
    let other = world.job("other", every_minute(json!(["mysql"])));
    let hold = world.hold_tag("oracle");
    world.advance(90.0);
    world.change_jobs(&[later], |spec| {
        spec.tags = vec!["oracle".to_owned()].into()
    });
    world.advance(120.0);
    world.release(hold, None);
    world.advance(1.0);
    assert_eq!(world.start_times(tagged), [210.0]);
    assert_eq!(world.start_times(later), [60.0, 210.0]);
    assert_eq!(world.start_times(other), [60.0, 120.0, 180.0]);
}
