//! What a run that fans out adds to its page: its progress and its items.

mod item;
mod items;
mod pace;
mod progress;

use leptos::prelude::*;
use onbeat_model::{FanOutProgress, ItemState, Reason, Run, RunState};

pub use self::item::ItemPage;
use self::items::item_list;
use self::progress::progress_card;
use crate::components::{Badge, Query, Tone};
use crate::i18n::Locale;
use crate::language::{Localize, tr, translated};
use crate::number::grouped;

#[component]
pub fn FanOutSection(run: Memo<Run>) -> impl IntoView {
    let query = Query::of_page();
    let has_begun = Memo::new(move |_| run.read().fan_out.is_some());
    move || {
        let first = has_begun
            .get()
            .then(|| run.read_untracked().fan_out)
            .flatten()?;
        let progress = Memo::new(move |_| run.read().fan_out.unwrap_or(first));
        Some(untrack(|| {
            [progress_card(run, progress), item_list(run, query)]
        }))
    }
}

/// Labels the rerun of what did not succeed: some items of a whole list, or else only `then`.
pub fn rerun_items_label(run: &Run, locale: Locale) -> Option<String> {
    let FanOutProgress {
        failed, cancelled, ..
    } = run.fan_out?;
    let is_incomplete = matches!(
        run.reason,
        Some(Reason::FirstTaskFailed | Reason::TooManyItems { .. } | Reason::BadItem { .. })
    );
    let has_then = run.attempts.iter().any(|attempt| attempt.then);
    let count = grouped(failed.saturating_add(cancelled));
    match (failed, cancelled) {
        _ if is_incomplete => None,
        (0, 0) if has_then && run.state != RunState::Succeeded => {
            Some(tr!(locale, items.rerun_then))
        }
        (0, 0) => None,
        (_, 0) => Some(tr!(locale, items.rerun_failed, count)),
        _ => Some(tr!(locale, items.rerun_unfinished, count)),
    }
}

fn item_badge(state: Signal<ItemState>) -> AnyView {
    let tone = Signal::derive(move || match state.get() {
        ItemState::Failed => Tone::Bad,
        ItemState::Running => Tone::Busy,
        ItemState::Pending | ItemState::Cancelled => Tone::Neutral,
        ItemState::Succeeded => Tone::Good,
    });
    view! { <Badge tone label=translated(move |locale| state.get().localize(locale)) /> }.into_any()
}
