//! The REST calls for groups.

use axum::Json;
use axum::http::StatusCode;
use onbeat_model::{
    DrainRequest, Group, GroupDraft, GroupId, GroupWithToken, LabelsRequest, Page, TokenRequest,
};
use onbeat_operations::Operations;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, Path};
use super::problem::Problem;
use super::reply::{Created, Reply, created};

pub fn routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(list_groups, create_group))
        .routes(routes!(get_group, update_group, delete_group))
        .routes(routes!(replace_group_token))
        .routes(routes!(drain_executor))
        .routes(routes!(label_executor))
}

/// List the groups with their executors.
#[utoipa::path(get, path = "/groups", responses((status = OK, body = Page<Group>)))]
async fn list_groups(Api(operations, caller): Api) -> Reply<Page<Group>> {
    Ok(Json(Page::whole(operations.groups.list(&caller).await?)))
}

/// Create a group.
///
/// Its token is shown this once.
#[utoipa::path(
    post,
    path = "/groups",
    request_body = GroupDraft,
    responses((status = CREATED, body = GroupWithToken), (status = CONFLICT, description = "The name is taken."))
)]
async fn create_group(
    Api(operations, caller): Api,
    Body(draft): Body<GroupDraft>,
) -> Created<GroupWithToken> {
    created(operations.groups.create(&caller, &draft).await?)
}

/// Get a group.
#[utoipa::path(get, path = "/groups/{id}", params(("id" = i32, Path)), responses((status = OK, body = Group)))]
async fn get_group(Api(operations, caller): Api, Path(id): Path<GroupId>) -> Reply<Group> {
    Ok(Json(operations.groups.get(&caller, id).await?))
}

/// Replace a group's settings.
#[utoipa::path(
    put,
    path = "/groups/{id}",
    params(("id" = i32, Path)),
    request_body = GroupDraft,
    responses((status = OK, body = Group), (status = CONFLICT, description = "The name is taken, or `if_revision` is out of date."))
)]
async fn update_group(
    Api(operations, caller): Api,
    Path(id): Path<GroupId>,
    Body(draft): Body<GroupDraft>,
) -> Reply<Group> {
    Ok(Json(operations.groups.update(&caller, id, &draft).await?))
}

/// Delete a group that has no jobs.
#[utoipa::path(
    delete,
    path = "/groups/{id}",
    params(("id" = i32, Path)),
    responses((status = NO_CONTENT), (status = CONFLICT, description = "It still has jobs, or open runs."), (status = UNPROCESSABLE_ENTITY, description = "It is the built-in group."))
)]
async fn delete_group(
    Api(operations, caller): Api,
    Path(id): Path<GroupId>,
) -> Result<StatusCode, Problem> {
    operations.groups.delete(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Give a group a new token.
///
/// The old one works until the overlap ends.
#[utoipa::path(post, path = "/groups/{id}/token", params(("id" = i32, Path)), request_body = Option<TokenRequest>, responses((status = OK, body = GroupWithToken)))]
async fn replace_group_token(
    Api(operations, caller): Api,
    Path(id): Path<GroupId>,
    Body(request): Body<TokenRequest>,
) -> Reply<GroupWithToken> {
    Ok(Json(
        operations
            .groups
            .replace_token(&caller, id, &request)
            .await?,
    ))
}

/// Take one of a group's executors out of routing, or put it back.
///
/// The drain ends when the executor restarts, unless `until` is `resume`.
#[utoipa::path(post, path = "/groups/{id}/drain", params(("id" = i32, Path)), request_body = DrainRequest, responses((status = OK, body = Group)))]
async fn drain_executor(
    Api(operations, caller): Api,
    Path(id): Path<GroupId>,
    Body(request): Body<DrainRequest>,
) -> Reply<Group> {
    Ok(Json(
        operations
            .groups
            .drain_executor(&caller, id, request)
            .await?,
    ))
}

/// Replace the labels of a listening executor.
///
/// They stay with its address until they are replaced by none.
#[utoipa::path(put, path = "/groups/{id}/labels", params(("id" = i32, Path)), request_body = LabelsRequest, responses((status = OK, body = Group)))]
async fn label_executor(
    Api(operations, caller): Api,
    Path(id): Path<GroupId>,
    Body(request): Body<LabelsRequest>,
) -> Reply<Group> {
    Ok(Json(
        operations
            .groups
            .label_executor(&caller, id, &request)
            .await?,
    ))
}
