//! The engine's part of the keyed work that is on disk: a window on what is next, and what has changed lately.
//!
//! The engine alone writes keyed work, but does not read it. Whoever reads for it first takes a [`ReadMark`]. The engine
//! keeps its later changes for as long as that mark lives, so the rows that were read and those changes together are
//! exact.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use onbeat_model::{JobId, Time};
use onbeat_records::{TimerTally, WorkOwner, WorkPlace, WorkQuery, WorkRecord};
use rustc_hash::FxHashMap;

use super::Limits;

/// A page has about this many bytes at most. A window holds two pages.
const PAGE_BYTES: usize = 2 << 20;
/// A record takes about this many bytes beside its parameters.
const RECORD_BYTES: usize = 256;

/// Must be taken before a read of keyed work, and kept until the engine has been given what was read.
#[derive(Clone)]
pub struct ReadMark(Arc<u64>);

/// A read that the driver has to make. Each must get exactly one page.
pub struct WorkRead {
    pub query: WorkQuery,
    pub(crate) job: JobId,
    pub(crate) owner: WorkOwner,
    pub(crate) mark: ReadMark,
}

#[derive(Default)]
pub(crate) struct KeyedWork {
    /// A job has a window while it has pending timers, and a run while it waits for items.
    pub windows: FxHashMap<WorkOwner, Window>,
    pub timer_tallies: FxHashMap<JobId, TimerTally>,
    /// The reads that the driver has not taken yet.
    pub reads: Vec<WorkRead>,
    /// The changes that some read may not have seen, each with its batch.
    recent: FxHashMap<WorkOwner, Changes>,
    /// Each mark holds the last batch that was committed when it was taken.
    marks: Vec<Weak<u64>>,
    /// No change of this batch or an earlier one is in `recent`.
    forgotten_batch: u64,
}

type Changes = FxHashMap<Arc<str>, (u64, Arc<WorkRecord>)>;

/// Holds exactly those of its owner's pending records that come before `unread_from`.
#[derive(Default)]
pub(crate) struct Window {
    pub pending: BTreeMap<WorkPlace, Arc<WorkRecord>>,
    /// This is `None` if the window holds all of them.
    pub unread_from: Option<WorkPlace>,
    /// The mark of the read that is under way.
    reading: Option<Weak<u64>>,
    /// Since when a timer has been due and free to fire, without finding room.
    pub late_since: Option<Time>,
}

/// How much of its owner's work a window may hold.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub page: usize,
    pub last_position: i64,
}

impl Reach {
    pub fn new(limits: &Limits, largest_params: u32, last_position: i64) -> Self {
        let page = PAGE_BYTES / (RECORD_BYTES + largest_params as usize);
        Self {
            page: page.clamp(1, limits.work_page),
            last_position,
        }
    }
}

impl KeyedWork {
    pub fn mark(&mut self, committed_batch: u64) -> ReadMark {
        let mark = Arc::new(committed_batch);
        self.marks.retain(|mark| mark.strong_count() > 0);
        self.marks.push(Arc::downgrade(&mark));
        ReadMark(mark)
    }

    pub fn note_change(&mut self, record: Arc<WorkRecord>, batch: u64) {
        let changes = self.recent.entry(record.owner).or_default();
        changes.insert(record.place.key.clone(), (batch, record));
    }

    /// The record, if it has changed lately. It is then newer than what any read has found.
    pub fn recent(&self, owner: WorkOwner, key: &str) -> Option<&Arc<WorkRecord>> {
        Some(&self.recent.get(&owner)?.get(key)?.1)
    }

    /// Forgets the changes that every read has seen or will see.
    pub fn forget_stored_changes(&mut self, committed_batch: u64) {
        let marks = self.marks.iter().filter_map(Weak::upgrade);
        let seen = marks.fold(committed_batch, |seen, mark| seen.min(*mark));
        if seen > self.forgotten_batch {
            self.forgotten_batch = seen;
            self.recent.retain(|_, changes| {
                changes.retain(|_, (batch, _)| *batch > seen);
                !changes.is_empty()
            });
        }
    }

    /// Forgets all of an owner whose job is gone, or whose run has ended.
    pub fn forget(&mut self, owner: WorkOwner) {
        self.windows.remove(&owner);
        self.recent.remove(&owner);
        if let WorkOwner::Timers(job) = owner {
            self.timer_tallies.remove(&job);
        }
    }

    /// Has the driver read for a window, which must have no read under way.
    pub fn read(&mut self, job: JobId, owner: WorkOwner, query: WorkQuery, committed_batch: u64) {
        let mark = self.mark(committed_batch);
        self.windows.entry(owner).or_default().reading = Some(Arc::downgrade(&mark.0));
        self.reads.push(WorkRead {
            query,
            job,
            owner,
            mark,
        });
    }

    /// Returns whether the window still waits for this read. It may have left with its partition, and come back.
    pub fn end_read(&mut self, read: &WorkRead) -> bool {
        let is_this_read = |mark: &mut Weak<u64>| mark.as_ptr() == Arc::as_ptr(&read.mark.0);
        let window = self.windows.get_mut(&read.owner);
        window.is_some_and(|window| window.reading.take_if(is_this_read).is_some())
    }

    /// Extends a window by the pending `records` that were read from the place `from` up to `next`.
    pub fn extend_window(
        &mut self,
        owner: WorkOwner,
        from: &WorkPlace,
        records: Vec<WorkRecord>,
        next: Option<WorkPlace>,
        reach: Reach,
    ) {
        let window = self.windows.get_mut(&owner);
        // A window that has given records up during the read no longer joins on to the page.
        let Some(window) = window.filter(|window| window.unread_from.as_ref() == Some(from)) else {
            return;
        };
        let changes = self.recent.get(&owner);
        window.unread_from = next;
        for record in records {
            if changes.is_none_or(|changes| !changes.contains_key(&record.place.key)) {
                window.offer(Arc::new(record), reach);
            }
        }
        for (_, record) in changes.into_iter().flat_map(Changes::values) {
            if record.is_pending() && record.place >= *from {
                window.offer(record.clone(), reach);
            }
        }
    }
}

impl Window {
    /// The window of an owner whose pending records are all on disk.
    pub fn unread() -> Self {
        Self {
            unread_from: Some(WorkPlace::default()),
            ..Self::default()
        }
    }

    pub fn is_reading(&self) -> bool {
        self.reading.is_some()
    }

    /// Whether the owner has no pending record at all.
    pub fn is_exhausted(&self) -> bool {
        self.pending.is_empty() && self.unread_from.is_none()
    }

    /// Takes a pending record in, unless it lies beyond the window.
    pub fn offer(&mut self, record: Arc<WorkRecord>, reach: Reach) {
        if self
            .unread_from
            .as_ref()
            .is_some_and(|unread| record.place >= *unread)
        {
            return;
        }
        self.pending.insert(record.place.clone(), record);
        while let Some((last, _)) = self.pending.last_key_value()
            && (last.position > reach.last_position || self.pending.len() > 2 * reach.page)
        {
            self.unread_from = self.pending.pop_last().map(|(place, _)| place);
        }
    }
}
