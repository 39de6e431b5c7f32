//! What an engine starts from, as read from the database at one moment.

use crate::SecretRecord;
use crate::{TimerTally, WorkRecord};
use std::collections::BTreeSet;

use onbeat_model::{Ancestor, Calendar, GroupId, JobId, RunId};
use rustc_hash::FxHashMap;

use crate::alarm::AlarmRecord;
use crate::arrival::Arrival;
use crate::group::{ExecutorRecord, GroupRecord};
use crate::hold::HoldRecord;
use crate::job::{Cursor, JobRecord, Outline};
use crate::partition::Partition;
use crate::rollup::Streak;
use crate::run::RunRecord;
use crate::task::EarlierTask;

/// What every engine knows, whichever partitions it holds.
pub struct SharedSnapshot {
    pub groups: Vec<GroupRecord>,
    pub secrets: Vec<SecretRecord>,
    pub executors: Vec<(GroupId, ExecutorRecord)>,
    pub calendars: Vec<Calendar>,
    pub outlines: FxHashMap<JobId, Outline>,
    /// Every job that has a child.
    pub ancestors: Vec<(JobId, Ancestor)>,
    pub holds: Vec<HoldRecord>,
}

/// Everything that an engine takes over with some partitions.
pub struct PartitionSnapshot {
    pub epochs: Vec<(Partition, i64)>,
    pub executors: Vec<(GroupId, ExecutorRecord)>,
    /// The jobs, including deleted jobs that have open runs or alarms, or times that may still need
    /// a record. The engine keeps the boxes, so that no job is in memory twice.
    pub jobs: Vec<Box<JobRecord>>,
    pub cursors: Vec<(JobId, Cursor)>,
    pub streaks: Vec<(JobId, Streak)>,
    /// The open runs are ordered oldest first, and so are `arrivals`.
    pub open_runs: Vec<RunRecord>,
    /// The items of `open_runs` that are under way or wait for a retry.
    pub open_items: Vec<WorkRecord>,
    /// Only the jobs that have pending timers are listed.
    pub timer_tallies: Vec<(JobId, TimerTally)>,
    /// The tasks that open runs were made with, and that edits have replaced since.
    pub earlier_tasks: Vec<EarlierTask>,
    pub arrivals: Vec<(JobId, Arrival)>,
    pub open_alarms: Vec<AlarmRecord>,
    /// The runs that have an entry in a permit queue, whether they wait for a permit or hold it.
    pub runs_in_permit_queues: BTreeSet<RunId>,
    /// No run, attempt or alarm has a higher id.
    pub last_id: i64,
    /// The latest history segment.
    pub segment: i32,
}
