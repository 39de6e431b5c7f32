//! The part of a job's validation that depends on what else exists.

use onbeat_model::{Cadence, FieldError, Flaw, JobId, Refusal, Subject, Task};

use crate::decide::cycle;
use crate::decide::misfire::GRACE;
use crate::record::JobRecord;
use crate::store::{self, Db, calendars, groups, jobs};

/// Looks up the job's group, calendar and parents, and spells their names as they are stored.
pub(super) async fn resolve(
    db: &impl Db,
    job: &mut JobRecord,
    old: Option<&JobRecord>,
) -> Result<(), Refusal> {
    let mut errors = Vec::new();
    match groups::by_name(db, &job.spec.group).await? {
        Some(group) => {
            let is_as_before = |old: &JobRecord| old.group == group.id && old.spec.task == job.spec.task;
            match &job.spec.task {
                Task::Handler(_) | Task::Script(_) if group.is_built_in() => {
                    errors.push(Flaw::BuiltIn.at("task"))
                }
                // A job must still be stoppable after its group has lost the right to scripts.
                Task::Script(_) if !group.scripts && !old.is_some_and(is_as_before) => {
                    errors.push(Flaw::ScriptsNotAllowed.at("task.script"))
                }
                _ => {}
            }
            if let Task::Http(http) = &mut job.spec.task {
                // Another group's executors must not be handed the secrets either.
                let before = old.filter(|old| old.group == group.id).map(|old| &old.spec.task);
                errors.extend(
                    http.keep_secrets_of(if let Some(Task::Http(before)) = before {
                        Some(before)
                    } else {
                        None
                    })
                    .err(),
                );
            }
            (job.group, job.spec.group) = (group.id, group.name);
            if jobs::id_by_name(db, group.id, &job.spec.name).await?.is_some_and(|other| other != job.id) {
                errors.push(Flaw::Taken.at("name"));
            }
        }
        None => errors.push(unknown(Subject::Group, &job.spec.group, "group")),
    }
    if let Some(name) = job.spec.schedule.as_mut().and_then(|schedule| schedule.calendar.as_mut()) {
        match calendars::get(db, name).await? {
            Some(calendar) => *name = calendar.name,
            None => errors.push(unknown(Subject::Calendar, name, "schedule.calendar")),
        }
    }
    job.parents.clear();
    for (index, parent) in job.spec.after.iter().enumerate() {
        match find(db, &parent.job).await? {
            Some(id) => job.parents.push((id, parent.on)),
            None => errors.push(unknown(Subject::Job, &parent.job, &format!("after[{index}]"))),
        }
    }
    if !errors.is_empty() {
        return Err(errors.into());
    }
    let names = jobs::names(db, job.parents.iter().map(|(id, _)| *id).collect::<Vec<_>>()).await?;
    for (parent, (id, _)) in job.spec.after.iter_mut().zip(&job.parents) {
        parent.job = jobs::path(&names, *id);
    }
    check_no_cycle(db, job).await
}

/// A started job whose schedule has nothing left would look healthy and never run.
pub(super) async fn check_fires(db: &impl Db, job: &JobRecord) -> Result<(), Refusal> {
    let Some(schedule) = &job.spec.schedule else { return Ok(()) };
    let calendar = calendar_of(db, schedule).await?;
    let from = if matches!(schedule.cadence, Cadence::At(_)) { job.since - GRACE } else { job.since };
    match job.timetable(calendar.as_ref()).map(|timetable| timetable.next_after(from)) {
        Some(None) => Err(Flaw::NeverFires.at("schedule").into()),
        _ => Ok(()),
    }
}

pub(super) async fn calendar_of(
    db: &impl Db,
    schedule: &onbeat_model::Schedule,
) -> Result<Option<onbeat_model::Calendar>, Refusal> {
    let Some(name) = &schedule.calendar else { return Ok(None) };
    Ok(Some(calendars::get(db, name).await?.ok_or_else(|| unknown(Subject::Calendar, name, "calendar"))?))
}

pub(super) fn unknown(subject: Subject, name: &str, field: &str) -> FieldError {
    Flaw::Unknown { subject, name: name.to_owned() }.at(field)
}

async fn find(db: &impl Db, path: &str) -> store::Result<Option<JobId>> {
    let (group, name) = path.split_once('/').unwrap_or_default();
    let Some(group) = groups::by_name(db, group).await? else { return Ok(None) };
    jobs::id_by_name(db, group.id, name).await
}

async fn check_no_cycle(db: &impl Db, job: &JobRecord) -> Result<(), Refusal> {
    if job.parents.is_empty() {
        return Ok(());
    }
    let mut edges = jobs::edges(db).await?;
    edges.retain(|(_, child)| *child != job.id);
    edges.extend(job.parents.iter().map(|(parent, _)| (*parent, job.id)));
    let Some(cycle) = cycle::through(job.id, &edges) else { return Ok(()) };
    let names = jobs::names(db, cycle.clone()).await?;
    Err(Flaw::Cycle { path: cycle.iter().map(|job| jobs::path(&names, *job)).collect() }.at("after").into())
}
