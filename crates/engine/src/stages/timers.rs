//! Turns a job's timers into runs, oldest first. A timer stays pending until there is room for its run.

use std::ops::Bound;
use std::sync::Arc;

use chrono::TimeDelta;
use onbeat_model::{JobId, Reason, RunState, Time, TimerState, Trigger};
use onbeat_records::{
    FiredTimer, JobRecord, RunRecord, TimerFacts, WorkOwner, WorkPlace, WorkRecord,
};

use super::backlog::{self, Launcher};
use super::occupancy;
use crate::alarms::timer_alarms;
use crate::executors::capacity;
use crate::state::{EngineState, JobState, Reach, Requirement};
use crate::step::JobStep;
use crate::{permits, runs};

/// A timer's run is written this far ahead, if there is room, so that no commit lies between its time and its send.
const LEAD: TimeDelta = TimeDelta::milliseconds(100);

/// A timer is read at least this long before its time, and at most twice as long.
const READ_AHEAD: TimeDelta = TimeDelta::minutes(1);

pub(crate) fn reach(engine: &EngineState, job: JobId) -> Reach {
    let largest = engine
        .work
        .timer_tallies
        .get(&job)
        .map_or(0, |tally| tally.largest);
    Reach::new(
        &engine.limits,
        largest,
        (engine.now + READ_AHEAD * 2).timestamp_millis(),
    )
}

/// Puts `new` in the place of `old`, which is the key's present record if it has one.
pub(crate) fn save(
    engine: &mut EngineState,
    job: JobId,
    old: Option<&WorkRecord>,
    new: Arc<WorkRecord>,
) {
    let was_pending = old.filter(|old| old.is_pending());
    let tally = engine.work.timer_tallies.entry(job).or_default();
    tally.pending = (tally.pending + u64::from(new.is_pending()))
        .saturating_sub(u64::from(was_pending.is_some()));
    tally.largest = if tally.pending == 0 {
        0
    } else {
        tally.largest.max(new.params_bytes())
    };
    let tally = *tally;
    engine.write_now().timer_tallies.insert(job, tally);

    let reach = reach(engine, job);
    let window = engine.work.windows.entry(new.owner).or_default();
    if let Some(old) = was_pending {
        window.pending.remove(&old.place);
    }
    if new.is_pending() {
        window.offer(new.clone(), reach);
    }
    engine.save_work(job, new);
}

/// Saves a timer with other facts, and returns it.
pub(crate) fn change(
    engine: &mut EngineState,
    job: JobId,
    old: &WorkRecord,
    facts: TimerFacts,
) -> Arc<WorkRecord> {
    let new = WorkRecord::of_timer(
        job,
        old.place.key.clone(),
        old.params.clone(),
        facts,
        engine.now,
    );
    let new = Arc::new(new);
    save(engine, job, Some(old), new.clone());
    new
}

pub(super) fn fire(job: &mut JobState, step: &mut JobStep, launcher: &mut Launcher) {
    let owner = WorkOwner::Timers(step.job);
    if job.record.deleted {
        return step.engine.work.forget(owner);
    }
    let waiting = fire_window(job, step, launcher);
    let Some(window) = step.engine.work.windows.get_mut(&owner) else {
        return timer_alarms::check(job, step, None);
    };
    let unread_at = window
        .unread_from
        .as_ref()
        .and_then(|place| Time::from_timestamp_millis(place.position));
    let may_have_unread_due =
        window.pending.is_empty() && unread_at.is_some_and(|at| at <= step.now);
    match waiting {
        Some(due_at) => {
            let since = due_at.max(*window.late_since.get_or_insert(step.now));
            timer_alarms::check(job, step, Some(since));
        }
        None if may_have_unread_due => {}
        None => {
            window.late_since = None;
            if window.is_exhausted() {
                step.engine.work.windows.remove(&owner);
            }
            timer_alarms::check(job, step, None);
        }
    }
    if unread_at.is_some_and(|at| step.due_or_wake_at(at - READ_AHEAD)) {
        backlog::refill(step, owner, reach(step.engine, step.job));
    }
}

/// Returns the time of the first timer that is due and has found no room, if there is one.
fn fire_window(job: &mut JobState, step: &mut JobStep, launcher: &mut Launcher) -> Option<Time> {
    let owner = WorkOwner::Timers(step.job);
    let mut passed = Bound::<WorkPlace>::Unbounded;
    loop {
        let window = step.engine.work.windows.get(&owner)?;
        let timer = window
            .pending
            .range((passed.as_ref(), Bound::Unbounded))
            .next()?
            .1
            .clone();
        let facts = timer.timer()?;
        if let Some(hold) = step.engine.holds.restore_of_timer(facts.set_at, facts.at) {
            let reason = Reason::Restored {
                hold,
                count: 1,
                until: facts.at,
            };
            fire_in_vain(job, step, &timer, facts, RunState::Skipped, reason);
            continue;
        }
        if facts.has_expired(step.now) {
            change(
                step.engine,
                step.job,
                &timer,
                TimerFacts {
                    state: TimerState::Expired,
                    ..facts
                },
            );
            continue;
        }
        if !step.due_or_wake_at(facts.at - LEAD) {
            return None;
        }
        let wait = |step: &mut JobStep| {
            facts
                .expires
                .into_iter()
                .for_each(|expires| step.wake_at(expires))
        };
        if is_stopped_or_held(&job.record, step, facts.at) {
            wait(step);
            return None;
        }
        if facts
            .run
            .is_some_and(|earlier| step.engine.is_open(earlier))
        {
            wait(step);
            passed = Bound::Excluded(timer.place.clone());
            continue;
        }
        let spec = &job.record.spec;
        // An edit can overtake a timer that is being set, and must not make a command line of its parameters.
        if spec.task.is_command() && timer.params.is_some() && !facts.is_command {
            fire_in_vain(
                job,
                step,
                &timer,
                facts,
                RunState::Failed,
                Reason::TaskUnknown,
            );
            continue;
        }
        let requirement = Requirement::of_timer(spec, &timer.place.key);
        let concurrency = occupancy::concurrency(spec.timer_concurrency);
        let Some(placement) = launcher.place(job, step, owner, requirement, concurrency) else {
            wait(step);
            return Some(facts.at).filter(|at| step.due_or_wake_at(*at));
        };
        let run = make_run(&job.record, step, &timer, facts);
        launcher.launch(job, step, run, placement);
    }
}

/// If a hold has an end, the job is advanced again then.
fn is_stopped_or_held(job: &JobRecord, step: &mut JobStep, due_at: Time) -> bool {
    let holds = &step.engine.holds;
    let stretch = holds
        .stretch_at(job, step.now)
        .or_else(|| holds.stretch_at(job, due_at.max(step.now)));
    if let Some(end) = stretch.and_then(|stretch| stretch.end) {
        step.wake_at(end);
    }
    stretch.is_some() || !job.spec.enabled
}

/// The timer counts as fired in the batch that holds its run.
fn make_run(
    job: &JobRecord,
    step: &mut JobStep,
    timer: &Arc<WorkRecord>,
    facts: TimerFacts,
) -> RunRecord {
    // A timer that was set for the past is not late.
    let due_at = facts.at.max(facts.set_at.min(step.now));
    let mut run = runs::new_run(job, step.engine, Trigger::Timer, facts.at, due_at);
    run.facts.judged = true;
    run.facts.timer = Some(Box::new(FiredTimer {
        key: timer.place.key.clone(),
        expires: facts.expires,
    }));
    if let Some(params) = &timer.params {
        run.facts.params.clone_from(params);
        run.facts.has_given_params = true;
        run.facts.has_literal_params = true;
    }
    run.memory.pending_timer = (facts.at > step.now).then(|| timer.clone());
    change(
        step.engine,
        job.id,
        timer,
        TimerFacts {
            state: TimerState::Fired,
            run: Some(run.id),
            ..facts
        },
    );
    run
}

/// Gives a timer that must not start a run which says why, and which a person can repeat.
fn fire_in_vain(
    job: &mut JobState,
    step: &mut JobStep,
    timer: &Arc<WorkRecord>,
    facts: TimerFacts,
    state: RunState,
    reason: Reason,
) {
    let mut run = make_run(&job.record, step, timer, facts);
    runs::stop_run(&job.record, &mut run, step, state, reason);
    job.runs.push(run);
}

/// Ends a timer's run that has lost its executor, and has not found another before the timer's expiry.
pub(super) fn end_if_expired(job: &JobRecord, run: &mut RunRecord, step: &mut JobStep) {
    let expires = run.facts.timer.as_ref().and_then(|timer| timer.expires);
    if expires.is_some_and(|expires| run.is_unsent_timer() && step.due_or_wake_at(expires)) {
        runs::stop_run(job, run, step, RunState::Skipped, Reason::TimerExpired);
    }
}

/// Deletes the selected runs that were written ahead of their time, and makes their timers pending again.
pub(crate) fn withdraw_early_runs(
    job: &mut JobState,
    engine: &mut EngineState,
    is_selected: impl Fn(&RunRecord) -> bool,
) {
    let now = engine.now;
    let is_early = |run: &mut RunRecord| {
        is_selected(run)
            && run.memory.pending_timer.is_some()
            && run.facts.due_at > now
            && run.is_unsent_timer()
    };
    for mut run in job.runs.extract_if(.., is_early) {
        permits::release(&mut run, engine);
        for attempt in &mut run.attempts {
            capacity::release(&mut engine.fleet, run.group, attempt);
            engine.open_attempts.remove(&attempt.id);
        }
        engine.write_now().delete_run(&run);
        if let Some(timer) = run.memory.pending_timer {
            save(engine, run.job, None, timer);
        }
    }
}
