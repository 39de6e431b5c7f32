//! What raises an alarm, and what ends it.

use onbeat_channels::Tone;
use onbeat_model::RunState::{Failed, Skipped, Succeeded};
use onbeat_model::{Action, AuditFilter, Conflict};
use onbeat_simulation::{Work, states};
use onbeat_store::logs::Lines;
use serde_json::json;

use super::world::{
    Admin, Server, World, as_admin, job_with_alarm, open_alarms, run_notifier, titles,
};

#[test]
fn a_hundred_failures_make_one_alarm_counted_reminders_and_one_recovery_across_a_restart() {
    let mut world = World::with_executors(1);
    let settings = json!({
        "schedule": {"every": 2},
        "owner": "dana",
        "description": "Bills",
        "alarm": {"remind_every": 60},
    });
    let (_, fails) = job_with_alarm(&mut world, "bill", settings);
    let mut sent = run_notifier(&mut world, 91);
    world.crash_server_for(0.0);
    sent.extend(run_notifier(&mut world, 110));
    fails.set(false);
    sent.extend(run_notifier(&mut world, 80));

    let reminder = "Reminder · Failed: billing/bill";
    assert_eq!(
        titles(&sent),
        [
            "Failed: billing/bill",
            reminder,
            reminder,
            reminder,
            "Recovered: billing/bill"
        ]
    );
    assert_eq!(
        sent.iter()
            .map(|notification| notification.at)
            .collect::<Vec<_>>(),
        [4.0, 66.0, 128.0, 190.0, 204.0]
    );
    let counts: Vec<_> = sent
        .iter()
        .map(|notification| notification.fact("Runs affected").unwrap())
        .collect();
    assert_eq!(counts, ["2", "33", "64", "95", "100"]);
    let facts = ["Description", "Owner", "Cause"].map(|label| sent[0].fact(label).unwrap());
    assert_eq!(facts, ["Bills", "dana", "connection refused"]);
}

#[test]
fn a_java_handlers_alarm_gives_the_root_cause_and_no_frames_of_reflection() {
    let frames = "\tat java.base/java.lang.reflect.Method.invoke(Method.java:569)\n".repeat(20);
    let trace = format!(
        "java.lang.reflect.InvocationTargetException\n{frames}\
         Caused by: java.lang.IllegalStateException: 余额不足\n\tat shop.Books.close(Books.java:7)\n{frames}"
    );
    let mut world = World::with_executors(1);
    let (job, _) = job_with_alarm(&mut world, "bill", json!({}));
    let message = trace.clone();
    world.handler("bill", move |_| Work::fails_in(1.0).saying(&message));
    let run = world.trigger(job);
    super::logs::append(&world, 1, run, vec![Lines::new(1, trace)]);

    let sent = run_notifier(&mut world, 15);

    assert_eq!(
        sent[0].fact("Cause").unwrap(),
        "java.lang.IllegalStateException: 余额不足\nat shop.Books.close(Books.java:7)"
    );
    let (_, log) = sent[0].message.log.as_ref().unwrap();
    assert!(log.ends_with("余额不足") && !log.contains("\tat "), "{log}");
}

#[test]
fn a_success_on_a_retry_raises_nothing_and_exhaustion_raises_one() {
    let mut world = World::with_executors(1);
    let (job, fails) = job_with_alarm(&mut world, "bill", json!({"retries": 3, "retry_delay": 10}));
    world.trigger(job);
    assert!(run_notifier(&mut world, 15).is_empty());
    fails.set(false);
    assert!(run_notifier(&mut world, 30).is_empty());

    fails.set(true);
    let run = world.trigger(job);
    let sent = run_notifier(&mut world, 60);
    assert_eq!(titles(&sent), ["Failed: billing/bill"]);
    assert_eq!(
        sent[0].message.link.as_ref().unwrap().url,
        format!("/runs/{run}")
    );
}

#[test]
fn a_timeout_a_loss_and_a_miss_raise_alarms_but_a_skip_and_a_cancel_do_not() {
    let mut world = World::with_executors(1);
    // An attempt from the very instant of a start would get the grace that follows an outage.
    world.advance(1.0);
    let alarm = json!({"email": ["ops@example.com"]});
    for name in ["stuck", "lost", "busy"] {
        world.handler(name, |_| Work::succeeds_in(3600.0));
    }
    let stuck = world.job("stuck", json!({"timeout": 5, "alarm": alarm}));
    let busy = world.job("busy", json!({"overlap": "skip", "alarm": alarm}));
    let run = world.trigger(busy);
    world.trigger(busy);
    world.trigger(stuck);
    as_admin!(world.runs.cancel(run)).unwrap();
    assert_eq!(
        titles(&run_notifier(&mut world, 15)),
        ["Timed out: billing/stuck"]
    );

    world.job(
        "daily",
        json!({"schedule": {"cron": "0 1 0 * * ?"}, "alarm": alarm}),
    );
    world.database_stalls = true;
    world.advance(150.0);
    world.database_stalls = false;
    assert_eq!(
        titles(&run_notifier(&mut world, 10)),
        ["Missed: billing/daily"]
    );

    world.add_executor();
    let lost = world.job("lost", json!({"route": "first", "alarm": alarm}));
    world.trigger(lost);
    world.kill_executor(0);
    world.advance(200.0);
    assert_eq!(
        titles(&run_notifier(&mut world, 10)),
        ["Lost: billing/lost"]
    );
}

#[test]
fn a_slow_run_raises_an_alarm_and_is_not_killed() {
    let mut world = World::with_executors(1);
    let (job, _) = job_with_alarm(
        &mut world,
        "report",
        json!({"alarm": {"expected_duration": 20}}),
    );
    world.handler("report", |_| Work::succeeds_in(40.0));
    let run = world.trigger(job);
    let sent = run_notifier(&mut world, 50);
    assert_eq!(
        titles(&sent),
        ["Slow: billing/report", "No longer running: billing/report"]
    );
    assert_eq!(sent[0].at, 22.0);
    assert_eq!(sent[1].at, 42.0);
    assert_eq!(world.run(run).state, Succeeded);
}

#[test]
fn a_run_that_ended_while_the_server_was_down_is_not_called_slow() {
    let mut world = World::with_executors(1);
    let (job, _) = job_with_alarm(
        &mut world,
        "report",
        json!({"alarm": {"expected_duration": 20}}),
    );
    world.handler("report", |_| Work::succeeds_in(10.0));
    world.trigger(job);
    world.advance(1.0);
    world.executors[0].sends_results = false;
    world.crash_server_for(60.0);
    assert!(run_notifier(&mut world, 20).is_empty());
    world.executors[0].sends_results = true;
    assert!(run_notifier(&mut world, 10).is_empty());
}

#[test]
fn the_deadline_for_a_success_counts_from_the_last_one_across_restarts_and_only_while_started() {
    let mut world = World::with_executors(1);
    let (job, fails) = job_with_alarm(
        &mut world,
        "sync",
        json!({"alarm": {"success_within": 100}}),
    );
    fails.set(false);
    world.advance(50.0);
    world.trigger(job);
    world.crash_server_for(80.0);
    let sent = run_notifier(&mut world, 30);
    assert_eq!(titles(&sent), ["No success: billing/sync"]);
    assert_eq!(sent[0].at, 152.0);
    let id = open_alarms(&mut world)[0].id;
    assert_eq!(
        as_admin!(world.alarms.dismiss(id)),
        Err(Conflict::StillTrue.into())
    );

    world.trigger(job);
    assert_eq!(
        titles(&run_notifier(&mut world, 10)),
        ["Recovered: billing/sync"]
    );
    as_admin!(world.jobs.stop(job)).unwrap();
    world.advance(500.0);
    as_admin!(world.jobs.start(job)).unwrap();
    assert!(run_notifier(&mut world, 90).is_empty());
}

#[test]
fn a_group_without_an_executor_raises_an_alarm_after_a_minute_and_not_for_a_restart() {
    let mut world = World::with_executors(0);
    world.add_linked("one", &["bill"], 1);
    job_with_alarm(&mut world, "bill", json!({}));
    world.kill_executor(0);
    let mut sent = run_notifier(&mut world, 20);
    world.add_linked("two", &["bill"], 1);
    sent.extend(run_notifier(&mut world, 60));
    assert!(sent.is_empty());

    world.kill_executor(1);
    let sent = run_notifier(&mut world, 70);
    assert_eq!(titles(&sent), ["No executor: billing"]);
    assert_eq!(sent[0].at, 142.0);
    assert_eq!(sent[0].message.items[0].text, "billing/bill");
    world.crash_server_for(5.0);
    assert!(run_notifier(&mut world, 70).is_empty());
    world.add_linked("three", &["bill"], 1);
    assert_eq!(titles(&run_notifier(&mut world, 5)), ["Recovered: billing"]);
}

#[test]
fn a_job_is_paused_after_exactly_its_number_of_failures_even_if_the_server_dies_then() {
    let mut world = World::with_executors(1);
    let (job, _) = job_with_alarm(
        &mut world,
        "bill",
        json!({"schedule": {"every": 10}, "alarm": {"pause_after": 3}}),
    );
    assert_eq!(
        titles(&run_notifier(&mut world, 25)),
        ["Failed: billing/bill"]
    );
    world.advance(6.0);
    world.crash_server_for(0.0);
    world.advance(10.0);
    assert_eq!(
        titles(&run_notifier(&mut world, 30)),
        ["Failed and paused: billing/bill"]
    );
    assert_eq!(states(&world.runs(job)), [Failed, Failed, Failed, Skipped]);
    assert!(!as_admin!(world.jobs.get(job)).unwrap().spec.enabled);
    assert_eq!(
        as_admin!(world.audit.list(&AuditFilter::default()))
            .unwrap()
            .items[0]
            .action,
        Action::PauseJob
    );

    as_admin!(world.jobs.start(job)).unwrap();
    assert_eq!(
        titles(&run_notifier(&mut world, 60)),
        ["Failed and paused: billing/bill"]
    );
    assert_eq!(world.starts.len(), 6);
}

#[test]
fn a_job_that_fails_every_other_time_is_reported_three_times_and_then_only_when_it_has_settled() {
    let mut world = World::with_executors(1);
    let (_, fails) = job_with_alarm(&mut world, "bill", json!({"schedule": {"every": 10}}));
    let mut sent = run_notifier(&mut world, 5);
    for round in 0..20 {
        fails.set(round % 2 == 0);
        sent.extend(run_notifier(&mut world, 10));
    }
    let failed = "Failed: billing/bill";
    let recovered = "Recovered: billing/bill";
    assert_eq!(
        titles(&sent),
        [failed, recovered, failed, recovered, failed]
    );
    world.advance(580.0);
    let sent = run_notifier(&mut world, 30);
    assert_eq!(titles(&sent), [recovered]);
    assert_eq!(sent[0].at, 802.0);
}

#[test]
fn stopping_deleting_or_dismissing_ends_an_alarm_and_says_so() {
    let mut world = World::with_executors(1);
    let (job, _) = job_with_alarm(&mut world, "bill", json!({"schedule": {"every": 1}}));
    world.handler("bill", |_| Work::fails_in(3.0));
    run_notifier(&mut world, 10);
    as_admin!(world.jobs.stop(job)).unwrap();
    let sent = run_notifier(&mut world, 40);
    assert_eq!(titles(&sent), ["Closed: billing/bill"]);
    assert_eq!(sent[0].message.tone, Tone::Notice);

    world.trigger(job);
    run_notifier(&mut world, 10);
    world.advance(7200.0);
    assert!(
        run_notifier(&mut world, 5).is_empty(),
        "a stopped job gets no reminders"
    );
    let id = open_alarms(&mut world)[0].id;
    as_admin!(world.alarms.dismiss(id)).unwrap();
    assert_eq!(
        titles(&run_notifier(&mut world, 5)),
        ["Dismissed: billing/bill"]
    );

    world.trigger(job);
    run_notifier(&mut world, 10);
    let deleting = world.spawn(move |operations, caller| async move {
        operations
            .jobs
            .delete(&caller, job, Default::default())
            .await
    });
    world.crash_during(deleting);
    world.start_server();
    assert_eq!(
        titles(&run_notifier(&mut world, 5)),
        ["Closed: billing/bill"]
    );
    assert_eq!(open_alarms(&mut world), []);
}
