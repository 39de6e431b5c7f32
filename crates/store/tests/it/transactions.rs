//! What a transaction sees, and what it leaves.

use onbeat_store::{commit, groups};

use crate::builders::{add_group, group};
use crate::database::TestStore;

#[tokio::test]
async fn a_write_is_seen_only_once_it_is_committed() {
    let store = TestStore::open().await;
    let writing = store.write().await.unwrap();
    groups::insert(&writing, &mut group("billing"))
        .await
        .unwrap();
    assert!(groups::all(store.readers()).await.unwrap().is_empty());
    commit(writing).await.unwrap();
    assert_eq!(groups::all(store.readers()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_dropped_transaction_leaves_nothing() {
    let store = TestStore::open().await;
    let db = store.db();
    let writing = store.write().await.unwrap();
    groups::insert(&writing, &mut group("billing"))
        .await
        .unwrap();
    drop(writing);
    // The unique name would refuse this group if the first were still there.
    add_group(db, "billing").await;
    assert_eq!(groups::all(db).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_reading_transaction_sees_one_moment() {
    let store = TestStore::open().await;
    let db = store.db();
    let readings = [
        store.read().await.unwrap(),
        store.read_for_engine().await.unwrap(),
    ];
    for reading in &readings {
        assert!(groups::all(reading).await.unwrap().is_empty());
    }
    add_group(db, "billing").await;
    for reading in &readings {
        assert!(groups::all(reading).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_transaction_goes_on_from_its_latest_savepoint_after_a_failed_statement() {
    let store = TestStore::open().await;
    let writing = store.write().await.unwrap();
    for name in ["kept", "undone"] {
        writing.set_savepoint().await.unwrap();
        groups::insert(&writing, &mut group(name)).await.unwrap();
    }
    groups::insert(&writing, &mut group("kept"))
        .await
        .unwrap_err();
    writing.roll_back_to_savepoint().await.unwrap();
    groups::insert(&writing, &mut group("later")).await.unwrap();
    commit(writing).await.unwrap();
    let stored = groups::all(store.readers()).await.unwrap();
    assert_eq!(
        Vec::from_iter(stored.iter().map(|group| &group.name)),
        ["kept", "later"]
    );
}
