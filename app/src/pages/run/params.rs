//! Shows the parameters that an attempt's handler got.

use leptos::prelude::*;
use onbeat_model::Run;

use super::attempt_list::AttemptList;
use crate::api::runs::get_attempt_params;
use crate::components::{poll, verbatim};
use crate::language::{tr, translated};

const RETRY_DELAY: std::time::Duration = std::time::Duration::from_secs(5);

#[component]
pub fn Params(run: Memo<Run>, attempts: AttemptList) -> impl IntoView {
    let id = run.read_untracked().id;
    let written = Memo::new(move |_| run.read().params.clone());
    let asked = Memo::new(move |_| {
        // `then` gets the counts, and not the run's parameters.
        let shown = attempts.shown()?;
        (shown.then || written.read().contains("${")).then_some(shown.id)
    });
    let reply = RwSignal::new(None);
    let fetch = move || {
        let attempt = asked.get();
        async move { Some((attempt?, get_attempt_params(id, attempt?).await)) }
    };
    poll(fetch, move |fresh| match fresh? {
        (attempt, Ok(params)) => {
            reply.set(params.map(|params| (attempt, params)));
            None
        }
        (_, Err(_)) => Some(RETRY_DELAY),
    });

    let given = Memo::new(move |_| match asked.get() {
        Some(asked) => reply
            .get()
            .filter(|(attempt, _)| *attempt == asked)
            .map(|(_, params)| params),
        None => Some(written.get()).filter(|written| !written.contains("${")),
    });
    let label = translated(move |locale| {
        let run = run.read();
        match run
            .attempts
            .iter()
            .find(|attempt| Some(attempt.id) == asked.get())
        {
            Some(attempt) if attempt.shard_total > 1 || attempt.then => tr!(
                locale,
                run.params_of,
                attempt = attempts.name(attempt, locale)
            ),
            _ => tr!(locale, job.params),
        }
    });
    let as_written = translated(move |locale| match written.read().contains("${") {
        true => tr!(locale, run.params_as_written),
        false => tr!(locale, job.params),
    });
    let if_other =
        move || Some(written.get()).filter(|written| given.read().as_ref() != Some(written));
    view! {
        {verbatim(label, Signal::derive(move || given.get().unwrap_or_default()))}
        {verbatim(as_written, Signal::derive(move || if_other().unwrap_or_default()))}
    }
}
