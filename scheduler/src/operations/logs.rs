use onbeat_model::{ExecutorState, LogPage, LogQuery, Reason, Refusal, Right, RunId, Subject};

use super::{Caller, Scheduler, runs};
use crate::record::AttemptRecord;
use crate::store::{groups, logs};
use crate::xxl::Log;

impl Scheduler {
    /// The server holds the logs that came over a link, and copies of listening executors' failures.
    /// Any other is read from the executor.
    pub async fn read_log(&self, caller: &Caller, id: RunId, query: LogQuery) -> Result<LogPage, Refusal> {
        let from = query.cursor.unwrap_or(1).max(1);
        let db = self.0.store.read().await?;
        // The state is read before the log, so "ended, and nothing new" cannot miss the last lines.
        let run = runs::existing(&db, caller, Right::View, id).await?;
        // On the link, lines can be stored before the attempt's start is.
        let may_have_log =
            |attempt: &&AttemptRecord| attempt.log_key().is_some_and(|key| key.time <= self.now());
        let attempt = match query.attempt {
            Some(wanted) => Some(
                run.attempts
                    .iter()
                    .find(|attempt| attempt.id == wanted)
                    .ok_or(Refusal::NotFound(Subject::Attempt))?,
            ),
            None => run
                .verdict()
                .filter(|verdict| verdict.state().is_failure())
                .filter(may_have_log)
                .or_else(|| run.attempts.iter().rfind(may_have_log)),
        };
        let is_open = attempt.map_or(run.state(), AttemptRecord::state).is_open();
        let nothing_new = LogPage {
            attempt: attempt.map(|attempt| attempt.id),
            text: String::new(),
            next: is_open.then_some(from),
        };
        let page = |text: String, next| {
            if text.is_empty() {
                nothing_new.clone()
            } else {
                LogPage { text, next: Some(next), ..nothing_new }
            }
        };
        let place =
            attempt.filter(may_have_log).and_then(|attempt| attempt.executor.as_ref().zip(attempt.log_key()));
        let Some((address, key)) = place else { return Ok(nothing_new) };

        let mut stored = None;
        if let Some(end) = logs::end(&db, key.attempt).await? {
            let from =
                query.tail.filter(|_| query.cursor.is_none()).map_or(from, |tail| end.saturating_sub(tail));
            stored =
                Some(logs::read(&db, key.attempt, from).await.map(|lines| page(lines.text, lines.next))?);
        }
        let executor = groups::executor(&db, run.group, address).await?;
        drop(db);
        let is_live = executor.as_ref().is_some_and(|executor| executor.state == ExecutorState::Live);
        if address.is_link() || (stored.is_some() && !is_live) {
            return Ok(stored.unwrap_or(nothing_new));
        }

        let was_refused =
            matches!(attempt.and_then(|attempt| attempt.reason.as_ref()), Some(Reason::Refused { .. }));
        let reply = match executor {
            Some(executor) => self
                .0
                .network
                .xxl
                .log(&executor.target, key, from)
                .await
                .map_err(|failure| failure.to_string()),
            None => Err("no longer registered".to_owned()),
        };
        let cause = match reply {
            Ok(Log::Lines { text, next }) => return Ok(page(text, next)),
            // A log appears only when the handler starts.
            Ok(Log::Missing | Log::Refused(_)) if is_open || was_refused => return Ok(nothing_new),
            Ok(Log::Missing) => "no log of this attempt; it may have expired there".to_owned(),
            Ok(Log::Refused(cause)) | Err(cause) => cause,
        };
        stored.ok_or_else(|| Refusal::LogUnavailable { detail: format!("{address}: {cause}") })
    }
}
