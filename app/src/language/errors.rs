//! The errors that operations and validation give. The model words them for the API, and the console
//! has its own words only where those would name a field of a request in place of a control.

use onbeat_model::{Conflict, FieldError, InputError, OperationError, Subject};

use super::{Localize, tr};
use crate::api::ApiError;
use crate::i18n::Locale;
use crate::number::grouped;

impl Localize for ApiError {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Refused(error) => error.localize(locale),
            Self::NoAnswer { .. } => tr!(locale, operation_error.no_answer),
        }
    }
}

impl Localize for OperationError {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Invalid(errors) => errors
                .iter()
                .map(|error| error.localize(locale))
                .collect::<Vec<_>>()
                .join(" "),
            Self::NotFound(subject) if *subject != Subject::Run => {
                tr!(
                    locale,
                    operation_error.not_found,
                    subject = subject.localize(locale)
                )
            }
            Self::Conflict(conflict) => conflict.localize(locale),
            Self::Unauthenticated => tr!(locale, operation_error.unauthenticated),
            error => error.describe(locale.into()),
        }
    }
}

impl Localize for Conflict {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Awaited { jobs } => tr!(locale, conflict.awaited, jobs = jobs.join(", ")),
            Self::Edited => tr!(locale, conflict.edited),
            Self::TaskChanged => tr!(locale, conflict.task_changed),
            Self::ShardsChanged => tr!(locale, conflict.shards_changed),
            Self::TimersPending { count } => {
                tr!(locale, conflict.timers_pending, count = grouped(*count))
            }
            conflict => conflict.describe(locale.into()),
        }
    }
}

impl Localize for FieldError {
    fn localize(&self, locale: Locale) -> String {
        tr!(
            locale,
            input_error.in_field,
            field = &self.field,
            error = self.cause.localize(locale)
        )
    }
}

impl Localize for InputError {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Cron(error) => error.localize(locale),
            Self::BadInstant => tr!(locale, input_error.bad_instant),
            Self::BadUrl => tr!(locale, input_error.bad_url),
            Self::OneTask => tr!(locale, input_error.one_task),
            Self::Excludes { setting } if setting == "fan_out" => tr!(locale, fan_out.no_broadcast),
            Self::Excludes { setting } if setting == "canary" => {
                tr!(locale, targeting.no_broadcast)
            }
            Self::NeverFires => tr!(locale, input_error.never_fires),
            Self::BadShardParams => tr!(locale, input_error.bad_shard_params),
            Self::NoEarlierJob { text } => tr!(locale, input_error.no_earlier_job, text),
            Self::ShardParamsMissing => tr!(
                locale,
                input_error.shard_params_missing,
                required = "${shard.params}",
                optional = "${shard.params?}"
            ),
            Self::Refused(error) => error.localize(locale),
            Self::Unreadable { detail } => tr!(locale, input_error.unreadable, detail),
            error => error.describe(locale.into()),
        }
    }
}
