//! The dialog that reruns a run with other parameters, or exactly as it was.

use leptos::ev::SubmitEvent;
use leptos::html::Dialog;
use leptos::prelude::*;
use onbeat_model::{RerunRequest, Run};

use crate::api::runs::rerun;
use crate::components::{ErrorNotice, open_run};
use crate::language::text;

/// The dialog offers to leave out the shards or items that succeeded while `partly_failed` holds.
#[component]
pub fn RerunWithDialog(
    run: Memo<Run>,
    is_open: RwSignal<bool>,
    partly_failed: Signal<bool>,
) -> impl IntoView {
    let id = run.read_untracked().id;
    let dialog = NodeRef::<Dialog>::new();
    let params = RwSignal::new(run.read_untracked().params.clone());
    let original = RwSignal::new(false);
    let failed_only = RwSignal::new(false);
    let error = RwSignal::new(None);
    let failed_only_label = match run.read_untracked().fan_out {
        Some(_) => text!(items.rerun_only),
        None => text!(run.rerun_failed_only),
    };
    Effect::new(move || match (dialog.get(), is_open.get()) {
        (Some(dialog), true) => {
            error.set(None);
            _ = dialog.show_modal();
        }
        (Some(dialog), false) => dialog.close(),
        (None, _) => {}
    });
    let request = Action::new(move |request: &RerunRequest| rerun(id, request.clone()));
    let open_run = open_run();
    Effect::new(move || match request.value().get() {
        Some(Ok(run)) => open_run(run),
        outcome => error.set(outcome.and_then(Result::err)),
    });
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        if !request.pending().get() {
            request.dispatch(RerunRequest {
                failed_only: failed_only.get(),
                params: (!original.get()).then(|| params.get()),
                original: original.get(),
            });
        }
    };

    view! {
        <dialog node_ref=dialog aria-labelledby="rerun-with" on:close=move |_| is_open.set(false)>
            <form class="run-with" on:submit=submit>
                <h2 id="rerun-with">{text!(run.rerun_title)}</h2>
                <div class="tick">
                    <input id="rerun-present" type="radio" name="task" checked on:change=move |_| original.set(false) />
                    <label for="rerun-present">{text!(run.rerun_present)}</label>
                </div>
                <div class="field">
                    <textarea
                        class="code"
                        rows="5"
                        spellcheck="false"
                        aria-label=text!(job.params)
                        disabled=original
                        prop:value=params
                        on:input=move |event| params.set(event_target_value(&event))
                    />
                </div>
                <div class="tick">
                    <input id="rerun-original" type="radio" name="task" on:change=move |_| original.set(true) />
                    <label for="rerun-original">{text!(run.rerun_original)}</label>
                </div>
                <div class="tick" hidden=move || !partly_failed.get()>
                    <input
                        id="rerun-failed-only"
                        type="checkbox"
                        on:change=move |event| failed_only.set(event_target_checked(&event))
                    />
                    <label for="rerun-failed-only">{failed_only_label}</label>
                </div>
                <ErrorNotice error />
                <div class="actions">
                    <button type="button" on:click=move |_| is_open.set(false)>{text!(action.cancel)}</button>
                    <button class="primary">{text!(run.rerun)}</button>
                </div>
            </form>
        </dialog>
    }
}
