//! The message that a form leaves for the account page to show once.

use leptos::prelude::*;
use onbeat_model::NewToken;

#[derive(Clone)]
pub(super) enum Flash {
    PasswordChanged,
    SecondFactorSet,
    TokenIssued(NewToken),
}

/// The message is kept only in memory, so that a new token reaches no URL and no browser history.
#[derive(Clone, Copy)]
pub struct AccountFlash(pub(super) RwSignal<Option<Flash>>);

impl AccountFlash {
    pub fn provide() {
        provide_context(Self(RwSignal::new(None)));
    }

    pub(super) fn get() -> Self {
        expect_context()
    }
}
