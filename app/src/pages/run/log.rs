//! Shows an attempt's log, and follows it while it grows.

use std::time::Duration;

use js_sys::Array;
use leptos::html::Div;
use leptos::prelude::*;
use leptos::wasm_bindgen::{JsCast, JsValue};
use onbeat_model::{AttemptId, GapCause, LogGap, LogPage, LogQuery};
use web_sys::{
    Blob, HtmlAnchorElement, HtmlDivElement, ScrollIntoViewOptions, ScrollLogicalPosition, Url,
};

use super::attempt_list::AttemptList;
use super::lines::{Block, Content, MAX_MATCHES_SHOWN, Matches, blocks, search};
use crate::api::runs::read_log;
use crate::components::{ErrorNotice, Query, poll};
use crate::language::{Text, text, tr, translated};

const BACKLOG_PAGE_BYTES: usize = 32 << 10;
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(700);
const RETRY_DELAY: Duration = Duration::from_secs(5);

#[component]
pub fn LogSection(attempts: AttemptList) -> impl IntoView {
    // A match of a search names its attempt and its line in the address.
    let query = Query::of_page();
    let link = untrack(|| {
        query
            .get::<AttemptId>("attempt")
            .zip(query.get::<u64>("line"))
    });
    let is_known = |id: &AttemptId| {
        attempts
            .all
            .read_untracked()
            .iter()
            .any(|own| own.id == *id)
    };
    if let Some((attempt, _)) = link.filter(|(attempt, _)| is_known(attempt)) {
        attempts.chosen.set(Some(attempt));
    }
    let attempt = Memo::new(move |_| attempts.shown());
    let sent = Memo::new(move |_| {
        attempt
            .get()
            .filter(|attempt| attempt.started_at.is_some())
            .map(|attempt| attempt.id)
    });
    let subtitle = translated(move |locale| {
        let attempt = attempt.get();
        let name = attempt.as_ref().filter(|_| attempts.needs_names());
        let name = name.map(|attempt| attempts.name(attempt, locale));
        let is_open = attempt.map_or(attempts.is_open.get(), |attempt| attempt.state.is_open());
        let absence = match sent.get() {
            Some(_) => None,
            None if is_open => Some(tr!(locale, log.not_yet_sent)),
            None => Some(tr!(locale, log.never_sent)),
        };
        name.into_iter()
            .chain(absence)
            .collect::<Vec<_>>()
            .join(" · ")
    });
    // These two outlast the log, which a retry replaces.
    let wanted = RwSignal::new(String::new());
    let wraps = RwSignal::new(true);
    let log = move |attempt| {
        match attempt {
        Some(attempt) => {
            let linked_line = link.filter(|(linked, _)| *linked == attempt).map(|(_, line)| line);
            view! { <Log attempts attempt linked_line subtitle wanted wraps /> }.into_any()
        }
        None => view! {
            <header class="card-header"><h2>{text!(log.title)}</h2><span class="muted">{subtitle}</span></header>
        }
        .into_any(),
    }
    };
    view! { <section class="card" id="log"><For each=move || [sent.get()] key=|attempt| *attempt children=log /></section> }
}

#[component]
fn Log(
    attempts: AttemptList,
    attempt: AttemptId,
    linked_line: Option<u64>,
    subtitle: Text,
    wanted: RwSignal<String>,
    wraps: RwSignal<bool>,
) -> impl IntoView {
    let run = attempts.run;
    let pane = NodeRef::<Div>::new();
    // Each block stays a node of its own, so that new lines do not disturb a selection.
    let log = RwSignal::new(Vec::<Block>::new());
    let is_behind = RwSignal::new(true);
    let cursor = RwSignal::new(Some(1));
    let error = RwSignal::new(None);

    let fetch = move || {
        let query = cursor.get_untracked().map(|cursor| LogQuery {
            item: attempts.item.get_value(),
            attempt: Some(attempt),
            cursor: Some(cursor),
            tail: None,
        });
        async move { Some(read_log(run, query?).await) }
    };
    poll(fetch, move |reply| {
        let reply = reply?;
        error.set(reply.as_ref().err().cloned());
        let Ok(LogPage {
            text, next, gaps, ..
        }) = reply
        else {
            return Some(RETRY_DELAY);
        };
        let first_line = cursor.get_untracked().unwrap_or(1);
        cursor.set(next);
        // A handler that logs without pause puts lines in every page, but only a backlog makes a
        // page large.
        is_behind.set(next.is_some() && text.len() > BACKLOG_PAGE_BYTES);
        if text.is_empty() {
            return next.map(|_| IDLE_POLL_INTERVAL);
        }
        let blocks = blocks(&text, first_line, &gaps, linked_line);
        if blocks.iter().any(|block| block.is_linked) {
            show_linked_line(pane);
        } else if linked_line.is_none() {
            keep_at_end(pane);
        }
        log.write().extend(blocks);
        next.map(|_| Duration::ZERO)
    });
    let status = translated(move |locale| match cursor.get() {
        Some(_) if error.read().is_none() => tr!(locale, log.following),
        None if log.read().is_empty() => tr!(locale, log.empty),
        _ => String::new(),
    });

    let found = Memo::new(move |_| {
        let wanted = wanted.read();
        Some(wanted.trim())
            .filter(|wanted| !wanted.is_empty())
            .map(|wanted| search(&log.read(), wanted))
    });
    let match_count =
        translated(
            move |locale| match found.read().as_ref().map(|found| found.total) {
                Some(number) if number > MAX_MATCHES_SHOWN => {
                    tr!(locale, log.first_matches, number, shown = MAX_MATCHES_SHOWN)
                }
                Some(number) => tr!(locale, log.matches, number),
                None => String::new(),
            },
        );
    let block = move |index| log.read_untracked().get(index).cloned().map(block_view);
    let place_before_search = StoredValue::new(None);
    let on_search = move |event| {
        let typed = event_target_value(&event);
        if let Some(pane) = pane.get() {
            match (found.read().is_some(), !typed.trim().is_empty()) {
                (false, true) => {
                    place_before_search.set_value((!is_at_end(&pane)).then(|| pane.scroll_top()))
                }
                (true, false) => scroll_after_render(pane, place_before_search.get_value()),
                _ => {}
            }
        }
        wanted.set(typed);
    };
    let save = move |_| {
        drop(download(
            &log.read(),
            &format!("run-{run}-attempt-{attempt}.log"),
        ))
    };

    view! {
        <header class="card-header">
            <h2>{text!(log.title)}</h2>
            <span class="muted">{subtitle}</span>
            <div class="actions with-status log-tools">
                <span class="muted" aria-live="polite">{match_count}</span>
                <input
                    type="search"
                    placeholder=text!(log.search)
                    aria-label=text!(log.search)
                    value=wanted.get_untracked()
                    on:input=on_search
                />
                <button class="quiet" aria-pressed=move || wraps.get().to_string() on:click=move |_| wraps.set(!wraps.get())>
                    {text!(log.wrap)}
                </button>
                <button class="quiet" disabled=move || is_behind.get() || log.read().is_empty() on:click=save>
                    {text!(log.download)}
                </button>
            </div>
        </header>
        <ErrorNotice error />
        <div class="log" class:unwrapped=move || !wraps.get() node_ref=pane role="log" aria-label=text!(log.title) tabindex="0">
            <div hidden=move || found.read().is_some()>
                <For each=move || 0..log.read().len() key=|index| *index children=block />
            </div>
            {move || found.read().as_ref().map(matching_lines)}
            <div class="status">{status}</div>
        </div>
    }
}

fn block_view(
    Block {
        raw,
        content,
        is_full,
        is_linked,
        ..
    }: Block,
) -> AnyView {
    let content = match content {
        Content::Plain => raw.into_any(),
        Content::Styled(pieces) => {
            let piece = |(class, text)| view! { <span class=class>{text}</span> };
            pieces.into_iter().map(piece).collect_view().into_any()
        }
        Content::Gap(LogGap { lines, cause, .. }) => {
            let label = translated(move |locale| match cause {
                GapCause::Cut => tr!(locale, log.gap_cut, lines),
                GapCause::NotKept => tr!(locale, log.gap_not_kept, lines),
            });
            view! { <span class="status">{label}</span> }.into_any()
        }
    };
    view! { <div class="block" class:full=is_full class:linked=is_linked>{content}</div> }
        .into_any()
}

fn matching_lines(found: &Matches) -> AnyView {
    let lines = found.lines.iter().cloned().map(|(number, [before, hit, after])| {
        view! { <div class="match" data-line=number><span>{before}<mark>{hit}</mark>{after}</span></div> }
    });
    lines.collect_view().into_any()
}

fn download(log: &[Block], name: &str) -> Result<(), JsValue> {
    let parts: Array = log
        .iter()
        .map(|block| JsValue::from_str(&block.raw))
        .collect();
    let url = Url::create_object_url_with_blob(&Blob::new_with_str_sequence(&parts)?)?;
    let link: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
    link.set_href(&url);
    link.set_download(name);
    link.click();
    Url::revoke_object_url(&url)
}

/// Scrolls along with the lines that are about to be added, unless the reader has scrolled up.
fn keep_at_end(pane: NodeRef<Div>) {
    if let Some(pane) = pane.get_untracked().filter(is_at_end) {
        scroll_after_render(pane, None);
    }
}

/// Scrolls to the linked line once it is rendered, and again once the blocks around it have their true heights.
fn show_linked_line(pane: NodeRef<Div>) {
    let scroll = move || {
        let line = pane.try_get_untracked().flatten();
        let line = line.and_then(|pane| pane.query_selector(".linked").ok()?);
        let options = ScrollIntoViewOptions::new();
        options.set_block(ScrollLogicalPosition::Center);
        if let Some(line) = line {
            line.scroll_into_view_with_scroll_into_view_options(&options);
        }
    };
    let scroll_twice = move || {
        scroll();
        request_animation_frame(move || request_animation_frame(scroll));
    };
    set_timeout(scroll_twice, Duration::ZERO);
}

fn is_at_end(pane: &HtmlDivElement) -> bool {
    const END_TOLERANCE_PX: i32 = 24;

    pane.scroll_height() - pane.scroll_top() - pane.client_height() <= END_TOLERANCE_PX
}

/// Scrolls to `top`, or else to the end.
fn scroll_after_render(pane: HtmlDivElement, top: Option<i32>) {
    let scroll = move || pane.set_scroll_top(top.unwrap_or_else(|| pane.scroll_height()));
    set_timeout(scroll, Duration::ZERO);
}
