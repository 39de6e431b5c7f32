use onbeat_model::{BulkRequest, Conflict, Flaw, JobChange, JobId, Refusal};

use super::{Caller, Scheduler};

const MAX_JOBS: usize = 200;

impl Scheduler {
    /// Changes each job that it can, and gives the others with the reason.
    pub async fn change_jobs(
        &self,
        caller: &Caller,
        request: BulkRequest,
    ) -> Result<Vec<(JobId, Refusal)>, Refusal> {
        let BulkRequest { change, ids: mut left } = request;
        if left.len() > MAX_JOBS {
            return Err(Flaw::TooMany { max: MAX_JOBS }.at("ids").into());
        }
        left.sort();
        left.dedup();
        loop {
            let mut refused = Vec::new();
            for &id in &left {
                let outcome = match change {
                    JobChange::Start => self.start_job(caller, id).await.map(drop),
                    JobChange::Stop => self.stop_job(caller, id).await.map(drop),
                    JobChange::Delete => self.delete_job(caller, id).await,
                };
                refused.extend(outcome.err().map(|refusal| (id, refusal)));
            }
            // A parent can go once its children have, and they may have come later in the list.
            let awaited =
                refused.iter().any(|(_, why)| matches!(why, Refusal::Conflict(Conflict::Awaited { .. })));
            if !awaited || refused.len() == left.len() {
                return Ok(refused);
            }
            left = refused.into_iter().map(|(id, _)| id).collect();
        }
    }
}
