//! The order that tells an executor to run one attempt.

use onbeat_model::placeholder::Expansion;
use onbeat_model::{HttpTask, JobId, Method, Reason, Span, Task, Time};
use onbeat_protocol::link;
use onbeat_records::{AttemptRecord, JobRecord, LogKey, RunRecord};

/// The timeout of an HTTP task when neither the task nor its job sets one.
const DEFAULT_HTTP_TIMEOUT: Span = Span::seconds(60);

#[derive(Clone, Debug)]
pub struct Order {
    pub job: JobId,
    pub log: LogKey,
    /// Identifies the run, or its shard, across retries.
    pub run_key: String,
    /// The attempt's number, which is 1 for the first and rises with each retry.
    pub number: u32,
    pub scheduled_at: Time,
    /// This is in the future only if the order is sent ahead, to an executor that queues.
    pub starts_at: Time,
    /// The order is meant to wait in the executor's queue, for its time or for room.
    pub will_wait: bool,
    pub task: link::Task,
    /// This time changes exactly when the script does.
    pub script_saved_at: Time,
    pub allow_commands: bool,
    pub params: String,
    pub timeout: Option<Span>,
    pub shard: u32,
    pub shard_total: u32,
}

impl Order {
    /// `job` is the revision that the run was made with. The error says why nothing may be sent.
    pub(crate) fn new(
        job: &JobRecord,
        run: &RunRecord,
        attempt: &AttemptRecord,
        log: LogKey,
        allow_commands: bool,
        starts_at: Time,
        will_wait: bool,
    ) -> Result<Self, Reason> {
        let mut expansion = run.expansion(attempt);
        let params = expansion.params(&run.facts.params);
        let shard_total = run.facts.shards.total();
        let task = match &job.spec.task {
            Task::Handler(name) => link::Task::Handler(name.clone()),
            Task::Script(script) => link::Task::Script(link::Script {
                language: script.language.to_string(),
                source: script.source.clone(),
            }),
            Task::Http(http) => {
                link::Task::Http(http_call(http, &mut expansion, &params, attempt.timeout))
            }
        };
        expansion.finish()?;
        Ok(Self {
            job: job.id,
            log,
            run_key: if shard_total == 1 {
                run.id.to_string()
            } else {
                format!("{}-{}", run.id, attempt.shard)
            },
            number: attempt.number,
            scheduled_at: run.scheduled_at,
            starts_at,
            will_wait,
            task,
            script_saved_at: job.script_saved_at,
            allow_commands,
            params,
            timeout: attempt.timeout,
            shard: attempt.shard,
            shard_total,
        })
    }
}

fn http_call(
    http: &HttpTask,
    expansion: &mut Expansion,
    params: &str,
    timeout: Option<Span>,
) -> link::HttpCall {
    let sends_params =
        http.body.is_empty() && matches!(http.method, Method::Post | Method::Put | Method::Patch);
    link::HttpCall {
        method: http.method.to_string(),
        url: expansion.url(&http.url),
        headers: http.headers.clone(),
        secret_headers: http
            .secret_headers
            .iter()
            .filter_map(|(name, secret)| Some((name.clone(), secret.0.clone()?)))
            .collect(),
        body: if sends_params {
            params.to_owned()
        } else {
            expansion.body(&http.body)
        },
        expect_status: http.expect_status.clone(),
        timeout_ms: http
            .timeout
            .or(timeout)
            .unwrap_or(DEFAULT_HTTP_TIMEOUT)
            .millis()
            .unsigned_abs(),
    }
}
