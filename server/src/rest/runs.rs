use axum::Json;
use onbeat_model::{
    DayTotal, LogPage, LogQuery, Page, PurgeRequest, Purged, RerunRequest, Run, RunFilter, RunId, TotalsQuery,
};
use onbeat_scheduler::Scheduler;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, Nothing, Path, Query};
use super::{Created, Reply, created};

pub fn routes() -> OpenApiRouter<Scheduler> {
    OpenApiRouter::new()
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(read_log))
        .routes(routes!(cancel_run))
        .routes(routes!(rerun))
        .routes(routes!(cancel_chain))
        .routes(routes!(purge_runs))
        .routes(routes!(daily_totals))
}

/// List runs, newest first.
#[utoipa::path(get, path = "/runs", params(RunFilter), responses((status = OK, body = Page<Run>)))]
async fn list_runs(Api(scheduler, caller): Api, Query(filter): Query<RunFilter>) -> Reply<Page<Run>> {
    Ok(Json(scheduler.list_runs(&caller, &filter).await?))
}

/// Get a run with its attempts.
#[utoipa::path(get, path = "/runs/{id}", params(("id" = i64, Path)), responses((status = OK, body = Run)))]
async fn get_run(Api(scheduler, caller): Api, Path(id): Path<RunId>) -> Reply<Run> {
    Ok(Json(scheduler.get_run(&caller, id).await?))
}

/// Read a page of an attempt's log.
#[utoipa::path(get, path = "/runs/{id}/log", params(("id" = i64, Path), LogQuery), responses((status = OK, body = LogPage)))]
async fn read_log(
    Api(scheduler, caller): Api,
    Path(id): Path<RunId>,
    Query(query): Query<LogQuery>,
) -> Reply<LogPage> {
    Ok(Json(scheduler.read_log(&caller, id, query).await?))
}

/// Cancel a run. The job's other runs are left alone.
#[utoipa::path(post, path = "/runs/{id}/cancel", params(("id" = i64, Path)), responses((status = OK, body = Run)))]
async fn cancel_run(Api(scheduler, caller): Api, Path(id): Path<RunId>, _: Body<Nothing>) -> Reply<Run> {
    Ok(Json(scheduler.cancel_run(&caller, id).await?))
}

/// Run an ended run's scheduled time again, as a new run.
#[utoipa::path(post, path = "/runs/{id}/rerun", params(("id" = i64, Path)), request_body = Option<RerunRequest>, responses((status = CREATED, body = Run)))]
async fn rerun(
    Api(scheduler, caller): Api,
    Path(id): Path<RunId>,
    Body(request): Body<RerunRequest>,
) -> Created<Run> {
    created(scheduler.rerun(&caller, id, request).await?)
}

/// Cancel a whole chain, named by the id of any of its runs.
#[utoipa::path(post, path = "/chains/{id}/cancel", params(("id" = i64, Path)), responses((status = OK, body = Page<Run>)))]
async fn cancel_chain(
    Api(scheduler, caller): Api,
    Path(id): Path<RunId>,
    _: Body<Nothing>,
) -> Reply<Page<Run>> {
    Ok(Json(scheduler.cancel_chain(&caller, id).await?))
}

/// Remove ended runs from history. The daily totals stay.
#[utoipa::path(post, path = "/runs/purge", request_body = PurgeRequest, responses((status = OK, body = Purged)))]
async fn purge_runs(Api(scheduler, caller): Api, Body(request): Body<PurgeRequest>) -> Reply<Purged> {
    Ok(Json(scheduler.purge_runs(&caller, &request).await?))
}

/// Count the runs that ended on each day.
#[utoipa::path(get, path = "/totals", params(TotalsQuery), responses((status = OK, body = Page<DayTotal>)))]
async fn daily_totals(
    Api(scheduler, caller): Api,
    Query(query): Query<TotalsQuery>,
) -> Reply<Page<DayTotal>> {
    Ok(Json(Page { items: scheduler.daily_totals(&caller, &query).await?, next: None }))
}
