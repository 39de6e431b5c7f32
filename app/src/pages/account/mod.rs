//! The account page, where users manage their own password, second factor and API tokens.

mod flash;
mod password;
mod second_factor;
mod token_form;
mod tokens;

use leptos::prelude::*;
use onbeat_model::NewToken;

pub use self::flash::AccountFlash;
use self::flash::Flash;
pub use self::password::PasswordPage;
pub use self::second_factor::SecondFactorPage;
use self::second_factor::removal_dialog;
pub use self::token_form::NewApiTokenPage;
pub(super) use self::tokens::token_list;
use super::users::directory_facts;
use crate::components::{Copyable, CurrentUser, PageHeader, rights};
use crate::href;
use crate::language::{text, tr, translated};

#[component]
pub fn AccountPage() -> impl IntoView {
    let me = CurrentUser::get();
    let flash = AccountFlash::get().0;
    on_cleanup(move || drop(flash.try_update_untracked(Option::take)));
    let show = move |message| match message {
        Flash::PasswordChanged => {
            view! { <p class="notice good" role="status">{text!(account.password_changed)}</p> }
                .into_any()
        }
        Flash::SecondFactorSet => {
            view! { <p class="notice good" role="status">{text!(second_factor.was_set)}</p> }
                .into_any()
        }
        Flash::TokenIssued(NewToken { details, token }) => view! {
            <section class="card fields token" aria-labelledby="token-title">
                <h2 id="token-title">
                    {translated(move |locale| tr!(locale, api_token.issued, name = &details.name))}
                </h2>
                <p>{text!(api_token.advice)}</p>
                <Copyable id="token" label=text!(token.token) value=token focused=true />
                <div class="actions">
                    <button on:click=move |_| flash.set(None)>{text!(token.done)}</button>
                </div>
            </section>
        }
        .into_any(),
    };

    let directory = Memo::new(move |_| me.0.get()?.directory);
    let is_removing = RwSignal::new(false);
    let on_close = Callback::new(move |()| is_removing.set(false));
    let second_factor = translated(move |locale| match me.has_second_factor() {
        true => tr!(locale, second_factor.on),
        false => tr!(locale, second_factor.off),
    });

    view! {
        <PageHeader title=text!(account.title) />
        {move || flash.get().map(show)}
        <section class="card">
            <header class="card-header">
                <h2>{move || me.0.get().map(|user| user.name)}</h2>
                <div class="actions" hidden=move || !me.is_local()>
                    <a class="button" href=href("/account/password")>{text!(account.change_password)}</a>
                    <a class="button" href=href("/account/second-factor") hidden=move || me.has_second_factor()>
                        {text!(second_factor.set_up)}
                    </a>
                    <button hidden=move || !me.has_second_factor() on:click=move |_| is_removing.set(true)>
                        {text!(second_factor.remove)}
                    </button>
                </div>
            </header>
            <dl class="facts">
                <div class="wide">
                    <dt>{text!(users.rights)}</dt>
                    <dd>{move || me.0.read().as_ref().map(rights)}</dd>
                </div>
                <div hidden=move || !me.is_local()>
                    <dt>{text!(second_factor.title)}</dt>
                    <dd>{second_factor}</dd>
                </div>
                {move || directory.get().map(directory_facts)}
            </dl>
        </section>
        {move || is_removing.get().then(|| untrack(|| removal_dialog(on_close)))}
        {token_list(None)}
    }
}
