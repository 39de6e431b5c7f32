//! The command line. Apart from `cron`, `schema` and `completions`, each command is a few REST calls.

mod apply;
mod backfill;
mod client;
mod clock;
mod cron;
mod defaults;
mod drain;
mod executors;
mod exit_code;
mod export;
mod holds;
mod import;
mod input;
mod items;
mod jobs;
mod keyword;
mod log_printer;
mod log_search;
mod log_source;
mod logs;
mod lookup;
mod output;
mod repair;
mod runs;
mod secrets;
mod show;
mod sign_in;
mod tags;
mod timers;
mod trigger;
mod waits;
mod wording;
mod yaml;

use std::process::ExitCode;

use onbeat_model::JobChange;
use output::{PipeClosed, Stream};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists jobs.
    #[command(visible_alias = "jobs")]
    List(jobs::List),
    /// Lists the jobs' tags.
    Tags(tags::List),
    /// Shows a job with its settings, or a run with its attempts.
    Show(show::Show),
    /// Starts the schedule of a job, or of all that have a tag, from now.
    Start(jobs::Switch),
    /// Stops the schedule of a job, or of all that have a tag. Runs that are under way carry on.
    Stop(jobs::Switch),
    /// Runs a job now, for the present time or a chosen one.
    #[command(
        after_help = "With --wait, the exit code is the outcome: 0 succeeded, 3 failed, 4 timed out, 5 lost, \
        6 cancelled, 7 skipped or missed, 8 not ended within --timeout."
    )]
    Trigger(trigger::Trigger),
    /// Lists or searches runs, newest first.
    Runs(runs::List),
    /// Prints a run's log, or searches all logs for a text.
    Logs(logs::Logs),
    /// Lists the items of a run that fans out, the failed ones first.
    Items(items::List),
    /// Lists, sets, moves and cancels timers, each of which runs a job once under a key.
    #[command(subcommand)]
    Timers(timers::Command),
    /// Shows the periods or chains for which a job still waits, and which parents it lacks.
    Waits(waits::Waits),
    /// Cancels runs.
    Cancel(repair::Cancel),
    /// Runs the scheduled times of ended runs again, with their jobs as they are now.
    Rerun(repair::Rerun),
    /// Marks an ended run as succeeded, and starts its children.
    Succeed(repair::Succeed),
    /// Runs the past times of a job's schedule, one after another.
    Backfill(backfill::Backfill),
    /// Pauses a job, a group, a tag or everything, and prints the hold's id. Work under way finishes.
    Hold(holds::Create),
    /// Lists the holds that are in force or still to come.
    Holds(holds::List),
    /// Ends a hold.
    Release(holds::Release),
    /// Lists executors, with their labels.
    Executors(executors::List),
    /// Sets the labels of a listening executor. One on the link announces its own.
    Label(executors::Label),
    /// Lets an executor finish what it has, and sends it nothing new.
    #[command(
        after_help = "With --wait, the exit code is 8 if attempts are left when --timeout has passed."
    )]
    Drain(drain::Drain),
    /// Lists, sets and deletes a group's secrets.
    #[command(subcommand)]
    Secrets(secrets::Command),
    /// Lists, changes and previews the rules that give a company directory's groups their roles.
    #[command(subcommand)]
    SignIn(sign_in::Command),
    /// Explains a cron expression and shows its next times. It needs no server.
    Cron(cron::Preview),
    /// Prints jobs as YAML, with their calendars, groups and channels and without secrets.
    Export(export::Export),
    /// Makes jobs, calendars, groups and channels what YAML files say, all or nothing.
    #[command(
        after_help = "With --dry-run --exit-code, the exit code is 10 if an apply would change something."
    )]
    Apply(apply::Apply),
    /// Takes over the jobs of another scheduler, or the days of a holiday file.
    #[command(subcommand)]
    Import(import::Source),
    /// Tells the servers that the clock is right, after it has leapt or been wrong.
    AcceptClock(clock::Accept),
    /// Prints the JSON Schema of those files, for editors.
    Schema,
    /// Prints a script that makes a shell complete these commands.
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// Runs the command and prints its error, if any. `program` builds the grammar of the whole program, which
    /// completions need.
    pub async fn run(self, program: fn() -> clap::Command) -> ExitCode {
        match self.try_run(program).await {
            Ok(code) => code,
            Err(error) if error.is::<PipeClosed>() => exit_code::PIPE_CLOSED.into(),
            Err(error) => {
                output::notice(format_args!("{error:#}"));
                ExitCode::FAILURE
            }
        }
    }

    async fn try_run(self, program: fn() -> clap::Command) -> anyhow::Result<ExitCode> {
        match self {
            Self::List(list) => list.run().await?,
            Self::Show(show) => show.run().await?,
            Self::Start(job) => job.run(JobChange::Start).await?,
            Self::Stop(job) => job.run(JobChange::Stop).await?,
            Self::Trigger(trigger) => return trigger.run().await,
            Self::Runs(list) => list.run().await?,
            Self::Logs(logs) => logs.run().await?,
            Self::Items(list) => list.run().await?,
            Self::Timers(command) => return command.run().await,
            Self::Waits(waits) => waits.run().await?,
            Self::Cancel(cancel) => return cancel.run().await,
            Self::Rerun(rerun) => return rerun.run().await,
            Self::Succeed(succeed) => succeed.run().await?,
            Self::Backfill(backfill) => backfill.run().await?,
            Self::Hold(hold) => hold.run().await?,
            Self::Holds(list) => list.run().await?,
            Self::Release(release) => release.run().await?,
            Self::Drain(drain) => return drain.run().await,
            Self::Tags(list) => list.run().await?,
            Self::Executors(list) => list.run().await?,
            Self::Label(label) => label.run().await?,
            Self::Secrets(command) => command.run().await?,
            Self::SignIn(command) => command.run().await?,
            Self::Cron(preview) => preview.run()?,
            Self::Export(export) => export.run().await?,
            Self::Apply(apply) => return apply.run().await,
            Self::Import(source) => source.run().await?,
            Self::AcceptClock(accept) => accept.run().await?,
            Self::Schema => output::json(&crate::rest::definitions::schema())?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut program(), "onbeat", &mut script);
                Stream::Out.write(&String::from_utf8_lossy(&script))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
