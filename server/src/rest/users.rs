use axum::Json;
use axum::http::StatusCode;
use onbeat_model::{
    AuditEvent, AuditFilter, NewToken, Page, Token, TokenDraft, TokenId, User, UserDraft, UserId,
};
use onbeat_scheduler::Scheduler;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, Path, Query};
use super::{Created, Problem, Reply, created};

pub fn routes() -> OpenApiRouter<Scheduler> {
    OpenApiRouter::new()
        .routes(routes!(list_users, create_user))
        .routes(routes!(get_user, update_user, delete_user))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .routes(routes!(list_audit))
}

/// List the users.
#[utoipa::path(get, path = "/users", responses((status = OK, body = Page<User>)))]
async fn list_users(Api(scheduler, caller): Api) -> Reply<Page<User>> {
    Ok(Json(Page { items: scheduler.list_users(&caller).await?, next: None }))
}

/// Add a user.
#[utoipa::path(post, path = "/users", request_body = UserDraft, responses((status = CREATED, body = User)))]
async fn create_user(Api(scheduler, caller): Api, Body(draft): Body<UserDraft>) -> Created<User> {
    created(scheduler.create_user(&caller, &draft).await?)
}

/// Get a user.
#[utoipa::path(get, path = "/users/{id}", params(("id" = i32, Path)), responses((status = OK, body = User)))]
async fn get_user(Api(scheduler, caller): Api, Path(id): Path<UserId>) -> Reply<User> {
    Ok(Json(scheduler.get_user(&caller, id).await?))
}

/// Replace a user's settings. The password stays unless one is given.
#[utoipa::path(put, path = "/users/{id}", params(("id" = i32, Path)), request_body = UserDraft, responses((status = OK, body = User)))]
async fn update_user(
    Api(scheduler, caller): Api,
    Path(id): Path<UserId>,
    Body(draft): Body<UserDraft>,
) -> Reply<User> {
    Ok(Json(scheduler.update_user(&caller, id, &draft).await?))
}

/// Delete a user, with their tokens.
#[utoipa::path(delete, path = "/users/{id}", params(("id" = i32, Path)), responses((status = NO_CONTENT)))]
async fn delete_user(Api(scheduler, caller): Api, Path(id): Path<UserId>) -> Result<StatusCode, Problem> {
    scheduler.delete_user(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a user's tokens.
#[utoipa::path(get, path = "/users/{id}/tokens", params(("id" = i32, Path)), responses((status = OK, body = Page<Token>)))]
async fn list_tokens(Api(scheduler, caller): Api, Path(id): Path<UserId>) -> Reply<Page<Token>> {
    Ok(Json(Page { items: scheduler.list_tokens(&caller, id).await?, next: None }))
}

/// Make a token for a user. Its value is shown this once.
#[utoipa::path(post, path = "/users/{id}/tokens", params(("id" = i32, Path)), request_body = TokenDraft, responses((status = CREATED, body = NewToken)))]
async fn create_token(
    Api(scheduler, caller): Api,
    Path(id): Path<UserId>,
    Body(draft): Body<TokenDraft>,
) -> Created<NewToken> {
    created(scheduler.create_token(&caller, id, &draft).await?)
}

/// Revoke a token, at once.
#[utoipa::path(delete, path = "/users/{id}/tokens/{token}", params(("id" = i32, Path), ("token" = i32, Path)), responses((status = NO_CONTENT)))]
async fn revoke_token(
    Api(scheduler, caller): Api,
    Path((id, token)): Path<(UserId, TokenId)>,
) -> Result<StatusCode, Problem> {
    scheduler.revoke_token(&caller, id, token).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List who did what, newest first.
#[utoipa::path(get, path = "/audit", params(AuditFilter), responses((status = OK, body = Page<AuditEvent>)))]
async fn list_audit(
    Api(scheduler, caller): Api,
    Query(filter): Query<AuditFilter>,
) -> Reply<Page<AuditEvent>> {
    Ok(Json(scheduler.list_audit(&caller, &filter).await?))
}
