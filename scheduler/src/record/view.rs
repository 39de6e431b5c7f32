//! Records as users see them: without secrets, and without the engine's bookkeeping.

use chrono::TimeDelta;
use onbeat_model::{Attempt, Executor, ExecutorState, Group, Job, LastRun, Run, RunState, Time};

use super::{AttemptRecord, ExecutorRecord, GroupRecord, JobRecord, RunRecord};

const LATE: TimeDelta = TimeDelta::seconds(5);

impl RunRecord {
    pub fn view(&self, group: String, job_name: String) -> Run {
        let state = self.state();
        let started_at = self.attempts.iter().filter_map(|attempt| attempt.started_at).min();
        let never_tried = started_at.is_none() && !state.is_open() && !state.is_failure();
        let attempts = self.attempts.iter().filter(|_| !never_tried);
        Run {
            id: self.id,
            job: self.job,
            job_name,
            group,
            trigger: self.facts.trigger,
            state,
            stopping: self.has(|attempt| attempt.stop.is_some()),
            scheduled_at: self.scheduled_at,
            zone: self.facts.zone,
            started_at,
            ended_at: self.ended_at(),
            late: started_at.is_some_and(|started_at| started_at - self.facts.due_at > LATE),
            count: self.count(),
            params: self.facts.params.clone(),
            message: self.message(),
            reason: self.verdict().and_then(|attempt| attempt.reason.clone()),
            chain: self.chain(),
            parents: self.facts.lineage.as_ref().map(|lineage| lineage.parents.clone()).unwrap_or_default(),
            rerun_of: self.facts.rerun_of,
            attempts: attempts.map(|attempt| self.view_attempt(attempt)).collect(),
        }
    }

    fn view_attempt(&self, attempt: &AttemptRecord) -> Attempt {
        Attempt {
            id: attempt.id,
            shard: attempt.shard,
            shard_total: self.facts.shards.total(),
            number: attempt.number,
            state: attempt.state(),
            executor: attempt.executor.clone(),
            choice: attempt.choice,
            params: self.params_of(attempt),
            due_at: attempt.due_at,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            progress: attempt.progress,
            script_version: attempt.script_version,
            message: attempt.message.clone(),
            reason: attempt.reason.clone(),
        }
    }

    pub fn as_last_run(&self) -> Option<LastRun> {
        let state: RunState = self.state();
        self.ended_at().map(|ended_at| LastRun { id: self.id, state, ended_at })
    }
}

impl JobRecord {
    pub fn view(self, next_at: Option<Time>, last_run: Option<LastRun>) -> Job {
        Job {
            id: self.id,
            script_version: self.script_version(),
            spec: self.spec,
            next_at,
            last_run,
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }
}

impl GroupRecord {
    pub fn view(&self, executors: &[ExecutorRecord]) -> Group {
        let mut executors: Vec<_> = executors
            .iter()
            .map(|record| Executor {
                address: record.target.address.clone(),
                state: record.state,
                last_seen: record.last_seen,
                offer: record.target.offer.clone(),
            })
            .collect();
        executors.sort_by_key(|executor| (executor.state == ExecutorState::Gone, executor.address.clone()));
        Group {
            id: self.id,
            name: self.name.clone(),
            title: self.title.clone(),
            addresses: self.listed.iter().map(|listing| listing.address.clone()).collect(),
            scripts: self.scripts,
            tokenless: self.tokenless,
            max_concurrent: self.max_concurrent,
            built_in: self.is_built_in(),
            executors,
        }
    }
}
