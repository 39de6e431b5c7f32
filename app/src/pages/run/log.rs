//! An attempt's log, followed while it grows.

use std::time::Duration;

use leptos::html::Div;
use leptos::prelude::*;
use onbeat_model::{AttemptId, LogPage, LogQuery, Run, RunId};

use super::attempts::attempt_name;
use crate::api::runs::read_log;
use crate::components::{FaultNotice, poll};
use crate::language::{say, text, translated};

const PAUSE_WHEN_QUIET: Duration = Duration::from_millis(700);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(5);

/// Shows the log of the `chosen` attempt, or else of the last one that was sent.
#[component]
pub fn LogSection(run: Memo<Run>, chosen: RwSignal<Option<AttemptId>>) -> impl IntoView {
    let id = run.read_untracked().id;
    let shown = Memo::new(move |_| {
        let last_sent =
            || run.read().attempts.iter().filter_map(|sent| Some((sent.started_at?, sent.id))).max();
        chosen.get().or_else(|| Some(last_sent()?.1))
    });
    let whose = translated(move |locale| {
        let attempts = &run.read().attempts;
        match attempts.iter().find(|attempt| Some(attempt.id) == shown.get()) {
            Some(attempt) if attempts.len() > 1 => attempt_name(attempt, locale),
            Some(_) => String::new(),
            None if run.read().state.is_open() => say!(locale, log.not_yet_sent),
            None => say!(locale, log.never_sent),
        }
    });

    view! {
        <section class="card" id="log">
            <header class="card-header">
                <h2>{text!(log.title)}</h2>
                <span class="muted">{whose}</span>
            </header>
            <For each=move || shown.get() key=|attempt| *attempt let:attempt>
                <Log run=id attempt />
            </For>
        </section>
    }
}

#[component]
fn Log(run: RunId, attempt: AttemptId) -> impl IntoView {
    let pane = NodeRef::<Div>::new();
    // Each page stays a node of its own, so that new lines do not disturb a selection.
    let pages = RwSignal::new(Vec::<String>::new());
    let cursor = RwSignal::new(Some(1));
    let fault = RwSignal::new(None);

    let fetch = move || {
        let query = cursor.get_untracked().map(|cursor| LogQuery {
            attempt: Some(attempt),
            cursor: Some(cursor),
            tail: None,
        });
        async move { Some(read_log(run, query?).await) }
    };
    poll(fetch, move |reply| {
        let reply = reply?;
        fault.set(reply.as_ref().err().cloned());
        let Ok(LogPage { text, next, .. }) = reply else { return Some(PAUSE_AFTER_FAULT) };
        cursor.set(next);
        if text.is_empty() {
            return next.map(|_| PAUSE_WHEN_QUIET);
        }
        keep_at_end(pane);
        pages.write().push(text);
        next.map(|_| Duration::ZERO)
    });
    let status = translated(move |locale| match cursor.get() {
        Some(_) if fault.read().is_none() => say!(locale, log.following),
        None if pages.read().is_empty() => say!(locale, log.empty),
        _ => String::new(),
    });

    view! {
        <FaultNotice fault />
        <div class="log" node_ref=pane role="log" aria-label=text!(log.title) tabindex="0">
            <For each=move || 0..pages.read().len() key=|index| *index let:index>
                <div>{pages.read_untracked().get(index).cloned()}</div>
            </For>
            <div class="status">{status}</div>
        </div>
    }
}

/// Scrolls along with the lines that are about to be added, unless the reader has scrolled up.
fn keep_at_end(pane: NodeRef<Div>) {
    const SLACK: i32 = 24;
    let Some(pane) = pane.get_untracked() else { return };
    if pane.scroll_height() - pane.scroll_top() - pane.client_height() <= SLACK {
        set_timeout(move || pane.set_scroll_top(pane.scroll_height()), Duration::ZERO);
    }
}
