//! Applies a group's new definition, or its deletion, to its executors.

use onbeat_records::SecretRecord;
use std::sync::Arc;

use onbeat_model::{ExecutorState, GroupId, Time};
use onbeat_records::{Dialect, GroupRecord, Target};

use super::changes::executor_changed;
use crate::call::CallKind;
use crate::state::{EngineState, Executor, Group};

/// Adds a group, or replaces its definition. It has no secrets until [`add_secrets`].
pub(crate) fn define(engine: &mut EngineState, record: GroupRecord) {
    let id = record.id;
    let now = engine.now;
    let groups = &mut engine.fleet.groups;
    let group = groups
        .entry(id)
        .or_insert_with(|| Group::new(record.clone()));
    let previous = std::mem::replace(&mut group.record, record);
    group.secrets = Default::default();
    if group.record.executor_labels != previous.executor_labels {
        group.live_version += 1;
        group.clear_candidates();
        // A job that is queued at one executor may fit others now.
        let queued = group
            .executors
            .values()
            .flat_map(|executor| executor.queue.iter());
        engine.ready_jobs.extend(queued);
    }
    expel_unaccepted(group, &previous, now);
    add_listed(group, &previous, now);
    group.record.old_token.take_if(|old| old.until <= now);
    group.update_live();

    engine.group_alarms.check_at(now, id);
    let awaiting_executor = std::mem::take(&mut group.jobs_awaiting_executor);
    engine.ready_jobs.extend(awaiting_executor);
    engine.ready_jobs.extend(group.permit_queue.iter());

    let old_token_expires_at = group.record.old_token.as_ref().map(|old| old.until);
    for address in group.addresses() {
        executor_changed(engine, id, &address, now);
        let has_expelled_link = engine.fleet.executor(id, &address).is_some_and(|executor| {
            executor.link.is_some() && executor.state == ExecutorState::Gone
        });
        if has_expelled_link {
            engine.call(id, &address, CallKind::Dismiss);
        }
    }
    if let Some(at) = old_token_expires_at {
        engine.fleet.maintain_by(at, now);
    }
}

/// Gives groups that have just been defined their secrets.
pub(crate) fn add_secrets(engine: &mut EngineState, secrets: Vec<SecretRecord>) {
    for secret in secrets {
        if let Some(group) = engine.fleet.group_mut(secret.group) {
            group.secrets.insert(secret);
        }
    }
}

pub(crate) fn delete(engine: &mut EngineState, id: GroupId) {
    let Some(group) = engine.fleet.group(id) else {
        return;
    };
    for address in group.addresses() {
        engine.call(id, &address, CallKind::Dismiss);
        if engine.partitions.holds(id) {
            engine.write_now().save_executor(id, &address, None);
        }
    }
    engine.fleet.groups.remove(&id);
}

/// Ends the registrations whose token no longer works, and marks the executors that the group no
/// longer accepts as gone.
fn expel_unaccepted(group: &mut Group, previous: &GroupRecord, now: Time) {
    let record = &group.record;
    let was_own = |token: &str| {
        let old_token = previous.old_token.as_ref();
        token == previous.token || old_token.is_some_and(|old| old.token == token)
    };
    let is_revoked = |token: &str| {
        (was_own(token) && !is_own_token(record, token, now))
            || (token.is_empty() && !record.tokenless)
    };
    let is_hand_entered = group.is_hand_entered();
    for (address, executor) in &mut group.executors {
        if is_revoked(&executor.target.token) {
            executor.registered = false;
        }
        let is_accepted = if is_hand_entered {
            let mut listed = record.listed.iter();
            listed.any(|listing| listing.address == *address)
        } else {
            executor.registered
        };
        if !is_accepted {
            executor.state = ExecutorState::Gone;
        }
    }
}

/// Adds or updates an executor for each hand-entered address.
fn add_listed(group: &mut Group, previous: &GroupRecord, now: Time) {
    let record = &group.record;
    for listing in &record.listed {
        let mut target = Target::listening(
            listing.address.clone(),
            listing.token.clone(),
            record.name.clone(),
            Dialect::default(),
        );
        let executor = group
            .executors
            .entry(listing.address.clone())
            .or_insert_with(|| Executor::new(target.clone(), now));
        // While the group's old token still works, an executor that registers with the old token
        // is also called with it.
        let both_tokens_work = is_own_token(record, &listing.token, now)
            && is_own_token(record, &executor.target.token, now);
        let keeps_registration =
            executor.registered && (previous.listed.contains(listing) || both_tokens_work);
        if !keeps_registration {
            target.dialect = executor.target.dialect;
            executor.target = Arc::new(target);
            executor.registered = false;
        }
        if executor.state == ExecutorState::Gone {
            executor.state = ExecutorState::Live;
        }
    }
}

fn is_own_token(group: &GroupRecord, token: &str, now: Time) -> bool {
    group.own_tokens(now).any(|own| own == token)
}
