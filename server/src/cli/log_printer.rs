//! Prints the logs of a run's or an item's attempts, each line once, while shards run side by side and retries join them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use onbeat_model::{Attempt, AttemptId, LogPage, LogQuery, RunState};
use reqwest::StatusCode;
use serde_json::json;

use super::client::{Client, ErrorReply};
use super::log_source::LogSource;
use super::output::{self, Stream};
use super::wording;

/// Many runs end within a few milliseconds, so the first polls come sooner than those that follow new lines.
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(2);
const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How many pages of one open attempt are printed in one poll, so that a shard with a busy log cannot keep the other
/// shards from being shown.
const MAX_PAGES_PER_POLL: usize = 20;

/// A fan-out's counts are printed at most this often.
const ITEM_COUNTS_INTERVAL: Duration = Duration::from_secs(2);

pub enum Format {
    Text(Stream),
    JsonLines,
}

pub struct LogPrinter<'a> {
    client: &'a Client,
    format: Format,
    tail: Option<u64>,
    progress: HashMap<AttemptId, Progress>,
    /// Whether there will be another poll, which can print the pages that this one leaves.
    is_following: bool,
}

/// How far the log of one attempt has been printed.
#[derive(Clone, Copy, Default)]
struct Progress {
    cursor: Option<u64>,
    is_done: bool,
    is_unavailable: bool,
}

impl<'a> LogPrinter<'a> {
    pub fn new(client: &'a Client, format: Format, tail: Option<u64>) -> Self {
        Self {
            client,
            format,
            tail,
            progress: HashMap::new(),
            is_following: false,
        }
    }

    /// Prints new lines and keeps `source` up to date. It returns when that has ended and its whole log is printed, or
    /// when it is still open after `timeout`.
    pub async fn follow(
        &mut self,
        source: &mut impl LogSource,
        timeout: Duration,
    ) -> anyhow::Result<()> {
        let started = Instant::now();
        let mut counts_printed = None;
        let mut counts_printed_at = started;
        self.is_following = true;
        let mut interval = FIRST_POLL_INTERVAL;
        loop {
            let has_printed = self.print_new_lines(source).await?;
            if !source.is_open() {
                return Ok(());
            }
            if let Some(counts) = source.fan_out()
                && counts_printed != Some(counts)
                && counts_printed_at.elapsed() >= ITEM_COUNTS_INTERVAL
            {
                output::notice(format_args!("{}.", wording::item_counts(&counts)));
                counts_printed = Some(counts);
                counts_printed_at = Instant::now();
            }
            let longest = if has_printed {
                BUSY_POLL_INTERVAL
            } else {
                MAX_POLL_INTERVAL
            };
            interval = longest.min(interval * 3 / 2);
            tokio::time::sleep(interval.min(timeout.saturating_sub(started.elapsed()))).await;
            source.refresh(self.client).await?;
            if source.is_open() && started.elapsed() >= timeout {
                return Ok(());
            }
        }
    }

    /// Prints what has been logged since the last call, and returns whether anything was printed.
    pub async fn print_new_lines(&mut self, source: &impl LogSource) -> anyhow::Result<bool> {
        let mut has_printed = false;
        for attempt in source
            .attempts()
            .iter()
            .filter(|attempt| attempt.state != RunState::Queued)
        {
            let is_new = !self.progress.contains_key(&attempt.id);
            if is_new && attempt.then && attempt.number == 1 {
                output::notice("Then:");
            }
            if is_new && attempt.number > 1 {
                output::notice(format_args!(
                    "{}Attempt {}:",
                    shard_prefix(attempt),
                    attempt.number
                ));
            }
            let mut progress = self.progress.get(&attempt.id).copied().unwrap_or_default();
            has_printed |= self.print_attempt(source, attempt, &mut progress).await?;
            self.progress.insert(attempt.id, progress);
        }
        Ok(has_printed)
    }

    /// Tells whether every attempt's log could be fetched.
    pub fn is_complete(&self) -> bool {
        self.progress
            .values()
            .all(|progress| !progress.is_unavailable)
    }

    async fn print_attempt(
        &self,
        source: &impl LogSource,
        attempt: &Attempt,
        progress: &mut Progress,
    ) -> anyhow::Result<bool> {
        let mut pages = 0;
        let has_page_limit = self.is_following && attempt.state.is_open();
        while !progress.is_done && (!has_page_limit || pages < MAX_PAGES_PER_POLL) {
            let tail = self.tail.filter(|_| progress.cursor.is_none());
            let query = LogQuery {
                item: source.item_key().map(str::to_owned),
                attempt: Some(attempt.id),
                cursor: progress.cursor,
                tail,
            };
            let page: LogPage = match self
                .client
                .get(&format!("/runs/{}/log", source.run_id()), &query)
                .await
            {
                // A log that an executor does not deliver is no reason to lose the outcome or the other attempts' logs.
                Err(error) if is_log_unavailable(&error) => {
                    if !progress.is_unavailable {
                        output::notice(error);
                    }
                    progress.is_unavailable = true;
                    progress.is_done = !attempt.state.is_open();
                    break;
                }
                page => page?,
            };
            *progress = Progress {
                cursor: page.next,
                is_done: page.next.is_none(),
                is_unavailable: false,
            };
            if page.text.is_empty() {
                break;
            }
            self.print_lines(attempt, &page.text)?;
            pages += 1;
        }
        Ok(pages > 0)
    }

    fn print_lines(&self, attempt: &Attempt, text: &str) -> anyhow::Result<()> {
        let lines = text.split_terminator('\n');
        match self.format {
            Format::Text(stream) => {
                let prefix = shard_prefix(attempt);
                stream.write(
                    &lines
                        .flat_map(|line| [&prefix, line, "\n"])
                        .collect::<String>(),
                )
            }
            Format::JsonLines => {
                let object = |line| {
                    let mut object =
                        json!({"shard": attempt.shard, "attempt": attempt.number, "line": line});
                    if attempt.then {
                        object["then"] = json!(true);
                    }
                    object
                };
                Stream::Out.write(
                    &lines
                        .map(|line| object(line).to_string() + "\n")
                        .collect::<String>(),
                )
            }
        }
    }
}

fn shard_prefix(attempt: &Attempt) -> String {
    if attempt.shard_total > 1 {
        format!("[shard {}] ", attempt.shard)
    } else {
        String::new()
    }
}

fn is_log_unavailable(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<ErrorReply>()
        .is_some_and(|problem| problem.status == StatusCode::FAILED_DEPENDENCY)
}
