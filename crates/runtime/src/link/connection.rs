//! One link that ends at this server: what goes out on it, for whichever server, and the replies that are awaited.

use std::collections::HashSet;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use onbeat_engine::{Answer, Delivery, Finding, LinkEnd, Presence};
use onbeat_model::AttemptId;
use onbeat_protocol::link::{FromExecutor, FromServer, Order, Standing};
use onbeat_records::{Dialect, LogKey, Trace};
use rustc_hash::FxHashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::announcement::LinkId;
use super::relayed_call::{RelayedCall, RelayedOrder};

const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an order waits for room. Orders wait in turn, so no server can keep a busy executor to itself.
const CAPACITY_TIMEOUT: Duration = Duration::from_millis(250);
/// How long a link that is being closed waits for the answers that it is owed.
const LAST_REPLIES_TIMEOUT: Duration = Duration::from_millis(400);
/// A link that has barred this many orders is closed, which bars them all.
const MAX_BARRED: usize = 100_000;

type Replied = oneshot::Receiver<FromExecutor>;

pub(crate) struct Connection {
    pub id: LinkId,
    /// The channel needs no bound, since all that is sent answers a message or concerns an attempt that an engine holds in memory.
    outgoing: mpsc::UnboundedSender<FromServer>,
    room: Arc<Semaphore>,
    /// Whether the executor keeps orders in a queue.
    queues: bool,
    state: Mutex<State>,
    /// The number of the next health check.
    beats: AtomicI64,
    closed: CancellationToken,
}

#[derive(Default)]
struct State {
    awaited: FxHashMap<Question, oneshot::Sender<FromExecutor>>,
    /// The orders that have gone out on this link, for as long as the executor has them.
    in_progress: FxHashMap<i64, SentOrder>,
    /// Orders that someone has inquired about. An order that comes later, from a server that was frozen, must not go out.
    barred: HashSet<LogKey>,
    refuses_runs: bool,
    has_hung_up: bool,
}

struct SentOrder {
    log: LogKey,
    /// An order that waits in the queue takes its room when it starts, if there is any left that the server knows of.
    room: Option<OwnedSemaphorePermit>,
    has_started: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    Run(i64),
    Inquire(i64),
}

/// What the server has to say on a link.
pub struct LinkOutput {
    messages: mpsc::UnboundedReceiver<FromServer>,
    closed: CancellationToken,
}

impl Connection {
    pub fn new(id: LinkId, capacity: u32, queues: bool) -> (Arc<Self>, LinkOutput) {
        let (outgoing, messages) = mpsc::unbounded_channel();
        let closed = CancellationToken::new();
        let room = Arc::new(Semaphore::new(
            Semaphore::MAX_PERMITS.min(capacity as usize),
        ));
        let connection = Self {
            id,
            outgoing,
            room,
            queues,
            state: Mutex::default(),
            beats: AtomicI64::new(1),
            closed: closed.clone(),
        };
        (Arc::new(connection), LinkOutput { messages, closed })
    }

    pub async fn perform(&self, relayed: RelayedCall) -> Vec<Answer> {
        match relayed {
            _ if self.closed.is_cancelled() => return relayed.answers_if_unsent(),
            RelayedCall::Run(orders) => {
                let answer = |delivery| Answer::Delivery(delivery, Dialect::default());
                return self.run(orders).await.into_iter().map(answer).collect();
            }
            RelayedCall::Inquire(attempt, log) => {
                return vec![Answer::Finding(self.inquire(attempt.0, log).await)];
            }
            RelayedCall::Cancel(attempt) => self.send(FromServer::Cancel { attempt: attempt.0 }),
            RelayedCall::Dismiss => self.close(),
            RelayedCall::Beat => {
                // No attempt has so low an id, and an executor that only pings does not say so.
                let unknown = self.beats.fetch_add(1, Ordering::Relaxed);
                if self.inquire(unknown, None).await.is_none() {
                    return vec![Answer::Presence(Presence::Silent)];
                }
            }
        }
        vec![Answer::Presence(Presence::Yes)]
    }

    async fn run(&self, orders: Vec<RelayedOrder>) -> Vec<Delivery> {
        let mut sent_orders = Vec::with_capacity(orders.len());
        let room_by = Instant::now() + CAPACITY_TIMEOUT;
        for RelayedOrder {
            order,
            log,
            will_wait,
        } in orders
        {
            let room = if will_wait {
                None
            } else {
                self.room_by(room_by).await
            };
            let is_full = room.is_none() && !will_wait;
            let sent = SentOrder {
                log,
                room,
                has_started: false,
            };
            sent_orders.push((order.attempt, self.send_order(order, sent, is_full)));
        }
        let mut deliveries = Vec::with_capacity(sent_orders.len());
        let deadline = Instant::now() + REPLY_TIMEOUT;
        for (attempt, sent) in sent_orders {
            deliveries.push(match sent {
                Ok(replied) => self.delivery(
                    attempt,
                    self.await_reply(Question::Run(attempt), replied, deadline)
                        .await,
                ),
                Err(delivery) => delivery,
            });
        }
        deliveries
    }

    async fn room_by(&self, deadline: Instant) -> Option<OwnedSemaphorePermit> {
        match self.room.clone().try_acquire_owned() {
            Ok(room) => Some(room),
            Err(_) => timeout_at(deadline, self.room.clone().acquire_owned())
                .await
                .ok()?
                .ok(),
        }
    }

    /// Sends an order, or says why it has not.
    fn send_order(
        &self,
        order: Box<Order>,
        sent: SentOrder,
        is_full: bool,
    ) -> Result<Replied, Delivery> {
        let mut state = self.state();
        if state.refuses_runs || self.closed.is_cancelled() || state.barred.contains(&sent.log) {
            return Err(Delivery::NotTaken);
        }
        if is_full {
            return Err(Delivery::Full);
        }
        state.in_progress.insert(order.attempt, sent);
        Ok(self.ask(
            &mut state,
            Question::Run(order.attempt),
            FromServer::Run(order),
        ))
    }

    fn delivery(&self, attempt: i64, reply: Option<FromExecutor>) -> Delivery {
        let delivery = match reply {
            Some(FromExecutor::Accepted { .. }) => return Delivery::Accepted,
            Some(FromExecutor::Queued { .. }) => return Delivery::Queued,
            Some(FromExecutor::Declined { .. }) if self.state().refuses_runs => Delivery::NotTaken,
            // The executor is full with attempts that it took on an earlier link.
            Some(FromExecutor::Declined { .. }) => Delivery::Full,
            Some(FromExecutor::Refused {
                reason, diagnosis, ..
            }) => Delivery::Refused(reason, diagnosis),
            _ => Delivery::Unknown,
        };
        self.state().in_progress.remove(&attempt);
        delivery
    }

    async fn inquire(&self, attempt: i64, log: Option<LogKey>) -> Option<Finding> {
        let replied = {
            let mut state = self.state();
            let has_gone_out = state
                .in_progress
                .get(&attempt)
                .is_some_and(|sent| Some(sent.log) == log);
            state.barred.extend(log.filter(|_| !has_gone_out));
            if state.barred.len() > MAX_BARRED {
                self.close();
            }
            let question = match log {
                Some(_) if self.queues => FromServer::Withdraw { attempt },
                _ => FromServer::Inquire { attempt },
            };
            self.ask(&mut state, Question::Inquire(attempt), question)
        };
        let reply = self
            .await_reply(
                Question::Inquire(attempt),
                replied,
                Instant::now() + REPLY_TIMEOUT,
            )
            .await?;
        let FromExecutor::Status {
            standing,
            waited_ms,
            ..
        } = reply
        else {
            return None;
        };
        if standing == Standing::Unknown
            && let Entry::Occupied(sent) = self.state().in_progress.entry(attempt)
            && Some(sent.get().log) == log
        {
            sent.remove();
        }
        // The address names the very process that the order was sent to, so that process's memory is proof.
        let trace = match (log, standing) {
            (None, _) => Trace::Unknown,
            (Some(_), Standing::Unknown) => Trace::NeverArrived,
            (Some(_), Standing::Running | Standing::Ended) => Trace::Arrived,
        };
        Some(Finding {
            idle: standing != Standing::Running,
            trace,
            waited_ms,
        })
    }

    fn ask(&self, state: &mut State, question: Question, message: FromServer) -> Replied {
        let (reply, replied) = oneshot::channel();
        state.awaited.insert(question, reply);
        self.send(message);
        replied
    }

    /// Gives `None` if no reply comes. The question may then have arrived or not.
    async fn await_reply(
        &self,
        question: Question,
        replied: Replied,
        deadline: Instant,
    ) -> Option<FromExecutor> {
        tokio::select! {
            biased;
            reply = replied => return reply.ok(),
            () = sleep_until(deadline) => {}
            () = self.closed.cancelled() => {}
        }
        self.state().awaited.remove(&question);
        None
    }

    pub fn take_reply(&self, question: Question, reply: FromExecutor) {
        if let Some(asker) = self.state().awaited.remove(&question) {
            _ = asker.send(reply);
        }
    }

    /// Notes that a queued order has started. Returns false if that is known already, or the order came on another link.
    pub fn started(&self, attempt: i64) -> bool {
        let mut state = self.state();
        let Some(sent) = state
            .in_progress
            .get_mut(&attempt)
            .filter(|sent| !sent.has_started)
        else {
            return false;
        };
        sent.has_started = true;
        if sent.room.is_none() {
            sent.room = self.room.clone().try_acquire_owned().ok();
        }
        true
    }

    /// An executor that queues has room again as soon as a handler has ended.
    pub fn result_received(&self, attempt: i64) {
        if self.queues {
            self.state().in_progress.remove(&attempt);
        }
    }

    /// The receipt leaves ahead of the order that takes the attempt's room.
    pub fn result_stored(&self, attempt: AttemptId) {
        self.send(FromServer::ResultStored { attempt: attempt.0 });
        if !self.queues {
            self.state().in_progress.remove(&attempt.0);
        }
    }

    pub fn send(&self, message: FromServer) {
        _ = self.outgoing.send(message);
    }

    /// No order is sent after this has returned.
    pub fn refuse_runs(&self) {
        self.state().refuses_runs = true;
        self.room.close();
    }

    /// Closes the link without leaving an order in doubt.
    pub async fn retire(&self) {
        self.refuse_runs();
        let answered = async {
            while !self.state().awaited.is_empty() {
                sleep(Duration::from_millis(2)).await;
            }
        };
        _ = timeout(LAST_REPLIES_TIMEOUT, answered).await;
        self.close();
    }

    /// Notes that the executor has closed the connection. That shows nothing if the server had closed it first.
    pub fn hung_up(&self) {
        self.state().has_hung_up = !self.closed.is_cancelled();
    }

    pub fn end(&self) -> LinkEnd {
        if self.state().has_hung_up {
            LinkEnd::HungUp
        } else {
            LinkEnd::Dropped
        }
    }

    pub fn close(&self) {
        self.closed.cancel();
        self.room.close();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LinkOutput {
    /// Gives `None` once the server has closed the link.
    pub async fn next(&mut self) -> Option<FromServer> {
        self.closed
            .run_until_cancelled(self.messages.recv())
            .await
            .flatten()
    }

    /// A further message that is ready now, to travel with the one before.
    pub fn next_ready(&mut self) -> Option<FromServer> {
        self.messages.try_recv().ok()
    }
}

#[cfg(test)]
mod tests;
