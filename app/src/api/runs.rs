//! The server functions for runs and their logs.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{
    AttemptId, BackfillPlan, BackfillRequest, BulkRunRequest, Chain, JobId, LogFilter, LogMatches,
    LogPage, LogQuery, OperationError, Page, PurgeRequest, Purged, RerunRequest, Run, RunFilter,
    RunId, SucceedRequest,
};

#[cfg(feature = "ssr")]
use super::browser_session::{signed_in, with_status};
use super::error::ApiError;

/// Gives only what a table of runs shows.
#[server(prefix = "/console", endpoint = "list_runs", input = Json)]
pub async fn list_runs(filter: RunFilter) -> Result<Page<Run>, ApiError> {
    let (operations, caller) = signed_in()?;
    let Page { items, next } =
        with_status(operations.runs.list_for_summary(&caller, &filter).await)?;
    let items = items.into_iter().map(Run::into_summary).collect();
    Ok(Page { items, next })
}

/// Like [`list_runs`], for a filter with a text to find.
#[server(prefix = "/console", endpoint = "search_runs", input = Json)]
pub async fn search_runs(filter: RunFilter) -> Result<Page<Run>, ApiError> {
    let (operations, caller) = signed_in()?;
    let mut search = with_status(operations.runs.search(&caller, &filter).await)?;
    let mut items = Vec::new();
    while let Some(runs) = with_status(search.next_matches().await)? {
        items.extend(runs.into_iter().map(Run::into_summary));
    }
    let next = search.cursor();
    Ok(Page { items, next })
}

#[server(prefix = "/console", endpoint = "search_logs", input = Json)]
pub async fn search_logs(filter: LogFilter) -> Result<LogMatches, ApiError> {
    let (operations, caller) = signed_in()?;
    let mut search = with_status(operations.logs.search(&caller, filter).await)?;
    let mut items = Vec::new();
    while let Some(lines) = with_status(search.next_matches().await)? {
        items.extend(lines);
    }
    let next = search.cursor();
    Ok(LogMatches { items, next })
}

#[server(prefix = "/console", endpoint = "get_run", input = Json)]
pub async fn get_run(id: RunId) -> Result<Run, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.get(&caller, id).await).map(Run::without_attempt_params)
}

/// Gives one attempt's parameters as its handler gets them. Those of all attempts together may be too large to send.
#[server(prefix = "/console", endpoint = "get_attempt_params", input = Json)]
pub async fn get_attempt_params(id: RunId, attempt: AttemptId) -> Result<Option<String>, ApiError> {
    let (operations, caller) = signed_in()?;
    let run = with_status(operations.runs.get(&caller, id).await)?;
    let attempt = run.attempts.iter().find(|own| own.id == attempt);
    Ok(attempt.map(|attempt| attempt.params.text().into_owned()))
}

/// Gives the `group/name` of a run's job. A run that is gone is no error.
#[server(prefix = "/console", endpoint = "name_run", input = Json)]
pub async fn name_run(id: RunId) -> Result<Option<String>, ApiError> {
    let (operations, caller) = signed_in()?;
    match operations.runs.get(&caller, id).await {
        Err(OperationError::NotFound(_)) => Ok(None),
        run => with_status(run).map(|run| Some(format!("{}/{}", run.group, run.job_name))),
    }
}

#[server(prefix = "/console", endpoint = "cancel_run", input = Json)]
pub async fn cancel_run(id: RunId) -> Result<Run, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.cancel(&caller, id).await).map(Run::into_summary)
}

#[server(prefix = "/console", endpoint = "read_log", input = Json)]
pub async fn read_log(id: RunId, query: LogQuery) -> Result<LogPage, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.logs.read(&caller, id, query).await)
}

#[server(prefix = "/console", endpoint = "cancel_chain", input = Json)]
pub async fn cancel_chain(id: RunId) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.cancel_chain(&caller, id).await.map(drop))
}

#[server(prefix = "/console", endpoint = "rerun", input = Json)]
pub async fn rerun(id: RunId, request: RerunRequest) -> Result<Run, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.rerun(&caller, id, request).await).map(Run::into_summary)
}

/// Returns the number of runs that the backfill made.
#[server(prefix = "/console", endpoint = "backfill_job", input = Json)]
pub async fn backfill_job(id: JobId, request: BackfillRequest) -> Result<usize, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(
        operations
            .runs
            .backfill(&caller, id, &request)
            .await
            .map(|runs| runs.len()),
    )
}

#[server(prefix = "/console", endpoint = "purge_runs", input = Json)]
pub async fn purge_runs(request: PurgeRequest) -> Result<Purged, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.purge(&caller, &request).await)
}

/// Gives a job's group and name. A job that is gone is no error, because its runs outlast it.
#[server(prefix = "/console", endpoint = "name_job", input = Json)]
pub async fn name_job(id: JobId) -> Result<Option<(String, String)>, ApiError> {
    let (operations, caller) = signed_in()?;
    match operations.jobs.get(&caller, id).await {
        Err(OperationError::NotFound(_)) => Ok(None),
        job => with_status(job).map(|job| Some((job.spec.group, job.spec.name))),
    }
}

#[server(prefix = "/console", endpoint = "plan_backfill", input = Json)]
pub async fn plan_backfill(id: JobId, request: BackfillRequest) -> Result<BackfillPlan, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.plan_backfill(&caller, id, &request).await)
}

/// `id` is any run of the backfill.
#[server(prefix = "/console", endpoint = "cancel_backfill", input = Json)]
pub async fn cancel_backfill(id: RunId) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.cancel_backfill(&caller, id).await)
}

/// `id` is any run of the chain.
#[server(prefix = "/console", endpoint = "get_chain", input = Json)]
pub async fn get_chain(id: RunId) -> Result<Chain, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.chain(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "mark_succeeded", input = Json)]
pub async fn mark_succeeded(id: RunId, request: SucceedRequest) -> Result<Run, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.runs.succeed(&caller, id, &request).await).map(Run::into_summary)
}

/// Changes each run by itself. Returns the runs that were refused, each with its error.
#[server(prefix = "/console", endpoint = "change_runs", input = Json)]
pub async fn change_runs(
    request: BulkRunRequest,
) -> Result<Vec<(RunId, OperationError)>, ApiError> {
    let (operations, caller) = signed_in()?;
    let outcomes = with_status(operations.runs.change_many(&caller, request).await)?;
    let refused = outcomes
        .into_iter()
        .filter_map(|(id, outcome)| Some((id, outcome.err()?)));
    Ok(refused.collect())
}
