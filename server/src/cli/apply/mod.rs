//! `onbeat apply`: makes jobs, calendars, groups and channels what YAML files say.

mod files;
mod lists;
mod overlay;
mod report;
mod request;
mod secret;
mod variables;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use onbeat_model::ApplyOptions;

use super::client::{Connection, ErrorReply};
use super::{exit_code, input, output};
use files::Files;
use variables::VariableFlags;

pub use report::print_report;
pub use request::send;

#[derive(clap::Args)]
pub struct Apply {
    /// YAML files, which are applied as one; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A file whose entries change, add or remove those of the same name. Several are laid over in order
    #[arg(long, value_name = "FILE")]
    overlay: Vec<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Shows the difference, and changes nothing
    #[arg(long)]
    dry_run: bool,
    /// Makes --dry-run exit with 10 if an apply would change something
    #[arg(long, requires = "dry_run")]
    exit_code: bool,
    /// Deletes the jobs that the files lack, in the groups that they list under `groups`
    #[arg(long)]
    prune: bool,
    /// Lets --prune delete jobs that have pending timers, which then never fire
    #[arg(long, requires = "prune")]
    discard_timers: bool,
    /// Takes the value of an HTTP job's secret header from an environment variable. In a fan-out, HEADER may follow task., fan_out.task. or fan_out.then. For a channel, write CHANNEL:url=VARIABLE or CHANNEL:secret=VARIABLE
    #[arg(long, value_name = "GROUP/JOB:HEADER=VARIABLE")]
    secret: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Apply {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.connection.open()?;
        let paths = [&self.files, &self.overlay, self.variables.files()].concat();
        ensure!(
            paths.iter().filter(|path| input::is_stdin(path)).count() <= 1,
            "Only one of the files can be standard input."
        );
        let variables = self.variables.read()?;
        let (mut files, mut definitions) = Files::read(&self.files, &self.overlay, &variables)?;
        self.variables.report_unused(&variables);
        for argument in &self.secret {
            let filled = secret::fill_in(&mut definitions, argument);
            // In files with errors, the job may only seem to be missing.
            if !files.has_errors() {
                filled?;
            }
        }
        // Files with errors are still sent, as a dry run, to learn of the errors that only the server can see.
        let options = ApplyOptions {
            dry_run: self.dry_run || files.has_errors(),
            prune: self.prune && !files.has_errors(),
            discard_timers: self.discard_timers,
        };
        let outcome = send(&client, &definitions, options).await;
        if let Err(error) = &outcome
            && let Some(reply) = error.downcast_ref::<ErrorReply>()
        {
            files.add_server_errors(&reply.errors);
        }
        if files.has_errors() {
            return Err(files.error_report());
        }
        let applied = outcome?;
        if self.connection.json {
            output::json(&applied)?;
        } else {
            print_report(&applied, self.dry_run)?;
        }
        if self.exit_code && !applied.changes.is_empty() {
            return Ok(exit_code::DRIFT.into());
        }
        Ok(ExitCode::SUCCESS)
    }
}
