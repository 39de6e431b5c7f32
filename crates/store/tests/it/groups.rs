//! Groups, and finding them by a token.

use onbeat_model::{Address, GroupId};
use onbeat_records::{GroupRecord, Listing, OldToken};
use onbeat_store::{Pool, groups};

use crate::builders::{AWKWARD_TEXT, add_group, at, group};
use crate::database::TestStore;

fn listing(token: &str) -> Listing {
    Listing {
        address: Address::from_stored("http://127.0.0.1:1/"),
        token: token.to_owned(),
    }
}

async fn with_token(db: &Pool, token: &str, second: i64) -> Vec<GroupId> {
    let groups = groups::by_token(db, token, at(second)).await.unwrap();
    let mut ids = Vec::from_iter(groups.iter().map(|group| group.id));
    ids.sort();
    ids
}

#[tokio::test]
async fn an_update_changes_every_field_of_one_group() {
    let store = TestStore::open().await;
    let db = store.db();
    let other = add_group(db, "other").await;
    let changed = GroupRecord {
        copy_logs: true,
        executor_labels: [("http://10.0.0.1:9999/".into(), Default::default())].into(),
        id: add_group(db, "billing").await.id,
        name: "Money".to_owned(),
        title: AWKWARD_TEXT.to_owned(),
        token: "new".to_owned(),
        old_token: Some(OldToken {
            token: "old".to_owned(),
            until: at(60),
        }),
        listed: vec![listing("listed")],
        scripts: true,
        tokenless: true,
        max_concurrent: Some(5),
        revision: 2,
    };
    groups::update(db, &changed).await.unwrap();

    let found = groups::get(db, changed.id).await.unwrap().unwrap();
    assert_eq!(
        [found.name, found.title, found.token],
        ["Money", AWKWARD_TEXT, "new"]
    );
    assert_eq!(
        found.old_token.map(|old| (old.token, old.until)),
        Some(("old".to_owned(), at(60)))
    );
    assert!(found.listed == changed.listed);
    assert!(found.scripts && found.tokenless);
    assert_eq!(found.max_concurrent, Some(5));
    assert_eq!(found.revision, 2);
    assert_eq!(
        groups::get(db, other.id).await.unwrap().unwrap().name,
        "other"
    );
}

#[tokio::test]
async fn a_name_belongs_to_one_group_in_any_letter_case() {
    let store = TestStore::open().await;
    let db = store.db();
    let stored = add_group(db, "Billing").await;
    groups::insert(db, &mut group("BILLING")).await.unwrap_err();
    assert_eq!(
        groups::by_name(db, "billing").await.unwrap().unwrap().id,
        stored.id
    );
    assert!(groups::by_name(db, "bílling").await.unwrap().is_none());
}

#[tokio::test]
async fn groups_are_listed_by_name() {
    let store = TestStore::open().await;
    let db = store.db();
    for name in ["Shipping", "billing"] {
        add_group(db, name).await;
    }
    let all = groups::all(db).await.unwrap();
    assert_eq!(
        Vec::from_iter(all.iter().map(|group| &group.name)),
        ["billing", "Shipping"]
    );
}

#[tokio::test]
async fn the_id_of_a_deleted_group_is_not_given_again() {
    let store = TestStore::open().await;
    let db = store.db();
    let deleted = add_group(db, "billing").await.id;
    groups::delete(db, deleted).await.unwrap();
    let new = add_group(db, "billing").await.id;
    assert!(new > deleted);
    let names = groups::names(db, [deleted.0, new.0]).await.unwrap();
    assert_eq!(names, [(new.0, "billing".to_owned())].into());
}

#[tokio::test]
async fn a_token_is_compared_exactly_and_finds_every_group_that_has_it() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut ids = Vec::new();
    for name in ["billing", "shipping"] {
        let mut group = GroupRecord {
            token: "shared".to_owned(),
            ..group(name)
        };
        groups::insert(db, &mut group).await.unwrap();
        ids.push(group.id);
    }
    assert_eq!(with_token(db, "shared", 0).await, ids);
    assert_eq!(with_token(db, "SHARED", 0).await, []);
    assert_eq!(with_token(db, "shared ", 0).await, []);
}

#[tokio::test]
async fn a_replaced_token_finds_its_group_until_its_time_is_over() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut group = group("billing");
    group.old_token = Some(OldToken {
        token: "old".to_owned(),
        until: at(60),
    });
    groups::insert(db, &mut group).await.unwrap();
    assert_eq!(with_token(db, "old", 59).await, [group.id]);
    assert_eq!(with_token(db, "old", 60).await, []);
}

#[tokio::test]
async fn the_token_of_a_listed_executor_finds_its_group() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut group = GroupRecord {
        listed: vec![listing("listed")],
        ..group("billing")
    };
    groups::insert(db, &mut group).await.unwrap();
    assert_eq!(with_token(db, "listed", 0).await, [group.id]);
    assert_eq!(with_token(db, "unknown", 0).await, []);
}

#[tokio::test]
async fn an_empty_token_finds_only_tokenless_groups() {
    let store = TestStore::open().await;
    let db = store.db();
    add_group(db, "guarded").await;
    let mut open = GroupRecord {
        tokenless: true,
        ..group("open")
    };
    groups::insert(db, &mut open).await.unwrap();
    assert_eq!(with_token(db, "", 0).await, [open.id]);
}

#[tokio::test]
async fn a_token_that_one_group_owns_and_another_lists_finds_both() {
    let store = TestStore::open().await;
    let db = store.db();
    let owner = add_group(db, "owner").await;
    let lister = GroupRecord {
        listed: vec![listing(&owner.token)],
        ..add_group(db, "lister").await
    };
    groups::update(db, &lister).await.unwrap();
    assert_eq!(with_token(db, &owner.token, 0).await, [owner.id, lister.id]);
}
