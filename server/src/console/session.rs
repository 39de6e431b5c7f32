//! The console's session cookie, and the check that a browser has signed in.

use std::net::SocketAddr;

use axum::Json;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{Entry, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use leptos::server_fn::ServerFn;
use onbeat_app::api::{self, ApiError, BrowserSession, SignIn, SignOut, status_of};
use onbeat_app::{FIRST_PAGE, SIGN_IN_PAGE, href, requested_locale};
use onbeat_model::OperationError;
use onbeat_operations::Operations;
use tower_sessions::cookie::SameSite;
use tower_sessions::cookie::time::Duration;
use tower_sessions::{Expiry, Session, SessionManagerLayer, SessionStore};

use super::company_sign_in::{CALLBACK_PATH, START_PATH};
use super::refusal::refusal_page;

pub const COOKIE_NAME: &str = "onbeat_session";
/// A session is written only at sign-in, so its lifetime counts from then.
const LIFETIME: Duration = Duration::days(7);

pub fn layer(operations: &Operations) -> SessionManagerLayer<impl SessionStore + Clone + use<>> {
    let prefix = href("");
    SessionManagerLayer::new(operations.auth.session_store())
        .with_path(if prefix.is_empty() {
            "/".to_owned()
        } else {
            prefix
        })
        .with_name(COOKIE_NAME)
        .with_http_only(true)
        // Under `Strict`, a link to a run from a mail or a chat would open the sign-in page.
        .with_same_site(SameSite::Lax)
        .with_secure(false)
        .with_expiry(Expiry::OnInactivity(LIFETIME))
}

/// A handler puts this into its response if it knows that the request came over https.
#[derive(Clone)]
pub struct OverHttps;

/// Marks cookies as `Secure` only if the request came over https. Browsers drop a `Secure` cookie
/// that comes over plain http, which is how a LAN often reaches the server.
pub async fn secure_over_https(request: Request, next: Next) -> Response {
    let https = came_over_https(request.headers());
    let mut response = next.run(request).await;
    let https = https || response.extensions().get::<OverHttps>().is_some();
    if https && let Entry::Occupied(mut cookies) = response.headers_mut().entry(SET_COOKIE) {
        for cookie in cookies.iter_mut() {
            if let Ok(secure) = HeaderValue::from_bytes(&[cookie.as_bytes(), b"; Secure"].concat())
            {
                *cookie = secure;
            }
        }
    }
    response
}

/// Neither header needs to be trusted: whoever forges one only restricts their own cookie.
fn came_over_https(headers: &HeaderMap) -> bool {
    let scheme = headers
        .get(ORIGIN)
        .or_else(|| headers.get("x-forwarded-proto"));
    scheme
        .and_then(|scheme| scheme.as_bytes().get(..5))
        .is_some_and(|start| start.eq_ignore_ascii_case(b"https"))
}

/// A browser that has not signed in reaches nothing but signing in and out.
pub async fn require_sign_in(
    State(operations): State<Operations>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    session: Session,
    mut request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let is_call = path.starts_with(api::PREFIX);
    let browser = match BrowserSession::load(operations, session, peer.ip()).await {
        Ok(browser) if !is_call => browser.with_user().await,
        browser => browser,
    };
    let browser = match browser {
        Ok(browser) => browser,
        Err(error) if is_call => return refuse(error),
        Err(error) => return refusal_page(&error, requested_locale(request.headers())),
    };
    match (browser.is_signed_in(), path) {
        (true, SIGN_IN_PAGE) => past_sign_in(request.uri()).into_response(),
        (true, _)
        | (false, SIGN_IN_PAGE | SignIn::PATH | SignOut::PATH | START_PATH | CALLBACK_PATH) => {
            request.extensions_mut().insert(browser);
            next.run(request).await
        }
        (false, _) if is_call => refuse(OperationError::Unauthenticated),
        (false, _) => to_sign_in(request.uri()).into_response(),
    }
}

fn refuse(error: OperationError) -> Response {
    (status_of(&error), Json(ApiError::from(error))).into_response()
}

/// Another tab may have signed in while this one showed the sign-in page.
fn past_sign_in(sign_in_page: &Uri) -> Redirect {
    let query = sign_in_page.query().unwrap_or_default();
    let next = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "next");
    let next = next.as_ref().map(|(_, next)| next.as_ref());
    Redirect::to(&api::page_after_sign_in(next))
}

fn to_sign_in(wanted: &Uri) -> Redirect {
    match wanted.path_and_query().map(|target| target.as_str()) {
        None | Some(FIRST_PAGE) => Redirect::to(&href(SIGN_IN_PAGE)),
        Some(target) => {
            let next: String = url::form_urlencoded::byte_serialize(target.as_bytes()).collect();
            Redirect::to(&href(format!("{SIGN_IN_PAGE}?next={next}")))
        }
    }
}
