//! Merges the planned groups with the stored ones.

use std::collections::HashMap;

use onbeat_model::xxl::Table;
use onbeat_model::{Action, GroupId, name_key};
use onbeat_records::{ChangedIds, GroupMark, GroupRecord, fingerprint};
use onbeat_store::{self as store, imports};

use super::context::Context;
use super::ids::IdAllocator;
use crate::caller::Caller;
use crate::edit::Edit;
use crate::groups::write::{new_token, settings};
use crate::import::plan::PlannedGroup;
use crate::{audit, secret};

#[derive(Default)]
pub(super) struct GroupWrites {
    /// Each planned group as it will be, in the plan's order.
    pub all: Vec<GroupRecord>,
    /// The groups to write, each with what it was before.
    changed: Vec<(GroupRecord, Option<GroupRecord>)>,
    marks: Vec<(String, GroupMark)>,
    highest_id: i32,
}

pub(super) async fn merge(
    context: &mut Context<'_>,
    planned: Vec<PlannedGroup>,
    last_id: i64,
    shared_token: Option<&str>,
) -> store::Result<GroupWrites> {
    let stored = store::groups::all(&store::Strict(context.db)).await?;
    let marks = imports::marks::<GroupMark>(context.db).await?;
    let deleted = imports::deleted_groups(context.db).await?;
    let by_id: HashMap<_, _> = stored.iter().map(|group| (group.id, group)).collect();
    let by_name: HashMap<_, _> = stored
        .iter()
        .map(|group| (name_key(&group.name), group))
        .collect();
    let used = by_id.keys().map(|id| id.0).chain(deleted).collect();
    let wanted = planned.iter().map(|group| group.xxl_id);
    let mut ids = IdAllocator::new(Table::Group, used, 0, wanted, last_id);

    let mut writes = GroupWrites::default();
    for planned in planned {
        let origin = name_key(&planned.spec.name);
        let mark = marks.get(&origin);
        let old = mark
            .and_then(|mark| by_id.get(&mark.id))
            .or(by_name.get(&origin))
            .copied();
        let is_changed_here = old.is_some_and(|old| mark != Some(&mark_of(old)));
        let mut group = match old {
            Some(old) if is_changed_here => keep(context, old, &planned, shared_token),
            Some(old) => replace(context, old, planned),
            None => {
                let id = GroupId(ids.allocate(planned.xxl_id, &mut context.notes));
                let token = planned.token.unwrap_or_else(new_token);
                GroupRecord::from_spec(planned.spec, id, token, &[])
            }
        };
        match old {
            Some(old) if settings(old) == settings(&group) && old.token == group.token => {
                context.report.groups.unchanged += 1;
                writes.all.push(old.clone());
                continue;
            }
            Some(old) => {
                context.report.groups.updated += 1;
                group.revision = old.revision + 1;
            }
            None => context.report.groups.created += 1,
        }
        if !is_changed_here {
            writes.marks.push((origin, mark_of(&group)));
        }
        writes.changed.push((group.clone(), old.cloned()));
        writes.all.push(group);
    }
    writes.highest_id = ids.highest;
    Ok(writes)
}

/// A group that was made or changed here keeps its settings, except that it must be able to run its
/// jobs.
fn keep(
    context: &mut Context<'_>,
    old: &GroupRecord,
    planned: &PlannedGroup,
    shared_token: Option<&str>,
) -> GroupRecord {
    let mut note = |detail: &str| context.notes.differs(Table::Group, planned.xxl_id, detail);
    let token = planned
        .token
        .as_deref()
        .or(planned.spec.tokenless.then_some(""));
    let is_admitted =
        |token| old.admits(token, context.now) || secret::matches(shared_token, token);
    if !token.is_none_or(is_admitted) {
        note("It is here already, and keeps a token that its executors will have to be given.");
    }
    let addresses = planned.spec.addresses.iter().map(|listed| &listed.address);
    if !addresses.eq(old.listed.iter().map(|listing| &listing.address)) {
        note("It is here already, and keeps its own list of addresses, which is another.");
    }
    if i64::from(old.id.0) != planned.xxl_id {
        note(&format!("It is here already, with the id {}.", old.id));
    }
    if planned.spec.scripts && !old.scripts {
        note("It is here already, and now allows scripts, since it gets jobs that are.");
    }
    let mut group = old.clone();
    group.scripts |= planned.spec.scripts;
    group
}

/// A group that is still as an earlier import left it follows XXL-JOB, but never loses the right to
/// scripts.
fn replace(context: &mut Context<'_>, old: &GroupRecord, planned: PlannedGroup) -> GroupRecord {
    let token = match planned.token {
        Some(token) => {
            if token != old.token {
                let detail = "Its token is no longer the one that an earlier import gave it.";
                context.notes.differs(Table::Group, planned.xxl_id, detail);
            }
            token
        }
        None if old.tokenless == planned.spec.tokenless => old.token.clone(),
        // With no token to take over, the group must not be left with one that an earlier import
        // was given.
        None => new_token(),
    };
    let mut group = GroupRecord::from_spec(planned.spec, old.id, token, &[]);
    group.scripts |= old.scripts;
    group.copy_logs = old.copy_logs;
    group.executor_labels.clone_from(&old.executor_labels);
    group
}

fn mark_of(group: &GroupRecord) -> GroupMark {
    GroupMark {
        id: group.id,
        revision: group.revision,
        token: fingerprint(&group.token),
    }
}

impl GroupWrites {
    pub async fn store(
        self,
        edit: &Edit,
        caller: &Caller,
        changed: &mut ChangedIds,
    ) -> store::Result<()> {
        let mut groups = Vec::new();
        let mut entries = Vec::new();
        for (group, old) in self.changed {
            let entry = |action| audit::group_entry(edit.now(), caller, action, &group);
            let entry = match old {
                Some(old) => entry(Action::UpdateGroup).before(&settings(&old)),
                None => entry(Action::CreateGroup),
            };
            entries.push(entry.after(&settings(&group)));
            changed.add(ChangedIds::of_group(group.id));
            groups.push(group);
        }
        imports::save_groups(&edit.db, &groups).await?;
        imports::draw_group_ids_after(&edit.db, self.highest_id).await?;
        store::audit::add_many(&edit.db, entries).await?;
        imports::save_marks(&edit.db, &self.marks).await
    }
}
