//! `onbeat logs`: prints the log of a run, or of one of its items.

use std::time::Duration;

use anyhow::ensure;

use super::client::{Client, Connection};
use super::log_printer::{Format, LogPrinter};
use super::log_source::{LogSource, RunItem};
use super::lookup;
use super::output::{self, Stream};

#[derive(clap::Args)]
pub struct Logs {
    /// A run's id, or a job for its latest run
    #[arg(value_name = "RUN|JOB")]
    name: String,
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
    connection: Connection,
}

impl Logs {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let run = lookup::find_run(&client, &self.name).await?;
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
