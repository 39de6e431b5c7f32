//! The page that lists groups and their executors.

mod card;
mod connect;
mod executor;
mod labels;
mod rotation;
mod secrets;
mod snippet;
mod token;

use leptos::prelude::*;
use onbeat_model::Group;

use self::card::group_card;
pub use self::rotation::GroupTokenPage;
pub use self::secrets::SecretsPage;
pub use self::token::NewToken;
use self::token::TokenPanel;
use crate::api::groups::list_groups;
use crate::components::{CurrentUser, Empty, PageHeader, live, rows};
use crate::href;
use crate::language::text;

#[component]
pub fn GroupsPage() -> impl IntoView {
    let me = CurrentUser::get();
    view! {
        <PageHeader title=text!(groups.title)>
            <a class="button primary" href=href("/groups/new") hidden=move || !me.is_admin()>
                {text!(groups.new_group)}
            </a>
        </PageHeader>
        <TokenPanel />
        {live(list_groups, group_list)}
    }
}

fn group_list(groups: Memo<Vec<Group>>) -> AnyView {
    let me = CurrentUser::get();
    let built_in_last = move || {
        let mut groups = groups.get();
        groups.sort_by_key(|group| group.built_in);
        groups
    };
    view! {
        <Show when=move || me.is_admin() && groups.read().iter().all(|group| group.built_in)>
            <Empty
                title=text!(groups.none)
                advice=text!(groups.explanation)
                step=text!(groups.create_first)
                href="/groups/new"
            />
        </Show>
        <p class="notice" hidden=move || !groups.read().is_empty()>{text!(executors.no_role)}</p>
        {rows(built_in_last, |group| group.id, group_card)}
    }
    .into_any()
}
