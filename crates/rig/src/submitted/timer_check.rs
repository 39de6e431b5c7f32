//! Compares what the callers were told about their timers with what is stored, and with what the handlers saw.

use std::collections::{BTreeSet, HashMap};

use super::attempts;
use super::journal::{Call, End, Role};
use super::timer_callers::{Change, TimerStory};
use super::timer_calls::Answer;
use super::timers::{StoredTimer, TimerJob, key, params};
use crate::checker::{Breach, Tally, group_by};
use crate::executors::Start;
use crate::load::Run;

const SUCCEEDED: &str = "fired and succeeded";
const RETRIED: &str = "retried";
const IN_BATCH: &str = "set in a batch";
const OVER_REST: &str = "set over REST";
const OVER_LINK: &str = "set over the link";
const MOVED: &str = "moved";
const CANCELLED: &str = "cancelled";
const TOO_LATE: &str = "changed too late";
const UNANSWERED: &str = "with an unanswered call";

/// A round with fewer such timers proves too little.
const LEAST_LINKED: [(&str, u64); 9] = [
    (SUCCEEDED, 50),
    (RETRIED, 1),
    (IN_BATCH, 10),
    (OVER_REST, 10),
    (OVER_LINK, 10),
    (MOVED, 5),
    (CANCELLED, 5),
    (TOO_LATE, 5),
    (UNANSWERED, 1),
];
const LEAST_LISTENING: [(&str, u64); 4] =
    [(SUCCEEDED, 10), (MOVED, 1), (CANCELLED, 1), (TOO_LATE, 1)];

pub struct TimerEvidence<'a> {
    pub jobs: &'a [TimerJob],
    pub stories: &'a [TimerStory],
    pub stored: &'a [StoredTimer],
    pub runs: &'a [Run],
    pub calls: &'a [Call],
    pub starts: &'a [Start],
}

/// All that is known of one timer.
#[derive(Debug)]
struct Case<'a> {
    story: &'a TimerStory,
    retries: usize,
    stored: Vec<&'a StoredTimer>,
    runs: Vec<&'a Run>,
    calls: Vec<&'a Call>,
}

impl TimerEvidence<'_> {
    pub fn check_linked(&self) -> Tally {
        let jobs = Vec::from_iter(self.jobs.iter().filter(|job| job.is_linked()));
        let mut tally = self.check(&jobs, self.calls);
        tally.require(&LEAST_LINKED);
        tally
    }

    pub fn check_listening(&self) -> Tally {
        let jobs = Vec::from_iter(self.jobs.iter().filter(|job| !job.is_linked()));
        if jobs.is_empty() {
            return Tally::default();
        }
        // The Java host does not record the attempt, but these jobs have no retries.
        let first_attempt = |run: &Run| Some((run.timer.clone()?, run.attempts.first()?.id));
        let attempts = HashMap::<_, _>::from_iter(self.runs.iter().filter_map(first_attempt));
        let call = |start: &Start| {
            let number = start.scheduled_at;
            Call {
                role: Role::Timer,
                job: start.job,
                scheduled_at: 0,
                attempt: attempts.get(&key(number)).copied().unwrap_or_default(),
                key: Some(key(number)),
                params: params(number),
                began_at: start.at,
                end: Some(End {
                    at: start.at,
                    result: Ok(String::new()),
                }),
            }
        };
        let starts = self
            .starts
            .iter()
            .filter(|start| jobs.iter().any(|job| job.id == start.job));
        let mut tally = self.check(&jobs, &Vec::from_iter(starts.map(call)));
        tally.require(&LEAST_LISTENING);
        tally
    }

    fn check(&self, jobs: &[&TimerJob], calls: &[Call]) -> Tally {
        let retries = HashMap::<_, _>::from_iter(jobs.iter().map(|job| (job.id, job.retries)));
        let mut stored = group_by(self.stored, |timer| timer.key.clone());
        let runs = self
            .runs
            .iter()
            .filter(|run| retries.contains_key(&run.job));
        let mut runs = group_by(runs, |run| (run.job, run.timer.clone()));
        let calls = calls.iter().filter(|call| call.role == Role::Timer);
        let mut calls = group_by(calls, |call| (call.job, call.key.clone()));
        let mut tally = Tally::default();
        for story in self.stories {
            let Some(&retries) = retries.get(&story.job) else {
                continue;
            };
            let key = key(story.timer.number);
            let of_job = (story.job, Some(key.clone()));
            let case = Case {
                story,
                retries,
                stored: stored.remove(&key).unwrap_or_default(),
                runs: runs.remove(&of_job).unwrap_or_default(),
                calls: calls.remove(&of_job).unwrap_or_default(),
            };
            case.count(&mut tally);
            for breach in case.breaches() {
                tally.add(breach, format!("{case:?}"));
            }
        }
        for run in runs.into_values().flatten() {
            tally.add(Breach::Unscheduled, format!("{run:?}"));
        }
        for call in calls.into_values().flatten() {
            tally.add(Breach::StartedUnrecorded, format!("{call:?}"));
        }
        tally
    }
}

impl Case<'_> {
    fn change(&self) -> Option<(Change, &Answer)> {
        let (change, exchange) = self.story.change.as_ref()?;
        Some((*change, &exchange.answer))
    }

    fn breaches(&self) -> BTreeSet<Breach> {
        if self.story.set.answer != Answer::Done {
            return [Breach::WronglyAnswered].into();
        }
        let stored = match self.stored[..] {
            [] => return [Breach::Unrecorded].into(),
            [stored] => stored,
            _ => return [Breach::RecordedTwice].into(),
        };
        if self.change() == Some((Change::Cancel, &Answer::Done)) {
            let is_cancelled =
                stored.state == "cancelled" && self.runs.is_empty() && self.calls.is_empty();
            return BTreeSet::from_iter((!is_cancelled).then_some(Breach::FiredAfterCancel));
        }
        match self.runs[..] {
            [] => [Breach::Unrecorded].into(),
            [run] => self.breaches_of_fired(stored, run),
            _ => [Breach::RecordedTwice].into(),
        }
    }

    fn breaches_of_fired(&self, stored: &StoredTimer, run: &Run) -> BTreeSet<Breach> {
        let timer = self.story.timer;
        let due = stored.at.timestamp_millis();
        let is_right_time = match self.change() {
            Some((Change::Move { to }, Answer::Done)) => due == to,
            // An earlier try may have moved the timer, without the caller hearing of it.
            Some((Change::Move { to }, _)) => due == to || due == timer.at,
            _ => due == timer.at,
        };
        let is_right_answer = match self.change() {
            None | Some((_, Answer::Done)) => true,
            Some((Change::Move { .. } | Change::Cancel, Answer::Fired(named))) => *named == run.id,
            Some(_) => false,
        };
        let is_stored_as_fired = stored.state == "fired" && stored.run == Some(run.id);
        let has_last_state = run
            .attempts
            .last()
            .is_some_and(|last| last.state == run.state);
        let may_have_run =
            !self.calls.is_empty() || run.attempts.iter().any(|attempt| attempt.is_in_doubt());
        let mut found =
            attempts::breaches(&Vec::from_iter(&run.attempts), &self.calls, self.retries);
        let checks = [
            (Breach::Unscheduled, !is_right_time),
            (Breach::WronglyAnswered, !is_right_answer),
            (
                Breach::WrongOutcome,
                !is_stored_as_fired || !has_last_state || !may_have_run,
            ),
            (
                Breach::StartedEarly,
                self.calls.iter().any(|call| call.began_at < due),
            ),
            (
                Breach::WrongParams,
                self.calls
                    .iter()
                    .any(|call| call.params != params(timer.number)),
            ),
        ];
        found.extend(
            checks
                .into_iter()
                .filter_map(|(breach, applies)| applies.then_some(breach)),
        );
        found
    }

    fn count(&self, tally: &mut Tally) {
        let story = self.story;
        let change = self.change();
        let run = self.runs.first();
        tally.count_state(run.map_or("none", |run| &run.state));
        let repeats = story
            .change
            .as_ref()
            .map_or(0, |(_, exchange)| exchange.unanswered_tries);
        tally.count_cases([
            (SUCCEEDED, run.is_some_and(|run| run.state == "succeeded")),
            (RETRIED, run.is_some_and(|run| run.attempts.len() > 1)),
            (IN_BATCH, story.was_in_batch),
            (OVER_REST, !story.set.was_linked),
            (OVER_LINK, story.set.was_linked),
            (
                MOVED,
                matches!(change, Some((Change::Move { .. }, Answer::Done))),
            ),
            (
                CANCELLED,
                matches!(change, Some((Change::Cancel, Answer::Done))),
            ),
            (TOO_LATE, matches!(change, Some((_, Answer::Fired(_))))),
            (UNANSWERED, story.set.unanswered_tries + repeats > 0),
        ]);
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::super::attempts::tests::{attempt, call};
    use super::super::timer_callers::Exchange;
    use super::super::timer_calls::NewTimer;
    use super::*;

    /// The timer was set for 100 and is stored for `due`. It has become the `runs`, and its handler began at `starts`.
    fn breaches(
        change: Option<(Change, Answer)>,
        due: i64,
        runs: &[i64],
        starts: &[i64],
    ) -> Vec<Breach> {
        let exchange = |answer| Exchange {
            answer,
            was_linked: false,
            unanswered_tries: 0,
        };
        let story = TimerStory {
            job: 1,
            timer: NewTimer {
                number: 5,
                at: 100,
                keeps: false,
            },
            was_in_batch: false,
            set: exchange(Answer::Done),
            change: change.map(|(change, answer)| (change, exchange(answer))),
        };
        let stored = StoredTimer {
            key: key(5),
            at: DateTime::from_timestamp_millis(due).unwrap(),
            state: if runs.is_empty() {
                "cancelled"
            } else {
                "fired"
            }
            .into(),
            run: runs.first().copied(),
        };
        let run = |id: &i64| Run {
            id: *id,
            state: "succeeded".into(),
            attempts: vec![attempt(1, "succeeded")],
            ..Run::default()
        };
        let start = |at: &i64| Call {
            params: params(5),
            ..call(Role::Timer, 1, *at, Some(""))
        };
        let runs = Vec::from_iter(runs.iter().map(run));
        let calls = Vec::from_iter(starts.iter().map(start));
        let case = Case {
            story: &story,
            retries: 0,
            stored: vec![&stored],
            runs: runs.iter().collect(),
            calls: calls.iter().collect(),
        };
        Vec::from_iter(case.breaches())
    }

    #[test]
    fn a_timer_must_fire_once_and_not_before_its_time() {
        assert_eq!(breaches(None, 100, &[7], &[100]), []);
        assert_eq!(breaches(None, 100, &[], &[]), [Breach::Unrecorded]);
        assert_eq!(
            breaches(None, 100, &[7, 8], &[100]),
            [Breach::RecordedTwice]
        );
        assert_eq!(
            breaches(None, 100, &[7], &[100, 101]),
            [Breach::StartedTwice]
        );
        assert_eq!(breaches(None, 100, &[7], &[99]), [Breach::StartedEarly]);
    }

    #[test]
    fn the_answer_to_a_cancel_or_a_move_must_be_what_happened() {
        let cancel = |answer| Some((Change::Cancel, answer));
        let moved = || Some((Change::Move { to: 200 }, Answer::Done));
        assert_eq!(breaches(cancel(Answer::Done), 100, &[], &[]), []);
        assert_eq!(
            breaches(cancel(Answer::Done), 100, &[], &[100]),
            [Breach::FiredAfterCancel]
        );
        assert_eq!(breaches(cancel(Answer::Fired(7)), 100, &[7], &[100]), []);
        assert_eq!(
            breaches(cancel(Answer::Fired(8)), 100, &[7], &[100]),
            [Breach::WronglyAnswered]
        );
        assert_eq!(breaches(moved(), 200, &[7], &[200]), []);
        assert_eq!(breaches(moved(), 100, &[7], &[100]), [Breach::Unscheduled]);
        assert_eq!(breaches(moved(), 200, &[7], &[100]), [Breach::StartedEarly]);
    }

    #[test]
    fn a_round_without_timers_proves_too_little() {
        let nothing = TimerEvidence {
            jobs: &[],
            stories: &[],
            stored: &[],
            runs: &[],
            calls: &[],
            starts: &[],
        };
        assert!(
            nothing
                .check_linked()
                .breaches
                .contains_key(&Breach::TooLittleHappened)
        );
    }
}
