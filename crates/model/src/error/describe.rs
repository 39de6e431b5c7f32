//! Puts errors into words in each language.

use super::{Conflict, FieldError, InputError, OperationError, Subject};
use crate::catalog::display_in_english;
use crate::{Language, tr};

display_in_english!(OperationError, Conflict, FieldError, InputError);

impl OperationError {
    pub fn describe(&self, language: Language) -> String {
        match self {
            Self::Invalid(errors) => errors
                .iter()
                .map(|error| error.describe(language))
                .collect::<Vec<_>>()
                .join(" "),
            Self::NotFound(Subject::Run) => tr!(language, operation_error.no_run),
            Self::NotFound(subject) => {
                tr!(
                    language,
                    operation_error.not_found,
                    subject = subject.describe(language)
                )
            }
            Self::Conflict(conflict) => conflict.describe(language),
            Self::Unauthenticated => tr!(language, operation_error.unauthenticated),
            Self::Forbidden => tr!(language, operation_error.forbidden),
            Self::WrongPassword => tr!(language, operation_error.wrong_password),
            Self::SignIn(failure) => failure.describe(language),
            Self::DirectoryFailed { detail } => {
                tr!(language, operation_error.directory_failed, detail)
            }
            Self::Throttled { seconds } => tr!(language, operation_error.throttled, seconds),
            Self::TooManyRequests => tr!(language, operation_error.too_many_requests),
            Self::DiskFull => tr!(language, operation_error.disk_full),
            Self::Overloaded => tr!(language, operation_error.overloaded),
            Self::LogUnavailable { executor, failure } => {
                let failure = failure.describe(language);
                tr!(language, operation_error.log_unavailable, executor, failure)
            }
            Self::Undelivered { failure } => tr!(
                language,
                operation_error.undelivered,
                failure = failure.describe(language)
            ),
            Self::Unavailable => tr!(language, operation_error.unavailable),
        }
    }
}

impl Subject {
    pub fn describe(&self, language: Language) -> String {
        match self {
            Self::Group => tr!(language, subject.group),
            Self::Job => tr!(language, subject.job),
            Self::Run => tr!(language, subject.run),
            Self::Attempt => tr!(language, subject.attempt),
            Self::Calendar => tr!(language, subject.calendar),
            Self::Executor => tr!(language, subject.executor),
            Self::User => tr!(language, subject.user),
            Self::Token => tr!(language, subject.token),
            Self::Alarm => tr!(language, subject.alarm),
            Self::Channel => tr!(language, subject.channel),
            Self::Silence => tr!(language, subject.silence),
            Self::Hold => tr!(language, subject.hold),
            Self::Timer => tr!(language, subject.timer),
            Self::Item => tr!(language, subject.item),
            Self::Secret => tr!(language, subject.secret),
            Self::Tag => tr!(language, subject.tag),
        }
    }
}

impl Conflict {
    pub fn describe(&self, language: Language) -> String {
        match self {
            Self::InUse { jobs } => tr!(language, conflict.in_use, jobs = jobs.join(", ")),
            Self::Awaited { jobs } => tr!(language, conflict.awaited, jobs = jobs.join(", ")),
            Self::RunOpen => tr!(language, conflict.run_open),
            Self::NothingFailed => tr!(language, conflict.nothing_failed),
            Self::Edited => tr!(language, conflict.edited),
            Self::LastAdministrator => tr!(language, conflict.last_administrator),
            Self::DirectoryAccount => tr!(language, conflict.directory_account),
            Self::JobSetAside => tr!(language, conflict.job_set_aside),
            Self::StillTrue => tr!(language, conflict.still_true),
            Self::KeySpent => tr!(language, conflict.key_spent),
            Self::TaskChanged => tr!(language, conflict.task_changed),
            Self::ShardsChanged => tr!(language, conflict.shards_changed),
            Self::OriginalUnknown => tr!(language, conflict.original_unknown),
            Self::LeavesNoTime { jobs } => {
                tr!(language, conflict.leaves_no_time, jobs = jobs.join(", "))
            }
            Self::KeyReused => tr!(language, conflict.key_reused),
            Self::AlreadySucceeded => tr!(language, conflict.already_succeeded),
            Self::Repeated { run } => tr!(language, conflict.repeated, run),
            Self::SeveralTimes => tr!(language, conflict.several_times),
            Self::NoBackfill => tr!(language, conflict.no_backfill),
            Self::NothingToBackfill => tr!(language, conflict.nothing_to_backfill),
            Self::HoldOver => tr!(language, conflict.hold_over),
            Self::TimerFired { run } => tr!(language, conflict.timer_fired, run),
            Self::TimerEnded => tr!(language, conflict.timer_ended),
            Self::TooManyTimers { max } => tr!(language, conflict.too_many_timers, max),
            Self::TimersPending { count } => tr!(language, conflict.timers_pending, count),
            Self::TimersIntoCommand { count } => tr!(language, conflict.timers_into_command, count),
            Self::WrongAttempt => tr!(language, conflict.wrong_attempt),
            Self::ListIncomplete => tr!(language, conflict.list_incomplete),
            Self::EarlierItemsCleared => tr!(language, conflict.earlier_items_cleared),
            Self::FanOutChanged => tr!(language, conflict.fan_out_changed),
            Self::TooManyItems { max } => tr!(language, reason.too_many_items, max),
        }
    }
}

impl FieldError {
    pub fn describe(&self, language: Language) -> String {
        let error = self.cause.describe(language);
        tr!(language, input_error.in_field, field = self.field, error)
    }
}

impl InputError {
    pub fn describe(&self, language: Language) -> String {
        match self {
            Self::Required => tr!(language, input_error.required),
            Self::TooLong { max } => tr!(language, input_error.too_long, max),
            Self::TooMany { max } => tr!(language, input_error.too_many, max),
            Self::OutOfRange { min, max } => tr!(language, input_error.out_of_range, min, max),
            Self::BadCharacter { character } => {
                tr!(
                    language,
                    input_error.bad_character,
                    character = escaped(&character.to_string())
                )
            }
            Self::Taken => tr!(language, input_error.taken),
            Self::Repeated => tr!(language, input_error.repeated),
            Self::Unknown { subject, name } => {
                tr!(
                    language,
                    input_error.unknown,
                    subject = subject.describe(language),
                    name = escaped(name)
                )
            }
            Self::Cron(error) => error.describe(language),
            Self::Holidays(error) => error.describe(language),
            Self::UnknownZone { suggestion } => tr!(language, input_error.unknown_zone, suggestion),
            Self::BadDuration => tr!(language, input_error.bad_duration),
            Self::BadDate => tr!(language, input_error.bad_date),
            Self::BadTimeOfDay => tr!(language, input_error.bad_time_of_day),
            Self::BadInstant => tr!(language, input_error.bad_instant),
            Self::BadAddress => tr!(language, input_error.bad_address),
            Self::TooShort { min } => tr!(language, input_error.too_short, min),
            Self::WrongPassword => tr!(language, input_error.wrong_password),
            Self::BadUrl => tr!(language, input_error.bad_url),
            Self::SecretNeeded => tr!(language, input_error.secret_needed),
            Self::OneTask => tr!(language, input_error.one_task),
            Self::ScriptsNotAllowed => tr!(language, input_error.scripts_not_allowed),
            Self::BuiltIn => tr!(language, input_error.built_in),
            Self::LinkLocal => tr!(language, input_error.link_local),
            Self::OneCadence => tr!(language, input_error.one_cadence),
            Self::NeverFires => tr!(language, input_error.never_fires),
            Self::NoFixedTimes => tr!(language, input_error.no_fixed_times),
            Self::TooManyMatches { max } => tr!(language, input_error.too_many_matches, max),
            Self::NoPastTimes => tr!(language, input_error.no_past_times),
            Self::TooManyTimes { max } => tr!(language, input_error.too_many_times, max),
            Self::EndBeforeStart => tr!(language, input_error.end_before_start),
            Self::Needs { setting } => tr!(language, input_error.needs, setting),
            Self::Excludes { setting } => tr!(language, input_error.excludes, setting),
            Self::BadShardParams => tr!(language, input_error.bad_shard_params),
            Self::BadPlaceholder { text } => tr!(language, input_error.bad_placeholder, text),
            Self::NoEarlierJob { text } => tr!(language, input_error.no_earlier_job, text),
            Self::AmbiguousJob { text } => tr!(language, input_error.ambiguous_job, text),
            Self::ShardParamsMissing => tr!(language, input_error.shard_params_missing),
            Self::Cycle { path } => tr!(language, input_error.cycle, path = path.join(" → ")),
            Self::BadPeriod => tr!(language, input_error.bad_period),
            Self::BadOffset => tr!(language, input_error.bad_offset),
            Self::PeriodNeededWithoutRhythm => tr!(language, input_error.period_without_rhythm),
            Self::PeriodNeededWithoutSchedule => tr!(language, input_error.period_without_schedule),
            Self::PeriodNeededAcrossZones => tr!(language, input_error.period_across_zones),
            Self::PeriodNeverMet => tr!(language, input_error.period_never_met),
            Self::SeveralTimes => tr!(language, input_error.several_times),
            Self::Refused(error) => error.describe(language),
            Self::BadMailAddress { text } => {
                tr!(language, input_error.bad_mail_address, text = escaped(text))
            }
            Self::BadChannelUrl => tr!(language, input_error.bad_channel_url),
            Self::ParentInCommand => tr!(language, input_error.parent_in_command),
            Self::Past => tr!(language, input_error.past),
            Self::BadSeed => tr!(language, input_error.bad_seed),
            Self::WrongCode => tr!(language, sign_in_failure.wrong_code),
            Self::BadTolerance => tr!(language, input_error.bad_tolerance),
            Self::DotsAsKey => tr!(language, input_error.dots_as_key),
            Self::CommandInFanOut => tr!(language, input_error.command_in_fan_out),
            Self::OneTime => tr!(language, input_error.one_time),
            Self::OffsetNeeded => tr!(language, input_error.offset_needed),
            Self::BadLabel => tr!(language, input_error.bad_label),
            Self::AnnouncesOwnLabels => tr!(language, input_error.announces_own_labels),
            Self::LacksLabel { label } => tr!(language, input_error.lacks_label, label),
            Self::ExecutorDrained => tr!(language, input_error.executor_drained),
            Self::BadShare => tr!(language, input_error.bad_share),
            Self::CanaryLabels => tr!(language, input_error.canary_labels),
            Self::BadSecretName => tr!(language, input_error.bad_secret_name),
            Self::SecretNotListed { name } => tr!(language, input_error.secret_not_listed, name),
            Self::BadTraceParent => tr!(language, input_error.bad_traceparent),
            Self::BadCursor => tr!(language, input_error.bad_cursor),

            Self::Unreadable { detail } => detail.clone(),
        }
    }
}

/// Writes control characters as escapes, so that the reader can see them.
fn escaped(text: &str) -> String {
    let quoted = format!("{text:?}");
    let inner = quoted
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inner.unwrap_or(text).to_owned()
}
