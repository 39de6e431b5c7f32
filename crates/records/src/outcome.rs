//! How a run's end follows from the ends of its shards.

use onbeat_model::RunState;
use onbeat_model::limits::RESULT_MESSAGE;
use onbeat_protocol::link::{Item, MAX_LIST_BYTES};

/// Gives the shard whose end is the run's, or `None` while a shard is open. A run succeeds only if
/// all shards do.
pub fn deciding<T: Copy>(
    shards: impl Iterator<Item = T>,
    state: impl Fn(T) -> RunState,
) -> Option<T> {
    let precedence = |shard: &T| match state(*shard) {
        RunState::Queued | RunState::Running => 0,
        RunState::Cancelled => 1,
        RunState::Failed => 2,
        RunState::TimedOut => 3,
        RunState::Lost => 4,
        RunState::Missed => 5,
        RunState::Skipped => 6,
        RunState::Succeeded => 7,
    };
    shards
        .min_by_key(precedence)
        .filter(|shard| !state(*shard).is_open())
}

/// Like [`shorten`], but leaves whole what may be a fan-out's list of items. The engine cuts that after it has been read.
pub fn shorten_unless_list(message: String) -> String {
    if message.len() <= MAX_LIST_BYTES && Item::may_be_list(&message) {
        message
    } else {
        shorten(message)
    }
}

/// Cuts a result message to the length that is stored.
pub fn shorten(mut message: String) -> String {
    if let Some((end, _)) = message.char_indices().nth(RESULT_MESSAGE) {
        message.truncate(end);
        message.push('…');
        message.shrink_to_fit();
    }
    message
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_run_ends_with_its_last_shard_and_succeeds_only_if_all_did(
            shards in prop::collection::vec(prop_oneof![Just(RunState::Succeeded), prop::sample::select(RunState::ALL)], 1..4),
        ) {
            let end = deciding(shards.iter().copied(), |state| state);
            prop_assert_eq!(end.is_none(), shards.iter().any(|state| state.is_open()));
            prop_assert_eq!(end == Some(RunState::Succeeded), shards.iter().all(|state| *state == RunState::Succeeded));
        }
    }

    #[test]
    fn a_long_message_is_cut_between_characters_and_says_so() {
        assert_eq!(
            shorten("券".repeat(RESULT_MESSAGE)),
            "券".repeat(RESULT_MESSAGE)
        );
        assert_eq!(
            shorten("券".repeat(RESULT_MESSAGE + 1)),
            "券".repeat(RESULT_MESSAGE) + "…"
        );
    }
}
