//! Writes and reads the value of one column: JSON, a keyword or a time.

use std::fmt;
use std::str::FromStr;

use onbeat_model::Time;
use serde_json::error::Category;

use super::form::{Form, Reading, Writing};

/// Why a stored value cannot be read. It never quotes the value, which may hold a secret.
#[derive(Debug)]
pub(crate) struct Cause(String);

pub(crate) type Decoded<T> = Result<T, Cause>;

impl Cause {
    /// Most of serde's messages quote what they found, so only their kind and position are kept.
    pub(super) fn of_json(column: &str, error: &serde_json::Error) -> Self {
        let message = error.to_string();
        let missing_field = message
            .strip_prefix("missing field `")
            .and_then(|rest| rest.split_once('`'));
        let defect = match (error.classify(), missing_field) {
            (Category::Data, Some((field, _))) => {
                return Self(format!("{column} lacks the field {field}"));
            }
            (Category::Data, None) if message.starts_with("unknown variant") => {
                "has an unknown word"
            }
            (Category::Data, None) => "has a value of the wrong type or range",
            (Category::Syntax | Category::Eof | Category::Io, _) => "is not valid JSON",
        };
        Self(format!("{column} {defect} near byte {}", error.column()))
    }

    pub(crate) fn undecryptable(column: &str) -> Self {
        Self(format!(
            "{column} is damaged, or encrypted with a key that this server lacks"
        ))
    }

    pub(super) fn time_out_of_range() -> Self {
        Self("a time is out of range".to_owned())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) fn encode(record: &impl Form) -> String {
    to_json(&Writing(record))
}

pub(super) fn to_json(stored: &impl serde::Serialize) -> String {
    serde_json::to_string(stored).expect("stored forms hold nothing that JSON cannot")
}

/// Reads a record from the JSON in the named column.
pub(crate) fn decode<T: Form>(column: &str, json: &str) -> Decoded<T> {
    from_json::<Reading<T>>(column, json).map(|record| record.0)
}

pub(super) fn from_json<'a, T: serde::Deserialize<'a>>(column: &str, json: &'a str) -> Decoded<T> {
    serde_json::from_str(json).map_err(|error| Cause::of_json(column, &error))
}

/// Reads a keyword, such as a run's state, from the named column.
pub(crate) fn parse_word<T: FromStr>(column: &str, word: &str) -> Decoded<T> {
    word.parse()
        .map_err(|_| Cause(format!("{column} has an unknown word")))
}

/// A column holds a time as milliseconds since 1970.
pub(crate) fn millis(time: Time) -> i64 {
    time.timestamp_millis()
}

pub(crate) fn to_time(millis: i64) -> Decoded<Time> {
    Time::from_timestamp_millis(millis).ok_or_else(Cause::time_out_of_range)
}
