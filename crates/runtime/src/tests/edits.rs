//! Edits of jobs that the operations refuse, or that the engine does not confirm.

use onbeat_model::RunState::{Cancelled, Succeeded};
use onbeat_model::xxl::{GroupRow, Import, JobFields, JobRow};
use onbeat_model::{Conflict, InputError, JobId, OperationError, Subject};
use onbeat_simulation::{job_draft, seconds, states};
use onbeat_store::jobs;
use serde_json::json;

use super::world::{Admin, Server, World, as_admin};

#[test]
fn a_setting_that_cannot_work_is_refused_with_its_field_and_stores_nothing() {
    let mut world = World::with_executors(0);
    world.job("Taken", json!({}));
    let unknown = |subject, name: &str| InputError::Unknown {
        subject,
        name: name.into(),
    };
    for (settings, field, error) in [
        (json!({"name": " taken "}), "name", InputError::Taken),
        (
            json!({"group": "sales"}),
            "group",
            unknown(Subject::Group, "sales"),
        ),
        (
            json!({"shards": 6}),
            "shards",
            InputError::needs("route: broadcast"),
        ),
        (
            json!({"route": "broadcast", "shard_params": "0=a"}),
            "shard_params",
            InputError::needs("shards"),
        ),
        (
            json!({"route": "broadcast", "shards": 2, "shard_params": "2=c"}),
            "shard_params",
            InputError::BadShardParams,
        ),
        (
            json!({"schedule": {"every": 5, "start": "2027-03-01", "end": "2027-02-01"}}),
            "schedule.end",
            InputError::EndBeforeStart,
        ),
        (
            json!({"schedule": {"every": 5, "calendar": "lunar"}}),
            "schedule.calendar",
            unknown(Subject::Calendar, "lunar"),
        ),
        (
            json!({"schedule": {"cron": "0 0 0 30 2 ?"}}),
            "schedule",
            InputError::NeverFires,
        ),
        (
            json!({"schedule": {"at": "2026-01-01"}}),
            "schedule",
            InputError::NeverFires,
        ),
        (
            json!({"after": ["taken", "sales/collect"]}),
            "after[1]",
            unknown(Subject::Job, "sales/collect"),
        ),
        (
            json!({"after": ["New"]}),
            "after",
            InputError::Cycle {
                path: vec!["billing/new".into(); 2],
            },
        ),
        (
            json!({"retry_delay": 60, "retry_max_delay": 30}),
            "retry_max_delay",
            InputError::out_of_range("1m", "365d"),
        ),
        (
            json!({"task": {"handler": "commandJobHandler"}, "params": "echo ${parent.message}"}),
            "params",
            InputError::ParentInCommand,
        ),
        (
            json!({"alarm": {"email": ["ops"]}}),
            "alarm.email",
            InputError::BadMailAddress { text: "ops".into() },
        ),
        (
            json!({"alarm": {"channels": ["ops"]}}),
            "alarm.channels",
            InputError::Unknown {
                subject: Subject::Channel,
                name: "ops".into(),
            },
        ),
    ] {
        assert_eq!(
            as_admin!(world.jobs.create(&job_draft("new", settings))),
            Err(error.at(field).into())
        );
    }
    assert_eq!(
        as_admin!(world.jobs.list(&Default::default()))
            .unwrap()
            .items
            .len(),
        1
    );
}

#[test]
fn of_two_who_edit_one_revision_the_second_overwrites_nothing() {
    let mut world = World::with_executors(0);
    let job = world.job("job", json!({}));
    let read = as_admin!(world.jobs.get(job)).unwrap().revision;
    let edit = move |owner: &str| job_draft("job", json!({"owner": owner, "if_revision": read}));
    as_admin!(world.jobs.update(job, &edit("first"))).unwrap();
    assert_eq!(
        as_admin!(world.jobs.update(job, &edit("second"))),
        Err(Conflict::Edited.into())
    );
    assert_eq!(as_admin!(world.jobs.get(job)).unwrap().spec.owner, "first");
}

#[test]
fn a_deleted_job_is_not_found_and_its_name_is_free_but_its_runs_keep_that_name() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({}));
    let run = world.trigger(job);
    as_admin!(world.jobs.update(job, &job_draft("renamed", json!({})))).unwrap();
    as_admin!(world.jobs.delete(job, Default::default())).unwrap();
    world.crash_server_for(1.0);

    assert_eq!(world.run(run).job_name, "renamed");
    assert_eq!(
        as_admin!(world.jobs.get(job)),
        Err(OperationError::NotFound(Subject::Job))
    );
    assert_ne!(world.job("renamed", json!({})), job);
}

#[test]
fn edits_that_no_engine_confirms_are_reported_as_unavailable_and_hold_after_a_restart() {
    let mut world = World::with_executors(1);
    let job = world.job("tick", json!({"schedule": {"every": 10}}));
    world.advance(12.0);

    let draft = job_draft("tick", json!({"schedule": {"every": 3}}));
    let updating = world.spawn(move |operations, caller| async move {
        operations.jobs.update(&caller, job, &draft).await
    });
    assert_eq!(
        world.serve_without_engine(updating),
        Err(OperationError::Unavailable)
    );
    world.jump_to(world.began + seconds(19));
    let deleting = world.spawn(move |operations, caller| async move {
        operations
            .jobs
            .delete(&caller, job, Default::default())
            .await
    });
    assert_eq!(
        world.serve_without_engine(deleting),
        Err(OperationError::Unavailable)
    );
    world.crash_server_for(1.0);

    let runs = world.runs(job);
    let times: Vec<_> = runs
        .iter()
        .map(|run| (run.scheduled_at - world.began).num_seconds())
        .collect();
    assert_eq!(times, [10, 15, 18]);
    assert_eq!(states(&runs), [Succeeded, Cancelled, Cancelled]);
}

#[test]
fn a_job_that_is_deleted_and_imported_again_arrives_stopped() {
    let mut world = World::with_executors(1);
    let job = JobId(7);
    let fields = JobFields {
        handler: "tick".into(),
        schedule_conf: "0/10 * * * * ?".into(),
        ..JobFields::default()
    };
    let import = Import {
        zone: "UTC".into(),
        token: Some("a token of their own".into()),
        groups: vec![GroupRow {
            id: 1,
            app_name: "billing".into(),
            ..GroupRow::default()
        }],
        jobs: vec![JobRow {
            id: job.0.into(),
            group_id: 1,
            fields,
            ..JobRow::default()
        }],
        ..Import::default()
    };
    let again = import.clone();
    as_admin!(world.imports.run(import)).unwrap();
    as_admin!(world.jobs.start(job)).unwrap();
    world.advance(15.0);

    let deleting = world.spawn(move |operations, caller| async move {
        operations
            .jobs
            .delete(&caller, job, Default::default())
            .await
    });
    world.serve_without_engine(deleting).unwrap_err();
    world.jump_to(world.began + seconds(25));
    let importing = world.spawn(move |operations, caller| async move {
        operations.imports.run(&caller, again).await
    });
    world.crash_during(importing);
    world.start_server();
    world.advance(20.0);
    assert!(!as_admin!(world.jobs.get(job)).unwrap().spec.enabled);
    assert_eq!(world.start_times(job), [10.0]);
}

#[test]
fn a_job_keeps_no_revisions_that_its_cursor_has_passed() {
    let mut world = World::with_executors(1);
    let job = world.job("tick", json!({"schedule": {"every": 10}}));
    world.advance(12.0);
    for period in 2..8 {
        as_admin!(world.jobs.update(
            job,
            &job_draft("tick", json!({"schedule": {"every": period}}))
        ))
        .unwrap();
    }
    let stored = world
        .block_on(jobs::get(world.store().readers(), job))
        .unwrap()
        .unwrap();
    assert_eq!(
        stored
            .earlier_schedules
            .iter()
            .map(|former| former.revision)
            .collect::<Vec<_>>(),
        [stored.revision - 1]
    );
}
