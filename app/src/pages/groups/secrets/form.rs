//! The dialog that adds a secret, or replaces its value.

use leptos::prelude::*;
use onbeat_model::{FieldError, GroupSecret, InputError, SecretDraft};

use super::GroupSecrets;
use crate::api::Secret;
use crate::api::groups::save_secret;
use crate::components::{FormDialog, TextField};
use crate::language::{text, tr, translated};

#[derive(Clone, PartialEq)]
pub enum SecretChange {
    Add,
    /// Replaces the value of the secret with this name.
    Replace(String),
}

pub fn secret_form(change: SecretChange, secrets: GroupSecrets) -> AnyView {
    let is_new = change == SecretChange::Add;
    let name = RwSignal::new(String::new());
    let value = RwSignal::new(String::new());
    let title = match change {
        SecretChange::Add => text!(secrets.add),
        SecretChange::Replace(stored) => {
            name.set(stored);
            translated(move |locale| tr!(locale, secrets.replace_title, name = name.get()))
        }
    };
    let draft = move || SecretDraft { value: value.get() };
    let save = Action::new(move |()| {
        let call = save_secret(secrets.id, name.get_untracked(), Secret(untrack(draft)));
        async move { call.await.map(drop) }
    });

    // The server would take a name that exists as a replacement, and the old value could not be had back.
    let check_name = move || -> Result<(), InputError> {
        let name = GroupSecret::validate_name(&name.read())?;
        let is_same = |other: &GroupSecret| other.name.eq_ignore_ascii_case(&name);
        match is_new && secrets.all.read().iter().any(is_same) {
            true => Err(InputError::Taken),
            false => Ok(()),
        }
    };
    let errors = Memo::new(move |_| -> Vec<FieldError> {
        let of_name = check_name().err().map(|error| error.at("name"));
        let of_value = draft().validate().err().map(|error| error.at("value"));
        of_name.into_iter().chain(of_value).collect()
    });
    let on_close = Callback::new(move |()| secrets.change.set(None));
    view! {
        <FormDialog title errors=errors.into() save verb=text!(action.save) on_close>
            <Show when=move || is_new fallback=|| view! { <p>{text!(secrets.replace_hint)}</p> }>
                <TextField path="name" label=text!(job.name) value=name hint=text!(secrets.name_hint) example="DB_PASSWORD" code=true />
            </Show>
            <TextField path="value" label=text!(secrets.value) value hint=text!(secrets.value_hint) code=true multiline=true />
        </FormDialog>
    }
    .into_any()
}
