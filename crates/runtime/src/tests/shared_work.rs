//! Requests that come at the same time, and share reads and commits.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use futures_util::future::join_all;
use onbeat_model::{
    Action, ApplyOptions, AuditFilter, Definitions, InputError, Job, JobDraft, JobFilter, JobId,
    OperationError, TriggerRequest,
};
use onbeat_simulation::job_draft;
use onbeat_store::edits;
use serde_json::json;

use super::world::{Admin, Server, World, as_admin};

/// Creates or replaces the jobs, each by a request of its own.
fn save_together(
    world: &mut World,
    drafts: Vec<(Option<JobId>, JobDraft)>,
) -> Vec<Result<Job, OperationError>> {
    let saving = world.spawn(|operations, caller| async move {
        let save = async |(id, draft): (Option<JobId>, JobDraft)| match id {
            Some(id) => operations.jobs.update(&caller, id, &draft).await,
            None => operations.jobs.create(&caller, &draft).await,
        };
        join_all(drafts.into_iter().map(save)).await
    });
    world.serve(saving)
}

fn last_edit(world: &World) -> i64 {
    world
        .block_on(edits::version(world.store().readers()))
        .unwrap()
}

fn stored_jobs(world: &mut World) -> Vec<Job> {
    as_admin!(world.jobs.list(&JobFilter::default()))
        .unwrap()
        .items
}

fn audited(world: &mut World, action: Action) -> BTreeSet<(Option<JobId>, String)> {
    let filter = AuditFilter {
        action: Some(action),
        ..AuditFilter::default()
    };
    let events = as_admin!(world.audit.list(&filter)).unwrap().items;
    events
        .into_iter()
        .map(|event| (event.job, event.subject))
        .collect()
}

#[test]
fn jobs_that_are_created_together_share_a_commit_and_each_is_audited_and_scheduled() {
    let mut world = World::with_executors(1);
    let before = last_edit(&world);
    let draft = |number| {
        (
            None,
            job_draft(&format!("Job {number}"), json!({"schedule": {"every": 10}})),
        )
    };
    let created = save_together(&mut world, (0..20).map(draft).collect());
    let created = Vec::from_iter(created.into_iter().map(Result::unwrap));

    assert_eq!(last_edit(&world), before + 1);
    assert_eq!(created, stored_jobs(&mut world));
    assert!(created.iter().all(|job| job.next_at.is_some()));
    let entries = created.iter().map(|job| (Some(job.id), job.spec.path()));
    assert_eq!(audited(&mut world, Action::CreateJob), entries.collect());
    world.advance(10.5);
    assert_eq!(world.starts.len(), 20);
}

#[test]
fn a_refused_creation_leaves_nothing_and_spares_those_beside_it() {
    let mut world = World::with_executors(1);
    world.job("old", json!({}));
    let never = json!({"schedule": {"cron": "0 0 0 1 1 ? 2020"}});
    let drafts = [
        ("new", json!({})),
        ("NEW", json!({})),
        ("OLD", json!({})),
        ("late", never),
        ("late", json!({})),
    ];
    let drafts = drafts.map(|(name, settings)| (None, job_draft(name, settings)));
    let errors = save_together(&mut world, drafts.into())
        .into_iter()
        .map(Result::err);

    let taken = || Some(InputError::Taken.at("name").into());
    let never = Some(InputError::NeverFires.at("schedule").into());
    assert_eq!(
        Vec::from_iter(errors),
        [None, taken(), taken(), never, None]
    );
    let names = stored_jobs(&mut world).into_iter().map(|job| job.spec.name);
    assert_eq!(Vec::from_iter(names), ["old", "new", "late"]);
}

#[test]
fn an_edit_that_is_refused_after_it_has_written_is_taken_back_alone() {
    let mut world = World::with_executors(1);
    let never = json!({"schedule": {"cron": "0 0 0 1 1 ? 2020", "spread": 60}});
    let spread = json!({"schedule": {"every": 600, "spread": 60}});
    let drafts = [
        ("first", spread.clone()),
        ("refused", never),
        ("last", spread),
    ];
    let drafts = drafts.map(|(name, settings)| (None, job_draft(name, settings)));
    let errors = save_together(&mut world, drafts.into())
        .into_iter()
        .map(Result::err);

    let never = Some(InputError::NeverFires.at("schedule").into());
    assert_eq!(Vec::from_iter(errors), [None, never, None]);
    let names = stored_jobs(&mut world).into_iter().map(|job| job.spec.name);
    assert_eq!(Vec::from_iter(names), ["first", "last"]);
    assert_eq!(audited(&mut world, Action::CreateJob).len(), 2);
}

#[test]
fn each_creation_is_checked_and_audited_in_the_name_of_its_own_caller() {
    let mut world = World::with_executors(1);
    let creating = world.spawn(|operations, admin| async move {
        let user = json!({"name": "ann", "password": "a long password", "admin": true});
        let user = serde_json::from_value(user).unwrap();
        let user = operations.users.create(&admin, &user).await.unwrap();
        let mut requests = vec![(admin.clone(), job_draft("first", json!({})))];
        for scope in ["viewer", "editor"] {
            let draft = serde_json::from_value(json!({"name": scope, "scope": scope})).unwrap();
            let token = operations
                .tokens
                .create(&admin, user.id, &draft)
                .await
                .unwrap()
                .token;
            let caller = operations
                .auth
                .accept_token(&token, Ipv4Addr::LOCALHOST.into());
            requests.push((caller.await.unwrap(), job_draft(scope, json!({}))));
        }
        join_all(
            requests
                .iter()
                .map(|(caller, draft)| operations.jobs.create(caller, draft)),
        )
        .await
    });
    let errors = world.serve(creating).into_iter().map(Result::err);
    assert_eq!(
        Vec::from_iter(errors),
        [None, Some(OperationError::Forbidden), None]
    );

    let filter = AuditFilter {
        action: Some(Action::CreateJob),
        ..AuditFilter::default()
    };
    let events = as_admin!(world.audit.list(&filter)).unwrap().items;
    let entries = events
        .iter()
        .map(|event| (event.actor.as_str(), event.subject.as_str()));
    assert_eq!(
        Vec::from_iter(entries),
        [
            ("ann (editor)", "billing/editor"),
            ("API token", "billing/first")
        ]
    );
}

#[test]
fn of_edits_that_expect_the_same_revision_one_is_made() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({}));
    let draft = |retries| {
        (
            Some(job),
            job_draft("job", json!({"retries": retries, "if_revision": 1})),
        )
    };
    let saved = save_together(&mut world, (1..=5).map(draft).collect());
    let made = Vec::from_iter(saved.into_iter().flatten());
    assert_eq!(made, stored_jobs(&mut world));
}

#[test]
fn triggers_that_come_together_get_one_run_for_each_job_and_key() {
    let mut world = World::with_executors(1);
    let [first, second] = ["first", "second"].map(|name| world.job(name, json!({})));
    let wanted = [
        (first, "a"),
        (first, "b"),
        (second, "a"),
        (first, "a"),
        (second, "b"),
    ];
    let trigger_all = |world: &mut World| {
        let triggering = world.spawn(move |operations, caller| async move {
            let trigger = async |(job, key): (JobId, &str)| {
                let request = TriggerRequest {
                    idempotency_key: Some(key.to_owned()),
                    ..TriggerRequest::default()
                };
                let run = operations
                    .runs
                    .trigger(&caller, job, &request)
                    .await
                    .unwrap();
                assert_eq!(run.job, job);
                run.id
            };
            join_all(wanted.map(trigger)).await
        });
        world.serve(triggering)
    };
    let runs = trigger_all(&mut world);
    assert_eq!(runs[0], runs[3]);
    assert_eq!(BTreeSet::from_iter(&runs).len(), 4);
    world.advance(1.0);
    assert_eq!(trigger_all(&mut world), runs);
    assert_eq!(world.starts.len(), 4);
}

#[test]
fn a_trigger_gives_its_run_as_a_later_read_does() {
    let mut world = World::with_executors(2);
    for (name, settings) in [
        ("single", json!({})),
        ("split", json!({"route": "broadcast"})),
    ] {
        let job = world.job(name, settings);
        let run = as_admin!(world.runs.trigger(job, &TriggerRequest::default())).unwrap();
        let id = run.id;
        assert_eq!(run, as_admin!(world.runs.get(id)).unwrap());
    }
}

#[test]
fn an_apply_links_new_jobs_to_parents_that_it_has_only_just_created() {
    let mut world = World::with_executors(1);
    let jobs = vec![
        job_draft("extract", json!({})),
        job_draft("other", json!({})),
        job_draft("load", json!({"after": ["EXTRACT"]})),
        job_draft("report", json!({"after": ["extract"]})),
    ];
    let definitions = Definitions {
        jobs,
        ..Definitions::default()
    };
    as_admin!(
        world
            .definitions
            .apply(definitions, ApplyOptions::default())
    )
    .unwrap();
    let stored = stored_jobs(&mut world);
    let extract = stored
        .iter()
        .find(|job| job.spec.name == "extract")
        .unwrap();
    world.trigger(extract.id);
    world.advance(1.0);
    let ran = stored
        .iter()
        .filter(|job| world.starts_of(job.id).len() == 1);
    let ran = BTreeSet::from_iter(ran.map(|job| job.spec.name.as_str()));
    assert_eq!(ran, ["extract", "load", "report"].into());
}

#[test]
fn each_of_several_edits_of_one_job_is_answered_with_its_own_revision() {
    let mut world = World::with_executors(1);
    let job = world.job("job", json!({}));
    let draft = |retries| (Some(job), job_draft("job", json!({"retries": retries})));
    let saved = save_together(&mut world, (1..=5).map(draft).collect());
    let saved = Vec::from_iter(saved.into_iter().map(Result::unwrap));
    assert!(saved.iter().map(|job| job.spec.retries).eq(1..=5));
    assert!(
        BTreeSet::from_iter(saved.iter().map(|job| job.revision))
            .into_iter()
            .eq(2..=6)
    );
}
