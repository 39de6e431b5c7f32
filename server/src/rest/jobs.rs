//! The REST calls for jobs.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use onbeat_model::DeleteOptions;
use onbeat_model::{
    BulkRequest, InputError, Job, JobDraft, JobFilter, JobGraph, JobId, Page, RestoreRequest, Run,
    ScriptVersion, Tag, TraceParent, TriggerRequest, WaitQuery,
};
use onbeat_operations::Operations;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, NoFields, Path, Query};
use super::problem::Problem;
use super::reply::{Created, Reply, RunsCreated, created, runs_created};

pub fn routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(list_jobs, create_job))
        .routes(routes!(get_job, update_job, delete_job))
        .routes(routes!(start_job))
        .routes(routes!(stop_job))
        .routes(routes!(trigger_job))
        .routes(routes!(change_jobs))
        .routes(routes!(list_tags))
        .routes(routes!(get_job_graph))
        .routes(routes!(list_script_versions))
        .routes(routes!(restore_script))
}

/// List the jobs' tags.
#[utoipa::path(get, path = "/tags", responses((status = OK, body = Page<Tag>)))]
async fn list_tags(Api(operations, caller): Api) -> Reply<Page<Tag>> {
    Ok(Json(Page::whole(operations.jobs.tags(&caller).await?)))
}

/// List jobs, oldest first.
#[utoipa::path(get, path = "/jobs", params(JobFilter), responses((status = OK, body = Page<Job>)))]
async fn list_jobs(
    Api(operations, caller): Api,
    Query(filter): Query<JobFilter>,
) -> Reply<Page<Job>> {
    Ok(Json(operations.jobs.list(&caller, &filter).await?))
}

/// Create a job.
#[utoipa::path(
    post,
    path = "/jobs",
    request_body = JobDraft,
    responses((status = CREATED, body = Job), (status = CONFLICT, description = "The name is taken."))
)]
async fn create_job(Api(operations, caller): Api, Body(draft): Body<JobDraft>) -> Created<Job> {
    created(operations.jobs.create(&caller, &draft).await?)
}

/// Get a job.
#[utoipa::path(get, path = "/jobs/{id}", params(("id" = i32, Path)), responses((status = OK, body = Job)))]
async fn get_job(Api(operations, caller): Api, Path(id): Path<JobId>) -> Reply<Job> {
    Ok(Json(operations.jobs.get(&caller, id).await?))
}

/// Replace all of a job's settings.
///
/// A reply's read-only fields are passed over, so a job can be read, edited and sent back.
#[utoipa::path(
    put,
    path = "/jobs/{id}",
    params(("id" = i32, Path)),
    request_body = JobDraft,
    responses((status = OK, body = Job), (status = CONFLICT, description = "The name is taken, or `if_revision` is out of date."))
)]
async fn update_job(
    Api(operations, caller): Api,
    Path(id): Path<JobId>,
    Body(draft): Body<JobDraft>,
) -> Reply<Job> {
    Ok(Json(operations.jobs.update(&caller, id, &draft).await?))
}

/// Delete a job.
///
/// Its runs stay until their retention ends.
#[utoipa::path(
    delete,
    path = "/jobs/{id}",
    params(("id" = i32, Path), DeleteOptions),
    responses((status = NO_CONTENT), (status = CONFLICT, description = "Other jobs wait for it, or it has pending timers."))
)]
async fn delete_job(
    Api(operations, caller): Api,
    Path(id): Path<JobId>,
    Query(options): Query<DeleteOptions>,
) -> Result<StatusCode, Problem> {
    operations.jobs.delete(&caller, id, options).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Start a job's schedule, from now.
#[utoipa::path(post, path = "/jobs/{id}/start", params(("id" = i32, Path)), responses((status = OK, body = Job)))]
async fn start_job(
    Api(operations, caller): Api,
    Path(id): Path<JobId>,
    _: Body<NoFields>,
) -> Reply<Job> {
    Ok(Json(operations.jobs.start(&caller, id).await?))
}

/// Stop a job.
///
/// Nothing scheduled after the reply will run.
#[utoipa::path(post, path = "/jobs/{id}/stop", params(("id" = i32, Path)), responses((status = OK, body = Job)))]
async fn stop_job(
    Api(operations, caller): Api,
    Path(id): Path<JobId>,
    _: Body<NoFields>,
) -> Reply<Job> {
    Ok(Json(operations.jobs.stop(&caller, id).await?))
}

/// Run a job now, for the present time or a chosen one.
///
/// It works on a stopped job too. With `wait`, the reply comes when the run has ended, or else at the end of the
/// wait with the run still open.
#[utoipa::path(
    post,
    path = "/jobs/{id}/trigger",
    params(("id" = i32, Path), WaitQuery, ("Idempotency-Key" = Option<String>, Header, description = "The same as `idempotency_key`")),
    request_body = Option<TriggerRequest>,
    responses((status = CREATED, body = Run), (status = CONFLICT, description = "The idempotency key was used with other parameters or another time."))
)]
async fn trigger_job(
    Api(operations, caller): Api,
    Path(id): Path<JobId>,
    Query(query): Query<WaitQuery>,
    headers: HeaderMap,
    Body(request): Body<TriggerRequest>,
) -> RunsCreated<Run> {
    let wait = query.duration()?;
    let mut request = with_header_key(request, &headers)?;
    request.traceparent = request.traceparent.or_else(|| traceparent_in(&headers));
    let run = operations.runs.trigger(&caller, id, &request).await?;
    if wait.is_zero() {
        return runs_created(run);
    }
    // An error in the wait is not reported: the run exists by now, and an error would invite a
    // second trigger.
    runs_created(
        operations
            .runs
            .wait(&caller, run.id, wait)
            .await
            .unwrap_or(run),
    )
}

/// The standard says to ignore a header that is malformed, since proxies and libraries add it unasked.
pub(crate) fn traceparent_in(headers: &HeaderMap) -> Option<String> {
    let parent = TraceParent::parse(headers.get("traceparent")?.to_str().ok()?)?;
    Some(parent.to_string())
}

/// The idempotency key may come in a header, in the body, or in both if they agree.
fn with_header_key(
    mut request: TriggerRequest,
    headers: &HeaderMap,
) -> Result<TriggerRequest, Problem> {
    let Some(key) = headers.get("idempotency-key") else {
        return Ok(request);
    };
    let key = String::from_utf8_lossy(key.as_bytes()).into_owned();
    if request
        .idempotency_key
        .as_ref()
        .is_some_and(|in_body| *in_body != key)
    {
        let error = InputError::unreadable("This differs from the header Idempotency-Key.");
        return Err(error.at("idempotency_key").into());
    }
    request.idempotency_key = Some(key);
    Ok(request)
}

/// List the last 30 versions of a job's script, newest first.
#[utoipa::path(get, path = "/jobs/{id}/script/versions", params(("id" = i32, Path)), responses((status = OK, body = Page<ScriptVersion>)))]
async fn list_script_versions(
    Api(operations, caller): Api,
    Path(id): Path<JobId>,
) -> Reply<Page<ScriptVersion>> {
    Ok(Json(Page::whole(
        operations.jobs.script_versions(&caller, id).await?,
    )))
}

/// Roll a job's script back.
///
/// The version named is saved as a new one, so nothing is lost.
#[utoipa::path(
    post,
    path = "/jobs/{id}/script/restore",
    params(("id" = i32, Path)),
    request_body = RestoreRequest,
    responses((status = OK, body = Job), (status = CONFLICT, description = "Someone changed the job at the same moment."))
)]
async fn restore_script(
    Api(operations, caller): Api,
    Path(id): Path<JobId>,
    Body(request): Body<RestoreRequest>,
) -> Reply<Job> {
    Ok(Json(
        operations
            .jobs
            .restore_script(&caller, id, request.version)
            .await?,
    ))
}

/// Get the jobs that a job is linked to.
///
/// It follows parents and children, up to the nearest hundred jobs.
#[utoipa::path(get, path = "/jobs/{id}/graph", params(("id" = i32, Path)), responses((status = OK, body = JobGraph)))]
async fn get_job_graph(Api(operations, caller): Api, Path(id): Path<JobId>) -> Reply<JobGraph> {
    Ok(Json(operations.jobs.graph(&caller, id).await?))
}

#[derive(Serialize, ToSchema)]
struct BulkOutcome {
    /// Every other job was changed.
    refused: Vec<RefusedJob>,
}

#[derive(Serialize, ToSchema)]
struct RefusedJob {
    job: JobId,
    problem: Problem,
}

/// Start, stop or delete several jobs, chosen by id or by tag.
///
/// Each job is changed or refused by itself. Children are deleted before their parents, whatever the order of `ids`.
#[utoipa::path(post, path = "/jobs/bulk", request_body = BulkRequest, responses((status = OK, body = BulkOutcome)))]
async fn change_jobs(
    Api(operations, caller): Api,
    Body(request): Body<BulkRequest>,
) -> Reply<BulkOutcome> {
    let refused = operations
        .jobs
        .change_many(&caller, request)
        .await?
        .into_iter();
    let refused = refused
        .map(|(job, error)| RefusedJob {
            job,
            problem: error.into(),
        })
        .collect();
    Ok(Json(BulkOutcome { refused }))
}
