//! The card with a job's pending timers, which a job without any does not have.

use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::JobId;

use crate::api::timers::get_timer_summary;
use crate::components::{due_timers, pending_count, polled, timers_href};
use crate::language::text;

/// The server counts rows for a summary, so it is asked for less often than the rest of the page.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

#[component]
pub fn PendingTimers(id: JobId) -> impl IntoView {
    let summary = polled(POLL_INTERVAL, move || get_timer_summary(id));
    let has_any = move || {
        summary
            .read()
            .as_ref()
            .is_some_and(|summary| summary.pending > 0)
    };
    view! {
        <Show when=has_any>
            <section class="card" aria-labelledby="timers">
                <header class="card-header">
                    <h2 id="timers">{pending_count(summary.into())}</h2>
                    <div class="actions"><a class="button" href=timers_href(id, &[])>{text!(timers.manage)}</a></div>
                </header>
                {due_timers(id, summary.into())}
            </section>
        </Show>
    }
}
