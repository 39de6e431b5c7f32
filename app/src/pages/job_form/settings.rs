//! The form's folded sections, with the settings that a first job can do without.

use leptos::prelude::*;
use onbeat_model::{
    Backoff, Group, Join, Misfire, Outcome, Overlap, OverlapScope, Priority, Route,
};
use web_sys::{Element, Event};

use super::inputs::JobInputs;
use super::pairing::PairingSection;
use super::targeting::TargetingFields;
use crate::api::jobs::suggest_jobs;
use crate::components::{
    PairColumn, PairsField, SelectField, SpanField, TextField, checkbox_list, keyword_options,
    labelled_options, poll, suggestions,
};
use crate::language::{Text, text};

#[component]
pub fn Fold(
    title: Text,
    hint: Text,
    #[prop(optional)] open: bool,
    children: Children,
) -> impl IntoView {
    view! {
        <details open=open>
            <summary>{title} <span class="muted">{hint}</span></summary>
            <div class="fields">{children()}</div>
        </details>
    }
}

#[component]
pub fn About(inputs: JobInputs) -> impl IntoView {
    view! {
        <Fold title=text!(job_form.about) hint=text!(job_form.about_summary)>
            <TextField
                path="description"
                label=text!(job_form.description)
                value=inputs.description
                hint=text!(job_form.description_hint)
                multiline=true
            />
            <div class="pair">
                <TextField
                    path="owner"
                    label=text!(job.owner)
                    value=inputs.owner
                    hint=text!(job.owner_hint)
                />
                <TextField path="tags" label=text!(tags.title) value=inputs.tags hint=text!(tags.hint) example="nightly, billing" />
            </div>
            <div class="pair">
                <SpanField
                    path="retention"
                    label=text!(job_form.retention)
                    value=inputs.retention
                    hint=text!(job_form.retention_hint)
                />
                <SpanField
                    path="failure_retention"
                    label=text!(job_form.failure_retention)
                    value=inputs.failure_retention
                    hint=text!(job_form.failure_retention_hint)
                />
            </div>
        </Fold>
    }
}

#[component]
pub fn Failures(inputs: JobInputs) -> impl IntoView {
    let options = labelled_options(vec![
        (Backoff::Fixed.as_str(), text!(job_form.fixed)),
        (Backoff::Exponential.as_str(), text!(job_form.exponential)),
    ]);
    view! {
        <Fold title=text!(job_form.failures) hint=text!(job_form.failures_summary)>
            <div class="pair">
                <SpanField
                    path="timeout"
                    label=text!(job.timeout)
                    value=inputs.timeout
                    hint=text!(job.timeout_hint)
                />
                <TextField
                    path="retries"
                    label=text!(job.retries)
                    value=inputs.retries
                    hint=text!(job.retries_hint)
                />
                <SpanField
                    path="retry_delay"
                    label=text!(job_form.retry_delay)
                    value=inputs.retry_delay
                    hint=text!(job_form.retry_delay_hint)
                    example="10s"
                />
                <SelectField
                    path="retry_backoff"
                    label=text!(job_form.retry_backoff)
                    value=inputs.retry_backoff
                    hint=text!(job_form.retry_backoff_hint)
                    options
                />
                <SpanField
                    path="retry_max_delay"
                    label=text!(job_form.retry_max_delay)
                    value=inputs.retry_max_delay
                    hint=text!(job_form.retry_max_delay_hint)
                    example="1h"
                />
                <SelectField
                    path="misfire"
                    label=text!(job.misfire)
                    value=inputs.misfire
                    hint=text!(job.misfire_hint)
                    options=keyword_options(Misfire::ALL)
                />
            </div>
        </Fold>
    }
}

#[component]
pub fn Alarms(inputs: JobInputs, channels: Memo<Vec<String>>) -> impl IntoView {
    view! {
        <Fold title=text!(alarms.title) hint=text!(job_alarm.summary)>
            <TextField
                path="alarm.email"
                label=text!(job_alarm.email)
                value=inputs.alarm.email
                hint=text!(job_alarm.email_hint)
                example="ops@example.com"
            />
            {move || Some(channels.get()).filter(|all| !all.is_empty()).map(|all| {
                checkbox_list("alarm.channels", text!(channels.title), text!(job_alarm.channels_hint), all, inputs.alarm.channels)
            })}
            <div class="pair">
                <SpanField
                    path="alarm.expected_duration"
                    label=text!(job_alarm.expected)
                    value=inputs.alarm.expected_duration
                    hint=text!(job_alarm.expected_hint)
                />
                <SpanField
                    path="alarm.success_within"
                    label=text!(job_alarm.within)
                    value=inputs.alarm.success_within
                    hint=text!(job_alarm.within_hint)
                />
                <TextField
                    path="alarm.pause_after"
                    label=text!(job_alarm.pause)
                    value=inputs.alarm.pause_after
                    hint=text!(job_alarm.pause_hint)
                />
                <SpanField
                    path="alarm.remind_every"
                    label=text!(channels.remind)
                    value=inputs.alarm.remind_every
                    hint=text!(job_alarm.remind_hint)
                />
            </div>
        </Fold>
    }
}

#[component]
pub fn Routing(inputs: JobInputs, group: Memo<Option<Group>>) -> impl IntoView {
    let scopes = labelled_options(vec![
        (OverlapScope::Cluster.as_str(), text!(job_form.cluster)),
        (OverlapScope::Executor.as_str(), text!(job_form.executor)),
    ]);
    let columns = [
        PairColumn::Plain(text!(job_form.shard)),
        PairColumn::Lines(text!(job_form.shard_value)),
    ];
    view! {
        <Fold title=text!(job_form.routing) hint=text!(job_form.routing_summary)>
            <TargetingFields inputs=inputs.targeting group />
            <div class="pair">
                <SelectField
                    path="route"
                    label=text!(job.route)
                    value=inputs.route
                    hint=text!(job.route_hint)
                    options=keyword_options(Route::ALL)
                />
                <SelectField
                    path="overlap"
                    label=text!(job.overlap)
                    value=inputs.overlap
                    hint=text!(job.overlap_hint)
                    options=keyword_options(Overlap::ALL)
                />
                <SelectField
                    path="overlap_scope"
                    label=text!(job_form.overlap_scope)
                    value=inputs.overlap_scope
                    hint=text!(job_form.overlap_scope_hint)
                    options=scopes
                />
                <TextField
                    path="queue_limit"
                    label=text!(job_form.queue_limit)
                    value=inputs.queue_limit
                    hint=text!(job_form.queue_limit_hint)
                    example="1000"
                />
                <TextField
                    path="timer_concurrency"
                    label=text!(timers.concurrency)
                    value=inputs.timer_concurrency
                    hint=text!(timers.concurrency_hint)
                />
                <SelectField
                    path="priority"
                    label=text!(priority.title)
                    value=inputs.priority
                    hint=text!(priority.hint)
                    options=keyword_options(Priority::ALL)
                />
            </div>
            <Show when=move || inputs.is_broadcast()>
                <TextField
                    path="shards"
                    label=text!(job_form.shards)
                    value=inputs.shards
                    hint=text!(job_form.shards_hint)
                />
                <PairsField
                    path="shard_params"
                    label=text!(job_form.shard_params)
                    value=inputs.shard_params
                    hint=text!(job_form.shard_params_hint)
                    add=text!(job_form.add_shard)
                    columns
                />
            </Show>
        </Fold>
    }
}

#[component]
pub fn Parents(inputs: JobInputs) -> impl IntoView {
    let paths = RwSignal::new(Vec::new());
    // The rows share one list, which holds the matches for the row that is being filled in.
    let typed = RwSignal::new(None::<String>);
    let follow = move |event: &Event| {
        if event_target::<Element>(event).has_attribute("list") {
            typed.set(Some(event_target_value(event)));
        }
    };
    let fetch = move || {
        let typed = typed.get();
        async move { suggest_jobs(typed?).await.ok() }
    };
    poll(fetch, move |jobs| {
        paths.set(jobs?.into_iter().map(|(_, path)| path).collect());
        None
    });
    let outcomes = labelled_options(vec![
        (Outcome::Success.as_str(), text!(job_form.on_success)),
        (Outcome::Failure.as_str(), text!(job_form.on_failure)),
        (Outcome::Either.as_str(), text!(job_form.on_either)),
    ]);
    let joins = labelled_options(vec![
        (Join::Any.as_str(), text!(job_form.join_any)),
        (Join::All.as_str(), text!(job_form.join_all)),
    ]);
    let columns = [
        PairColumn::Suggested(text!(job_form.parent), "paths"),
        PairColumn::Choice(text!(job_form.outcome), outcomes),
        PairColumn::Plain(text!(pairing.offset)),
    ];
    view! {
        <Fold title=text!(job_form.parents) hint=text!(job_form.parents_summary)>
            <PairsField
                path="after"
                label=text!(job_form.after)
                value=inputs.after
                hint=text!(job_form.after_hint)
                add=text!(job_form.add_parent)
                columns
                on:focusin=move |event| follow(&event)
                on:input=move |event| follow(&event)
            />
            {suggestions("paths", paths.into())}
            <SelectField
                path="join"
                label=text!(job_form.join)
                value=inputs.join
                hint=text!(job_form.join_hint)
                options=joins
            />
            <PairingSection inputs />
        </Fold>
    }
}
