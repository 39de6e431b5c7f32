//! The search of runs and logs, which takes the list's place while the URL has a `search`.

mod matches;
mod progress;

use leptos::html::Input;
use leptos::prelude::*;
use onbeat_model::{LogCursor, LogFilter, MAX_SEARCH_LENGTH, RunFilter, RunId, SpanDraft};

use self::matches::{Match, match_row};
use self::progress::{Progress, Slice, State};
use crate::api::runs::{search_logs, search_runs};
use crate::components::{ErrorNotice, Query};
use crate::language::{Text, text};

/// How long each call searches. A search ends this soon after it is stopped or its page is left.
const SLICE_SECONDS: f64 = 0.15;

/// A search reads through history, so it begins when the form is sent, and not with each keystroke.
#[component]
pub(super) fn SearchForm(query: Query, again: Trigger) -> impl IntoView {
    let input = NodeRef::<Input>::new();
    let wanted = Memo::new(move |_| query.get::<String>("search").unwrap_or_default());
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let typed = input.get().map(|input| input.value()).unwrap_or_default();
        match typed.trim() {
            same if *same == *wanted.read() => again.notify(),
            other => query.set("search", other.to_owned()),
        }
    };
    let leave_if_emptied = move |event| {
        if event_target_value(&event).is_empty() {
            query.set("search", String::new());
        }
    };
    view! {
        <form class="run-search" role="search" aria-label=text!(run_search.label) on:submit=submit>
            <input
                type="search"
                name="search"
                maxlength=MAX_SEARCH_LENGTH
                placeholder=text!(run_search.placeholder)
                aria-label=text!(run_search.label)
                node_ref=input
                prop:value=move || wanted.get()
                on:input=leave_if_emptied
            />
            <button type="submit">{text!(run_search.start)}</button>
        </form>
    }
}

/// Searches the runs and their logs side by side.
pub(super) fn search_results(filter: RunFilter) -> AnyView {
    let wanted = StoredValue::new(filter.search.clone().unwrap_or_default());
    let filter = StoredValue::new(filter);
    let slice_of = move |limit| RunFilter {
        within: Some(SpanDraft::Seconds(SLICE_SECONDS)),
        limit: Some(limit),
        ..filter.get_value()
    };
    let runs = Progress::start(move |cursor: Option<i64>, limit| {
        let filter = RunFilter {
            cursor,
            ..slice_of(limit)
        };
        async move {
            let page = search_runs(filter).await?;
            Ok(Slice {
                matches: page.items.into_iter().map(Match::of_run).collect(),
                next: page.next.map(|next| (next, RunId(next))),
            })
        }
    });
    let lines = Progress::start(move |cursor: Option<LogCursor>, limit| {
        let filter = LogFilter::of_runs(slice_of(limit), cursor);
        async move {
            let page = search_logs(filter).await?;
            Ok(Slice {
                matches: page.items.into_iter().map(Match::of_line).collect(),
                next: page.next.map(|next| (next.clone(), next.run)),
            })
        }
    });
    view! {
        {result_card(text!(run_search.in_runs), runs, wanted, None)}
        {result_card(text!(run_search.in_logs), lines, wanted, Some(text!(run_search.stored_only)))}
    }
    .into_any()
}

/// `advice` is shown if the whole search has found nothing.
fn result_card(
    title: Text,
    progress: Progress,
    wanted: StoredValue<String>,
    advice: Option<Text>,
) -> AnyView {
    let Progress {
        state,
        matches,
        error,
        ..
    } = progress;
    let row = move |index| {
        let found = matches.read_untracked().get(index).cloned();
        found.map(|found| match_row(found, &wanted.read_value()))
    };
    let has_none = move || matches.read().is_empty();
    // One button has both jobs, so that the keyboard's focus stays on it.
    let labels = [text!(run_search.stop), text!(run_search.go_on)];
    let label = move || labels[usize::from(state.get() != State::Searching)].get();
    view! {
        <section class="card search-results" aria-label=title>
            <header class="card-header">
                <h2>{title}</h2>
                <span class="muted" role="status" aria-busy=move || (state.get() == State::Searching).to_string()>
                    {progress.status()}
                </span>
                <div class="actions">
                    <button hidden=move || state.get() == State::Ended on:click=move |_| progress.stop_or_go_on()>{label}</button>
                </div>
            </header>
            <ErrorNotice error />
            <ol hidden=has_none><For each=move || 0..matches.read().len() key=|index| *index children=row /></ol>
            {advice.map(|advice| view! {
                <p class="card-note" hidden=move || !has_none() || state.get() != State::Ended>{advice}</p>
            })}
        </section>
    }
    .into_any()
}
