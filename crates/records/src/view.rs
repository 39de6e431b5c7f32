//! Records as users see them: without secrets, and without the engine's bookkeeping.

use onbeat_model::Step;
use std::collections::BTreeSet;
use std::collections::HashMap;
use std::sync::Arc;

use chrono::TimeDelta;
use onbeat_model::{
    Address, Attempt, AttemptParams, Executor, ExecutorState, Group, Job, LastRun, Run, Time,
};

use crate::attempt::AttemptRecord;
use crate::group::{ExecutorRecord, GroupRecord};
use crate::job::JobRecord;
use crate::run::{RunMemory, RunRecord};

/// A run that starts more than this long after it was due is shown as late.
const LATE_AFTER: TimeDelta = TimeDelta::seconds(5);

impl RunRecord {
    /// The names are those that the run's group knows.
    pub fn view(&self, group: String, job_name: String, job_moved: bool) -> Run {
        let state = self.state();
        let started_at = self.started_at();
        let never_tried = started_at.is_none() && !state.is_open() && !state.is_failure();
        // A fan-out's closing attempt is the engine's own, unless it has become one of `then`.
        let is_shown = |attempt: &&AttemptRecord| {
            !never_tried && (!attempt.is_then || self.step() == Step::Then)
        };
        let attempts = self.attempts.iter().filter(is_shown);
        let shared = Arc::new(self.without_attempts());
        let view_attempt = |attempt| self.view_attempt(attempt, deferred_params(&shared, attempt));
        Run {
            id: self.id,
            job: self.job,
            job_name,
            group,
            job_moved,
            job_deleted: false,
            trigger: self.facts.trigger,
            state,
            stopping: self.has(|attempt| attempt.stop.is_some()),
            awaited_until: self.awaited_until(),
            scheduled_at: self.scheduled_at,
            zone: self.facts.zone,
            started_at,
            ended_at: self.ended_at(),
            late: started_at.is_some_and(|started_at| started_at - self.facts.due_at > LATE_AFTER),
            count: self.count(),
            params: self.facts.params.clone(),
            message: self.message(),
            diagnosis: self.diagnosis(),
            reason: self.reason().cloned(),
            failed_shards: self.failed_shards(),
            chain: self.chain(),
            parents: self
                .facts
                .lineage
                .as_ref()
                .map(|lineage| lineage.parents.clone())
                .unwrap_or_default(),
            rerun_of: self.facts.rerun_of,
            backfill: self.facts.backfill,
            timer: self.facts.timer.as_ref().map(|timer| timer.key.to_string()),
            fan_out: self.view_fan_out(),
            found: None,
            executors: self.facts.executors.to_vec(),
            trace_id: self.span().trace_id_text(),
            attempts: attempts.map(view_attempt).collect(),
        }
    }

    fn without_attempts(&self) -> Self {
        Self {
            idempotency_key: None,
            facts: self.facts.clone(),
            attempts: Vec::new(),
            memory: RunMemory::default(),
            ..*self
        }
    }

    fn params_of(&self, attempt: &AttemptRecord) -> String {
        let mut expansion = self.expansion(attempt);
        let params = expansion.params(&self.facts.params);
        // No handler gets parameters that have a gap, so none are shown as if one did.
        if expansion.finish().is_err() && attempt.started_at.is_none() {
            return self.facts.params.clone();
        }
        params
    }

    pub(crate) fn view_attempt(&self, attempt: &AttemptRecord, params: AttemptParams) -> Attempt {
        Attempt {
            id: attempt.id,
            shard: attempt.shard,
            shard_total: self.facts.shards.total(),
            then: attempt.is_then,
            number: attempt.number,
            state: attempt.state(),
            executor: attempt.executor.clone(),
            choice: attempt.choice,
            params,
            due_at: attempt.due_at,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            progress: attempt.progress,
            script_version: attempt.script_version,
            traceparent: self.span_of(attempt).to_string(),
            message: attempt.message.clone(),
            diagnosis: attempt.diagnosis.clone(),
            reason: attempt.reason.clone(),
        }
    }
}

fn deferred_params(run: &Arc<RunRecord>, attempt: &AttemptRecord) -> AttemptParams {
    let run = run.clone();
    let mut attempt = attempt.clone();
    attempt.message = String::new();
    attempt.diagnosis = None;
    AttemptParams::deferred(move || run.params_of(&attempt))
}

impl JobRecord {
    pub fn view(self, next_at: Option<Time>, recent_runs: Vec<LastRun>) -> Job {
        Job {
            id: self.id,
            script_version: self.script_version(),
            spec: self.spec,
            next_at,
            revision: self.revision,
            last_run: recent_runs.first().copied(),
            recent_runs,
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }
}

impl GroupRecord {
    /// `running` holds the number of attempts under way on each executor.
    pub fn view(
        &self,
        executors: &[ExecutorRecord],
        running: &HashMap<Address, u32>,
        now: Time,
    ) -> Group {
        // Labels outlast their executor, and can be set before it has registered.
        let known = BTreeSet::from_iter(executors.iter().map(|record| record.target.address.key()));
        let absent = self
            .executor_labels
            .keys()
            .filter(|key| !known.contains(*key));
        let absent =
            Vec::from_iter(absent.map(|key| ExecutorRecord::gone(Address::from_stored(key))));
        let mut executors: Vec<_> = executors
            .iter()
            .chain(&absent)
            .map(|record| Executor {
                labels: self.labels_of(&record.target).0.clone(),
                reserved: self.labels_of(&record.target).1,
                address: record.target.address.clone(),
                state: record.shown_state(),
                drained: record.drained,
                drained_until: record.drain_end(),
                running: running.get(&record.target.address).copied().unwrap_or(0),
                last_seen: record.last_seen,
                offer: record.target.offer.clone(),
            })
            .collect();
        executors.sort_by_key(|executor| {
            (
                executor.state == ExecutorState::Gone,
                executor.address.clone(),
            )
        });
        Group {
            id: self.id,
            name: self.name.clone(),
            title: self.title.clone(),
            addresses: self
                .listed
                .iter()
                .map(|listing| listing.address.clone())
                .collect(),
            scripts: self.scripts,
            tokenless: self.tokenless,
            max_concurrent: self.max_concurrent,
            copy_logs: self.copy_logs,
            old_token_until: self
                .old_token
                .as_ref()
                .map(|old| old.until)
                .filter(|until| *until > now),
            built_in: self.is_built_in(),
            executors,
            revision: self.revision,
        }
    }
}
