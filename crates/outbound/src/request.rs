//! Builds the request for a call, and for each of its redirects.

use onbeat_protocol::link::{CallError, HttpCall, Masker};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use url::Url;

use crate::attempt::CallAttempt;

const IDEMPOTENCY_KEY: &str = "idempotency-key";
const TRACEPARENT: &str = "traceparent";

/// One hop of a call. The values of secret headers are marked as sensitive.
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: String,
}

impl Request {
    pub fn from_call(call: &HttpCall, attempt: &CallAttempt<'_>) -> Result<Self, CallError> {
        let method = match call.method.trim() {
            "" => Method::GET,
            name => name
                .to_ascii_uppercase()
                .parse()
                .map_err(|_| CallError::InvalidMethod {
                    method: name.to_owned(),
                })?,
        };
        let mut headers = HeaderMap::new();
        for (source, is_secret) in [(&call.headers, false), (&call.secret_headers, true)] {
            for (name, value) in source {
                insert_header(&mut headers, name, value, is_secret)?;
            }
        }
        for (name, value) in [
            (IDEMPOTENCY_KEY, attempt.idempotency_key),
            (TRACEPARENT, attempt.traceparent.unwrap_or_default()),
        ] {
            if !headers.contains_key(name) && !value.is_empty() {
                insert_header(&mut headers, name, value, false)?;
            }
        }
        if !headers.contains_key(header::CONTENT_TYPE)
            && serde_json::from_str::<IgnoredAny>(&call.body).is_ok()
        {
            headers.insert(
                header::CONTENT_TYPE,
                HeaderValue::from_static("application/json"),
            );
        }
        // The client computes the length itself. A wrong `Content-Length` pasted into the job would cut the body.
        headers.remove(header::CONTENT_LENGTH);
        if call.body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
            headers.insert(header::CONTENT_LENGTH, 0.into());
        }
        Ok(Self {
            method,
            url: require_http_url(Url::parse(&call.url))?,
            headers,
            body: call.body.clone(),
        })
    }

    /// Turns this request into the one that a redirect asks for, by the rules that browsers follow. It is an error if
    /// one of the `secrets` could go to another origin.
    pub fn redirect(
        &mut self,
        status: StatusCode,
        location: &str,
        secrets: &Masker,
    ) -> Result<(), CallError> {
        let url = require_http_url(self.url.join(location))?;
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if url.origin() != self.url.origin() {
            // The present URL counts too, because the new one may hold its secret in a form that is not known.
            let body = if becomes_get { "" } else { &self.body };
            let texts = [self.url.as_str(), url.as_str(), body];
            if texts.into_iter().any(|text| secrets.finds_in(text)) {
                let origin = url.origin().ascii_serialization();
                return Err(CallError::SecretRedirected { origin });
            }
            let origin_bound = [
                header::AUTHORIZATION,
                header::PROXY_AUTHORIZATION,
                header::COOKIE,
                header::HOST,
            ];
            let may_cross_origins = |(name, value): &(&HeaderName, &HeaderValue)| {
                !value.is_sensitive() && !origin_bound.contains(name)
            };
            self.headers = self
                .headers
                .iter()
                .filter(may_cross_origins)
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect();
        }

        if becomes_get {
            self.method = Method::GET;
            self.body.clear();
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_LENGTH);
        }
        self.url = url;
        Ok(())
    }
}

fn insert_header(
    headers: &mut HeaderMap,
    name: &str,
    value: &str,
    is_secret: bool,
) -> Result<(), CallError> {
    let name: HeaderName = name
        .trim()
        .parse()
        .map_err(|_| CallError::InvalidHeaderName {
            name: name.to_owned(),
        })?;
    let mut value =
        HeaderValue::from_str(value.trim()).map_err(|_| CallError::InvalidHeaderValue {
            name: name.to_string(),
        })?;
    value.set_sensitive(is_secret);
    headers
        .try_insert(name, value)
        .map(drop)
        .map_err(|_| CallError::TooManyHeaders)
}

fn require_http_url(parsed: Result<Url, url::ParseError>) -> Result<Url, CallError> {
    match parsed {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(url) => Err(CallError::UnsupportedScheme {
            scheme: url.scheme().to_owned(),
        }),
        Err(error) => Err(CallError::InvalidUrl {
            reason: error.to_string(),
        }),
    }
}
