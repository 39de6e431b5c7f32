//! The order that tells an executor to run one attempt.

use md5::{Digest, Md5};
use onbeat_model::Step;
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
    /// The key of the timer or the item.
    pub work_key: Option<String>,
    /// The attempt is the first task of a fan-out.
    pub lists_items: bool,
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
        let own_task = job.spec.task_of(run.step()).ok_or(Reason::TaskUnknown)?;
        let task = match own_task {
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
            allow_commands,
            params,
            timeout: attempt.timeout,
            shard: attempt.shard,
            shard_total,
            work_key: run.work_key().map(str::to_owned),
            lists_items: run.lists_items(),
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
