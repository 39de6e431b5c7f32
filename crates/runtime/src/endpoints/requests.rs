//! Answers an executor's requests on its link. Each call is one operation.

use std::sync::Arc;

use onbeat_model::{
    AttemptId, Conflict, IfExists, InputError, OperationError, SpanDraft, Subject, Time, Timer,
    TimerBatch, TimerDraft, TimerMove, TimerState,
};
use onbeat_operations::{Caller, Operations};
use onbeat_protocol::link::{
    self, Call, ErrorCode, FromServer, MAX_REQUEST, MIN_REQUEST_WEIGHT, NewTimer, REQUEST_WINDOW,
    Reply,
};
use tokio::sync::Semaphore;

use crate::link::Connection;

pub(super) struct LinkRequests {
    operations: Operations,
    connection: Arc<Connection>,
    timer_caller: Option<Caller>,
    /// An executor that keeps to its window never exhausts this.
    room: Arc<Semaphore>,
}

impl LinkRequests {
    pub fn new(
        operations: Operations,
        connection: Arc<Connection>,
        timer_caller: Option<Caller>,
    ) -> Arc<Self> {
        Arc::new(Self {
            operations,
            connection,
            timer_caller,
            room: Arc::new(Semaphore::new(2 * REQUEST_WINDOW)),
        })
    }

    /// The request gets a task of its own, so that it holds up no result.
    pub fn take(self: &Arc<Self>, id: u64, call: Option<Call>) {
        let weight = call.as_ref().map_or(0, text_bytes).max(MIN_REQUEST_WEIGHT);
        let Ok(room) = self.room.clone().try_acquire_many_owned(weight as u32) else {
            return self.respond(id, Err(OperationError::TooManyRequests));
        };
        let requests = self.clone();
        tokio::spawn(async move {
            let reply = requests.answer(call).await;
            drop(room);
            requests.respond(id, reply);
        });
    }

    fn respond(&self, id: u64, reply: Result<Reply, OperationError>) {
        let reply = reply.unwrap_or_else(error_reply);
        self.connection.send(FromServer::Response { id, reply });
    }

    async fn answer(&self, call: Option<Call>) -> Result<Reply, OperationError> {
        let group = self.connection.id.group;
        let timers = &self.operations.timers;
        let caller = || self.timer_caller.as_ref().ok_or(OperationError::Forbidden);
        let changed = match call {
            Some(Call::SetTimers { job, timers: new }) => {
                let batch = TimerBatch {
                    items: new.into_iter().map(to_draft).collect(),
                };
                timers
                    .set_many(caller()?, timers.job_named(group, &job).await?, &batch)
                    .await?
            }
            Some(Call::MoveTimer { job, key, at }) => {
                let request = TimerMove {
                    at: Some(time_text(at)),
                    delay: None,
                    zone: None,
                };
                vec![
                    timers
                        .move_to(
                            caller()?,
                            timers.job_named(group, &job).await?,
                            &key,
                            &request,
                        )
                        .await?,
                ]
            }
            Some(Call::CancelTimer { job, key }) => vec![
                timers
                    .cancel(caller()?, timers.job_named(group, &job).await?, &key)
                    .await?,
            ],
            Some(Call::GetTimer { job, key }) => vec![
                timers
                    .get(caller()?, timers.job_named(group, &job).await?, &key)
                    .await?,
            ],
            Some(Call::Emit { attempt, items }) => {
                self.operations
                    .runs
                    .emit(group, AttemptId(attempt), items)
                    .await?;
                return Ok(Reply::Emitted);
            }
            Some(Call::Results { attempt, cursor }) => {
                let page = self
                    .operations
                    .runs
                    .item_results(group, AttemptId(attempt), cursor)
                    .await?;
                return Ok(Reply::Results {
                    items: page.items,
                    next: page.next,
                });
            }
            Some(Call::Unknown) => {
                return Err(InputError::unreadable("This server does not know it.")
                    .at("call")
                    .into());
            }
            None => {
                let detail = format!(
                    "It is missing, or takes more than {} KiB.",
                    MAX_REQUEST >> 10
                );
                return Err(InputError::unreadable(detail).at("call").into());
            }
        };
        Ok(Reply::Timers {
            timers: changed.into_iter().map(to_wire).collect(),
        })
    }
}

fn text_bytes(call: &Call) -> usize {
    match call {
        Call::SetTimers { timers, .. } => timers
            .iter()
            .map(|timer| timer.key.len() + timer.params.as_ref().map_or(0, String::len))
            .sum(),
        Call::Emit { items, .. } => items
            .iter()
            .map(|item| item.key.len() + item.params.len())
            .sum(),
        _ => 0,
    }
}

/// A time that cannot be written is left as its number, which the validation then refuses.
fn time_text(millis: i64) -> String {
    Time::from_timestamp_millis(millis)
        .map_or_else(|| format!("@{millis}"), |time| time.to_rfc3339())
}

fn to_draft(timer: NewTimer) -> TimerDraft {
    let NewTimer {
        key,
        at,
        params,
        keep,
        expires,
    } = timer;
    TimerDraft {
        key,
        at: Some(time_text(at)),
        delay: None,
        zone: None,
        params,
        if_exists: if keep {
            IfExists::Keep
        } else {
            IfExists::Replace
        },
        expires: expires.map(|expires| SpanDraft::Text(time_text(expires))),
    }
}

fn to_wire(timer: Timer) -> link::Timer {
    let Timer {
        key,
        at,
        params,
        state,
        run,
        expires: _,
    } = timer;
    link::Timer {
        key,
        at: at.timestamp_millis(),
        params,
        state: match state {
            TimerState::Pending => link::TimerState::Pending,
            TimerState::Fired => link::TimerState::Fired,
            TimerState::Cancelled => link::TimerState::Cancelled,
            TimerState::Expired => link::TimerState::Expired,
        },
        run: run.map(|run| run.0),
    }
}

fn error_reply(error: OperationError) -> Reply {
    let (code, run) = match &error {
        OperationError::Unavailable
        | OperationError::Overloaded
        | OperationError::TooManyRequests
        | OperationError::DiskFull => (ErrorCode::Unavailable, None),
        OperationError::Forbidden => (ErrorCode::Forbidden, None),
        OperationError::NotFound(Subject::Job) => (ErrorCode::NoJob, None),
        OperationError::NotFound(Subject::Timer) => (ErrorCode::NoTimer, None),
        OperationError::Conflict(Conflict::TimerFired { run }) => (ErrorCode::Fired, Some(run.0)),
        _ => (ErrorCode::Refused, None),
    };
    Reply::Error {
        code,
        message: error.to_string(),
        run,
    }
}
