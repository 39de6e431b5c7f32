//! The engine's methods for the edits that operations have committed, on this server or another.
//!
//! Operations write jobs, and only the engine writes runs and cursors. If a server dies between the
//! two writes, the cursor's revision is behind the job's, and the partition's next holder applies
//! the revision instead.

use crate::stages::timers;
use onbeat_records::WorkOwner;
use std::collections::BTreeSet;
use std::sync::Arc;

use onbeat_model::{GroupId, JobId};
use onbeat_records::{DefinitionChanges, HoldRecord, Holds, JobRecord, Outline, RunRecord};

use rustc_hash::FxHashSet;

use super::Engine;
use crate::alarms::job_alarms;
use crate::executors::groups;
use crate::stages::{completer, joins, planner, withdrawal};
use crate::state::{EngineState, JobState, MAX_LEAD};
use crate::step::JobStep;
use crate::{permits, runs, tasks};

impl Engine {
    pub fn apply_definition_changes(&mut self, changes: DefinitionChanges) {
        let DefinitionChanges {
            groups,
            secrets,
            calendars,
            jobs,
            ancestors,
            holds,
        } = changes;
        if let Some(holds) = holds {
            self.replace_holds(holds);
        }
        // The times up to now are planned first, while the old calendars are still in place.
        for job in &jobs {
            self.plan_until_edit(job);
            self.replace_outline(job.id, job.outline());
        }
        let edited_parents = jobs
            .iter()
            .filter(|job| self.state.family_tree.children.contains_key(&job.id));
        let edited_parents: Vec<_> = edited_parents
            .map(|job| (job.id, job.as_ancestor()))
            .collect();
        for (id, ancestor) in ancestors.into_iter().chain(edited_parents) {
            let joins = self.state.family_tree.update(id, ancestor);
            self.state.ready_jobs.extend(joins);
        }
        for (key, calendar) in calendars {
            self.state.family_tree.forget_pairings();
            match calendar {
                Some(calendar) => self.state.calendars.insert(key, Arc::new(calendar)),
                None => self.state.calendars.remove(&key),
            };
        }
        self.recall_runs_in(&groups.iter().map(|(id, _)| *id).collect());
        for (id, group) in groups {
            match group {
                Some(group) => groups::define(&mut self.state, group),
                None => groups::delete(&mut self.state, id),
            }
            permits::cap_changed(id, &mut self.jobs, &mut self.state);
        }
        groups::add_secrets(&mut self.state, secrets);
        for job in jobs {
            let id = job.id;
            if self.state.partitions.holds(id) {
                self.install_job(job.for_engine());
                self.resume_if_released(id);
                self.apply_revision(id);
            }
        }
    }

    /// An order says what its group allows, and was sent within the group's cap.
    fn recall_runs_in(&mut self, groups: &FxHashSet<GroupId>) {
        if groups.is_empty() {
            return;
        }
        let busy_jobs = BTreeSet::from_iter(self.state.open_attempts.values().copied());
        for id in busy_jobs {
            let runs = self
                .jobs
                .get_mut(&id)
                .into_iter()
                .flat_map(|job| &mut job.runs);
            for run in runs.filter(|run| groups.contains(&run.group)) {
                withdrawal::recall(run, &mut self.state);
            }
        }
    }

    /// Other jobs find out about a hold when their next time draws near.
    fn replace_holds(&mut self, records: Vec<HoldRecord>) {
        let state = &mut self.state;
        state.holds = Holds::new(records);
        let horizon = state.now + MAX_LEAD;
        for (id, job) in self.jobs.iter_mut().filter(|(_, job)| !job.is_set_aside()) {
            timers::withdraw_early_runs(job, state, |_| true);
            let is_held = |slot| state.holds.covers(&job.record, slot);
            if job.runs.iter().filter_map(RunRecord::slot).any(is_held) {
                planner::withdraw_future_runs(job, state);
            }
            for run in &mut job.runs {
                if state
                    .holds
                    .covers(&job.record, run.facts.due_at.max(state.now))
                {
                    withdrawal::recall(run, state);
                }
            }
            let has_timers = state.work.windows.contains_key(&WorkOwner::Timers(*id));
            if has_timers
                || !job.runs.is_empty()
                || job.cursor.next.is_some_and(|next| next <= horizon)
            {
                state.ready_jobs.insert(*id);
            }
        }
    }

    /// Records a job's times up to now under the definition that `edited` replaces. The times that
    /// throttling holds back stay in the cursor if the schedule continues.
    fn plan_until_edit(&mut self, edited: &JobRecord) {
        let Some(job) = self.jobs.get_mut(&edited.id) else {
            return;
        };
        if job.is_set_aside() {
            return;
        }
        let now = self.state.now;
        let mut step = JobStep::new(&mut self.state, edited.id);
        if edited.goes_on_from(job.record.spec.schedule.as_ref(), job.record.since) {
            planner::plan_until(job, &mut step, now);
        } else {
            planner::close_schedule(job, &mut step, now);
        }
        completer::close_ended_runs(job, &mut step);
        self.state.active_job = None;
    }

    fn replace_outline(&mut self, id: JobId, outline: Option<Outline>) {
        if let Some(old) = self.outlines.remove(&id) {
            unindex_outline(&mut self.state, id, &old);
        }
        if let Some(new) = outline {
            index_outline(&mut self.state, id, &new);
            self.outlines.insert(id, new);
        }
    }

    /// Adds a job, or replaces its definition. A job whose parents or join have changed forgets
    /// the ends of its parents, and one that has moved forgets its failures.
    pub(super) fn install_job(&mut self, record: Box<JobRecord>) {
        if let Some(job) = self.jobs.get_mut(&record.id) {
            if !job.record.has_join_of(&record) {
                // The periods that have run are remembered, so that none runs again.
                let keeps_periods = record.is_join_of_all();
                joins::forget_arrivals(job, &mut self.state, |old| {
                    !keeps_periods || old.started_run().is_none()
                });
            }
            if job.record.group != record.group {
                job.consecutive_failures = 0;
                self.state.write_now().save_streak(record.id, None);
            }
            let replaced = std::mem::replace(&mut job.record, record);
            tasks::keep_replaced(job, *replaced);
        } else {
            self.jobs.insert(record.id, JobState::new(record));
        }
        self.state.job_count = self.jobs.len();
    }

    /// Brings a job's cursor, alarms and runs up to its installed revision, and advances the job.
    pub(super) fn apply_revision(&mut self, id: JobId) {
        self.update_job(id, |job, step| {
            timers::withdraw_early_runs(job, step.engine, |_| true);
            for run in &mut job.runs {
                withdrawal::recall(run, step.engine);
            }
            planner::replay_earlier_schedules(job, step);
            job_alarms::job_changed(job, step.engine);
            planner::recompute_cursor(job, step.engine);
            for run in &mut job.runs {
                runs::cancel_if_job_is_deleted(&job.record, run, step);
            }
        });
    }
}

/// Adds a job to its group's count of started jobs, and to the children of its parents.
pub(super) fn index_outline(engine: &mut EngineState, id: JobId, outline: &Outline) {
    engine.group_alarms.add_job(outline, engine.now);
    for parent in &outline.parents {
        engine.family_tree.link(*parent, id);
    }
    for key in &outline.named_results {
        *engine.named_results.entry(key.clone()).or_default() += 1;
    }
}

fn unindex_outline(engine: &mut EngineState, id: JobId, outline: &Outline) {
    engine.group_alarms.remove_job(outline, engine.now);
    for key in &outline.named_results {
        match engine.named_results.get_mut(key) {
            Some(uses @ 2..) => *uses -= 1,
            _ => _ = engine.named_results.remove(key),
        }
    }
    for parent in &outline.parents {
        engine.family_tree.unlink(*parent, id);
    }
}
