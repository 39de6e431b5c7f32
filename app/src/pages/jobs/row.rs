//! One row of the list of jobs, with its actions.

use leptos::ev::KeyboardEvent;
use leptos::html::{Details, Summary, Tr};
use leptos::prelude::*;
use onbeat_model::{
    Cadence, Executor, ExecutorState, Group, Job, JobId, JobSpec, LastRun, Right, RunState,
};

use super::tags::tag_chips;
use crate::api::jobs::delete_job;
use crate::components::{
    Badge, ConfirmPrompt, CurrentUser, HoldsInForce, JobCommands, Query, RelativeTime, RunBadge,
    Selection, Tone, delete_command,
};
use crate::href;
use crate::i18n::Locale;
use crate::language::{Localize, task_summary, text, tr, translated};

pub fn job_row(
    job: Memo<Job>,
    groups: Memo<Vec<Group>>,
    query: Query,
    selection: Selection<Job>,
    run_with: RwSignal<Option<Job>>,
    created: Option<JobId>,
) -> AnyView {
    let id = job.read_untracked().id;
    let spec = Memo::new(move |_| job.read().spec.clone());
    let subtitle = move || {
        let JobSpec {
            group, owner, task, ..
        } = &*spec.read();
        let parts = [group.clone(), owner.clone(), task_summary(task)];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" · ")
    };
    let row = NodeRef::<Tr>::new();
    let is_new = created == Some(id);
    if is_new {
        row.on_load(|row| request_animation_frame(move || row.scroll_into_view_with_bool(false)));
    }
    let lack = Memo::new(move |_| executor_lack(&spec.read(), &groups.read()));
    let lack_text = translated(move |locale| match lack.get() {
        Some(ExecutorLack::NoneFits) => tr!(locale, targeting.none_fits),
        _ => tr!(locale, groups.no_live),
    });

    view! {
        <tr node_ref=row>
            <td class="lead">
                <div class="pick">
                    {selection.checkbox(job)}
                    <div>
                        <a
                            class="name"
                            href=href(format!("/jobs/{id}"))
                            title=move || spec.read().description.clone()
                        >
                            {move || spec.read().name.clone()}
                        </a>
                        {is_new.then(|| view! { " " <Badge tone=Tone::Good label=text!(job_list.just_created) /> })}
                        <span class="detail excerpt">{subtitle}</span>
                        {tag_chips(job, query)}
                    </div>
                </div>
            </td>
            <td class="wide">
                {translated(move |locale| schedule_summary(&spec.read(), locale))}
                <span class="detail code">{move || schedule_as_written(&spec.read())}</span>
            </td>
            <td data-label=text!(jobs.next)>
                <NextTime job />
                {HoldsInForce::get().badge(job)}
                <a class="detail warning" href=href("/groups") hidden=move || lack.read().is_none()>
                    {lack_text}
                </a>
            </td>
            <td data-label=text!(jobs.last)><div class="results"><LastResult job /><RecentRuns job /></div></td>
            <td class="row-actions"><Actions job run_with /></td>
        </tr>
    }
    .into_any()
}

#[derive(Clone, Copy, PartialEq)]
enum ExecutorLack {
    NoneLive,
    /// Each live executor lacks one of the job's labels, or is reserved for other jobs.
    NoneFits,
}

/// Says why a started job's runs would find no executor.
fn executor_lack(spec: &JobSpec, groups: &[Group]) -> Option<ExecutorLack> {
    let group = groups.iter().find(|group| group.name == spec.group);
    if !spec.enabled || group.is_some_and(|group| group.built_in) {
        return None;
    }
    let executors = group.into_iter().flat_map(|group| &group.executors);
    let mut live = executors
        .filter(|executor| executor.state == ExecutorState::Live)
        .peekable();
    if live.peek().is_none() {
        return Some(ExecutorLack::NoneLive);
    }
    let fits = |executor: &Executor| {
        executor.labels.has_all(&spec.labels) && !(executor.reserved && spec.labels.is_empty())
    };
    (!live.any(fits)).then_some(ExecutorLack::NoneFits)
}

fn schedule_summary(spec: &JobSpec, locale: Locale) -> String {
    match &spec.schedule {
        Some(schedule) => schedule.describe(locale.into()),
        None if spec.after.is_empty() => tr!(locale, jobs.manual),
        None => {
            let parents: Vec<_> = spec
                .after
                .iter()
                .map(|parent| parent.job.as_str())
                .collect();
            tr!(locale, jobs.after, jobs = parents.join(", "))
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
            <a class="plain" href=move || href(format!("/runs/{}", last().id))>
                <RunBadge state=Signal::derive(move || last().state) />
                <span class="detail">{move || view! { <RelativeTime at=last().ended_at /> }}</span>
            </a>
        }
        .into_any()
    }
}

/// Shows a bar for each recent run, the oldest on the left. A failure's bar is taller as well as
/// red.
#[component]
fn RecentRuns(job: Memo<Job>) -> impl IntoView {
    let recent = Memo::new(move |_| job.read().recent_runs.clone());
    let bar = |run: &LastRun| {
        let class = match run.state {
            RunState::Succeeded => "good",
            RunState::Missed => "warning",
            state if state.is_failure() => "bad",
            _ => "",
        };
        view! { <span class=class></span> }
    };
    let label = translated(move |locale| {
        let states: Vec<_> = recent
            .read()
            .iter()
            .rev()
            .map(|run| run.state.localize(locale))
            .collect();
        tr!(locale, job_list.recent, states = states.join(", "))
    });
    view! {
        <span
            class="recent-strip"
            role="img"
            aria-label=label
            title=label
            hidden=move || recent.read().is_empty()
        >
            {move || recent.read().iter().rev().map(bar).collect_view()}
        </span>
    }
}

#[component]
fn Actions(job: Memo<Job>, run_with: RwSignal<Option<Job>>) -> impl IntoView {
    let id = job.read_untracked().id;
    let me = CurrentUser::get();
    let prompt = ConfirmPrompt::get();
    let lacks = move |right| move || !me.may(right, &job.read().spec.group);
    let commands = JobCommands::of(job);
    let delete = commands.delete_confirmation(delete_command(move |discard_timers| {
        delete_job(id, discard_timers)
    }));
    let cannot_copy = move || !me.may_copy(&job.read());
    let menu = NodeRef::<Details>::new();
    let opener = NodeRef::<Summary>::new();
    let close = move || {
        if let Some((menu, opener)) = menu
            .try_get_untracked()
            .flatten()
            .zip(opener.try_get_untracked().flatten())
        {
            _ = menu.remove_attribute("open");
            _ = opener.focus();
        }
    };
    // The menu closes first, so that a dialog gives the focus back to something that is still
    // shown.
    let ask_params = move |_| {
        close();
        run_with.set(Some(job.get()));
    };
    let ask_to_delete = move |_| {
        close();
        prompt.ask(delete);
    };
    let escape = move |event: KeyboardEvent| {
        if event.key() == "Escape" {
            close();
        }
    };

    view! {
        <button hidden=lacks(Right::Operate) on:click=move |_| commands.run_now.run()>{text!(jobs.run_now)}</button>
        <button
            class="quiet toggle"
            hidden=lacks(Right::Operate)
            on:click=move |_| commands.toggle()
        >
            {commands.toggle_verb}
        </button>
        <a class="button quiet" hidden=lacks(Right::Edit) href=href(format!("/jobs/{id}/edit"))>
            {text!(action.edit)}
        </a>
        <details
            class="row-menu"
            name="row-menu"
            hidden=lacks(Right::Operate)
            node_ref=menu
            on:keydown=escape
        >
            <summary class="button quiet" aria-label=text!(job_list.more) node_ref=opener>"⋯"</summary>
            <div class="card">
                <button class="quiet" on:click=ask_params>
                    {text!(job_list.run_with)}
                </button>
                <a class="button quiet" hidden=cannot_copy href=href(format!("/jobs/new?copy={id}"))>
                    {text!(job_list.copy)}
                </a>
                <button class="quiet" hidden=lacks(Right::Edit) on:click=ask_to_delete>
                    {text!(action.delete)}
                </button>
            </div>
        </details>
    }
}
