//! The HTTP client, which sends a call through the address guard and follows its redirects.

use std::sync::Arc;
use std::time::Duration;

use onbeat_protocol::link::{CallError, Diagnosis, HttpCall, Item, Masker};
use reqwest::Response;
use reqwest::header::{LOCATION, RETRY_AFTER};
use tokio::time::timeout;

use crate::attempt::CallAttempt;
use crate::body::Body;
use crate::error::SetupError;
use crate::guard::AddressGuard;
use crate::loopback::Loopback;
use crate::proxy::Proxy;
use crate::request::Request;
use crate::route::{Route, Sender};
use crate::secret_forms;
use crate::settings::CallSettings;
use crate::transcript::{Transcript, status_text};

const MAX_REDIRECTS: usize = 5;
const DEFAULT_TIMEOUT_MS: u64 = 30_000;

/// Makes HTTP calls behind the address guard. A clone is cheap.
///
/// The client follows up to 5 redirects, takes no proxy from the environment and never sends a request twice.
#[derive(Clone, Debug)]
pub struct HttpClient {
    loopback: Arc<Loopback>,
    /// A resolver is not told the port, so calls to the allowed loopback ports have clients of their own.
    with_loopback: Sender,
    without_loopback: Sender,
    proxied: Option<Sender>,
}

/// The outcome and the log of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallOutcome {
    /// Whether the reply came in time, with an expected status.
    pub succeeded: bool,
    /// Whether the call's timeout passed.
    pub timed_out: bool,
    /// One line: the status, or what went wrong.
    pub message: String,
    /// What went wrong, as a code with values. A failure lacks it only if a value holds a secret.
    pub diagnosis: Option<Diagnosis>,
    /// Whole lines that show the request, each redirect and the reply with up to 1 MB of its body, or 4 KB after a
    /// success. The values of secret headers and of `Set-Cookie` are masked.
    pub log: String,
    /// The whole body of a successful reply, with its secrets masked, if it may be a fan-out's list of items. A body
    /// over 1 MB is never one.
    pub list: Option<String>,
}

/// What a server answered to a single request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The code with its name, such as `HTTP 404 Not Found`.
    pub status_text: String,
    /// The `Retry-After` header.
    pub retry_after: Option<String>,
    /// The body, cut at 1 MB and decoded by its declared charset.
    pub body: String,
}

impl HttpClient {
    /// A client that may reach public and private addresses, and this machine's own on the ports that `settings`
    /// allow.
    ///
    /// # Errors
    ///
    /// If the HTTP client cannot be set up.
    pub fn new(settings: impl Into<CallSettings>) -> Result<Self, SetupError> {
        let CallSettings {
            loopback,
            proxy,
            trust,
        } = settings.into();
        let sender = |route| Sender::new(route, trust.clone());
        let direct = |allow_loopback| sender(Route::Direct(AddressGuard { allow_loopback }));
        Ok(Self {
            loopback: Arc::new(loopback),
            with_loopback: direct(true)?,
            without_loopback: direct(false)?,
            proxied: proxy.map(Route::Proxied).map(sender).transpose()?,
        })
    }

    /// Makes the call for an attempt that has only an idempotency key. See [`call_for`](Self::call_for).
    pub async fn call(&self, call: &HttpCall, idempotency_key: &str) -> CallOutcome {
        let attempt = CallAttempt {
            idempotency_key,
            ..CallAttempt::default()
        };
        self.call_for(call, attempt).await
    }

    /// Makes the call once. Dropping the future abandons the call.
    ///
    /// A body that is JSON is labelled so, unless the call sets `Content-Type`. A `timeout_ms` of zero stands for 30
    /// seconds. A redirect whose status is among the expected ones is not followed.
    pub async fn call_for(&self, call: &HttpCall, mut attempt: CallAttempt<'_>) -> CallOutcome {
        attempt.masker = secret_forms::of_attempt(call, &attempt.masker);
        let mut transcript = self.transcript(call, &attempt.masker);
        // The body lives outside the timed future, so that the log keeps the part that arrived before a timeout.
        let mut body = Body::default();
        let result = with_timeout(call, async {
            let response = self
                .follow_redirects(call, &attempt, &mut transcript)
                .await?;
            let status_check = check_status(call, &response);
            body.read(response).await?;
            Ok(status_check.and_then(|status| check_items(&body, &attempt).map(|()| status)))
        })
        .await;

        let succeeded = matches!(result, Ok(Ok(_)));
        transcript.body(&body, succeeded);
        let timed_out = matches!(result, Err(CallError::TimedOut { .. }));
        let result = result.unwrap_or_else(|error| Err(Diagnosis::CallFailed { error }));
        let unmasked = result
            .clone()
            .unwrap_or_else(|diagnosis| diagnosis.to_string());
        let message = transcript.mask(&unmasked);
        CallOutcome {
            succeeded,
            timed_out,
            diagnosis: result.err().filter(|_| message == unmasked),
            message,
            list: succeeded.then(|| list_in(&body, &transcript)).flatten(),
            log: transcript.into_text(),
        }
    }

    /// Sends the call's first request and returns the reply, whatever its status. No redirect is followed.
    ///
    /// # Errors
    ///
    /// If no complete reply came in time.
    pub async fn fetch(&self, call: &HttpCall) -> Result<Reply, CallError> {
        with_timeout(call, async {
            let response = self
                .send(&Request::from_call(call, &CallAttempt::default())?)
                .await?;
            let status = response.status().as_u16();
            let status_text = status_text(&response);
            let retry_after = response
                .headers()
                .get(RETRY_AFTER)
                .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
            let mut body = Body::default();
            body.read(response).await?;
            Ok(Reply {
                status,
                status_text,
                retry_after,
                body: body.text(),
            })
        })
        .await
    }

    /// Sends the call, and returns the first response that is not a redirect to follow.
    async fn follow_redirects(
        &self,
        call: &HttpCall,
        attempt: &CallAttempt<'_>,
        transcript: &mut Transcript,
    ) -> Result<Response, CallError> {
        let mut request = Request::from_call(call, attempt)?;
        transcript.request_line(&request);
        transcript.headers('>', &request.headers);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&request).await?;
            transcript.status(&response);
            let status = response.status();
            let should_follow = matches!(status.as_u16(), 301..=303 | 307 | 308)
                && !call.expect_status.contains(&status.as_u16());
            let Some(location) = response.headers().get(LOCATION).filter(|_| should_follow) else {
                transcript.headers('<', response.headers());
                return Ok(response);
            };
            let location = String::from_utf8_lossy(location.as_bytes());
            request.redirect(status, &location, &attempt.masker)?;
            transcript.request_line(&request);
        }
        Err(CallError::TooManyRedirects {
            limit: MAX_REDIRECTS,
        })
    }

    async fn send(&self, request: &Request) -> Result<Response, CallError> {
        if let Some(sender) = &self.proxied
            && let Some(proxy) = sender.proxy()
            && proxy.carries(&request.url).await
        {
            return sender.send(request).await;
        }
        let port = request.url.port_or_known_default();
        if port.is_some_and(|port| self.loopback.has(port)) {
            self.with_loopback.send(request).await
        } else {
            self.without_loopback.send(request).await
        }
    }

    /// A proxy's error page may quote the request, so the log masks the proxy's credentials as well as the call's.
    fn transcript(&self, call: &HttpCall, masker: &Masker) -> Transcript {
        let proxy = self.proxied.as_ref().and_then(Sender::proxy);
        let credentials = proxy.and_then(Proxy::authorization);
        let values = call.secret_headers.values().chain(&credentials);
        Transcript::new(secret_forms::with_headers(
            masker,
            values.map(String::as_str),
        ))
    }
}

async fn with_timeout<T>(
    call: &HttpCall,
    exchange: impl Future<Output = Result<T, CallError>>,
) -> Result<T, CallError> {
    let after_ms = match call.timeout_ms {
        0 => DEFAULT_TIMEOUT_MS,
        millis => millis,
    };
    timeout(Duration::from_millis(after_ms), exchange)
        .await
        .unwrap_or(Err(CallError::TimedOut { after_ms }))
}

fn list_in(body: &Body, transcript: &Transcript) -> Option<String> {
    if body.is_over_limit() {
        return None;
    }
    let text = body.text();
    Item::may_be_list(&text).then(|| transcript.mask(&text))
}

/// Masking an item would give its task other parameters than the reply meant, so an item with a secret is refused.
fn check_items(body: &Body, attempt: &CallAttempt<'_>) -> Result<(), Diagnosis> {
    if !attempt.lists_items || attempt.masker.is_empty() {
        return Ok(());
    }
    let items = Item::list_from_json(&body.text()).unwrap_or_default();
    if items.iter().any(|item| attempt.masker.finds_in_item(item)) {
        return Err(Diagnosis::SecretInItem);
    }
    Ok(())
}

/// Returns the line that describes the status, if the call expects that status.
fn check_status(call: &HttpCall, response: &Response) -> Result<String, Diagnosis> {
    let status = status_text(response);
    let is_expected = match call.expect_status.as_slice() {
        [] => response.status().is_success(),
        expected => expected.contains(&response.status().as_u16()),
    };
    if is_expected {
        Ok(status)
    } else {
        Err(Diagnosis::UnexpectedStatus {
            status,
            expected: call.expect_status.clone(),
        })
    }
}
