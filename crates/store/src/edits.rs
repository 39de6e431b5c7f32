//! The numbered list of edits, from which each server learns what users have changed through any
//! server.

use crate::{encryption, secrets};
use onbeat_records::GroupScope;
use std::collections::{BTreeSet, HashMap};

use onbeat_migration::FORMAT;
use onbeat_model::{JobId, Time};
use onbeat_records::{ChangedIds, DefinitionChanges};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, Select};

use crate::connection::{Db, Strict};
use crate::error::{Result, StoreError, if_readable};
use crate::reading::decode_all;
use crate::set_aside::Withheld;
use crate::stored::{decode, encode, millis};
use crate::tables::{edit, edit_lock};
use crate::{bulk, calendars, groups, holds, jobs};

/// An engine applies a piece without a pause, and stores its cursors in one batch.
const JOBS_PER_PIECE: usize = 500;
const GROUPS_PER_PIECE: usize = 100;

/// Takes the edit lock, which the transaction then holds until it ends. It fails if the database
/// has been upgraded, so a server that an upgrade has left behind can neither edit nor join, even
/// after a freeze. Nor can one that lacks the key with which the others encrypt.
pub(crate) async fn lock(db: &impl Db) -> Result<()> {
    require_own_format(db, edit_lock::Entity::find().lock_exclusive()).await?;
    encryption::refresh(db).await.map(drop)
}

/// Fails with [`StoreError::Superseded`] if a newer release has upgraded the database.
pub async fn check_format(db: &impl Db) -> Result<()> {
    require_own_format(db, edit_lock::Entity::find()).await
}

/// Reads only the column that every later format keeps.
async fn require_own_format(db: &impl Db, row: Select<edit_lock::Entity>) -> Result<()> {
    let formats: Vec<i32> = row
        .select_only()
        .column(edit_lock::Column::Format)
        .into_tuple()
        .all(db)
        .await?;
    match formats.into_iter().find(|format| *format > FORMAT) {
        Some(format) => Err(StoreError::Superseded { format }),
        None => Ok(()),
    }
}

/// The number of the latest edit.
pub async fn version(db: &impl Db) -> Result<i64> {
    Ok(edit_lock::Entity::find()
        .one(db)
        .await?
        .map_or(0, |row| row.version))
}

/// Adds an edit to the list. The transaction must hold the edit lock.
pub async fn add(db: &impl Db, changes: &ChangedIds, at: Time) -> Result<()> {
    let version = version(db).await? + 1;
    edit_lock::Entity::update_many()
        .col_expr(edit_lock::Column::Version, Expr::value(version))
        .exec(db)
        .await?;
    bulk::insert::<edit::Entity>(
        db,
        vec![edit::Model {
            version,
            at: millis(at),
            changes: encode(changes),
        }],
    )
    .await
}

/// What some edits have changed, to be given to an engine piece by piece.
///
/// The engine works between two pieces, so their order keeps every job whole. Groups and calendars arrive before the
/// jobs that need them, and are deleted last. A child comes before its parents, whose ends it would otherwise miss.
pub struct Unread {
    /// The number of the last of these edits.
    pub latest: i64,
    /// The groups and calendars that exist, and those that are deleted.
    defined: DefinitionChanges,
    deleted: DefinitionChanges,
    jobs: std::vec::IntoIter<JobId>,
}

impl Unread {
    /// Gives the next definitions as they are now. `db` must be the transaction that [`since`] was given.
    pub async fn next_piece(&mut self, db: &impl Db) -> Result<DefinitionChanges> {
        let groups = &mut self.defined.groups;
        let mut piece = DefinitionChanges {
            groups: groups.drain(..groups.len().min(GROUPS_PER_PIECE)).collect(),
            ..DefinitionChanges::default()
        };
        let ids = GroupScope(Some(piece.groups.iter().map(|(id, _)| *id).collect()));
        if !piece.groups.is_empty() {
            piece.secrets = secrets::readable_in(db, &ids).await?;
        }
        if groups.is_empty() {
            piece.calendars.append(&mut self.defined.calendars);
            piece.holds = self.defined.holds.take();
            let ids = self.jobs.by_ref().take(JOBS_PER_PIECE).collect();
            let jobs = if_readable(jobs::get_many(db, ids).await)?;
            piece.jobs = jobs.ok_or(StoreError::EditsUnreadable)?;
            let parents = piece.jobs.iter().flat_map(|job| &job.parents);
            let parents = parents.map(|(parent, _)| *parent).collect();
            piece.ancestors = jobs::ancestors(db, &parents).await?;
        }
        if self.is_finished() {
            piece.groups.append(&mut self.deleted.groups);
            piece.calendars.append(&mut self.deleted.calendars);
        }
        if concerns_withheld(&piece, &db.set_aside().withheld()) {
            return Err(StoreError::EditsUnreadable);
        }
        Ok(piece)
    }

    /// Whether the piece that was just given is the last. There is always at least one.
    pub fn is_finished(&self) -> bool {
        self.defined.groups.is_empty() && self.jobs.len() == 0
    }
}

/// Finds what the edits after `seen` have changed. Jobs that are withheld from the engine are left out. Skipping any
/// other row would hide a change for good, so this call or a piece fails with [`StoreError::EditsUnreadable`] instead.
pub async fn since(db: &impl Db, seen: i64) -> Result<Unread> {
    if_readable(read_since(&Strict(db), seen).await)?.ok_or(StoreError::EditsUnreadable)
}

async fn read_since(db: &impl Db, seen: i64) -> Result<Unread> {
    let rows = edit::Entity::find()
        .filter(edit::Column::Version.gt(seen))
        .all(db)
        .await?;
    let latest = rows.iter().map(|row| row.version).fold(seen, i64::max);
    let mut changed = ChangedIds::default();
    for ids in decode_all(db, &rows, |row| decode("changes", &row.changes))? {
        changed.add(ids);
    }
    changed
        .jobs
        .retain(|job| !db.set_aside().withheld().jobs.contains(job));

    let mut defined = DefinitionChanges::default();
    let mut deleted = DefinitionChanges::default();
    for id in changed.groups {
        match groups::get(db, id).await? {
            None => deleted.groups.push((id, None)),
            group => defined.groups.push((id, group)),
        }
    }
    for key in changed.calendars {
        match calendars::get(db, &key).await? {
            None => deleted.calendars.push((key, None)),
            calendar => defined.calendars.push((key, calendar)),
        }
    }
    if changed.holds {
        defined.holds = Some(holds::all(db).await?);
    }
    let edges = if changed.jobs.len() > JOBS_PER_PIECE {
        jobs::edges(db).await?
    } else {
        Vec::new()
    };
    Ok(Unread {
        latest,
        defined,
        deleted,
        jobs: children_first(&changed.jobs, &edges).into_iter(),
    })
}

/// `edges` are pairs of parent and child.
fn children_first(jobs: &BTreeSet<JobId>, edges: &[(JobId, JobId)]) -> Vec<JobId> {
    let mut parents = HashMap::<JobId, Vec<JobId>>::new();
    let mut children_to_come = HashMap::<JobId, usize>::new();
    for (parent, child) in edges {
        if jobs.contains(parent) && jobs.contains(child) {
            parents.entry(*child).or_default().push(*parent);
            *children_to_come.entry(*parent).or_default() += 1;
        }
    }
    let is_childless = |job: &JobId| !children_to_come.contains_key(job);
    let mut ready = Vec::from_iter(jobs.iter().rev().copied().filter(is_childless));
    let mut order = Vec::with_capacity(jobs.len());
    while let Some(child) = ready.pop() {
        order.push(child);
        for parent in parents.remove(&child).unwrap_or_default() {
            match children_to_come.remove(&parent) {
                Some(count @ 2..) => _ = children_to_come.insert(parent, count - 1),
                _ => ready.push(parent),
            }
        }
    }
    // Only a cycle that was made by hand in the database leaves any.
    order.extend(children_to_come.into_keys());
    order
}

/// Whether the changes involve a group or a calendar that the engine was not given, although its
/// row may have been repaired since.
fn concerns_withheld(changes: &DefinitionChanges, withheld: &Withheld) -> bool {
    let DefinitionChanges {
        groups,
        secrets: _,
        calendars,
        jobs,
        ancestors: _,
        holds: _,
    } = changes;
    groups.iter().any(|(id, _)| withheld.groups.contains(id))
        || calendars
            .iter()
            .any(|(key, _)| withheld.calendars.contains(key))
        || jobs.iter().any(|job| withheld.is_needed_by(job))
}

pub async fn delete_before(db: &impl Db, time: Time) -> Result<()> {
    edit::Entity::delete_many()
        .filter(edit::Column::At.lt(millis(time)))
        .exec(db)
        .await?;
    Ok(())
}
