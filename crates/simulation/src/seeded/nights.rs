//! Plays a week of nightly settlements with failures, repairs, holds, crashes and handovers.
//!
//! `settle` waits for `bank`, which runs in the hour that daylight saving skips or repeats, and for last evening's
//! `orders`, whose spread may take it past midnight.

use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeDelta};
use onbeat_model::{CatchUp, HoldId, JobId, Misfire, RunState, Time, Zone};
use onbeat_records::{HoldScope, RunRecord};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::executor::Work;
use crate::memory::World;
use crate::world::BILLING;

const ZONE: &str = "Europe/Berlin";
/// The weeks hold the start of summer time, its end, and the end of February. Each holds a month's end.
const BEGINNINGS: [&str; 3] = [
    "2027-03-26T12:00:00Z",
    "2027-10-28T12:00:00Z",
    "2027-02-25T12:00:00Z",
];
const DAYS: i64 = 7;
const HOUR: f64 = 3600.0;

/// Plays one seed, and panics if a promise is broken. Gives the world as it is at the end.
pub fn simulate_nights(seed: u64) -> World {
    let mut nights = Nights::new(seed);
    let end = nights.world.began + TimeDelta::days(DAYS);
    while nights.world.now() < end {
        nights.make_random_move();
        nights.settlements();
    }
    nights.wind_down();
    nights.check_at_rest();
    nights.world
}

struct Nights {
    world: World,
    random: SmallRng,
    bank: JobId,
    orders: JobId,
    settle: JobId,
}

impl Nights {
    fn new(seed: u64) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut world = World::beginning_at(BEGINNINGS[seed as usize % BEGINNINGS.len()], 0);
        world.add_queueing("worker", &["bank", "orders", "settle"], 8);
        let mut parent = |name: &str, cron: &str, spread: Option<&str>| {
            let mut work = SmallRng::seed_from_u64(random.random());
            world.handler(name, move |_| {
                let takes = *[0.0, 60.0, 3.0 * HOUR].choose(&mut work).unwrap();
                if work.random_bool(0.7) {
                    Work::succeeds_in(takes)
                } else {
                    Work::fails_in(takes)
                }
            });
            let settings = json!({
                "schedule": {"cron": cron, "zone": ZONE, "spread": spread},
                "misfire": Misfire::ALL.choose(&mut random), "retries": random.random_range(0..2), "retry_delay": "1h",
            });
            world.job(name, settings)
        };
        let bank = parent("bank", "0 30 2 * * ?", None);
        let orders = parent("orders", "0 50 23 * * ?", Some("30m"));
        let after = json!(["bank", {"job": "orders", "offset": "-1d"}]);
        let settle = world.job(
            "settle",
            json!({"after": after, "join": "all", "period": "day"}),
        );
        Self {
            world,
            random,
            bank,
            orders,
            settle,
        }
    }

    fn make_random_move(&mut self) {
        let seconds = self.random.random_range(0.0..8.0 * HOUR);
        match self.random.random_range(0..12) {
            0 => self.world.crash_server_for(seconds),
            1 => {
                self.world.shut_server_down();
                self.world.start_server();
            }
            2 | 3 => self.add_hold(),
            4 | 5 => {
                if let Some(&hold) = self.open_holds().choose(&mut self.random) {
                    let catch_up = CatchUp::ALL.choose(&mut self.random).copied();
                    self.world
                        .release(hold, catch_up.filter(|_| self.random.random()));
                }
            }
            6 | 7 => {
                if let Some(&(job, time)) = self.times_to_repair().choose(&mut self.random) {
                    self.repair(job, time);
                }
            }
            _ => self.world.advance(seconds),
        }
        self.world.advance(self.random.random_range(0.001..600.0));
    }

    fn add_hold(&mut self) {
        let jobs = [self.bank, self.orders, self.settle].map(HoldScope::Job);
        let scopes = [
            &jobs[..],
            &[HoldScope::Group(BILLING), HoldScope::Everything],
        ]
        .concat();
        let scope = *scopes.choose(&mut self.random).unwrap();
        let from = self.world.now() + TimeDelta::hours(self.random.random_range(0..2));
        let until = from + TimeDelta::hours(self.random.random_range(1..60));
        self.world
            .hold(scope, from, self.random.random_bool(0.7).then_some(until));
    }

    fn open_holds(&self) -> Vec<HoldId> {
        let holds = self.world.store().holds().into_iter();
        let open =
            holds.filter(|hold| hold.released.is_none() && hold.lasts_past(self.world.now()));
        open.map(|hold| hold.id).collect()
    }

    /// The scheduled times that have their record.
    fn recorded_times(&self, job: JobId) -> Vec<Time> {
        let last = self.world.store().cursor(job).unwrap().last;
        let mut record = self.world.store().job(job).clone();
        record.spec.enabled = true;
        let times = record.timetable(None).unwrap().upcoming(self.world.began);
        times.take_while(|time| Some(*time) <= last).collect()
    }

    fn runs_of(&self, job: JobId) -> Vec<RunRecord> {
        self.world
            .store()
            .runs()
            .filter(|run| run.job == job)
            .collect()
    }

    /// The parents' recorded times that have no run which has succeeded or may yet.
    fn times_to_repair(&mut self) -> Vec<(JobId, Time)> {
        self.world.commit();
        let mut times = Vec::new();
        for job in [self.bank, self.orders] {
            let mut runs = self.runs_of(job);
            runs.retain(|run| run.state() == RunState::Succeeded || run.state().is_open());
            let recorded = self.recorded_times(job).into_iter();
            let undone = recorded.filter(|time| runs.iter().all(|run| run.scheduled_at != *time));
            times.extend(undone.map(|time| (job, time)));
        }
        times
    }

    fn repair(&mut self, job: JobId, time: Time) {
        let latest = self
            .runs_of(job)
            .into_iter()
            .rfind(|run| run.scheduled_at == time && run.count() == 1);
        match (latest, self.random.random_range(0..4)) {
            (Some(run), 0) => _ = self.world.rerun(run.id),
            (Some(run), 1) => self.world.mark_succeeded(run.id).unwrap(),
            (_, 2) => _ = self.world.backfill(job, &[time]),
            _ => _ = self.world.trigger_for(job, time),
        }
    }

    /// Releases every hold, stops the parents, and repairs all their times.
    fn wind_down(&mut self) {
        for hold in self.open_holds() {
            self.world.release(hold, None);
        }
        self.world.advance(1.0);
        self.world.stop_job(self.bank);
        self.world.stop_job(self.orders);
        while self.world.store().runs().any(|run| run.state().is_open())
            || !self.times_to_repair().is_empty()
        {
            for (job, time) in self.times_to_repair() {
                self.repair(job, time);
            }
            self.world.advance(HOUR);
        }
    }

    /// The day of the settlement to which a parent's time belongs. Both belong to the nearest midnight.
    fn day_of(time: Time) -> NaiveDate {
        let zone: Zone = ZONE.parse().unwrap();
        (time + TimeDelta::hours(12))
            .with_timezone(&zone)
            .date_naive()
    }

    /// Gives the settled days, after checking that each has one run with that day's parents.
    fn settlements(&self) -> Vec<NaiveDate> {
        let mut days = BTreeMap::new();
        for run in self.runs_of(self.settle) {
            let day = Self::day_of(run.scheduled_at);
            assert_eq!(days.insert(day, run.id), None, "{day} is settled twice");
            let parents = run.facts.lineage.unwrap().parents.into_iter();
            let parents = parents.map(|id| self.world.store().run(id).unwrap());
            let parents = parents.map(|parent| {
                (
                    parent.job,
                    (Self::day_of(parent.scheduled_at), parent.state()),
                )
            });
            let wanted = [self.bank, self.orders].map(|job| (job, (day, RunState::Succeeded)));
            assert_eq!(BTreeMap::from_iter(parents), BTreeMap::from(wanted));
        }
        days.into_keys().collect()
    }

    fn check_at_rest(&self) {
        for job in [self.bank, self.orders] {
            let records = self
                .runs_of(job)
                .into_iter()
                .filter(|run| run.slot().is_some());
            let recorded: u64 = records.map(|run| run.count()).sum();
            let times = self.recorded_times(job).len() as u64;
            assert_eq!(recorded, times, "each time of job {job} has one record");
            assert!(times >= DAYS.unsigned_abs());
        }
        let days_of = |job| Vec::from_iter(self.recorded_times(job).into_iter().map(Self::day_of));
        let mut complete = days_of(self.bank);
        complete.retain(|day| days_of(self.orders).contains(day));
        assert_eq!(self.settlements(), complete);

        for hold in self.world.store().holds() {
            for start in &self.world.starts {
                let is_covered = match hold.scope {
                    HoldScope::Job(job) => job == start.order.job,
                    HoldScope::Group(_) | HoldScope::Everything => true,
                };
                let is_held = is_covered && start.at > hold.from && hold.is_in_force(start.at);
                assert!(!is_held, "a run started at {} under {hold:?}", start.at);
            }
        }
    }
}
