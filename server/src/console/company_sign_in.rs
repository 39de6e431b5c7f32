//! The two addresses through which a browser goes to the OpenID provider and comes back.
//!
//! Both are plain GETs: the pages' `form-action` would stop a form's redirect to the provider, and
//! the provider's redirect brings `SameSite=Lax` cookies only with a GET.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, RawQuery, State};
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Router};
use onbeat_app::api::{BrowserSession, page_after_sign_in};
use onbeat_app::{SIGN_IN_PAGE, href, requested_locale};
use onbeat_directory::oidc::{Callback, Pending};
use onbeat_model::OperationError;
use onbeat_operations::Operations;
use serde::Deserialize;
use tower_sessions::cookie::time::Duration;
use tower_sessions::cookie::{Cookie, CookieBuilder, SameSite};

use super::refusal::refusal_page;
use super::session::OverHttps;

pub const START_PATH: &str = "/login/oidc";
pub const CALLBACK_PATH: &str = "/login/oidc/callback";

/// The state completes the cookie's name, so that several tabs can sign in at once.
const COOKIE_PREFIX: &str = "onbeat_oidc_";
const TIME_TO_SIGN_IN: Duration = Duration::minutes(15);
/// Browsers drop a cookie of more than 4,096 bytes, and escaping may triple the page's address.
const MAX_NEXT_LENGTH: usize = 1000;

/// The page that the person asked for, in the query of the start and then in the cookie.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Destination {
    next: String,
}

pub fn router(operations: Operations) -> Router {
    Router::new()
        .route(START_PATH, get(start))
        .route(CALLBACK_PATH, get(finish))
        .with_state(operations)
}

async fn start(
    State(operations): State<Operations>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let Destination { mut next } = read(query.as_deref());
    if next.len() > MAX_NEXT_LENGTH {
        next.clear();
    }
    let response = match operations.company_sign_in.begin(peer.ip()).await {
        Ok((provider, pending)) => {
            let parts = [
                serde_urlencoded::to_string(&pending),
                serde_urlencoded::to_string([("next", &next)]),
            ];
            let value = parts.map(Result::unwrap_or_default).join("&");
            let cookie = cookie(&pending.state, value).max_age(TIME_TO_SIGN_IN);
            ([(SET_COOKIE, cookie.to_string())], Redirect::to(&provider)).into_response()
        }
        Err(error) => refuse(&error, &next, &headers),
    };
    mark_https(&operations, response)
}

async fn finish(
    State(operations): State<Operations>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Extension(browser): Extension<BrowserSession>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let callback: Callback = read(query.as_deref());
    let kept = kept_for(&headers, &callback.state);
    let Destination { next } = read(kept.as_deref());
    let pending: Option<Pending> = kept
        .as_deref()
        .and_then(|kept| serde_urlencoded::from_str(kept).ok());
    let outcome = match operations
        .company_sign_in
        .finish(pending, &callback, peer.ip())
        .await
    {
        Ok(sign_in) => browser.remember(sign_in).await,
        Err(error) => Err(error),
    };
    let response = match outcome {
        Ok(()) => Redirect::to(&page_after_sign_in(Some(&next))).into_response(),
        Err(error) => refuse(&error, &next, &headers),
    };
    let removal = kept.map(|_| {
        [(
            SET_COOKIE,
            cookie(&callback.state, String::new()).removal().to_string(),
        )]
    });
    mark_https(&operations, (removal, response).into_response())
}

fn read<T: Default + for<'de> Deserialize<'de>>(query: Option<&str>) -> T {
    serde_urlencoded::from_str(query.unwrap_or_default()).unwrap_or_default()
}

fn cookie(state: &str, value: String) -> CookieBuilder<'static> {
    Cookie::build((format!("{COOKIE_PREFIX}{state}"), value))
        .path(href(START_PATH))
        .http_only(true)
        .same_site(SameSite::Lax)
}

fn kept_for(headers: &HeaderMap, state: &str) -> Option<String> {
    let lines = headers
        .get_all(COOKIE)
        .iter()
        .filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    let cookie = cookies.find(|cookie| cookie.name().strip_prefix(COOKIE_PREFIX) == Some(state))?;
    Some(cookie.value().to_owned())
}

/// Sends the browser to the sign-in page, which words the failure.
fn refuse(error: &OperationError, next: &str, headers: &HeaderMap) -> Response {
    let failure = match error {
        OperationError::SignIn(failure) => failure.as_str(),
        OperationError::Unauthenticated => "",
        _ => return refusal_page(error, requested_locale(headers)),
    };
    let pairs = [("failure", failure), ("next", next)]
        .into_iter()
        .filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    Redirect::to(&href(format!("{SIGN_IN_PAGE}?{query}"))).into_response()
}

/// A navigation has no `Origin` to tell its scheme, but these two come to the public URL.
fn mark_https(operations: &Operations, mut response: Response) -> Response {
    let start_url = operations.company_sign_in.methods().start_url;
    if start_url.is_some_and(|url| url.starts_with("https:")) {
        response.extensions_mut().insert(OverHttps);
    }
    response
}
