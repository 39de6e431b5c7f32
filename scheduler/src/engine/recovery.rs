//! Starting from what is stored, and stopping so that nothing is left in doubt.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use onbeat_model::{Calendar, GroupId, JobId, Time, name_key};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::fleet::Fleet;
use super::journal::Journal;
use super::{Context, Engine, planner};
use crate::record::{AlarmRecord, Arrival, Cursor, ExecutorRecord, GroupRecord, JobRecord, Phase, RunRecord};
use crate::store::rollups::Streak;

/// All that the engine needs from the store.
pub(crate) struct Snapshot {
    pub groups: Vec<GroupRecord>,
    pub executors: Vec<(GroupId, ExecutorRecord)>,
    pub calendars: Vec<Calendar>,
    /// Deleted jobs too, while they have open runs or alarms.
    pub jobs: Vec<JobRecord>,
    pub cursors: HashMap<JobId, Cursor>,
    pub streaks: Vec<(JobId, Streak)>,
    /// Oldest first, like `arrivals`.
    pub open_runs: Vec<RunRecord>,
    pub arrivals: Vec<(JobId, Arrival)>,
    pub open_alarms: Vec<AlarmRecord>,
    pub last_id: i64,
}

impl Engine {
    pub fn recover(snapshot: Snapshot, now: Time, seed: u64) -> Self {
        let calendars =
            snapshot.calendars.into_iter().map(|calendar| (name_key(&calendar.name), Arc::new(calendar)));
        let cx = Context {
            now,
            started_at: now,
            resumed_at: now,
            lead: planner::lead(0),
            shutting_down: false,
            fleet: Fleet::default(),
            vacancies: Default::default(),
            calendars: calendars.collect(),
            journal: Journal::new(snapshot.last_id),
            calls: Vec::new(),
            endings: Vec::new(),
            ready: BTreeSet::new(),
            owners: HashMap::new(),
            random: SmallRng::seed_from_u64(seed),
            job: JobId(0),
            wake: None,
            again: false,
            waits_in: Vec::new(),
        };
        let mut engine =
            Self { jobs: Default::default(), children: HashMap::new(), timers: BTreeSet::new(), cx };
        engine.recover_fleet(snapshot.groups, snapshot.executors);
        snapshot.jobs.into_iter().for_each(|job| engine.install(job));
        snapshot.open_runs.into_iter().for_each(|run| engine.recover_run(run));
        for (child, arrival) in snapshot.arrivals {
            engine.jobs.entry(child).and_modify(|job| job.arrivals.push(arrival));
        }
        for (id, streak) in snapshot.streaks {
            engine.jobs.entry(id).and_modify(|job| job.failures = streak.failures);
        }
        for alarm in snapshot.open_alarms {
            match alarm.job {
                Some(id) => _ = engine.jobs.entry(id).and_modify(|job| job.alarms.0.push(alarm)),
                None => {
                    engine.cx.vacancies.checks.insert((now, alarm.group));
                    engine.cx.vacancies.groups.entry(alarm.group).or_default().alarms.0.push(alarm);
                }
            }
        }
        let mut behind = Vec::new();
        for (id, job) in &mut engine.jobs {
            job.cursor = snapshot.cursors.get(id).copied().unwrap_or_default();
            behind.extend((job.cursor.revision != job.record.revision).then_some(*id));
            engine.cx.ready.insert(*id);
        }
        for id in behind {
            engine.adopt_revision(id);
            engine.advance(id);
        }
        engine
    }

    fn recover_run(&mut self, mut run: RunRecord) {
        let (Some(job), cx) = (self.jobs.get_mut(&run.job), &mut self.cx) else { return };
        cx.enter(run.job);
        for attempt in &mut run.attempts {
            cx.owners.insert(attempt.id, run.job);
            // A time further ahead than runs are ever written means that the clock was set back.
            let is_ahead =
                attempt.cleared_at.is_some_and(|at| at > cx.now && at <= cx.now + planner::MAX_LEAD);
            if attempt.phase == Phase::Sending
                || (attempt.phase == Phase::Assigned && (run.facts.judged || !is_ahead))
            {
                attempt.phase = Phase::InDoubt;
            }
            if attempt.is_in_flight() {
                cx.hold_regardless(run.group, attempt);
            }
        }
        if run.is_under_way() {
            cx.seat_regardless(&mut run);
        }
        job.runs.push(run);
    }

    /// Stops planning and sending, and takes back what is assigned but unsent. Once the sends in flight
    /// are answered and a last batch is committed, a restart finds nothing in doubt.
    pub fn begin_shutdown(&mut self) {
        self.cx.shutting_down = true;
        for (id, job) in self.jobs.iter_mut().filter(|(_, job)| !job.runs.is_empty()) {
            self.cx.enter(*id);
            planner::withdraw(job, &mut self.cx);
            for attempt in job.runs.iter_mut().flat_map(|run| &mut run.attempts) {
                if attempt.phase == Phase::Assigned {
                    attempt.take_back();
                    self.cx.save(attempt);
                }
            }
        }
    }

    pub fn has_sends_in_flight(&self) -> bool {
        self.cx.fleet.has_sends_in_flight()
    }
}
