use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::page::page_size;
use crate::{AttemptId, FieldError, JobId, RunId, RunState};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct RunFilter {
    pub job: Option<JobId>,
    pub state: Option<RunState>,
    pub chain: Option<RunId>,
    /// The earliest scheduled time: an instant, or a date or local time in `zone`.
    pub from: Option<String>,
    /// The latest scheduled time. A date includes that whole day.
    pub to: Option<String>,
    /// If absent, the zone of `job`, or else UTC.
    pub zone: Option<String>,
    /// Up to 1,000; 100 if absent.
    pub limit: Option<u32>,
    pub cursor: Option<i64>,
}

impl RunFilter {
    pub fn page_size(&self) -> Result<u32, FieldError> {
        page_size(self.limit)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct LogQuery {
    /// If absent, the last attempt that was sent.
    pub attempt: Option<AttemptId>,
    /// The first line wanted, counting from 1.
    pub cursor: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LogPage {
    /// Null while nothing has been sent to an executor.
    pub attempt: Option<AttemptId>,
    /// Whole lines; empty if there is nothing new yet.
    pub text: String,
    /// The `cursor` to ask for next. Null once the attempt has ended and all of its log has been given.
    pub next: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RerunRequest {
    /// Leaves out the shards that succeeded.
    pub failed_only: bool,
}

/// Which ended runs to remove from history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PurgeRequest {
    /// Runs that ended before this instant go.
    pub before: String,
    /// Every job's, if absent.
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
    /// Where the days begin and end; UTC if absent.
    pub zone: Option<String>,
    /// A group's name.
    pub group: Option<String>,
}

/// How many runs ended on one day, by state. These outlast the runs themselves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DayTotal {
    pub day: NaiveDate,
    pub runs: BTreeMap<RunState, u64>,
}
