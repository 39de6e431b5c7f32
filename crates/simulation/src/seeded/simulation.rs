//! Chooses and makes the simulation's random moves.

use std::collections::HashSet;

use chrono::TimeDelta;
use onbeat_model::{Address, GroupDraft, Misfire, Overlap, Route};
use onbeat_records::RunRecord;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::promises::{Checker, ScheduledJob};
use crate::executor::{ConnectionDrop, Executor, Work};
use crate::memory::World;
use crate::shorthand::{job_draft, seconds};
use crate::world::BILLING;

const STEPS: usize = 500;
const SCHEDULED_JOBS: usize = 3;
const EXECUTORS: usize = 3;
const MAX_RETRIES: u32 = 2;
const LINK_CAPACITY: u32 = 2;
/// The periods that an edit may give a job, in seconds. `None` stops the job.
const PERIODS: [Option<i64>; 4] = [None, Some(1), Some(2), Some(3)];
/// An edit may give a job either handler. Both do the same work.
const HANDLERS: [&str; 2] = ["work", "other-work"];
/// The lengths of a handler's work and of a server's outage, in seconds.
const WORK_LENGTHS: [f64; 6] = [0.0, 0.0, 0.1, 0.7, 2.5, 6.0];
const OUTAGE_LENGTHS: [f64; 8] = [0.0, 0.05, 0.3, 0.3, 2.0, 2.0, 7.0, 75.0];

/// Plays one seed, and panics if a promise is broken. Gives the world as it is at the end.
pub fn simulate(seed: u64) -> World {
    let mut simulation = Simulation::new(seed);
    for _ in 0..STEPS {
        simulation.make_random_move();
        simulation.checker.check(&simulation.world);
    }
    simulation.wind_down();
    simulation.checker.check(&simulation.world);
    simulation.checker.check_at_rest(&simulation.world);
    simulation.world
}

struct Simulation {
    world: World,
    random: SmallRng,
    checker: Checker,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        // Seeds take turns: only listening executors, a mixed group, and only executors on the link.
        let linked = [0, 1, EXECUTORS][seed as usize % 3];
        let mut world = World::with_executors(EXECUTORS - linked);
        for _ in 0..linked {
            if random.random_bool(0.75) {
                world.add_queueing("worker", &HANDLERS, LINK_CAPACITY);
            } else {
                world.add_linked("worker", &HANDLERS, LINK_CAPACITY);
            }
        }
        let group_cap = random.random_bool(0.3).then_some(2);
        world.save_group(&GroupDraft {
            name: "billing".into(),
            max_concurrent: group_cap,
            ..GroupDraft::default()
        });
        // This group has no executors, and jobs only pass through it.
        world.save_group(&GroupDraft {
            name: "sales".into(),
            ..GroupDraft::default()
        });
        for (handler, seed) in HANDLERS.into_iter().zip(seed..) {
            let mut random = SmallRng::seed_from_u64(seed);
            world.handler(handler, move |_| {
                let takes = *WORK_LENGTHS.choose(&mut random).unwrap();
                if random.random_bool(0.8) {
                    Work::succeeds_in(takes)
                } else {
                    Work::fails_in(takes)
                }
            });
        }

        let mut jobs = Vec::new();
        for index in 0..SCHEDULED_JOBS {
            let route = if random.random_bool(0.2) {
                Route::Broadcast
            } else {
                Route::ALL[(seed as usize * SCHEDULED_JOBS + index) % Route::ALL.len()]
            };
            let settings = json!({
                "task": {"handler": "work"},
                "enabled": false,
                "route": route,
                "queue_limit": 3,
                "retry_delay": 1,
                "shards": (route == Route::Broadcast && random.random()).then_some(4),
                "overlap": Overlap::ALL.choose(&mut random),
                "overlap_scope": if random.random_bool(0.25) { "executor" } else { "cluster" },
                "misfire": Misfire::ALL.choose(&mut random),
                "timeout": random.random_bool(0.5).then_some(4),
                "retries": random.random_range(0..=MAX_RETRIES),
            });
            let name = format!("job-{index}");
            jobs.push(ScheduledJob {
                id: world.job(&name, settings.clone()),
                draft: job_draft(&name, settings),
                periods: Vec::new(),
                tasks: HashSet::new(),
                unacknowledged_edits: Vec::new(),
            });
        }
        let child = world.job(
            "child",
            json!({"task": {"handler": "work"}, "after": ["job-0"]}),
        );
        let mut simulation = Self {
            world,
            random,
            checker: Checker::new(jobs, child, group_cap, LINK_CAPACITY),
        };
        for job in 0..SCHEDULED_JOBS {
            simulation.set_period(job, Some(2));
        }
        simulation
    }

    fn make_random_move(&mut self) {
        let job = self.random.random_range(0..SCHEDULED_JOBS);
        let executor = self.random.random_range(0..EXECUTORS);
        let calls = self.world.outbound.len();
        let answers = self.world.inbound.len();
        match self.random.random_range(0..100) {
            0..25 => self.world.let_time_pass(&mut self.random),
            25..45 => self.world.commit(),
            45..60 if calls > 0 => self.world.deliver(self.random.random_range(0..calls)),
            45..70 if answers > 0 => self.world.answer(self.random.random_range(0..answers)),
            45..80 => self.let_executors_report(),
            80..84 => {
                let period = self.random_period();
                self.change_draft(job);
                if self.random.random_bool(0.3) {
                    self.crash_during_edits(job, period);
                } else {
                    self.set_period(job, period);
                }
            }
            84..87 => {
                let job = self.checker.jobs[job].id;
                self.world.trigger_without_settling(job);
            }
            87..89 => self.cancel_recent_run(),
            89..93 => self.inject_executor_fault(executor),
            93..96 => self.heal_executors(),
            _ => {
                self.world.kill_server();
                self.restart_after_outage();
            }
        }
        self.world.step();
    }

    fn let_executors_report(&mut self) {
        let now = self.world.now();
        for executor in &mut self.world.executors {
            executor.finish_work(now, &self.world.starts);
            self.checker.expect_results(&executor.results);
        }
        self.world.let_executors_report();
    }

    fn random_period(&mut self) -> Option<i64> {
        *PERIODS.choose(&mut self.random).unwrap()
    }

    /// Gives the job's next edit another task, other parameters, another name or another group.
    fn change_draft(&mut self, index: usize) {
        let draft = &mut self.checker.jobs[index].draft;
        let handler = *HANDLERS.choose(&mut self.random).unwrap();
        let number = self.random.random::<u32>();
        // Parameters name their handler, so that no other revision can have the same pair.
        if handler != draft.task.handler || self.random.random() {
            handler.clone_into(&mut draft.task.handler);
            draft.params = format!("{handler} {number}");
        }
        if self.random.random_bool(0.3) {
            draft.name = format!("job-{index}-{number}");
        }
        let moves_away = draft.group == "billing" && self.random.random_bool(0.15);
        draft.group = if moves_away { "sales" } else { "billing" }.into();
    }

    fn set_period(&mut self, index: usize, period: Option<i64>) {
        let job = &mut self.checker.jobs[index];
        let cron = format!("*/{} * * * * ?", period.unwrap_or(1));
        job.draft.enabled = Some(period.is_some());
        job.draft.schedule = serde_json::from_value(json!({"cron": cron})).unwrap();
        job.periods.push((self.world.now(), period));
        let task = (job.draft.task.handler.clone(), job.draft.params.clone());
        job.tasks.insert(task);
        self.world.update_job(job.id, &job.draft);
        if !self.world.is_server_up() {
            return;
        }
        // The edit is answered only once what was sent ahead is withdrawn, and the next move may come before that.
        if self.world.engine().recall_deadline().is_some() && self.random.random_bool(0.7) {
            self.world.settle();
        }
        if self.world.engine().recall_deadline().is_some() {
            job.unacknowledged_edits.push(self.world.now());
        }
    }

    /// Stores one or more edits of a job, of which the engine learns only after a restart.
    fn crash_during_edits(&mut self, index: usize, first_period: Option<i64>) {
        // The store has one writer, so an edit cannot overtake a batch that was taken before it.
        self.world.commit();
        self.world.step();
        self.world.commit();
        self.world.kill_server();
        let now = self.world.now();
        self.checker.jobs[index].unacknowledged_edits.push(now);
        self.set_period(index, first_period);
        while self.random.random_bool(0.5) {
            let pause = TimeDelta::milliseconds(self.random.random_range(0..4000));
            self.world.jump_to(self.world.now() + pause);
            let period = self.random_period();
            self.change_draft(index);
            self.set_period(index, period);
        }
        self.restart_after_outage();
    }

    fn restart_after_outage(&mut self) {
        let outage = *OUTAGE_LENGTHS.choose(&mut self.random).unwrap();
        self.world.advance(outage);
        self.world.start_server();
    }

    fn cancel_recent_run(&mut self) {
        let newest_first = self.world.store().runs().rev();
        let recent: Vec<_> = newest_first.take(8).map(|run| run.id).collect();
        if let Some(run) = recent.choose(&mut self.random) {
            self.world.cancel_run(*run);
        }
    }

    fn inject_executor_fault(&mut self, index: usize) {
        let uses_link = self.world.executors[index].uses_link();
        match self.random.random_range(0..5) {
            0 => self.world.executors[index].sends_results = false,
            1 | 2 => {
                let drop = if self.random.random() {
                    ConnectionDrop::AfterArrival
                } else {
                    ConnectionDrop::BeforeArrival
                };
                self.world.executors[index].drops_connections = Some(drop);
            }
            3 if uses_link => {
                // The link is back before the server gives its attempts up. After that, overlap is not promised.
                self.world.cut_link(index);
                self.world.executors[index].next_heartbeat = Some(self.world.now() + seconds(1));
            }
            3 => self.world.kill_executor(index),
            _ if uses_link => self.restart_linked_executor(index),
            _ => self.recreate_listening_executor(index),
        }
    }

    /// The new process has an address of its own. The dead one stays in the world, to answer the calls meant for it.
    fn restart_linked_executor(&mut self, index: usize) {
        self.world.kill_executor(index);
        let process = format!("restart{}", self.world.executors.len());
        let restarted = Executor::new(
            Address::of_link("worker", &process).unwrap(),
            self.world.executors[index].capabilities.clone(),
            self.world.now(),
        );
        let mut dead = std::mem::replace(&mut self.world.executors[index], restarted);
        dead.next_heartbeat = None;
        self.checker.forget_results(&dead.results);
        dead.results.clear();
        self.world.executors.push(dead);
    }

    /// The executor comes back at the same address, with an empty disk.
    fn recreate_listening_executor(&mut self, index: usize) {
        self.world.kill_executor(index);
        let executor = &mut self.world.executors[index];
        self.checker.forget_results(&executor.results);
        executor.results.clear();
        executor.logs.clear();
        executor.is_up = true;
    }

    fn heal_executors(&mut self) {
        for executor in &mut self.world.executors[..EXECUTORS] {
            executor.is_up = true;
            executor.sends_results = true;
            executor.drops_connections = None;
        }
    }

    /// Ends all faults, stops the jobs, and gives their runs time to end.
    fn wind_down(&mut self) {
        self.heal_executors();
        self.world.let_time_pass(&mut self.random);
        for job in 0..SCHEDULED_JOBS {
            self.set_period(job, None);
        }
        // This outlasts the longest wait for a silent executor.
        self.world.advance(900.0);
        // In the group without executors, paced runs fail one at a time, after a minute and a pause for each attempt.
        let is_left_waiting =
            |run: &RunRecord| run.facts.paced && run.group != BILLING && run.state().is_open();
        let left_waiting = self.world.store().runs().filter(is_left_waiting).count();
        self.world
            .advance(62.0 * f64::from(MAX_RETRIES + 1) * left_waiting as f64);
    }
}
