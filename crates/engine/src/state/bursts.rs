//! Counts the attempts that are planned for each instant that is still to come.

use std::collections::BTreeMap;

use onbeat_model::Time;

/// The counts are estimates, since nothing is taken off for a run that is withdrawn or skipped.
#[derive(Default)]
pub(crate) struct Bursts(BTreeMap<Time, u32>);

impl Bursts {
    /// Returns the new count for that instant.
    pub fn add(&mut self, due_at: Time, attempts: u32, now: Time) -> u32 {
        while let Some(oldest) = self.0.first_entry().filter(|entry| *entry.key() < now) {
            oldest.remove();
        }
        let count = self.0.entry(due_at).or_default();
        *count = count.saturating_add(attempts);
        *count
    }

    pub fn count(&self, due_at: Time) -> u32 {
        self.0.get(&due_at).copied().unwrap_or(0)
    }
}
