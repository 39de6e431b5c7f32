//! Reads what the engine starts from. None of it grows with history.

use std::collections::{BTreeSet, HashMap};

use onbeat_model::JobId;
use sea_orm::{EntityTrait, QueryOrder};

use super::tables::{arrival, cursor, id_sequence};
use super::{Result, Store, alarms, calendars, decode, groups, jobs, rollups, runs, time};
use crate::engine::Snapshot;
use crate::record::Cursor;

impl Store {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let db = self.read().await?;
        let open_runs = runs::open(&db).await?;
        let open_alarms = alarms::open(&db).await?;
        let mut jobs = jobs::all(&db).await?;
        let mut deleted: BTreeSet<JobId> = open_runs.iter().map(|run| run.job).collect();
        deleted.extend(open_alarms.iter().filter_map(|alarm| alarm.job));
        jobs.iter().for_each(|job| _ = deleted.remove(&job.id));
        for id in deleted {
            jobs.extend(jobs::get(&db, id).await?);
        }

        let mut cursors = HashMap::new();
        for row in cursor::Entity::find().all(&db).await? {
            let (last, next) = (row.last_at.map(time).transpose()?, row.next_at.map(time).transpose()?);
            let healthy_at = row.healthy_at.map(time).transpose()?;
            cursors.insert(JobId(row.job_id), Cursor { revision: row.revision, last, next, healthy_at });
        }
        let arrivals = arrival::Entity::find().order_by_asc(arrival::Column::RunId).all(&db).await?;

        Ok(Snapshot {
            groups: groups::all(&db).await?,
            executors: groups::executors(&db, None).await?,
            calendars: calendars::all(&db).await?,
            jobs,
            cursors,
            streaks: rollups::streaks(&db, None).await?,
            open_runs,
            open_alarms,
            arrivals: arrivals
                .iter()
                .map(|row| Ok((JobId(row.child_id), decode(&row.facts)?)))
                .collect::<Result<_>>()?,
            last_id: id_sequence::Entity::find().one(&db).await?.map_or(0, |row| row.last),
        })
    }
}
