//! Reads attempts' logs. The database holds the logs that came over a link, and the copies that were
//! made from listening executors. Any other log is read from its executor.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use onbeat_model::stack_trace::is_frame;
use onbeat_model::{
    AttemptId, Door, ExecutorFailure, ExecutorState, LogPage, LogQuery, OperationError, Reason,
    Right, RunId, Subject,
};
use onbeat_records::{AttemptRecord, Clock, LogKey, RunRecord};
use onbeat_store::{self as store, Db, Store};

use crate::caller::Caller;
use crate::lookup;
use crate::runtime::{ExecutorLog, Runtime};
use crate::workload::pause_for_call;

/// An alarm quotes this many of a log's last lines, and this many characters of each.
const EXCERPT_LINES: usize = 10;
const EXCERPT_LINE_LENGTH: usize = 300;
/// The frames of a stack trace are not quoted, so the lines are sought among this many.
const EXCERPT_SEARCH_LINES: u64 = 1000;
/// How long an alarm waits for an executor to provide the log.
const EXCERPT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Logs {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) runtime: Arc<dyn Runtime>,
}

impl Logs {
    /// Reads one page of a log. The page has no `next` once the attempt has ended and nothing is
    /// left to read.
    pub async fn read(
        &self,
        caller: &Caller,
        id: RunId,
        query: LogQuery,
    ) -> Result<LogPage, OperationError> {
        let from = query.cursor.unwrap_or(1).max(1);
        let db = self.store.read().await?;
        // The state is read before the log, so "ended, and nothing new" cannot miss the last lines.
        let mut run = lookup::run(&db, caller, Right::View, id).await?;
        if let Some(key) = &query.item {
            run = super::items::with_attempts_of(&db, run, key).await?;
        }
        let attempt = self.choose_attempt(&run, query.attempt)?;
        let is_open = attempt.map_or(run.has(|attempt| attempt.state().is_open()), |attempt| {
            attempt.state().is_open()
        });
        let nothing_new = LogPage {
            attempt: attempt.map(|attempt| attempt.id),
            text: String::new(),
            next: is_open.then_some(from),
            gaps: Vec::new(),
        };
        let page = |text: String, next| {
            if text.is_empty() {
                return nothing_new.clone();
            }
            LogPage {
                attempt: nothing_new.attempt,
                text,
                next: Some(next),
                gaps: Vec::new(),
            }
        };
        let Some(attempt) = attempt.filter(|attempt| self.may_have_log(attempt)) else {
            return Ok(nothing_new);
        };
        let Some((address, key)) = attempt.executor.as_ref().zip(attempt.log_key()) else {
            return Ok(nothing_new);
        };

        let log_tail = attempt.log_tail.as_deref();
        let mut stored = None;
        if let Some(end) = store::logs::end(&db, key.attempt, log_tail).await? {
            let from = match (query.cursor, query.tail) {
                (None, Some(tail)) => end.saturating_sub(tail),
                _ => from,
            };
            let (lines, gaps) =
                store::logs::read_with_gaps(&db, key.attempt, log_tail, from).await?;
            stored = Some(LogPage {
                gaps,
                ..page(lines.text, lines.next)
            });
        }
        let executor = store::groups::executor(&db, run.group, address).await?;
        drop(db);
        let is_live = executor
            .as_ref()
            .is_some_and(|executor| executor.state == ExecutorState::Live);
        if address.is_link() || (stored.is_some() && !is_live) {
            return Ok(stored.unwrap_or(nothing_new));
        }

        let key = LogKey {
            attempt: run.imported_log().unwrap_or(key.attempt),
            time: key.time,
        };
        let reply = match executor {
            Some(executor) => {
                let reading = self.runtime.read_executor_log(&executor.target, key, from);
                pause_for_call(reading).await?
            }
            None => Err(ExecutorFailure::NotRegistered),
        };
        let was_refused = matches!(attempt.reason, Some(Reason::Refused { .. }));
        let failure = match reply {
            Ok(ExecutorLog::Lines { text, next }) => return Ok(page(text, next)),
            // An executor has no log until the handler starts.
            Ok(ExecutorLog::Missing | ExecutorLog::Refused(_)) if is_open || was_refused => {
                return Ok(nothing_new);
            }
            Ok(ExecutorLog::Missing) => ExecutorFailure::NoLog,
            Ok(ExecutorLog::Refused(text)) => ExecutorFailure::Other(text),
            Err(failure) => failure,
        };
        stored.ok_or_else(|| OperationError::LogUnavailable {
            executor: address.clone(),
            failure: Box::new(failure),
        })
    }

    /// Gives the end of a run's log for an alarm. Any error gives `None`, because the alarm must go
    /// out regardless.
    pub async fn excerpt(&self, run: &RunRecord) -> Option<String> {
        let in_flight = || run.attempts.iter().rfind(|attempt| attempt.is_in_flight());
        let attempt = run.verdict().or_else(in_flight)?;
        let db = self.store.readers();
        let text = match store::logs::end(db, attempt.id, attempt.log_tail.as_deref())
            .await
            .ok()?
        {
            Some(end) => read_stored_last_lines(db, attempt, end).await.ok()?,
            None => {
                let reading = self.read_to_last_lines(run.id, attempt.id);
                tokio::time::timeout(EXCERPT_TIMEOUT, reading).await.ok()?
            }
        };
        let excerpt = last_lines(&text).trim_end().to_owned();
        (!excerpt.is_empty()).then_some(excerpt)
    }

    /// A listening executor cannot be asked for the end of a log, so all of it is read.
    async fn read_to_last_lines(&self, run: RunId, attempt: AttemptId) -> String {
        let server = Caller::administrator("", Door::Alarm, Ipv4Addr::LOCALHOST.into());
        let mut query = LogQuery {
            item: None,
            attempt: Some(attempt),
            cursor: None,
            tail: None,
        };
        let mut text = String::new();
        while let Ok(page) = self.read(&server, run, query.clone()).await
            && !page.text.is_empty()
        {
            text = last_lines(&(text + &page.text));
            query.cursor = page.next;
        }
        text
    }

    /// Unless an attempt is `wanted`, chooses the one that failed the run, or else the last that
    /// was sent.
    fn choose_attempt<'a>(
        &self,
        run: &'a RunRecord,
        wanted: Option<AttemptId>,
    ) -> Result<Option<&'a AttemptRecord>, OperationError> {
        if let Some(wanted) = wanted {
            let attempt = run.attempts.iter().find(|attempt| attempt.id == wanted);
            return attempt
                .map(Some)
                .ok_or(OperationError::NotFound(Subject::Attempt));
        }
        let failed = run
            .verdict()
            .filter(|attempt| attempt.state().is_failure() && self.may_have_log(attempt));
        Ok(failed.or_else(|| {
            run.attempts
                .iter()
                .rfind(|attempt| self.may_have_log(attempt))
        }))
    }

    /// The attempt's state cannot tell, because lines that come over a link can be stored before
    /// its start is.
    fn may_have_log(&self, attempt: &AttemptRecord) -> bool {
        attempt
            .log_key()
            .is_some_and(|key| key.time <= self.clock.now())
    }
}

async fn read_stored_last_lines(
    db: &impl Db,
    attempt: &AttemptRecord,
    end: u64,
) -> store::Result<String> {
    let mut text = String::new();
    let mut from = end.saturating_sub(EXCERPT_SEARCH_LINES);
    while from < end {
        let page = store::logs::read(db, attempt.id, attempt.log_tail.as_deref(), from).await?;
        if page.text.is_empty() {
            break;
        }
        text = last_lines(&(text + &page.text));
        from = page.next;
    }
    Ok(text)
}

fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .rev()
        .filter(|line| !is_frame(line))
        .take(EXCERPT_LINES)
        .collect();
    lines
        .into_iter()
        .rev()
        .flat_map(|line| line.chars().take(EXCERPT_LINE_LENGTH).chain(['\n']))
        .collect()
}
