//! The order that tells an executor to run one attempt.

use std::collections::BTreeMap;

use crate::state::Group;
use md5::{Digest, Md5};
use onbeat_model::Step;
use onbeat_model::placeholder::Expansion;
use onbeat_model::{HttpTask, JobId, Method, Reason, Span, Task, Time};
use onbeat_model::{Priority, TraceParent};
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
    /// The key of the timer or the item.
    pub work_key: Option<String>,
    /// The attempt is the first task of a fan-out.
    pub lists_items: bool,
    pub priority: Priority,
    pub traceparent: TraceParent,
    pub secrets: link::Secrets,
}

/// What the dispatcher has settled about one send. [`Order`] describes the fields.
pub(crate) struct Sending {
    pub log: LogKey,
    pub starts_at: Time,
    pub will_wait: bool,
    pub priority: Priority,
}

impl Order {
    /// `job` is the revision that the run was made with. The error says why nothing may be sent.
    pub(crate) fn new(
        group: &Group,
        job: &JobRecord,
        run: &RunRecord,
        attempt: &AttemptRecord,
        sending: Sending,
    ) -> Result<Self, Reason> {
        let Sending {
            log,
            starts_at,
            will_wait,
            priority,
        } = sending;
        let secrets = group.secrets.for_order(&job.spec.secrets)?;
        let mut expansion = run.expansion(attempt);
        let params = expansion.params(&run.facts.params);
        let shard_total = run.facts.shards.total();
        let own_task = job.spec.task_of(run.step()).ok_or(Reason::TaskUnknown)?;
        let task = match own_task {
            Task::Handler(name) => link::Task::Handler(name.clone()),
            Task::Script(script) => link::Task::Script(link::Script {
                language: script.language.to_string(),
                source: script.source.clone(),
            }),
            Task::Http(http) => link::Task::Http(http_call(
                http,
                &mut expansion,
                &params,
                &secrets.values,
                attempt.timeout,
            )),
        };
        expansion.finish()?;
        Ok(Self {
            job: job.id,
            log,
            run_key: run_key(run, attempt),
            number: attempt.number,
            scheduled_at: run.scheduled_at,
            starts_at,
            will_wait,
            task,
            script_saved_at: match own_task {
                Task::Script(script) if run.step() != Step::First => stand_in_time(&script.source),
                _ => job.script_saved_at,
            },
            allow_commands: group.record.scripts,
            params,
            timeout: attempt.timeout,
            shard: attempt.shard,
            shard_total,
            work_key: run.work_key().map(str::to_owned),
            lists_items: run.lists_items(),
            priority,
            traceparent: run.span_of(attempt),
            secrets,
        })
    }
}

fn run_key(run: &RunRecord, attempt: &AttemptRecord) -> String {
    match &run.memory.item {
        Some(item) => format!("{}-{}", item.run, item.place.position),
        None if attempt.is_then => format!("{}-then", run.id),
        None if run.facts.shards.total() == 1 => run.id.to_string(),
        None => format!("{}-{}", run.id, attempt.shard),
    }
}

/// Java executors tell a job's scripts apart by a time alone. A fan-out's scripts have no versions, so theirs follows from
/// the source.
fn stand_in_time(source: &str) -> Time {
    let millis = Md5::digest(source)
        .iter()
        .take(5)
        .fold(0, |millis, byte| millis << 8 | i64::from(*byte));
    Time::from_timestamp_millis(millis).unwrap_or_default()
}

fn http_call(
    http: &HttpTask,
    expansion: &mut Expansion,
    params: &str,
    secrets: &BTreeMap<String, String>,
    timeout: Option<Span>,
) -> link::HttpCall {
    let sends_params =
        http.body.is_empty() && matches!(http.method, Method::Post | Method::Put | Method::Patch);
    let mut headers = BTreeMap::new();
    let mut secret_headers = BTreeMap::new();
    for (name, value) in &http.headers {
        let filled = Expansion::header(value, secrets);
        let own_kind = if filled == *value {
            &mut headers
        } else {
            &mut secret_headers
        };
        own_kind.insert(name.clone(), filled);
    }
    for (name, secret) in &http.secret_headers {
        let filled = secret
            .0
            .as_ref()
            .map(|value| Expansion::header(value, secrets));
        secret_headers.extend(filled.map(|value| (name.clone(), value)));
    }
    link::HttpCall {
        method: http.method.to_string(),
        url: expansion.url(&http.url, secrets),
        headers,
        secret_headers,
        body: if sends_params {
            params.to_owned()
        } else {
            expansion.body(&http.body, secrets)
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
