//! Shows a user's role in each group.

use leptos::prelude::*;
use onbeat_model::{Grant, User};

use crate::language::{Localize, text, tr, translated};

pub fn rights(user: &User) -> AnyView {
    roles(user.admin, &user.grants)
}

pub fn roles(is_admin: bool, grants: &[Grant]) -> AnyView {
    if is_admin {
        return text!(role.admin).into_any();
    }
    if grants.is_empty() {
        return view! { <span class="muted">{text!(role.none)}</span> }.into_any();
    }
    let tag = |grant: Grant| {
        let Grant {
            group,
            role,
            scripts,
        } = grant;
        let role = translated(move |locale| match scripts {
            true => tr!(locale, role.scripting_editor),
            false => role.localize(locale),
        });
        view! { <li>{group} " " <span class="muted">{role}</span></li> }
    };
    view! { <ul class="name-list">{grants.iter().cloned().map(tag).collect_view()}</ul> }.into_any()
}
