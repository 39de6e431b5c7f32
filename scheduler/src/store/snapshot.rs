//! Reads what an engine starts from, and what it takes over with partitions. None of it grows with history.

use std::collections::{BTreeSet, HashMap};

use onbeat_model::JobId;
use sea_orm::{EntityTrait, QueryFilter, QueryOrder};

use super::tables::{arrival, cursor};
use super::{
    Db, Result, alarms, calendars, decode, groups, jobs, partitions, rollups, runs, seats, time, within,
};
use crate::engine::{Estate, Surroundings};
use crate::partition::{Partition, Partitions};
use crate::record::Cursor;

pub(crate) async fn surroundings(db: &impl Db) -> Result<Surroundings> {
    Ok(Surroundings {
        groups: groups::all(db).await?,
        executors: groups::executors(db, None).await?,
        calendars: calendars::all(db).await?,
        outlines: jobs::outlines(db).await?,
    })
}

pub(crate) async fn estate(db: &impl Db, epochs: Vec<(Partition, i64)>) -> Result<Estate> {
    let taken: Partitions = epochs.iter().map(|(partition, _)| *partition).collect();
    let open_runs = runs::open(db, taken).await?;
    let open_alarms = alarms::open(db, taken).await?;
    let mut jobs = jobs::of_partitions(db, taken).await?;
    let mut deleted: BTreeSet<JobId> = open_runs.iter().map(|run| run.job).collect();
    deleted.extend(open_alarms.iter().filter_map(|alarm| alarm.job));
    jobs.iter().for_each(|job| _ = deleted.remove(&job.id));
    jobs.extend(jobs::get_many(db, Vec::from_iter(deleted)).await?);

    let mut cursors = HashMap::new();
    for row in cursor::Entity::find().filter(within(taken, cursor::Column::JobId)).all(db).await? {
        let (last, next) = (row.last_at.map(time).transpose()?, row.next_at.map(time).transpose()?);
        let healthy_at = row.healthy_at.map(time).transpose()?;
        cursors.insert(JobId(row.job_id), Cursor { revision: row.revision, last, next, healthy_at });
    }
    let arrivals = arrival::Entity::find().filter(within(taken, arrival::Column::ChildId));
    let arrivals = arrivals.order_by_asc(arrival::Column::RunId).all(db).await?;
    let (mut executors, mut streaks) =
        (groups::executors(db, None).await?, rollups::streaks(db, None).await?);
    executors.retain(|(group, _)| taken.has(*group));
    streaks.retain(|(job, _)| taken.has(*job));

    Ok(Estate {
        epochs,
        executors,
        jobs,
        cursors,
        streaks,
        open_runs,
        open_alarms,
        arrivals: arrivals
            .iter()
            .map(|row| Ok((JobId(row.child_id), decode(&row.facts)?)))
            .collect::<Result<_>>()?,
        tickets: seats::of_partitions(db, taken).await?.into_iter().collect(),
        last_id: partitions::last_id(db).await?,
    })
}
