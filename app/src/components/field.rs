//! The fields of a [`CheckedForm`](super::CheckedForm). A `path` is the one by which the model names a flaw.

use leptos::prelude::*;
use onbeat_model::FieldError;

use super::form::Checks;
use super::{Options, Select};
use crate::i18n::Locale;
use crate::language::{Text, Words, say, translated};

#[component]
pub fn TextField(
    path: &'static str,
    label: Text,
    value: RwSignal<String>,
    #[prop(optional)] hint: Option<Text>,
    #[prop(optional)] example: Option<&'static str>,
    /// The id of a `<datalist>`.
    #[prop(optional)]
    list: Option<&'static str>,
    #[prop(optional)] code: bool,
    #[prop(optional)] multiline: bool,
) -> impl IntoView {
    let control = if multiline {
        view! { <textarea rows="3" prop:value=value /> }.into_any()
    } else {
        view! { <input type="text" list=list value=value.get_untracked() prop:value=value /> }.into_any()
    };
    let type_in = move |event| value.set(event_target_value(&event));
    let attributes = view! {
        <{..}
            class:code=code
            placeholder=example
            autocomplete="off"
            autocapitalize="off"
            spellcheck="false"
            on:input=type_in
        />
    };
    field(path, label, hint, control.add_any_attr(attributes).into_any())
}

#[component]
pub fn SelectField(
    path: &'static str,
    label: Text,
    value: RwSignal<String>,
    options: Options,
    #[prop(optional)] hint: Option<Text>,
) -> impl IntoView {
    field(
        path,
        label,
        hint,
        view! { <Select options value on_pick=move |picked| value.set(picked) /> }.into_any(),
    )
}

fn field(path: &'static str, label: Text, hint: Option<Text>, control: AnyView) -> AnyView {
    let checks = expect_context::<Checks>();
    let (flaw, edited) = (checks.claim(path), RwSignal::new(false));
    let flaw = Memo::new(move |_| flaw.get().filter(|_| edited.get() || checks.submitted.get()));
    let note = translated(move |locale| match flaw.get() {
        Some(error) => beside_field(&error, locale),
        None => hint.map(|hint| hint.get()).unwrap_or_default(),
    });
    let note_id = format!("{path}-note");
    let invalid = move || flaw.read().is_some().then_some("true");
    let attributes = view! { <{..} id=path aria-describedby=note_id.clone() aria-invalid=invalid /> };

    view! {
        <div class="field" on:input=move |_| edited.set(true)>
            <label for=path>{label}</label>
            {control.add_any_attr(attributes)}
            <p id=note_id class="note" class:flaw=move || flaw.read().is_some() aria-live="polite">{note}</p>
        </div>
    }
    .into_any()
}

fn beside_field(error: &FieldError, locale: Locale) -> String {
    let flaw = error.flaw.words(locale);
    match error.field.split(['[', ']']).nth(1).and_then(|index| index.parse::<usize>().ok()) {
        Some(index) => say!(locale, flaw.in_entry, number = index + 1, flaw),
        None => flaw,
    }
}
