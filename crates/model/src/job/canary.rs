//! A canary: the executors that take a stated share of a job's runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::{self, FieldErrors};
use crate::text::normalize;
use crate::{InputError, Labels};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Canary {
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
    pub labels: Labels,
    /// A percentage.
    pub share: u32,
}

/// Sends a share of the job's runs to the executors that have further labels, and the rest to the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct CanaryDraft {
    pub labels: BTreeMap<String, String>,
    pub share: ShareDraft,
}

/// A whole percentage, as `10` or `"10%"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    expecting = "expected a whole percentage, such as 10 or \"10%\""
)]
pub enum ShareDraft {
    Percent(u32),
    Text(String),
}

impl ShareDraft {
    fn validate(&self) -> Result<u32, InputError> {
        let percent = match self {
            Self::Percent(percent) => Some(*percent),
            Self::Text(text) => normalize(text).trim_end_matches('%').trim().parse().ok(),
        };
        input::number(percent.ok_or(InputError::BadShare)?, 0, 100)
    }
}

impl CanaryDraft {
    pub(super) fn validate(&self, job_labels: &Labels, errors: &mut FieldErrors) -> Canary {
        let Self { labels, share } = self;
        let labels = Labels::validate(labels).and_then(|labels| {
            let contradicts = |(name, value)| job_labels.get(name).is_some_and(|own| own != value);
            if job_labels.has_all(&labels) || labels.iter().any(contradicts) {
                return Err(InputError::CanaryLabels);
            }
            Ok(labels)
        });
        Canary {
            labels: errors.take("canary.labels", labels),
            share: errors.take("canary.share", share.validate()),
        }
    }
}

impl From<&Canary> for CanaryDraft {
    fn from(canary: &Canary) -> Self {
        let Canary { labels, share } = canary;
        Self {
            labels: labels.clone().into(),
            share: ShareDraft::Percent(*share),
        }
    }
}
