//! Turns a job into its rows, and back.

use crate::connection::Db;
use onbeat_model::Step;
use onbeat_model::{GroupId, JobId, JobSpec, Secret, Span, name_key};
use onbeat_records::{EarlierSchedule, JobRecord, ReceiverKey, TaskVersions};
use sea_orm::FromQueryResult;

use crate::stored::{Decoded, JobFacts, SecretHeaders, decode, encode, millis, to_time};
use crate::tables::{dependency, job};

/// The columns from which a job is read. The others only serve searches, and a start may read a
/// million of these rows.
pub(crate) const READ_COLUMNS: [job::Column; 14] = {
    use job::Column::*;
    [
        Id,
        GroupId,
        NameKey,
        Spec,
        Secrets,
        ScriptVersion,
        ScriptSavedAt,
        Revision,
        Since,
        EarlierSchedules,
        CreatedAt,
        UpdatedAt,
        Facts,
        AppliedEnabled,
    ]
};

#[derive(FromQueryResult)]
pub(crate) struct Row {
    pub id: i32,
    group_id: i32,
    name_key: Option<String>,
    spec: String,
    secrets: Option<String>,
    script_version: i32,
    script_saved_at: i64,
    revision: i64,
    since: i64,
    earlier_schedules: Option<String>,
    created_at: i64,
    updated_at: i64,
    facts: Option<String>,
    applied_enabled: Option<bool>,
}

/// The job that this gives still lacks its parents and its group's name.
pub(crate) fn from_row(db: &impl Db, row: Row) -> Decoded<JobRecord> {
    let Row {
        id,
        group_id,
        name_key,
        spec,
        secrets,
        script_version,
        script_saved_at,
        revision,
        since,
        earlier_schedules,
        created_at,
        updated_at,
        facts,
        applied_enabled,
    } = row;
    let facts = facts.map(|json| decode::<JobFacts>("facts", &json));
    let facts = facts.transpose()?.unwrap_or_default();
    let mut spec: JobSpec = decode("spec", &spec)?;
    if let Some(secrets) = &secrets {
        let mut secrets: SecretHeaders = decode("secrets", &db.cipher().open("secrets", secrets)?)?;
        for step in Step::ALL {
            for (name, secret) in spec
                .http_mut(step)
                .into_iter()
                .flat_map(|http| &mut http.secret_headers)
            {
                *secret = Secret(secrets.remove(&secret_key(step, name)).flatten());
            }
        }
    }
    Ok(JobRecord {
        id: JobId(id),
        group: GroupId(group_id),
        spec,
        task_versions: TaskVersions {
            current: facts.task_version,
            same_params_since: facts.same_params_since,
        },
        named_jobs: facts.named_jobs.into(),
        applied_enabled,
        script_versions: script_version.cast_unsigned(),
        script_saved_at: to_time(script_saved_at)?,
        parents: Vec::new(),
        offsets: facts.offsets.into(),
        resumes_at: facts.resumes_at,
        revision,
        since: to_time(since)?,
        earlier_schedules: earlier_schedules
            .as_deref()
            .map(|json| decode::<Vec<_>>("earlier_schedules", json))
            .transpose()?
            .unwrap_or_default()
            .into(),
        created_at: to_time(created_at)?,
        updated_at: to_time(updated_at)?,
        deleted: name_key.is_none(),
    })
}

pub(crate) fn to_row(db: &impl Db, record: &JobRecord) -> job::Model {
    let JobRecord {
        id,
        group,
        spec,
        parents: _,
        offsets,
        resumes_at,
        revision,
        since,
        earlier_schedules,
        task_versions,
        named_jobs,
        applied_enabled,
        script_versions,
        script_saved_at,
        created_at,
        updated_at,
        deleted,
    } = record;
    let secrets = secret_headers(spec).filter(|_| !deleted);

    let receivers: Vec<_> = ReceiverKey::named_by(spec)
        .map(|receiver| format!("/{receiver}/"))
        .collect();
    let facts = JobFacts {
        task_version: task_versions.current,
        same_params_since: task_versions.same_params_since,
        named_jobs: named_jobs.to_vec(),
        offsets: offsets.to_vec(),
        resumes_at: *resumes_at,
    };
    job::Model {
        id: id.0,
        receivers: (!receivers.is_empty()).then(|| receivers.join("\n")),
        enabled: spec.enabled,
        search_text: SearchFields::of(spec).join(),
        secrets: secrets.map(|secrets| db.cipher().seal(&encode(&secrets))),
        tags: list_column(&spec.tags),
        secret_names: list_column(&spec.secrets),
        script_version: script_versions.cast_signed(),
        script_saved_at: millis(*script_saved_at),
        group_id: group.0,
        name: spec.name.clone(),
        name_key: (!deleted).then(|| name_key(&spec.name)),
        spec: encode(spec),
        calendar_key: spec
            .schedule
            .as_ref()
            .and_then(|schedule| schedule.calendar.as_deref())
            .map(name_key),
        retention: spec.retention.map(Span::millis),
        failure_retention: spec.failure_retention.map(Span::millis),
        revision: *revision,
        since: millis(*since),
        earlier_schedules: earlier_schedules_column(earlier_schedules),
        created_at: millis(*created_at),
        updated_at: millis(*updated_at),
        facts: (facts != JobFacts::default()).then(|| encode(&facts)),
        applied_enabled: *applied_enabled,
    }
}

/// Each name stands between commas, so that `LIKE` finds only a whole one.
fn list_column(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!(",{},", names.join(",").to_lowercase()))
}

pub(crate) fn list_items(column: &str) -> impl Iterator<Item = &str> {
    column.split(',').filter(|name| !name.is_empty())
}

/// Gives `None` for a job that makes no HTTP request.
fn secret_headers(spec: &JobSpec) -> Option<SecretHeaders> {
    let mut secrets = None;
    for step in Step::ALL {
        if let Some(http) = spec.http_of(step) {
            let values = http
                .secret_headers
                .iter()
                .map(|(name, secret)| (secret_key(step, name), secret.0.clone()));
            secrets
                .get_or_insert_with(SecretHeaders::new)
                .extend(values);
        }
    }
    secrets
}

fn secret_key(step: Step, header: &str) -> String {
    match step {
        Step::First => header.to_owned(),
        Step::Item | Step::Then => format!("{}/{header}", step.field()),
    }
}

/// The parts of the column `search_text`. Only the description may have several lines.
pub(crate) struct SearchFields<'a> {
    pub name: &'a str,
    pub handler: &'a str,
    pub description: &'a str,
    pub owner: &'a str,
}

impl<'a> SearchFields<'a> {
    fn of(spec: &'a JobSpec) -> Self {
        Self {
            name: &spec.name,
            handler: spec.task.handler(),
            description: &spec.description,
            owner: &spec.owner,
        }
    }

    fn join(&self) -> String {
        let lines = [self.name, self.handler, self.description, self.owner];
        lines.join("\n").to_lowercase()
    }

    pub fn split(search_text: &'a str) -> Option<Self> {
        let (name, rest) = search_text.split_once('\n')?;
        let (handler, rest) = rest.split_once('\n')?;
        let (description, owner) = rest.rsplit_once('\n')?;
        Some(Self {
            name,
            handler,
            description,
            owner,
        })
    }
}

pub(crate) fn earlier_schedules_column(earlier: &[EarlierSchedule]) -> Option<String> {
    (!earlier.is_empty()).then(|| encode(&earlier.to_vec()))
}

pub(crate) fn parent_rows(record: &JobRecord) -> impl Iterator<Item = dependency::Model> {
    (0..)
        .zip(&record.parents)
        .map(|(position, (parent, outcome))| dependency::Model {
            child_id: record.id.0,
            parent_id: parent.0,
            position,
            outcome: outcome.to_string(),
        })
}
