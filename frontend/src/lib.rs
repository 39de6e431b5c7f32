//! The browser entry point of Onbeat's console.

#![cfg(target_arch = "wasm32")]

use leptos::prelude::*;
use onbeat_app::App;
use wasm_bindgen::prelude::wasm_bindgen;

/// `base` is the path prefix under which the server is reached.
#[wasm_bindgen]
pub fn hydrate(base: &str) {
    console_error_panic_hook::set_once();
    onbeat_app::set_base(base);
    leptos::mount::hydrate_body(|| view! { <App has_wasm=true /> });
}
