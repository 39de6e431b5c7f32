//! Brings someone else's edit into an open form, setting by setting.

use leptos::prelude::*;

use super::fan_out::FanOutInputs;
use super::job::JobInputs;
use super::task::TaskInputs;
use crate::components::Pairs;

/// One or more inputs that only make sense together.
#[derive(Clone, Copy)]
pub struct Setting {
    /// The setting's name in REST.
    pub path: &'static str,
    is_same: fn(JobInputs, JobInputs) -> bool,
    copy: fn(JobInputs, JobInputs),
}

impl Setting {
    pub fn copy(self, from: JobInputs, to: JobInputs) {
        untrack(|| (self.copy)(from, to));
    }
}

trait Input: Copy {
    fn is_same(self, other: Self) -> bool;
    fn copy_to(self, other: Self);
}

impl<T: Clone + PartialEq + Send + Sync + 'static> Input for RwSignal<T> {
    fn is_same(self, other: Self) -> bool {
        self.get() == other.get()
    }

    fn copy_to(self, other: Self) {
        other.set(self.get());
    }
}

impl<const COLUMNS: usize> Input for Pairs<COLUMNS> {
    fn is_same(self, other: Self) -> bool {
        self.rows() == other.rows()
    }

    fn copy_to(self, other: Self) {
        other.replace(self.rows());
    }
}

macro_rules! as_one_input {
    ($inputs:ty: $($part:ident),+) => {
        impl Input for $inputs {
            fn is_same(self, other: Self) -> bool {
                $(self.$part.is_same(other.$part))&&+
            }

            fn copy_to(self, other: Self) {
                $(self.$part.copy_to(other.$part);)+
            }
        }
    };
}

as_one_input!(TaskInputs: kind, handler, language, source, method, url, headers, secret_headers, body, expect_status, http_timeout);
as_one_input!(FanOutInputs: enabled, task, has_then, then, concurrency, tolerate);

macro_rules! settings {
    ($($path:literal: $($($input:ident).+),+;)+) => {
        &[$(Setting {
            path: $path,
            is_same: |one, other| $(one.$($input).+.is_same(other.$($input).+))&&+,
            copy: |from, to| { $(from.$($input).+.copy_to(to.$($input).+);)+ },
        }),+]
    };
}

const GENERAL: &[Setting] = settings! {

    "name": name;
    "description": description;
    "owner": owner;
    "tags": tags;
    "enabled": enabled;
    "schedule": schedule.kind, schedule.cron, schedule.every, schedule.delay, schedule.at;
    "schedule.zone": schedule.zone;
    "schedule.start": schedule.start;
    "schedule.end": schedule.end;
    "schedule.spread": schedule.spread;
    "schedule.calendar": schedule.calendar;
    "params": params;
    "secrets": secrets;
    "labels": targeting.labels;
    "canary": targeting.canary_labels, targeting.canary_share;
    "priority": priority;
    "route": route;
    "shards": shards;
    "shard_params": shard_params;
    "overlap": overlap;
    "overlap_scope": overlap_scope;
    "queue_limit": queue_limit;
    "timer_concurrency": timer_concurrency;
    "misfire": misfire;
    "timeout": timeout;
    "retries": retries;
    "retry_delay": retry_delay;
    "retry_backoff": retry_backoff;
    "retry_max_delay": retry_max_delay;
    "after": after;
    "join": join;
    "period": period;
    "retention": retention;
    "failure_retention": failure_retention;
    "alarm.email": alarm.email;
    "alarm.channels": alarm.channels;
    "alarm.expected_duration": alarm.expected_duration;
    "alarm.success_within": alarm.success_within;
    "alarm.pause_after": alarm.pause_after;
    "alarm.remind_every": alarm.remind_every;
};

const TASK_IN_PARTS: &[Setting] = settings! {
    "group": group;
    "task.handler": task.handler;
    "task.script.source": task.language, task.source;
    "task.http.method": task.method;
    "task.http.url": task.url;
    "task.http.headers": task.headers;
    "task.http.secret_headers": task.secret_headers;
    "task.http.body": task.body;
    "task.http.expect_status": task.expect_status;
    "task.http.timeout": task.http_timeout;
};

/// The parts of tasks of different kinds cannot be mixed, and not every group takes every kind.
const TASK_AS_ONE: &[Setting] = settings! {
    "task": group, task;
};

const FAN_OUT_IN_PARTS: &[Setting] = settings! {
    "fan_out.task": fan_out.task;
    "fan_out.then": fan_out.has_then, fan_out.then;
    "fan_out.concurrency": fan_out.concurrency;
    "fan_out.tolerate": fan_out.tolerate;
};

/// An edit of a fan-out must clash with its removal, and not vanish in it.
const FAN_OUT_AS_ONE: &[Setting] = settings! {
    "fan_out": fan_out;
};

/// Copies into `mine` what only `theirs` has changed since `base`. Returns the settings that both have changed, each in
/// its own way, and leaves those as they are.
pub fn merge(base: JobInputs, mine: JobInputs, theirs: JobInputs) -> Vec<Setting> {
    untrack(|| {
        let is_one_kind = [mine, theirs]
            .iter()
            .all(|other| other.task.kind.is_same(base.task.kind));
        let task = if is_one_kind {
            TASK_IN_PARTS
        } else {
            TASK_AS_ONE
        };
        let all_fan_out = [base, mine, theirs]
            .iter()
            .all(|inputs| inputs.fan_out.enabled.get());
        let fan_out = if all_fan_out {
            FAN_OUT_IN_PARTS
        } else {
            FAN_OUT_AS_ONE
        };
        let mut clashes = Vec::new();
        for setting in GENERAL.iter().chain(task).chain(fan_out) {
            let is_same = setting.is_same;
            if is_same(base, theirs) || is_same(mine, theirs) {
                continue;
            }
            if is_same(base, mine) {
                setting.copy(theirs, mine);
            } else {
                clashes.push(*setting);
            }
        }
        clashes
    })
}
