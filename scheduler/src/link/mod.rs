//! The server's end of the native link, without the WebSocket: messages in, messages out.

mod connection;
mod keeper;
pub(crate) mod local;
mod session;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use onbeat_model::{Address, GroupId};
use onbeat_protocol::link::{self, FromExecutor, FromServer, Standing};

pub use connection::LinkOutput;
pub use session::LinkInput;

use crate::engine::{Answer, Ask, Call, Delivery, Finding, Order, Presence};
use crate::record::Trace;
use connection::{Connection, Question};

type Open = HashMap<(GroupId, Address), Arc<Connection>>;

/// The open links.
#[derive(Clone, Default)]
pub(crate) struct Links {
    open: Arc<Mutex<Open>>,
    opened: Arc<AtomicU64>,
}

impl Links {
    /// Takes the place of an earlier link of the same process.
    fn open(&self, group: GroupId, address: Address) -> (Arc<Connection>, LinkOutput) {
        let (connection, output) =
            Connection::new(self.opened.fetch_add(1, Ordering::Relaxed), group, address.clone());
        if let Some(earlier) = self.all().insert((group, address), connection.clone()) {
            earlier.close();
        }
        (connection, output)
    }

    fn forget(&self, connection: &Connection) {
        let (mut all, key) = (self.all(), (connection.group, connection.address.clone()));
        if all.get(&key).is_some_and(|current| current.number == connection.number) {
            all.remove(&key);
        }
    }

    fn all(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn perform(&self, call: &Call) -> Answer {
        let connection =
            self.all().get(&(call.group, call.target.address.clone())).filter(|link| link.is_open()).cloned();
        match (&call.ask, connection) {
            (Ask::Run(order), connection) => {
                let delivery = match connection {
                    Some(connection) => run(&connection, order).await,
                    None => Delivery::NotTaken,
                };
                Answer::Delivery(delivery, call.target.dialect)
            }
            (Ask::Inquire { .. }, None) => Answer::Finding(None),
            (Ask::Inquire { attempt, log, .. }, Some(connection)) => {
                let reply = connection
                    .ask(Question::Inquire(attempt.0), FromServer::Inquire { attempt: attempt.0 })
                    .await;
                let Some(FromExecutor::Status { standing, .. }) = reply else { return Answer::Finding(None) };
                // The address names the very process that it was sent to, so its memory is proof.
                let trace = match (log, standing) {
                    (None, _) => Trace::Unknown,
                    (Some(_), Standing::Unknown) => Trace::NeverArrived,
                    (Some(_), Standing::Running | Standing::Ended) => Trace::Arrived,
                };
                Answer::Finding(Some(Finding { idle: standing != Standing::Running, trace }))
            }
            (_, None) => Answer::Presence(Presence::Silent),
            (ask, Some(connection)) => {
                match ask {
                    Ask::Kill { attempt, .. } => connection.send(FromServer::Cancel { attempt: attempt.0 }),
                    Ask::Dismiss => connection.close(),
                    _ => {}
                }
                Answer::Presence(Presence::Yes)
            }
        }
    }
}

async fn run(connection: &Connection, order: &Order) -> Delivery {
    let attempt = order.log.attempt.0;
    let message = FromServer::Run(Box::new(link::Order {
        attempt,
        run_key: order.run_key.clone(),
        number: order.number,
        job: order.job.0,
        scheduled_at: order.scheduled_at.timestamp_millis(),
        task: order.task.clone(),
        params: order.params.clone(),
        shard: order.shard,
        shard_total: order.shard_total,
        timeout_ms: order.timeout.map(|timeout| timeout.millis().unsigned_abs()),
        allow_commands: order.allow_commands,
    }));
    match connection.ask(Question::Run(attempt), message).await {
        Some(FromExecutor::Accepted { .. }) => Delivery::Accepted,
        Some(FromExecutor::Declined { .. }) => Delivery::NotTaken,
        Some(FromExecutor::Refused { reason, .. }) => Delivery::Refused(reason),
        _ => Delivery::Unknown,
    }
}
