//! The endpoints that XXL-JOB executors call.
//!
//! Every reply but the gate's refusal is HTTP 200 with the outcome in its body, because the body is
//! all that these executors read.

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::routing::post;
use axum::{Json, Router};
use onbeat_model::{AttemptId, InputError, OperationError, RunState};
use onbeat_operations::workload::{Turn, compute};
use onbeat_operations::{ExecutorPass, Hello, Operations};
use onbeat_protocol::json;
use onbeat_protocol::xxl::{
    APP_NAME_HEADER, Callback, CallbackReader, Registration, Reply, SUCCESS, TIMEOUT, TOKEN_HEADER,
};
use onbeat_records::{Report, outcome};

use crate::gate::read_body;
use crate::proxies::client_of;

const MAX_REGISTRATION_BYTES: usize = 64 << 10;
/// Java executors send all waiting results at once, and repeat a refused batch for ever, so this
/// limit is generous.
const MAX_RESULTS_BYTES: usize = 128 << 20;
/// A batch of more bytes than this is read away from the threads that serve requests.
const MAX_READ_IN_PLACE: usize = 1 << 20;

pub fn router() -> Router<Operations> {
    Router::new()
        .route(
            "/registry",
            post(async |State(operations), request| reply(register(operations, request).await)),
        )
        .route(
            "/registryRemove",
            post(async |State(operations), request| reply(deregister(operations, request).await)),
        )
        .route(
            "/callback",
            post(async |State(operations), request| reply(report(operations, request).await)),
        )
}

async fn register(operations: Operations, request: Request) -> Result<(), OperationError> {
    let (pass, hello) = read_hello(&operations, request).await?;
    operations.executors.register(&pass, hello).await
}

async fn deregister(operations: Operations, request: Request) -> Result<(), OperationError> {
    let (pass, hello) = read_hello(&operations, request).await?;
    operations.executors.deregister(&pass, hello).await
}

async fn report(operations: Operations, request: Request) -> Result<(), OperationError> {
    let (pass, body) = read(&operations, request, MAX_RESULTS_BYTES).await?;
    // The results are stored even if the executor hangs up. Java's waits only seconds, and would
    // otherwise repeat a large batch for ever without its end being reached.
    let turn = Turn::current().ok_or(OperationError::Unavailable)?;
    let storing = tokio::spawn(turn.run(store_results(operations, pass, body)));
    storing.await.map_err(|_| OperationError::Unavailable)?
}

async fn store_results(
    operations: Operations,
    pass: ExecutorPass,
    body: Bytes,
) -> Result<(), OperationError> {
    let executors = &operations.executors;
    if body.len() <= MAX_READ_IN_PLACE {
        for part in CallbackReader::new(body).map_err(unreadable)? {
            executors.report(&pass, reports(part)).await?;
        }
        return Ok(());
    }
    let mut reader = compute(|| CallbackReader::new(body).map_err(unreadable)).await??;
    while let Some((part, rest)) = compute(move || Some((reader.next()?, reader))).await? {
        executors.report(&pass, reports(part)).await?;
        reader = rest;
    }
    Ok(())
}

fn reports(items: Vec<Callback>) -> Vec<Report> {
    let report = |item: Callback| {
        let state = match item.code {
            SUCCESS => RunState::Succeeded,
            TIMEOUT => RunState::TimedOut,
            _ => RunState::Failed,
        };
        Report::new(
            AttemptId(item.log_id),
            state,
            outcome::shorten_unless_list(item.message),
        )
    };
    let has_result = |item: &Callback| item.code != 0;
    items.into_iter().filter(has_result).map(report).collect()
}

async fn read_hello(
    operations: &Operations,
    request: Request,
) -> Result<(ExecutorPass, Hello), OperationError> {
    let names_group_in_header = request.headers().contains_key(APP_NAME_HEADER);
    let (pass, body) = read(operations, request, MAX_REGISTRATION_BYTES).await?;
    let registration: Registration = json::from_slice_lossy(&body).map_err(unreadable)?;
    if !registration
        .kind
        .trim()
        .eq_ignore_ascii_case(Registration::EXECUTOR)
    {
        let detail = format!("Only {} can register.", Registration::EXECUTOR);
        return Err(InputError::Unreadable { detail }.at("registryGroup").into());
    }
    Ok((
        pass,
        Hello {
            group: registration.app_name,
            address: registration.address,
            names_group_in_header,
        },
    ))
}

/// The token is checked before the body is read, so that strangers cannot make the server hold a
/// large body.
async fn read(
    operations: &Operations,
    request: Request,
    limit: usize,
) -> Result<(ExecutorPass, Bytes), OperationError> {
    let (head, body) = request.into_parts();
    let token = head
        .headers
        .get(TOKEN_HEADER)
        .map(|token| String::from_utf8_lossy(token.as_bytes()))
        .unwrap_or_default();
    let pass = operations
        .executors
        .authenticate(token.trim(), client_of(&head.extensions)?)
        .await?;
    Ok((pass, read_body(body, limit).await.map_err(unreadable)?))
}

fn unreadable(cause: impl ToString) -> OperationError {
    InputError::unreadable(cause).at("body").into()
}

fn reply(outcome: Result<(), OperationError>) -> Json<Reply> {
    Json(match outcome {
        Ok(()) => Reply::ok(),
        Err(OperationError::Unauthenticated) => Reply::failure(
            "The access token is missing or wrong, or is not that of the group with this app name.",
        ),
        Err(error) => Reply::failure(error.to_string()),
    })
}
