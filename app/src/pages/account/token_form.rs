use std::collections::BTreeSet;

use leptos::prelude::*;
use onbeat_model::{Group, Scope, SpanDraft, TokenDraft};

use super::{AccountNews, News};
use crate::api::groups::list_groups;
use crate::api::users::create_token;
use crate::components::{CheckedForm, PageHeader, SelectField, TextField, keyword_options, loaded};
use crate::language::text;

#[component]
pub fn NewApiTokenPage() -> impl IntoView {
    view! { <PageHeader title=text!(api_token.new_token) /> {loaded(list_groups, token_form)} }
}

fn token_form(groups: Vec<Group>) -> AnyView {
    let (name, lifetime) = (RwSignal::new(String::new()), RwSignal::new("90d".to_owned()));
    let (scope, chosen) = (RwSignal::new(Scope::default().to_string()), RwSignal::new(BTreeSet::new()));
    let draft = Signal::derive(move || TokenDraft {
        name: name.get(),
        scope: scope.read().parse().unwrap_or_default(),
        groups: chosen.get().into_iter().collect(),
        expires_in: Some(SpanDraft::Text(lifetime.get())),
    });
    let news = AccountNews::get();
    let save = Action::new(move |()| {
        let create = create_token(draft.get_untracked());
        async move { create.await.map(|issued| news.0.set(Some(News::Issued(issued)))) }
    });
    let flaws = Signal::derive(move || draft.read().validate().err().unwrap_or_default());
    let group_box = move |Group { name, .. }| {
        let label = name.clone();
        let pick = move |event| match event_target_checked(&event) {
            true => _ = chosen.write().insert(name.clone()),
            false => _ = chosen.write().remove(&name),
        };
        view! { <label class="tick"><input type="checkbox" on:change=pick /> <span>{label}</span></label> }
    };

    view! {
        <CheckedForm flaws save verb=text!(api_token.create) back="/account">
            <section class="card fields">
                <TextField path="name" label=text!(job.name) hint=text!(api_token.name_hint) value=name />
                <div class="pair">
                    <SelectField
                        path="scope"
                        label=text!(api_token.scope)
                        hint=text!(api_token.scope_hint)
                        options=keyword_options(Scope::ALL)
                        value=scope
                    />
                    <TextField
                        path="expires_in"
                        label=text!(api_token.lifetime)
                        hint=text!(api_token.lifetime_hint)
                        value=lifetime
                    />
                </div>
                <fieldset class="field">
                    <legend>{text!(nav.groups)}</legend>
                    <div class="ticks">{groups.into_iter().map(group_box).collect_view()}</div>
                    <p class="note">{text!(api_token.groups_hint)}</p>
                </fieldset>
            </section>
        </CheckedForm>
    }
    .into_any()
}
