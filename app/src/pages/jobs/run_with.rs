//! The dialog that runs a job once with other parameters than its own, or on one executor.

use leptos::ev::SubmitEvent;
use leptos::html::Dialog;
use leptos::prelude::*;
use onbeat_model::{Executor, ExecutorState, Group, Job, Right, TriggerRequest};

use crate::api::jobs::trigger_job;
use crate::components::{CurrentUser, ErrorNotice, Select, open_run, with_blank};
use crate::i18n::Locale;
use crate::language::{LanguageSetting, text, tr, translated};

/// The dialog is open while there is a `job`.
#[component]
pub fn RunWithDialog(job: RwSignal<Option<Job>>, groups: Memo<Vec<Group>>) -> impl IntoView {
    let dialog = NodeRef::<Dialog>::new();
    let params = RwSignal::new(String::new());
    let executor = RwSignal::new(String::new());
    let error = RwSignal::new(None);
    Effect::new(move || match (dialog.get(), job.get()) {
        (Some(dialog), Some(job)) => {
            params.set(job.spec.params);
            executor.set(String::new());
            error.set(None);
            _ = dialog.show_modal();
        }
        (Some(dialog), None) => dialog.close(),
        (None, _) => {}
    });
    let me = CurrentUser::get();
    let params_are_fixed = move || {
        job.read().as_ref().is_some_and(|job| {
            job.spec.task.is_command() && !me.may(Right::EditScripts, &job.spec.group)
        })
    };
    let language = LanguageSetting::get();
    let choices = Memo::new(move |_| {
        let Some(job) = job.get() else {
            return Vec::new();
        };
        let mut choices = executor_choices(&job, &groups.read(), language.locale());
        // The chosen one stays when it leaves, so that the select never shows another choice than the one that is sent.
        let chosen = executor.get();
        if !chosen.is_empty() && choices.iter().all(|(address, _)| *address != chosen) {
            choices.push((chosen.clone(), chosen));
        }
        choices
    });

    let trigger = Action::new(move |job: &Job| {
        let request = TriggerRequest {
            params: Some(params.get_untracked()).filter(|params| *params != job.spec.params),
            executor: Some(executor.get_untracked()).filter(|address| !address.is_empty()),
            ..TriggerRequest::default()
        };
        trigger_job(job.id, request)
    });
    let open_run = open_run();
    Effect::new(move || match trigger.value().get() {
        Some(Ok(run)) => open_run(run),
        outcome => error.set(outcome.and_then(Result::err)),
    });
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        if let Some(job) = job.get().filter(|_| !trigger.pending().get()) {
            trigger.dispatch(job);
        }
    };
    let title = translated(move |locale| {
        tr!(
            locale,
            job_list.run_title,
            name = job.get().map(|job| job.spec.name).unwrap_or_default()
        )
    });

    view! {
        <dialog node_ref=dialog aria-labelledby="run-with" on:close=move |_| job.set(None)>
            <form class="run-with" on:submit=submit>
                <h2 id="run-with">{title}</h2>
                <div class="field">
                    <label for="other-params">{text!(job.params)}</label>
                    <textarea
                        id="other-params"
                        class="code"
                        rows="5"
                        spellcheck="false"
                        readonly=params_are_fixed
                        prop:value=params
                        on:input=move |event| params.set(event_target_value(&event))
                    />
                    <p class="note">{text!(job_list.run_hint)}</p>
                </div>
                <div class="field" hidden=move || choices.read().is_empty()>
                    <label for="one-executor">{text!(targeting.executor)}</label>
                    <Select
                        options=with_blank(text!(targeting.any_executor), choices.into())
                        value=executor
                        on_pick=move |picked| executor.set(picked)
                        attr:id="one-executor"
                    />
                </div>
                <ErrorNotice error />
                <div class="actions">
                    <button type="button" on:click=move |_| job.set(None)>{text!(action.cancel)}</button>
                    <button class="primary">{text!(job_list.run)}</button>
                </div>
            </form>
        </dialog>
    }
}

/// Gives the address and the description of each live executor that has the job's labels.
fn executor_choices(job: &Job, groups: &[Group], locale: Locale) -> Vec<(String, String)> {
    let choice = |executor: &Executor| {
        let mut parts = vec![executor.address.to_string(), executor.labels.to_string()];
        parts.extend(executor.reserved.then(|| tr!(locale, targeting.reserved)));
        parts.retain(|part| !part.is_empty());
        (executor.address.to_string(), parts.join(" · "))
    };
    groups
        .iter()
        .filter(|group| group.name == job.spec.group && !group.built_in)
        .flat_map(|group| &group.executors)
        .filter(|executor| executor.state == ExecutorState::Live)
        .filter(|executor| executor.labels.has_all(&job.spec.labels))
        .map(choice)
        .collect()
}
