//! Describes reasons in each language, for REST, the console and alarms.

use super::reason::Reason;
use crate::catalog::display_in_english;
use crate::limits::RESULT_MESSAGE;
use crate::{Describe, Language, ScriptLanguage, tr};

display_in_english!(Reason);

impl Reason {
    pub fn describe(&self, language: Language) -> String {
        match self {
            Self::Missed { count: 1, .. } => tr!(language, reason.missed),
            Self::Missed { count, until } => {
                let until = until.format("%F %T UTC");
                tr!(language, reason.missed_several, count, until)
            }
            Self::Overlap { blocked_by: run } => tr!(language, reason.overlap, run),
            Self::QueueFull { limit } => tr!(language, reason.queue_full, limit),
            Self::AllBusy => tr!(language, reason.all_busy),
            Self::Replaced { by: run } => {
                tr!(language, reason.replaced, run)
            }
            Self::Cancelled { by } => {
                tr!(language, reason.cancelled, by)
            }
            Self::JobStopped => tr!(language, reason.job_stopped),
            Self::JobPaused => tr!(language, reason.job_paused),
            Self::JobDeleted => tr!(language, reason.job_deleted),
            Self::JobMoved => tr!(language, reason.job_moved),
            Self::NoExecutor => tr!(language, reason.no_executor),
            Self::UnknownHandler { known } if known.is_empty() => tr!(language, reason.no_handlers),
            Self::UnknownHandler { known } => {
                let known = known.join(", ");
                tr!(language, reason.unknown_handler, known)
            }
            Self::NoExecutorFor {
                language: Some(ScriptLanguage::Groovy),
            } => tr!(language, reason.no_groovy),
            Self::NoExecutorFor {
                language: Some(script),
            } => tr!(language, reason.no_interpreter, script),
            Self::NoExecutorFor { language: None } => tr!(language, reason.no_http),
            Self::ScriptsNotAllowed => tr!(language, reason.scripts_not_allowed),
            Self::LinkLost => tr!(language, reason.link_lost),
            Self::Unreachable => tr!(language, reason.unreachable),
            Self::Refused { detail, diagnosis } => {
                let detail = match diagnosis {
                    Some(diagnosis) => diagnosis.describe(language),
                    None => tr!(language, diagnosis.quotation, text = detail),
                };
                tr!(language, reason.refused, detail)
            }
            Self::TimedOut { after } => {
                let span = after.describe(language);
                tr!(language, reason.timed_out, span)
            }
            Self::NoResult => tr!(language, reason.no_result),
            Self::ExecutorSilent => tr!(language, reason.executor_silent),
            Self::InDoubt => tr!(language, reason.in_doubt),
            Self::NoValue { placeholder } => tr!(language, reason.no_value, placeholder),
            Self::ResultCut { placeholder } => tr!(
                language,
                reason.result_cut,
                placeholder,
                max = RESULT_MESSAGE
            ),
            Self::ParamsTooLong => tr!(language, reason.params_too_long),
            Self::Held { hold, count: 1, .. } => tr!(language, reason.held, hold),
            Self::Held { hold, count, until } => {
                let until = until.format("%F %T UTC");
                tr!(language, reason.held_several, hold, count, until)
            }
            Self::Restored { count: 1, .. } => tr!(language, reason.restored),
            Self::Restored { count, until, .. } => {
                let until = until.format("%F %T UTC");
                tr!(language, reason.restored_several, count, until)
            }
            Self::MarkedSucceeded { by, note, .. } => {
                tr!(language, reason.marked_succeeded, by, note)
            }
            Self::NoExecutorForItems => tr!(language, reason.no_executor_for_items),
            Self::NoExecutorWithLabel { label } => {
                tr!(language, reason.no_executor_with_label, label)
            }
            Self::AllReserved => tr!(language, reason.all_reserved),
            Self::NamedExecutorAway { executors } => tr!(
                language,
                reason.named_executor_away,
                executors = executors.join(", ")
            ),
            Self::NoExecutorForSecrets => tr!(language, reason.no_executor_for_secrets),
            Self::SecretMissing { name } => tr!(language, reason.secret_missing, name),
            Self::NoList => tr!(language, reason.no_list),
            Self::TooManyItems { max } => tr!(language, reason.too_many_items, max),
            Self::BadItem { detail } => {
                let detail = tr!(language, diagnosis.quotation, text = detail);
                tr!(language, reason.bad_item, detail)
            }
            Self::FirstTaskFailed => tr!(language, reason.first_task_failed),
            Self::ItemsEnded {
                total, failed: 0, ..
            } => tr!(language, reason.items_succeeded, total),
            Self::ItemsEnded {
                total,
                failed,
                tolerated,
            } => tr!(language, reason.items_failed, total, failed, tolerated),
            Self::TimerExpired => tr!(language, reason.timer_expired),
            Self::TaskUnknown => tr!(language, reason.task_unknown),
        }
    }
}
