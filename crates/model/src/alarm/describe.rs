//! Describes alarms in each language, for their messages and for the console.

use super::{Alarm, AlarmEnd, SetAsideCause, Trouble};
use crate::{Describe, Language, RunState, Span, tr};

impl Alarm {
    /// Returns `group/name` for a job's alarm, and the group's name for a group's.
    pub fn subject(&self) -> String {
        self.job_name
            .as_ref()
            .map_or(self.group.clone(), |name| format!("{}/{name}", self.group))
    }

    /// Says how the alarm ended, if it has. A slow run's alarm is not called recovered, because the
    /// run may have failed.
    pub fn ending(&self, language: Language) -> Option<String> {
        Some(match (self.end?, &self.trouble) {
            (AlarmEnd::Recovered, trouble) if trouble.is_a_long_run() => {
                tr!(language, alarm_end.no_longer_running)
            }
            (AlarmEnd::Recovered, _) => tr!(language, alarm_end.recovered),
            (AlarmEnd::Dismissed, _) => {
                tr!(language, alarm_end.dismissed)
            }
            (AlarmEnd::Obsolete, _) => tr!(language, alarm_end.closed),
        })
    }
}

impl Trouble {
    /// Names the condition in a word or two, for the title of a message.
    pub fn headline(&self, language: Language) -> String {
        match self {
            Self::Failing {
                state: RunState::TimedOut,
                ..
            } => {
                tr!(language, headline.timed_out)
            }
            Self::Failing {
                state: RunState::Lost,
                ..
            } => tr!(language, headline.lost),
            Self::Failing {
                state: RunState::Missed,
                ..
            } => {
                tr!(language, headline.missed)
            }
            Self::Failing { .. } => tr!(language, headline.failed),
            Self::Slow { .. } => tr!(language, headline.slow),
            Self::Overdue { .. } => tr!(language, headline.overdue),
            Self::NoExecutor => tr!(language, headline.no_executor),
            Self::Stuck { .. } => tr!(language, headline.stuck),
            Self::QueueFull { .. } => tr!(language, headline.queue_full),
            Self::TimersLate { .. } => tr!(language, headline.timers_late),
            Self::PeriodUnmet { .. } => {
                tr!(language, headline.period_unmet)
            }
            Self::PeriodAssumed => {
                tr!(language, headline.period_assumed)
            }
            Self::SetAside { .. } => tr!(language, headline.set_aside),
            Self::ClockLeap { .. } => tr!(language, headline.clock_leap),
            Self::ClockBehind { .. } => tr!(language, headline.clock_behind),
            Self::DiskLow { .. } => {
                tr!(language, headline.disk_low)
            }
        }
    }

    pub fn cause(&self, language: Language) -> String {
        match self {
            Self::Failing {
                failed_shards: Some(shards),
                ..
            } => shards.describe(language),
            Self::Failing {
                reason: Some(reason),
                ..
            } => reason.describe(language),
            Self::Failing {
                diagnosis: Some(diagnosis),
                ..
            } => diagnosis.describe(language),
            Self::Failing { message, .. } if !message.is_empty() => message.clone(),
            Self::Failing { .. } => {
                tr!(language, trouble.no_message)
            }
            Self::Slow { expected, .. } => {
                let span = expected.describe(language);
                tr!(language, trouble.slow, span)
            }
            Self::Overdue { within } => {
                let span = within.describe(language);
                tr!(language, trouble.overdue, span)
            }
            Self::NoExecutor => crate::Reason::NoExecutor.describe(language),
            Self::Stuck { after, .. } => {
                let span = after.describe(language);
                tr!(language, trouble.stuck, span)
            }
            Self::QueueFull { limit, .. } => tr!(language, trouble.queue_full, limit),
            Self::TimersLate { after } => {
                let span = after.describe(language);
                tr!(language, trouble.timers_late, span)
            }
            Self::PeriodUnmet {
                periods,
                from,
                zone,
            } => {
                let from = from.with_timezone(zone).format("%F %T");
                let zone = zone.name();
                match periods {
                    1 => tr!(language, trouble.period_unmet, from, zone),
                    _ => tr!(language, trouble.periods_unmet, periods, from, zone),
                }
            }
            Self::PeriodAssumed => tr!(language, trouble.period_assumed),
            Self::SetAside { cause, .. } => describe_set_aside(*cause, language),
            Self::ClockLeap { seconds } => describe_leap(*seconds, language),
            Self::ClockBehind { until } => {
                let until = until.format("%F %R UTC");
                tr!(language, trouble.clock_behind, until)
            }
            Self::DiskLow { free_bytes } => {
                let megabytes = free_bytes / 1_000_000;
                tr!(language, trouble.disk_low, megabytes)
            }
        }
    }
}

fn describe_set_aside(cause: SetAsideCause, language: Language) -> String {
    let cause = match cause {
        SetAsideCause::InternalError => tr!(language, trouble.internal_error),
        SetAsideCause::NotStorable => tr!(language, trouble.not_storable),
    };
    tr!(language, trouble.set_aside, cause)
}

fn describe_leap(seconds: i64, language: Language) -> String {
    let hours = (seconds.saturating_abs().saturating_add(1800)) / 3600;
    let span = Span::seconds(hours * 3600).describe(language);
    let leap = if seconds > 0 {
        tr!(language, trouble.leap_forward, span)
    } else {
        tr!(language, trouble.leap_back, span)
    };
    tr!(language, trouble.clock_leap, leap)
}
