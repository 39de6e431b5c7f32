//! One page of a fan-out's items, the failed ones first.

use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::{Item, ItemFilter, ItemState, Page, Run, RunId};

use super::item_badge;
use crate::api::items::list_items;
use crate::components::{
    Elapsed, ErrorNotice, Pager, Query, SearchField, href_with, keyword_options, poll, rows,
    select_filter,
};
use crate::language::{attempt_outcome, item_outcome, text, tr, translated};

const PAGE_SIZE: u32 = 20;
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub fn item_list(run: Memo<Run>, query: Query) -> AnyView {
    let id = run.read_untracked().id;
    let is_open = Memo::new(move |_| run.read().state.is_open());
    let page = RwSignal::new(None::<Page<Item>>);
    let error = RwSignal::new(None);
    let fetch = move || {
        // The items of a run that has ended stay as they are, so they are fetched once more and then left.
        let may_change = is_open.get();
        let filter = ItemFilter {
            state: query.get("state"),
            key: query.get("search"),
            limit: Some(PAGE_SIZE),
            cursor: query.cursor(),
        };
        async move { (list_items(id, filter).await, may_change) }
    };
    poll(fetch, move |(reply, may_change)| {
        let may_pass = reply.as_ref().is_err_and(|error| error.may_pass());
        error.set(reply.as_ref().err().filter(|_| !may_pass).cloned());
        if !may_pass {
            page.set(reply.ok());
        }
        (may_change || may_pass).then_some(POLL_INTERVAL)
    });
    let items = move || page.get().map(|page| page.items).unwrap_or_default();
    let count = move || page.read().as_ref().map(|page| page.items.len());
    view! {
        <section class="card" aria-labelledby="items">
            <header class="card-header">
                <h2 id="items">{text!(items.title)}</h2>
                <div class="actions attempt-filters" role="search">
                    {select_filter(query, "state", text!(items.state), text!(runs.all_states), keyword_options(ItemState::ALL))}
                    <SearchField query label=text!(items.search) />
                </div>
            </header>
            <ErrorNotice error />
            <table class="items" hidden=move || count().unwrap_or(0) == 0>
                <thead>
                    <tr>
                        <th>{text!(timers.key)}</th>
                        <th>{text!(run.state)}</th>
                        <th>{text!(run.attempt)}</th>
                        <th>{text!(run.took)}</th>
                        <th>{text!(run.result)}</th>
                    </tr>
                </thead>
                <tbody>{rows(items, |item| item.key.clone(), move |item| item_row(id, item))}</tbody>
            </table>
            <p class="card-note" hidden=move || count() != Some(0)>{text!(items.none)}</p>
            <Pager query next=Signal::derive(move || Some(page.read().as_ref()?.next?.to_string())) />
        </section>
    }
    .into_any()
}

fn item_row(run: RunId, item: Memo<Item>) -> AnyView {
    let Item { key, params, .. } = item.get_untracked();
    let page = href_with(format!("/runs/{run}/item"), &[("key", key.clone())]);
    let params = (params != key).then_some(params);
    let last = Memo::new(move |_| item.read().attempts.last().cloned());
    let attempt = translated(move |locale| match last.get() {
        Some(attempt) => tr!(locale, run.attempt_number, number = attempt.number),
        None => "–".to_owned(),
    });
    let executor = move || Some(last.get()?.executor?.to_string());
    let took = move || {
        let (from, until) = last
            .get()
            .map(|attempt| (attempt.started_at, attempt.ended_at))
            .unwrap_or_default();
        view! { <Elapsed from until /> }
    };
    let result = translated(
        move |locale| match (item_outcome(&item.read(), locale), last.get()) {
            (outcome, Some(attempt)) if outcome.is_empty() => attempt_outcome(&attempt, locale),
            (outcome, _) => outcome,
        },
    );
    view! {
        <tr>
            <td class="lead">
                <a class="name code" href=page>{key}</a>
                <span class="detail code excerpt">{params}</span>
            </td>
            <td>{item_badge(Signal::derive(move || item.read().state))}</td>
            <td>{attempt} <span class="detail code">{executor}</span></td>
            <td data-label=text!(run.took)>{took}</td>
            <td class="wide"><span class="excerpt">{result}</span></td>
        </tr>
    }
    .into_any()
}
