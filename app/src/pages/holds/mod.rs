//! The list of holds that are in force or still to come.

mod form;
mod release;
mod tag_field;

use leptos::prelude::*;
use onbeat_model::{CatchUp, Hold, Right};

pub use self::form::NewHoldPage;
pub use self::release::ReleasePage;
use crate::api::holds::list_holds;
use crate::components::{
    Badge, CurrentUser, ExactTime, Options, PageHeader, Tone, hold_end, hold_subject,
    keyword_options, live, rows, with_blank,
};
use crate::href;
use crate::language::{Localize, actor_name, hold_reason, text, tr, translated};

#[component]
pub fn HoldsPage() -> impl IntoView {
    let me = CurrentUser::get();
    view! {
        <PageHeader title=text!(holds.title)>
            <a class="button primary" href=href("/holds/new") hidden=move || !me.may_anywhere(Right::Operate)>
                {text!(holds.create)}
            </a>
        </PageHeader>
        {live(list_holds, hold_list)}
    }
}

fn hold_list(holds: Memo<Vec<Hold>>) -> AnyView {
    let none = move || holds.read().is_empty();
    view! {
        <div class="card empty" hidden=move || !none()>
            <h2>{text!(holds.none)}</h2>
            <p>{text!(holds.explanation)}</p>
        </div>
        <div class="card" hidden=none>
            <table class="holds">
                <thead>
                    <tr>
                        <th>{text!(silences.covers)}</th>
                        <th>{text!(run.state)}</th>
                        <th>{text!(calendars.from)}</th>
                        <th>{text!(calendars.until)}</th>
                        <th>{text!(holds.catch_up)}</th>
                        <th><span class="unseen">{text!(page.actions)}</span></th>
                    </tr>
                </thead>
                <tbody>{rows(move || holds.get(), |hold| hold.id, hold_row)}</tbody>
            </table>
        </div>
    }
    .into_any()
}

fn hold_row(hold: Memo<Hold>) -> AnyView {
    let me = CurrentUser::get();
    let Hold {
        id, from, catch_up, ..
    } = *hold.read_untracked();
    let in_force = move || hold.read().in_force;
    let catch_up = translated(move |locale| match catch_up {
        Some(catch_up) => catch_up.localize(locale),
        None => tr!(locale, catch_up.as_job),
    });
    view! {
        <tr>
            <td class="lead">
                <span class="name">{translated(move |locale| hold_subject(&hold.read(), locale))}</span>
                <span class="detail">{translated(move |locale| hold_reason(&hold.read(), locale))}</span>
            </td>
            <td>
                <Badge tone=Tone::Warning label=text!(holds.in_force) attr:hidden=move || !in_force() />
                <Badge tone=Tone::Neutral label=text!(holds.planned) attr:hidden=in_force />
                <span class="detail">{translated(move |locale| actor_name(&hold.read().author, locale))}</span>
            </td>
            <td class="wide" data-label=text!(calendars.from)><ExactTime at=from /></td>
            <td class="wide" data-label=text!(calendars.until)>{hold.with_untracked(hold_end)}</td>
            <td class="wide" data-label=text!(holds.catch_up)>{catch_up}</td>
            <td class="row-actions">
                <a class="button" href=href(format!("/holds/{id}/release")) hidden=move || !me.may_cover(hold.read().group.as_deref())>
                    {text!(holds.open_release)}
                </a>
            </td>
        </tr>
    }
    .into_any()
}

/// The blank option leaves the choice to each job's `misfire`.
fn catch_up_options() -> Options {
    with_blank(text!(catch_up.as_job), keyword_options(CatchUp::ALL))
}
