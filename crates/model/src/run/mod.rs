//! Runs and their attempts. A run is one firing of a job.

mod attempt_params;
mod chain;
mod describe;
mod failed_shards;
mod items;
mod reason;
mod request;
mod search;

use serde::{Deserialize, Serialize};

pub use attempt_params::AttemptParams;
pub use chain::{Chain, ChainJob, Grid, GridCell, GridQuery, GridRow};
pub use failed_shards::{FailedShard, FailedShards};
pub use items::{FanOutProgress, Item, ItemFilter, ItemState, validate_item};
pub use reason::{Choice, Reason};
pub use request::{
    BulkRunRequest, DayTotal, GapCause, LogGap, LogPage, LogQuery, PurgeRequest, Purged,
    RerunRequest, RunAction, RunFilter, RunTime, SucceedRequest, TotalsQuery, WaitQuery,
};
pub use search::{
    Found, LogCursor, LogFilter, LogMatch, LogMatches, MAX_SEARCH_LENGTH, SearchedField,
    searched_back_to,
};

use crate::keyword::keyword;
use crate::{Address, AttemptId, Diagnosis, JobId, RunId, Time, Zone};

keyword! {
    /// `queued` and `running` are open, and the rest have ended. `lost` means that the outcome
    /// cannot be known.
    pub enum RunState {
        Queued,
        Running,
        Succeeded,
        Failed,
        TimedOut,
        /// The outcome cannot be known.
        Lost,
        Cancelled,
        Skipped,
        Missed,
    }
}

impl RunState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// Returns whether the state is one to which a job's retries apply.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Lost)
    }
}

keyword! {
    /// What started a run.
    pub enum Trigger {
        Schedule,
        /// A scheduled time, run late under the job's `misfire`.
        Misfire,
        Manual,
        Parent,
        Backfill,
 Rerun,
        Timer,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Run {
    pub id: RunId,
    pub job: JobId,
    /// The job's name in `group`.
    pub job_name: String,
    /// The group in which the run ran.
    pub group: String,
    /// The job is in another group now.
    pub job_moved: bool,
    pub job_deleted: bool,
    pub trigger: Trigger,
    pub state: RunState,
    /// The run was cancelled or timed out, and its executor has not confirmed the stop yet.
    pub stopping: bool,
    /// The run's executor has fallen silent and may still be at work. The job's next run waits for
    /// it until this time, unless the run is cancelled.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub awaited_until: Option<Time>,
    /// The time that the run is for. Retries, reruns and children keep it.
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub scheduled_at: Time,
    /// The zone in which placeholders read `scheduled_at`.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub zone: Zone,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub started_at: Option<Time>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub ended_at: Option<Time>,
    /// The run started more than five seconds after it fell due.
    pub late: bool,
    /// How many scheduled times this record stands for. It is above 1 only for a series of missed
    /// or held times.
    pub count: u64,
    /// The parameters, before placeholders are filled in.
    pub params: String,
    /// The handler's result message, or `failed_shards` or the `reason` in English.
    pub message: String,
    /// `message` as a `code` with values, if its words are Onbeat's and not the handler's.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub diagnosis: Option<Box<Diagnosis>>,
    pub reason: Option<Reason>,
    /// Null unless several shards failed.
    pub failed_shards: Option<FailedShards>,
    /// The id of the run that began this chain of parents and children.
    pub chain: RunId,
    pub parents: Vec<RunId>,
    pub rerun_of: Option<RunId>,
    /// The backfill that made this run or its ancestor, by the id of its first run.
    pub backfill: Option<RunId>,
    /// The key of the timer that became this run.
    #[serde(default)]
    pub timer: Option<String>,
    /// Null unless the run fans out, and has begun to.
    #[serde(default)]
    pub fan_out: Option<FanOutProgress>,
    /// Only the runs that a search has found have this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Box<Found>>,
    /// The executors that the run's trigger named.
    #[serde(default)]
    pub executors: Vec<String>,
    /// The W3C trace that the run's attempts belong to.
    #[serde(default)]
    pub trace_id: String,
    /// Of a fan-out, these are the attempts of its first task and of its `then`.
    pub attempts: Vec<Attempt>,
}

impl Run {
    /// Whether the job is still in the run's group, so that the run can be repeated.
    pub fn has_job(&self) -> bool {
        !self.job_moved && !self.job_deleted
    }

    /// Leaves out the attempts' parameters, for a reader that does not show them.
    pub fn without_attempt_params(mut self) -> Self {
        for attempt in &mut self.attempts {
            attempt.params = AttemptParams::default();
        }
        self
    }

    /// Keeps what a row in a table of runs shows, which of the attempts is only the first.
    pub fn into_summary(mut self) -> Self {
        self.attempts.truncate(1);
        self.attempts.shrink_to_fit();
        self.params = String::new();
        self.without_attempt_params()
    }
}

/// One try of one shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Attempt {
    pub id: AttemptId,
    pub shard: u32,
    pub shard_total: u32,
    /// The attempt is one of a fan-out's `then`.
    #[serde(default)]
    pub then: bool,
    /// 1 for the first try.
    pub number: u32,
    pub state: RunState,
    pub executor: Option<Address>,
    pub choice: Option<Choice>,
    /// The parameters as the handler gets them, with placeholders filled in.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub params: AttemptParams,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub due_at: Time,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub started_at: Option<Time>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub ended_at: Option<Time>,
    /// From 0 to 100, if the handler reports it.
    #[cfg_attr(feature = "openapi", schema(maximum = 100))]
    pub progress: Option<u8>,
    /// The version of the job's script that the attempt ran.
    pub script_version: Option<u32>,
    /// The W3C `traceparent` that the handler, script or HTTP call gets.
    #[serde(default)]
    pub traceparent: String,
    /// The executor's message, if it reported one.
    pub message: String,
    /// `message` as a `code` with values, if its words are Onbeat's and not the handler's.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub diagnosis: Option<Box<Diagnosis>>,
    pub reason: Option<Reason>,
}
