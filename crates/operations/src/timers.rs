//! The operations on timers. They take the rights of a trigger, and are not audited one by one.

use std::sync::Arc;

use onbeat_model::{
    DueTimers, FieldError, GroupId, InputError, JobId, OperationError, Right, Subject, Timer,
    TimerBatch, TimerDraft, TimerFilter, TimerMove, TimerPage, TimerSpec, TimerSummary, name_key,
    validate_key,
};
use onbeat_records::{Clock, Command, TimerRequest, WorkOwner, WorkPlace};
use onbeat_store::{self as store, Store};

use crate::batching::BatchReader;
use crate::caller::Caller;
use crate::runs::{TriggerReads, max_listed};
use crate::runtime::Runtime;
use crate::workload::pause_for_call;

/// A summary counts no more timers than this for each stretch of time, so that it is quick with millions.
const MAX_COUNTED: u64 = 100_000;

pub struct Timers {
    store: Store,
    clock: Clock,
    runtime: Arc<dyn Runtime>,
    jobs: TriggerReads,
    jobs_by_name: BatchReader<(GroupId, String), JobId>,
}

impl Timers {
    pub(crate) fn new(store: Store, clock: Clock, runtime: Arc<dyn Runtime>) -> Self {
        let jobs_by_name = BatchReader::new(
            store.clone(),
            |store, names: Vec<(GroupId, String)>| async move {
                let mut found = std::collections::HashMap::new();
                for (group, key) in names {
                    let job =
                        store::jobs::by_names(store.readers(), group, std::slice::from_ref(&key))
                            .await?
                            .pop();
                    found.extend(job.map(|(id, _)| ((group, key), id)));
                }
                Ok(found)
            },
        );
        Self {
            jobs: TriggerReads::new(&store),
            jobs_by_name,
            store,
            clock,
            runtime,
        }
    }

    /// Finds a job for a link, which names it within its own group.
    pub async fn job_named(&self, group: GroupId, name: &str) -> Result<JobId, OperationError> {
        let job = self.jobs_by_name.get((group, name_key(name))).await?;
        job.ok_or(OperationError::NotFound(Subject::Job))
    }

    pub async fn set(
        &self,
        caller: &Caller,
        job: JobId,
        draft: &TimerDraft,
    ) -> Result<Timer, OperationError> {
        let spec = draft.validate(self.clock.now())?;
        only(self.set_specs(caller, job, vec![spec]).await?)
    }

    /// Sets all of the timers or none, and gives them in their order.
    pub async fn set_many(
        &self,
        caller: &Caller,
        job: JobId,
        batch: &TimerBatch,
    ) -> Result<Vec<Timer>, OperationError> {
        self.set_specs(caller, job, batch.validate(self.clock.now())?)
            .await
    }

    async fn set_specs(
        &self,
        caller: &Caller,
        job: JobId,
        timers: Vec<TimerSpec>,
    ) -> Result<Vec<Timer>, OperationError> {
        let request = |group| TimerRequest::Set {
            timers,
            may_give_commands: caller.may(Right::EditScripts, group),
        };
        self.change(caller, job, request).await
    }

    /// Gives a pending timer another time, and leaves its parameters.
    pub async fn move_to(
        &self,
        caller: &Caller,
        job: JobId,
        key: &str,
        request: &TimerMove,
    ) -> Result<Timer, OperationError> {
        let request = TimerRequest::Move {
            key: checked_key(key)?,
            at: request.time(self.clock.now())?,
        };
        only(self.change(caller, job, |_| request).await?)
    }

    /// Once this has succeeded, the timer never starts.
    pub async fn cancel(
        &self,
        caller: &Caller,
        job: JobId,
        key: &str,
    ) -> Result<Timer, OperationError> {
        let request = TimerRequest::Cancel {
            key: checked_key(key)?,
        };
        only(self.change(caller, job, |_| request).await?)
    }

    async fn change(
        &self,
        caller: &Caller,
        job: JobId,
        request: impl FnOnce(GroupId) -> TimerRequest,
    ) -> Result<Vec<Timer>, OperationError> {
        let group = self.jobs.job(caller, Right::Operate, job).await?.group;
        self.runtime.require_writable()?;
        let command = Command::Timers(job, group, request(group));
        Ok(pause_for_call(self.runtime.command(job.into(), command))
            .await??
            .timers)
    }

    pub async fn get(
        &self,
        caller: &Caller,
        job: JobId,
        key: &str,
    ) -> Result<Timer, OperationError> {
        let key = checked_key(key)?;
        self.jobs.job(caller, Right::View, job).await?;
        // The time comes first, so that a timer which fires meanwhile is not taken for an expired one.
        let now = self.clock.now();
        let found =
            store::work::by_keys(self.store.readers(), WorkOwner::Timers(job), &[&key]).await?;
        only(
            found
                .iter()
                .filter_map(|timer| timer.view_timer(now))
                .collect(),
        )
    }

    /// Lists the soonest first.
    pub async fn list(
        &self,
        caller: &Caller,
        job: JobId,
        filter: &TimerFilter,
    ) -> Result<TimerPage, OperationError> {
        let size = filter.page_size()?;
        let (from, to) = filter.range()?;
        let cursor = filter.cursor.as_deref().map(read_cursor).transpose()?;
        let filter = store::timers::Filter {
            state: filter.state,
            prefix: filter.prefix()?,
            from: cursor
                .max(from.map(|from| WorkPlace::at(from.timestamp_millis())))
                .unwrap_or_default(),
            to,
        };
        self.jobs.job(caller, Right::View, job).await?;
        let now = self.clock.now();
        let db = self.store.read().await?;
        let limit = max_listed(size, store::timers::tally(&db, job).await?.largest);
        let page = store::timers::list(&db, job, &filter, limit).await?;
        Ok(TimerPage {
            items: page
                .records
                .iter()
                .filter_map(|timer| timer.view_timer(now))
                .collect(),
            next: page
                .next
                .map(|next| format!("{}.{}", next.position, hex::encode(&*next.key))),
        })
    }

    pub async fn summary(
        &self,
        caller: &Caller,
        job: JobId,
    ) -> Result<TimerSummary, OperationError> {
        self.jobs.job(caller, Right::View, job).await?;
        let now = self.clock.now();
        let db = self.store.read().await?;
        let pending = store::timers::tally(&db, job).await?.pending;
        let mut due = Vec::<DueTimers>::new();
        let ends = TimerSummary::HORIZONS.map(|horizon| Some(now + horizon));
        for to in ends.into_iter().chain([None]) {
            let from = due.last().and_then(|earlier| earlier.to);
            let count = if pending == 0 {
                0
            } else {
                store::timers::count_due(&db, job, from, to, MAX_COUNTED + 1).await?
            };
            due.push(DueTimers {
                from,
                to,
                count: count.min(MAX_COUNTED),
                more: count > MAX_COUNTED,
            });
        }
        // If only one stretch has more, the tally says how many.
        let counted: u64 = due.iter().map(|stretch| stretch.count).sum();
        if let [stretch] = &mut due
            .iter_mut()
            .filter(|stretch| stretch.more)
            .collect::<Vec<_>>()[..]
        {
            stretch.count += pending.saturating_sub(counted);
            stretch.more = false;
        }
        Ok(TimerSummary {
            pending,
            next_at: store::timers::next_at(&db, job).await?,
            due,
        })
    }
}

fn checked_key(key: &str) -> Result<String, FieldError> {
    validate_key(key).map_err(|error| error.at("key"))
}

fn only(mut timers: Vec<Timer>) -> Result<Timer, OperationError> {
    timers.pop().ok_or(OperationError::NotFound(Subject::Timer))
}

fn read_cursor(cursor: &str) -> Result<WorkPlace, FieldError> {
    let read = || {
        let (position, key) = cursor.trim().split_once('.')?;
        let key = String::from_utf8(hex::decode(key).ok()?).ok()?;
        Some(WorkPlace {
            position: position.parse().ok()?,
            key: key.into(),
        })
    };
    read().ok_or(InputError::BadCursor.at("cursor"))
}
