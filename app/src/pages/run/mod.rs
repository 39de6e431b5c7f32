//! One run: its state, times, attempts and log.

mod attempt_list;
mod attempts;
mod chain;
mod colours;
mod fan_out;
mod lines;
mod log;
mod params;
mod ranking;
mod rerun_with;

use std::time::Duration;

use chrono::TimeDelta;
use leptos::prelude::*;
use onbeat_model::{RerunRequest, Right, Run, RunId, RunState, Time, Trigger};

pub use self::fan_out::ItemPage;

use self::attempt_list::AttemptList;
use self::attempts::{Attempts, progress_bar};
use self::chain::{Chain, ChainLink};
use self::fan_out::{FanOutSection, rerun_items_label};
use self::log::LogSection;
use self::params::Params;

use self::rerun_with::RerunWithDialog;
use crate::api::runs::{cancel_run, get_run, name_run, rerun};
use crate::clock::Clock;
use crate::components::{
    Badge, Command, ConfirmPrompt, Confirmation, Copyable, CurrentUser, Elapsed, ExactTime, Extent,
    MarkSucceededDialog, PageHeader, RelativeTime, RunBadge, Timing, Tone, can_be_marked_succeeded,
    cancel_backfill_confirmation, duration, fact, live, open_run, polled, timers_href, verbatim,
    with_id,
};
use crate::href;
use crate::i18n::Locale;
use crate::language::{Localize, run_outcome, text, tr, translated};

const NOTICEABLE_WAIT: TimeDelta = TimeDelta::seconds(2);

#[component]
pub fn RunPage() -> impl IntoView {
    with_id(|id: RunId| {
        view! {
            <PageHeader title=translated(move |locale| tr!(locale, run.title, id)) />
            {live(move || get_run(id), run_details)}
        }
        .into_any()
    })
}

fn run_details(run: Memo<Run>) -> AnyView {
    let attempts = AttemptList::of_run(run);
    let extent = Extent::of(move || vec![run.with(Timing::of_run)]);
    view! {
        <section class="card run">
            <Heading run />
            <Facts run attempts />
        </section>
        <FanOutSection run />
        <LogSection attempts />
        <Attempts attempts extent />
        <Chain run />
    }
    .into_any()
}

#[component]
fn Heading(run: Memo<Run>) -> impl IntoView {
    let Run { id, job, .. } = *run.read_untracked();
    let prompt = ConfirmPrompt::get();
    let me = CurrentUser::get();
    let may = move |right| me.may(right, &run.read().group);
    let cancel = Confirmation {
        title: text!(run.cancel_question),
        consequence: text!(run.cancel_consequence),
        verb: text!(run.cancel_confirm),
        command: Command::new(move || cancel_run(id)),
    };
    let again = |failed_only| {
        let request = move || RerunRequest {
            failed_only,
            ..RerunRequest::default()
        };
        Command::then(move || rerun(id, request()), open_run())
    };
    let is_choosing = RwSignal::new(false);
    let marking = RwSignal::new(None);
    let cancel_backfill = cancel_backfill_confirmation(move || id);
    let rerun_all = again(false);
    let rerun_failed = again(true);
    let may_cancel = move || may(Right::Operate) && run.read().state.is_open();
    let has_job = move || run.read().has_job();
    let may_rerun = move || may(Right::Operate) && has_job() && !run.read().state.is_open();
    let items_label =
        translated(move |locale| rerun_items_label(&run.read(), locale).unwrap_or_default());
    let failed_label = translated(move |locale| match run.read().fan_out {
        Some(_) => items_label.get(),
        None => tr!(locale, run.rerun_failed),
    });
    let partly_failed = move || {
        let Run {
            state,
            attempts,
            fan_out,
            ..
        } = &*run.read();
        if fan_out.is_some() {
            return !items_label.read().is_empty();
        }
        *state != RunState::Succeeded
            && attempts
                .iter()
                .any(|attempt| attempt.state == RunState::Succeeded)
    };
    view! {
        <header class="card-header">
            <h2><a href=move || has_job().then(|| href(format!("/jobs/{job}")))>{move || run.read().job_name.clone()}</a></h2>
            <span role="status"><RunBadge state=Signal::derive(move || run.read().state) /></span>
            <Badge tone=Tone::Busy label=text!(run.stopping) attr:hidden=move || !run.read().stopping />
            <Badge tone=Tone::Warning label=text!(run.late) attr:hidden=move || !run.read().late />
            {progress_bar(Signal::derive(move || run.with(progress)))}
            <div class="actions">
                <button hidden=move || !may_cancel() on:click=move |_| prompt.ask(cancel)>{text!(run.cancel)}</button>
                <button
                    hidden=move || !(may_cancel() && run.read().backfill.is_some())
                    on:click=move |_| prompt.ask(cancel_backfill)
                >
                    {text!(backfill.cancel)}
                </button>
                <button hidden=move || !(may_rerun() && partly_failed()) on:click=move |_| rerun_failed.run()>
                    {failed_label}
                </button>
                <button hidden=move || !may_rerun() on:click=move |_| rerun_all.run()>{text!(run.rerun)}</button>
                <button hidden=move || !may_rerun() on:click=move |_| is_choosing.set(true)>{text!(run.rerun_with)}</button>
                <button
                    hidden=move || !(may_rerun() && run.with(can_be_marked_succeeded))
                    on:click=move |_| marking.set(Some(id))
                >
                    {text!(repair.open_succeed)}
                </button>
                <ChainLink id />
                <a class="button quiet" href=href(format!("/jobs/{job}/edit")) hidden=move || !(may(Right::Edit) && has_job())>
                    {text!(job.edit)}
                </a>
            </div>
        </header>
        <Show when=move || is_choosing.get()>
            <RerunWithDialog run is_open=is_choosing partly_failed=Signal::derive(partly_failed) />
        </Show>
        <MarkSucceededDialog run=marking />
    }
}

/// Returns the mean progress over the shards of an open run, if any of them reports progress.
fn progress(run: &Run) -> Option<u8> {
    let open = || {
        run.attempts
            .iter()
            .filter(|attempt| attempt.state.is_open())
    };
    let shards = open()
        .find(|attempt| attempt.progress.is_some())?
        .shard_total
        .max(1);
    let left: u32 = open()
        .map(|attempt| 100_u32.saturating_sub(attempt.progress.unwrap_or(0).into()))
        .sum();
    u8::try_from(100_u32.saturating_sub(left.div_ceil(shards))).ok()
}

fn lateness(run: &Run, now: Time, locale: Locale) -> Option<String> {
    if run.trigger == Trigger::Misfire {
        return Some(tr!(locale, run.late_misfire));
    }
    let due_at = run.attempts.iter().map(|attempt| attempt.due_at).min()?;
    if run.state == RunState::Queued && run.started_at.is_none() {
        return (now - due_at > NOTICEABLE_WAIT).then(|| tr!(locale, run.waiting));
    }
    let waited = run.started_at.filter(|_| run.late)? - due_at;
    Some(tr!(
        locale,
        run.late_waited,
        span = duration(waited, locale)
    ))
}

#[component]
fn Facts(run: Memo<Run>, attempts: AttemptList) -> impl IntoView {
    let Clock { now, zone } = Clock::get();
    let instant = move |pick: fn(&Run) -> Option<Time>| {
        let time = move || {
            match run.with(pick) {
            Some(at) => {
                view! { <ExactTime at millis=true /> <span class="detail"><RelativeTime at beside_exact=true /></span> }
                    .into_any()
            }
            None => "–".into_any(),
        }
        };
        time.into_any()
    };
    let took = move || run.with(|run| view! { <Elapsed from=run.started_at until=run.ended_at /> });
    let result = translated(move |locale| run.with(|run| run_outcome(run, locale)));
    let why_late =
        translated(move |locale| lateness(&run.read(), now.get(), locale).unwrap_or_default());
    let silence = move || {
        run.read().awaited_until.map(|at| {
            view! {
                <p class="notice warning">
                    <span>{text!(run.silent)}<ExactTime at />{text!(run.silent_cancel)}</span>
                </p>
            }
        })
    };
    let original = run
        .read_untracked()
        .rerun_of
        .map(|id| fact(text!(run.rerun_of), link_unless_cleared(id)));
    let timer = run.read_untracked().timer.clone().map(|key| {
let page = timers_href(run.read_untracked().job, &[("search", key.clone())]);
let link = view! { <a class="link code" href=move || run.read().has_job().then(|| page.clone())>{key}</a> };
fact(text!(trigger.timer), link.into_any())
});
    let Run {
        executors,
        trace_id,
        ..
    } = run.get_untracked();
    let named = (!executors.is_empty()).then(|| {
        let names = view! { <span class="code">{executors.join(", ")}</span> };
        fact(text!(targeting.named), names.into_any())
    });

    view! {
        <p class="notice warning" hidden=move || why_late.read().is_empty()>{why_late}</p>
        {silence}
        <p class="notice" hidden=move || !run.read().job_moved>{text!(run.job_moved)}</p>
        <p class="notice" hidden=move || !run.read().job_deleted>{text!(run.job_deleted)}</p>
        <dl class="facts">
            {fact(text!(run.scheduled), instant(|run| Some(run.scheduled_at)))}
            {fact(text!(run.started), instant(|run| run.started_at))}
            {fact(text!(run.ended), instant(|run| run.ended_at))}
            {fact(text!(run.took), took.into_any())}
            {fact(text!(job.group), (move || run.read().group.clone()).into_any())}
            {fact(text!(run.trigger), translated(move |locale| run.read().trigger.localize(locale)).into_any())}
            {fact(text!(run.zone), (move || zone.get().name()).into_any())}
            {original}
            {timer}
            {named}
            <div class="trace">
                <dt>{text!(trace.id)}</dt>
                <dd><Copyable id="trace-id" label=text!(trace.id) value=trace_id inline=true /></dd>
            </div>
            <Params run attempts />
            {verbatim(text!(run.result), result)}
        </dl>
    }
}

fn link_unless_cleared(id: RunId) -> AnyView {
    let name = polled(Duration::from_secs(60), move || name_run(id));
    let link = move || match name.get() {
        Some(None) => translated(move |locale| tr!(locale, run.cleared, id)).into_any(),
        _ => view! { <a class="link" href=href(format!("/runs/{id}"))>{id.to_string()}</a> }
            .into_any(),
    };
    link.into_any()
}
