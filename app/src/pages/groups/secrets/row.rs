//! One row of a group's list of secrets.

use leptos::prelude::*;
use onbeat_model::{GroupSecret, OperationError};

use super::GroupSecrets;
use super::form::SecretChange;
use crate::api::ApiError;
use crate::api::groups::delete_secret;
use crate::components::{
    Command, ConfirmPrompt, Confirmation, ErrorNotice, RelativeTime, href_with,
};
use crate::language::{actor_name, text, tr, translated};

pub fn secret_row(secret: Memo<GroupSecret>, secrets: GroupSecrets) -> AnyView {
    let prompt = ConfirmPrompt::get();
    let name = StoredValue::new(secret.read_untracked().name.clone());
    let jobs = Memo::new(move |_| secret.read().jobs.clone());
    let updated_at = Memo::new(move |_| secret.read().updated_at);

    let refusal = RwSignal::new(None);
    // Once no job names the secret, the refusal is no longer true.
    Effect::new(move || {
        if jobs.read().is_empty() {
            refusal.set(None);
        }
    });
    let call = move || {
        let deletion = delete_secret(secrets.id, name.get_value());
        async move {
            match deletion.await {
                Err(error @ ApiError::Refused(OperationError::Conflict(_))) => Ok(Some(error)),
                outcome => outcome.map(|()| None),
            }
        }
    };
    let delete = Confirmation {
        title: translated(move |locale| {
            tr!(locale, secrets.delete_question, name = name.get_value())
        }),
        consequence: text!(secrets.delete_consequence),
        verb: text!(action.delete),
        command: Command::then(call, move |error| refusal.set(error)),
    };
    let replace = move |_| {
        secrets
            .change
            .set(Some(SecretChange::Replace(name.get_value())))
    };

    let job_link = move |job: String| {
        let search = format!("{}/{job}", secrets.group.read());
        let page = href_with("/jobs".to_owned(), &[("search", search)]);
        view! { <li><a href=page>{job}</a></li> }
    };
    let cannot_change = move || !secrets.may_change.get();
    view! {
        <tr>
            <td class="lead">
                <span class="name code">{name.get_value()}</span>
            </td>
            <td class="wide" data-label=text!(secrets.changed)>
                {move || view! { <RelativeTime at=updated_at.get() /> }}
                <span class="detail">{translated(move |locale| actor_name(&secret.read().updated_by, locale))}</span>
            </td>
            <td class="wide" data-label=text!(secrets.jobs)>
                <ul class="name-list" hidden=move || jobs.read().is_empty()>
                    {move || jobs.get().into_iter().map(job_link).collect_view()}
                </ul>
                {move || jobs.read().is_empty().then(|| view! { <span class="muted">{text!(secrets.unused)}</span> })}
                <ErrorNotice error=refusal />
            </td>
            <td class="row-actions">
                <button hidden=cannot_change on:click=replace>{text!(secrets.replace)}</button>
                <button class="quiet" hidden=cannot_change on:click=move |_| prompt.ask(delete)>
                    {text!(action.delete)}
                </button>
            </td>
        </tr>
    }
    .into_any()
}
