//! What keyed work adds to a run.
//!
//! A timer becomes an ordinary run. An item that is under way is a [`RunRecord`] too, but only in memory: it takes every
//! stage that a run takes, and is stored as its [`WorkRecord`].

use std::sync::Arc;

use onbeat_model::{
    FanOutProgress, Item, ItemState, Reason, RunId, RunState, Step, Task, Time, Trigger,
};

use crate::{
    AttemptRecord, Dating, JobRecord, Phase, RunFacts, RunMemory, RunRecord, Shards, WorkFacts,
    WorkOwner, WorkPlace, WorkRecord,
};

/// The timer that a run has come from.
#[derive(Clone, Debug)]
pub struct FiredTimer {
    pub key: Arc<str>,
    pub expires: Option<Time>,
}

/// The item that a run in memory stands for.
#[derive(Clone, Debug)]
pub struct ItemOf {
    pub run: RunId,
    pub place: WorkPlace,
}

/// How far a run has got with its fan-out.
///
/// With its list the run gains a *closing attempt*, which keeps it open in [`Phase::AwaitingItems`]. That attempt then
/// becomes the first of `then`, or ends with the fan-out's outcome.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FanOutFacts {
    pub has_list: bool,
    pub total: u32,
    pub succeeded: u32,
    pub failed: u32,
    /// No item's parameters have more bytes.
    pub largest: u32,
    pub began_at: Option<Time>,
    /// The items have ended well enough, and it is the turn of `then`.
    pub has_reached_then: bool,
    /// The runs whose failed items this run repeats, oldest first.
    pub earlier_runs: Vec<RunId>,
    pub succeeded_earlier: u32,
    /// The item cursor from which the last of `earlier_runs` has yet to be copied.
    pub copy_from: Option<i64>,
    pub copied: u32,
}

impl FanOutFacts {
    /// The fan-out of a run that repeats the items which have not succeeded in `run`, whose fan-out this is.
    pub fn for_rerun_of(&self, run: RunId) -> Self {
        Self {
            has_list: true,
            total: self.unfinished(),
            largest: self.largest,
            earlier_runs: [&self.earlier_runs[..], &[run]].concat(),
            succeeded_earlier: self.succeeded_earlier + self.succeeded,
            copy_from: Some(0),
            ..Self::default()
        }
    }

    /// How many items have not succeeded, for whatever reason.
    pub fn unfinished(&self) -> u32 {
        self.total.saturating_sub(self.succeeded)
    }
}

impl RunRecord {
    /// The run of one of this run's items. `attempts` must not be empty.
    pub fn of_item(
        &self,
        job: &JobRecord,
        item: &WorkRecord,
        attempts: Vec<AttemptRecord>,
    ) -> Self {
        // Only an HTTP request has placeholders that can name the results of earlier jobs.
        let has_placeholders = self.made_with(job).spec.http_of(Step::Item).is_some();
        Self {
            id: RunId(attempts.first().map_or(0, |attempt| attempt.id.0)),
            job: self.job,
            group: self.group,
            scheduled_at: self.scheduled_at,
            segment: self.segment,
            idempotency_key: None,
            facts: RunFacts {
                // No rule for a schedule's or a parent's runs applies to an item.
                trigger: Trigger::Manual,
                zone: self.facts.zone,
                due_at: attempts
                    .first()
                    .map_or(self.facts.due_at, |attempt| attempt.due_at),
                params: item.params.clone().unwrap_or_default(),
                has_given_params: true,
                has_literal_params: true,
                task_version: self.facts.task_version,
                is_original: self.facts.is_original,
                shards: Shards::Single,
                judged: true,
                paced: false,
                halted: false,
                lineage: self
                    .facts
                    .lineage
                    .as_ref()
                    .filter(|_| has_placeholders)
                    .cloned(),
                rerun_of: None,
                dating: Dating::Undated,
                backfill: None,
                timer: None,
                fan_out: None,
                executors: self.facts.executors.clone(),
                trace: self.facts.trace.clone(),
            },
            attempts,
            memory: RunMemory {
                task: self.memory.task.clone(),
                item: Some(Box::new(ItemOf {
                    run: self.id,
                    place: item.place.clone(),
                })),
                ..RunMemory::default()
            },
        }
    }

    /// The item as it is to be stored, if this is an item's run.
    pub fn as_item(&self) -> Option<WorkRecord> {
        let item = self.memory.item.as_ref()?;
        Some(WorkRecord {
            owner: WorkOwner::Items(item.run),
            place: item.place.clone(),
            params: Some(self.facts.params.clone()),
            facts: WorkFacts::Item {
                state: self.item_state(),
                attempts: self.attempts.clone(),
            },
        })
    }

    /// The state of the item whose run this is.
    pub fn item_state(&self) -> ItemState {
        match self.state() {
            RunState::Queued | RunState::Running => ItemState::Running,
            RunState::Succeeded => ItemState::Succeeded,
            RunState::Failed | RunState::TimedOut | RunState::Lost => ItemState::Failed,
            RunState::Cancelled | RunState::Skipped | RunState::Missed => ItemState::Cancelled,
        }
    }

    pub fn is_item(&self) -> bool {
        self.memory.item.is_some()
    }

    /// Whether this is a timer's run or an item's. Such a run has no part in its job's overlap and queue.
    pub fn is_keyed(&self) -> bool {
        self.is_item() || self.facts.timer.is_some()
    }

    pub fn work_owner(&self) -> Option<WorkOwner> {
        match &self.memory.item {
            Some(item) => Some(WorkOwner::Items(item.run)),
            None => self
                .facts
                .timer
                .as_ref()
                .map(|_| WorkOwner::Timers(self.job)),
        }
    }

    pub fn work_key(&self) -> Option<&str> {
        match &self.memory.item {
            Some(item) => Some(&item.place.key),
            None => self.facts.timer.as_ref().map(|timer| &*timer.key),
        }
    }

    /// The id by which users know the run, or the run of which it is an item.
    pub fn shown_id(&self) -> RunId {
        self.memory.item.as_ref().map_or(self.id, |item| item.run)
    }

    /// Whether this is a timer's run whose first attempts have not left. It may be assigned before its time.
    pub fn is_unsent_timer(&self) -> bool {
        self.facts.timer.is_some()
            && self
                .attempts
                .iter()
                .all(|attempt| attempt.is_unsent() && !attempt.is_then)
    }

    /// Which of the job's tasks the run's next attempt is for.
    pub fn step(&self) -> Step {
        match &self.facts.fan_out {
            Some(fan_out) if fan_out.has_reached_then => Step::Then,
            None if self.is_item() => Step::Item,
            _ => Step::First,
        }
    }

    /// The task of the run's next attempt. Only a run whose task is unknown can lack one.
    pub fn task<'a>(&'a self, job: &'a JobRecord) -> Option<&'a Task> {
        self.made_with(job).spec.task_of(self.step())
    }

    /// Only the first task's script has numbered versions.
    pub fn script_version(&self, job: &JobRecord) -> Option<u32> {
        self.made_with(job)
            .script_version()
            .filter(|_| self.step() == Step::First)
    }

    /// Whether the run's next attempt has to give a list of items.
    pub fn lists_items(&self) -> bool {
        self.facts.fan_out.is_some() && self.step() == Step::First
    }

    /// Whether this is a rerun of failed items that has not had its turn. It has no first task.
    pub fn waits_to_repeat_items(&self) -> bool {
        self.lists_items()
            && self
                .attempts
                .first()
                .is_some_and(|first| first.is_then && first.is_unsent())
    }

    /// The index of the closing attempt, while that waits for the items.
    pub fn closing_attempt(&self) -> Option<usize> {
        self.facts.fan_out.as_ref()?;
        self.attempts
            .iter()
            .position(|attempt| attempt.phase == Phase::AwaitingItems)
    }

    /// The latest attempt of the fan-out's first task. A rerun of failed items has none.
    pub fn first_task_attempt(&self) -> Option<&AttemptRecord> {
        self.latest_attempts().find(|attempt| !attempt.is_then)
    }

    /// Whether the run has all the items that it was to have.
    pub fn has_whole_list(&self) -> bool {
        let gave_all = |attempt: &AttemptRecord| {
            attempt.state() == RunState::Succeeded && attempt.reason.is_none()
        };
        let was_cut = |attempt: &AttemptRecord| {
            matches!(
                attempt.reason,
                Some(Reason::TooManyItems { .. } | Reason::BadItem { .. })
            )
        };
        self.facts
            .fan_out
            .as_ref()
            .is_some_and(|fan_out| fan_out.has_list && fan_out.copy_from.is_none())
            && self.first_task_attempt().is_none_or(gave_all)
            && !self.has(was_cut)
    }

    /// A first task that has not succeeded decides a fan-out. Otherwise its last attempt does.
    pub(crate) fn fan_out_verdict(&self) -> Option<&AttemptRecord> {
        if self
            .latest_attempts()
            .any(|attempt| attempt.state().is_open())
        {
            return None;
        }
        let failed_first = self
            .first_task_attempt()
            .filter(|first| first.state() != RunState::Succeeded);
        failed_first.or_else(|| self.latest_attempts().max_by_key(|attempt| attempt.is_then))
    }

    /// Whether the run has ended, or is past its items, so that none of them will start any more.
    pub fn has_closed_items(&self) -> bool {
        self.closing_attempt().is_none() && !self.waits_to_repeat_items()
    }

    pub(crate) fn view_fan_out(&self) -> Option<FanOutProgress> {
        let fan_out = self
            .facts
            .fan_out
            .as_ref()
            .filter(|fan_out| fan_out.has_list)?;
        let rest = fan_out.unfinished().saturating_sub(fan_out.failed);
        let open = if self.has_closed_items() { 0 } else { rest };
        Some(FanOutProgress {
            total: fan_out.total,
            succeeded: fan_out.succeeded,
            failed: fan_out.failed,
            cancelled: rest - open,
            open,
            listing: self
                .first_task_attempt()
                .is_some_and(|first| first.state().is_open()),
            succeeded_earlier: fan_out.succeeded_earlier,
            began_at: fan_out.began_at,
        })
    }

    /// The items that a stop has left behind stay as they are on disk, and count as cancelled.
    pub fn shown_item_state(&self, stored: ItemState) -> ItemState {
        match stored {
            ItemState::Pending | ItemState::Running if self.has_closed_items() => {
                ItemState::Cancelled
            }
            state => state,
        }
    }

    pub fn view_item(&self, item: &WorkRecord) -> Option<Item> {
        let WorkFacts::Item { state, attempts } = &item.facts else {
            return None;
        };
        let params = item.params.clone().unwrap_or_default();
        let verdict = attempts.last().filter(|attempt| !attempt.state().is_open());
        let reason = verdict.and_then(|attempt| attempt.reason.clone());
        Some(Item {
            key: item.place.key.to_string(),
            state: self.shown_item_state(*state),
            message: match &reason {
                Some(reason) => reason.to_string(),
                None => verdict
                    .map(|attempt| attempt.message.clone())
                    .unwrap_or_default(),
            },
            diagnosis: verdict
                .filter(|_| reason.is_none())
                .and_then(|attempt| attempt.diagnosis.clone()),
            reason,
            // The attempts leave the parameters out, since all have the item's.
            attempts: attempts
                .iter()
                .map(|attempt| self.view_attempt(attempt, Default::default()))
                .collect(),
            params,
        })
    }
}
