//! The requests that list, trigger, backfill, change and restore jobs.

use crate::{Tag, TraceParent};
use serde::{Deserialize, Serialize};

use super::params::validate_params;
use crate::input::{self, FieldErrors};
use crate::keyword::keyword;
use crate::page::page_size;
use crate::text::non_blank;
use crate::{
    Descent, Edge, FieldError, InputError, JobId, Periods, Span, TICK, Time, Zone, parse_instant,
};

/// How many past times one backfill, or one misfire under `all`, may run.
pub const MAX_CATCH_UP: usize = 500;
/// How far ahead the time of a trigger may lie.
const MAX_CHOSEN_AHEAD: Span = Span::days(366);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct JobFilter {
    /// A group's name.
    pub group: Option<String>,
    /// A job's id, or part of its name, its `group/name`, its handler, its description or its owner.
    pub search: Option<String>,
    pub tag: Option<String>,
    pub status: Option<JobStatus>,
    /// Only with `oldest`, the default, do pages stay exact while jobs are added and removed.
    pub sort: JobOrder,
    /// How many `recent_runs` to give for each job, up to 20.
    #[cfg_attr(feature = "openapi", param(minimum = 1, maximum = 20))]
    pub recent: Option<u32>,
    /// Up to 1,000; 100 if absent.
    #[cfg_attr(feature = "openapi", param(minimum = 1, maximum = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the previous page.
    pub cursor: Option<i64>,
}

keyword! {
    pub enum JobStatus {
        Started,
        Stopped,
        /// The job's latest outcome was a failure.
        Failing,
    }
}

keyword! {
    #[derive(Default)]
    pub enum JobOrder {
        /// The only order in which pages stay exact while jobs are added and removed.
        #[default]
        Oldest,
        Newest,
        Name,
        /// The soonest first, and those with no next time last.
        Next,
        /// The latest change first.
        Updated,
    }
}

impl JobFilter {
    /// Gives the filter with its tag as that is stored. A blank tag narrows nothing.
    pub fn with_stored_tag(&self) -> Result<Self, FieldError> {
        let tag = non_blank(&self.tag).map(Tag::validate).transpose();
        Ok(Self {
            tag: tag.map_err(|error| error.at("tag"))?,
            ..self.clone()
        })
    }

    pub fn recent_runs(&self) -> Result<u32, FieldError> {
        input::number(self.recent.unwrap_or(1), 1, 20).map_err(|error| error.at("recent"))
    }

    pub fn page_size(&self) -> Result<u32, FieldError> {
        page_size(self.limit)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"params": "region=north"}))))]
pub struct TriggerRequest {
    /// The parameters for this run. If absent, the job's own are used.
    #[cfg_attr(feature = "openapi", schema(max_length = 65536))]
    pub params: Option<String>,
    /// Repeating a trigger with the same key gives the same run, for as long as the job's retention.
    #[cfg_attr(feature = "openapi", schema(max_length = 128))]
    pub idempotency_key: Option<String>,
    /// The time that the run is for: an instant, or a local time in `zone`. A date stands for the job's scheduled time
    /// on that day. If absent, the run is for now, and fills no period of a join.
    pub scheduled_at: Option<String>,
    /// If absent, the zone of the schedule that the job goes back to, or else UTC.
    pub zone: Option<String>,
    /// The one executor that is to take the run: its address as the group lists it, or its name if it is on the link.
    #[cfg_attr(feature = "openapi", schema(max_length = 4096))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executor: Option<String>,
    /// The W3C trace that the run continues. The header of this name does the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

/// The time for which a person has asked a job to run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChosenTime {
    pub at: Time,
    pub zone: Zone,
}

impl TriggerRequest {
    pub fn validate(&self) -> Result<Self, Vec<FieldError>> {
        let Self {
            params,
            idempotency_key,
            scheduled_at,
            zone,
            executor,
            traceparent,
        } = self;
        let mut errors = FieldErrors::default();
        let key = non_blank(idempotency_key).map(|key| input::line(key, 128));
        let executor = non_blank(executor).map(|executor| input::text(executor, 4096));
        let traceparent = non_blank(traceparent).map(|text| {
            let parent = TraceParent::parse(text).ok_or(InputError::BadTraceParent)?;
            Ok(parent.to_string())
        });
        let checked = Self {
            executor: errors.take("executor", executor.transpose()),
            traceparent: errors.take("traceparent", traceparent.transpose()),
            params: errors.take("params", params.as_deref().map(validate_params).transpose()),
            idempotency_key: errors.take("idempotency_key", key.transpose()),
            scheduled_at: non_blank(scheduled_at).map(str::to_owned),
            zone: non_blank(zone).map(str::to_owned),
        };
        if checked.zone.is_some() && checked.scheduled_at.is_none() {
            errors.add("zone", InputError::needs("scheduled_at"));
        }
        errors.finish(checked)
    }

    /// Reads `scheduled_at` for the job that has this `descent`, and whose parents pair by these `periods`.
    pub fn chosen_time(
        &self,
        descent: &Descent,
        periods: Option<&Periods>,
        now: Time,
    ) -> Result<Option<ChosenTime>, FieldError> {
        let Some(text) = &self.scheduled_at else {
            return Ok(None);
        };
        let own_zone = periods.map(|periods| periods.zone).or(descent.zone());
        let zone = input::zone_or(&self.zone, own_zone.unwrap_or(Zone::UTC))?;
        let read = || {
            let start = parse_instant(text, zone, Edge::Start)?;
            let end = parse_instant(text, zone, Edge::End)?;
            let latest = now + MAX_CHOSEN_AHEAD.delta();
            if !(Time::UNIX_EPOCH..=latest).contains(&start) {
                return Err(InputError::out_of_range(Time::UNIX_EPOCH, latest));
            }
            let is_date = start < end;
            if !is_date {
                return Ok(start);
            }
            let day = start..end + TICK;
            match periods.and_then(|periods| periods.child_time_on(&day)) {
                Some(time) => Ok(time),
                None => Ok(descent.time_on(&day)?.unwrap_or(start)),
            }
        };
        let at = read().map_err(|error| error.at("scheduled_at"))?;
        Ok(Some(ChosenTime {
            at,
            zone: own_zone.unwrap_or(zone),
        }))
    }
}

/// The past times of a job's schedule to run. Both ends are included, and a date stands for its
/// whole day.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"from": "2026-03-01", "to": "2026-03-07"}))))]
pub struct BackfillRequest {
    pub from: String,
    pub to: String,
    /// Leaves out the times whose latest run has succeeded, or is still open.
    #[serde(default)]
    pub skip_succeeded: bool,
}

/// What a backfill would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BackfillPlan {
    /// The scheduled times that would run, oldest first.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub times: Vec<Time>,
    /// How many times in the range have succeeded or are still open, whether or not they are left out.
    pub succeeded: usize,
}

impl BackfillRequest {
    pub fn range(&self, zone: Zone) -> Result<(Time, Time), FieldError> {
        let from =
            parse_instant(&self.from, zone, Edge::Start).map_err(|error| error.at("from"))?;
        let to = parse_instant(&self.to, zone, Edge::End).map_err(|error| error.at("to"))?;
        if to < from {
            Err(InputError::EndBeforeStart.at("to"))
        } else {
            Ok((from, to))
        }
    }
}

keyword! {
    pub enum JobChange { Start, Stop, Delete }
}

/// One change to several jobs: those in `ids`, or all that have a `tag`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"change": "stop", "ids": [1, 2]}))))]
pub struct BulkRequest {
    pub change: JobChange,
    #[cfg_attr(feature = "openapi", schema(max_items = 200))]
    #[serde(default)]
    pub ids: Vec<JobId>,
    /// Up to 10,000 jobs may have the tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Narrows `tag` to the group of this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Deletes jobs that have pending timers too.
    #[serde(default)]
    pub discard_timers: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct DeleteOptions {
    /// Deletes the job even if it has pending timers, which then never fire.
    pub discard_timers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct RestoreRequest {
    /// One of the script's last 30 versions.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, examples(1)))]
    pub version: u32,
}
