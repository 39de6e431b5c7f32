//! Why a sign-in failed, other than for a wrong password.

use crate::keyword::keyword;
use crate::{Language, tr};

keyword! {
    /// A failure has no values, so that it can stand in the sign-in page's address without letting
    /// a link put words on that page. The audit entry has the details.
    pub enum SignInFailure {
        DirectoryDown,
        /// The directory answered, but in a way that points to a mistake in the settings.
        UnusableAnswer,
        Declined,
        WrongState,
        WrongNonce,
        ExpiredToken,
        ForeignToken,
        EmptyPassword,
        BadName,
        NameTaken,
        NoRule,
        Disabled,
        PasswordsOff,
        CodeNeeded,
        WrongCode,
        /// The user has a second factor, and this door cannot ask for it.
        CodeImpossible,
    }
}

impl SignInFailure {
    pub fn describe(self, language: Language) -> String {
        match self {
            Self::DirectoryDown => tr!(language, sign_in_failure.directory_down),
            Self::UnusableAnswer => tr!(language, sign_in_failure.unusable_answer),
            Self::Declined => tr!(language, sign_in_failure.declined),
            Self::WrongState => tr!(language, sign_in_failure.wrong_state),
            Self::WrongNonce => tr!(language, sign_in_failure.wrong_nonce),
            Self::ExpiredToken => tr!(language, sign_in_failure.expired_token),
            Self::ForeignToken => tr!(language, sign_in_failure.foreign_token),
            Self::EmptyPassword => tr!(language, sign_in_failure.empty_password),
            Self::BadName => tr!(language, sign_in_failure.bad_name),
            Self::NameTaken => tr!(language, sign_in_failure.name_taken),
            Self::NoRule => tr!(language, sign_in_failure.no_rule),
            Self::Disabled => tr!(language, sign_in_failure.disabled),
            Self::PasswordsOff => tr!(language, sign_in_failure.passwords_off),
            Self::CodeNeeded => tr!(language, sign_in_failure.code_needed),
            Self::WrongCode => tr!(language, sign_in_failure.wrong_code),
            Self::CodeImpossible => tr!(language, sign_in_failure.code_impossible),
        }
    }
}
