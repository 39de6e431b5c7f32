//! Validates text that is handed to a task and may hold placeholders.

use crate::{InputError, input, placeholder};

/// The most characters in a job's parameters, in all its shards' together, or in an HTTP body.
pub(crate) const MAX_LENGTH: usize = 65_536;

pub(crate) fn validate_params(text: &str) -> Result<String, InputError> {
    let text = input::text(text, MAX_LENGTH)?;
    placeholder::check(&text)?;
    Ok(text)
}
