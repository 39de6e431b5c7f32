//! Gives a run's attempts their executors.

use chrono::TimeDelta;
use onbeat_model::{Address, AttemptId, Choice, Overlap, Reason, Route, RunId, RunState};
use rand::RngExt;

use super::completer::{self, End};
use super::gate::Occupancy;
use super::{Ask, Context, JobState, Presence};
use crate::decide::overlap::{self, Verdict};
use crate::decide::route;
use crate::record::{JobRecord, Phase, RunRecord, Shards, Stop};

/// How long a run waits for its group to have an executor.
const PATIENCE: TimeDelta = TimeDelta::seconds(60);
/// How long busyover waits before it asks round again.
const ROUND: TimeDelta = TimeDelta::seconds(1);

/// Places a run that is not due yet, so that its executors are in the row that is written ahead.
pub(super) fn place_ahead(job: &mut JobState, index: usize, cx: &mut Context) {
    let run = &mut job.runs[index];
    if run.has(|attempt| attempt.phase == Phase::Assigned) || cx.fleet.live(run.group).is_empty() {
        return;
    }
    run.memory.placed_for = cx.fleet.version(run.group);
    place(job, index, cx, &mut Occupancy::default());
}

/// Takes back the placing of a run of which nothing has been sent, because things have changed since.
pub(super) fn undo(run: &mut RunRecord, cx: &mut Context) {
    if !matches!(run.facts.shards, Shards::Rerun(_)) {
        run.facts.shards = Shards::Undecided;
        run.attempts[0].shard_params = None;
        completer::drop_attempts(run, cx, 1..);
    }
    for attempt in &mut run.attempts {
        attempt.take_back();
        attempt.unpin();
        cx.save_unhurried(attempt);
    }
}

pub(super) fn place(job: &mut JobState, index: usize, cx: &mut Context, occupancy: &mut Occupancy) {
    let run = &mut job.runs[index];
    let is_untouched = || run.attempts.iter().all(|attempt| attempt.is_unsent() && attempt.number == 1);
    let has_lost_executor = || {
        run.has(|attempt| {
            attempt.executor.as_ref().is_some_and(|executor| !cx.fleet.is_live(run.group, executor))
        })
    };
    if matches!(run.facts.shards, Shards::Fixed(_) | Shards::OnePerExecutor(_))
        && is_untouched()
        && has_lost_executor()
    {
        undo(run, cx);
        cx.again = true;
        return;
    }
    if run.facts.shards == Shards::Undecided {
        // Shards are dealt as late as can be, by the executors that are live when the run starts.
        if run.facts.judged && job.record.spec.route == Route::Broadcast && !cx.seat(run) {
            return;
        }
        deal(&job.record, run, cx);
    }
    for position in 0..job.runs[index].attempts.len() {
        let run = &job.runs[index];
        let attempt = &run.attempts[position];
        if attempt.phase != Phase::Waiting || (run.facts.judged && attempt.due_at > cx.now) {
            continue;
        }
        let Some(executor) = executor_for(job, index, position, cx, occupancy) else { continue };
        count_turn(job, index, cx);
        match occupancy.executors.get(&executor) {
            Some(holder) => meet(job, index, position, cx, &executor, *holder),
            None if job.runs[index].facts.judged && !cx.seat(&mut job.runs[index]) => return,
            None => {
                assign(&job.record, &mut job.runs[index], position, cx, &executor);
                occupancy.executors.insert(executor, Some(job.runs[index].id));
            }
        }
    }
}

/// Routing moves on only for runs that passed the gate, so that skipped ones do not skew a round.
pub(super) fn count_turn(job: &mut JobState, index: usize, cx: &Context) {
    let run = &mut job.runs[index];
    if !run.facts.judged || run.facts.shards != Shards::Single {
        return;
    }
    for attempt in run.attempts.iter_mut().filter(|attempt| attempt.is_unsent() && !attempt.memory.counted) {
        if let Some(executor) = &attempt.executor {
            job.routing.usage.record(job.record.spec.route, executor, &cx.fleet.live(run.group));
            attempt.memory.counted = true;
        }
    }
}

/// Lets a run wait for its group to have an executor, and fails it when that takes too long.
pub(super) fn starve(job: &JobRecord, run: &mut RunRecord, cx: &mut Context) {
    cx.fleet.await_executor(run.group, job.id);
    for position in 0..run.attempts.len() {
        let attempt = &mut run.attempts[position];
        if attempt.phase == Phase::Waiting && attempt.due_at <= cx.now {
            let since = *attempt.memory.starved_since.get_or_insert(cx.now);
            if cx.has_come(since + PATIENCE) {
                attempt.unpin();
                completer::end(job, run, position, cx, End::because(RunState::Failed, Reason::NoExecutor));
            }
        }
    }
}

pub(super) fn probed(job: &mut JobState, attempt: AttemptId, executor: &Address, presence: Presence) {
    job.routing.probing = false;
    if presence != Presence::Yes {
        return job.routing.declined.push(executor.clone());
    }
    job.routing.declined.clear();
    let Some((index, position)) = job.find(attempt) else { return };
    let attempt = &mut job.runs[index].attempts[position];
    if attempt.phase == Phase::Waiting {
        let choice =
            if job.record.spec.route == Route::Busyover { Choice::FirstIdle } else { Choice::FirstToAnswer };
        (attempt.executor, attempt.choice) = (Some(executor.clone()), Some(choice));
    }
}

fn deal(job: &JobRecord, run: &mut RunRecord, cx: &mut Context) {
    if job.spec.route != Route::Broadcast {
        run.facts.shards = Shards::Single;
        return;
    }
    let executors = route::deal(job.id, job.spec.shards, &cx.fleet.live(run.group));
    run.facts.shards = job.spec.shards.map_or(Shards::OnePerExecutor(executors.len() as u32), Shards::Fixed);
    // An attempt that failed for want of any executor stood for the whole run, so all shards carry on from it.
    let first = run.attempts.len() - 1;
    let (number, due_at) = (run.attempts[first].number, run.attempts[first].due_at);
    for (shard, executor) in (0..).zip(executors) {
        if shard > 0 {
            run.attempts.push(cx.new_attempt(shard, number, due_at));
        }
        let attempt = &mut run.attempts[first + shard as usize];
        attempt.shard_params = job.spec.shard_params.get(&shard).cloned();
        (attempt.executor, attempt.choice) = (Some(executor), Some(Choice::Shard));
        cx.save(attempt);
    }
}

/// The executor that an attempt is meant for, chosen now if it has no live one.
fn executor_for(
    job: &mut JobState,
    index: usize,
    position: usize,
    cx: &mut Context,
    occupancy: &Occupancy,
) -> Option<Address> {
    let run = &mut job.runs[index];
    let attempt = &mut run.attempts[position];
    if let Some(executor) = &attempt.executor {
        if cx.fleet.is_live(run.group, executor) {
            return Some(executor.clone());
        }
        if matches!(run.facts.shards, Shards::OnePerExecutor(_)) && attempt.number == 1 {
            completer::end(
                &job.record,
                run,
                position,
                cx,
                End::because(RunState::Failed, Reason::Unreachable),
            );
            return None;
        }
        attempt.unpin();
    }
    let (executor, choice) = match (run.facts.shards, job.record.spec.route) {
        (Shards::Single, Route::Failover | Route::Busyover) => probe(job, index, position, cx, occupancy)?,
        (Shards::Single, _) => choose(job, index, cx, occupancy)?,
        _ => {
            let open = || run.attempts.iter().filter(|attempt| attempt.state().is_open());
            let load = |executor: &&Address| {
                open().filter(|attempt| attempt.executor.as_ref() == Some(executor)).count()
            };
            (cx.fleet.live(run.group).iter().min_by_key(load)?.clone(), Choice::FewestShards)
        }
    };
    let attempt = &mut job.runs[index].attempts[position];
    (attempt.executor, attempt.choice) = (Some(executor.clone()), Some(choice));
    Some(executor)
}

fn choose(
    job: &JobState,
    index: usize,
    cx: &mut Context,
    occupancy: &Occupancy,
) -> Option<(Address, Choice)> {
    let (spec, group) = (&job.record.spec, job.runs[index].group);
    let random = cx.random.random::<u32>() as usize;
    let mut candidates = cx.fleet.live(group);
    let meets_others =
        route::is_particular(spec.route) || (spec.overlaps_by_executor() && spec.overlap != Overlap::Allow);
    if !meets_others && !occupancy.executors.is_empty() {
        candidates = candidates
            .iter()
            .filter(|address| !occupancy.executors.contains_key(*address))
            .cloned()
            .collect();
    }
    let roster = cx.fleet.roster(group)?;
    let (executor, choice) =
        route::choose(spec.route, job.record.id, &candidates, &job.routing.usage, || roster.ring(), random)?;
    Some((executor.clone(), choice))
}

/// Asks the executors in order, one at a time. `probed` takes the answer.
fn probe(
    job: &mut JobState,
    index: usize,
    position: usize,
    cx: &mut Context,
    occupancy: &Occupancy,
) -> Option<(Address, Choice)> {
    let (spec, run, routing) = (&job.record.spec, &mut job.runs[index], &mut job.routing);
    if routing.next_round.take_if(|at| cx.has_come(*at)).is_some() {
        routing.declined.clear();
    }
    if routing.probing {
        return None;
    }
    let idle = spec.route == Route::Busyover;
    let live = cx.fleet.live(run.group);
    let is_busy = |address: &Address| idle && occupancy.executors.contains_key(address);
    if let Some(next) = live.iter().find(|address| !routing.declined.contains(address) && !is_busy(address)) {
        routing.probing =
            cx.call(run.group, next, Ask::Probe { job: run.job, attempt: run.attempts[position].id, idle });
        return None;
    }
    let is_new = run.attempts[position].number == 1 && !run.facts.paced;
    match spec.overlap {
        // What was said ahead of time may no longer hold when the run is due.
        _ if !run.facts.judged => routing.next_round = Some(run.facts.due_at),
        // If none will say yes, sending to the first at least brings its reason to light.
        overlap if !idle || (is_new && overlap == Overlap::Replace) => {
            routing.declined.clear();
            return Some((live.first()?.clone(), Choice::First));
        }
        Overlap::Skip if is_new => {
            routing.declined.clear();
            completer::end(&job.record, run, position, cx, End::because(RunState::Skipped, Reason::AllBusy));
        }
        _ if routing.declined.is_empty() => {}
        _ => _ = cx.has_come(*routing.next_round.get_or_insert(cx.now + ROUND)),
    }
    None
}

/// An attempt finds its executor busy with the job. It waits, unless overlap is judged for each executor.
fn meet(
    job: &mut JobState,
    index: usize,
    position: usize,
    cx: &mut Context,
    executor: &Address,
    holder: Option<RunId>,
) {
    let (record, run) = (&job.record, &mut job.runs[index]);
    let id = run.id;
    run.attempts[position].memory.starved_since = None;
    if !record.spec.overlaps_by_executor()
        || run.attempts[position].number > 1
        || run.facts.paced
        || holder == Some(id)
    {
        return;
    }
    match overlap::judge(record.spec.overlap, holder, 0, record.spec.queue_limit) {
        Verdict::Proceed => {}
        Verdict::Skip(reason) => {
            completer::end(record, run, position, cx, End::because(RunState::Skipped, reason))
        }
        Verdict::Replace => {
            let stop = Stop { state: RunState::Cancelled, reason: Reason::Replaced { by: id } };
            for earlier in job.runs[..index].iter_mut().filter(|run| run.facts.judged || run.is_under_way()) {
                for position in 0..earlier.attempts.len() {
                    if earlier.attempts[position].executor.as_ref() == Some(executor) {
                        completer::stop(record, earlier, position, cx, &stop);
                    }
                }
            }
        }
    }
}

fn assign(job: &JobRecord, run: &mut RunRecord, position: usize, cx: &mut Context, executor: &Address) {
    let attempt = &mut run.attempts[position];
    attempt.phase = Phase::Assigned;
    attempt.cleared_at = Some(attempt.due_at.max(cx.now));
    attempt.witness = cx.fleet.member(run.group, executor).and_then(|member| member.witness);
    attempt.timeout = job.spec.timeout;
    cx.save(attempt);
    if attempt.due_at > cx.now {
        cx.warm_up(run.group, executor);
    }
}
