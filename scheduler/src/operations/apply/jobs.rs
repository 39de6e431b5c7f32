use std::collections::{BTreeSet, HashMap};

use onbeat_model::{
    Change, DefinitionKind, Flaw, GroupDefinition, JobDraft, JobSpec, Refusal, Right, Subject, Time,
    Timetable, name_key,
};

use super::{Apply, Faults, Place};
use crate::operations::directory::Directory;
use crate::operations::job_rules;
use crate::operations::jobs::WrittenJob;
use crate::record::{Changes, JobRecord};
use crate::store::{Among, jobs};

/// Stored jobs, by the key of their `group/name`.
pub(super) type Stored = HashMap<String, JobRecord>;

/// A definition that is valid by itself.
pub(super) struct Wanted<'a> {
    pub place: Place,
    pub spec: JobSpec,
    draft: &'a JobDraft,
}

pub(super) fn key(draft: &JobDraft) -> String {
    format!("{}/{}", name_key(&draft.group), name_key(&draft.name))
}

pub(super) fn validate<'a>(drafts: &'a [JobDraft], faults: &mut Faults) -> Vec<Wanted<'a>> {
    let validate = |(index, draft): (usize, &'a JobDraft)| {
        let place = faults.place(Subject::Job, index, &key(draft))?;
        let spec = draft.validate().map_err(|errors| faults.add(&place, errors)).ok()?;
        Some(Wanted { place, spec, draft })
    };
    drafts.iter().enumerate().filter_map(validate).collect()
}

impl Apply<'_> {
    /// Gives the other jobs in their groups, and in `groups`.
    pub(super) async fn define_jobs(
        &mut self,
        wanted: Vec<Wanted<'_>>,
        groups: &[GroupDefinition],
    ) -> Result<Stored, Refusal> {
        let names = wanted.iter().map(|job| &job.spec.group).chain(groups.iter().map(|group| &group.name));
        let ids: BTreeSet<_> = names.filter_map(|name| Some(self.visible_group(name)?.id)).collect();
        let ids = Vec::from_iter(ids);
        let stored = jobs::among(self.db, &Among(Some(ids.clone()))).await?;
        let mut directory = Directory::of(&ids, &stored);
        let mut stored: Stored = stored.into_iter().map(|job| (name_key(&job.spec.path()), job)).collect();

        for index in self.parents_first(&wanted).await? {
            let job = &wanted[index];
            let outcome = self.define_job(&mut directory, job, stored.remove(&job.place.key)).await;
            self.faults.note(&job.place, outcome)?;
        }
        Ok(stored)
    }

    async fn define_job(
        &mut self,
        directory: &mut Directory,
        wanted: &Wanted<'_>,
        old: Option<JobRecord>,
    ) -> Result<(), Refusal> {
        let Wanted { spec, draft, .. } = wanted;
        let group = self.visible_group(&spec.group);
        let group = group.ok_or_else(|| job_rules::unknown(Subject::Group, &spec.group, "group"))?;
        self.caller.require(Right::Edit, group.id, Subject::Group)?;
        // Most jobs of most applies are as they were, and cost no query.
        if draft.if_revision.is_none() && old.as_ref().is_some_and(|old| old.spec == *spec) {
            return Ok(());
        }

        let (scheduler, db, caller, spec) = (self.scheduler, self.db, self.caller, spec.clone());
        let written = match &old {
            Some(old) => scheduler.write_changed_job(db, directory, caller, old, spec, Some(draft)).await?,
            None => Some(scheduler.write_new_job(db, directory, caller, spec, draft).await?),
        };
        let Some(WrittenJob { job, entry, is_retimed }) = written else { return Ok(()) };
        let before = old.as_ref().map(|old| JobDraft::from(&old.spec));
        let mut change = Change::new(DefinitionKind::Job, &job.spec.path(), before, Some((&job.spec).into()));
        if is_retimed {
            match job_rules::check_fires(db, directory, &job).await {
                // An export holds jobs whose times have passed, and must still apply elsewhere.
                Err(Refusal::Invalid(_)) if old.is_none() && had_times(&job.spec) => {
                    change.warning = Some(Flaw::NeverFires.to_string());
                }
                outcome => outcome?,
            }
        }
        self.changed(change, entry, Changes::of_job(&job));
        Ok(())
    }
}

/// Tells a schedule that is over from one that was mistyped, such as for 30 February.
fn had_times(spec: &JobSpec) -> bool {
    let ever = |schedule| Timetable::new(schedule, None, None, Time::UNIX_EPOCH).next_after(Time::UNIX_EPOCH);
    spec.schedule.as_ref().and_then(ever).is_some()
}
