//! Watches the attempts that have been sent: enforces timeouts and stops, settles doubt about
//! whether a send arrived, and declares attempts lost.

use chrono::TimeDelta;
use onbeat_model::{
    Address, AttemptId, GroupId, JobSpec, Overlap, Reason, RunState, Span, TICK, Time,
};
use onbeat_records::{AttemptRecord, LogKey, Phase, RunRecord, Stop, Trace};
use thin_vec::ThinVec;

use super::{backlog, dispatcher, withdrawal};
use crate::call::{CallKind, Finding};
use crate::executors::log_copies;
use crate::runs::{self, AttemptEnd};
use crate::state::{JobState, LINK_RECONNECT_TIMEOUT, OUTAGE_GRACE};
use crate::step::JobStep;

/// How often an executor is asked about a running attempt. Most attempts report long before that.
pub(super) const INQUIRY_INTERVAL: TimeDelta = TimeDelta::seconds(15);
/// The interval while an attempt is in doubt or being stopped, or its executor seems idle.
const URGENT_INQUIRY_INTERVAL: TimeDelta = TimeDelta::seconds(1);
/// How long an idle executor has to report. Java executors retry their results every 30 s.
const RESULT_TIMEOUT: TimeDelta = TimeDelta::seconds(45);
/// How long an executor may stay silent: three of the slowest heartbeat intervals.
const SILENCE_TIMEOUT: TimeDelta = TimeDelta::seconds(90);
/// How long heartbeats alone keep an attempt open. An executor that sends heartbeats but answers
/// no inquiry may have restarted out of the server's reach.
const UNANSWERED_TIMEOUT: TimeDelta = TimeDelta::minutes(10);
/// How long a job waits for a silent executor, if the attempt has no timeout.
const SILENT_EXECUTOR_WAIT: TimeDelta = TimeDelta::minutes(10);
/// How long a killed attempt stays open, so that its listening executor can confirm the kill.
const KILL_TIMEOUT: TimeDelta = TimeDelta::seconds(5);
/// The timeout is longer for a linked executor, which gives a script 5 s to stop by itself.
const LINK_KILL_TIMEOUT: TimeDelta = TimeDelta::seconds(15);

pub(crate) fn check_sent_attempts(job: &mut JobState, step: &mut JobStep) {
    let has_waiting_attempt = job
        .runs
        .iter()
        .any(|run| run.has(|attempt| attempt.is_unsent() && attempt.due_at <= step.now))
        || backlog::is_waiting(job, step);
    for run in &mut job.runs {
        let must_not_overlap = !run.is_keyed() && must_not_overlap(&job.record.spec);
        for attempt_index in 0..run.attempts.len() {
            let attempt = &run.attempts[attempt_index];
            if !matches!(attempt.phase, Phase::Running | Phase::InDoubt) {
                continue;
            }
            if let Some(stop) = timed_out_or_wake(attempt, step) {
                runs::stop_attempt(&job.record, run, attempt_index, step, &stop);
            }
            let attempt = &mut run.attempts[attempt_index];
            if has_waiting_attempt {
                bring_inquiry_forward(attempt);
            }
            match presumed_end_or_wake(&job.record.spec, must_not_overlap, run.group, attempt, step)
            {
                Some(end) => runs::end_attempt(&job.record, run, attempt_index, step, end),
                None => contact_executor(run, attempt_index, step, &mut job.kills_in_flight),
            }
        }
    }
}

/// The time before which nothing is presumed about an attempt, because an outage may have kept its
/// result away.
fn outage_grace_ends_at(attempt: &AttemptRecord, resumed_at: Time) -> Time {
    if attempt.cleared_at <= Some(resumed_at) {
        resumed_at + OUTAGE_GRACE
    } else {
        Time::MIN_UTC
    }
}

/// Returns the stop for an attempt that has outlasted its timeout. If that time is still to come,
/// the job is advanced again then.
pub(super) fn timed_out_or_wake(attempt: &AttemptRecord, step: &mut JobStep) -> Option<Stop> {
    // An order in a queue has used none of its time.
    let timeout = attempt.timeout.filter(|_| !attempt.memory.is_queued)?;
    let started_at = attempt.started_at.or(attempt.cleared_at)?;
    // The outcome on a silent executor is not known, so such an attempt ends as lost.
    if attempt.stop.is_some() || attempt.vacated_at.is_some() || attempt.awaited_until.is_some() {
        return None;
    }
    if !step.due_or_wake_at(started_at + timeout.delta()) {
        return None;
    }
    // An executor that has been seen at work since the outage is not just slow to report.
    let resumed_at = step.resumed_at();
    let is_known_to_run =
        attempt.phase == Phase::Running && attempt.memory.busy_at >= Some(resumed_at);
    if !is_known_to_run && !step.due_or_wake_at(outage_grace_ends_at(attempt, resumed_at)) {
        return None;
    }
    Some(Stop {
        state: RunState::TimedOut,
        reason: Reason::TimedOut { after: timeout },
    })
}

/// Returns the end of an attempt whose result is no longer expected. If there is a time at which
/// that will be so, the job is advanced again then.
fn presumed_end_or_wake(
    job: &JobSpec,
    must_not_overlap: bool,
    group: GroupId,
    attempt: &mut AttemptRecord,
    step: &mut JobStep,
) -> Option<AttemptEnd> {
    let address = attempt.executor.as_ref()?;
    if let Some(stop) = &attempt.stop {
        let has_stopped = attempt.vacated_at.is_some()
            || step.due_or_wake_at(attempt.memory.killed_at? + kill_timeout(attempt, address));
        return has_stopped.then(|| stop.clone().into());
    }

    let resumed_at = step.resumed_at();
    let group = step.engine.fleet.group(group);
    let executor = group.and_then(|group| group.executors.get(address));
    let seen_at = executor.and_then(|executor| executor.seen_at);
    let has_link = executor.is_some_and(|executor| executor.link.is_some());
    let is_disbelieved = executor.is_some_and(|executor| executor.credit.is_lost());
    // The built-in executor does not outlive its server, so it is neither waited for nor can it reconnect.
    let is_built_in = group.is_none_or(|group| group.record.is_built_in());
    let is_gone = is_built_in
        || attempt.vacated_at.is_some()
        || attempt.memory.is_refused
        || executor.is_some_and(|executor| executor.has_left);
    let (deadline, reason) = match attempt.vacated_at {
        Some(at) if attempt.phase == Phase::InDoubt => (at + RESULT_TIMEOUT, Reason::InDoubt),
        Some(at) => (at + RESULT_TIMEOUT, Reason::NoResult),
        None if has_link => {
            // Pings keep a link open, and do not show that anything behind it still works.
            let Some(since) = attempt.memory.unanswered_since else {
                stop_awaiting(attempt, step);
                return None;
            };
            (since + SILENCE_TIMEOUT, Reason::ExecutorSilent)
        }
        None if address.is_link() => {
            attempt.memory.unanswered_since = None;
            if executor.is_none() && is_built_in {
                return Some(AttemptEnd::because(RunState::Lost, Reason::LinkLost));
            }
            let link_lost_at = seen_at.unwrap_or(resumed_at);
            (link_lost_at + LINK_RECONNECT_TIMEOUT, Reason::LinkLost)
        }
        None => {
            let answered_at = attempt.memory.answered_at.max(attempt.cleared_at);
            let answered_at = answered_at.unwrap_or(resumed_at);
            let heard_at = seen_at.map_or(answered_at, |seen_at| seen_at.max(answered_at));
            let deadline = (heard_at + SILENCE_TIMEOUT).min(answered_at + UNANSWERED_TIMEOUT);
            (deadline, Reason::ExecutorSilent)
        }
    };
    if is_disbelieved && has_had_its_time_or_wake(job, attempt, step) {
        return Some(AttemptEnd::because(RunState::Lost, Reason::NoResult));
    }
    let grace_ends_at = if is_built_in {
        resumed_at + LINK_RECONNECT_TIMEOUT
    } else {
        outage_grace_ends_at(attempt, resumed_at)
    };
    let is_overdue = step.due_or_wake_at(deadline.max(grace_ends_at));
    let is_lost =
        is_overdue && (is_gone || !must_not_overlap || wait_is_over_or_wake(attempt, step));
    is_lost.then(|| AttemptEnd::because(RunState::Lost, reason))
}

/// Decides for an executor whose "busy" means nothing, by how long the job takes. If the time has
/// not come, the job is advanced again when it has. A timeout ends the attempt by itself.
fn has_had_its_time_or_wake(job: &JobSpec, attempt: &AttemptRecord, step: &mut JobStep) -> bool {
    let Some(started_at) = attempt.cleared_at.filter(|_| attempt.timeout.is_none()) else {
        return false;
    };
    let expected = job.alarm.expected_duration.map(Span::delta);
    step.stuck_or_wake(started_at).is_some()
        && step.due_or_wake_at(started_at + expected.unwrap_or_default() * 2)
        && step.due_or_wake_at(outage_grace_ends_at(attempt, step.resumed_at()))
}

/// Whether the job's owner relies on its runs never working side by side. One who allows retries
/// has accepted that a lost attempt may be overlapped.
fn must_not_overlap(job: &JobSpec) -> bool {
    matches!(job.overlap, Overlap::Queue | Overlap::Skip)
        && !job.overlaps_by_executor()
        && job.retries == 0
}

/// Has the job wait for an executor that is silent, since that may only be frozen or cut off.
/// Returns whether the wait is over. If it is not, the job is advanced again when it is.
fn wait_is_over_or_wake(attempt: &mut AttemptRecord, step: &mut JobStep) -> bool {
    let until = attempt.awaited_until.unwrap_or_else(|| {
        let started_at = attempt.started_at.or(attempt.cleared_at);
        match attempt.timeout.zip(started_at) {
            Some((timeout, started_at)) => started_at + timeout.delta(),
            None => step.now + SILENT_EXECUTOR_WAIT,
        }
    });
    if attempt.awaited_until.is_none() {
        attempt.awaited_until = Some(until);
        step.save(attempt);
    }
    step.due_or_wake_at(until)
}

/// Notes that a silent executor is back.
fn stop_awaiting(attempt: &mut AttemptRecord, step: &mut JobStep) {
    if attempt.awaited_until.take().is_some() {
        step.save(attempt);
        // The attempt's timeout applies again.
        step.repeat();
    }
}

/// Asks a listening executor sooner, because another attempt of the job is waiting. If this
/// attempt's result has gone astray, the executor repeats it much later, if at all. The interval
/// doubles each time that the executor is found busy.
fn bring_inquiry_forward(attempt: &mut AttemptRecord) {
    let memory = &mut attempt.memory;
    if let Some(executor) = &attempt.executor
        && !executor.is_link()
        && let Some(started_at) = attempt.started_at
        && let Some(answered_at) = memory.answered_at
        && memory.hastened_for != Some(answered_at)
    {
        let interval = (answered_at - started_at).max(URGENT_INQUIRY_INTERVAL);
        memory.next_inquiry = memory.next_inquiry.min(Some(answered_at + interval));
        memory.hastened_for = Some(answered_at);
    }
}

fn kill_timeout(attempt: &AttemptRecord, executor: &Address) -> TimeDelta {
    if attempt.awaited_until.is_some() {
        // A silent executor will not confirm the kill.
        TICK
    } else if executor.is_link() {
        LINK_KILL_TIMEOUT
    } else {
        KILL_TIMEOUT
    }
}

/// Makes the kill and the inquiry that are due for an attempt.
fn contact_executor(
    run: &mut RunRecord,
    attempt_index: usize,
    step: &mut JobStep,
    kills_in_flight: &mut ThinVec<Address>,
) {
    let attempt = &mut run.attempts[attempt_index];
    if attempt.vacated_at.is_some() {
        return;
    }
    let Some(address) = &attempt.executor else {
        return;
    };
    let kill = CallKind::Kill {
        job: run.job,
        attempt: attempt.id,
    };
    // The stop is stored first, because some executors report a killed attempt as a success.
    let needs_kill = attempt.stop.is_some() && attempt.memory.killed_at.is_none();
    if needs_kill && step.committed_or_wait(attempt.memory.batch) {
        let is_called = step.engine.call(run.group, address, kill.clone());
        if is_called && !address.is_link() {
            kills_in_flight.push(address.clone());
        }
        attempt.memory.killed_at = Some(step.now);
        attempt.memory.next_inquiry = Some(step.now + URGENT_INQUIRY_INTERVAL);
        step.wake_at(step.now + kill_timeout(attempt, address));
    }

    let executor = step.engine.fleet.executor(run.group, address);
    let can_be_called =
        executor.is_some_and(|executor| !address.is_link() || executor.link.is_some());
    if !can_be_called {
        step.engine.fleet.wait_for_executor(run.group, run.job);
        return;
    }
    if attempt.memory.inquiring {
        return;
    }
    if let Some(at) = attempt.memory.next_inquiry
        && !step.due_or_wake_at(at)
    {
        return;
    }
    // A kill is lost if the link was down, and is harmless to repeat on a link.
    if attempt.memory.killed_at.is_some() && address.is_link() {
        step.engine.call(run.group, address, kill);
    }
    let is_in_doubt = attempt.phase == Phase::InDoubt;
    let inquiry = CallKind::Inquire {
        job: run.job,
        attempt: attempt.id,
        log: attempt.log_key().filter(|_| is_in_doubt),
        witness: attempt.witness,
    };
    attempt.memory.inquiring = step.engine.call(run.group, address, inquiry);
}

/// Takes the answer to an inquiry. `doubted_send` identifies the send that was in doubt, if any, and
/// `was_refused` says that nothing listened at the executor's address.
pub(crate) fn inquiry_answered(
    job: &mut JobState,
    step: &mut JobStep,
    attempt: AttemptId,
    doubted_send: Option<LogKey>,
    finding: Option<Finding>,
    was_refused: bool,
) {
    let Some((run_index, attempt_index)) = job.locate(attempt) else {
        return;
    };
    let run = &mut job.runs[run_index];
    let attempt = &mut run.attempts[attempt_index];
    attempt.memory.inquiring = false;
    let is_about_earlier_send = doubted_send.is_some() && doubted_send != attempt.log_key();
    if is_about_earlier_send || !matches!(attempt.phase, Phase::Running | Phase::InDoubt) {
        return;
    }
    attempt.memory.is_refused = was_refused;
    let unanswered_since = attempt.memory.unanswered_since.unwrap_or(step.now);
    attempt.memory.unanswered_since = finding.is_none().then_some(unanswered_since);
    if let Some(finding) = finding {
        stop_awaiting(attempt, step);
        attempt.memory.answered_at = Some(step.now);
        attempt.memory.busy_at = (!finding.idle).then_some(step.now);
        if finding.trace == Trace::Arrived {
            dispatcher::note_start_time(attempt, finding.waited_ms, step);
            attempt.phase = Phase::Running;
            attempt.memory.is_queued = false;
            run.facts.judged = true;
            step.save_lazily(attempt);
        }
    }

    // This is `Some` if the executor is idle, and then says whether the attempt had reached it.
    let idle_trace = match finding {
        Some(finding) if finding.idle && attempt.phase == Phase::InDoubt => Some(finding.trace),
        Some(finding) if finding.idle => Some(Trace::Arrived),
        _ => None,
    };
    // An idle executor is believed when it gives the same answer twice, since the order may still
    // be in its socket the first time. On a link, the inquiry itself bars an order that is on its
    // way, so one "never arrived" is proof.
    let is_link = attempt.executor.as_ref().is_some_and(Address::is_link);
    let is_confirmed = attempt.memory.idle_with == idle_trace
        || (is_link && idle_trace == Some(Trace::NeverArrived));
    attempt.memory.idle_with = idle_trace;

    let is_urgent =
        idle_trace.is_some() || attempt.phase == Phase::InDoubt || attempt.stop.is_some();
    let interval = if is_urgent {
        URGENT_INQUIRY_INTERVAL
    } else {
        INQUIRY_INTERVAL
    };
    attempt.memory.next_inquiry = Some(step.now + interval);

    match idle_trace.filter(|_| is_confirmed) {
        None => {}
        Some(Trace::NeverArrived) => {
            attempt.memory.returned = true;
            if attempt.memory.is_queued && !run.memory.is_recalled && attempt.stop.is_none() {
                withdrawal::give_back(&job.record, run, attempt_index, step);
            }
            runs::requeue_attempt(&job.record, run, attempt_index, step);
        }
        Some(Trace::Arrived | Trace::Unknown) => {
            attempt.vacated_at = Some(step.now);
            run.facts.judged = true;
            step.save(attempt);
            // The executor may be gone again by the time that the attempt is declared lost.
            let attempt = &run.attempts[attempt_index];
            log_copies::request(step.engine, run.group, run.shown_id(), attempt);
        }
    }
}

pub(crate) fn kill_answered(job: &mut JobState, executor: &Address) {
    let kills = &mut job.kills_in_flight;
    if let Some(index) = kills.iter().position(|other| other == executor) {
        kills.swap_remove(index);
    }
}
