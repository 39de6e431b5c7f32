//! The server functions for signing in and out.

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use onbeat_model::{
    PasswordChange, SecondFactorDraft, SecondFactorRemoval, SecondFactorSeed, SignInMethods, User,
};

#[cfg(feature = "ssr")]
use super::browser_session::{BrowserSession, signed_in, with_status};
use super::error::ApiError;
use super::secret::Secret;
#[cfg(feature = "ssr")]
use crate::paths;

/// Takes a plain form too, so that signing in works before the wasm has loaded. With `stay`, there
/// is no redirect.
#[server(prefix = "/console", endpoint = "sign_in")]
pub async fn sign_in(
    name: String,
    password: Secret<String>,
    code: Option<Secret<String>>,
    next: Option<String>,
    #[server(default)] stay: bool,
) -> Result<(), ApiError> {
    // A refused plain form gets no status of its own, or the browser would not be sent back to the
    // page that shows the error.
    let code = code.map(|code| code.0).unwrap_or_default();
    let outcome = BrowserSession::current()?
        .sign_in(&name, &password.0, &code)
        .await;
    if is_plain_form() {
        outcome?
    } else {
        with_status(outcome)?
    }
    if !stay {
        leptos_axum::redirect(&page_after_sign_in(next.as_deref()));
    }
    Ok(())
}

/// Gives the address of the page that was asked for, unless that is on another site.
#[cfg(feature = "ssr")]
pub fn page_after_sign_in(next: Option<&str>) -> String {
    paths::href(
        next.filter(|next| is_own_page(next))
            .unwrap_or(paths::FIRST_PAGE),
    )
}

#[server(prefix = "/console", endpoint = "sign_out")]
pub async fn sign_out() -> Result<(), ApiError> {
    with_status(BrowserSession::current()?.sign_out().await)?;
    leptos_axum::redirect(&paths::href(paths::SIGN_IN_PAGE));
    Ok(())
}

#[server(prefix = "/console", endpoint = "change_password", input = Json)]
pub async fn change_password(change: Secret<PasswordChange>) -> Result<(), ApiError> {
    with_status(BrowserSession::current()?.change_password(&change.0).await)
}

#[server(prefix = "/console", endpoint = "offer_second_factor")]
pub async fn offer_second_factor() -> Result<SecondFactorSeed, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.auth.offer_second_factor(&caller).await)
}

#[server(prefix = "/console", endpoint = "set_second_factor", input = Json)]
pub async fn set_second_factor(draft: Secret<SecondFactorDraft>) -> Result<(), ApiError> {
    with_status(BrowserSession::current()?.set_second_factor(&draft.0).await)
}

#[server(prefix = "/console", endpoint = "remove_own_second_factor", input = Json)]
pub async fn remove_own_second_factor(
    removal: Secret<SecondFactorRemoval>,
) -> Result<(), ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(
        operations
            .auth
            .remove_second_factor(&caller, &removal.0)
            .await,
    )
}

#[server(prefix = "/console", endpoint = "me")]
pub async fn me() -> Result<User, ApiError> {
    let (operations, caller) = signed_in()?;
    with_status(operations.users.me(&caller).await)
}

/// Gives the user for whom the server is rendering a page.
pub fn user_of_page() -> Option<User> {
    #[cfg(feature = "ssr")]
    return BrowserSession::current().ok()?.user;
    #[cfg(not(feature = "ssr"))]
    None
}

/// Gives the ways to sign in, while the server is rendering a page.
pub fn sign_in_methods_of_page() -> SignInMethods {
    #[cfg(feature = "ssr")]
    return BrowserSession::current()
        .map(|browser| browser.sign_in_methods())
        .unwrap_or_default();
    #[cfg(not(feature = "ssr"))]
    SignInMethods::default()
}

#[cfg(feature = "ssr")]
fn is_plain_form() -> bool {
    use axum::http::header::ACCEPT;
    use axum::http::request::Parts;

    let accept = with_context(|request: &Parts| request.headers.get(ACCEPT).cloned()).flatten();
    accept.is_some_and(|accept| {
        accept
            .to_str()
            .is_ok_and(|accept| accept.contains("text/html"))
    })
}

/// Whether a redirect to `target` stays on this site. The test is strict, because browsers read
/// `//host` and `/\host` as another site, drop tabs and line breaks, and resolve `/./` first.
#[cfg(feature = "ssr")]
fn is_own_page(target: &str) -> bool {
    let path = target.split('?').next().unwrap_or_default();
    path.starts_with('/')
        && !path.contains("//")
        && path
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte))
        && target.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(all(test, feature = "ssr"))]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_leads_only_to_the_consoles_own_pages() {
        for target in ["/jobs", "/runs/17", "/jobs?search=a%2F%2Fb&group=x"] {
            assert!(is_own_page(target), "{target}");
        }
        for target in [
            "",
            "jobs",
            "https://a.example",
            "//a.example",
            "/\\a",
            "/\t/a",
            "/.//a",
            "/jobs?\r\nX: 1",
        ] {
            assert!(!is_own_page(target), "{target}");
        }
    }
}
