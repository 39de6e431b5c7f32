//! The filters above the list of runs.

use chrono::{SecondsFormat, TimeDelta};
use leptos::html::Input;
use leptos::prelude::*;
use onbeat_model::{Edge, RunId, RunState, RunTime, parse_instant};

use super::chosen_job::{ChosenJob, NAME_POLL_INTERVAL};
use super::job_filter::JobFilter;
use crate::api::groups::list_groups;
use crate::clock::Clock;
use crate::components::{Query, keyword_options, labelled_options, polled, select_filter};
use crate::language::{Text, text};
use crate::pages::jobs::TagFilter;

#[component]
pub(super) fn Filters(query: Query, job: Memo<Option<ChosenJob>>) -> impl IntoView {
    let groups = polled(NAME_POLL_INTERVAL, list_groups);
    let groups = Signal::derive(move || {
        groups
            .read()
            .iter()
            .flatten()
            .map(|group| (group.name.clone(), group.name.clone()))
            .collect()
    });
    let by_end = labelled_options(vec![(RunTime::Ended.as_str(), text!(runs.by_end))]);
    let chain = move || query.get::<RunId>("chain");
    view! {
        <div class="filters run-filters" role="search">
            {select_filter(query, "group", text!(job.group), text!(jobs.all_groups), groups)}
            <JobFilter query job />
            <TagFilter query />
            {select_filter(query, "state", text!(run.state), text!(runs.all_states), keyword_options(RunState::ALL))}
            <div class="time-range">
                {select_filter(query, "by", text!(runs.by), text!(runs.by_scheduled), by_end)}
                {time_filter(query, "from", text!(runs.from), Edge::Start)}
                {time_filter(query, "to", text!(runs.to), Edge::End)}
            </div>
            <button hidden=move || chain().is_none() on:click=move |_| query.set("chain", String::new())>
                {text!(runs.leave_chain)}
            </button>
        </div>
    }
}

/// The field is in the viewer's zone and the URL in UTC, so that a link means the same to everyone.
fn time_filter(query: Query, key: &'static str, label: Text, edge: Edge) -> AnyView {
    let zone = Clock::get().zone;
    let input = NodeRef::<Input>::new();
    Effect::new(move || {
        let zone = zone.get();
        let at = query
            .get::<String>(key)
            .and_then(|text| parse_instant(&text, zone, edge).ok());
        // A half-edited time reads as empty, and writing that back would wipe the rest of it.
        if let Some(input) = input
            .get()
            .filter(|input| input.matches(":focus") != Ok(true))
        {
            input.set_value(
                &at.map(|at| at.with_timezone(&zone).format("%FT%R").to_string())
                    .unwrap_or_default(),
            );
        }
    });
    let pick = move |event| {
        let minute = parse_instant(&event_target_value(&event), zone.get(), edge).ok();
        let rest = TimeDelta::milliseconds(if matches!(edge, Edge::End) { 59_999 } else { 0 });
        let at = minute.map(|minute| (minute + rest).to_rfc3339_opts(SecondsFormat::AutoSi, true));
        query.set(key, at.unwrap_or_default());
    };
    view! {
        <label class="bound">
            <span class="muted">{label}</span>
            <input type="datetime-local" max="9999-12-31T23:59" node_ref=input on:change=pick />
        </label>
    }
    .into_any()
}
