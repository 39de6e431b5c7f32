//! Validates the single values of a draft, and collects the errors of all its fields.

mod time;

pub use time::{Edge, first_instant_from, parse_iana_zone, parse_instant, parse_zone};
pub(crate) use time::{
    has_offset, optional_bound, optional_instant, optional_range, parse_date, parse_time_of_day,
    zone_or,
};

use crate::text::{is_list_separator, normalize, trim};
use crate::{FieldError, InputError, limits};

/// Accepts free text of any number of lines, and keeps it exactly as given.
pub(crate) fn text(text: &str, max: usize) -> Result<String, InputError> {
    if text.chars().count() > max {
        return Err(InputError::TooLong { max });
    }
    Ok(text.to_owned())
}

/// Accepts one line, which may be empty, and trims it.
pub(crate) fn line(given: &str, max: usize) -> Result<String, InputError> {
    let line = text(trim(given), max)?;
    match line.chars().find(|c| c.is_control()) {
        Some(character) => Err(InputError::BadCharacter { character }),
        None => Ok(line),
    }
}

/// Accepts one line that is not blank, and trims it.
pub(crate) fn name(given: &str, max: usize) -> Result<String, InputError> {
    Some(line(given, max)?)
        .filter(|name| !name.is_empty())
        .ok_or(InputError::Required)
}

/// Accepts a name without a slash, since the name stands before one in `group/job` or in a URL.
pub(crate) fn segment(given: &str) -> Result<String, InputError> {
    Some(name(given, limits::SEGMENT)?)
        .filter(|name| !name.contains('/'))
        .ok_or(InputError::BadCharacter { character: '/' })
}

/// Accepts what can stand in a typed list, and gives it in lower case. It may be empty.
pub(crate) fn word(given: &str) -> Result<String, InputError> {
    let word = line(&normalize(given).to_lowercase(), limits::SEGMENT)?;
    match word.chars().find(|c| is_list_separator(*c)) {
        Some(character) => Err(InputError::BadCharacter { character }),
        None => Ok(word),
    }
}

pub(crate) fn number(given: u32, min: u32, max: u32) -> Result<u32, InputError> {
    if (min..=max).contains(&given) {
        Ok(given)
    } else {
        Err(InputError::out_of_range(min, max))
    }
}

/// Collects a draft's errors, so that all of them are reported at once.
#[derive(Default)]
pub(crate) struct FieldErrors(Vec<FieldError>);

impl FieldErrors {
    /// Returns the checked value, or records the error and returns a default. The default never
    /// reaches a caller, because `finish` then fails.
    pub fn take<T: Default>(&mut self, field: &str, checked: Result<T, InputError>) -> T {
        checked.unwrap_or_else(|error| {
            self.add(field, error);
            T::default()
        })
    }

    pub fn add(&mut self, field: &str, error: InputError) {
        self.0.push(error.at(field));
    }

    /// Records the errors of a nested draft, with `parent` put before each field's path.
    pub fn add_under(&mut self, parent: &str, errors: Vec<FieldError>) {
        self.0
            .extend(errors.into_iter().map(|error| match error.field.as_str() {
                "" => error.cause.at(parent),
                field => error.cause.at(format!("{parent}.{field}")),
            }));
    }

    pub fn finish<T>(self, value: T) -> Result<T, Vec<FieldError>> {
        if self.0.is_empty() {
            Ok(value)
        } else {
            Err(self.0)
        }
    }
}
