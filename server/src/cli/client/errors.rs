//! The ways in which a REST call fails that callers tell apart.

use onbeat_model::RunId;
use serde::Deserialize;

/// The server's error reply.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct ErrorReply {
    pub status: u16,
    pub detail: String,
    #[serde(default)]
    pub errors: Vec<InvalidField>,
    /// The run that a timer has become, if that is why the call was refused.
    pub run: Option<RunId>,
}

/// One field of a request or a file, and what is wrong with it.
#[derive(Debug, Deserialize, PartialEq)]
pub struct InvalidField {
    /// A path such as `jobs[7].schedule.cron`.
    pub field: String,
    pub detail: String,
}

/// The request was sent and no definite reply came, so it may or may not have been carried out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutcomeUnknown(pub String);

/// No connection was made, or the server had no room for the request, so it was certainly not carried out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotSent(pub String);
