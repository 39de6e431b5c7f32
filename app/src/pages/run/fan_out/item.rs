//! The page of one item: its parameters, result, log and attempts.

use leptos::prelude::*;
use onbeat_model::{Item, RunId};

use super::item_badge;
use crate::api::items::get_item;
use crate::components::{
    Extent, NotFoundPage, PageHeader, Timing, live, verbatim, with_id, with_query,
};
use crate::href;
use crate::language::{item_outcome, text, tr, translated};
use crate::pages::run::attempt_list::AttemptList;
use crate::pages::run::attempts::Attempts;
use crate::pages::run::log::LogSection;

/// The key is in the query, because a path cannot hold every key.
#[component]
pub fn ItemPage() -> impl IntoView {
    with_id(|run: RunId| {
        let page = with_query(move |query| match query.get("key") {
            Some(key) => item_page(run, StoredValue::new(key)),
            None => NotFoundPage().into_any(),
        });
        page.into_any()
    })
}

fn item_page(id: RunId, key: StoredValue<String>) -> AnyView {
    view! {
        <PageHeader title=translated(move |locale| tr!(locale, items.item_title, id))>
            <a class="button" href=href(format!("/runs/{id}"))>{text!(items.whole_run)}</a>
        </PageHeader>
        {live(move || get_item(id, key.get_value()), move |item| item_details(id, item))}
    }
    .into_any()
}

fn item_details(run: RunId, item: Memo<Item>) -> AnyView {
    let attempts = AttemptList::of_item(run, item);
    let extent = Extent::of(move || attempts.all.read().iter().map(Timing::of_attempt).collect());
    view! {
        <section class="card">
            <header class="card-header">
                <h2 class="code">{item.read_untracked().key.clone()}</h2>
                <span role="status">{item_badge(Signal::derive(move || item.read().state))}</span>
            </header>
            <dl class="facts">
                {verbatim(text!(job.params), Signal::derive(move || item.read().params.clone()))}
                {verbatim(text!(run.result), translated(move |locale| item_outcome(&item.read(), locale)))}
            </dl>
        </section>
        <LogSection attempts />
        <Attempts attempts extent />
    }
    .into_any()
}
