//! Compares each fan-out's record with what its handlers saw, and checks the order of its steps.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::attempts;
use super::fan_outs::{ITEMS, RETRIES, StoredItem, TOLERATED, key, summary};
use super::journal::{Call, Role};
use crate::checker::{Breach, Tally, group_by};
use crate::executors::Start;
use crate::load::{Attempt, Counts, History, Run};

const WITH_CHILD: &str = "runs with a then and a child";
const NOT_TOLERATED: &str = "runs with too many failed items";
const LISTED_AGAIN: &str = "runs listed again after a part";
const SUCCEEDED: &str = "items succeeded";
const FAILED: &str = "items failed";
const RETRIED: &str = "items retried";
const LOST: &str = "items with a lost attempt";

/// A round with fewer of these proves too little.
const LEAST: [(&str, u64); 6] = [
    (WITH_CHILD, 5),
    (NOT_TOLERATED, 1),
    (LISTED_AGAIN, 2),
    (SUCCEEDED, 150),
    (FAILED, 10),
    (RETRIED, 20),
];

/// All that is known of one run.
struct Case<'a> {
    run: &'a Run,
    items: &'a [StoredItem],
    calls: Vec<&'a Call>,
    child_starts: Vec<&'a Start>,
}

/// That each scheduled time has one run, and each success one child that starts once, is checked as for any other job.
pub fn check(
    history: &History,
    items: &HashMap<i64, Vec<StoredItem>>,
    calls: &[Call],
    starts: &[Start],
) -> Tally {
    let calls = calls.iter().filter(|call| call.role != Role::Timer);
    let mut calls = group_by(calls, |call| (call.job, call.scheduled_at));
    let mut tally = Tally::default();
    for job in history.jobs.iter().filter(|job| job.fan_out.is_some()) {
        let child = history
            .jobs
            .iter()
            .find(|child| child.parent() == Some(&job.name));
        let child_starts = starts
            .iter()
            .filter(|start| child.is_some_and(|child| child.id == start.job));
        let mut child_starts = group_by(child_starts, |start| start.scheduled_at);
        for run in history.runs.iter().filter(|run| run.job == job.id) {
            let scheduled_at = run.scheduled_at.timestamp_millis();
            let case = Case {
                run,
                items: items.get(&run.id).map_or(&[], Vec::as_slice),
                calls: calls.remove(&(job.id, scheduled_at)).unwrap_or_default(),
                child_starts: child_starts.remove(&scheduled_at).unwrap_or_default(),
            };
            case.count(&mut tally);
            case.check(&mut tally);
        }
    }
    for call in calls.into_values().flatten() {
        tally.add(Breach::StartedUnrecorded, format!("{call:?}"));
    }
    tally.require(&LEAST);
    tally
}

impl Case<'_> {
    fn check(&self, tally: &mut Tally) {
        let run = self.run;
        let steps = Vec::from_iter(self.calls.iter().filter(|call| call.role != Role::Item));
        for breach in self.breaches() {
            let items = Vec::from_iter(self.items.iter().map(|item| (&item.key, &item.state)));
            tally.add(
                breach,
                format!(
                    "{run:?} with {items:?}, {steps:?} and {:?}",
                    self.child_starts
                ),
            );
        }
        let mut calls = group_by(self.calls_of(Role::Item), |call| call.key.clone());
        for item in self.items {
            let calls = calls.remove(&Some(item.key.clone())).unwrap_or_default();
            for breach in self.breaches_of_item(item, &calls) {
                tally.add(
                    breach,
                    format!("in run {}: {item:?} with {calls:?}", run.id),
                );
            }
        }
        for call in calls.into_values().flatten() {
            tally.add(
                Breach::StartedUnrecorded,
                format!("in run {}: {call:?}", run.id),
            );
        }
    }

    fn breaches(&self) -> BTreeSet<Breach> {
        let then = self.attempts_of(Role::Then);
        let then_calls = self.calls_of(Role::Then);
        let mut found = attempts::breaches(
            &self.attempts_of(Role::FirstTask),
            &self.calls_of(Role::FirstTask),
            RETRIES,
        );
        let is_then_due = self.is_listed() && self.items_in("failed") <= TOLERATED;
        if is_then_due {
            found.extend(attempts::breaches(&then, &then_calls, RETRIES));
        }
        let keys = HashSet::<_>::from_iter(self.items.iter().map(|item| item.key.clone()));
        let planned = HashSet::from_iter((0..ITEMS).map(key));
        let has_then_succeeded = then.iter().any(|attempt| attempt.has_succeeded());
        let items_ended_at = self.last_end(&[Role::FirstTask, Role::Item]);
        let all_ended_at = self.last_end(&[Role::FirstTask, Role::Item, Role::Then]);
        let checks = [
            (
                Breach::Unrecorded,
                self.is_listed() && !keys.is_superset(&planned),
            ),
            (Breach::RecordedTwice, keys.len() < self.items.len()),
            (Breach::Unscheduled, !keys.is_subset(&planned)),
            (
                Breach::Unscheduled,
                !is_then_due && then.len() + then_calls.len() > 0,
            ),
            (
                Breach::Miscounted,
                self.run.fan_out.unwrap_or_default() != self.counts(),
            ),
            (
                Breach::WrongOutcome,
                (self.run.state == "succeeded") != has_then_succeeded,
            ),
            (
                Breach::WrongParams,
                then_calls.iter().any(|call| !self.was_told_the_truth(call)),
            ),
            (
                Breach::StartedEarly,
                then_calls.iter().any(|call| call.began_at < items_ended_at),
            ),
            (
                Breach::StartedEarly,
                self.child_starts
                    .iter()
                    .any(|start| start.at < all_ended_at),
            ),
        ];
        found.extend(
            checks
                .into_iter()
                .filter_map(|(breach, applies)| applies.then_some(breach)),
        );
        found
    }

    fn breaches_of_item(&self, item: &StoredItem, calls: &[&Call]) -> BTreeSet<Breach> {
        let mut found = attempts::breaches(&Vec::from_iter(&item.attempts), calls, RETRIES);
        let has_succeeded = item.attempts.iter().any(Attempt::has_succeeded);
        if item.state != if has_succeeded { "succeeded" } else { "failed" } {
            found.insert(Breach::WrongOutcome);
        }
        let is_own = |params: &str| params.parse().is_ok_and(|index| key(index) == item.key);
        if !is_own(&item.params) || calls.iter().any(|call| !is_own(&call.params)) {
            found.insert(Breach::WrongParams);
        }
        found
    }

    /// Whether the counts in the parameters of `then`, and the results that it read, are those of the items.
    fn was_told_the_truth(&self, then: &Call) -> bool {
        let told: Value = serde_json::from_str(&then.params).unwrap_or_default();
        let counts = self.counts();
        let results = self
            .items
            .iter()
            .map(|item| (item.key.as_str(), item.state == "succeeded"));
        told["total"] == counts.total
            && told["succeeded"] == counts.succeeded
            && told["failed"] == counts.failed
            && then.message().is_none_or(|read| read == summary(results))
    }

    /// When the last such handler returned. One whose attempt was given up may go on, and so does not count.
    fn last_end(&self, roles: &[Role]) -> i64 {
        let attempts = self
            .items
            .iter()
            .flat_map(|item| &item.attempts)
            .chain(&self.run.attempts);
        let in_doubt = HashSet::<_>::from_iter(
            attempts
                .filter(|attempt| attempt.is_in_doubt())
                .map(|attempt| attempt.id),
        );
        let calls = self
            .calls
            .iter()
            .filter(|call| roles.contains(&call.role) && !in_doubt.contains(&call.attempt));
        calls
            .map(|call| call.end.as_ref().map_or(call.began_at, |end| end.at))
            .max()
            .unwrap_or_default()
    }

    fn count(&self, tally: &mut Tally) {
        tally.count_state(&self.run.state);
        let first_calls = self.calls_of(Role::FirstTask);
        let has_failed_once = first_calls.iter().any(|call| call.message().is_none());
        tally.count_cases([
            (WITH_CHILD, !self.child_starts.is_empty()),
            (NOT_TOLERATED, self.items_in("failed") > TOLERATED),
            (LISTED_AGAIN, self.is_listed() && has_failed_once),
        ]);
        for item in self.items {
            tally.count_cases([
                (SUCCEEDED, item.state == "succeeded"),
                (FAILED, item.state == "failed"),
                (RETRIED, item.attempts.len() > 1),
                (LOST, item.attempts.iter().any(Attempt::is_in_doubt)),
            ]);
        }
    }

    fn counts(&self) -> Counts {
        Counts {
            total: self.items.len(),
            succeeded: self.items_in("succeeded"),
            failed: self.items_in("failed"),
            cancelled: 0,
            open: 0,
        }
    }

    fn is_listed(&self) -> bool {
        self.attempts_of(Role::FirstTask)
            .into_iter()
            .any(Attempt::has_succeeded)
    }

    fn items_in(&self, state: &str) -> usize {
        self.items.iter().filter(|item| item.state == state).count()
    }

    fn attempts_of(&self, role: Role) -> Vec<&Attempt> {
        Vec::from_iter(
            self.run
                .attempts
                .iter()
                .filter(|attempt| attempt.then == (role == Role::Then)),
        )
    }

    fn calls_of(&self, role: Role) -> Vec<&Call> {
        Vec::from_iter(self.calls.iter().copied().filter(|call| call.role == role))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::attempts::tests::{attempt, call};
    use super::*;

    /// The calls are those of `then`, of the first task and of the items, in that order.
    struct Evidence {
        run: Run,
        items: Vec<StoredItem>,
        calls: Vec<Call>,
        child: Start,
    }

    /// Checks a run in which everything succeeded, after `spoil` has changed the evidence.
    fn breaches(spoil: impl FnOnce(&mut Evidence)) -> Vec<Breach> {
        let item = |index: usize| StoredItem {
            key: key(index),
            params: index.to_string(),
            state: "succeeded".into(),
            attempts: vec![attempt(index as i64, "succeeded")],
        };
        let item_call = |item: &StoredItem| Call {
            key: Some(item.key.clone()),
            params: item.params.clone(),
            ..call(Role::Item, item.attempts[0].id, 20, Some(""))
        };
        let items = Vec::from_iter((0..ITEMS).map(item));
        let read = summary(items.iter().map(|item| (item.key.as_str(), true)));
        let then = Call {
            params: json!({"total": ITEMS, "succeeded": ITEMS, "failed": 0}).to_string(),
            ..call(Role::Then, 101, 30, Some(&read))
        };
        let mut calls = vec![then, call(Role::FirstTask, 100, 10, Some(""))];
        calls.extend(items.iter().map(item_call));
        let run = Run {
            state: "succeeded".into(),
            attempts: vec![
                attempt(100, "succeeded"),
                Attempt {
                    then: true,
                    ..attempt(101, "succeeded")
                },
            ],
            fan_out: Some(Counts {
                total: ITEMS,
                succeeded: ITEMS,
                ..Counts::default()
            }),
            ..Run::default()
        };
        let child = Start {
            job: 2,
            scheduled_at: 0,
            at: 40,
            is_native: true,
        };
        let mut evidence = Evidence {
            run,
            items,
            calls,
            child,
        };
        spoil(&mut evidence);
        let case = Case {
            run: &evidence.run,
            items: &evidence.items,
            calls: evidence.calls.iter().collect(),
            child_starts: vec![&evidence.child],
        };
        let mut tally = Tally::default();
        case.check(&mut tally);
        tally.breaches.into_keys().collect()
    }

    #[test]
    fn each_item_must_have_one_outcome_that_the_handlers_and_the_counts_bear_out() {
        assert_eq!(breaches(|_| ()), []);
        assert_eq!(
            breaches(|all| all.calls.push(all.calls[2].clone())),
            [Breach::StartedTwice]
        );
        assert_eq!(
            breaches(|all| _ = all.calls.pop()),
            [Breach::SucceededWithoutStarting]
        );
        assert_eq!(
            breaches(|all| all.calls[2].end = None),
            [Breach::WrongOutcome]
        );
        assert_eq!(
            breaches(|all| all.run.fan_out = Some(Counts::default())),
            [Breach::Miscounted]
        );
        assert!(breaches(|all| _ = all.items.pop()).contains(&Breach::Unrecorded));
        assert!(
            breaches(|all| all.items.push(all.items[0].clone())).contains(&Breach::RecordedTwice)
        );
    }

    #[test]
    fn then_must_run_once_after_the_items_and_before_the_child() {
        assert_eq!(
            breaches(|all| all.calls.push(all.calls[0].clone())),
            [Breach::StartedTwice]
        );
        assert_eq!(
            breaches(|all| _ = all.calls.remove(0)),
            [Breach::SucceededWithoutStarting]
        );
        assert_eq!(
            breaches(|all| all.calls[0].began_at = 20),
            [Breach::StartedEarly]
        );
        assert_eq!(
            breaches(|all| all.calls[0].params = "{}".into()),
            [Breach::WrongParams]
        );
        assert_eq!(breaches(|all| all.child.at = 30), [Breach::StartedEarly]);
    }
}
