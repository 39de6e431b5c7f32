//! What a trigger reads before and after its commit. Programs trigger jobs by the thousand, so the usual trigger shares
//! each read with others.

use onbeat_model::{
    ChosenTime, JobId, OperationError, Right, Run, RunId, Subject, Time, TriggerRequest,
};
use onbeat_records::{JobRecord, RunRecord};
use onbeat_store::jobs::JobLabel;
use onbeat_store::{self as store, Db, Store};

use crate::ancestry::Ancestors;
use crate::batching::BatchReader;
use crate::caller::Caller;
use crate::workload::{pause, pause_for_call};

pub(crate) struct TriggerReads {
    jobs: BatchReader<JobId, JobLabel>,
    runs_with_one_attempt: BatchReader<RunId, RunRecord>,
}

impl TriggerReads {
    pub fn new(store: &Store) -> Self {
        Self {
            jobs: BatchReader::new(store.clone(), |store, ids| async move {
                store::jobs::labels(store.readers(), &ids).await
            }),
            runs_with_one_attempt: BatchReader::new(store.clone(), |store, ids| async move {
                let runs = store::runs::with_one_attempt(store.readers(), &ids).await?;
                Ok(runs.into_iter().map(|run| (run.id, run)).collect())
            }),
        }
    }

    /// Finds a job to which the caller has the right.
    pub(crate) async fn job(
        &self,
        caller: &Caller,
        right: Right,
        id: JobId,
    ) -> Result<JobLabel, OperationError> {
        let job = pause_for_call(self.jobs.get(id)).await??;
        let job = job.ok_or(OperationError::NotFound(Subject::Job))?;
        caller.require(right, job.group, Subject::Job)?;
        Ok(job)
    }

    /// Gives a run of `job`, unless it has several attempts or belongs to another group.
    pub(super) async fn simple_run(
        &self,
        job: JobLabel,
        id: RunId,
    ) -> Result<Option<Run>, OperationError> {
        let run = pause(self.runs_with_one_attempt.get(id)).await?;
        let run = run.filter(|run| run.group == job.group);
        Ok(run.map(|run| run.view(job.group_name, job.name, false)))
    }
}

/// Reads the request's `scheduled_at` by the schedule of the job or of its ancestors.
pub(super) async fn chosen_time(
    db: &impl Db,
    job: &JobRecord,
    request: &TriggerRequest,
    now: Time,
) -> Result<Option<ChosenTime>, OperationError> {
    let mut ancestors = Ancestors::default();
    let descent = ancestors.descent_of(db, job.id).await?;
    let mut periods = None;
    if job.is_join_of_all() && job.spec.schedule.is_none() {
        periods = ancestors.pairing_of(db, job).await?.periods;
    }
    Ok(request.chosen_time(&descent, periods.as_ref(), now)?)
}
