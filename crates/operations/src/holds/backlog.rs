//! Works out what the release of a hold would set going.

use std::collections::{BTreeMap, BTreeSet};

use onbeat_model::{
    Backlog, Calendar, JobBacklog, Misfire, OperationError, Run, TICK, Time, name_key,
};
use onbeat_records::{GroupScope, HeldStretch, HoldRecord, HoldScope, Holds, JobRecord};
use onbeat_store::{self as store, Db};

use crate::caller::Caller;
use crate::runs::view_runs;
use crate::workload::compute;

const MAX_JOBS_COUNTED: usize = 10_000;
const MAX_JOBS_LISTED: usize = 100;
const MAX_IN_DOUBT: u64 = 200;

/// `released` is the hold as the release would leave it.
pub(super) async fn after_release(
    db: &impl Db,
    caller: &Caller,
    released: HoldRecord,
    now: Time,
) -> Result<Backlog, OperationError> {
    let mut backlog = Backlog::default();
    if now < released.from {
        return Ok(backlog);
    }
    let (groups, only) = match released.scope {
        HoldScope::Everything => (caller.visible_groups(), None),
        HoldScope::Group(group) => (GroupScope(Some(vec![group])), None),
        HoldScope::Job(job) => (caller.visible_groups(), Some(job)),
    };
    if released.last_restored_run.is_some() {
        let runs = store::runs::in_doubt(db, &groups, released.from, MAX_IN_DOUBT).await?;
        backlog.in_doubt = view_runs(db, &runs)
            .await?
            .into_iter()
            .map(Run::into_summary)
            .collect();
    }
    let tag = released.tag.clone();
    let first_times = store::holds::overdue_jobs(
        db,
        &groups,
        only,
        tag.as_deref(),
        now - TICK,
        MAX_JOBS_COUNTED as u64 + 1,
    )
    .await?;
    let mut queued = store::holds::queued_runs(db, &groups, now).await?;
    queued.retain(|job, _| only.is_none_or(|only| only == *job));
    let mut ids = Vec::from_iter(BTreeSet::from_iter(
        first_times.keys().chain(queued.keys()).copied(),
    ));
    backlog.partial = ids.len() > MAX_JOBS_COUNTED;
    ids.truncate(MAX_JOBS_COUNTED);

    let mut records = store::holds::all(db).await?;
    records.retain(|hold| hold.id != released.id);
    records.push(released);
    let holds = Holds::new(records);
    let calendars = store::calendars::all(db).await?;
    let calendars: BTreeMap<_, _> = calendars
        .into_iter()
        .map(|calendar| (name_key(&calendar.name), calendar))
        .collect();
    let mut jobs = Vec::new();
    for ids in ids.chunks(store::CHUNK) {
        for job in store::jobs::get_readable(db, ids.to_vec()).await? {
            let names = (job.spec.group.clone(), job.spec.name.clone());
            jobs.extend(
                (groups.includes(job.group)
                    && tag.as_ref().is_none_or(|tag| job.spec.tags.contains(tag)))
                .then(|| (names, job.for_engine())),
            );
        }
    }
    compute(move || {
        for ((group, name), job) in jobs {
            let calendar = job
                .spec
                .schedule
                .as_ref()
                .and_then(|schedule| schedule.calendar.as_deref());
            let calendar = calendar.and_then(|name| calendars.get(&name_key(name)));
            let first = first_times.get(&job.id).copied();
            let held = first.and_then(|first| Some((first, holds.stretch_at(&job, first)?)));
            let (caught_up, skipped) = held.map_or((0, 0), |(first, stretch)| {
                divide(&job, calendar, first, stretch, now)
            });
            let row = JobBacklog {
                job: job.id,
                group,
                name,
                caught_up,
                skipped,
                waiting: queued.get(&job.id).copied().unwrap_or(0),
                still_held: holds.covers(&job, now),
            };
            add(&mut backlog, row);
        }
        backlog
    })
    .await
}

/// Counts the held times from `first` on that would be caught up, and those that would be skipped.
fn divide(
    job: &JobRecord,
    calendar: Option<&Calendar>,
    first: Time,
    stretch: HeldStretch,
    now: Time,
) -> (u64, u64) {
    let timetable = job
        .timetable(calendar)
        .filter(|_| job.fixed_delay().is_none());
    let times = 1 + timetable.map_or(0, |timetable| {
        timetable.count(first.max(job.since), now - TICK)
    });
    let caught_up = times.min(Misfire::from(stretch.catch_up).max_caught_up());
    (caught_up, times - caught_up)
}

fn add(backlog: &mut Backlog, job: JobBacklog) {
    if !job.still_held {
        backlog.caught_up += job.caught_up;
        backlog.skipped += job.skipped;
        backlog.waiting += job.waiting;
    }
    if backlog.jobs.len() < MAX_JOBS_LISTED {
        backlog.jobs.push(job);
    }
}
