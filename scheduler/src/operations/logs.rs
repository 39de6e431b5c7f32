use onbeat_model::{LogPage, LogQuery, Refusal, RunId, Subject};

use super::{Caller, Scheduler, runs};
use crate::record::AttemptRecord;
use crate::store::groups;
use crate::xxl::Log;

impl Scheduler {
    /// Reads from the executor that the attempt was sent to.
    pub async fn read_log(&self, _: &Caller, id: RunId, query: LogQuery) -> Result<LogPage, Refusal> {
        let from = query.cursor.unwrap_or(1).max(1);
        let db = self.0.store.read().await?;
        // The state is read before the log, so "ended, and nothing new" cannot miss the last lines.
        let run = runs::existing(&db, id).await?;
        let was_sent = |attempt: &&AttemptRecord| !attempt.is_unsent() && attempt.log_key().is_some();
        let attempt = match query.attempt {
            Some(wanted) => Some(
                run.attempts
                    .iter()
                    .find(|attempt| attempt.id == wanted)
                    .ok_or(Refusal::NotFound(Subject::Attempt))?,
            ),
            None => run.attempts.iter().rfind(was_sent),
        };
        let is_open = attempt.map_or(run.state(), AttemptRecord::state).is_open();
        let nothing_new = LogPage {
            attempt: attempt.map(|attempt| attempt.id),
            text: String::new(),
            next: is_open.then_some(from),
        };
        let place =
            attempt.filter(was_sent).and_then(|attempt| attempt.executor.as_ref().zip(attempt.log_key()));
        let Some((address, key)) = place else { return Ok(nothing_new) };

        let unavailable =
            |cause: &dyn std::fmt::Display| Refusal::LogUnavailable { detail: format!("{address}: {cause}") };
        let executor = groups::executor(&db, run.group, address)
            .await?
            .ok_or_else(|| unavailable(&"no longer registered"))?;
        drop(db);
        let was_refused = matches!(
            attempt.and_then(|attempt| attempt.reason.as_ref()),
            Some(onbeat_model::Reason::Refused { .. })
        );
        match self.0.client.log(&executor.target, key, from).await.map_err(|failure| unavailable(&failure))? {
            Log::Lines { text, next } if !text.is_empty() => {
                Ok(LogPage { text, next: Some(next), ..nothing_new })
            }
            Log::Lines { .. } => Ok(nothing_new),
            // A log appears only when the handler starts.
            Log::Missing | Log::Refused(_) if is_open || was_refused => Ok(nothing_new),
            Log::Missing => Err(unavailable(&"no log of this attempt")),
            Log::Refused(reason) => Err(unavailable(&reason)),
        }
    }
}
