//! The list of jobs, with its filters.

mod bulk;
mod created;
mod row;
mod run_with;
mod tags;

use std::time::Duration;

use leptos::prelude::*;
use leptos_router::location::Url;
use onbeat_model::{Group, Job, JobFilter, JobId, JobOrder, JobStatus, Page, Right};
use serde::{Deserialize, Serialize};

use self::bulk::BulkBar;
pub use self::created::CreatedJob;
use self::row::job_row;
use self::run_with::RunWithDialog;
use self::tags::TagBar;
pub(super) use self::tags::TagFilter;
use crate::api::ApiError;
use crate::api::groups::list_groups;
use crate::api::jobs::{count_jobs, list_jobs};
use crate::components::{
    CurrentUser, Empty, PageHeader, Pager, Query, SearchField, Select, Selection, labelled_options,
    live, polled, rows, with_blank,
};
use crate::href;
use crate::language::{text, tr, translated};

const PAGE_SIZE: u32 = 50;
const RECENT_RUNS: u32 = 10;

/// Counting reads every job that matches, so it is done less often than a page is read.
const COUNT_POLL_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Listing {
    jobs: Page<Job>,
    groups: Vec<Group>,
    /// Whether these jobs were asked for with a filter. The URL may have moved on since.
    is_filtered: bool,
}

impl Listing {
    /// Puts the job `first` before the others, if it is not among them.
    async fn fetch(filter: JobFilter, first: Option<JobId>) -> Result<Self, ApiError> {
        let JobFilter {
            group,
            tag,
            search,
            status,
            cursor,
            ..
        } = &filter;
        let is_filtered = group.is_some()
            || tag.is_some()
            || search.is_some()
            || status.is_some()
            || cursor.is_some();
        let mut jobs = list_jobs(filter).await?;
        if let Some(id) = first.filter(|id| jobs.items.iter().all(|job| job.id != *id)) {
            let by_id = JobFilter {
                search: Some(format!("#{id}")),
                recent: Some(RECENT_RUNS),
                ..JobFilter::default()
            };
            let found = list_jobs(by_id).await?.items;
            jobs.items
                .splice(..0, found.into_iter().filter(|job| job.id == id));
        }
        Ok(Self {
            jobs,
            groups: list_groups().await?,
            is_filtered,
        })
    }
}

#[component]
pub fn JobsPage() -> impl IntoView {
    let query = Query::of_page();
    let created = CreatedJob::get().take();
    let opened_with = StoredValue::new(untrack(|| filter(query)));
    let fetch = move || {
        let filter = filter(query);
        let first = created.filter(|_| filter == *opened_with.read_value());
        Listing::fetch(filter, first)
    };
    let me = CurrentUser::get();
    let new_job = move || {
        let group = query
            .get::<String>("group")
            .map(|group| format!("?group={}", Url::escape(&group)));
        href(format!("/jobs/new{}", group.unwrap_or_default()))
    };
    view! {
        <PageHeader title=text!(jobs.title)>
            <a class="button primary" href=new_job hidden=move || !me.may_anywhere(Right::Edit)>
                {text!(jobs.new_job)}
            </a>
        </PageHeader>
        {live(fetch, move |data| job_list(data, query, created))}
    }
}

fn filter(query: Query) -> JobFilter {
    JobFilter {
        group: query.get("group"),
        tag: tags::chosen(query),
        search: query.get("search"),
        status: query.get("status"),
        sort: query.get("sort").unwrap_or_default(),
        recent: Some(RECENT_RUNS),
        limit: Some(PAGE_SIZE),
        cursor: query.cursor(),
    }
}

fn job_list(data: Memo<Listing>, query: Query, created: Option<JobId>) -> AnyView {
    let groups = Memo::new(move |_| data.read().groups.clone());
    let jobs = Memo::new(move |_| data.read().jobs.items.clone());
    let me = CurrentUser::get();
    let selection = Selection::among(jobs, query);
    let run_with = RwSignal::new(None);
    let row = move |job| job_row(job, groups, query, selection, run_with, created);
    let no_groups = Memo::new(move |_| groups.read().iter().all(|group| group.built_in));
    let no_jobs = Memo::new(move |_| data.read().jobs.items.is_empty());
    let filtered = Memo::new(move |_| data.read().is_filtered);
    let empty = move || {
        let (title, advice, step, href) = match no_jobs
            .get()
            .then(|| (no_groups.get(), filtered.get()))?
        {
            (_, false) if !me.may_anywhere(Right::Edit) => {
                let advice = if me.has_no_role() {
                    text!(executors.no_role)
                } else {
                    text!(jobs.explanation)
                };
                let notice = view! { <div class="card empty"><h2>{text!(jobs.none)}</h2> <p>{advice}</p></div> };
                return Some(notice.into_any());
            }
            (true, false) if me.is_admin() => (
                text!(jobs.no_group),
                text!(groups.explanation),
                text!(groups.create_first),
                "/groups/new",
            ),
            (_, true) => (
                text!(jobs.no_match),
                text!(page.widen),
                text!(page.clear_filters),
                "/jobs",
            ),
            _ => (
                text!(jobs.none),
                text!(jobs.explanation),
                text!(jobs.create_first),
                "/jobs/new",
            ),
        };
        Some(view! { <Empty title advice step href /> }.into_any())
    };

    view! {
        <Filters query groups data attr:hidden=move || no_jobs.get() && !filtered.get() />
        <TagBar query />
        <BulkBar selection />
        {empty}
        <div class="card" hidden=no_jobs>
            <table class="jobs">
                <thead>
                    <tr>
                        <th><div class="pick">{selection.select_all_checkbox(text!(job_list.select_all))} {text!(jobs.job)}</div></th>
                        <th>{text!(jobs.schedule)}</th>
                        <th>{text!(jobs.next)}</th>
                        <th>{text!(jobs.last)}</th>
                        <th><span class="unseen">{text!(page.actions)}</span></th>
                    </tr>
                </thead>
                <tbody>{rows(move || jobs.get(), |job| job.id, row)}</tbody>
            </table>
        </div>
        <RunWithDialog job=run_with groups />
        <Pager query next=Signal::derive(move || Some(data.read().jobs.next?.to_string())) />
    }
    .into_any()
}

#[component]
fn Filters(query: Query, groups: Memo<Vec<Group>>, data: Memo<Listing>) -> impl IntoView {
    let names = move || {
        groups
            .read()
            .iter()
            .map(|group| (group.name.clone(), group.name.clone()))
            .collect()
    };
    let options = with_blank(text!(jobs.all_groups), Signal::derive(names));
    let statuses = labelled_options(vec![
        ("", text!(job_list.any_status)),
        (JobStatus::Started.as_str(), text!(job_list.started)),
        (JobStatus::Stopped.as_str(), text!(jobs.stopped)),
        (JobStatus::Failing.as_str(), text!(job_list.failing)),
    ]);
    let orders = labelled_options(vec![
        (JobOrder::Oldest.as_str(), text!(job_list.oldest)),
        (JobOrder::Newest.as_str(), text!(job_list.newest)),
        (JobOrder::Name.as_str(), text!(job_list.by_name)),
        (JobOrder::Next.as_str(), text!(job_list.by_next)),
        (JobOrder::Updated.as_str(), text!(job_list.by_change)),
    ]);
    let counted = Memo::new(move |_| JobFilter {
        cursor: None,
        ..filter(query)
    });
    let reply = polled(COUNT_POLL_INTERVAL, move || {
        let filter = counted.get();
        async move { Ok((filter.clone(), count_jobs(filter).await?)) }
    });
    let total = translated(move |locale| match reply.get() {
        Some((asked, number)) if asked == counted.get() => tr!(locale, job_list.total, number),
        _ => String::new(),
    });
    let failing = Memo::new(move |_| {
        data.read()
            .jobs
            .items
            .iter()
            .filter(|job| job.last_run.is_some_and(|run| run.state.is_failure()))
            .count()
    });

    view! {
        <div class="filters job-filters" role="search">
            <SearchField query label=text!(job_list.search) />
            <Select
                options
                value=Signal::derive(move || query.get::<String>("group").unwrap_or_default())
                on_pick=move |group| query.set("group", group)
                attr:aria-label=text!(job.group)
            />
            <TagFilter query />
            <Select
                options=statuses
                value=Signal::derive(move || filter(query).status.map_or("", JobStatus::as_str).to_owned())
                on_pick=move |status| query.set("status", status)
                attr:aria-label=text!(job_list.status)
            />
            <Select
                options=orders
                value=Signal::derive(move || filter(query).sort.to_string())
                on_pick=move |order| query.set("sort", order)
                attr:aria-label=text!(job_list.order)
            />
            <span class="muted total">{total}</span>
            <span class="badge bad" hidden=move || failing.get() == 0>
                {translated(move |locale| tr!(locale, jobs.failing, number = failing.get()))}
            </span>
        </div>
    }
}
