//! One job: its settings, history, dependencies and changes.

mod alarm_notice;
mod backfill;
mod changes;
mod graph;
mod grid;
mod history;
mod run_for;
mod settings;
mod timers;
mod waits;

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use onbeat_model::{Job, JobId, Right};

use self::alarm_notice::AlarmNotice;
use self::backfill::Backfill;
use self::changes::ChangeList;
use self::graph::Graph;
use self::grid::DayGrid;
use self::history::History;
use self::run_for::{RunFor, RunForDialog};
use self::settings::Settings;
use self::timers::PendingTimers;
use self::waits::Waits;
use crate::api::jobs::{delete_job, get_job};
use crate::components::{
    Command, ConfirmPrompt, CurrentUser, HoldsInForce, JobCommands, PageHeader, delete_command,
    live, with_id,
};
use crate::href;
use crate::language::text;

#[component]
pub fn JobPage() -> impl IntoView {
    with_id(|id: JobId| {
        // The details are taken away during a deletion, or they would poll for the job that is gone.
        let is_deleting = RwSignal::new(false);
        let navigate = use_navigate();
        let delete = delete_command(move |discard_timers| {
            is_deleting.set(true);
            let navigate = navigate.clone();
            async move {
                let outcome = delete_job(id, discard_timers).await;
                match outcome {
                    Ok(()) if !is_deleting.is_disposed() => {
                        navigate(&href("/jobs"), Default::default())
                    }
                    _ => _ = is_deleting.try_set(false),
                }
                outcome
            }
        });
        let content = move || match is_deleting.get() {
            true => view! { <p class="loading" role="status">{text!(page.loading)}</p> }.into_any(),
            false => untrack(|| live(move || get_job(id), move |job| job_details(job, delete))),
        };
        content.into_any()
    })
}

fn job_details(job: Memo<Job>, delete: Command) -> AnyView {
    let id = job.read_untracked().id;
    let name = Memo::new(move |_| job.read().spec.name.clone());
    let run_for = RwSignal::new(None);
    HoldsInForce::get().put_first_for(job);
    view! {
        <PageHeader title=name.into()><Actions job run_for delete /></PageHeader>
        <AlarmNotice id />
        <Waits job run_for />
        <PendingTimers id />
        <Settings job />
        <Graph id />
        <DayGrid job run_for />
        <History job />
        <ChangeList job />
        <RunForDialog run_for />
    }
    .into_any()
}

#[component]
fn Actions(job: Memo<Job>, run_for: RwSignal<Option<RunFor>>, delete: Command) -> impl IntoView {
    let id = job.read_untracked().id;
    let me = CurrentUser::get();
    let forbidden = move |right| move || !me.may(right, &job.read().spec.group);
    let commands = JobCommands::of(job);
    let prompt = ConfirmPrompt::get();
    let delete = commands.delete_confirmation(delete);
    let ask_for_day = move |_| {
        run_for.set(Some(RunFor {
            job: id,
            name: job.read().spec.name.clone(),
            time: String::new(),
            zone: None,
        }))
    };
    view! {
        <div class="actions with-status job-actions">
            <Backfill job />
            <button hidden=forbidden(Right::Operate) on:click=ask_for_day>{text!(repair.open_run_for)}</button>
            <a class="button" hidden=forbidden(Right::Operate) href=href(format!("/holds/new?job={id}"))>{text!(holds.verb)}</a>
            <button hidden=forbidden(Right::Edit) on:click=move |_| prompt.ask(delete)>{text!(action.delete)}</button>
            <a class="button" hidden=move || !me.may_copy(&job.read()) href=href(format!("/jobs/new?copy={id}"))>{text!(job_page.copy)}</a>
            <a class="button" hidden=forbidden(Right::Edit) href=href(format!("/jobs/{id}/edit"))>{text!(action.edit)}</a>
            <button hidden=forbidden(Right::Operate) on:click=move |_| commands.toggle()>
                {commands.toggle_verb}
            </button>
            <button class="primary" hidden=forbidden(Right::Operate) on:click=move |_| commands.run_now.run()>
                {text!(jobs.run_now)}
            </button>
        </div>
    }
}
