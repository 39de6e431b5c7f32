//! Numbered pieces of work, such as timers or items, as their handler sees them. Each must start exactly once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::ensure;
use chrono::{DateTime, Utc};
use hdrhistogram::Histogram;
use tokio::time::sleep;

use crate::arrivals::Punctuality;

/// The remaining work is taken as lost once none has started for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Ledger(Arc<Mutex<Record>>);

struct Record {
    /// By number, whether the work has started.
    seen: Vec<bool>,
    started: usize,
    /// The starts of work that had started already, or that nobody asked for.
    surplus: u64,
    early: u64,
    /// In microseconds.
    lateness: Histogram<u64>,
}

impl Ledger {
    /// The work is numbered from zero.
    pub fn new(count: usize) -> anyhow::Result<Self> {
        let record = Record {
            seen: vec![false; count],
            started: 0,
            surplus: 0,
            early: 0,
            lateness: Histogram::new(3)?,
        };
        Ok(Self(Arc::new(Mutex::new(record))))
    }

    pub fn note(&self, number: usize) {
        self.record().mark(number);
    }

    /// `due` is in Unix milliseconds.
    pub fn note_due(&self, number: usize, due: i64, started: DateTime<Utc>) {
        let mut record = self.record();
        record.mark(number);
        match u64::try_from(started.timestamp_micros() - due * 1000) {
            Ok(lateness) => _ = record.lateness.record(lateness),
            Err(_) => record.early += 1,
        }
    }

    pub fn started(&self) -> usize {
        self.record().started
    }

    pub async fn await_started(&self, count: usize) -> anyhow::Result<()> {
        let mut last_progress = Instant::now();
        loop {
            let before = self.started();
            if before >= count {
                return Ok(());
            }
            ensure!(
                last_progress.elapsed() < STALL_TIMEOUT,
                "only {before} of {count} have started"
            );
            sleep(Duration::from_millis(10)).await;
            if self.started() > before {
                last_progress = Instant::now();
            }
        }
    }

    /// Fails unless all the work has started once, and none before its time.
    pub fn require_exactly_once(&self) -> anyhow::Result<Punctuality> {
        let record = self.record();
        ensure!(
            record.early == 0,
            "{} started before their time",
            record.early
        );
        let at = |quantile| Duration::from_micros(record.lateness.value_at_quantile(quantile));
        let punctuality = Punctuality {
            median: at(0.5),
            p99: at(0.99),
            worst: at(1.0),
            lost: (record.seen.len() - record.started) as u64,
            doubled: record.surplus,
        };
        punctuality.require_exactly_once()?;
        Ok(punctuality)
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Record {
    fn mark(&mut self, number: usize) {
        match self.seen.get_mut(number) {
            Some(seen @ false) => {
                *seen = true;
                self.started += 1;
            }
            _ => self.surplus += 1,
        }
    }
}
