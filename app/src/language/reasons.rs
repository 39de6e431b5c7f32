use onbeat_model::{Reason, ScriptLanguage};

use super::{Words, actor_name, say};
use crate::i18n::Locale;

impl Words for Reason {
    fn words(&self, locale: Locale) -> String {
        match self {
            Self::Missed { count: 1, .. } => say!(locale, reason.missed),
            Self::Missed { count, until } => {
                say!(locale, reason.missed_stretch, times = count, until = until.format("%F %T UTC"))
            }
            Self::Overlap { blocked_by } => say!(locale, reason.overlap, run = blocked_by),
            Self::QueueFull { limit } => say!(locale, reason.queue_full, limit),
            Self::AllBusy => say!(locale, reason.all_busy),
            Self::Replaced { by } => say!(locale, reason.replaced, run = by),
            Self::Cancelled { by } => say!(locale, reason.cancelled, by = actor_name(by, locale)),
            Self::JobStopped => say!(locale, reason.job_stopped),
            Self::JobDeleted => say!(locale, reason.job_deleted),
            Self::JobMoved => say!(locale, reason.job_moved),
            Self::NoExecutor => say!(locale, reason.no_executor),
            Self::UnknownHandler { known } if known.is_empty() => say!(locale, reason.no_handlers),
            Self::UnknownHandler { known } => say!(locale, reason.unknown_handler, known = known.join(", ")),
            Self::NoExecutorFor { language: Some(ScriptLanguage::Groovy) } => {
                say!(locale, reason.no_java_executor)
            }
            Self::NoExecutorFor { language: Some(language) } => {
                say!(locale, reason.no_script_executor, language)
            }
            Self::NoExecutorFor { language: None } => say!(locale, reason.no_http_executor),
            Self::ScriptsNotAllowed => say!(locale, reason.scripts_not_allowed),
            Self::LinkLost => say!(locale, reason.link_lost),
            Self::Unreachable => say!(locale, reason.unreachable),
            Self::Refused { detail } => say!(locale, reason.refused, detail),
            Self::TimedOut { after } => say!(locale, reason.timed_out, span = after.describe(locale.into())),
            Self::NoResult => say!(locale, reason.no_result),
            Self::ExecutorSilent => say!(locale, reason.executor_silent),
            Self::InDoubt => say!(locale, reason.in_doubt),
        }
    }
}

/// The server's reason if there is one, or else the handler's own words.
pub fn outcome(reason: &Option<Reason>, message: &str, locale: Locale) -> String {
    reason.as_ref().map_or_else(|| message.to_owned(), |reason| reason.words(locale))
}
