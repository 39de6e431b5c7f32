//! Starts, stops and deletes several jobs at once.

use leptos::prelude::*;
use onbeat_model::{Job, JobChange, Right};

use crate::api::jobs::change_jobs;
use crate::components::{
    Command, ConfirmPrompt, Confirmation, CurrentUser, Selection, TimersConsent,
};
use crate::language::{text, tr, translated};

/// The question before a deletion names this many jobs, since some may be on other pages.
const MAX_NAMED: usize = 10;

#[component]
pub fn BulkBar(selection: Selection<Job>) -> impl IntoView {
    let me = CurrentUser::get();
    let prompt = ConfirmPrompt::get();
    let command = |change, discard_timers, consent: Option<TimersConsent>| {
        let call = move || {
            let jobs = untrack(|| selection.chosen());
            let ids = jobs.iter().map(|job| job.id).collect();
            async move { Ok((jobs, change_jobs(ids, change, discard_timers).await?)) }
        };
        Command::then(call, move |(jobs, refused): (Vec<Job>, Vec<_>)| {
            let timers = refused
                .iter()
                .map(|(_, error)| TimersConsent::count_in(error))
                .fold(0, u64::saturating_add);
            selection.finish_change(&jobs, refused);
            if let Some(consent) = consent {
                consent.ask_if_any(timers);
            }
        })
    };
    let start = command(JobChange::Start, false, None);
    let stop = command(JobChange::Stop, false, None);
    // The jobs that were refused stay ticked, so the consent applies to them.
    let consent = TimersConsent::to(command(JobChange::Delete, true, None));
    let delete = Confirmation {
        title: translated(move |locale| {
            tr!(
                locale,
                job_list.delete_question,
                number = selection.chosen().len()
            )
        }),
        consequence: translated(move |locale| {
            let chosen = selection.chosen();
            let named = chosen.iter().take(MAX_NAMED).map(|job| job.spec.path());
            let more = (chosen.len() > MAX_NAMED).then(|| "…".to_owned());
            let jobs = named.chain(more).collect::<Vec<_>>().join(", ");
            tr!(locale, job_list.delete_consequence, jobs)
        }),
        verb: text!(action.delete),
        command: command(JobChange::Delete, false, Some(consent)),
    };
    let may_delete = move || {
        selection
            .chosen()
            .iter()
            .any(|job| me.may(Right::Edit, &job.spec.group))
    };
    let buttons = view! {
        <button on:click=move |_| start.run()>{text!(jobs.start)}</button>
        <button on:click=move |_| stop.run()>{text!(jobs.stop)}</button>
        <button hidden=move || !may_delete() on:click=move |_| prompt.ask(delete)>
            {text!(action.delete)}
        </button>
    };
    selection.bar(text!(job_list.refused), buttons.into_any())
}
