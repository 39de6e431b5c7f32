//! Short lists of names, such as a job's tags and its secrets.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::text::trim;
use crate::{InputError, name_key};

/// A sorted list without repeats. The type takes one word, since an engine may hold a million jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Names(Option<Arc<Vec<String>>>);

impl Names {
    /// Blank entries are passed over.
    pub(super) fn validate(
        given: &[String],
        max: usize,
        check: fn(&str) -> Result<String, InputError>,
    ) -> Result<Self, InputError> {
        if given.len() > max {
            return Err(InputError::TooMany { max });
        }
        let filled = given.iter().filter(|name| !trim(name).is_empty());
        let names: Result<Vec<_>, _> = filled.map(|name| check(name)).collect();
        names.map(Self::from)
    }

    /// Whether the list has this name, in any letter case.
    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

impl Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl From<Vec<String>> for Names {
    fn from(mut names: Vec<String>) -> Self {
        names.sort_by_cached_key(|name| name_key(name));
        names.dedup_by_key(|name| name_key(name));
        Self((!names.is_empty()).then(|| Arc::new(names)))
    }
}

impl From<Names> for Vec<String> {
    fn from(names: Names) -> Self {
        names.to_vec()
    }
}
