//! The HTTP endpoints that a server calls on a listening executor.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router, body};
use onbeat_protocol::json;
use onbeat_protocol::link::{Script, Task};
use onbeat_protocol::xxl::{BlockStrategy, JobRequest, LogPage, LogRequest, Reply, RunRequest};
use serde::de::DeserializeOwned;

use super::credentials::Credentials;
use super::servers::ServerClient;
use crate::attempt::Attempt;
use crate::runner::{OverlapPolicy, RunRejection, Runner};
use crate::secrets::Secrets;

/// The Java executor has the same limit.
const MAX_BODY_MIB: usize = 5;

type ApiResult<T = ()> = Result<Json<Reply<T>>, ApiError>;

pub(super) fn router(
    runner: Arc<Runner>,
    credentials: Credentials,
    servers: Arc<ServerClient>,
) -> Router {
    // Only the dialect that wraps callbacks calls `/trigger`.
    let trigger = move |runner, headers, request| {
        servers.prefer_wrapped_callbacks();
        start_run(runner, headers, request)
    };
    Router::new()
        .route("/beat", post(check_alive))
        .route("/idleBeat", post(check_idle))
        .route("/run", post(start_run))
        .route("/trigger", post(trigger))
        .route("/kill", post(kill_job))
        .route("/log", post(read_log))
        .fallback(
            |uri: Uri| async move { ApiError::new(format!("There is no call {}", uri.path())) },
        )
        .method_not_allowed_fallback(|| async { ApiError::new("Every call is a POST") })
        .layer(middleware::from_fn_with_state(
            Arc::new(credentials),
            authenticate,
        ))
        .with_state(runner)
}

async fn authenticate(
    State(credentials): State<Arc<Credentials>>,
    request: Request,
    next: Next,
) -> Response {
    match credentials.verify(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(reason) => ApiError::new(reason).into_response(),
    }
}

async fn check_alive(State(runner): State<Arc<Runner>>) -> ApiResult {
    if runner.is_closed() {
        Err(RunRejection::Draining.into())
    } else {
        Ok(Json(Reply::ok()))
    }
}

async fn check_idle(
    State(runner): State<Arc<Runner>>,
    JsonBody(job): JsonBody<JobRequest>,
) -> ApiResult {
    if runner.is_busy(job.job_id) {
        return Err(ApiError::new(
            "The job is running or queued on this executor",
        ));
    }
    Ok(Json(Reply::ok()))
}

async fn start_run(
    State(runner): State<Arc<Runner>>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<RunRequest>,
) -> ApiResult {
    let overlap = match request.block_strategy {
        BlockStrategy::Serial => OverlapPolicy::Queue,
        BlockStrategy::Discard => OverlapPolicy::Skip,
        BlockStrategy::Cover => OverlapPolicy::Replace,
    };
    runner.submit(to_attempt(request, traceparent(&headers))?, overlap)?;
    Ok(Json(Reply::ok()))
}

async fn kill_job(
    State(runner): State<Arc<Runner>>,
    JsonBody(job): JsonBody<JobRequest>,
) -> ApiResult {
    runner.kill(job.job_id);
    Ok(Json(Reply::ok()))
}

async fn read_log(
    State(runner): State<Arc<Runner>>,
    JsonBody(request): JsonBody<LogRequest>,
) -> ApiResult<LogPage> {
    let LogRequest {
        log_id,
        log_time,
        from_line,
    } = request;
    let first = from_line.max(1);
    // An unreadable log must not pass for a missing one, from which a server concludes that the run never came.
    let page = runner
        .logs()
        .read(log_id, log_time, first.unsigned_abs())
        .await;
    let page =
        page.map_err(|error| ApiError::new(format!("The executor cannot read the log: {error}")))?;
    Ok(Json(Reply::with(match page {
        Some(page) => {
            let to_line = (first - 1).saturating_add_unsigned(page.lines);
            LogPage {
                from_line,
                to_line,
                text: page.text,
                is_end: false,
            }
        }
        None => {
            let text = format!("This executor has no log of attempt {log_id}");
            LogPage {
                from_line,
                to_line: 0,
                text,
                is_end: true,
            }
        }
    })))
}

/// Gives the header if it has the form of version 00, as in `00-TRACE-SPAN-FLAGS`. Any other is passed over.
fn traceparent(headers: &HeaderMap) -> Option<String> {
    let header = headers.get("traceparent")?.to_str().ok()?;
    let is_well_formed = header.split('-').map(str::len).eq([2, 32, 16, 2])
        && header
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'));
    is_well_formed.then(|| header.to_owned())
}

fn to_attempt(request: RunRequest, traceparent: Option<String>) -> Result<Attempt, ApiError> {
    let script = |language: &str| {
        Task::Script(Script {
            language: language.into(),
            source: request.glue_source,
        })
    };
    let task = match request.glue_type.as_str() {
        "" | RunRequest::BEAN => Task::Handler(request.handler),
        "GLUE_SHELL" => script("shell"),
        "GLUE_PYTHON" => script("python"),
        "GLUE_PYTHON2" => script("python2"),
        "GLUE_NODEJS" => script("node"),
        "GLUE_PHP" => script("php"),
        "GLUE_POWERSHELL" => script("powershell"),
        other => {
            return Err(ApiError::new(format!(
                "This executor cannot run {other} source"
            )));
        }
    };
    if request.log_id == 0 {
        return Err(ApiError::new(
            "The request has no logId, so its result could not be reported",
        ));
    }
    let index = request.shard_index;
    let total = request.shard_total.max(1);
    if !(0..total).contains(&index) {
        return Err(ApiError::new(format!(
            "There is no shard {index} among {total}"
        )));
    }
    Ok(Attempt {
        id: request.log_id,
        job_id: request.job_id,
        triggered_at: request.log_time,
        key: request.log_id.to_string(),
        number: 1,
        task,
        params: request.params,
        shard: (index.unsigned_abs(), total.unsigned_abs()),
        timeout: request
            .timeout_seconds
            .try_into()
            .ok()
            .filter(|&seconds| seconds > 0)
            .map(Duration::from_secs),
        work_key: None,
        lists_items: false,
        traceparent,
        secrets: Secrets::default(),
    })
}

/// A JSON body, whatever its content type.
struct JsonBody<T>(T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let bytes = body::to_bytes(request.into_body(), MAX_BODY_MIB << 20)
            .await
            .map_err(|error| {
                ApiError::new(format!(
                    "Cannot read the request, which may hold up to {MAX_BODY_MIB} MiB: {error}"
                ))
            })?;
        let text =
            str::from_utf8(&bytes).map_err(|_| ApiError::new("The request is not in UTF-8"))?;
        json::from_str(text)
            .map(Self)
            .map_err(|error| ApiError::new(format!("The request is malformed: {error}")))
    }
}

/// A failed call, which is answered in XXL-JOB's envelope.
struct ApiError {
    status: StatusCode,
    reason: String,
}

impl ApiError {
    /// XXL-JOB's admin shows the reason only if the HTTP status is 200.
    fn new(reason: impl Into<String>) -> Self {
        Self {
            status: StatusCode::OK,
            reason: reason.into(),
        }
    }
}

impl From<RunRejection> for ApiError {
    fn from(rejection: RunRejection) -> Self {
        match rejection {
            // Onbeat reads this as "try another executor", and XXL-JOB as a failure like any other.
            RunRejection::Draining => Self {
                status: StatusCode::SERVICE_UNAVAILABLE,
                reason: format!("{} {rejection}", onbeat_protocol::xxl::DRAINING),
            },
            _ => Self {
                status: StatusCode::OK,
                reason: rejection.to_string(),
            },
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(Reply::<()>::failure(self.reason))).into_response()
    }
}
