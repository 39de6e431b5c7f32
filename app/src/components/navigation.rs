//! The console's sections, and the links to them.

use leptos::prelude::*;
use leptos_router::hooks::use_location;

use super::CurrentUser;
use crate::href;
use crate::language::{Text, text};

#[derive(Clone, Copy)]
pub(super) struct Section {
    pub path: &'static str,
    pub label: Text,
    pub is_for_admins: bool,
}

/// Gives the sections under their headings. The search box offers them too.
pub(super) fn sections() -> [(Text, Vec<Section>); 3] {
    let open = |path, label| Section {
        path,
        label,
        is_for_admins: false,
    };
    let for_admins = |path, label| Section {
        path,
        label,
        is_for_admins: true,
    };
    let operate = vec![
        open("/", text!(nav.dashboard)),
        open("/jobs", text!(nav.jobs)),
        open("/runs", text!(nav.runs)),
        open("/alarms", text!(nav.alarms)),
        open("/holds", text!(holds.title)),
    ];
    let set_up = vec![
        open("/groups", text!(nav.groups)),
        open("/calendars", text!(nav.calendars)),
        open("/alarms/channels", text!(channels.title)),
        open("/cron", text!(nav.cron)),
    ];
    let administer = vec![
        open("/audit", text!(nav.audit)),
        for_admins("/users", text!(nav.users)),
        for_admins("/users/sign-in", text!(company.title)),
        for_admins("/cluster", text!(nav.cluster)),
    ];
    [
        (text!(nav.operate), operate),
        (text!(nav.set_up), set_up),
        (text!(nav.administer), administer),
    ]
}

/// On a narrow screen the links are behind a button, unless there is no wasm to work it.
#[component]
pub(super) fn Navigation(has_wasm: bool) -> impl IntoView {
    let me = CurrentUser::get();
    let path = use_location().pathname;
    let is_open = RwSignal::new(!has_wasm);
    Effect::watch(move || path.get(), move |_, _, _| is_open.set(false), false);

    let sections = sections();
    let paths: Vec<_> = sections
        .iter()
        .flat_map(|(_, sections)| sections)
        .map(|section| section.path)
        .collect();
    let current = Memo::new(move |_| {
        let page = path.get() + "/";
        let contains_page = |section: &&str| match *section {
            "/" => page.trim_end_matches('/') == href(""),
            section => page.starts_with(&href(format!("{section}/"))),
        };
        paths
            .iter()
            .copied()
            .filter(contains_page)
            .max_by_key(|section| section.len())
    });
    let link = move |Section {
                         path,
                         label,
                         is_for_admins,
                     }| {
        let aria_current = move || (current.get() == Some(path)).then_some("page");
        view! {
            <Show when=move || !is_for_admins || me.is_admin()>
                <a href=href(path) aria-current=aria_current on:click=move |_| is_open.set(false)>{label}</a>
            </Show>
        }
    };
    let under_heading = move |(heading, sections): (Text, Vec<Section>)| {
        view! {
            <div role="group" aria-label=heading>
                <span aria-hidden="true">{heading}</span>
                {sections.into_iter().map(link).collect_view()}
            </div>
        }
    };
    view! {
        <button
            class="quiet menu-button"
            aria-expanded=move || is_open.get().to_string()
            aria-controls="sections"
            on:click=move |_| is_open.set(!is_open.get())
        >
            <svg class="glyph" viewBox="0 0 20 20" aria-hidden="true"><path d="M3 5h14M3 10h14M3 15h14" /></svg>
            <span>{text!(nav.menu)}</span>
        </button>
        <nav id="sections" class:open=is_open aria-label=text!(nav.label)>
            {sections.into_iter().map(under_heading).collect_view()}
        </nav>
    }
}
