//! The form that creates and edits a job.

mod entries;
mod preview;
mod schedule;

use leptos::prelude::*;
use onbeat_model::{Group, JobDraft, JobId, Misfire, Overlap, Route};

use self::entries::Entries;
use self::schedule::ScheduleSection;
use crate::api::groups::list_groups;
use crate::api::jobs::{create_job, get_job, update_job};
use crate::components::{
    CheckedForm, Empty, PageHeader, Query, SelectField, TextField, keyword_options, loaded, with_id,
};
use crate::language::text;

#[component]
pub fn NewJobPage() -> impl IntoView {
    let query = Query::of_page();
    let form = move |mut groups: Vec<Group>| {
        groups.retain(|group| !group.built_in);
        let wanted = query.get::<String>("group");
        let Some(group) = groups.iter().find(|group| Some(&group.name) == wanted.as_ref()).or(groups.first())
        else {
            let (title, advice, step) =
                (text!(jobs.no_group), text!(groups.explanation), text!(groups.create_first));
            return view! { <Empty title advice step href="/groups/new" /> }.into_any();
        };
        job_form(None, Entries::blank(&group.name), groups)
    };
    view! { <PageHeader title=text!(jobs.new_job) /> {loaded(list_groups, form)} }
}

#[component]
pub fn EditJobPage() -> impl IntoView {
    with_id(|id: JobId| {
        let form = loaded(
            move || async move { Ok((get_job(id).await?, list_groups().await?)) },
            move |(job, groups)| job_form(Some(id), Entries::new(JobDraft::from(&job.spec)), groups),
        );
        view! { <PageHeader title=text!(job.edit) /> {form} }.into_any()
    })
}

fn job_form(id: Option<JobId>, entries: Entries, groups: Vec<Group>) -> AnyView {
    let save = Action::new(move |()| {
        let draft = untrack(|| entries.draft());
        async move {
            match id {
                Some(id) => update_job(id, draft).await.map(drop),
                None => create_job(draft).await.map(drop),
            }
        }
    });
    let verb = if id.is_some() { text!(action.save) } else { text!(job.create) };
    let group_option = |Group { name, title, .. }| {
        let label = if title.is_empty() { name.clone() } else { format!("{name} · {title}") };
        (name, label)
    };
    let options = Signal::stored(groups.into_iter().map(group_option).collect());

    view! {
        <CheckedForm flaws=Signal::derive(move || entries.flaws()) save verb back="/jobs">
            <section class="card fields">
                <div class="pair">
                    <TextField
                        path="name"
                        label=text!(job.name)
                        value=entries.name
                        hint=text!(job.name_hint)
                    />
                    <SelectField
                        path="group"
                        label=text!(job.group)
                        value=entries.group
                        options
                        hint=text!(job.group_hint)
                    />
                </div>
                <Show when=move || entries.has_handler()>
                    <TextField
                        path="task.handler"
                        label=text!(job.handler)
                        value=entries.handler
                        hint=text!(job.handler_hint)
                        code=true
                    />
                </Show>
                <TextField
                    path="params"
                    label=text!(job.params)
                    value=entries.params
                    hint=text!(job.params_hint)
                    code=true
                    multiline=true
                />
            </section>
            <ScheduleSection entries job=id />
            <MoreSettings entries />
        </CheckedForm>
    }
    .into_any()
}

#[component]
fn MoreSettings(entries: Entries) -> impl IntoView {
    let Entries { description, owner, timeout, retries, route, overlap, misfire, .. } = entries;
    view! {
        <details class="card">
            <summary>{text!(job.more)} <span class="muted">{text!(job.more_hint)}</span></summary>
            <div class="fields">
                <TextField path="description" label=text!(job.description) value=description multiline=true />
                <div class="pair">
                    <TextField path="owner" label=text!(job.owner) value=owner hint=text!(job.owner_hint) />
                    <SelectField
                        path="route"
                        label=text!(job.route)
                        value=route
                        options=keyword_options(Route::ALL)
                        hint=text!(job.route_hint)
                    />
                    <TextField
                        path="timeout"
                        label=text!(job.timeout)
                        value=timeout
                        hint=text!(job.timeout_hint)
                    />
                    <TextField
                        path="retries"
                        label=text!(job.retries)
                        value=retries
                        hint=text!(job.retries_hint)
                    />
                    <SelectField
                        path="overlap"
                        label=text!(job.overlap)
                        value=overlap
                        options=keyword_options(Overlap::ALL)
                        hint=text!(job.overlap_hint)
                    />
                    <SelectField
                        path="misfire"
                        label=text!(job.misfire)
                        value=misfire
                        options=keyword_options(Misfire::ALL)
                        hint=text!(job.misfire_hint)
                    />
                </div>
            </div>
        </details>
    }
}
