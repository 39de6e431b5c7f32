//! Timers: one later run of a job, under a key that an application chooses.

use chrono::TimeDelta;
use onbeat_protocol::link::{MAX_BATCH, MAX_KEY_CHARS};
use serde::{Deserialize, Serialize};

use crate::input::{self, Edge, FieldErrors};
use crate::job::params::validate_params;
use crate::keyword::keyword;
use crate::page::page_size;
use crate::text::{non_blank, trim};
use crate::{FieldError, InputError, RunId, Span, SpanDraft, Time, Zone};

/// Ten years, with their leap days.
const MAX_AHEAD: Span = Span::days(3653);

keyword! {
    #[derive(Default)]
    pub enum TimerState {
        #[default]
        Pending,
        Fired,
        Cancelled,
        Expired,
    }
}

keyword! {
    /// What becomes of a timer that has the key already, whether it is pending or has ended.
    #[derive(Default)]
    pub enum IfExists {
        #[default]
        Replace,
        Keep,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Timer {
    pub key: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub at: Time,
    /// Null if the run takes the job's parameters.
    pub params: Option<String>,
    pub state: TimerState,
    /// The run that the timer has become.
    pub run: Option<RunId>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub expires: Option<Time>,
}

/// A timer as it was given, with either `at` or `in`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"in": "30m", "params": "order=1042"}))))]
pub struct TimerDraft {
    /// Required in a batch. Letter case counts.
    #[cfg_attr(feature = "openapi", schema(max_length = 256))]
    pub key: String,
    /// An instant with its offset, or a local time in `zone`. A time in the past fires now.
    pub at: Option<String>,
    /// How long from now.
    #[serde(rename = "in")]
    pub delay: Option<SpanDraft>,
    /// The zone of a local time in `at` or `expires`.
    pub zone: Option<String>,
    /// The run's parameters. If absent, those that the job has when the timer fires.
    #[cfg_attr(feature = "openapi", schema(max_length = 65536))]
    pub params: Option<String>,
    pub if_exists: IfExists,
    /// An instant, or a duration after the timer's time. A timer that has not started by then never does.
    pub expires: Option<SpanDraft>,
}

/// Up to 1,000 timers, of which all are set or none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"items": [{"key": "order-1042", "in": "30m"}]}))))]
pub struct TimerBatch {
    #[cfg_attr(feature = "openapi", schema(max_items = 1000))]
    pub items: Vec<TimerDraft>,
}

/// Another time for a pending timer: either `at` or `in`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"in": "1h"}))))]
pub struct TimerMove {
    pub at: Option<String>,
    #[serde(rename = "in")]
    pub delay: Option<SpanDraft>,
    /// The zone of a local time in `at`.
    pub zone: Option<String>,
}

/// A timer to set, validated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimerSpec {
    pub key: String,
    pub at: Time,
    pub params: Option<String>,
    pub if_exists: IfExists,
    pub expires: Option<Time>,
}

/// Validates the key of a timer or an item.
pub fn validate_key(key: &str) -> Result<String, InputError> {
    input::name(key, MAX_KEY_CHARS)
}

/// A timer's key is a segment of its URL, where clients resolve `.` and `..` and would reach the job itself.
fn validate_timer_key(key: &str) -> Result<String, InputError> {
    let key = validate_key(key)?;
    if matches!(&*key, "." | "..") {
        return Err(InputError::DotsAsKey);
    }
    Ok(key)
}

impl TimerDraft {
    pub fn validate(&self, now: Time) -> Result<TimerSpec, Vec<FieldError>> {
        let Self {
            key,
            at,
            delay,
            zone,
            params,
            if_exists,
            expires,
        } = self;
        let mut errors = FieldErrors::default();
        let key = errors.take("key", validate_timer_key(key));
        let params = errors.take("params", params.as_deref().map(validate_params).transpose());
        let times = read_zone(zone).and_then(|zone| {
            let at = read_time(at, delay, zone, now)?;
            let expires = read_expiry(expires, at, zone).map_err(|error| error.at("expires"))?;
            Ok((at, expires))
        });
        let (at, expires) = times.unwrap_or_else(|error| {
            errors.add(&error.field, error.cause);
            (now, None)
        });
        errors.finish(TimerSpec {
            key,
            at,
            params,
            if_exists: *if_exists,
            expires,
        })
    }
}

impl TimerBatch {
    pub fn check_length(items: usize) -> Result<(), FieldError> {
        if items > MAX_BATCH {
            return Err(InputError::TooMany { max: MAX_BATCH }.at("items"));
        }
        Ok(())
    }

    pub fn validate(&self, now: Time) -> Result<Vec<TimerSpec>, Vec<FieldError>> {
        Self::check_length(self.items.len()).map_err(|error| vec![error])?;
        let mut errors = FieldErrors::default();
        let mut keys = std::collections::HashSet::new();
        let mut specs = Vec::with_capacity(self.items.len());
        for (index, draft) in self.items.iter().enumerate() {
            match draft.validate(now) {
                Ok(spec) if keys.insert(trim(&draft.key)) => specs.push(spec),
                Ok(_) => errors.add(&format!("items[{index}].key"), InputError::Repeated),
                Err(invalid) => errors.add_under(&format!("items[{index}]"), invalid),
            }
        }
        errors.finish(specs)
    }
}

impl TimerMove {
    pub fn time(&self, now: Time) -> Result<Time, FieldError> {
        read_time(&self.at, &self.delay, read_zone(&self.zone)?, now)
    }
}

fn read_zone(zone: &Option<String>) -> Result<Option<Zone>, FieldError> {
    let zone = non_blank(zone).map(input::parse_zone).transpose();
    zone.map_err(|error| error.at("zone"))
}

fn read_time(
    at: &Option<String>,
    delay: &Option<SpanDraft>,
    zone: Option<Zone>,
    now: Time,
) -> Result<Time, FieldError> {
    let delay = Span::within(delay, Span::ZERO..=MAX_AHEAD).map_err(|error| error.at("in"))?;
    let at = match (non_blank(at), delay) {
        (Some(text), None) => read_instant(text, zone),
        (None, Some(delay)) => Ok(now + delay.delta()),
        _ => Err(InputError::OneTime),
    };
    let latest = now + MAX_AHEAD.delta();
    let within_range = |at: Time| {
        let range = Time::UNIX_EPOCH..=latest;
        range
            .contains(&at)
            .then_some(at)
            .ok_or_else(|| InputError::out_of_range(Time::UNIX_EPOCH, latest))
    };
    at.and_then(within_range).map_err(|error| error.at("at"))
}

/// The caller's clock is seldom on UTC, so a local time without a zone is refused and not guessed at.
fn read_instant(text: &str, zone: Option<Zone>) -> Result<Time, InputError> {
    let at = input::parse_instant(text, zone.unwrap_or(Zone::UTC), Edge::Start)?;
    if zone.is_none() && !input::has_offset(text) {
        return Err(InputError::OffsetNeeded);
    }
    Ok(at)
}

fn read_expiry(
    draft: &Option<SpanDraft>,
    at: Time,
    zone: Option<Zone>,
) -> Result<Option<Time>, InputError> {
    let expires = match (Span::within(draft, Span::seconds(1)..=MAX_AHEAD), draft) {
        (Err(InputError::BadDuration), Some(SpanDraft::Text(text))) => {
            Some(read_instant(text, zone)?)
        }
        (span, _) => span?.map(|span| at + span.delta()),
    };
    if expires.is_some_and(|expires| expires <= at) {
        return Err(InputError::EndBeforeStart);
    }
    Ok(expires)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct TimerFilter {
    /// The start of a key.
    pub prefix: Option<String>,
    /// `pending` if absent. Timers that have ended are ordered and bounded by when they ended.
    pub state: TimerState,
    /// The earliest time: an instant, or a date or local time in `zone`.
    pub from: Option<String>,
    /// The latest time. A date includes that whole day.
    pub to: Option<String>,
    /// UTC if absent.
    pub zone: Option<String>,
    /// Up to 1,000; 100 if absent.
    #[cfg_attr(feature = "openapi", param(minimum = 1, maximum = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the previous page.
    pub cursor: Option<String>,
}

impl TimerFilter {
    pub fn page_size(&self) -> Result<u32, FieldError> {
        page_size(self.limit)
    }

    pub fn prefix(&self) -> Result<Option<String>, FieldError> {
        non_blank(&self.prefix)
            .map(validate_key)
            .transpose()
            .map_err(|error| error.at("prefix"))
    }

    pub fn range(&self) -> Result<(Option<Time>, Option<Time>), FieldError> {
        input::optional_range(&self.from, &self.to, &self.zone, Zone::UTC)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TimerPage {
    pub items: Vec<Timer>,
    /// The `cursor` of the following page; null on the last one.
    pub next: Option<String>,
}

/// How many of a job's timers are pending, and when they fall due.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TimerSummary {
    pub pending: u64,
    /// The earliest time of a pending timer.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub next_at: Option<Time>,
    /// Those that are overdue, those of the next minute, of the rest of the next hour, day and week, and all later ones.
    pub due: Vec<DueTimers>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DueTimers {
    /// This instant is not included.

    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub from: Option<Time>,
    /// This instant is included.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub to: Option<Time>,
    pub count: u64,
    /// There are more than `count`, at which the counting stopped.
    pub more: bool,
}

impl TimerSummary {
    /// How far ahead each entry of `due` but the last one ends.
    pub const HORIZONS: [TimeDelta; 5] = [
        TimeDelta::zero(),
        TimeDelta::minutes(1),
        TimeDelta::hours(1),
        TimeDelta::days(1),
        TimeDelta::weeks(1),
    ];
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn validate(mut draft: Value) -> Result<TimerSpec, Vec<FieldError>> {
        draft["key"] = json!("order-1");
        let now = "2027-01-04T00:00:00Z".parse().unwrap();
        serde_json::from_value::<TimerDraft>(draft)
            .unwrap()
            .validate(now)
    }

    #[test]
    fn every_spelling_of_a_time_gives_the_same_timer() {
        let expected =
            validate(json!({"at": "2027-01-04T00:30:00Z", "expires": "2027-01-04T01:30:00Z"}))
                .unwrap();
        for draft in [
            json!({"in": "30m", "expires": "1h"}),
            json!({"in": 1800, "expires": 3600}),
            json!({"in": " 30分钟 ", "at": "", "expires": "1小时"}),
            json!({"at": "2027-01-04 08:30:00 +08:00", "expires": "1h"}),
            json!({"at": "2027/01/04 08:30", "zone": "Asia/Shanghai", "expires": "2027-01-04 09:30"}),
        ] {
            assert_eq!(validate(draft.clone()), Ok(expected.clone()), "{draft}");
        }
    }

    #[test]
    fn a_time_that_is_ambiguous_or_too_far_ahead_is_refused() {
        for (draft, field) in [
            (json!({}), "at"),
            (json!({"at": "2027-01-04T01:00:00Z", "in": 5}), "at"),
            (json!({"at": "2027-01-04 08:30:00"}), "at"),
            (json!({"at": "2037-01-05T00:00:01Z"}), "at"),
            (json!({"in": "3700d"}), "in"),
            (
                json!({"in": "1h", "expires": "2027-01-04T00:30:00Z"}),
                "expires",
            ),
        ] {
            let errors = validate(draft.clone()).unwrap_err();
            assert_eq!(errors[0].field, field, "{draft}");
        }
    }
}
