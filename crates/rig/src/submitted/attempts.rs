//! Compares the recorded attempts of one piece of work with the calls of its handler.

use std::collections::BTreeSet;

use super::journal::Call;
use crate::checker::Breach;
use crate::load::Attempt;

/// The work is a timer's run, a first task, an item or a `then`. It has ended, and nobody has cancelled it.
pub fn breaches(attempts: &[&Attempt], calls: &[&Call], retries: usize) -> BTreeSet<Breach> {
    let mut found = BTreeSet::new();
    if calls
        .iter()
        .any(|call| attempts.iter().all(|attempt| attempt.id != call.attempt))
    {
        found.insert(Breach::StartedUnrecorded);
    }
    for attempt in attempts {
        let own = Vec::from_iter(
            calls
                .iter()
                .copied()
                .filter(|call| call.attempt == attempt.id),
        );
        if own.len() > 1 {
            found.insert(Breach::StartedTwice);
        }
        found.extend(disagreement(attempt, own.first().copied()));
    }
    let needed = match attempts.iter().position(|attempt| attempt.has_succeeded()) {
        Some(index) => index.min(retries) + 1,
        None => retries + 1,
    };
    if attempts.len() != needed {
        found.insert(Breach::WronglyRetried);
    }
    found
}

fn disagreement(attempt: &Attempt, call: Option<&Call>) -> Option<Breach> {
    let has_succeeded = call.map(|call| call.message().is_some());
    match (attempt.state.as_str(), has_succeeded) {
        ("succeeded", Some(true)) | ("failed", Some(false)) | ("lost" | "timed_out", _) => None,
        // The server or the executor says why the handler was not called.
        ("failed", None) if attempt.reason.is_some() || attempt.diagnosis.is_some() => None,
        ("succeeded", None) => Some(Breach::SucceededWithoutStarting),
        ("queued" | "running", _) => Some(Breach::NeverEnded),
        _ => Some(Breach::WrongOutcome),
    }
}

#[cfg(test)]
pub mod tests {
    use super::super::journal::{End, Role};
    use super::*;

    pub fn attempt(id: i64, state: &str) -> Attempt {
        Attempt {
            id,
            state: state.into(),
            ..Attempt::default()
        }
    }

    /// The call is of job 1, and takes a millisecond. Without a message it fails.
    pub fn call(role: Role, attempt: i64, began_at: i64, message: Option<&str>) -> Call {
        let result = message.map(str::to_owned).ok_or_else(String::new);
        Call {
            role,
            job: 1,
            scheduled_at: 0,
            attempt,
            key: None,
            params: String::new(),
            began_at,
            end: Some(End {
                at: began_at + 1,
                result,
            }),
        }
    }

    /// The work has one retry. A call is its attempt's index, and whether it succeeded.
    fn check(states: &[&str], calls: &[(i64, bool)]) -> Vec<Breach> {
        let attempts = Vec::from_iter((0..).zip(states).map(|(id, state)| attempt(id, state)));
        let calls = Vec::from_iter(
            calls
                .iter()
                .map(|(id, succeeds)| call(Role::Item, *id, 0, succeeds.then_some(""))),
        );
        Vec::from_iter(breaches(
            &Vec::from_iter(&attempts),
            &Vec::from_iter(&calls),
            1,
        ))
    }

    #[test]
    fn attempts_must_agree_with_the_calls_and_with_the_retries() {
        use Breach::*;
        assert_eq!(
            check(&["failed", "succeeded"], &[(0, false), (1, true)]),
            []
        );
        assert_eq!(check(&["lost", "lost"], &[(0, true)]), []);
        assert_eq!(
            check(&["succeeded"], &[(0, true), (0, true)]),
            [StartedTwice]
        );
        assert_eq!(
            check(&["succeeded"], &[(0, true), (1, true)]),
            [StartedUnrecorded]
        );
        assert_eq!(check(&["succeeded"], &[]), [SucceededWithoutStarting]);
        assert_eq!(check(&["succeeded"], &[(0, false)]), [WrongOutcome]);
        assert_eq!(check(&["failed", "lost"], &[(0, true)]), [WrongOutcome]);
        assert_eq!(check(&["lost", "running"], &[]), [NeverEnded]);
        assert_eq!(check(&["failed"], &[(0, false)]), [WronglyRetried]);
        assert_eq!(
            check(&["succeeded", "lost"], &[(0, true)]),
            [WronglyRetried]
        );
    }
}
