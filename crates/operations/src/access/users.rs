//! Users and their grants. Only administrators list and change them.

use std::collections::BTreeMap;

use onbeat_model::{
    Action, Conflict, Grant, GroupId, Identity, InputError, OperationError, Subject, Time, User,
    UserDraft, UserId, name_key,
};
use onbeat_records::{AccountRecord, GrantRecord, GroupRecord};
use onbeat_store::{self as store, Db, Store};
use serde_json::{Value, json};

use super::passwords::PasswordHasher;
use crate::caller::Caller;
use crate::edit::{Edits, check_revision};
use crate::{audit, lookup};

pub struct Users {
    pub(crate) store: Store,
    pub(crate) edits: Edits,
    pub(crate) hasher: PasswordHasher,
}

impl Users {
    /// Gives the user who has signed in. A caller with a token is refused.
    pub async fn me(&self, caller: &Caller) -> Result<User, OperationError> {
        let db = self.store.read().await?;
        let id = caller.signed_in_as.ok_or(OperationError::Forbidden)?;
        let account = find_account(&db, id).await?;
        view(&db, &account).await
    }

    /// Says who any caller is, and what they may do in each group.
    pub async fn identity(&self, caller: &Caller) -> Result<Identity, OperationError> {
        let groups = store::groups::all(self.store.readers()).await?;
        let grants = groups.into_iter().filter_map(|group| {
            let GrantRecord { role, scripts } = caller.grant(group.id)?;
            Some(Grant {
                group: group.name,
                role,
                scripts,
            })
        });
        Ok(Identity {
            name: caller.name().to_owned(),
            admin: caller.is_admin(),
            grants: grants.collect(),
        })
    }

    /// Lists the users by name.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<User>, OperationError> {
        caller.require_admin()?;
        let db = self.store.read().await?;
        let groups = store::groups::all(&db).await?;
        let accounts = store::accounts::all(&db).await?;
        Ok(accounts
            .iter()
            .map(|account| account.view(&groups))
            .collect())
    }

    pub async fn get(&self, caller: &Caller, id: UserId) -> Result<User, OperationError> {
        caller.require_admin()?;
        let db = self.store.read().await?;
        let account = find_account(&db, id).await?;
        view(&db, &account).await
    }

    pub async fn create(&self, caller: &Caller, draft: &UserDraft) -> Result<User, OperationError> {
        caller.require_admin()?;
        let draft = draft.validate(true)?;
        let hash = self.hasher.hash(&draft.password).await?;
        let edit = self.edits.begin().await?;
        // The draft then sets the name, the grants, and whether the user is an administrator.
        let mut account = AccountRecord::administrator("", hash);
        apply_draft(&edit.db, &mut account, &draft).await?;
        store::accounts::insert(&edit.db, &mut account).await?;
        let user = view(&edit.db, &account).await?;
        let entry = audit::entry(edit.now(), caller, Action::CreateUser, &user.name);
        edit.audit(entry.after(&audited_user(&user))).await?;
        edit.commit().await?;
        Ok(user)
    }

    /// A new password ends the user's sign-ins, and so does disabling the user. Someone from the
    /// directory can only be enabled and disabled, and have their tokens revoked.
    pub async fn update(
        &self,
        caller: &Caller,
        id: UserId,
        draft: &UserDraft,
    ) -> Result<User, OperationError> {
        caller.require_admin()?;
        let draft = draft.validate(false)?;
        let hash = if draft.password.is_empty() {
            None
        } else {
            Some(self.hasher.hash(&draft.password).await?)
        };
        let edit = self.edits.begin().await?;
        let mut account = find_account(&edit.db, id).await?;
        check_revision(draft.if_revision, account.revision)?;
        let before = view(&edit.db, &account).await?;
        apply_draft(&edit.db, &mut account, &draft).await?;
        let after = view(&edit.db, &account).await?;
        let is_only_switched = hash.is_none()
            && User {
                enabled: before.enabled,
                ..after.clone()
            } == before;
        if account.directory.is_some() && !is_only_switched {
            return Err(Conflict::DirectoryAccount.into());
        }
        if after != before || hash.is_some() {
            account.revision += 1;
        }
        if let Some(hash) = hash {
            account.set_password(hash);
            let entry = audit::entry(edit.now(), caller, Action::ResetPassword, &account.name);
            edit.audit(entry).await?;
        }
        if draft.revoke_tokens {
            super::tokens::revoke_all(&edit.db, edit.now(), caller, &account).await?;
        }
        if !account.enabled {
            account.epoch += 1;
        }
        store::accounts::update(&edit.db, &account).await?;
        check_an_administrator_remains(&edit.db).await?;
        if after != before {
            let entry = audit::entry(edit.now(), caller, Action::UpdateUser, &after.name)
                .before(&audited_user(&before))
                .after(&audited_user(&after));
            edit.audit(entry).await?;
        }
        edit.commit().await?;
        Ok(User {
            revision: account.revision,
            ..after
        })
    }

    /// Removes the second factor of a user who has lost their device.
    pub async fn remove_second_factor(
        &self,
        caller: &Caller,
        id: UserId,
    ) -> Result<(), OperationError> {
        caller.require_admin()?;
        // One's own takes one's password.
        if caller.acts_as == Some(id) {
            return Err(OperationError::Forbidden);
        }
        let edit = self.edits.begin().await?;
        let mut account = find_account(&edit.db, id).await?;
        remove_second_factor(&edit.db, edit.now(), caller, &mut account).await?;
        edit.commit().await
    }

    /// Deletes the user with their tokens. What they did stays in the audit log.
    pub async fn delete(&self, caller: &Caller, id: UserId) -> Result<(), OperationError> {
        caller.require_admin()?;
        let edit = self.edits.begin().await?;
        let account = find_account(&edit.db, id).await?;
        let user = view(&edit.db, &account).await?;
        store::accounts::delete(&edit.db, id).await?;
        check_an_administrator_remains(&edit.db).await?;
        let entry = audit::entry(edit.now(), caller, Action::DeleteUser, &user.name);
        edit.audit(entry.before(&audited_user(&user))).await?;
        edit.commit().await
    }
}

pub(super) async fn find_account(
    db: &impl Db,
    id: UserId,
) -> Result<AccountRecord, OperationError> {
    store::accounts::get(db, id)
        .await?
        .ok_or(OperationError::NotFound(Subject::User))
}

/// Gives what an audit entry records of a user.
pub(crate) fn audited_user(user: &User) -> Value {
    let User {
        id,
        name,
        enabled,
        admin,
        grants,
        directory,
        second_factor: _,
        revision: _,
    } = user;
    let mut audited =
        json!({"id": id, "name": name, "enabled": enabled, "admin": admin, "grants": grants});
    if let Some(directory) = directory {
        audited["directory_groups"] = json!(directory.groups);
    }
    audited
}

async fn view(db: &impl Db, account: &AccountRecord) -> Result<User, OperationError> {
    let groups = store::groups::all(db).await?;
    Ok(account.view(&groups))
}

/// Sets everything but the password.
async fn apply_draft(
    db: &impl Db,
    account: &mut AccountRecord,
    draft: &UserDraft,
) -> Result<(), OperationError> {
    let namesake = store::accounts::by_name(db, &draft.name).await?;
    if namesake.is_some_and(|other| other.id != account.id) {
        return Err(InputError::Taken.at("name").into());
    }
    let grants = resolve_grants(&store::groups::all(db).await?, &draft.grants, "grants")?;
    account.name.clone_from(&draft.name);
    account.admin = draft.admin;
    account.enabled = draft.enabled.unwrap_or(true);
    account.grants = grants;
    Ok(())
}

/// Finds the groups that the grants name. `field` is where they stand in their request.
pub(super) fn resolve_grants(
    groups: &[GroupRecord],
    grants: &[Grant],
    field: &str,
) -> Result<BTreeMap<GroupId, GrantRecord>, OperationError> {
    let mut resolved = BTreeMap::new();
    if grants.is_empty() {
        return Ok(resolved);
    }
    let ids: BTreeMap<_, _> = groups
        .iter()
        .map(|group| (name_key(&group.name), group.id))
        .collect();
    for (index, grant) in grants.iter().enumerate() {
        let Some(id) = ids.get(&name_key(&grant.group)) else {
            let field = format!("{field}[{index}].group");
            return Err(lookup::unknown(Subject::Group, &grant.group, &field).into());
        };
        resolved.insert(
            *id,
            GrantRecord {
                role: grant.role,
                scripts: grant.scripts,
            },
        );
    }
    Ok(resolved)
}

/// Removes and audits the account's second factor, if it has one.
pub(crate) async fn remove_second_factor(
    db: &impl Db,
    now: Time,
    caller: &Caller,
    account: &mut AccountRecord,
) -> store::Result<()> {
    if account.second_factor.take().is_none() {
        return Ok(());
    }
    store::accounts::update(db, account).await?;
    store::audit::add(
        db,
        audit::entry(now, caller, Action::RemoveSecondFactor, &account.name),
    )
    .await
}

/// Only a local administrator counts, since they can sign in whatever happens to the directory.
async fn check_an_administrator_remains(db: &impl Db) -> Result<(), OperationError> {
    let accounts = store::accounts::all(db).await?;
    if accounts
        .iter()
        .any(|account| account.admin && account.enabled && account.directory.is_none())
    {
        Ok(())
    } else {
        Err(Conflict::LastAdministrator.into())
    }
}
