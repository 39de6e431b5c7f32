//! What is done to an installation without a caller: creating the built-in group and the first
//! account, and resetting a lost password.

use std::net::Ipv4Addr;

use onbeat_model::{Action, Door, Group, GroupId};
use onbeat_records::{AccountRecord, Clock, GroupRecord};
use onbeat_store::{self as store, Database, OpenError, Store, StoreError};

use crate::access::passwords;
use crate::caller::Caller;
use crate::{audit, groups};

/// Why an installation could not be set up or repaired, in words for whoever runs the command.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("The database cannot be used ({0}).")]
    Store(String),
    #[error("The first password cannot be hashed ({0}).")]
    Password(String),
    #[error(
        "{0} signs in through the company's directory, and has no password here. Name a local user."
    )]
    DirectoryAccount(String),
}

impl From<StoreError> for SetupError {
    fn from(error: StoreError) -> Self {
        Self::Store(OpenError::cause_of(error))
    }
}

pub async fn create_built_in_group(store: &Store) -> store::Result<()> {
    let db = store.write_with_edit_lock().await?;
    if store::groups::by_name(&db, Group::LOCAL).await?.is_some() {
        return Ok(());
    }
    let mut group = GroupRecord {
        id: GroupId(0),
        name: Group::LOCAL.to_owned(),
        title: String::new(),
        token: groups::write::new_token(),
        old_token: None,
        listed: Vec::new(),
        scripts: false,
        tokenless: false,
        max_concurrent: None,
        copy_logs: false,
        executor_labels: Default::default(),
        revision: 1,
    };
    store::groups::insert(&db, &mut group).await?;
    store::commit(db).await
}

/// Creates `admin` if there is no account yet. Returns the password if it had to generate one.
pub async fn create_first_account(
    store: &Store,
    given: Option<String>,
) -> Result<Option<String>, SetupError> {
    if store::accounts::any(store.readers()).await? {
        return Ok(None);
    }
    let is_generated = given.is_none();
    let password = given.unwrap_or_else(passwords::generate);
    // Hashing blocks this thread, but there is no job yet that it could hold up.
    let hash = hash(&password)?;
    let db = store.write_with_edit_lock().await?;
    if store::accounts::any(&db).await? {
        return Ok(None);
    }
    store::accounts::insert(&db, &mut AccountRecord::administrator("admin", hash)).await?;
    store::commit(db).await?;
    Ok(is_generated.then_some(password))
}

/// Gives a local user a generated password, enables them and removes their second factor, for someone
/// who is locked out but can open the database. Returns `None` if there is no such user. A server may
/// be running meanwhile.
pub async fn reset_password(
    database: &Database,
    name: &str,
    revoke_tokens: bool,
) -> Result<Option<String>, SetupError> {
    let store = Store::visit(database).await?;
    let password = passwords::generate();
    let hash = hash(&password)?;
    let db = store.write_with_edit_lock().await?;
    let Some(mut account) = store::accounts::by_name(&db, name).await? else {
        return Ok(None);
    };
    if account.directory.is_some() {
        return Err(SetupError::DirectoryAccount(account.name));
    }
    account.set_password(hash);
    account.enabled = true;
    store::accounts::update(&db, &account).await?;
    let caller = Caller::without_rights("", Door::CommandLine, Ipv4Addr::LOCALHOST.into());
    let now = Clock::system().now();
    let entry = audit::entry(now, &caller, Action::ResetPassword, &account.name);
    store::audit::add(&db, entry).await?;
    crate::access::remove_second_factor(&db, now, &caller, &mut account).await?;
    if revoke_tokens {
        crate::access::tokens::revoke_all(&db, now, &caller, &account).await?;
    }
    store::commit(db).await?;
    store.close().await?;
    Ok(Some(password))
}

fn hash(password: &str) -> Result<String, SetupError> {
    passwords::hash(password).map_err(|error| SetupError::Password(error.to_string()))
}
