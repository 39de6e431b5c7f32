//! The script editor: a real textarea over a coloured copy, so that input methods and undo work.

mod history;
mod indent;
mod syntax;

use leptos::ev::KeyboardEvent;
use leptos::html::Textarea;
use leptos::prelude::*;
use onbeat_model::{JobId, ScriptLanguage, Step};

use self::history::History;
use super::inputs::TaskInputs;
use super::task_path::task_path;
use super::templates::template;
use crate::components::{FieldFeedback, SelectField, TextField};
use crate::language::text;

fn name(language: ScriptLanguage) -> &'static str {
    match language {
        ScriptLanguage::Shell => "Shell",
        ScriptLanguage::Python => "Python",
        ScriptLanguage::Node => "Node.js",
        ScriptLanguage::Php => "PHP",
        ScriptLanguage::Powershell => "PowerShell",
        ScriptLanguage::Groovy => "Java (Groovy)",
    }
}

#[component]
pub fn ScriptFields(
    step: Step,
    inputs: TaskInputs,
    job: Option<JobId>,
    readonly: Signal<bool>,
) -> impl IntoView {
    let language = Memo::new(move |_| inputs.script_language());
    // Changing the language replaces the script only while it is blank or an unedited template.
    Effect::new(move |before: Option<ScriptLanguage>| {
        let now = language.get();
        let source = inputs.source.get_untracked();
        if before.is_some_and(|before| source == template(before) || source.trim().is_empty()) {
            inputs.source.set(template(now).to_owned());
        }
        now
    });
    let options = ScriptLanguage::ALL
        .iter()
        .map(|language| (language.to_string(), name(*language).to_owned()));
    let options = Signal::stored(options.collect());

    view! {
        <fieldset class="field pair" disabled=readonly>
            <SelectField
                path=task_path!(step, "script.language")
                label=text!(script.language)
                value=inputs.language
                options
            />
            <Show when=move || step == Step::First>
                <TextField path="task.script.note" label=text!(script.note) value=inputs.note hint=text!(script.note_hint) />
            </Show>
        </fieldset>
        <Editor path=task_path!(step, "script.source") source=inputs.source language readonly />
        {job.map(|job| view! { <History inputs job readonly /> })}
    }
}

#[component]
fn Editor(
    path: &'static str,
    source: RwSignal<String>,
    language: Memo<ScriptLanguage>,
    readonly: Signal<bool>,
) -> impl IntoView {
    let editable_hint = text!(script.source_hint);
    let locked_hint = text!(script.locked);
    let hint = Signal::derive(move || {
        if readonly.get() {
            locked_hint.get()
        } else {
            editable_hint.get()
        }
    });
    let FieldFeedback {
        invalid,
        edited,
        note,
    } = FieldFeedback::on(path, Some(hint));
    let input = NodeRef::<Textarea>::new();
    Effect::new(move || {
        let source = source.get();
        // Writing back what was just typed would end an input method's composition.
        if let Some(input) = input.get().filter(|input| input.value() != source) {
            input.set_value(&source);
        }
    });
    let on_input = move |event| {
        source.set(event_target_value(&event));
        edited.set(true);
    };
    // After Escape, Tab moves on as usual, so that the keyboard is never trapped.
    let was_escaped = StoredValue::new(false);
    let on_key = move |event: KeyboardEvent| match event.key().as_str() {
        "Tab" if !was_escaped.get_value() && !readonly.get() && !event.is_composing() => {
            event.prevent_default();
            input
                .get()
                .and_then(|input| indent::on_tab(&input, event.shift_key()));
        }
        "Tab" | "Shift" => {}
        key => was_escaped.set_value(key == "Escape"),
    };
    let line = |tokens: Vec<syntax::Token>| {
        let token =
            |(class, text): syntax::Token| view! { <span class=class>{text.to_owned()}</span> };
        view! { <div>{tokens.into_iter().map(token).collect_view()}</div> }
    };
    let coloured = move || {
        syntax::lines(&source.get(), language.get())
            .into_iter()
            .map(line)
            .collect_view()
    };

    view! {
        <div class="field">
            <label for=path>{text!(script.source)}</label>
            <div class="editor code">
                <div class="editor-sheet">
                    <div class="editor-copy" aria-hidden="true">{coloured}</div>
                    <textarea
                        id=path
                        node_ref=input
                        readonly=readonly
                        spellcheck="false"
                        autocapitalize="off"
                        aria-describedby=format!("{path}-note")
                        aria-invalid=invalid
                        on:input=on_input
                        on:keydown=on_key
                        on:blur=move |_| was_escaped.set_value(false)
                    />
                </div>
            </div>
            {note}
        </div>
    }
}
