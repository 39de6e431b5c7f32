//! The list of users.

mod directory;
mod form;
mod grants;
mod role_preview;
mod rule_form;
mod rules;

use leptos::prelude::*;
use onbeat_model::{User, UserDraft};

use self::directory::UserState;
pub(super) use self::directory::directory_facts;
pub use self::form::{EditUserPage, NewUserPage};
pub use self::rule_form::SignInRulePage;
pub use self::rules::SignInRulesPage;

use crate::api::Secret;
use crate::api::users::{delete_user, list_users, remove_second_factor, update_user};
use crate::clock::Clock;
use crate::components::{
    Badge, Command, ConfirmPrompt, Confirmation, CurrentUser, PageHeader, live, rights, rows,
};
use crate::href;
use crate::language::{Localize, text, tr, translated};

#[component]
pub fn UsersPage() -> impl IntoView {
    let me = CurrentUser::get();
    view! {
        <PageHeader title=text!(nav.users)>
            <a class="button primary" href=href("/users/new") hidden=move || !me.is_admin()>
                {text!(users.new_user)}
            </a>
        </PageHeader>
        {live(list_users, user_list)}
    }
}

fn user_list(users: Memo<Vec<User>>) -> AnyView {
    view! {
        <div class="card">
            <table class="users">
                <thead>
                    <tr>
                        <th>{text!(sign_in.name)}</th>
                        <th>{text!(run.state)}</th>
                        <th>{text!(users.rights)}</th>
                        <th><span class="unseen">{text!(page.actions)}</span></th>
                    </tr>
                </thead>
                <tbody>{rows(move || users.get(), |user| user.id, user_row)}</tbody>
            </table>
        </div>
    }
    .into_any()
}

fn user_row(user: Memo<User>) -> AnyView {
    let id = user.read_untracked().id;
    let me = CurrentUser::get();
    let prompt = ConfirmPrompt::get();
    let is_me = move || me.0.read().as_ref().is_some_and(|me| me.id == id);
    let name = move || user.read().name.clone();
    let enabled = move || user.read().enabled;
    let now = Clock::get().now;
    let state = Memo::new(move |_| UserState::of(&user.read(), now.get()));
    let tone = Signal::derive(move || state.get().tone());
    let state = translated(move |locale| state.get().localize(locale));
    let verb = translated(move |locale| match enabled() {
        true => tr!(locale, users.disable),
        false => tr!(locale, users.enable),
    });
    let toggle = Command::new(move || {
        let user = user.get_untracked();
        let enabled = Some(!user.enabled);
        let if_revision = Some(user.revision);
        update_user(
            id,
            Secret(UserDraft {
                enabled,
                if_revision,
                ..UserDraft::from(&user)
            }),
        )
    });
    let delete = Confirmation {
        title: translated(move |locale| tr!(locale, users.delete_question, name = name())),
        consequence: text!(users.delete_consequence),
        verb: text!(action.delete),
        command: Command::new(move || delete_user(id)),
    };
    let remove_factor = Confirmation {
        title: translated(move |locale| tr!(locale, second_factor.remove_question, name = name())),
        consequence: text!(second_factor.consequence),
        verb: text!(second_factor.turn_off),
        command: Command::new(move || remove_second_factor(id)),
    };
    let has_second_factor = move || user.read().second_factor;
    let edit = href(format!("/users/{id}/edit"));

    view! {
        <tr>
            <td class="lead">
                <a class="name" href=edit.clone()>{name}</a>
                <span class="detail" hidden=move || !is_me()>{text!(users.you)}</span>
                <span class="detail" hidden=move || user.read().directory.is_none()>{text!(company.title)}</span>
                <span class="detail" hidden=move || !has_second_factor()>{text!(second_factor.title)}</span>
            </td>
            <td><Badge tone label=state /></td>
            <td class="wide">{move || rights(&user.read())}</td>
            <td class="row-actions">
                <a class="button quiet" href=edit>{text!(action.edit)}</a>
                <button class="quiet" hidden=move || is_me() || !has_second_factor() on:click=move |_| prompt.ask(remove_factor)>
                    {text!(second_factor.remove)}
                </button>
                <button class="quiet" hidden=is_me on:click=move |_| toggle.run()>{verb}</button>
                <button class="quiet" hidden=is_me on:click=move |_| prompt.ask(delete)>
                    {text!(action.delete)}
                </button>
            </td>
        </tr>
    }
    .into_any()
}
