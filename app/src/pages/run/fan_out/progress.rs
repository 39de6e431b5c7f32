//! The card that says how far a fan-out has got, how fast it goes and how long it will take.

use leptos::prelude::*;
use onbeat_model::{FanOutProgress, ItemState, Run, Span, Time};

use super::item_badge;
use super::pace::{Pace, per_second};
use crate::clock::Clock;
use crate::components::{Badge, Tone, fact, href_with};
use crate::i18n::Locale;
use crate::language::{text, tr, translated};
use crate::number::grouped;

const BAR_WIDTH: u64 = 1000;
/// One failure among a million items has to be seen.
const MIN_PART_WIDTH: u64 = 6;
/// The rate is worked out this often even while no item ends.
const RESAMPLE_SECONDS: i64 = 5;

pub fn progress_card(run: Memo<Run>, progress: Memo<FanOutProgress>) -> AnyView {
    let id = run.read_untracked().id;
    let rate = rate(run, progress);
    let is_open = move || run.read().state.is_open();
    let count = move |badge: AnyView, state: Option<ItemState>, pick: fn(FanOutProgress) -> u32| {
        let count = move || pick(progress.get());
        let link = move || {
            let state = state.filter(|_| count() > 0)?;
            Some(href_with(
                format!("/runs/{id}"),
                &[("state", state.to_string())],
            ))
        };
        view! { <div><dt>{badge}</dt><dd><a href=link data-noscroll>{move || grouped(count())}</a></dd></div> }.into_any()
    };
    let count_of = move |state: ItemState, pick| count(item_badge(state.into()), Some(state), pick);
    let open_badge = view! { <Badge tone=Tone::Neutral label=text!(items.open) /> }.into_any();
    let summary = translated(move |locale| summary(progress.get(), locale));
    let rate_text = translated(move |locale| {
        rate.get()
            .map_or("–".to_owned(), |rate| rate_label(rate, locale))
    });
    let time_left = translated(move |locale| match (progress.get(), rate.get()) {
        _ if !is_open() => "–".to_owned(),
        (FanOutProgress { listing: true, .. }, _) => tr!(locale, items.still_listing),
        (
            FanOutProgress {
                open: open @ 1.., ..
            },
            Some(rate),
        ) => {
            tr!(
                locale,
                items.about,
                span = rounded(f64::from(open) / rate).describe(locale.into())
            )
        }
        _ => "–".to_owned(),
    });
    let part = move |class: &'static str, index: usize| {
        let width = move || part_ends(progress.get()).get(index).copied();
        view! { <rect class=class height="1" width=width /> }
    };
    let percent = move || {
        let progress = progress.get();
        u64::from(progress.total.saturating_sub(progress.open)) * 100
            / u64::from(progress.total.max(1))
    };
    view! {
        <section class="card fan-out" aria-labelledby="fan-out">
            <header class="card-header">
                <h2 id="fan-out">{text!(run.progress)}</h2>
                <span class="muted">{summary}</span>
            </header>
            <svg
                class="timeline"
                viewBox=format!("0 0 {BAR_WIDTH} 1")
                preserveAspectRatio="none"
                role="progressbar"
                aria-labelledby="fan-out"
                aria-valuenow=percent
                aria-valuetext=summary
            >
                {part("fill-cancelled", 2)} {part("fill-failed", 1)} {part("fill-succeeded", 0)}
            </svg>
            <dl class="facts counts">
                {count_of(ItemState::Succeeded, |progress| progress.succeeded)}
                {count_of(ItemState::Failed, |progress| progress.failed)}
                {count_of(ItemState::Cancelled, |progress| progress.cancelled)}
                {count(open_badge, None, |progress| progress.open)}
                {fact(text!(items.rate), rate_text.into_any())}
                {fact(text!(items.time_left), time_left.into_any())}
            </dl>
        </section>
    }
    .into_any()
}

/// Gives the items that end in a second: lately while any are open, and afterwards on average.
fn rate(run: Memo<Run>, progress: Memo<FanOutProgress>) -> Memo<Option<f64>> {
    let now = Clock::get().now;
    let tick = Memo::new(move |_| now.get().timestamp() / RESAMPLE_SECONDS);
    let pace = StoredValue::new(Pace::default());
    let end = Memo::new(move |_| run.with(end_of_items));
    Memo::new(move |_| {
        let FanOutProgress {
            succeeded,
            failed,
            began_at,
            ..
        } = progress.get();
        let ended = succeeded.saturating_add(failed);
        if let Some(end) = end.get() {
            return per_second(ended, end - began_at?);
        }
        tick.with(|_| ());
        let mut pace = pace.write_value();
        pace.note(now.get_untracked(), ended);
        pace.per_second(began_at?)
    })
}

fn end_of_items(run: &Run) -> Option<Time> {
    let then = run.attempts.iter().filter(|attempt| attempt.then);
    then.map(|attempt| attempt.due_at).min().or(run.ended_at)
}

fn summary(progress: FanOutProgress, locale: Locale) -> String {
    let ended = grouped(progress.total.saturating_sub(progress.open));
    let total = grouped(progress.total);
    match progress.succeeded_earlier {
        _ if progress.listing => tr!(locale, items.ended_while_listing, ended, total),
        0 => tr!(locale, items.ended, ended, total),
        earlier => tr!(
            locale,
            items.ended_in_rerun,
            ended,
            total,
            earlier = grouped(earlier)
        ),
    }
}

/// Gives where the parts for the succeeded, the failed and the cancelled items end.
fn part_ends(progress: FanOutProgress) -> [u64; 3] {
    let counts = [
        progress.succeeded,
        progress.failed,
        progress.cancelled,
        progress.open,
    ];
    let [succeeded, failed, cancelled, open] = counts.map(|count| match u64::from(count) {
        0 => 0,
        count => (count * BAR_WIDTH / u64::from(progress.total.max(1))).max(MIN_PART_WIDTH),
    });
    let whole = (succeeded + failed + cancelled + open).max(1);
    [
        succeeded,
        succeeded + failed,
        succeeded + failed + cancelled,
    ]
    .map(|end| end * BAR_WIDTH / whole)
}

fn rate_label(per_second: f64, locale: Locale) -> String {
    let number = |rate: f64| match (rate * 10.0).round() as u64 {
        tenths @ ..100 => format!("{}.{}", tenths / 10, tenths % 10),
        _ => grouped(rate.round() as u64),
    };
    if per_second >= 1.0 {
        tr!(locale, items.per_second, number = number(per_second))
    } else if per_second * 60.0 >= 1.0 {
        tr!(locale, items.per_minute, number = number(per_second * 60.0))
    } else {
        tr!(locale, items.per_hour, number = number(per_second * 3600.0))
    }
}

/// An estimate of hours is not given to the second.
fn rounded(seconds: f64) -> Span {
    let seconds = (seconds.ceil() as i64).clamp(1, Span::MAX.millis() / 1000);
    let unit = match seconds {
        ..120 => 1,
        120..86_400 => 60,
        _ => 3600,
    };
    Span::seconds((seconds + unit / 2) / unit * unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_failure_among_a_million_items_shows_in_the_bar() {
        let progress = FanOutProgress {
            total: 1_000_000,
            succeeded: 999_999,
            failed: 1,
            cancelled: 0,
            open: 0,
            listing: false,
            succeeded_earlier: 0,
            began_at: None,
        };
        assert_eq!(part_ends(progress), [994, 1000, 1000]);
    }
}
