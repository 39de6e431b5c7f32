//! The page of company sign-in: how it is set up, its rules, and what they give a person.

use leptos::prelude::*;
use onbeat_model::{DirectoryKind, Passwords, SignInRule, SignInRules, SignInSetup};

use super::role_preview::role_preview;
use crate::api::users::{get_sign_in_rules, get_sign_in_setup, update_sign_in_rules};
use crate::components::{
    Command, ConfirmPrompt, Confirmation, PageHeader, fact, for_admins, href_with, live, loaded,
    roles, rows,
};
use crate::href;
use crate::language::{text, tr, translated};

pub(super) const RULE_FORM: &str = "/users/sign-in/rule";

#[component]
pub fn SignInRulesPage() -> impl IntoView {
    let content = for_admins(|| {
        view! {
            <section class="card" aria-labelledby="sign-in-rules">
                <header class="card-header">
                    <h2 id="sign-in-rules">{text!(company.rules)}</h2>
                    <div class="actions"><a class="button primary" href=href(RULE_FORM)>{text!(company.new_rule)}</a></div>
                </header>
                {live(get_sign_in_rules, rule_table)}
            </section>
            {role_preview()}
            {loaded(get_sign_in_setup, setup_card)}
        }
        .into_any()
    });
    view! { <PageHeader title=text!(company.title) /> {content} }
}

fn rule_table(rules: Memo<SignInRules>) -> AnyView {
    let none = move || rules.read().rules.is_empty();
    view! {
        <p class="card-note" hidden=move || !none()>{text!(company.no_rules)}</p>
        <table hidden=none>
            <thead>
                <tr>
                    <th>{text!(company.directory_group)}</th>
                    <th>{text!(users.rights)}</th>
                    <th><span class="unseen">{text!(page.actions)}</span></th>
                </tr>
            </thead>
            <tbody>
                {rows(move || rules.get().rules, |rule| rule.directory_group.clone(), move |rule| rule_row(rule, rules))}
            </tbody>
        </table>
    }
    .into_any()
}

fn rule_row(rule: Memo<SignInRule>, rules: Memo<SignInRules>) -> AnyView {
    let prompt = ConfirmPrompt::get();
    let name = move || rule.read_untracked().directory_group.clone();
    let delete = Confirmation {
        title: translated(move |locale| tr!(locale, company.delete_question, name = name())),
        consequence: text!(company.delete_consequence),
        verb: text!(action.delete),
        command: Command::new(move || {
            update_sign_in_rules(rules.read_untracked().changed(&name(), None))
        }),
    };
    let edit = href_with(RULE_FORM.to_owned(), &[("directory_group", name())]);
    view! {
        <tr>
            <td class="lead"><a class="name directory-groups" href=edit.clone()>{name()}</a></td>
            <td class="wide">{move || rule.with(|rule| roles(rule.admin, &rule.grants))}</td>
            <td class="row-actions">
                <a class="button quiet" href=edit>{text!(action.edit)}</a>
                <button class="quiet" on:click=move |_| prompt.ask(delete)>{text!(action.delete)}</button>
            </td>
        </tr>
    }
    .into_any()
}

fn setup_card(setup: SignInSetup) -> AnyView {
    let SignInSetup {
        directory,
        address,
        redirect_uri,
        passwords,
        recheck,
        grace,
    } = setup;
    let passwords = match passwords {
        Passwords::All => text!(company.passwords_all),
        Passwords::Administrators => text!(company.passwords_administrators),
    };
    let address_fact = |label, address: Option<String>| {
        Some(
            view! { <div class="wide"><dt>{label}</dt><dd class="directory-groups">{address?}</dd></div> },
        )
    };
    let address = match directory {
        Some(DirectoryKind::Oidc) => address_fact(text!(company.provider), address),
        _ => address_fact(text!(company.ldap), address),
    };
    let note = translated(move |locale| match directory {
        None => tr!(locale, company.not_set_up),
        Some(_) => tr!(
            locale,
            company.recheck,
            recheck = recheck.describe(locale.into()),
            grace = grace.describe(locale.into())
        ),
    });
    view! {
        <section class="card" aria-labelledby="sign-in-setup">
            <header class="card-header"><h2 id="sign-in-setup">{text!(company.setup)}</h2></header>
            <dl class="facts">
                {address}
                {address_fact(text!(company.redirect_uri), redirect_uri)}
                {fact(text!(company.passwords), passwords.into_any())}
            </dl>
            <p class="card-note">{note}</p>
        </section>
    }
    .into_any()
}
