use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use onbeat_model::{Cadence, ExecutorState, Group, Job, JobSpec, Task, TriggerRequest};

use crate::api::jobs::{delete_job, start_job, stop_job, trigger_job};
use crate::components::{Badge, Command, Prompts, Question, RelativeTime, RunBadge, Tone};
use crate::i18n::Locale;
use crate::language::{say, text, translated};

pub fn job_row(job: Memo<Job>, groups: Memo<Vec<Group>>) -> AnyView {
    let id = job.read_untracked().id;
    let spec = Memo::new(move |_| job.read().spec.clone());
    let place = move || {
        let JobSpec { group, task, .. } = &*spec.read();
        match task {
            Task::Handler(handler) => format!("{group} · {handler}"),
            Task::Script(script) => format!("{group} · {}", script.language),
            Task::Http(http) => format!("{group} · {} {}", http.method, http.url),
        }
    };
    let stranded = Memo::new(move |_| {
        let (groups, spec) = (groups.read(), spec.read());
        let mut executors =
            groups.iter().filter(|group| group.name == spec.group).flat_map(|group| &group.executors);
        spec.enabled && !executors.any(|executor| executor.state == ExecutorState::Live)
    });

    view! {
        <tr>
            <td class="lead">
                <a class="name" href=format!("/runs?job={id}") title=move || spec.read().description.clone()>
                    {move || spec.read().name.clone()}
                </a>
                <span class="detail">{place}</span>
            </td>
            <td class="wide">
                {translated(move |locale| schedule_in_words(&spec.read(), locale))}
                <span class="detail code">{move || schedule_as_written(&spec.read())}</span>
            </td>
            <td data-label=text!(jobs.next)>
                <NextTime job />
                <a class="detail warning" href="/groups" hidden=move || !stranded.get()>
                    {text!(groups.no_live)}
                </a>
            </td>
            <td data-label=text!(jobs.last)><LastResult job /></td>
            <td class="row-actions"><Actions job /></td>
        </tr>
    }
    .into_any()
}

fn schedule_in_words(spec: &JobSpec, locale: Locale) -> String {
    match &spec.schedule {
        Some(schedule) => schedule.describe(locale.into()),
        None if spec.after.is_empty() => say!(locale, jobs.manual),
        None => {
            let parents: Vec<_> = spec.after.iter().map(|parent| parent.job.as_str()).collect();
            say!(locale, jobs.after, jobs = parents.join(", "))
        }
    }
}

fn schedule_as_written(spec: &JobSpec) -> Option<String> {
    let schedule = spec.schedule.as_ref()?;
    match &schedule.cadence {
        Cadence::Cron(cron) => Some(format!("{cron} · {}", schedule.zone)),
        Cadence::At(_) => Some(schedule.zone.to_string()),
        Cadence::Every(_) | Cadence::Delay(_) => None,
    }
}

#[component]
fn NextTime(job: Memo<Job>) -> impl IntoView {
    let next = Memo::new(move |_| job.with(|job| (job.spec.enabled, job.next_at)));
    move || match next.get() {
        (false, _) => view! { <Badge tone=Tone::Neutral label=text!(jobs.stopped) /> }.into_any(),
        (true, Some(at)) => view! { <RelativeTime at upcoming=true /> }.into_any(),
        (true, None) => view! { <span class="muted">"–"</span> }.into_any(),
    }
}

#[component]
fn LastResult(job: Memo<Job>) -> impl IntoView {
    let last = Memo::new(move |_| job.read().last_run);
    let has_run = Memo::new(move |_| last.read().is_some());
    move || {
        let Some(first) = has_run.get().then(|| last.get_untracked()).flatten() else {
            return view! { <span class="muted">{text!(jobs.never_run)}</span> }.into_any();
        };
        let last = move || last.get().unwrap_or(first);
        view! {
            <a class="plain" href=move || format!("/runs/{}", last().id)>
                <RunBadge state=Signal::derive(move || last().state) />
                <span class="detail">{move || view! { <RelativeTime at=last().ended_at /> }}</span>
            </a>
        }
        .into_any()
    }
}

#[component]
fn Actions(job: Memo<Job>) -> impl IntoView {
    let id = job.read_untracked().id;
    let (navigate, prompts) = (use_navigate(), Prompts::get());
    let enabled = move || job.read().spec.enabled;
    let run_now = Command::then(
        move || trigger_job(id, TriggerRequest::default()),
        move |run| navigate(&format!("/runs/{}", run.id), Default::default()),
    );
    let (start, stop) = (Command::new(move || start_job(id)), Command::new(move || stop_job(id)));
    let toggle =
        translated(move |locale| if enabled() { say!(locale, jobs.stop) } else { say!(locale, jobs.start) });
    let delete = Question {
        title: translated(move |locale| {
            say!(locale, jobs.delete_question, name = job.read().spec.name.clone())
        }),
        consequence: text!(jobs.delete_consequence),
        verb: text!(action.delete),
        command: Command::new(move || delete_job(id)),
    };

    view! {
        <button on:click=move |_| run_now.run()>{text!(jobs.run_now)}</button>
        <button class="quiet toggle" on:click=move |_| if enabled() { stop.run() } else { start.run() }>
            {toggle}
        </button>
        <a class="button quiet" href=format!("/jobs/{id}/edit")>{text!(action.edit)}</a>
        <button class="quiet" on:click=move |_| prompts.ask(delete)>{text!(action.delete)}</button>
    }
}
