//! Writes a group within an open edit, for the service, an apply and an import. No right is checked
//! here.

use std::collections::HashMap;

use onbeat_model::{Action, GroupDraft, GroupId, GroupSpec, InputError, OperationError, Time};
use onbeat_records::{AuditEntry, GroupRecord, Listing};
use onbeat_store::{self as store, Db};

use crate::caller::Caller;
use crate::edit::Edit;
use crate::{audit, secret};

const TOKEN_LENGTH: usize = 32;

pub(crate) fn new_token() -> String {
    secret::generate(TOKEN_LENGTH)
}

/// Gives a group's settings without its tokens, as an audit entry records them.
pub(crate) fn settings(group: &GroupRecord) -> GroupDraft {
    GroupDraft::from(&group.view(&[], &HashMap::new(), Time::UNIX_EPOCH))
}

pub(crate) async fn create(
    edit: &Edit,
    caller: &Caller,
    spec: GroupSpec,
) -> Result<(GroupRecord, AuditEntry), OperationError> {
    let mut group = GroupRecord::from_spec(spec, GroupId(0), new_token(), &[]);
    check_name_is_free(&edit.db, &group).await?;
    store::groups::insert(&edit.db, &mut group).await?;
    let entry = audit::group_entry(edit.now(), caller, Action::CreateGroup, &group)
        .after(&settings(&group));
    Ok((group, entry))
}

/// Replaces `old` with `group`, and sets the latter's revision.
pub(crate) async fn update(
    edit: &Edit,
    caller: &Caller,
    old: &GroupRecord,
    group: &mut GroupRecord,
) -> Result<AuditEntry, OperationError> {
    group.executor_labels.clone_from(&old.executor_labels);
    let has_changed = settings(group) != settings(old) || group.listed != old.listed;
    group.revision = old.revision + i64::from(has_changed);
    let suits_built_in =
        group.is_built_in() && group.listed.is_empty() && !group.scripts && !group.tokenless;
    if old.is_built_in() && !suits_built_in {
        return Err(InputError::BuiltIn.at("name").into());
    }
    check_name_is_free(&edit.db, group).await?;
    store::groups::update(&edit.db, group).await?;
    let entry = audit::group_entry(edit.now(), caller, Action::UpdateGroup, group);
    let has_new_token = |listing: &&Listing| {
        let was = old.listed.iter().find(|was| was.address == listing.address);
        listing.token != *was.map_or(&group.token, |was| &was.token)
    };
    let replaced = group.listed.iter().filter(has_new_token);
    let replaced = replaced
        .map(|listing| listing.address.to_string())
        .collect();
    Ok(entry
        .before(&settings(old))
        .after(&settings(group))
        .replacing_secrets(replaced))
}

async fn check_name_is_free(db: &impl Db, group: &GroupRecord) -> Result<(), OperationError> {
    match store::groups::by_name(db, &group.name).await? {
        Some(other) if other.id != group.id => Err(InputError::Taken.at("name").into()),
        _ => Ok(()),
    }
}
