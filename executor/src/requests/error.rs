//! The reasons for which a call to the server fails.

use onbeat_protocol::link::{Diagnosis, ErrorCode};

/// Why a call about timers, items or results has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The timer has fired, so it is too late to cancel or move it.
    #[error("the timer has fired, as run {run}")]
    Fired {
        /// The id of the run that the timer has become.
        run: i64,
    },
    /// The job has no timer with this key.
    #[error("the job has no timer with this key")]
    NoTimer,
    /// The executor's group has no job of this name.
    #[error("the executor's group has no job of this name")]
    NoJob,
    /// The executor's token is not its group's own.
    #[error("timers need the group's own token, and this executor has another")]
    Forbidden,
    /// No server gave an answer in time. The call may or may not have been carried out, and it is safe to repeat.
    #[error("no server answered in time, so the call may or may not have been carried out")]
    Unavailable,
    /// The executor is in listening mode, whose protocol has no such calls.
    #[error("this call needs the link, and the executor is not on it")]
    NotOnLink,
    /// The executor had shut down before the call, which was not sent.
    #[error("the executor has shut down")]
    ShutDown,
    /// The run was asked to stop, or its handler has returned.
    #[error("the run has been stopped, or has ended")]
    RunEnded,
    /// The call was not carried out, for this reason, and repeating it would not help.
    #[error("{0}")]
    Refused(String),
}

impl RequestError {
    pub(super) fn from_reply(code: ErrorCode, message: String, run: Option<i64>) -> Self {
        match (code, run) {
            (ErrorCode::Fired, Some(run)) => Self::Fired { run },
            (ErrorCode::NoTimer, _) => Self::NoTimer,
            (ErrorCode::NoJob, _) => Self::NoJob,
            (ErrorCode::Forbidden, _) => Self::Forbidden,
            (ErrorCode::Unavailable, _) => Self::Unavailable,
            (ErrorCode::Refused, _) | (ErrorCode::Fired, None) => Self::Refused(message),
        }
    }

    pub(crate) fn unexpected_reply() -> Self {
        Self::Refused(
            "the server's reply does not fit the call; this executor may be too old for it".into(),
        )
    }

    pub(crate) fn secret_in_item() -> Self {
        Self::Refused(Diagnosis::SecretInItem.to_string())
    }

    pub(crate) fn secret_in_timer() -> Self {
        Self::Refused(
            "a timer holds the value of a secret, which may not be stored; let the timer's job name the secret instead"
                .into(),
        )
    }

    pub(crate) fn not_json(key: &str, reason: &str) -> Self {
        Self::Refused(format!(
            "the parameters of \"{key}\" cannot be written as JSON: {reason}"
        ))
    }
}
