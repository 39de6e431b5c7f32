mod row;

use leptos::html::Input;
use leptos::prelude::*;
use onbeat_model::{Group, Job, JobFilter, Page};

use self::row::job_row;
use crate::api::groups::list_groups;
use crate::api::jobs::list_jobs;
use crate::components::{Empty, PageHeader, Pager, Query, Select, live, rows};
use crate::language::{say, text, translated};

const PAGE_SIZE: u32 = 50;

type Overview = (Page<Job>, Vec<Group>);

#[component]
pub fn JobsPage() -> impl IntoView {
    let query = Query::of_page();
    let fetch = move || {
        let filter = filter(query);
        async move { Ok((list_jobs(filter).await?, list_groups().await?)) }
    };
    view! {
        <PageHeader title=text!(jobs.title)>
            <a class="button primary" href="/jobs/new">{text!(jobs.new_job)}</a>
        </PageHeader>
        {live(fetch, move |overview| job_list(overview, query))}
    }
}

fn filter(query: Query) -> JobFilter {
    let (group, search) = (query.get("group"), query.get("search"));
    JobFilter { group, search, limit: Some(PAGE_SIZE), cursor: query.cursor(), ..JobFilter::default() }
}

fn job_list(overview: Memo<Overview>, query: Query) -> AnyView {
    let groups = Memo::new(move |_| overview.read().1.clone());
    let jobs = move || overview.read().0.items.clone();
    let no_groups = Memo::new(move |_| groups.read().iter().all(|group| group.built_in));
    let no_jobs = Memo::new(move |_| overview.read().0.items.is_empty());
    let filtered = Memo::new(move |_| {
        let JobFilter { group, search, cursor, .. } = filter(query);
        group.is_some() || search.is_some() || cursor.is_some()
    });
    let empty = move || {
        let (title, advice, step, href) = match no_jobs.get().then(|| (no_groups.get(), filtered.get()))? {
            (true, _) => {
                (text!(jobs.no_group), text!(groups.explanation), text!(groups.create_first), "/groups/new")
            }
            (_, true) => (text!(jobs.no_match), text!(page.widen), text!(page.clear_filters), "/jobs"),
            _ => (text!(jobs.none), text!(jobs.explanation), text!(jobs.create_first), "/jobs/new"),
        };
        Some(view! { <Empty title advice step href /> })
    };

    view! {
        <Filters query groups overview attr:hidden=move || no_jobs.get() && !filtered.get() />
        {empty}
        <div class="card" hidden=no_jobs>
            <table class="jobs">
                <thead>
                    <tr>
                        <th>{text!(jobs.job)}</th>
                        <th>{text!(jobs.schedule)}</th>
                        <th>{text!(jobs.next)}</th>
                        <th>{text!(jobs.last)}</th>
                        <th><span class="unseen">{text!(page.actions)}</span></th>
                    </tr>
                </thead>
                <tbody>{rows(jobs, |job| job.id, move |job| job_row(job, groups))}</tbody>
            </table>
        </div>
        <Pager query next=Signal::derive(move || overview.read().0.next) />
    }
    .into_any()
}

#[component]
fn Filters(query: Query, groups: Memo<Vec<Group>>, overview: Memo<Overview>) -> impl IntoView {
    let all = text!(jobs.all_groups);
    let options = Signal::derive(move || {
        let all = (String::new(), all.get());
        [all]
            .into_iter()
            .chain(groups.read().iter().map(|group| (group.name.clone(), group.name.clone())))
            .collect()
    });
    let search = NodeRef::<Input>::new();
    Effect::new(move || {
        let wanted = query.get::<String>("search").unwrap_or_default();
        // The URL trails the keystrokes, so it must not be written back while someone types.
        if let Some(search) = search.get().filter(|search| search.matches(":focus") != Ok(true)) {
            search.set_value(&wanted);
        }
    });
    let failing = Memo::new(move |_| {
        overview
            .read()
            .0
            .items
            .iter()
            .filter(|job| job.last_run.is_some_and(|run| run.state.is_failure()))
            .count()
    });

    view! {
        <div class="filters" role="search">
            <input
                type="search"
                placeholder=text!(jobs.search)
                aria-label=text!(jobs.search)
                node_ref=search
                on:input=move |event| query.set("search", event_target_value(&event))
            />
            <Select
                options
                value=Signal::derive(move || query.get::<String>("group").unwrap_or_default())
                on_pick=move |group| query.set("group", group)
                attr:aria-label=text!(job.group)
            />
            <span class="badge bad" hidden=move || failing.get() == 0>
                {translated(move |locale| say!(locale, jobs.failing, number = failing.get()))}
            </span>
        </div>
    }
}
