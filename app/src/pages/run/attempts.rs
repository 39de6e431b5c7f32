//! The table of a run's or an item's attempts.

use leptos::prelude::*;
use onbeat_model::{Attempt, Choice, RunState};

use super::attempt_list::AttemptList;
use super::ranking::failed_first;
use crate::components::{
    Axis, Copyable, Elapsed, ExactTime, Extent, RunBadge, Select, TimelineBar, Timing,
    keyword_options, rows, with_blank,
};
use crate::i18n::Locale;
use crate::language::{attempt_outcome, text, tr, translated};
use crate::number::parse_number;

const ROWS_AT_ONCE: usize = 50;

#[component]
pub fn Attempts(attempts: AttemptList, extent: Memo<Extent>) -> impl IntoView {
    let several = Memo::new(move |_| attempts.all.read().len() > 1);
    let row = move |attempt| attempt_row(attempt, attempts, several, extent);
    let is_sharded = move || {
        attempts
            .all
            .read()
            .iter()
            .any(|attempt| attempt.shard_total > 1)
    };
    let state = RwSignal::new(String::new());
    let shard = RwSignal::new(String::new());
    let limit = RwSignal::new(ROWS_AT_ONCE);
    let listed = Memo::new(move |_| {
        let state = state.read().parse::<RunState>().ok();
        let place = parse_number(&shard.read());
        let all = attempts.all.read();
        let mut matching = failed_first(&all);
        matching.retain(|attempt| state.is_none_or(|state| attempt.state == state));
        matching.retain(|attempt| place == Some(0) || place == attempt.shard.checked_add(1));
        let shown: Vec<_> = matching
            .iter()
            .take(limit.get())
            .copied()
            .cloned()
            .collect();
        (matching.len() - shown.len(), shown)
    });
    let left = move || listed.read().0;
    let more = translated(move |locale| tr!(locale, run.more_attempts, left = left()));
    view! {
        <section class="card" hidden=move || attempts.all.read().is_empty()>
            <header class="card-header">
                <h2>{text!(run.attempts)}</h2>
                <div class="actions attempt-filters" hidden=move || !is_sharded()>
                    <Select
                        options=with_blank(text!(runs.all_states), keyword_options(RunState::ALL))
                        value=state
                        on_pick=move |picked| state.set(picked)
                        attr:aria-label=text!(run.state)
                    />
                    <input
                        type="search"
                        inputmode="numeric"
                        placeholder=text!(run.shard_number)
                        aria-label=text!(run.shard_number)
                        on:input=move |event| shard.set(event_target_value(&event))
                    />
                </div>
            </header>
            <table class="attempts">
                <thead>
                    <tr>
                        <th>{text!(run.attempt)}</th>
                        <th>{text!(run.state)}</th>
                        <th>{text!(run.started)}</th>
                        <th>{text!(run.took)}</th>
                        <th><Axis extent /></th>
                        <th><span class="unseen">{text!(page.actions)}</span></th>
                    </tr>
                </thead>
                <tbody>{rows(move || listed.read().1.clone(), |attempt| attempt.id, row)}</tbody>
            </table>
            <p class="card-note" hidden=move || !listed.read().1.is_empty()>{text!(run.no_attempt_matches)}</p>
            <p class="card-note" hidden=move || left() == 0>
                <button class="repeats" on:click=move |_| limit.update(|limit| *limit += ROWS_AT_ONCE)>{more}</button>
            </p>
        </section>
    }
}

pub fn progress_bar(percent: Signal<Option<u8>>) -> AnyView {
    let shown = move || percent.get().unwrap_or(0);
    view! {
        <span class="progress" hidden=move || percent.get().is_none()>
            <progress max="100" value=shown aria-label=text!(run.progress) />
            {move || format!("{}%", shown())}
        </span>
    }
    .into_any()
}

fn choice_label(choice: Choice, locale: Locale) -> String {
    match choice {
        Choice::First => tr!(locale, choice.first),
        Choice::Last => tr!(locale, choice.last),
        Choice::NextInTurn => tr!(locale, choice.next_in_turn),
        Choice::Random => tr!(locale, choice.random),
        Choice::ConsistentHash => tr!(locale, choice.consistent_hash),
        Choice::LeastFrequentlyUsed => tr!(locale, choice.least_frequently_used),
        Choice::LeastRecentlyUsed => tr!(locale, choice.least_recently_used),
        Choice::FirstToAnswer => tr!(locale, choice.first_to_answer),
        Choice::FirstIdle => tr!(locale, choice.first_idle),
        Choice::Shard => tr!(locale, choice.shard),
        Choice::FewestShards => tr!(locale, choice.fewest_shards),
        Choice::MostRoom => tr!(locale, choice.most_room),
    }
}

fn attempt_row(
    attempt: Memo<Attempt>,
    attempts: AttemptList,
    several: Memo<bool>,
    extent: Memo<Extent>,
) -> AnyView {
    let id = attempt.read_untracked().id;
    let executor = move || attempt.read().executor.as_ref().map(ToString::to_string);
    let routing_reason = translated(move |locale| {
        attempt
            .read()
            .choice
            .filter(|_| !attempts.has_one_executor)
            .map(|choice| choice_label(choice, locale))
            .unwrap_or_default()
    });
    let progress = Signal::derive(move || {
        attempt.with(|attempt| {
            attempt
                .progress
                .filter(|_| several.get() && attempt.state.is_open())
        })
    });
    let took = move || {
        attempt.with(|attempt| view! { <Elapsed from=attempt.started_at until=attempt.ended_at /> })
    };
    let result = translated(move |locale| attempt.with(|attempt| attempt_outcome(attempt, locale)));
    let traceparent = attempt.read_untracked().traceparent.clone();
    let hides_log_button = move || !several.get() || attempt.read().started_at.is_none();
    let show_log = move |_| {
        attempts.chosen.set(Some(id));
        document()
            .get_element_by_id("log")
            .inspect(|log| log.scroll_into_view());
    };
    view! {
        <tr>
            <td class="lead">
                <span class="name">{translated(move |locale| attempts.name(&attempt.read(), locale))}</span>
                <span class="detail code">{executor}</span>
                <span class="detail">{routing_reason}</span>
            </td>
            <td><RunBadge state=Signal::derive(move || attempt.read().state) /></td>
            <td data-label=text!(run.started)>
                {move || attempt.read().started_at.map(|at| view! { <ExactTime at /> })}
            </td>
            <td data-label=text!(run.took)>{took}</td>
            <td class="wide">
                <TimelineBar timing=Signal::derive(move || attempt.with(Timing::of_attempt)) extent />
                {progress_bar(progress)}
                <span class="excerpt">{result}</span>
                <details class="inner">
                    <summary>{text!(trace.parent)}</summary>
                    <Copyable id=format!("traceparent-{id}") label=text!(trace.parent) value=traceparent inline=true />
                </details>
            </td>
            <td class="row-actions">
                <button class="quiet" hidden=hides_log_button on:click=show_log>{text!(log.show)}</button>
            </td>
        </tr>
    }
    .into_any()
}
