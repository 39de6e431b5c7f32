//! What Onbeat's own code says of an attempt that failed, as a code with values.

#![allow(
    missing_docs,
    reason = "each variant's English says what it and its values mean"
)]

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::call_error::CallError;
use super::limits::MAX_DIAGNOSIS;

/// Why an attempt failed or was refused, if the words are not a handler's. A server shows it in each
/// reader's language. `Display` gives the English that goes with it as the `message` or the `reason`.
///
/// Servers store a diagnosis as it is sent, so a code's values never change. A value named `reason` is
/// text from the operating system or a library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Diagnosis {
    #[error("Exited with code {exit_code}")]
    Exited { exit_code: i32 },
    /// `status` is the system's description, such as `signal: 9 (SIGKILL)`.
    #[error("Ended by {status}")]
    Killed { status: String },
    #[error("Cannot start \"{program}\": {reason}")]
    CannotStart { program: String, reason: String },
    #[error("Cannot write the script to a file: {reason}")]
    CannotWriteScript { reason: String },
    #[error("The command has an unclosed quote, or ends in a backslash")]
    UnclosedQuote,
    #[error("The parameter is empty; give the command to run")]
    NoCommand,
    #[error("The handler panicked{}", after_colon(.message))]
    Panicked { message: String },
    /// The executor ended the attempt early. `message` is what the handler returned then, unless it
    /// was `aborted`.
    #[error("{cause}{}", after_colon(if *.aborted { ABORTED } else { .message }))]
    Stopped {
        cause: StopCause,
        aborted: bool,
        message: String,
    },

    #[error("invalid parameters: {reason}")]
    InvalidParams { reason: String },
    #[error("invalid parameters: not JSON: {reason}")]
    ParamsNotJson { reason: String },
    #[error("invalid parameters: not JSON: {reason}; is the full-width {mark} meant to be ASCII?")]
    FullWidthPunctuation { reason: String, mark: char },
    #[error("invalid parameters: `url` is missing; give JSON, or a line `url: ...`")]
    ParamsLackUrl,
    #[error("invalid parameters: add the line `method: GET` or `method: POST`")]
    ParamsLackMethod,
    #[error(
        "invalid parameters: `data` goes on in the next line, and is not valid JSON; put it on one line"
    )]
    DataOnSeveralLines,
    #[error("invalid parameters: timeout: expected a number of milliseconds")]
    InvalidTimeout,

    /// `status` is a line such as `HTTP 404 Not Found`. With nothing `expected`, any 2xx was.
    #[error("{status}{}", expectation(.expected))]
    UnexpectedStatus { status: String, expected: Vec<u16> },
    #[error("{error}")]
    CallFailed { error: CallError },
    #[error("The call was broken off.")]
    CallCancelled,
    #[error("The server's shutdown interrupted the call.")]
    CallInterrupted,
    #[error(
        "An item holds the value of a secret, which may not be stored. Leave it out: the item's task gets the job's secrets itself"
    )]
    SecretInItem,

    #[error("There is no handler \"{name}\" on this executor; it has: {}", join_or_none(.known))]
    UnknownHandler { name: String, known: Vec<String> },
    #[error("This executor runs no scripts, because its owner has not allowed them")]
    NoScripts,
    #[error("This executor found no interpreter for {language} scripts on its PATH; it runs: {}", join_or_none(.known))]
    NoInterpreter {
        language: String,
        known: Vec<String>,
    },
    #[error("This executor makes no HTTP calls")]
    NoHttpCalls,
    #[error("The server itself only makes HTTP calls.")]
    OnlyHttpCalls,
    #[error("No administrator has allowed scripts and commands in this group")]
    CommandsNotAllowed,
    #[error("This executor cannot read the order, and may be too old for it: {reason}")]
    UnreadableOrder { reason: String },
    /// The server finds this, when it calls a listening executor.
    #[error("{address} knows neither /run nor /trigger. Is that an executor's address?")]
    NotAnExecutor { address: String },
}

/// Why an executor ended an attempt early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum StopCause {
    #[error("Cancelled by the server")]
    Cancelled,
    #[error("Replaced by attempt {by}")]
    Replaced { by: i64 },
    #[error("Timed out after {} s", *.after_ms as f64 / 1000.0)]
    TimedOut { after_ms: u64 },
    #[error("Interrupted by the executor's shutdown")]
    Shutdown,
}

const ABORTED: &str = "the handler did not return in time and was aborted";

impl Diagnosis {
    /// Reads a diagnosis that may be from a later release. One that is unknown, malformed or over
    /// [`MAX_DIAGNOSIS`] counts as absent, since the message beside it says the same.
    pub fn read_if_known<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Box<Self>>, D::Error> {
        let diagnosis = serde_json::from_value::<Box<Self>>(Value::deserialize(deserializer)?);
        Ok(diagnosis
            .ok()
            .filter(|diagnosis| diagnosis.is_within_limit()))
    }

    fn is_within_limit(&self) -> bool {
        serde_json::to_vec(self).is_ok_and(|json| json.len() <= MAX_DIAGNOSIS)
    }
}

fn after_colon(detail: &str) -> String {
    if detail.is_empty() {
        String::new()
    } else {
        format!(": {detail}")
    }
}

fn expectation(expected: &[u16]) -> String {
    if expected.is_empty() {
        return String::new();
    }
    let statuses: Vec<_> = expected.iter().map(u16::to_string).collect();
    format!("; expected {}", statuses.join(" or "))
}

fn join_or_none(names: &[String]) -> String {
    if names.is_empty() {
        "none".to_owned()
    } else {
        names.join(", ")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::link::{FromExecutor, read_executor_frame};

    fn read(diagnosis: Option<Value>) -> Option<Box<Diagnosis>> {
        let mut result =
            json!({"type": "result", "attempt": 1, "outcome": "failed", "message": "Why"});
        if let Some(diagnosis) = diagnosis {
            result["diagnosis"] = diagnosis;
        }
        match read_executor_frame(&json!([result]).to_string())
            .unwrap()
            .pop()
        {
            Some(FromExecutor::Result {
                message, diagnosis, ..
            }) if message == "Why" => diagnosis,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_known_diagnosis_is_read_whatever_else_it_holds() {
        let diagnosis = read(Some(
            json!({"code": "exited", "exit_code": 3, "later": true}),
        ));
        assert_eq!(
            diagnosis.as_deref(),
            Some(&Diagnosis::Exited { exit_code: 3 })
        );
    }

    #[test]
    fn a_result_is_taken_without_a_diagnosis_that_is_absent_unknown_malformed_or_long() {
        assert_eq!(read(None), None);
        for diagnosis in [
            json!(null),
            json!("exited"),
            json!({"code": "from_a_later_release"}),
            json!({"code": "exited", "exit_code": "three"}),
            json!({"code": "panicked", "message": "x".repeat(MAX_DIAGNOSIS)}),
        ] {
            assert_eq!(read(Some(diagnosis)), None);
        }
    }
}
