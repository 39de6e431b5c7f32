//! The run request.

use hyper::StatusCode;
use onbeat_engine::{Delivery, Order};
use onbeat_model::xxl::glue_type;
use onbeat_protocol::link::{Diagnosis, Script, Task};
use onbeat_protocol::xxl::{BlockStrategy, RunRequest};
use onbeat_records::{Dialect, Target};
use serde::de::IgnoredAny;

use super::http::{CallError, Client, SLOW_TIMEOUT};

fn run_path(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Run => "run",
        Dialect::Trigger => "trigger",
    }
}

fn other(dialect: Dialect) -> Dialect {
    match dialect {
        Dialect::Run => Dialect::Trigger,
        Dialect::Trigger => Dialect::Run,
    }
}

impl Client {
    /// An unknown path proves that nothing ran, so only then is the other dialect's tried.
    pub(super) async fn run(&self, target: &Target, order: &Order) -> (Delivery, Dialect) {
        let Some(request) = request(order) else {
            return (refusal(Diagnosis::NoHttpCalls), target.dialect);
        };
        for dialect in [target.dialect, other(target.dialect)] {
            let delivery = match self
                .post_in_trace::<IgnoredAny>(
                    target,
                    run_path(dialect),
                    &request,
                    SLOW_TIMEOUT,
                    Some(order.traceparent),
                )
                .await
            {
                Ok(reply) if reply.is_success() => Delivery::Accepted,
                Ok(reply) => match reply.message.unwrap_or_default() {
                    message
                        if message.contains("uri-mapping")
                            && message.contains(run_path(dialect)) =>
                    {
                        continue;
                    }
                    message => Delivery::Refused(message, None),
                },
                Err(CallError::Rejected {
                    status: StatusCode::NOT_FOUND,
                    ..
                }) => continue,
                Err(rejected @ CallError::Rejected { .. }) => {
                    Delivery::Refused(rejected.to_string(), None)
                }
                Err(CallError::NoConnection { .. } | CallError::Draining) => Delivery::NotTaken,
                Err(CallError::Broken(_) | CallError::TooLarge) => Delivery::Unknown,
            };
            return (delivery, dialect);
        }
        let address = target.address.to_string();
        (
            refusal(Diagnosis::NotAnExecutor { address }),
            target.dialect,
        )
    }
}

fn refusal(diagnosis: Diagnosis) -> Delivery {
    Delivery::Refused(diagnosis.to_string(), Some(Box::new(diagnosis)))
}

fn request(order: &Order) -> Option<RunRequest> {
    let (handler, glue_type, glue_source, glue_updated) = match &order.task {
        Task::Handler(name) => (name.clone(), RunRequest::BEAN.to_owned(), String::new(), 0),
        Task::Script(Script { language, source }) => {
            let kind = glue_type(language.parse().ok());
            (
                String::new(),
                kind.to_owned(),
                source.clone(),
                order.script_saved_at.timestamp_millis(),
            )
        }
        Task::Http(_) => return None,
    };
    let seconds = order
        .timeout
        .map_or(0, |timeout| timeout.millis().unsigned_abs().div_ceil(1000));
    Some(RunRequest {
        job_id: order.job.0,
        handler,
        params: order.params.clone(),
        // Overlap has been judged on the server. If the executor is still winding up the attempt before,
        // this is the strategy that harms neither.
        block_strategy: BlockStrategy::Serial,
        timeout_seconds: seconds.try_into().unwrap_or(i32::MAX),
        log_id: order.log.attempt.0,
        log_time: order.log.time.timestamp_millis(),
        glue_type,
        glue_source,
        glue_updated,
        shard_index: order.shard.cast_signed(),
        shard_total: order.shard_total.cast_signed(),
    })
}
