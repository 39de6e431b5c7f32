//! Plays timers and fan-outs through races, slow reads, holds, lost executors and restarts.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use onbeat_model::{
    Conflict, HoldId, IfExists, ItemState, JobId, OperationError, RunId, RunState, Time, Timer,
    TimerSpec, TimerState,
};
use onbeat_protocol::link::Item;
use onbeat_records::{HoldScope, RunRecord, TimerRequest, WorkOwner};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::executor::handler_name;
use crate::memory::{TimerRead, World};
use crate::{ConnectionDrop, Start, Work};

const STEPS: usize = 2000;
const KEYS: usize = 25;
const ITEMS: usize = 12;
const CONCURRENCY: usize = 3;
const RETRIES: u32 = 1;
const HANDLERS: [&str; 5] = ["expire", "list", "item", "then", "child"];

/// Plays one seed, and panics if a promise is broken. Gives the world as it is at the end.
pub fn simulate_keyed_work(seed: u64) -> World {
    let mut play = Play::new(seed);
    for _ in 0..STEPS {
        play.make_random_move();
    }
    play.wind_down();
    play.check_timers();
    play.check_fan_outs();
    play.check_starts();
    play.world
}

struct Play {
    world: World,
    random: SmallRng,
    timers: JobId,
    fan_out: JobId,
    child: JobId,
    hold: Option<HoldId>,
    /// The requests whose keys have been read, and which have not reached the engine.
    reads: Vec<TimerRead>,
    /// The answers that wait for a commit, in the order in which the engine gave them.
    unanswered: Vec<(TimerRequest, Result<Vec<Timer>, OperationError>)>,
    /// Each timer that was acknowledged, by its parameters, which no other has.
    acknowledged: BTreeMap<String, Timer>,
    /// The parameters of each key's latest timer.
    latest: BTreeMap<String, String>,
    cancelled: BTreeSet<String>,
    /// A later timer has taken the place of these, or followed them.
    superseded: BTreeSet<String>,
    /// The run that a refused cancel has named, by the timer's parameters.
    named_runs: BTreeMap<String, RunId>,
}

impl Play {
    fn new(seed: u64) -> Self {
        // Seeds take turns: only executors on the link, a mixed group, and only listening executors.
        let listening = seed as usize % 3;
        let mut world = World::with_executors(listening);
        for index in listening..2 {
            if (seed / 3).is_multiple_of(2) || index == 1 {
                world.add_queueing("worker", &HANDLERS, 4)
            } else {
                world.add_linked("worker", &HANDLERS, 2)
            }
        }
        for (handler, seed) in HANDLERS.into_iter().zip(seed * 10..) {
            let mut random = SmallRng::seed_from_u64(seed);
            let list = json!(Vec::from_iter((0..ITEMS).map(item_key))).to_string();
            world.handler(handler, move |_| {
                let takes = *[0.0, 0.0, 0.05, 0.6].choose(&mut random).unwrap();
                match random.random_bool(0.75) {
                    true if handler == "list" => Work::succeeds_in(takes + 0.3).saying(&list),
                    true => Work::succeeds_in(takes),
                    false => Work::fails_in(takes),
                }
            });
        }
        let timers = world.job("expire", json!({"timer_concurrency": CONCURRENCY, "overlap": "skip", "retries": RETRIES, "retry_delay": 0.2}));
        let steps = json!({"task": {"handler": "item"}, "then": {"handler": "then"}, "concurrency": CONCURRENCY, "tolerate": 1});
        let fan_out = world.job(
            "list",
            json!({"fan_out": steps, "overlap": "skip", "retries": RETRIES, "retry_delay": 0.2}),
        );
        let child = world.job("child", json!({"after": ["list"]}));
        Self {
            world,
            random: SmallRng::seed_from_u64(seed),
            timers,
            fan_out,
            child,
            hold: None,
            reads: Vec::new(),
            unanswered: Vec::new(),
            acknowledged: BTreeMap::new(),
            latest: BTreeMap::new(),
            cancelled: BTreeSet::new(),
            superseded: BTreeSet::new(),
            named_runs: BTreeMap::new(),
        }
    }

    fn make_random_move(&mut self) {
        let writes = self.world.backend.write_count();
        let calls = self.world.outbound.len();
        let pages = self.world.pages.len();
        match self.random.random_range(0..100) {
            0..22 => self.world.let_time_pass(&mut self.random),
            22..38 => self.commit(),
            38..46 if calls > 0 => self.world.deliver(self.random.random_range(0..calls)),
            38..54 if pages > 0 => self
                .world
                .hand_over_page(self.random.random_range(0..pages)),
            38..64 => _ = self.world.let_executors_report(),
            64..76 => self.read_request(),
            76..88 => self.apply_request(),
            88..92 => self.emit_some(),
            92..96 => {
                self.commit();
                self.change_fan_out();
            }
            96 => self.toggle_hold(),
            97 => self.disturb_executor(),
            _ => self.restart_server(),
        }
        // Other moves commit too, as when a late result arrives.
        if self.world.backend.write_count() > writes {
            self.take_answers();
        }
        self.world.step();
    }

    fn read_request(&mut self) {
        let key = format!("order-{}", self.random.random_range(0..KEYS));
        let delay = *[-500, 0, 50, 150, 800, 3000, 200_000]
            .choose(&mut self.random)
            .unwrap();
        let at = self.world.now() + TimeDelta::milliseconds(delay);
        let request = match self.random.random_range(0..10) {
            0..3 => TimerRequest::Cancel { key },
            3 => TimerRequest::Move { key, at },
            _ => {
                let params = Some(format!("{key} {}", self.random.random::<u64>()));
                let timer = TimerSpec {
                    key,
                    at,
                    params,
                    if_exists: IfExists::Replace,
                    expires: None,
                };
                TimerRequest::Set {
                    timers: vec![timer],
                    may_give_commands: false,
                }
            }
        };
        let read = self.world.read_timers(self.timers, request);
        self.reads.push(read);
    }

    fn apply_request(&mut self) {
        if !self.reads.is_empty() {
            let read = self
                .reads
                .remove(self.random.random_range(0..self.reads.len()));
            let request = read.request.clone();
            self.unanswered
                .push((request, self.world.apply_timer_read(read)));
        }
    }

    /// Commits, and takes the answers that have waited for that.
    fn commit(&mut self) {
        self.world.commit();
        self.take_answers();
    }

    fn take_answers(&mut self) {
        for (request, answer) in std::mem::take(&mut self.unanswered) {
            let key = request.keys()[0].to_owned();
            let latest = self.latest.get(&key).cloned();
            match answer.map(|mut timers| timers.remove(0)) {
                Ok(timer) => {
                    let params = timer.params.clone().unwrap();
                    match request {
                        TimerRequest::Set { .. } => self.superseded.extend(latest),
                        _ => assert_eq!(
                            Some(&params),
                            latest.as_ref(),
                            "another timer than the latest: {timer:?}"
                        ),
                    }
                    if matches!(request, TimerRequest::Cancel { .. }) {
                        self.cancelled.insert(params.clone());
                    }
                    self.latest.insert(key, params.clone());
                    self.acknowledged.insert(params, timer);
                }
                Err(OperationError::Conflict(Conflict::TimerFired { run })) => {
                    _ = self.named_runs.insert(latest.unwrap(), run)
                }
                Err(OperationError::Conflict(Conflict::TimerEnded)) => {
                    assert!(self.cancelled.contains(&latest.unwrap()))
                }
                Err(error) => assert_eq!(latest, None, "{key}: {error:?}"),
            }
        }
    }

    /// The latest first task emits a few of the items that it will also give as its result.
    fn emit_some(&mut self) {
        let is_first_task = |start: &&Start| start.order.lists_items && start.executor.is_link();
        if let Some(attempt) = self
            .world
            .starts
            .iter()
            .rfind(is_first_task)
            .map(|start| start.order.log.attempt)
        {
            let keys = (0..4).map(|_| item_key(self.random.random_range(0..ITEMS)));
            _ = self.world.add_items(
                attempt,
                keys.map(|key| Item {
                    params: key.clone(),
                    key,
                })
                .collect(),
            );
        }
    }

    fn fan_out_runs(&self) -> Vec<RunRecord> {
        self.world
            .store()
            .runs()
            .filter(|run| run.job == self.fan_out)
            .collect()
    }

    fn change_fan_out(&mut self) {
        match self.fan_out_runs().pop() {
            Some(run) if run.state().is_open() => {
                if self.random.random_bool(0.1) {
                    self.world.cancel_run(run.id);
                }
            }
            Some(run) if run.has_whole_list() && run.state() != RunState::Succeeded => {
                _ = self.world.rerun_failed_shards(run.id)
            }
            _ => _ = self.world.trigger_without_settling(self.fan_out),
        }
    }

    fn toggle_hold(&mut self) {
        self.commit();
        match self.hold.take() {
            Some(hold) => self.world.release(hold, None),
            None => {
                self.hold = Some(self.world.hold(
                    HoldScope::Job(self.timers),
                    self.world.now(),
                    Some(self.world.now() + TimeDelta::seconds(3)),
                ))
            }
        }
    }

    fn disturb_executor(&mut self) {
        let index = self.random.random_range(0..2);
        let executor = &mut self.world.executors[index];
        if executor.drops_connections.take().is_some() {
            return;
        }
        match self.random.random_range(0..3) {
            0 => executor.drops_connections = Some(ConnectionDrop::AfterArrival),
            1 if executor.uses_link() => {
                self.world.cut_link(index);
                self.world.executors[index].next_heartbeat =
                    Some(self.world.now() + TimeDelta::seconds(1));
            }
            _ => executor.drops_connections = Some(ConnectionDrop::BeforeArrival),
        }
    }

    /// A crash loses the requests that are not committed, and their callers get no answer.
    fn restart_server(&mut self) {
        self.reads.clear();
        if self.random.random() {
            self.commit();
            self.world.shut_server_down();
        } else {
            self.unanswered.clear();
            self.world.kill_server();
        }
        self.world
            .advance(*[0.0, 0.05, 2.0].choose(&mut self.random).unwrap());
        self.world.start_server();
    }

    fn wind_down(&mut self) {
        self.commit();
        for executor in &mut self.world.executors {
            executor.drops_connections = None;
        }
        self.world.let_time_pass(&mut self.random);
        self.world.advance(1800.0);
        self.world.commit();
    }

    /// Every acknowledged timer has fired once, unless it was cancelled or replaced.
    fn check_timers(&mut self) {
        let mut runs = BTreeMap::new();
        for run in self
            .world
            .store()
            .runs()
            .filter(|run| run.job == self.timers)
        {
            assert!(
                !run.state().is_open() && run.state() != RunState::Skipped,
                "{run:#?}"
            );
            let timer = self
                .acknowledged
                .get(&run.facts.params)
                .unwrap_or_else(|| panic!("nobody was told of {:?}", run.facts));
            assert_eq!(
                (run.work_key(), run.scheduled_at),
                (Some(&*timer.key), timer.at)
            );
            assert_eq!(
                runs.insert(run.facts.params, run.id),
                None,
                "{timer:?} fired twice"
            );
        }
        assert!(
            runs.len() > 10 && !self.cancelled.is_empty(),
            "too little happened to prove anything: {} runs",
            runs.len()
        );
        for params in self.acknowledged.keys() {
            if self.cancelled.contains(params) {
                assert_eq!(
                    runs.get(params),
                    None,
                    "{params} fired after it was cancelled"
                );
            } else {
                assert!(
                    runs.contains_key(params) || self.superseded.contains(params),
                    "{params} never fired"
                );
            }
        }
        for (params, run) in &self.named_runs {
            assert_eq!(runs.get(params), Some(run));
        }
        for (key, params) in &self.latest {
            let timer = self.world.timer(self.timers, key);
            let state = if self.cancelled.contains(params) {
                TimerState::Cancelled
            } else {
                TimerState::Fired
            };
            assert_eq!((timer.state, timer.run), (state, runs.get(params).copied()));
        }
        assert_eq!(self.world.store().work.tallies(), []);
    }

    /// Every item has one outcome, and `then` and the child have each run once, after all of them.
    fn check_fan_outs(&mut self) {
        let runs = self.fan_out_runs();
        let mut succeeded_in = BTreeMap::<RunId, BTreeSet<String>>::new();
        for run in &runs {
            assert!(!run.state().is_open(), "a run never ends: {run:#?}");
            let facts = run.facts.fan_out.as_deref().unwrap();
            let items = self.world.items(run.id);
            let count = |state| items.iter().filter(|item| item.state == state).count() as u32;
            assert_eq!(
                (count(ItemState::Succeeded), count(ItemState::Failed)),
                (facts.succeeded, facts.failed)
            );
            assert!(
                run.facts.halted || count(ItemState::Cancelled) == 0,
                "{items:#?}"
            );

            let mut done = facts
                .earlier_runs
                .last()
                .map_or_else(BTreeSet::new, |earlier| succeeded_in[earlier].clone());
            assert!(
                !run.has_whole_list() || done.len() + items.len() == ITEMS,
                "{run:#?}"
            );
            let mut last_end = Time::MIN_UTC;
            for item in &items {
                let starts = Vec::from_iter(self.world.starts.iter().filter(|start| {
                    item.attempts
                        .iter()
                        .any(|attempt| attempt.id == start.order.log.attempt)
                }));
                assert!(starts.iter().all(|start| start.order.params == item.key));
                assert!(
                    item.attempts.len() as u32 <= RETRIES + 1 && !done.contains(&item.key),
                    "{item:#?}"
                );
                last_end = starts
                    .iter()
                    .map(|start| start.until)
                    .fold(last_end, Time::max);
                if item.state == ItemState::Succeeded {
                    assert!(
                        starts
                            .iter()
                            .any(|start| start.work.state == RunState::Succeeded)
                    );
                    done.insert(item.key.clone());
                }
            }
            let is_then = |start: &&Start| {
                start.order.run_key == format!("{}-then", run.id) && start.order.number == 1
            };
            match self.world.starts.iter().filter(is_then).collect::<Vec<_>>()[..] {
                [] => assert!(run.state() != RunState::Succeeded, "{run:#?}"),
                [then] => {
                    let counts = json!({"total": ITEMS, "succeeded": done.len(), "failed": ITEMS - done.len(), "params": ""});
                    assert!(then.at >= last_end && done.len() + 1 >= ITEMS, "{then:?}");
                    assert_eq!(then.order.params, counts.to_string());
                }
                _ => panic!("`then` has run twice: {run:#?}"),
            }
            succeeded_in.insert(run.id, done);
        }
        assert!(
            succeeded_in.values().any(|done| !done.is_empty()),
            "too little happened to prove anything"
        );
        let successes = runs
            .iter()
            .filter(|run| run.state() == RunState::Succeeded && !run.facts.halted);
        let children = self
            .world
            .store()
            .runs()
            .filter(|run| run.job == self.child);
        let parents = children.flat_map(|run| run.facts.lineage.unwrap().parents);
        assert_eq!(
            Vec::from_iter(parents),
            Vec::from_iter(successes.map(|run| run.id))
        );
        let open_items = runs
            .iter()
            .flat_map(|run| self.world.store().work.of_owner(WorkOwner::Items(run.id)));
        assert_eq!(
            open_items
                .filter(|item| item.item_state() == Some(ItemState::Running))
                .count(),
            0
        );
    }

    /// Nothing has started twice or early, and no bound has been passed.
    fn check_starts(&self) {
        let starts = &self.world.starts;
        let mut started = BTreeSet::new();
        for (index, start) in starts.iter().enumerate() {
            let order = &start.order;
            assert!(
                started.insert((&order.run_key, order.number)),
                "started twice: {start:?}"
            );
            assert!(start.at >= order.scheduled_at, "started early: {start:?}");
            let beside = Vec::from_iter(
                starts[..index]
                    .iter()
                    .filter(|earlier| earlier.until > start.at && earlier.order.job == order.job),
            );
            let same_task = beside
                .iter()
                .filter(|earlier| handler_name(&earlier.order) == handler_name(order));
            assert!(
                same_task.count() < CONCURRENCY,
                "past its concurrency: {start:?}"
            );
            for earlier in beside {
                assert!(
                    order.work_key.is_none() || earlier.order.work_key != order.work_key,
                    "one key twice at once: {start:?}"
                );
                assert!(
                    start.executor.is_link() || earlier.executor != start.executor,
                    "two at once on one executor: {start:?}"
                );
            }
        }
    }
}

fn item_key(index: usize) -> String {
    format!("district-{index}")
}
