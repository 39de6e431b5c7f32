//! Runs that go to their executors before their time.

use onbeat_model::RunState::{Cancelled, Failed, Lost, Skipped, Succeeded};
use onbeat_model::{GroupDraft, JobId, RunId};
use onbeat_records::HoldScope;
use onbeat_simulation::memory::World;
use onbeat_simulation::{BILLING, Work, attempt_states, job_draft, seconds, states};
use serde_json::{Value, json};

/// A world with one executor that queues for each of these capacities. All have the handler `job`.
fn with_queues(capacities: &[u32]) -> World {
    let mut world = World::with_executors(0);
    // A server that has just started presumes nothing about executors, so the tests begin later.
    world.advance(120.0);
    world.began = world.now();
    for (index, capacity) in capacities.iter().enumerate() {
        world.add_queueing(&format!("host-{index}"), &["job", "unknown"], *capacity);
    }
    world
}

fn every_ten_seconds(mut settings: Value) -> Value {
    settings["schedule"] = json!({"cron": "*/10 * * * * ?"});
    settings
}

/// Gives a job whose first run is in the first executor's queue, 10 ms before its time.
fn sent_ahead(world: &mut World, settings: Value) -> (JobId, RunId) {
    let job = world.job("job", every_ten_seconds(settings));
    world.advance(9.99);
    assert!(!world.executors[0].queue.is_empty() && world.starts.is_empty());
    (job, world.stored_runs()[0].id)
}

#[test]
fn a_single_run_leaves_late_and_a_burst_only_as_early_as_it_needs() {
    for (jobs, too_early, in_time) in [(1, 9.97, 9.98), (2000, 9.95, 9.98)] {
        let mut world = with_queues(&[9]);
        world.jobs("job", jobs, every_ten_seconds(json!({})));
        world.advance(too_early);
        assert!(world.executors[0].queue.is_empty());
        world.advance(in_time - too_early);
        assert_eq!(
            (world.executors[0].queue.len(), world.starts.len()),
            (jobs, 0)
        );
        world.advance(0.02);
        assert_eq!(world.starts.len(), jobs);
        assert!(world.starts.iter().all(|start| start.at == world.now()));
    }
}

#[test]
fn a_server_that_dies_after_the_send_delays_nothing_and_repeats_nothing() {
    for outage in [0.0, 5.0] {
        let mut world = with_queues(&[9]);
        let (job, run) = sent_ahead(&mut world, json!({}));
        world.crash_server_for(outage);
        world.advance(4.0);
        assert_eq!(world.start_times(job), [10.0]);
        assert_eq!(attempt_states(&world.run(run)), [Succeeded]);
    }
}

#[test]
fn an_order_that_never_left_before_the_crash_is_sent_afterwards() {
    let mut world = with_queues(&[9]);
    let job = world.job("job", every_ten_seconds(json!({})));
    world.advance(9.9);
    world.crash_server_for(0.0);
    world.advance(4.0);
    assert_eq!(world.start_times(job), [10.9]);
}

#[test]
fn an_order_outlasts_its_link_and_goes_with_its_executor() {
    let mut world = with_queues(&[9]);
    let (job, run) = sent_ahead(&mut world, json!({}));
    world.cut_link(0);
    world.executors[0].next_heartbeat = Some(world.now() + seconds(2));
    world.advance(10.0);
    assert_eq!(world.start_times(job), [10.0]);
    assert_eq!(world.run(run).state, Succeeded);

    world.kill_executor(0);
    world.stop_job(job);
    world.advance(60.0);
    assert_eq!(states(&world.runs(job)), [Succeeded, Lost]);
}

#[test]
fn a_stop_withdraws_the_order_and_leaves_no_run() {
    let mut world = with_queues(&[9]);
    let (job, _) = sent_ahead(&mut world, json!({"route": "broadcast", "shards": 3}));
    world.stop_job(job);
    assert!(world.engine().recall_deadline().is_some());
    world.settle();
    assert_eq!(world.engine().recall_deadline(), None);
    world.advance(30.0);
    assert!(world.starts.is_empty() && world.stored_runs().is_empty());
}

#[test]
fn an_edit_reaches_a_run_that_was_sent_ahead() {
    let mut world = with_queues(&[9]);
    let (job, _) = sent_ahead(&mut world, json!({"params": "old"}));
    world.update_job(
        job,
        &job_draft("job", every_ten_seconds(json!({"params": "new"}))),
    );
    world.advance(1.0);
    assert_eq!(world.start_times(job), [10.0]);
    assert_eq!(world.starts[0].order.params, "new");
    assert_eq!(states(&world.runs(job)), [Succeeded]);
}

#[test]
fn a_hold_withdraws_the_order() {
    let mut world = with_queues(&[9]);
    let (job, _) = sent_ahead(&mut world, json!({}));
    world.hold(
        HoldScope::Group(BILLING),
        world.now(),
        Some(world.now() + seconds(5)),
    );
    world.advance(11.0);
    assert_eq!(world.start_times(job), [20.0]);
    assert_eq!(states(&world.runs(job)), [Skipped, Succeeded]);
}

#[test]
fn a_cancel_shows_that_the_run_never_started() {
    let mut world = with_queues(&[9]);
    let (_, run) = sent_ahead(&mut world, json!({}));
    world.cancel_run(run);
    world.advance(1.0);
    let run = world.run(run);
    assert_eq!((run.state, run.started_at), (Cancelled, None));
    assert!(world.starts.is_empty());
}

#[test]
fn an_order_that_cannot_be_withdrawn_runs_and_is_recorded() {
    let mut world = with_queues(&[9]);
    let (job, run) = sent_ahead(&mut world, json!({}));
    world.cut_link(0);
    world.executors[0].next_heartbeat = Some(world.now() + seconds(2));
    world.stop_job(job);
    world.settle();
    assert!(world.engine().recall_deadline() >= Some(world.began + seconds(10)));
    world.advance(5.0);
    assert_eq!(world.engine().recall_deadline(), None);
    assert_eq!(world.start_times(job), [10.0]);
    assert_eq!(world.run(run).state, Succeeded);
}

#[test]
fn an_order_in_a_queue_counts_for_overlap_and_the_cap_but_takes_no_room_before_its_time() {
    let mut world = with_queues(&[1]);
    let (job, _) = sent_ahead(&mut world, json!({"overlap": "skip"}));
    let overlapping = world.trigger(job);
    assert_eq!(world.run(overlapping).state, Skipped);
    let other = world.job("other", json!({"task": {"handler": "job"}}));
    world.trigger(other);
    assert_eq!(world.start_times(other), [9.99]);

    world.save_group(&GroupDraft {
        name: "billing".into(),
        max_concurrent: Some(1),
        ..GroupDraft::default()
    });
    world.settle();
    world.trigger(other);
    world.advance(1.0);
    assert_eq!(world.start_times(other), [9.99, 10.0]);
    assert_eq!(world.start_times(job), [10.0]);
}

#[test]
fn a_run_behind_another_is_judged_at_its_time() {
    let mut world = with_queues(&[9]);
    world.handler("job", |_| Work::succeeds_in(15.0));
    let job = world.job("job", every_ten_seconds(json!({"overlap": "skip"})));
    world.advance(19.999);
    assert!(world.executors[0].queue.is_empty());
    world.advance(11.0);
    assert_eq!(world.start_times(job), [10.0, 30.0]);
}

#[test]
fn a_refusal_ahead_of_time_fails_the_run_only_at_its_time() {
    let mut world = with_queues(&[9]);
    let job = world.job("unknown", every_ten_seconds(json!({})));
    world.advance(11.0);
    let runs = world.runs(job);
    assert_eq!(states(&runs), [Failed]);
    assert_eq!(runs[0].ended_at, Some(world.began + seconds(10)));
}

#[test]
fn a_burst_is_spread_over_the_room_that_there_is() {
    let mut world = with_queues(&[1, 2]);
    world.handler("job", |_| Work::succeeds_in(5.0));
    world.jobs("job", 3, every_ten_seconds(json!({"route": "first"})));
    world.advance(10.0);
    assert_eq!(world.starts.len(), 3);
}

#[test]
fn an_order_that_finds_no_room_goes_to_an_executor_that_has_some() {
    let mut world = with_queues(&[1, 1]);
    world.handler("job", |_| Work::succeeds_in(5.0));
    let (job, run) = sent_ahead(&mut world, json!({"route": "first"}));
    let other = world.job(
        "other",
        json!({"task": {"handler": "job"}, "route": "first"}),
    );
    world.trigger(other);
    world.advance(6.0);
    assert_eq!(
        (world.placements(job), world.start_times(job)),
        (vec![1], vec![10.02])
    );
    assert_eq!(attempt_states(&world.run(run)), [Succeeded]);
}

#[test]
fn an_order_waits_only_briefly_in_a_full_executor_and_its_timeout_counts_from_its_start() {
    let mut world = with_queues(&[1]);
    world.handler("job", |_| Work::succeeds_in(0.9));
    let jobs = world.jobs("job", 4, every_ten_seconds(json!({"timeout": 1})));
    world.advance(11.1);
    assert!(world.executors[0].queue.is_empty());
    world.advance(5.0);
    for (job, started) in jobs.into_iter().zip([10.0, 10.9, 11.8, 12.7]) {
        let run = world.runs(job).remove(0);
        assert_eq!(
            (run.state, world.start_times(job)),
            (Succeeded, vec![started])
        );
        assert_eq!(run.started_at, Some(world.starts_of(job)[0].at));
    }
}

#[test]
fn results_that_wait_for_the_database_take_no_room() {
    let mut world = with_queues(&[1]);
    world.jobs("job", 5, every_ten_seconds(json!({})));
    world.advance(9.9);
    world.database_stalls = true;
    world.advance(0.1);
    assert_eq!(world.starts.len(), 5);
}

#[test]
fn quick_handlers_are_kept_supplied_beyond_the_capacity_and_slow_ones_are_not() {
    for (takes, has_queued) in [(0.01, true), (0.3, false)] {
        let mut world = with_queues(&[2]);
        world.handler("job", move |_| Work::succeeds_in(takes));
        for job in world.jobs("job", 40, json!({})) {
            world.trigger(job);
        }
        world.advance(takes * 3.0);
        assert_eq!(!world.executors[0].queue.is_empty(), has_queued);
        world.advance(takes * 17.0);
        assert_eq!(states(&world.stored_runs()), [Succeeded; 40]);
    }
}

#[test]
fn a_run_that_waits_in_a_full_executor_ends_with_its_job_and_waits_out_a_hold() {
    let mut world = with_queues(&[1]);
    world.handler("job", |_| Work::succeeds_in(0.5));
    let jobs = world.jobs("job", 3, every_ten_seconds(json!({})));
    world.advance(10.1);
    world.delete_job(jobs[1]);
    world.hold(
        HoldScope::Job(jobs[2]),
        world.now(),
        Some(world.began + seconds(15)),
    );
    world.advance(6.0);
    assert_eq!(states(&world.runs(jobs[1])), [Cancelled]);
    let start_times = jobs.iter().map(|job| world.start_times(*job));
    assert_eq!(
        Vec::from_iter(start_times),
        [vec![10.0], vec![], vec![15.0]]
    );
}

#[test]
fn a_start_that_the_server_learns_of_later_keeps_its_time_and_its_whole_timeout() {
    for is_server_down in [true, false] {
        let mut world = with_queues(&[1]);
        let mut lengths = [2.0, 3.5].into_iter();
        world.handler("job", move |_| Work::succeeds_in(lengths.next().unwrap()));
        let jobs = world.jobs("job", 2, every_ten_seconds(json!({"timeout": 4})));
        world.advance(10.2);
        if is_server_down {
            world.crash_server_for(2.0);
        } else {
            world.cut_link(0);
            world.executors[0].next_heartbeat = Some(world.now() + seconds(3));
        }
        world.advance(6.0);
        let run = world.runs(jobs[1]).remove(0);
        assert_eq!(
            (run.state, run.started_at),
            (Succeeded, Some(world.began + seconds(12)))
        );
    }
}

#[test]
fn a_waiting_order_moves_soon_after_another_executor_gets_room() {
    let mut world = with_queues(&[1, 1]);
    let mut lengths = [5.0, 0.7, 5.0].into_iter();
    world.handler("job", move |_| Work::succeeds_in(lengths.next().unwrap()));
    let jobs = world.jobs("job", 3, every_ten_seconds(json!({"route": "first"})));
    world.advance(11.0);
    assert_eq!(world.placements(jobs[2]), [1]);
    assert!(world.start_times(jobs[2])[0] <= 10.72);
}
