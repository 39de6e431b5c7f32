//! The part of a job's validation that depends on what else is stored.

use onbeat_model::{
    Cadence, FieldError, InputError, JobId, OperationError, Pairing, Right, Subject, Task, Time,
    name_key,
};
use onbeat_model::{Conflict, Step};
use onbeat_model::{HttpTask, JobSpec};
use onbeat_records::{GroupRecord, JobRecord, MISFIRE_GRACE};
use onbeat_store::{self as store, Db};

use super::name_cache::NameCache;
use super::placeholders;
use crate::caller::Caller;
use crate::graph;
use crate::lookup::{self, unknown};

/// Checks the caller's `right` in the job's group. Then looks up the job's calendar, channels and
/// parents, and spells all these names as they are stored.
pub(super) async fn resolve(
    db: &impl Db,
    names: &mut NameCache,
    caller: &Caller,
    right: Right,
    job: &mut JobRecord,
    old: Option<&JobRecord>,
) -> Result<(), OperationError> {
    let group = names
        .group(db, &job.spec.group)
        .await?
        .filter(|group| caller.may(Right::View, group.id))
        .ok_or_else(|| unknown(Subject::Group, &job.spec.group, "group"))?;
    // Neither a secret, nor the approval of a script, nor a link to a hidden parent follows a job
    // into another group.
    let old = old.filter(|old| old.group == group.id);
    let old_spec = old.map(|old| &old.spec);
    let has_new_code = job.spec.has_new_code(old_spec);
    let is_start_or_stop = right == Right::Operate;
    let right = if has_new_code {
        Right::EditScripts
    } else {
        right
    };
    caller.require(right, group.id, Subject::Group)?;
    job.group = group.id;
    job.spec.group.clone_from(&group.name);

    let mut errors = Vec::new();
    for step in Step::ALL {
        let has_new_code = job.spec.has_new_code_in(step, old_spec);
        let old_task = old_spec.and_then(|spec| spec.task_of(step));
        let error = job
            .spec
            .task_mut(step)
            .and_then(|task| resolve_task(task, old_task, &group, has_new_code).err());
        errors.extend(error.map(|error| {
            error
                .cause
                .at(error.field.replacen("task", step.field(), 1))
        }));
    }
    // The tasks can be compared only now that they have their secret headers back.
    if job.spec.has_new_use_of_secrets(old_spec) {
        caller.require(Right::EditScripts, group.id, Subject::Group)?;
    }
    if !is_start_or_stop {
        errors.extend(resolve_secrets(db, names, job, old_spec).await?);
    }
    let namesake = names.job(db, group.id, &job.spec.name).await?;
    if namesake.is_some_and(|(other, _)| other != job.id)
        || names.is_reserved(group.id, &job.spec.name)
    {
        errors.push(InputError::Taken.at("name"));
    }
    if let Some(schedule) = &mut job.spec.schedule
        && let Some(name) = &mut schedule.calendar
    {
        match names.calendar(db, name).await? {
            Some(calendar) => name.clone_from(&calendar.name),
            None => errors.push(unknown(Subject::Calendar, name, "schedule.calendar")),
        }
    }
    for name in &mut job.spec.alarm.channels {
        match store::channels::get(db, name).await? {
            Some(channel) => *name = channel.spec.name,
            None => errors.push(unknown(Subject::Channel, name, "alarm.channels")),
        }
    }
    let unknown_parents = resolve_parents(db, names, caller, job, old).await?;
    // A job can be stopped even if a parent's edit has left one of its placeholders without a job.
    if unknown_parents.is_empty() && !is_start_or_stop {
        errors.extend(placeholders::resolve(db, job).await?);
    }
    errors.extend(unknown_parents);
    if errors.is_empty() {
        Ok(())
    } else {
        Err(errors.into())
    }
}

/// Checks that the group can run the task. An HTTP call gets back the secrets that the draft left
/// as they were.
fn resolve_task(
    task: &mut Task,
    old: Option<&Task>,
    group: &GroupRecord,
    has_new_code: bool,
) -> Result<(), FieldError> {
    match task {
        Task::Http(call) => call.keep_secrets_of(match old {
            Some(Task::Http(old)) => Some(&**old),
            _ => None,
        }),
        _ if group.is_built_in() => Err(InputError::BuiltIn.at("task")),
        // Only new code is refused, so that a job can still be stopped after its group has lost the
        // right to scripts.
        Task::Script(_) if has_new_code && !group.scripts => {
            Err(InputError::ScriptsNotAllowed.at("task.script"))
        }
        _ => Ok(()),
    }
}

/// Spells the job's secrets as its group does. Returns an error for each that the group lacks, and for each that a
/// request uses and the job does not list.
async fn resolve_secrets(
    db: &impl Db,
    names: &mut NameCache,
    job: &mut JobRecord,
    old: Option<&JobSpec>,
) -> store::Result<Vec<FieldError>> {
    let mut errors = Vec::new();
    let mut secrets = job.spec.secrets.to_vec();
    for name in &mut secrets {
        let known = names.secrets(db, job.group).await?;
        match known.iter().find(|known| known.eq_ignore_ascii_case(name)) {
            Some(known) => name.clone_from(known),
            None => errors.push(unknown(Subject::Secret, name, "secrets")),
        }
    }
    job.spec.secrets = secrets.into();
    let spec = &job.spec;
    // A request that was stored with such a text keeps sending it as it is, until it is edited.
    if old.is_none_or(|old| old.secrets != spec.secrets || !old.has_tasks_of(spec)) {
        for step in Step::ALL {
            let mut uses = spec
                .http_of(step)
                .into_iter()
                .flat_map(HttpTask::secret_uses);
            if let Some(name) = uses.find(|name| !spec.secrets.has(name)) {
                let error = InputError::SecretNotListed {
                    name: name.to_owned(),
                };
                errors.push(error.at(format!("{}.http", step.field())));
            }
        }
    }
    Ok(errors)
}

/// Fills `job.parents` from `job.spec.after`, and returns an error for each parent that is not
/// found.
async fn resolve_parents(
    db: &impl Db,
    names: &mut NameCache,
    caller: &Caller,
    job: &mut JobRecord,
    old: Option<&JobRecord>,
) -> store::Result<Vec<FieldError>> {
    let was_linked =
        |id: JobId| old.is_some_and(|old| old.parents.iter().any(|(parent, _)| *parent == id));
    let own_path = job.spec.path();
    let mut errors = Vec::new();
    job.parents.clear();
    job.offsets.clear();
    for (index, parent) in job.spec.after.iter_mut().enumerate() {
        match names.job_at(db, &parent.job).await? {
            // A child can read its parents' results, so a new link takes the right to see the
            // parent.
            Some((group, id, path)) if caller.may(Right::View, group) || was_linked(id) => {
                parent.job = path;
                job.parents.push((id, parent.on));
                job.offsets.extend(parent.offset.map(|offset| (id, offset)));
            }
            _ if name_key(&parent.job) == name_key(&own_path) => {
                let path = vec![own_path.clone(); 2];
                errors.push(InputError::Cycle { path }.at("after"));
            }
            _ => errors.push(unknown(
                Subject::Job,
                &parent.job,
                &format!("after[{index}]"),
            )),
        }
    }
    Ok(errors)
}

/// Refuses a started job whose schedule has no time left, because it would look healthy and never
/// run.
pub(crate) async fn check_fires(
    db: &impl Db,
    names: &mut NameCache,
    job: &JobRecord,
) -> Result<(), OperationError> {
    let Some(schedule) = &job.spec.schedule else {
        return Ok(());
    };
    let calendar = match &schedule.calendar {
        Some(name) => names.calendar(db, name).await?,
        None => None,
    };
    let Some(timetable) = job.timetable(calendar.as_deref()) else {
        return Ok(());
    };
    let from = match schedule.cadence {
        Cadence::At(_) => job.updated_at - MISFIRE_GRACE,
        _ => job.updated_at,
    };
    match timetable.next_after(from) {
        Some(_) => Ok(()),
        None => Err(InputError::NeverFires.at("schedule").into()),
    }
}

/// Refuses to make a command of a job that has pending timers, since their parameters would be its command lines.
pub(crate) async fn check_timers(
    db: &impl Db,
    old: &JobRecord,
    job: &JobRecord,
) -> Result<(), OperationError> {
    if job.spec.task.is_command() && !old.spec.task.is_command() {
        let count = store::timers::tally(db, job.id).await?.pending;
        if count > 0 {
            return Err(Conflict::TimersIntoCommand { count }.into());
        }
    }
    Ok(())
}

/// Refuses a join whose period is not plain, or can never be met.
pub(super) fn check_pairing(pairing: &Pairing, now: Time) -> Result<(), FieldError> {
    if let Some(doubt) = &pairing.doubt {
        return Err(doubt.clone().at("period"));
    }
    if pairing
        .periods
        .as_ref()
        .is_some_and(|periods| periods.is_never_met(now))
    {
        return Err(InputError::PeriodNeverMet.at("period"));
    }
    Ok(())
}

/// Refuses a job that would come to wait for itself.
pub(super) async fn check_no_cycle(
    db: &impl Db,
    caller: &Caller,
    job: &JobRecord,
) -> Result<(), OperationError> {
    if job.parents.is_empty() {
        return Ok(());
    }
    let mut edges = store::jobs::edges(db).await?;
    edges.retain(|(_, child)| *child != job.id);
    edges.extend(job.parents.iter().map(|(parent, _)| (*parent, job.id)));
    let Some(cycle) = graph::cycle_through(job.id, &edges) else {
        return Ok(());
    };
    let path = lookup::job_paths(db, caller, &cycle).await?;
    Err(InputError::Cycle { path }.at("after").into())
}
