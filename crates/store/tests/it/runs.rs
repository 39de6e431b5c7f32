//! Finding and counting runs.

use std::collections::HashMap;

use onbeat_model::{Address, AttemptId, GroupId, JobId, RunState, Trigger};
use onbeat_store::idempotency_keys::{self, KeyUse};
use onbeat_store::{runs, spent_keys};
use sea_orm::ConnectionTrait;

use crate::builders::{ALL_GROUPS, add_retry, at, only, run, run_ids};
use crate::database::TestStore;

const JOB: JobId = JobId(1);
const GROUP: GroupId = GroupId(1);
const OTHER_GROUP: GroupId = GroupId(2);

#[tokio::test]
async fn a_run_is_found_by_any_of_its_attempts() {
    let store = TestStore::open().await;
    let db = store.db();
    let single = run(JOB, GROUP, 0, RunState::Running);
    let mut retried = run(JOB, GROUP, 1, RunState::Failed);
    let attempts = [add_retry(&mut retried), single.attempts[0].id, AttemptId(5)];
    let stored = [single, retried, run(JOB, GROUP, 2, RunState::Queued)];
    store.add_runs(&stored).await;
    assert_eq!(
        run_ids(&runs::of_attempts(db, &attempts).await.unwrap()),
        run_ids(&stored[..2])
    );
}

#[tokio::test]
async fn an_idempotency_key_is_compared_exactly_within_its_job() {
    let store = TestStore::open().await;
    let db = store.db();
    let keys = [
        "key",
        "KEY",
        "key ",
        "kéy",
        "key\0",
        "🎉",
        "🔥",
        &"🎉".repeat(128),
    ];
    let mut stored = Vec::new();
    for (key, second) in keys.iter().zip(0..) {
        let mut run = run(JOB, GROUP, second, RunState::Queued);
        run.facts.trigger = Trigger::Manual;
        run.idempotency_key = Some(key.to_string());
        stored.push(run);
    }
    store.add_runs(&stored).await;
    let mut wanted = Vec::from_iter(keys.map(|key| (JOB, key.to_owned())));
    let ids = stored.iter().map(|run| KeyUse::Run(run.id));
    let expected = HashMap::from_iter(wanted.iter().cloned().zip(ids));
    wanted.push((JobId(2), "key".to_owned()));
    assert_eq!(idempotency_keys::uses(db, &wanted).await.unwrap(), expected);
}

#[tokio::test]
async fn the_key_of_a_cleared_run_is_spent_for_its_own_job() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut cleared = run(JOB, GROUP, 0, RunState::Succeeded);
    cleared.idempotency_key = Some("key".to_owned());
    store.add_runs(&[cleared.clone()]).await;
    spent_keys::keep(db, &[cleared.id]).await.unwrap();
    let wanted = [JOB, JobId(2)].map(|job| (job, "key".to_owned()));
    let uses = async || idempotency_keys::uses(db, &wanted).await.unwrap();
    assert_eq!(
        uses().await,
        [(wanted[0].clone(), KeyUse::Run(cleared.id))].into()
    );
    db.execute_unprepared("DELETE FROM run").await.unwrap();
    assert_eq!(uses().await, [(wanted[0].clone(), KeyUse::Spent)].into());
}

#[tokio::test]
async fn a_read_of_runs_with_one_attempt_leaves_out_the_others() {
    let store = TestStore::open().await;
    let mut retried = run(JOB, GROUP, 1, RunState::Failed);
    add_retry(&mut retried);
    let stored = [run(JOB, GROUP, 0, RunState::Running), retried];
    store.add_runs(&stored).await;
    let ids = stored.each_ref().map(|run| run.id);
    let found = runs::with_one_attempt(store.db(), &ids).await.unwrap();
    assert_eq!(run_ids(&found), run_ids(&stored[..1]));
}

#[tokio::test]
async fn a_group_has_open_runs_only_while_one_is_queued_or_running() {
    let store = TestStore::open().await;
    let db = store.db();
    store
        .add_runs(&[
            run(JOB, GROUP, 0, RunState::Failed),
            run(JOB, OTHER_GROUP, 1, RunState::Queued),
        ])
        .await;
    assert!(!runs::any_open_in(db, GROUP).await.unwrap());
    assert!(runs::any_open_in(db, OTHER_GROUP).await.unwrap());
}

#[tokio::test]
async fn runs_are_counted_by_state_and_group() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = [
        run(JOB, GROUP, 0, RunState::Queued),
        run(JOB, GROUP, 1, RunState::Running),
        run(JOB, OTHER_GROUP, 2, RunState::Queued),
    ];
    store.add_runs(&stored).await;
    assert_eq!(
        runs::count(db, &ALL_GROUPS, RunState::Queued)
            .await
            .unwrap(),
        2
    );
    assert_eq!(
        runs::count(db, &only(&[GROUP]), RunState::Queued)
            .await
            .unwrap(),
        1
    );
    assert_eq!(
        runs::count(db, &only(&[]), RunState::Queued).await.unwrap(),
        0
    );
}

#[tokio::test]
async fn the_oldest_runs_in_a_state_are_those_recorded_before_a_time() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = [1, 2, 3].map(|second| run(JOB, GROUP, second, RunState::Queued));
    store.add_runs(&stored).await;
    store
        .add_runs(&[run(JOB, GROUP, 0, RunState::Running)])
        .await;
    let oldest = async |limit| {
        run_ids(
            &runs::oldest(db, &ALL_GROUPS, RunState::Queued, at(3), limit)
                .await
                .unwrap(),
        )
    };
    assert_eq!(oldest(9).await, run_ids(&stored[..2]));
    assert_eq!(oldest(1).await, [stored[0].id]);
}

#[tokio::test]
async fn the_load_of_an_executor_is_its_attempts_in_flight() {
    let store = TestStore::open().await;
    let db = store.db();
    let address = Address::from_stored("http://127.0.0.1:1/");
    let mut stored = [
        run(JOB, GROUP, 0, RunState::Running),
        run(JOB, GROUP, 1, RunState::Running),
        run(JOB, GROUP, 2, RunState::Succeeded),
    ];
    for run in &mut stored {
        run.attempts[0].executor = Some(address.clone());
    }
    store.add_runs(&stored).await;
    assert_eq!(
        runs::loads(db, &ALL_GROUPS).await.unwrap(),
        [(GROUP, [(address, 2)].into())].into()
    );
}
