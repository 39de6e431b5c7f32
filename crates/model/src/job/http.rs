//! The task that makes an HTTP request, and its secret headers.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use url::Url;

use super::params::validate_params;
use crate::address::refuse_link_local;
use crate::input::{self, FieldErrors};
use crate::keyword::keyword;
use crate::{FieldError, InputError, Span, SpanDraft, placeholder};

const MAX_HEADERS: usize = 50;
/// These headers are kept secret even if they are given under `headers`.
const ALWAYS_SECRET_HEADERS: [&str; 4] = [
    "authorization",
    "proxy-authorization",
    "cookie",
    "x-api-key",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct HttpTask {
    pub method: Method,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// The names of the secret headers, each with null. The values are never given out.
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, Option<String>>))]
    pub secret_headers: BTreeMap<String, Secret>,
    pub body: String,
    pub expect_status: Vec<u16>,
    pub timeout: Option<Span>,
}

keyword! {
    #[derive(Default)]
    pub enum Method {
        #[default]
        #[serde(rename = "GET")] #[strum(to_string = "GET")] Get,
        #[serde(rename = "POST")] #[strum(to_string = "POST")] Post,
        #[serde(rename = "PUT")] #[strum(to_string = "PUT")] Put,
        #[serde(rename = "PATCH")] #[strum(to_string = "PATCH")] Patch,
        #[serde(rename = "DELETE")] #[strum(to_string = "DELETE")] Delete,
        #[serde(rename = "HEAD")] #[strum(to_string = "HEAD")] Head,
    }
}

/// A value that neither serde nor `Debug` will write out. `None` stands for the value already
/// stored.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Secret(pub Option<String>);

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_none()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct HttpDraft {
    /// GET if absent, or POST if there is a body.
    pub method: Option<Method>,
    /// The path and the query may hold placeholders.
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 8192)
    )]
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// Write-only. Null keeps the stored value, as long as the URL's origin and the group stay the
    /// same.
    pub secret_headers: BTreeMap<String, Option<String>>,
    /// May hold placeholders. If empty, POST, PUT and PATCH send the run's `params`.
    #[cfg_attr(feature = "openapi", schema(max_length = 65536))]
    pub body: String,
    /// The statuses that count as success. If empty, any from 200 to 299 does.
    pub expect_status: Vec<u16>,
    /// If absent, the job's timeout, or else a minute.
    pub timeout: Option<SpanDraft>,
}

impl HttpDraft {
    pub(super) fn validate(&self, errors: &mut FieldErrors) -> HttpTask {
        let Self {
            method,
            url,
            headers: given_headers,
            secret_headers: given_secret_headers,
            body,
            expect_status,
            timeout,
        } = self;
        if given_headers.len() + given_secret_headers.len() > MAX_HEADERS {
            errors.add(
                "task.http.headers",
                InputError::TooMany { max: MAX_HEADERS },
            );
        }
        let mut headers = BTreeMap::new();
        let mut secret_headers = BTreeMap::new();
        let plain = given_headers
            .iter()
            .map(|(name, value)| ("headers", name, Some(value)));
        let secret = given_secret_headers
            .iter()
            .map(|(name, value)| ("secret_headers", name, value.as_ref()));
        for (kind, name, value) in plain.chain(secret).take(MAX_HEADERS) {
            let field = format!("task.http.{kind}.{}", name.trim());
            let name = errors.take(&field, header_name(name));
            let value = value.map(|value| errors.take(&field, header_value(value)));
            match value {
                Some(value)
                    if kind == "headers"
                        && (!ALWAYS_SECRET_HEADERS.contains(&name.to_lowercase().as_str())
                            || placeholder::is_only_a_secret(&value)) =>
                {
                    headers.insert(name, value);
                }
                // A new value under `headers` wins over the null that a reply had under
                // `secret_headers`.
                None => {
                    secret_headers.entry(name).or_insert(Secret(None));
                }
                Some(value) => {
                    secret_headers.insert(name, Secret(Some(value)));
                }
            }
        }
        if expect_status
            .iter()
            .any(|status| !(100..=599).contains(status))
        {
            errors.add(
                "task.http.expect_status",
                InputError::out_of_range(100, 599),
            );
        }
        let timeout = Span::within(timeout, Span::ZERO..=Span::days(1));
        HttpTask {
            method: method.unwrap_or(if body.is_empty() {
                Method::Get
            } else {
                Method::Post
            }),
            url: errors.take("task.http.url", validate_url(url)),
            headers,
            secret_headers,
            body: errors.take("task.http.body", validate_params(body)),
            expect_status: expect_status.clone(),
            timeout: errors
                .take("task.http.timeout", timeout)
                .filter(|timeout| *timeout > Span::ZERO),
        }
    }
}

impl HttpTask {
    /// Lists the names of the secrets that the request has placeholders for.
    pub fn secret_uses(&self) -> impl Iterator<Item = &str> {
        let hidden = self
            .secret_headers
            .values()
            .filter_map(|secret| secret.0.as_ref());
        let texts = [&self.url, &self.body]
            .into_iter()
            .chain(self.headers.values())
            .chain(hidden);
        texts.flat_map(|text| placeholder::secret_uses(text))
    }

    /// Copies from `old` the secrets that were left as null. Secrets do not follow the job to
    /// another origin, because anyone who may edit the job could then have them sent to a server of
    /// their own.
    pub fn keep_secrets_of(&mut self, old: Option<&Self>) -> Result<(), FieldError> {
        let origin = |task: &Self| Url::parse(&task.url).ok().map(|url| url.origin());
        let stored = old
            .filter(|old| origin(old) == origin(self))
            .map(|old| &old.secret_headers);
        for (name, secret) in self
            .secret_headers
            .iter_mut()
            .filter(|(_, secret)| secret.0.is_none())
        {
            let kept = stored
                .into_iter()
                .flatten()
                .find(|(other, _)| other.eq_ignore_ascii_case(name));
            let Some((_, kept)) = kept else {
                return Err(InputError::SecretNeeded.at(format!("task.http.secret_headers.{name}")));
            };
            *secret = kept.clone();
        }
        Ok(())
    }
}

fn header_name(given: &str) -> Result<String, InputError> {
    let name = input::name(given, 128)?;
    match name
        .chars()
        .find(|c| !c.is_ascii_alphanumeric() && !"!#$%&'*+-.^_`|~".contains(*c))
    {
        Some(character) => Err(InputError::BadCharacter { character }),
        None => Ok(name),
    }
}

fn header_value(given: &str) -> Result<String, InputError> {
    let value = input::line(given, 8192)?;
    let non_ascii = value.chars().find(|c| !c.is_ascii());
    non_ascii.map_or(Ok(value), |character| {
        Err(InputError::BadCharacter { character })
    })
}

fn validate_url(given: &str) -> Result<String, InputError> {
    let text = input::name(given, 8192)?;
    placeholder::check(&text)?;
    let url = Url::parse(&text).map_err(|_| InputError::BadUrl)?;
    let has_credentials = !url.username().is_empty() || url.password().is_some();
    if !matches!(url.scheme(), "http" | "https") || has_credentials || url.authority().contains('$')
    {
        return Err(InputError::BadUrl);
    }
    refuse_link_local(&url).map(|()| text)
}

impl From<HttpTask> for HttpDraft {
    fn from(task: HttpTask) -> Self {
        let HttpTask {
            method,
            url,
            headers,
            secret_headers,
            body,
            expect_status,
            timeout,
        } = task;
        Self {
            method: Some(method),
            url,
            headers,
            secret_headers: secret_headers
                .into_keys()
                .map(|name| (name, None))
                .collect(),
            body,
            expect_status,
            timeout: timeout.map(Into::into),
        }
    }
}
