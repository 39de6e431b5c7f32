//! The form's section that divides each run into items.

use leptos::prelude::*;
use onbeat_model::{Group, Step};

use super::inputs::JobInputs;
use super::settings::Fold;
use super::task::TaskFields;
use crate::components::{Checkbox, TextField};
use crate::language::{step_name, text};

#[component]
pub fn FanOutSection(
    inputs: JobInputs,
    group: Memo<Option<Group>>,
    may_script: Memo<bool>,
) -> impl IntoView {
    let fan_out = inputs.fan_out;
    let is_locked = Memo::new(move |_| inputs.locks_tasks(may_script.get()));
    let task = move |step| {
        view! {
            <section class="fields step" aria-label=step_name(step)>
                <TaskFields step inputs=inputs.task_of(step) job=None group may_script is_locked />
            </section>
        }
        .into_any()
    };
    view! {
        <Fold title=text!(fan_out.title) hint=text!(fan_out.summary) open=fan_out.enabled.get_untracked()>
            <fieldset class="field" disabled=is_locked>
                <Checkbox id="fan_out" label=text!(fan_out.enabled) hint=text!(fan_out.enabled_hint) value=fan_out.enabled />
            </fieldset>
            <Show when=move || fan_out.enabled.get()>
                {task(Step::Item)}
                <div class="pair">
                    <TextField
                        path="fan_out.concurrency"
                        label=text!(fan_out.concurrency)
                        value=fan_out.concurrency
                        hint=text!(fan_out.concurrency_hint)
                    />
                    <TextField
                        path="fan_out.tolerate"
                        label=text!(fan_out.tolerate)
                        value=fan_out.tolerate
                        hint=text!(fan_out.tolerate_hint)
                        example="0"
                    />
                </div>
                <fieldset class="field" disabled=is_locked>
                    <Checkbox id="fan_out.then" label=text!(fan_out.has_then) hint=text!(fan_out.has_then_hint) value=fan_out.has_then />
                </fieldset>
                <Show when=move || fan_out.has_then.get()>{task(Step::Then)}</Show>
            </Show>
        </Fold>
    }
}
