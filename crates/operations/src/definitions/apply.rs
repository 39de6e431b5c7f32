//! Writes a document's definitions within one edit.
//!
//! Each definition is written as it would be by itself, so that later ones find the earlier ones.
//! After an error the work goes on, to find the document's other errors.

use std::collections::{BTreeMap, HashMap, HashSet};

use onbeat_model::{
    Calendar, CalendarDraft, Change, ChannelDraft, Conflict, DefinitionKind, Effect,
    GroupDefinition, GroupDraft, InputError, JobDraft, JobId, JobSpec, JsonText, OperationError,
    Right, SignInRule, Subject, Time, Timetable, name_key,
};
use onbeat_records::{AuditEntry, ChangedIds, GroupRecord, HoldRecord, HoldScope, JobRecord};
use onbeat_store::{self as store, CHUNK};
use serde::de::IgnoredAny;

use super::enabled::Declarations;
use super::errors::{DocumentErrors, Location};
use super::export::group_definition;
use super::{channels, order};
use crate::access::rules;
use crate::caller::Caller;
use crate::edit::Edit;
use crate::jobs::{self, JobWriter, NewJob, SaveOptions, WrittenJob};
use crate::{calendars, groups, lookup};

/// An entry takes several times the memory of its job, so few are gathered.
const AUDIT_ENTRIES_PER_WRITE: usize = 64;
const NEW_JOBS_PER_WRITE: usize = 256;

/// A job's definition that is valid by itself.
pub(super) struct ValidJob {
    location: Location,
    /// The box is freed as soon as the job is written.
    pub spec: Box<JobSpec>,
    options: SaveOptions,
}

pub(super) fn validate_jobs(drafts: Vec<JobDraft>, errors: &mut DocumentErrors) -> Vec<ValidJob> {
    let mut valid = Vec::new();
    for (index, draft) in drafts.into_iter().enumerate() {
        let Some(location) = errors.register(Subject::Job, index, &path_key(&draft)) else {
            continue;
        };
        match draft.validate() {
            Ok(spec) => valid.push(ValidJob {
                location,
                spec: Box::new(spec),
                options: (&draft).into(),
            }),
            Err(invalid) => errors.add(&location, invalid),
        }
    }
    valid
}

/// What an apply has written so far.
#[derive(Default)]
pub(super) struct Written {
    /// The reply lists these.
    pub changes: Vec<Change>,
    /// How many definitions have been created or changed.
    pub saved: usize,
    pub declarations: Declarations,
    /// The entries that have not been stored yet.
    pub entries: Vec<AuditEntry>,
    /// The engines must read these after the commit.
    pub ids: ChangedIds,
}

impl Written {
    /// Adds what was written for one definition.
    fn add(&mut self, changes: Vec<Change>, entries: Vec<AuditEntry>, ids: ChangedIds) {
        self.saved += usize::from(changes.iter().any(|change| change.after.is_some()));
        self.changes.extend(changes);
        self.entries.extend(entries);
        self.ids.add(ids);
    }
}

/// Groups come first and jobs last, because each definition finds only those before it.
pub(super) struct Apply<'a> {
    edit: &'a Edit,
    caller: &'a Caller,
    job_writer: JobWriter<'a>,
    /// All groups as they now are in the edit, by the keys of their names.
    groups: HashMap<String, GroupRecord>,
    /// The calendars that have changed: each one's place in the document, before and after.
    replaced_calendars: Vec<(usize, Calendar, Calendar)>,
    /// The new jobs that wait to be inserted together.
    new_jobs: Vec<(Location, NewJob)>,
    errors: DocumentErrors,
    written: Written,
}

impl<'a> Apply<'a> {
    pub async fn new(
        edit: &'a Edit,
        caller: &'a Caller,
        errors: DocumentErrors,
    ) -> store::Result<Self> {
        let groups = store::groups::all(&edit.db).await?;
        Ok(Self {
            edit,
            caller,
            job_writer: JobWriter::new(edit, caller),
            groups: groups
                .into_iter()
                .map(|group| (name_key(&group.name), group))
                .collect(),
            replaced_calendars: Vec::new(),
            new_jobs: Vec::new(),
            errors,
            written: Written::default(),
        })
    }

    pub fn finish(self) -> Result<Written, OperationError> {
        self.errors.into_result()?;
        Ok(self.written)
    }

    pub async fn define_groups(
        &mut self,
        groups: &[GroupDefinition],
    ) -> Result<(), OperationError> {
        for (index, group) in groups.iter().enumerate() {
            let Some(location) = self.errors.register(Subject::Group, index, &group.name) else {
                continue;
            };
            let result = self.define_group(group).await;
            self.errors.catch(&location, result)?;
        }
        Ok(())
    }

    /// A setting that the definition does not state stays as it is.
    async fn define_group(&mut self, definition: &GroupDefinition) -> Result<(), OperationError> {
        let GroupDefinition {
            name,
            title,
            scripts,
            max_concurrent,
            copy_logs,
        } = definition.clone();
        let old = self.visible_group(&name).cloned();
        let before = old.as_ref().map(group_definition);
        let kept = before.clone().unwrap_or_default();
        let draft = GroupDraft {
            name,
            title: title.or(kept.title).unwrap_or_default(),
            scripts: scripts.or(kept.scripts).unwrap_or_default(),
            max_concurrent: max_concurrent
                .or(kept.max_concurrent)
                .filter(|max| *max > 0),
            copy_logs: copy_logs.or(kept.copy_logs).unwrap_or_default(),
            // A definition cannot state addresses or `tokenless`. A new group gets neither.
            addresses: Vec::new(),
            tokenless: false,
            if_revision: None,
            id: IgnoredAny,
            built_in: IgnoredAny,
            old_token_until: IgnoredAny,
            executors: IgnoredAny,
            revision: IgnoredAny,
        };
        let spec = draft.validate()?;
        let (group, entry) = match &old {
            Some(old) => {
                let mut group = old.clone();
                group.title = spec.title;
                group.scripts = draft.scripts;
                group.max_concurrent = draft.max_concurrent;
                group.copy_logs = draft.copy_logs;
                if group_definition(&group) == group_definition(old) {
                    return Ok(());
                }
                self.caller.require_admin()?;
                let entry = groups::write::update(self.edit, self.caller, old, &mut group).await?;
                (group, entry)
            }
            None if self.caller.is_admin() => {
                groups::write::create(self.edit, self.caller, spec).await?
            }
            None => return Err(lookup::unknown(Subject::Group, &spec.name, "name").into()),
        };
        let after = Some(group_definition(&group));
        let change = Change::new(DefinitionKind::Group, &group.name, before, after);
        self.written
            .add(vec![change], vec![entry], ChangedIds::of_group(group.id));
        self.groups.insert(name_key(&group.name), group);
        Ok(())
    }

    pub async fn define_calendars(
        &mut self,
        calendars: &[CalendarDraft],
    ) -> Result<(), OperationError> {
        for (index, draft) in calendars.iter().enumerate() {
            let Some(location) = self.errors.register(Subject::Calendar, index, &draft.name) else {
                continue;
            };
            let result = self.define_calendar(index, draft).await;
            self.errors.catch(&location, result)?;
        }
        Ok(())
    }

    async fn define_calendar(
        &mut self,
        index: usize,
        draft: &CalendarDraft,
    ) -> Result<(), OperationError> {
        let mut calendar = draft.validate()?;
        let old = store::calendars::get(&self.edit.db, &calendar.name).await?;
        if let Some(old) = &old {
            calendar.name.clone_from(&old.name);
            calendar.revision = old.revision;
            if *old == calendar {
                return Ok(());
            }
        }
        self.caller.require_admin()?;
        let (entry, ids) = calendars::write::save_unchecked(
            self.edit,
            self.caller,
            &mut calendar,
            draft.if_revision,
        )
        .await?;
        let before = old.as_ref().map(CalendarDraft::from);
        let after = Some(CalendarDraft::from(&calendar));
        let change = Change::new(DefinitionKind::Calendar, &calendar.name, before, after);
        self.written.add(vec![change], vec![entry], ids);
        self.replaced_calendars
            .extend(old.map(|old| (index, old, calendar)));
        Ok(())
    }

    pub async fn define_channels(&mut self, drafts: &[ChannelDraft]) -> Result<(), OperationError> {
        let saved_before = self.written.saved;
        for (index, draft) in drafts.iter().enumerate() {
            let Some(location) = self.errors.register(Subject::Channel, index, &draft.name) else {
                continue;
            };
            match channels::define(self.edit, self.caller, draft).await {
                Ok(Some((change, entry))) => {
                    self.written
                        .add(vec![change], vec![entry], ChangedIds::default())
                }
                result => self.errors.catch(&location, result.map(drop))?,
            }
        }
        if self.written.saved > saved_before {
            store::alarms::announce_open(&self.edit.db).await?;
        }
        Ok(())
    }

    /// Replaces all the rules.
    pub async fn define_sign_in_rules(
        &mut self,
        drafts: &[SignInRule],
    ) -> Result<(), OperationError> {
        const LIST: &str = "sign_in_rules";
        let Self { edit, caller, .. } = *self;
        match rules::replace(&edit.db, edit.now(), caller, LIST, drafts).await {
            Ok(changes) => {
                for rule in changes {
                    let change = Change::new(
                        DefinitionKind::SignInRule,
                        &rule.name,
                        rule.before,
                        rule.after,
                    );
                    self.written
                        .add(vec![change], Vec::new(), ChangedIds::default());
                }
            }
            Err(OperationError::Unavailable) => return Err(OperationError::Unavailable),
            Err(OperationError::Invalid(errors)) => {
                for error in errors {
                    self.errors.push(error);
                }
            }
            Err(error) => self
                .errors
                .push(InputError::Refused(Box::new(error)).at(LIST)),
        }
        Ok(())
    }

    /// Writes the jobs, parents first.
    pub async fn define_jobs(&mut self, jobs: Vec<ValidJob>) -> Result<(), OperationError> {
        let specs: Vec<_> = jobs.iter().map(|job| &*job.spec).collect();
        let may_see_group = |name: &str| self.visible_group(name).is_some();
        let order = order::find(&self.edit.db, &specs, may_see_group).await?;
        for (index, path) in order.cycles {
            let error = InputError::Cycle { path }.at("after");
            self.errors.add(&jobs[index].location, vec![error]);
        }
        let mut unwritten = Vec::from_iter(jobs.into_iter().map(Some));
        for indexes in order.parents_first.chunks(CHUNK) {
            let jobs = Vec::from_iter(indexes.iter().filter_map(|index| unwritten[*index].take()));
            let mut stored = self.load_jobs(&jobs).await?;
            for job in jobs {
                let old = stored.remove(&job.location.key);
                self.define_job(job, old).await?;
                self.store_gathered_entries().await?;
            }
        }
        self.insert_new_jobs().await
    }

    /// Reads those of the jobs that exist, by the keys of their paths.
    async fn load_jobs(&mut self, jobs: &[ValidJob]) -> store::Result<HashMap<String, JobRecord>> {
        let mut keys = BTreeMap::<_, Vec<_>>::new();
        for ValidJob { spec, .. } in jobs {
            if let Some(group) = self.visible_group(&spec.group) {
                keys.entry(group.id).or_default().push(name_key(&spec.name));
            }
        }
        let names = &mut self.job_writer.names;
        let mut stored = HashMap::new();
        for (group, keys) in keys {
            for job in names.load_jobs(&self.edit.db, group, keys).await? {
                stored.insert(name_key(&job.spec.path()), job);
            }
        }
        Ok(stored)
    }

    async fn store_gathered_entries(&mut self) -> store::Result<()> {
        if self.written.entries.len() < AUDIT_ENTRIES_PER_WRITE {
            return Ok(());
        }
        let entries = std::mem::take(&mut self.written.entries);
        store::audit::add_many(&self.edit.db, entries).await
    }

    /// Only a failure of the database is returned. Any other error is noted for the definition.
    async fn define_job(
        &mut self,
        job: ValidJob,
        old: Option<JobRecord>,
    ) -> Result<(), OperationError> {
        let ValidJob {
            location,
            spec,
            options,
        } = job;
        if spec
            .after
            .iter()
            .any(|parent| self.waits_to_be_inserted(&parent.job))
        {
            self.insert_new_jobs().await?;
        }
        let result = match (self.require_editable(&spec), old) {
            (Err(error), _) => Err(error),
            (Ok(()), Some(old)) => self.update_job(*spec, options, old).await,
            (Ok(()), None) => match self.job_writer.prepare(*spec, options).await {
                Ok(new) => return self.gather_new_job(location, new).await,
                Err(error) => Err(error),
            },
        };
        if result.is_err() {
            // The errors of earlier jobs are listed first.
            self.insert_new_jobs().await?;
        }
        self.errors.catch(&location, result)
    }

    fn require_editable(&self, spec: &JobSpec) -> Result<(), OperationError> {
        let group = self
            .visible_group(&spec.group)
            .ok_or_else(|| lookup::unknown(Subject::Group, &spec.group, "group"))?;
        self.caller.require(Right::Edit, group.id, Subject::Group)
    }

    fn waits_to_be_inserted(&self, path: &str) -> bool {
        let (group, name) = path.split_once('/').unwrap_or_default();
        let group = self.visible_group(group);
        group.is_some_and(|group| self.job_writer.names.is_reserved(group.id, name))
    }

    async fn gather_new_job(
        &mut self,
        location: Location,
        mut new: NewJob,
    ) -> Result<(), OperationError> {
        new.job.applied_enabled = Some(new.job.spec.enabled);
        self.job_writer.names.reserve(&new.job);
        self.new_jobs.push((location, new));
        if self.new_jobs.len() < NEW_JOBS_PER_WRITE {
            return Ok(());
        }
        self.insert_new_jobs().await
    }

    async fn insert_new_jobs(&mut self) -> Result<(), OperationError> {
        let (locations, jobs): (Vec<_>, Vec<_>) = self.new_jobs.drain(..).unzip();
        for (location, written) in locations.iter().zip(self.job_writer.insert(jobs).await?) {
            let result = self.add_written(written, None).await;
            self.errors.catch(location, result)?;
        }
        Ok(())
    }

    async fn update_job(
        &mut self,
        mut spec: JobSpec,
        options: SaveOptions,
        old: JobRecord,
    ) -> Result<(), OperationError> {
        spec.enabled = self.written.declarations.settle(&old, spec.enabled);
        // In most applies most jobs are unchanged, and this way they cost no query.
        if options.if_revision.is_none() && old.spec == spec {
            return Ok(());
        }
        // The changes are listed in the order of their definitions.
        self.insert_new_jobs().await?;
        match self.job_writer.update(&old, spec, options).await? {
            Some(written) => self.add_written(written, Some(old)).await,
            None => Ok(()),
        }
    }

    async fn add_written(
        &mut self,
        written: WrittenJob,
        old: Option<JobRecord>,
    ) -> Result<(), OperationError> {
        // A definition is matched by its name, so no apply renames a job.
        let WrittenJob {
            job,
            entries,
            former_path: _,
            is_retimed,
        } = written;
        let before = old.as_ref().map(|old| JobDraft::from(&old.spec));
        let after = Some(JobDraft::from(&job.spec));
        let mut change = Change::new(DefinitionKind::Job, &job.spec.path(), before, after);
        if is_retimed {
            match jobs::rules::check_fires(&self.edit.db, &mut self.job_writer.names, &job).await {
                // An export may hold jobs whose times have passed, and must still apply to another
                // installation.
                Err(OperationError::Invalid(_)) if old.is_none() && ever_fired(&job.spec) => {
                    change.warning = Some(InputError::NeverFires.to_string());
                }
                result => result?,
            }
        }
        let changes = match &old {
            Some(old) => with_start_or_stop(change, &old.spec, &job.spec),
            None => vec![change],
        };
        self.written.add(changes, entries, ChangedIds::of_job(&job));
        Ok(())
    }

    /// Refuses the calendars that leave a started job no time to fire. It comes last, because the
    /// document may also have changed or pruned those jobs.
    pub async fn check_calendars(&mut self) -> Result<(), OperationError> {
        for (index, old, new) in std::mem::take(&mut self.replaced_calendars) {
            match calendars::write::check_jobs_still_fire(self.edit, &old, &new).await {
                Err(conflict @ OperationError::Conflict(_)) => {
                    let error = InputError::Refused(Box::new(conflict));
                    self.errors.push(error.at(format!("calendars[{index}]")));
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// Deletes the jobs of the document's `groups` that the document does not define.
    pub async fn prune(
        &mut self,
        groups: &[GroupDefinition],
        has_jobs: bool,
        discard_timers: bool,
    ) -> Result<(), OperationError> {
        // An export ends with its groups, so a file that was cut short has none and prunes nothing.
        if !has_jobs || groups.is_empty() {
            let list = if has_jobs { "groups" } else { "jobs" };
            let detail = "Pruning needs at least one job, and under `groups` each group to prune.";
            self.errors.push(InputError::unreadable(detail).at(list));
            return Ok(());
        }
        let undefined = self.undefined_jobs(groups).await?;

        // After an error, links that the definitions would have removed may still be stored, so
        // links are not checked.
        let edges = if self.errors.is_empty() {
            store::jobs::edges(&self.edit.db).await?
        } else {
            Vec::new()
        };
        let undefined_ids: HashSet<_> = undefined.iter().map(|(_, job)| *job).collect();
        let mut remaining_children = HashMap::<_, Vec<_>>::new();
        for (parent, child) in edges {
            if !undefined_ids.contains(&child) {
                remaining_children.entry(parent).or_default().push(child);
            }
        }

        let holds = store::holds::lasting_past(&self.edit.db, self.edit.now()).await?;
        let mut timers = HashMap::new();
        if !discard_timers {
            timers.extend(
                store::timers::tallies(&self.edit.db, onbeat_records::Partitions::ALL).await?,
            );
        }
        for undefined in undefined.chunks(CHUNK) {
            let ids = undefined.iter().map(|(_, job)| *job).collect();
            let jobs = store::jobs::get_many(&self.edit.db, ids).await?;
            let mut jobs: HashMap<_, _> = jobs.into_iter().map(|job| (job.id, job)).collect();
            for (group_index, id) in undefined {
                if let Some(job) = jobs.remove(id) {
                    let children = remaining_children.remove(id).unwrap_or_default();
                    let timers = timers.get(id).map_or(0, |tally| tally.pending);
                    self.prune_job(job, *group_index, &children, &holds, timers)
                        .await?;
                }
            }
        }
        self.errors.dedup();
        Ok(())
    }

    /// Gives each job with its group's place in the document, sorted by their paths. A job whose definition is invalid
    /// still counts as defined.
    async fn undefined_jobs(
        &self,
        groups: &[GroupDefinition],
    ) -> store::Result<Vec<(usize, JobId)>> {
        let names = groups.iter().map(|group| name_key(&group.name));
        let mut undefined = BTreeMap::new();
        for (name, index) in names.zip(0..).collect::<HashMap<_, usize>>() {
            let Some(group) = self.visible_group(&name) else {
                continue;
            };
            for (id, key) in store::jobs::keys_in(&self.edit.db, group.id).await? {
                let path = format!("{name}/{key}");
                if !self.errors.is_defined(Subject::Job, &path) {
                    undefined.insert(path, (index, id));
                }
            }
        }
        Ok(undefined.into_values().collect())
    }

    /// `children` are those of the job's children that are not pruned. `timers` counts those that would be lost unasked.
    async fn prune_job(
        &mut self,
        job: JobRecord,
        group_index: usize,
        children: &[JobId],
        holds: &[HoldRecord],
        timers: u64,
    ) -> Result<(), OperationError> {
        let field = format!("groups[{group_index}]");
        if !self.caller.may(Right::Edit, job.group) {
            let error = InputError::Refused(Box::new(OperationError::Forbidden));
            self.errors.push(error.at(field));
        } else if !children.is_empty() {
            let jobs = lookup::job_paths(&self.edit.db, self.caller, children).await?;
            let cause = Conflict::Awaited { jobs };
            let detail = format!("{} cannot be pruned. {cause}", job.spec.path());
            self.errors.push(InputError::unreadable(detail).at(field));
        } else if let Some(hold) = holds
            .iter()
            .find(|hold| hold.scope == HoldScope::Job(job.id))
        {
            // A renamed job is a new one, which the hold would not cover.
            let detail = format!(
                "{} cannot be pruned while hold {} covers it. Release that first.",
                job.spec.path(),
                hold.id
            );
            self.errors.push(InputError::unreadable(detail).at(field));
        } else if timers > 0 {
            let cause = Conflict::TimersPending { count: timers };
            let detail = format!("{} cannot be pruned. {cause}", job.spec.path());
            self.errors.push(InputError::unreadable(detail).at(field));
        } else {
            self.delete_job(job).await?;
            self.store_gathered_entries().await?;
        }
        Ok(())
    }

    async fn delete_job(&mut self, old: JobRecord) -> Result<(), OperationError> {
        let before = Some(JobDraft::from(&old.spec));
        let change = Change::new(DefinitionKind::Job, &old.spec.path(), before, None);
        let (job, entry) = self.job_writer.delete(old).await?;
        self.written
            .add(vec![change], vec![entry], ChangedIds::of_job(&job));
        Ok(())
    }

    fn visible_group(&self, name: &str) -> Option<&GroupRecord> {
        self.groups
            .get(&name_key(name))
            .filter(|group| self.caller.may(Right::View, group.id))
    }
}

/// Lists a start or a stop by itself, after the `update` of any other settings.
fn with_start_or_stop(update: Change, old: &JobSpec, new: &JobSpec) -> Vec<Change> {
    if old.enabled == new.enabled {
        return vec![update];
    }
    let before_switch = JobSpec {
        enabled: old.enabled,
        ..new.clone()
    };
    let between = Some(JsonText::of(&JobDraft::from(&before_switch)));
    let switch = Change {
        effect: if new.enabled {
            Effect::Start
        } else {
            Effect::Stop
        },
        before: between.clone(),
        ..update.clone()
    };
    if before_switch == *old {
        return vec![switch];
    }
    let update = Change {
        after: between,
        warning: None,
        ..update
    };
    vec![update, switch]
}

fn path_key(draft: &JobDraft) -> String {
    format!("{}/{}", name_key(&draft.group), name_key(&draft.name))
}

/// Tells a schedule whose times are over from a mistyped one, such as for 30 February.
fn ever_fired(spec: &JobSpec) -> bool {
    let first_time = |schedule| {
        Timetable::new(schedule, None, None, Time::UNIX_EPOCH).next_after(Time::UNIX_EPOCH)
    };
    spec.schedule.as_ref().and_then(first_time).is_some()
}
