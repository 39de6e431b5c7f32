//! The HTML document around the app.

use axum::extract::Request;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::Response;
use leptos::nonce::use_nonce;
use leptos::prelude::*;
use leptos_axum::{ResponseOptions, render_app_async_with_context};
use leptos_meta::MetaTags;
use onbeat_app::App;

use super::{assets, headers, watch};

/// Sends the page once its data is there, so that it has the right status and can be read without scripts.
pub async fn render(request: Request) -> Response {
    render_app_async_with_context(set_policy, document)(request).await
}

fn set_policy() {
    if let Some(policy) = use_nonce().and_then(|nonce| headers::page_policy(&nonce).parse().ok()) {
        expect_context::<ResponseOptions>().insert_header(CONTENT_SECURITY_POLICY, policy);
    }
}

fn document() -> impl IntoView {
    let url = |name| watch::url(name).or_else(|| assets::url(name));
    let scripts = url("onbeat.js").zip(url("onbeat.wasm"));
    let has_wasm = scripts.is_some();

    view! {
        <!DOCTYPE html>
        <html>
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <link rel="icon" href=assets::url("icon.svg") />
                <link rel="stylesheet" href=url("onbeat.css") />
                {scripts.map(|(glue, wasm)| hydration(glue, wasm))}
                {watch::options().map(|options| view! { <AutoReload options=options.clone() /> })}
                <MetaTags />
            </head>
            <body>
                <App has_wasm />
            </body>
        </html>
    }
}

/// Leptos's own `HydrationScripts` looks for hashed names in a file beside the binary.
fn hydration(glue: String, wasm: String) -> impl IntoView {
    let script = format!(
        "import init, {{ hydrate }} from '{glue}'; await init({{ module_or_path: '{wasm}' }}); hydrate();"
    );
    view! {
        <link rel="preload" href=wasm r#as="fetch" crossorigin="" />
        <script type="module" nonce=use_nonce()>{script}</script>
    }
}
