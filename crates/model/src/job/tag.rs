//! Tags, by which jobs are filtered, held and changed together.

use serde::{Deserialize, Serialize};

use crate::{InputError, input};

/// A tag that jobs have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Tag {
    pub name: String,
    /// How many of the jobs that the caller may see have the tag.
    pub jobs: u64,
}

impl Tag {
    /// Gives a typed tag as it is stored.
    pub fn validate(given: &str) -> Result<String, InputError> {
        Some(input::word(given)?)
            .filter(|tag| !tag.is_empty())
            .ok_or(InputError::Required)
    }
}
