//! The server functions for timers.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{JobId, Timer, TimerDraft, TimerFilter, TimerMove, TimerPage, TimerSummary};

#[cfg(feature = "ssr")]
use super::browser_session::{signed_in, with_status};
use super::error::ApiError;
#[cfg(feature = "ssr")]
use super::excerpt::shorten;

#[server(prefix = "/console", endpoint = "get_timer_summary", input = Json)]
pub async fn get_timer_summary(id: JobId) -> Result<TimerSummary, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.timers.summary(&caller, id).await)
}

/// The timer whose whole key is the filter's prefix comes first, whatever its state and time. Only it has its
/// parameters in full.
#[server(prefix = "/console", endpoint = "find_timers", input = Json)]
pub async fn find_timers(id: JobId, filter: TimerFilter) -> Result<TimerPage, ApiError> {
    use onbeat_model::{OperationError, Subject};

    let (operations, caller) = signed_in()?;
    let mut page = with_status(operations.timers.list(&caller, id, &filter).await)?;
    for params in page
        .items
        .iter_mut()
        .filter_map(|timer| timer.params.as_mut())
    {
        shorten(params);
    }
    let Ok(Some(key)) = filter.prefix() else {
        return Ok(page);
    };
    page.items.retain(|timer| timer.key != key);
    if filter.cursor.is_none() {
        match operations.timers.get(&caller, id, &key).await {
            Err(OperationError::NotFound(Subject::Timer)) => {}
            exact => page.items.insert(0, with_status(exact)?),
        }
    }
    Ok(page)
}

#[server(prefix = "/console", endpoint = "set_timer", input = Json)]
pub async fn set_timer(id: JobId, draft: TimerDraft) -> Result<Timer, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.timers.set(&caller, id, &draft).await)
}

#[server(prefix = "/console", endpoint = "move_timer", input = Json)]
pub async fn move_timer(id: JobId, key: String, to: TimerMove) -> Result<Timer, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.timers.move_to(&caller, id, &key, &to).await)
}

#[server(prefix = "/console", endpoint = "cancel_timer", input = Json)]
pub async fn cancel_timer(id: JobId, key: String) -> Result<Timer, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.timers.cancel(&caller, id, &key).await)
}
