//! One job: its settings, history, dependencies and changes.

mod backfill;
mod changes;
mod graph;
mod history;
mod settings;

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use onbeat_model::{Job, JobId, Right, TriggerRequest};

use self::backfill::Backfill;
use self::changes::ChangeList;
use self::graph::Graph;
use self::history::History;
use self::settings::Settings;
use crate::api::jobs::{delete_job, get_job, start_job, stop_job, trigger_job};
use crate::components::{Command, Me, PageHeader, Prompts, Question, live, open_run, with_id};
use crate::href;
use crate::language::{say, text, translated};

#[component]
pub fn JobPage() -> impl IntoView {
    with_id(|id: JobId| live(move || get_job(id), job_details))
}

fn job_details(job: Memo<Job>) -> AnyView {
    let id = job.read_untracked().id;
    let name = Memo::new(move |_| job.read().spec.name.clone());
    view! {
        <PageHeader title=name.into()><Actions job /></PageHeader>
        <Settings job />
        <Graph id />
        <History job />
        <ChangeList job />
    }
    .into_any()
}

#[component]
fn Actions(job: Memo<Job>) -> impl IntoView {
    let (id, me) = (job.read_untracked().id, Me::get());
    let barred = move |right| move || !me.may(right, &job.read().spec.group);
    let enabled = move || job.read().spec.enabled;
    let run_now = Command::then(move || trigger_job(id, TriggerRequest::default()), open_run());
    let (start, stop) = (Command::new(move || start_job(id)), Command::new(move || stop_job(id)));
    let toggle =
        translated(move |locale| if enabled() { say!(locale, jobs.stop) } else { say!(locale, jobs.start) });
    let (prompts, navigate) = (Prompts::get(), use_navigate());
    let delete = Question {
        title: translated(move |locale| {
            say!(locale, jobs.delete_question, name = job.read().spec.name.clone())
        }),
        consequence: text!(jobs.delete_consequence),
        verb: text!(action.delete),
        // The page goes first, or it would ask again for the job that is gone.
        command: Command::new(move || {
            navigate(&href("/jobs"), Default::default());
            delete_job(id)
        }),
    };
    view! {
        <div class="actions with-status job-actions">
            <Backfill job />
            <button hidden=barred(Right::Edit) on:click=move |_| prompts.ask(delete)>{text!(action.delete)}</button>
            <a class="button" hidden=move || !me.may_copy(&job.read()) href=href(format!("/jobs/new?copy={id}"))>{text!(job_page.copy)}</a>
            <a class="button" hidden=barred(Right::Edit) href=href(format!("/jobs/{id}/edit"))>{text!(action.edit)}</a>
            <button hidden=barred(Right::Operate) on:click=move |_| if enabled() { stop.run() } else { start.run() }>
                {toggle}
            </button>
            <button class="primary" hidden=barred(Right::Operate) on:click=move |_| run_now.run()>
                {text!(jobs.run_now)}
            </button>
        </div>
    }
}
