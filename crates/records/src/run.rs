//! A run: one firing of a job, with its attempts.

use onbeat_model::{Names, TraceParent};
use std::sync::Arc;

use crate::{FanOutFacts, FiredTimer, ItemOf, WorkRecord};
use onbeat_model::placeholder::{EarlierResult, Expansion, Values};
use onbeat_model::stack_trace::root_cause_first;
use onbeat_model::{
    AttemptId, Diagnosis, FailedShard, FailedShards, GroupId, JobId, Language, Reason, RunId,
    RunState, Time, Trigger, Zone,
};

use crate::attempt::{AttemptRecord, Phase};
use crate::job::JobRecord;
use crate::outcome;
use crate::task::TaskSource;

/// A scheduled time that is at most this late simply runs, whatever the job's misfire policy.
pub const MISFIRE_GRACE: chrono::TimeDelta = chrono::TimeDelta::seconds(60);

/// How many characters of each shard's message the summary of failed shards quotes.
const MAX_QUOTED_CHARS: usize = 200;

/// A run's state is never set; it follows from its attempts, of which there is always at least one.
#[derive(Clone, Debug)]
pub struct RunRecord {
    pub id: RunId,
    pub job: JobId,
    pub group: GroupId,
    pub scheduled_at: Time,
    /// The history segment: the part of the index of jobs' runs in which this run is filed.
    pub segment: i32,
    pub idempotency_key: Option<String>,
    pub facts: RunFacts,
    pub attempts: Vec<AttemptRecord>,
    pub memory: RunMemory,
}

#[derive(Clone, Debug)]
pub struct RunFacts {
    pub trigger: Trigger,
    pub zone: Zone,
    pub due_at: Time,
    pub params: String,
    /// A person gave the parameters, so a rerun keeps them.
    pub has_given_params: bool,
    /// The parameters are a timer's or an item's. They are an application's data, in which nothing is a placeholder.
    pub has_literal_params: bool,
    /// The job's task version that the run was made with, or that its latest attempt took.
    pub task_version: u32,
    /// The run repeats an earlier run's task exactly, so no edit reaches it.
    pub is_original: bool,
    pub shards: Shards,
    /// The run has fallen due, and its lateness and overlap have been checked.
    pub judged: bool,
    /// The run catches up on a past time, so it waits for the runs before it whatever the job's
    /// overlap policy.
    pub paced: bool,
    /// The run was cancelled, so it gets no retries and starts no children.
    pub halted: bool,
    pub lineage: Option<Box<Lineage>>,
    pub rerun_of: Option<RunId>,
    pub dating: Dating,
    /// The first run of the backfill that made this run or its ancestor.
    pub backfill: Option<RunId>,
    pub timer: Option<Box<FiredTimer>>,
    /// Every run that is made while its job has a fan-out has this.
    pub fan_out: Option<Box<FanOutFacts>>,
    /// The executors that the trigger named, each as its address or as the stable part of it.
    pub executors: Names,
    /// The trace that the trigger was part of.
    pub trace: Option<Box<TraceParent>>,
}

/// What a run's scheduled time means to a join that pairs by period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dating {
    /// The run fills its period, unless that has run.
    #[default]
    Dated,
    /// The run's chain was triggered for no particular time, so it fills no period.
    Undated,
    /// A rerun or a backfill asks for the period, even if that has run.
    Repeated,
}

impl Dating {
    pub fn usual_for(trigger: Trigger) -> Self {
        match trigger {
            Trigger::Schedule | Trigger::Misfire | Trigger::Parent => Self::Dated,
            Trigger::Manual | Trigger::Timer => Self::Undated,
            Trigger::Backfill | Trigger::Rerun => Self::Repeated,
        }
    }
}

/// Where a child run comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Lineage {
    pub chain: RunId,
    /// The other chains that joins have brought into this one.
    pub merged: Vec<RunId>,
    /// The job whose run began the chain.
    pub origin: JobId,
    pub parents: Vec<RunId>,
    pub results: Vec<EarlierResult>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shards {
    /// The number of shards is settled when the run starts, by the executors that are live then.
    Undecided,
    #[default]
    Single,
    Fixed(u32),
    OnePerExecutor(u32),
    /// The run repeats some of an earlier run's shards, out of this many.
    Rerun(u32),
}

/// The engine's notes on a run. They are not stored, so a crash loses them.
#[derive(Clone, Debug, Default)]
pub struct RunMemory {
    /// The run has not been handed to the store yet.
    pub is_new: bool,
    /// The number of the batch that inserts the run.
    pub batch: u64,
    pub dropped_attempts: Vec<AttemptId>,
    pub task: TaskSource,
    /// The version of the group's state for which the run was assigned ahead of time.
    pub placed_for: Option<u64>,
    pub ahead: Ahead,
    /// A user has changed something that concerns the run, so the orders that have not started are to be withdrawn.
    pub is_recalled: bool,
    /// If the run was written during an overload, its lateness for the misfire policy counts from
    /// this time.
    pub late_from: Option<Time>,
    /// The run holds one of its group's permits, so it counts towards the group's cap.
    pub has_permit: bool,
    pub cluster_permit: PermitStatus,
    /// How the run had ended before a late result reopened it.
    pub reopened_from: Option<RunState>,
    pub item: Option<Box<ItemOf>>,
    /// The timer as it was while pending, if its run has been written ahead and can still be withdrawn.
    pub pending_timer: Option<Arc<WorkRecord>>,
}

/// Whether a run goes to its executors ahead of its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ahead {
    #[default]
    Undecided,
    SendAt(Time),
    Sent,
    /// The orders have started or come back. Any that came back go at their time.
    Over,
}

/// Where a run stands in its group's permit queue, which in a cluster is kept in the database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PermitStatus {
    #[default]
    None,
    Waiting,
    /// The run has reached the front of the queue, and may take a permit.
    Granted,
}

impl Shards {
    pub fn total(self) -> u32 {
        match self {
            Self::Undecided | Self::Single => 1,
            Self::Fixed(total) | Self::OnePerExecutor(total) | Self::Rerun(total) => total,
        }
    }
}

impl RunRecord {
    pub fn state(&self) -> RunState {
        match self.verdict() {
            Some(attempt) => attempt.state(),
            None if self.is_between_shards()
                || self.has(|attempt| attempt.state() == RunState::Running) =>
            {
                RunState::Running
            }
            None => RunState::Queued,
        }
    }

    /// The attempt that decides how the run ended, once all have ended.
    pub fn verdict(&self) -> Option<&AttemptRecord> {
        if self.facts.fan_out.is_some() {
            return self.fan_out_verdict();
        }
        outcome::deciding(self.latest_attempts(), AttemptRecord::state)
    }

    /// What Onbeat itself says of the run's end.
    pub fn reason(&self) -> Option<&Reason> {
        let mut reasons = self
            .latest_attempts()
            .filter_map(|attempt| attempt.reason.as_ref());
        let mark = reasons.find(|reason| matches!(reason, Reason::MarkedSucceeded { .. }));
        mark.or(self.verdict()?.reason.as_ref())
    }

    /// The latest attempt of each shard.
    pub fn latest_attempts(&self) -> impl Iterator<Item = &AttemptRecord> {
        self.attempts.iter().filter(|attempt| !attempt.retried)
    }

    pub fn has(&self, test: impl Fn(&AttemptRecord) -> bool) -> bool {
        self.attempts.iter().any(test)
    }

    pub fn has_started(&self) -> bool {
        self.has(|attempt| attempt.started_at.is_some()) || self.items_began_at().is_some()
    }

    fn items_began_at(&self) -> Option<Time> {
        self.facts.fan_out.as_ref()?.began_at
    }

    fn is_between_shards(&self) -> bool {
        self.has_started() && self.has(|attempt| attempt.number == 1 && attempt.is_unsent())
    }

    /// Whether other runs of the job would overlap with this run. A run that only waits for a retry
    /// is not in their way.
    pub fn is_under_way(&self) -> bool {
        self.has(|attempt| self.occupies_executor(attempt)) || self.is_between_shards()
    }

    /// A paced run is for a time of its own, which no later run makes up for. A run from before a
    /// move is not the present `group`'s to end.
    pub fn may_be_replaced_in(&self, group: GroupId) -> bool {
        self.group == group
            && !self.is_keyed()
            && !self.facts.paced
            && (self.facts.judged || self.is_under_way())
    }

    pub fn occupies_executor(&self, attempt: &AttemptRecord) -> bool {
        attempt.is_in_flight() || (attempt.phase == Phase::Assigned && self.facts.judged)
    }

    pub fn started_at(&self) -> Option<Time> {
        self.attempts
            .iter()
            .filter_map(|attempt| attempt.started_at)
            .chain(self.items_began_at())
            .min()
    }

    pub fn ended_at(&self) -> Option<Time> {
        self.verdict().and(
            self.attempts
                .iter()
                .filter_map(|attempt| attempt.ended_at)
                .max(),
        )
    }

    /// The scheduled time, if this is the schedule's own firing for it. XXL-JOB's runs claim none, since its
    /// shards and retries share their time.
    pub fn slot(&self) -> Option<Time> {
        let is_firing = matches!(self.facts.trigger, Trigger::Schedule | Trigger::Misfire);
        (is_firing && self.segment != Self::IMPORTED_SEGMENT).then_some(self.scheduled_at)
    }

    pub fn chain(&self) -> RunId {
        self.facts
            .lineage
            .as_ref()
            .map_or(self.id, |lineage| lineage.chain)
    }

    /// Whether a person has declared the run done.
    pub fn is_marked(&self) -> bool {
        self.has(|attempt| matches!(attempt.reason, Some(Reason::MarkedSucceeded { .. })))
    }

    /// How many scheduled times the run stands for.
    pub fn count(&self) -> u64 {
        match self.verdict().and_then(|attempt| attempt.reason.as_ref()) {
            Some(
                Reason::Missed { count, .. }
                | Reason::Held { count, .. }
                | Reason::Restored { count, .. },
            ) => *count,
            _ => 1,
        }
    }

    /// Gives `None` unless the run has failed in several shards.
    pub fn failed_shards(&self) -> Option<FailedShards> {
        if self.attempts.len() < 2 || self.facts.fan_out.is_some() || !self.state().is_failure() {
            return None;
        }
        let has_failed = |attempt: &&AttemptRecord| attempt.state().is_failure();
        let mut failed: Vec<_> = self.latest_attempts().filter(has_failed).collect();
        failed.sort_by_key(|attempt| attempt.shard);
        let quote = |attempt: &&AttemptRecord| {
            let message = root_cause_first(attempt.message.trim());
            let first_line = message.lines().next().unwrap_or_default();
            FailedShard {
                shard: attempt.shard,
                reason: attempt.reason.clone(),
                diagnosis: attempt.diagnosis.clone(),
                message: first_line.chars().take(MAX_QUOTED_CHARS).collect(),
            }
        };
        let first = failed.iter().take(FailedShards::MAX_LISTED).map(quote);
        (failed.len() > 1).then(|| FailedShards {
            count: failed.len() as u32,
            total: self.facts.shards.total(),
            first: first.collect(),
        })
    }

    /// The message of an ended run: a summary if several shards failed, every shard's message if
    /// all succeeded, and otherwise the deciding attempt's.
    pub fn message(&self) -> String {
        let Some(verdict) = self.verdict() else {
            return String::new();
        };
        if let Some(shards) = self.failed_shards() {
            return shards.describe(Language::English);
        }
        match self.reason() {
            Some(reason) => reason.to_string(),
            None if verdict.state() != RunState::Succeeded || self.facts.fan_out.is_some() => {
                verdict.message.clone()
            }
            None => {
                let mut shards: Vec<_> = self
                    .latest_attempts()
                    .filter(|attempt| !attempt.message.is_empty())
                    .collect();
                shards.sort_by_key(|attempt| attempt.shard);
                outcome::shorten(
                    shards
                        .iter()
                        .map(|attempt| attempt.message.as_str())
                        .collect::<Vec<_>>()
                        .join("\n"),
                )
            }
        }
    }

    /// Gives [`Self::message`] as a code with values, if it is the deciding attempt's and has one.
    pub fn diagnosis(&self) -> Option<Box<Diagnosis>> {
        let diagnosis = self.verdict()?.diagnosis.as_ref()?;
        let is_the_message = self.reason().is_none() && self.failed_shards().is_none();
        is_the_message.then(|| diagnosis.clone())
    }

    /// Takes out of memory the retried attempts that are stored and can change no more, and gives
    /// their ids. Each shard's first attempt stays, since it says when the run started.
    pub fn forget_retried_attempts(&mut self) -> impl Iterator<Item = AttemptId> {
        // An item's attempts are stored together, so all of them stay.
        let is_item = self.is_item();
        let is_settled = move |attempt: &mut AttemptRecord| {
            !is_item
                && attempt.retried
                && attempt.number > 1
                && attempt.state() != RunState::Lost
                && !attempt.memory.unsaved
        };
        let forgotten = self.attempts.extract_if(.., is_settled);
        forgotten.map(|attempt| attempt.id)
    }

    /// Until when the job waits for a silent executor that has one of the run's attempts.
    pub fn awaited_until(&self) -> Option<Time> {
        let attempts = self.attempts.iter();
        attempts.filter_map(|attempt| attempt.awaited_until).max()
    }

    /// Gives the results of earlier jobs the names by which the job's placeholders know them. A
    /// job may have been renamed since its run ended.
    pub fn rename_results(&mut self, job: &JobRecord) {
        let Some(lineage) = &mut self.facts.lineage else {
            return;
        };
        for (id, path) in &job.named_jobs {
            let is_its_result = |result: &&mut EarlierResult| result.job_id == Some(*id);
            if let Some(result) = lineage.results.iter_mut().find(is_its_result) {
                result.job.clone_from(path);
            }
        }
    }

    pub fn expansion<'a>(&'a self, attempt: &'a AttemptRecord) -> Expansion<'a> {
        Expansion::new(Values {
            scheduled_at: self.scheduled_at,
            zone: self.facts.zone,
            run: self.shown_id(),
            attempt: attempt.id,
            attempt_number: attempt.number,
            shard: attempt.shard,
            shard_total: self.facts.shards.total(),
            shard_params: attempt.shard_params.as_deref(),
            item: match &attempt.shard_params {
                Some(own) => Some(&**own).filter(|_| attempt.is_then),
                None => Some(&*self.facts.params).filter(|_| self.facts.has_literal_params),
            },
            results: self
                .facts
                .lineage
                .as_ref()
                .map_or(&[], |lineage| &lineage.results),
        })
    }
}
