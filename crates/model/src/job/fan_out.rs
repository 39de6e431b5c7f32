//! A job's fan-out: the task for each item, and the one that follows them all.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Task, TaskDraft};
use crate::input::{self, FieldErrors};
use crate::text::normalize;
use crate::{InputError, limits};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FanOut {
    pub task: Task,
    pub then: Option<Task>,
    pub concurrency: Option<u32>,
    #[cfg_attr(feature = "openapi", schema(value_type = ToleranceDraft))]
    pub tolerate: Tolerance,
}

/// The job's own task yields items, and `task` runs once for each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FanOutDraft {
    /// Runs with the item as its parameters, and with the job's retries and timeout.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub task: TaskDraft,
    /// Runs once at the end, unless the first task or too many items have failed.
    pub then: Option<TaskDraft>,
    /// How many items of one run may be under way at once. If absent, as many as the executors have room for.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 2000))]
    pub concurrency: Option<u32>,
    /// How many items may fail without failing the run. None if absent.
    pub tolerate: Option<ToleranceDraft>,
}

/// A number of items, or a percentage such as `"1%"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    expecting = "expected a whole number, or a percentage such as \"1%\""
)]
pub enum ToleranceDraft {
    Count(u32),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    Count(u32),
    PerMillion(u32),
}

const PER_MILLION_IN_PERCENT: f64 = 10_000.0;

impl Tolerance {
    pub const NONE: Self = Self::Count(0);

    /// How many of `total` items may fail. A share is rounded down.
    pub fn of(self, total: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::PerMillion(share) => (u64::from(total) * u64::from(share) / 1_000_000) as u32,
        }
    }
}

impl FromStr for Tolerance {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let text = normalize(text);
        let tolerance = match text.strip_suffix('%') {
            None if text.is_empty() => Some(Self::NONE),
            None => text.parse().ok().map(Self::Count),
            Some(percent) => percent
                .trim()
                .parse::<f64>()
                .ok()
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(|percent| Self::PerMillion((percent * PER_MILLION_IN_PERCENT).round() as u32)),
        };
        tolerance.ok_or(InputError::BadTolerance)
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::PerMillion(share) => write!(f, "{}%", f64::from(*share) / PER_MILLION_IN_PERCENT),
        }
    }
}

impl ToleranceDraft {
    fn validate(&self) -> Result<Tolerance, InputError> {
        match self {
            Self::Count(count) => Ok(Tolerance::Count(*count)),
            Self::Text(text) => text.parse(),
        }
    }
}

impl From<Tolerance> for ToleranceDraft {
    fn from(tolerance: Tolerance) -> Self {
        match tolerance {
            Tolerance::Count(count) => Self::Count(count),
            Tolerance::PerMillion(_) => Self::Text(tolerance.to_string()),
        }
    }
}

impl Serialize for Tolerance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ToleranceDraft::from(*self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tolerance {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ToleranceDraft::deserialize(deserializer)?
            .validate()
            .map_err(serde::de::Error::custom)
    }
}

impl FanOutDraft {
    pub(super) fn validate(&self, errors: &mut FieldErrors) -> FanOut {
        let Self {
            task,
            then,
            concurrency,
            tolerate,
        } = self;
        let tolerate = tolerate.as_ref().map(ToleranceDraft::validate).transpose();
        FanOut {
            task: validate_task(task, "fan_out.task", errors),
            then: then
                .as_ref()
                .map(|then| validate_task(then, "fan_out.then", errors)),
            concurrency: errors.take("fan_out.concurrency", validate_concurrency(*concurrency)),
            tolerate: errors
                .take("fan_out.tolerate", tolerate)
                .unwrap_or(Tolerance::NONE),
        }
    }
}

pub(super) fn validate_concurrency(given: Option<u32>) -> Result<Option<u32>, InputError> {
    given
        .map(|given| input::number(given, 1, limits::CONCURRENCY))
        .transpose()
}

/// Neither task may be a command, since its parameters come from what another task has found.
fn validate_task(draft: &TaskDraft, field: &str, errors: &mut FieldErrors) -> Task {
    let mut own_errors = FieldErrors::default();
    let task = draft.validate(&mut own_errors);
    for error in own_errors.finish(()).err().into_iter().flatten() {
        errors.add(&error.field.replacen("task", field, 1), error.cause);
    }
    if task.is_command() {
        errors.add(&format!("{field}.handler"), InputError::CommandInFanOut);
    }
    task
}

impl From<&FanOut> for FanOutDraft {
    fn from(fan_out: &FanOut) -> Self {
        let FanOut {
            task,
            then,
            concurrency,
            tolerate,
        } = fan_out;
        Self {
            task: task.into(),
            then: then.as_ref().map(Into::into),
            concurrency: *concurrency,
            tolerate: Some((*tolerate).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tolerance_is_a_count_or_a_percentage_that_is_rounded_down() {
        for (text, of_3000) in [
            ("", 0),
            (" 3 ", 3),
            ("1%", 30),
            ("１ ％", 30),
            ("0.05%", 1),
            ("100%", 3000),
        ] {
            let tolerance: Tolerance = text.parse().unwrap();
            assert_eq!(tolerance.of(3000), of_3000, "{text}");
            assert_eq!(tolerance.to_string().parse(), Ok(tolerance));
        }
        for text in ["-1", "0.5", "101%", "%", "NaN%", "some"] {
            assert_eq!(
                text.parse::<Tolerance>(),
                Err(InputError::BadTolerance),
                "{text}"
            );
        }
    }
}
