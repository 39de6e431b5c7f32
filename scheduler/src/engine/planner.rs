//! Turns a job's schedule into runs, shortly before each is due, and moves the cursor with them.

use chrono::TimeDelta;
use chrono_tz::Tz;
use onbeat_model::{Cadence, Misfire, Reason, RunId, RunState, Time, Trigger};

use super::{Context, JobState, completer};
use crate::decide::misfire::{self, GRACE};
use crate::record::{JobRecord, Phase, RunFacts, RunRecord, Shards};

const TICK: TimeDelta = TimeDelta::milliseconds(1);
pub(super) const MAX_LEAD: TimeDelta = TimeDelta::milliseconds(500);

/// Long enough for a slow sync of the disk, and longer the more jobs could be due at once.
pub(super) fn lead(jobs: usize) -> TimeDelta {
    MAX_LEAD.min(TimeDelta::milliseconds(200 + jobs as i64 / 30))
}

pub(super) fn plan(job: &mut JobState, cx: &mut Context) {
    let Some(next) = job.cursor.next.filter(|_| !cx.is_paused()) else { return };
    // While the database stalls, times stay in the cursor, where they take no memory and misfire applies.
    let latest = job.runs.iter().rev().find(|run| run.slot().is_some()).map_or(0, |run| run.memory.batch);
    if cx.has_come(next - cx.lead) && cx.is_committed(latest) {
        record_until(job, cx, cx.now + cx.lead);
        job.cursor.next.map(|next| cx.has_come(next - cx.lead));
    }
}

/// Gives every scheduled time up to `horizon` its record.
pub(super) fn record_until(job: &mut JobState, cx: &mut Context, horizon: Time) {
    while let Some(slot) = job.cursor.next.filter(|next| *next <= horizon) {
        let last = if cx.now - slot > GRACE {
            record_overdue(job, cx, slot)
        } else {
            job.runs.push(new_run(&job.record, cx, Trigger::Schedule, slot, slot));
            slot
        };
        let next = if pause(&job.record).is_some() {
            None
        } else {
            first_after(&job.record, cx, last.max(job.record.since))
        };
        move_cursor(job, cx, Some(last), next);
    }
}

fn record_overdue(job: &mut JobState, cx: &mut Context, first: Time) -> Time {
    let record = &job.record;
    let calendar = cx.calendar_of(record);
    let timetable = record.timetable(calendar.as_deref()).filter(|_| pause(record).is_none());
    let verdict =
        misfire::judge(record.spec.misfire, first, timetable, first.max(record.since), cx.now - GRACE - TICK);
    let mut last = first;
    if let Some(stretch) = verdict.missed {
        let mut run = new_run(record, cx, Trigger::Schedule, first, first);
        let reason = Reason::Missed { count: stretch.count, until: stretch.until };
        completer::halt(record, &mut run, cx, RunState::Missed, &reason);
        job.runs.push(run);
        last = stretch.until;
    }
    for slot in verdict.run {
        let mut run = new_run(record, cx, Trigger::Misfire, slot, slot);
        run.facts.paced = true;
        job.runs.push(run);
        last = slot;
    }
    last
}

/// Applies the job's misfire to a run that was written in time, but could not be sent in time.
pub(super) fn judge_lateness(record: &JobRecord, run: &mut RunRecord, cx: &mut Context) {
    if run.facts.trigger != Trigger::Schedule || cx.now - run.scheduled_at <= GRACE || run.has_started() {
        return;
    }
    let is_latest = pause(record).is_some()
        || first_after(record, cx, run.scheduled_at).is_none_or(|following| cx.now - following <= GRACE);
    if record.spec.misfire == Misfire::All || (record.spec.misfire == Misfire::Once && is_latest) {
        (run.facts.trigger, run.facts.paced) = (Trigger::Misfire, true);
    } else {
        completer::halt(
            record,
            run,
            cx,
            RunState::Missed,
            &Reason::Missed { count: 1, until: run.scheduled_at },
        );
    }
}

/// Takes back the runs that were written ahead and are not due yet.
pub(super) fn withdraw(job: &mut JobState, cx: &mut Context) {
    let now = cx.now;
    let is_ahead = |run: &mut RunRecord| {
        run.slot().is_some_and(|slot| slot > now)
            && !run.facts.judged
            && run.attempts.iter().all(|attempt| matches!(attempt.phase, Phase::Waiting | Phase::Assigned))
    };
    // A time before one that stays cannot be planned again, so only the newest are taken.
    let stays = job.runs.iter_mut().rposition(|run| run.slot().is_some() && !is_ahead(run));
    let withdrawn: Vec<_> = job.runs.extract_if(stays.map_or(0, |index| index + 1).., is_ahead).collect();
    for run in &withdrawn {
        run.attempts.iter().for_each(|attempt| _ = cx.owners.remove(&attempt.id));
        cx.journal.write_by(now).delete_run(run);
    }
    if let Some(first) = withdrawn.first().map(|run| run.scheduled_at) {
        move_cursor(job, cx, Some(first - TICK), Some(first));
    }
}

/// Works the cursor out anew, from the moment when the job was changed.
pub(super) fn retime(job: &mut JobState, cx: &mut Context) {
    withdraw(job, cx);
    let (record, cursor) = (&job.record, job.cursor);
    let from = |floor: Time| first_after(record, cx, cursor.last.map_or(floor, |last| last.max(floor)));
    let next = match (record.spec.schedule.as_ref().map(|schedule| &schedule.cadence), cursor.next) {
        // A time that came before the change is still owed its record.
        (_, Some(owed)) if owed <= record.updated_at && !record.deleted => Some(owed),
        (Some(Cadence::Delay(_)), _) if has_open_firing(job) => None,
        (Some(Cadence::Delay(_)), Some(next)) if cursor.last >= Some(record.since) => from(next - TICK),
        (Some(Cadence::At(_)), _) => from(record.updated_at - GRACE),
        _ => from(record.updated_at),
    };
    job.cursor.revision = record.revision;
    move_cursor(job, cx, cursor.last, next);
}

/// Sets a `delay` job's next time, once no firing of it is open. There is then no other, so it never forks.
pub(super) fn resume_after_pause(job: &mut JobState, cx: &mut Context) {
    if let Some(pause) = pause(&job.record).filter(|_| job.cursor.next.is_none() && !has_open_firing(job)) {
        let after = job.cursor.last.map_or(cx.now, |last| last.max(cx.now)) + pause - TICK;
        let next = first_after(&job.record, cx, after);
        move_cursor(job, cx, job.cursor.last, next);
    }
}

pub(super) fn new_run(
    job: &JobRecord,
    cx: &mut Context,
    trigger: Trigger,
    scheduled_at: Time,
    due_at: Time,
) -> RunRecord {
    let attempt = cx.new_attempt(0, 1, due_at);
    let mut run = RunRecord {
        id: RunId(attempt.id.0),
        job: job.id,
        group: job.group,
        scheduled_at,
        idempotency_key: None,
        facts: RunFacts {
            trigger,
            zone: job.spec.schedule.as_ref().map_or(Tz::UTC, |schedule| schedule.zone),
            due_at,
            params: job.spec.params.clone(),
            shards: Shards::Undecided,
            judged: false,
            paced: false,
            halted: false,
            lineage: None,
            rerun_of: None,
        },
        attempts: Vec::with_capacity(1),
        memory: Default::default(),
    };
    (run.memory.is_new, run.memory.batch) = (true, attempt.memory.batch);
    run.attempts.push(attempt);
    run
}

fn has_open_firing(job: &JobState) -> bool {
    job.runs.iter().any(|run| run.slot().is_some())
}

fn pause(job: &JobRecord) -> Option<TimeDelta> {
    match job.spec.schedule.as_ref()?.cadence {
        Cadence::Delay(pause) => Some(pause.delta()),
        _ => None,
    }
}

fn first_after(job: &JobRecord, cx: &Context, after: Time) -> Option<Time> {
    job.timetable(cx.calendar_of(job).as_deref())?.next_after(after)
}

fn move_cursor(job: &mut JobState, cx: &mut Context, last: Option<Time>, next: Option<Time>) {
    (job.cursor.last, job.cursor.next, job.cursor_unsaved) = (last, next, true);
    cx.journal.touch(job.record.id, cx.now);
}
