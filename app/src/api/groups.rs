//! The server functions for groups, their executors and their secrets.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{
    DrainRequest, Group, GroupDraft, GroupId, GroupSecret, GroupWithToken, LabelsRequest,
    SecretDraft, TokenRequest,
};

#[cfg(feature = "ssr")]
use super::browser_session::{signed_in, with_status};
use super::error::ApiError;
use super::secret::Secret;

#[server(prefix = "/console", endpoint = "list_groups")]
pub async fn list_groups() -> Result<Vec<Group>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.groups.list(&caller).await)
}

#[server(prefix = "/console", endpoint = "get_group", input = Json)]
pub async fn get_group(id: GroupId) -> Result<Group, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.groups.get(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "create_group", input = Json)]
pub async fn create_group(draft: Secret<GroupDraft>) -> Result<GroupWithToken, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.groups.create(&caller, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "update_group", input = Json)]
pub async fn update_group(id: GroupId, draft: Secret<GroupDraft>) -> Result<Group, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.groups.update(&caller, id, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "delete_group", input = Json)]
pub async fn delete_group(id: GroupId) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.groups.delete(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "replace_group_token", input = Json)]
pub async fn replace_group_token(
    id: GroupId,
    request: TokenRequest,
) -> Result<GroupWithToken, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.groups.replace_token(&caller, id, &request).await)
}

#[server(prefix = "/console", endpoint = "drain_executor", input = Json)]
pub async fn drain_executor(id: GroupId, request: DrainRequest) -> Result<Group, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.groups.drain_executor(&caller, id, request).await)
}

#[server(prefix = "/console", endpoint = "label_executor", input = Json)]
pub async fn label_executor(id: GroupId, request: LabelsRequest) -> Result<Group, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(
        operations
            .groups
            .label_executor(&caller, id, &request)
            .await,
    )
}

#[server(prefix = "/console", endpoint = "list_secrets", input = Json)]
pub async fn list_secrets(id: GroupId) -> Result<Vec<GroupSecret>, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.secrets.list(&caller, id).await)
}

#[server(prefix = "/console", endpoint = "save_secret", input = Json)]
pub async fn save_secret(
    id: GroupId,
    name: String,
    draft: Secret<SecretDraft>,
) -> Result<GroupSecret, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.secrets.save(&caller, id, &name, &draft.0).await)
}

#[server(prefix = "/console", endpoint = "delete_secret", input = Json)]
pub async fn delete_secret(id: GroupId, name: String) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.secrets.delete(&caller, id, &name).await)
}
