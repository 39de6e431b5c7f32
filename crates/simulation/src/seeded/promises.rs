//! Compares what is stored with what the executors saw and with what the jobs' owners asked for.

use std::collections::{BTreeMap, HashMap, HashSet};

use onbeat_model::RunState::{Cancelled, Succeeded, TimedOut};
use onbeat_model::{AttemptId, JobDraft, JobId, Overlap, Reason, Time, Trigger};
use onbeat_records::{AttemptRecord, Phase, Report, RunRecord};

use crate::executor::{Start, handler_name};
use crate::memory::World;
use crate::shorthand::seconds;
use crate::world::BILLING;

/// A job, and what its owner has asked of it over time.
pub(super) struct ScheduledJob {
    pub id: JobId,
    pub draft: JobDraft,
    /// From each instant on, the job fires on the seconds that the period divides, or not at all.
    pub periods: Vec<(Time, Option<i64>)>,
    /// The handler and the parameters of each revision.
    pub tasks: HashSet<(String, String)>,
    /// When an edit was made whose answer did not come at once, as in a crash. A run that was written ahead of such an edit may still stand.
    pub unacknowledged_edits: Vec<Time>,
}

pub(super) struct Checker {
    pub jobs: Vec<ScheduledJob>,
    /// The job that runs after each success of the first of `jobs`.
    child: JobId,
    group_cap: Option<u32>,
    link_capacity: u32,
    /// Results that an executor has, and that the server has not acknowledged yet.
    pending: HashMap<AttemptId, Report>,
    acknowledged: HashMap<AttemptId, Report>,
    /// How many writes and starts there had been at the last check. Nothing else can break a promise.
    checked_writes: usize,
    checked_starts: usize,
}

type Attempts<'a> = HashMap<AttemptId, (&'a RunRecord, &'a AttemptRecord)>;

impl Checker {
    pub fn new(
        jobs: Vec<ScheduledJob>,
        child: JobId,
        group_cap: Option<u32>,
        link_capacity: u32,
    ) -> Self {
        Self {
            jobs,
            child,
            group_cap,
            link_capacity,
            pending: HashMap::new(),
            acknowledged: HashMap::new(),
            checked_writes: 0,
            checked_starts: 0,
        }
    }

    /// Each of these results must be stored by the time at which its executor has it no more.
    pub fn expect_results(&mut self, results: &[Report]) {
        for result in results {
            self.pending.insert(result.attempt, result.clone());
        }
    }

    /// These results were lost with their executor, so their absence is no acknowledgement.
    pub fn forget_results(&mut self, results: &[Report]) {
        for result in results {
            self.pending.remove(&result.attempt);
        }
    }

    /// Checks the promises that hold at every moment.
    pub fn check(&mut self, world: &World) {
        let writes = world.backend.writes().len();
        if writes == self.checked_writes && world.starts.len() == self.checked_starts {
            return;
        }
        let runs: Vec<_> = world.store().runs().collect();
        let mut attempts = Attempts::new();
        for run in &runs {
            for attempt in &run.attempts {
                attempts.insert(attempt.id, (run, attempt));
            }
        }
        self.note_acknowledgements(world);

        nothing_starts_twice_early_or_unrecorded(&world.starts, &attempts);
        only_what_succeeded_is_stored_as_a_success(&world.starts, &attempts);
        self.each_start_has_the_task_and_parameters_of_one_revision(&world.starts, &attempts);
        self.nothing_is_retried_unasked(&attempts);
        self.acknowledged_results_are_stored(&attempts);
        self.overlap_capacity_and_the_cap_hold(&world.starts, &attempts);
        self.the_child_starts_once_for_each_success(&runs);
        for job in &self.jobs {
            job.each_time_has_one_record(&runs, None);
        }
        self.checked_writes = writes;
        self.checked_starts = world.starts.len();
    }

    /// Checks the promises that hold once all jobs are stopped and their runs have had time to end.
    pub fn check_at_rest(&self, world: &World) {
        let runs: Vec<_> = world.store().runs().collect();
        assert!(
            runs.len() > 20 && world.starts.len() > 10,
            "too little happened to prove anything"
        );
        let mut totals = BTreeMap::new();
        for run in &runs {
            assert!(!run.state().is_open(), "a run never ends: {run:#?}");
            *totals.entry(run.state()).or_default() += run.count();
        }
        assert_eq!(world.store().totals(), totals);
        for job in &self.jobs {
            job.each_time_has_one_record(&runs, Some(world.now()));
        }
    }

    fn note_acknowledgements(&mut self, world: &World) {
        let still_held: HashSet<_> = world
            .executors
            .iter()
            .flat_map(|executor| &executor.results)
            .map(|result| result.attempt)
            .collect();
        let acknowledged = self
            .pending
            .extract_if(|attempt, _| !still_held.contains(attempt));
        self.acknowledged.extend(acknowledged);
    }

    /// The child is not among the scheduled jobs, and has the default settings.
    fn draft_of(&self, job: JobId) -> Option<&JobDraft> {
        let scheduled = self.jobs.iter().find(|scheduled| scheduled.id == job);
        scheduled.map(|scheduled| &scheduled.draft)
    }

    /// All executors are in one group, so a run of any other must not start either.
    fn each_start_has_the_task_and_parameters_of_one_revision(
        &self,
        starts: &[Start],
        attempts: &Attempts,
    ) {
        for start in &starts[self.checked_starts..] {
            let order = &start.order;
            let (run, _) = attempts[&order.log.attempt];
            assert_eq!(run.group, BILLING, "another group's run: {start:?}");
            assert_eq!(order.params, run.facts.params, "{start:?}");
            let task = (handler_name(order).to_owned(), order.params.clone());
            let job = self.jobs.iter().find(|job| job.id == order.job);
            assert!(
                job.is_none_or(|job| job.tasks.contains(&task)),
                "no revision had this: {start:?}"
            );
        }
    }

    fn nothing_is_retried_unasked(&self, attempts: &Attempts) {
        for (run, attempt) in attempts.values() {
            let retries = self.draft_of(run.job).map_or(0, |draft| draft.retries);
            assert!(attempt.number <= retries + 1, "retried unasked: {run:#?}");
        }
    }

    fn acknowledged_results_are_stored(&self, attempts: &Attempts) {
        for result in self.acknowledged.values() {
            let (run, attempt) = attempts[&result.attempt];
            assert!(
                [result.state, Cancelled, TimedOut].contains(&attempt.state()),
                "{result:?} is not in {run:#?}"
            );
        }
    }

    /// These executors obey a kill that reaches them, so what they saw is what the server allowed.
    fn overlap_capacity_and_the_cap_hold(&self, starts: &[Start], attempts: &Attempts) {
        let run_of = |start: &Start| attempts[&start.order.log.attempt].0.id;
        for (index, start) in starts.iter().enumerate().skip(self.checked_starts) {
            let running: Vec<_> = starts[..index]
                .iter()
                .filter(|earlier| earlier.until > start.at)
                .collect();
            let may_overlap = self.draft_of(start.order.job).is_some_and(|draft| {
                let spec = draft.validate().unwrap();
                spec.overlap == Overlap::Allow || spec.overlaps_by_executor()
            });
            for earlier in running
                .iter()
                .filter(|earlier| earlier.order.job == start.order.job)
            {
                assert!(
                    earlier.executor != start.executor || start.executor.is_link(),
                    "two at once on one executor: {earlier:?} {start:?}"
                );
                assert!(
                    run_of(earlier) == run_of(start) || may_overlap,
                    "overlap: {earlier:?} {start:?}"
                );
            }
            let load = running
                .iter()
                .filter(|earlier| earlier.executor == start.executor)
                .count();
            assert!(
                !start.executor.is_link() || load < self.link_capacity as usize,
                "past its capacity: {start:?}"
            );
            let runs: HashSet<_> = running.into_iter().chain([start]).map(run_of).collect();
            assert!(
                self.group_cap.is_none_or(|cap| runs.len() <= cap as usize),
                "past the cap: {start:?}"
            );
        }
    }

    fn the_child_starts_once_for_each_success(&self, runs: &[RunRecord]) {
        let parent = self.jobs[0].id;
        let successes: Vec<_> = runs
            .iter()
            .filter(|run| run.job == parent && run.state() == Succeeded && !run.facts.halted)
            .map(|run| run.id)
            .collect();
        let mut chains: Vec<_> = runs
            .iter()
            .filter(|run| run.job == self.child)
            .map(RunRecord::chain)
            .collect();
        chains.sort();
        assert_eq!(chains, successes);
    }
}

fn nothing_starts_twice_early_or_unrecorded(starts: &[Start], attempts: &Attempts) {
    let mut started = HashSet::new();
    for start in starts {
        let Some((run, attempt)) = attempts.get(&start.order.log.attempt) else {
            panic!("no record of {start:?}");
        };
        let is_first_start = started.insert((run.id, attempt.shard, attempt.number));
        assert!(is_first_start, "started twice: {start:?} {run:#?}");
        assert!(
            attempt.phase != Phase::Waiting,
            "stored as unsent: {start:?} {run:#?}"
        );
        assert_eq!(attempt.executor.as_ref(), Some(&start.executor));
        assert!(start.at >= run.facts.due_at, "started early: {start:?}");
    }
}

fn only_what_succeeded_is_stored_as_a_success(starts: &[Start], attempts: &Attempts) {
    let succeeded: HashSet<_> = starts
        .iter()
        .filter(|start| start.work.state == Succeeded)
        .map(|start| start.order.log.attempt)
        .collect();
    for (run, attempt) in attempts.values() {
        assert!(
            attempt.state() != Succeeded || succeeded.contains(&attempt.id),
            "false success: {run:#?}"
        );
    }
}

impl ScheduledJob {
    /// The records have no gaps and no extras up to `until`, or else up to the latest time that is recorded.
    fn each_time_has_one_record(&self, runs: &[RunRecord], until: Option<Time>) {
        let is_scheduled_run = |run: &&RunRecord| {
            run.job == self.id && matches!(run.facts.trigger, Trigger::Schedule | Trigger::Misfire)
        };
        let mut recorded = Vec::new();
        for run in runs.iter().filter(is_scheduled_run) {
            match run.verdict().and_then(|attempt| attempt.reason.as_ref()) {
                Some(Reason::Missed {
                    count: count @ 2..,
                    until,
                }) => {
                    let missed = self.due_times(run.scheduled_at, *until);
                    assert_eq!(missed.len() as u64, *count, "a wrong count: {run:#?}");
                    recorded.extend(missed);
                }
                // A run that was cancelled ahead of its time stays on record, whatever became of the schedule.
                Some(Reason::Cancelled { .. }) if !self.is_due(run.scheduled_at) => {}
                _ => recorded.push(run.scheduled_at),
            }
        }
        recorded.retain(|time| self.is_due(*time) || !self.follows_unacknowledged_edit(*time));
        recorded.sort();
        let Some(until) = until.or(recorded.last().copied()) else {
            return;
        };
        let (first_started_at, _) = self.periods[0];
        assert_eq!(
            recorded,
            self.due_times(first_started_at, until),
            "job {}: {:?}",
            self.id,
            self.periods
        );
    }

    fn is_due(&self, time: Time) -> bool {
        let in_force = self.periods.iter().rfind(|(since, _)| *since < time);
        let period = in_force.and_then(|(_, period)| *period);
        period.is_some_and(|period| time.timestamp() % period == 0)
    }

    /// Both ends are included.
    fn due_times(&self, from: Time, to: Time) -> Vec<Time> {
        (from.timestamp()..=to.timestamp())
            .map(|second| Time::from_timestamp(second, 0).unwrap())
            .filter(|time| self.is_due(*time))
            .collect()
    }

    /// Whether a run for this time may have been written ahead when the server crashed during an edit.
    fn follows_unacknowledged_edit(&self, time: Time) -> bool {
        self.unacknowledged_edits
            .iter()
            .any(|edit| *edit < time && time - *edit < seconds(1))
    }
}
