//! Shows an administrator what the sign-in rules give a person, or the members of some groups.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use onbeat_model::{RolePreview, RolePreviewRequest};

use super::directory::group_list;
use crate::api::users::preview_roles;
use crate::components::{ErrorNotice, TextField, UntilHydrated, roles, show_errors_immediately};
use crate::language::{text, translated};

pub fn role_preview() -> AnyView {
    let person = RwSignal::new(String::new());
    let groups = RwSignal::new(String::new());
    let preview = Action::new(|request: &RolePreviewRequest| preview_roles(request.clone()));
    let request = move || RolePreviewRequest {
        person: person.get(),
        directory_groups: groups
            .read()
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(str::to_owned)
            .collect(),
    };
    let errors = Memo::new(move |_| match request() {
        request if request == RolePreviewRequest::default() => Vec::new(),
        request => request.validate().err().unwrap_or_default(),
    });
    show_errors_immediately(errors);
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        preview.dispatch(untrack(request));
    };
    let outcome = move || preview.value().get();

    view! {
        <form class="card fields role-preview" aria-labelledby="role-preview" on:submit=submit>
            <h2 id="role-preview">{text!(company.preview)}</h2>
            <UntilHydrated>
                <div class="pair">
                    <TextField path="person" label=text!(sign_in.name) hint=text!(company.person_hint) value=person />
                    <TextField
                        path="directory_groups"
                        label=text!(company.directory_groups)
                        hint=text!(company.groups_hint)
                        value=groups
                        multiline=true
                        code=true
                    />
                </div>
                <div class="actions">
                    <button aria-busy=move || preview.pending().get().to_string()>{text!(company.show)}</button>
                </div>
            </UntilHydrated>
            <ErrorNotice error=Signal::derive(move || outcome()?.err()) />
            <div class="stacked" role="status">{move || outcome()?.ok().map(answer)}</div>
        </form>
    }
    .into_any()
}

fn answer(preview: RolePreview) -> AnyView {
    let RolePreview {
        directory_groups,
        matched,
        admin,
        grants,
        refusal,
    } = preview;
    let unmatched = directory_groups
        .into_iter()
        .filter(|group| !matched.contains(group))
        .collect();
    let refusal = refusal.map(|failure| {
        let message = translated(move |locale| failure.describe(locale.into()));
        view! { <p class="notice warning">{text!(company.refused)} " " {message}</p> }
    });
    view! {
        {refusal}
        <dl class="facts">
            <div class="wide"><dt>{text!(users.rights)}</dt><dd>{roles(admin, &grants)}</dd></div>
            <div class="wide"><dt>{text!(company.matched)}</dt><dd>{group_list(matched)}</dd></div>
            <div class="wide"><dt>{text!(company.unmatched)}</dt><dd>{group_list(unmatched)}</dd></div>
        </dl>
    }
    .into_any()
}
