use leptos::prelude::*;

use super::{Fault, Secret};
#[cfg(feature = "ssr")]
use super::{Visit, answer, signed_in};

/// Takes a plain form too, so that it works before the wasm has loaded.
#[server(prefix = "/console", endpoint = "sign_in")]
pub async fn sign_in(name: String, password: Secret<String>, next: Option<String>) -> Result<(), Fault> {
    // With a status of its own, a refused form would not be sent back to the page that shows the refusal.
    let outcome = Visit::current()?.sign_in(&name, &password.0).await;
    if is_plain_form() {
        outcome?
    } else {
        answer(outcome)?
    }
    leptos_axum::redirect(next.as_deref().filter(|next| is_own_page(next)).unwrap_or(crate::FIRST_PAGE));
    Ok(())
}

#[server(prefix = "/console", endpoint = "sign_out")]
pub async fn sign_out() -> Result<(), Fault> {
    answer(Visit::current()?.sign_out().await)?;
    leptos_axum::redirect(crate::SIGN_IN_PAGE);
    Ok(())
}

#[server(prefix = "/console", endpoint = "user_name")]
pub async fn user_name() -> Result<String, Fault> {
    let (_, caller) = signed_in()?;
    Ok(caller.name().to_owned())
}

#[cfg(feature = "ssr")]
fn is_plain_form() -> bool {
    use axum::http::header::ACCEPT;
    use axum::http::request::Parts;

    let accept = with_context(|request: &Parts| request.headers.get(ACCEPT).cloned()).flatten();
    accept.is_some_and(|accept| accept.to_str().is_ok_and(|accept| accept.contains("text/html")))
}

/// Browsers read `//host` and `/\host` as another site, drop tabs and line breaks, and resolve `/./` first.
#[cfg(feature = "ssr")]
fn is_own_page(target: &str) -> bool {
    let path = target.split('?').next().unwrap_or_default();
    path.starts_with('/')
        && !path.contains("//")
        && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte))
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
        for target in
            ["", "jobs", "https://a.example", "//a.example", "/\\a", "/\t/a", "/.//a", "/jobs?\r\nX: 1"]
        {
            assert!(!is_own_page(target), "{target}");
        }
    }
}
