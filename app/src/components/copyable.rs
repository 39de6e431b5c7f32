//! A read-only field with a button that copies its value.

use leptos::html::{Button, Input};
use leptos::prelude::*;
use leptos::wasm_bindgen::JsCast;
use web_sys::HtmlDocument;

use crate::language::{Text, tr, translated};

#[component]
pub fn Copyable(
    #[prop(into)] id: String,
    label: Text,
    value: String,
    #[prop(optional)] focused: bool,
    /// Whether it stands among facts, and not in a form. Its label is then only read aloud.
    #[prop(optional)]
    inline: bool,
) -> impl IntoView {
    let input = NodeRef::<Input>::new();
    let button = NodeRef::<Button>::new();
    let copied = RwSignal::new(false);
    let copy = move |_| {
        input.get().inspect(|input| input.select());
        copied.set(copy_selection());
    };
    let verb = translated(move |locale| {
        if copied.get() {
            tr!(locale, token.copied)
        } else {
            tr!(locale, token.copy)
        }
    });
    if focused {
        button.on_load(|button| request_animation_frame(move || _ = button.focus()));
    }
    let label_id = format!("{id}-label");
    let input_id = id.clone();
    let description = label_id.clone();
    view! {
        <div class="field" class:inline-copy=inline>
            <label id=label_id for=input_id class:unseen=inline>{label}</label>
            <div class="copyable">
                <input id=id class="code" node_ref=input value=value readonly />
                <button node_ref=button aria-describedby=description on:click=copy>{verb}</button>
            </div>
        </div>
    }
}

/// Copies the selected text, and returns whether that worked. `navigator.clipboard` is not used,
/// because it does not exist on a page that came over plain HTTP.
pub fn copy_selection() -> bool {
    document()
        .unchecked_into::<HtmlDocument>()
        .exec_command("copy")
        == Ok(true)
}
