//! Closes the runs whose attempts have all ended. The totals, the alarms, a `delay` job's next time
//! and any children go into the same batch as the end that causes them.

use super::fan_out;
use onbeat_model::RunState;
use onbeat_records::WorkOwner;
use onbeat_records::{EndedRun, RunRecord, Streak};

use super::planner;
use crate::alarms::job_alarms;
use crate::permits;
use crate::state::{EndedParent, EngineState, JobState};
use crate::step::JobStep;

pub(crate) fn close_ended_runs(job: &mut JobState, step: &mut JobStep) {
    fan_out::close_ended_items(job, step);
    let engine = &mut *step.engine;
    let mut scheduled_run_ended = false;
    for mut run in job
        .runs
        .extract_if(.., |run| !run.is_item() && run.verdict().is_some())
    {
        permits::release(&mut run, engine);
        if run.facts.fan_out.is_some() {
            engine.work.forget(WorkOwner::Items(run.id));
        }
        for attempt in &run.attempts {
            engine.open_attempts.remove(&attempt.id);
        }
        // A run from before a move says nothing about the job to its present group.
        let is_in_jobs_group = run.group == job.record.group;
        add_to_statistics(&run, is_in_jobs_group, engine);
        engine.record_span(&job.record, &run, None);
        if is_in_jobs_group {
            job_alarms::run_ended(&job.record, &mut job.alarms, &run, engine);
            if !job_alarms::is_failing_despite(&mut job.alarms, &run) {
                update_failure_streak(&run, &mut job.consecutive_failures, engine);
            }
        } else {
            job_alarms::run_ended_in_former_group(&run, engine);
        }
        if is_in_jobs_group && run.state() == RunState::Succeeded && job.cursor.healthy_at.is_some()
        {
            job.cursor.healthy_at = job.cursor.healthy_at.max(run.ended_at());
            job.cursor_unsaved = true;
            engine.writes.mark_changed(run.job, engine.now);
        }
        engine.write_now().save_run(&mut run);
        scheduled_run_ended |= run.slot().is_some();
        if engine.family_tree.children.contains_key(&run.job) {
            engine.ended_parents.push(EndedParent {
                job_name: job.record.spec.name.clone(),
                has_moved: !is_in_jobs_group,
                run,
            });
        }
    }
    if scheduled_run_ended && job.cursor.next.is_none() {
        planner::schedule_after_delay(job, engine);
        step.repeat();
    }
}

/// Counts an ended run into the stored totals, the timings and the metrics.
fn add_to_statistics(run: &RunRecord, counts_for_job: bool, engine: &mut EngineState) {
    let state = run.state();
    let count = run.count();
    let ended_at = run.ended_at().unwrap_or(engine.now);
    let batch = engine.write_now();
    batch.count(ended_at, run.group, state, count.cast_signed());

    // A lost run has no timing, because its real end is not known. A marked run has been timed already.
    let started_at = run
        .started_at()
        .filter(|_| state != RunState::Lost && !run.is_marked());
    let ended = EndedRun {
        group: run.group,
        state,
        count,
        at: ended_at,
        timing: started_at.map(|started_at| (started_at - run.facts.due_at, ended_at - started_at)),
    };
    if ended.timing.is_some() {
        let job = counts_for_job.then_some(run.job);
        engine.writes.add_timing(job, &ended, engine.now);
    }
    // A counter cannot take a run back, so a late result counts only if it changes the outcome.
    if run.memory.reopened_from != Some(state) {
        engine.write_now().ended.push(ended);
    }
}

fn update_failure_streak(run: &RunRecord, failures: &mut u64, engine: &mut EngineState) {
    let state = run.state();
    let is_late_result = run.memory.reopened_from.is_some();
    if state.is_failure() && !is_late_result {
        *failures += 1;
        let streak = Streak {
            failures: *failures,
            last_run: run.id,
            last_at: run.ended_at().unwrap_or(engine.now),
        };
        engine.write_now().save_streak(run.job, Some(streak));
    } else if state == RunState::Succeeded && *failures > 0 {
        *failures = 0;
        engine.write_now().save_streak(run.job, None);
    }
}
