//! The command line, against a server of the test's own.

mod apply;
mod channels;
mod commands;
mod crontab;
mod environments;
mod file_errors;
mod holidays;
mod import;
mod keyed_work;
pub mod program;
mod targeting;
mod waiting;

use tokio::process::Command;

use crate::*;
use program::{Outcome, command, run, wait_for_exit};

#[tokio::test]
async fn the_commands_of_the_command_lines_page_work() {
    let reader = docs::Reader::start().await;
    reader.follow("cli.md").await;
    assert_eq!(reader.server.items("/runs").await.len(), 3);
}

#[tokio::test]
async fn the_commands_of_the_page_on_jobs_as_code_work() {
    let reader = docs::Reader::start().await;
    let printed = reader.follow("jobs-as-code.md").await;
    assert!(!printed.contains("Bearer 1234") && !printed.contains("robot-key"));
    assert_eq!(reader.server.items("/jobs").await.len(), 3);
}
