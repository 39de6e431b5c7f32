//! Translations of the model's enums.

use chrono::Weekday;
use onbeat_model::{
    CatchUp, ChannelKind, Day, DayKind, DrainEnd, ExecutorState, ItemState, JoinPeriod, Misfire,
    Overlap, Period, Priority, Role, Route, RunState, Scope, Subject, TimerState, Trigger,
};

use super::{Localize, tr};
use crate::i18n::Locale;

impl Localize for RunState {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Queued => tr!(locale, state.queued),
            Self::Running => tr!(locale, state.running),
            Self::Succeeded => tr!(locale, state.succeeded),
            Self::Failed => tr!(locale, state.failed),
            Self::TimedOut => tr!(locale, state.timed_out),
            Self::Lost => tr!(locale, state.lost),
            Self::Cancelled => tr!(locale, state.cancelled),
            Self::Skipped => tr!(locale, state.skipped),
            Self::Missed => tr!(locale, state.missed),
        }
    }
}

impl Localize for ItemState {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Failed => tr!(locale, state.failed),
            Self::Running => tr!(locale, state.running),
            Self::Pending => tr!(locale, items.pending),
            Self::Cancelled => tr!(locale, state.cancelled),
            Self::Succeeded => tr!(locale, state.succeeded),
        }
    }
}

impl Localize for TimerState {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Pending => tr!(locale, timers.pending),
            Self::Fired => tr!(locale, timers.fired),
            Self::Cancelled => tr!(locale, state.cancelled),
            Self::Expired => tr!(locale, timers.expired),
        }
    }
}

impl Localize for DayKind {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Off => tr!(locale, calendars.kind_off),
            Self::Working => tr!(locale, calendars.kind_working),
            Self::Ignored => tr!(locale, calendars.kind_ignored),
        }
    }
}

impl Localize for Trigger {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Schedule => tr!(locale, trigger.schedule),
            Self::Misfire => tr!(locale, trigger.misfire),
            Self::Manual => tr!(locale, trigger.manual),
            Self::Parent => tr!(locale, trigger.parent),
            Self::Backfill => tr!(locale, trigger.backfill),
            Self::Rerun => tr!(locale, trigger.rerun),
            Self::Timer => tr!(locale, trigger.timer),
        }
    }
}

impl Localize for ExecutorState {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Live => tr!(locale, executor_state.live),
            Self::Draining => tr!(locale, executor_state.draining),
            Self::Unreachable => tr!(locale, executor_state.unreachable),
            Self::Gone => tr!(locale, executor_state.gone),
        }
    }
}

impl Localize for Route {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::RoundRobin => tr!(locale, route.round_robin),
            Self::First => tr!(locale, route.first),
            Self::Last => tr!(locale, route.last),
            Self::Random => tr!(locale, route.random),
            Self::ConsistentHash => tr!(locale, route.consistent_hash),
            Self::LeastFrequentlyUsed => tr!(locale, route.least_frequently_used),
            Self::LeastRecentlyUsed => tr!(locale, route.least_recently_used),
            Self::Failover => tr!(locale, route.failover),
            Self::Busyover => tr!(locale, route.busyover),
            Self::Broadcast => tr!(locale, route.broadcast),
        }
    }
}

impl Localize for Overlap {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Queue => tr!(locale, overlap.queue),
            Self::Skip => tr!(locale, overlap.skip),
            Self::Replace => tr!(locale, overlap.replace),
            Self::Allow => tr!(locale, overlap.allow),
        }
    }
}

impl Localize for Misfire {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Skip => tr!(locale, misfire.skip),
            Self::Once => tr!(locale, misfire.once),
            Self::All => tr!(locale, misfire.all),
        }
    }
}

impl Localize for Subject {
    fn localize(&self, locale: Locale) -> String {
        self.describe(locale.into())
    }
}

impl Localize for Weekday {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Mon => tr!(locale, weekday.monday),
            Self::Tue => tr!(locale, weekday.tuesday),
            Self::Wed => tr!(locale, weekday.wednesday),
            Self::Thu => tr!(locale, weekday.thursday),
            Self::Fri => tr!(locale, weekday.friday),
            Self::Sat => tr!(locale, weekday.saturday),
            Self::Sun => tr!(locale, weekday.sunday),
        }
    }
}

impl Localize for Period {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Day => tr!(locale, dashboard.day),
            Self::Week => tr!(locale, dashboard.week),
            Self::Month => tr!(locale, dashboard.month),
            Self::Quarter => tr!(locale, dashboard.quarter),
        }
    }
}

impl Localize for Day {
    fn localize(&self, locale: Locale) -> String {
        self.as_str()
            .parse::<Weekday>()
            .map(|day| day.localize(locale))
            .unwrap_or_default()
    }
}

impl Localize for Role {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Viewer => tr!(locale, role.viewer),
            Self::Operator => tr!(locale, role.operator),
            Self::Editor => tr!(locale, role.editor),
        }
    }
}

impl Localize for Scope {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Viewer => tr!(locale, role.viewer),
            Self::Operator => tr!(locale, role.operator),
            Self::Editor => tr!(locale, role.editor),
            Self::Full => tr!(locale, api_token.full),
        }
    }
}

impl Localize for ChannelKind {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Mail => tr!(locale, channels.mail),
            Self::Dingtalk => tr!(locale, channels.dingtalk),
            Self::Feishu => tr!(locale, channels.feishu),
            Self::Wecom => tr!(locale, channels.wecom),
            Self::Slack => "Slack".to_owned(),
            Self::Webhook => "Webhook".to_owned(),
        }
    }
}

impl Localize for CatchUp {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::None => tr!(locale, catch_up.none),
            Self::Latest => tr!(locale, catch_up.latest),
            Self::All => tr!(locale, catch_up.all),
        }
    }
}

impl Localize for DrainEnd {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Restart => tr!(locale, executors.until_restart),
            Self::Resume => tr!(locale, executors.until_resume),
        }
    }
}

impl Localize for JoinPeriod {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Day => tr!(locale, pairing.day),
            Self::Week => tr!(locale, pairing.week),
            Self::Month => tr!(locale, pairing.month),
            Self::Every(span) => span.describe(locale.into()),
        }
    }
}

impl Localize for Priority {
    fn localize(&self, locale: Locale) -> String {
        match self {
            Self::Low => tr!(locale, priority.low),
            Self::Normal => tr!(locale, priority.normal),
            Self::High => tr!(locale, priority.high),
        }
    }
}
