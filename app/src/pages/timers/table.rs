//! The table of timers.

use leptos::prelude::*;
use onbeat_model::{Timer, TimerPage, TimerState};

use super::changes::Changes;
use crate::components::{Badge, ExactTime, RelativeTime, Tone, rows};
use crate::href;
use crate::language::{Localize, text, tr, translated};

pub fn timer_table(page: Memo<TimerPage>, changes: Changes, may_operate: Memo<bool>) -> AnyView {
    let row = move |timer| timer_row(timer, changes, may_operate);
    view! {
        <table class="timers">
            <thead>
                <tr>
                    <th>{text!(timers.key)}</th>
                    <th>{text!(run.state)}</th>
                    <th>{text!(timers.at)}</th>
                    <th>{text!(job.params)}</th>
                    <th><span class="unseen">{text!(page.actions)}</span></th>
                </tr>
            </thead>
            <tbody>{rows(move || page.read().items.clone(), |timer| (timer.key.clone(), timer.state, timer.run), row)}</tbody>
        </table>
    }
    .into_any()
}

fn timer_row(timer: Memo<Timer>, changes: Changes, may_operate: Memo<bool>) -> AnyView {
    let Timer {
        key, state, run, ..
    } = timer.get_untracked();
    let tone = match state {
        TimerState::Pending | TimerState::Cancelled => Tone::Neutral,
        TimerState::Fired => Tone::Good,
        TimerState::Expired => Tone::Warning,
    };
    let time = move || {
        let Timer { at, expires, .. } = *timer.read();
        view! {
            <RelativeTime at beside_exact=true />
            <span class="detail"><ExactTime at /></span>
            {expires.map(|at| view! { <span class="detail">{text!(timers.expires)} " " <ExactTime at /></span> })}
        }
    };
    let params = move || match timer.read().params.clone() {
        Some(params) => view! { <span class="code timer-params">{params}</span> }.into_any(),
        None => view! { <span class="muted">{text!(timers.params_of_job)}</span> }.into_any(),
    };
    let run_link = run.map(|id| {
        view! { <a class="button quiet" href=href(format!("/runs/{id}"))>{translated(move |locale| tr!(locale, run.title, id))}</a> }
    });
    let is_fixed = move || state != TimerState::Pending || !may_operate.get();
    view! {
        <tr>
            <td class="lead name code">{key}</td>
            <td><Badge tone label=translated(move |locale| state.localize(locale)) /></td>
            <td class="wide">{time}</td>
            <td class="wide" data-label=text!(job.params)>{params}</td>
            <td class="row-actions">
                {run_link}
                <button class="quiet" hidden=is_fixed on:click=move |_| changes.ask_to_move(timer.get().key)>
                    {text!(timers.open_move)}
                </button>
                <button class="quiet" hidden=is_fixed on:click=move |_| changes.ask_to_cancel(timer.get().key)>
                    {text!(timers.cancel)}
                </button>
            </td>
        </tr>
    }
    .into_any()
}
