//! The banner that shows the holds in force above every page.

use leptos::prelude::*;
use onbeat_model::Hold;

use super::{CurrentUser, ExactTime, HoldsInForce, rows};
use crate::href;
use crate::i18n::Locale;
use crate::language::{actor_name, text, tr, translated};

/// Further holds are only counted, so that the page itself stays in sight.
const MAX_SHOWN: usize = 3;

#[component]
pub fn HoldBanner() -> impl IntoView {
    let holds = HoldsInForce::get();
    let in_force = Memo::new(move |_| holds.by_importance());
    let shown = move || in_force.get().into_iter().take(MAX_SHOWN).collect();
    let others = move || in_force.read().len().saturating_sub(MAX_SHOWN);
    let more = translated(move |locale| tr!(locale, holds.more, number = others()));
    let has_holds = Memo::new(move |_| !in_force.read().is_empty());
    move || {
        has_holds.get().then(|| {
            view! {
                <aside class="notice warning hold-banner" aria-label=text!(holds.banner)>
                    {rows(shown, |hold: &Hold| hold.id, banner_line)}
                    <a href=href("/holds") hidden=move || others() == 0>{more}</a>
                </aside>
            }
        })
    }
}

fn banner_line(hold: Memo<Hold>) -> AnyView {
    let me = CurrentUser::get();
    let headline = translated(move |locale| match hold.get() {
        Hold {
            tag: Some(tag),
            group: Some(group),
            ..
        } => tr!(locale, holds.tag_in_group_held, tag, group),
        Hold { tag: Some(tag), .. } => tr!(locale, holds.tag_held, tag),
        Hold { group: None, .. } => tr!(locale, holds.everything_held),
        hold => tr!(locale, holds.held, subject = hold.subject()),
    });
    let reason = translated(move |locale| match hold.get() {
        Hold {
            after_restore: true,
            ..
        } => tr!(locale, holds.restored),
        hold => hold.reason,
    });
    let author = translated(move |locale| {
        tr!(
            locale,
            holds.by,
            name = actor_name(&hold.read().author, locale)
        )
    });
    let Hold { id, until, .. } = *hold.read_untracked();
    view! {
        <p>
            <strong><a href=href("/holds")>{headline}</a></strong>
            <span>{reason}</span>
            <span hidden=move || hold.read().author.is_empty()>{author}</span>
            <span>{until.map(|_| text!(holds.until))} {hold_end(&hold.read_untracked())}</span>
            <a href=href(format!("/holds/{id}/release")) hidden=move || !me.may_cover(hold.read().group.as_deref())>
                {text!(holds.open_release)}
            </a>
        </p>
    }
    .into_any()
}

pub fn hold_subject(hold: &Hold, locale: Locale) -> String {
    match (&hold.tag, &hold.group) {
        (Some(tag), Some(group)) => tr!(locale, holds.tag_in_group, tag, group),
        (Some(tag), None) => tr!(locale, holds.tag, tag),
        (None, Some(_)) => hold.subject(),
        (None, None) => tr!(locale, silences.everything),
    }
}

pub fn hold_end(hold: &Hold) -> AnyView {
    match hold.until {
        Some(at) => view! { <ExactTime at /> }.into_any(),
        None => text!(holds.until_released).into_any(),
    }
}
