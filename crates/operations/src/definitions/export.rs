//! Turns what is stored into definitions.

use std::collections::HashSet;

use onbeat_model::{ChannelDraft, Definitions, GroupDefinition, name_key};
use onbeat_records::{GroupRecord, GroupScope};
use onbeat_store::{self as store, Db};

use super::channels;

pub(super) async fn read(db: &impl Db, scope: &GroupScope) -> store::Result<Definitions> {
    // An export that lacked an unreadable row would pass for complete, and pruning with it would
    // delete what that row defines.
    let db = &store::Strict(db);
    let mut jobs = store::jobs::among(db, scope).await?;
    let mut calendars = store::calendars::all(db).await?;
    // An export of some groups has only the calendars that their jobs name.
    if scope.0.is_some() {
        let named: HashSet<_> = jobs
            .iter()
            .filter_map(|job| job.spec.schedule.as_ref()?.calendar.as_deref())
            .map(name_key)
            .collect();
        calendars.retain(|calendar| named.contains(&name_key(&calendar.name)));
    }
    let mut groups = store::groups::all(db).await?;
    groups.retain(|group| {
        scope.includes(group.id)
            && (!group.is_built_in() || jobs.iter().any(|job| job.group == group.id))
    });

    // The lists are sorted here, because the database's order would depend on its collation.
    jobs.sort_by_cached_key(|job| (name_key(&job.spec.group), name_key(&job.spec.name)));
    calendars.sort_by_cached_key(|calendar| name_key(&calendar.name));
    groups.sort_by_cached_key(|group| name_key(&group.name));
    Ok(Definitions {
        calendars: calendars.iter().map(Into::into).collect(),
        jobs: jobs.iter().map(|job| (&job.spec).into()).collect(),
        groups: groups.iter().map(group_definition).collect(),
        channels: Vec::new(),
        sign_in_rules: None,
    })
}

pub(super) async fn read_channels(db: &impl Db) -> store::Result<Vec<ChannelDraft>> {
    let db = &store::Strict(db);
    let groups = store::groups::all(db).await?;
    let mut records = store::channels::all(db).await?;
    records.sort_by_cached_key(|channel| name_key(&channel.spec.name));
    let definition = |channel| channels::definition(channel, &groups);
    Ok(records.iter().map(definition).collect())
}

/// The settings are stated even at their defaults, because an apply leaves alone
/// what is not stated.
pub(super) fn group_definition(group: &GroupRecord) -> GroupDefinition {
    GroupDefinition {
        name: group.name.clone(),
        title: Some(group.title.clone()).filter(|title| !title.is_empty()),
        scripts: Some(group.scripts),
        max_concurrent: Some(group.max_concurrent.unwrap_or(0)),
        copy_logs: Some(group.copy_logs),
    }
}
