//! The audit log's page, with its filters.

mod labels;
mod row;

use leptos::prelude::*;
use onbeat_model::{Action, AuditEvent, AuditFilter, JobId, Page};

use self::row::event_row;
use crate::api::users::search_audit;
use crate::clock::Clock;
use crate::components::{
    Empty, PageHeader, Pager, Query, SearchField, Select, keyword_options, live, rows, with_blank,
};
use crate::language::{Text, text, tr, translated};

const PAGE_SIZE: u32 = 50;

#[component]
pub fn AuditPage() -> impl IntoView {
    let query = Query::of_page();
    let zone = Clock::get().zone;
    let fetch = move || {
        let zone = Some(zone.get().name().to_owned());
        let filter = filter(query);
        let is_whole = filter == AuditFilter::default();
        let events = search_audit(AuditFilter {
            zone,
            limit: Some(PAGE_SIZE),
            ..filter
        });
        async move { Ok((events.await?, is_whole)) }
    };

    let job = move || query.get::<JobId>("job");
    view! {
        <PageHeader title=text!(nav.audit) />
        <div class="filters" role="search">
            <SearchField query label=text!(audit.search) />
            <ActionFilter query />
            {date_filter(query, "from", text!(audit.from))}
            {date_filter(query, "to", text!(audit.to))}
            <button hidden=move || job().is_none() on:click=move |_| query.set("job", String::new())>
                {translated(move |locale| tr!(locale, audit.only_job, id = job().map_or(0, |job| job.0)))}
            </button>
        </div>
        {live(fetch, move |reply| event_list(reply, query))}
    }
}

fn filter(query: Query) -> AuditFilter {
    AuditFilter {
        search: query.get("search"),
        action: query.get("action"),
        job: query.get("job"),
        from: query.get("from"),
        to: query.get("to"),
        cursor: query.cursor(),
        ..AuditFilter::default()
    }
}

#[component]
fn ActionFilter(query: Query) -> impl IntoView {
    let options = with_blank(text!(audit.all_actions), keyword_options(Action::ALL));
    let value = Signal::derive(move || {
        query
            .get::<Action>("action")
            .map(|action| action.to_string())
            .unwrap_or_default()
    });
    let on_pick = move |action| query.set("action", action);
    view! { <Select options value on_pick attr:aria-label=text!(audit.action) /> }
}

fn date_filter(query: Query, key: &'static str, label: Text) -> AnyView {
    let input = NodeRef::<leptos::html::Input>::new();
    // Setting the value, even to what it is, would wipe the parts of a date that is still being
    // typed.
    Effect::new(move || {
        let day = query.get::<String>(key).unwrap_or_default();
        input
            .get()
            .filter(|input| input.value() != day)
            .inspect(|input| input.set_value(&day));
    });
    view! {
        <label class="day-filter">
            <span>{label}</span>
            <input type="date" node_ref=input on:change=move |event| query.set(key, event_target_value(&event)) />
        </label>
    }
    .into_any()
}

/// `reply` also says whether its events were asked for without a filter. The URL may have moved on since.
fn event_list(reply: Memo<(Page<AuditEvent>, bool)>, query: Query) -> AnyView {
    let none = Memo::new(move |_| reply.read().0.items.is_empty());
    let empty = move || {
        let (title, advice, step, href) = match none.get().then(|| reply.read().1)? {
            true => (
                text!(audit.none),
                text!(audit.explanation),
                text!(jobs.show),
                "/jobs",
            ),
            false => (
                text!(audit.no_match),
                text!(page.widen),
                text!(page.clear_filters),
                "/audit",
            ),
        };
        Some(view! { <Empty title advice step href /> })
    };
    view! {
        {empty}
        <div class="card" hidden=none>
            <table class="audit">
                <thead>
                    <tr>
                        <th>{text!(audit.action)}</th>
                        <th>{text!(audit.who)}</th>
                        <th>{text!(audit.when)}</th>
                        <th>{text!(audit.changes)}</th>
                    </tr>
                </thead>
                <tbody>{rows(move || reply.read().0.items.clone(), |event| event.id, event_row)}</tbody>
            </table>
        </div>
        <Pager query next=Signal::derive(move || Some(reply.read().0.next?.to_string())) />
    }
    .into_any()
}
