//! Onbeat's console. The server renders each page (feature `ssr`), and the browser takes it over (`hydrate`).

#![recursion_limit = "256"]

pub mod api;
mod clock;
mod components;
mod language;
mod pages;

include!(concat!(env!("OUT_DIR"), "/i18n.rs"));

use leptos::prelude::*;
use leptos_meta::{Html, Title, provide_meta_context};
use leptos_router::components::{ParentRoute, Route, Router, Routes};
use leptos_router::path;

use crate::clock::Clock;
use crate::components::{Changes, Frame, Prompts};
use crate::language::Choice;
use crate::pages::*;

/// The only page that is shown to someone who has not signed in.
pub const SIGN_IN_PAGE: &str = "/login";
pub const FIRST_PAGE: &str = "/jobs";

/// `has_wasm` is false in a server that was built without the browser's half.
#[component]
pub fn App(has_wasm: bool) -> impl IntoView {
    provide_meta_context();
    let language = Choice::provide();
    Clock::provide();
    Changes::provide();
    Prompts::provide();
    NewToken::provide();

    view! {
        <Html {..} lang=move || language.locale().to_string() />
        <Title formatter=|page| format!("{page} · Onbeat") />
        <Router>
            <Routes fallback=NotFoundPage>
                <Route path=path!("/login") view=SignInPage />
                <ParentRoute path=path!("") view=move || view! { <Frame has_wasm /> }>
                    <Route path=path!("jobs") view=JobsPage />
                    <Route path=path!("jobs/new") view=NewJobPage />
                    <Route path=path!("jobs/:id/edit") view=EditJobPage />
                    <Route path=path!("runs") view=RunsPage />
                    <Route path=path!("runs/:id") view=RunPage />
                    <Route path=path!("groups") view=GroupsPage />
                    <Route path=path!("groups/new") view=NewGroupPage />
                    <Route path=path!("groups/:id/edit") view=EditGroupPage />
                    <Route path=path!("*rest") view=NotFoundPage />
                </ParentRoute>
            </Routes>
        </Router>
    }
}
