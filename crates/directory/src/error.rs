//! Why the directory gave no person.

use std::error::Error;

use onbeat_model::SignInFailure;

use crate::MAX_GROUPS;

/// A detail may quote the other side, which may say anything.
const MAX_DETAIL_LENGTH: usize = 500;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{failure}: {detail}")]
pub struct DirectoryError {
    /// What the person is told.
    pub failure: SignInFailure,
    /// What an administrator needs to find the cause. It holds no password and no token.
    pub detail: String,
}

impl DirectoryError {
    pub fn new(failure: SignInFailure, detail: impl AsRef<str>) -> Self {
        let printable = detail.as_ref().chars().filter(|c| !c.is_control());
        Self {
            failure,
            detail: printable.take(MAX_DETAIL_LENGTH).collect(),
        }
    }

    pub fn unusable(detail: impl AsRef<str>) -> Self {
        Self::new(SignInFailure::UnusableAnswer, detail)
    }

    pub(crate) fn down(detail: impl AsRef<str>) -> Self {
        Self::new(SignInFailure::DirectoryDown, detail)
    }

    pub(crate) fn too_many_groups(name: &str) -> Self {
        Self::unusable(format!(
            "{name} is in more than {MAX_GROUPS} groups. Have the directory give only those that matter."
        ))
    }
}

impl From<SignInFailure> for DirectoryError {
    fn from(failure: SignInFailure) -> Self {
        Self::new(failure, "")
    }
}

/// A setting cannot work. The text names its variable.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(pub(crate) String);

/// Words an error with its causes, since a library's outermost error seldom says what happened.
pub(crate) fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |&error| error.source()) {
        let cause = cause.to_string();
        if text.is_empty() {
            text = cause;
        } else if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
