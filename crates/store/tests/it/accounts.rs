//! Accounts and their API tokens.

use onbeat_model::{GroupId, Role, Scope, TokenId, UserId};
use onbeat_records::{AccountRecord, GrantRecord, TokenRecord};
use onbeat_store::{Pool, accounts, tokens};

use crate::builders::{AWKWARD_TEXT, assert_same, at};
use crate::database::TestStore;
use crate::sql;

async fn add_account(db: &Pool, name: &str) -> AccountRecord {
    let mut account = AccountRecord::administrator(name, "hash".to_owned());
    accounts::insert(db, &mut account).await.unwrap();
    account
}

async fn add_token(db: &Pool, owner: UserId, value: &str) -> TokenRecord {
    let mut token = TokenRecord {
        id: TokenId(0),
        owner,
        name: AWKWARD_TEXT.to_owned(),
        scope: Scope::Operator,
        groups: Some(vec![GroupId(4)]),
        created_at: at(0),
        expires_at: at(60),
    };
    tokens::insert(db, &mut token, value).await.unwrap();
    token
}

#[tokio::test]
async fn an_update_changes_every_field_of_one_account() {
    let store = TestStore::open().await;
    let db = store.db();
    let other = add_account(db, "Bob").await;
    let changed = AccountRecord {
        id: add_account(db, "Ann").await.id,
        name: "安 🎉".to_owned(),
        password_hash: "new hash".to_owned(),
        epoch: 3,
        enabled: false,
        admin: false,
        grants: [(
            GroupId(4),
            GrantRecord {
                role: Role::Editor,
                scripts: true,
            },
        )]
        .into(),
        revision: 2,
        ..AccountRecord::administrator("", String::new())
    };
    accounts::update(db, &changed).await.unwrap();

    let found = accounts::get(db, changed.id).await.unwrap().unwrap();
    assert_eq!([found.name, found.password_hash], ["安 🎉", "new hash"]);
    assert_eq!([found.epoch, found.revision], [3, 2]);
    assert!(!found.enabled && !found.admin);
    assert_same(&found.grants, &changed.grants);
    assert!(accounts::get(db, other.id).await.unwrap().unwrap().admin);
}

#[tokio::test]
async fn a_name_belongs_to_one_account_in_any_letter_case() {
    let store = TestStore::open().await;
    let db = store.db();
    let accented = add_account(db, "Zoë").await;
    add_account(db, "Zoe").await;
    accounts::insert(db, &mut AccountRecord::administrator("ZOË", String::new()))
        .await
        .unwrap_err();
    assert_eq!(
        accounts::by_name(db, "zoË").await.unwrap().unwrap().id,
        accented.id
    );
    assert!(accounts::by_name(db, "zoe\0").await.unwrap().is_none());
}

#[tokio::test]
async fn accounts_are_listed_by_name() {
    let store = TestStore::open().await;
    let db = store.db();
    for name in ["Bob", "ann"] {
        add_account(db, name).await;
    }
    let all = accounts::all(db).await.unwrap();
    assert_eq!(
        Vec::from_iter(all.iter().map(|account| &account.name)),
        ["ann", "Bob"]
    );
}

#[tokio::test]
async fn deleting_an_account_deletes_its_tokens_and_no_others() {
    let store = TestStore::open().await;
    let db = store.db();
    let ann = add_account(db, "Ann").await.id;
    let bob = add_account(db, "Bob").await.id;
    add_token(db, ann, "of Ann").await;
    add_token(db, bob, "of Bob").await;
    accounts::delete(db, ann).await.unwrap();
    assert!(accounts::get(db, ann).await.unwrap().is_none());
    assert!(tokens::of(db, ann).await.unwrap().is_empty());
    assert_eq!(tokens::of(db, bob).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_token_is_found_by_its_exact_value_which_is_not_stored() {
    let store = TestStore::open().await;
    let db = store.db();
    let ann = add_account(db, "Ann").await.id;
    let bob = add_account(db, "Bob").await.id;
    let token = add_token(db, bob, "hush").await;
    add_token(db, ann, "psst").await;
    let values = ["hush", "HUSH", "psst"].map(str::to_owned);
    let found = tokens::with_owners(db, values.into()).await.unwrap();
    assert_same(&found["hush"].0, &token);
    assert_eq!((found["hush"].1.id, found["psst"].1.id), (bob, ann));
    assert!(!found.contains_key("HUSH"));
    assert!(!sql::rows(db, "SELECT * FROM api_token").await[0].contains("hush"));
}

#[tokio::test]
async fn the_tokens_of_an_account_are_listed_oldest_first_until_they_are_deleted() {
    let store = TestStore::open().await;
    let db = store.db();
    let mut own = Vec::new();
    for value in ["c", "b", "a"] {
        own.push(add_token(db, UserId(1), value).await);
    }
    add_token(db, UserId(2), "other").await;
    tokens::delete(db, own.remove(1).id).await.unwrap();
    assert_same(&tokens::of(db, UserId(1)).await.unwrap(), &own);
}
