//! The server functions for jobs.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{
    FieldError, Grid, GridQuery, Job, JobChange, JobDraft, JobFilter, JobId, OperationError, Page,
    PairingDraft, PairingView, Preview, PreviewRequest, Run, ScriptVersion, Tag, TriggerRequest,
    Wait,
};

#[cfg(feature = "ssr")]
use super::browser_session::{signed_in, with_status};
use super::error::ApiError;
use super::secret::Secret;

#[server(prefix = "/console", endpoint = "list_jobs", input = Json)]
pub async fn list_jobs(filter: JobFilter) -> Result<Page<Job>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.list(&caller, &filter).await)
}

#[server(prefix = "/console", endpoint = "count_jobs", input = Json)]
pub async fn count_jobs(filter: JobFilter) -> Result<u64, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.count(&caller, &filter).await)
}

#[server(prefix = "/console", endpoint = "get_job", input = Json)]
pub async fn get_job(id: JobId) -> Result<Job, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.get(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "create_job", input = Json)]
pub async fn create_job(draft: Secret<JobDraft>) -> Result<Job, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.create(&caller, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "update_job", input = Json)]
pub async fn update_job(id: JobId, draft: Secret<JobDraft>) -> Result<Job, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.update(&caller, id, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "delete_job", input = Json)]
pub async fn delete_job(
    id: JobId,
    #[server(default)] discard_timers: bool,
) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    let options = onbeat_model::DeleteOptions { discard_timers };
    with_status(operations.jobs.delete(&caller, id, options).await)
}

#[server(prefix = "/console", endpoint = "start_job", input = Json)]
pub async fn start_job(id: JobId) -> Result<Job, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.start(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "stop_job", input = Json)]
pub async fn stop_job(id: JobId) -> Result<Job, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.stop(&caller, id).await)
}

/// Changes each job by itself. Returns the jobs that were refused, each with its error.
#[server(prefix = "/console", endpoint = "change_jobs", input = Json)]
pub async fn change_jobs(
    ids: Vec<JobId>,
    change: JobChange,
    #[server(default)] discard_timers: bool,
) -> Result<Vec<(JobId, OperationError)>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(
        operations
            .jobs
            .change_many(
                &caller,
                onbeat_model::BulkRequest {
                    change,
                    ids,
                    tag: None,
                    group: None,
                    discard_timers,
                },
            )
            .await,
    )
}

/// Changes each job that has `tag`, in `group` or in any. Returns the `group/name` of each that was refused, with its
/// error.
#[server(prefix = "/console", endpoint = "change_tagged_jobs", input = Json)]
pub async fn change_tagged_jobs(
    tag: String,
    group: Option<String>,
    change: JobChange,
) -> Result<Vec<(String, OperationError)>, ApiError> {
    /// Each name takes a query, so further jobs are given by their ids.
    const MAX_NAMED: usize = 200;

    let (operations, caller) = signed_in()?;
    let request = onbeat_model::BulkRequest {
        change,
        ids: Vec::new(),
        tag: Some(tag),
        group,
        discard_timers: false,
    };
    let mut refusals = Vec::new();
    for (id, error) in with_status(operations.jobs.change_many(&caller, request).await)? {
        let job = match refusals.len() < MAX_NAMED {
            true => operations.jobs.get(&caller, id).await.ok(),
            false => None,
        };
        refusals.push((job.map_or(format!("#{id}"), |job| job.spec.path()), error));
    }
    Ok(refusals)
}

#[server(prefix = "/console", endpoint = "list_tags")]
pub async fn list_tags() -> Result<Vec<Tag>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.tags(&caller).await)
}

#[server(prefix = "/console", endpoint = "script_versions", input = Json)]
pub async fn script_versions(id: JobId) -> Result<Vec<ScriptVersion>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.script_versions(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "trigger_job", input = Json)]
pub async fn trigger_job(id: JobId, request: TriggerRequest) -> Result<Run, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.trigger(&caller, id, &request).await).map(Run::into_summary)
}

#[server(prefix = "/console", endpoint = "preview_schedule", input = Json)]
pub async fn preview_schedule(request: PreviewRequest) -> Result<Preview, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.calendars.preview(&caller, &request).await)
}

/// Suggests a few jobs for what was typed, each with its `group/name`.
#[server(prefix = "/console", endpoint = "suggest_jobs", input = Json)]
pub async fn suggest_jobs(typed: String) -> Result<Vec<(JobId, String)>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.suggest(&caller, &typed).await)
}

#[server(prefix = "/console", endpoint = "list_waits", input = Json)]
pub async fn list_waits(id: JobId) -> Result<Vec<Wait>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.waits(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "get_grid", input = Json)]
pub async fn get_grid(id: JobId, query: GridQuery) -> Result<Grid, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.jobs.grid(&caller, id, &query).await)
}

/// Invalid settings are an ordinary answer, because the form asks while they are being typed.
#[server(prefix = "/console", endpoint = "preview_pairing", input = Json)]
pub async fn preview_pairing(
    draft: PairingDraft,
) -> Result<Result<PairingView, Vec<FieldError>>, ApiError> {
    let (operations, caller) = signed_in()?;
    match operations.jobs.pairing(&caller, &draft).await {
        Err(OperationError::Invalid(errors)) => Ok(Err(errors)),
        outcome => with_status(outcome).map(Ok),
    }
}
