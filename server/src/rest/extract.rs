//! Reads the parts of a request, and refuses with a problem document that names the field.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use onbeat_model::{InputError, OperationError, name_key};
use onbeat_operations::workload::compute;
use onbeat_operations::{Caller, Operations};
use serde::de::DeserializeOwned;

use super::json::{self, LengthCheck};
use super::problem::Problem;
use crate::bearer;
use crate::gate::read_body;
use crate::proxies::client_of;

/// The limit on a body in bytes, unless a call has its own.
pub const MAX_BODY: usize = 1 << 20;
/// A body of more bytes than this is parsed away from the threads that serve requests.
const MAX_PARSED_IN_PLACE: usize = 64 << 10;

/// The operations, and the caller whom the bearer token identifies. A cookie is never enough.
pub struct Api(pub Operations, pub Caller);

impl FromRequestParts<Operations> for Api {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        operations: &Operations,
    ) -> Result<Self, Problem> {
        let from = client_of(&parts.extensions)?;
        let token = bearer::token(&parts.headers).unwrap_or_default();
        let advice = "Send `Authorization: Bearer TOKEN`, with a personal token that has not expired or with ONBEAT_API_TOKEN.";
        let caller = operations.auth.accept_token(&token, from).await;
        Ok(Self(operations.clone(), or_advise(caller, advice)?))
    }
}

/// Like [`Api`], for the calls about timers, which a group's own token may make too.
pub struct TimerApi(pub Operations, pub Caller);

impl FromRequestParts<Operations> for TimerApi {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        operations: &Operations,
    ) -> Result<Self, Problem> {
        let from = client_of(&parts.extensions)?;
        let token = bearer::token(&parts.headers).unwrap_or_default();
        let caller = match operations.auth.accept_token(&token, from).await {
            Err(OperationError::Unauthenticated) => {
                operations.executors.accept_for_timers(&token, from).await
            }
            caller => caller,
        };
        let advice = "Send `Authorization: Bearer TOKEN`, with the group's own token, a personal token that has not expired, or ONBEAT_API_TOKEN.";
        Ok(Self(operations.clone(), or_advise(caller, advice)?))
    }
}

/// Tells a caller who is not known which tokens the call takes.
fn or_advise(
    caller: Result<Caller, OperationError>,
    advice: &'static str,
) -> Result<Caller, Problem> {
    caller.map_err(|error| match error {
        OperationError::Unauthenticated => Problem::new(StatusCode::UNAUTHORIZED, advice),
        error => error.into(),
    })
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Operations> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        operations: &Operations,
    ) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, operations).await;
        path.map(|path| Self(path.0))
            .map_err(|rejection| Problem::new(StatusCode::NOT_FOUND, rejection.body_text()))
    }
}

/// In a GET, a parameter without a value counts as absent, as in `?job=&state=failed`. In a call
/// that changes something it does not, or `?dry_run` would apply for real.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Operations> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Operations) -> Result<Self, Problem> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let filled = pairs
            .filter(|pair| {
                !parts.method.is_safe()
                    || pair
                        .split_once('=')
                        .is_some_and(|(_, value)| !value.is_empty())
            })
            .collect::<Vec<_>>()
            .join("&");
        let query =
            serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(filled.as_bytes()));
        serde_path_to_error::deserialize(query)
            .map(Self)
            .map_err(|error| Problem::of_field(error.path(), error.inner()))
    }
}

/// A query in which a parameter may be repeated, as in `?off=a&off=b`.
pub struct ListQuery<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Operations> for ListQuery<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Operations) -> Result<Self, Problem> {
        let query = parts.uri.query().unwrap_or_default();
        serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(
            query.as_bytes(),
        ))
        .map(Self)
        .map_err(|error| Problem::of_field(error.path(), error.inner()))
    }
}

/// The body as it was sent.
pub struct Bytes(pub axum::body::Bytes);

impl FromRequest<Operations> for Bytes {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &Operations) -> Result<Self, Problem> {
        Ok(Self(read_body(request.into_body(), MAX_BODY).await?))
    }
}

/// A JSON object, whatever the content type says. No body at all is an empty object.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<Operations> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &Operations) -> Result<Self, Problem> {
        Self::read(request, MAX_BODY, |_| Ok(())).await
    }
}

impl<T: DeserializeOwned + Send + 'static> Body<T> {
    /// Reads the body of a call that has limits of its own. `limit` is in bytes.
    pub async fn read(request: Request, limit: usize, check: LengthCheck) -> Result<Self, Problem> {
        let body = read_body(request.into_body(), limit).await?;
        if body.len() <= MAX_PARSED_IN_PLACE {
            return json::parse(&body, check).map(Self);
        }
        compute(move || json::parse(&body, check)).await?.map(Self)
    }
}

/// The body of a call that takes none. A field in it would have no effect, so it is refused.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFields {}

/// Gives the name in the path, which the body may repeat but not contradict.
pub fn name_from_path(in_path: String, in_body: &str) -> Result<String, Problem> {
    if in_body.is_empty() || name_key(in_body) == name_key(&in_path) {
        return Ok(in_path);
    }
    Err(
        InputError::unreadable("This differs from the name in the path.")
            .at("name")
            .into(),
    )
}
