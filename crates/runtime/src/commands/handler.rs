//! Carries out a command on this server's engine.

use super::TimerReader;
use onbeat_records::Effects;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use onbeat_engine::{Engine, Reported};
use onbeat_model::{AttemptId, Conflict, OperationError, RunId, RunState, Subject, TriggerRequest};
use onbeat_records::{
    AuditEntry, Command, EarlierTask, GroupScope, Partition, Partitions, Report, RunRecord,
    UserRequest,
};
use onbeat_store::idempotency_keys::KeyUse;
use onbeat_store::{Store, earlier_tasks, jobs, runs};

use super::keys::KeyReader;
use super::locks::Locks;
use crate::cluster::Cluster;
use crate::engine_handle::EngineHandle;
use crate::engine_sync::EngineSync;
use crate::peer::{CommandError, CommandResult};

/// A wait for a run's end returns after this long and is asked for again, so that none outlives its caller by much.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Why a result is not taken, and how many of a batch's attempts the log names.
const FOREIGN: &str = "the executor's token is not that of the attempt's group";
const NOT_RUNNING: &str = "the attempt has ended already, or was never sent";
const UNKNOWN: &str = "no such attempt is on record";
const MAX_LOGGED: usize = 10;

type Epochs = Vec<(Partition, i64)>;

pub(crate) struct CommandHandler {
    pub store: Store,
    pub engine: EngineHandle,
    pub sync: Arc<EngineSync>,
    pub cluster: Arc<Cluster>,
    pub keys: KeyReader,
    pub timers: TimerReader,
    pub locks: Locks,
}

impl CommandHandler {
    /// Resolves once the command's effects are stored.
    pub async fn handle(
        self: &Arc<Self>,
        partitions: Partitions,
        command: Command,
    ) -> CommandResult {
        let is_repeatable = command.is_repeatable();
        let effects = self.carry_out(partitions, command).await?;
        // A commit proves that the partitions were still held. Where nothing had to be written, only the lease does.
        if is_repeatable && !self.cluster.lease.is_held() {
            return Err(CommandError::NotOwner);
        }
        Ok(effects)
    }

    async fn carry_out(
        self: &Arc<Self>,
        partitions: Partitions,
        command: Command,
    ) -> CommandResult {
        match command {
            Command::MarkSucceeded {
                run,
                by,
                note,
                entry,
            } => {
                // In a task of its own, a caller who hangs up cannot release the lock on closed runs before the commit.
                let marked = tokio::spawn(
                    self.clone()
                        .mark_succeeded(partitions, run, by, note, entry),
                );
                marked
                    .await
                    .unwrap_or(Err(OperationError::Unavailable.into()))?;
            }
            Command::UserRequest(request, entry) => {
                let is_cancel = matches!(
                    request,
                    UserRequest::Cancel { .. } | UserRequest::CancelChain { .. }
                );
                let runs = self.user_request(partitions, request, entry).await?;
                if is_cancel {
                    self.engine.await_recalls().await?;
                }
                return Ok(runs.into());
            }
            Command::Timers(job, group, request) => {
                let timers = self.change_timers(job, group, request).await?;
                return Ok(Effects {
                    runs: Vec::new(),
                    timers,
                });
            }
            Command::Emit(group, attempt, items) => self.emit(group, attempt, items).await?,
            Command::TakeOver(runs) => {
                let take_over = |engine: &mut Engine| {
                    Ok(runs
                        .into_iter()
                        .filter_map(|run| engine.take_over(run))
                        .collect::<Vec<_>>()
                        .into())
                };
                return self.commit_as_owner(partitions, take_over).await;
            }
            Command::CatchUp => {
                self.sync
                    .for_request(|sync| async move { sync.catch_up().await })
                    .await?;
                let recalls = |engine: &mut Engine| Ok(engine.recall_deadline());
                if self.commit_for_user(partitions, recalls).await?.is_some() {
                    self.engine.await_recalls().await?;
                }
            }
            Command::Report(reports, scope) => self.report(partitions, reports, scope).await?,
            Command::Register(admission, target) => {
                self.commit_as_owner(partitions, move |engine| {
                    engine.register(admission, *target)
                })
                .await?;
            }
            Command::Deregister(group, address) => {
                let deregister = move |engine: &mut Engine| {
                    engine.deregister(group, &address);
                    Ok(())
                };
                self.commit_as_owner(partitions, deregister).await?;
            }
            Command::ReloadExecutor(group, address) => {
                let only = Some((group, address));
                self.sync
                    .for_request(|sync| async move { sync.reload_executors(only).await })
                    .await?
            }
            Command::AcceptClock => {
                if let Some(leap) = self.cluster.steady_clock.accept() {
                    tracing::warn!(seconds = leap.num_seconds(), "the clock's leap is accepted");
                    self.cluster.leap_accepted.notify_one();
                }
            }
            Command::Rewind { by } => {
                let rewind = move |engine: &mut Engine| {
                    engine.rewind(&by);
                    Ok(())
                };
                self.commit_as_owner(partitions, rewind).await?;
            }
            Command::AwaitEnd(run) => {
                // The wait begins before the check, so that an end in between is not missed.
                let end = self.engine.waiters.end_of(run);
                if self
                    .commit_as_owner(partitions, move |engine| Ok(engine.is_open(run)))
                    .await?
                {
                    _ = tokio::time::timeout(LONGEST_WAIT, end).await;
                }
            }
        }
        Ok(Effects::default())
    }

    async fn user_request(
        &self,
        partitions: Partitions,
        request: UserRequest,
        entry: Option<Box<AuditEntry>>,
    ) -> Result<Vec<RunId>, CommandError> {
        let mut earlier_run = None;
        let mut _key_lock = None;
        let mut read_at = None;
        match &request {
            UserRequest::Trigger {
                job,
                request:
                    TriggerRequest {
                        idempotency_key: Some(key),
                        ..
                    },
                ..
            } => {
                _key_lock = Some(self.locks.idempotency_key(*job, key).await);
                let lookup = self.keys.look_up(*job, key).await?;
                read_at = Some(among(&lookup.epochs, partitions).ok_or(CommandError::NotOwner)?);
                match lookup.key_use {
                    Some(KeyUse::Run(run)) => return Ok(vec![run]),
                    Some(KeyUse::Spent) => {
                        return Err(OperationError::from(Conflict::KeySpent).into());
                    }
                    None => {}
                }
            }
            UserRequest::Rerun(rerun) => {
                let db = self.store.read().await?;
                if let Some(run) = runs::get(&db, rerun.run).await? {
                    let task =
                        earlier_tasks::get(&db, run.job, rerun.original_task_version).await?;
                    earlier_run = Some((run, task));
                }
            }
            // A parent's end that is still on its way could otherwise start a child after the chain was cancelled.
            UserRequest::CancelChain { .. } | UserRequest::CancelBackfill { .. }
                if self.cluster.is_shared() =>
            {
                self.sync
                    .for_request(|sync| async move { sync.deliver_messages().await })
                    .await?
            }
            _ => {}
        }
        let action = move |engine: &mut Engine| {
            let runs = apply(engine, request, earlier_run)?;
            if let Some(entry) = entry {
                engine.audit(*entry);
            }
            Ok(runs)
        };
        match read_at {
            Some(epochs) => self.commit_at(partitions, epochs, action).await,
            None => self.commit_for_user(partitions, action).await,
        }
    }

    async fn report(
        self: &Arc<Self>,
        partitions: Partitions,
        reports: Vec<Report>,
        scope: GroupScope,
    ) -> Result<(), CommandError> {
        self.take_lists(&reports, &scope).await?;
        let admitted = scope.clone();
        let report =
            move |engine: &mut Engine| Ok(engine.report(reports, |group| admitted.includes(group)));
        let Reported {
            not_open: late,
            foreign,
            not_running,
        } = self.commit_as_owner(partitions, report).await?;
        log_ignored(&foreign, FOREIGN);
        self.pass_over(not_running, &scope).await?;
        if late.is_empty() {
            return Ok(());
        }
        // In a task of its own, a caller who hangs up cannot release the lock on late results before the commit.
        let amended = tokio::spawn(self.clone().report_late(partitions, late, scope));
        amended
            .await
            .unwrap_or(Err(OperationError::Unavailable.into()))
    }

    /// Takes results whose runs have been closed. Only the results of lost attempts count.
    async fn report_late(
        self: Arc<Self>,
        partitions: Partitions,
        reports: Vec<Report>,
        scope: GroupScope,
    ) -> Result<(), CommandError> {
        let _late_results = self.locks.late_results().await;
        let read_at = self.epochs(partitions).await?;
        // Of two results for one attempt, the first counts.
        let mut reports: BTreeMap<_, _> = reports
            .into_iter()
            .rev()
            .map(|report| (report.attempt, report))
            .collect();
        let attempts: Vec<_> = reports.keys().copied().collect();
        let mut amendments = Vec::new();
        let mut foreign = Vec::new();
        let mut not_running = Vec::new();
        let db = self.store.read().await?;
        for run in runs::of_attempts(&db, &attempts).await? {
            let mut late = Vec::new();
            for attempt in &run.attempts {
                match reports.remove(&attempt.id) {
                    Some(_) if !scope.includes(run.group) => foreign.push(attempt.id),
                    Some(report) if attempt.state() == RunState::Lost => late.push(report),
                    Some(report) => not_running.push(report),
                    None => {}
                }
            }
            if !late.is_empty() {
                let job = jobs::get_for_engine(&db, run.job).await?;
                amendments.extend(job.map(|job| (job, run, late)));
            }
        }
        drop(db);
        log_ignored(&foreign, FOREIGN);
        self.pass_over(not_running, &scope).await?;
        log_ignored(&Vec::from_iter(reports.into_keys()), UNKNOWN);
        if amendments.is_empty() {
            return Ok(());
        }
        let amend = |engine: &mut Engine| {
            for (job, run, late) in amendments {
                engine.amend(job, run, late);
            }
            Ok(())
        };
        self.commit_at(partitions, read_at, amend).await
    }

    /// Keeps the last lines of the logs that came with results which do not count.
    async fn pass_over(
        &self,
        reports: Vec<Report>,
        scope: &GroupScope,
    ) -> Result<(), CommandError> {
        log_ignored(
            &Vec::from_iter(reports.iter().map(|report| report.attempt)),
            NOT_RUNNING,
        );
        let tail_of = |report: &Report| Some((report.attempt, report.log_tail.as_deref()?.into()));
        let tails = Vec::from_iter(reports.iter().filter_map(tail_of));
        // Only a link sends logs, and a link has one group.
        if let Some(&[group]) = scope.0.as_deref().filter(|_| !tails.is_empty()) {
            self.store.append_logs(group, tails).await?;
        }
        Ok(())
    }

    /// A mark and a late result both change a closed run, so they take turns.
    async fn mark_succeeded(
        self: Arc<Self>,
        partitions: Partitions,
        run: RunId,
        by: String,
        note: String,
        entry: Box<AuditEntry>,
    ) -> Result<(), CommandError> {
        let _late_results = self.locks.late_results().await;
        let read_at = self.epochs(partitions).await?;
        let db = self.store.read().await?;
        let run = runs::get(&db, run)
            .await?
            .ok_or(OperationError::NotFound(Subject::Run))?;
        let job = jobs::get_for_engine(&db, run.job)
            .await?
            .ok_or(OperationError::NotFound(Subject::Job))?;
        drop(db);
        let mark = move |engine: &mut Engine| {
            engine.mark_succeeded(job, run, &by, &note)?;
            engine.audit(*entry);
            Ok(())
        };
        self.commit_at(partitions, read_at, mark).await
    }

    /// The epochs at which the engine holds the partitions. While they stay the same, no other server has written there.
    async fn epochs(&self, partitions: Partitions) -> Result<Epochs, CommandError> {
        let epochs = self
            .engine
            .query(move |engine| epochs_of(engine, partitions));
        epochs.await?.ok_or(CommandError::NotOwner)
    }

    /// Like [`Self::commit_for_user`], for an action that rests on what was read at these `epochs`.
    pub(super) async fn commit_at<T: Send + 'static>(
        &self,
        partitions: Partitions,
        epochs: Epochs,
        action: impl FnOnce(&mut Engine) -> Result<T, OperationError> + Send + 'static,
    ) -> Result<T, CommandError> {
        let action = move |engine: &mut Engine| {
            if epochs_of(engine, partitions) == Some(epochs) {
                Ok(action(engine)?)
            } else {
                Err(CommandError::NotOwner)
            }
        };
        self.engine.commit_at_once(action).await?
    }

    /// Like [`Self::commit_as_owner`], for an action whose answer a user waits for.
    async fn commit_for_user<T: Send + 'static>(
        &self,
        partitions: Partitions,
        action: impl FnOnce(&mut Engine) -> Result<T, OperationError> + Send + 'static,
    ) -> Result<T, CommandError> {
        self.engine
            .commit_at_once(as_owner(partitions, action))
            .await?
    }

    /// Runs `action` if the engine holds the partitions, and waits until its effects are stored.
    async fn commit_as_owner<T: Send + 'static>(
        &self,
        partitions: Partitions,
        action: impl FnOnce(&mut Engine) -> Result<T, OperationError> + Send + 'static,
    ) -> Result<T, CommandError> {
        self.engine.commit(as_owner(partitions, action)).await?
    }
}

fn as_owner<T>(
    partitions: Partitions,
    action: impl FnOnce(&mut Engine) -> Result<T, OperationError>,
) -> impl FnOnce(&mut Engine) -> Result<T, CommandError> {
    move |engine| {
        if engine.holds(partitions) {
            Ok(action(engine)?)
        } else {
            Err(CommandError::NotOwner)
        }
    }
}

/// Gives `None` unless the engine holds all of the partitions.
fn epochs_of(engine: &Engine, partitions: Partitions) -> Option<Epochs> {
    among(&engine.epochs(), partitions).filter(|_| engine.holds(partitions))
}

/// Picks the epochs of the partitions. Gives `None` if one is missing.
pub(super) fn among(epochs: &[(Partition, i64)], partitions: Partitions) -> Option<Epochs> {
    let mut epochs = epochs.to_vec();
    epochs.retain(|(partition, _)| partitions.has(*partition));
    (epochs.len() == partitions.len()).then_some(epochs)
}

/// Writes one line for a batch of results, however many there are.
fn log_ignored(attempts: &[AttemptId], reason: &str) {
    if attempts.is_empty() {
        return;
    }
    let first: Vec<_> = attempts.iter().take(MAX_LOGGED).map(|id| id.0).collect();
    tracing::warn!(count = attempts.len(), attempts = ?first, reason, "results are not taken");
}

/// Gives the runs that the request made. `earlier_run` is the stored run that a rerun repeats, with its task if an edit
/// has replaced that.
fn apply(
    engine: &mut Engine,
    request: UserRequest,
    earlier_run: Option<(RunRecord, Option<EarlierTask>)>,
) -> Result<Vec<RunId>, OperationError> {
    match request {
        UserRequest::Trigger {
            job,
            request,
            chosen_time,
            may_give_commands,
        } => {
            let params = request.params.as_deref();
            if !may_give_commands && params.is_some_and(|params| engine.is_new_command(job, params))
            {
                return Err(OperationError::Forbidden);
            }
            return Ok(vec![engine.trigger(job, request, chosen_time)?]);
        }
        UserRequest::Backfill(job, times) => return engine.backfill(job, &times),
        UserRequest::Rerun(rerun) => {
            let (run, task) = earlier_run.ok_or(OperationError::NotFound(Subject::Run))?;
            return Ok(vec![engine.rerun(&run, task.as_ref(), rerun)?]);
        }
        UserRequest::Cancel { job, .. } if engine.is_set_aside(job) => {
            return Err(Conflict::JobSetAside.into());
        }
        UserRequest::Cancel { job, run, by } => engine.cancel(job, run, &by),
        UserRequest::CancelChain { chain, by, groups } => {
            engine.cancel_chain(chain, &by, |group| groups.includes(group))
        }
        UserRequest::CancelBackfill {
            backfill,
            by,
            groups,
        } => engine.cancel_backfill(backfill, &by, |group| groups.includes(group)),
        UserRequest::Drain {
            group,
            executor,
            until,
        } => engine.drain(group, &executor, until)?,
        UserRequest::DismissAlarm(job, alarm) => engine.dismiss_alarm(job, alarm),
    }
    Ok(Vec::new())
}
