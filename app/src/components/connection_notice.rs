//! Tells the user that the server does not answer, or that the session has ended. Both are shown
//! over the page, so that nothing typed is lost.

use super::connection::{Connection, ConnectionState};
use super::origin::address_of;
use super::{CurrentUser, ErrorNotice, OfferedSignIn, Refresh, code_field, provider_href};
use crate::api::session::sign_in;
use crate::api::{ApiError, Secret};
use crate::language::text;
use crate::{SIGN_IN_PAGE, href};
use leptos::ev::SubmitEvent;
use leptos::html::{Dialog, Input};
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use leptos_router::location::Url;
use onbeat_model::{OperationError, SignInFailure};

pub(super) fn connection_notice(connection: Connection) -> impl IntoView {
    let state = Memo::new(move |_| connection.state.get());
    move || match state.get() {
        ConnectionState::Connected => None,
        ConnectionState::Lost => Some(
            view! { <p class="banner notice warning" role="alert">{text!(connection.lost)}</p> }
                .into_any(),
        ),
        ConnectionState::SignedOut => Some(untrack(sign_in_dialog)),
    }
}

fn sign_in_dialog() -> AnyView {
    let me = CurrentUser::get();
    let refresh = Refresh::get();
    let name = move || me.0.get().map(|user| user.name).unwrap_or_default();
    let location = use_location();
    let sign_in_page = move || {
        let address = address_of(&location);
        let page = address.strip_prefix(&href("")).unwrap_or(&address);
        href(format!("{SIGN_IN_PAGE}?next={}", Url::escape(page)))
    };
    let dialog = NodeRef::<Dialog>::new();
    let password = NodeRef::<Input>::new();
    let open = move || {
        dialog.get().inspect(|dialog| drop(dialog.show_modal()));
        password.get().inspect(|password| drop(password.focus()));
    };
    Effect::new(open);
    let close = move || _ = dialog.get_untracked().inspect(|dialog| dialog.close());

    let code = NodeRef::<Input>::new();
    let sign_in_action = Action::new(move |password: &String| {
        let code = code.get_untracked().map(|code| Secret(code.value()));
        sign_in(untrack(name), Secret(password.clone()), code, None, true)
    });
    // The second factor may have been set up in another browser, which is what ended this sign-in.
    let needs_code = Memo::new(move |before: Option<&bool>| {
        let asked = ApiError::from(OperationError::from(SignInFailure::CodeNeeded));
        sign_in_action.value().get() == Some(Err(asked))
            || me.has_second_factor()
            || before == Some(&true)
    });
    Effect::new(move || {
        if sign_in_action.value().get() == Some(Ok(())) {
            // Closing the dialog gives the focus back to the field that had it.
            close();
            refresh.request();
        }
    });
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        sign_in_action.dispatch(
            password
                .get()
                .map(|password| password.value())
                .unwrap_or_default(),
        );
    };

    // The provider opens in another tab, so that this page keeps what was typed.
    let provider = OfferedSignIn::methods()
        .start_url
        .filter(|_| !me.is_local());
    let has_provider = provider.is_some();
    let provider = provider.map(|start_url| {
        view! {
            <a class="button primary" target="_blank" rel="external" href=provider_href(&start_url, None)>
                {text!(sign_in.company)}
            </a>
        }
    });

    view! {
        <p class="banner notice warning">
            <span>{text!(operation_error.unauthenticated)}</span>
            <button on:click=move |_| open()>{text!(connection.sign_in)}</button>
        </p>
        <dialog node_ref=dialog aria-labelledby="signed-out">
            <h2 id="signed-out">{text!(connection.signed_out)}</h2>
            <p>{text!(connection.advice)}</p>
            <form class="stack" on:submit=submit>
                <div class="field">
                    <label for="again-name">{text!(sign_in.name)}</label>
                    <input id="again-name" autocomplete="username" value=name readonly />
                </div>
                <div class="field" hidden=has_provider>
                    <label for="again-password">{text!(sign_in.password)}</label>
                    <input
                        id="again-password"
                        node_ref=password
                        type="password"
                        autocomplete="current-password"
                        required
                    />
                </div>
                {move || needs_code.get().then(|| code_field("again-code", code))}
                <ErrorNotice error=Signal::derive(move || sign_in_action.value().get().and_then(Result::err)) />
                <div class="actions">
                    <a class="button quiet" href=sign_in_page rel="external">
                        {text!(connection.other_user)}
                    </a>
                    <button type="button" on:click=move |_| close()>{text!(action.cancel)}</button>
                    {provider}
                    <button class="primary" hidden=has_provider aria-busy=move || sign_in_action.pending().get().to_string()>
                        {text!(sign_in.title)}
                    </button>
                </div>
            </form>
        </dialog>
    }
    .into_any()
}
