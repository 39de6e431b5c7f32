//! Merges the planned jobs with the stored ones.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use onbeat_model::xxl::Table;
use onbeat_model::{
    Action, GroupId, InputError, JobId, OperationError, Outcome, Parent, ScriptVersion, name_key,
    naming,
};
use onbeat_records::{ChangedIds, GroupRecord, JobMark, JobRecord};
use onbeat_store::imports::{self, JobPlace};
use onbeat_store::{self as store, CHUNK};

use super::context::Context;
use super::ids::IdAllocator;
use super::regrouped;
use crate::caller::Caller;
use crate::edit::Edit;
use crate::import::plan::PlannedJob;
use crate::jobs::placeholders::{self, FormerPaths};
use crate::jobs::{revision, rules};
use crate::{audit, graph, lookup};

#[derive(Default)]
pub(super) struct JobWrites {
    /// Each planned job's id and group here, in the plan's order.
    pub all: Vec<(JobId, GroupId)>,
    changed: Vec<ChangedJob>,
    marks: Vec<(String, JobMark)>,
    highest_id: i32,
}

struct ChangedJob {
    job: JobRecord,
    /// The job as an earlier import left it, even if it has been deleted since.
    replaced: Option<Box<JobRecord>>,
    /// The versions of its script that are to be added.
    scripts: Vec<ScriptVersion>,
    /// Its parents' positions in the plan. They become links once every job has its id.
    parents: Vec<usize>,
}

/// The ids and names of all stored jobs, and of those that the import has added so far.
struct JobIndex {
    ids: IdAllocator,
    places: HashMap<JobId, JobPlace>,
    /// The keys of the names that are taken.
    names: HashSet<(GroupId, String)>,
}

impl JobIndex {
    fn new(
        places: HashMap<JobId, JobPlace>,
        highest_removed: i32,
        planned: &[PlannedJob],
        last_id: i64,
    ) -> Self {
        let used = places.keys().map(|id| id.0).collect();
        let wanted = planned.iter().map(|job| job.xxl_id);
        let existing = places.values().filter(|place| !place.is_deleted);
        Self {
            ids: IdAllocator::new(Table::Job, used, highest_removed, wanted, last_id),
            names: existing
                .map(|place| (place.group, name_key(&place.name)))
                .collect(),
            places,
        }
    }

    /// An earlier import's job is written again if it was deleted here, or has changed only in
    /// XXL-JOB.
    fn needs_rewrite(&self, planned: &PlannedJob, mark: &JobMark) -> bool {
        let place = &self.places[&mark.id];
        place.is_deleted
            || (place.revision == mark.revision && mark.fingerprint != planned.fingerprint)
    }

    fn insert(&mut self, job: &JobRecord) {
        self.names.insert((job.group, name_key(&job.spec.name)));
        let place = JobPlace {
            group: job.group,
            name: job.spec.name.clone(),
            is_deleted: false,
            revision: job.revision,
        };
        self.places.insert(job.id, place);
    }
}

/// `groups` has the planned groups as they will be.
pub(super) async fn merge(
    context: &mut Context<'_>,
    mut planned: Vec<PlannedJob>,
    last_id: i64,
    groups: &[GroupRecord],
) -> Result<JobWrites, OperationError> {
    let places = imports::job_places(context.db).await?;
    let highest_removed = store::deleted_jobs::highest_removed_id(context.db).await?;
    let mut index = JobIndex::new(places, highest_removed, &planned, last_id);
    let mut marks = imports::marks::<JobMark>(context.db).await?;
    // A job that has been removed for good is imported as a new one.
    marks.retain(|_, mark| index.places.contains_key(&mark.id));
    let group_ids: HashSet<_> = groups.iter().map(|group| group.id).collect();
    regrouped::reconcile(
        &mut planned,
        &marks,
        &group_ids,
        &index.places,
        &mut context.notes,
    );
    let mut to_rewrite = Vec::new();
    for job in &planned {
        if let Some(mark) = marks.get(&job.origin)
            && index.needs_rewrite(job, mark)
        {
            to_rewrite.push(mark.id);
        }
    }
    let mut old_jobs = HashMap::new();
    for ids in to_rewrite.chunks(CHUNK) {
        let jobs = store::jobs::get_many(context.db, ids.to_vec()).await?;
        old_jobs.extend(jobs.into_iter().map(|job| (job.id, Box::new(job))));
    }

    let mut writes = JobWrites::default();
    for planned in planned {
        tokio::task::coop::consume_budget().await;
        let origin = planned.origin.clone();
        let earlier = marks.remove(&origin);
        let old = earlier.as_ref().and_then(|mark| old_jobs.remove(&mark.id));
        let mark = match (&earlier, old) {
            (Some(mark), None) => keep(context, &planned, mark.clone()),
            (_, old) => {
                let group = &groups[planned.group];
                let (changed, mark) = build(context, &mut index, group, planned, old);
                writes.changed.push(changed);
                mark
            }
        };
        context.report.to_start += usize::from(mark.to_start);
        writes.all.push((mark.id, index.places[&mark.id].group));
        if earlier.as_ref() != Some(&mark) {
            writes.marks.push((origin, mark));
        }
    }
    writes.highest_id = index.ids.highest;
    unmark_absent_jobs(context, marks, &group_ids, &index, &mut writes);
    link(context, groups, &index, &mut writes).await?;
    Ok(writes)
}

/// Leaves alone a job that has not changed in XXL-JOB, or that has been changed here. Returns its
/// new mark.
fn keep(context: &mut Context<'_>, planned: &PlannedJob, mut mark: JobMark) -> JobMark {
    context.report.jobs.unchanged += 1;
    let mut note = |detail: &str| context.notes.differs(Table::Job, planned.xxl_id, detail);
    let is_outdated = mark.fingerprint != planned.fingerprint;
    if is_outdated {
        note("It has changed in XXL-JOB, but was started or changed here too, and stays as it is.");
    }
    if i64::from(mark.id.0) != planned.xxl_id {
        note(&format!("It has the id {} here.", mark.id));
    }
    mark.to_start = planned.to_start && !mark.was_started;
    if mark.to_start && is_outdated && !planned.is_firing {
        note(
            "It may still have a schedule here that XXL-JOB does not fire. \
             It stays stopped until you start it.",
        );
        mark.to_start = false;
    }
    mark
}

/// Builds the record of a job that is new, or that replaces the `old` one of an earlier import.
fn build(
    context: &mut Context<'_>,
    index: &mut JobIndex,
    group: &GroupRecord,
    planned: PlannedJob,
    old: Option<Box<JobRecord>>,
) -> (ChangedJob, JobMark) {
    let xxl_id = planned.xxl_id;
    let existing = old.as_ref().filter(|old| !old.deleted);
    match existing {
        Some(_) => context.report.jobs.updated += 1,
        None => context.report.jobs.created += 1,
    }

    // The record starts without earlier schedules, even if it replaces a deleted job. That job's
    // engine has forgotten its cursor, and would record their times again.
    let mut job = JobRecord::new(*planned.spec, context.now);
    job.id = match &old {
        Some(old) => old.id,
        None => JobId(index.ids.allocate(xxl_id, &mut context.notes)),
    };
    job.group = group.id;
    job.spec.group.clone_from(&group.name);
    job.created_at = planned.created_at;
    match existing.filter(|old| old.group == group.id) {
        Some(old) => job.spec.name.clone_from(&old.spec.name),
        None => {
            let is_taken = |name: &str| index.names.contains(&(group.id, name_key(name)));
            let name = naming::free(
                &job.spec.description,
                &mut job.id.0.cast_unsigned(),
                is_taken,
            );
            if name != job.spec.name {
                let detail = "Its name is taken, so a number is added to it.";
                context.notes.differs(Table::Job, xxl_id, detail);
            }
            job.spec.name = name;
        }
    }

    let mut scripts = planned.scripts;
    if let Some(old) = &old {
        if old.deleted {
            let detail = "It was deleted here, and is imported again.";
            context.notes.differs(Table::Job, xxl_id, detail);
        }
        job.revision = old.revision + 1;
        job.applied_enabled = old.applied_enabled;
        job.script_versions = old.script_versions;
        job.script_saved_at = old.script_saved_at;
        // The earlier import brought the script's history, so only a changed script is added.
        let latest = scripts.pop();
        scripts = Vec::from_iter(latest.filter(|_| job.spec.task != old.spec.task));
    }
    if !scripts.is_empty() {
        // XXL-JOB's own time is kept, because a Java executor kills the job's runs when this is not
        // the time that it knows.
        job.script_saved_at = planned
            .script_saved_at
            .max(job.script_saved_at + TimeDelta::milliseconds(1));
    }
    for script in &mut scripts {
        job.script_versions += 1;
        script.version = job.script_versions;
    }
    index.insert(&job);

    let mark = JobMark {
        source: xxl_id,
        id: job.id,
        revision: job.revision,
        fingerprint: planned.fingerprint,
        to_start: planned.to_start,
        was_started: false,
    };
    let changed = ChangedJob {
        job,
        replaced: old,
        scripts,
        parents: planned.parents,
    };
    (changed, mark)
}

/// `marks` belong to the jobs that an earlier import brought and this one lacks. Those in this
/// import's `groups` are no longer to be started. Those in other groups may be from another
/// installation, and stay as they are.
fn unmark_absent_jobs(
    context: &mut Context<'_>,
    marks: HashMap<String, JobMark>,
    groups: &HashSet<GroupId>,
    index: &JobIndex,
    writes: &mut JobWrites,
) {
    for (origin, mut mark) in marks.into_iter().filter(|(_, mark)| mark.to_start) {
        let place = &index.places[&mark.id];
        if groups.contains(&place.group) {
            let detail =
                "An earlier import brought it, but this one does not, so it will not be started.";
            context.notes.differs(Table::Job, mark.source, detail);
            mark.to_start = false;
            writes.marks.push((origin, mark));
        } else if !place.is_deleted {
            context.report.to_start += 1;
        }
    }
}

/// Links the changed jobs to their parents.
async fn link(
    context: &Context<'_>,
    groups: &[GroupRecord],
    index: &JobIndex,
    writes: &mut JobWrites,
) -> Result<(), OperationError> {
    let group_names: HashMap<_, _> = groups
        .iter()
        .map(|group| (group.id, group.name.as_str()))
        .collect();
    let rewritten: HashSet<_> = writes
        .changed
        .iter()
        .map(|changed| changed.job.id)
        .collect();
    let mut edges = store::jobs::edges(context.db).await?;
    edges.retain(|(_, child)| !rewritten.contains(child));
    for ChangedJob { job, parents, .. } in &mut writes.changed {
        for position in parents {
            let (parent, group) = writes.all[*position];
            let group = group_names.get(&group).unwrap_or(&"");
            let name = &index.places[&parent].name;
            job.spec.after.push(Parent {
                job: format!("{group}/{name}"),
                on: Outcome::Success,
                offset: None,
            });
            job.parents.push((parent, Outcome::Success));
            edges.push((parent, job.id));
        }
    }
    // The plan has no cycle of its own, but may close one together with links that were made here.
    let Some(cycle) = graph::any_cycle(&edges) else {
        return Ok(());
    };
    let path = lookup::job_paths(context.db, context.caller, &cycle).await?;
    Err(InputError::Cycle { path }.at("jobs").into())
}

impl JobWrites {
    pub async fn store(
        mut self,
        edit: &Edit,
        caller: &Caller,
        changed_ids: &mut ChangedIds,
    ) -> Result<(), OperationError> {
        let db = &edit.db;
        let mut former_paths = FormerPaths::new();
        for ChangedJob { job, replaced, .. } in &mut self.changed {
            if let Some(old) = replaced {
                if old.deleted {
                    // The job returns under its id, and the timers that were discarded with it must not.
                    while store::timers::delete_some_of_deleted(db, old.id).await? {}
                }
                rules::check_timers(db, old, job).await?;
                revision::store_history(db, old, job).await?;
                if old.spec.path() != job.spec.path() {
                    former_paths.insert(old.id, old.spec.path());
                }
            }
        }
        for chunk in self.changed.chunks(CHUNK) {
            let mut jobs = Vec::new();
            let mut first_versions = Vec::new();
            let mut entries = Vec::new();
            for changed in chunk {
                let job = &changed.job;
                let now = edit.now();
                entries.extend(match changed.replaced.as_ref().filter(|old| !old.deleted) {
                    Some(old) => revision::audit_entries(now, caller, Action::UpdateJob, old, job),
                    None => {
                        vec![audit::job_entry(now, caller, Action::CreateJob, job).after(&job.spec)]
                    }
                });
                changed_ids.add(ChangedIds::of_job(job));
                jobs.push(job);
                match &changed.scripts[..] {
                    [latest] if job.revision > 1 => store::scripts::add(db, job.id, latest).await?,
                    scripts => first_versions.extend(scripts.iter().map(|script| (job.id, script))),
                }
            }
            imports::save_jobs(db, &jobs).await?;
            store::scripts::add_first(db, &first_versions).await?;
            store::audit::add_many(db, entries).await?;
        }
        changed_ids.add(placeholders::follow_renames(edit, caller, &former_paths).await?);
        imports::draw_job_ids_after(db, self.highest_id).await?;
        Ok(imports::save_marks(db, &self.marks).await?)
    }
}
