//! What an operation asks of the server that holds a partition, which may be the same server.
//! Rights have been checked before a command is made.

use crate::TimerRequest;
use onbeat_model::Timer;
use onbeat_model::{
    Address, AlarmId, AttemptId, ChosenTime, Diagnosis, DrainEnd, GroupId, JobId, Names, RunId,
    RunState, Time, TriggerRequest,
};
use onbeat_protocol::link::Item;
use serde::{Deserialize, Serialize};

use crate::attempt::LogTail;
use crate::audit::AuditEntry;
use crate::group::{Admission, GroupScope, Target};
use crate::import::ForeignRun;

#[derive(Clone, Serialize, Deserialize)]
pub enum Command {
    /// Asks the server to apply every edit so far.
    CatchUp,
    /// A user's request. The audit entry goes into the batch that carries the request out.
    UserRequest(UserRequest, Option<Box<AuditEntry>>),
    /// Changes the timers of a job, for which rights were checked in this group.
    Timers(JobId, GroupId, TimerRequest),
    /// Adds items to the fan-out whose first task this attempt of the group is.
    Emit(GroupId, AttemptId, Vec<Item>),
    /// Makes a closed run a success.
    MarkSucceeded {
        run: RunId,
        by: String,
        note: String,
        entry: Box<AuditEntry>,
    },
    /// Has the engine wait for runs that XXL-JOB sent, as if it had sent them itself.
    TakeOver(Vec<ForeignRun>),
    /// Executors' results. Results for groups outside the scope are ignored.
    Report(Vec<Report>, GroupScope),
    Register(Admission, Box<Target>),
    Deregister(GroupId, Address),
    /// Tells every server that the group's partition has stored a change to an executor.
    ReloadExecutor(GroupId, Address),
    /// The server answers when the run may have ended.
    AwaitEnd(RunId),
    /// Has the server follow its clock, although that has leapt.
    AcceptClock,
    /// Brings the jobs that are ahead of the clock back to the present.
    Rewind {
        by: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub enum UserRequest {
    Trigger {
        job: JobId,
        request: TriggerRequest,
        chosen_time: Option<ChosenTime>,
        /// Whether the user may give a command line. The engine checks this, since the job may
        /// have become a command after the user's rights were checked.
        may_give_commands: bool,
    },
    Backfill(JobId, Vec<Time>),
    Rerun(Rerun),
    Cancel {
        job: JobId,
        run: RunId,
        by: String,
    },
    CancelChain {
        chain: RunId,
        by: String,
        groups: GroupScope,
    },
    CancelBackfill {
        backfill: RunId,
        by: String,
        groups: GroupScope,
    },

    Drain {
        group: GroupId,
        executor: Address,
        /// `None` resumes the executor.
        until: Option<DrainEnd>,
    },
    DismissAlarm(JobId, AlarmId),
}

/// What commands have made or changed.
#[derive(Default, Serialize, Deserialize)]
pub struct Effects {
    pub runs: Vec<RunId>,
    pub timers: Vec<Timer>,
}

impl From<Vec<RunId>> for Effects {
    fn from(runs: Vec<RunId>) -> Self {
        Self {
            runs,
            timers: Vec::new(),
        }
    }
}

/// A rerun, as an operation has settled and allowed it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rerun {
    pub run: RunId,
    /// The shards to run again, unless all are.
    pub only_shards: Option<Vec<u32>>,
    /// The rerun takes the items that have not succeeded in the run, in place of a first task.
    pub only_failed_items: bool,
    /// The rerun is one of several, which wait for each other whatever the job's overlap policy.
    pub is_paced: bool,
    /// The rerun takes the run's task and parameters, and not the job's.
    pub is_original: bool,
    /// Parameters that a person gave, now or for the earlier run.
    pub given_params: Option<String>,
    /// The job's task version for which the rerun was allowed. It is refused if the job has another.
    pub job_task_version: u32,
    /// The version of the run that the caller named. `run` may be a later rerun of its failed items.
    pub original_task_version: u32,
    /// The executors that the rerun is bound to: those of the run that the caller named, if it is to be like that run.
    pub executors: Names,
}

/// An executor's report of how an attempt ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub attempt: AttemptId,
    /// The state is `Succeeded`, `Failed` or `TimedOut`.
    pub state: RunState,
    pub message: String,
    pub diagnosis: Option<Box<Diagnosis>>,
    /// The time of the end on the server's clock, if the executor's protocol gives it.
    pub ended_at: Option<Time>,
    /// How long the order waited in the executor's queue after its time.
    #[serde(default)]
    pub waited_ms: u32,
    #[serde(default)]
    pub log_tail: Option<Box<LogTail>>,
}

impl Report {
    /// A result of which the executor says no more than this.
    pub fn new(attempt: AttemptId, state: RunState, message: String) -> Self {
        Self {
            attempt,
            state,
            message,
            diagnosis: None,
            ended_at: None,
            waited_ms: 0,
            log_tail: None,
        }
    }
}

/// What an executor says of an attempt that is under way. It may get lost, since a later word makes up for it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Update {
    Started { waited_ms: u32 },
    Progress { percent: u8 },
}

impl Command {
    /// Whether the command may be sent again when its outcome is unknown.
    pub fn is_repeatable(&self) -> bool {
        match self {
            Self::UserRequest(UserRequest::Trigger { request, .. }, _) => {
                request.idempotency_key.is_some()
            }
            Self::UserRequest(UserRequest::Backfill(..) | UserRequest::Rerun(_), _) => false,
            Self::MarkSucceeded { .. } | Self::TakeOver(_) => false,
            _ => true,
        }
    }
}
