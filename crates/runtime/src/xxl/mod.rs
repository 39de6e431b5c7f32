//! Calls executors that speak XXL-JOB's protocol, in any of its four dialects.

mod header_case;
mod http;
mod log;
mod pool;
mod run;
mod warnings;

use onbeat_engine::{Answer, Call, CallKind, Finding, Presence};
use onbeat_model::JobId;
use onbeat_protocol::xxl::JobRequest;
use onbeat_records::{LogKey, Target, Trace};
use serde::Serialize;
use serde::de::IgnoredAny;

pub(crate) use http::{CallError, Client};

impl Client {
    pub async fn perform(&self, Call { target, kind, .. }: &Call) -> Answer {
        match kind {
            CallKind::Run(order) => {
                let (delivery, dialect) = self.run(target, order).await;
                Answer::Delivery(delivery, dialect)
            }
            CallKind::Dismiss | CallKind::CopyLog(_) => Answer::Done,
            CallKind::Kill { job, .. } => {
                Answer::Presence(self.about_job(target, "kill", *job).await)
            }
            CallKind::Probe {
                job, idle: true, ..
            }
            | CallKind::CheckIdle { job } => {
                Answer::Presence(self.about_job(target, "idleBeat", *job).await)
            }
            CallKind::Beat | CallKind::Probe { .. } => Answer::Presence(self.beat(target).await),
            CallKind::Inquire {
                job, log, witness, ..
            } => self.inquire(target, *job, *log, *witness).await,
        }
    }

    async fn beat(&self, target: &Target) -> Presence {
        self.presence(target, "beat", &serde_json::json!({})).await
    }

    async fn about_job(&self, target: &Target, path: &str, job: JobId) -> Presence {
        self.presence(target, path, &JobRequest { job_id: job.0 })
            .await
    }

    async fn presence(&self, target: &Target, path: &str, body: &impl Serialize) -> Presence {
        match self
            .post::<IgnoredAny>(target, path, body, http::QUICK_TIMEOUT)
            .await
        {
            Ok(reply) if reply.is_success() => Presence::Yes,
            Ok(_) | Err(CallError::Rejected { .. }) => Presence::No,
            Err(_) => Presence::Silent,
        }
    }

    async fn inquire(
        &self,
        target: &Target,
        job: JobId,
        log: Option<LogKey>,
        witness: Option<LogKey>,
    ) -> Answer {
        let _permit = self.inquiry_permit(target).await;
        let request = JobRequest { job_id: job.0 };
        let reply = self.post::<IgnoredAny>(target, "idleBeat", &request, http::QUICK_TIMEOUT);
        let idle = match reply.await {
            Ok(reply) if reply.is_success() => true,
            // "Busy" has the same code as "wrong token". A beat tells them apart.
            Ok(_) | Err(CallError::Rejected { .. }) if self.beat(target).await == Presence::Yes => {
                false
            }
            Err(CallError::NoConnection { was_refused, .. }) => {
                return Answer::NoConnection { was_refused };
            }
            _ => return Answer::Finding(None),
        };
        Answer::Finding(self.find_trace(target, idle, log, witness).await)
    }

    /// Looks for the attempt in the executor's logs, if `log` is given.
    async fn find_trace(
        &self,
        target: &Target,
        idle: bool,
        log: Option<LogKey>,
        witness: Option<LogKey>,
    ) -> Option<Finding> {
        let Some(log) = log else {
            return Some(Finding {
                idle,
                trace: Trace::Unknown,
                waited_ms: 0,
            });
        };
        let trace = match (self.has_log(target, log).await.ok()?, witness) {
            (Some(true), _) => Trace::Arrived,
            // A recreated container has no log of the attempt either, but then it has none of the witness.
            (Some(false), Some(witness))
                if self.has_log(target, witness).await.ok()? == Some(true) =>
            {
                Trace::NeverArrived
            }
            _ => Trace::Unknown,
        };
        Some(Finding {
            idle,
            trace,
            waited_ms: 0,
        })
    }
}
