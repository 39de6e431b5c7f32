//! What the console shows of someone from the company's directory.

use leptos::prelude::*;
use onbeat_model::{DirectoryStanding, Time, User};

use crate::components::{RelativeTime, Tone, fact, rights};
use crate::i18n::Locale;
use crate::language::{Localize, text, tr};

/// Whether a user's sign-ins and tokens work, and if not, why.
#[derive(Clone, Copy, PartialEq)]
pub enum UserState {
    Enabled,
    Disabled,
    /// The directory has disowned the person.
    Ended,
    Unconfirmed,
}

impl UserState {
    pub fn of(user: &User, now: Time) -> Self {
        match user
            .directory
            .as_ref()
            .map(|directory| directory.valid_until)
        {
            _ if !user.enabled => Self::Disabled,
            Some(None) => Self::Ended,
            Some(Some(until)) if until <= now => Self::Unconfirmed,
            _ => Self::Enabled,
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Enabled => Tone::Good,
            Self::Disabled | Self::Ended => Tone::Neutral,
            Self::Unconfirmed => Tone::Warning,
        }
    }
}

impl Localize for UserState {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Enabled => tr!(locale, users.enabled),
            Self::Disabled => tr!(locale, users.disabled),
            Self::Ended => tr!(locale, company.ended),
            Self::Unconfirmed => tr!(locale, company.unconfirmed),
        }
    }
}

/// Gives entries for a `<dl class="facts">`.
pub fn directory_facts(directory: DirectoryStanding) -> AnyView {
    let DirectoryStanding {
        groups,
        confirmed_at,
        ..
    } = directory;
    view! {
        <div class="wide"><dt>{text!(company.directory_groups)}</dt><dd>{group_list(groups)}</dd></div>
        {fact(text!(company.confirmed), view! { <RelativeTime at=confirmed_at /> }.into_any())}
    }
    .into_any()
}

/// Stands in the user's form for the fields that the directory and the rules decide.
pub fn directory_card(user: &User, directory: DirectoryStanding) -> AnyView {
    view! {
        <section class="card">
            <header class="card-header"><h2>{user.name.clone()}</h2></header>
            <dl class="facts">
                <div class="wide"><dt>{text!(users.rights)}</dt><dd>{rights(user)}</dd></div>
                {directory_facts(directory)}
            </dl>
            <p class="card-note">{text!(company.managed)}</p>
        </section>
    }
    .into_any()
}

pub fn group_list(groups: Vec<String>) -> AnyView {
    if groups.is_empty() {
        return view! { <span class="muted">{text!(company.no_group)}</span> }.into_any();
    }
    let items = groups.into_iter().map(|group| view! { <li>{group}</li> });
    view! { <ul class="name-list directory-groups">{items.collect_view()}</ul> }.into_any()
}
