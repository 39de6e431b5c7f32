//! The engine's methods for setting, moving and cancelling timers. They take turns with firing, so one of them wins.

use std::collections::HashMap;
use std::sync::Arc;

use onbeat_model::{
    Conflict, GroupId, IfExists, JobId, OperationError, Subject, Time, Timer, TimerSpec, TimerState,
};
use onbeat_records::{TimerFacts, TimerRequest, WorkOwner, WorkRecord};

use super::Engine;
use crate::stages::timers;
use crate::state::{EngineState, JobState};

/// The stored timers of a request's keys, as they were read under a [`ReadMark`](crate::ReadMark).
pub type StoredTimers = HashMap<Arc<str>, Arc<WorkRecord>>;

impl Engine {
    /// Carries a request out, all or nothing, and gives its timers as they are then. `group` is the one in which the
    /// caller's rights were checked.
    pub fn change_timers(
        &mut self,
        id: JobId,
        group: GroupId,
        request: TimerRequest,
        stored: &StoredTimers,
    ) -> Result<Vec<Timer>, OperationError> {
        self.add_runs(id, |job, engine| {
            if job.record.group != group {
                return Err(OperationError::NotFound(Subject::Job));
            }
            let mut timers = JobTimers {
                job,
                engine,
                stored,
            };
            let changed = match request {
                TimerRequest::Set {
                    timers: specs,
                    may_give_commands,
                } => timers.set_all(specs, may_give_commands)?,
                TimerRequest::Move { key, at } => vec![timers.move_to(&key, at)?],
                TimerRequest::Cancel { key } => vec![timers.cancel(&key)?],
            };
            Ok(changed
                .iter()
                .filter_map(|timer| timer.view_timer(engine.now))
                .collect())
        })
    }

    /// Takes the number of each group's pending timers, on all servers.
    pub fn set_pending_timers(&mut self, by_group: &HashMap<GroupId, u64>) {
        for (id, group) in &mut self.state.fleet.groups {
            group.pending_timers = by_group.get(id).copied().unwrap_or(0);
        }
    }
}

struct JobTimers<'a> {
    job: &'a mut JobState,
    engine: &'a mut EngineState,
    stored: &'a StoredTimers,
}

impl JobTimers<'_> {
    fn find(&self, key: &str) -> Option<(Arc<WorkRecord>, TimerFacts)> {
        let recent = self
            .engine
            .work
            .recent(WorkOwner::Timers(self.job.record.id), key);
        let timer = recent.or_else(|| self.stored.get(key))?;
        Some((timer.clone(), timer.timer()?))
    }

    /// Like [`Self::find`], after withdrawing the timer's run if that was written ahead, and after noting its expiry.
    fn find_for_change(&mut self, key: &str) -> Option<(Arc<WorkRecord>, TimerFacts)> {
        let now = self.engine.now;
        let (timer, facts) = self.find(key)?;
        match facts.state {
            TimerState::Fired if facts.at > now => {
                timers::withdraw_early_runs(self.job, self.engine, |run| Some(run.id) == facts.run);
            }
            TimerState::Pending if facts.has_expired(now) => {
                self.change(
                    &timer,
                    TimerFacts {
                        state: TimerState::Expired,
                        ..facts
                    },
                );
            }
            _ => return Some((timer, facts)),
        }
        self.find(key)
    }

    fn change(&mut self, timer: &WorkRecord, facts: TimerFacts) -> Arc<WorkRecord> {
        timers::change(self.engine, self.job.record.id, timer, facts)
    }

    fn set_all(
        &mut self,
        specs: Vec<TimerSpec>,
        may_give_commands: bool,
    ) -> Result<Vec<Arc<WorkRecord>>, OperationError> {
        let job = &self.job.record;
        let has_own_params = |spec: &TimerSpec| {
            spec.params
                .as_ref()
                .is_some_and(|params| *params != job.spec.params)
        };
        if job.spec.task.is_command() && !may_give_commands && specs.iter().any(has_own_params) {
            return Err(OperationError::Forbidden);
        }
        let adds_one = |spec: &&TimerSpec| {
            self.find(&spec.key)
                .is_none_or(|(old, facts)| !old.is_pending() && !stays(&old, facts, spec))
        };
        let added = specs.iter().filter(adds_one).count() as u64;
        let max = self.engine.limits.pending_timers_per_group;
        if let Some(group) = self.engine.fleet.group_mut(job.group).filter(|_| added > 0) {
            if group.pending_timers + added > max {
                return Err(Conflict::TooManyTimers { max }.into());
            }
            group.pending_timers += added;
        }
        Ok(specs.into_iter().map(|spec| self.set(spec)).collect())
    }

    fn set(&mut self, spec: TimerSpec) -> Arc<WorkRecord> {
        if let Some((old, facts)) = self.find(&spec.key)
            && stays(&old, facts, &spec)
        {
            return old;
        }
        let old = self.find_for_change(&spec.key);
        let TimerSpec {
            key,
            at,
            params,
            if_exists: _,
            expires,
        } = spec;
        let job = &self.job.record;
        let now = self.engine.now;
        let facts = TimerFacts {
            state: TimerState::Pending,
            at,
            expires,
            set_at: now,
            is_command: job.spec.task.is_command(),
            run: old.as_ref().and_then(|(_, facts)| facts.run),
        };
        let new = Arc::new(WorkRecord::of_timer(job.id, key.into(), params, facts, now));
        timers::save(
            self.engine,
            job.id,
            old.as_ref().map(|(old, _)| &**old),
            new.clone(),
        );
        new
    }

    /// The expiry moves with the timer.
    fn move_to(&mut self, key: &str, at: Time) -> Result<Arc<WorkRecord>, OperationError> {
        let (timer, facts) = self
            .find_for_change(key)
            .ok_or(OperationError::NotFound(Subject::Timer))?;
        match (facts.state, facts.run) {
            // This repeats a move whose answer was lost.
            (TimerState::Fired, _) if facts.at == at => Ok(timer),
            (TimerState::Fired, Some(run)) => Err(Conflict::TimerFired { run }.into()),
            (TimerState::Pending, _) => {
                let expires = facts.expires.map(|expires| expires + (at - facts.at));
                Ok(self.change(
                    &timer,
                    TimerFacts {
                        at,
                        expires,
                        set_at: self.engine.now,
                        ..facts
                    },
                ))
            }
            _ => Err(Conflict::TimerEnded.into()),
        }
    }

    fn cancel(&mut self, key: &str) -> Result<Arc<WorkRecord>, OperationError> {
        let (timer, facts) = self
            .find_for_change(key)
            .ok_or(OperationError::NotFound(Subject::Timer))?;
        match (facts.state, facts.run) {
            (TimerState::Fired, Some(run)) => Err(Conflict::TimerFired { run }.into()),
            (TimerState::Pending, _) => Ok(self.change(
                &timer,
                TimerFacts {
                    state: TimerState::Cancelled,
                    ..facts
                },
            )),
            _ => Ok(timer),
        }
    }
}

/// Whether setting `spec` leaves the key's timer as it is. A repeat may still give a pending timer another expiry.
fn stays(old: &WorkRecord, facts: TimerFacts, spec: &TimerSpec) -> bool {
    let is_repeat = facts.at == spec.at && old.params == spec.params;
    spec.if_exists == IfExists::Keep
        || (is_repeat && (facts.expires == spec.expires || !old.is_pending()))
}
