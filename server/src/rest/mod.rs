//! REST, under `/api/v1`. A handler parses, calls one operation and shapes the reply.

mod alarms;
mod calendars;
mod calls;
pub mod definitions;
mod dependencies;
mod document;
mod extract;
mod groups;
mod holds;
pub mod imports;
mod jobs;
mod json;
mod overview;
mod problem;
mod reference;
mod repair;
mod reply;
mod runs;
mod search_reply;
mod secrets;
mod sign_in;
mod streamed;
mod timers;
mod users;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, any, get};
use onbeat_operations::Operations;
use tower::ServiceExt;

pub use extract::{Api, MAX_BODY, Query};
pub(crate) use jobs::traceparent_in;
pub use problem::Problem;
pub use streamed::Streamed;

/// The routes are built on first use, because utoipa describes each route as it adds it, and an
/// idle server needs neither the routes nor their descriptions.
pub fn service(operations: Operations) -> MethodRouter {
    let routes = Arc::new(LazyLock::new(move || router().with_state::<()>(operations)));
    any(move |request: Request| Router::clone(&routes).oneshot(request))
}

fn router() -> Router<Operations> {
    Router::from(calls::all())
        .route("/openapi.json", get(document::serve))
        .route("/docs", get(reference::page))
        .route("/docs.css", get(reference::style))
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "There is no such call; /api/v1/docs lists them.",
            )
        })
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "This path does not take this method.",
            )
        })
}
