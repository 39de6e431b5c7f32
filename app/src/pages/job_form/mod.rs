//! The form that creates, copies and edits a job.

mod fan_out;
mod inputs;
mod pairing;
mod saving;
mod schedule;
mod script;
mod secrets;
mod settings;
mod targeting;
mod task;
mod task_path;
mod templates;
mod their_edit;

use leptos::prelude::*;
use onbeat_model::{
    Group, HttpDraft, Job, JobDraft, JobId, OperationError, Right, ScheduleDraft, User,
};
use serde::{Deserialize, Serialize};

use self::fan_out::FanOutSection;
use self::inputs::{JobInputs, assign_to_fields, validate};
use self::saving::Saver;
use self::schedule::ScheduleSection;
use self::settings::{About, Alarms, Failures, Parents, Routing};
use self::task::TaskSection;
use self::their_edit::their_edit_panel;
use super::CreatedJob;
use crate::api::ApiError;
use crate::api::alarms::list_channels;
use crate::api::calendars::list_calendars;
use crate::api::groups::list_groups;
use crate::api::jobs::get_job;
use crate::api::session::me;
use crate::components::{
    CheckedForm, PageHeader, Query, SelectField, TextField, loaded, poll, with_id, with_query,
};

use crate::language::text;

/// What the form offers to choose from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Choices {
    user: User,
    /// The groups in which the user may edit jobs, with the built-in one last.
    groups: Vec<Group>,
    calendars: Vec<String>,
    channels: Vec<String>,
}

impl Choices {
    async fn fetch() -> Result<Self, ApiError> {
        let user = me().await?;
        let mut groups = list_groups().await?;
        groups.retain(|group| user.may(Right::Edit, &group.name));
        groups.sort_by_key(|group| group.built_in);
        let calendars = list_calendars()
            .await?
            .into_iter()
            .map(|calendar| calendar.name)
            .collect();
        let channels = list_channels()
            .await?
            .into_iter()
            .map(|channel| channel.name)
            .collect();
        Ok(Self {
            user,
            groups,
            calendars,
            channels,
        })
    }
}

#[component]
pub fn NewJobPage() -> impl IntoView {
    with_query(new_job_page)
}

fn new_job_page(query: Query) -> AnyView {
    let fetch = move || {
        let copy = query.get::<JobId>("copy");
        let wanted = query.get::<String>("group");
        async move {
            let choices = Choices::fetch().await?;
            let mut draft = match copy {
                Some(id) => copy_of(&get_job(id).await?),
                None => JobDraft {
                    schedule: Some(ScheduleDraft::default()),
                    ..JobDraft::default()
                },
            };
            let wanted = wanted.unwrap_or(draft.group);
            let group = choices
                .groups
                .iter()
                .find(|group| group.name == wanted)
                .or(choices.groups.first());
            let group = group.ok_or(OperationError::Forbidden)?;
            draft.group = group.name.clone();
            if group.built_in && copy.is_none() {
                draft.task.http = Some(HttpDraft::default());
            }
            Ok((draft, choices))
        }
    };
    view! {
        <PageHeader title=text!(jobs.new_job) />
        {loaded(fetch, |(draft, choices)| job_form(None, draft, choices))}
    }
    .into_any()
}

fn copy_of(job: &Job) -> JobDraft {
    JobDraft {
        name: format!("{}-copy", job.spec.name),
        ..JobDraft::from(&job.spec)
    }
}

#[component]
pub fn EditJobPage() -> impl IntoView {
    with_id(|id: JobId| {
        let fetch = move || async move {
            let job = get_job(id).await?;
            let choices = Choices::fetch().await?;
            if !choices.user.may(Right::Edit, &job.spec.group) {
                return Err(OperationError::Forbidden.into());
            }
            Ok((job, choices))
        };
        let form = loaded(fetch, |(job, choices)| {
            let draft = JobDraft::from(&job.spec);
            job_form(Some(job), draft, choices)
        });
        view! { <PageHeader title=text!(job.edit) /> {form} }.into_any()
    })
}

fn job_form(stored: Option<Job>, draft: JobDraft, choices: Choices) -> AnyView {
    let id = stored.as_ref().map(|job| job.id);
    let inputs = JobInputs::new(draft);
    let saver = Saver::new(stored);
    let created = CreatedJob::get();
    // Someone else's edit may name a group, a calendar or a channel that is newer than the form.
    let choices = RwSignal::new(choices);
    let fetch_choices = move || {
        let is_needed = saver.their_edit.read().is_some();
        async move {
            if is_needed {
                Choices::fetch().await.ok()
            } else {
                None
            }
        }
    };
    poll(fetch_choices, move |fresh| {
        choices.set(fresh?);
        None
    });
    let save = Action::new(move |()| {
        let draft = untrack(|| inputs.draft());
        let kind = inputs.schedule.kind.get_untracked();
        async move {
            let saved = saver
                .save(draft)
                .await
                .map_err(|error| assign_to_fields(error, kind))?;
            if id.is_none() {
                created.note(saved);
            }
            Ok(())
        }
    });
    let verb = if id.is_some() {
        text!(action.save)
    } else {
        text!(job.create)
    };
    let group_option = |Group { name, title, .. }: &Group| {
        (
            name.clone(),
            if title.is_empty() {
                name.clone()
            } else {
                format!("{name} · {title}")
            },
        )
    };
    let options = Signal::derive(move || choices.read().groups.iter().map(group_option).collect());
    let group = Memo::new(move |_| {
        choices
            .read()
            .groups
            .iter()
            .find(|group| group.name == *inputs.group.read())
            .cloned()
    });
    let may_script = Memo::new(move |_| {
        choices
            .read()
            .user
            .may(Right::EditScripts, &inputs.group.read())
    });
    let local = text!(job_form.local_hint);
    let remote = text!(job.group_hint);
    let hint = Signal::derive(move || {
        if *inputs.group.read() == Group::LOCAL {
            local.get()
        } else {
            remote.get()
        }
    });
    let calendars = Memo::new(move |_| choices.read().calendars.clone());
    let channels = Memo::new(move |_| choices.read().channels.clone());

    view! {
        <CheckedForm
            errors=Signal::derive(move || validate(inputs))
            save
            verb
            back="/jobs"
            returns=id.is_some()
            has_changes=has_changes(inputs)
            explains_refusal=Signal::derive(move || saver.their_edit.read().is_some())
        >
            {move || saver.their_edit.get().map(|edit| untrack(|| their_edit_panel(edit, inputs)))}
            <section class="card fields pair">
                <TextField path="name" label=text!(job.name) value=inputs.name hint=text!(job.name_hint) />
                <SelectField path="group" label=text!(job.group) value=inputs.group options hint />
            </section>
            <TaskSection inputs job=id group may_script />
            <ScheduleSection inputs job=id calendars />
            <div class="card folds">
                <Failures inputs />
                <Alarms inputs channels />
                <Routing inputs group />
                <FanOutSection inputs group may_script />
                <Parents inputs />
                <About inputs />
            </div>
        </CheckedForm>
    }
    .into_any()
}

/// A blank zone is filled in with the browser's, which is no change of the user's.
fn has_changes(inputs: JobInputs) -> Signal<bool> {
    let zone_was_blank = inputs.schedule.zone.read_untracked().is_empty();
    let typed = move || {
        let mut draft = inputs.draft();
        if let Some(schedule) = draft.schedule.as_mut().filter(|_| zone_was_blank) {
            schedule.zone = None;
        }
        draft
    };
    let initial = untrack(typed);
    Signal::derive(move || typed() != initial)
}
