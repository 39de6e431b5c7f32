//! One request, and what its failure says about whether it arrived.

use onbeat_model::TraceParent;
use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use http_body_util::LengthLimitError;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, USER_AGENT};
use hyper::{HeaderMap, StatusCode};
use onbeat_model::{Address, ConnectionError, ExecutorFailure};
use onbeat_outbound::{AddressGuard, Trust, diagnose_tls_failure};
use onbeat_protocol::json;
use onbeat_protocol::xxl::{APP_NAME_HEADER, DRAINING, Reply, TOKEN_HEADER};
use onbeat_records::Target;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::pool::{BoxError, Pool};
use super::warnings::Warnings;

/// The timeout for what an executor answers from memory.
pub(super) const QUICK_TIMEOUT: Duration = Duration::from_secs(3);
/// The timeout for what may involve compiling a script or reading a file.
pub(super) const SLOW_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const MAX_REPLY_BYTES: usize = 32 << 20;
/// After a restart every open attempt is asked about at once, and Java executors answer on one thread.
const MAX_INQUIRIES_AT_ONCE: usize = 8;

#[derive(Clone)]
pub(crate) struct Client {
    pool: Arc<Pool>,
    inquiries: Arc<Mutex<HashMap<Address, Weak<Semaphore>>>>,
    warnings: Arc<Warnings>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", ExecutorFailure::from(self.clone()))]
pub(crate) enum CallError {
    NoConnection {
        cause: ConnectionError,
        was_refused: bool,
    },
    Draining,
    /// The request was turned away before anything was done.
    Rejected {
        status: StatusCode,
        text: String,
    },
    TooLarge,
    /// The request may or may not have been acted on.
    Broken(ExecutorFailure),
}

impl From<CallError> for ExecutorFailure {
    fn from(error: CallError) -> Self {
        match error {
            CallError::NoConnection { cause, .. } => Self::NoConnection(cause),
            CallError::Draining => Self::ShuttingDown,
            CallError::Rejected { status, text } => Self::Other(format!("HTTP {status} {text}")),
            CallError::TooLarge => Self::ReplyTooLarge {
                megabytes: MAX_REPLY_BYTES >> 20,
            },
            CallError::Broken(failure) => failure,
        }
    }
}

impl Client {
    /// An executor may be on this machine, but whoever registers one must not reach a cloud's metadata service.
    pub fn new(trust: &Trust) -> Result<Self, rustls::Error> {
        Self::behind(
            AddressGuard {
                allow_loopback: true,
            },
            trust,
        )
    }

    fn behind(guard: AddressGuard, trust: &Trust) -> Result<Self, rustls::Error> {
        Ok(Self {
            pool: Arc::new(Pool::new(guard, trust)?),
            inquiries: Arc::default(),
            warnings: Arc::default(),
        })
    }

    /// Runs until it is dropped.
    pub async fn close_unused_connections(self) {
        self.pool.close_unused().await;
    }

    pub(super) async fn inquiry_permit(&self, target: &Target) -> Option<OwnedSemaphorePermit> {
        let permits = {
            let mut all = self
                .inquiries
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            all.get(&target.address)
                .and_then(Weak::upgrade)
                .unwrap_or_else(|| {
                    let permits = Arc::new(Semaphore::new(MAX_INQUIRIES_AT_ONCE));
                    all.retain(|_, permits| permits.strong_count() > 0);
                    all.insert(target.address.clone(), Arc::downgrade(&permits));
                    permits
                })
        };
        permits.acquire_owned().await.ok()
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        target: &Target,
        path: &str,
        body: &impl Serialize,
        timeout: Duration,
    ) -> Result<Reply<T>, CallError> {
        self.post_in_trace(target, path, body, timeout, None).await
    }

    pub(super) async fn post_in_trace<T: DeserializeOwned>(
        &self,
        target: &Target,
        path: &str,
        body: &impl Serialize,
        timeout: Duration,
        trace: Option<TraceParent>,
    ) -> Result<Reply<T>, CallError> {
        let deadline = Instant::now() + timeout;
        let unsent = |error: BoxError| {
            let was_refused = is_refusal(&*error);
            let cause = diagnose_tls_failure(&*error)
                .unwrap_or_else(|| ConnectionError::other(cause(error)));
            self.warnings.warn(&target.address, &cause.to_string());
            CallError::NoConnection { cause, was_refused }
        };
        let (headers, body) = request(target, body, trace).map_err(unsent)?;
        let mut connection = self.pool.take(&target.address).await.map_err(unsent)?;
        let (status, body) = match timeout_at(
            deadline,
            connection.post(path, headers, body, MAX_REPLY_BYTES),
        )
        .await
        {
            Ok(Ok(reply)) => reply,
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(CallError::TooLarge),
            Ok(Err(error)) => return Err(CallError::Broken(ExecutorFailure::Other(cause(error)))),
            Err(_) => {
                return Err(CallError::Broken(ExecutorFailure::NoReply {
                    seconds: timeout.as_secs(),
                }));
            }
        };
        self.pool.give_back(&target.address, connection);
        // Java labels its JSON as HTML, so the content type is not looked at.
        match json::from_slice_lossy::<Reply<T>>(&body) {
            Ok(reply) if status == StatusCode::OK => Ok(reply),
            Ok(reply)
                if reply
                    .message
                    .as_deref()
                    .is_some_and(|message| message.starts_with(DRAINING)) =>
            {
                Err(CallError::Draining)
            }
            Ok(reply) if status.is_client_error() && !reply.is_success() => Ok(reply),
            _ if status.is_client_error() || status.is_redirection() => Err(CallError::Rejected {
                status,
                text: String::from_utf8_lossy(&body)
                    .trim()
                    .chars()
                    .take(200)
                    .collect(),
            }),
            _ => Err(CallError::Broken(ExecutorFailure::ForeignReply {
                status: status.to_string(),
            })),
        }
    }
}

fn request(
    target: &Target,
    body: &impl Serialize,
    trace: Option<TraceParent>,
) -> Result<(HeaderMap, Vec<u8>), BoxError> {
    let mut headers = HeaderMap::with_capacity(8);
    headers.insert(
        USER_AGENT,
        const { HeaderValue::from_static(concat!("onbeat/", env!("CARGO_PKG_VERSION"))) },
    );
    headers.insert(ACCEPT, const { HeaderValue::from_static("*/*") });
    headers.insert(
        CONTENT_TYPE,
        const { HeaderValue::from_static("application/json") },
    );
    for (name, value) in [
        (TOKEN_HEADER, &target.token),
        (APP_NAME_HEADER, &target.group_name),
    ] {
        // The value is given as bytes, because a header given as text must be ASCII.
        headers.insert(
            HeaderName::try_from(name)?,
            HeaderValue::from_bytes(value.as_bytes())?,
        );
    }
    if let Some(trace) = trace {
        headers.insert(
            const { HeaderName::from_static("traceparent") },
            trace.to_string().try_into()?,
        );
    }
    let mut json = Vec::with_capacity(512);
    serde_json::to_writer(&mut json, body)?;
    Ok((headers, json))
}

/// Whether the executor's machine answered that nothing listens on the port.
fn is_refusal(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<std::io::Error>())
        .any(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
}

fn cause(error: BoxError) -> String {
    let error: &(dyn Error + 'static) = &*error;
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}

#[cfg(test)]
mod tests;
