use leptos::prelude::*;
use leptos_router::location::Url;
use onbeat_model::{Executor, ExecutorState, Group};

use super::NewToken;
use crate::api::groups::{delete_group, replace_group_token};
use crate::components::{Badge, Command, Prompts, Question, RelativeTime, Tone, rows};
use crate::language::{Words, say, text, translated};

pub fn group_card(group: Memo<Group>) -> AnyView {
    let heading = format!("group-{}", group.read_untracked().id);
    let none = Memo::new(move |_| group.read().executors.is_empty());
    let source = translated(move |locale| {
        if group.read().addresses.is_empty() {
            say!(locale, groups.automatic)
        } else {
            say!(locale, groups.by_hand)
        }
    });
    let executors =
        rows(move || group.read().executors.clone(), |executor| executor.address.clone(), executor_row);

    view! {
        <section class="card" aria-labelledby=heading.clone()>
            <header class="card-header">
                <h2 id=heading.clone()>{move || group.read().name.clone()}</h2>
                <span class="muted">{move || group.read().title.clone()}</span>
                <Actions group />
            </header>
            <p class="card-note" hidden=move || !none.get()>
                <Badge tone=Tone::Warning label=text!(groups.no_live) />
                <span>{text!(groups.connect)}</span>
            </p>
            <table class="executors" hidden=none>
                <thead>
                    <tr>
                        <th>{source}</th>
                        <th>{text!(run.state)}</th>
                        <th>{text!(groups.last_seen)}</th>
                    </tr>
                </thead>
                <tbody>{executors}</tbody>
            </table>
        </section>
    }
    .into_any()
}

#[component]
fn Actions(group: Memo<Group>) -> impl IntoView {
    let id = group.read_untracked().id;
    let (prompts, new_token) = (Prompts::get(), NewToken::get());
    let name = move || group.read().name.clone();
    let replace_token = Question {
        title: translated(move |locale| say!(locale, groups.token_question, name = name())),
        consequence: text!(groups.token_consequence),
        verb: text!(groups.token_confirm),
        command: Command::then(move || replace_group_token(id), move |issued| new_token.show(issued)),
    };
    let delete = Question {
        title: translated(move |locale| say!(locale, groups.delete_question, name = name())),
        consequence: text!(groups.delete_consequence),
        verb: text!(action.delete),
        command: Command::then(move || delete_group(id), move |()| new_token.forget(id)),
    };

    view! {
        <div class="actions">
            <a class="button" href=move || format!("/jobs/new?group={}", Url::escape(&name()))>
                {text!(jobs.new_job)}
            </a>
            <a class="button quiet" href=format!("/groups/{id}/edit")>{text!(action.edit)}</a>
            <button class="quiet" on:click=move |_| prompts.ask(replace_token)>
                {text!(groups.new_token)}
            </button>
            <button class="quiet" on:click=move |_| prompts.ask(delete)>{text!(action.delete)}</button>
        </div>
    }
}

fn executor_row(executor: Memo<Executor>) -> AnyView {
    let tone = Signal::derive(move || match executor.read().state {
        ExecutorState::Live => Tone::Good,
        ExecutorState::Draining => Tone::Warning,
        ExecutorState::Unreachable => Tone::Bad,
        ExecutorState::Gone => Tone::Neutral,
    });
    let last_seen = move || match executor.read().last_seen {
        Some(at) => view! { <RelativeTime at /> }.into_any(),
        None => "–".into_any(),
    };
    view! {
        <tr>
            <td class="lead code">{executor.read_untracked().address.to_string()}</td>
            <td><Badge tone label=translated(move |locale| executor.read().state.words(locale)) /></td>
            <td class="wide" data-label=text!(groups.last_seen)>{last_seen}</td>
        </tr>
    }
    .into_any()
}
