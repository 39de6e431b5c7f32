//! Does for tests what the runtime's commands do with timers and items.

use onbeat_engine::{ReadMark, StoredTimers};
use onbeat_model::{
    AttemptId, Conflict, IfExists, Item, JobId, OperationError, RunId, Time, Timer, TimerSpec,
};
use onbeat_protocol::link;
use onbeat_records::{TimerRequest, WorkOwner};

use super::World;

/// A request whose keys have been read, and which has not reached the engine.
pub struct TimerRead {
    pub job: JobId,
    pub request: TimerRequest,
    stored: StoredTimers,
    _mark: ReadMark,
}

impl World {
    pub fn read_timers(&mut self, job: JobId, request: TimerRequest) -> TimerRead {
        let mark = self.engine().read_mark();
        let stored = request
            .keys()
            .into_iter()
            .filter_map(|key| self.store().work.get(WorkOwner::Timers(job), key));
        let stored = stored
            .map(|timer| (timer.place.key.clone(), timer.clone()))
            .collect();
        TimerRead {
            job,
            request,
            stored,
            _mark: mark,
        }
    }

    /// The outcome holds only once the next batch is committed.
    pub fn apply_timer_read(&mut self, read: TimerRead) -> Result<Vec<Timer>, OperationError> {
        let group = self.store().job(read.job).group;
        self.engine()
            .change_timers(read.job, group, read.request, &read.stored)
    }

    /// Returns once the change is stored.
    pub fn change_timers(
        &mut self,
        job: JobId,
        request: TimerRequest,
    ) -> Result<Vec<Timer>, OperationError> {
        let read = self.read_timers(job, request);
        let outcome = self.apply_timer_read(read);
        self.commit();
        outcome
    }

    pub fn set_timers(
        &mut self,
        job: JobId,
        timers: Vec<TimerSpec>,
    ) -> Result<Vec<Timer>, OperationError> {
        self.change_timers(
            job,
            TimerRequest::Set {
                timers,
                may_give_commands: false,
            },
        )
    }

    /// Sets a timer whose parameters are its key, this many seconds after the test began.
    pub fn set_timer(&mut self, job: JobId, key: &str, seconds: f64) -> Timer {
        let timer = self.timer_spec(key, seconds);
        self.set_timers(job, vec![timer]).unwrap().remove(0)
    }

    pub fn timer_spec(&self, key: &str, seconds: f64) -> TimerSpec {
        TimerSpec {
            key: key.to_owned(),
            at: self.time_after(seconds),
            params: Some(key.to_owned()),
            if_exists: IfExists::Replace,
            expires: None,
        }
    }

    /// The time this many seconds after the test began.
    pub fn time_after(&self, seconds: f64) -> Time {
        self.began + chrono::TimeDelta::milliseconds((seconds * 1000.0).round() as i64)
    }

    pub fn cancel_timer(&mut self, job: JobId, key: &str) -> Result<Timer, OperationError> {
        Ok(self
            .change_timers(
                job,
                TimerRequest::Cancel {
                    key: key.to_owned(),
                },
            )?
            .remove(0))
    }

    /// Commits first.
    pub fn timer(&mut self, job: JobId, key: &str) -> Timer {
        self.commit();
        let timer = self.store().work.get(WorkOwner::Timers(job), key).unwrap();
        timer.view_timer(self.now()).unwrap()
    }

    /// Emits items whose parameters are their keys, and returns once they are stored.
    pub fn emit(&mut self, attempt: AttemptId, keys: &[&str]) -> Result<(), Conflict> {
        let item = |key: &&str| link::Item {
            key: (*key).to_owned(),
            params: (*key).to_owned(),
        };
        let outcome = self.add_items(attempt, keys.iter().map(item).collect());
        self.commit();
        outcome
    }

    /// Commits, and gives a run's items in the order in which they were listed.
    pub fn items(&mut self, run: RunId) -> Vec<Item> {
        self.commit();
        let record = self.store().run(run).unwrap();
        let items = self
            .store()
            .work
            .of_owner(WorkOwner::Items(run))
            .into_iter();
        items.map(|item| record.view_item(item).unwrap()).collect()
    }
}
