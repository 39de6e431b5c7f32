//! The form's field that chooses among the secrets of the job's group.

use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::{Group, Names};

use crate::api::groups::list_secrets;
use crate::components::{FieldFeedback, polled};
use crate::href;
use crate::language::text;

const POLL_INTERVAL: Duration = Duration::from_secs(30);

#[component]
pub fn SecretsField(
    chosen: RwSignal<Vec<String>>,
    group: Memo<Option<Group>>,
    may_script: Memo<bool>,
) -> impl IntoView {
    let id = Memo::new(move |_| group.read().as_ref().map(|group| group.id));
    let reply = polled(POLL_INTERVAL, move || {
        let id = id.get();
        async move {
            let Some(id) = id else { return Ok(None) };
            let names = list_secrets(id)
                .await?
                .into_iter()
                .map(|secret| secret.name);
            Ok(Some((id, Names::from(Vec::from_iter(names)))))
        }
    });
    let of_group = Memo::new(move |_| {
        let (asked, names) = reply.get()??;
        (id.get() == Some(asked)).then_some(names)
    });
    // A chosen secret is listed even if the group lacks it, as after a move, so that it can be unticked.
    let listed = move || {
        let offered = of_group
            .get()
            .filter(|_| may_script.get())
            .unwrap_or_default();
        Names::from([offered.to_vec(), chosen.get()].concat()).to_vec()
    };

    let checkbox = move |name: String| {
        let label = name.clone();
        let name = StoredValue::new(name);
        let is_own = move |other: &String| other.eq_ignore_ascii_case(&name.read_value());
        let checked = move || chosen.read().iter().any(is_own);
        let pick = move |event| {
            let mut names = chosen.get();
            names.retain(|other| !is_own(other));
            names.extend(event_target_checked(&event).then(|| name.get_value()));
            // The order is the stored one, so that ticking twice is no change.
            chosen.set(Names::from(names).into());
        };
        let is_missing = move || {
            let of_group = of_group.read();
            of_group
                .as_ref()
                .is_some_and(|all| !all.has(&name.read_value()))
        };
        view! {
            <label class="tick">
                <input type="checkbox" checked=untrack(checked) prop:checked=checked on:change=pick />
                <span>
                    <span class="code">{label}</span>
                    <Show when=is_missing><span class="detail warning">{text!(secrets.not_in_group)}</span></Show>
                </span>
            </label>
        }
    };

    let editable_hint = text!(secrets.choice_hint);
    let locked_hint = text!(secrets.choice_locked);
    let hint = Signal::derive(move || match may_script.get() {
        true => editable_hint.get(),
        false => locked_hint.get(),
    });
    let FieldFeedback {
        invalid,
        edited,
        note,
    } = FieldFeedback::on("secrets", Some(hint));
    let page = move || id.get().map(|id| href(format!("/groups/{id}/secrets")));
    view! {
        <fieldset
            class="field secret-choice"
            tabindex="-1"
            aria-describedby="secrets-note"
            aria-invalid=invalid
            hidden=move || !may_script.get() && chosen.read().is_empty() && invalid.read().is_none()
            disabled=move || !may_script.get()
            on:change=move |_| edited.set(true)
        >
            <legend>{text!(secrets.title)}</legend>
            <div class="ticks">
                <For each=listed key=String::clone children=checkbox />
                // The page opens beside the form, which keeps what was typed.
                <a href=page target="_blank" hidden=move || !may_script.get()>{text!(secrets.manage)}</a>
            </div>
            {note}
        </fieldset>
    }
    .into_any()
}
