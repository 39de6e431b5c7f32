//! Signing in and out, with XXL-JOB's cookies. These open no page of the console, and its cookie
//! opens nothing here.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use onbeat_model::{Door, OperationError};
use onbeat_operations::{Caller, Operations};
use serde_json::{Value, json};
use tower_sessions::cookie::time::{Duration, OffsetDateTime};
use tower_sessions::cookie::{Cookie, CookieBuilder, SameSite};
use tower_sessions::session::{Id, Record};
use tower_sessions::{SessionStore, session_store};

use super::fields::Fields;
use super::generation::Generation;
use super::mount::Mount;
use super::reply::{XxlError, success};
use crate::proxies::client_of;

/// Where the older generation sends those who have not signed in.
pub const SIGNED_OUT: &str = "/toLogin";
const SIGN_IN_KEY: &str = "xxl_job_sign_in";
/// A session's lifetime counts from the last day of its use. XXL-JOB's older cookie never expires,
/// so services keep it for as long as they run.
const LIFETIME: Duration = Duration::days(40);

/// Gives the paths for signing in and for signing out.
pub fn paths(generation: Generation) -> (&'static str, &'static str) {
    match generation {
        Generation::Older => ("/login", "/logout"),
        Generation::Newer => ("/auth/doLogin", "/auth/logout"),
    }
}

pub fn cookie_names() -> [&'static str; 2] {
    Generation::ALL.map(cookie_name)
}

fn cookie_name(generation: Generation) -> &'static str {
    match generation {
        Generation::Older => "XXL_JOB_LOGIN_IDENTITY",
        Generation::Newer => "xxl_job_login_token",
    }
}

pub async fn sign_in(
    generation: Generation,
    State(mount): State<Mount>,
    request: Request,
) -> Result<Response, XxlError> {
    let from = client_of(request.extensions())?;
    let fields = Fields::of_form(request).await?;
    let name = fields.text("userName").unwrap_or_default();
    let password = fields.text("password").unwrap_or_default();
    let sign_in = mount
        .operations
        .auth
        .sign_in(name, password, None, Door::XxlJobApi, from)
        .await?;
    let mut record = Record {
        id: Id::default(),
        data: [(SIGN_IN_KEY.to_owned(), json!(sign_in))].into(),
        expiry_date: OffsetDateTime::now_utc() + LIFETIME,
    };
    mount
        .operations
        .auth
        .session_store()
        .create(&mut record)
        .await
        .map_err(unavailable)?;
    let mut cookie = Cookie::build((cookie_name(generation), record.id.to_string()));
    if fields.filled("ifRemember") == Some("on") {
        cookie = cookie.permanent();
    }
    Ok(reply_with_cookie(cookie, generation))
}

pub async fn sign_out(
    generation: Generation,
    State(mount): State<Mount>,
    headers: HeaderMap,
) -> Result<Response, XxlError> {
    for id in Generation::ALL
        .into_iter()
        .filter_map(|generation| cookie_value(&headers, generation)?.parse().ok())
    {
        mount
            .operations
            .auth
            .session_store()
            .delete(&id)
            .await
            .map_err(unavailable)?;
    }
    Ok(reply_with_cookie(
        Cookie::build(cookie_name(generation)).removal(),
        generation,
    ))
}

/// Finds the caller by either generation's cookie. Without a valid cookie, it fails in the way that
/// makes the script sign in anew.
pub async fn resume(
    mount: &Mount,
    uri: &Uri,
    headers: &HeaderMap,
    from: IpAddr,
) -> Result<(Generation, Caller), XxlError> {
    for generation in Generation::ALL {
        let Some(id) = cookie_value(headers, generation).and_then(|cookie| cookie.parse().ok())
        else {
            continue;
        };
        match caller_of(&mount.operations, id, from).await {
            Err(OperationError::Unauthenticated) => {}
            caller => return Ok((generation, caller?)),
        }
    }
    let has_newer_path = ["/insert", "/delete"]
        .iter()
        .any(|end| uri.path().ends_with(end));
    if has_newer_path || cookie_value(headers, Generation::Newer).is_some() {
        return Err(XxlError::signed_out());
    }
    Err(XxlError::signed_out().redirecting_to(format!("{}{SIGNED_OUT}", mount.root)))
}

async fn caller_of(
    operations: &Operations,
    id: Id,
    from: IpAddr,
) -> Result<Caller, OperationError> {
    let store = operations.auth.session_store();
    let record = store
        .load(&id)
        .await
        .map_err(unavailable)?
        .ok_or(OperationError::Unauthenticated)?;
    let sign_in = record
        .data
        .get(SIGN_IN_KEY)
        .and_then(|sign_in| serde_json::from_value(sign_in.clone()).ok());
    let caller = operations
        .auth
        .resume(&sign_in.ok_or(OperationError::Unauthenticated)?, from)
        .await?;
    let expiry_date = OffsetDateTime::now_utc() + LIFETIME;
    if expiry_date - record.expiry_date > Duration::DAY {
        store
            .save(&Record {
                expiry_date,
                ..record
            })
            .await
            .map_err(unavailable)?;
    }
    Ok(caller)
}

fn cookie_value(headers: &HeaderMap, generation: Generation) -> Option<String> {
    let lines = headers
        .get_all(COOKIE)
        .iter()
        .filter_map(|line| line.to_str().ok());
    let cookie = lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == cookie_name(generation));
    cookie.map(|cookie| cookie.value_trimmed().to_owned())
}

fn reply_with_cookie(cookie: CookieBuilder<'_>, generation: Generation) -> Response {
    let cookie = cookie.path("/").http_only(true).same_site(SameSite::Strict);
    (
        [(SET_COOKIE, cookie.to_string())],
        success(generation, Value::Null),
    )
        .into_response()
}

fn unavailable(error: session_store::Error) -> OperationError {
    tracing::error!(%error, "cannot use the session store");
    OperationError::Unavailable
}
