//! Joins a world to the store in memory, and does for tests what the operations do for users.
//!
//! Drafts pass the model's validation, but neither rights nor the rules between definitions are checked. An edit that
//! is made while the server is down is only stored, as when another server of a cluster takes it.

use onbeat_model::{Labels, OperationError, TriggerRequest};
use onbeat_records::ExecutorLabels;
use onbeat_records::{WorkOwner, WorkRecord};
use onbeat_records::{WorkPage, WorkQuery};
use std::collections::BTreeMap;

use onbeat_engine::Engine;
use onbeat_model::{
    CalendarDraft, CatchUp, ChosenTime, Conflict, Executor, GroupDraft, GroupId, HoldId, JobDraft,
    JobId, JobSpec, Run, RunId, RunState, Time, Zone, name_key,
};
use onbeat_records::{
    Batch, Clock, DefinitionChanges, GroupRecord, HoldRecord, HoldScope, JobRecord, Report, Rerun,
    RunRecord,
};
use serde_json::Value;

use super::store::{MemoryStore, Write};
use crate::shorthand::job_draft;
use crate::world::{self, BILLING, Backend};

const ENGINE_SEED: u64 = 1;
/// The name of the user who cancels runs.
const USER: &str = "tester";

pub type World = world::World<MemoryBackend>;

pub struct MemoryBackend {
    store: MemoryStore,
    /// Every write so far, which a test can replay into another store.
    writes: Vec<Write>,
}

impl MemoryBackend {
    fn write(&mut self, write: Write) {
        self.store.write(&write).unwrap();
        self.writes.push(write);
    }

    pub fn writes(&self) -> &[Write] {
        &self.writes
    }

    pub fn into_writes(self) -> Vec<Write> {
        self.writes
    }

    pub fn write_count(&self) -> usize {
        self.writes.len()
    }
}

impl Backend for MemoryBackend {
    fn empty() -> Self {
        Self {
            store: MemoryStore::default(),
            writes: Vec::new(),
        }
    }

    fn connect(&mut self, clock: Clock) -> Engine {
        let is_shared = false;
        let snapshot = self.store.shared_snapshot();
        Engine::new(snapshot, is_shared, clock.now(), ENGINE_SEED)
    }

    fn claim_partitions(&mut self, engine: &mut Engine) {
        self.write(Write::ClaimPartitions);
        engine.adopt(self.store.partition_snapshot());
    }

    fn commit(&mut self, batch: Batch) {
        self.write(Write::Batch(Box::new(batch)));
    }

    fn disconnect(&mut self) {}

    fn read_work(&mut self, query: &WorkQuery) -> WorkPage {
        self.store.work.page(query)
    }

    fn find_work(&mut self, owner: WorkOwner, keys: &[&str]) -> Vec<WorkRecord> {
        keys.iter()
            .filter_map(|key| self.store.work.get(owner, key))
            .map(|record| WorkRecord::clone(record))
            .collect()
    }

    fn add_group(world: &mut World, draft: GroupDraft) {
        world.save_group(&draft);
    }

    /// Only the results of lost attempts count.
    fn report_late(world: &mut World, results: Vec<Report>) {
        world.commit();
        let mut by_run = BTreeMap::<RunId, Vec<Report>>::new();
        for result in results {
            let run = world.store().run_of_attempt(result.attempt);
            by_run.entry(run).or_default().push(result);
        }
        for (run, mut results) in by_run {
            let Some(run) = world.store().run(run) else {
                continue;
            };
            results.retain(|result| {
                run.has(|attempt| attempt.id == result.attempt && attempt.state() == RunState::Lost)
            });
            if !results.is_empty() {
                let job = world.store().job(run.job).clone();
                world.engine().amend(job, run, results);
            }
        }
        world.commit();
    }
}

/// Edits of definitions. Each returns once the engine has stored the consequences.
impl World {
    /// Creates the group, or replaces the settings of the group that has this name.
    pub fn save_group(&mut self, draft: &GroupDraft) {
        let spec = draft.validate().unwrap();
        let group = match self.group_named(&spec.name) {
            Some(old) => GroupRecord {
                revision: old.revision + 1,
                ..GroupRecord::from_spec(spec, old.id, old.token.clone(), &old.listed)
            },
            None => {
                let id = GroupId(self.store().groups().count() as i32 + 1);
                GroupRecord::from_spec(spec, id, format!("token-of-group-{id}"), &[])
            }
        };
        self.write_group(group);
    }

    /// Sets the labels of the listening executor at this position, as an administrator does.
    pub fn label_executor(&mut self, index: usize, labels: &str, is_reserved: bool) {
        let mut group = self.group_named("billing").unwrap().clone();
        let labels = Labels::parse(labels).unwrap();
        group.executor_labels.insert(
            self.executors[index].address.key(),
            ExecutorLabels {
                labels,
                is_reserved,
            },
        );
        self.write_group(group);
    }

    fn write_group(&mut self, group: GroupRecord) {
        self.backend.write(Write::Group(Box::new(group.clone())));
        self.tell_engine(DefinitionChanges {
            groups: vec![(group.id, Some(group))],
            ..DefinitionChanges::default()
        });
    }

    /// Creates or replaces a calendar, and revises the jobs that name it.
    pub fn save_calendar(&mut self, draft: &CalendarDraft) {
        let calendar = draft.validate().unwrap();
        let key = name_key(&calendar.name);
        let names_it = |job: &&JobRecord| {
            let schedule = job.spec.schedule.as_ref();
            let name = schedule.and_then(|schedule| schedule.calendar.as_deref());
            !job.deleted && name.is_some_and(|name| name_key(name) == key)
        };
        let users = self.store().jobs().filter(names_it);
        let revised: Vec<_> = users.map(|job| job.clone().revised(self.now())).collect();
        self.backend
            .write(Write::Calendar(Box::new(calendar.clone())));
        let jobs = revised.into_iter().map(|job| self.write_job(job)).collect();
        self.tell_engine(DefinitionChanges {
            calendars: vec![(key, Some(calendar))],
            jobs,
            ..DefinitionChanges::default()
        });
    }

    /// Creates the job that [`job_draft`] describes.
    pub fn job(&mut self, name: &str, settings: Value) -> JobId {
        self.create_jobs(vec![job_draft(name, settings)])[0]
    }

    /// Creates many jobs that are alike, in one edit. All have the handler `name`.
    pub fn jobs(&mut self, name: &str, count: usize, settings: Value) -> Vec<JobId> {
        let numbered = |index| JobDraft {
            name: format!("{name}-{index}"),
            ..job_draft(name, settings.clone())
        };
        self.create_jobs((0..count).map(numbered).collect())
    }

    pub fn update_job(&mut self, job: JobId, draft: &JobDraft) {
        let spec = draft.validate().unwrap();
        self.change_jobs(&[job], |old| *old = spec.clone());
    }

    pub fn start_job(&mut self, job: JobId) {
        self.change_jobs(&[job], |spec| spec.enabled = true);
    }

    pub fn stop_job(&mut self, job: JobId) {
        self.change_jobs(&[job], |spec| spec.enabled = false);
    }

    /// Changes the settings of several jobs in one edit. A job whose settings stay the same is not written.
    pub fn change_jobs(&mut self, jobs: &[JobId], change: impl Fn(&mut JobSpec)) {
        let mut changed = Vec::new();
        for id in jobs {
            let old = self.store().job(*id).clone();
            let mut job = old.clone().revised(self.now());
            change(&mut job.spec);
            if job.spec == old.spec {
                continue;
            }
            self.look_up_names(&mut job);
            job.restart_schedule_if_retimed(&old);
            if job.spec.task != old.spec.task && job.script_version().is_some() {
                job.add_script_version();
            }
            if let Some(earlier) = job.replace_task_of(&old) {
                self.backend.write(Write::EarlierTask(Box::new(earlier)));
            }
            changed.push(self.write_job(job));
        }
        self.tell_engine_of_jobs(changed);
    }

    /// Stands for other zone rules on the next server, by giving the stored job another zone without an edit.
    pub fn change_zone_rules(&mut self, job: JobId, zone: &str) {
        let mut job = self.store().job(job).clone();
        job.spec.schedule.as_mut().unwrap().zone = zone.parse().unwrap();
        self.write_job(job);
    }

    pub fn delete_job(&mut self, job: JobId) {
        let deleted = self.store().job(job).clone().into_deleted(self.now());
        let deleted = self.write_job(deleted);
        self.tell_engine_of_jobs(vec![deleted]);
    }

    pub fn hold(&mut self, scope: HoldScope, from: Time, until: Option<Time>) -> HoldId {
        let hold = self.new_hold(scope, from, until);
        self.write_hold(hold)
    }

    /// Holds the jobs that have a tag, from now on.
    pub fn hold_tag(&mut self, tag: &str) -> HoldId {
        let mut hold = self.new_hold(HoldScope::Everything, self.now(), None);
        hold.tag = Some(tag.to_owned());
        self.write_hold(hold)
    }

    pub fn release(&mut self, id: HoldId, catch_up: Option<CatchUp>) {
        let mut hold = self
            .store()
            .holds()
            .into_iter()
            .find(|hold| hold.id == id)
            .unwrap();
        hold.released = Some((self.now(), USER.to_owned()));
        hold.catch_up = catch_up;
        self.write_hold(hold);
    }

    /// Treats what is stored as a backup that has just been restored.
    pub fn mark_restored(&mut self) -> HoldId {
        let mut hold = self.new_hold(HoldScope::Everything, self.now(), None);
        hold.last_restored_run = Some(RunId(self.store().last_id()));
        self.write_hold(hold)
    }

    fn new_hold(&self, scope: HoldScope, from: Time, until: Option<Time>) -> HoldRecord {
        HoldRecord {
            id: HoldId(self.store().holds().len() as i32 + 1),
            scope,
            from,
            until,
            catch_up: None,
            tag: None,
            reason: "Maintenance".to_owned(),
            author: USER.to_owned(),
            released: None,
            last_restored_run: None,
        }
    }

    fn write_hold(&mut self, hold: HoldRecord) -> HoldId {
        let id = hold.id;
        self.backend.write(Write::Hold(Box::new(hold)));
        self.tell_engine(DefinitionChanges {
            holds: Some(self.store().holds()),
            ..DefinitionChanges::default()
        });
        id
    }

    fn create_jobs(&mut self, drafts: Vec<JobDraft>) -> Vec<JobId> {
        let mut created = Vec::new();
        for draft in drafts {
            let mut job = JobRecord::new(draft.validate().unwrap(), self.now());
            job.id = JobId(self.store().jobs().len() as i32 + 1);
            self.look_up_names(&mut job);
            if job.script_version().is_some() {
                job.add_script_version();
            }
            created.push(self.write_job(job));
        }
        let ids = created.iter().map(|job| job.id).collect();
        self.tell_engine_of_jobs(created);
        ids
    }

    /// Sets the job's group and parents from the names in its settings.
    fn look_up_names(&self, job: &mut JobRecord) {
        let job_at = |path: &str| {
            let is_there =
                |job: &&JobRecord| !job.deleted && name_key(&job.spec.path()) == name_key(path);
            self.store().jobs().find(is_there).unwrap().id
        };
        job.group = self.group_named(&job.spec.group).unwrap().id;
        let parents = job.spec.after.iter();
        job.parents = parents
            .map(|parent| (job_at(&parent.job), parent.on))
            .collect();
        let offsets = job.parents.iter().zip(&job.spec.after);
        job.offsets = offsets
            .filter_map(|((id, _), parent)| Some((*id, parent.offset?)))
            .collect();
    }

    fn group_named(&self, name: &str) -> Option<&GroupRecord> {
        let mut groups = self.store().groups();
        groups.find(|group| name_key(&group.name) == name_key(name))
    }

    /// Gives the job as it is read back.
    fn write_job(&mut self, job: JobRecord) -> JobRecord {
        let id = job.id;
        self.backend.write(Write::Job(Box::new(job)));
        self.store().job(id).clone()
    }

    fn tell_engine_of_jobs(&mut self, jobs: Vec<JobRecord>) {
        self.tell_engine(DefinitionChanges {
            jobs,
            ..DefinitionChanges::default()
        });
    }

    fn tell_engine(&mut self, mut changes: DefinitionChanges) {
        changes.ancestors = self.store().parents_of(changes.jobs.iter());
        if self.is_server_up() {
            self.engine().apply_definition_changes(changes);
            self.commit();
        }
    }
}

/// Requests about runs. Each returns once it is stored.
impl World {
    /// Triggers a run, and lets everything happen that takes no time.
    pub fn trigger(&mut self, job: JobId) -> RunId {
        let run = self.trigger_without_settling(job);
        self.settle();
        run
    }

    pub fn trigger_without_settling(&mut self, job: JobId) -> RunId {
        let run = self
            .engine()
            .trigger(job, Default::default(), None)
            .unwrap();
        self.commit();
        run
    }

    /// Triggers a run for the executors that `executor` names.
    pub fn trigger_on(&mut self, job: JobId, executor: &str) -> Result<RunId, OperationError> {
        let request = TriggerRequest {
            executor: Some(executor.to_owned()),
            ..Default::default()
        };
        let run = self.engine().trigger(job, request, None);
        self.settle();
        run
    }

    pub fn trigger_for(&mut self, job: JobId, at: Time) -> RunId {
        let chosen = ChosenTime {
            at,
            zone: Zone::UTC,
        };
        let run = self
            .engine()
            .trigger(job, Default::default(), Some(chosen))
            .unwrap();
        self.settle();
        run
    }

    pub fn mark_succeeded(&mut self, id: RunId) -> Result<(), Conflict> {
        self.commit();
        let run = self.store().run(id).unwrap();
        let job = self.store().job(run.job).clone();
        self.engine()
            .mark_succeeded(job, run, USER, "Done by hand")?;
        self.commit();
        Ok(())
    }

    pub fn backfill(&mut self, job: JobId, times: &[Time]) -> Vec<RunId> {
        let runs = self.engine().backfill(job, times).unwrap();
        self.commit();
        runs
    }

    pub fn rerun(&mut self, run: RunId) -> Run {
        self.request_rerun(run, false)
    }

    pub fn rerun_failed_shards(&mut self, run: RunId) -> Run {
        self.request_rerun(run, true)
    }

    /// Gives the run as it stands afterwards. A run that is stored as ended stays as it is.
    pub fn cancel_run(&mut self, id: RunId) -> Run {
        let run = self.store().run(id).unwrap();
        if !run.state().is_open() {
            return self.view(&run);
        }
        self.engine().cancel(run.job, id, USER);
        self.run(id)
    }

    /// Cancels all that is open in the chain to which the run belongs.
    pub fn cancel_chain(&mut self, run: RunId) {
        let chain = self.store().run(run).unwrap().chain();
        self.engine().cancel_chain(chain, USER, |_| true);
        self.commit();
    }

    fn request_rerun(&mut self, run: RunId, failed_only: bool) -> Run {
        let earlier = self.store().run(run).unwrap();
        let failed = earlier
            .latest_attempts()
            .filter(|attempt| attempt.state() != RunState::Succeeded);
        let request = Rerun {
            run,
            only_failed_items: failed_only && earlier.facts.fan_out.is_some(),
            only_shards: (failed_only && earlier.facts.fan_out.is_none())
                .then(|| failed.map(|attempt| attempt.shard).collect()),
            is_paced: false,
            is_original: false,
            original_task_version: earlier.facts.task_version,
            executors: Default::default(),
            given_params: None,
            job_task_version: self.store().job(earlier.job).task_versions.current,
        };
        let rerun = self.engine().rerun(&earlier, None, request).unwrap();
        self.run(rerun)
    }
}

/// What is stored, as users see it.
impl World {
    pub fn store(&self) -> &MemoryStore {
        &self.backend.store
    }

    /// Commits first, so that the run includes the changes that the engine has deferred.
    pub fn run(&mut self, id: RunId) -> Run {
        self.commit();
        self.view(&self.store().run(id).unwrap())
    }

    /// Commits, and gives the job's runs that have fallen due, oldest first.
    pub fn runs(&mut self, job: JobId) -> Vec<Run> {
        self.commit();
        let mut runs = self.stored_runs();
        runs.retain(|run| run.job == job && run.scheduled_at <= self.now());
        runs
    }

    /// Gives the runs of all jobs without a commit, oldest first. Runs that are written ahead are included.
    pub fn stored_runs(&self) -> Vec<Run> {
        self.store().runs().map(|run| self.view(&run)).collect()
    }

    /// The job's next scheduled time that has no run yet.
    pub fn next_at(&self, job: JobId) -> Option<Time> {
        self.store().cursor(job)?.next
    }

    /// The executors that the group `billing` lists, with those that are gone last.
    pub fn stored_executors(&self) -> Vec<Executor> {
        let store = self.store();
        let billing = store.groups().find(|group| group.id == BILLING).unwrap();
        let records: Vec<_> = store
            .executors()
            .into_iter()
            .filter_map(|(group, record)| (group == BILLING).then_some(record))
            .collect();
        let view = billing.view(&records, &Default::default(), self.now());
        view.executors
    }

    fn view(&self, run: &RunRecord) -> Run {
        let job = self.store().job(run.job);
        let mut groups = self.store().groups();
        let group = groups.find(|group| group.id == run.group).unwrap();
        let has_moved = job.group != run.group;
        run.view(group.name.clone(), job.spec.name.clone(), has_moved)
    }
}
