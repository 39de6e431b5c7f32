//! Finds what is wrong now: failing jobs, late and stuck runs, missing executors and outdated
//! calendars.

use std::collections::{BTreeSet, HashMap};

use chrono::TimeDelta;
use onbeat_model::{
    ExecutorState, FailingJob, GroupId, JobId, OutdatedCalendar, Overview, RunState, Time,
};
use onbeat_records::{GroupScope, Holds, RunRecord, Streak, stuck};
use onbeat_store::{self as store, Db, rollups};

use crate::alarms::view_alarms;
use crate::runs::view_runs;

/// Each list of the overview has at most this many entries.
const MAX_LISTED: usize = 20;
/// How many open runs of each state are looked through, the oldest first.
const MAX_INSPECTED: u64 = 2000;

const LATE_AFTER: TimeDelta = TimeDelta::minutes(1);
/// No executor counts as silent within this time of a run's start.
const SILENT_AFTER: TimeDelta = TimeDelta::seconds(10);

pub(super) async fn read(db: &impl Db, scope: &GroupScope, now: Time) -> store::Result<Overview> {
    let streaks = rollups::streaks(db, Some(scope)).await?;
    let failing = failing_jobs(db, &streaks).await?;
    let late = late_runs(db, scope, now).await?;

    let job_counts = rollups::job_counts(db, scope).await?;
    let count_jobs = |started_only: bool| {
        job_counts
            .iter()
            .filter(|(_, started, _)| *started || !started_only)
            .map(|(_, _, jobs)| jobs.unsigned_abs())
            .sum()
    };
    let groups = store::groups::all(db).await?;
    let built_in = groups
        .iter()
        .find(|group| group.is_built_in())
        .map(|group| group.id);
    let mut executors = store::groups::executors(db, None).await?;
    executors.retain(|(group, executor)| {
        scope.includes(*group) && Some(*group) != built_in && executor.state != ExecutorState::Gone
    });
    let groups_of_live_executors: Vec<GroupId> = executors
        .iter()
        .filter(|(_, executor)| executor.shown_state() == ExecutorState::Live)
        .map(|(group, _)| *group)
        .collect();
    let live_executors = groups_of_live_executors.len();
    // A group is stranded if it has started jobs and no live executor.
    let is_stranded = |id: GroupId| {
        Some(id) != built_in
            && !groups_of_live_executors.contains(&id)
            && job_counts
                .iter()
                .any(|(group, started, _)| *started && *group == id.0)
    };
    let servers = store::servers::all(db).await?;
    let zone_rules: BTreeSet<_> = servers
        .iter()
        .map(|server| server.contact.zone_rules.clone())
        .filter(|version| !version.is_empty())
        .collect();
    let stuck_runs = stuck_runs(db, scope, now).await?;

    let alarms = store::alarms::open_beyond_state(db, scope, MAX_LISTED as u64).await?;
    Ok(Overview {
        alarms: view_alarms(db, &Vec::from_iter(&alarms), now).await?,
        lag_ms: servers
            .iter()
            .map(|server| server.health.lag_ms)
            .fold(0, u64::max),
        zone_rules: zone_rules.into_iter().collect(),
        failing,
        late: view_runs(db, &late).await?,
        stuck: view_runs(db, &stuck_runs).await?,
        silent: view_runs(db, &silent_runs(db, scope, now).await?).await?,
        outdated_calendars: outdated_calendars(db, scope, now).await?,
        stranded_groups: groups
            .into_iter()
            .filter(|group| is_stranded(group.id))
            .map(|group| group.name)
            .take(MAX_LISTED)
            .collect(),
        failing_jobs: streaks.len() as u64,
        jobs: count_jobs(false),
        started_jobs: count_jobs(true),
        running: store::runs::count(db, scope, RunState::Running).await?,
        queued: store::runs::count(db, scope, RunState::Queued).await?,
        live_executors: live_executors as u64,
        other_executors: (executors.len() - live_executors) as u64,
    })
}

async fn failing_jobs(db: &impl Db, streaks: &[(JobId, Streak)]) -> store::Result<Vec<FailingJob>> {
    let listed = &streaks[..streaks.len().min(MAX_LISTED)];
    let ids: Vec<_> = listed.iter().map(|(job, _)| *job).collect();
    let names = store::jobs::names(db, ids).await?;
    let last_runs: Vec<_> = listed.iter().map(|(_, streak)| streak.last_run).collect();
    let stored = store::runs::stored_among(db, &last_runs).await?;
    let failing = listed.iter().filter_map(|(job, streak)| {
        let (group, name) = names.get(job)?.clone();
        Some(FailingJob {
            job: *job,
            group,
            name,
            failures: streak.failures,
            last_run: streak.last_run,
            run_cleared: !stored.contains(&streak.last_run),
            last_failed_at: streak.last_at,
        })
    });
    Ok(failing.collect())
}

/// Gives the oldest late run of each job that is not held.
async fn late_runs(db: &impl Db, scope: &GroupScope, now: Time) -> store::Result<Vec<RunRecord>> {
    let cutoff = now - LATE_AFTER;
    let mut jobs = BTreeSet::new();
    let mut late = Vec::new();
    let holds = Holds::new(store::holds::lasting_past(db, now).await?);
    for run in store::runs::oldest(db, scope, RunState::Queued, cutoff, MAX_INSPECTED).await? {
        let is_late = run.has(|attempt| attempt.is_unsent() && attempt.due_at < cutoff);
        if is_late && jobs.insert(run.job) {
            late.push(run);
        }
    }
    if !holds.is_empty() {
        let records = store::jobs::get_readable(db, jobs.into_iter().collect()).await?;
        let held = records.iter().filter(|job| holds.covers(job, now));
        let held = BTreeSet::from_iter(held.map(|job| job.id));
        late.retain(|run| !held.contains(&run.job));
    }
    late.truncate(MAX_LISTED);
    Ok(late)
}

async fn silent_runs(db: &impl Db, scope: &GroupScope, now: Time) -> store::Result<Vec<RunRecord>> {
    let cutoff = now - SILENT_AFTER;
    let mut runs = store::runs::oldest(db, scope, RunState::Running, cutoff, MAX_INSPECTED).await?;
    runs.retain(|run| run.awaited_until().is_some());
    runs.truncate(MAX_LISTED);
    Ok(runs)
}

async fn outdated_calendars(
    db: &impl Db,
    scope: &GroupScope,
    now: Time,
) -> store::Result<Vec<OutdatedCalendar>> {
    let mut listed = Vec::new();
    for calendar in store::calendars::all(db).await? {
        let room = (MAX_LISTED - listed.len()) as u64;
        if room == 0 || !calendar.is_outdated(now.date_naive()) {
            continue;
        }
        let jobs = store::jobs::started_with_calendar(db, scope, &calendar.name, room).await?;
        listed.extend(jobs.into_iter().map(|job| OutdatedCalendar {
            calendar: calendar.name.clone(),
            job: job.id,
            group: job.spec.group,
            name: job.spec.name,
        }));
    }
    Ok(listed)
}

async fn stuck_runs(db: &impl Db, scope: &GroupScope, now: Time) -> store::Result<Vec<RunRecord>> {
    let cutoff = now - stuck::EARLIEST;
    let mut runs = store::runs::oldest(db, scope, RunState::Running, cutoff, MAX_INSPECTED).await?;
    if runs.is_empty() {
        return Ok(runs);
    }
    let jobs: Vec<_> = runs.iter().map(|run| run.job).collect();
    let since = now - stuck::HISTORY;
    let longest: HashMap<_, _> = rollups::slowest(db, scope, Some(&jobs), since, MAX_INSPECTED)
        .await?
        .into_iter()
        .map(|(job, _, _, longest)| (JobId(job), TimeDelta::milliseconds(longest)))
        .collect();
    runs.retain(|run| {
        // The dashboard wakes nobody, so it does not wait longer for a job without a history.
        let limit = stuck::limit(longest.get(&run.job).copied().or(Some(TimeDelta::zero())));
        run.awaited_until().is_none()
            && run.has(|attempt| attempt.is_in_flight() && attempt.cleared_at < Some(now - limit))
    });
    runs.truncate(MAX_LISTED);
    Ok(runs)
}
