use std::collections::BTreeMap;
use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, iter};

use crate::{Run, StartError};

/// What a handler that succeeded has to say: nothing (`()`), or a text that is shown with the run.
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
pub struct Failure(Box<dyn Error + Send + Sync>);

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        iter::successors(self.0.source(), |&cause| cause.source())
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}

/// Failures are turned into text inside the handler's task, so that a panic in an error's `Display` is caught too.
pub(crate) type HandlerResult = Result<String, String>;

pub(crate) type Handler =
    Arc<dyn Fn(Run) -> Pin<Box<dyn Future<Output = HandlerResult> + Send>> + Send + Sync>;

pub(crate) fn erase<F, Fut, T>(handler: F) -> Handler
where
    F: Fn(Run) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T, Failure>> + Send + 'static,
    T: Into<Message>,
{
    Arc::new(move |run| {
        let work = handler(run);
        Box::pin(
            async move { work.await.map(|message| message.into().0).map_err(|failure| failure.to_string()) },
        )
    })
}

/// An executor's handlers, by name.
pub(crate) struct Handlers(BTreeMap<String, Handler>);

impl Handlers {
    pub fn new(named: Vec<(String, Handler)>) -> Result<Self, StartError> {
        let mut handlers = BTreeMap::new();
        for (name, handler) in named {
            let name = name.trim();
            if name.is_empty() {
                return Err(StartError::setting("handler", "has an empty name"));
            }
            if handlers.insert(name.to_owned(), handler).is_some() {
                return Err(StartError::setting("handler", format!("\"{name}\" is registered twice")));
            }
        }
        if handlers.is_empty() {
            return Err(StartError::setting("handler", "is missing; register at least one"));
        }
        Ok(Self(handlers))
    }

    pub fn get(&self, name: &str) -> Option<Handler> {
        self.0.get(name.trim()).cloned()
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }
}
