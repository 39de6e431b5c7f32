//! When an apply or an edit starts or stops a job.

use onbeat_model::{
    Applied, ApplyOptions, Definitions, Effect, GroupDefinition, HoldDraft, JobFilter, JobId,
};
use onbeat_simulation::{job_draft, seconds};
use serde_json::{Value, json};

use super::world::{Admin, Server, World, as_admin};

const JOB: JobId = JobId(1);

fn apply(world: &mut World, settings: Value) -> Applied {
    let definitions = Definitions {
        jobs: vec![job_draft("job", settings)],
        ..Definitions::default()
    };
    as_admin!(
        world
            .definitions
            .apply(definitions, ApplyOptions::default())
    )
    .unwrap()
}

fn effects(applied: &Applied) -> Vec<Effect> {
    applied.changes.iter().map(|change| change.effect).collect()
}

fn is_started(world: &mut World) -> bool {
    as_admin!(world.jobs.get(JOB)).unwrap().spec.enabled
}

#[test]
fn an_apply_or_an_edit_leaves_a_job_stopped_that_was_stopped_by_hand() {
    let mut world = World::with_executors(1);
    apply(&mut world, json!({"enabled": true}));
    as_admin!(world.jobs.stop(JOB)).unwrap();

    let unchanged = apply(&mut world, json!({"enabled": true}));
    assert_eq!((effects(&unchanged), unchanged.unchanged), (vec![], 1));
    assert_eq!(unchanged.left_stopped, ["billing/job"]);
    let changed = apply(&mut world, json!({"retries": 1}));
    assert_eq!(effects(&changed), [Effect::Update]);
    world.edit(JOB, "job", json!({"retries": 2}));
    assert!(!is_started(&mut world));
}

#[test]
fn an_apply_starts_and_stops_a_job_when_its_own_value_changes() {
    let mut world = World::with_executors(1);
    apply(&mut world, json!({}));
    let stopped = apply(&mut world, json!({"enabled": false}));
    assert_eq!(effects(&stopped), [Effect::Stop]);
    assert!(!is_started(&mut world));

    let started = apply(&mut world, json!({"retries": 1}));
    assert_eq!(effects(&started), [Effect::Update, Effect::Start]);
    assert_eq!(started.unchanged, 0);
    assert!(is_started(&mut world));
}

#[test]
fn a_first_apply_never_starts_a_job_that_exists_but_is_remembered() {
    let mut world = World::with_executors(1);
    world.job("job", json!({"enabled": false}));
    apply(&mut world, json!({"enabled": true}));
    assert!(!is_started(&mut world));

    assert_eq!(effects(&apply(&mut world, json!({"enabled": false}))), []);
    assert_eq!(effects(&apply(&mut world, json!({}))), [Effect::Start]);
}

#[test]
fn an_apply_of_many_pieces_is_all_or_nothing_and_reaches_the_engine_whole() {
    let mut world = World::with_executors(1);
    let once = json!({"schedule": {"at": world.began + seconds(5)}});
    let document = |count: usize, last: Value| Definitions {
        jobs: (0..count)
            .map(|index| job_draft(&format!("job-{index}"), once.clone()))
            .chain([job_draft("last", last)])
            .collect(),
        groups: vec![GroupDefinition {
            name: "billing".into(),
            ..GroupDefinition::default()
        }],
        ..Definitions::default()
    };
    let prune = ApplyOptions {
        discard_timers: false,
        prune: true,
        dry_run: false,
    };
    let faulty = document(1100, json!({"after": [{"job": "billing/nobody"}]}));
    as_admin!(world.definitions.apply(faulty, prune)).unwrap_err();
    let listed = as_admin!(world.jobs.list(&JobFilter::default())).unwrap();
    assert_eq!(listed.items.len(), 0);

    let whole = document(1100, json!({"after": [{"job": "billing/job-0"}]}));
    let applied = as_admin!(world.definitions.apply(whole, prune)).unwrap();
    assert_eq!(effects(&applied), [Effect::Create; 1101]);
    world.advance(6.0);
    assert_eq!(world.starts.len(), 1101);

    let fewer = document(50, json!({"after": [{"job": "billing/job-0"}]}));
    let applied = as_admin!(world.definitions.apply(fewer, prune)).unwrap();
    assert_eq!(effects(&applied), [Effect::Delete; 1050]);
}

#[test]
fn pruning_does_not_lift_a_jobs_hold() {
    let mut world = World::with_executors(1);
    apply(&mut world, json!({}));
    let draft = HoldDraft {
        job: Some(JOB),
        reason: "Bad data".into(),
        ..HoldDraft::default()
    };
    as_admin!(world.holds.create(&draft)).unwrap();
    let renamed =
        json!({"groups": [{"name": "billing"}], "jobs": [job_draft("renamed", json!({}))]});
    let renamed: Definitions = serde_json::from_value(renamed).unwrap();
    let prune = ApplyOptions {
        prune: true,
        ..ApplyOptions::default()
    };
    let refusal = as_admin!(world.definitions.apply(renamed, prune)).unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("billing/job cannot be pruned while hold 1 covers it")
    );
}
