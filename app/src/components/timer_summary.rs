//! Shows how many of a job's timers are pending, and when they fall due.

use chrono::{SecondsFormat, TimeDelta};
use leptos::prelude::*;
use onbeat_model::{JobId, Time, TimerSummary};

use super::{fact, href_with};
use crate::language::{Text, text, tr, translated};
use crate::number::grouped;

pub fn timers_href(job: JobId, query: &[(&str, String)]) -> String {
    href_with(format!("/jobs/{job}/timers"), query)
}

pub fn pending_count(summary: Signal<Option<TimerSummary>>) -> Text {
    translated(move |locale| match &*summary.read() {
        Some(summary) => tr!(
            locale,
            timers.pending_count,
            count = grouped(summary.pending)
        ),
        None => String::new(),
    })
}

/// Each count leads to the timers that it counts.
pub fn due_timers(job: JobId, summary: Signal<Option<TimerSummary>>) -> AnyView {
    let labels = [
        text!(timers.overdue),
        text!(timers.in_minute),
        text!(timers.in_hour),
        text!(timers.in_day),
        text!(timers.in_week),
        text!(timers.later),
    ];
    let entry = move |(index, label): (usize, Text)| {
        let due = move || summary.read().as_ref()?.due.get(index).copied();
        let link = move || {
            let due = due().filter(|due| due.count > 0)?;
            // A stretch leaves out its first instant, and a filter does not.
            let from = due.from.map(|from| from + TimeDelta::milliseconds(1));
            Some(timers_href(
                job,
                &[("from", bound(from)), ("to", bound(due.to))],
            ))
        };
        let count = move || match due() {
            Some(due) if due.more => format!("{}+", grouped(due.count)),
            Some(due) => grouped(due.count),
            None => "–".to_owned(),
        };
        fact(label, view! { <a href=link>{count}</a> }.into_any())
    };
    let entries = labels.into_iter().enumerate().map(entry).collect_view();
    view! { <dl class="facts counts due-timers">{entries}</dl> }.into_any()
}

fn bound(at: Option<Time>) -> String {
    at.map(|at| at.to_rfc3339_opts(SecondsFormat::Millis, true))
        .unwrap_or_default()
}
