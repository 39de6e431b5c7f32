//! Channels as definitions, which hold neither their URL nor their signing secret.

use onbeat_model::{Change, ChannelDraft, DefinitionKind, OperationError, name_key};
use onbeat_records::{AuditEntry, ChannelRecord, GroupRecord};
use onbeat_store as store;

use crate::alarms::channels;
use crate::caller::Caller;
use crate::edit::Edit;

/// Writes the channel, unless it is already as defined.
///
/// Even an unchanged one takes an administrator, or a dry run would confirm a guess at where the channel leads.
pub(super) async fn define(
    edit: &Edit,
    caller: &Caller,
    draft: &ChannelDraft,
) -> Result<Option<(Change, AuditEntry)>, OperationError> {
    caller.require_admin()?;
    let old = store::channels::get(&edit.db, &draft.name).await?;
    let mut new = channels::prepare(edit, caller, draft, old.as_ref()).await?;
    if let Some(old) = &old {
        new.spec.name.clone_from(&old.spec.name);
    }
    let groups = store::groups::all(&edit.db).await?;
    let before = old.as_ref().map(|old| definition(old, &groups));
    let after = Some(definition(&new, &groups));
    let is_visibly_changed = before != after;
    let has_other_secrets = old
        .as_ref()
        .is_some_and(|old| old.spec.url != new.spec.url || old.spec.secret != new.spec.secret);
    if !is_visibly_changed && !has_other_secrets {
        return Ok(None);
    }

    let entry = channels::write(edit, caller, old.as_ref(), &new, &groups).await?;
    let mut change = Change::new(DefinitionKind::Channel, &new.spec.name, before, after);
    if is_visibly_changed && has_other_secrets {
        change.warning = Some("Its URL or its secret changes too.".to_owned());
    }
    Ok(Some((change, entry)))
}

pub(super) fn definition(channel: &ChannelRecord, groups: &[GroupRecord]) -> ChannelDraft {
    let attached = groups
        .iter()
        .filter(|group| channel.groups.contains(&group.id));
    let mut groups = Vec::from_iter(attached.map(|group| group.name.clone()));
    groups.sort_by_cached_key(|name| name_key(name));
    let spec = &channel.spec;
    ChannelDraft {
        name: spec.name.clone(),
        kind: Some(spec.kind),
        to: spec.to.clone(),
        language: spec.language,
        everything: spec.everything,
        groups,
        remind_every: Some(spec.remind_every.into()),
        ..ChannelDraft::default()
    }
}
