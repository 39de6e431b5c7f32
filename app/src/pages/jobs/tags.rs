//! Tags in the list of jobs: the chips and the select that filter it, and the changes to all jobs with one tag.

use std::collections::BTreeSet;
use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::{Job, JobChange, JobFilter, Right, Tag};

use crate::api::jobs::{change_tagged_jobs, count_jobs, list_tags};
use crate::components::{
    Command, ConfirmPrompt, Confirmation, CurrentUser, Query, Select, href_with, polled,
    refusal_report, with_blank,
};
use crate::language::{Text, text, tr, translated};

const POLL_INTERVAL: Duration = Duration::from_secs(30);

/// Gives the URL's tag as it is stored. One that no job can have stays as it is, for the server to answer.
pub fn chosen(query: Query) -> Option<String> {
    let typed = query.get::<String>("tag")?;
    Some(Tag::validate(&typed).unwrap_or(typed))
}

/// Each chip filters the list by its tag, or ends that filter.
pub fn tag_chips(job: Memo<Job>, query: Query) -> AnyView {
    let tags = Memo::new(move |_| job.read().spec.tags.to_vec());
    let chip = move |tag: String| {
        let label = tag.clone();
        let own = Some(tag.clone());
        let is_chosen = Memo::new(move |_| chosen(query) == own);
        let toggle = move |_| match is_chosen.get() {
            true => query.set("tag", String::new()),
            false => query.set("tag", tag.clone()),
        };
        view! { <button aria-pressed=move || is_chosen.get().to_string() on:click=toggle>{label}</button> }
    };
    view! {
        <div class="tag-chips" role="group" aria-label=text!(tags.title) hidden=move || tags.read().is_empty()>
            <For each=move || tags.get() key=String::clone children=chip />
        </div>
    }
    .into_any()
}

/// The select is left out while no job has a tag.
#[component]
pub fn TagFilter(query: Query) -> impl IntoView {
    let known = polled(POLL_INTERVAL, list_tags);
    // The URL's tag is offered even if no job has it, so that the select tells why the list is empty.
    let options = Memo::new(move |_| {
        let known = known.get().into_iter().flatten().map(|tag| tag.name);
        let names = BTreeSet::from_iter(known.chain(chosen(query)));
        Vec::from_iter(names.into_iter().map(|name| (name.clone(), name)))
    });
    view! {
        <Show when=move || !options.read().is_empty()>
            <Select
                options=with_blank(text!(tags.any), options.into())
                value=Signal::derive(move || chosen(query).unwrap_or_default())
                on_pick=move |tag| query.set("tag", tag)
                attr:aria-label=text!(tags.tag)
            />
        </Show>
    }
}

/// The jobs that the bar's buttons change. The list's search and status do not narrow them.
#[derive(Clone, PartialEq)]
struct Tagged {
    tag: String,
    group: Option<String>,
}

#[component]
pub fn TagBar(query: Query) -> impl IntoView {
    let me = CurrentUser::get();
    let tagged = Memo::new(move |_| {
        let group = query.get::<String>("group");
        let may_operate = match &group {
            Some(group) => me.may(Right::Operate, group),
            None => me.may_anywhere(Right::Operate),
        };
        let tag = chosen(query).filter(|_| may_operate)?;
        Some(Tagged { tag, group })
    });
    move || tagged.get().map(|tagged| untrack(|| tag_bar(tagged)))
}

fn tag_bar(tagged: Tagged) -> AnyView {
    let prompt = ConfirmPrompt::get();
    let Tagged { tag, group } = tagged.clone();
    let hold_form = href_with(
        "/holds/new".to_owned(),
        &[("tag", tag), ("group", group.unwrap_or_default())],
    );
    let tagged = StoredValue::new(tagged);
    let subject = translated(move |locale| match tagged.get_value() {
        Tagged {
            tag,
            group: Some(group),
        } => tr!(locale, holds.tag_in_group, tag, group),
        Tagged { tag, group: None } => tr!(locale, holds.tag, tag),
    });
    let number = RwSignal::new(0);
    let refusals = RwSignal::new(Vec::new());

    // The jobs are counted at the click, so that the question has the number of that moment.
    let count_and_ask = move |change, title: Text, verb: Text| {
        let call = move || {
            let Tagged { tag, group } = tagged.get_value();
            change_tagged_jobs(tag, group, change)
        };
        let confirmation = Confirmation {
            title,
            consequence: translated(move |locale| {
                tr!(locale, tags.consequence, subject = subject.get())
            }),
            verb,
            command: Command::then(call, move |refused| refusals.set(refused)),
        };
        let count = move || {
            let Tagged { tag, group } = tagged.get_value();
            count_jobs(JobFilter {
                tag: Some(tag),
                group,
                ..JobFilter::default()
            })
        };
        Command::then(count, move |counted| {
            number.set(counted);
            prompt.ask(confirmation);
        })
    };
    let start = count_and_ask(
        JobChange::Start,
        translated(move |locale| tr!(locale, tags.start_question, number = number.get())),
        text!(jobs.start),
    );
    let stop = count_and_ask(
        JobChange::Stop,
        translated(move |locale| tr!(locale, tags.stop_question, number = number.get())),
        text!(jobs.stop),
    );
    view! {
        <div class="card card-header tag-bar" role="group" aria-labelledby="tagged">
            <span id="tagged" class="name">{subject}</span>
            <div class="actions">
                <button on:click=move |_| start.run()>{text!(tags.start_all)}</button>
                <button on:click=move |_| stop.run()>{text!(tags.stop_all)}</button>
                <a class="button" href=hold_form>{text!(tags.hold_all)}</a>
            </div>
        </div>
        {refusal_report(text!(job_list.refused), refusals)}
    }
    .into_any()
}
