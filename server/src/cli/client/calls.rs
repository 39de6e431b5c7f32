//! Sends REST calls, retries them while the server restarts, and turns failures into advice.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use onbeat_model::Page;
use onbeat_runtime::is_about_certificate;
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode, header};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::errors::{ErrorReply, NotSent, OutcomeUnknown};
use crate::cli::output;

const GET_TIMEOUT: Duration = Duration::from_secs(60);
const POST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a call is retried, once the server has answered an earlier one.
const RETRY_WINDOW: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_millis(500);
pub const PAGE_SIZE: usize = 1000;
const CHECK_ADDRESS: &str = "Check --server or ONBEAT_SERVER: its scheme and its path prefix too.";

/// Which failures a call is sent again after.
#[derive(Clone, Copy, PartialEq)]
enum Retry {
    Always,
    IfNotSent,
}

pub struct Client {
    http: reqwest::Client,
    /// The server's URL with its path prefix, without a final slash.
    server: String,
    authorization: HeaderValue,
    has_answered: Cell<bool>,
}

impl Client {
    pub(super) fn new(http: reqwest::Client, server: String, authorization: HeaderValue) -> Self {
        Self {
            http,
            server,
            authorization,
            has_answered: Cell::new(false),
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/api/v1{path}", self.server)
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.call(
            Method::GET,
            &with_query(path, query)?,
            Vec::new(),
            GET_TIMEOUT,
        )
        .await
    }

    /// The call may be sent more than once, so it must be idempotent.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.send(Method::POST, path, body).await
    }

    /// As [`post`](Self::post), with any method.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.call(method, path, serde_json::to_vec(body)?, POST_TIMEOUT)
            .await
    }

    /// The call may be sent more than once, so it must be idempotent.
    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.call(Method::DELETE, path, Vec::new(), POST_TIMEOUT)
            .await
    }

    /// Posts a call that must not take effect twice, so it is sent again only if it certainly did not arrive. `check`
    /// is the command with which the user can find out whether it took effect.
    pub async fn post_once<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        check: &str,
    ) -> anyhow::Result<T> {
        self.send_once(Method::POST, path, body, check).await
    }

    /// As [`post_once`](Self::post_once), with any method.
    pub async fn send_once<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
        check: &str,
    ) -> anyhow::Result<T> {
        let body = serde_json::to_vec(body)?;
        match self
            .call_with(Retry::IfNotSent, method, path, body, POST_TIMEOUT)
            .await
        {
            Err(error) if error.is::<OutcomeUnknown>() => {
                bail!(
                    "{error} The command may have taken effect: check with `{check}` before you repeat it."
                )
            }
            outcome => outcome,
        }
    }

    /// Fetches page after page of a list, up to `max_items`. `filter` must set neither `limit` nor `cursor`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        filter: &impl Serialize,
        max_items: usize,
    ) -> anyhow::Result<Vec<T>> {
        let path = with_query(path, filter)?;
        let mut items = Vec::new();
        let mut cursor = None;
        while items.len() < max_items {
            let limit = PAGE_SIZE.min(max_items - items.len()) as i64;
            let page: Page<T> = self
                .get(&path, &[("limit", Some(limit)), ("cursor", cursor)])
                .await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        Ok(items)
    }

    /// Sends a call, with retries if the server has answered before. So a wrong address fails at once, but a server
    /// is given time to restart.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
        timeout: Duration,
    ) -> anyhow::Result<T> {
        self.call_with(Retry::Always, method, path, body, timeout)
            .await
    }

    async fn call_with<T: DeserializeOwned>(
        &self,
        retry: Retry,
        method: Method,
        path: &str,
        body: Vec<u8>,
        timeout: Duration,
    ) -> anyhow::Result<T> {
        let mut unknown_outcome = None;
        let mut first_failure: Option<Instant> = None;
        loop {
            let error = match self
                .call_once(method.clone(), path, body.clone(), timeout)
                .await
            {
                Err(error) if error.is::<OutcomeUnknown>() || error.is::<NotSent>() => error,
                outcome => {
                    self.has_answered.set(true);
                    return outcome;
                }
            };
            if retry == Retry::IfNotSent && error.is::<OutcomeUnknown>() {
                return Err(error);
            }
            let is_out_of_time = first_failure.is_some_and(|at| at.elapsed() > RETRY_WINDOW);
            if !self.has_answered.get() || is_out_of_time {
                // An earlier try may have been carried out, even if the last one was not sent.
                return Err(unknown_outcome.unwrap_or(error));
            }
            if first_failure.is_none() {
                output::notice(format_args!(
                    "The server does not answer. Trying again for {} s.",
                    RETRY_WINDOW.as_secs()
                ));
                first_failure = Some(Instant::now());
            }
            if error.is::<OutcomeUnknown>() {
                unknown_outcome = Some(error);
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    async fn call_once<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
        timeout: Duration,
    ) -> anyhow::Result<T> {
        let request = self
            .http
            .request(method, self.url(path))
            .header(header::AUTHORIZATION, &self.authorization)
            .timeout(timeout)
            .header(header::CONTENT_TYPE, "application/json")
            .body(body);
        let response = request
            .send()
            .await
            .map_err(|error| self.transport_error(error))?;
        let status = response.status();
        let body = response
            .bytes()
            .await
            .map_err(|error| self.transport_error(error))?;
        if !status.is_success() {
            return Err(self.status_error(status, &body));
        }
        let server = &self.server;
        let json: &[u8] = if status == StatusCode::NO_CONTENT {
            b"null"
        } else {
            &body
        };
        serde_json::from_slice(json).map_err(|cause| {
            anyhow!("The reply of {server} is not that of this version of Onbeat ({cause}). {CHECK_ADDRESS}")
        })
    }

    /// A body that is not an [`ErrorReply`] comes from a proxy, or from something other than Onbeat.
    fn status_error(&self, status: StatusCode, body: &[u8]) -> anyhow::Error {
        let server = &self.server;
        match (status, serde_json::from_slice::<ErrorReply>(body)) {
            (StatusCode::TOO_MANY_REQUESTS, Ok(reply)) => NotSent(reply.detail).into(),
            (StatusCode::SERVICE_UNAVAILABLE, Ok(reply)) => OutcomeUnknown(reply.detail).into(),
            (
                StatusCode::BAD_GATEWAY
                | StatusCode::SERVICE_UNAVAILABLE
                | StatusCode::GATEWAY_TIMEOUT,
                _,
            ) => OutcomeUnknown(format!(
                "The proxy at {server} cannot reach the server ({status})."
            ))
            .into(),
            (StatusCode::UNAUTHORIZED, Ok(_)) => anyhow!(
                "{server} does not accept the token in ONBEAT_API_TOKEN. It may have expired: make another in the console."
            ),
            (StatusCode::FORBIDDEN, Ok(reply)) if reply.errors.is_empty() => {
                anyhow!(
                    "{reply} Use a token with a wider scope, or ask an administrator for a higher role."
                )
            }
            (_, Ok(reply)) => reply.into(),
            (StatusCode::PAYLOAD_TOO_LARGE, Err(_)) => {
                anyhow!(
                    "The proxy at {server} refuses a request this large. Raise its limit, or apply fewer files."
                )
            }
            (_, Err(_)) => {
                anyhow!(
                    "{server} answered {status}, which is no reply of Onbeat's. {CHECK_ADDRESS}"
                )
            }
        }
    }

    fn transport_error(&self, error: reqwest::Error) -> anyhow::Error {
        let server = &self.server;
        let was_sent = !error.is_connect();
        let is_untrusted = is_about_certificate(&error);
        let cause = anyhow::Error::from(error).root_cause().to_string();
        if was_sent {
            OutcomeUnknown(format!("No answer came from {server}: {cause}.")).into()
        } else if is_untrusted {
            anyhow!(
                "{server} is not trusted: {cause}. Use the host that its certificate names, and name a private \
                 authority's certificate in SSL_CERT_FILE."
            )
        } else {
            let message = format!(
                "{server} cannot be reached: {cause}. Start the server, or name another with --server or ONBEAT_SERVER."
            );
            NotSent(message).into()
        }
    }
}

pub fn with_query(path: &str, query: &impl Serialize) -> anyhow::Result<String> {
    let separator = if path.contains('?') { '&' } else { '?' };
    Ok(format!(
        "{path}{separator}{}",
        serde_urlencoded::to_string(query)?
    ))
}
