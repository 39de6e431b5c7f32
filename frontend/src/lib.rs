//! The browser entry point of Onbeat's console.

#![cfg(target_arch = "wasm32")]

use leptos::prelude::*;
use onbeat_app::App;
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_body(|| view! { <App has_wasm=true /> });
}
