//! The engine's methods for users' requests: to run a job, to cancel or repair runs, and to dismiss an alarm.

use crate::state::Requirement;
use onbeat_model::TraceParent;
use std::sync::Arc;

use onbeat_model::{
    AlarmId, ChosenTime, Conflict, GroupId, InputError, JobId, JobSpec, OperationError, Reason,
    Route, RunId, RunState, Subject, Time, Trigger, TriggerRequest,
};
use onbeat_records::{
    AuditEntry, Dating, EarlierTask, JobRecord, Phase, Rerun, RunRecord, Shards, TaskSource,
};

use super::Engine;
use crate::alarms::job_alarms;
use crate::runs;
use crate::stages::{children, joins, withdrawal};
use crate::state::{EngineState, JobState, MAX_OPEN_RUNS};

impl Engine {
    /// Records who made a request, in the batch that carries the request out.
    pub fn audit(&mut self, entry: AuditEntry) {
        self.state.write_now().audit(entry);
    }

    /// Runs a job now. If an open run has the request's idempotency key, that run is returned.
    pub fn trigger(
        &mut self,
        id: JobId,
        request: TriggerRequest,
        chosen_time: Option<ChosenTime>,
    ) -> Result<RunId, OperationError> {
        self.add_runs(id, |job, engine| {
            let key = request.idempotency_key;
            if key.is_some()
                && let Some(earlier) = job.runs.iter().find(|run| run.idempotency_key == key)
            {
                return Ok(earlier.id);
            }
            let named = request
                .executor
                .as_deref()
                .zip(engine.fleet.group(job.record.group));
            let named = named.map(|(text, group)| group.find_named(text, &job.record.spec.labels));
            let named = named.transpose().map_err(|error| error.at("executor"))?;
            let now = engine.now;
            let scheduled_at = chosen_time.map_or(now, |chosen| chosen.at);
            let mut run = runs::new_run(&job.record, engine, Trigger::Manual, scheduled_at, now);
            if let Some(chosen) = chosen_time {
                run.facts.dating = Dating::Dated;
                run.facts.zone = chosen.zone;
                joins::close_period_by_hand(job, engine, run.id, chosen.at);
            }
            run.idempotency_key = key;
            run.facts.executors = named.unwrap_or_default();
            run.facts.trace = request
                .traceparent
                .as_deref()
                .and_then(TraceParent::parse)
                .map(Box::new);
            if let Some(params) = request.params {
                run.facts.params = params;
                run.facts.has_given_params = true;
            }
            Ok(push_run(job, run))
        })
    }

    /// Whether these parameters would be a command line, other than the job's own.
    pub fn is_new_command(&self, id: JobId, params: &str) -> bool {
        let job = self.jobs.get(&id);
        job.is_some_and(|job| job.record.spec.task.is_command() && job.record.spec.params != params)
    }

    /// Runs a job for each of `times`, one run at a time.
    pub fn backfill(&mut self, id: JobId, times: &[Time]) -> Result<Vec<RunId>, OperationError> {
        self.add_runs(id, |job, engine| {
            if job.ordinary_runs() + times.len() > MAX_OPEN_RUNS {
                let max = MAX_OPEN_RUNS.saturating_sub(job.ordinary_runs());
                return Err(InputError::TooMany { max }.at("to").into());
            }
            let now = engine.now;
            let mut ids = Vec::with_capacity(times.len());
            for time in times {
                let mut run = runs::new_run(&job.record, engine, Trigger::Backfill, *time, now);
                run.facts.paced = true;
                run.facts.backfill = ids.first().copied().or(Some(run.id));
                children::announce_repeat(&job.record, &run, engine);
                ids.push(push_run(job, run));
            }
            Ok(ids)
        })
    }

    /// Runs an ended run's scheduled time again. A child stays in its chain. `earlier_task` is the
    /// run's task, if an edit has replaced it and it is on record.
    pub fn rerun(
        &mut self,
        earlier: &RunRecord,
        earlier_task: Option<&EarlierTask>,
        rerun: Rerun,
    ) -> Result<RunId, OperationError> {
        self.add_runs(earlier.job, |job, engine| {
            let record = &job.record;
            let version = record.task_versions.current;
            if version != rerun.job_task_version {
                return Err(Conflict::Edited.into());
            }
            let mut original = None;
            if rerun.is_original && rerun.original_task_version != version {
                let restored = earlier_task.and_then(|task| record.with_task(task));
                original = Some(Arc::new(restored.ok_or(Conflict::OriginalUnknown)?));
            }
            let made_with = original.as_deref().unwrap_or(record);

            let params = rerun
                .given_params
                .as_ref()
                .unwrap_or(&made_with.spec.params);
            let is_same_rerun = |open: &RunRecord| {
                open.facts.rerun_of == Some(earlier.id)
                    && open.facts.task_version == made_with.task_versions.current
                    && open.facts.params == *params
                    && !open.facts.halted
            };
            if let Some(open) = job.runs.iter().find(|open| is_same_rerun(open)) {
                return Err(Conflict::Repeated { run: open.id }.into());
            }
            let now = engine.now;
            let scheduled_at = earlier.scheduled_at;
            let mut run = runs::new_run(made_with, engine, Trigger::Rerun, scheduled_at, now);
            run.facts.is_original = rerun.is_original;
            run.facts.has_given_params = rerun.given_params.is_some();
            if let Some(params) = rerun.given_params {
                run.facts.has_literal_params =
                    earlier.facts.has_literal_params && params == earlier.facts.params;
                run.facts.params = params;
            }
            if rerun.is_original || record.spec.schedule.is_none() {
                run.facts.zone = earlier.facts.zone;
            }
            run.facts.executors = rerun.executors;
            run.facts.lineage = earlier.facts.lineage.clone();
            run.rename_results(made_with);
            run.facts.rerun_of = Some(earlier.id);
            run.facts.paced = rerun.is_paced;
            if earlier.facts.dating == Dating::Undated {
                run.facts.dating = Dating::Undated;
            }
            let is_routed_anew = match earlier.facts.shards {
                Shards::Undecided => true,
                Shards::Single => made_with.spec.route != Route::Broadcast,
                Shards::Fixed(_) | Shards::OnePerExecutor(_) | Shards::Rerun(_) => false,
            };
            if let Some(shards) = rerun.only_shards.filter(|_| !is_routed_anew) {
                copy_shards(earlier, &shards, &made_with.spec, &mut run, engine);
            }
            if let Some(fan_out) = earlier
                .facts
                .fan_out
                .as_ref()
                .filter(|_| rerun.only_failed_items)
            {
                run.facts.fan_out = Some(Box::new(fan_out.for_rerun_of(earlier.id)));
                run.attempts[0].is_then = true;
            }
            run.memory.task = original.map_or(TaskSource::Job, TaskSource::Earlier);
            children::announce_repeat(record, &run, engine);
            Ok(push_run(job, run))
        })
    }

    pub fn is_open(&self, run: RunId) -> bool {
        self.state.is_open(run)
    }

    pub fn cancel(&mut self, job: JobId, run: RunId, by: &str) {
        self.cancel_runs(job, by, |other| other.shown_id() == run);
    }

    /// Cancels a chain's open runs, and keeps its ended runs from starting any more children. Only
    /// the groups that `may_cancel` accepts are affected.
    pub fn cancel_chain(&mut self, chain: RunId, by: &str, may_cancel: impl Fn(GroupId) -> bool) {
        let mut jobs_in_chain = Vec::new();
        for (id, job) in &mut self.jobs {
            if may_cancel(job.record.group) {
                joins::forget_arrivals(job, &mut self.state, |arrival| {
                    arrival.chain == chain && arrival.started_run().is_none()
                });
            }
            if job.runs.iter().any(|run| run.chain() == chain) {
                jobs_in_chain.push(*id);
            }
        }
        for id in jobs_in_chain {
            self.cancel_runs(id, by, |run| run.chain() == chain && may_cancel(run.group));
        }
    }

    /// Cancels the open runs of a backfill and of its children, in the groups that `may_cancel` accepts.
    pub fn cancel_backfill(
        &mut self,
        backfill: RunId,
        by: &str,
        may_cancel: impl Fn(GroupId) -> bool,
    ) {
        let is_selected =
            |run: &RunRecord| run.facts.backfill == Some(backfill) && may_cancel(run.group);
        let jobs = self
            .jobs
            .iter()
            .filter(|(_, job)| job.runs.iter().any(is_selected));
        for id in Vec::from_iter(jobs.map(|(id, _)| *id)) {
            self.cancel_runs(id, by, is_selected);
        }
    }

    /// Makes an ended run a success, which starts its children. `record` is its job.
    pub fn mark_succeeded(
        &mut self,
        record: JobRecord,
        run: RunRecord,
        by: &str,
        note: &str,
    ) -> Result<(), Conflict> {
        match run.state() {
            RunState::Queued | RunState::Running => return Err(Conflict::RunOpen),
            RunState::Succeeded => return Err(Conflict::AlreadySucceeded),
            _ if run.count() > 1 => return Err(Conflict::SeveralTimes),
            _ if self.is_set_aside(record.id) => return Err(Conflict::JobSetAside),
            _ => {}
        }
        self.reopen(record, run, |_, run, step| {
            run.facts.halted = false;
            for attempt in run.attempts.iter_mut().filter(|attempt| !attempt.retried) {
                let was = attempt.state();
                if was != RunState::Succeeded {
                    attempt.phase = Phase::Ended(RunState::Succeeded);
                    attempt.reason = Some(Reason::MarkedSucceeded {
                        by: by.to_owned(),
                        note: note.to_owned(),
                        was,
                    });
                    step.save(attempt);
                }
            }
        });
        Ok(())
    }

    /// Ends a job's alarm, if that is open and can be dismissed. A job that was set aside is tried again.
    pub fn dismiss_alarm(&mut self, job: JobId, id: AlarmId) {
        if let Some(state) = self.jobs.get_mut(&job) {
            job_alarms::dismiss(state, &mut self.state, id);
        }
        if self.resume_if_released(job) {
            self.apply_revision(job);
        }
    }

    fn cancel_runs(&mut self, id: JobId, by: &str, is_selected: impl Fn(&RunRecord) -> bool) {
        self.update_job(id, |job, step| {
            for run in job.runs.iter_mut().filter(|run| is_selected(run)) {
                withdrawal::recall(run, step.engine);
                let reason = Reason::Cancelled { by: by.to_owned() };
                runs::stop_run(&job.record, run, step, RunState::Cancelled, reason);
            }
        });
    }

    /// Lets `add` add runs to a job that is held and not deleted, and then advances the job.
    pub(super) fn add_runs<T>(
        &mut self,
        id: JobId,
        add: impl FnOnce(&mut JobState, &mut EngineState) -> Result<T, OperationError>,
    ) -> Result<T, OperationError> {
        let not_found = Err(OperationError::NotFound(Subject::Job));
        if self.jobs.get(&id).is_some_and(|job| job.record.deleted) {
            return not_found;
        }
        if self.is_set_aside(id) {
            return Err(Conflict::JobSetAside.into());
        }
        self.update_job(id, |job, step| add(job, step.engine))
            .unwrap_or(not_found)
    }
}

fn push_run(job: &mut JobState, run: RunRecord) -> RunId {
    let id = run.id;
    job.runs.push(run);
    id
}

/// Gives a new run one attempt for each of these `shards` of `earlier`, meant for the same
/// executor if that can do the job's task.
fn copy_shards(
    earlier: &RunRecord,
    shards: &[u32],
    job: &JobSpec,
    run: &mut RunRecord,
    engine: &mut EngineState,
) {
    let candidates = engine.fleet.candidates(run.group, Requirement::of_job(job));
    run.facts.shards = Shards::Rerun(earlier.facts.shards.total());
    let failed_attempts = earlier
        .latest_attempts()
        .filter(|attempt| shards.contains(&attempt.shard));
    for (index, failed) in failed_attempts.enumerate() {
        if index > 0 {
            let attempt = runs::new_attempt(run.job, engine, failed.shard, 1, engine.now);
            run.attempts.push(attempt);
        }
        let attempt = &mut run.attempts[index];
        attempt.shard = failed.shard;
        attempt.shard_params = job.shard_params.get(&failed.shard).cloned();
        if let Some(executor) = &failed.executor
            && candidates.contains(executor)
        {
            attempt.executor = Some(executor.clone());
            attempt.choice = failed.choice;
        }
    }
}
