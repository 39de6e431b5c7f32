//! What the dashboard shows.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DurationRound, NaiveTime, TimeDelta, Timelike};
use chrono_tz::Tz;
use onbeat_model::{
    ExecutorState, FailingJob, GroupId, JobId, Overview, Period, Refusal, RunState, Slice, SlowJob, Span,
    Statistics, Time, first_instant_from,
};

use super::{Caller, Scheduler, runs as run_views};
use crate::record::RunRecord;
use crate::store::rollups::{self, Measure};
use crate::store::{self, Among, Db, groups, jobs, runs, servers};

const LISTED: usize = 20;
/// How many open runs of each state are looked through, the oldest first.
const INSPECTED: u64 = 2000;
const LATE: TimeDelta = TimeDelta::minutes(1);
const STUCK: TimeDelta = TimeDelta::minutes(10);
pub(super) const HOUR: TimeDelta = TimeDelta::hours(1);

impl Scheduler {
    pub async fn overview(&self, caller: &Caller) -> Result<Overview, Refusal> {
        let (db, visible, now) = (self.0.store.read().await?, caller.visible(), self.now());
        let streaks = rollups::streaks(&db, Some(&visible)).await?;
        let names =
            jobs::names(&db, streaks.iter().take(LISTED).map(|(job, _)| *job).collect::<Vec<_>>()).await?;
        let failing = streaks.iter().take(LISTED).filter_map(|(job, streak)| {
            let (group, name) = names.get(job)?.clone();
            Some(FailingJob {
                job: *job,
                group,
                name,
                failures: streak.failures,
                last_run: streak.last_run,
                last_failed_at: streak.last_at,
            })
        });

        let mut late = runs::oldest(&db, &visible, RunState::Queued, now - LATE, INSPECTED).await?;
        let mut seen = BTreeSet::new();
        late.retain(|run| {
            run.has(|attempt| attempt.is_unsent() && attempt.due_at < now - LATE) && seen.insert(run.job)
        });
        late.truncate(LISTED);

        let counts = rollups::job_counts(&db, &visible).await?;
        let count = |started_only: bool| {
            counts
                .iter()
                .filter(|(_, started, _)| *started || !started_only)
                .map(|(_, _, jobs)| jobs.unsigned_abs())
                .sum()
        };
        let (all_groups, mut executors) = (groups::all(&db).await?, groups::executors(&db, None).await?);
        let built_in = all_groups.iter().find(|group| group.is_built_in()).map(|group| group.id);
        executors.retain(|(group, executor)| {
            visible.includes(*group) && Some(*group) != built_in && executor.state != ExecutorState::Gone
        });
        let staffed: Vec<GroupId> = executors
            .iter()
            .filter(|(_, executor)| executor.shown_state() == ExecutorState::Live)
            .map(|(group, _)| *group)
            .collect();
        let is_stranded = |id: GroupId| {
            Some(id) != built_in
                && !staffed.contains(&id)
                && counts.iter().any(|(group, started, _)| *started && *group == id.0)
        };

        let lags = servers::all(&db).await?.into_iter().map(|server| server.health.lag_ms);

        Ok(Overview {
            lag_ms: lags.fold(self.health().lag_ms, u64::max),
            failing: failing.collect(),
            late: run_views::view(&db, &late).await?,
            stuck: run_views::view(&db, &stuck(&db, &visible, now).await?).await?,
            stranded_groups: all_groups
                .into_iter()
                .filter(|group| is_stranded(group.id))
                .map(|group| group.name)
                .take(LISTED)
                .collect(),
            failing_jobs: streaks.len() as u64,
            jobs: count(false),
            started_jobs: count(true),
            running: runs::count(&db, &visible, RunState::Running).await?,
            queued: runs::count(&db, &visible, RunState::Queued).await?,
            live_executors: staffed.len() as u64,
            other_executors: (executors.len() - staffed.len()) as u64,
        })
    }

    /// Hours and days are those of `zone`.
    pub async fn statistics(&self, caller: &Caller, period: Period, zone: Tz) -> Result<Statistics, Refusal> {
        let (db, visible, now) = (self.0.store.read().await?, caller.visible(), self.now());
        let edges = edges(period, zone, now);
        let mut slices: Vec<_> = edges
            .windows(2)
            .map(|pair| Slice { from: pair[0], to: pair[1], runs: BTreeMap::new() })
            .collect();
        for (since, state, runs) in rollups::totals(&db, &visible, edges[0], now).await? {
            if let Some(slice) = slices.get_mut(edges.partition_point(|edge| *edge <= since) - 1) {
                *slice.runs.entry(state).or_default() += runs;
            }
        }
        let slowest = rollups::slowest(&db, &visible, None, edges[0], 10).await?;
        let names = jobs::names(&db, slowest.iter().map(|(job, ..)| JobId(*job)).collect::<Vec<_>>()).await?;
        let slowest = slowest.into_iter().filter_map(|(job, runs, total, longest)| {
            let (group, name) = names.get(&JobId(job))?.clone();
            let (average, longest) =
                (Span::from_millis(total.checked_div(runs)?), Span::from_millis(longest));
            Some(SlowJob { job: JobId(job), group, name, runs: runs.unsigned_abs(), average, longest })
        });
        Ok(Statistics {
            slices,
            lateness: rollups::percentiles(&db, &visible, Measure::Lateness, edges[0]).await?,
            duration: rollups::percentiles(&db, &visible, Measure::Duration, edges[0]).await?,
            slowest: slowest.collect(),
        })
    }
}

async fn stuck(db: &impl Db, visible: &Among, now: Time) -> store::Result<Vec<RunRecord>> {
    let mut running = runs::oldest(db, visible, RunState::Running, now - STUCK, INSPECTED).await?;
    let jobs: Vec<_> = running.iter().map(|run| run.job).collect();
    let timings = if jobs.is_empty() {
        Vec::new()
    } else {
        rollups::slowest(db, visible, Some(&jobs), now - TimeDelta::days(30), INSPECTED).await?
    };
    let longest: HashMap<_, _> = timings
        .into_iter()
        .map(|(job, _, _, longest)| (JobId(job), TimeDelta::milliseconds(longest * 2)))
        .collect();
    running.retain(|run| {
        let limit = longest.get(&run.job).map_or(STUCK, |usual| STUCK.max(*usual));
        run.has(|attempt| attempt.is_in_flight() && attempt.cleared_at < Some(now - limit))
    });
    running.truncate(LISTED);
    Ok(running)
}

/// Where the period's slices begin, and where the last one ends.
fn edges(period: Period, zone: Tz, now: Time) -> Vec<Time> {
    let days = match period {
        Period::Day => return (-23..=1).map(|hour| this_hour(now, zone) + HOUR * hour).collect(),
        Period::Week => 7,
        Period::Month => 30,
        Period::Quarter => 90,
    };
    let today = now.with_timezone(&zone).date_naive().and_time(NaiveTime::MIN);
    (1 - days..=1).map(|day| first_instant_from(today + TimeDelta::days(day), zone)).collect()
}

pub(super) fn this_hour(now: Time, zone: Tz) -> Time {
    now.duration_trunc(TimeDelta::minutes(1)).unwrap_or(now)
        - TimeDelta::minutes(now.with_timezone(&zone).minute().into())
}
