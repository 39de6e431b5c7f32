//! Jobs: what is run, where, and what happens when it goes wrong.

mod canary;
mod draft;
mod fan_out;
mod graph;
mod http;
mod names;
pub(crate) mod params;
mod parent;
mod policy;
mod request;
mod shard_params;
mod spec;
mod tag;
mod task;

use serde::{Deserialize, Serialize};

pub use canary::{Canary, CanaryDraft, ShareDraft};
pub use draft::JobDraft;
pub use fan_out::{FanOut, FanOutDraft, Tolerance, ToleranceDraft};
pub use graph::{JobGraph, JobLink};
pub use http::{HttpDraft, HttpTask, Method, Secret};
pub use names::Names;
pub use parent::{JoinSpec, Parent, ParentDraft};
pub use policy::{Backoff, Join, Misfire, Outcome, Overlap, OverlapScope, Priority, Route};
pub use request::{
    BackfillPlan, BackfillRequest, BulkRequest, ChosenTime, DeleteOptions, JobChange, JobFilter,
    JobOrder, JobStatus, MAX_CATCH_UP, RestoreRequest, TriggerRequest,
};
pub use shard_params::ShardParamsDraft;
pub use spec::{JobSpec, Step};
pub use tag::Tag;
pub use task::{Script, ScriptDraft, ScriptVersion, Task, TaskDraft};

use crate::{JobId, RunId, RunState, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Job {
    pub id: JobId,
    #[serde(flatten)]
    pub spec: JobSpec,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub next_at: Option<Time>,
    /// Rises with every change. Send it as `if_revision`, so as not to overwrite someone else's
    /// change.
    pub revision: i64,
    /// The version of the job's script, if its task is a script.
    pub script_version: Option<u32>,
    /// The latest run that has ended.
    pub last_run: Option<LastRun>,
    /// The latest ended runs, newest first and beginning with `last_run`. A list's `recent` says
    /// how many.
    pub recent_runs: Vec<LastRun>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Time,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub updated_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LastRun {
    pub id: RunId,
    pub state: RunState,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub ended_at: Time,
}
