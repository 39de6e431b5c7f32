//! The form that creates and edits a group.

use std::collections::{BTreeMap, BTreeSet};

use leptos::prelude::*;
use onbeat_model::{AddressDraft, Group, GroupDraft, GroupId, list_entries, name_key};
use serde::de::IgnoredAny;

use super::NewToken;
use crate::api::Secret;
use crate::api::groups::{create_group, get_group, update_group};
use crate::components::{
    Checkbox, CheckedForm, PageHeader, TextField, for_admins, loaded, with_id,
};
use crate::language::{text, tr, translated};
use crate::number::parse_number;

#[component]
pub fn NewGroupPage() -> impl IntoView {
    view! { <PageHeader title=text!(groups.new_group) /> {for_admins(|| group_form(None))} }
}

#[component]
pub fn EditGroupPage() -> impl IntoView {
    with_id(|id: GroupId| {
        let form =
            for_admins(move || loaded(move || get_group(id), |group| group_form(Some(group))));
        view! { <PageHeader title=text!(group.edit) /> {form} }.into_any()
    })
}

fn group_form(group: Option<Group>) -> AnyView {
    let id = group.as_ref().map(|group| group.id);
    let built_in = group.as_ref().is_some_and(|group| group.built_in);
    let GroupDraft {
        name,
        title,
        addresses: _,
        scripts,
        tokenless,
        max_concurrent,
        copy_logs,
        if_revision: _,
        id: _,
        built_in: _,
        old_token_until: _,
        executors: _,
        revision: _,
    } = group.as_ref().map(GroupDraft::from).unwrap_or_default();
    let if_revision = group.as_ref().map(|group| group.revision);
    let listed: Vec<_> = group
        .iter()
        .flat_map(|group| &group.addresses)
        .map(|address| address.as_str())
        .collect();
    let old_name = name.clone();
    let name = RwSignal::new(name);
    let title = RwSignal::new(title);
    let addresses = RwSignal::new(listed.join("\n"));
    let tokens = RwSignal::new(BTreeMap::new());
    let scripts = RwSignal::new(scripts);
    let tokenless = RwSignal::new(tokenless);
    let copy_logs = RwSignal::new(copy_logs);
    let limit = RwSignal::new(
        max_concurrent
            .map(|max| max.to_string())
            .unwrap_or_default(),
    );
    let with_token = move |address: &str| AddressDraft::WithToken {
        address: address.to_owned(),
        token: tokens.read().get(address).cloned(),
    };
    let draft = Signal::derive(move || GroupDraft {
        name: name.get(),
        title: title.get(),
        addresses: list_entries(&addresses.read()).map(with_token).collect(),
        scripts: scripts.get(),
        tokenless: tokenless.get(),
        copy_logs: copy_logs.get(),
        max_concurrent: read_limit(&limit.read()),
        if_revision,
        id: IgnoredAny,
        built_in: IgnoredAny,
        old_token_until: IgnoredAny,
        executors: IgnoredAny,
        revision: IgnoredAny,
    });

    let old_key = name_key(&old_name);
    let is_renamed = move || id.is_some() && name_key(&name.read()) != old_key;
    let rename_warning =
        translated(move |locale| tr!(locale, group.rename_warning, name = &old_name));
    let new_token = NewToken::get();
    let save = Action::new(move |()| {
        let draft = Secret(draft.get_untracked());
        async move {
            match id {
                Some(id) => update_group(id, draft).await.map(drop),
                None => create_group(draft)
                    .await
                    .map(|issued| new_token.show(issued)),
            }
        }
    });
    let errors = Signal::derive(move || draft.read().validate().err().unwrap_or_default());
    let verb = if id.is_some() {
        text!(action.save)
    } else {
        text!(group.create)
    };

    view! {
        <CheckedForm errors save verb back="/groups">
            <p class="notice" hidden=!built_in>{text!(executors.local)}</p>
            <section class="card fields">
                <div class="pair">
                    <TextField
                        path="name"
                        label=text!(job.name)
                        value=name
                        hint=text!(group.name_hint)
                        attr:hidden=built_in
                    />
                    <TextField
                        path="title"
                        label=text!(group.title)
                        value=title
                        hint=text!(group.title_hint)
                    />
                </div>
                <Show when=is_renamed><p class="notice warning" role="alert">{rename_warning}</p></Show>
                <TextField
                    path="max_concurrent"
                    label=text!(group.limit)
                    value=limit
                    hint=text!(group.limit_hint)
                />
            </section>
            <section class="card fields" hidden=built_in>
                <TextField
                    path="addresses"
                    label=text!(group.addresses)
                    value=addresses
                    hint=text!(group.addresses_hint)
                    example="http://10.0.0.5:9999/"
                    code=true
                    multiline=true
                />
                <AddressTokens addresses tokens />
                <Checkbox id="copy_logs" label=text!(group.copy_logs) hint=text!(group.copy_logs_hint) value=copy_logs />
                <Checkbox id="scripts" label=text!(group.scripts) hint=text!(group.scripts_hint) value=scripts />
                <Checkbox
                    id="tokenless"
                    label=text!(group.tokenless)
                    hint=text!(group.tokenless_hint)
                    value=tokenless
                />
            </section>
        </CheckedForm>
    }
    .into_any()
}

#[component]
fn AddressTokens(
    addresses: RwSignal<String>,
    tokens: RwSignal<BTreeMap<String, String>>,
) -> impl IntoView {
    let listed = move || {
        list_entries(&addresses.read())
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
    };
    let row = move |address: String| {
        let label = address.clone();
        let typed = tokens.read_untracked().get(&address).cloned();
        view! {
            <label class="address-token">
                <span class="code">{label}</span>
                <input
                    type="password"
                    autocomplete="new-password"
                    prop:value=typed.unwrap_or_default()
                    on:input=move |event| _ = tokens.write().insert(address.clone(), event_target_value(&event))
                />
            </label>
        }
    };
    view! {
        <fieldset class="field" hidden=move || listed().is_empty()>
            <legend>{text!(group.tokens)}</legend>
            <For each=listed key=String::clone children=row />
            <p class="note">{text!(group.tokens_hint)}</p>
        </fieldset>
    }
}

/// Text that is not a number reads as 0, so that validation refuses it and names the valid range.
fn read_limit(text: &str) -> Option<u32> {
    (!text.trim().is_empty()).then(|| parse_number(text).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_that_cannot_be_read_is_never_taken_for_no_limit() {
        assert_eq!(
            [" ", " 12 ", "１２", "-1", "many"].map(read_limit),
            [None, Some(12), Some(12), Some(0), Some(0)]
        );
    }
}
