//! The inputs for a whole job.

use std::collections::BTreeMap;

use leptos::prelude::*;
use onbeat_model::{
    JobDraft, Join, Outcome, PairingDraft, ParentDraft, Route, ShardParamsDraft, Span, SpanDraft,
    Step, list_entries,
};
use serde::de::IgnoredAny;

use super::alarm::AlarmInputs;
use super::fan_out::FanOutInputs;
use super::schedule::ScheduleInputs;
use super::targeting::TargetingInputs;
use super::task::TaskInputs;
use super::text_input::{
    TextInput, input_from, input_from_optional, input_from_span, read_keyword,
    read_optional_number, read_span, span_text, whole_number,
};
use crate::components::Pairs;

/// A signal for each field of a [`JobDraft`] that the form can change.
#[derive(Clone, Copy)]
pub struct JobInputs {
    pub group: TextInput,
    pub name: TextInput,
    pub description: TextInput,
    pub owner: TextInput,
    pub tags: TextInput,
    pub enabled: RwSignal<bool>,
    pub schedule: ScheduleInputs,
    pub task: TaskInputs,
    pub params: TextInput,
    pub secrets: RwSignal<Vec<String>>,
    pub targeting: TargetingInputs,
    pub priority: TextInput,
    pub route: TextInput,
    pub shards: TextInput,
    pub shard_params: Pairs,
    pub overlap: TextInput,
    pub overlap_scope: TextInput,
    pub queue_limit: TextInput,
    pub misfire: TextInput,
    pub timeout: TextInput,
    pub retries: TextInput,
    pub retry_delay: TextInput,
    pub retry_backoff: TextInput,
    pub retry_max_delay: TextInput,
    /// Each row has a parent, its outcome and its offset.
    pub after: Pairs<3>,
    pub join: TextInput,
    pub period: TextInput,
    pub fan_out: FanOutInputs,
    pub timer_concurrency: TextInput,
    pub retention: TextInput,
    pub failure_retention: TextInput,
    pub alarm: AlarmInputs,
}

impl JobInputs {
    pub fn new(draft: JobDraft) -> Self {
        let JobDraft {
            group,
            name,
            description,
            owner,
            tags,
            enabled,
            schedule,
            task,
            params,
            secrets,
            labels,
            canary,
            priority,
            route,
            shards,
            shard_params,
            overlap,
            overlap_scope,
            queue_limit,
            misfire,
            timeout,
            retries,
            retry_delay,
            retry_backoff,
            retry_max_delay,
            after,
            join,
            period,
            fan_out,
            timer_concurrency,
            retention,
            failure_retention,
            alarm,
            if_revision: _,
            id: _,
            next_at: _,
            script_version: _,
            last_run: _,
            recent_runs: _,
            revision: _,
            created_at: _,
            updated_at: _,
        } = draft;
        // A draft that is made from a stored job always has its shards' parameters as a map.
        let shard_params = match shard_params {
            Some(ShardParamsDraft::Map(by_shard)) => by_shard,
            _ => BTreeMap::new(),
        };
        // A longest wait that is the default is left blank, so that it goes on following the first wait.
        let read = |span| Span::within(span, Span::ZERO..=Span::MAX).ok().flatten();
        let is_default =
            read(&retry_max_delay) == read(&retry_delay).map(JobDraft::default_retry_max_delay);
        let retry_max_delay = retry_max_delay.filter(|_| !is_default);
        Self {
            group: RwSignal::new(group),
            name: RwSignal::new(name),
            description: RwSignal::new(description),
            owner: RwSignal::new(owner),
            tags: RwSignal::new(tags.join(", ")),
            enabled: RwSignal::new(enabled.unwrap_or(true)),
            schedule: ScheduleInputs::new(schedule),
            task: TaskInputs::new(task),
            params: RwSignal::new(params),
            secrets: RwSignal::new(secrets),
            targeting: TargetingInputs::new(labels, canary),
            priority: input_from(priority),
            route: input_from(route),
            shards: input_from_optional(shards),
            shard_params: Pairs::new(shard_params),
            overlap: input_from(overlap),
            overlap_scope: input_from(overlap_scope),
            queue_limit: input_from_optional(queue_limit),
            misfire: input_from(misfire),
            timeout: input_from_span(timeout),
            retries: input_from(retries),
            retry_delay: input_from_span(retry_delay),
            retry_backoff: input_from(retry_backoff),
            retry_max_delay: input_from_span(retry_max_delay),
            after: Pairs::from_rows(after.into_iter().map(parent_row)),
            join: input_from(join),
            period: input_from_span(period),
            fan_out: FanOutInputs::new(fan_out),
            timer_concurrency: input_from_optional(timer_concurrency),
            retention: input_from_span(retention),
            failure_retention: input_from_span(failure_retention),
            alarm: AlarmInputs::new(alarm.unwrap_or_default()),
        }
    }

    pub fn task_of(self, step: Step) -> TaskInputs {
        match step {
            Step::First => self.task,
            Step::Item => self.fan_out.task,
            Step::Then => self.fan_out.then,
        }
    }

    pub fn has_step(self, step: Step) -> bool {
        match step {
            Step::First => true,
            Step::Item => self.fan_out.enabled.get(),
            Step::Then => self.fan_out.enabled.get() && self.fan_out.has_then.get(),
        }
    }

    /// Whoever decides what a task does could have it give its secrets away, so that takes the right to scripts.
    pub fn locks_tasks(self, may_script: bool) -> bool {
        !may_script && !self.secrets.read().is_empty()
    }

    pub fn is_broadcast(self) -> bool {
        read_keyword::<Route>(self.route) == Route::Broadcast
    }

    pub fn joins_all(self) -> bool {
        read_keyword::<Join>(self.join) == Join::All
    }

    pub fn pairing_draft(self) -> PairingDraft {
        PairingDraft {
            group: self.group.get(),
            after: parent_drafts(self.after),
            period: read_span(self.period),
            zone: self.schedule.draft().and_then(|schedule| schedule.zone),
        }
    }

    /// The draft has no `if_revision`; the form adds that when it saves.
    pub fn draft(self) -> JobDraft {
        let Self {
            group,
            name,
            description,
            owner,
            tags,
            enabled,
            schedule,
            task,
            params,
            secrets,
            targeting,
            priority,
            route,
            shards,
            shard_params,
            overlap,
            overlap_scope,
            queue_limit,
            misfire,
            timeout,
            retries,
            retry_delay,
            retry_backoff,
            retry_max_delay,
            after,
            join,
            period,
            fan_out,
            timer_concurrency,
            retention,
            failure_retention,
            alarm,
        } = self;
        // The shard fields are hidden under any route but broadcast, so a value left in them would
        // be an error that the user cannot fix.
        let is_broadcast = self.is_broadcast();
        JobDraft {
            group: group.get(),
            name: name.get(),
            description: description.get(),
            owner: owner.get(),
            tags: list_entries(&tags.read()).map(str::to_owned).collect(),
            enabled: Some(enabled.get()),
            schedule: schedule.draft(),
            task: task.draft(),
            params: params.get(),
            secrets: secrets.get(),
            labels: targeting.labels(),
            canary: targeting.canary(),
            priority: read_keyword(priority),
            route: read_keyword(route),
            shards: read_optional_number(shards).filter(|_| is_broadcast),
            shard_params: is_broadcast
                .then(|| ShardParamsDraft::Map(shard_params.get().into_iter().collect())),
            overlap: read_keyword(overlap),
            overlap_scope: read_keyword(overlap_scope),
            queue_limit: read_optional_number(queue_limit),
            misfire: read_keyword(misfire),
            timeout: read_span(timeout),
            retries: whole_number(&retries.read()),
            retry_delay: read_span(retry_delay),
            retry_backoff: read_keyword(retry_backoff),
            retry_max_delay: read_span(retry_max_delay),
            after: parent_drafts(after),
            join: read_keyword(join),
            period: read_span(period),
            fan_out: fan_out.draft(),
            timer_concurrency: read_optional_number(timer_concurrency),
            retention: read_span(retention),
            failure_retention: read_span(failure_retention),
            alarm: Some(alarm.draft()),
            if_revision: None,
            id: IgnoredAny,
            next_at: IgnoredAny,
            script_version: IgnoredAny,
            last_run: IgnoredAny,
            recent_runs: IgnoredAny,
            revision: IgnoredAny,
            created_at: IgnoredAny,
            updated_at: IgnoredAny,
        }
    }
}

fn parent_row(parent: ParentDraft) -> [String; 3] {
    match parent {
        ParentDraft::OnSuccess(job) => [job, Outcome::Success.to_string(), String::new()],
        ParentDraft::On { job, on, offset } => [job, on.to_string(), span_text(offset)],
    }
}

fn parent_drafts(after: Pairs<3>) -> Vec<ParentDraft> {
    let parent = |[job, on, offset]: [String; 3]| ParentDraft::On {
        job,
        on: on.parse().unwrap_or_default(),
        offset: Some(SpanDraft::Text(offset)),
    };
    after.rows().into_iter().map(parent).collect()
}

#[cfg(test)]
mod tests {
    use leptos::serde_json::{from_value, json};

    use super::*;

    #[test]
    fn an_untouched_form_gives_back_every_setting() {
        for schedule in [
            json!(null),
            json!({"cron": "0 0 2 * * ?", "zone": "Asia/Shanghai", "calendar": "workdays", "spread": "5m"}),
            json!({"every": 1.5, "start": "2027-01-01", "end": "2027-12-31"}),
            json!({"delay": "90s"}),
            json!({"at": "2027-10-31T02:30:00+01:00", "zone": "Europe/Berlin"}),
        ] {
            let job = json!({
                "group": "billing", "name": "collect", "task": {"handler": "collect"}, "enabled": false,
                "schedule": schedule, "params": "a\r\nb", "route": "broadcast", "shards": 2,
                "shard_params": "0=a,1=b", "overlap": "replace", "overlap_scope": "executor",
                "queue_limit": 7, "misfire": "all", "timeout": 30,
                "retries": 3, "retry_delay": 5, "retry_backoff": "exponential", "period": "month",
                "after": ["billing/load", {"job": "bank", "offset": "-1mo"}, {"job": "rates", "on": "either", "offset": "+6h"}],
                "join": "all", "retention": "3d", "description": "Collects", "owner": "ops",
                "tags": ["nightly", "账务"], "labels": {"zone": "sh", "gpu": "yes"}, "priority": "high", "secrets": ["DB", "api_key"],
                "alarm": {"email": ["a@example.com", "b@example.com"], "channels": ["ops"], "pause_after": 3,
                    "expected_duration": 60, "success_within": "25h", "remind_every": 0},
            });
            let spec = from_value::<JobDraft>(job).unwrap().validate().unwrap();
            let saved = Owner::new().with(|| JobInputs::new(JobDraft::from(&spec)).draft());
            assert_eq!(saved.validate(), Ok(spec.clone()));

            let merged = Owner::new().with(|| {
                let [base, mine] = [(); 2].map(|()| JobInputs::new(JobDraft::default()));
                assert!(
                    super::super::merge(base, mine, JobInputs::new(JobDraft::from(&spec)))
                        .is_empty()
                );
                mine.draft()
            });
            assert_eq!(merged.validate(), Ok(spec), "a merge takes every setting");
        }
    }

    #[test]
    fn an_untouched_form_and_a_merge_keep_a_fan_out_and_a_canary() {
        let script = json!({"script": {"language": "python", "source": "print(1)\n"}});
        let http = json!({"http": {
            "method": "PUT", "url": "https://example.com/${shard.params}", "headers": {"Accept": "text/plain"},
            "secret_headers": {"X-Key": null}, "body": "a\r\nb", "expect_status": [200, 404], "timeout": 5,
        }});
        for fan_out in [
            json!({"task": {"handler": "sync"}}),
            json!({"task": script, "then": http, "concurrency": 50, "tolerate": "0.05%"}),
            json!({"task": http, "then": script, "tolerate": 3}),
        ] {
            let job = json!({
                "group": "geo", "name": "sync", "task": {"handler": "list"}, "fan_out": fan_out, "timer_concurrency": 7,
                "canary": {"labels": {"track": "next"}, "share": 0},
            });
            let spec = from_value::<JobDraft>(job).unwrap().validate().unwrap();
            Owner::new().with(|| {
                let stored = JobInputs::new(JobDraft::from(&spec));
                assert_eq!(stored.draft().validate(), Ok(spec.clone()));
                let [base, mine] = [(); 2].map(|()| JobInputs::new(JobDraft::default()));
                assert!(super::super::merge(base, mine, stored).is_empty());
                assert_eq!(mine.draft().validate(), Ok(spec));
            });
        }
    }
}
