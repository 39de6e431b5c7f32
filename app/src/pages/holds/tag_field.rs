//! The field that narrows a hold to one tag, and counts the jobs that it would cover.

use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::JobFilter;

use crate::api::jobs::{count_jobs, list_tags};
use crate::components::{Coverage, TextField, polled, suggestions};
use crate::language::{text, tr, translated};

const POLL_INTERVAL: Duration = Duration::from_secs(30);

/// `tag` is what was `typed`, unless that is blank.
#[component]
pub fn TagField(
    typed: RwSignal<String>,
    tag: Memo<Option<String>>,
    coverage: Coverage,
) -> impl IntoView {
    let known = polled(POLL_INTERVAL, list_tags);
    let names = Signal::derive(move || {
        let known = known.get().into_iter().flatten();
        known.map(|tag| tag.name).collect()
    });
    let covered = Memo::new(move |_| {
        Some(JobFilter {
            tag: Some(tag.get().filter(|_| coverage.error().is_none())?),
            group: coverage.group(),
            ..JobFilter::default()
        })
    });
    let reply = polled(POLL_INTERVAL, move || {
        let filter = covered.get();
        async move {
            let Some(filter) = filter else {
                return Ok(None);
            };
            Ok(Some((filter.clone(), count_jobs(filter).await?)))
        }
    });
    // The number for an earlier choice is never shown under a later one.
    let hint = translated(move |locale| match reply.get().flatten() {
        Some((asked, number)) if covered.read().as_ref() == Some(&asked) => {
            tr!(locale, holds.tag_count, number)
        }
        _ => tr!(locale, holds.tag_hint),
    });
    view! {
        <TextField path="tag" label=text!(holds.only_tag) value=typed hint list="known-tags" />
        {suggestions("known-tags", names)}
    }
}
