//! Decides how long commits and reading may wait, so that sends leave sooner and commits are fewer. The driver never
//! puts off a commit that a job waits for.

use std::time::Duration;

use tokio::time::Instant;

/// A commit begins this long after the one before for each run in that one, up to `LONGEST_COMMIT_GAP`.
const COMMIT_GAP_PER_RUN: Duration = Duration::from_millis(1);
const LONGEST_COMMIT_GAP: Duration = Duration::from_millis(40);
/// A burst is over when the engine has not been busy for this long.
const BURST_END_DELAY: Duration = Duration::from_millis(10);
/// How long answers and requests, most of which are results, may be left unread while a burst is being sent.
const LONGEST_READING_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Pace {
    gap_end: Option<Instant>,
    postponed_until: Option<Instant>,
    /// When the next commit was first postponed.
    postponed_since: Option<Instant>,
    reading_pause: Option<ReadingPause>,
}

#[derive(Clone, Copy)]
struct ReadingPause {
    latest_end: Instant,
    /// The pause ends early once so many calls to links have been answered in all.
    calls: usize,
}

impl Pace {
    pub fn commit_begins(&mut self, runs: usize, now: Instant) {
        let gap = LONGEST_COMMIT_GAP.min(COMMIT_GAP_PER_RUN * runs.try_into().unwrap_or(u32::MAX));
        self.gap_end = Some(now + gap);
        self.postponed_until = None;
        self.postponed_since = None;
    }

    /// Lets the next commit begin without a gap, because a user waits for it. The sends of a burst still go first.
    pub fn end_gap(&mut self) {
        self.gap_end = None;
    }

    /// Has the next commit wait for the end of the engine's burst, but no longer than `limit`.
    pub fn postpone_commit(&mut self, limit: Duration, now: Instant) {
        let latest = *self.postponed_since.get_or_insert(now) + limit;
        self.postponed_until = Some(latest.min(now + BURST_END_DELAY));
    }

    pub fn until_commit(&self, now: Instant) -> Duration {
        self.gap_end
            .max(self.postponed_until)
            .map_or(Duration::ZERO, |at| at.saturating_duration_since(now))
    }

    /// Pauses reading, because more sends are due than one step could make. `calls` counts all calls to links so far.
    pub fn pause_reading(&mut self, calls: usize, now: Instant) {
        let latest_end = self
            .reading_pause
            .map_or(now + LONGEST_READING_PAUSE, |pause| pause.latest_end);
        self.reading_pause = Some(ReadingPause { latest_end, calls });
    }

    /// `answered` counts all answers from links so far, and is `None` while more sends are due.
    pub fn resume_reading_if_due(&mut self, answered: Option<usize>, now: Instant) {
        self.reading_pause
            .take_if(|pause| now >= pause.latest_end || answered >= Some(pause.calls));
    }

    pub fn is_reading_paused(&self) -> bool {
        self.reading_pause.is_some()
    }

    pub fn until_reading_resumes(&self, now: Instant) -> Option<Duration> {
        self.reading_pause
            .map(|pause| pause.latest_end.saturating_duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn a_small_commit_hardly_delays_the_next_and_a_large_one_only_so_much() {
        let mut pace = Pace::default();
        let now = Instant::now();
        for (runs, wait) in [(0, 0), (2, 2), (1_000_000, 40)] {
            pace.commit_begins(runs, now);
            assert_eq!(pace.until_commit(now), MS * wait);
        }
    }

    #[test]
    fn a_users_commit_waits_for_a_burst_but_not_for_the_gap() {
        let mut pace = Pace::default();
        let now = Instant::now();
        pace.commit_begins(1000, now);
        pace.end_gap();
        assert_eq!(pace.until_commit(now), Duration::ZERO);
        pace.postpone_commit(MS * 100, now);
        pace.end_gap();
        assert_eq!(pace.until_commit(now), BURST_END_DELAY);
    }

    #[test]
    fn a_burst_without_end_puts_off_neither_commits_nor_reading_for_good() {
        let mut pace = Pace::default();
        let began = Instant::now();
        let mut ticks = (0..).map(|tick| began + MS * tick);
        let commits = ticks.clone().find(|now| {
            pace.postpone_commit(MS * 100, *now);
            pace.until_commit(*now).is_zero()
        });
        let reads = ticks.find(|now| {
            pace.pause_reading(1, *now);
            pace.resume_reading_if_due(None, *now);
            !pace.is_reading_paused()
        });
        assert_eq!(commits, Some(began + MS * 100));
        assert_eq!(reads, Some(began + LONGEST_READING_PAUSE));
    }

    #[test]
    fn reading_resumes_when_the_orders_of_a_burst_are_answered() {
        let mut pace = Pace::default();
        let now = Instant::now();
        pace.pause_reading(3, now);
        let paused = [None, Some(2), Some(3), None].map(|answered| {
            pace.resume_reading_if_due(answered, now);
            pace.is_reading_paused()
        });
        assert_eq!(paused, [true, true, false, false]);
    }
}
