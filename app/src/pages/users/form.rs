//! The form that adds and edits a user.

use leptos::prelude::*;
use onbeat_model::{Group, User, UserDraft, UserId};
use serde::de::IgnoredAny;

use super::directory::directory_card;
use super::grants::grant_card;
use crate::api::Secret;
use crate::api::groups::list_groups;
use crate::api::users::{create_user, get_user, update_user};
use crate::components::{
    Checkbox, CheckedForm, PageHeader, PasswordField, TextField, for_admins, loaded, with_id,
};
use crate::language::text;
use crate::pages::account::token_list;

#[component]
pub fn NewUserPage() -> impl IntoView {
    let form = for_admins(|| loaded(list_groups, |groups| user_form(None, groups)));
    view! { <PageHeader title=text!(users.new_user) /> {form} }
}

#[component]
pub fn EditUserPage() -> impl IntoView {
    with_id(|id: UserId| {
        let content = for_admins(move || {
            let fetch = move || async move { Ok((get_user(id).await?, list_groups().await?)) };
            loaded(fetch, move |(user, groups)| {
                (user_form(Some(user), groups), token_list(Some(id))).into_any()
            })
        });
        view! { <PageHeader title=text!(users.edit) /> {content} }.into_any()
    })
}

fn user_form(user: Option<User>, groups: Vec<Group>) -> AnyView {
    let (id, if_revision) = user.as_ref().map(|user| (user.id, user.revision)).unzip();
    let UserDraft {
        name,
        password: _,
        revoke_tokens: _,
        enabled,
        admin,
        grants,
        if_revision: _,
        id: _,
        revision: _,
        directory: _,
        second_factor: _,
    } = user.as_ref().map(UserDraft::from).unwrap_or_default();
    let name = RwSignal::new(name);
    let password = RwSignal::new(String::new());
    let revoke_tokens = RwSignal::new(true);
    let resets_password = move || id.is_some() && !password.read().is_empty();
    let admin = RwSignal::new(admin);
    let enabled = RwSignal::new(enabled.unwrap_or(true));
    let grants = RwSignal::new(grants);
    let draft = Signal::derive(move || UserDraft {
        name: name.get(),
        password: password.get(),
        revoke_tokens: resets_password() && revoke_tokens.get(),
        enabled: Some(enabled.get()),
        admin: admin.get(),
        grants: grants.get(),
        if_revision,
        id: IgnoredAny,
        revision: IgnoredAny,
        directory: IgnoredAny,
        second_factor: IgnoredAny,
    });

    let save = Action::new(move |()| {
        let draft = Secret(draft.get_untracked());
        async move {
            match id {
                Some(id) => update_user(id, draft).await.map(drop),
                None => create_user(draft).await.map(drop),
            }
        }
    });
    let errors = Signal::derive(move || {
        draft
            .read()
            .validate(id.is_none())
            .err()
            .unwrap_or_default()
    });
    let (verb, label, hint) = match id {
        Some(_) => (
            text!(action.save),
            text!(account.new_password),
            text!(users.reset_hint),
        ),
        None => (
            text!(users.create),
            text!(sign_in.password),
            text!(account.password_hint),
        ),
    };

    if let Some(user) = user
        && let Some(directory) = user.directory.clone()
    {
        return view! {
            <CheckedForm errors save verb back="/users">
                {directory_card(&user, directory)}
                <section class="card fields">
                    <Checkbox id="enabled" label=text!(users.enabled) hint=text!(users.enabled_hint) value=enabled />
                </section>
            </CheckedForm>
        }
        .into_any();
    }
    view! {
        <CheckedForm errors save verb back="/users">
            <section class="card fields">
                <div class="pair">
                    <TextField path="name" label=text!(sign_in.name) value=name />
                    <PasswordField path="password" label hint value=password />
                </div>
                <Show when=resets_password>
                    <Checkbox id="revoke_tokens" label=text!(users.revoke_tokens) hint=text!(account.revoke_hint) value=revoke_tokens />
                </Show>
                <Checkbox id="enabled" label=text!(users.enabled) hint=text!(users.enabled_hint) value=enabled />
                <Checkbox id="admin" label=text!(role.admin) hint=text!(users.admin_hint) value=admin />
            </section>
            {grant_card(groups, grants, admin)}
        </CheckedForm>
    }
    .into_any()
}
