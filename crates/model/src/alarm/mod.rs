//! Alarms: their conditions, their settings, the channels that carry them, and silences.

mod channel;
mod delivery_failure;
mod describe;
mod settings;
mod silence;

use serde::{Deserialize, Serialize};

pub use channel::{Channel, ChannelDraft, ChannelKind, ChannelSpec, Receiver};
pub use delivery_failure::{DeliveryFailure, RejectedRecipient};
pub(crate) use settings::mail_addresses;
pub use settings::{AlarmDraft, AlarmSpec, DEFAULT_REMINDER};
pub use silence::{Silence, SilenceDraft};

use crate::keyword::keyword;
use crate::page::page_size;
use crate::{
    AlarmId, Diagnosis, FailedShards, FieldError, JobId, Reason, RunId, RunState, Span, Time, Zone,
};

/// One incident of a job or a group, from its first occurrence to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Alarm {
    pub id: AlarmId,
    pub group: String,
    /// Null if the alarm is about the group itself.
    pub job: Option<JobId>,
    pub job_name: Option<String>,
    /// The latest occurrence.
    pub trouble: Trouble,
    /// How many runs the alarm covers.
    pub count: u64,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub began_at: Time,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub ended_at: Option<Time>,
    pub end: Option<AlarmEnd>,
    /// The condition keeps returning, so the alarm ends only after ten minutes without it.
    pub flapping: bool,
    /// The alarm stopped its job, as the job's `pause_after` asks.
    pub paused: bool,
    /// A silence is holding the alarm's messages back.
    pub silenced: bool,
    /// The channels and mail addresses that have been told of the alarm, or still will be.
    pub receivers: Vec<String>,
    /// Those of the `receivers` to which a message has been delivered.
    pub told: Vec<String>,
    /// The run that `trouble` names has been removed from history.
    pub run_cleared: bool,
}

/// The condition that raised an alarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "condition", rename_all = "snake_case")]
pub enum Trouble {
    /// A run failed with no retry left, timed out, was lost or was missed.
    Failing {
        run: RunId,
        state: RunState,
        reason: Option<Reason>,
        /// The start of the handler's message, or of `failed_shards` in English.
        /// Of a Java stack trace, the root cause comes first.
        message: String,
        /// `message` as a `code` with values, if its words are Onbeat's and not the handler's.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
        diagnosis: Option<Box<Diagnosis>>,
        /// Null unless several shards failed.
        failed_shards: Option<Box<FailedShards>>,
    },
    /// A run is still under way after the job's `expected_duration`.
    Slow { run: RunId, expected: Span },
    /// No run has succeeded within the job's `success_within`.
    Overdue { within: Span },
    /// A group with started jobs has had no live executor for a minute.
    NoExecutor,
    /// An attempt without a timeout has had no result for `after`, which is far longer than usual.
    Stuck { run: RunId, after: Span },
    /// The job's queue is full, so `run` was skipped.
    QueueFull { run: RunId, limit: u32 },
    /// A timer of a job that is neither stopped nor held has been overdue for `after`.
    TimersLate { after: Span },
    /// This many periods of a join are over, and lack a parent. The latest began at `from`.
    PeriodUnmet {
        periods: u64,
        #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
        from: Time,
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        zone: Zone,
    },
    /// The schedules of a join's parents do not settle its period, so it pairs by the day until it is given one.
    PeriodAssumed,
    /// The job does not run until it is edited, or this alarm is dismissed.
    SetAside {
        cause: SetAsideCause,
        /// The job's revision when it was set aside.
        revision: i64,
    },
    /// The clock has leapt by this many seconds, forward if positive. Jobs keep to the time before the leap.
    ClockLeap { seconds: i64 },
    /// Jobs have been run or edited at times up to `until`, which the clock has not reached. They wait for it.
    ClockBehind {
        #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
        until: Time,
    },
    /// The disk that holds the data folder is nearly full.
    DiskLow { free_bytes: u64 },
}

keyword! {
    /// Why a job was set aside. The server's log has the details.
    pub enum SetAsideCause {
        /// The scheduler met a fault of its own while it worked on the job.
        InternalError,
        /// The database refuses to store something of the job.
        NotStorable,
    }
}

impl Trouble {
    pub fn run(&self) -> Option<RunId> {
        match self {
            Self::Failing { run, .. }
            | Self::Slow { run, .. }
            | Self::Stuck { run, .. }
            | Self::QueueFull { run, .. } => Some(*run),
            Self::Overdue { .. }
            | Self::TimersLate { .. }
            | Self::NoExecutor
            | Self::PeriodUnmet { .. }
            | Self::PeriodAssumed
            | Self::SetAside { .. }
            | Self::ClockLeap { .. }
            | Self::ClockBehind { .. }
            | Self::DiskLow { .. } => None,
        }
    }

    /// Any other alarm ends only when its cause does.
    pub fn can_be_dismissed(&self) -> bool {
        matches!(
            self,
            Self::Failing { .. } | Self::SetAside { .. } | Self::PeriodUnmet { .. }
        )
    }

    /// Whether an administrator can end the trouble by accepting the clock's time.
    pub fn is_about_the_clock(&self) -> bool {
        matches!(self, Self::ClockLeap { .. } | Self::ClockBehind { .. })
    }

    /// Whether the trouble is one run that has not ended. Its end need not be a success.
    pub fn is_a_long_run(&self) -> bool {
        matches!(self, Self::Slow { .. } | Self::Stuck { .. })
    }
}

keyword! {
    pub enum AlarmEnd {
        Recovered,
        /// A user closed the alarm.
        Dismissed,
        /// The alarm's job was stopped, changed, moved or deleted, or its group has no started job left.
        Obsolete,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct AlarmFilter {
    /// True selects open alarms, and false selects those that have ended.
    pub open: Option<bool>,
    pub group: Option<String>,
    pub job: Option<JobId>,
    /// Up to 1,000; 100 if absent.
    pub limit: Option<u32>,
    pub cursor: Option<i64>,
}

impl AlarmFilter {
    pub fn page_size(&self) -> Result<u32, FieldError> {
        page_size(self.limit)
    }
}
