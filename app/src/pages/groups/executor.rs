//! One row of a group's list of executors.

use leptos::prelude::*;
use onbeat_model::{
    Address, Capabilities, DrainEnd, DrainRequest, Executor, ExecutorState, Group, GroupId, Right,
};

use super::labels::{label_list, labels_form};
use crate::api::groups::drain_executor;
use crate::components::{Badge, Command, CurrentUser, FormDialog, RelativeTime, Tone, segments};
use crate::language::{Localize, text, tr, translated};

pub fn executor_row(executor: Memo<Executor>, group: Memo<Group>) -> AnyView {
    let id = group.read_untracked().id;
    let address = executor.read_untracked().address.clone();
    let me = CurrentUser::get();
    let capabilities = Memo::new(move |_| executor.read().offer.clone());
    let is_link = address.is_link();
    let kind = translated(move |locale| match (is_link, capabilities.get()) {
        (true, Some(capabilities)) => {
            format!("{} · {}", tr!(locale, executors.link), capabilities.version)
        }
        (true, None) => tr!(locale, executors.link),
        (false, _) => tr!(locale, executors.listening),
    });
    let tone = Signal::derive(move || match executor.read().state {
        ExecutorState::Live => Tone::Good,
        ExecutorState::Draining => Tone::Warning,
        ExecutorState::Unreachable => Tone::Bad,
        ExecutorState::Gone => Tone::Neutral,
    });
    let load = move || match capabilities.get() {
        Some(capabilities) => format!("{} / {}", executor.read().running, capabilities.capacity),
        None => executor.read().running.to_string(),
    };
    // An open link is proof of life, so the time at which it was last heard is not stored.
    let is_connected = move || {
        is_link
            && matches!(
                executor.read().state,
                ExecutorState::Live | ExecutorState::Draining
            )
    };
    let last_seen = move || match executor.read().last_seen {
        _ if is_connected() => text!(executors.connected).into_any(),
        Some(at) => view! { <RelativeTime at /> }.into_any(),
        None => "–".into_any(),
    };
    let verb = translated(move |locale| match executor.read().drained {
        true => tr!(locale, executors.resume),
        false => tr!(locale, executors.drain),
    });
    let drain_end = translated(move |locale| {
        let end = executor.read().drained_until;
        end.map(|end| end.localize(locale)).unwrap_or_default()
    });
    let resume = Command::new(move || {
        let request = DrainRequest {
            executor: executor.get_untracked().address,
            drained: false,
            until: DrainEnd::default(),
        };
        drain_executor(id, request)
    });
    let is_asking = RwSignal::new(false);
    let on_close = Callback::new(move |()| is_asking.set(false));
    let dialog = move || {
        is_asking
            .get()
            .then(|| untrack(|| drain_form(id, executor.get().address, on_close)))
    };
    let is_labelling = RwSignal::new(false);
    let on_labelled = Callback::new(move |()| is_labelling.set(false));
    let labels_dialog = move || {
        is_labelling
            .get()
            .then(|| untrack(|| labels_form(id, executor.get(), on_labelled)))
    };
    let toggle = move |_| {
        if executor.get_untracked().drained {
            resume.run();
        } else {
            is_asking.set(true);
        }
    };

    view! {
        <tr>
            <td class="lead">
                <span class="code">{address.to_string()}</span>
                <span class="detail">{kind}</span>
                {label_list(executor)}
                {dialog}
                {labels_dialog}
            </td>
            <td>
                <Badge tone label=translated(move |locale| executor.read().state.localize(locale)) />
                <span class="detail">{drain_end}</span>
            </td>
            <td class="wide" data-label=text!(executors.handlers)>{move || capability_list(capabilities.get())}</td>
            <td data-label=text!(executors.load)>{load}</td>
            <td data-label=text!(groups.last_seen)>{last_seen}</td>
            <td class="row-actions">
                <button class="quiet" hidden=move || is_link || !me.is_admin() on:click=move |_| is_labelling.set(true)>
                    {text!(targeting.set_labels)}
                </button>
                <button
                    title=text!(executors.drain_hint)
                    hidden=move || !me.may(Right::Operate, &group.read().name)
                    on:click=toggle
                >
                    {verb}
                </button>
            </td>
        </tr>
    }
    .into_any()
}

fn drain_form(group: GroupId, executor: Address, on_close: Callback<()>) -> AnyView {
    let until = RwSignal::new(DrainEnd::default());
    let choices = DrainEnd::ALL
        .iter()
        .map(|end| (*end, translated(|locale| end.localize(locale))));
    let choices = choices.collect();
    let name = executor.to_string();
    let title = translated(move |locale| tr!(locale, executors.drain_question, name = &name));
    let advice = translated(move |locale| match until.get() {
        DrainEnd::Restart => tr!(locale, executors.until_restart_hint),
        DrainEnd::Resume => tr!(locale, executors.until_resume_hint),
    });
    let save = Action::new(move |()| {
        let request = DrainRequest {
            executor: executor.clone(),
            drained: true,
            until: until.get_untracked(),
        };
        async move { drain_executor(group, request).await.map(drop) }
    });
    view! {
        <FormDialog title errors=Signal::stored(Vec::new()) save verb=text!(executors.drain) on_close>
            <p>{text!(executors.drain_hint)}</p>
            {segments("until", text!(silences.duration), until, choices)}
            <p aria-live="polite">{advice}</p>
        </FormDialog>
    }
    .into_any()
}

fn capability_list(capabilities: Option<Capabilities>) -> AnyView {
    let Some(Capabilities {
        handlers,
        scripts,
        http,
        ..
    }) = capabilities
    else {
        return view! { <span class="muted">{text!(executors.unannounced)}</span> }.into_any();
    };
    let others = scripts
        .iter()
        .map(ToString::to_string)
        .chain(http.then(|| "HTTP".to_owned()));
    view! {
        <ul class="name-list">
            {handlers.into_iter().map(|name| view! { <li class="code">{name}</li> }).collect_view()}
            {others.map(|name| view! { <li class="muted">{name}</li> }).collect_view()}
        </ul>
    }
    .into_any()
}
