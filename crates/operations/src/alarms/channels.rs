//! Alarm channels. Anyone may learn their names, to attach one to a job, and administrators set
//! them up.

use std::sync::Arc;

use onbeat_model::{
    Action, Channel, ChannelDraft, ChannelSpec, DeliveryFailure, InputError, OperationError, Right,
    Subject,
};
use onbeat_records::{AuditEntry, ChannelRecord, Clock, GroupRecord, ReceiverKey};
use onbeat_store::{self as store, Db, Store};
use serde_json::{Value, json};

use crate::audit;
use crate::caller::Caller;
use crate::edit::{Edit, Edits, check_revision};
use crate::lookup::{self, MAX_JOBS_NAMED};
use crate::runtime::Runtime;

pub struct Channels {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) edits: Edits,
}

impl Channels {
    /// Lists the channels by name.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Channel>, OperationError> {
        let db = self.store.read().await?;
        let groups = store::groups::all(&db).await?;
        let channels = store::channels::all(&db).await?;
        Ok(channels
            .iter()
            .map(|channel| view(channel, &groups, caller))
            .collect())
    }

    pub async fn get(&self, caller: &Caller, name: &str) -> Result<Channel, OperationError> {
        let db = self.store.read().await?;
        let channel = find_channel(&db, name).await?;
        let groups = store::groups::all(&db).await?;
        Ok(view(&channel, &groups, caller))
    }

    /// Creates or replaces a channel. The channel is then told of the open alarms, and its backlog
    /// is tried at once.
    pub async fn save(
        &self,
        caller: &Caller,
        draft: &ChannelDraft,
    ) -> Result<Channel, OperationError> {
        caller.require_admin()?;
        let edit = self.edits.begin().await?;
        let old = store::channels::get(&edit.db, &draft.name).await?;
        let channel = prepare(&edit, caller, draft, old.as_ref()).await?;
        let groups = store::groups::all(&edit.db).await?;
        let entry = write(&edit, caller, old.as_ref(), &channel, &groups).await?;
        store::alarms::announce_open(&edit.db).await?;
        edit.audit(entry).await?;
        edit.commit().await?;
        Ok(view(&channel, &groups, caller))
    }

    pub async fn delete(&self, caller: &Caller, name: &str) -> Result<(), OperationError> {
        caller.require_admin()?;
        let edit = self.edits.begin().await?;
        let old = find_channel(&edit.db, name).await?;
        let key = ReceiverKey::channel(name);
        let jobs = store::jobs::naming(&edit.db, &key, MAX_JOBS_NAMED as u64).await?;
        lookup::require_unused(&jobs)?;
        store::channels::delete(&edit.db, name).await?;
        store::notices::forget(&edit.db, &key).await?;
        let groups = store::groups::all(&edit.db).await?;
        let before = view(&old, &groups, caller);
        let entry = audit::entry(edit.now(), caller, Action::DeleteChannel, &before.name);
        edit.audit(entry.before(&audited(&before))).await?;
        edit.commit().await
    }

    /// Sends a test message at once, bypassing the outbox. If it arrives, the channel's backlog
    /// follows. A failure is stored as that of any delivery is.
    pub async fn test(&self, caller: &Caller, name: &str) -> Result<(), OperationError> {
        caller.require_admin()?;
        let channel = find_channel(self.store.readers(), name).await?.spec;
        let entry = audit::entry(self.clock.now(), caller, Action::TestChannel, &channel.name);
        audit::record(&self.store, entry).await?;
        let outcome = self
            .runtime
            .send_test_message(&channel, caller.name())
            .await;

        let edit = self.edits.begin().await?;
        let now = edit.now();
        let key = ReceiverKey::channel(name);
        let mut receiver = store::notices::receiver(&edit.db, &key).await?;
        match &outcome {
            Ok(min_interval) => {
                receiver = receiver.delivered(now);
                receiver.next_at = Some(now + *min_interval);
            }
            Err(OperationError::Undelivered { failure }) => {
                // A test does not lengthen the wait before the next retry of an alarm.
                receiver.failures = receiver.failures.max(1);
                receiver.error = Some(DeliveryFailure::clone(failure));
            }
            Err(_) => return outcome.map(drop),
        }
        store::notices::save_receiver(&edit.db, &key, &receiver).await?;
        edit.commit().await?;
        outcome.map(drop)
    }
}

/// Validates a draft, and gives the record that is to replace `old`.
pub(crate) async fn prepare(
    edit: &Edit,
    caller: &Caller,
    draft: &ChannelDraft,
    old: Option<&ChannelRecord>,
) -> Result<ChannelRecord, OperationError> {
    let revision = old.map_or(0, |old| old.revision);
    if draft.if_revision == Some(0) && old.is_some() {
        return Err(InputError::Taken.at("name").into());
    }
    check_revision(draft.if_revision, revision)?;
    let mut spec = draft.validate(old.map(|old| &old.spec))?;
    let mut attached = Vec::new();
    for name in std::mem::take(&mut spec.groups) {
        let group = lookup::group_named(&edit.db, caller, &name, "groups").await?;
        attached.push(group.id);
    }
    Ok(ChannelRecord {
        spec,
        groups: attached,
        revision: revision + 1,
    })
}

/// Stores the channel, makes its backlog due and returns the audit entry. The caller announces the open alarms.
pub(crate) async fn write(
    edit: &Edit,
    caller: &Caller,
    old: Option<&ChannelRecord>,
    channel: &ChannelRecord,
    groups: &[GroupRecord],
) -> Result<AuditEntry, OperationError> {
    store::channels::save(&edit.db, channel).await?;
    let key = ReceiverKey::channel(&channel.spec.name);
    let mut receiver = store::notices::receiver(&edit.db, &key).await?;
    receiver.next_at = None;
    receiver.failures = receiver.failures.min(1);
    store::notices::save_receiver(&edit.db, &key, &receiver).await?;

    let replaced = old
        .iter()
        .flat_map(|old| replaced_secrets(&old.spec, &channel.spec))
        .collect();
    let before = old.map(|old| audited(&view(old, groups, caller)));
    Ok(
        audit::entry(edit.now(), caller, Action::SaveChannel, &channel.spec.name)
            .before(&before)
            .after(&audited(&view(channel, groups, caller)))
            .replacing_secrets(replaced),
    )
}

async fn find_channel(db: &impl Db, name: &str) -> Result<ChannelRecord, OperationError> {
    store::channels::get(db, name)
        .await?
        .ok_or(OperationError::NotFound(Subject::Channel))
}

/// Gives what an audit entry records of a channel. `to` becomes `email`, because in other entries
/// `to` is the end of a range.
fn audited(channel: &Channel) -> Value {
    let Channel {
        name,
        kind,
        to,
        host,
        signed,
        language,
        everything,
        groups,
        remind_every,
        revision: _,
    } = channel;
    json!({
        "name": name, "kind": kind, "email": to, "host": host, "signed": signed,
        "language": language, "everything": everything, "groups": groups,
        "remind_every": remind_every,
    })
}

fn replaced_secrets(old: &ChannelSpec, new: &ChannelSpec) -> impl Iterator<Item = String> + use<> {
    let has_new_secret = new.secret.is_some() && new.secret != old.secret;
    [("url", new.url != old.url), ("secret", has_new_secret)]
        .into_iter()
        .filter(|(_, is_replaced)| *is_replaced)
        .map(|(name, _)| name.to_owned())
}

/// Only an administrator sees where a channel leads.
fn view(channel: &ChannelRecord, groups: &[GroupRecord], caller: &Caller) -> Channel {
    let spec = &channel.spec;
    let attached = groups
        .iter()
        .filter(|group| channel.groups.contains(&group.id) && caller.may(Right::View, group.id));
    Channel {
        name: spec.name.clone(),
        kind: spec.kind,
        to: if caller.is_admin() {
            spec.to.clone()
        } else {
            Vec::new()
        },
        host: spec.host().filter(|_| caller.is_admin()),
        signed: spec.secret.is_some(),
        language: spec.language,
        everything: spec.everything,
        groups: attached.map(|group| group.name.clone()).collect(),
        remind_every: spec.remind_every,
        revision: channel.revision,
    }
}
