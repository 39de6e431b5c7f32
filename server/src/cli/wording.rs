//! Puts times, jobs and runs into the words that several commands print.

use std::fmt::Display;

use onbeat_model::{FanOutProgress, Job, JobStatus, Run, RunState, Span, Time, TimerSummary, Zone};

/// How many characters of a message a table shows.
const MESSAGE_CELL_LENGTH: usize = 60;
/// A duration of at least this many milliseconds is shown in whole seconds.
const WHOLE_SECONDS_FROM: i64 = 10_000;

/// An absent time gives an empty text.
pub fn time(time: Option<Time>, zone: Zone) -> String {
    let Some(time) = time else {
        return String::new();
    };
    time.with_timezone(&zone)
        .format("%Y-%m-%d %H:%M:%S %:z")
        .to_string()
}

/// Returns the duration between two times, or an empty text unless both are known.
pub fn duration(from: Option<Time>, to: Option<Time>) -> String {
    let (Some(from), Some(to)) = (from, to) else {
        return String::new();
    };
    let millis = (to - from).num_milliseconds().max(0);
    let rounded = if millis < WHOLE_SECONDS_FROM {
        millis
    } else {
        millis / 1000 * 1000
    };
    Span::from_millis(rounded).to_string()
}

/// Returns a text such as `1 run` or `3 runs`.
pub fn count<N: Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    let plural = if number == N::from(1) { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

pub fn message_cell(message: &str) -> String {
    match message.char_indices().nth(MESSAGE_CELL_LENGTH) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message.to_owned(),
    }
}

pub fn job_status(job: &Job) -> String {
    let status = if job.spec.enabled {
        JobStatus::Started
    } else {
        JobStatus::Stopped
    };
    status.to_string()
}

/// Returns a time in the zone of the job's schedule, or in UTC if the job has none.
pub fn job_time(job: &Job, at: Option<Time>) -> String {
    let zone = job
        .spec
        .schedule
        .as_ref()
        .map_or(Zone::UTC, |schedule| schedule.zone);
    time(at, zone)
}

/// Returns a text such as `3 pending timers, the next at 2027-01-04 08:30:00 +08:00`.
pub fn pending_timers(job: &Job, summary: &TimerSummary) -> String {
    let pending = count(summary.pending, "pending timer");
    match summary.next_at {
        Some(_) => format!("{pending}, the next at {}", job_time(job, summary.next_at)),
        None => pending,
    }
}

/// Returns a text such as `3000 items: 2997 succeeded, 3 failed`.
pub fn item_counts(progress: &FanOutProgress) -> String {
    let mut text = count(progress.total, "item");
    if progress.listing {
        text += " so far";
    }
    text += &format!(": {} succeeded", progress.succeeded);
    for (number, state) in [
        (progress.failed, "failed"),
        (progress.cancelled, "cancelled"),
        (progress.open, "left"),
    ] {
        if number > 0 {
            text += &format!(", {number} {state}");
        }
    }
    if progress.succeeded_earlier > 0 {
        text += &format!("; {} more succeeded earlier", progress.succeeded_earlier);
    }
    text
}

/// Says what started the run, with the key if that was a timer.
pub fn trigger(run: &Run) -> String {
    match &run.timer {
        Some(key) => format!("{} {key}", run.trigger),
        None => run.trigger.to_string(),
    }
}

/// Returns a sentence that gives the run's state, followed by a fan-out's counts and the run's message.
pub fn run_summary(run: &Run) -> String {
    let state = match run.state {
        _ if run.stopping => "is stopping",
        RunState::Queued => "is queued",
        RunState::Running => "is running",
        RunState::Succeeded => "succeeded",
        RunState::Failed => "failed",
        RunState::TimedOut => "timed out",
        RunState::Lost => "was lost",
        RunState::Cancelled => "was cancelled",
        RunState::Skipped => "was skipped",
        RunState::Missed => "was missed",
    };
    let items = run
        .fan_out
        .map(|progress| format!("{}. ", item_counts(&progress)));
    format!(
        "Run {} {state}. {}{}",
        run.id,
        items.unwrap_or_default(),
        run.message
    )
    .trim_end()
    .to_owned()
}
