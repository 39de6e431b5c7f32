//! The stored forms of a job's definition and of its scripts.

use super::run::is_default;
use onbeat_model::{Canary, Labels, Names, Priority};
use onbeat_model::{FanOut, Tolerance};
use std::collections::BTreeMap;

use onbeat_model::cron::Cron;
use onbeat_model::{
    AlarmSpec, Backoff, Cadence, HttpTask, JobId, JobSpec, Join, JoinPeriod, Method, Misfire,
    Overlap, OverlapScope, Parent, PeriodOffset, Route, Schedule, Script, ScriptLanguage,
    ScriptVersion, Secret, Span, Task, Time, Zone,
};
use onbeat_records::EarlierSchedule;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::column::{Decoded, from_json};
use super::form::{self, Form, stored_as};

/// The column `job.spec`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "JobSpec")]
struct StoredJobSpec {
    /// The row holds the group by id, so that the group can be renamed.
    #[serde(skip_deserializing, serialize_with = "empty_text")]
    group: String,
    name: String,
    description: String,
    owner: String,
    enabled: bool,
    #[serde(with = "form")]
    schedule: Option<Schedule>,
    #[serde(with = "form")]
    task: Task,
    params: String,
    route: Route,
    shards: Option<u32>,
    shard_params: BTreeMap<u32, String>,
    overlap: Overlap,
    overlap_scope: OverlapScope,
    queue_limit: u32,
    misfire: Misfire,
    timeout: Option<Span>,
    retries: u32,
    retry_delay: Span,
    retry_backoff: Backoff,
    retry_max_delay: Span,
    /// The table `dependency` holds the parents by id, so that they can be renamed.
    #[serde(skip_deserializing, serialize_with = "empty_list")]
    after: Vec<Parent>,
    join: Join,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    period: Option<JoinPeriod>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    fan_out: Option<Box<FanOut>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timer_concurrency: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    tags: Names,
    #[serde(default, skip_serializing_if = "is_default")]
    secrets: Names,
    #[serde(default, skip_serializing_if = "is_default")]
    labels: Labels,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "form")]
    canary: Option<Box<Canary>>,
    #[serde(default, skip_serializing_if = "is_default")]
    priority: Priority,
    retention: Option<Span>,
    failure_retention: Option<Span>,
    #[serde(with = "form")]
    alarm: AlarmSpec,
}
stored_as!(JobSpec => StoredJobSpec);

#[derive(Serialize, Deserialize)]
#[serde(remote = "FanOut")]
struct StoredFanOut {
    #[serde(with = "form")]
    task: Task,
    #[serde(with = "form")]
    then: Option<Task>,
    concurrency: Option<u32>,
    #[serde(with = "form")]
    tolerate: Tolerance,
}

stored_as!(FanOut => StoredFanOut);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Canary")]
struct StoredCanary {
    labels: Labels,
    share: u32,
}

stored_as!(Canary => StoredCanary);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Tolerance", rename_all = "snake_case")]
enum StoredTolerance {
    Count(u32),
    PerMillion(u32),
}

stored_as!(Tolerance => StoredTolerance);

/// The column `job.facts`, which is null while all of this has its default.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobFacts {
    pub task_version: u32,
    pub same_params_since: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub named_jobs: Vec<(JobId, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<(JobId, PeriodOffset)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumes_at: Option<Time>,
}
stored_as!(JobFacts => JobFacts);

fn empty_text<S: Serializer>(_: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str("")
}

fn empty_list<S: Serializer>(_: &[Parent], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(std::iter::empty::<()>())
}

/// A pattern for `LIKE` that matches the `job.spec` of a job without a schedule. No text of a user's can match, since
/// its quotes are escaped and a header's value is never an object.
pub(crate) const WITHOUT_SCHEDULE: &str = r#"%,"schedule":null,"task":{%"#;

/// Finds the JSON of the schedule in `job.spec`, without decoding the rest.
pub(crate) fn schedule_json(spec: &str) -> Decoded<Option<&str>> {
    #[derive(Deserialize)]
    struct OnlySchedule<'a> {
        #[serde(borrow)]
        schedule: Option<&'a RawValue>,
    }
    let spec: OnlySchedule = from_json("spec", spec)?;
    Ok(spec.schedule.map(RawValue::get))
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Schedule")]
struct StoredSchedule {
    #[serde(flatten, with = "form")]
    cadence: Cadence,
    zone: Zone,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    end: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spread: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    calendar: Option<String>,
}
stored_as!(Schedule => StoredSchedule);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Cadence", rename_all = "snake_case")]
enum StoredCadence {
    Cron(Cron),
    Every(Span),
    Delay(Span),
    At(Time),
}
stored_as!(Cadence => StoredCadence);

/// An item of the list `job.earlier_schedules`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "EarlierSchedule")]
struct StoredEarlierSchedule {
    revision: i64,
    #[serde(with = "form")]
    schedule: Schedule,
    since: Time,
    from: Time,
    until: Time,
}
stored_as!(EarlierSchedule => StoredEarlierSchedule);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Task", rename_all = "snake_case")]
enum StoredTask {
    Handler(String),
    Script(#[serde(with = "form")] Script),
    Http(#[serde(with = "form")] Box<HttpTask>),
}
stored_as!(Task => StoredTask);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Script")]
struct StoredScript {
    language: ScriptLanguage,
    source: String,
}
stored_as!(Script => StoredScript);

#[derive(Serialize, Deserialize)]
#[serde(remote = "HttpTask")]
struct StoredHttpTask {
    method: Method,
    url: String,
    headers: BTreeMap<String, String>,
    #[serde(with = "form")]
    secret_headers: BTreeMap<String, Secret>,
    body: String,
    expect_status: Vec<u16>,
    timeout: Option<Span>,
}
stored_as!(HttpTask => StoredHttpTask);

/// In `job.spec` a secret is null. Its value is in `job.secrets`, which is emptied when the job is
/// deleted.
impl Form for Secret {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_none()
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(Self)
    }
}

/// The column `job.secrets`: the value of each secret header, by the header's name. In a fan-out's tasks, that follows the
/// task's field and a slash, which no name has.
pub(crate) type SecretHeaders = BTreeMap<String, Option<String>>;

#[derive(Serialize, Deserialize)]
#[serde(remote = "AlarmSpec")]
struct StoredAlarmSpec {
    email: Vec<String>,
    channels: Vec<String>,
    expected_duration: Option<Span>,
    success_within: Option<Span>,
    pause_after: Option<u32>,
    remind_every: Option<Span>,
}
stored_as!(AlarmSpec => StoredAlarmSpec);

/// The column `script_version.facts`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "ScriptVersion")]
struct StoredScriptVersion {
    version: u32,
    language: ScriptLanguage,
    source: String,
    note: String,
    author: String,
    saved_at: Time,
}
stored_as!(ScriptVersion => StoredScriptVersion);
