//! The REST calls for users, their tokens and the audit log.

use axum::Json;
use axum::http::StatusCode;
use onbeat_model::{
    AuditEvent, AuditFilter, Identity, NewToken, Page, PasswordChange, Token, TokenDraft, TokenId,
    User, UserDraft, UserId,
};
use onbeat_operations::Operations;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, Path, Query};
use super::problem::Problem;
use super::reply::{Created, Reply, created};

pub fn routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(get_identity))
        .routes(routes!(change_password))
        .routes(routes!(list_users, create_user))
        .routes(routes!(get_user, update_user, delete_user))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .routes(routes!(list_audit))
}

/// See whom the token stands for, and what it may do.
#[utoipa::path(get, path = "/me", responses((status = OK, body = Identity)))]
async fn get_identity(Api(operations, caller): Api) -> Reply<Identity> {
    Ok(Json(operations.users.identity(&caller).await?))
}

/// Change one's own password.
///
/// It takes a personal token of scope `full` that is not limited to groups. The user's sign-ins end, and their tokens stay.
#[utoipa::path(
    post,
    path = "/me/password",
    request_body = PasswordChange,
    responses((status = NO_CONTENT), (status = CONFLICT, description = "The user comes from the company's directory."), (status = TOO_MANY_REQUESTS, description = "Too many wrong passwords were tried, or the caller has too many requests under way."))
)]
async fn change_password(
    Api(operations, caller): Api,
    Body(change): Body<PasswordChange>,
) -> Result<StatusCode, Problem> {
    operations.auth.change_password(&caller, &change).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the users.
#[utoipa::path(get, path = "/users", responses((status = OK, body = Page<User>), (status = FORBIDDEN)))]
async fn list_users(Api(operations, caller): Api) -> Reply<Page<User>> {
    Ok(Json(Page::whole(operations.users.list(&caller).await?)))
}

/// Add a user.
#[utoipa::path(
    post,
    path = "/users",
    request_body = UserDraft,
    responses((status = CREATED, body = User), (status = CONFLICT, description = "The name is taken."))
)]
async fn create_user(Api(operations, caller): Api, Body(draft): Body<UserDraft>) -> Created<User> {
    created(operations.users.create(&caller, &draft).await?)
}

/// Get a user.
#[utoipa::path(
    get,
    path = "/users/{id}",
    params(("id" = i32, Path)),
    responses((status = OK, body = User), (status = FORBIDDEN))
)]
async fn get_user(Api(operations, caller): Api, Path(id): Path<UserId>) -> Reply<User> {
    Ok(Json(operations.users.get(&caller, id).await?))
}

/// Replace a user's settings.
///
/// The password stays unless one is given.
#[utoipa::path(
    put,
    path = "/users/{id}",
    params(("id" = i32, Path)),
    request_body = UserDraft,
    responses((status = OK, body = User), (status = CONFLICT, description = "The name is taken, `if_revision` is out of date, no local administrator would remain, or the setting comes from the company's directory."))
)]
async fn update_user(
    Api(operations, caller): Api,
    Path(id): Path<UserId>,
    Body(draft): Body<UserDraft>,
) -> Reply<User> {
    Ok(Json(operations.users.update(&caller, id, &draft).await?))
}

/// Delete a user, with their tokens.
#[utoipa::path(
    delete,
    path = "/users/{id}",
    params(("id" = i32, Path)),
    responses((status = NO_CONTENT), (status = CONFLICT, description = "No local administrator would remain."))
)]
async fn delete_user(
    Api(operations, caller): Api,
    Path(id): Path<UserId>,
) -> Result<StatusCode, Problem> {
    operations.users.delete(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a user's tokens.
#[utoipa::path(
    get,
    path = "/users/{id}/tokens",
    params(("id" = i32, Path)),
    responses((status = OK, body = Page<Token>), (status = FORBIDDEN))
)]
async fn list_tokens(Api(operations, caller): Api, Path(id): Path<UserId>) -> Reply<Page<Token>> {
    Ok(Json(Page::whole(
        operations.tokens.list(&caller, id).await?,
    )))
}

/// Make a token for a user.
///
/// Its value is shown this once.
#[utoipa::path(post, path = "/users/{id}/tokens", params(("id" = i32, Path)), request_body = TokenDraft, responses((status = CREATED, body = NewToken)))]
async fn create_token(
    Api(operations, caller): Api,
    Path(id): Path<UserId>,
    Body(draft): Body<TokenDraft>,
) -> Created<NewToken> {
    created(operations.tokens.create(&caller, id, &draft).await?)
}

/// Revoke a token, at once.
#[utoipa::path(delete, path = "/users/{id}/tokens/{token}", params(("id" = i32, Path), ("token" = i32, Path)), responses((status = NO_CONTENT)))]
async fn revoke_token(
    Api(operations, caller): Api,
    Path((id, token)): Path<(UserId, TokenId)>,
) -> Result<StatusCode, Problem> {
    operations.tokens.revoke(&caller, id, token).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List who did what, newest first.
#[utoipa::path(get, path = "/audit", params(AuditFilter), responses((status = OK, body = Page<AuditEvent>)))]
async fn list_audit(
    Api(operations, caller): Api,
    Query(filter): Query<AuditFilter>,
) -> Reply<Page<AuditEvent>> {
    Ok(Json(operations.audit.list(&caller, &filter).await?))
}
