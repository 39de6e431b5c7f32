use leptos::prelude::*;
use onbeat_model::{JobId, Page, Run, RunFilter, RunState};

use crate::api::jobs::job_paths;
use crate::api::runs::list_runs;
use crate::components::{
    Empty, ExactTime, PageHeader, Pager, Query, RelativeTime, RunBadge, Select, Took, keyword_options, live,
    loaded, rows,
};
use crate::language::{Words, outcome, text, translated};

const PAGE_SIZE: u32 = 50;

#[component]
pub fn RunsPage() -> impl IntoView {
    let query = Query::of_page();
    view! {
        <PageHeader title=text!(runs.title) />
        <div class="filters" role="search">
            {loaded(job_paths, move |jobs| job_filter(jobs, query))}
            <StateFilter query />
        </div>
        {live(move || list_runs(filter(query)), move |runs| run_list(runs, query))}
    }
}

fn filter(query: Query) -> RunFilter {
    let (job, state) = (query.get("job"), query.get("state"));
    RunFilter { job, state, limit: Some(PAGE_SIZE), cursor: query.cursor(), ..RunFilter::default() }
}

fn job_filter(jobs: Vec<(JobId, String)>, query: Query) -> AnyView {
    let all = text!(runs.all_jobs);
    let chosen = move || query.get::<JobId>("job");
    let options = Signal::derive(move || {
        let unlisted = chosen()
            .filter(|id| jobs.iter().all(|(listed, _)| listed != id))
            .map(|id| (id, format!("#{id}")));
        let jobs = jobs.iter().cloned().chain(unlisted).map(|(id, path)| (id.to_string(), path));
        [(String::new(), all.get())].into_iter().chain(jobs).collect()
    });
    let value = Signal::derive(move || chosen().map(|id| id.to_string()).unwrap_or_default());
    view! { <Select options value on_pick=move |id| query.set("job", id) attr:aria-label=text!(jobs.job) /> }
        .into_any()
}

#[component]
fn StateFilter(query: Query) -> impl IntoView {
    let (all, states) = (text!(runs.all_states), keyword_options(RunState::ALL));
    let options =
        Signal::derive(move || [(String::new(), all.get())].into_iter().chain(states.get()).collect());
    let value = Signal::derive(move || {
        query.get::<RunState>("state").map(|state| state.to_string()).unwrap_or_default()
    });
    let on_pick = move |state| query.set("state", state);
    view! { <Select options value on_pick attr:aria-label=text!(run.state) /> }
}

fn run_list(runs: Memo<Page<Run>>, query: Query) -> AnyView {
    let none = Memo::new(move |_| runs.read().items.is_empty());
    let empty = move || {
        let RunFilter { state, cursor, .. } = none.get().then(|| filter(query))?;
        let (title, advice, step, href) = if state.is_some() || cursor.is_some() {
            (text!(runs.no_match), text!(page.widen), text!(page.clear_filters), "/runs")
        } else {
            (text!(runs.none), text!(runs.explanation), text!(jobs.show), "/jobs")
        };
        Some(view! { <Empty title advice step href /> })
    };

    view! {
        {empty}
        <div class="card" hidden=none>
            <table class="runs">
                <thead>
                    <tr>
                        <th>{text!(jobs.job)}</th>
                        <th>{text!(run.state)}</th>
                        <th>{text!(run.scheduled)}</th>
                        <th>{text!(run.took)}</th>
                        <th>{text!(run.result)}</th>
                    </tr>
                </thead>
                <tbody>{rows(move || runs.read().items.clone(), |run| run.id, run_row)}</tbody>
            </table>
        </div>
        <Pager query next=Signal::derive(move || runs.read().next) />
    }
    .into_any()
}

fn run_row(run: Memo<Run>) -> AnyView {
    let Run { id, trigger, scheduled_at, .. } = *run.read_untracked();
    view! {
        <tr>
            <td class="lead">
                <a class="name" href=format!("/runs/{id}")>{move || run.read().job_name.clone()}</a>
                <span class="detail">
                    {translated(move |locale| format!("{} · {}", run.read().group, trigger.words(locale)))}
                </span>
            </td>
            <td>
                <a class="plain" href=format!("/runs/{id}") tabindex="-1">
                    <RunBadge state=Signal::derive(move || run.read().state) />
                </a>
            </td>
            <td data-label=text!(run.scheduled)>
                <RelativeTime at=scheduled_at />
                <span class="detail"><ExactTime at=scheduled_at /></span>
            </td>
            <td data-label=text!(run.took)>
                {move || run.with(|run| view! { <Took from=run.started_at until=run.ended_at /> })}
            </td>
            <td class="wide">
                <span class="excerpt">
                    {translated(move |locale| run.with(|run| outcome(&run.reason, &run.message, locale)))}
                </span>
            </td>
        </tr>
    }
    .into_any()
}
