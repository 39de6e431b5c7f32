//! The dialog that asks for confirmation before something is destroyed.

use leptos::html::Dialog;
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use super::command::Command;
use crate::language::{Text, text};

#[derive(Clone, Copy)]
pub struct Confirmation {
    pub title: Text,
    pub consequence: Text,
    /// The label of the button that confirms.
    pub verb: Text,
    pub command: Command,
}

/// Holds the confirmation that the dialog shows. The dialog is open while there is one.
#[derive(Clone, Copy)]
pub struct ConfirmPrompt(RwSignal<Option<Confirmation>>);

impl ConfirmPrompt {
    pub fn provide() {
        provide_context(Self(RwSignal::new(None)));
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn ask(self, confirmation: Confirmation) {
        self.0.set(Some(confirmation));
    }
}

#[component]
pub fn ConfirmDialog() -> impl IntoView {
    let ConfirmPrompt(confirmation) = ConfirmPrompt::get();
    let path = use_location().pathname;
    Effect::new(move || {
        path.track();
        confirmation.set(None);
    });
    let dialog = NodeRef::<Dialog>::new();
    Effect::new(move || match (dialog.get(), confirmation.get()) {
        (Some(dialog), Some(_)) => drop(dialog.show_modal()),
        (Some(dialog), None) => dialog.close(),
        (None, _) => {}
    });
    // The row that asked may leave the page while the dialog is open, and its texts are then
    // disposed of.
    let part = move |pick: fn(Confirmation) -> Text| {
        move || confirmation.get().and_then(|asked| pick(asked).try_get())
    };
    let confirm = move |_| {
        confirmation
            .write()
            .take()
            .into_iter()
            .for_each(|asked| asked.command.run())
    };

    // The browser reports a close late, when the next question may have opened the dialog again.
    let on_close = move |_| {
        if !dialog.get().is_some_and(|dialog| dialog.open()) {
            confirmation.set(None);
        }
    };
    view! {
        <dialog node_ref=dialog aria-labelledby="question" on:close=on_close>
            <h2 id="question">{part(|asked| asked.title)}</h2>
            <p>{part(|asked| asked.consequence)}</p>
            <div class="actions">
                <button on:click=move |_| confirmation.set(None)>{text!(action.cancel)}</button>
                <button class="danger" on:click=confirm>{part(|asked| asked.verb)}</button>
            </div>
        </dialog>
    }
}
