//! The timers and items of the store in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use onbeat_model::{ItemState, JobId};
use onbeat_records::{
    Batch, TimerTally, WorkFacts, WorkOwner, WorkPage, WorkPlace, WorkQuery, WorkRecord,
    item_cursor,
};

use super::stored_form;

#[derive(Default)]
pub struct WorkTable {
    records: BTreeMap<WorkOwner, BTreeMap<Arc<str>, Arc<WorkRecord>>>,
    tallies: BTreeMap<JobId, TimerTally>,
}

impl WorkTable {
    pub(super) fn write(&mut self, batch: &Batch) {
        for ((owner, key), change) in &batch.work {
            let mut record = WorkRecord::clone(&change.record);
            if let WorkFacts::Item { attempts, .. } = &mut record.facts {
                *attempts = attempts.iter().map(stored_form::attempt).collect();
            }
            self.records
                .entry(*owner)
                .or_default()
                .insert(key.clone(), Arc::new(record));
        }
        self.tallies.extend(&batch.timer_tallies);
    }

    pub fn get(&self, owner: WorkOwner, key: &str) -> Option<&Arc<WorkRecord>> {
        self.records.get(&owner)?.get(key)
    }

    /// The records come in the order of their places.
    pub fn of_owner(&self, owner: WorkOwner) -> Vec<&WorkRecord> {
        let records = self
            .records
            .get(&owner)
            .into_iter()
            .flat_map(BTreeMap::values);
        let mut records = Vec::from_iter(records.map(Arc::as_ref));
        records.sort_by(|one, other| one.place.cmp(&other.place));
        records
    }

    /// Only the jobs that have pending timers are listed.
    pub fn tallies(&self) -> Vec<(JobId, TimerTally)> {
        let with_pending = self.tallies.iter().filter(|(_, tally)| tally.pending > 0);
        with_pending.map(|(job, tally)| (*job, *tally)).collect()
    }

    pub fn page(&self, query: &WorkQuery) -> WorkPage {
        let (mut rows, until, limit): (Vec<_>, _, _) = match query {
            WorkQuery::Pending {
                owner,
                from,
                until,
                limit,
            } => {
                let pending = self
                    .of_owner(*owner)
                    .into_iter()
                    .filter(|record| record.is_pending() && record.place >= *from);
                (
                    pending
                        .map(|record| (record.place.clone(), record))
                        .collect(),
                    *until,
                    *limit,
                )
            }
            WorkQuery::Unfinished { run, from, limit } => {
                let with_cursor = |record: &'_ WorkRecord| {
                    let state = record
                        .item_state()
                        .filter(|state| *state != ItemState::Succeeded)?;
                    Some(WorkPlace::at(item_cursor(state, record.place.position)))
                        .filter(|place| place.position >= *from)
                };
                let items = self.of_owner(WorkOwner::Items(*run)).into_iter();
                (
                    items
                        .filter_map(|record| Some((with_cursor(record)?, record)))
                        .collect(),
                    i64::MAX,
                    *limit,
                )
            }
        };
        rows.sort_by(|(one, _), (other, _)| one.cmp(other));
        let count = rows
            .partition_point(|(place, _)| place.position <= until)
            .min(limit);
        WorkPage {
            next: rows.get(count).map(|(place, _)| place.clone()),
            records: rows[..count]
                .iter()
                .map(|(_, record)| WorkRecord::clone(record))
                .collect(),
        }
    }
}
