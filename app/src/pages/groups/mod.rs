mod card;
mod token;

use leptos::prelude::*;
use onbeat_model::Group;

use self::card::group_card;
pub use self::token::NewToken;
use self::token::TokenPanel;
use crate::api::groups::list_groups;
use crate::components::{Empty, PageHeader, live, rows};
use crate::language::text;

#[component]
pub fn GroupsPage() -> impl IntoView {
    view! {
        <PageHeader title=text!(groups.title)>
            <a class="button primary" href="/groups/new">{text!(groups.new_group)}</a>
        </PageHeader>
        <TokenPanel />
        {live(list_groups, group_list)}
    }
}

fn group_list(all: Memo<Vec<Group>>) -> AnyView {
    // The built-in group has neither executors nor a token to look after.
    let groups =
        Memo::new(move |_| all.get().into_iter().filter(|group| !group.built_in).collect::<Vec<_>>());
    view! {
        <Show when=move || groups.read().is_empty()>
            <Empty
                title=text!(groups.none)
                advice=text!(groups.explanation)
                step=text!(groups.create_first)
                href="/groups/new"
            />
        </Show>
        {rows(move || groups.get(), |group| group.id, group_card)}
    }
    .into_any()
}
