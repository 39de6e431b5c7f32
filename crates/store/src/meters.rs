//! What this process has done since it started, for `/metrics`.

use onbeat_model::ItemState;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use onbeat_model::{GroupId, RunState, Time};
use onbeat_records::Batch;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use crate::set_aside::SetAside;

/// The buckets' upper bounds, in seconds.
const LATENESS_BUCKETS: [f64; 12] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0,
];
const DURATION_BUCKETS: [f64; 12] = [
    0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0,
];
const DATABASE_BUCKETS: [f64; 12] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0,
];

/// How long the worst lag is reported for.
const LAG_WINDOW: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Meters {
    groups: Mutex<HashMap<GroupId, GroupMeters>>,
    /// The worst recent lag, and when it was noted.
    lag: Mutex<(Duration, Instant)>,
    pub(crate) set_aside: Arc<SetAside>,
    pub lost_leases: Counter,
    pub commits: Histogram,
    pub failed_commits: Counter,
    pub reader_statements: Histogram,
    pub writer_statements: Histogram,
}

#[derive(Clone, Debug)]
pub struct GroupMeters {
    pub runs: BTreeMap<RunState, u64>,
    pub items: BTreeMap<ItemState, u64>,
    pub lateness: Histogram,
    pub duration: Histogram,
    pub last_success: Option<Time>,
}

impl Meters {
    pub(crate) fn batch_committed(&self, took: Duration, batch: &Batch) {
        self.commits.observe(took.as_secs_f64());
        self.note_lag(took);
        let mut groups = self.groups();
        for ((group, state), items) in &batch.ended_items {
            *groups
                .entry(*group)
                .or_default()
                .items
                .entry(*state)
                .or_default() += items;
        }
        for run in &batch.ended {
            let group = groups.entry(run.group).or_default();
            *group.runs.entry(run.state).or_default() += run.count;
            if let Some((lateness, duration)) = run.timing {
                group.lateness.observe(lateness.as_seconds_f64().max(0.0));
                group.duration.observe(duration.as_seconds_f64().max(0.0));
            }
            if run.state == RunState::Succeeded {
                group.last_success = group.last_success.max(Some(run.at));
            }
        }
    }

    pub fn note_lag(&self, lag: Duration) {
        let mut worst = self.lag.lock().unwrap_or_else(PoisonError::into_inner);
        if lag >= worst.0 || worst.1.elapsed() > LAG_WINDOW {
            *worst = (lag, Instant::now());
        }
    }

    /// The longest that the engine has lately taken to get to due work, or to commit.
    pub fn lag(&self) -> Duration {
        let (lag, at) = *self.lag.lock().unwrap_or_else(PoisonError::into_inner);
        if at.elapsed() > 2 * LAG_WINDOW {
            Duration::ZERO
        } else {
            lag
        }
    }

    /// A group in which no run has ended gets zeros, since Prometheus's `increase()` misses a
    /// series' first value.
    pub fn of(&self, group: GroupId) -> GroupMeters {
        self.groups().get(&group).cloned().unwrap_or_default()
    }

    /// How many rows this server has found unreadable since it started.
    pub fn unreadable_rows(&self) -> usize {
        self.set_aside.row_count()
    }

    fn groups(&self) -> MutexGuard<'_, HashMap<GroupId, GroupMeters>> {
        self.groups.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for Meters {
    fn default() -> Self {
        Self {
            groups: Mutex::default(),
            lag: Mutex::new((Duration::ZERO, Instant::now())),
            set_aside: Arc::default(),
            lost_leases: Counter::default(),
            commits: Histogram::new(DATABASE_BUCKETS),
            failed_commits: Counter::default(),
            reader_statements: Histogram::new(DATABASE_BUCKETS),
            writer_statements: Histogram::new(DATABASE_BUCKETS),
        }
    }
}

impl Default for GroupMeters {
    fn default() -> Self {
        Self {
            runs: BTreeMap::new(),
            items: BTreeMap::new(),
            lateness: Histogram::new(LATENESS_BUCKETS),
            duration: Histogram::new(DURATION_BUCKETS),
            last_success: None,
        }
    }
}
