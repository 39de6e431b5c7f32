//! Labels, by which a job chooses among the executors of its group.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::input::{self, FieldErrors};
use crate::text::normalize;
use crate::{Address, FieldError, InputError, limits, list_entries};

/// Names with their values, all in lower case. The type takes one word, since an engine may hold a million jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, String>", into = "BTreeMap<String, String>")]
pub struct Labels(Option<Arc<BTreeMap<String, String>>>);

impl Labels {
    pub const NONE: Self = Self(None);

    pub fn validate(given: &BTreeMap<String, String>) -> Result<Self, InputError> {
        if given.len() > limits::LABELS {
            return Err(InputError::TooMany {
                max: limits::LABELS,
            });
        }
        let mut labels = BTreeMap::new();
        for (name, value) in given {
            if labels.insert(word(name)?, word(value)?).is_some() {
                return Err(InputError::Repeated);
            }
        }
        Ok(labels.into())
    }

    /// Reads a typed list, such as `zone=sh, gpu=yes`.
    pub fn parse(text: &str) -> Result<Self, InputError> {
        let text = normalize(text);
        let text = Vec::from_iter(text.split('=').map(str::trim)).join("=");
        let mut given = BTreeMap::new();
        for entry in list_entries(&text) {
            let (name, value) = entry.split_once('=').ok_or(InputError::BadLabel)?;
            if given.insert(name.to_owned(), value.to_owned()).is_some() {
                return Err(InputError::Repeated);
            }
        }
        Self::validate(&given)
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|own| own == value)
    }

    pub fn has_all(&self, wanted: &Self) -> bool {
        wanted.iter().all(|(name, value)| self.has(name, value))
    }

    /// Gives the first of the `wanted` labels that is not among these, as `name=value`.
    pub fn first_lacking(&self, wanted: &Self) -> Option<String> {
        let (name, value) = wanted.iter().find(|(name, value)| !self.has(name, value))?;
        Some(format!("{name}={value}"))
    }
}

fn word(given: &str) -> Result<String, InputError> {
    let word = input::word(given)?;
    if word.is_empty() || word.contains('=') {
        return Err(InputError::BadLabel);
    }
    Ok(word)
}

impl Deref for Labels {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        static EMPTY: BTreeMap<String, String> = BTreeMap::new();
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

impl From<BTreeMap<String, String>> for Labels {
    fn from(labels: BTreeMap<String, String>) -> Self {
        Self((!labels.is_empty()).then(|| Arc::new(labels)))
    }
}

impl From<Labels> for BTreeMap<String, String> {
    fn from(labels: Labels) -> Self {
        labels.0.map(Arc::unwrap_or_clone).unwrap_or_default()
    }
}

/// Writes the labels as [`Labels::parse`] reads them.
impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.iter().map(|(name, value)| format!("{name}={value}"));
        f.write_str(&Vec::from_iter(entries).join(", "))
    }
}

/// Replaces the labels of a listening executor. One on the link announces its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"executor": "http://127.0.0.1:9999/", "labels": {"zone": "sh"}}))))]
pub struct LabelsRequest {
    /// The executor's address. It need not have registered yet.
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 255)
    )]
    pub executor: String,
    pub labels: BTreeMap<String, String>,
    /// The executor takes only the runs that ask for it, or for one of its labels.
    pub reserved: bool,
}

impl LabelsRequest {
    pub fn validate(&self) -> Result<(Address, Labels), Vec<FieldError>> {
        if Address::from_stored(self.executor.trim()).is_link() {
            return Err(vec![InputError::AnnouncesOwnLabels.at("executor")]);
        }
        let address = Address::parse(&self.executor).map_err(|error| vec![error.at("executor")])?;
        let mut errors = FieldErrors::default();
        let labels = errors.take("labels", Labels::validate(&self.labels));
        errors.finish((address, labels))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_read_as_people_type_them() {
        for text in [
            "gpu=yes, zone=sh",
            " Zone = SH;GPU=yes\r\n",
            "\u{feff}ｚｏｎｅ＝sh，gpu=yes",
        ] {
            assert_eq!(Labels::parse(text).unwrap().to_string(), "gpu=yes, zone=sh");
        }
        assert_eq!(Labels::parse(" "), Ok(Labels::NONE));
    }

    #[test]
    fn a_label_needs_one_name_and_one_value() {
        for text in ["zone", "zone=", "=sh", "zone=sh=bj"] {
            assert_eq!(Labels::parse(text), Err(InputError::BadLabel), "{text}");
        }
        assert_eq!(Labels::parse("zone=sh ZONE=bj"), Err(InputError::Repeated));
    }
}
