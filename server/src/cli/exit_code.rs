//! The exit codes beside 1, for a command that failed, and 2, for a command that was mistyped.

use std::process::ExitCode;

use onbeat_model::RunState;

/// The work that the command waited for had not ended when `--timeout` passed.
pub const STILL_OPEN: u8 = 8;
/// The timer had fired before it could be cancelled or moved.
pub const TIMER_FIRED: u8 = 9;
/// `apply --dry-run --exit-code` found something that an apply would change.
pub const DRIFT: u8 = 10;
/// A shell reports this code for a program that wrote to a closed pipe.
pub const PIPE_CLOSED: u8 = 141;

/// Returns the code with which `trigger --wait` exits when it leaves its run in this state.
pub fn for_run(state: RunState) -> ExitCode {
    ExitCode::from(match state {
        RunState::Succeeded => 0,
        RunState::Failed => 3,
        RunState::TimedOut => 4,
        RunState::Lost => 5,
        RunState::Cancelled => 6,
        RunState::Skipped | RunState::Missed => 7,
        RunState::Queued | RunState::Running => STILL_OPEN,
    })
}
