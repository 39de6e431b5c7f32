//! What `/metrics` shows. A new metric is one call on the `Page` here, and one row in
//! `docs/monitoring.md`.

use onbeat_model::ItemState;
use std::collections::{BTreeMap, HashMap};

use onbeat_model::{
    Cluster, ExecutorState, GroupId, OperationError, RunState, Server, ServerState, Time, ZoneRules,
};
use onbeat_records::{Clock, GroupScope};
use onbeat_store::meters::Meters;
use onbeat_store::{self as store, Db, DiskSpace, Store, gauges, groups, notices, rollups};

use super::page::{Labels, Page};
use crate::caller::Caller;
use crate::servers::Servers;
use crate::workload::compute;

pub struct Metrics {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) servers: Servers,
}

impl Metrics {
    /// Renders the metrics of the caller's groups in Prometheus's text format. At most `max_jobs`
    /// jobs get series of their own.
    pub async fn render(&self, caller: &Caller, max_jobs: u32) -> Result<String, OperationError> {
        let db = self.store.read().await?;
        let meters = self.store.meters();
        let visible = VisibleGroups::read(&db, caller.visible_groups()).await?;

        let mut page = Page::new();
        let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
        page.gauge(
            "build_info",
            "Always 1, with the version as a label.",
            [(version, 1.0)],
        );
        let zone_rules = vec![("version", ZoneRules::current().version().to_owned())];
        page.gauge(
            "zone_rules_info",
            "Always 1, with the version of the time zone rules as a label.",
            [(zone_rules, 1.0)],
        );
        let ready = f64::from(self.servers.why_not_ready().is_none());
        page.gauge(
            "ready",
            "Whether the server has joined and the database takes its writes.",
            [(vec![], ready)],
        );
        add_ended_runs(&mut page, &db, &visible, meters).await?;
        add_open_runs(&mut page, &db, &visible).await?;
        add_timers(&mut page, &db, &visible, self.clock.now()).await?;
        add_executors(&mut page, &db, &visible).await?;
        add_jobs(&mut page, &db, &visible, max_jobs).await?;
        add_alarms(&mut page, &db, &visible, self.clock.now()).await?;
        // These figures show how busy every group is, so they take the right to see all groups.
        if visible.scope.0.is_none() {
            add_database(&mut page, meters);
            add_disk(&mut page, self.store.disk());
            add_cluster(&mut page, &self.servers.view(&db).await?, meters);
        }
        drop(db);
        compute(|| page.into_text()).await
    }
}

/// The groups that the caller may see, with their names.
struct VisibleGroups {
    scope: GroupScope,
    names: BTreeMap<GroupId, String>,
}

impl VisibleGroups {
    async fn read(db: &impl Db, scope: GroupScope) -> store::Result<Self> {
        let names = groups::all(db)
            .await?
            .into_iter()
            .filter(|group| scope.includes(group.id))
            .map(|group| (group.id, group.name))
            .collect();
        Ok(Self { scope, names })
    }

    /// Gives one series for each group.
    fn each<T>(&self, value: impl Fn(GroupId) -> T) -> impl Iterator<Item = (Labels, T)> {
        self.names
            .iter()
            .map(move |(id, name)| (vec![("group", name.clone())], value(*id)))
    }

    /// Gives one series for each group, with zero for a group that has no count.
    fn counts(&self, counts: HashMap<GroupId, i64>) -> impl Iterator<Item = (Labels, f64)> {
        self.each(move |group| counts.get(&group).copied().unwrap_or(0) as f64)
    }

    /// Gives one series for each group, with the further label `state`.
    fn in_state<T>(&self, state: &str, value: impl Fn(GroupId) -> T) -> Vec<(Labels, T)> {
        let state = || vec![("state", state.to_owned())];
        self.each(value)
            .map(|(group, value)| ([group, state()].concat(), value))
            .collect()
    }
}

async fn add_ended_runs(
    page: &mut Page,
    db: &impl Db,
    visible: &VisibleGroups,
    meters: &Meters,
) -> store::Result<()> {
    let stored = gauges::last_successes(db, &visible.scope).await?;
    let group_meters: HashMap<_, _> = visible
        .names
        .keys()
        .map(|group| (*group, meters.of(*group)))
        .collect();
    let runs = RunState::ALL
        .iter()
        .filter(|state| !state.is_open())
        .flat_map(|state| {
            visible.in_state(state.as_str(), |group| {
                group_meters[&group].runs.get(state).copied().unwrap_or(0)
            })
        });
    page.counter("runs", "Runs that have ended, by how.", runs);
    let items = [
        ItemState::Succeeded,
        ItemState::Failed,
        ItemState::Cancelled,
    ]
    .into_iter()
    .flat_map(|state| {
        visible.in_state(state.as_str(), |group| {
            group_meters[&group].items.get(&state).copied().unwrap_or(0)
        })
    });
    page.counter("items", "Items of fan-outs that have ended, by how.", items);
    let lateness = visible.each(|group| group_meters[&group].lateness.clone());
    page.histogram(
        "run_lateness_seconds",
        "From when a run was due until it started.",
        lateness,
    );
    let duration = visible.each(|group| group_meters[&group].duration.clone());
    page.histogram(
        "run_duration_seconds",
        "From a run's start to its end, retries included.",
        duration,
    );
    let last = visible.each(|group| {
        group_meters[&group]
            .last_success
            .max(stored.get(&group).copied())
    });
    let last = last.filter_map(|(labels, at)| Some((labels, unix_seconds(at?))));
    page.gauge(
        "last_success_timestamp_seconds",
        "When a run of the group last succeeded.",
        last,
    );
    Ok(())
}

async fn add_open_runs(
    page: &mut Page,
    db: &impl Db,
    visible: &VisibleGroups,
) -> store::Result<()> {
    let queued = gauges::runs_in(db, &visible.scope, RunState::Queued).await?;
    page.gauge(
        "queued_runs",
        "Runs that wait for their time, their turn or an executor.",
        visible.counts(queued),
    );
    let running = gauges::runs_in(db, &visible.scope, RunState::Running).await?;
    page.gauge(
        "running_runs",
        "Runs that are under way.",
        visible.counts(running),
    );
    Ok(())
}

async fn add_timers(
    page: &mut Page,
    db: &impl Db,
    visible: &VisibleGroups,
    now: Time,
) -> store::Result<()> {
    let pending = store::timers::pending_by_group(db).await?;
    let pending = visible.each(|group| pending.get(&group).copied().unwrap_or(0) as f64);
    page.gauge("pending_timers", "Timers that have not fired.", pending);
    let earliest = store::timers::earliest_by_group(db, &visible.scope).await?;
    let delay = visible.each(|group| {
        earliest
            .get(&group)
            .map_or(0.0, |at| (now - *at).as_seconds_f64().max(0.0))
    });
    page.gauge(
        "timer_delay_seconds",
        "How long the oldest pending timer of a started job has been due.",
        delay,
    );
    Ok(())
}

async fn add_executors(
    page: &mut Page,
    db: &impl Db,
    visible: &VisibleGroups,
) -> store::Result<()> {
    let mut counts = HashMap::<_, f64>::new();
    for (group, executor) in groups::executors(db, None).await? {
        *counts.entry((group, executor.shown_state())).or_default() += 1.0;
    }
    let series = ExecutorState::ALL
        .iter()
        .filter(|state| **state != ExecutorState::Gone)
        .flat_map(|state| {
            visible.in_state(state.as_str(), |group| {
                counts.get(&(group, *state)).copied().unwrap_or(0.0)
            })
        });
    page.gauge("executors", "Executors, by state.", series);
    Ok(())
}

async fn add_jobs(
    page: &mut Page,
    db: &impl Db,
    visible: &VisibleGroups,
    max_jobs: u32,
) -> store::Result<()> {
    let counts = rollups::job_counts(db, &visible.scope).await?;
    let counts: HashMap<_, _> = counts
        .into_iter()
        .map(|(group, started, jobs)| ((GroupId(group), started), jobs as f64))
        .collect();
    let count = |group, started| counts.get(&(group, started)).copied().unwrap_or(0.0);
    let states = [("started", true), ("stopped", false)].into_iter();
    let series =
        states.flat_map(|(state, started)| visible.in_state(state, |group| count(group, started)));
    page.gauge("jobs", "Jobs, by state.", series);
    let failing = visible.counts(gauges::failing_jobs(db, &visible.scope).await?);
    page.gauge(
        "failing_jobs",
        "Started jobs that have failed since their last success.",
        failing,
    );

    let health = gauges::job_health(db, &visible.scope, max_jobs).await?;
    let omitted = visible
        .names
        .keys()
        .map(|group| count(*group, true))
        .sum::<f64>()
        - health.len() as f64;
    page.gauge(
        "omitted_jobs",
        "Started jobs past the limit on jobs with series.",
        [(vec![], omitted)],
    );
    // Prometheus keeps the label `job` for itself.
    let labelled = || {
        health.iter().filter_map(|job| {
            Some((
                vec![
                    ("group", visible.names.get(&job.group)?.clone()),
                    ("job_name", job.name.clone()),
                ],
                job,
            ))
        })
    };
    let failures = labelled().map(|(labels, job)| (labels, job.failures as f64));
    page.gauge(
        "job_consecutive_failures",
        "The job's failures since its last success.",
        failures,
    );
    let last =
        labelled().filter_map(|(labels, job)| Some((labels, unix_seconds(job.last_success?))));
    page.gauge(
        "job_last_success_timestamp_seconds",
        "When a run of the job last succeeded.",
        last,
    );
    Ok(())
}

async fn add_alarms(
    page: &mut Page,
    db: &impl Db,
    visible: &VisibleGroups,
    now: Time,
) -> store::Result<()> {
    page.gauge(
        "open_alarms",
        "Alarms that have not ended.",
        visible.counts(gauges::open_alarms(db, &visible.scope).await?),
    );
    let waiting = notices::waiting(db, &visible.scope, now).await?;
    let delay = waiting
        .iter()
        .map(|waiting| (now - waiting.oldest).as_seconds_f64())
        .fold(0.0, f64::max);
    page.gauge(
        "alarm_delivery_delay_seconds",
        "How long the oldest undelivered message has been due.",
        [(vec![], delay)],
    );
    Ok(())
}

fn add_database(page: &mut Page, meters: &Meters) {
    let commits = [(vec![], meters.commits.clone())];
    page.histogram(
        "database_commit_seconds",
        "The engine's transactions, waiting included.",
        commits,
    );
    let failed = [(vec![], meters.failed_commits.get())];
    page.counter(
        "database_commit_failures",
        "The engine's transactions that failed.",
        failed,
    );
    page.gauge(
        "unreadable_rows",
        "Stored rows that this server has found unreadable since it started.",
        [(vec![], meters.unreadable_rows() as f64)],
    );
    let pools = [
        ("readers", &meters.reader_statements),
        ("writer", &meters.writer_statements),
    ];
    let statements =
        pools.map(|(pool, statements)| (vec![("pool", pool.to_owned())], statements.clone()));
    page.histogram(
        "database_statement_seconds",
        "Single SQL statements.",
        statements,
    );
}

/// A database server's disk cannot be seen, so these then have no series.
fn add_disk(page: &mut Page, disk: Option<DiskSpace>) {
    page.gauge(
        "disk_free_bytes",
        "What SQLite's database can still grow by.",
        disk.map(|disk| (vec![], disk.free_bytes as f64)),
    );
    page.gauge(
        "disk_low",
        "Whether the data folder's disk is low on space.",
        disk.map(|disk| (vec![], f64::from(disk.is_low))),
    );
    page.gauge(
        "disk_stores_logs",
        "Whether the disk has enough room for logs to be stored.",
        disk.map(|disk| (vec![], f64::from(disk.stores_logs))),
    );
}

fn add_cluster(page: &mut Page, cluster: &Cluster, meters: &Meters) {
    let count = |state| {
        cluster
            .servers
            .iter()
            .filter(|server| server.state == state)
            .count() as f64
    };
    let servers = ServerState::ALL
        .iter()
        .map(|state| (vec![("state", state.to_string())], count(*state)));
    page.gauge(
        "cluster_servers",
        "The servers that share the database, by state.",
        servers,
    );
    let free = [(vec![], f64::from(cluster.free_partitions))];
    page.gauge(
        "cluster_free_partitions",
        "Partitions that no server holds.",
        free,
    );
    let own = |value: fn(&Server) -> f64| {
        cluster
            .servers
            .iter()
            .filter(|server| server.this_one)
            .map(move |server| (vec![], value(server)))
    };
    page.gauge(
        "server_partitions",
        "The partitions that this server holds, of 64.",
        own(|server| server.partitions.into()),
    );
    page.gauge(
        "server_jobs",
        "The started jobs in them.",
        own(|server| server.jobs as f64),
    );
    page.gauge(
        "server_links",
        "The executors whose link ends here.",
        own(|server| server.links.into()),
    );
    let lag = own(|server| server.lag_ms as f64 / 1000.0);
    page.gauge(
        "server_lag_seconds",
        "The longest recent wait for due work to be done, or for a commit.",
        lag,
    );
    let offset = own(|server| server.clock_offset_ms as f64 / 1000.0);
    page.gauge(
        "server_clock_offset_seconds",
        "How far this machine's clock is ahead of the database's.",
        offset,
    );
    let lost = [(vec![], meters.lost_leases.get())];
    page.counter(
        "server_leases_lost",
        "How often other servers have had to take over from this one.",
        lost,
    );
}

fn unix_seconds(at: Time) -> f64 {
    at.timestamp_millis() as f64 / 1000.0
}
