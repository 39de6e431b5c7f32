//! Encryption at rest: turning it on, changing the key, and starting with the wrong one.

use onbeat_model::{ChannelDraft, GroupId, JobId};
use onbeat_records::{Batch, ChannelRecord, Listing, OldToken, SecretRecord};
use onbeat_store::{
    KeyChange, KeyError, OpenError, SecretKeys, Store, StoreError, channels, commit, groups, jobs,
    secrets, servers, snapshot,
};
use sea_orm::{ConnectionTrait, Statement};
use serde_json::json;

use crate::builders::{at, contact, executor, group, job, save_executor};
use crate::database::{TestDatabase, is_on_sqlite};
use crate::sql;

/// Every value that must be encrypted has this in it.
const PLANTED: &str = "planted";

fn keys(current: Option<char>, old: Option<char>) -> SecretKeys {
    let key = |digit: char| digit.to_string().repeat(64).parse().unwrap();
    SecretKeys {
        current: current.map(key),
        old: old.map(key),
    }
}

async fn open(
    database: &TestDatabase,
    current: Option<char>,
    old: Option<char>,
) -> Result<Store, OpenError> {
    Store::open_with_keys(&database.location(), &keys(current, old)).await
}

/// Stores one of each kind of value, and more jobs than are sealed in one transaction.
async fn plant(store: &Store) {
    let db = store.write_with_edit_lock().await.unwrap();
    let mut listening = executor("http://10.0.0.1:9999/");
    listening.target.token = "planted registration".into();
    let mut billing = group("billing");
    billing.token = format!("{PLANTED}{}", "密".repeat(248));
    billing.old_token = Some(OldToken {
        token: "planted old token".into(),
        until: at(9),
    });
    billing.listed = vec![Listing {
        address: listening.target.address.clone(),
        token: "planted listing".into(),
    }];
    groups::insert(&db, &mut billing).await.unwrap();
    let http =
        json!({"url": "https://example.com/", "secret_headers": {"X-Key": "planted header"}});
    for index in 0..210 {
        let mut job = job(
            &billing,
            &format!("call-{index}"),
            json!({"task": {"http": http}}),
        );
        jobs::insert(&db, &mut job).await.unwrap();
    }
    for name in ["A", "B"] {
        let secret = SecretRecord {
            group: billing.id,
            name: name.into(),
            value: "planted\0secret".into(),
            updated_at: at(0),
            updated_by: "admin".into(),
        };
        secrets::save(&db, &secret).await.unwrap();
    }
    let draft = json!({"name": "robot", "kind": "webhook", "url": "https://example.com/planted"});
    let spec = serde_json::from_value::<ChannelDraft>(draft)
        .unwrap()
        .validate(None)
        .unwrap();
    channels::save(
        &db,
        &ChannelRecord {
            spec,
            groups: Vec::new(),
            revision: 1,
        },
    )
    .await
    .unwrap();
    commit(db).await.unwrap();
    let mut batch = Batch::default();
    save_executor(&mut batch, billing.id, &listening);
    store.commit_batch(&batch).await.unwrap();
}

async fn assert_all_is_readable(store: &Store) {
    let db = store.readers();
    let shared = snapshot::shared(db).await.unwrap();
    let billing = &shared.groups[0];
    let last_job = jobs::get(db, JobId(210)).await.unwrap().unwrap();
    let headers = &last_job
        .spec
        .http_of(onbeat_model::Step::First)
        .unwrap()
        .secret_headers;
    for value in [
        &billing.token,
        &billing.old_token.as_ref().unwrap().token,
        &billing.listed[0].token,
        &shared.executors[0].1.target.token,
        &shared.secrets[1].value,
        headers["X-Key"].0.as_ref().unwrap(),
        &channels::get(db, "robot").await.unwrap().unwrap().spec.url,
    ] {
        assert!(value.contains(PLANTED), "{value}");
    }
    let admitting = groups::by_token(db, "planted listing", at(0))
        .await
        .unwrap();
    assert_eq!(admitting[0].id, GroupId(1));
    assert_eq!(store.meters().unreadable_rows(), 0);
}

/// Every text in every table.
async fn dump(database: &TestDatabase) -> String {
    let db = database.connect().await;
    let mut texts = Vec::new();
    for table in sql::tables(&db).await {
        let all =
            Statement::from_string(db.get_database_backend(), format!("SELECT * FROM {table}"));
        for row in db.query_all_raw(all).await.unwrap() {
            let columns = 0..row.column_names().len();
            texts.extend(columns.filter_map(|index| row.try_get_by_index::<String>(index).ok()));
        }
    }
    db.close().await.unwrap();
    texts.sort();
    texts.join("\n")
}

async fn planted_without_a_key() -> TestDatabase {
    let database = TestDatabase::empty().await;
    let store = open(&database, None, None).await.unwrap();
    plant(&store).await;
    store.close().await.unwrap();
    assert_eq!(dump(&database).await.matches(PLANTED).count(), 217);
    database
}

#[tokio::test]
async fn a_key_encrypts_what_is_stored_already_and_leaves_no_trace_in_sqlites_files() {
    let database = planted_without_a_key().await;
    let store = open(&database, Some('a'), None).await.unwrap();
    assert_all_is_readable(&store).await;
    assert!(!dump(&database).await.contains(PLANTED));
    for file in std::fs::read_dir(database.folder()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(PLANTED));
    }
}

#[tokio::test]
async fn a_missing_or_wrong_key_is_refused_and_changes_nothing() {
    let database = TestDatabase::empty().await;
    let store = open(&database, Some('a'), None).await.unwrap();
    plant(&store).await;
    store.close().await.unwrap();
    drop(store);
    let before = dump(&database).await;
    assert!(!before.contains(PLANTED));

    assert!(matches!(
        open(&database, None, None).await,
        Err(OpenError::Key(KeyError::Missing))
    ));
    assert!(matches!(
        open(&database, Some('b'), Some('c')).await,
        Err(OpenError::Key(KeyError::Wrong))
    ));
    assert_eq!(dump(&database).await, before);
    assert_all_is_readable(&open(&database, Some('a'), None).await.unwrap()).await;
}

#[tokio::test]
async fn after_a_change_of_keys_only_the_new_one_opens_the_database() {
    let database = planted_without_a_key().await;
    for (current, old) in [('a', None), ('b', Some('a'))] {
        let store = open(&database, Some(current), old).await.unwrap();
        store.close().await.unwrap();
    }
    assert!(matches!(
        open(&database, Some('a'), None).await,
        Err(OpenError::Key(KeyError::Wrong))
    ));
    assert_all_is_readable(&open(&database, Some('b'), None).await.unwrap()).await;
}

#[tokio::test]
async fn an_interrupted_change_needs_both_keys_and_is_finished_by_the_next_start() {
    let database = planted_without_a_key().await;
    open(&database, Some('a'), None)
        .await
        .unwrap()
        .close()
        .await
        .unwrap();
    let new_id = keys(Some('b'), None).current.unwrap().id();
    let db = database.connect().await;
    sql::execute(&db, "UPDATE encryption SET old_key_id = key_id").await;
    sql::execute(
        &db,
        &format!("UPDATE encryption SET key_id = '{new_id}', is_complete = FALSE"),
    )
    .await;
    db.close().await.unwrap();

    for alone in ['a', 'b'] {
        assert!(matches!(
            open(&database, Some(alone), None).await,
            Err(OpenError::Key(KeyError::ChangeUnfinished))
        ));
    }
    open(&database, Some('b'), Some('a'))
        .await
        .unwrap()
        .close()
        .await
        .unwrap();
    assert_all_is_readable(&open(&database, Some('b'), None).await.unwrap()).await;
}

#[tokio::test]
async fn nothing_is_encrypted_while_a_member_lacks_the_key_and_that_member_edits_nothing_afterwards()
 {
    if is_on_sqlite() {
        return;
    }
    let database = planted_without_a_key().await;
    let keyless = open(&database, None, None).await.unwrap();
    let member = servers::insert(keyless.lease_pool(), &contact("keyless"), at(0))
        .await
        .unwrap();
    let keyed = open(&database, Some('a'), None).await.unwrap();
    assert_eq!(
        keyed.change_key().await.unwrap(),
        KeyChange::AwaitsOtherServers
    );
    assert_all_is_readable(&keyless).await;

    servers::delete(keyless.lease_pool(), member).await.unwrap();
    assert_eq!(keyed.change_key().await.unwrap(), KeyChange::Done);
    assert!(!dump(&database).await.contains(PLANTED));
    assert!(matches!(
        keyless.write_with_edit_lock().await,
        Err(StoreError::Key(KeyError::Missing))
    ));
}
