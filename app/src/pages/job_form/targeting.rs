//! The form's fields that choose among a group's executors.

use leptos::prelude::*;
use onbeat_model::{ExecutorState, Group, Labels};

use super::inputs::TargetingInputs;
use crate::components::TextField;
use crate::language::{Text, text, tr, translated};

#[component]
pub fn TargetingFields(inputs: TargetingInputs, group: Memo<Option<Group>>) -> impl IntoView {
    // A mistyped label would otherwise show only when a run finds no executor.
    let with_count = move |hint: Text, own: RwSignal<String>| {
        let matching = move || {
            let wanted = Labels::parse(&own.read())
                .ok()
                .filter(|own| !own.is_empty())?;
            let of_job = Labels::parse(&inputs.labels.read()).ok()?;
            let group = group.read();
            let executors = group.as_ref()?.executors.iter();
            let live = executors.filter(|executor| executor.state == ExecutorState::Live);
            let has_both = |labels: &Labels| labels.has_all(&wanted) && labels.has_all(&of_job);
            Some(live.filter(|executor| has_both(&executor.labels)).count())
        };
        translated(move |locale| match matching() {
            Some(number) => tr!(locale, targeting.matching, hint = hint.get(), number),
            None => hint.get(),
        })
    };
    view! {
        <TextField
            path="labels"
            label=text!(targeting.labels)
            value=inputs.labels
            hint=with_count(text!(targeting.labels_hint), inputs.labels)
            example="zone=sh"
            code=true
        />
        <div class="pair">
            <TextField
                path="canary.labels"
                label=text!(targeting.canary_labels)
                value=inputs.canary_labels
                hint=with_count(text!(targeting.canary_labels_hint), inputs.canary_labels)
                example="track=next"
                code=true
            />
            <TextField
                path="canary.share"
                label=text!(targeting.canary_share)
                value=inputs.canary_share
                hint=text!(targeting.canary_share_hint)
                example="10%"
            />
        </div>
    }
    .into_any()
}
