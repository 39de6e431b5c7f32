//! The list of runs.

mod bulk;
mod chosen_job;
mod filters;
mod job_filter;
mod purge;
mod search;

use leptos::prelude::*;
use onbeat_model::{Page, Run, RunFilter, Zone};

use self::bulk::BulkBar;
use self::chosen_job::chosen_job;
use self::filters::Filters;
use self::purge::Purge;
use self::search::{SearchForm, search_results};
use crate::api::runs::list_runs;
use crate::clock::Clock;
use crate::components::{Empty, PageHeader, Pager, Query, Selection, live, selectable_run_table};
use crate::language::text;

const PAGE_SIZE: u32 = 50;

#[component]
pub fn RunsPage() -> impl IntoView {
    let query = Query::of_page();
    let zone = Clock::get().zone;
    let job = chosen_job(query);
    let searched = Memo::new(move |_| {
        let search = Some(query.get::<String>("search")?).filter(|text| !text.trim().is_empty());
        search.is_some().then(|| RunFilter {
            search,
            ..filter(query, zone.get())
        })
    });
    // The reply says whether it was narrowed, since the URL may have moved on by the time it is shown.
    let fetch = move || {
        let is_searching = searched.read().is_some();
        let filter = filter(query, zone.get());
        let narrowing = RunFilter {
            job: None,
            by: None,
            zone: None,
            limit: None,
            ..filter.clone()
        };
        async move {
            if is_searching {
                return Ok(None);
            }
            Ok(Some((
                list_runs(filter).await?,
                narrowing != RunFilter::default(),
            )))
        }
    };
    let list = move |reply: Memo<Option<(Page<Run>, bool)>>| {
        let is_shown = Memo::new(move |_| reply.read().is_some() && searched.read().is_none());
        let shown = move || {
            let first = is_shown.get().then(|| reply.get_untracked()).flatten()?;
            let latest = Memo::new(move |_| reply.get().unwrap_or_else(|| first.clone()));
            Some(untrack(|| run_list(latest, query)))
        };
        shown.into_any()
    };
    let again = Trigger::new();
    let results = move || {
        again.track();
        searched
            .get()
            .map(|filter| untrack(|| search_results(filter)))
    };
    view! {
        <PageHeader title=text!(runs.title)><Purge job /></PageHeader>
        <SearchForm query again />
        <Filters query job />
        {results}
        {live(fetch, list)}
    }
}

fn filter(query: Query, zone: Zone) -> RunFilter {
    RunFilter {
        group: query.get("group"),
        job: query.get("job"),
        job_name: query.get("job_name"),
        tag: query.get("tag"),
        search: None,
        within: None,
        by: query.get("by"),
        state: query.get("state"),
        chain: query.get("chain"),
        from: query.get("from"),
        to: query.get("to"),
        zone: Some(zone.name().to_owned()),
        limit: Some(PAGE_SIZE),
        cursor: query.cursor(),
    }
}

fn run_list(reply: Memo<(Page<Run>, bool)>, query: Query) -> AnyView {
    let items = Memo::new(move |_| reply.read().0.items.clone());
    let selection = Selection::among(items, query);
    let none = Memo::new(move |_| reply.read().0.items.is_empty());
    let empty = move || {
        let is_narrowed = none.get().then(|| reply.read().1)?;
        let (title, advice, step, href) = if is_narrowed {
            (
                text!(runs.no_match),
                text!(page.widen),
                text!(page.clear_filters),
                "/runs",
            )
        } else {
            (
                text!(runs.none),
                text!(runs.explanation),
                text!(jobs.show),
                "/jobs",
            )
        };
        Some(view! { <Empty title advice step href /> })
    };

    view! {
        <BulkBar selection />
        {empty}
        <div class="card" hidden=none>{selectable_run_table(items.into(), selection)}</div>
        <Pager query next=Signal::derive(move || Some(reply.read().0.next?.to_string())) />
    }
    .into_any()
}
