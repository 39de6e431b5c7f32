//! `onbeat cancel`, `onbeat rerun` and `onbeat succeed`.

use std::process::ExitCode;

use anyhow::ensure;
use onbeat_model::{BulkRunRequest, RerunRequest, Run, RunAction, RunId, SucceedRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Connection, ErrorReply};
use super::{output, wording};

#[derive(clap::Args)]
pub struct Cancel {
    /// The ids of up to 200 runs
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<RunId>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Rerun {
    /// The ids of up to 200 ended runs. Those of one job go one at a time, oldest first
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<RunId>,
    /// Leaves out the shards or items that succeeded, in the run or in a rerun since
    #[arg(long)]
    failed_only: bool,
    /// In place of the job's own, or of those that the run was given
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    params: Option<String>,
    /// Repeats the task and the parameters that the run had
    #[arg(long, conflicts_with = "params")]
    original: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Succeed {
    /// The id of an ended run
    run: RunId,
    /// Why the run counts as done
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: String,
    #[command(flatten)]
    connection: Connection,
}

/// The reply to `POST /runs/bulk`.
#[derive(Deserialize)]
struct BulkOutcome {
    reruns: Vec<NewRun>,
    refused: Vec<RefusedRun>,
}

#[derive(Deserialize)]
struct NewRun {
    run: RunId,
}

#[derive(Deserialize)]
struct RefusedRun {
    run: RunId,
    problem: ErrorReply,
}

impl Cancel {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let [id] = self.runs[..] else {
            return change_many(&self.connection, RunAction::Cancel, self.runs).await;
        };
        let client = self.connection.open()?;
        let run: Run = client
            .post(&format!("/runs/{id}/cancel"), &json!({}))
            .await?;
        print_summary(&self.connection, &run)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Rerun {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let request = RerunRequest {
            failed_only: self.failed_only,
            params: self.params,
            original: self.original,
        };
        let [id] = self.runs[..] else {
            ensure!(
                request == RerunRequest::default(),
                "--failed-only, --params and --original are for one run at a time."
            );
            return change_many(&self.connection, RunAction::Rerun, self.runs).await;
        };
        let client = self.connection.open()?;
        let path = format!("/runs/{id}/rerun");
        let run: Run = client.post_once(&path, &request, "onbeat runs").await?;
        if self.connection.json {
            output::json(&run)?;
        } else {
            output::print(run.id)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Succeed {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let request = SucceedRequest { note: self.note };
        let path = format!("/runs/{}/succeed", self.run);
        let check = format!("onbeat show {}", self.run);
        let run: Run = client.post_once(&path, &request, &check).await?;
        print_summary(&self.connection, &run)
    }
}

fn print_summary(connection: &Connection, run: &Run) -> anyhow::Result<()> {
    if connection.json {
        output::json(run)
    } else {
        output::print(wording::run_summary(run))
    }
}

/// The command fails if any run is refused, though the others are changed.
async fn change_many(
    connection: &Connection,
    change: RunAction,
    mut ids: Vec<RunId>,
) -> anyhow::Result<ExitCode> {
    ids.sort_unstable();
    ids.dedup();
    let asked = ids.len();
    let request = BulkRunRequest { change, ids };
    let client = connection.open()?;
    let reply: Value = client
        .post_once("/runs/bulk", &request, "onbeat runs")
        .await?;
    let BulkOutcome { reruns, refused } = BulkOutcome::deserialize(&reply)?;
    if connection.json {
        output::json(&reply)?;
    } else {
        for NewRun { run } in reruns {
            output::print(run)?;
        }
    }
    for RefusedRun { run, problem } in &refused {
        output::notice(format_args!("Run {run}: {problem}"));
    }
    let verb = match change {
        RunAction::Cancel => "Cancelled",
        RunAction::Rerun => "Reran",
    };
    let changed = asked.saturating_sub(refused.len());
    output::notice(format_args!(
        "{verb} {changed} of {}.",
        wording::count(asked, "run")
    ));
    Ok(if refused.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
