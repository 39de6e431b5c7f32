//! The operations on a group's secrets. Whoever may write a script there could print any of them, so that is the right to
//! change them. No operation gives a value back.

use onbeat_model::{
    Action, Conflict, GroupId, GroupSecret, InputError, OperationError, Right, SecretDraft,
    Subject, limits, name_key,
};
use onbeat_records::{AuditEntry, ChangedIds, GroupRecord, SecretRecord};
use onbeat_store::{self as store, Db, Store};

use crate::audit;
use crate::caller::Caller;
use crate::edit::{Edit, Edits};

pub struct Secrets {
    pub(crate) store: Store,
    pub(crate) edits: Edits,
}

impl Secrets {
    pub async fn list(
        &self,
        caller: &Caller,
        group: GroupId,
    ) -> Result<Vec<GroupSecret>, OperationError> {
        let db = self.store.read().await?;
        find_group(&db, caller, Right::View, group).await?;
        Ok(store::secrets::list(&db, group).await?)
    }

    /// Adds a secret or replaces its value. Once this has returned, every attempt that starts gets the new value.
    pub async fn save(
        &self,
        caller: &Caller,
        group: GroupId,
        name: &str,
        draft: &SecretDraft,
    ) -> Result<GroupSecret, OperationError> {
        let edit = self.edits.begin().await?;
        let group = find_group(&edit.db, caller, Right::EditScripts, group).await?;
        let record = SecretRecord {
            group: group.id,
            name: GroupSecret::validate_name(name).map_err(|error| error.at("name"))?,
            value: draft.validate().map_err(|error| error.at("value"))?,
            updated_at: edit.now(),
            updated_by: caller.name().to_owned(),
        };
        store::secrets::save(&edit.db, &record).await?;
        let all = store::secrets::list(&edit.db, group.id).await?;
        if all.len() > limits::SECRETS_PER_GROUP {
            let max = limits::SECRETS_PER_GROUP;
            return Err(InputError::TooMany { max }.at("secrets").into());
        }
        let saved = named(all, &record.name)?;
        edit.audit(audit_entry(
            &edit,
            caller,
            Action::SaveSecret,
            &group,
            &saved,
        ))
        .await?;
        edit.commit_and_sync(ChangedIds::of_group(group.id)).await?;
        Ok(saved)
    }

    /// Deletes a secret that no job names.
    pub async fn delete(
        &self,
        caller: &Caller,
        group: GroupId,
        name: &str,
    ) -> Result<(), OperationError> {
        let edit = self.edits.begin().await?;
        let group = find_group(&edit.db, caller, Right::EditScripts, group).await?;
        let secret = named(store::secrets::list(&edit.db, group.id).await?, name)?;
        if !secret.jobs.is_empty() {
            let path = |job| format!("{}/{job}", group.name);
            let jobs = secret.jobs.iter().map(path).collect();
            return Err(Conflict::InUse { jobs }.into());
        }
        store::secrets::delete(&edit.db, group.id, &secret.name).await?;
        edit.audit(audit_entry(
            &edit,
            caller,
            Action::DeleteSecret,
            &group,
            &secret,
        ))
        .await?;
        edit.commit_and_sync(ChangedIds::of_group(group.id)).await
    }
}

async fn find_group(
    db: &impl Db,
    caller: &Caller,
    right: Right,
    id: GroupId,
) -> Result<GroupRecord, OperationError> {
    caller.require(right, id, Subject::Group)?;
    let group = store::groups::get(db, id).await?;
    group.ok_or(OperationError::NotFound(Subject::Group))
}

fn named(secrets: Vec<GroupSecret>, name: &str) -> Result<GroupSecret, OperationError> {
    let found = secrets
        .into_iter()
        .find(|secret| name_key(&secret.name) == name_key(name));
    found.ok_or(OperationError::NotFound(Subject::Secret))
}

fn audit_entry(
    edit: &Edit,
    caller: &Caller,
    action: Action,
    group: &GroupRecord,
    secret: &GroupSecret,
) -> AuditEntry {
    let subject = format!("{}/{}", group.name, secret.name);
    AuditEntry {
        group: Some(group.id),
        ..audit::entry(edit.now(), caller, action, &subject)
    }
}
