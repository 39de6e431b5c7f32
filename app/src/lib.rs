//! Onbeat's console. The server renders each page (feature `ssr`), and the browser takes it over
//! (`hydrate`).

#![recursion_limit = "256"]

pub mod api;

mod clock;
mod components;
mod i18n;
mod language;
mod number;
mod pages;
mod paths;
mod preference;
mod texts;

use leptos::prelude::*;
use leptos_meta::{Html, Title, provide_meta_context};
use leptos_router::components::{ParentRoute, Route, Router, Routes};
use leptos_router::{StaticSegment, path};

use crate::clock::Clock;
use crate::components::{
    ConfirmPrompt, ErrorToast, Frame, NotFoundPage, OfferedSignIn, Refresh, Theme, Unsaved,
};
use crate::language::LanguageSetting;
use crate::pages::*;
use crate::paths::Base;
pub use crate::paths::{FIRST_PAGE, SIGN_IN_PAGE, href, set_base};
#[cfg(feature = "ssr")]
pub use crate::{i18n::Locale, language::requested_locale};

/// `has_wasm` is false in a server that was built without the console's wasm.
#[component]
pub fn App(has_wasm: bool) -> impl IntoView {
    provide_meta_context();
    let language = LanguageSetting::provide();
    Clock::provide();
    Refresh::provide();
    ConfirmPrompt::provide();
    ErrorToast::provide();
    Unsaved::provide();
    NewToken::provide();
    AccountFlash::provide();
    OfferedSignIn::provide();
    CreatedJob::provide();
    let theme = Theme::provide();

    view! {
        <Html {..} lang=move || language.locale().to_string() data-theme=move || theme.name() />
        <Title formatter=title />
        <Router>
            <Routes fallback=NotFoundPage>
                <Route path=(Base, StaticSegment("login")) view=SignInPage />
                <ParentRoute path=Base view=move || view! { <Frame has_wasm /> }>
                    <Route path=path!("") view=DashboardPage />
                    <Route path=path!("jobs") view=JobsPage />
                    <Route path=path!("jobs/new") view=NewJobPage />
                    <Route path=path!("jobs/:id") view=JobPage />
                    <Route path=path!("jobs/:id/edit") view=EditJobPage />
                    <Route path=path!("jobs/:id/timers") view=TimersPage />
                    <Route path=path!("cron") view=CronPage />
                    <Route path=path!("calendars") view=CalendarsPage />
                    <Route path=path!("calendars/edit") view=CalendarFormPage />
                    <Route path=path!("calendars/import") view=ImportCalendarPage />
                    <Route path=path!("runs") view=RunsPage />
                    <Route path=path!("runs/:id") view=RunPage />
                    <Route path=path!("runs/:id/item") view=ItemPage />
                    <Route path=path!("chains/:id") view=ChainPage />
                    <Route path=path!("holds") view=HoldsPage />
                    <Route path=path!("holds/new") view=NewHoldPage />
                    <Route path=path!("holds/:id/release") view=ReleasePage />
                    <Route path=path!("alarms") view=AlarmsPage />
                    <Route path=path!("alarms/silence") view=SilencePage />
                    <Route path=path!("alarms/channels") view=ChannelsPage />
                    <Route path=path!("alarms/channels/edit") view=ChannelFormPage />
                    <Route path=path!("groups") view=GroupsPage />
                    <Route path=path!("groups/new") view=NewGroupPage />
                    <Route path=path!("groups/:id/edit") view=EditGroupPage />
                    <Route path=path!("groups/:id/token") view=GroupTokenPage />
                    <Route path=path!("groups/:id/secrets") view=SecretsPage />
                    <Route path=path!("users") view=UsersPage />
                    <Route path=path!("users/new") view=NewUserPage />
                    <Route path=path!("users/sign-in") view=SignInRulesPage />
                    <Route path=path!("users/sign-in/rule") view=SignInRulePage />
                    <Route path=path!("users/:id/edit") view=EditUserPage />
                    <Route path=path!("account") view=AccountPage />
                    <Route path=path!("account/password") view=PasswordPage />
                    <Route path=path!("account/second-factor") view=SecondFactorPage />
                    <Route path=path!("account/tokens/new") view=NewApiTokenPage />
                    <Route path=path!("audit") view=AuditPage />
                    <Route path=path!("cluster") view=ClusterPage />
                    <Route path=path!("*rest") view=NotFoundPage />
                </ParentRoute>
            </Routes>
        </Router>
    }
}

fn title(page: String) -> String {
    // On the server, `leptos_meta` writes the title into the page as it is given.
    #[cfg(feature = "ssr")]
    let page = html_escape::encode_text(&page);
    format!("{page} · Onbeat")
}
