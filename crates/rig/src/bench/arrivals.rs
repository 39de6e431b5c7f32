//! What the executors see. No figure for lateness or loss comes from a scheduler.

use std::collections::HashMap;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use hdrhistogram::Histogram;
use tokio::time::sleep;

use crate::rounds::{Line, line_of, median};

/// A run is taken as lost once no other of those being watched has arrived for this long.
const LOSS_TIMEOUT: Duration = Duration::from_secs(3);

/// Records the runs of jobs that fire once in every period, which by default is a second.
#[derive(Clone)]
pub struct Arrivals {
    record: Arc<Mutex<Record>>,
    /// In seconds. The jobs are due whenever the Unix time is a multiple of it.
    period: i64,
}

#[derive(Default)]
struct Record {
    total: u64,
    /// The Unix seconds whose runs are being watched.
    window: Range<i64>,
    /// By job and shard, whether the run of each of those seconds has come.
    seen: HashMap<(i64, u32), Vec<bool>>,
    /// The lateness of the watched runs, in microseconds.
    lateness: Option<Histogram<u64>>,
    doubled: u64,
}

#[derive(Clone, Copy)]
pub struct Punctuality {
    pub median: Duration,
    pub p99: Duration,
    pub worst: Duration,
    pub lost: u64,
    pub doubled: u64,
}

impl Default for Arrivals {
    fn default() -> Self {
        Self::every(1)
    }
}

impl Arrivals {
    pub fn every(seconds: u32) -> Self {
        Self {
            record: Arc::default(),
            period: seconds.into(),
        }
    }

    /// `due` is in Unix milliseconds. Without it, the run is taken to be for the period that has begun last.
    pub fn note(&self, job: i64, shard: u32, due: Option<i64>) {
        self.note_at(Utc::now(), job, shard, due);
    }

    /// Like [`Self::note`], for a handler that has read the clock in another process.
    pub fn note_at(&self, now: DateTime<Utc>, job: i64, shard: u32, due: Option<i64>) {
        let due = due.unwrap_or(now.timestamp() / self.period * self.period * 1000);
        let Record {
            total,
            window,
            seen,
            lateness,
            doubled,
        } = &mut *self.record();
        *total += 1;
        let Some(lateness) = lateness.as_mut().filter(|_| window.contains(&(due / 1000))) else {
            return;
        };
        let seen = seen
            .entry((job, shard))
            .or_insert_with(|| vec![false; (window.end - window.start) as usize]);
        let has_arrived = &mut seen[(due / 1000 - window.start) as usize];
        if *has_arrived {
            *doubled += 1;
        } else {
            *has_arrived = true;
            // A run that comes early is as wrong as one that comes late.
            _ = lateness.record((now.timestamp_micros() - due * 1000).unsigned_abs());
        }
    }

    /// Counts all runs so far, watched or not.
    pub fn total(&self) -> u64 {
        self.record().total
    }

    pub fn watch(&self, window: Range<i64>) {
        let record = &mut *self.record();
        *record = Record {
            total: record.total,
            window,
            lateness: Histogram::new(3).ok(),
            seen: HashMap::new(),
            doubled: 0,
        };
    }

    /// Ends the watch with the present second, for a watch whose length could not be known beforehand.
    pub fn stop_watching(&self) {
        let window = &mut self.record().window;
        window.end = window.end.min(Utc::now().timestamp() + 1);
    }

    /// Waits for the last of the watched runs, of which each period should have `each_period`.
    pub async fn await_punctuality(&self, each_period: usize) -> Punctuality {
        let window = self.record().window.clone();
        let expected =
            each_period as u64 * ((window.end - window.start) / self.period).unsigned_abs();
        let arrived = || self.record().lateness.as_ref().map_or(0, Histogram::len);
        wait_until(window.end * 1000).await;
        let mut before = 0;
        let mut quiet = Duration::ZERO;
        while arrived() < expected && quiet < LOSS_TIMEOUT {
            before = arrived().max(before);
            sleep(LOSS_TIMEOUT / 30).await;
            quiet = if arrived() > before {
                Duration::ZERO
            } else {
                quiet + LOSS_TIMEOUT / 30
            };
        }
        let lost = expected.saturating_sub(arrived());
        let record = self.record();
        let at = |quantile| {
            Duration::from_micros(
                record
                    .lateness
                    .as_ref()
                    .map_or(0, |all| all.value_at_quantile(quantile)),
            )
        };
        Punctuality {
            median: at(0.5),
            p99: at(0.99),
            worst: at(1.0),
            lost,
            doubled: record.doubled,
        }
    }

    /// Watches the next whole periods, which last at least `seconds` in all, and gives their Unix seconds.
    pub fn watch_next(&self, seconds: u32) -> Range<i64> {
        let round_up = |seconds: i64| (seconds + self.period - 1) / self.period * self.period;
        let first = round_up(next_seconds(seconds).start);
        let window = first..first + round_up(seconds.into());
        self.watch(window.clone());
        window
    }

    /// Watches the next whole seconds.
    pub async fn sample(&self, seconds: u32, each_second: usize) -> Punctuality {
        self.watch_next(seconds);
        self.await_punctuality(each_second).await
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives whole Unix seconds, of which the first begins between one and two seconds from now.
pub fn next_seconds(seconds: u32) -> Range<i64> {
    let first = Utc::now().timestamp() + 2;
    first..first + i64::from(seconds)
}

pub async fn wait_until(unix_millis: i64) {
    sleep(Duration::from_millis(
        (unix_millis - Utc::now().timestamp_millis())
            .try_into()
            .unwrap_or(0),
    ))
    .await;
}

impl Punctuality {
    /// Losses and repeats are added up, since a median would hide them.
    pub fn of_rounds(rounds: &[Self]) -> Self {
        Self {
            median: median(rounds, |round| round.median),
            p99: median(rounds, |round| round.p99),
            worst: median(rounds, |round| round.worst),
            lost: rounds.iter().map(|round| round.lost).sum(),
            doubled: rounds.iter().map(|round| round.doubled).sum(),
        }
    }

    /// Gives the lateness as a line that begins with `subject`.
    pub fn after(self, subject: impl Into<String>) -> Line {
        line_of![
            subject.into(),
            ": median ",
            self.median,
            ", p99 ",
            self.p99,
            ", worst ",
            self.worst
        ]
    }

    pub fn require_exactly_once(self) -> anyhow::Result<()> {
        anyhow::ensure!(
            (self.lost, self.doubled) == (0, 0),
            "{} runs were lost, and {} doubled",
            self.lost,
            self.doubled
        );
        Ok(())
    }
}
