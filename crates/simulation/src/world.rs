//! One server and its executors, in which nothing moves unless a test moves it.
//!
//! The world stands in for the runtime's driver. It makes one move at a time, so that a crash can fall between any two.

use onbeat_engine::WorkRead;
use onbeat_model::Labels;
use onbeat_model::{Conflict, RunState};
use onbeat_protocol::link::Item;
use onbeat_records::{WorkOwner, WorkRecord};
use onbeat_records::{WorkPage, WorkQuery};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use chrono::TimeDelta;
use onbeat_engine::{Answer, Call, Engine, LinkEnd, Order};
use onbeat_model::{Address, AttemptId, Capabilities, GroupDraft, GroupId, JobId, Time};
use onbeat_records::{Admission, Batch, Clock, Dialect, Report, Target};

use crate::executor::{Executor, Start, Work, handler_name};
use crate::shorthand::at;

/// The group that every world begins with, and that all its executors join.
pub const BILLING: GroupId = GroupId(1);
/// The token that the executors bring, which is good for all groups.
pub const SHARED_TOKEN: &str = "a-token-for-tests";

/// History segments are this short, so that a few runs fill several.
const RUNS_PER_SEGMENT: u32 = 7;
/// Pages are this short, so that a few timers or items fill several.
const WORK_PAGE: usize = 3;

/// How long after a server's start the executors open their links again.
const RECONNECT_DELAY: TimeDelta = TimeDelta::seconds(1);
/// An engine that is still busy after this many rounds at one instant is taken to be in a loop.
const MAX_ROUNDS: usize = 100_000;

/// What keeps a world's definitions and batches, and outlasts its server.
pub trait Backend: Sized {
    fn empty() -> Self;

    /// Makes the engine of a server that starts. The engine holds no partition yet.
    fn connect(&mut self, clock: Clock) -> Engine;

    /// Claims all partitions, and gives the engine what is stored of them.
    fn claim_partitions(&mut self, engine: &mut Engine);

    /// Panics if the store refuses the batch.
    fn commit(&mut self, batch: Batch);

    /// Drops what belonged to a server that has been killed.
    fn disconnect(&mut self);

    fn add_group(world: &mut World<Self>, draft: GroupDraft);

    /// Reads timers or items for the engine.
    fn read_work(&mut self, query: &WorkQuery) -> WorkPage;

    /// Finds those of the keys that have a record.
    fn find_work(&mut self, owner: WorkOwner, keys: &[&str]) -> Vec<WorkRecord>;

    /// Takes results whose runs the engine has closed.
    fn report_late(world: &mut World<Self>, results: Vec<Report>);
}

type Handler = Box<dyn FnMut(&Order) -> Work>;

pub struct World<B> {
    pub backend: B,
    time: Arc<Mutex<Time>>,
    /// The time from which [`Self::start_times`] counts.
    pub began: Time,
    /// There is no engine while the server is down.
    engine: Option<Engine>,
    /// Results that the engine has been given. The next commit acknowledges them.
    unacknowledged: Vec<AttemptId>,
    /// While this is set, the passing of time commits no batch.
    pub database_stalls: bool,
    pub executors: Vec<Executor>,
    handlers: HashMap<String, Handler>,
    /// Every start of a handler, as the executors saw it.
    pub starts: Vec<Start>,
    /// Calls that have left the server and have not reached their executor.
    pub outbound: Vec<Call>,
    /// Answers that are on their way back to the server.
    pub inbound: Vec<(Call, Answer)>,
    /// Pages of timers or items that have been read, and have not reached the engine.
    pub pages: Vec<(WorkRead, WorkPage)>,
}

/// Setting a world up.
impl<B: Backend> World<B> {
    /// A server with the group `billing`, and this many listening executors in the group.
    pub fn with_executors(count: usize) -> Self {
        Self::beginning_at("2027-01-04T00:00:00Z", count)
    }

    pub fn beginning_at(time: &str, executors: usize) -> Self {
        let mut world = Self {
            backend: B::empty(),
            time: Arc::new(Mutex::new(at(time))),
            began: at(time),
            engine: None,
            unacknowledged: Vec::new(),
            database_stalls: false,
            executors: Vec::new(),
            handlers: HashMap::new(),
            starts: Vec::new(),
            outbound: Vec::new(),
            inbound: Vec::new(),
            pages: Vec::new(),
        };
        world.start_server();
        let billing = GroupDraft {
            name: "billing".into(),
            ..GroupDraft::default()
        };
        B::add_group(&mut world, billing);
        for _ in 0..executors {
            world.add_executor();
        }
        world
    }

    /// Says what a handler does. Any other handler succeeds at once.
    pub fn handler(&mut self, name: &str, work: impl FnMut(&Order) -> Work + 'static) {
        self.handlers.insert(name.to_owned(), Box::new(work));
    }

    /// Adds a listening executor.
    pub fn add_executor(&mut self) {
        let url = format!("http://10.0.0.{}:9999/", self.executors.len() + 1);
        let address = Address::from_stored(&url);
        self.executors
            .push(Executor::new(address, None, self.now()));
        self.settle();
    }

    /// Adds an executor on the native link that is sent each attempt at its time.
    pub fn add_linked(&mut self, name: &str, handlers: &[&str], capacity: u32) {
        self.link_executor(name, capabilities(handlers, capacity, false));
    }

    /// Adds an executor on the native link that is sent attempts ahead, and keeps them in a queue.
    pub fn add_queueing(&mut self, name: &str, handlers: &[&str], capacity: u32) {
        self.link_executor(name, capabilities(handlers, capacity, true));
    }

    /// Adds an executor that queues, and has labels such as `zone=sh, gpu=yes`.
    pub fn add_labelled(&mut self, name: &str, handlers: &[&str], labels: &str, reserved: bool) {
        let labels = Labels::parse(labels).unwrap();
        self.link_executor(
            name,
            Capabilities {
                labels,
                reserved,
                ..capabilities(handlers, 64, true)
            },
        );
    }

    fn link_executor(&mut self, name: &str, capabilities: Capabilities) {
        let process = format!("process{}", self.executors.len());
        let address = Address::of_link(name, &process).unwrap();

        let executor = Executor::new(address, Some(capabilities), self.now());
        self.executors.push(executor);
        self.settle();
    }
}

/// The passing of time.
impl<B: Backend> World<B> {
    pub fn now(&self) -> Time {
        *self.time.lock().unwrap()
    }

    pub fn clock(&self) -> Clock {
        let time = self.time.clone();
        Clock::new(move || *time.lock().unwrap())
    }

    /// Moves the clock with nothing happening on the way.
    pub fn jump_to(&mut self, time: Time) {
        *self.time.lock().unwrap() = time;
        if let Some(engine) = &mut self.engine {
            engine.set_time(time);
        }
    }

    /// Moves the clock from event to event, and lets everything happen at its time.
    pub fn advance(&mut self, seconds: f64) {
        let until = self.now() + TimeDelta::milliseconds((seconds * 1000.0).round() as i64);
        self.settle();
        while self.now() < until {
            self.jump_to_next_event(until);
            self.settle();
        }
    }

    /// Moves the clock by up to a second. The network delays and reorders calls, but delivers all of them before that.
    pub(crate) fn let_time_pass(&mut self, random: &mut impl rand::RngExt) {
        while !self.outbound.is_empty() {
            self.deliver(0);
        }
        while !self.inbound.is_empty() {
            self.answer(0);
        }
        let longest = TimeDelta::milliseconds(random.random_range(1..900));
        self.jump_to_next_event(self.now() + longest);
    }

    pub(crate) fn jump_to_next_event(&mut self, at_the_latest: Time) {
        let now = self.now();
        let of_executors = self
            .executors
            .iter()
            .filter_map(|executor| executor.next_event(now, &self.starts));
        let of_engine = self
            .engine
            .iter()
            .flat_map(|engine| [engine.next_wake(), engine.batch_deadline()])
            .flatten();
        let next = of_executors
            .chain(of_engine)
            .filter(|time| *time > now)
            .fold(at_the_latest, Time::min);
        self.jump_to(next);
        self.let_executors_work();
    }

    /// Executors keep their own time, whatever the server does.
    fn let_executors_work(&mut self) {
        let now = self.now();
        for executor in &mut self.executors {
            executor.start_queued(now, &mut self.starts, |order| {
                work_for(&mut self.handlers, order)
            });
        }
    }

    /// Lets everything happen that can happen without time passing.
    pub fn settle(&mut self) {
        for _ in 0..MAX_ROUNDS {
            let mut moved = self.let_executors_report() > 0;
            moved |= self.is_engine_due();
            self.step();
            if self.is_commit_due() {
                self.commit();
                moved = true;
            }
            while !self.pages.is_empty() {
                self.hand_over_page(0);
                moved = true;
            }
            while !self.outbound.is_empty() {
                self.deliver(0);
                self.answer(self.inbound.len() - 1);
                moved = true;
            }
            if !moved {
                return;
            }
        }
        panic!("the engine never comes to rest");
    }

    fn is_engine_due(&self) -> bool {
        let wake = self.engine.as_ref().and_then(Engine::next_wake);
        wake.is_some_and(|wake| wake <= self.now())
    }

    fn is_commit_due(&self) -> bool {
        let deadline = self.engine.as_ref().and_then(Engine::batch_deadline);
        let is_batch_due = deadline.is_some_and(|deadline| deadline <= self.now());
        !self.database_stalls && (is_batch_due || !self.unacknowledged.is_empty())
    }
}

/// Single moves.
impl<B: Backend> World<B> {
    /// Panics while the server is down.
    pub fn engine(&mut self) -> &mut Engine {
        self.engine.as_mut().expect("the server is down")
    }

    pub(crate) fn is_server_up(&self) -> bool {
        self.engine.is_some()
    }

    /// Lets the engine do all that is due. The calls that it makes wait in `outbound`.
    pub fn step(&mut self) {
        if !self.is_server_up() {
            return;
        }
        while self.is_engine_due() {
            self.engine().step();
        }
        let calls = self.engine().take_calls();
        self.outbound.extend(calls);
        for read in self.engine().take_reads() {
            let page = self.backend.read_work(&read.query);
            self.pages.push((read, page));
        }
    }

    /// Hands one of the `outbound` calls to its executor.
    pub fn deliver(&mut self, index: usize) {
        let now = self.now();
        let call = self.outbound.remove(index);
        let executor = self.position_of(&call.target.address);
        let work = |order: &Order| work_for(&mut self.handlers, order);
        let answer = self.executors[executor].answer(&call, now, &mut self.starts, work);
        self.inbound.push((call, answer));
    }

    /// Hands one of the `inbound` answers to the engine.
    pub fn answer(&mut self, index: usize) {
        let (call, answer) = self.inbound.remove(index);
        self.engine().answered(call, answer);
    }

    /// Hands one of the `pages` to the engine.
    pub fn hand_over_page(&mut self, index: usize) {
        let (read, page) = self.pages.remove(index);
        self.engine().page_read(read, page);
    }

    /// Gives the engine items of a first task, which are stored with the next batch.
    pub fn add_items(&mut self, attempt: AttemptId, items: Vec<Item>) -> Result<(), Conflict> {
        let (run, _) = self
            .engine()
            .run_listed_by(attempt)
            .ok_or(Conflict::WrongAttempt)?;
        let keys = Vec::from_iter(items.iter().map(|item| item.key.as_str()));
        let stored = self.backend.find_work(WorkOwner::Items(run), &keys);
        self.engine().add_items(attempt, items, |key| {
            stored.iter().any(|item| *item.place.key == *key)
        })
    }

    /// Commits whatever is unsaved, due or not, and acknowledges the results that the engine has been given.
    pub fn commit(&mut self) {
        if self.engine().batch_deadline().is_some() {
            let batch = self.engine().take_batch();
            self.backend.commit(batch);
            self.engine().batch_committed();
        }
        let acknowledged = std::mem::take(&mut self.unacknowledged);
        for executor in &mut self.executors {
            executor
                .results
                .retain(|result| !acknowledged.contains(&result.attempt));
        }
    }

    /// Sends the heartbeats and results that are due, and says how many there were.
    pub fn let_executors_report(&mut self) -> usize {
        let now = self.now();
        self.let_executors_work();
        let mut sent = 0;
        for index in 0..self.executors.len() {
            self.executors[index].finish_work(now, &self.starts);
            if self.executors[index].is_heartbeat_due(now) {
                self.executors[index].schedule_heartbeat(now);
                if self.is_server_up() && !self.executors[index].is_cut_off {
                    self.send_heartbeat(index);
                    sent += 1;
                }
            }
            if self.is_server_up() {
                self.send_start_notices(index);
                sent += self.send_results(index);
            }
        }
        sent
    }

    /// A listening executor registers again. An executor on the link opens a link if it has none.
    fn send_heartbeat(&mut self, index: usize) {
        let executor = &mut self.executors[index];
        let admission = Admission {
            group: BILLING,
            is_shared: true,
        };
        let target = Target {
            address: executor.address.clone(),
            token: SHARED_TOKEN.into(),
            group_name: "billing".into(),
            dialect: Dialect::Run,
            offer: executor.capabilities.clone(),
        };
        if !executor.uses_link() {
            self.engine().register(admission, target).unwrap();
        } else if executor.link.is_none() {
            let link = 1;
            executor.link = Some(link);
            self.engine()
                .link_opened(admission, target, link, false)
                .unwrap();
        }
    }

    /// A notice that finds the link down is lost.
    fn send_start_notices(&mut self, index: usize) {
        let notices = std::mem::take(&mut self.executors[index].start_notices);
        if self.executors[index].is_reachable() {
            for (attempt, update) in notices {
                self.engine().update(BILLING, attempt, update);
            }
        }
    }

    /// Says how many results were sent.
    fn send_results(&mut self, index: usize) -> usize {
        let executor = &self.executors[index];
        if !executor.is_reachable() || !executor.sends_results {
            return 0;
        }
        let mut results = executor.results.clone();
        results.retain(|result| !self.unacknowledged.contains(&result.attempt));
        let count = results.len();
        self.unacknowledged
            .extend(results.iter().map(|result| result.attempt));
        for result in &results {
            if let Some(items) = Item::list_from_json(&result.message)
                .filter(|_| result.state == RunState::Succeeded)
            {
                _ = self.add_items(result.attempt, items);
            }
        }
        let late = self.engine().report(results, |_| true).not_open;
        if !late.is_empty() {
            B::report_late(self, late);
        }
        count
    }
}

fn capabilities(handlers: &[&str], capacity: u32, queues: bool) -> Capabilities {
    Capabilities {
        version: String::new(),
        handlers: handlers.iter().map(ToString::to_string).collect(),
        scripts: [].into(),
        http: false,
        capacity,
        queues,
        items: queues,
        secrets: false,
        labels: Labels::NONE,
        reserved: false,
    }
}

fn work_for(handlers: &mut HashMap<String, Handler>, order: &Order) -> Work {
    match handlers.get_mut(handler_name(order)) {
        Some(handler) => handler(order),
        None => Work::succeeds_in(0.0),
    }
}

/// Starts, stops and faults.
impl<B: Backend> World<B> {
    pub fn start_server(&mut self) {
        let mut engine = self.backend.connect(self.clock());
        engine.limits().segment = RUNS_PER_SEGMENT;
        engine.limits().work_page = WORK_PAGE;
        self.backend.claim_partitions(&mut engine);
        self.engine = Some(engine);
        let reconnect_at = self.now() + RECONNECT_DELAY;
        for executor in &mut self.executors {
            if executor.uses_link() && executor.next_heartbeat.is_some() {
                executor.next_heartbeat = Some(reconnect_at);
            }
        }
    }

    /// Loses all that is not committed, and every call and answer that has not arrived.
    pub fn kill_server(&mut self) {
        self.engine.take().expect("the server is down already");
        self.backend.disconnect();
        self.unacknowledged.clear();
        self.outbound.clear();
        self.inbound.clear();
        self.pages.clear();
        for executor in &mut self.executors {
            executor.link = None;
        }
    }

    pub fn shut_server_down(&mut self) {
        self.engine().begin_shutdown();
        self.settle();
        self.commit();
        self.kill_server();
    }

    pub fn crash_server_for(&mut self, seconds: f64) {
        self.kill_server();
        self.advance(seconds);
        self.start_server();
        self.settle();
    }

    /// The executor keeps working, and opens a new link at its next heartbeat, if one is scheduled.
    pub fn cut_link(&mut self, index: usize) {
        self.end_link(index, LinkEnd::Dropped);
    }

    fn end_link(&mut self, index: usize, end: LinkEnd) {
        let address = self.executors[index].address.clone();
        if let Some(link) = self.executors[index].link.take() {
            self.engine().link_closed(BILLING, &address, link, end);
        }
    }

    /// Ends the executor's process. The logs and results on its disk stay.
    pub fn kill_executor(&mut self, index: usize) {
        let now = self.now();
        self.executors[index].crash(now, &mut self.starts);
        self.end_link(index, LinkEnd::HungUp);
    }
}

/// What the executors saw.
impl<B> World<B> {
    pub fn starts_of(&self, job: JobId) -> Vec<&Start> {
        self.starts
            .iter()
            .filter(|start| start.order.job == job)
            .collect()
    }

    /// When the job's handler started, in seconds since the test began.
    pub fn start_times(&self, job: JobId) -> Vec<f64> {
        self.starts_of(job)
            .iter()
            .map(|start| (start.at - self.began).as_seconds_f64())
            .collect()
    }

    /// Which executor ran each of the job's attempts, as a position in `executors`.
    pub fn placements(&self, job: JobId) -> Vec<usize> {
        self.starts_of(job)
            .iter()
            .map(|start| self.position_of(&start.executor))
            .collect()
    }

    /// The most handlers of the job that ran at one time, over all executors.
    pub fn peak_concurrency(&self, job: JobId) -> usize {
        let starts = self.starts_of(job);
        let running_at = |time: Time| {
            let is_running = |start: &&&Start| (start.at..start.until).contains(&time);
            starts.iter().filter(is_running).count()
        };
        let counts = starts.iter().map(|start| running_at(start.at));
        counts.max().unwrap_or(0)
    }

    fn position_of(&self, address: &Address) -> usize {
        self.executors
            .iter()
            .position(|executor| executor.address == *address)
            .unwrap()
    }
}
