//! Timers: when they fire, what keeps them pending, and who wins a race.

use onbeat_model::RunState::{Failed, Skipped, Succeeded};
use onbeat_model::{
    Conflict, GroupDraft, IfExists, JobId, Reason, TimerSpec, TimerState, Trigger, Trouble,
};
use onbeat_records::{HoldScope, TimerRequest};
use onbeat_simulation::memory::World;
use onbeat_simulation::{Work, states};
use serde_json::{Value, json};

fn world_with(capacity: u32, settings: Value) -> (World, JobId) {
    let mut world = World::with_executors(0);
    world.add_queueing("worker", &["expire", "tick"], capacity);
    let job = world.job("expire", settings);
    (world, job)
}

fn started(world: &World, job: JobId) -> Vec<&str> {
    world
        .starts_of(job)
        .iter()
        .map(|start| start.order.params.as_str())
        .collect()
}

fn set_backlog(world: &mut World, job: JobId, count: usize) -> Vec<String> {
    let keys = Vec::from_iter((0..count).map(|index| format!("order-{index}")));
    let timers = keys
        .iter()
        .zip(0..)
        .map(|(key, index)| world.timer_spec(key, 1.0 + f64::from(index) / 1000.0));
    world
        .set_timers(job, Vec::from_iter(timers).into_iter().rev().collect())
        .unwrap();
    keys
}

#[test]
fn a_timer_starts_at_its_time_with_its_own_parameters_however_far_ahead_it_is() {
    let (mut world, job) = world_with(8, json!({"params": "the job's"}));
    world.set_timer(job, "far", 86_400.0);
    world.set_timer(job, "near", 1.5);
    world.set_timer(job, "past", -60.0);
    let plain = TimerSpec {
        params: None,
        ..world.timer_spec("plain", 600.0)
    };
    world.set_timers(job, vec![plain]).unwrap();
    world.advance(90_000.0);

    assert_eq!(started(&world, job), ["past", "near", "the job's", "far"]);
    assert_eq!(world.start_times(job), [0.0, 1.5, 600.0, 86_400.0]);
    let run = world.timer(job, "past").run.unwrap();
    let run = world.run(run);
    assert_eq!(
        (run.trigger, run.timer.as_deref(), run.late),
        (Trigger::Timer, Some("past"), false)
    );
}

#[test]
fn a_timer_can_be_cancelled_until_its_time_although_its_run_is_written_ahead() {
    let (mut world, job) = world_with(8, json!({}));
    world.set_timer(job, "paid", 1.0);
    world.set_timer(job, "unpaid", 1.0);
    world.advance(0.999);
    assert_eq!(world.stored_runs().len(), 2);
    assert_eq!(world.timer(job, "paid").state, TimerState::Pending);
    assert_eq!(
        world.cancel_timer(job, "paid").unwrap().state,
        TimerState::Cancelled
    );
    world.advance(0.001);

    let run = world.timer(job, "unpaid").run.unwrap();
    assert_eq!(
        world.cancel_timer(job, "unpaid"),
        Err(Conflict::TimerFired { run }.into())
    );
    assert_eq!(started(&world, job), ["unpaid"]);
    assert_eq!(world.stored_runs().len(), 1);
}

#[test]
fn a_cancel_that_has_read_a_pending_timer_loses_to_a_firing_since() {
    let (mut world, job) = world_with(8, json!({}));
    world.set_timer(job, "order", 1.0);
    let read = world.read_timers(
        job,
        TimerRequest::Cancel {
            key: "order".into(),
        },
    );
    world.advance(5.0);

    let run = world.timer(job, "order").run.unwrap();
    assert_eq!(
        world.apply_timer_read(read),
        Err(Conflict::TimerFired { run }.into())
    );
}

#[test]
fn after_a_firing_only_another_time_makes_a_new_timer_and_that_waits_for_the_open_run() {
    let (mut world, job) = world_with(8, json!({}));
    world.handler("expire", |_| Work::succeeds_in(10.0));
    world.set_timer(job, "order", 1.0);
    world.advance(2.0);

    assert_eq!(world.set_timer(job, "order", 1.0).state, TimerState::Fired);
    let kept = TimerSpec {
        if_exists: IfExists::Keep,
        ..world.timer_spec("order", 3.0)
    };
    assert_eq!(
        world.set_timers(job, vec![kept]).unwrap()[0].state,
        TimerState::Fired
    );
    assert_eq!(
        world.set_timer(job, "order", 3.0).state,
        TimerState::Pending
    );
    world.set_timer(job, "other", 4.0);
    world.advance(30.0);
    assert_eq!(world.start_times(job), [1.0, 4.0, 11.0]);
}

#[test]
fn a_move_keeps_the_parameters_and_takes_the_expiry_along() {
    let (mut world, job) = world_with(8, json!({}));
    let timer = TimerSpec {
        expires: Some(world.time_after(2.0)),
        ..world.timer_spec("order", 1.0)
    };
    world.set_timers(job, vec![timer]).unwrap();
    world.advance(0.95);
    let at = world.time_after(500.0);
    let moved = world
        .change_timers(
            job,
            TimerRequest::Move {
                key: "order".into(),
                at,
            },
        )
        .unwrap();
    assert_eq!(moved[0].expires, Some(world.time_after(501.0)));
    world.advance(600.0);
    assert_eq!(
        (started(&world, job), world.start_times(job)),
        (vec!["order"], vec![500.0])
    );
}

#[test]
fn timers_stay_pending_while_their_job_is_stopped_or_held_until_they_expire() {
    let (mut world, job) = world_with(8, json!({}));
    world.set_timer(job, "patient", 1.0);
    let brief = TimerSpec {
        expires: Some(world.time_after(50.0)),
        ..world.timer_spec("brief", 2.0)
    };
    world.set_timers(job, vec![brief]).unwrap();
    world.advance(0.95);
    world.stop_job(job);
    world.advance(99.05);
    world.hold(
        HoldScope::Job(job),
        world.now(),
        Some(world.time_after(1000.0)),
    );
    world.start_job(job);
    world.advance(800.0);
    assert_eq!(world.timer(job, "patient").state, TimerState::Pending);
    assert!(world.store().open_alarms().is_empty());

    world.advance(200.0);
    assert_eq!(world.start_times(job), [1000.0]);
    assert_eq!(world.timer(job, "brief").state, TimerState::Expired);
    assert_eq!(world.store().work.tallies(), []);
}

#[test]
fn timers_wait_for_an_executor_that_has_their_handler_and_raise_an_alarm_meanwhile() {
    let mut world = World::with_executors(0);
    world.add_queueing("other", &["other"], 8);
    let job = world.job("expire", json!({}));
    world.set_timer(job, "order", 1.0);
    world.advance(3600.0);
    assert!(world.stored_runs().is_empty());
    assert!(
        matches!(world.store().open_alarms()[..], [alarm] if matches!(alarm.trouble, Trouble::TimersLate { .. }))
    );

    world.add_queueing("worker", &["expire"], 8);
    assert_eq!(states(&world.runs(job)), [Succeeded]);
    assert!(world.store().open_alarms().is_empty());
}

#[test]
fn a_backlog_drains_oldest_first_after_an_outage_and_delays_no_scheduled_job() {
    let (mut world, job) = world_with(4, json!({"overlap": "skip", "queue_limit": 1}));
    world.handler("expire", |_| Work::succeeds_in(7.0));
    let keys = set_backlog(&mut world, job, 40);
    world.crash_server_for(600.0);
    world.advance(1.5);
    let tick = world.job("tick", json!({"schedule": {"cron": "*/10 * * * * ?"}}));
    world.advance(100.0);

    assert_eq!(started(&world, job), keys);
    assert_eq!(world.peak_concurrency(job), 3);
    assert_eq!(
        world.start_times(tick),
        Vec::from_iter((61..=70).map(|tens| f64::from(tens) * 10.0))
    );
}

#[test]
fn a_backlog_that_turns_slow_delays_no_scheduled_job_and_a_timer_that_expires_waits_as_pending() {
    for expires in [None, Some(5)] {
        let (mut world, job) = world_with(8, json!({}));
        let mut started = 0..;
        world.handler("expire", move |_| {
            Work::succeeds_in(if started.next() < Some(300) {
                0.002
            } else {
                6.0
            })
        });
        let tick = world.job("tick", json!({"schedule": {"cron": "* * * * * ?"}}));
        let expires = expires.map(|seconds| world.now() + chrono::TimeDelta::seconds(seconds));
        let timer = |index| TimerSpec {
            expires,
            ..world.timer_spec(&format!("order-{index}"), 0.5)
        };
        let timers = (0..400).map(timer).collect();
        world.set_timers(job, timers).unwrap();
        world.advance(120.5);

        assert_eq!(
            world.start_times(tick),
            Vec::from_iter((1..=120).map(f64::from))
        );
        assert_eq!(
            states(&world.runs(job)),
            vec![Succeeded; if expires.is_some() { 307 } else { 400 }]
        );
    }
}

#[test]
fn two_jobs_with_a_backlog_take_turns_at_an_executor() {
    let (mut world, first) = world_with(2, json!({}));
    let second = world.job("second", json!({"task": {"handler": "expire"}}));
    world.handler("expire", |_| Work::succeeds_in(1.0));
    for job in [first, second] {
        set_backlog(&mut world, job, 20);
    }
    world.advance(20.5);
    assert!(
        world
            .starts_of(first)
            .len()
            .abs_diff(world.starts_of(second).len())
            <= 2
    );
    assert_eq!(world.starts.len(), 20);
}

#[test]
fn timer_concurrency_bounds_the_timers_under_way_with_their_retries() {
    let (mut world, job) = world_with(
        64,
        json!({"timer_concurrency": 2, "retries": 1, "retry_delay": 1}),
    );
    world.handler("expire", |_| Work::fails_in(2.0));
    set_backlog(&mut world, job, 10);
    world.advance(60.0);
    assert_eq!((world.starts.len(), world.peak_concurrency(job)), (20, 2));
    assert_eq!(states(&world.runs(job)), [Failed; 10]);
}

#[test]
fn timers_keep_to_their_groups_cap_and_stay_pending_behind_it() {
    let (mut world, job) = world_with(64, json!({}));
    world.save_group(&GroupDraft {
        name: "billing".into(),
        max_concurrent: Some(2),
        ..GroupDraft::default()
    });
    world.handler("expire", |_| Work::succeeds_in(2.0));
    set_backlog(&mut world, job, 10);
    world.advance(2.0);
    assert!(world.cancel_timer(job, "order-3").is_ok());
    world.advance(60.0);
    assert_eq!((world.starts.len(), world.peak_concurrency(job)), (9, 2));
}

#[test]
fn each_listening_executor_takes_one_timer_at_a_time_on_every_route() {
    for route in onbeat_model::Route::ALL {
        let mut world = World::with_executors(2);
        world.handler("expire", |_| Work::succeeds_in(1.0));
        let job = world.job("expire", json!({"route": route, "overlap": "skip"}));
        set_backlog(&mut world, job, 6);
        world.advance(60.0);
        assert_eq!(states(&world.runs(job)), [Succeeded; 6], "{route}");
        assert!(world.peak_concurrency(job) <= 2, "{route}");
    }
}

#[test]
fn a_timer_and_its_jobs_schedule_do_not_count_as_overlapping() {
    let (mut world, job) = world_with(8, json!({"schedule": {"every": 10}, "overlap": "replace"}));
    world.handler("expire", |order| {
        Work::succeeds_in(if order.work_key.is_some() { 15.0 } else { 5.0 })
    });
    world.set_timer(job, "order", 12.0);
    world.advance(29.0);
    assert_eq!(states(&world.runs(job)), [Succeeded; 3]);
}

#[test]
fn a_restore_runs_no_timer_that_had_fallen_due_and_leaves_the_later_ones() {
    let (mut world, job) = world_with(8, json!({}));
    let keys = set_backlog(&mut world, job, 10);
    world.set_timer(job, "later", 500.0);
    world.kill_server();
    world.advance(100.0);
    let hold = world.mark_restored();
    world.start_server();
    world.advance(10.0);
    world.set_timer(job, "set for the past", 0.0);
    world.release(hold, None);
    world.advance(500.0);

    assert_eq!(started(&world, job), ["set for the past", "later"]);
    for key in keys {
        let run = world.timer(job, &key).run.unwrap();
        let run = world.run(run);
        assert!(run.state == Skipped && matches!(run.reason, Some(Reason::Restored { .. })));
    }
}

#[test]
fn a_timer_never_becomes_a_command_line_that_nobody_allowed() {
    let mut world = World::with_executors(1);
    let job = world.job("expire", json!({}));
    world.set_timer(job, "rm -rf", 5.0);
    world.change_jobs(&[job], |spec| {
        spec.task = onbeat_model::Task::Handler("commandJobHandler".into())
    });
    let timer = world.timer_spec("reboot", 5.0);
    assert_eq!(
        world.set_timers(job, vec![timer]),
        Err(onbeat_model::OperationError::Forbidden)
    );
    world.advance(10.0);
    assert_eq!(
        (states(&world.runs(job)), world.starts.len()),
        (vec![Failed], 0)
    );
}

#[test]
fn a_batch_past_the_groups_limit_sets_nothing_and_a_replacement_still_works() {
    let (mut world, job) = world_with(8, json!({}));
    world.engine().limits().pending_timers_per_group = 2;
    world.set_timer(job, "a", 5.0);
    let batch = vec![world.timer_spec("b", 5.0), world.timer_spec("c", 5.0)];
    assert_eq!(
        world.set_timers(job, batch),
        Err(Conflict::TooManyTimers { max: 2 }.into())
    );
    world.set_timer(job, "d", 5.0);
    world.set_timer(job, "a", 6.0);
    world.advance(10.0);
    assert_eq!(started(&world, job), ["d", "a"]);
}
