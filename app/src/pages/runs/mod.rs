//! The list of runs.

mod bulk;
mod chosen_job;
mod filters;
mod job_filter;
mod purge;

use leptos::prelude::*;
use onbeat_model::{Page, Run, RunFilter, Zone};

use self::bulk::BulkBar;
use self::chosen_job::chosen_job;
use self::filters::Filters;
use self::purge::Purge;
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
    // The reply says whether it was narrowed, since the URL may have moved on by the time it is shown.
    let fetch = move || {
        let filter = filter(query, zone.get());
        let narrowing = RunFilter {
            job: None,
            by: None,
            zone: None,
            limit: None,
            ..filter.clone()
        };
        async move { Ok((list_runs(filter).await?, narrowing != RunFilter::default())) }
    };
    view! {
        <PageHeader title=text!(runs.title)><Purge job /></PageHeader>
        <Filters query job />
        {live(fetch, move |reply| run_list(reply, query))}
    }
}

fn filter(query: Query, zone: Zone) -> RunFilter {
    RunFilter {
        group: query.get("group"),
        job: query.get("job"),
        job_name: query.get("job_name"),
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
