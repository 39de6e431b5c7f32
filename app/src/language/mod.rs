//! Text in the viewer's language. All of it comes from `app/locales/` and the model's `locales/`.

mod cron;
mod errors;
mod keywords;
mod reasons;
mod setting;

use leptos::prelude::*;
use onbeat_model::catalog::Template;
use onbeat_model::{AuditEvent, Step, Task};

pub use self::reasons::{attempt_outcome, hold_reason, item_outcome, run_outcome, run_status};
pub use self::setting::LanguageSetting;
#[cfg(feature = "ssr")]
pub use self::setting::requested_locale;
use crate::i18n::Locale;

/// A text that is updated when the viewer switches language.
pub type Text = Signal<String>;

/// Translates a key into one locale, with its values filled in.
macro_rules! tr {
    ($locale:expr, $($text:tt)*) => {
        onbeat_model::tr_from!([$crate::texts], onbeat_model::Language::from($locale), $($text)*)
    };
}

/// The [`Text`] of a key that takes no values.
macro_rules! text {
    ($section:ident.$key:ident) => {
        $crate::language::static_text($crate::texts::$section::$key)
    };
}

pub(crate) use {text, tr};

/// Gives one of the model's values as text in a locale.
pub trait Localize {
    fn localize(&self, locale: Locale) -> String;
}

/// What is absent is shown as nothing.
impl<T: Localize> Localize for Option<T> {
    fn localize(&self, locale: Locale) -> String {
        self.as_ref()
            .map(|value| value.localize(locale))
            .unwrap_or_default()
    }
}

/// Makes a [`Text`] from a function of the locale.
pub fn translated(compose: impl Fn(Locale) -> String + Send + Sync + 'static) -> Text {
    let setting = LanguageSetting::get();
    Signal::derive(move || compose(setting.locale()))
}

/// This function is not generic, so that all uses of [`text!`] share one copy in the wasm.
pub fn static_text(template: &'static Template) -> Text {
    translated(move |locale| template.text(locale.into()).to_owned())
}

pub fn actor_name(actor: &str, locale: Locale) -> String {
    match actor.strip_suffix(AuditEvent::GROUP_TOKEN_SUFFIX) {
        Some(group) => tr!(locale, audit.group_token, group),
        None if actor == AuditEvent::SERVER_TOKEN => tr!(locale, audit.server_token),
        None => actor.to_owned(),
    }
}

pub fn task_summary(task: &Task) -> String {
    match task {
        Task::Handler(handler) => handler.clone(),
        Task::Script(script) => script.language.to_string(),
        Task::Http(http) => format!("{} {}", http.method, http.url),
    }
}

pub fn step_name(step: Step) -> Text {
    match step {
        Step::First => text!(job_form.task),
        Step::Item => text!(fan_out.task),
        Step::Then => text!(fan_out.then),
    }
}
