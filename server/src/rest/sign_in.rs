//! The REST calls for company sign-in and the second factor.

use axum::Json;
use axum::http::StatusCode;
use onbeat_model::{
    RolePreview, RolePreviewRequest, SecondFactorDraft, SecondFactorRemoval, SecondFactorSeed,
    SignInRules, SignInRulesDraft, SignInSetup, UserId,
};
use onbeat_operations::Operations;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Api, Body, NoFields, Path};
use super::problem::Problem;
use super::reply::Reply;

pub fn routes() -> OpenApiRouter<Operations> {
    OpenApiRouter::new()
        .routes(routes!(get_sign_in_setup))
        .routes(routes!(get_sign_in_rules, update_sign_in_rules))
        .routes(routes!(preview_roles))
        .routes(routes!(offer_second_factor))
        .routes(routes!(set_second_factor))
        .routes(routes!(remove_own_second_factor))
        .routes(routes!(remove_second_factor))
}

/// See how the server's settings let people sign in.
#[utoipa::path(get, path = "/sign-in", responses((status = OK, body = SignInSetup), (status = FORBIDDEN)))]
async fn get_sign_in_setup(Api(operations, caller): Api) -> Reply<SignInSetup> {
    Ok(Json(operations.sign_in_rules.setup(&caller)?))
}

/// List the rules that give the directory's groups their roles.
#[utoipa::path(get, path = "/sign-in/rules", responses((status = OK, body = SignInRules), (status = FORBIDDEN)))]
async fn get_sign_in_rules(Api(operations, caller): Api) -> Reply<SignInRules> {
    Ok(Json(operations.sign_in_rules.get(&caller).await?))
}

/// Replace all sign-in rules.
///
/// People who have signed in before get their new roles at once.
#[utoipa::path(
    put,
    path = "/sign-in/rules",
    request_body = SignInRulesDraft,
    responses((status = OK, body = SignInRules), (status = CONFLICT, description = "`if_revision` is out of date."))
)]
async fn update_sign_in_rules(
    Api(operations, caller): Api,
    Body(draft): Body<SignInRulesDraft>,
) -> Reply<SignInRules> {
    Ok(Json(
        operations.sign_in_rules.update(&caller, &draft).await?,
    ))
}

/// See what the rules would give a person, or a member of some groups.
#[utoipa::path(
    post,
    path = "/sign-in/preview",
    request_body = RolePreviewRequest,
    responses((status = OK, body = RolePreview), (status = FAILED_DEPENDENCY, description = "The LDAP directory gave no usable answer."))
)]
async fn preview_roles(
    Api(operations, caller): Api,
    Body(request): Body<RolePreviewRequest>,
) -> Reply<RolePreview> {
    Ok(Json(
        operations.sign_in_rules.preview(&caller, &request).await?,
    ))
}

/// Get a random seed for one's own second factor.
///
/// Nothing changes until the seed is set. It takes a personal token of scope `full` that is not limited to groups.
#[utoipa::path(
    post,
    path = "/me/second-factor/seed",
    responses((status = OK, body = SecondFactorSeed), (status = CONFLICT, description = "The user comes from the company's directory."))
)]
async fn offer_second_factor(
    Api(operations, caller): Api,
    _: Body<NoFields>,
) -> Reply<SecondFactorSeed> {
    Ok(Json(operations.auth.offer_second_factor(&caller).await?))
}

/// Set or replace one's own second factor.
///
/// It takes a personal token of scope `full` that is not limited to groups. The user's sign-ins end, and their tokens stay.
#[utoipa::path(
    put,
    path = "/me/second-factor",
    request_body = SecondFactorDraft,
    responses((status = NO_CONTENT), (status = CONFLICT, description = "The user comes from the company's directory."))
)]
async fn set_second_factor(
    Api(operations, caller): Api,
    Body(draft): Body<SecondFactorDraft>,
) -> Result<StatusCode, Problem> {
    operations.auth.set_second_factor(&caller, &draft).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remove one's own second factor.
///
/// It takes a personal token of scope `full` that is not limited to groups.
#[utoipa::path(
    post,
    path = "/me/second-factor/remove",
    request_body = SecondFactorRemoval,
    responses((status = NO_CONTENT), (status = CONFLICT, description = "The user comes from the company's directory."))
)]
async fn remove_own_second_factor(
    Api(operations, caller): Api,
    Body(removal): Body<SecondFactorRemoval>,
) -> Result<StatusCode, Problem> {
    operations
        .auth
        .remove_second_factor(&caller, &removal)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remove the second factor of a user who has lost their device.
#[utoipa::path(delete, path = "/users/{id}/second-factor", params(("id" = i32, Path)), responses((status = NO_CONTENT)))]
async fn remove_second_factor(
    Api(operations, caller): Api,
    Path(id): Path<UserId>,
) -> Result<StatusCode, Problem> {
    operations.users.remove_second_factor(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
