//! Merges someone else's edit into the form, shows it, and offers a choice where it clashes with the user's own.

use leptos::html::Section;
use leptos::prelude::*;
use onbeat_model::JobDraft;

use super::inputs::{JobInputs, Setting, merge};
use super::saving::TheirEdit;
use crate::components::{changed_fields, field_label};
use crate::language::{actor_name, text, tr, translated};

pub fn their_edit_panel(
    TheirEdit {
        before,
        after,
        actors,
    }: TheirEdit,
    inputs: JobInputs,
) -> AnyView {
    let base = JobInputs::new(JobDraft::from(&before));
    let theirs = JobInputs::new(JobDraft::from(&after));
    let clashes = RwSignal::new(Vec::new());
    Effect::new(move || clashes.set(merge(base, inputs, theirs)));
    let panel = NodeRef::<Section>::new();
    panel.on_load(|panel| request_animation_frame(move || _ = panel.focus()));

    let title = translated(move |locale| {
        let names: Vec<_> = actors
            .iter()
            .map(|actor| actor_name(actor, locale))
            .collect();
        match names.join(", ") {
            names if names.is_empty() => tr!(locale, conflict.edited),
            names => tr!(locale, merge.changed_by, names),
        }
    });
    let clash = move |setting: Setting| {
        let label = match setting.path {
            "schedule" => text!(jobs.schedule),
            "task" => text!(merge.group_and_task),
            "canary" => text!(targeting.canary),
            path => field_label(path),
        };
        let take_theirs = move |_| {
            setting.copy(theirs, inputs);
            clashes.write().retain(|other| other.path != setting.path);
        };
        view! {
            <li>
                <span class="name">{label}</span>
                <button type="button" on:click=take_theirs>{text!(merge.take_theirs)}</button>
            </li>
        }
    };
    view! {
        <section class="card fields their-edit" node_ref=panel role="alert" tabindex="-1">
            <h2>{title}</h2>
            {changed_fields(&before, &after)}
            <p>{text!(merge.advice)}</p>
            <Show when=move || !clashes.read().is_empty()>
                <p class="notice warning">{text!(merge.clashes)}</p>
                <ul><For each=move || clashes.get() key=|setting| setting.path children=clash /></ul>
            </Show>
        </section>
    }
    .into_any()
}
