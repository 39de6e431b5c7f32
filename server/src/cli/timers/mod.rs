//! `onbeat timers`: lists, sets, reads, moves and cancels a job's timers.

mod file;
mod list;
mod one;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists a job's timers, soonest first, or counts them.
    List(list::List),
    /// Sets a timer, or many from a file.
    Set(one::Set),
    /// Shows a timer, in whatever state.
    Get(one::Target),
    /// Gives a pending timer another time.
    #[command(after_help = "The exit code is 9 if the timer has fired.")]
    Move(one::Move),
    /// Cancels a timer.
    #[command(
        after_help = "The exit code is 0 if the timer will never start, and 9 if it has fired."
    )]
    Cancel(one::Target),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::List(list) => list.run().await?,
            Self::Set(set) => set.run().await?,
            Self::Get(target) => target.get().await?,
            Self::Move(change) => return change.run().await,
            Self::Cancel(target) => return target.cancel().await,
        }
        Ok(ExitCode::SUCCESS)
    }
}
