//! The navigation bar and overlays that surround every page of a signed-in user.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use leptos_router::components::Outlet;

use super::confirm::ConfirmDialog;
use super::connection::Connection;
use super::connection_notice::connection_notice;
use super::double_click::ignore_second_clicks;
use super::hold_banner::HoldBanner;
use super::navigation::Navigation;
use super::origin::Origin;
use super::search_box::SearchBox;
use super::toast::{ErrorToast, Toast};
use super::unsaved::Unsaved;
use super::{Brand, CurrentUser, HoldsInForce, LanguageSwitch, ThemeSwitch, UntilHydrated};
use crate::api::session::SignOut;
use crate::language::text;
use crate::{FIRST_PAGE, href};

#[component]
pub fn Frame(has_wasm: bool) -> impl IntoView {
    let connection = Connection::provide();
    CurrentUser::provide(connection);
    Origin::provide();
    HoldsInForce::provide();
    Unsaved::get().guard();
    ignore_second_clicks();
    view! {
        <header class="top-bar">
            <a class="skip-link" href="#content" rel="external">{text!(frame.skip)}</a>
            <a href=href(FIRST_PAGE)><Brand /></a>
            <SearchBox />
            <Navigation has_wasm />
            <Account />
        </header>
        <main id="content" tabindex="-1">
            {connection_notice(connection)}
            {(!has_wasm).then(|| view! { <p class="notice warning">{text!(frame.no_wasm)}</p> })}
            <HoldBanner />
            <UntilHydrated><Outlet /></UntilHydrated>
        </main>
        <ConfirmDialog />
        <Toast />
    }
}

#[component]
fn Account() -> impl IntoView {
    let sign_out = ServerAction::<SignOut>::new();
    let toast = ErrorToast::get();
    let me = CurrentUser::get();
    Effect::new(move || toast.set(sign_out.value().get().and_then(Result::err)));
    let unsaved = Unsaved::get();
    let leave = Callback::new(move |()| _ = sign_out.dispatch(SignOut {}));
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        unsaved.leave_by(leave);
    };
    view! {
        <div class="account">
            <UntilHydrated><LanguageSwitch /> <ThemeSwitch /></UntilHydrated>
            <a class="button quiet user" href=href("/account") title=text!(account.title)>
                <svg class="glyph" viewBox="0 0 20 20" aria-hidden="true">
                    <path d="M13 6.5a3 3 0 1 1-6 0 3 3 0 0 1 6 0M4 17a6 4.5 0 0 1 12 0" />
                </svg>
                <span>{move || me.0.get().map(|user| user.name)}</span>
            </a>
            <form method="post" action=href(SignOut::PATH) on:submit=submit>
                <button class="quiet">{text!(frame.sign_out)}</button>
            </form>
        </div>
    }
}
