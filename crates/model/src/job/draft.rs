//! A job as it was typed, its validation, and the way back from a validated job.

use crate::{CanaryDraft, GroupSecret, Labels, Names, Priority, Tag};
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::fan_out::{FanOutDraft, validate_concurrency};
use super::params::{self, validate_params};
use super::parent::{ParentDraft, validate_join};
use super::policy::{Backoff, Join, Misfire, Overlap, OverlapScope, Route};
use super::shard_params::ShardParamsDraft;
use super::spec::JobSpec;
use super::task::TaskDraft;
use crate::input::{self, FieldErrors};
use crate::{
    AlarmDraft, FieldError, InputError, ScheduleDraft, Span, SpanDraft, limits, placeholder,
};

const MAX_QUEUE_LIMIT: u32 = 1000;

/// A job as it was given. `group`, `name` and `task` are required.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({
    "group": "billing",
    "name": "send-coupons",
    "schedule": {"cron": "0 0 2 * * ?", "zone": "Asia/Shanghai"},
    "task": {"handler": "sendCouponJob"},
    "timeout": "5m",
    "retries": 2
}))))]
pub struct JobDraft {
    /// A group's name.
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 64)
    )]
    pub group: String,
    /// Unique within the group, whatever its letter case.
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 128)
    )]
    pub name: String,
    #[cfg_attr(feature = "openapi", schema(max_length = 2000))]
    pub description: String,
    #[cfg_attr(feature = "openapi", schema(max_length = 128))]
    pub owner: String,
    /// Words by which jobs are filtered, held and changed together. They are kept in lower case.
    #[cfg_attr(feature = "openapi", schema(max_items = 32))]
    pub tags: Vec<String>,
    /// If absent, a new job is started, and a `PUT` leaves the job as it is.
    pub enabled: Option<bool>,
    /// Without a schedule, the job runs only when triggered or after its parents.
    pub schedule: Option<ScheduleDraft>,
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub task: TaskDraft,
    /// Free text for the handler, which may hold placeholders.
    #[cfg_attr(feature = "openapi", schema(max_length = 65536))]
    pub params: String,
    /// The names of the group's secrets that the job's runs get.
    #[cfg_attr(feature = "openapi", schema(max_items = 32))]
    pub secrets: Vec<String>,
    /// Only an executor that has all of these labels takes the job's runs.
    pub labels: BTreeMap<String, String>,
    pub canary: Option<CanaryDraft>,
    pub priority: Priority,
    pub route: Route,
    /// The number of shards, for the route `broadcast`. If absent, there is one shard for each live
    /// executor.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 1000))]
    pub shards: Option<u32>,
    pub shard_params: Option<ShardParamsDraft>,
    pub overlap: Overlap,
    pub overlap_scope: OverlapScope,
    /// How many runs may wait; further ones are skipped. 1,000 if absent.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 1000))]
    pub queue_limit: Option<u32>,
    pub misfire: Misfire,
    /// The time limit of each attempt. Absent or zero means none.
    pub timeout: Option<SpanDraft>,
    /// Further attempts for a shard that failed, timed out or was lost.
    #[cfg_attr(feature = "openapi", schema(maximum = 100))]
    pub retries: u32,
    /// The delay before a retry; 10 s if absent.
    pub retry_delay: Option<SpanDraft>,
    pub retry_backoff: Backoff,
    /// Caps a growing delay. An hour if absent, or `retry_delay` if that is longer.
    pub retry_max_delay: Option<SpanDraft>,
    /// The jobs whose end starts this one.
    #[cfg_attr(feature = "openapi", schema(max_items = 100))]
    pub after: Vec<ParentDraft>,
    pub join: Join,
    /// For `join: all`: `day`, `week`, `month` or a duration, within which the parents' runs pair. If absent, the
    /// rhythm of the slowest parent.
    pub period: Option<SpanDraft>,
    /// Divides each run into the items that `task` yields.
    pub fan_out: Option<FanOutDraft>,
    /// How many of the job's timers may be under way at once. If absent, as many as the executors have room for.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 2000))]
    pub timer_concurrency: Option<u32>,
    /// How long ended runs are kept. The server's setting applies if absent.
    pub retention: Option<SpanDraft>,
    /// As `retention`, for runs that failed, timed out, were lost or were missed.
    pub failure_retention: Option<SpanDraft>,
    pub alarm: Option<AlarmDraft>,
    /// Refuses the change unless the job's `revision` is still this.
    pub if_revision: Option<i64>,

    // A job's read-only fields are accepted and ignored, so that a reply can be edited and sent
    // back.
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub id: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub next_at: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub script_version: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub last_run: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub recent_runs: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub revision: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub created_at: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub updated_at: IgnoredAny,
}

impl JobDraft {
    pub fn default_retry_max_delay(retry_delay: Span) -> Span {
        retry_delay.max(Span::seconds(3600))
    }

    /// Checks all that can be checked without knowing which groups, jobs and calendars exist.
    pub fn validate(&self) -> Result<JobSpec, Vec<FieldError>> {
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
        } = self;
        let mut errors = FieldErrors::default();
        let mut span = |field, draft: &Option<SpanDraft>, min, max| {
            errors.take(field, Span::within(draft, min..=max))
        };
        let year = Span::days(365);
        let timeout = span("timeout", timeout, Span::ZERO, limits::TIMEOUT)
            .filter(|timeout| *timeout > Span::ZERO);
        let retry_delay =
            span("retry_delay", retry_delay, Span::ZERO, year).unwrap_or(Span::seconds(10));
        let retry_max_delay = span("retry_max_delay", retry_max_delay, retry_delay, year)
            .unwrap_or(Self::default_retry_max_delay(retry_delay));
        let retention = span("retention", retention, Span::seconds(1), Span::MAX);
        let min_failure_retention = retention.unwrap_or(Span::seconds(1));
        let failure_retention = span(
            "failure_retention",
            failure_retention,
            min_failure_retention,
            Span::MAX,
        );

        let schedule = schedule.as_ref().map(ScheduleDraft::validate).transpose();
        let schedule = schedule.unwrap_or_else(|schedule_errors| {
            errors.add_under("schedule", schedule_errors);
            None
        });
        let group = errors.take("group", input::segment(group));
        let (after, period) = validate_join(after, period.as_ref(), &group, &mut errors);
        if period.is_some() && *join != Join::All {
            errors.add("period", InputError::needs("join: all"));
        }
        if fan_out.is_some() && *route == Route::Broadcast {
            errors.add("fan_out", InputError::excludes("route: broadcast"));
        }
        if canary.is_some() && *route == Route::Broadcast {
            errors.add("canary", InputError::excludes("route: broadcast"));
        }
        let labels = errors.take("labels", Labels::validate(labels));
        let secrets = Names::validate(secrets, limits::SECRETS_PER_JOB, GroupSecret::validate_name);
        let spec = JobSpec {
            after,
            group,
            tags: errors.take("tags", Names::validate(tags, limits::TAGS, Tag::validate)),
            secrets: errors.take("secrets", secrets),
            canary: canary
                .as_ref()
                .map(|canary| Box::new(canary.validate(&labels, &mut errors))),
            labels,
            priority: *priority,
            name: errors.take("name", input::name(name, limits::JOB_NAME)),
            description: errors.take("description", input::text(description, limits::DESCRIPTION)),
            owner: errors.take("owner", input::line(owner, limits::OWNER)),
            enabled: enabled.unwrap_or(true),
            schedule,
            task: task.validate(&mut errors),
            params: errors.take("params", validate_params(params)),
            route: *route,
            shards: errors.take("shards", validate_shards(*shards, *route)),
            shard_params: errors.take(
                "shard_params",
                validate_shard_params(shard_params.as_ref(), *shards),
            ),
            overlap: *overlap,
            overlap_scope: *overlap_scope,
            queue_limit: errors.take(
                "queue_limit",
                input::number(queue_limit.unwrap_or(MAX_QUEUE_LIMIT), 1, MAX_QUEUE_LIMIT),
            ),
            misfire: *misfire,
            timeout,
            retries: errors.take("retries", input::number(*retries, 0, limits::RETRIES)),
            retry_delay,
            retry_backoff: *retry_backoff,
            retry_max_delay,
            join: *join,
            period,
            fan_out: fan_out
                .as_ref()
                .map(|fan_out| Box::new(fan_out.validate(&mut errors))),
            timer_concurrency: errors.take(
                "timer_concurrency",
                validate_concurrency(*timer_concurrency),
            ),
            retention,
            failure_retention,
            alarm: alarm
                .as_ref()
                .map(|alarm| alarm.validate(&mut errors))
                .unwrap_or_default(),
        };
        // A command line may not use a parent's message, or whoever controls that message would
        // control the command.
        if spec.task.is_command() {
            let uses_parent = |line: &String| placeholder::result_uses(line).next().is_some();
            if uses_parent(&spec.params) {
                errors.add("params", InputError::ParentInCommand);
            } else if spec.shard_params.values().any(uses_parent) {
                errors.add("shard_params", InputError::ParentInCommand);
            }
        }
        errors.finish(spec)
    }
}

fn validate_shards(shards: Option<u32>, route: Route) -> Result<Option<u32>, InputError> {
    match shards {
        None => Ok(None),
        Some(_) if route != Route::Broadcast => Err(InputError::needs("route: broadcast")),
        Some(shards) => input::number(shards, 1, limits::SHARDS).map(Some),
    }
}

fn validate_shard_params(
    draft: Option<&ShardParamsDraft>,
    shards: Option<u32>,
) -> Result<BTreeMap<u32, String>, InputError> {
    let by_shard = draft.map_or(Ok(BTreeMap::new()), ShardParamsDraft::parse)?;
    let Some((&highest, _)) = by_shard.last_key_value() else {
        return Ok(by_shard);
    };
    // With one shard for each executor, a missing executor would silently drop a shard's work.
    let shards = shards.ok_or(InputError::needs("shards"))?;
    if highest >= shards {
        return Err(InputError::BadShardParams);
    }
    let all_params: String = by_shard.values().map(String::as_str).collect();
    input::text(&all_params, params::MAX_LENGTH)?;
    by_shard
        .values()
        .try_for_each(|text| placeholder::check(text))?;
    Ok(by_shard)
}

impl From<&JobSpec> for JobDraft {
    fn from(spec: &JobSpec) -> Self {
        let JobSpec {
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
        } = spec;
        let shard_params = shard_params
            .iter()
            .map(|(shard, text)| (shard.to_string(), text.clone()));
        Self {
            group: group.clone(),
            name: name.clone(),
            description: description.clone(),
            owner: owner.clone(),
            tags: tags.to_vec(),
            secrets: secrets.to_vec(),
            labels: labels.clone().into(),
            canary: canary.as_deref().map(Into::into),
            priority: *priority,
            enabled: Some(*enabled),
            schedule: schedule.as_ref().map(Into::into),
            task: task.into(),
            params: params.clone(),
            route: *route,
            shards: *shards,
            shard_params: Some(ShardParamsDraft::Map(shard_params.collect())),
            overlap: *overlap,
            overlap_scope: *overlap_scope,
            queue_limit: Some(*queue_limit),
            misfire: *misfire,
            timeout: timeout.map(Into::into),
            retries: *retries,
            retry_delay: Some((*retry_delay).into()),
            retry_backoff: *retry_backoff,
            retry_max_delay: Some((*retry_max_delay).into()),
            after: after.iter().cloned().map(Into::into).collect(),
            join: *join,
            period: period.map(Into::into),
            fan_out: fan_out.as_deref().map(Into::into),
            timer_concurrency: *timer_concurrency,
            retention: retention.map(Into::into),
            failure_retention: failure_retention.map(Into::into),
            alarm: Some(alarm.into()),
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
