//! The sign-in page.

use leptos::ev::SubmitEvent;
use leptos::form::FromFormData;
use leptos::html::Input;
use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use leptos_meta::Title;
use onbeat_model::{DirectoryKind, OperationError, Passwords, SignInFailure, SignInMethods};

use crate::api::{ApiError, SignIn};
use crate::components::{
    Brand, ErrorNotice, LanguageSwitch, OfferedSignIn, Query, ThemeSwitch, UntilHydrated,
    code_field, provider_href,
};
use crate::href;
use crate::language::text;

#[component]
pub fn SignInPage() -> impl IntoView {
    let SignInMethods {
        directory,
        start_url,
        passwords,
    } = OfferedSignIn::methods();
    let sign_in = ServerAction::<SignIn>::new();
    let query = Query::of_page();
    let next = move || query.get::<String>("next");
    let title = text!(sign_in.title);
    // `ActionForm` would post to a path without the prefix until the wasm has loaded.
    let submit = move |event: SubmitEvent| {
        if let Ok(filled) = SignIn::from_event(&event) {
            event.prevent_default();
            sign_in.dispatch(filled);
        }
    };

    let error = move || sign_in.value().get().and_then(Result::err);
    let is_about = move |failure: SignInFailure| error() == Some(ApiError::Refused(failure.into()));
    let needs_code = Memo::new(move |before: Option<&bool>| {
        is_about(SignInFailure::CodeNeeded)
            || is_about(SignInFailure::WrongCode)
            || before == Some(&true)
    });
    let code = NodeRef::<Input>::new();
    code.on_load(|code| request_animation_frame(move || _ = code.focus()));

    let provider = start_url.map(|start_url| {
        let failure = move || query.get::<SignInFailure>("failure").filter(|_| error().is_none());
        let local = match passwords {
            Passwords::All => text!(sign_in.or_local),
            Passwords::Administrators => text!(sign_in.or_administrator),
        };
        view! {
            <ErrorNotice error=Signal::derive(move || Some(OperationError::from(failure()?).into())) />
            <a class="button primary" rel="external" href=move || provider_href(&start_url, next().as_deref())>
                {text!(sign_in.company)}
            </a>
            <p class="note sign-in-or">{local}</p>
        }
    });
    let has_provider = provider.is_some();
    let hint = match directory {
        None => Some(text!(sign_in.hint)),
        Some(DirectoryKind::Ldap) => Some(text!(sign_in.ldap_hint)),
        Some(DirectoryKind::Oidc) => None,
    };

    view! {
        <Title text=move || title.try_get().unwrap_or_default() />
        <main class="sign-in">
            <Brand />
            <form class="card form" method="post" action=href(SignIn::PATH) on:submit=submit>
                <h1>{title}</h1>
                {provider}
                <input type="hidden" name="next" value=next />
                <div class="field">
                    <label for="name">{text!(sign_in.name)}</label>
                    <input
                        id="name"
                        name="name"
                        autocomplete="username"
                        autocapitalize="off"
                        required
                        autofocus=!has_provider
                    />
                </div>
                <div class="field">
                    <label for="password">{text!(sign_in.password)}</label>
                    <input
                        id="password"
                        name="password"
                        type="password"
                        autocomplete="current-password"
                        required
                    />
                </div>
                {move || needs_code.get().then(|| code_field("code", code))}
                <ErrorNotice error=Signal::derive(move || error().filter(|_| !is_about(SignInFailure::CodeNeeded))) />
                <button class:primary=!has_provider aria-busy=move || sign_in.pending().get().to_string()>
                    {title}
                </button>
                {hint.map(|hint| view! { <p class="note">{hint}</p> })}
            </form>
            <div class="actions"><UntilHydrated><LanguageSwitch /> <ThemeSwitch /></UntilHydrated></div>
        </main>
    }
}
