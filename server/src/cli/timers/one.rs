//! `onbeat timers set`, `get`, `move` and `cancel`, which name one timer by its key.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use onbeat_model::{
    IfExists, Job, SpanDraft, Timer, TimerDraft, TimerMove, TimerState, validate_key,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;

use super::file;
use crate::cli::client::{Connection, ErrorReply};
use crate::cli::{exit_code, lookup, output, wording};

#[derive(clap::Args)]
pub struct Target {
    /// As group/name, or by its id
    job: String,
    /// The timer's key. Put -- before one that begins with a dash
    key: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["at", "delay", "file"]))]
pub struct Set {
    /// As group/name, or by its id
    job: String,
    /// A key of your choice. Put -- before one that begins with a dash
    #[arg(required_unless_present = "file")]
    key: Option<String>,
    /// When the timer fires: a time with its offset, or a local one with --zone
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// How long from now, such as 30m
    #[arg(long = "in", value_name = "DURATION")]
    delay: Option<String>,
    /// The zone of a local time
    #[arg(long)]
    zone: Option<String>,
    /// In place of the job's own
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    params: Option<String>,
    /// The timer never starts after this time, or this long after its own
    #[arg(long, value_name = "TIME|DURATION")]
    expires: Option<String>,
    /// Leaves a timer that has the key already as it is, whether it is pending or has ended
    #[arg(long)]
    keep: bool,
    /// Sets a timer for each line, such as {"key": "order-1", "in": "30m"}; - is standard input
    #[arg(long, conflicts_with_all = ["key", "params", "expires"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("time").required(true).args(["at", "delay"]))]
pub struct Move {
    /// The new time: one with its offset, or a local one with --zone
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// How long from now, such as 30m
    #[arg(long = "in", value_name = "DURATION")]
    delay: Option<String>,
    /// The zone of a local time
    #[arg(long)]
    zone: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl Set {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let job = lookup::find_job(&client, &self.job).await?;
        if !job.spec.enabled {
            output::notice(format_args!(
                "{} is stopped, so its timers wait. `onbeat start` starts it.",
                job.spec.path()
            ));
        }
        if let Some(path) = self.file {
            let flags = file::Flags {
                zone: self.zone,
                keep: self.keep,
            };
            let count = file::set_all(&client, &job, &path, &flags).await?;
            if self.connection.json {
                return output::json(&serde_json::json!({"timers": count}));
            }
            return output::print(format_args!(
                "Set {} of {}.",
                wording::count(count, "timer"),
                job.spec.path()
            ));
        }
        let draft = TimerDraft {
            key: self.key.unwrap_or_default(),
            at: self.at,
            delay: self.delay.map(SpanDraft::Text),
            zone: self.zone,
            params: self.params,
            if_exists: if self.keep {
                IfExists::Keep
            } else {
                IfExists::Replace
            },
            expires: self.expires.map(SpanDraft::Text),
        };
        let path = timer_path(&job, &draft.key)?;
        let timer = if file::is_repeatable(&draft) {
            client.send(Method::PUT, &path, &draft).await?
        } else {
            client
                .send_once(Method::PUT, &path, &draft, "onbeat timers get")
                .await?
        };
        print_state(&self.connection, &job, &timer)
    }
}

impl Move {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self {
            at,
            delay,
            zone,
            target,
        } = self;
        let client = target.connection.open()?;
        let job = lookup::find_job(&client, &target.job).await?;
        let request = TimerMove {
            at,
            delay: delay.map(SpanDraft::Text),
            zone,
        };
        let outcome = client
            .send(Method::PATCH, &timer_path(&job, &target.key)?, &request)
            .await;
        target.report_change(&job, outcome)
    }
}

impl Target {
    pub async fn get(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let job = lookup::find_job(&client, &self.job).await?;
        let timer: Timer = client.get(&timer_path(&job, &self.key)?, &()).await?;
        if self.connection.json {
            return output::json(&timer);
        }
        output::print(output::labelled([
            ("Timer", format!("{} of {}", timer.key, job.spec.path())),
            ("State", timer.state.to_string()),
            ("At", wording::job_time(&job, Some(timer.at))),
            ("Expires", wording::job_time(&job, timer.expires)),
            ("Params", timer.params.unwrap_or_default()),
            (
                "Run",
                timer.run.map(|run| run.to_string()).unwrap_or_default(),
            ),
        ]))
    }

    pub async fn cancel(self) -> anyhow::Result<ExitCode> {
        let client = self.connection.open()?;
        let job = lookup::find_job(&client, &self.job).await?;
        let outcome = client.delete(&timer_path(&job, &self.key)?).await;
        self.report_change(&job, outcome)
    }

    /// A change that has lost to the firing has an exit code of its own, so that a script can tell it from an outage.
    fn report_change(&self, job: &Job, outcome: anyhow::Result<Timer>) -> anyhow::Result<ExitCode> {
        if let Err(error) = &outcome
            && let Some(ErrorReply { run: Some(run), .. }) = error.downcast_ref()
        {
            output::notice(format_args!(
                "It is too late: timer {} has fired, as run {run}. `onbeat cancel {run}` stops that run if it has not ended.",
                self.key
            ));
            return Ok(exit_code::TIMER_FIRED.into());
        }
        print_state(&self.connection, job, &outcome?)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A URL cannot hold an empty segment, `.` or `..`, even with escapes. The call would go to the list or to the job itself.
fn timer_path(job: &Job, key: &str) -> anyhow::Result<String> {
    let key = validate_key(key).map_err(|error| anyhow!("key: {error}"))?;
    ensure!(
        key != "." && key != "..",
        "key: A URL cannot name the key {key:?}."
    );
    Ok(format!(
        "/jobs/{}/timers/{}",
        job.id,
        utf8_percent_encode(&key, NON_ALPHANUMERIC)
    ))
}

fn print_state(connection: &Connection, job: &Job, timer: &Timer) -> anyhow::Result<()> {
    if connection.json {
        return output::json(timer);
    }
    let state = match (timer.state, timer.run) {
        (TimerState::Pending, _) => format!("fires at {}", wording::job_time(job, Some(timer.at))),
        (TimerState::Fired, Some(run)) => format!("has fired, as run {run}"),
        (TimerState::Fired, None) => "has fired".to_owned(),
        (TimerState::Cancelled, _) => "is cancelled, and will never start".to_owned(),
        (TimerState::Expired, _) => "has expired, and will never start".to_owned(),
    };
    output::print(format_args!("Timer {} {state}.", timer.key))
}
