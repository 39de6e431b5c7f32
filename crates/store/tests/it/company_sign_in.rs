//! Accounts from a directory, second factors and the sign-in rules.

use onbeat_model::{DirectoryKind, GroupId, Role, Time};
use onbeat_records::{
    AccountRecord, CodeTries, DirectoryRecord, GrantRecord, SecondFactorRecord, SignInRuleRecord,
};
use onbeat_store::sign_in_rules::{self, StoredRules};
use onbeat_store::{Store, accounts, copy};

use crate::builders::{AWKWARD_TEXT, assert_same};
use crate::database::{TestDatabase, TestStore, is_on_sqlite};

const ISSUER: &str = "https://id.example.com";

/// Its groups take more than the 64 KiB of MySQL's `text`.
fn person(name: &str, issuer: &str, subject: &str) -> AccountRecord {
    let directory = DirectoryRecord {
        kind: DirectoryKind::Oidc,
        issuer: issuer.to_owned(),
        subject: subject.to_owned(),
        groups: vec!["组".repeat(100); 1000],
        confirmed_at: Time::UNIX_EPOCH,
        valid_until: None,
    };
    let tries = CodeTries {
        last_step: 7,
        wrong: 1,
        last_try_at: Time::UNIX_EPOCH,
    };
    AccountRecord {
        directory: Some(directory),
        sealed_refresh_token: Some("refresh".to_owned()),
        second_factor: Some(SecondFactorRecord {
            sealed_seed: "SEED".to_owned(),
            tries,
        }),
        ..AccountRecord::administrator(name, String::new())
    }
}

fn rules(revision: i64) -> StoredRules {
    let grant = GrantRecord {
        role: Role::Operator,
        scripts: false,
    };
    let rule = SignInRuleRecord {
        directory_group: format!("{AWKWARD_TEXT} {revision}"),
        admin: false,
        grants: [(GroupId(2), grant)].into(),
    };
    StoredRules {
        rules: vec![rule],
        revision,
    }
}

#[tokio::test]
async fn an_issuer_and_a_subject_have_one_account() {
    let store = TestStore::open().await;
    let db = store.db();
    for (name, issuer, subject) in [
        ("ann", ISSUER, "a"),
        ("bo", ISSUER, "A"),
        ("cy", "ldap", "a"),
    ] {
        accounts::insert(db, &mut person(name, issuer, subject))
            .await
            .unwrap();
        let found = accounts::by_subject(db, issuer, subject).await.unwrap();
        assert_eq!(found.unwrap().name, name);
    }
    assert!(
        accounts::insert(db, &mut person("di", ISSUER, "a"))
            .await
            .is_err()
    );
}

#[tokio::test]
async fn saving_the_rules_replaces_them() {
    let store = TestStore::open().await;
    let db = store.db();
    assert_same(
        &sign_in_rules::get(db).await.unwrap(),
        &StoredRules::default(),
    );
    for revision in [1, 2] {
        sign_in_rules::save(db, &rules(revision)).await.unwrap();
        assert_same(&sign_in_rules::get(db).await.unwrap(), &rules(revision));
    }
}

#[tokio::test]
async fn a_copy_has_the_rules_and_all_that_signs_a_person_in() {
    if is_on_sqlite() {
        return;
    }
    let folder = TestDatabase::empty_folder();
    let source = Store::open(&folder.location()).await.unwrap();
    let mut ann = person("ann", ISSUER, "a");
    accounts::insert(source.lease_pool(), &mut ann)
        .await
        .unwrap();
    sign_in_rules::save(source.lease_pool(), &rules(3))
        .await
        .unwrap();
    source.close().await.unwrap();
    drop(source);

    let target = TestStore::open().await;
    let db = target.db();
    let url = target.database.url().as_str().parse().unwrap();
    copy::copy(folder.folder(), &url, &|_, _| {}).await.unwrap();
    assert_same(&sign_in_rules::get(db).await.unwrap(), &rules(3));
    let copied = accounts::by_subject(db, ISSUER, "a")
        .await
        .unwrap()
        .unwrap();
    assert_eq!(copied.directory, ann.directory);
    assert_eq!(
        accounts::open_refresh_token(db, &copied).unwrap().unwrap(),
        "refresh"
    );
    assert_eq!(
        accounts::open_second_factor_seed(db, &copied)
            .unwrap()
            .unwrap(),
        "SEED"
    );
    assert_eq!(
        copied.second_factor.unwrap().tries,
        ann.second_factor.unwrap().tries
    );
}
