//! What a server function knows of the request behind it, and how its error becomes an HTTP status.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::request::Parts;
use leptos::prelude::*;
use leptos_axum::ResponseOptions;
use onbeat_model::{
    Door, InputError, OperationError, PasswordChange, SecondFactorDraft, SignInFailure,
    SignInMethods, Time, User,
};
use onbeat_operations::{Caller, Operations, SignIn};
use tower_sessions::Session;

use super::error::ApiError;

const SIGN_IN_KEY: &str = "sign_in";

/// The session of the browser that sent a request. The server puts one into the extensions of each
/// request for a page or a server function.
#[derive(Clone)]
pub struct BrowserSession {
    operations: Operations,
    session: Session,
    from: IpAddr,
    caller: Option<Arc<Caller>>,
    pub(super) user: Option<User>,
}

impl BrowserSession {
    pub async fn load(
        operations: Operations,
        session: Session,
        from: IpAddr,
    ) -> Result<Self, OperationError> {
        let stored = session.get::<SignIn>(SIGN_IN_KEY).await;
        let caller = match stored.map_err(unavailable)? {
            Some(sign_in) => match operations.auth.resume(&sign_in, from).await {
                Err(OperationError::Unauthenticated) => None,
                caller => Some(Arc::new(caller?)),
            },
            None => None,
        };
        Ok(Self {
            operations,
            session,
            from,
            caller,
            user: None,
        })
    }

    /// Looks up the user, so that a page offers the right things from its first render.
    pub async fn with_user(mut self) -> Result<Self, OperationError> {
        if let Some(caller) = &self.caller {
            self.user = Some(self.operations.users.me(caller).await?);
        }
        Ok(self)
    }

    pub fn is_signed_in(&self) -> bool {
        self.caller.is_some()
    }

    /// The time by which jobs fire, while a request is being answered.
    pub(crate) fn server_time() -> Option<Time> {
        Some(Self::current().ok()?.operations.servers.now())
    }

    pub(super) fn current() -> Result<Self, OperationError> {
        with_context(|request: &Parts| request.extensions.get().cloned())
            .flatten()
            .ok_or(OperationError::Unauthenticated)
    }

    pub(super) fn sign_in_methods(&self) -> SignInMethods {
        self.operations.company_sign_in.methods()
    }

    pub(super) async fn sign_in(
        &self,
        name: &str,
        password: &str,
        code: &str,
    ) -> Result<(), OperationError> {
        let auth = &self.operations.auth;
        let sign_in = auth
            .sign_in(name, password, Some(code), Door::Console, self.from)
            .await?;
        self.remember(sign_in).await
    }

    /// This browser stays signed in, and the user's other sessions end.
    pub(super) async fn change_password(
        &self,
        change: &PasswordChange,
    ) -> Result<(), OperationError> {
        let caller = self
            .caller
            .as_ref()
            .ok_or(OperationError::Unauthenticated)?;
        let auth = &self.operations.auth;
        let sign_in = auth.change_password(caller, change).await?;
        self.remember(sign_in).await
    }

    /// This browser stays signed in, and the user's other sessions end.
    pub(super) async fn set_second_factor(
        &self,
        draft: &SecondFactorDraft,
    ) -> Result<(), OperationError> {
        let caller = self
            .caller
            .as_ref()
            .ok_or(OperationError::Unauthenticated)?;
        let sign_in = self
            .operations
            .auth
            .set_second_factor(caller, draft)
            .await?;
        self.remember(sign_in).await
    }

    pub async fn remember(&self, sign_in: SignIn) -> Result<(), OperationError> {
        // The session gets a new id, so that an id which was known before the sign-in does not open
        // the account.
        self.session.cycle_id().await.map_err(unavailable)?;
        self.session
            .insert(SIGN_IN_KEY, sign_in)
            .await
            .map_err(unavailable)
    }

    pub(super) async fn sign_out(&self) -> Result<(), OperationError> {
        self.session.flush().await.map_err(unavailable)
    }
}

fn unavailable(error: tower_sessions::session::Error) -> OperationError {
    tracing::error!(%error, "cannot use the session store");
    OperationError::Unavailable
}

/// Gives a server function the operations and its caller, or refuses a browser that has not signed
/// in.
pub(super) fn signed_in() -> Result<(Operations, Arc<Caller>), ApiError> {
    with_status(BrowserSession::current().and_then(|browser| {
        Ok((
            browser.operations,
            browser.caller.ok_or(OperationError::Unauthenticated)?,
        ))
    }))
}

/// Passes a result on. An error also sets the HTTP status, be it of the reply to a server function
/// or of a page that is being rendered.
pub(super) fn with_status<T>(outcome: Result<T, OperationError>) -> Result<T, ApiError> {
    outcome.map_err(|error| {
        set_status(status_of(&error));
        error.into()
    })
}

/// The console and REST give an error the same status.
pub fn status_of(error: &OperationError) -> StatusCode {
    match error {
        OperationError::Invalid(errors)
            if errors.iter().all(|error| error.cause == InputError::Taken) =>
        {
            StatusCode::CONFLICT
        }
        OperationError::Invalid(errors) => match errors.first().map(|error| &error.cause) {
            Some(InputError::Refused(cause)) => status_of(cause),
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        },
        OperationError::Forbidden => StatusCode::FORBIDDEN,
        OperationError::NotFound(_) => StatusCode::NOT_FOUND,
        OperationError::Conflict(_) => StatusCode::CONFLICT,
        OperationError::Unauthenticated | OperationError::WrongPassword => StatusCode::UNAUTHORIZED,
        OperationError::SignIn(SignInFailure::DirectoryDown | SignInFailure::UnusableAnswer)
        | OperationError::DirectoryFailed { .. } => StatusCode::FAILED_DEPENDENCY,
        OperationError::SignIn(_) => StatusCode::UNAUTHORIZED,
        OperationError::Throttled { .. } | OperationError::TooManyRequests => {
            StatusCode::TOO_MANY_REQUESTS
        }
        OperationError::Overloaded | OperationError::DiskFull => StatusCode::SERVICE_UNAVAILABLE,
        OperationError::LogUnavailable { .. } | OperationError::Undelivered { .. } => {
            StatusCode::FAILED_DEPENDENCY
        }
        OperationError::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

pub fn set_status(status: StatusCode) {
    with_context(|response: &ResponseOptions| response.set_status(status));
}
