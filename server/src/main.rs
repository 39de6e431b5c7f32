//! The `onbeat` program.

mod bearer;
mod cli;
mod console;
mod executors;
mod link;
mod log;
mod metrics;
mod proxies;
mod rest;
mod router;
mod serve;
mod settings;

use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};

/// A distributed job scheduler.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Starts a server: the scheduler, its console, REST and the endpoints for executors.
    Serve(Box<settings::ServeSettings>),
    /// Gives a user a new password and prints it. Run it where the server's data is; the server may be running.
    ResetPassword {
        #[arg(default_value = "admin")]
        user: String,
        #[command(flatten)]
        folder: settings::DataFolder,
    },
    #[command(flatten)]
    Client(Box<cli::Command>),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(settings) => serve::serve(*settings).await,
        Command::ResetPassword { user, folder } => reset_password(&user, &folder).await,
        Command::Client(command) => return command.run(Command::command).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn reset_password(user: &str, folder: &settings::DataFolder) -> anyhow::Result<()> {
    let password = onbeat_scheduler::reset_password(&folder.path()?, user).await?;
    println!(
        "Sign in as {user} with the password {}",
        password.with_context(|| format!("There is no user named {user:?}."))?
    );
    Ok(())
}
