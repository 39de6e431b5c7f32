//! Remembers the latest attempts, so that a repeated request does not start one again.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

const CAPACITY: usize = 10_000;

/// A set of attempt ids that forgets the oldest when it is full.
#[derive(Default)]
pub(crate) struct RecentAttempts {
    ids: FxHashSet<i64>,
    oldest_first: VecDeque<i64>,
}

impl RecentAttempts {
    pub fn contains(&self, id: i64) -> bool {
        self.ids.contains(&id)
    }

    pub fn insert(&mut self, id: i64) {
        if self.oldest_first.len() == CAPACITY
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.ids.remove(&oldest);
        }
        let is_new = self.ids.insert(id);
        if is_new {
            self.oldest_first.push_back(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{CAPACITY, RecentAttempts};

    #[test]
    fn only_the_oldest_id_is_forgotten_when_it_is_full() {
        let mut recent = RecentAttempts::default();
        let last = CAPACITY as i64;
        (0..=last).for_each(|id| recent.insert(id));
        assert!(!recent.contains(0));
        assert!((1..=last).all(|id| recent.contains(id)));
    }
}
