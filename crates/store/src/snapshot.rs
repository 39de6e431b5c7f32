//! Reads what an engine starts from, and what it takes over with partitions. None of it grows with
//! history.
//!
//! An engine gets a job whole or not at all. A job is withheld if its own row cannot be read, or
//! its group, its calendar, its cursor, one of its open runs or an end of a parent that it
//! remembers. Without any of those it could run at the wrong time, twice, or beside itself.

use crate::{items, timers};
use std::collections::{BTreeSet, HashMap};

use onbeat_model::{Cadence, Calendar, GroupId, JobId, Schedule, name_key};
use onbeat_records::{
    Cursor, GroupRecord, JobRecord, Partition, PartitionSnapshot, Partitions, SharedSnapshot,
    earlier_versions,
};
use sea_orm::sea_query::ExprTrait;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};

use crate::connection::Db;
use crate::error::Result;
use crate::reading::skip_unreadable;
use crate::run_lists::Segments;
use crate::set_aside::Withheld;
use crate::sql::{in_partitions, page_after};
use crate::stored::{Decoded, to_time};
use crate::tables::{calendar, cursor, group, job};
use crate::{
    alarms, arrivals, calendars, earlier_tasks, groups, holds, jobs, partitions, permits, rollups,
    runs,
};

/// How many withheld jobs the log names at each takeover.
const MAX_JOBS_LOGGED: usize = 100;

/// Reads what a new engine starts from.
pub async fn shared(db: &impl Db) -> Result<SharedSnapshot> {
    let groups = groups::all(db).await?;
    let calendars = calendars::all(db).await?;
    let withheld = missing_definitions(db, &groups, &calendars).await?;
    *db.set_aside().withheld() = withheld;
    let outlines = jobs::outlines(db).await?;
    let parents = outlines
        .values()
        .flat_map(|job| job.parents.iter().copied())
        .collect();
    Ok(SharedSnapshot {
        groups,
        secrets: crate::secrets::readable_in(db, &onbeat_records::GroupScope(None)).await?,
        executors: groups::executors(db, None).await?,
        calendars,
        outlines,
        ancestors: jobs::ancestors(db, &parents).await?,
        holds: holds::all(db).await?,
    })
}

/// Finds the groups and calendars that are stored but not among those that were read, and the jobs
/// that need them.
async fn missing_definitions(
    db: &impl Db,
    groups: &[GroupRecord],
    calendars: &[Calendar],
) -> Result<Withheld> {
    let ids: Vec<i32> = group::Entity::find()
        .select_only()
        .column(group::Column::Id)
        .into_tuple()
        .all(db)
        .await?;
    let mut missing_groups: BTreeSet<_> = ids.into_iter().map(GroupId).collect();
    for group in groups {
        missing_groups.remove(&group.id);
    }
    let keys: Vec<String> = calendar::Entity::find()
        .select_only()
        .column(calendar::Column::NameKey)
        .into_tuple()
        .all(db)
        .await?;
    let mut missing_calendars = BTreeSet::from_iter(keys);
    for calendar in calendars {
        missing_calendars.remove(&name_key(&calendar.name));
    }

    let mut dependents: Vec<i32> = Vec::new();
    if !missing_groups.is_empty() || !missing_calendars.is_empty() {
        let in_group = job::Column::GroupId.is_in(missing_groups.iter().map(|group| group.0));
        let with_calendar = job::Column::CalendarKey.is_in(missing_calendars.clone());
        dependents = jobs::existing()
            .filter(in_group.or(with_calendar))
            .select_only()
            .column(job::Column::Id)
            .into_tuple()
            .all(db)
            .await?;
    }
    Ok(Withheld {
        groups: missing_groups,
        calendars: missing_calendars,
        jobs: dependents.into_iter().map(JobId).collect(),
        executors: BTreeSet::new(),
    })
}

/// Reads what the engine takes over with the partitions that it has claimed at these epochs.
pub async fn of_partitions(
    db: &impl Db,
    epochs: Vec<(Partition, i64)>,
) -> Result<PartitionSnapshot> {
    let taken: Partitions = epochs.iter().map(|(partition, _)| *partition).collect();
    let runs::Loaded {
        runs: open_runs,
        unreadable,
    } = runs::open(db, taken).await?;
    let mut incomplete: BTreeSet<JobId> = unreadable.into_values().collect();
    let open_alarms = alarms::open(db, taken).await?;

    let mut jobs = read_jobs(db, taken, &mut incomplete).await?;
    let mut deleted: BTreeSet<JobId> = open_runs.iter().map(|run| run.job).collect();
    deleted.extend(open_alarms.iter().filter_map(|alarm| alarm.job));
    for job in &jobs {
        deleted.remove(&job.id);
    }
    let deleted = jobs::get_readable(db, Vec::from_iter(deleted)).await?;
    jobs.extend(deleted.into_iter().map(JobRecord::for_engine));

    let mut earlier_tasks = Vec::new();
    for (job, version) in earlier_versions(jobs.iter().map(Box::as_ref), &open_runs) {
        earlier_tasks.extend(earlier_tasks::get(db, job, version).await?);
    }

    let mut executors = groups::executors(db, None).await?;
    executors.retain(|(group, _)| taken.has(*group));
    let mut streaks = rollups::streaks(db, None).await?;
    streaks.retain(|(job, _)| taken.has(*job));

    let mut snapshot = PartitionSnapshot {
        epochs,
        executors,
        cursors: read_cursors(db, taken, jobs.len(), &mut incomplete).await?,
        jobs,
        streaks,
        open_items: items::open(db, &open_runs).await?,
        timer_tallies: timers::tallies(db, taken).await?,
        open_runs,
        earlier_tasks,
        open_alarms,
        arrivals: arrivals::of_partitions(db, taken, &mut incomplete).await?,
        runs_in_permit_queues: permits::of_partitions(db, taken)
            .await?
            .into_iter()
            .collect(),
        last_id: partitions::last_id(db).await?,
        segment: Segments::read(db).await?.latest(),
    };
    withhold(
        &mut snapshot,
        taken,
        incomplete,
        &mut db.set_aside().withheld(),
    );
    Ok(snapshot)
}

/// Takes out of a snapshot all that belongs to `incomplete` jobs or needs a withheld group or
/// calendar, and notes the jobs as withheld.
fn withhold(
    snapshot: &mut PartitionSnapshot,
    taken: Partitions,
    mut incomplete: BTreeSet<JobId>,
    withheld: &mut Withheld,
) {
    // The permits of withheld runs stay in, so that the engine releases them for the group's other
    // jobs.
    let PartitionSnapshot {
        epochs: _,
        executors,
        jobs,
        cursors,
        streaks,
        open_runs,
        // The engine passes over those whose run or job it lacks.
        open_items: _,
        timer_tallies: _,
        earlier_tasks: _,
        arrivals,
        open_alarms,
        runs_in_permit_queues: _,
        last_id: _,
        segment: _,
    } = snapshot;
    incomplete.extend(
        jobs.iter()
            .filter(|job| withheld.is_needed_by(job))
            .map(|job| job.id),
    );
    jobs.retain(|job| !incomplete.contains(&job.id));
    cursors.retain(|(job, _)| !incomplete.contains(job));
    streaks.retain(|(job, _)| !incomplete.contains(job));
    arrivals.retain(|(job, _)| !incomplete.contains(job));
    open_runs.retain(|run| !incomplete.contains(&run.job));
    open_alarms.retain(|alarm| match alarm.job {
        Some(job) => !incomplete.contains(&job),
        None => !withheld.groups.contains(&alarm.group),
    });
    // The engine would delete the executors of a group that it does not know.
    executors.retain(|(group, _)| !withheld.groups.contains(group));

    if !incomplete.is_empty() {
        let ids: Vec<_> = incomplete
            .iter()
            .take(MAX_JOBS_LOGGED)
            .map(|job| job.0)
            .collect();
        tracing::error!(
            count = incomplete.len(),
            ?ids,
            "jobs are set aside and do not run, because a row that they need cannot be read"
        );
    }
    withheld.jobs.retain(|job| !taken.has(*job));
    withheld.jobs.extend(incomplete);
}

async fn read_jobs(
    db: &impl Db,
    partitions: Partitions,
    incomplete: &mut BTreeSet<JobId>,
) -> Result<Vec<Box<JobRecord>>> {
    let mut records = Vec::new();
    let mut crons = HashMap::new();
    let mut after = JobId(0);
    loop {
        let page = jobs::of_partitions(db, partitions, after).await?;
        let last_readable = page.jobs.last().map(|job| job.id);
        let Some(last) = Ord::max(last_readable, page.unreadable.last().copied()) else {
            return Ok(records);
        };
        after = last;
        incomplete.extend(page.unreadable);
        for mut job in page.jobs {
            // Jobs with the same cron expression share one allocation.
            if let Some(Schedule {
                cadence: Cadence::Cron(cron),
                ..
            }) = &mut job.spec.schedule
            {
                *cron = crons
                    .entry(cron.to_string())
                    .or_insert_with(|| cron.clone())
                    .clone();
            }
            records.push(job.for_engine());
        }
    }
}

async fn read_cursors(
    db: &impl Db,
    partitions: Partitions,
    expected: usize,
    incomplete: &mut BTreeSet<JobId>,
) -> Result<Vec<(JobId, Cursor)>> {
    let query = cursor::Entity::find().filter(in_partitions(partitions, cursor::Column::JobId));
    let mut cursors = Vec::with_capacity(expected);
    let mut after = JobId(0);
    loop {
        let rows = page_after(&query, cursor::Column::JobId, after)
            .all(db)
            .await?;
        let Some(last) = rows.last() else {
            return Ok(cursors);
        };
        after = JobId(last.job_id);
        for row in rows {
            let job = JobId(row.job_id);
            match skip_unreadable(db, &row, cursor_from_row(&row))? {
                Some(cursor) => cursors.push((job, cursor)),
                None => _ = incomplete.insert(job),
            }
        }
    }
}

fn cursor_from_row(row: &cursor::Model) -> Decoded<Cursor> {
    Ok(Cursor {
        revision: row.revision,
        last: row.last_at.map(to_time).transpose()?,
        next: row.next_at.map(to_time).transpose()?,
        zone_offset: row.zone_offset,
        healthy_at: row.healthy_at.map(to_time).transpose()?,
    })
}
