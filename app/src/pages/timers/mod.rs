//! A job's timers: finding, setting, moving and cancelling them.

mod changes;
mod forms;
mod table;

use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::{
    Edge, Job, JobId, Right, TimerFilter, TimerPage, TimerState, Zone, parse_instant,
};

use self::changes::Changes;
use self::table::timer_table;
use crate::api::jobs::get_job;
use crate::api::timers::{find_timers, get_timer_summary};
use crate::components::{
    CurrentUser, ExactTime, PageHeader, Pager, Query, SearchField, due_timers, keyword_options,
    live, pending_count, polled, select_filter, with_id,
};
use crate::href;
use crate::language::text;

const PAGE_SIZE: u32 = 50;
const SUMMARY_POLL_INTERVAL: Duration = Duration::from_secs(5);
const JOB_POLL_INTERVAL: Duration = Duration::from_secs(10);
const ENDED_STATES: &[TimerState] = &[
    TimerState::Fired,
    TimerState::Cancelled,
    TimerState::Expired,
];

#[component]
pub fn TimersPage() -> impl IntoView {
    with_id(timers_page)
}

fn timers_page(id: JobId) -> AnyView {
    let query = Query::of_page();
    let me = CurrentUser::get();
    let job: Memo<Option<Job>> = polled(JOB_POLL_INTERVAL, move || get_job(id));
    let summary = polled(SUMMARY_POLL_INTERVAL, move || get_timer_summary(id));
    let may_operate = Memo::new(move |_| {
        job.read()
            .as_ref()
            .is_some_and(|job| me.may(Right::Operate, &job.spec.group))
    });
    let is_running = move || job.read().as_ref().is_none_or(|job| job.spec.enabled);
    let path = move || job.read().as_ref().map(|job| job.spec.path());
    let changes = Changes::of(id);
    let list = move |page: Memo<TimerPage>| {
        let is_empty = move || page.read().items.is_empty();
        view! {
            <div class="card">
                <p class="card-note" hidden=move || !is_empty()>{text!(timers.none)}</p>
                <div hidden=is_empty>{timer_table(page, changes, may_operate)}</div>
            </div>
            <Pager query next=Signal::derive(move || page.read().next.clone()) />
        }
        .into_any()
    };
    view! {
        <PageHeader title=text!(timers.title)>
            <button class="primary" hidden=move || !may_operate.get() on:click=move |_| changes.ask_to_set()>
                {text!(timers.open_set)}
            </button>
        </PageHeader>
        <section class="card">
            <header class="card-header">
                <h2><a href=href(format!("/jobs/{id}"))>{move || path().unwrap_or_else(|| id.to_string())}</a></h2>
                <span class="muted">{pending_count(summary.into())}</span>
            </header>
            <p class="notice warning" hidden=is_running>{text!(timers.job_stopped)}</p>
            {due_timers(id, summary.into())}
        </section>
        <div class="filters" role="search">
            <SearchField query label=text!(timers.search) />
            {select_filter(query, "state", text!(run.state), text!(timers.pending), keyword_options(ENDED_STATES))}
            {move || time_range(query)}
        </div>
        {changes.view()}
        {live(move || find_timers(id, filter(query)), list)}
    }
    .into_any()
}

fn filter(query: Query) -> TimerFilter {
    TimerFilter {
        prefix: query.get("search"),
        state: query.get("state").unwrap_or_default(),
        from: query.get("from"),
        to: query.get("to"),
        zone: None,
        limit: Some(PAGE_SIZE),
        cursor: query.cursor(),
    }
}

/// Shows the range to which a count has led, with a button that lifts it.
fn time_range(query: Query) -> Option<AnyView> {
    let bound = |key, edge| {
        let at = parse_instant(&query.get::<String>(key)?, Zone::UTC, edge).ok()?;
        Some(view! { <ExactTime at /> }.into_any())
    };
    let from = bound("from", Edge::Start);
    let to = bound("to", Edge::End);
    if from.is_none() && to.is_none() {
        return None;
    }
    let lift = move |_| query.set_all(&[("from", String::new()), ("to", String::new())]);
    let or_open = |bound: Option<AnyView>| bound.unwrap_or_else(|| "…".into_any());
    let range = view! {
        <span class="muted">{or_open(from)} " – " {or_open(to)}</span>
        <button on:click=lift>{text!(timers.any_time)}</button>
    };
    Some(range.into_any())
}
