//! `onbeat trigger`: runs a job now, and can wait for the outcome.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use onbeat_model::{Job, Run, Span, TraceParent, TriggerRequest};

use super::client::{Client, Connection, OutcomeUnknown};
use super::log_printer::{Format, LogPrinter};
use super::output::{self, Stream};
use super::{exit_code, lookup, wording};

#[derive(clap::Args)]
pub struct Trigger {
    /// As group/name, or by its id
    job: String,
    /// In place of the job's own
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    params: Option<String>,
    /// The time that the run is for. A day stands for the job's scheduled time on it [default: now]
    #[arg(long, value_name = "TIME")]
    scheduled_at: Option<String>,
    /// The zone of that time [default: that of the schedule which the job goes back to]
    #[arg(long, requires = "scheduled_at")]
    zone: Option<String>,
    /// The one executor to run on: its address or, if it is on the link, its name
    #[arg(long, value_name = "NAME|ADDRESS")]
    executor: Option<String>,
    /// Follows the run's log, and exits with its outcome
    #[arg(long)]
    wait: bool,
    /// Gives up waiting after this long, such as 10m. The run carries on
    #[arg(long, value_name = "DURATION", requires = "wait")]
    timeout: Option<Span>,
    /// Repeating the command with the same key gives the same run [default: a random one]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Trigger {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        // The server takes a blank time, such as an unset shell variable leaves, for now.
        if self
            .scheduled_at
            .as_ref()
            .is_some_and(|time| time.trim().is_empty())
        {
            bail!("--scheduled-at is empty. Give a day or a time, or leave it out.");
        }
        // It takes a blank executor for any.
        if self
            .executor
            .as_ref()
            .is_some_and(|name| name.trim().is_empty())
        {
            bail!("--executor is empty. Name one, or leave it out.");
        }
        let client = self.connection.open()?;
        let job = lookup::find_job(&client, &self.job).await?;
        let run = self.create_run(&client, &job).await?;
        if self.wait {
            return self.wait_for(&client, &job, run).await;
        }
        if self.connection.json {
            output::json(&run)?;
        } else {
            output::print(run.id)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The request always has an idempotency key, because the client may send it more than once.
    async fn create_run(&self, client: &Client, job: &Job) -> anyhow::Result<Run> {
        // The server would ignore a blank key, such as an unset shell variable leaves.
        let key = self
            .idempotency_key
            .clone()
            .filter(|key| !key.trim().is_empty());
        let key = key.unwrap_or_else(|| format!("{:032x}", rand::random::<u128>()));
        let request = TriggerRequest {
            params: self.params.clone(),
            idempotency_key: Some(key.clone()),
            scheduled_at: self.scheduled_at.clone(),
            zone: self.zone.clone(),
            executor: self.executor.clone(),
            traceparent: inherited_trace(),
        };
        match client
            .post(&format!("/jobs/{}/trigger", job.id), &request)
            .await
        {
            Err(error) if error.is::<OutcomeUnknown>() => {
                bail!("{error} The run may exist: repeat the command with --idempotency-key {key}")
            }
            outcome => outcome,
        }
    }

    async fn wait_for(&self, client: &Client, job: &Job, mut run: Run) -> anyhow::Result<ExitCode> {
        output::notice(format_args!(
            "Waiting for run {} of {}.",
            run.id,
            job.spec.path()
        ));
        // With `--json`, standard output holds only the run.
        let stream = if self.connection.json {
            Stream::Err
        } else {
            Stream::Out
        };
        let mut printer = LogPrinter::new(client, Format::Text(stream), None);
        let timeout = self
            .timeout
            .filter(|span| *span > Span::ZERO)
            .unwrap_or(Span::MAX);
        let timeout = Duration::from_millis(timeout.millis().unsigned_abs());
        let followed = printer.follow(&mut run, timeout).await;
        followed.with_context(|| format!("The outcome of run {} is not known", run.id))?;
        output::notice(wording::run_summary(&run));
        if self.connection.json {
            output::json(&run)?;
        }
        Ok(exit_code::for_run(run.state))
    }
}

/// The trace of the pipeline or the script that runs this command. W3C's rule is to pass over a malformed one.
fn inherited_trace() -> Option<String> {
    let parent = TraceParent::parse(&std::env::var("TRACEPARENT").ok()?)?;
    Some(parent.to_string())
}
