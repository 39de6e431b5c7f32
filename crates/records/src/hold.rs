//! Holds, and which of a job's times they cover.

use std::cmp::Reverse;

use onbeat_model::{CatchUp, GroupId, HoldId, JobId, RunId, TICK, Time};
use rustc_hash::FxHashMap;

use crate::job::JobRecord;

#[derive(Clone, Debug, PartialEq)]
pub struct HoldRecord {
    pub id: HoldId,
    pub scope: HoldScope,
    /// Within its scope, the hold covers only the jobs that have this tag.
    pub tag: Option<String>,
    pub from: Time,
    pub until: Option<Time>,
    /// `None` stands for each job's `misfire`.
    pub catch_up: Option<CatchUp>,
    pub reason: String,
    pub author: String,
    /// When the hold was released, and by whom.
    pub released: Option<(Time, String)>,
    /// If a restore made the hold: no run of the backup has a higher id than this.
    pub last_restored_run: Option<RunId>,
}

/// A job's hold follows the job into another group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HoldScope {
    Everything,
    Group(GroupId),
    Job(JobId),
}

impl HoldRecord {
    /// Gives `None` while only a release can end the hold.
    pub fn end(&self) -> Option<Time> {
        self.released.as_ref().map(|(at, _)| *at).or(self.until)
    }

    pub fn lasts_past(&self, time: Time) -> bool {
        self.end().is_none_or(|end| time < end)
    }

    pub fn is_in_force(&self, now: Time) -> bool {
        self.from <= now && self.lasts_past(now)
    }
}

/// The holds that are in force or to come, and those that have ended lately. A job's cursor may still lie in one
/// of those.
#[derive(Default)]
pub struct Holds {
    /// Of each scope's holds, the one that ends last comes first.
    by_scope: FxHashMap<HoldScope, Vec<HoldRecord>>,
    latest_restore: Option<Restore>,
}

#[derive(Clone, Copy)]
struct Restore {
    hold: HoldId,
    at: Time,
    last_run: RunId,
}

/// A time in which one hold or several cover a job without a break.
#[derive(Clone, Copy)]
pub struct HeldStretch {
    /// The hold that covers the stretch's start.
    pub hold: HoldId,
    pub end: Option<Time>,
    /// What the stretch's last hold catches up.
    pub catch_up: CatchUp,
    /// The stretch lies before a restore.
    pub is_in_doubt: bool,
}

impl HeldStretch {
    pub fn is_over(&self, now: Time) -> bool {
        self.end.is_some_and(|end| end <= now)
    }
}

impl Holds {
    pub fn new(mut records: Vec<HoldRecord>) -> Self {
        let restore_of = |hold: &HoldRecord| {
            Some(Restore {
                hold: hold.id,
                at: hold.from,
                last_run: hold.last_restored_run?,
            })
        };
        let latest_restore = records
            .iter()
            .filter_map(restore_of)
            .max_by_key(|restore| restore.hold);
        records.retain(|hold| hold.lasts_past(hold.from));
        records.sort_by_key(|hold| Reverse(order_of_ending(hold)));
        let mut by_scope = FxHashMap::<_, Vec<_>>::default();
        for hold in records {
            by_scope.entry(hold.scope).or_default().push(hold);
        }
        Self {
            by_scope,
            latest_restore,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_scope.is_empty() && self.latest_restore.is_none()
    }

    /// The stretch that covers a job at `time`, from that time on.
    pub fn stretch_at(&self, job: &JobRecord, time: Time) -> Option<HeldStretch> {
        if let Some(restore) = self.latest_restore.filter(|restore| time < restore.at) {
            return Some(HeldStretch {
                hold: restore.hold,
                end: Some(restore.at),
                catch_up: CatchUp::None,
                is_in_doubt: true,
            });
        }
        let first = self.longest_covering(job, time)?;
        let mut last = first;
        while let Some(next) = last.end().and_then(|end| self.longest_covering(job, end)) {
            last = next;
        }
        Some(HeldStretch {
            hold: first.id,
            end: last.end(),
            catch_up: last.catch_up.unwrap_or(job.spec.misfire.into()),
            is_in_doubt: false,
        })
    }

    pub fn covers(&self, job: &JobRecord, time: Time) -> bool {
        self.longest_covering(job, time).is_some()
    }

    /// The last instant up to `until` before a hold begins to cover a job that is free at `from`.
    pub fn free_until(&self, job: &JobRecord, from: Time, until: Time) -> Time {
        let holds = self.lasting_past(job, from);
        holds.map(|hold| hold.from - TICK).fold(until, Time::min)
    }

    /// The hold of the restore that brought this run back, if one did.
    pub fn restore_of(&self, run: RunId) -> Option<HoldId> {
        let restore = self
            .latest_restore
            .filter(|restore| run <= restore.last_run);
        restore.map(|restore| restore.hold)
    }

    /// The hold of the restore that brought back a timer which had fallen due by then, if one did.
    pub fn restore_of_timer(&self, set_at: Time, due_at: Time) -> Option<HoldId> {
        let restore = self
            .latest_restore
            .filter(|restore| set_at < restore.at && due_at <= restore.at);
        restore.map(|restore| restore.hold)
    }

    fn longest_covering(&self, job: &JobRecord, time: Time) -> Option<&HoldRecord> {
        let covering = self
            .lasting_past(job, time)
            .filter(|hold| hold.from <= time);
        covering.max_by_key(|hold| order_of_ending(hold))
    }

    fn lasting_past<'a>(
        &'a self,
        job: &JobRecord,
        time: Time,
    ) -> impl Iterator<Item = &'a HoldRecord> {
        let scopes = [
            HoldScope::Everything,
            HoldScope::Group(job.group),
            HoldScope::Job(job.id),
        ];
        let lists = scopes
            .into_iter()
            .filter_map(|scope| self.by_scope.get(&scope));
        let lasting =
            lists.flat_map(move |holds| holds.iter().take_while(move |hold| hold.lasts_past(time)));
        lasting.filter(|hold| {
            hold.tag
                .as_ref()
                .is_none_or(|tag| job.spec.tags.contains(tag))
        })
    }
}

fn order_of_ending(hold: &HoldRecord) -> (Time, HoldId) {
    (hold.end().unwrap_or(Time::MAX_UTC), hold.id)
}
