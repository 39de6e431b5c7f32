//! The form's fields for a task: a handler, a script or an HTTP call.

use std::collections::BTreeSet;

use leptos::prelude::*;
use onbeat_model::{Group, JobId, Method, Step, Task};

use super::inputs::{JobInputs, TaskInputs, TaskKind};
use super::script::ScriptFields;
use super::secrets::SecretsField;
use super::task_path::task_path;
use crate::components::{
    PairColumn, PairsField, SelectField, SpanField, TextField, segments, suggestions,
};
use crate::language::{step_name, text, tr, translated};

/// `may_script` says whether the user may decide what code the chosen group runs.
#[component]
pub fn TaskSection(
    inputs: JobInputs,
    job: Option<JobId>,
    group: Memo<Option<Group>>,
    may_script: Memo<bool>,
) -> impl IntoView {
    let is_locked = Memo::new(move |_| inputs.locks_tasks(may_script.get()));
    let fixed_command = Signal::derive(move || {
        inputs.task.kind.get() == TaskKind::Handler
            && !may_script.get()
            && Task::Handler(inputs.task.handler.get()).is_command()
    });
    view! {
        <section class="card fields">
            <TaskFields step=Step::First inputs=inputs.task job group may_script is_locked />
            <TextField
                path="params"
                label=text!(job.params)
                value=inputs.params
                hint=text!(job_form.params_hint)
                code=true
                multiline=true
                readonly=fixed_command
            />
            <SecretsField chosen=inputs.secrets group may_script />
        </section>
    }
}

/// `job` is the job whose saved versions of the script are offered.
/// While `is_locked`, the job's secrets keep the user from changing the task.
#[component]
pub fn TaskFields(
    step: Step,
    inputs: TaskInputs,
    job: Option<JobId>,
    group: Memo<Option<Group>>,
    may_script: Memo<bool>,
    is_locked: Memo<bool>,
) -> impl IntoView {
    let task = inputs.kind;
    let built_in = Memo::new(move |_| group.read().as_ref().is_some_and(|group| group.built_in));
    // The built-in group takes only HTTP calls. The effect remembers the kind that had to give way, for another group.
    Effect::new(move |displaced: Option<Option<TaskKind>>| {
        if built_in.get() {
            let kind = task.get_untracked();
            task.set(TaskKind::Http);
            return Some(kind);
        }
        if let Some(kind) = displaced
            .flatten()
            .filter(|_| task.get_untracked() == TaskKind::Http)
        {
            task.set(kind);
        }
        None
    });
    let was_script = task.get_untracked() == TaskKind::Script;
    let switch = move || {
        let mut kinds = vec![
            (TaskKind::Handler, text!(job_form.kind_handler)),
            (TaskKind::Script, text!(job_form.kind_script)),
            (TaskKind::Http, text!(job_form.kind_http)),
        ];
        kinds.retain(|(kind, _)| match kind {
            TaskKind::Handler => !built_in.get(),
            TaskKind::Script => !built_in.get() && (was_script || may_script.get()),
            TaskKind::Http => true,
        });
        kinds
    };
    let key = |kinds: &Vec<(TaskKind, _)>| kinds.len();
    let is = move |kind| move || task.get() == kind;
    let scripts_are_off = move || group.read().as_ref().is_some_and(|group| !group.scripts);

    view! {
        <Show when=move || is_locked.get()><p class="notice">{text!(secrets.task_locked)}</p></Show>
        <fieldset class="field stacked" disabled=is_locked>
            <For each=move || [switch()] key children=move |kinds| segments(step.field(), step_name(step), task, kinds) />
            <Show when=is(TaskKind::Handler)><HandlerField step inputs group /></Show>
            <Show when=is(TaskKind::Http)><HttpFields step inputs /></Show>
        </fieldset>
        <Show when=is(TaskKind::Script)>
            <p class="notice warning" hidden=move || !scripts_are_off()>
                {text!(input_error.scripts_not_allowed)}
            </p>
            <ScriptFields step inputs job readonly=Signal::derive(move || !may_script.get()) />
        </Show>
    }
}

#[component]
fn HandlerField(step: Step, inputs: TaskInputs, group: Memo<Option<Group>>) -> impl IntoView {
    let announced = Signal::derive(move || {
        let executors = group.get().into_iter().flat_map(|group| group.executors);
        let names = executors
            .filter_map(|executor| executor.offer)
            .flat_map(|capabilities| capabilities.handlers);
        Vec::from_iter(names.collect::<BTreeSet<_>>())
    });
    let hint = translated(move |locale| match &announced.get()[..] {
        [] => tr!(locale, job.handler_hint),
        names if names.len() > 8 => tr!(
            locale,
            job_form.announced,
            names = names[..8].join(", ") + " …"
        ),
        names => tr!(locale, job_form.announced, names = names.join(", ")),
    });
    view! {
        <TextField
            path=task_path!(step, "handler")
            label=text!(job.handler)
            value=inputs.handler
            hint
            list=task_path!(step, "handlers")
            code=true
        />
        {suggestions(task_path!(step, "handlers"), announced)}
    }
}

#[component]
fn HttpFields(step: Step, inputs: TaskInputs) -> impl IntoView {
    let options = Signal::stored(
        Method::ALL
            .iter()
            .map(|method| (method.to_string(), method.to_string()))
            .collect(),
    );
    let plain = [
        PairColumn::Plain(text!(job_form.header_name)),
        PairColumn::Plain(text!(job_form.header_value)),
    ];
    let secret = [plain[0], PairColumn::Secret(text!(job_form.secret_value))];
    view! {
        <div class="request-line">
            <SelectField path=task_path!(step, "http.method") label=text!(job_form.method) value=inputs.method options />
            <TextField
                path=task_path!(step, "http.url")
                label=text!(job_form.url)
                value=inputs.url
                hint=text!(job_form.url_hint)
                code=true
            />
        </div>
        <details class="inner">
            <summary>{text!(job_form.request)}</summary>
            <div class="fields">
                <PairsField
                    path=task_path!(step, "http.headers")
                    label=text!(job_form.headers)
                    value=inputs.headers
                    hint=text!(job_form.headers_hint)
                    add=text!(job_form.add_header)
                    columns=plain
                />
                <PairsField
                    path=task_path!(step, "http.secret_headers")
                    label=text!(job_form.secret_headers)
                    value=inputs.secret_headers
                    hint=text!(job_form.secret_headers_hint)
                    add=text!(job_form.add_secret)
                    columns=secret
                />
                <TextField
                    path=task_path!(step, "http.body")
                    label=text!(job_form.body)
                    value=inputs.body
                    hint=text!(job_form.body_hint)
                    code=true
                    multiline=true
                />
                <div class="pair">
                    <TextField
                        path=task_path!(step, "http.expect_status")
                        label=text!(job_form.expect_status)
                        value=inputs.expect_status
                        hint=text!(job_form.expect_status_hint)
                    />
                    <SpanField
                        path=task_path!(step, "http.timeout")
                        label=text!(job_form.http_timeout)
                        value=inputs.http_timeout
                        hint=text!(job_form.http_timeout_hint)
                    />
                </div>
            </div>
        </details>
    }
}
