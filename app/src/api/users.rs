//! The server functions for users, their tokens, the sign-in rules and the audit log.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{
    AuditEvent, AuditFilter, NewToken, Page, RolePreview, RolePreviewRequest, SignInRules,
    SignInRulesDraft, SignInSetup, Token, TokenDraft, TokenId, User, UserDraft, UserId,
};

#[cfg(feature = "ssr")]
use super::browser_session::{signed_in, with_status};
use super::error::ApiError;
use super::secret::Secret;

#[server(prefix = "/console", endpoint = "list_users")]
pub async fn list_users() -> Result<Vec<User>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.users.list(&caller).await)
}

#[server(prefix = "/console", endpoint = "get_user", input = Json)]
pub async fn get_user(id: UserId) -> Result<User, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.users.get(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "create_user", input = Json)]
pub async fn create_user(draft: Secret<UserDraft>) -> Result<User, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.users.create(&caller, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "update_user", input = Json)]
pub async fn update_user(id: UserId, draft: Secret<UserDraft>) -> Result<User, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.users.update(&caller, id, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "delete_user", input = Json)]
pub async fn delete_user(id: UserId) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.users.delete(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "remove_second_factor", input = Json)]
pub async fn remove_second_factor(id: UserId) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.users.remove_second_factor(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "get_sign_in_setup")]
pub async fn get_sign_in_setup() -> Result<SignInSetup, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.sign_in_rules.setup(&caller))
}

#[server(prefix = "/console", endpoint = "get_sign_in_rules")]
pub async fn get_sign_in_rules() -> Result<SignInRules, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.sign_in_rules.get(&caller).await)
}

#[server(prefix = "/console", endpoint = "update_sign_in_rules", input = Json)]
pub async fn update_sign_in_rules(draft: SignInRulesDraft) -> Result<SignInRules, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.sign_in_rules.update(&caller, &draft).await)
}

#[server(prefix = "/console", endpoint = "preview_roles", input = Json)]
pub async fn preview_roles(request: RolePreviewRequest) -> Result<RolePreview, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.sign_in_rules.preview(&caller, &request).await)
}

#[server(prefix = "/console", endpoint = "list_tokens", input = Json)]
pub async fn list_tokens(owner: Option<UserId>) -> Result<Vec<Token>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(
        operations
            .tokens
            .list(&caller, owner_or_me(owner).await?)
            .await,
    )
}

#[server(prefix = "/console", endpoint = "create_token", input = Json)]
pub async fn create_token(draft: TokenDraft) -> Result<NewToken, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(
        operations
            .tokens
            .create(&caller, owner_or_me(None).await?, &draft)
            .await,
    )
}

#[server(prefix = "/console", endpoint = "revoke_token", input = Json)]
pub async fn revoke_token(owner: Option<UserId>, id: TokenId) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(
        operations
            .tokens
            .revoke(&caller, owner_or_me(owner).await?, id)
            .await,
    )
}

#[server(prefix = "/console", endpoint = "search_audit", input = Json)]
pub async fn search_audit(filter: AuditFilter) -> Result<Page<AuditEvent>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.audit.list(&caller, &filter).await)
}

/// A request that names no owner is about the user who has signed in.
#[cfg(feature = "ssr")]
async fn owner_or_me(owner: Option<UserId>) -> Result<UserId, ApiError> {
    match owner {
        Some(owner) => Ok(owner),
        None => Ok(super::session::me().await?.id),
    }
}
