//! The `onbeat` program.

mod bearer;
mod console;
mod executors;
mod link;
mod rest;
mod router;
mod serve;
mod settings;

use std::process::ExitCode;

use clap::Parser;

/// A distributed job scheduler.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Starts a server: the scheduler, its console, REST and the endpoints for executors.
    Serve(settings::ServeSettings),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(settings) => serve::serve(settings).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
