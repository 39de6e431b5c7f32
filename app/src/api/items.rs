//! The server functions for the items of a fan-out.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{Item, ItemFilter, Page, RunId};

#[cfg(feature = "ssr")]
use super::browser_session::{signed_in, with_status};
use super::error::ApiError;
#[cfg(feature = "ssr")]
use super::excerpt::shorten;

/// Gives only what a table of items shows, which of the attempts is only the last.
#[server(prefix = "/console", endpoint = "list_items", input = Json)]
pub async fn list_items(id: RunId, filter: ItemFilter) -> Result<Page<Item>, ApiError> {
    let (operations, caller) = signed_in()?;
    let mut page = with_status(operations.runs.items(&caller, id, &filter).await)?;
    for item in &mut page.items {
        shorten(&mut item.params);
        shorten(&mut item.message);
        item.attempts = Vec::from_iter(item.attempts.pop());
        for attempt in &mut item.attempts {
            attempt.params = Default::default();
            shorten(&mut attempt.message);
        }
    }
    Ok(page)
}

#[server(prefix = "/console", endpoint = "get_item", input = Json)]
pub async fn get_item(id: RunId, key: String) -> Result<Item, ApiError> {
    use onbeat_model::{OperationError, Subject};

    let (operations, caller) = signed_in()?;
    let filter = ItemFilter {
        key: Some(key),
        limit: Some(1),
        ..ItemFilter::default()
    };
    let mut page = with_status(operations.runs.items(&caller, id, &filter).await)?;
    let mut item = with_status(
        page.items
            .pop()
            .ok_or(OperationError::NotFound(Subject::Item)),
    )?;
    for attempt in &mut item.attempts {
        attempt.params = Default::default();
    }
    Ok(item)
}
