//! Removes runs, alarms and other history once their retention is over.

use onbeat_store::timers::{self, TimerOwner};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use onbeat_model::{JobId, Span, Time};
use onbeat_operations::purge::{Cutoff, DeleteBatch};
use onbeat_records::Clock;
use onbeat_store::history::Candidate;
use onbeat_store::spent_keys::Expired;
use onbeat_store::{
    self as store, LONGEST_TURN, Store, Transaction, alarms, audit, deleted_jobs, edits, history,
    holds, rollups, silences,
};
use tokio::time::{Instant, sleep};

use crate::clock_trust::ClockTrust;
use crate::cluster::Cluster;

/// This is a little longer than the dashboard looks back.
const TIMINGS_KEPT: TimeDelta = TimeDelta::days(92);
const TOTALS_KEPT: TimeDelta = TimeDelta::days(3660);
/// A deleted job and its scripts can be looked up for at least this long, even if it has no runs.
const DELETED_JOBS_KEPT: TimeDelta = TimeDelta::days(30);
/// An entry may hold two copies of a long script.
const AUDIT_ENTRIES_PER_DELETE: usize = 50;
const ALARMS_KEPT: TimeDelta = TimeDelta::days(30);
/// A server that is further behind than this has long lost its lease, and reads everything anew.
const EDITS_KEPT: TimeDelta = TimeDelta::days(1);
/// An ended hold is kept for the cursors that may still lie in it.
const HOLDS_KEPT: TimeDelta = TimeDelta::days(30);
/// An ended timer's key is remembered at least this long, so that a repeated call does not fire it again.
const ENDED_TIMERS_KEPT: TimeDelta = TimeDelta::days(1);

const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// A full sweep reads past the old runs that are being kept for longer, so it is not repeated needlessly.
const LONGEST_FULL_SWEEP_INTERVAL: Duration = Duration::from_secs(600);
/// A job whose own retention is shorter than this is swept every time, not only in full sweeps.
const SHORT_RETENTION: TimeDelta = TimeDelta::hours(1);

/// How long ended runs and audit entries are kept.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub runs: Span,
    /// The retention of runs that failed, timed out, were lost or were missed. It never shortens `runs`.
    pub failures: Option<Span>,
    pub audit: Span,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            runs: Span::days(30),
            failures: None,
            audit: Span::days(365),
        }
    }
}

pub(crate) struct Pruner {
    pub store: Store,
    pub clock: Clock,
    pub cluster: Arc<Cluster>,
    pub retention: Retention,
}

impl Pruner {
    pub async fn run(self) {
        let tenth_of_retention =
            Duration::from_millis(self.retention.runs.millis().unsigned_abs() / 10);
        let full_sweep_interval = LONGEST_FULL_SWEEP_INTERVAL.min(tenth_of_retention);
        let trust = ClockTrust::from_now();
        let mut last_full_sweep: Option<Instant> = None;
        loop {
            sleep(SWEEP_INTERVAL).await;
            if !self.cluster.does_maintenance()
                || !trust.allows_pruning(&self.store, self.clock.now()).await
            {
                continue;
            }
            let is_full = last_full_sweep.is_none_or(|at| at.elapsed() >= full_sweep_interval);
            if is_full {
                last_full_sweep = Some(Instant::now());
            }
            if let Err(error) = sweep(&self.store, self.clock.now(), self.retention, is_full).await
            {
                tracing::warn!(%error, "old runs could not be removed this time");
            }
        }
    }
}

/// A full sweep applies every retention. Any other applies only the jobs' own short ones.
pub(crate) async fn sweep(
    store: &Store,
    now: Time,
    default: Retention,
    is_full: bool,
) -> store::Result<()> {
    let cutoff_for = |runs: Option<i64>, failures: Option<i64>| {
        let runs = runs.map_or(default.runs.delta(), TimeDelta::milliseconds);
        let failures = failures.map(TimeDelta::milliseconds);
        Cutoff::new(now, runs, failures.or(default.failures.map(Span::delta)))
    };
    let mut batch = DeleteBatch::new(store).await?;
    let mut with_own_retention = HashSet::new();
    let mut present_cutoffs = HashMap::new();
    for own in history::own_retentions(store.readers()).await? {
        let cutoff = cutoff_for(own.runs, own.failures);
        with_own_retention.insert((own.job, own.group));
        if !own.is_former {
            present_cutoffs.insert(own.job, cutoff);
        }
        if is_full || now - cutoff.runs < SHORT_RETENTION {
            let is_in_group = |run: &Candidate| run.group == own.group;
            batch.add(Some(own.job), cutoff, is_in_group).await?;
            if !own.is_former {
                remove_spent_keys(store, Some(own.job), cutoff).await?;
            }
        }
    }
    if is_full {
        // Where nothing says what a job's retention was in a former group, the longer one applies.
        let is_due = |run: &Candidate| {
            let present_cutoff = present_cutoffs.get(&run.job);
            !with_own_retention.contains(&(run.job, run.group))
                && present_cutoff.is_none_or(|cutoff| cutoff.covers(run))
        };
        let cutoff = cutoff_for(None, None);
        batch.add(None, cutoff, is_due).await?;
        remove_spent_keys(store, None, cutoff).await?;
    }
    batch.flush().await?;
    if is_full {
        remove_timers(store, now, default.runs).await?;
        remove_other_history(store, now).await?;
        remove_deleted_jobs(store, now - DELETED_JOBS_KEPT).await?;
        remove_audit_entries(store, now - default.audit.delta()).await?;
    }
    Ok(())
}

async fn remove_spent_keys(store: &Store, job: Option<JobId>, cutoff: Cutoff) -> store::Result<()> {
    let Cutoff { runs, failures } = cutoff;
    let expired = Expired {
        job,
        runs,
        failures,
    };
    // There are seldom any, and looking takes no turn at the writer.
    if expired.exist(store.readers()).await? {
        let db = store.write_with_edit_lock().await?;
        expired.delete(&db).await?;
        store::commit(db).await?;
    }
    Ok(())
}

/// Removes the timers that ended longer ago than their job's retention, and all those of deleted jobs.
async fn remove_timers(store: &Store, now: Time, default_retention: Span) -> store::Result<()> {
    for TimerOwner {
        job,
        is_deleted,
        retention,
    } in timers::owners(store.readers()).await?
    {
        let before = now
            - retention
                .map_or(default_retention, Span::from_millis)
                .delta()
                .max(ENDED_TIMERS_KEPT);
        let mut has_more = true;
        while has_more {
            let db = store.write().await?;
            let began = Instant::now();
            has_more = if is_deleted {
                timers::delete_some_of_deleted(&db, job).await?
            } else {
                timers::delete_some_ended(&db, job, before).await?
            };
            commit_and_pause(db, began).await?;
        }
    }
    Ok(())
}

async fn remove_other_history(store: &Store, now: Time) -> store::Result<()> {
    let db = store.write().await?;
    edits::delete_before(&db, now - EDITS_KEPT).await?;
    holds::delete_ended(&db, now - HOLDS_KEPT).await?;
    silences::delete_ended(&db, now - ALARMS_KEPT).await?;
    store::commit(db).await?;
    loop {
        let db = store.write().await?;
        let began = Instant::now();
        let had_rows = alarms::delete_some(&db, now - ALARMS_KEPT).await?
            || rollups::delete_some_timings(&db, now - TIMINGS_KEPT).await?
            || rollups::delete_some_totals(&db, now - TOTALS_KEPT).await?;
        if !had_rows {
            return store::commit(db).await;
        }
        commit_and_pause(db, began).await?;
    }
}

async fn remove_deleted_jobs(store: &Store, before: Time) -> store::Result<()> {
    let mut next = Some(JobId(0));
    while let Some(after) = next {
        let mut jobs;
        (jobs, next) = deleted_jobs::unused(store.readers(), after, before).await?;
        while !jobs.is_empty() {
            let db = store.write_with_edit_lock().await?;
            let began = Instant::now();
            while began.elapsed() < LONGEST_TURN
                && let Some(job) = jobs.pop()
            {
                deleted_jobs::remove(&db, job, before).await?;
            }
            commit_and_pause(db, began).await?;
        }
    }
    Ok(())
}

async fn remove_audit_entries(store: &Store, before: Time) -> store::Result<()> {
    let mut after = 0;
    while let Some(expired) = audit::expired(store.readers(), after, before).await? {
        after = expired.last_seen;
        for ids in expired.ids.chunks(AUDIT_ENTRIES_PER_DELETE) {
            let db = store.write().await?;
            let began = Instant::now();
            audit::delete(&db, ids).await?;
            commit_and_pause(db, began).await?;
        }
    }
    Ok(())
}

/// The pause leaves at least half of the database's time to current runs.
async fn commit_and_pause(db: Transaction, began: Instant) -> store::Result<()> {
    store::commit(db).await?;
    sleep(began.elapsed()).await;
    Ok(())
}
