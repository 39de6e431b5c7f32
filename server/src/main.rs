//! The `onbeat` program.

mod allocator;
mod bearer;
mod cli;
mod console;
mod executors;
mod link;
mod log;
mod management;
mod metrics;
mod peers;
mod proxies;
mod rest;
mod router;
mod serve;
mod settings;
mod upkeep;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// A distributed job scheduler.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Starts a server: the scheduler, its console, REST and the endpoints for executors.
    Serve(Box<settings::ServeSettings>),
    #[command(flatten)]
    Upkeep(upkeep::Command),
    #[command(flatten)]
    Client(Box<cli::Command>),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(settings) => serve::serve(*settings).await,
        Command::Upkeep(command) => command.run().await,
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
