//! The requests that list, wait for, rerun and purge runs or read their logs, and the replies.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{NaiveDate, TimeDelta};
use serde::{Deserialize, Serialize};

use crate::input::{self, first_instant_from, optional_bound, optional_range, zone_or};
use crate::job::params::validate_params;
use crate::keyword::keyword;
use crate::page::page_size;
use crate::{
    AttemptId, Edge, FieldError, InputError, JobId, RunId, RunState, Span, SpanDraft, Time, Zone,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct RunFilter {
    /// A text to find in parameters, keys and results, taken literally and in any letter case.
    #[cfg_attr(feature = "openapi", param(max_length = 500))]
    pub search: Option<String>,
    /// A group's name.
    pub group: Option<String>,
    pub job: Option<JobId>,
    /// Part of the name of a job that has not been deleted, alone or after `group/`. Up to 200 jobs may match.
    pub job_name: Option<String>,
    /// A tag that the run's job has now.
    pub tag: Option<String>,
    pub state: Option<RunState>,
    /// The id of the run that began a chain of parents and children.
    pub chain: Option<RunId>,
    /// Which of a run's times `from` and `to` bound; `scheduled` if absent.
    pub by: Option<RunTime>,
    /// The earliest time: an instant, or a date or local time in `zone`.
    pub from: Option<String>,
    /// The latest time. A date includes that whole day.
    pub to: Option<String>,
    /// If absent, the zone of `job`, or else UTC.
    pub zone: Option<String>,
    /// The page of a search ends after this long, however few runs it has. Up to 5 minutes, which is also the default.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>, example = "10s"))]
    pub within: Option<SpanDraft>,
    /// Up to 1,000; 100 if absent.
    #[cfg_attr(feature = "openapi", param(minimum = 1, maximum = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the previous page.
    pub cursor: Option<i64>,
}

keyword! {
    /// One of a run's times.
    #[derive(Default)]
    pub enum RunTime {
        #[default]
        Scheduled,
        /// Statistics and totals count runs by this time.
        Ended,
    }
}

impl RunFilter {
    pub fn page_size(&self) -> Result<u32, FieldError> {
        page_size(self.limit)
    }

    pub fn range(&self, default_zone: Zone) -> Result<(Option<Time>, Option<Time>), FieldError> {
        optional_range(&self.from, &self.to, &self.zone, default_zone)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct WaitQuery {
    /// How long to wait for the run's end, as seconds or a text such as `2m`; up to 10 minutes.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>, example = "30s"))]
    pub wait: Option<SpanDraft>,
}

impl WaitQuery {
    pub fn duration(&self) -> Result<Duration, FieldError> {
        let wait = Span::within(&self.wait, Span::ZERO..=Span::seconds(600));
        let wait = wait
            .map_err(|error| error.at("wait"))?
            .unwrap_or(Span::ZERO);
        Ok(Duration::from_millis(wait.millis().unsigned_abs()))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct LogQuery {
    /// The key of the fan-out's item whose log is wanted.
    pub item: Option<String>,
    /// If absent, the attempt that failed the run, or else the last that was sent.
    pub attempt: Option<AttemptId>,
    /// The first line wanted, counting from 1.
    pub cursor: Option<u64>,
    /// Instead of `cursor`: start this many lines before the end. A log that the server does not
    /// hold starts at 1.
    pub tail: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LogPage {
    /// Null while nothing has been sent to an executor.
    pub attempt: Option<AttemptId>,
    /// Whole lines; empty if there is nothing new yet.
    pub text: String,
    /// The `cursor` to ask for next. Null once the attempt has ended and all of its log has been
    /// given.
    pub next: Option<u64>,
    /// The lines of `text` that are no part of the log, but stand for lines that it lacks.
    #[serde(default)]
    pub gaps: Vec<LogGap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LogGap {
    /// How many lines of the page's `text` come before the one that labels this gap.
    pub position: usize,
    /// How many lines are missing.
    pub lines: u64,
    pub cause: GapCause,
}

keyword! {
    pub enum GapCause {
        /// A long log keeps only its start and its end.
        Cut,
        /// The disk was nearly full, or the database refused the lines.
        NotKept,
    }
}

/// A rerun takes the job as it is now. It keeps the run's scheduled time, and any parameters that
/// were given by hand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RerunRequest {
    /// Leaves out the shards or items that succeeded, in this run or in a rerun since.
    pub failed_only: bool,
    /// Other parameters for this run.
    #[cfg_attr(feature = "openapi", schema(max_length = 65536))]
    pub params: Option<String>,
    /// Repeats the task and the parameters that the run had.
    pub original: bool,
}

impl RerunRequest {
    pub fn validate(&self) -> Result<Self, FieldError> {
        if self.original && self.params.is_some() {
            return Err(InputError::excludes("original").at("params"));
        }
        let params = self.params.as_deref().map(validate_params).transpose();
        Ok(Self {
            failed_only: self.failed_only,
            params: params.map_err(|error| error.at("params"))?,
            original: self.original,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"note": "Loaded by hand"}))))]
pub struct SucceedRequest {
    /// Why the run counts as done.
    #[cfg_attr(feature = "openapi", schema(min_length = 1, max_length = 500))]
    pub note: String,
}

impl SucceedRequest {
    pub fn note(&self) -> Result<String, FieldError> {
        input::name(&self.note, 500).map_err(|error| error.at("note"))
    }
}

keyword! {
    pub enum RunAction { Cancel, Rerun }
}

/// One change to several runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"change": "cancel", "ids": [1798761600000001_i64]}))))]
pub struct BulkRunRequest {
    pub change: RunAction,
    #[cfg_attr(feature = "openapi", schema(max_items = 200))]
    pub ids: Vec<RunId>,
}

/// Which ended runs to remove from history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"before": "2026-01-01", "job": 1}))))]
pub struct PurgeRequest {
    /// Runs that ended before this instant are removed.
    pub before: String,
    /// Only this job's runs are removed, in the groups that the caller may edit. If absent, every job's are.
    pub job: Option<JobId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Purged {
    pub removed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct TotalsQuery {
    /// The first day; 30 days before `to` if absent.
    pub from: Option<String>,
    /// The last day; today if absent.
    pub to: Option<String>,
    /// The time zone in which days begin and end; UTC if absent.
    pub zone: Option<String>,
    /// A group's name.
    pub group: Option<String>,
}

impl TotalsQuery {
    pub fn range(&self, now: Time) -> Result<(Zone, Time, Time), FieldError> {
        let zone = zone_or(&self.zone, Zone::UTC)?;
        let to = optional_bound(&self.to, "to", zone, Edge::End)?.unwrap_or(now);
        let month_before = to.with_timezone(&zone).date_naive() - TimeDelta::days(30);
        let from = optional_bound(&self.from, "from", zone, Edge::Start)?;
        let from = from.unwrap_or_else(|| first_instant_from(month_before.into(), zone));
        if to < from {
            Err(InputError::EndBeforeStart.at("to"))
        } else {
            Ok((zone, from, to))
        }
    }
}

/// How many runs ended on one day, by state. These totals are kept after the runs are removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DayTotal {
    pub day: NaiveDate,
    pub runs: BTreeMap<RunState, u64>,
}
