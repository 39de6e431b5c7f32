//! The operations on runs. Those that make or stop a run are carried out by the engine that holds
//! the job.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use onbeat_model::{
    Action, AttemptId, BackfillPlan, BackfillRequest, BulkRunRequest, Chain, Conflict, Edge,
    InputError, JobId, OperationError, Page, PurgeRequest, Purged, RerunRequest, Right, Run,
    RunAction, RunFilter, RunId, RunState, Subject, SucceedRequest, TriggerRequest, Zone,
    parse_instant,
};
use onbeat_records::{
    AuditEntry, Clock, Command, GroupScope, JobRecord, Partitions, RunRecord, UserRequest,
};
use onbeat_store::run_lists::PageLimits;
use onbeat_store::{self as store, Db, Store, run_lists};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::trigger::{self, TriggerReads};
use super::view::view_runs;
use super::{backfill, chain, filter, page_size, purge, rerun};

use crate::caller::Caller;
use crate::runtime::Runtime;
use crate::workload::{pause, pause_for_call};
use crate::{audit, commands, lookup};

/// How long a wait for a run pauses when the run's engine cannot be reached.
const WAIT_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RUNS_IN_BULK: usize = 200;

pub struct Runs {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) trigger_reads: TriggerReads,
}

impl Runs {
    /// Lists the newest runs first. A page of very large runs ends before its `limit`. A filter with a text to find is
    /// for [`Self::search`].
    pub async fn list(
        &self,
        caller: &Caller,
        filter: &RunFilter,
    ) -> Result<Page<Run>, OperationError> {
        self.read_page(caller, filter, page_size::written_out).await
    }

    /// Like [`Self::list`], for a reader that does not write out every attempt's parameters, and so
    /// can take more runs at once.
    pub async fn list_for_summary(
        &self,
        caller: &Caller,
        filter: &RunFilter,
    ) -> Result<Page<Run>, OperationError> {
        self.read_page(caller, filter, page_size::in_memory).await
    }

    async fn read_page(
        &self,
        caller: &Caller,
        filter: &RunFilter,
        bytes_of: fn(&RunRecord) -> usize,
    ) -> Result<Page<Run>, OperationError> {
        let limits = PageLimits {
            runs: filter.page_size()?.into(),
            bytes: page_size::MAX_PAGE_BYTES,
            bytes_of,
        };
        let db = self.store.read().await?;
        let filter = filter::resolve(&db, caller, filter).await?;
        let page = run_lists::page(&db, filter, &limits).await?;
        let items = view_runs(&db, &page.runs).await?;
        let next = items.last().filter(|_| page.has_more).map(|run| run.id.0);
        Ok(Page { items, next })
    }

    pub async fn get(&self, caller: &Caller, id: RunId) -> Result<Run, OperationError> {
        let db = self.store.read().await?;
        let run = lookup::run(&db, caller, Right::View, id).await?;
        view_one(&db, run).await
    }

    pub async fn of_attempt(&self, caller: &Caller, id: AttemptId) -> Result<Run, OperationError> {
        let db = self.store.read().await?;
        let run = store::runs::of_attempts(&db, &[id])
            .await?
            .pop()
            .ok_or(OperationError::NotFound(Subject::Run))?;
        caller.require(Right::View, run.group, Subject::Run)?;
        view_one(&db, run).await
    }

    /// Counts the runs that are queued or running.
    pub async fn count_open(&self, caller: &Caller) -> Result<u64, OperationError> {
        let db = self.store.read().await?;
        let scope = caller.visible_groups();
        let queued = store::runs::count(&db, &scope, RunState::Queued).await?;
        let running = store::runs::count(&db, &scope, RunState::Running).await?;
        Ok(queued + running)
    }

    /// Returns the run once it has ended, or as it stands when the wait is over or the server shuts
    /// down.
    pub async fn wait(
        &self,
        caller: &Caller,
        id: RunId,
        wait: Duration,
    ) -> Result<Run, OperationError> {
        let deadline = Instant::now() + wait;
        let shutdown = self.runtime.shutdown();
        loop {
            let is_last_look = Instant::now() >= deadline || shutdown.is_cancelled();
            let run = self.get(caller, id).await?;
            if is_last_look || !run.state.is_open() {
                return Ok(run);
            }
            // Thousands of requests may wait, so none keeps its run meanwhile.
            drop(run);
            pause(shutdown.run_until_cancelled(timeout_at(deadline, self.await_end(id)))).await;
        }
    }

    /// Runs a job now, even a stopped one. The job's `overlap` applies to the run as to any other.
    pub async fn trigger(
        &self,
        caller: &Caller,
        id: JobId,
        request: &TriggerRequest,
    ) -> Result<Run, OperationError> {
        let request = request.validate()?;
        let params = request.params.clone();
        let job = self.trigger_reads.job(caller, Right::Operate, id).await?;
        let mut chosen_time = None;
        if request.scheduled_at.is_some() {
            let db = self.store.read().await?;
            let job = lookup::job(&db, caller, Right::Operate, id).await?;
            chosen_time = trigger::chosen_time(&db, &job, &request, self.clock.now()).await?;
        }

        let entry =
            audit::labelled_job_entry(self.clock.now(), caller, Action::TriggerJob, id, &job)
                .after(&audit::with_short_params(json!(request)));
        let has_key = request.idempotency_key.is_some();
        let trigger = UserRequest::Trigger {
            job: id,
            request,
            chosen_time,
            may_give_commands: caller.may(Right::EditScripts, job.group),
        };
        let made = self.request_run(id, trigger, entry).await;
        if made == Err(OperationError::NotFound(Subject::Job)) {
            // The engine also lacks a job whose row is unreadable, which is another error.
            lookup::job(&self.store.read().await?, caller, Right::Operate, id).await?;
        }
        let made = made?;
        let run = match self.trigger_reads.simple_run(job, made).await? {
            Some(run) => Ok(run),
            None => self.get(caller, made).await,
        };
        let run = match run {
            // The key was used in a group that the job has left.
            Err(OperationError::NotFound(Subject::Run)) if has_key => {
                return Err(Conflict::KeySpent.into());
            }
            run => run?,
        };
        // A repeated idempotency key gives the earlier run, which may have other parameters.
        let has_other_time = chosen_time.is_some_and(|chosen| chosen.at != run.scheduled_at);
        if has_other_time || params.is_some_and(|params| params != run.params) {
            return Err(Conflict::KeyReused.into());
        }
        Ok(run)
    }

    /// Runs the times that the job's schedule gives in a past range, one after another. Returns the
    /// runs, oldest first.
    pub async fn backfill(
        &self,
        caller: &Caller,
        id: JobId,
        request: &BackfillRequest,
    ) -> Result<Vec<Run>, OperationError> {
        let db = self.store.read().await?;
        let job = lookup::job(&db, caller, Right::Operate, id).await?;
        let times = backfill::plan(&db, &job, request, self.clock.now())
            .await?
            .times;
        drop(db);
        if times.is_empty() {
            return Err(Conflict::NothingToBackfill.into());
        }
        let entry = self
            .audit_entry(caller, Action::BackfillJob, &job)
            .after(request);
        let backfill = UserRequest::Backfill(id, times);
        let ids = commands::send(&*self.runtime, id, backfill, entry).await?;

        let db = self.store.read().await?;
        let runs = store::runs::get_many(&db, &ids).await?;
        Ok(view_runs(&db, &runs).await?)
    }

    /// Says what [`Self::backfill`] would do.
    pub async fn plan_backfill(
        &self,
        caller: &Caller,
        id: JobId,
        request: &BackfillRequest,
    ) -> Result<BackfillPlan, OperationError> {
        let db = self.store.read().await?;
        let job = lookup::job(&db, caller, Right::Operate, id).await?;
        backfill::plan(&db, &job, request, self.clock.now()).await
    }

    /// Cancels the open runs of a run's backfill and their children, in the groups that the caller may operate.
    pub async fn cancel_backfill(&self, caller: &Caller, id: RunId) -> Result<(), OperationError> {
        let (run, entry) = self.prepare(caller, Action::CancelBackfill, id).await?;
        let cancel = UserRequest::CancelBackfill {
            backfill: run.facts.backfill.ok_or(Conflict::NoBackfill)?,
            by: caller.name().to_owned(),
            groups: caller.groups_with(Right::Operate),
        };
        self.cancel_everywhere(id, cancel, entry).await
    }

    /// Declares an ended run done, which starts its children.
    pub async fn succeed(
        &self,
        caller: &Caller,
        id: RunId,
        request: &SucceedRequest,
    ) -> Result<Run, OperationError> {
        let note = request.note()?;
        let (run, entry) = self.prepare(caller, Action::MarkSucceeded, id).await?;
        let db = self.store.read().await?;
        // The children that start are those that the job has now.
        lookup::job(&db, caller, Right::Operate, run.job).await?;
        let is_done = |state: RunState| state == RunState::Succeeded || state.is_open();
        let later = rerun::later_runs(&db, GroupScope(None), &run).await?;
        drop(db);
        if let Some(later) = later
            .iter()
            .find(|later| is_done(later.state) && !is_done(run.state()))
        {
            return Err(Conflict::Repeated { run: later.id }.into());
        }
        let entry = Box::new(entry.after(&json!({"run": id, "note": note})));
        let mark = Command::MarkSucceeded {
            run: id,
            by: caller.name().to_owned(),
            note,
            entry,
        };
        self.runtime.require_writable()?;
        pause_for_call(self.runtime.command(run.job.into(), mark)).await??;
        self.get(caller, id).await
    }

    /// Cancels or reruns each run by itself, and gives for each the run that was cancelled or made. Reruns of one job
    /// go one at a time, in the order of their scheduled times.
    pub async fn change_many(
        &self,
        caller: &Caller,
        request: BulkRunRequest,
    ) -> Result<Vec<(RunId, Result<RunId, OperationError>)>, OperationError> {
        let BulkRunRequest { change, ids } = request;
        if ids.len() > MAX_RUNS_IN_BULK {
            return Err(InputError::TooMany {
                max: MAX_RUNS_IN_BULK,
            }
            .at("ids")
            .into());
        }
        let mut in_order = BTreeSet::new();
        let db = self.store.read().await?;
        for id in ids {
            let run = lookup::run(&db, caller, Right::Operate, id).await;
            in_order.insert((run.ok().map(|run| run.scheduled_at), id));
        }
        drop(db);
        let mut in_order = Vec::from_iter(in_order);
        if change == RunAction::Cancel {
            // A queued run would otherwise start when the one before it is cancelled.
            in_order.sort_by_key(|(_, id)| Reverse(*id));
        }
        let mut outcomes = Vec::new();
        for (_, id) in in_order {
            let run = match change {
                RunAction::Cancel => self.cancel(caller, id).await,
                RunAction::Rerun => {
                    self.make_rerun(caller, id, RerunRequest::default(), true)
                        .await
                }
            };
            outcomes.push((id, run.map(|run| run.id)));
        }
        Ok(outcomes)
    }

    /// Gives a run's chain as a whole, as far as the caller may see it.
    pub async fn chain(&self, caller: &Caller, id: RunId) -> Result<Chain, OperationError> {
        let db = self.store.read().await?;
        let run = lookup::run(&db, caller, Right::View, id).await?;
        chain::around(&db, caller, &run).await
    }

    /// Makes a new run for an ended run's scheduled time.
    pub async fn rerun(
        &self,
        caller: &Caller,
        id: RunId,
        request: RerunRequest,
    ) -> Result<Run, OperationError> {
        self.make_rerun(caller, id, request, false).await
    }

    async fn make_rerun(
        &self,
        caller: &Caller,
        id: RunId,
        request: RerunRequest,
        is_paced: bool,
    ) -> Result<Run, OperationError> {
        let request = request.validate()?;
        let db = self.store.read().await?;
        let earlier = lookup::run(&db, caller, Right::Operate, id).await?;
        let job = lookup::job(&db, caller, Right::Operate, earlier.job).await?;
        let mut audited = json!(request);
        audited["run"] = json!(id);
        let mut rerun = rerun::plan(&db, caller, &job, &earlier, request).await?;
        rerun.is_paced = is_paced;
        drop(db);
        let entry = self
            .audit_entry(caller, Action::Rerun, &job)
            .after(&audit::with_short_params(audited));
        let made = self
            .request_run(job.id, UserRequest::Rerun(rerun), entry)
            .await?;
        self.get(caller, made).await
    }

    /// A queued run ends at once, and a running one when its executor has stopped. An ended run
    /// stays as it is.
    pub async fn cancel(&self, caller: &Caller, id: RunId) -> Result<Run, OperationError> {
        let (run, entry) = self.prepare(caller, Action::CancelRun, id).await?;
        if run.state().is_open() {
            let cancel = UserRequest::Cancel {
                job: run.job,
                run: id,
                by: caller.name().to_owned(),
            };
            commands::send(&*self.runtime, run.job, cancel, entry).await?;
        }
        self.get(caller, id).await
    }

    /// Cancels every open run of a run's chain, in the groups that the caller may operate. Returns
    /// the chain's runs.
    pub async fn cancel_chain(
        &self,
        caller: &Caller,
        id: RunId,
    ) -> Result<Page<Run>, OperationError> {
        let (run, entry) = self.prepare(caller, Action::CancelChain, id).await?;
        let chain = run.chain();
        let cancel = UserRequest::CancelChain {
            chain,
            by: caller.name().to_owned(),
            groups: caller.groups_with(Right::Operate),
        };
        self.cancel_everywhere(id, cancel, entry).await?;
        let filter = RunFilter {
            chain: Some(chain),
            ..RunFilter::default()
        };
        self.list(caller, &filter).await
    }

    /// Removes ended runs whatever their retention. Open runs, the daily totals and idempotency keys
    /// stay, and so do a job's runs in groups that the caller may not edit.
    pub async fn purge(
        &self,
        caller: &Caller,
        request: &PurgeRequest,
    ) -> Result<Purged, OperationError> {
        let now = self.clock.now();
        let mut zone = Zone::UTC;
        let mut entries = Vec::new();
        if let Some(id) = request.job {
            let db = self.store.read().await?;
            let job = store::jobs::get(&db, id).await?;
            let job = job.ok_or(OperationError::NotFound(Subject::Job))?;
            for group in lookup::groups_of_job(&db, caller, Right::Edit, &job).await? {
                let entry = audit::job_entry_in(&db, now, caller, Action::PurgeRuns, (id, group));
                entries.push(entry.await?);
            }
            zone = job.spec.schedule.map_or(zone, |schedule| schedule.zone);
        } else {
            caller.require_admin()?;
            entries.push(audit::entry(now, caller, Action::PurgeRuns, ""));
        }
        let before = parse_instant(&request.before, zone, Edge::Start)
            .map_err(|error| error.at("before"))?;
        for entry in entries {
            audit::record(&self.store, entry.after(request)).await?;
        }
        let groups = caller.groups_with(Right::Edit);
        let removed = purge::remove(&self.store, request.job, &groups, before).await?;
        Ok(Purged { removed })
    }

    async fn cancel_everywhere(
        &self,
        id: RunId,
        cancel: UserRequest,
        entry: AuditEntry,
    ) -> Result<(), OperationError> {
        self.runtime.require_writable()?;
        // Every server gets the request, and the one that holds the named run audits it.
        let audited = |held: Partitions| {
            let entry = held.has(id).then(|| Box::new(entry.clone()));
            Command::UserRequest(cancel.clone(), entry)
        };
        self.runtime.command_each(Partitions::ALL, &audited).await?;
        // A parent may have ended on one server just after the child's server handled the request.
        // The second round finds the partition message that would start that child.
        if self.runtime.is_clustered() {
            let again = |_| Command::UserRequest(cancel.clone(), None);
            self.runtime.command_each(Partitions::ALL, &again).await?;
        }
        Ok(())
    }

    /// Returns when the run may have ended.
    async fn await_end(&self, id: RunId) {
        let waited = self.runtime.command(id.into(), Command::AwaitEnd(id)).await;
        if waited.is_err() {
            sleep(WAIT_RETRY_DELAY).await;
        }
    }

    /// Sends a request that makes one run, and returns that run.
    async fn request_run(
        &self,
        job: JobId,
        request: UserRequest,
        entry: AuditEntry,
    ) -> Result<RunId, OperationError> {
        let made = commands::send(&*self.runtime, job, request, entry).await?;
        made.first().copied().ok_or(OperationError::Unavailable)
    }

    /// Checks the right to operate on a run, and makes the audit entry.
    async fn prepare(
        &self,
        caller: &Caller,
        action: Action,
        id: RunId,
    ) -> Result<(RunRecord, AuditEntry), OperationError> {
        let db = self.store.read().await?;
        let run = lookup::run(&db, caller, Right::Operate, id).await?;
        let job = (run.job, run.group);
        let entry = audit::job_entry_in(&db, self.clock.now(), caller, action, job).await?;
        Ok((run, entry.after(&json!({"run": id}))))
    }

    fn audit_entry(&self, caller: &Caller, action: Action, job: &JobRecord) -> AuditEntry {
        audit::job_entry(self.clock.now(), caller, action, job)
    }
}

async fn view_one(db: &impl Db, record: RunRecord) -> Result<Run, OperationError> {
    view_runs(db, &[record])
        .await?
        .pop()
        .ok_or(OperationError::NotFound(Subject::Run))
}
