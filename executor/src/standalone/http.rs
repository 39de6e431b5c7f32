//! The handlers that make HTTP calls.

use onbeat_outbound::{CallAttempt, HttpClient};
use onbeat_protocol::link::{HttpCall, Task};

use super::http_params;
use crate::attempt::Outcome;
use crate::handler::{Failure, Handler, HandlerResult, WorkKind};
use crate::run::Run;

/// Runs `http` tasks.
pub(super) fn for_tasks(http_client: HttpClient) -> Handler {
    handler(http_client, |run| match &run.attempt.task {
        Task::Http(call) => Ok(call.clone()),
        Task::Handler(_) | Task::Script(_) => Err("The task is not an HTTP call".into()),
    })
}

/// XXL-JOB's sample `httpJobHandler`: the parameter describes the call.
pub(super) fn for_params(http_client: HttpClient) -> Handler {
    handler(http_client, |run| {
        let mut call = http_params::parse(run.params(), |line| run.log(line))?;
        if call.timeout_ms == 0 && run.attempt.timeout.is_some() {
            // The job's own timeout applies, in place of the client's default.
            call.timeout_ms = u64::MAX;
        }
        Ok(call)
    })
}

fn handler(http_client: HttpClient, build_call: fn(&Run) -> Result<HttpCall, Failure>) -> Handler {
    Handler::new(WorkKind::Future, move |run| {
        let http_client = http_client.clone();
        async move {
            match build_call(&run) {
                Ok(call) => make_call(&http_client, &call, &run).await,
                Err(failure) => failure.into(),
            }
        }
    })
}

async fn make_call(http_client: &HttpClient, call: &HttpCall, run: &Run) -> HandlerResult {
    let attempt = CallAttempt {
        idempotency_key: run.key(),
        traceparent: run.traceparent(),
        masker: run.attempt.secrets.masker.clone(),
        lists_items: run.attempt.lists_items,
    };
    let Some(exchange) = run
        .cancellation
        .run_until_cancelled(http_client.call_for(call, attempt))
        .await
    else {
        return HandlerResult::new(Outcome::Cancelled, "");
    };
    run.log.raw_writer().feed(exchange.log.as_bytes());
    if exchange.succeeded
        && let Some(emitter) = run.backend.emitter()
    {
        let is_list = emitter
            .add_json_array(exchange.list.unwrap_or_default())
            .await;
        if !is_list {
            run.log(
                "There is no list of items, because the reply is not a JSON array of up to 1 MB",
            );
        }
    }
    let outcome = if exchange.succeeded {
        Outcome::Succeeded
    } else if exchange.timed_out {
        Outcome::TimedOut
    } else {
        Outcome::Failed
    };
    HandlerResult {
        outcome,
        message: exchange.message,
        diagnosis: exchange.diagnosis,
    }
}
