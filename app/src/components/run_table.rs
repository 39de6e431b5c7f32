//! The table of runs that several pages show.

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::use_navigate;
use onbeat_model::Run;

use super::{Elapsed, ExactTime, RelativeTime, RunBadge, Selection, rows};
use crate::href;
use crate::language::{Localize, run_status, text, translated};

/// Returns a function that opens the page of a run, for a command that has just made one.
pub fn open_run() -> impl Fn(Run) + Send + Sync + 'static {
    let navigate = use_navigate();
    move |run| {
        navigate(
            &href(format!("/runs/{}", run.id)),
            NavigateOptions {
                resolve: false,
                ..Default::default()
            },
        )
    }
}

pub fn run_table(runs: Signal<Vec<Run>>) -> AnyView {
    table(runs, false, None)
}

pub fn selectable_run_table(runs: Signal<Vec<Run>>, selection: Selection<Run>) -> AnyView {
    table(runs, false, Some(selection))
}

/// Shows the runs of one job, without the job's name in every row.
pub fn job_run_table(runs: Signal<Vec<Run>>) -> AnyView {
    table(runs, true, None)
}

fn table(runs: Signal<Vec<Run>>, of_one_job: bool, selection: Option<Selection<Run>>) -> AnyView {
    let select_all =
        selection.map(|selection| selection.select_all_checkbox(text!(run_list.select_all)));
    view! {
        <table class="runs">
            <thead>
                <tr>
                    <th><div class="pick">{select_all} {if of_one_job { text!(run.trigger) } else { text!(jobs.job) }}</div></th>
                    <th>{text!(run.state)}</th>
                    <th>{text!(run.scheduled)}</th>
                    <th>{text!(run.took)}</th>
                    <th>{text!(run.result)}</th>
                </tr>
            </thead>
            <tbody>{rows(move || runs.get(), |run| run.id, move |run| run_row(run, of_one_job, selection))}</tbody>
        </table>
    }
    .into_any()
}

fn run_row(run: Memo<Run>, of_one_job: bool, selection: Option<Selection<Run>>) -> AnyView {
    let Run {
        id,
        trigger,
        scheduled_at,
        ..
    } = *run.read_untracked();
    let name = translated(move |locale| {
        if of_one_job {
            trigger.localize(locale)
        } else {
            run.read().job_name.clone()
        }
    });
    view! {
        <tr>
            <td class="lead">
                <div class="pick">
                    {selection.map(|selection| selection.checkbox(run))}
                    <div>
                        <a class="name" href=href(format!("/runs/{id}"))>{name}</a>
                        <span class="detail" hidden=of_one_job>
                            {translated(move |locale| format!("{} · {}", run.read().group, trigger.localize(locale)))}
                        </span>
                        {run.read_untracked().timer.clone().map(|key| view! { <span class="detail code excerpt">{key}</span> })}
                    </div>
                </div>
            </td>
            <td>
                <a class="plain" href=href(format!("/runs/{id}")) tabindex="-1">
                    <RunBadge state=Signal::derive(move || run.read().state) />
                </a>
            </td>
            <td data-label=text!(run.scheduled)>
                <RelativeTime at=scheduled_at beside_exact=true />
                <span class="detail"><ExactTime at=scheduled_at /></span>
            </td>
            <td data-label=text!(run.took)>
                {move || run.with(|run| view! { <Elapsed from=run.started_at until=run.ended_at /> })}
            </td>
            <td class="wide">
                <span class="excerpt">
                    {translated(move |locale| run.with(|run| run_status(run, locale)))}
                </span>
            </td>
        </tr>
    }
    .into_any()
}
