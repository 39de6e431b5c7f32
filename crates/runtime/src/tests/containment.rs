//! A job that makes the engine panic, rows that the database refuses, and history after a wrong clock.

use std::net::Ipv4Addr;

use chrono::TimeDelta;
use onbeat_model::{
    AlarmFilter, AttemptId, Conflict, GroupDraft, RunState, SetAsideCause, Trouble,
};
use onbeat_operations::ServerTokens;
use onbeat_records::Report;
use onbeat_rig::eventually;
use onbeat_simulation::{BILLING, job_draft};
use onbeat_store::{Database, StoreError, groups};
use serde_json::json;

use super::world::{Admin, Server, World};
use crate::clock_trust::ClockTrust;
use crate::{Service, Settings};

#[tokio::test]
async fn a_job_that_makes_the_engine_panic_is_set_aside_until_it_is_edited() {
    const TOKEN: &str = "an-api-token-for-tests";
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings {
        database: Database::Folder(folder.path().to_owned()),
        tokens: ServerTokens {
            api: Some(TOKEN.into()),
            executor: None,
        },
        ..Settings::default()
    };
    let service = Service::start(settings).await.unwrap();
    let operations = &service.operations;
    let admin = operations
        .auth
        .accept_token(TOKEN, Ipv4Addr::LOCALHOST.into());
    let admin = &admin.await.unwrap();
    let billing = GroupDraft {
        name: "billing".into(),
        ..GroupDraft::default()
    };
    operations.groups.create(admin, &billing).await.unwrap();
    let create = async |name| {
        let draft = job_draft(name, json!({}));
        operations.jobs.create(admin, &draft).await.unwrap().id
    };
    let trigger = async |job| {
        operations
            .runs
            .trigger(admin, job, &Default::default())
            .await
    };
    let open = AlarmFilter {
        open: Some(true),
        ..AlarmFilter::default()
    };
    let open_alarms = async || operations.alarms.list(admin, &open).await.unwrap().items;
    let bad = create("bad").await;
    let good = create("good").await;

    let attempt = AttemptId(trigger(bad).await.unwrap().id.0);
    let report = Report::new(attempt, RunState::Succeeded, String::new());
    let panics = |_| panic!("a fault while the engine works on the job");
    service
        .engine
        .send(move |engine| _ = engine.report(vec![report], panics));
    let alarm = eventually("the alarm", async || open_alarms().await.pop());
    let alarm = alarm.await.unwrap();
    let cause = SetAsideCause::InternalError;
    assert_eq!(alarm.job, Some(bad));
    assert_eq!(alarm.trouble, Trouble::SetAside { cause, revision: 1 });
    let resumed = eventually("the next engine", async || trigger(good).await.ok());
    resumed.await.unwrap();
    assert_eq!(trigger(bad).await, Err(Conflict::JobSetAside.into()));

    let edited = job_draft("bad", json!({"params": "mended"}));
    operations.jobs.update(admin, bad, &edited).await.unwrap();
    assert_eq!(open_alarms().await, []);
    assert_eq!(trigger(bad).await.unwrap().params, "mended");
}

#[test]
fn a_refused_batch_names_the_jobs_whose_rows_are_refused() {
    let mut world = World::with_executors(1);
    let jobs: Vec<_> = (0..9)
        .map(|index| world.job(&format!("job-{index}"), json!({})))
        .collect();
    let mut trigger = |jobs: &[_]| {
        for job in jobs {
            world
                .engine()
                .trigger(*job, Default::default(), None)
                .unwrap();
        }
        let batch = world.engine().take_batch();
        world.engine().batch_committed();
        batch
    };
    let stored = trigger(&[jobs[2], jobs[7]]);
    let mut repeating = trigger(&jobs);
    repeating.new_runs.extend(stored.new_runs.clone());

    world.block_on(world.store().commit_batch(&stored)).unwrap();
    let refusal = world.block_on(world.store().commit_batch(&repeating));
    let Err(StoreError::Refused { jobs: refused, .. }) = refusal else {
        panic!("{refusal:?}");
    };
    assert_eq!(refused, [jobs[2], jobs[7]]);
}

#[test]
fn an_executor_whose_row_is_larger_than_a_packet_holds_up_no_run() {
    let mut world = World::with_executors(0);
    world.add_linked("plain", &["job"], 1);
    let job = world.job("job", json!({}));
    world.add_linked("huge", &[&"x".repeat(17 << 20)], 1);
    let run = world.trigger(job);
    assert_eq!(world.run(run).state, RunState::Succeeded);
    let stored = groups::executors(world.store().readers(), None);
    assert_eq!(world.block_on(stored).unwrap()[0].0, BILLING);
}

#[test]
fn nothing_is_pruned_at_once_after_a_gap_in_the_history() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({}));
    world.trigger(job);
    let allows_after = |world: &World, days| {
        let now = world.began + TimeDelta::days(days);
        world.block_on(ClockTrust::from_now().allows_pruning(world.store(), now))
    };
    assert!(allows_after(&world, 0));
    assert!(!allows_after(&world, 365));

    world.kill_server();
    world.jump_to(world.began + TimeDelta::days(365));
    world.start_server();
    world.trigger(job);
    assert!(!allows_after(&world, 365));
}
