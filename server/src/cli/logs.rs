//! `onbeat logs`: prints the log of a run or of one of its items, or searches all logs.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::ensure;
use onbeat_model::{LogMatch, RunFilter, Zone};

use super::client::{Client, Connection};
use super::log_printer::{Format, LogPrinter};
use super::log_source::{LogSource, RunItem};
use super::output::{self, Stream};
use super::{log_search, lookup, wording};

#[derive(clap::Args)]
pub struct Logs {
    /// A run's id, or a job for its latest run. With --search, only this job's logs are searched
    #[arg(value_name = "RUN|JOB", required_unless_present = "search")]
    name: Option<String>,
    /// The log of the fan-out's item with this key, and not those of its first task and `then`
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    item: Option<String>,
    /// Keeps printing until the run, or the item, has ended
    #[arg(long, short)]
    follow: bool,
    /// Starts this many lines before the end of each attempt's log
    #[arg(long, value_name = "LINES")]
    tail: Option<u64>,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
struct Search {
    /// Prints the lines of all stored logs that have this text, newest first and as they are found
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["item", "follow", "tail"])]
    search: Option<String>,
    /// Searches only this group's runs
    #[arg(long, requires = "search")]
    group: Option<String>,
    /// Searches only the runs of the jobs that have this tag
    #[arg(long, requires = "search")]
    tag: Option<String>,
    /// The earliest scheduled time or day to search, in the job's zone or else in UTC
    #[arg(long, value_name = "TIME", requires = "search")]
    from: Option<String>,
    /// The latest
    #[arg(long, value_name = "TIME", requires = "search")]
    to: Option<String>,
    /// How many lines to find at most
    #[arg(long, default_value = "100", requires = "search")]
    limit: NonZeroUsize,
}

impl Logs {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let (None, Some(name)) = (&self.search.search, &self.name) else {
            return self
                .search
                .run(&client, self.name, self.connection.json)
                .await;
        };
        let run = lookup::find_run(&client, name).await?;
        match &self.item {
            Some(key) => {
                self.print(&client, RunItem::find(&client, run.id, key).await?)
                    .await
            }
            None => self.print(&client, run).await,
        }
    }

    async fn print(&self, client: &Client, mut source: impl LogSource) -> anyhow::Result<()> {
        let format = if self.connection.json {
            Format::JsonLines
        } else {
            Format::Text(Stream::Out)
        };
        let mut printer = LogPrinter::new(client, format, self.tail);
        if self.follow {
            printer.follow(&mut source, Duration::MAX).await?;
        } else {
            printer.print_new_lines(&source).await?;
        }
        // Work that reached no executor has no log, and its state says why.
        let reached_no_executor = source
            .attempts()
            .iter()
            .all(|attempt| attempt.executor.is_none());
        if self.follow || reached_no_executor {
            output::notice(source.summary());
        }
        ensure!(printer.is_complete(), "The log is not complete.");
        Ok(())
    }
}

impl Search {
    async fn run(self, client: &Client, job: Option<String>, is_json: bool) -> anyhow::Result<()> {
        let Self {
            search,
            group,
            tag,
            from,
            to,
            limit,
        } = self;
        let job = match job {
            Some(job) => {
                ensure!(
                    lookup::parse_run_id(&job).is_none(),
                    "--search takes a job, not a run. To search one run's log, pipe it to grep."
                );
                Some(lookup::find_job(client, &job).await?.id)
            }
            None => None,
        };
        let filter = RunFilter {
            search,
            group,
            job,
            tag,
            from,
            to,
            ..RunFilter::default()
        };
        let print = |found: LogMatch| {
            if is_json {
                Stream::Out.write(&(serde_json::to_string(&found)? + "\n"))
            } else {
                output::print(match_line(&found))
            }
        };
        log_search::lines(client, filter, limit.get(), print).await
    }
}

fn match_line(found: &LogMatch) -> String {
    let LogMatch {
        run,
        group,
        job_name,
        line_number,
        text,
        ..
    } = found;
    let scheduled_at = wording::time(Some(found.scheduled_at), Zone::UTC);
    let item = found
        .item
        .as_ref()
        .map(|key| format!("item {key}, "))
        .unwrap_or_default();
    format!("{run}  {group}/{job_name}  {scheduled_at}  {item}line {line_number}: {text}")
}
