use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{
    Job, JobChange, JobDraft, JobFilter, JobId, Page, Preview, PreviewRequest, Refusal, Run, ScriptVersion,
    TriggerRequest,
};

use super::{Fault, Secret};
#[cfg(feature = "ssr")]
use super::{answer, signed_in};

#[server(prefix = "/console", endpoint = "list_jobs", input = Json)]
pub async fn list_jobs(filter: JobFilter) -> Result<Page<Job>, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.list_jobs(&caller, &filter).await)
}

#[server(prefix = "/console", endpoint = "get_job", input = Json)]
pub async fn get_job(id: JobId) -> Result<Job, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.get_job(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "create_job", input = Json)]
pub async fn create_job(draft: Secret<JobDraft>) -> Result<Job, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.create_job(&caller, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "update_job", input = Json)]
pub async fn update_job(id: JobId, draft: Secret<JobDraft>) -> Result<Job, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.update_job(&caller, id, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "delete_job", input = Json)]
pub async fn delete_job(id: JobId) -> Result<(), Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.delete_job(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "start_job", input = Json)]
pub async fn start_job(id: JobId) -> Result<Job, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.start_job(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "stop_job", input = Json)]
pub async fn stop_job(id: JobId) -> Result<Job, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.stop_job(&caller, id).await)
}

/// Changes each job that it can, and gives the others with the reason.
#[server(prefix = "/console", endpoint = "change_jobs", input = Json)]
pub async fn change_jobs(ids: Vec<JobId>, change: JobChange) -> Result<Vec<(JobId, Refusal)>, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.change_jobs(&caller, onbeat_model::BulkRequest { change, ids }).await)
}

#[server(prefix = "/console", endpoint = "script_versions", input = Json)]
pub async fn script_versions(id: JobId) -> Result<Vec<ScriptVersion>, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.script_versions(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "trigger_job", input = Json)]
pub async fn trigger_job(id: JobId, request: TriggerRequest) -> Result<Run, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.trigger_job(&caller, id, &request).await)
}

#[server(prefix = "/console", endpoint = "preview_schedule", input = Json)]
pub async fn preview_schedule(request: PreviewRequest) -> Result<Preview, Fault> {
    let (scheduler, caller) = signed_in()?;
    answer(scheduler.preview(&caller, &request).await)
}

/// The first thousand jobs, each as its id and `group/name`.
#[server(prefix = "/console", endpoint = "job_paths")]
pub async fn job_paths() -> Result<Vec<(JobId, String)>, Fault> {
    let jobs = list_jobs(JobFilter { limit: Some(1000), ..JobFilter::default() }).await?;
    Ok(jobs.items.iter().map(|job| (job.id, job.spec.path())).collect())
}
