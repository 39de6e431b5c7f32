//! The queue for a group's permits, which all servers share. A run may start while its entry is
//! among as many at the front as the group's cap allows.
//!
//! Positions are given out under a lock on the group's counter, so they commit in their order, and
//! a run that has reached the front stays there unless it gives way itself.

use onbeat_model::Priority;
use std::collections::BTreeMap;

use onbeat_model::{GroupId, RunId};
use onbeat_records::{Partitions, PermitChange};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::bulk;
use crate::connection::Db;
use crate::error::Result;
use crate::sql::in_partitions;
use crate::tables::{group_permit, permit_counter};

pub(crate) async fn write(db: &impl Db, changes: &BTreeMap<RunId, PermitChange>) -> Result<()> {
    let mut released = Vec::new();
    let mut permits = Vec::new();
    let mut enqueued = BTreeMap::<GroupId, Vec<(RunId, Priority)>>::new();
    let permit = |run: RunId, group: GroupId, position, priority: Priority| group_permit::Model {
        run_id: run.0,
        group_id: group.0,
        position,
        priority: priority as i32,
    };
    for (&run, &change) in changes {
        match change {
            PermitChange::Enqueue(group, priority) | PermitChange::GiveWay(group, priority) => {
                enqueued.entry(group).or_default().push((run, priority))
            }
            PermitChange::Grant(group) => permits.push(permit(run, group, 0, Priority::Low)),
            PermitChange::Release => released.push(run.0),
        }
    }
    bulk::delete::<group_permit::Entity>(db, group_permit::Column::RunId, released).await?;
    for (group, runs) in enqueued {
        let increment = permit_counter::Model {
            group_id: group.0,
            last_position: runs.len() as i64,
        };
        bulk::accumulate::<permit_counter::Entity>(
            db,
            vec![increment],
            &[permit_counter::Column::LastPosition],
            None,
        )
        .await?;
        let counter = permit_counter::Entity::find_by_id(group.0).one(db).await?;
        let last = counter.map_or(0, |row| row.last_position);
        permits.extend(
            runs.iter()
                .rev()
                .zip(0..)
                .map(|((run, priority), behind)| permit(*run, group, last - behind, *priority)),
        );
    }
    bulk::upsert::<group_permit::Entity>(
        db,
        permits,
        &[
            group_permit::Column::Position,
            group_permit::Column::Priority,
        ],
    )
    .await
}

/// Gives the first `count` runs in the group's queue.
pub async fn first(db: &impl Db, group: GroupId, count: u32) -> Result<Vec<(RunId, Priority)>> {
    let priority = |row: &group_permit::Model| {
        Priority::ALL
            .iter()
            .copied()
            .find(|priority| *priority as i32 == row.priority)
    };
    let queue = group_permit::Entity::find()
        .filter(group_permit::Column::GroupId.eq(group.0))
        .order_by_asc(group_permit::Column::Position);
    Ok(queue
        .limit(u64::from(count))
        .all(db)
        .await?
        .iter()
        .map(|row| (RunId(row.run_id), priority(row).unwrap_or_default()))
        .collect())
}

pub(crate) async fn of_partitions(db: &impl Db, partitions: Partitions) -> Result<Vec<RunId>> {
    let own =
        group_permit::Entity::find().filter(in_partitions(partitions, group_permit::Column::RunId));
    Ok(own
        .all(db)
        .await?
        .iter()
        .map(|row| RunId(row.run_id))
        .collect())
}
