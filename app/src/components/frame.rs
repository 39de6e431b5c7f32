//! What surrounds every page of someone who has signed in.

use leptos::prelude::*;
use leptos_router::components::{A, Outlet};

use super::prompts::{QuestionDialog, Toast};
use super::{Brand, LanguageSwitch, Prompts, UntilHydrated, loaded};
use crate::FIRST_PAGE;
use crate::api::session::{SignOut, user_name};
use crate::language::text;

#[component]
pub fn Frame(has_wasm: bool) -> impl IntoView {
    view! {
        <a class="skip-link" href="#content" rel="external">{text!(frame.skip)}</a>
        <header class="top-bar">
            <a href=FIRST_PAGE><Brand /></a>
            <nav>
                <A href="/jobs">{text!(jobs.title)}</A>
                <A href="/runs">{text!(runs.title)}</A>
                <A href="/groups">{text!(groups.title)}</A>
            </nav>
            <Account />
        </header>
        <main id="content" tabindex="-1">
            {(!has_wasm).then(|| view! { <p class="notice warning">{text!(frame.no_wasm)}</p> })}
            <UntilHydrated><Outlet /></UntilHydrated>
        </main>
        <QuestionDialog />
        <Toast />
    }
}

#[component]
fn Account() -> impl IntoView {
    let (sign_out, prompts) = (ServerAction::<SignOut>::new(), Prompts::get());
    Effect::new(move || prompts.report(sign_out.value().get().and_then(Result::err)));
    view! {
        <div class="account">
            <UntilHydrated><LanguageSwitch /></UntilHydrated>
            <div class="user">{loaded(user_name, |name| name.into_any())}</div>
            <ActionForm action=sign_out>
                <button class="quiet">{text!(frame.sign_out)}</button>
            </ActionForm>
        </div>
    }
}
