//! Errors, as RFC 9457 problem documents.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use onbeat_model::{Conflict, RunId};
use onbeat_model::{FieldError, InputError, OperationError};
use serde::Serialize;
use utoipa::ToSchema;

use crate::gate::BodyError;

pub const CONTENT_TYPE: &str = "application/problem+json";
/// A parser quotes what it cannot read, which may be megabytes.
const MAX_QUOTED_CHARS: usize = 2000;

#[derive(Serialize, ToSchema)]
pub struct Problem {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    detail: String,
    /// One entry for each faulty field.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<InvalidField>,
    /// The run that a timer has become, if it could not be cancelled or moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<RunId>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Fault)]
struct InvalidField {
    /// A path into the request, such as `schedule.cron`.
    field: String,
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            detail: detail.to_string(),
            errors: Vec::new(),
            run: None,
        }
    }

    /// Words what serde says of the value at `path`.
    pub fn of_field(path: &serde_path_to_error::Path, cause: &impl ToString) -> Self {
        let cut = |text: String| String::from_iter(text.chars().take(MAX_QUOTED_CHARS));
        let field = if path.iter().len() == 0 {
            "request".to_owned()
        } else {
            cut(path.to_string())
        };
        let rewordings = [
            ("expected u32", "expected a whole number, 0 or more"),
            ("expected u16", "expected a status such as 200"),
            ("a sequence", "a list"),
        ];
        let detail = rewordings.iter().fold(
            cut(cause.to_string()),
            |detail, (serde_words, plain_words)| detail.replace(serde_words, plain_words),
        );
        InputError::Unreadable { detail }.at(field).into()
    }
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        Self::new(error.status(), error)
    }
}

impl From<OperationError> for Problem {
    fn from(error: OperationError) -> Self {
        let mut problem = Self::new(onbeat_app::api::status_of(&error), &error);
        if let OperationError::Conflict(Conflict::TimerFired { run }) = error {
            problem.run = Some(run);
        }
        if let OperationError::Invalid(errors) = error {
            problem.errors = errors
                .into_iter()
                .map(|error| InvalidField {
                    detail: error.cause.to_string(),
                    field: error.field,
                })
                .collect();
        }
        problem
    }
}

impl From<FieldError> for Problem {
    fn from(error: FieldError) -> Self {
        OperationError::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], Json(self)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
