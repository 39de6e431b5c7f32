//! One group's card, with its settings, executors and actions.

use leptos::html::Section;
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use leptos_router::location::Url;
use onbeat_model::{Executor, ExecutorState, Group, Right};

use super::connect::Connect;
use super::executor::executor_row;
use super::token::NewToken;
use crate::api::groups::delete_group;
use crate::components::{
    Badge, Command, ConfirmPrompt, Confirmation, CurrentUser, ExactTime, Tone, rows,
};
use crate::href;
use crate::language::{text, tr, translated};

pub fn group_card(group: Memo<Group>) -> AnyView {
    let Group { id, built_in, .. } = *group.read_untracked();
    let heading = format!("group-{id}");
    let limit = move || group.read().max_concurrent;
    let old_token_until = Memo::new(move |_| group.read().old_token_until);
    let overlap = move || {
        let at = old_token_until.get()?;
        Some(view! { <p class="card-note">{text!(executors.old_token)} <ExactTime at /></p> })
    };
    // The card comes after the page, too late for the browser to follow the address to it.
    let card = NodeRef::<Section>::new();
    let hash = use_location().hash;
    Effect::new(move || {
        if let Some(card) = card.get().filter(|_| hash.get() == format!("#group-{id}")) {
            request_animation_frame(move || card.scroll_into_view());
        }
    });
    let body = match built_in {
        true => view! { <p class="card-note">{text!(executors.local)}</p> }.into_any(),
        false => executors(group),
    };

    view! {
        <section class="card" node_ref=card aria-labelledby=heading.clone()>
            <header class="card-header">
                <h2 id=heading.clone()>{move || group.read().name.clone()}</h2>
                <span class="muted">{move || group.read().title.clone()}</span>
                <ul class="name-list">
                    <li hidden=!built_in>{text!(executors.built_in)}</li>
                    <li hidden=move || !group.read().scripts>{text!(executors.scripts)}</li>
                    <li hidden=move || !group.read().copy_logs>{text!(executors.copies_logs)}</li>
                    <li class="risky" hidden=move || !group.read().tokenless>{text!(executors.tokenless)}</li>
                    <li hidden=move || limit().is_none()>
                        {translated(move |locale| tr!(locale, executors.limit, number = limit().unwrap_or(0)))}
                    </li>
                </ul>
                <Actions group />
            </header>
            {overlap}
            {body}
        </section>
    }
    .into_any()
}

fn executors(group: Memo<Group>) -> AnyView {
    let none = move || group.read().executors.is_empty();
    let all_gone = move || {
        group
            .read()
            .executors
            .iter()
            .all(|executor| executor.state == ExecutorState::Gone)
    };
    let cannot_call = move || {
        let is_unreachable_listener = |executor: &Executor| {
            executor.state == ExecutorState::Unreachable && !executor.address.is_link()
        };
        group.read().executors.iter().any(is_unreachable_listener)
    };
    let source = translated(move |locale| match group.read().addresses.is_empty() {
        true => tr!(locale, groups.automatic),
        false => tr!(locale, groups.by_hand),
    });
    let executors = rows(
        move || group.read().executors.clone(),
        |executor| executor.address.clone(),
        move |executor| executor_row(executor, group),
    );
    view! {
        <Show when=all_gone>
            <p class="card-note">
                <Badge tone=Tone::Warning label=text!(groups.no_live) />
                <span>{text!(groups.connect)}</span>
            </p>
            <Connect group />
        </Show>
        <table class="members" hidden=none>
            <thead>
                <tr>
                    <th>{source}</th>
                    <th>{text!(run.state)}</th>
                    <th>{text!(executors.handlers)}</th>
                    <th>{text!(executors.load)}</th>
                    <th>{text!(groups.last_seen)}</th>
                    <th><span class="unseen">{text!(page.actions)}</span></th>
                </tr>
            </thead>
            <tbody>{executors}</tbody>
        </table>
        <p class="card-note" hidden=move || !cannot_call()>{text!(executors.cannot_call)}</p>
    }
    .into_any()
}

#[component]
fn Actions(group: Memo<Group>) -> impl IntoView {
    let Group { id, built_in, .. } = *group.read_untracked();
    let me = CurrentUser::get();
    let prompt = ConfirmPrompt::get();
    let new_token = NewToken::get();
    let name = move || group.read().name.clone();
    let cannot_change = move || built_in || !me.is_admin();
    let delete = Confirmation {
        title: translated(move |locale| tr!(locale, groups.delete_question, name = name())),
        consequence: text!(groups.delete_consequence),
        verb: text!(action.delete),
        command: Command::then(move || delete_group(id), move |()| new_token.forget(id)),
    };

    view! {
        <div class="actions">
            <a
                class="button"
                href=move || href(format!("/jobs/new?group={}", Url::escape(&name())))
                hidden=move || !me.may(Right::Edit, &name())
            >
                {text!(jobs.new_job)}
            </a>
            <a class="button quiet" href=href(format!("/groups/{id}/secrets"))>{text!(secrets.title)}</a>
            <a class="button quiet" href=href(format!("/groups/{id}/edit")) hidden=move || !me.is_admin()>
                {text!(action.edit)}
            </a>
            <a class="button quiet" href=href(format!("/groups/{id}/token")) hidden=cannot_change>
                {text!(groups.new_token)}
            </a>
            <button class="quiet" hidden=cannot_change on:click=move |_| prompt.ask(delete)>
                {text!(action.delete)}
            </button>
        </div>
    }
}
