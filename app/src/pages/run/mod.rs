//! One run: its state, times, attempts and log.

mod attempts;
mod log;

use leptos::prelude::*;
use onbeat_model::{Run, RunId, Time};

use self::attempts::Attempts;
use self::log::LogSection;
use crate::api::runs::{cancel_run, get_run};
use crate::clock::Clock;
use crate::components::{
    Badge, Command, ExactTime, PageHeader, Prompts, Question, RelativeTime, RunBadge, Tone, Took, live,
    with_id,
};
use crate::language::{Text, Words, outcome, say, text, translated};

#[component]
pub fn RunPage() -> impl IntoView {
    with_id(|id: RunId| {
        view! {
            <PageHeader title=translated(move |locale| say!(locale, run.title, id)) />
            {live(move || get_run(id), run_details)}
        }
        .into_any()
    })
}

fn run_details(run: Memo<Run>) -> AnyView {
    let chosen = RwSignal::new(None);
    view! {
        <section class="card run">
            <Heading run />
            <Facts run />
        </section>
        <LogSection run chosen />
        <Attempts run chosen />
    }
    .into_any()
}

#[component]
fn Heading(run: Memo<Run>) -> impl IntoView {
    let Run { id, job, .. } = *run.read_untracked();
    let prompts = Prompts::get();
    let cancel = Question {
        title: text!(run.cancel_question),
        consequence: text!(run.cancel_consequence),
        verb: text!(run.cancel_confirm),
        command: Command::new(move || cancel_run(id)),
    };
    view! {
        <header class="card-header">
            <h2><a href=format!("/runs?job={job}")>{move || run.read().job_name.clone()}</a></h2>
            <span role="status"><RunBadge state=Signal::derive(move || run.read().state) /></span>
            <Badge tone=Tone::Busy label=text!(run.stopping) attr:hidden=move || !run.read().stopping />
            <Badge tone=Tone::Warning label=text!(run.late) attr:hidden=move || !run.read().late />
            <div class="actions">
                <button hidden=move || !run.read().state.is_open() on:click=move |_| prompts.ask(cancel)>
                    {text!(run.cancel)}
                </button>
                <a class="button quiet" href=format!("/jobs/{job}/edit")>{text!(job.edit)}</a>
            </div>
        </header>
    }
}

#[component]
fn Facts(run: Memo<Run>) -> impl IntoView {
    let zone = Clock::get().zone;
    let instant = move |pick: fn(&Run) -> Option<Time>| {
        let shown = move || match run.with(pick) {
            Some(at) => {
                view! { <ExactTime at millis=true /> <span class="detail"><RelativeTime at /></span> }
                    .into_any()
            }
            None => "–".into_any(),
        };
        shown.into_any()
    };
    let took = move || run.with(|run| view! { <Took from=run.started_at until=run.ended_at /> });
    let result = translated(move |locale| run.with(|run| outcome(&run.reason, &run.message, locale)));

    view! {
        <dl class="facts">
            {fact(text!(run.scheduled), instant(|run| Some(run.scheduled_at)))}
            {fact(text!(run.started), instant(|run| run.started_at))}
            {fact(text!(run.ended), instant(|run| run.ended_at))}
            {fact(text!(run.took), took.into_any())}
            {fact(text!(job.group), (move || run.read().group.clone()).into_any())}
            {fact(text!(run.trigger), translated(move |locale| run.read().trigger.words(locale)).into_any())}
            {fact(text!(run.zone), (move || zone.get().name()).into_any())}
            {verbatim(text!(job.params), Signal::derive(move || run.read().params.clone()))}
            {verbatim(text!(run.result), result)}
        </dl>
    }
}

fn fact(label: Text, value: AnyView) -> impl IntoView {
    view! { <div><dt>{label}</dt><dd>{value}</dd></div> }
}

fn verbatim(label: Text, value: Signal<String>) -> impl IntoView {
    view! {
        <div class="wide" hidden=move || value.read().is_empty()>
            <dt>{label}</dt>
            <dd class="verbatim">{value}</dd>
        </div>
    }
}
