//! Compares the executors' own records with the schedule and with the history.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::hash::Hash;

use crate::executors::{Start, XXL_GROUP};
use crate::load::{History, Job, Run};

const EXAMPLES_SHOWN: usize = 3;

/// A way in which one of Onbeat's promises was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// A scheduled time, an acknowledged timer or an item has no record, or a parent's success no child.
    Unrecorded,
    RecordedTwice,
    /// A run is recorded for a time that was never due, or a fan-out has an item or a `then` that it should not have.
    Unscheduled,
    StartedTwice,
    StartedEarly,
    /// A handler began, and the history has no run for it, or says that the run was never sent.
    StartedUnrecorded,
    SucceededWithoutStarting,
    NeverEnded,
    /// The daily totals differ from the history, or a fan-out's counts from its items.
    Miscounted,
    /// The record of an outcome differs from what the handler did.
    WrongOutcome,
    /// A handler was given other parameters or results than it should have been.
    WrongParams,
    /// Work was tried again after a success or beyond its retries, or given up before them.
    WronglyRetried,
    /// A timer whose cancel was acknowledged has a run, or is not stored as cancelled.
    FiredAfterCancel,
    /// A call about a timer was refused without cause, or was not told the run that the timer has become.
    WronglyAnswered,
    /// The round had too few cases of some kind to prove anything about them.
    TooLittleHappened,
}

/// What the check found, for the jobs on each kind of executor.
#[derive(Default)]
pub struct Verdict {
    pub native: Tally,
    pub xxl: Tally,
    /// Only a round of faults has timers and fan-outs.
    pub timers: Tally,
    pub xxl_timers: Tally,
    pub fan_outs: Tally,
}

#[derive(Default)]
pub struct Tally {
    pub states: BTreeMap<String, u64>,
    /// How often each kind of case came about that the round is meant to bring about.
    pub cases: BTreeMap<&'static str, u64>,
    pub breaches: BTreeMap<Breach, Vec<String>>,
}

pub fn check(history: &History, starts: &[Start]) -> Verdict {
    let mut runs = HashMap::<i32, BTreeMap<i64, Vec<&Run>>>::new();
    for run in &history.runs {
        runs.entry(run.job)
            .or_default()
            .entry(run.scheduled_at.timestamp_millis())
            .or_default()
            .push(run);
    }
    let mut started = HashMap::<i32, BTreeMap<i64, Vec<i64>>>::new();
    for start in starts {
        started
            .entry(start.job)
            .or_default()
            .entry(start.scheduled_at)
            .or_default()
            .push(start.at);
    }

    let mut verdict = Verdict::default();
    let no_runs = BTreeMap::new();
    for job in history
        .jobs
        .iter()
        .filter(|job| job.schedule.is_some() || job.parent().is_some())
    {
        let tally = if job.group == XXL_GROUP {
            &mut verdict.xxl
        } else {
            &mut verdict.native
        };
        let own = runs.get(&job.id).unwrap_or(&no_runs);
        match history
            .jobs
            .iter()
            .find(|other| Some(other.name.as_str()) == job.parent())
        {
            Some(parent) => {
                let parent_runs = runs.get(&parent.id).unwrap_or(&no_runs).iter();
                let due =
                    parent_runs.filter(|(_, runs)| runs.iter().any(|run| run.state == "succeeded"));
                tally.check_records(job, own, due.map(|(time, _)| *time).collect(), |_| false);
            }
            None => {
                let first = job.created_at.timestamp() + 1;
                let last = job.updated_at.timestamp();
                // A time between the stop and its acknowledgement may still have fired.
                let is_in_between =
                    |time| (last * 1000..=history.stopped_at.timestamp_millis()).contains(&time);
                tally.check_records(
                    job,
                    own,
                    (first..=last).map(|second| second * 1000).collect(),
                    is_in_between,
                );
            }
        }
        if job.fan_out.is_none() {
            tally.check_starts(job, own, started.remove(&job.id).unwrap_or_default());
        }
    }
    let ended: u64 = history
        .runs
        .iter()
        .filter(|run| !run.is_open())
        .map(Run::count)
        .sum();
    if ended != history.total {
        verdict.native.add(
            Breach::Miscounted,
            format!("{} in the totals, {ended} in the history", history.total),
        );
    }
    verdict
}

pub(crate) fn group_by<T, K: Eq + Hash>(
    values: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> HashMap<K, Vec<T>> {
    let mut groups = HashMap::<K, Vec<T>>::new();
    for value in values {
        groups.entry(key(&value)).or_default().push(value);
    }
    groups
}

impl Run {
    fn is_open(&self) -> bool {
        matches!(self.state.as_str(), "queued" | "running")
    }

    /// The number of scheduled times that the run stands for.
    fn count(&self) -> u64 {
        self.reason
            .as_ref()
            .filter(|_| self.state == "missed")
            .and_then(|reason| reason["count"].as_u64())
            .unwrap_or(1)
    }
}

impl Tally {
    fn check_records(
        &mut self,
        job: &Job,
        runs: &BTreeMap<i64, Vec<&Run>>,
        due: BTreeSet<i64>,
        may_be_due: impl Fn(i64) -> bool,
    ) {
        let mut recorded = BTreeSet::new();
        for (time, run) in runs
            .iter()
            .flat_map(|(time, runs)| runs.iter().map(move |run| (*time, run)))
        {
            *self.states.entry(run.state.clone()).or_default() += run.count();
            for time in (0..run.count().cast_signed()).map(|later| time + later * 1000) {
                if !recorded.insert(time) {
                    self.add(Breach::RecordedTwice, format!("{} at {time}", job.name));
                } else if !due.contains(&time) && !may_be_due(time) {
                    self.add(Breach::Unscheduled, format!("{run:?}"));
                }
            }
            if run.is_open() {
                self.add(Breach::NeverEnded, format!("{run:?}"));
            }
        }
        for time in due.difference(&recorded) {
            self.add(Breach::Unrecorded, format!("{} at {time}", job.name));
        }
    }

    fn check_starts(
        &mut self,
        job: &Job,
        runs: &BTreeMap<i64, Vec<&Run>>,
        starts: BTreeMap<i64, Vec<i64>>,
    ) {
        for (time, moments) in &starts {
            let run = runs.get(time).and_then(|runs| runs.first());
            let may_have_been_sent = run.is_some_and(|run| {
                run.is_open() || matches!(run.state.as_str(), "succeeded" | "lost" | "timed_out")
            });
            for (breach, applies) in [
                (Breach::StartedTwice, moments.len() > 1),
                (
                    Breach::StartedEarly,
                    moments.iter().any(|moment| moment < time),
                ),
                (Breach::StartedUnrecorded, !may_have_been_sent),
            ] {
                if applies {
                    self.add(
                        breach,
                        format!("{} for {time}, at {moments:?}: {run:?}", job.name),
                    );
                }
            }
        }
        let unstarted = runs
            .iter()
            .filter(|(time, _)| !starts.contains_key(time))
            .flat_map(|(_, runs)| runs);
        for run in unstarted.filter(|run| run.state == "succeeded") {
            self.add(Breach::SucceededWithoutStarting, format!("{run:?}"));
        }
    }

    pub(crate) fn add(&mut self, breach: Breach, example: String) {
        self.breaches.entry(breach).or_default().push(example);
    }

    pub(crate) fn count_state(&mut self, state: &str) {
        *self.states.entry(state.to_owned()).or_default() += 1;
    }

    /// Counts the cases that apply.
    pub(crate) fn count_cases(&mut self, cases: impl IntoIterator<Item = (&'static str, bool)>) {
        for (case, _) in cases.into_iter().filter(|(_, applies)| *applies) {
            *self.cases.entry(case).or_default() += 1;
        }
    }

    /// Adds a breach for each kind of case that has come about less often than is given.
    pub(crate) fn require(&mut self, least: &[(&str, u64)]) {
        for (case, least) in least {
            let count = self.cases.get(case).copied().unwrap_or_default();
            if count < *least {
                self.add(
                    Breach::TooLittleHappened,
                    format!("{case}: {count}, and not {least}"),
                );
            }
        }
    }

    pub fn runs(&self) -> u64 {
        self.states.values().sum()
    }
}

impl Verdict {
    /// A listening executor cannot recognise a repeat, so a second start there is counted and not failed.
    pub fn is_clean(&self) -> bool {
        let linked = [&self.native, &self.timers, &self.fan_outs];
        let listening = [&self.xxl, &self.xxl_timers];
        linked.iter().all(|tally| tally.breaches.is_empty())
            && listening
                .iter()
                .flat_map(|tally| tally.breaches.keys())
                .all(|breach| *breach == Breach::StartedTwice)
    }

    pub fn all_succeeded_once(&self) -> bool {
        [&self.native, &self.xxl].iter().all(|tally| {
            tally.breaches.is_empty() && tally.states.keys().all(|state| state == "succeeded")
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tallies = [
            ("native", "runs", &self.native),
            ("XXL-JOB", "runs", &self.xxl),
            ("native", "timers, with their runs", &self.timers),
            ("XXL-JOB", "timers, with their runs", &self.xxl_timers),
            ("native", "fan-outs", &self.fan_outs),
        ];
        for (name, counted, tally) in tallies {
            let breaches: usize = tally.breaches.values().map(Vec::len).sum();
            if tally.runs() == 0 && breaches == 0 {
                continue;
            }
            writeln!(
                f,
                "  {name}: {} {counted} {:?}, {breaches} breaches",
                tally.runs(),
                tally.states
            )?;
            if !tally.cases.is_empty() {
                writeln!(f, "    {:?}", tally.cases)?;
            }
            for (breach, examples) in &tally.breaches {
                writeln!(
                    f,
                    "    {breach:?}: {}, such as {:?}",
                    examples.len(),
                    &examples[..examples.len().min(EXAMPLES_SHOWN)]
                )?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use chrono::{DateTime, Utc};

    use super::*;

    fn at(second: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(second, 0).unwrap()
    }

    /// Checks a job that was due at seconds 1, 2 and 3. A start is its scheduled second and its actual second.
    fn breaches(runs: &[(i64, &str)], starts: &[(i64, i64)], total: u64) -> Vec<Breach> {
        let job = Job {
            id: 1,
            group: "native".into(),
            name: "job".into(),
            created_at: at(0),
            updated_at: at(3),
            schedule: Some("every second".into()),
            fan_out: None,
        };
        let run = |(second, state): &(i64, &str)| Run {
            job: 1,
            scheduled_at: at(*second),
            state: (*state).into(),
            ..Run::default()
        };
        let history = History {
            jobs: vec![job],
            runs: runs.iter().map(run).collect(),
            total,
            stopped_at: at(3),
        };
        let starts: Vec<_> = starts
            .iter()
            .map(|(due, at)| Start {
                job: 1,
                scheduled_at: due * 1000,
                at: at * 1000,
                is_native: true,
            })
            .collect();
        check(&history, &starts)
            .native
            .breaches
            .into_keys()
            .collect()
    }

    #[test]
    fn every_kind_of_breach_is_found_and_a_sound_history_has_none() {
        let runs = [(1, "succeeded"), (2, "lost"), (3, "skipped")];
        let starts = [(1, 1), (2, 2)];
        let [first, second, third] = runs;
        assert_eq!(breaches(&runs, &starts, 3), []);
        assert_eq!(breaches(&runs[..2], &starts, 2), [Breach::Unrecorded]);
        assert_eq!(
            breaches(&[first, second, third, third], &starts, 4),
            [Breach::RecordedTwice]
        );
        assert_eq!(
            breaches(&[first, second, third, (4, "lost")], &starts, 4),
            [Breach::Unscheduled]
        );
        assert_eq!(
            breaches(&runs, &[(1, 1), (1, 2)], 3),
            [Breach::StartedTwice]
        );
        assert_eq!(breaches(&runs, &[(1, 0)], 3), [Breach::StartedEarly]);
        assert_eq!(
            breaches(&runs, &[(1, 1), (3, 3)], 3),
            [Breach::StartedUnrecorded]
        );
        assert_eq!(breaches(&runs, &[], 3), [Breach::SucceededWithoutStarting]);
        assert_eq!(
            breaches(&[first, second, (3, "running")], &starts, 2),
            [Breach::NeverEnded]
        );
        assert_eq!(breaches(&runs, &starts, 4), [Breach::Miscounted]);
    }
}
