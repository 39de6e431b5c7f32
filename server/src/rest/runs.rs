//! The REST calls for runs and their logs.

use axum::Json;
use axum::body::Body as Stream;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use onbeat_model::{
    AttemptId, LogPage, LogQuery, OperationError, Page, PurgeRequest, Purged, RerunRequest, Run,
    RunFilter, RunId, WaitQuery,
};
use onbeat_model::{Item, ItemFilter, LogFilter, LogMatches};
use onbeat_operations::Operations;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, NoFields, Path, Query};
use super::problem::Problem;
use super::reply::{Reply, RunsCreated, RunsReply, runs_created};
use super::search_reply::search_reply;
use super::streamed::Streamed;

pub fn routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(list_items))
        .routes(routes!(search_logs))
        .routes(routes!(read_log))
        .routes(routes!(download_log))
        .routes(routes!(cancel_run))
        .routes(routes!(rerun))
        .routes(routes!(cancel_chain))
        .routes(routes!(purge_runs))
}

/// List a fan-out's items, the failed ones first.
#[utoipa::path(get, path = "/runs/{id}/items", params(("id" = i64, Path), ItemFilter), responses((status = OK, body = Page<Item>)))]
async fn list_items(
    Api(operations, caller): Api,
    Path(id): Path<RunId>,
    Query(filter): Query<ItemFilter>,
) -> RunsReply<Page<Item>> {
    Ok(Streamed(operations.runs.items(&caller, id, &filter).await?))
}

/// List runs, newest first.
///
/// A page of very large runs has fewer than `limit`. Only a `next` of null marks the end.
/// With `search`, runs are sent as they are found, and each says in `found` where it has the text.
#[utoipa::path(get, path = "/runs", params(RunFilter), responses((status = OK, body = Page<Run>)))]
async fn list_runs(
    Api(operations, caller): Api,
    Query(filter): Query<RunFilter>,
) -> Result<Response, Problem> {
    if filter.search_text()?.is_some() {
        return search_reply(operations.runs.search(&caller, &filter).await?).await;
    }
    Ok(Streamed(operations.runs.list(&caller, &filter).await?).into_response())
}

/// Search the stored logs for a text, newest run first.
///
/// Lines are sent as they are found, and hanging up stops the search. Only a `next` of null marks the end.
#[utoipa::path(get, path = "/logs", params(LogFilter), responses((status = OK, body = LogMatches)))]
async fn search_logs(
    Api(operations, caller): Api,
    Query(filter): Query<LogFilter>,
) -> Result<Response, Problem> {
    search_reply(operations.logs.search(&caller, filter).await?).await
}

/// Get a run with its attempts.
///
/// With `wait`, the reply comes when the run has ended, or else at the end of the wait with the run still open.
#[utoipa::path(get, path = "/runs/{id}", params(("id" = i64, Path), WaitQuery), responses((status = OK, body = Run)))]
async fn get_run(
    Api(operations, caller): Api,
    Path(id): Path<RunId>,
    Query(query): Query<WaitQuery>,
) -> RunsReply<Run> {
    Ok(Streamed(
        operations.runs.wait(&caller, id, query.duration()?).await?,
    ))
}

/// Read a page of an attempt's log.
///
/// Ask again with `next` as `cursor`, until that is null.
#[utoipa::path(
    get,
    path = "/runs/{id}/log",
    params(("id" = i64, Path), LogQuery),
    responses((status = OK, body = LogPage), (status = FAILED_DEPENDENCY))
)]
async fn read_log(
    Api(operations, caller): Api,
    Path(id): Path<RunId>,
    Query(query): Query<LogQuery>,
) -> Reply<LogPage> {
    Ok(Json(operations.logs.read(&caller, id, query).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct DownloadQuery {
    /// The key of the fan-out's item whose log is wanted.
    item: Option<String>,
    /// If absent, the attempt that failed the run, or else the last that was sent.
    attempt: Option<AttemptId>,
}

/// Download an attempt's log.
///
/// All that has been written so far, as plain text.
#[utoipa::path(
    get,
    path = "/runs/{id}/log/download",
    params(("id" = i64, Path), DownloadQuery),
    responses((status = OK, body = String, content_type = "text/plain"), (status = FAILED_DEPENDENCY))
)]
async fn download_log(
    Api(operations, caller): Api,
    Path(id): Path<RunId>,
    Query(DownloadQuery { item, attempt }): Query<DownloadQuery>,
) -> Result<impl IntoResponse, Problem> {
    let next_query = |item: Option<String>, page: &LogPage| {
        let cursor = page.next.filter(|_| !page.text.is_empty());
        cursor.map(|_| LogQuery {
            item,
            attempt: page.attempt,
            cursor,
            tail: None,
        })
    };
    // Only the first page can be refused with a status. A later error breaks the connection off.
    let query = LogQuery {
        item: item.clone(),
        attempt,
        cursor: None,
        tail: None,
    };
    let first = operations.logs.read(&caller, id, query).await?;
    let rest = stream::try_unfold(next_query(item, &first), move |query| {
        let operations = operations.clone();
        let caller = caller.clone();
        async move {
            let Some(query) = query else {
                return Ok::<_, OperationError>(None);
            };
            let item = query.item.clone();
            let page = operations.logs.read(&caller, id, query).await?;
            let query = next_query(item, &page);
            Ok(Some((page.text, query)))
        }
    });
    let headers = [
        (CONTENT_TYPE, "text/plain; charset=utf-8".to_owned()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"run-{id}.log\""),
        ),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    Ok((
        headers,
        Stream::from_stream(stream::iter([Ok(first.text)]).chain(rest)),
    ))
}

/// Cancel a run.
///
/// The job's other runs are left alone.
#[utoipa::path(post, path = "/runs/{id}/cancel", params(("id" = i64, Path)), responses((status = OK, body = Run)))]
async fn cancel_run(
    Api(operations, caller): Api,
    Path(id): Path<RunId>,
    _: Body<NoFields>,
) -> RunsReply<Run> {
    Ok(Streamed(operations.runs.cancel(&caller, id).await?))
}

/// Run an ended run's scheduled time again, as a new run.
///
/// It takes the job as it is now, and keeps any parameters that were given by hand.
#[utoipa::path(
    post,
    path = "/runs/{id}/rerun",
    params(("id" = i64, Path)),
    request_body = Option<RerunRequest>,
    responses((status = CREATED, body = Run), (status = CONFLICT, description = "The run is still open, none of its shards failed, or the job has changed so that the request must say which task and parameters are meant."))
)]
async fn rerun(
    Api(operations, caller): Api,
    Path(id): Path<RunId>,
    Body(request): Body<RerunRequest>,
) -> RunsCreated<Run> {
    runs_created(operations.runs.rerun(&caller, id, request).await?)
}

/// Cancel a whole chain, named by the id of any of its runs.
#[utoipa::path(post, path = "/chains/{id}/cancel", params(("id" = i64, Path)), responses((status = OK, body = Page<Run>)))]
async fn cancel_chain(
    Api(operations, caller): Api,
    Path(id): Path<RunId>,
    _: Body<NoFields>,
) -> RunsReply<Page<Run>> {
    Ok(Streamed(operations.runs.cancel_chain(&caller, id).await?))
}

/// Remove ended runs from history.
///
/// The daily totals and idempotency keys stay.
#[utoipa::path(
    post,
    path = "/runs/purge",
    request_body = PurgeRequest,
    responses((status = OK, body = Purged), (status = NOT_FOUND))
)]
async fn purge_runs(
    Api(operations, caller): Api,
    Body(request): Body<PurgeRequest>,
) -> Reply<Purged> {
    Ok(Json(operations.runs.purge(&caller, &request).await?))
}
