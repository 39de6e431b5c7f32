//! The queue for a group's permits.

use futures_util::future::join_all;
use onbeat_model::Priority;
use onbeat_model::{GroupId, RunId};
use onbeat_records::{Batch, PermitChange};
use onbeat_store::{Store, permits};

use crate::database::TestStore;
use crate::sql;

const GROUP: GroupId = GroupId(1);

async fn apply(store: &Store, change: PermitChange, runs: &[i64]) {
    let permits = runs.iter().map(|run| (RunId(*run), change)).collect();
    store
        .commit_batch(&Batch {
            permits,
            ..Batch::default()
        })
        .await
        .unwrap();
}

#[tokio::test]
async fn runs_queue_in_the_order_of_their_batches_within_their_group() {
    let store = TestStore::open().await;
    let db = store.db();
    apply(
        &store,
        PermitChange::Enqueue(GroupId(2), Priority::Normal),
        &[1],
    )
    .await;
    apply(
        &store,
        PermitChange::Enqueue(GROUP, Priority::Normal),
        &[30, 40],
    )
    .await;
    apply(
        &store,
        PermitChange::Enqueue(GROUP, Priority::Normal),
        &[10, 20],
    )
    .await;
    assert_eq!(first(db, GROUP, 3).await, [30, 40, 10].map(RunId));
}

#[tokio::test]
async fn a_granted_run_goes_to_the_front() {
    let store = TestStore::open().await;
    let db = store.db();
    apply(
        &store,
        PermitChange::Enqueue(GROUP, Priority::Normal),
        &[10, 20],
    )
    .await;
    apply(&store, PermitChange::Grant(GROUP), &[20]).await;
    assert_eq!(first(db, GROUP, 9).await, [20, 10].map(RunId));
}

#[tokio::test]
async fn a_released_permit_makes_room_for_the_next_run() {
    let store = TestStore::open().await;
    let db = store.db();
    apply(
        &store,
        PermitChange::Enqueue(GROUP, Priority::Normal),
        &[10, 20],
    )
    .await;
    apply(&store, PermitChange::Release, &[10]).await;
    assert_eq!(first(db, GROUP, 1).await, [RunId(20)]);
}

#[tokio::test]
async fn batches_at_the_same_time_draw_different_positions() {
    let store = TestStore::open().await;
    let db = store.db();
    let batches = [[1, 2], [3, 4], [5, 6]];
    join_all(
        batches
            .iter()
            .map(|runs| apply(&store, PermitChange::Enqueue(GROUP, Priority::Normal), runs)),
    )
    .await;
    let positions = sql::rows(
        db,
        "SELECT group_permit.position FROM group_permit ORDER BY 1",
    )
    .await;
    assert_eq!(positions, ["1", "2", "3", "4", "5", "6"]);
}

async fn first(db: &onbeat_store::Pool, group: GroupId, count: u32) -> Vec<RunId> {
    let front = permits::first(db, group, count).await.unwrap();
    front.into_iter().map(|(run, _)| run).collect()
}

#[tokio::test]
async fn a_run_that_gives_way_goes_to_the_end_with_its_priority() {
    let store = TestStore::open().await;
    apply(&store, PermitChange::Enqueue(GROUP, Priority::Low), &[10]).await;
    apply(&store, PermitChange::Enqueue(GROUP, Priority::High), &[20]).await;
    apply(&store, PermitChange::GiveWay(GROUP, Priority::Low), &[10]).await;
    assert_eq!(
        permits::first(store.db(), GROUP, 9).await.unwrap(),
        [(RunId(20), Priority::High), (RunId(10), Priority::Low)]
    );
}
