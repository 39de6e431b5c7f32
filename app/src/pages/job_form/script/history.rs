//! A script's saved versions, and how each differs from what is in the editor.

use leptos::prelude::*;
use onbeat_model::{JobId, ScriptVersion};
use similar::{ChangeTag, TextDiff};

use crate::api::jobs::script_versions;
use crate::components::{Command, ConfirmPrompt, Confirmation, ErrorNotice, RelativeTime, poll};
use crate::language::{actor_name, text, tr, translated};
use crate::pages::job_form::inputs::TaskInputs;

#[component]
pub fn History(inputs: TaskInputs, job: JobId, readonly: Signal<bool>) -> impl IntoView {
    let versions = RwSignal::new(Vec::new());
    let error = RwSignal::new(None);
    poll(
        move || script_versions(job),
        move |outcome| {
            error.set(outcome.map(|fresh| versions.set(fresh)).err());
            None
        },
    );
    let compared = RwSignal::new(None);
    let prompt = ConfirmPrompt::get();
    let is_unsaved = move || {
        let source = inputs.source.read();
        !versions
            .read()
            .iter()
            .any(|saved: &ScriptVersion| saved.source == *source)
    };
    let row = move |saved: ScriptVersion| {
        let ScriptVersion {
            version,
            language,
            source,
            note,
            author,
            saved_at,
        } = saved;
        let author = translated(move |locale| actor_name(&author, locale));
        let source = StoredValue::new(source);
        let is_compared = move || compared.get() == Some(version);
        let rolled_back = translated(move |locale| tr!(locale, script.rolled_back, version));
        let replace = Command::local(move || {
            inputs.language.set(language.to_string());
            inputs.source.set(source.get_value());
            inputs.note.set(rolled_back.get_untracked());
        });
        let confirmation = Confirmation {
            title: text!(script.replace_question),
            consequence: text!(script.replace_consequence),
            verb: text!(unsaved.discard),
            command: replace,
        };
        let roll_back = move |_| {
            if is_unsaved() {
                prompt.ask(confirmation)
            } else {
                replace.run()
            }
        };
        view! {
            <li>
                <div class="script-version">
                    <div>
                        <span class="name">
                            {translated(move |locale| tr!(locale, script.version, version))}
                        </span>
                        {format!(" {note}")}
                        <span class="detail">{author} " · " <RelativeTime at=saved_at /></span>
                    </div>
                    <button
                        type="button"
                        aria-expanded=move || is_compared().to_string()
                        on:click=move |_| compared.set((!is_compared()).then_some(version))
                    >
                        {text!(script.compare)}
                    </button>
                </div>
                <Show when=is_compared>
                    {move || difference(&source.get_value(), &inputs.source.get())}
                    <div class="script-version" hidden=readonly>
                        <p class="note">{text!(script.roll_back_hint)}</p>
                        <button type="button" on:click=roll_back>{text!(script.roll_back)}</button>
                    </div>
                </Show>
            </li>
        }
    };
    view! {
        <ErrorNotice error />
        <details class="inner" hidden=move || versions.read().is_empty()>
            <summary>{text!(script.history)}</summary>
            <ol class="script-versions">
                <For each=move || versions.get() key=|saved: &ScriptVersion| saved.version children=row />
            </ol>
        </details>
    }
}

fn difference(saved: &str, edited: &str) -> AnyView {
    if saved == edited {
        return view! { <p class="note">{text!(script.same)}</p> }.into_any();
    }
    let diff = TextDiff::from_lines(saved, edited);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(("hunk", hunk.header().to_string()));
        for change in hunk.iter_changes() {
            let class = match change.tag() {
                ChangeTag::Delete => "removed",
                ChangeTag::Insert => "added",
                ChangeTag::Equal => "",
            };
            lines.push((
                class,
                format!("{} {}", change.tag(), change.value().trim_end_matches('\n')),
            ));
        }
    }
    let lines = lines
        .into_iter()
        .map(|(class, line)| view! { <div class=class>{line}</div> });
    view! { <div class="script-diff code">{lines.collect_view()}</div> }.into_any()
}
