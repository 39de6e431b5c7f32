//! The calls for timers.

use axum::Json;
use axum::extract::Request;
use onbeat_model::{
    InputError, JobId, Page, Timer, TimerBatch, TimerDraft, TimerFilter, TimerMove, TimerPage,
    TimerSummary,
};
use onbeat_operations::Operations;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Path, Query, TimerApi};
use super::reply::Reply;

/// A full batch may give each timer 8 KB.
const MAX_BATCH_BYTES: usize = 8 << 20;

pub fn routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(list_timers, set_timers))
        .routes(routes!(get_timer, set_timer, move_timer, cancel_timer))
        .routes(routes!(summarise_timers))
}

/// Set a timer.
///
/// The job runs once at that time, with the timer's parameters. Repeating the call with the same `at` and `params`
/// changes nothing. The group's own token may make this call, and the others for timers.
#[utoipa::path(
    put,
    path = "/jobs/{id}/timers/{key}",
    params(("id" = i32, Path), ("key" = String, Path, max_length = 256)),
    request_body = TimerDraft,
    responses((status = OK, body = Timer), (status = CONFLICT, description = "The group has too many pending timers."))
)]
async fn set_timer(
    TimerApi(operations, caller): TimerApi,
    Path((id, key)): Path<(JobId, String)>,
    Body(mut draft): Body<TimerDraft>,
) -> Reply<Timer> {
    if !draft.key.is_empty() && draft.key.trim() != key.trim() {
        return Err(
            InputError::unreadable("This differs from the key in the path.")
                .at("key")
                .into(),
        );
    }
    draft.key = key;
    Ok(Json(operations.timers.set(&caller, id, &draft).await?))
}

/// Set up to 1,000 timers.
///
/// All are set, or none.
#[utoipa::path(
    post,
    path = "/jobs/{id}/timers",
    params(("id" = i32, Path)),
    request_body = TimerBatch,
    responses((status = OK, body = Page<Timer>), (status = CONFLICT, description = "The group has too many pending timers."))
)]
async fn set_timers(
    TimerApi(operations, caller): TimerApi,
    Path(id): Path<JobId>,
    request: Request,
) -> Reply<Page<Timer>> {
    let Body(batch) = Body::<TimerBatch>::read(request, MAX_BATCH_BYTES, |lengths| {
        TimerBatch::check_length(lengths.of("items"))
    })
    .await?;
    Ok(Json(Page::whole(
        operations.timers.set_many(&caller, id, &batch).await?,
    )))
}

/// Get a timer.
#[utoipa::path(
    get,
    path = "/jobs/{id}/timers/{key}",
    params(("id" = i32, Path), ("key" = String, Path, max_length = 256)),
    responses((status = OK, body = Timer))
)]
async fn get_timer(
    TimerApi(operations, caller): TimerApi,
    Path((id, key)): Path<(JobId, String)>,
) -> Reply<Timer> {
    Ok(Json(operations.timers.get(&caller, id, &key).await?))
}

/// Move a pending timer.
///
/// It keeps its parameters, and its expiry moves with it.
#[utoipa::path(
    patch,
    path = "/jobs/{id}/timers/{key}",
    params(("id" = i32, Path), ("key" = String, Path, max_length = 256)),
    request_body = TimerMove,
    responses((status = OK, body = Timer), (status = CONFLICT, description = "The timer is not pending. If it has fired, `run` names its run."))
)]
async fn move_timer(
    TimerApi(operations, caller): TimerApi,
    Path((id, key)): Path<(JobId, String)>,
    Body(request): Body<TimerMove>,
) -> Reply<Timer> {
    Ok(Json(
        operations
            .timers
            .move_to(&caller, id, &key, &request)
            .await?,
    ))
}

/// Cancel a timer.
///
/// After a 200 it never starts.
#[utoipa::path(
    delete,
    path = "/jobs/{id}/timers/{key}",
    params(("id" = i32, Path), ("key" = String, Path, max_length = 256)),
    responses((status = OK, body = Timer), (status = CONFLICT, description = "The timer has fired, and `run` names its run."))
)]
async fn cancel_timer(
    TimerApi(operations, caller): TimerApi,
    Path((id, key)): Path<(JobId, String)>,
) -> Reply<Timer> {
    Ok(Json(operations.timers.cancel(&caller, id, &key).await?))
}

/// List a job's timers, the soonest first.
#[utoipa::path(
    get,
    path = "/jobs/{id}/timers",
    params(("id" = i32, Path), TimerFilter),
    responses((status = OK, body = TimerPage))
)]
async fn list_timers(
    TimerApi(operations, caller): TimerApi,
    Path(id): Path<JobId>,
    Query(filter): Query<TimerFilter>,
) -> Reply<TimerPage> {
    Ok(Json(operations.timers.list(&caller, id, &filter).await?))
}

/// Count a job's pending timers, by when they fall due.
#[utoipa::path(
    get,
    path = "/jobs/{id}/timer-summary",
    params(("id" = i32, Path)),
    responses((status = OK, body = TimerSummary))
)]
async fn summarise_timers(
    TimerApi(operations, caller): TimerApi,
    Path(id): Path<JobId>,
) -> Reply<TimerSummary> {
    Ok(Json(operations.timers.summary(&caller, id).await?))
}
