//! Takes a run through its fan-out: gathers its items, starts them, counts their ends, and decides on `then`.

use std::sync::Arc;

use onbeat_model::{Conflict, GroupId, ItemState, Reason, RunId, RunState, Step, Tolerance};
use onbeat_protocol::link::Item;
use onbeat_records::{
    FanOutFacts, JobRecord, Phase, RunRecord, Stop, TaskSource, WorkOwner, WorkPage, WorkPlace,
    WorkQuery, WorkRecord,
};
use serde_json::json;

use super::backlog::{self, Launcher};
use super::occupancy;
use crate::permits;
use crate::runs::{self, AttemptEnd};
use crate::state::{EngineState, JobState, Reach, Requirement, Window};
use crate::step::JobStep;

pub(crate) fn reach(engine: &EngineState, fan_out: &FanOutFacts) -> Reach {
    Reach::new(&engine.limits, fan_out.largest, i64::MAX)
}

/// Whether this is the attempt from which the run takes its list now.
pub(crate) fn is_listing(run: &RunRecord, attempt_index: usize) -> bool {
    let attempt = &run.attempts[attempt_index];
    run.lists_items()
        && !run.facts.halted
        && !attempt.is_then
        && attempt.state() == RunState::Running
        && attempt.stop.is_none()
}

/// Adds the items whose keys the run does not have. `is_stored` says what a read has found of a key.
pub(crate) fn add_items(
    job: &JobRecord,
    run: &mut RunRecord,
    step: &mut JobStep,
    items: Vec<Item>,
    is_stored: impl Fn(&str) -> bool,
) -> Result<(), Conflict> {
    if run.closing_attempt().is_none() {
        let mut closing = runs::new_attempt(run.job, step.engine, 0, 1, step.now);
        closing.is_then = true;
        closing.phase = Phase::AwaitingItems;
        run.attempts.push(closing);
        run.facts.judged = true;
    }
    save_counts(run, step);
    let owner = WorkOwner::Items(run.id);
    let max = step.engine.limits.items_per_run;
    let fan_out = run.facts.fan_out.get_or_insert_default();
    fan_out.has_list = true;
    for Item { key, params } in items {
        if is_stored(&key) || step.engine.work.recent(owner, &key).is_some() {
            continue;
        }
        if fan_out.total >= max {
            runs::stop_run(
                job,
                run,
                step,
                RunState::Failed,
                Reason::TooManyItems { max },
            );
            return Err(Conflict::TooManyItems { max });
        }
        let place = WorkPlace {
            position: fan_out.total.into(),
            key: key.into(),
        };
        let item = WorkRecord::pending_item(run.id, place, params);
        fan_out.total += 1;
        fan_out.largest = fan_out.largest.max(item.params_bytes());
        add_pending(step, item, reach(step.engine, fan_out));
    }
    Ok(())
}

fn add_pending(step: &mut JobStep, item: WorkRecord, reach: Reach) {
    let item = Arc::new(item);
    step.engine
        .work
        .windows
        .entry(item.owner)
        .or_default()
        .offer(item.clone(), reach);
    step.engine.save_work(step.job, item);
}

/// Has the run's row written with the next batch.
fn save_counts(run: &mut RunRecord, step: &mut JobStep) {
    if let Some(closing) = run.closing_attempt() {
        step.save(&mut run.attempts[closing]);
    }
}

/// Starts a rerun of failed items, whose turn has come, once it has its permit.
pub(super) fn begin_rerun(run: &mut RunRecord, step: &mut JobStep) {
    if permits::acquire_or_enqueue(run, step) {
        run.facts.fan_out.get_or_insert_default().began_at = Some(step.now);
        run.attempts[0].phase = Phase::AwaitingItems;
        save_counts(run, step);
    }
}

/// Takes a page of the earlier run's unfinished items into its rerun. They are numbered anew, in the page's order.
pub(crate) fn copy_items(run: &mut RunRecord, step: &mut JobStep, page: WorkPage) {
    save_counts(run, step);
    let fan_out = run.facts.fan_out.get_or_insert_default();
    fan_out.copy_from = page.next.map(|next| next.position);
    for item in page.records {
        let place = WorkPlace {
            position: fan_out.copied.into(),
            key: item.place.key,
        };
        fan_out.copied += 1;
        add_pending(
            step,
            WorkRecord::pending_item(run.id, place, item.params.unwrap_or_default()),
            reach(step.engine, fan_out),
        );
    }
}

pub(super) fn start_items(job: &mut JobState, step: &mut JobStep, launcher: &mut Launcher) {
    for run_index in 0..job.runs.len() {
        let run = &job.runs[run_index];
        let Some((closing, fan_out)) = run.closing_attempt().zip(run.facts.fan_out.as_deref())
        else {
            continue;
        };
        let owner = WorkOwner::Items(run.id);
        let reach = reach(step.engine, fan_out);
        let is_stopping = run.attempts[closing].stop.is_some();
        let copy = fan_out.earlier_runs.last().zip(fan_out.copy_from);
        let copy = copy.map(|(run, from)| WorkQuery::Unfinished {
            run: *run,
            from,
            limit: reach.page,
        });
        if !is_stopping {
            while start_next_item(job, run_index, step, launcher).is_some() {}
            backlog::refill(step, owner, reach);
        }
        // The copy goes on after a stop, so that the next rerun finds every item in this run.
        if let Some(copy) = copy {
            backlog::read_or_wait(step, owner, copy);
        }
    }
}

/// Gives `None` if the window is empty, or there is no room.
fn start_next_item(
    job: &mut JobState,
    run_index: usize,
    step: &mut JobStep,
    launcher: &mut Launcher,
) -> Option<()> {
    let run = &job.runs[run_index];
    let owner = WorkOwner::Items(run.id);
    let (next, _) = step
        .engine
        .work
        .windows
        .get(&owner)?
        .pending
        .first_key_value()?;
    run.made_with(&job.record).spec.task_of(Step::Item)?;
    let requirement = Requirement::of_item(run, &job.record, &next.key);
    let Some(placement) = launcher.place(
        job,
        step,
        owner,
        requirement,
        occupancy::item_concurrency(&job.record, run),
    ) else {
        // A task that no executor knows would fail every item alike, so it fails the run and leaves them for a rerun.
        let reason = step
            .engine
            .fleet
            .unrunnable_reason(run.group, requirement)?;
        start_no_more(&mut job.runs[run_index], step, RunState::Failed, reason);
        return None;
    };
    let (_, item) = step
        .engine
        .work
        .windows
        .get_mut(&owner)?
        .pending
        .pop_first()?;
    let attempt = runs::new_attempt(step.job, step.engine, 0, 1, step.now);
    let run = &mut job.runs[run_index];
    run.facts.task_version = run.made_with(&job.record).task_versions.current;
    let began_at = &mut run.facts.fan_out.as_mut()?.began_at;
    if began_at.is_none() {
        *began_at = Some(step.now);
        save_counts(run, step);
    }
    let item_run = run.of_item(&job.record, &item, vec![attempt]);
    launcher.launch(job, step, item_run, placement);
    Some(())
}

/// Has the run end as `state` once the items that are under way have ended.
fn start_no_more(run: &mut RunRecord, step: &mut JobStep, state: RunState, reason: Reason) {
    if let Some(closing) = run.closing_attempt()
        && run.attempts[closing].stop.is_none()
    {
        run.attempts[closing].stop = Some(Stop { state, reason });
        save_counts(run, step);
        step.repeat();
    }
}

/// Counts the items that have ended into their runs, and ends the waiting of each run that has none left.
pub(super) fn close_ended_items(job: &mut JobState, step: &mut JobStep) {
    if job.runs.iter().all(|run| run.facts.fan_out.is_none()) {
        return;
    }
    let has_ended = |run: &mut RunRecord| run.is_item() && run.verdict().is_some();
    for mut item in Vec::from_iter(job.runs.extract_if(.., has_ended)) {
        count_item(job, step, &item);
        for attempt in &item.attempts {
            step.engine.open_attempts.remove(&attempt.id);
        }
        step.engine.write_now().save_run(&mut item);
    }
    for run_index in 0..job.runs.len() {
        if let Some(closing) = job.runs[run_index].closing_attempt() {
            follow_stop(job, run_index, closing, step);
            if has_no_work_left(job, run_index, closing, step) {
                conclude(&job.record, &mut job.runs[run_index], closing, step);
            }
        }
    }
}

fn note_ended_items(step: &mut JobStep, group: GroupId, state: ItemState, count: u32) {
    if count > 0 {
        *step
            .engine
            .write_now()
            .ended_items
            .entry((group, state))
            .or_default() += u64::from(count);
    }
}

fn count_item(job: &mut JobState, step: &mut JobStep, item: &RunRecord) {
    let state = item.item_state();
    // Cancelled items are counted at the run's end, with those that never started.
    if state != ItemState::Cancelled {
        note_ended_items(step, item.group, state, 1);
    }
    if let Some(run) = job.runs.iter_mut().find(|run| run.id == item.shown_id()) {
        let fan_out = run.facts.fan_out.get_or_insert_default();
        fan_out.succeeded += u32::from(state == ItemState::Succeeded);
        fan_out.failed += u32::from(state == ItemState::Failed);
        save_counts(run, step);
    }
}

/// A run that has been stopped stops its items. One whose job has gone lets those finish that an executor has.
fn follow_stop(job: &mut JobState, run_index: usize, closing: usize, step: &mut JobStep) {
    let run = &mut job.runs[run_index];
    if job.record.deleted {
        start_no_more(run, step, RunState::Cancelled, Reason::JobDeleted);
    } else if run.group != job.record.group {
        start_no_more(run, step, RunState::Cancelled, Reason::JobMoved);
    } else if matches!(run.memory.task, TaskSource::Unknown) {
        start_no_more(run, step, RunState::Failed, Reason::TaskUnknown);
    }
    let Some(stop) = run.attempts[closing]
        .stop
        .clone()
        .filter(|_| run.facts.halted)
    else {
        return;
    };
    let id = run.id;
    for item in job
        .runs
        .iter_mut()
        .filter(|item| is_item_of(item, id) && !item.facts.halted)
    {
        runs::stop_run(
            &job.record,
            item,
            step,
            RunState::Cancelled,
            stop.reason.clone(),
        );
    }
}

fn is_item_of(item: &RunRecord, run: RunId) -> bool {
    item.work_owner() == Some(WorkOwner::Items(run))
}

fn has_no_work_left(job: &JobState, run_index: usize, closing: usize, step: &JobStep) -> bool {
    let run = &job.runs[run_index];
    let window = step.engine.work.windows.get(&WorkOwner::Items(run.id));
    (run.attempts[closing].stop.is_some() || window.is_none_or(Window::is_exhausted))
        && run
            .facts
            .fan_out
            .as_ref()
            .is_some_and(|fan_out| fan_out.copy_from.is_none())
        && run
            .first_task_attempt()
            .is_none_or(|first| !first.state().is_open())
        && !job.runs.iter().any(|item| is_item_of(item, run.id))
}

/// Makes the closing attempt the first of `then`, or ends it with the fan-out's outcome.
fn conclude(job: &JobRecord, run: &mut RunRecord, closing: usize, step: &mut JobStep) {
    let fan_out = run.facts.fan_out.as_deref().cloned().unwrap_or_default();
    let succeeded = fan_out.succeeded + fan_out.succeeded_earlier;
    // An item whose row cannot be read has no end, and so counts as failed.
    let failed = fan_out.unfinished();
    note_ended_items(
        step,
        run.group,
        ItemState::Cancelled,
        failed.saturating_sub(fan_out.failed),
    );
    let total = succeeded + failed;
    let tolerated = occupancy::fan_out_settings(job, run)
        .map_or(Tolerance::NONE, |settings| settings.tolerate)
        .of(total);
    let items_ended = Reason::ItemsEnded {
        total,
        failed,
        tolerated,
    };
    let first_state = run
        .first_task_attempt()
        .map_or(RunState::Succeeded, |first| first.state());
    let end = match run.attempts[closing].stop.clone() {
        Some(stop) => stop.into(),
        None if first_state != RunState::Succeeded => {
            AttemptEnd::because(first_state, Reason::FirstTaskFailed)
        }
        None if failed > tolerated => AttemptEnd::because(RunState::Failed, items_ended),
        None if run.made_with(job).spec.task_of(Step::Then).is_none() => {
            AttemptEnd::because(RunState::Succeeded, items_ended)
        }
        None => {
            let params = run
                .expansion(&run.attempts[closing])
                .params(&run.facts.params);
            let counts =
                json!({"total": total, "succeeded": succeeded, "failed": failed, "params": params});
            run.facts.fan_out.get_or_insert_default().has_reached_then = true;
            let attempt = &mut run.attempts[closing];
            attempt.phase = Phase::Waiting;
            attempt.due_at = step.now;
            attempt.shard_params = Some(counts.to_string());
            step.save(attempt);
            return step.repeat();
        }
    };
    runs::end_attempt(job, run, closing, step, end);
}
