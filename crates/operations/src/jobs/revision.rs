//! What is stored beside a job's row when an edit, an apply or an import replaces its settings.

use onbeat_model::Step;
use onbeat_model::{Action, Time};
use onbeat_records::{AuditEntry, JobRecord};
use onbeat_store::{self as store, Db};

use crate::audit;
use crate::caller::Caller;

/// Keeps what the runs of the `old` revision need: their task, and their group's retention. It sets
/// the job's task version, so it must come before the job is written.
pub(crate) async fn store_history(
    db: &impl Db,
    old: &JobRecord,
    job: &mut JobRecord,
) -> store::Result<()> {
    if let Some(earlier) = job.replace_task_of(old) {
        store::earlier_tasks::add(db, &earlier).await?;
    }
    if job.group != old.group {
        store::moves::record(db, old, job.group).await?;
    }
    Ok(())
}

/// A move has an entry in each group, which holds only what the job was there.
pub(crate) fn audit_entries(
    now: Time,
    caller: &Caller,
    action: Action,
    old: &JobRecord,
    job: &JobRecord,
) -> Vec<AuditEntry> {
    if job.group == old.group {
        let entry = audit::job_entry(now, caller, action, job);
        let entry = entry.before(&old.spec).after(&job.spec);
        return vec![entry.replacing_secrets(replaced_headers(old, job))];
    }
    vec![
        audit::job_entry(now, caller, Action::MoveJob, old).before(&old.spec),
        audit::job_entry(now, caller, Action::MoveJob, job).after(&job.spec),
    ]
}

/// Names the secret headers that the job keeps, with another value.
fn replaced_headers(old: &JobRecord, job: &JobRecord) -> Vec<String> {
    let mut names = Vec::new();
    for (old, new) in Step::ALL
        .into_iter()
        .filter_map(|step| old.spec.http_of(step).zip(job.spec.http_of(step)))
    {
        let replaced = new.secret_headers.iter().filter(|(name, value)| {
            old.secret_headers
                .get(*name)
                .is_some_and(|was| was != *value)
        });
        names.extend(replaced.map(|(name, _)| name.clone()));
    }
    names
}
