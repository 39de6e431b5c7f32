//! A job's latest runs, as a chart of their durations and as a list.

use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::{Job, Right, Run, RunFilter, RunId, RunState, Zone};

use crate::api::runs::list_runs;
use crate::clock::Clock;
use crate::components::{
    BarChart, Bars, Column, ConfirmPrompt, CurrentUser, Series, cancel_backfill_confirmation,
    duration, job_run_table, polled, timers_href,
};
use crate::href;
use crate::i18n::Locale;
use crate::language::{LanguageSetting, Localize, text, tr};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const RUNS_IN_CHART: u32 = 50;
const RUNS_IN_LIST: usize = 10;
/// The ways in which a run that has started can end.
const OUTCOMES: [RunState; 5] = [
    RunState::Succeeded,
    RunState::Failed,
    RunState::TimedOut,
    RunState::Lost,
    RunState::Cancelled,
];

#[component]
pub fn History(job: Memo<Job>) -> impl IntoView {
    let id = job.read_untracked().id;
    let language = LanguageSetting::get();
    let zone = Clock::get().zone;
    let page = polled(POLL_INTERVAL, move || {
        list_runs(RunFilter {
            job: Some(id),
            limit: Some(RUNS_IN_CHART),
            ..RunFilter::default()
        })
    });
    let runs = Memo::new(move |_| page.get().map(|page| page.items).unwrap_or_default());
    let bars = Memo::new(move |_| durations(&runs.read(), zone.get(), language.locale()));
    let has_bars = Memo::new(move |_| !bars.read().columns.is_empty());
    let chart = move || {
        has_bars.get().then(|| {
            view! {
                <section class="card">
                    <header class="card-header"><h2>{text!(job_page.durations)}</h2></header>
                    <BarChart id="durations" label=text!(job_page.durations) bars />
                </section>
            }
        })
    };
    let never_ran = move || {
        page.read()
            .as_ref()
            .is_some_and(|page| page.items.is_empty())
    };
    let me = CurrentUser::get();
    let prompt = ConfirmPrompt::get();
    let backfill_run = Memo::new(move |_| {
        let runs = runs.read();
        let open = runs
            .iter()
            .find(|run| run.backfill.is_some() && run.state.is_open())?;
        me.may(Right::Operate, &open.group).then_some(open.id)
    });
    // The run may end while the question is open, and still names its backfill then.
    let asked_about = StoredValue::new(RunId(0));
    let cancel = cancel_backfill_confirmation(move || asked_about.get_value());
    let ask_to_cancel = move |_| {
        if let Some(run) = backfill_run.get() {
            asked_about.set_value(run);
            prompt.ask(cancel);
        }
    };

    view! {
        {chart}
        <section class="card">
            <header class="card-header">
                <h2>{text!(job_page.history)}</h2>
                <div class="actions">
                    <Show when=move || backfill_run.get().is_some()>
                        <button on:click=ask_to_cancel>{text!(backfill.cancel)}</button>
                    </Show>
                    <a class="button quiet" href=timers_href(id, &[])>{text!(timers.title)}</a>
                    <a class="button quiet" href=href(format!("/runs?job={id}"))>{text!(job_page.all_runs)}</a>
                </div>
            </header>
            <p class="card-note" hidden=move || !never_ran()>{text!(runs.none)}</p>
            <div class="ruled" hidden=move || runs.read().is_empty()>
                {job_run_table(Signal::derive(move || runs.read().iter().take(RUNS_IN_LIST).cloned().collect()))}
            </div>
        </section>
    }
}

fn durations(newest_first: &[Run], zone: Zone, locale: Locale) -> Bars {
    let timed: Vec<_> = newest_first
        .iter()
        .rev()
        .filter_map(|run| Some((run, run.ended_at? - run.started_at?)))
        .collect();
    let (millis_in_unit, unit) = match timed
        .iter()
        .map(|(_, took)| took.num_seconds())
        .max()
        .unwrap_or(0)
    {
        ..1 => (1.0, tr!(locale, chart.milliseconds)),
        1..300 => (1000.0, tr!(locale, chart.seconds)),
        _ => (60_000.0, tr!(locale, chart.minutes)),
    };
    let day = |run: &Run| run.scheduled_at.with_timezone(&zone).date_naive();
    let within_a_day = timed
        .windows(2)
        .all(|pair| day(pair[0].0) == day(pair[1].0));
    let columns = timed.iter().map(|(run, took)| {
        let at = run.scheduled_at.with_timezone(&zone);
        let amount = (
            took.num_milliseconds().max(0) as f64 / millis_in_unit,
            duration(*took, locale),
        );
        Column {
            tick: at
                .format(if within_a_day { "%T" } else { "%m-%d %R" })
                .to_string(),
            title: at.format("%F %T").to_string(),
            parts: OUTCOMES
                .iter()
                .map(|state| (*state == run.state).then(|| amount.clone()))
                .collect(),
            link: href(format!("/runs/{}", run.id)),
        }
    });
    Bars {
        series: OUTCOMES
            .map(|state| Series {
                label: state.localize(locale),
                fill: state.as_str(),
            })
            .to_vec(),
        columns: columns.collect(),
        unit: Some(unit),
    }
}
