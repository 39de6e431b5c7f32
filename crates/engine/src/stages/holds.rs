//! Applies holds to a job's open runs. The planner leaves held scheduled times in the cursor.

use onbeat_model::{CatchUp, Reason, RunState};
use onbeat_records::{AttemptRecord, JobRecord, Phase, RunRecord};

use super::assigner;
use crate::runs::{self, AttemptEnd};
use crate::state::{JobState, MAX_OPEN_RUNS};
use crate::step::JobStep;

pub(crate) fn apply(job: &mut JobState, step: &mut JobStep) {
    if step.engine.holds.is_empty() || job.runs.is_empty() {
        return;
    }
    for run in &mut job.runs {
        end_if_in_doubt(&job.record, run, step);
    }
    let Some(stretch) = step.engine.holds.stretch_at(&job.record, step.now) else {
        return skip_times_not_caught_up(job, step);
    };
    step.is_held = true;
    if let Some(end) = stretch.end {
        step.wake_at(end);
    }
    let mut ordinary_runs = 0;
    for run in &mut job.runs {
        ordinary_runs += usize::from(!run.is_keyed());
        if ordinary_runs > MAX_OPEN_RUNS && !run.facts.judged && is_unsent(run) {
            let reason = Reason::QueueFull {
                limit: MAX_OPEN_RUNS as u32,
            };
            runs::stop_run(&job.record, run, step, RunState::Skipped, reason);
        } else {
            keep_waiting(run, step);
        }
    }
}

/// A run that was open in the backup may have gone on since. It gets no retry and starts no children, even if a late
/// result shows how it ended.
fn end_if_in_doubt(job: &JobRecord, run: &mut RunRecord, step: &mut JobStep) {
    let Some(hold) = step.engine.holds.restore_of(run.id) else {
        return;
    };
    for index in 0..run.attempts.len() {
        let state = match run.attempts[index].state() {
            RunState::Queued => RunState::Skipped,
            RunState::Running => RunState::Lost,
            _ => continue,
        };
        run.facts.halted = true;
        let reason = Reason::Restored {
            hold,
            count: 1,
            until: run.scheduled_at,
        };
        runs::end_attempt(job, run, index, step, AttemptEnd::because(state, reason));
    }
}

/// Takes back what has not been sent. A run that falls due in a hold is paced, so that neither misfire nor overlap
/// applies to it afterwards.
fn keep_waiting(run: &mut RunRecord, step: &mut JobStep) {
    // An item belongs to a run that is under way, so only its retries wait.
    if is_unsent(run)
        && !run.is_item()
        && !run.has_started()
        && run.has(|attempt| attempt.phase == Phase::Assigned)
    {
        assigner::unassign(run, step);
    }
    let mut has_due_attempt = false;
    for attempt in run
        .attempts
        .iter_mut()
        .filter(|attempt| attempt.is_unsent())
    {
        if step.holds_back(attempt) && attempt.phase == Phase::Assigned {
            attempt.take_back();
            step.save(attempt);
        }
        has_due_attempt |= step.due_or_wake_at(attempt.due_at);
    }
    if run.is_under_way() || (run.is_item() && is_unsent(run)) {
        return;
    }
    for attempt in &mut run.attempts {
        attempt.memory.starved_since = None;
    }
    if has_due_attempt && !(run.facts.judged && run.facts.paced) {
        run.facts.judged = true;
        run.facts.paced = true;
        step.save(&mut run.attempts[0]);
    }
}

/// An edit during a hold makes runs of held times before it is known which of them the release asks for.
fn skip_times_not_caught_up(job: &mut JobState, step: &mut JobStep) {
    let mut stretch_with_later_run = None;
    for run in job.runs.iter_mut().rev() {
        let Some(stretch) = run
            .slot()
            .and_then(|slot| step.engine.holds.stretch_at(&job.record, slot))
        else {
            continue;
        };
        let is_latest = stretch_with_later_run.replace(stretch.end) != Some(stretch.end);
        let is_wanted = match stretch.catch_up {
            CatchUp::None => false,
            CatchUp::Latest => is_latest,
            CatchUp::All => true,
        };
        if !is_wanted && stretch.is_over(step.now) && is_unsent(run) {
            let reason = Reason::Held {
                hold: stretch.hold,
                count: 1,
                until: run.scheduled_at,
            };
            runs::stop_run(&job.record, run, step, RunState::Skipped, reason);
        }
    }
}

fn is_unsent(run: &RunRecord) -> bool {
    run.attempts.iter().all(AttemptRecord::is_unsent)
}
