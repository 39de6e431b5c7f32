//! Handlers: what they return, and the one form in which the executor holds every kind of them.

use std::borrow::Cow;
use std::error::Error;
use std::sync::Arc;
use std::{fmt, iter, panic};

use futures_util::future::BoxFuture;
use onbeat_protocol::link::{Diagnosis, Masker};
use tokio::task::spawn_blocking;
use tracing::Span;

use crate::attempt::Outcome;
use crate::capture::CURRENT_LOG;
use crate::params::ParamsError;
use crate::run::Run;

/// The message of a handler that succeeded: nothing (`()`), or a text that is shown with the run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message(pub(crate) String);

impl From<()> for Message {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self(text)
    }
}

/// Why a handler failed. It displays as the error followed by its causes.
///
/// `?` and `.into()` make one from any error, a boxed error, an `anyhow::Error` or a string. Because every
/// handler has this one error type, a closure needs no type annotation.
#[derive(Debug)]
pub struct Failure(pub(crate) Box<dyn Error + Send + Sync>);

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl Failure {
    /// Finds this crate's own error, if the handler has passed it on without adding to it.
    fn diagnosis(&self) -> Option<&Diagnosis> {
        match self.0.downcast_ref() {
            Some(ParamsError(diagnosis)) => Some(diagnosis),
            None => self.0.downcast_ref(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        iter::successors(self.0.source(), |&cause| cause.source())
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}

/// How a handler's work ended, with its message.
pub(crate) struct HandlerResult {
    pub outcome: Outcome,
    pub message: String,
    /// The message as a code with values, if the words are not the handler's.
    pub diagnosis: Option<Diagnosis>,
}

impl HandlerResult {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self {
            outcome,
            message: message.into(),
            diagnosis: None,
        }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Outcome::Failed, message)
    }

    /// A diagnosis has the values of its message, so it is dropped if the message holds a secret.
    pub fn masked(self, masker: &Masker) -> Self {
        match masker.mask(&self.message) {
            Cow::Borrowed(_) => self,
            Cow::Owned(message) => Self::new(self.outcome, message),
        }
    }
}

impl From<Diagnosis> for HandlerResult {
    fn from(diagnosis: Diagnosis) -> Self {
        Self {
            outcome: Outcome::Failed,
            message: diagnosis.to_string(),
            diagnosis: Some(diagnosis),
        }
    }
}

impl From<Failure> for HandlerResult {
    fn from(failure: Failure) -> Self {
        match failure.diagnosis() {
            Some(diagnosis) => diagnosis.clone().into(),
            None => Self::failed(failure.to_string()),
        }
    }
}

/// What a handler's work consists of, which decides how it can be stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkKind {
    /// A future ends when it is dropped.
    Future,
    /// A blocking thread ends only by returning.
    Thread,
    /// The handler ends its processes itself when it is cancelled, and returns once they are gone.
    Processes,
}

#[derive(Clone)]
pub(crate) struct Handler {
    pub kind: WorkKind,
    pub call: Arc<dyn Fn(Run) -> BoxFuture<'static, HandlerResult> + Send + Sync>,
}

impl Handler {
    pub fn new<Fut>(kind: WorkKind, call: impl Fn(Run) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = HandlerResult> + Send + 'static,
    {
        Self {
            kind,
            call: Arc::new(move |run| Box::pin(call(run))),
        }
    }

    pub fn from_async<Fut, T>(
        kind: WorkKind,
        handler: impl Fn(Run) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<T, Failure>> + Send + 'static,
        T: Into<Message>,
    {
        Self::new(kind, move |run| {
            let result = handler(run);
            async move { to_handler_result(result.await) }
        })
    }

    pub fn blocking<T: Into<Message>>(
        handler: impl Fn(Run) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Self {
        let handler = Arc::new(handler);
        Self::new(WorkKind::Thread, move |run| {
            let handler = handler.clone();
            let span = Span::current();
            let log = run.log.clone();
            let thread = spawn_blocking(move || {
                span.in_scope(|| CURRENT_LOG.sync_scope(log, || to_handler_result(handler(run))))
            });
            async move {
                thread
                    .await
                    .unwrap_or_else(|error| match error.try_into_panic() {
                        Ok(payload) => panic::resume_unwind(payload),
                        Err(error) => HandlerResult::failed(error.to_string()),
                    })
            }
        })
    }
}

/// This runs inside the handler's task, so that a panic in an error's `Display` is caught too.
fn to_handler_result(result: Result<impl Into<Message>, Failure>) -> HandlerResult {
    match result {
        Ok(message) => HandlerResult::new(Outcome::Succeeded, message.into().0),
        Err(failure) => failure.into(),
    }
}
