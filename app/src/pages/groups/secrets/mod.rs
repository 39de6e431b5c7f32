//! The page of a group's secrets. No value ever comes back from the server.

mod form;
mod row;

use leptos::prelude::*;
use onbeat_model::{GroupId, GroupSecret, Right};
use serde::{Deserialize, Serialize};

use self::form::{SecretChange, secret_form};
use self::row::secret_row;
use crate::api::ApiError;
use crate::api::groups::{get_group, list_secrets};
use crate::components::{CurrentUser, PageHeader, live, rows, with_id};
use crate::language::{text, tr, translated};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Listing {
    group: String,
    secrets: Vec<GroupSecret>,
}

impl Listing {
    async fn fetch(id: GroupId) -> Result<Self, ApiError> {
        Ok(Self {
            group: get_group(id).await?.name,
            secrets: list_secrets(id).await?,
        })
    }
}

/// What the page's rows and its form share.
#[derive(Clone, Copy)]
struct GroupSecrets {
    id: GroupId,
    group: Memo<String>,
    all: Memo<Vec<GroupSecret>>,
    may_change: Signal<bool>,
    /// The form is open while there is a change.
    change: RwSignal<Option<SecretChange>>,
}

#[component]
pub fn SecretsPage() -> impl IntoView {
    with_id(|id: GroupId| {
        live(
            move || Listing::fetch(id),
            move |listing| secret_list(id, listing),
        )
    })
}

fn secret_list(id: GroupId, listing: Memo<Listing>) -> AnyView {
    let me = CurrentUser::get();
    let group = Memo::new(move |_| listing.read().group.clone());
    let secrets = GroupSecrets {
        id,
        group,
        all: Memo::new(move |_| listing.read().secrets.clone()),
        may_change: Signal::derive(move || me.may(Right::EditScripts, &group.read())),
        change: RwSignal::new(None),
    };
    let none = move || secrets.all.read().is_empty();
    let rows = rows(
        move || secrets.all.get(),
        |secret| secret.name.clone(),
        move |secret| secret_row(secret, secrets),
    );
    let form = move || {
        let change = secrets.change.get()?;
        Some(untrack(|| secret_form(change, secrets)))
    };
    view! {
        <PageHeader title=translated(move |locale| tr!(locale, secrets.of_group, name = group.get()))>
            <button
                class="primary"
                hidden=move || !secrets.may_change.get()
                on:click=move |_| secrets.change.set(Some(SecretChange::Add))
            >
                {text!(secrets.add)}
            </button>
        </PageHeader>
        <p class="notice" hidden=secrets.may_change>{text!(secrets.read_only)}</p>
        <div class="card empty" hidden=move || !none()>
            <h2>{text!(secrets.none)}</h2>
            <p>{text!(secrets.explanation)}</p>
        </div>
        <div class="card" hidden=none>
            <table class="secrets">
                <thead>
                    <tr>
                        <th>{text!(job.name)}</th>
                        <th>{text!(secrets.changed)}</th>
                        <th>{text!(secrets.jobs)}</th>
                        <th><span class="unseen">{text!(page.actions)}</span></th>
                    </tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
        </div>
        {form}
    }
    .into_any()
}
