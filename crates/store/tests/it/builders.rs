//! Builds the records that tests store.

use std::fmt::Debug;
use std::net::Ipv4Addr;

use chrono::TimeDelta;
use onbeat_model::{
    Action, Address, AlarmEnd, AlarmId, AttemptId, Calendar, CalendarDraft, Door, ExecutorState,
    GroupId, JobDraft, JobId, Outcome, Parent, RunId, RunState, ServerId, Time, Trigger, Trouble,
};
use onbeat_records::{
    AlarmRecord, Arrival, AttemptRecord, AuditEntry, Batch, Contact, Cursor, Dating, EndedRun,
    ExecutorRecord, Fence, GroupRecord, GroupScope, JobRecord, Partition, Partitions, Phase,
    RunFacts, RunRecord, Streak, Target,
};
use onbeat_store::{CHUNK, Pool, Store, groups, imports, jobs, partitions};
use serde_json::{Value, json};

pub const ALL_GROUPS: GroupScope = GroupScope(None);
/// More rows or ids than the store puts into one statement.
pub const MANY: usize = CHUNK + 30;
/// Text with letters of several lengths in UTF-8, with what SQL quotes or escapes, and with a final space.
pub const AWKWARD_TEXT: &str = "Ünï 数据 🎉 'a' \"b\" \\ ? $1 ";

/// The time so many seconds after a midnight in UTC.
pub fn at(seconds: i64) -> Time {
    let midnight: Time = "2027-01-04T00:00:00Z".parse().unwrap();
    midnight + TimeDelta::seconds(seconds)
}

/// Compares records that have no `PartialEq`.
#[track_caller]
pub fn assert_same<T: Debug + ?Sized>(found: &T, expected: &T) {
    assert_eq!(format!("{found:?}"), format!("{expected:?}"));
}

pub fn only(groups: &[GroupId]) -> GroupScope {
    GroupScope(Some(groups.to_vec()))
}

pub fn group(name: &str) -> GroupRecord {
    GroupRecord {
        copy_logs: false,
        executor_labels: Default::default(),
        id: GroupId(0),
        name: name.to_owned(),
        title: String::new(),
        token: format!("token of {name}"),
        old_token: None,
        listed: Vec::new(),
        scripts: false,
        tokenless: false,
        max_concurrent: None,
        revision: 1,
    }
}

pub async fn add_group(db: &Pool, name: &str) -> GroupRecord {
    let mut group = group(name);
    groups::insert(db, &mut group).await.unwrap();
    group
}

/// A started job. `settings` are further fields, as the REST API takes them.
pub fn job(group: &GroupRecord, name: &str, settings: Value) -> JobRecord {
    let mut fields =
        json!({"group": group.name, "name": name, "enabled": true, "task": {"handler": "work"}});
    for (field, value) in settings.as_object().unwrap() {
        fields[field] = value.clone();
    }
    let draft: JobDraft = serde_json::from_value(fields).unwrap();
    let mut job = JobRecord::new(draft.validate().unwrap(), at(0));
    job.group = group.id;
    job
}

pub async fn add_job(db: &Pool, group: &GroupRecord, name: &str, settings: Value) -> JobRecord {
    let mut job = job(group, name, settings);
    jobs::insert(db, &mut job).await.unwrap();
    job
}

/// Adds [`MANY`] started jobs with a schedule and consecutive ids.
pub async fn add_many_jobs(db: &Pool, group: &GroupRecord) -> Vec<JobRecord> {
    let first = add_job(db, group, "job 0", json!({"schedule": {"every": "1m"}})).await;
    let mut jobs = vec![first; MANY];
    for (job, number) in jobs.iter_mut().zip(0..) {
        job.id.0 += number;
        job.spec.name = format!("job {number}");
    }
    for jobs in jobs.chunks(CHUNK) {
        imports::save_jobs(db, &Vec::from_iter(jobs)).await.unwrap();
    }
    let last = jobs[MANY - 1].id;
    imports::draw_job_ids_after(db, last.0).await.unwrap();
    jobs
}

pub fn add_parent(child: &mut JobRecord, parent: &JobRecord, on: Outcome) {
    child.parents.push((parent.id, on));
    child.spec.after.push(Parent {
        job: parent.spec.path(),
        on,
        offset: None,
    });
}

pub async fn delete_job(db: &Pool, job: &JobRecord) {
    jobs::update(db, &job.clone().into_deleted(at(1)))
        .await
        .unwrap();
}

pub fn calendar(name: &str) -> Calendar {
    let draft: CalendarDraft =
        serde_json::from_value(json!({"name": name, "excluded": ["2027-05-01"]})).unwrap();
    draft.validate().unwrap()
}

/// A run that the schedule fired at `second`. As in the engine, its id is that time, moved into the job's partition.
pub fn run(job: JobId, group: GroupId, second: i64, state: RunState) -> RunRecord {
    let id = Partition::from(job).first_id_from(at(second).timestamp_micros());
    let mut attempt = AttemptRecord::new(AttemptId(id), 0, 1, at(second));
    match state {
        RunState::Queued => {}
        RunState::Running => attempt.phase = Phase::Running,
        ended => {
            attempt.phase = Phase::Ended(ended);
            attempt.ended_at = Some(at(second + 1));
        }
    }
    RunRecord {
        id: RunId(id),
        job,
        group,
        scheduled_at: at(second),
        segment: 0,
        idempotency_key: None,
        facts: RunFacts {
            executors: Default::default(),
            trace: None,
            fan_out: None,
            timer: None,
            trigger: Trigger::Schedule,
            zone: Default::default(),
            due_at: at(second),
            params: String::new(),
            has_given_params: false,
            has_literal_params: false,
            task_version: 0,
            is_original: false,
            shards: Default::default(),
            judged: false,
            paced: false,
            halted: false,
            lineage: None,
            rerun_of: None,
            dating: Dating::Dated,
            backfill: None,
        },
        attempts: vec![attempt],
        memory: Default::default(),
    }
}

/// Adds a waiting retry of the run's last attempt, and gives the retry's id.
pub fn add_retry(run: &mut RunRecord) -> AttemptId {
    let last = run.attempts.last_mut().unwrap();
    last.retried = true;
    let id = AttemptId(last.id.0 + 64);
    let retry = AttemptRecord::new(id, 0, last.number + 1, last.due_at + TimeDelta::seconds(10));
    run.attempts.push(retry);
    id
}

pub fn run_ids(runs: &[RunRecord]) -> Vec<RunId> {
    runs.iter().map(|run| run.id).collect()
}

/// A batch that inserts these runs.
pub fn batch_of(runs: &[RunRecord]) -> Batch {
    let mut batch = Batch::default();
    for run in runs {
        let mut run = run.clone();
        run.memory.is_new = true;
        save_whole_run(&mut batch, run);
    }
    batch
}

pub fn save_whole_run(batch: &mut Batch, mut run: RunRecord) {
    for attempt in &mut run.attempts {
        attempt.memory.unsaved = true;
    }
    batch.save_run(&mut run);
}

/// A run that began 3 ms late, took `millis`, and succeeded at `second`.
pub fn success(group: GroupId, second: i64, millis: i64) -> EndedRun {
    EndedRun {
        group,
        state: RunState::Succeeded,
        count: 1,
        at: at(second),
        timing: Some((TimeDelta::milliseconds(3), TimeDelta::milliseconds(millis))),
    }
}

pub fn streak(failures: u64, second: i64) -> Streak {
    Streak {
        failures,
        last_run: RunId(at(second).timestamp_micros()),
        last_at: at(second),
    }
}

pub fn cursor(revision: i64, next: i64) -> Cursor {
    Cursor {
        revision,
        last: None,
        next: Some(at(next)),
        zone_offset: None,
        healthy_at: None,
    }
}

pub fn arrival(run: RunId) -> Arrival {
    Arrival {
        parent: JobId(9),
        run,
        chain: run,
        origin: JobId(9),
        met: true,
        results: Vec::new(),
        merged: Vec::new(),
        scheduled_at: Some(Time::UNIX_EPOCH),
        dating: Dating::Dated,
        period: None,
    }
}

pub fn executor(address: &str) -> ExecutorRecord {
    ExecutorRecord {
        target: Target::listening(
            Address::from_stored(address),
            "token".to_owned(),
            "billing".to_owned(),
            Default::default(),
        ),
        state: ExecutorState::Live,
        registered: true,
        drained: false,
        last_seen: Some(at(0)),
        announced_at: None,
        witness: None,
        drained_until: None,
    }
}

pub fn save_executor(batch: &mut Batch, group: GroupId, executor: &ExecutorRecord) {
    batch.save_executor(group, &executor.target.address, Some(executor.clone()));
}

/// An alarm that is open, unless it has the second at which it ended.
pub fn alarm(id: i64, group: GroupId, ended: Option<i64>) -> AlarmRecord {
    AlarmRecord {
        id: AlarmId(id),
        group,
        job: None,
        trouble: Trouble::NoExecutor,
        count: 1,
        began_at: at(0),
        ended: ended.map(|second| (at(second), AlarmEnd::Recovered)),
        relapses: 0,
        calm_since: None,
        strikes: 0,
        pause: None,
        unrepaired: Vec::new(),
    }
}

pub async fn save_alarms(store: &Store, alarms: &[AlarmRecord]) {
    let mut batch = Batch::default();
    for alarm in alarms {
        batch.save_alarm(alarm);
    }
    store.commit_batch(&batch).await.unwrap();
}

pub fn audit_entry(second: i64, action: Action, subject: &str) -> AuditEntry {
    AuditEntry::new(
        at(second),
        "Ann",
        Door::Rest,
        Ipv4Addr::LOCALHOST.into(),
        action,
        subject,
    )
}

pub fn contact(name: &str) -> Contact {
    Contact {
        secret_key_id: None,
        name: name.to_owned(),
        version: "1.2.3".to_owned(),
        zone_rules: "2026f".to_owned(),
        url: "http://127.0.0.1:1".to_owned(),
        key: "key".to_owned(),
        joined_at: at(0),
    }
}

/// Takes these partitions for a server, whoever holds them, and gives the fence of its first batch.
pub async fn take(store: &Store, server: ServerId, wanted: Partitions) -> Fence {
    let read = async || {
        let mut ownerships = partitions::ownerships(store.readers()).await.unwrap();
        ownerships.retain(|ownership| wanted.has(ownership.partition));
        ownerships
    };
    let taken = partitions::claim(store, server, &read().await, wanted.len())
        .await
        .unwrap();
    assert_eq!(taken, wanted);
    let epochs = read()
        .await
        .into_iter()
        .map(|ownership| (ownership.partition, ownership.epoch));
    Fence {
        number: 1,
        epochs: epochs.collect(),
        ..Fence::default()
    }
}

pub fn numbered(partitions: &[i32]) -> Partitions {
    partitions.iter().copied().map(Partition::of).collect()
}

/// The epochs with which to read a snapshot of these partitions.
pub fn epochs(partitions: Partitions) -> Vec<(Partition, i64)> {
    partitions.iter().map(|partition| (partition, 1)).collect()
}
