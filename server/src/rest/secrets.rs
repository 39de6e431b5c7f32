//! The REST calls for a group's secrets.

use axum::Json;
use axum::http::StatusCode;
use onbeat_model::{GroupId, GroupSecret, Page, SecretDraft};
use onbeat_operations::Operations;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, Path};
use super::problem::Problem;
use super::reply::Reply;

pub fn routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(list_secrets))
        .routes(routes!(save_secret, delete_secret))
}

/// List a group's secrets, without their values.
#[utoipa::path(get, path = "/groups/{id}/secrets", params(("id" = i32, Path)), responses((status = OK, body = Page<GroupSecret>)))]
async fn list_secrets(
    Api(operations, caller): Api,
    Path(id): Path<GroupId>,
) -> Reply<Page<GroupSecret>> {
    Ok(Json(Page::whole(
        operations.secrets.list(&caller, id).await?,
    )))
}

/// Add a secret, or replace its value.
///
/// No call gives the value back.
#[utoipa::path(
    put,
    path = "/groups/{id}/secrets/{name}",
    params(("id" = i32, Path), ("name" = String, Path, example = "DB_PASSWORD")),
    request_body = SecretDraft,
    responses((status = OK, body = GroupSecret))
)]
async fn save_secret(
    Api(operations, caller): Api,
    Path((id, name)): Path<(GroupId, String)>,
    Body(draft): Body<SecretDraft>,
) -> Reply<GroupSecret> {
    Ok(Json(
        operations.secrets.save(&caller, id, &name, &draft).await?,
    ))
}

/// Delete a secret that no job names.
#[utoipa::path(
    delete,
    path = "/groups/{id}/secrets/{name}",
    params(("id" = i32, Path), ("name" = String, Path, example = "DB_PASSWORD")),
    responses((status = NO_CONTENT), (status = CONFLICT, description = "A job names it."))
)]
async fn delete_secret(
    Api(operations, caller): Api,
    Path((id, name)): Path<(GroupId, String)>,
) -> Result<StatusCode, Problem> {
    operations.secrets.delete(&caller, id, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
