//! Takes over the runs that XXL-JOB had under way, and brings their results to them.
//!
//! An executor reports such a run under XXL-JOB's id, and may do so before the run is taken over. So a result is first
//! kept and then looked up, and a run is first stored and then given what has been kept. One of the two always finds
//! the other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use onbeat_model::{AttemptId, OperationError, RunState};
use onbeat_records::{Command, ForeignRun, GroupScope, Partitions, Report, ResultMark, ZoneMark};
use onbeat_store::{self as store, CHUNK, Db, Store, imports};

use crate::runtime::Runtime;

/// Onbeat's own ids are times in microseconds, and so far above this.
const HIGHEST_FOREIGN_ID: i64 = 1 << 48;
/// How many results are kept for runs that have not been taken over.
const MAX_KEPT_RESULTS: u64 = 10_000;

#[derive(Clone)]
pub(crate) struct ForeignRuns {
    pub store: Store,
    pub runtime: Arc<dyn Runtime>,
}

impl ForeignRuns {
    /// Returns how many of the runs were new.
    pub(super) async fn take_over(&self, runs: Vec<ForeignRun>) -> Result<usize, OperationError> {
        let mut known = HashSet::new();
        for runs in runs.chunks(CHUNK) {
            let logs = Vec::from_iter(runs.iter().map(|run| run.log));
            let stored = imports::runs_for_logs(self.store.readers(), &logs).await?;
            known.extend(
                stored
                    .iter()
                    .filter_map(|run| Some((run.job, run.imported_log()?.0))),
            );
        }
        let new = Vec::from_iter(
            runs.into_iter()
                .filter(|run| !known.contains(&(run.job, run.log))),
        );
        let command_for = |held: Partitions| {
            Command::TakeOver(
                new.iter()
                    .filter(|run| held.has(run.job))
                    .cloned()
                    .collect(),
            )
        };
        let partitions = new.iter().map(|run| run.job).collect();
        let taken_over = self.runtime.command_each(partitions, &command_for).await?;
        self.deliver_kept_results().await?;
        Ok(taken_over.runs.len())
    }

    /// Gives the reports that are about XXL-JOB's runs the ids of those runs here. The others stay as they are.
    pub async fn translate(
        &self,
        mut reports: Vec<Report>,
        scope: &GroupScope,
    ) -> store::Result<Vec<Report>> {
        let is_foreign = |report: &Report| report.attempt.0 <= HIGHEST_FOREIGN_ID;
        if !reports.iter().any(is_foreign) {
            return Ok(reports);
        }
        let Some(import) =
            imports::mark::<ZoneMark>(self.store.readers(), ZoneMark::ORIGIN).await?
        else {
            return Ok(reports);
        };
        let foreign = Vec::from_iter(reports.extract_if(.., |report| is_foreign(report)));
        if import.awaits_start {
            self.keep(&foreign, scope).await?;
        }
        reports.extend(self.with_own_ids(foreign, scope).await?);
        // A result that has been kept is not one to warn of.
        reports.retain(|report| !import.awaits_start || !is_foreign(report));
        Ok(reports)
    }

    async fn keep(&self, reports: &[Report], scope: &GroupScope) -> store::Result<()> {
        let db = self.store.write().await?;
        let room = MAX_KEPT_RESULTS.saturating_sub(imports::count_marks::<ResultMark>(&db).await?);
        let mark = |report: &Report| {
            let mark = ResultMark {
                state: report.state,
                message: report.message.clone(),
                groups: scope.0.clone(),
            };
            (report.attempt.to_string(), mark)
        };
        let marks: HashMap<_, _> = reports.iter().take(room as usize).map(mark).collect();
        imports::save_marks(&db, &Vec::from_iter(marks)).await?;
        store::commit(db).await
    }

    async fn deliver_kept_results(&self) -> Result<(), OperationError> {
        let mut by_sender = HashMap::<_, Vec<_>>::new();
        for (
            log,
            ResultMark {
                state,
                message,
                groups,
            },
        ) in imports::marks(self.store.readers()).await?
        {
            let report = |attempt| Report::new(attempt, state, message);
            by_sender
                .entry(groups)
                .or_default()
                .extend(log.parse().ok().map(report));
        }
        for (groups, reports) in by_sender {
            let scope = GroupScope(groups);
            let reports = self.with_own_ids(reports, &scope).await?;
            self.runtime.store_results(reports, scope).await?;
        }
        let db = self.store.write_with_edit_lock().await?;
        set_awaits_start(&db, false).await?;
        imports::delete_marks::<ResultMark>(&db).await?;
        Ok(store::commit(db).await?)
    }

    async fn with_own_ids(
        &self,
        mut reports: Vec<Report>,
        scope: &GroupScope,
    ) -> store::Result<Vec<Report>> {
        for reports in reports.chunks_mut(CHUNK) {
            let logs = Vec::from_iter(reports.iter().map(|report| report.attempt.0));
            let runs = imports::runs_for_logs(self.store.readers(), &logs).await?;
            let own_ids: HashMap<AttemptId, AttemptId> = runs
                .iter()
                .filter(|run| scope.includes(run.group))
                .filter_map(|run| {
                    let sent = run.attempts.first()?;
                    let is_awaited = matches!(sent.state(), RunState::Running | RunState::Lost);
                    run.imported_log().zip(is_awaited.then_some(sent.id))
                })
                .collect();
            for report in reports {
                report.attempt = own_ids
                    .get(&report.attempt)
                    .copied()
                    .unwrap_or(report.attempt);
            }
        }
        Ok(reports)
    }
}

/// Says whether results for XXL-JOB's runs are kept. The transaction must hold the edit lock.
pub(super) async fn set_awaits_start(db: &impl Db, awaits_start: bool) -> store::Result<()> {
    let Some(mut import) = imports::mark::<ZoneMark>(db, ZoneMark::ORIGIN).await? else {
        return Ok(());
    };
    import.awaits_start = awaits_start;
    imports::save_marks(db, &[(ZoneMark::ORIGIN.to_owned(), import)]).await
}
