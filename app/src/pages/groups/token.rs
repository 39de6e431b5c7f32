//! A group's token, for the one time that it is shown.

use leptos::html::{Button, Input};
use leptos::prelude::*;
use leptos::wasm_bindgen::JsCast;
use onbeat_model::{GroupId, GroupWithToken};
use web_sys::HtmlDocument;

use crate::language::{Text, say, text, translated};

/// Held in the browser's memory only, so that it reaches no URL and no history.
#[derive(Clone, Copy)]
pub struct NewToken(RwSignal<Option<GroupWithToken>>);

impl NewToken {
    pub fn provide() {
        provide_context(Self(RwSignal::new(None)));
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn show(self, issued: GroupWithToken) {
        self.0.set(Some(issued));
    }

    pub fn forget(self, group: GroupId) {
        self.0.write().take_if(|issued| issued.group.id == group);
    }
}

#[component]
pub fn TokenPanel() -> impl IntoView {
    let new_token = NewToken::get();
    on_cleanup(move || drop(new_token.0.try_update_untracked(Option::take)));

    let panel = move |GroupWithToken { group, token }| {
        let name = group.name.clone();
        view! {
            <section class="card fields token" aria-labelledby="token-title">
                <h2 id="token-title">{translated(move |locale| say!(locale, token.title, name = &name))}</h2>
                <p>{text!(token.advice)}</p>
                <Copyable id="token" label=text!(token.token) value=token focused=true />
                <div class="pair">
                    <Copyable id="server" label=text!(token.server) value=window().origin() />
                    <Copyable id="app-name" label=text!(token.group) value=group.name />
                </div>
                <div class="actions">
                    <button on:click=move |_| new_token.forget(group.id)>{text!(token.done)}</button>
                </div>
            </section>
        }
    };
    view! { <For each=move || new_token.0.get() key=|issued| issued.token.clone() children=panel /> }
}

#[component]
fn Copyable(id: &'static str, label: Text, value: String, #[prop(optional)] focused: bool) -> impl IntoView {
    let (input, button) = (NodeRef::<Input>::new(), NodeRef::<Button>::new());
    let copied = RwSignal::new(false);
    // `navigator.clipboard` does not exist on a page that came over plain http.
    let copy = move |_| {
        input.get().inspect(|input| input.select());
        copied.set(document().unchecked_into::<HtmlDocument>().exec_command("copy") == Ok(true));
    };
    let verb = translated(
        move |locale| if copied.get() { say!(locale, token.copied) } else { say!(locale, token.copy) },
    );
    if focused {
        button.on_load(|button| request_animation_frame(move || _ = button.focus()));
    }

    view! {
        <div class="field">
            <label for=id>{label}</label>
            <div class="copyable">
                <input id=id class="code" node_ref=input value=value readonly />
                <button node_ref=button on:click=copy>{verb}</button>
            </div>
        </div>
    }
}
