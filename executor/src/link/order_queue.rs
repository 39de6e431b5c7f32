//! The orders that wait for their time or for room.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use onbeat_protocol::link::{Start, Task};
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::attempt::Attempt;
use crate::handler::Handler;

/// The queue takes no further order once its orders have about this many bytes together.
const MAX_BYTES: usize = 64 << 20;
/// An order takes about this many bytes beside its texts.
const ORDER_BYTES: usize = 400;
/// No server sends an order this far ahead. The bound keeps the arithmetic on instants from overflowing.
const MAX_TIME_LEFT: Duration = Duration::from_secs(24 * 3600);

/// An order that has waited this long after its time is forgotten, since its server may be about to give it up as lost.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// An attempt that has not started, with the handler for it.
pub(super) struct Work {
    pub attempt: Attempt,
    pub handler: Handler,
}

#[derive(Default)]
pub(super) struct OrderQueue {
    /// Each order with the time that its server gave it.
    orders: FxHashMap<i64, (i64, Box<Work>)>,
    by_server_time: BTreeMap<i64, Burst>,
    bytes: usize,
}

/// The orders that are to start at the same time.
struct Burst {
    /// An order can only have been delayed on its way, so the earliest instant that any of them gives is not too early.
    starts_at: Instant,
    /// The orders of high, normal and low priority. An order that has been withdrawn stays in its list.
    by_priority: [VecDeque<i64>; 3],
}

impl Burst {
    fn is_empty(&self) -> bool {
        self.by_priority.iter().all(VecDeque::is_empty)
    }

    fn push(&mut self, attempt: i64, priority: i8) {
        let [high, normal, low] = &mut self.by_priority;
        let attempts = match priority {
            1.. => high,
            0 => normal,
            ..0 => low,
        };
        attempts.push_back(attempt);
    }

    fn first(&self) -> Option<i64> {
        self.by_priority.iter().find_map(VecDeque::front).copied()
    }

    fn remove_first(&mut self) {
        self.by_priority.iter_mut().find_map(VecDeque::pop_front);
    }
}

impl OrderQueue {
    pub fn contains(&self, attempt: i64) -> bool {
        self.orders.contains_key(&attempt)
    }

    pub fn is_empty(&self) -> bool {
        self.orders.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    pub fn attempts(&self) -> Vec<i64> {
        self.orders.keys().copied().collect()
    }

    /// Adds an order, and returns whether it has set or brought forward the start of a burst.
    pub fn push(&mut self, work: Work, start: Start, received_at: Instant) -> bool {
        let starts_at = received_at + Duration::from_micros(start.in_us).min(MAX_TIME_LEFT);
        let burst = self.by_server_time.entry(start.at).or_insert(Burst {
            starts_at,
            by_priority: Default::default(),
        });
        let is_earlier = burst.is_empty() || starts_at < burst.starts_at;
        burst.starts_at = burst.starts_at.min(starts_at);
        burst.push(work.attempt.id, start.priority);
        self.bytes += size(&work);
        self.orders
            .insert(work.attempt.id, (start.at, Box::new(work)));
        is_earlier
    }

    pub fn remove(&mut self, attempt: i64) -> Option<Box<Work>> {
        let (_, work) = self.orders.remove(&attempt)?;
        self.bytes -= size(&work);
        if self.orders.is_empty() {
            self.by_server_time.clear();
        }
        Some(work)
    }

    /// Takes the first order whose time has come, and says how long ago that was. Timers and items come last, and stay
    /// unless `takes_keyed`.
    pub fn pop_due(&mut self, now: Instant, takes_keyed: bool) -> Option<(Box<Work>, Duration)> {
        loop {
            let (&server_time, burst) = self
                .by_server_time
                .iter_mut()
                .find(|(_, burst)| burst.starts_at <= now)?;
            let waited = now - burst.starts_at;
            let Some(attempt) = burst.first() else {
                self.by_server_time.remove(&server_time);
                continue;
            };
            // An order that was withdrawn may have been sent again, for another time.
            let current = self
                .orders
                .get(&attempt)
                .filter(|(at, _)| *at == server_time);
            if !takes_keyed && current.is_some_and(|(_, work)| work.attempt.work_key.is_some()) {
                return None;
            }
            burst.remove_first();
            if current.is_some()
                && let Some(work) = self.remove(attempt)
                && waited < MAX_WAIT
            {
                return Some((work, waited));
            }
        }
    }

    /// Whether an order's time has come. For a moment this may still be said of one that has left the queue.
    pub fn has_due(&self, now: Instant) -> bool {
        self.by_server_time
            .values()
            .any(|burst| burst.starts_at <= now && !burst.is_empty())
    }

    /// The first time after `now` at which orders are to start.
    pub fn next_start_after(&self, now: Instant) -> Option<Instant> {
        let starts = self.by_server_time.values().map(|burst| burst.starts_at);
        starts.filter(|at| *at > now).min()
    }
}

fn size(work: &Work) -> usize {
    let task = match &work.attempt.task {
        Task::Handler(_) => 0,
        Task::Script(script) => script.source.len(),
        Task::Http(call) => call.url.len() + call.body.len(),
    };
    let secrets: usize = work
        .attempt
        .secrets
        .iter()
        .map(|(_, value)| value.len())
        .sum();
    ORDER_BYTES + task + work.attempt.params.len() + secrets
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::Secrets;

    const MS: Duration = Duration::from_millis(1);

    fn push(queue: &mut OrderQueue, id: i64, at: i64, time_left: Duration, received_at: Instant) {
        let start = Start {
            at,
            in_us: time_left.as_micros() as u64,
            priority: 0,
        };
        queue.push(work(id), start, received_at);
    }

    fn work(id: i64) -> Work {
        let attempt = Attempt {
            id,
            job_id: 1,
            triggered_at: 0,
            key: String::new(),
            number: 1,
            task: Task::Handler("work".into()),
            params: String::new(),
            shard: (0, 1),
            timeout: None,
            work_key: None,
            lists_items: false,
            traceparent: None,
            secrets: Secrets::default(),
        };
        let handler = Handler::blocking(|_| Ok(()));
        Work { attempt, handler }
    }

    fn pop_all(queue: &mut OrderQueue, now: Instant) -> Vec<i64> {
        std::iter::from_fn(|| Some(queue.pop_due(now, true)?.0.attempt.id)).collect()
    }

    #[test]
    fn an_order_that_was_delayed_on_its_way_starts_with_the_others_of_its_time() {
        let mut queue = OrderQueue::default();
        let now = Instant::now();
        push(&mut queue, 1, 1000, 50 * MS, now);
        push(&mut queue, 2, 1000, 40 * MS, now + 30 * MS);
        push(&mut queue, 3, 1001, 40 * MS, now + 30 * MS);
        assert!(pop_all(&mut queue, now + 49 * MS).is_empty());
        assert_eq!(pop_all(&mut queue, now + 50 * MS), [1, 2]);
        assert_eq!(queue.next_start_after(now + 50 * MS), Some(now + 70 * MS));
    }

    #[test]
    fn priority_orders_only_the_orders_of_one_time() {
        let mut queue = OrderQueue::default();
        let now = Instant::now();
        for (id, at, priority) in [(1, 1, -1), (2, 1, 0), (3, 2, 1), (4, 1, 1), (5, 1, 0)] {
            let start = Start {
                at,
                in_us: 0,
                priority,
            };
            queue.push(work(id), start, now);
        }
        assert_eq!(pop_all(&mut queue, now), [4, 2, 5, 1, 3]);
    }

    #[test]
    fn an_order_that_has_waited_too_long_never_starts() {
        let mut queue = OrderQueue::default();
        let now = Instant::now();
        push(&mut queue, 1, 1000, Duration::ZERO, now);
        push(&mut queue, 2, 1001, MS, now);
        assert_eq!(pop_all(&mut queue, now + MAX_WAIT), [2]);
        assert!(queue.is_empty() && queue.bytes == 0);
    }
}
