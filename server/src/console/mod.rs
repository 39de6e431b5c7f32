//! Serves the console: its pages, its server functions and its static files.

mod assets;
mod company_sign_in;
mod document;
mod headers;
mod refusal;
mod session;
mod watch;
mod zone_rules;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use onbeat_app::api;
use onbeat_operations::Operations;
use tower_http::csrf::CsrfLayer;

use crate::gate::read_body;

pub use company_sign_in::{CALLBACK_PATH, START_PATH};
pub use headers::add_security_headers;
pub use refusal::refusal_page;
pub use session::{COOKIE_NAME, secure_over_https};

const MAX_BODY: usize = 1 << 20;

/// The router must be served with `ConnectInfo<SocketAddr>`. It takes the fallback, because the app
/// routes its own pages.
pub fn router(operations: Operations) -> Router {
    // This fails only if another router in this process has set the executor already.
    _ = any_spawner::Executor::init_tokio();

    Router::new()
        .route(
            &format!("{}/{{name}}", api::PREFIX),
            post(call_server_function),
        )
        .merge(company_sign_in::router(operations.clone()))
        .fallback(get(document::render))
        .layer(from_fn_with_state(
            operations.clone(),
            session::require_sign_in,
        ))
        .layer(session::layer(&operations))
        .layer(from_fn(session::secure_over_https))
        .layer(CsrfLayer::new())
        .merge(assets::router())
        .merge(zone_rules::router())
        .merge(watch::router())
        .layer(map_response(headers::add_security_headers))
}

async fn call_server_function(request: Request) -> Response {
    let (head, body) = request.into_parts();
    let request = match read_body(body, MAX_BODY).await {
        Ok(body) => Request::from_parts(head, body.into()),
        Err(error) => return (error.status(), error.to_string()).into_response(),
    };
    let mut response = leptos_axum::handle_server_fns(request)
        .await
        .into_response();
    // Each server function gives its errors their status, so Leptos's default of 500 remains only
    // for arguments that cannot be read.
    if response.status() == StatusCode::INTERNAL_SERVER_ERROR {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    response
}
