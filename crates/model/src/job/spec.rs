//! A job's validated settings.

use crate::{Canary, Labels, Names, Priority};
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::parent::Parent;
#[cfg(feature = "openapi")]
use super::parent::ParentDraft;
use super::policy::{Backoff, Join, Misfire, Overlap, OverlapScope, Route};
use super::shard_params;
use super::task::Task;
use super::{FanOut, HttpTask};
use crate::{AlarmSpec, JoinPeriod, Schedule, Span};

/// A job's settings, validated. `JobDraft` says what each means.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobSpec {
    pub group: String,
    pub name: String,
    pub description: String,
    pub owner: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    #[serde(default)]
    pub tags: Names,
    pub enabled: bool,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<crate::ScheduleDraft>))]
    pub schedule: Option<Schedule>,
    pub task: Task,
    pub params: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    #[serde(default)]
    pub secrets: Names,
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
    #[serde(default)]
    pub labels: Labels,
    pub canary: Option<Box<Canary>>,
    #[serde(default)]
    pub priority: Priority,
    pub route: Route,
    pub shards: Option<u32>,
    #[serde(with = "shard_params::by_text_key")]
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
    pub shard_params: BTreeMap<u32, String>,
    pub overlap: Overlap,
    pub overlap_scope: OverlapScope,
    pub queue_limit: u32,
    pub misfire: Misfire,
    pub timeout: Option<Span>,
    pub retries: u32,
    pub retry_delay: Span,
    pub retry_backoff: Backoff,
    pub retry_max_delay: Span,
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<ParentDraft>))]
    pub after: Vec<Parent>,
    pub join: Join,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub period: Option<JoinPeriod>,
    pub fan_out: Option<Box<FanOut>>,
    pub timer_concurrency: Option<u32>,
    pub retention: Option<Span>,
    pub failure_retention: Option<Span>,
    pub alarm: AlarmSpec,
}

/// Which of a job's tasks is meant. A job without a fan-out has only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    First,
    Item,
    Then,
}

impl Step {
    pub const ALL: [Self; 3] = [Self::First, Self::Item, Self::Then];

    /// The field of a job that holds the step's task.
    pub fn field(self) -> &'static str {
        match self {
            Self::First => "task",
            Self::Item => "fan_out.task",
            Self::Then => "fan_out.then",
        }
    }
}

impl JobSpec {
    pub fn task_of(&self, step: Step) -> Option<&Task> {
        match step {
            Step::First => Some(&self.task),
            Step::Item => Some(&self.fan_out.as_ref()?.task),
            Step::Then => self.fan_out.as_ref()?.then.as_ref(),
        }
    }

    pub fn task_mut(&mut self, step: Step) -> Option<&mut Task> {
        match step {
            Step::First => Some(&mut self.task),
            Step::Item => Some(&mut self.fan_out.as_mut()?.task),
            Step::Then => self.fan_out.as_mut()?.then.as_mut(),
        }
    }

    pub fn http_of(&self, step: Step) -> Option<&HttpTask> {
        match self.task_of(step)? {
            Task::Http(http) => Some(http),
            _ => None,
        }
    }

    pub fn http_mut(&mut self, step: Step) -> Option<&mut HttpTask> {
        match self.task_mut(step)? {
            Task::Http(http) => Some(http),
            _ => None,
        }
    }

    /// Whether the tasks of both jobs are equal.
    pub fn has_tasks_of(&self, other: &Self) -> bool {
        Step::ALL
            .iter()
            .all(|step| self.task_of(*step) == other.task_of(*step))
    }

    /// Whether each task of this job [is a version](Task::is_version_of) of the other's.
    pub fn has_versions_of(&self, other: &Self) -> bool {
        Step::ALL
            .iter()
            .all(|step| match (self.task_of(*step), other.task_of(*step)) {
                (Some(own), Some(other)) => own.is_version_of(other),
                (own, other) => own == other,
            })
    }

    /// Whether the step has code, and other code than in `old`. Only a user with the right to scripts may bring that about.
    pub fn has_new_code_in(&self, step: Step, old: Option<&Self>) -> bool {
        if step == Step::First {
            return self.code().is_some() && self.code() != old.and_then(Self::code);
        }
        let task = self.task_of(step);
        matches!(task, Some(Task::Script(_))) && task != old.and_then(|old| old.task_of(step))
    }

    pub fn has_new_code(&self, old: Option<&Self>) -> bool {
        Step::ALL
            .iter()
            .any(|step| self.has_new_code_in(*step, old))
    }

    /// Whether a secret could reach a task that `old` did not give it to. Like new code, that takes the right to scripts.
    pub fn has_new_use_of_secrets(&self, old: Option<&Self>) -> bool {
        let Some(old) = old else {
            return !self.secrets.is_empty();
        };
        let has_secrets = !self.secrets.is_empty() || !old.secrets.is_empty();
        self.secrets.iter().any(|name| !old.secrets.has(name))
            || (has_secrets && !self.has_tasks_of(old))
    }

    /// Returns `group/name`, by which other jobs refer to this one.
    pub fn path(&self) -> String {
        format!("{}/{}", self.group, self.name)
    }

    /// Returns the settings that only a user with the right to scripts may change: a script, or the
    /// command line that `commandJobHandler` runs.
    pub fn code(&self) -> Option<(&Task, &str, &BTreeMap<u32, String>)> {
        static NO_SHARD_PARAMS: BTreeMap<u32, String> = BTreeMap::new();
        match &self.task {
            Task::Script(_) => Some((&self.task, "", &NO_SHARD_PARAMS)),
            task if task.is_command() => Some((task, &self.params, &self.shard_params)),
            _ => None,
        }
    }

    /// Lists the texts in which placeholders are filled in, each with the name of its field.
    pub fn templates(&self) -> Vec<(&'static str, &str)> {
        let mut templates = vec![("params", self.params.as_str())];
        let shards = self.shard_params.values();
        templates.extend(shards.map(|text| ("shard_params", text.as_str())));
        for (step, url, body) in [
            (Step::First, "task.http.url", "task.http.body"),
            (
                Step::Item,
                "fan_out.task.http.url",
                "fan_out.task.http.body",
            ),
            (
                Step::Then,
                "fan_out.then.http.url",
                "fan_out.then.http.body",
            ),
        ] {
            if let Some(http) = self.http_of(step) {
                templates.extend([(url, http.url.as_str()), (body, http.body.as_str())]);
            }
        }
        templates
    }

    /// Replaces each of the [`templates`](Self::templates).
    pub fn rewrite_templates(&mut self, rewrite: impl Fn(&str) -> String) {
        for template in self.shard_params.values_mut().chain([&mut self.params]) {
            *template = rewrite(template);
        }
        for step in Step::ALL {
            if let Some(http) = self.http_mut(step) {
                http.url = rewrite(&http.url);
                http.body = rewrite(&http.body);
            }
        }
    }

    /// Whether both jobs give their task the same parameters, divided into the same shards.
    pub fn has_params_of(&self, other: &Self) -> bool {
        self.params == other.params
            && self.shards == other.shards
            && self.shard_params == other.shard_params
            && (self.route == Route::Broadcast) == (other.route == Route::Broadcast)
    }

    pub fn overlaps_by_executor(&self) -> bool {
        self.overlap_scope == OverlapScope::Executor || self.route == Route::Busyover
    }
}
