//! The controls that set a role in each group, for a user or a sign-in rule.

use leptos::prelude::*;
use onbeat_model::{Grant, Group, Role};

use crate::components::{Select, keyword_options, with_blank};
use crate::language::text;

/// The card is hidden while `admin` is set, since an administrator has every role.
pub fn grant_card(
    groups: Vec<Group>,
    grants: RwSignal<Vec<Grant>>,
    admin: RwSignal<bool>,
) -> AnyView {
    view! {
        <section class="card fields" hidden=admin>
            <div>
                <h2>{text!(users.roles)}</h2>
                <p class="note">{text!(users.roles_hint)}</p>
            </div>
            {groups.into_iter().map(|group| grant_row(group.name, grants)).collect_view()}
        </section>
    }
    .into_any()
}

fn grant_row(group: String, grants: RwSignal<Vec<Grant>>) -> AnyView {
    let group = StoredValue::new(group);
    let grant = Memo::new(move |_| {
        grants
            .get()
            .into_iter()
            .find(|grant| grant.group == group.get_value())
    });
    let role = move || grant.get().map(|grant| grant.role);
    let scripts = move || grant.get().is_some_and(|grant| grant.scripts);
    let set_grant = move |role: Option<Role>, scripts: bool| {
        let group = group.get_value();
        let mut grants = grants.write();
        grants.retain(|grant| grant.group != group);
        grants.extend(role.map(|role| Grant {
            group,
            role,
            scripts: scripts && role == Role::Editor,
        }));
    };
    let options = with_blank(text!(role.none), keyword_options(Role::ALL));
    view! {
        <div class="grant" role="group" aria-label=group.get_value()>
            <span class="name">{group.get_value()}</span>
            <Select
                options
                value=Signal::derive(move || role().map(|role| role.to_string()).unwrap_or_default())
                on_pick=move |picked: String| set_grant(picked.parse().ok(), scripts())
                attr:aria-label=text!(users.role)
            />
            <label class="tick">
                <input
                    type="checkbox"
                    disabled=move || role() != Some(Role::Editor)
                    prop:checked=scripts
                    on:change=move |event| set_grant(role(), event_target_checked(&event))
                />
                <span>{text!(users.scripts)}</span>
            </label>
        </div>
    }
    .into_any()
}
