//! The form that creates a hold.

use leptos::prelude::*;
use onbeat_model::HoldDraft;

use super::catch_up_options;
use super::tag_field::TagField;
use crate::api::holds::create_hold;
use crate::clock::Clock;
use crate::components::{
    CheckedForm, Coverage, CoverageChoices, PageHeader, Query, SelectField, TextField, loaded,
    with_query,
};
use crate::language::{text, tr, translated};

#[component]
pub fn NewHoldPage() -> impl IntoView {
    with_query(hold_page)
}

fn hold_page(query: Query) -> AnyView {
    let form = loaded(
        move || CoverageChoices::fetch(query),
        move |choices| hold_form(choices, query.get("tag").unwrap_or_default()),
    );
    view! { <PageHeader title=text!(holds.create) /> {form} }.into_any()
}

fn hold_form(choices: CoverageChoices, tag: String) -> AnyView {
    let Clock { now, zone } = Clock::get();
    let coverage = Coverage::new(choices);
    let typed_tag = RwSignal::new(tag);
    // The field is hidden while one job is covered.
    let tag = Memo::new(move |_| {
        Some(typed_tag.get()).filter(|tag| !tag.trim().is_empty() && coverage.job().is_none())
    });
    let reason = RwSignal::new(String::new());
    let from = RwSignal::new(String::new());
    let until = RwSignal::new(String::new());
    let catch_up = RwSignal::new(String::new());
    let draft = move || HoldDraft {
        job: coverage.job(),
        group: coverage.group(),
        tag: tag.get(),
        reason: reason.get(),
        from: Some(from.get()),
        until: Some(until.get()),
        zone: Some(zone.get().name().to_owned()),
        catch_up: catch_up.read().parse().ok(),
    };
    let errors = Signal::derive(move || {
        let errors = draft()
            .validate(now.get_untracked())
            .err()
            .unwrap_or_default();
        coverage.error().into_iter().chain(errors).collect()
    });
    let save = Action::new(move |()| {
        let draft = untrack(draft);
        async move { create_hold(draft).await.map(drop) }
    });
    let from_hint = translated(move |locale| tr!(locale, silences.from_hint, zone = zone.get()));

    view! {
        <CheckedForm errors save verb=text!(holds.verb) back="/holds">
            <section class="card fields">
                {coverage.field(text!(holds.covers_hint))}
                <Show when=move || coverage.job().is_none()>
                    <TagField typed=typed_tag tag coverage />
                </Show>
                <TextField path="reason" label=text!(holds.reason) value=reason hint=text!(holds.reason_hint) />
                <div class="pair">
                    <TextField path="from" label=text!(calendars.from) value=from hint=from_hint />
                    <TextField path="until" label=text!(calendars.until) value=until hint=text!(holds.until_hint) />
                </div>
                <SelectField
                    path="catch_up"
                    label=text!(holds.catch_up)
                    value=catch_up
                    options=catch_up_options()
                    hint=text!(holds.catch_up_hint)
                />
            </section>
        </CheckedForm>
    }
    .into_any()
}
