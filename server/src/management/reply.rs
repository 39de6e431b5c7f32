//! XXL-JOB's envelope. The outcome is in the body, and the HTTP status is 200 for a failure too.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use onbeat_model::{FieldError, InputError, OperationError, Subject};
use onbeat_protocol::xxl::{FAILURE, SUCCESS};
use serde::Serialize;
use serde_json::{Value, json};

use super::generation::Generation;

pub type Reply = Result<Json<Value>, XxlError>;

/// Each entry has the start of the path of one of Onbeat's fields, and XXL-JOB's name for that
/// field.
const FIELD_NAMES: [(&str, &str); 10] = [
    ("addresses", "addressList"),
    ("alarm.email", "alarmEmail"),
    ("children", "childJobId"),
    ("description", "jobDesc"),
    ("executor", "addressList"),
    ("params", "executorParam"),
    ("schedule", "scheduleConf"),
    ("task.handler", "executorHandler"),
    ("task.script.note", "glueRemark"),
    ("task.script", "glueSource"),
];

/// The envelope of a success. Each generation reads the payload under another name.
#[derive(Serialize)]
pub struct Success<T> {
    code: i32,
    msg: Option<&'static str>,
    success: bool,
    content: T,
    data: T,
}

impl<T: Clone> Success<T> {
    pub fn new(generation: Generation, payload: T) -> Self {
        Self {
            code: SUCCESS,
            msg: (generation == Generation::Newer).then_some("Success"),
            success: true,
            content: payload.clone(),
            data: payload,
        }
    }
}

pub fn success(generation: Generation, payload: Value) -> Json<Value> {
    Json(json!(Success::new(generation, &payload)))
}

/// An error as XXL-JOB words it. With a `location`, it is sent as a redirect.
pub struct XxlError {
    message: String,
    location: Option<String>,
}

impl XxlError {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            location: None,
        }
    }

    pub fn at(field: &str, detail: &str) -> Self {
        InputError::unreadable(detail).at(field).into()
    }

    pub fn signed_out() -> Self {
        Self::new(
            "You are not logged in. Post userName and password to /login or /auth/doLogin, and send its cookie.",
        )
    }

    pub fn redirecting_to(self, location: String) -> Self {
        Self {
            location: Some(location),
            ..self
        }
    }
}

impl From<OperationError> for XxlError {
    fn from(error: OperationError) -> Self {
        Self::new(match error {
            OperationError::Invalid(errors) => {
                OperationError::Invalid(errors.into_iter().map(rename).collect()).to_string()
            }
            OperationError::NotFound(subject @ (Subject::Job | Subject::Group)) => format!(
                "There is no such {subject} that you may see. In Onbeat, a user or a group's token acts on its own \
                 groups alone."
            ),
            error => error.to_string(),
        })
    }
}

impl From<FieldError> for XxlError {
    fn from(error: FieldError) -> Self {
        OperationError::from(error).into()
    }
}

fn rename(error: FieldError) -> FieldError {
    let field = error.field;
    let is_within = |ours: &str| {
        field
            .strip_prefix(ours)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let theirs = FIELD_NAMES.iter().find(|(ours, _)| is_within(ours));
    error
        .cause
        .at(theirs.map_or(field.as_str(), |(_, theirs)| theirs))
}

impl IntoResponse for XxlError {
    fn into_response(self) -> Response {
        let body = Json(
            json!({"code": FAILURE, "msg": self.message, "success": false, "content": null, "data": null}),
        );
        match self.location {
            Some(location) => (StatusCode::FOUND, [(LOCATION, location)], body).into_response(),
            None => body.into_response(),
        }
    }
}
