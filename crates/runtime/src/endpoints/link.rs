//! Opens an executor's link, and sorts what arrives on it.

use super::requests::LinkRequests;
use onbeat_model::Labels;
use onbeat_operations::Operations;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};

use chrono::TimeDelta;
use onbeat_model::{
    Address, AttemptId, Capabilities, FieldError, InputError, OperationError, RunState,
    ScriptLanguage,
};
use onbeat_operations::LinkPass;
use onbeat_protocol::link::{
    CLUSTER_IDLE_TIMEOUT, FromExecutor, FromServer, Hello, LOG_WINDOW, MAX_DIAGNOSIS,
    MAX_HANDLERS_BYTES, MAX_LOG_CHUNK, Outcome,
};
use onbeat_records::{Clock, Dialect, Report, Target, Update, outcome};
use onbeat_store::Store;
use onbeat_store::logs::Lines;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::result_writer::ResultWriter;
use super::write_queue::Entry;
use crate::commands::CommandRouter;
use crate::link::{Announcement, Connection, LinkOutput, Question};
use crate::link_directory::LinkDirectory;

/// How many bytes of logs, and how many of results, may wait to be stored. While there are more, the link is not read.
const MAX_LOG_BACKLOG_BYTES: usize = 4 * LOG_WINDOW;
const MAX_RESULT_BACKLOG_BYTES: usize = 4 << 20;
/// A waiting result or piece of a log counts for this many bytes beside its text.
const ENTRY_BYTES: usize = 64;
/// Further reports of progress from one link are dropped, since the engine's queue has no bound.
const MAX_PROGRESS_PER_SECOND: u32 = 10_000;
const MAX_HANDLERS: usize = 10_000;
const MAX_GROUP_LENGTH: usize = 1024;

#[derive(Clone)]
pub struct LinkEndpoint {
    pub(crate) operations: Operations,
    pub(crate) links: LinkDirectory,
    pub(crate) router: Arc<CommandRouter>,
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) is_clustered: bool,
}

/// Takes what an executor says on a link. Dropping it closes the link.
pub struct LinkInput {
    links: LinkDirectory,
    router: Arc<CommandRouter>,
    clock: Clock,
    connection: Arc<Connection>,
    requests: Arc<LinkRequests>,
    to_store: mpsc::UnboundedSender<(Entry, OwnedSemaphorePermit)>,
    log_room: Arc<Semaphore>,
    result_room: Arc<Semaphore>,
    /// The Unix second of the latest report of progress, and how many came in it.
    progress_second: AtomicI64,
    progress_count: AtomicU32,
}

impl LinkEndpoint {
    /// Registers an executor on the native link. Both halves must be kept for as long as the link is up.
    pub async fn open(
        &self,
        pass: LinkPass,
        hello: Hello,
    ) -> Result<(LinkInput, LinkOutput), OperationError> {
        let address = Address::of_link(&hello.name, &hello.instance)?;
        check_size(&hello)?;
        let capabilities = Capabilities {
            version: hello.version.chars().take(64).collect(),
            handlers: hello
                .handlers
                .into_iter()
                .filter(|name| name.len() <= 1024)
                .collect(),
            scripts: hello
                .scripts
                .iter()
                .filter_map(|language| language.parse::<ScriptLanguage>().ok())
                .collect(),
            http: hello.http,
            capacity: hello.capacity.max(1),
            queues: hello.queues,
            items: hello.items,
            // A group that admits executors without a token admits anyone.
            secrets: hello.secrets && !pass.token.is_empty(),
            labels: Labels::validate(&hello.labels).map_err(|error| error.at("labels"))?,
            reserved: hello.reserved,
        };
        let target = Target {
            address,
            token: pass.token,
            group_name: hello.group,
            dialect: Dialect::default(),
            offer: Some(capabilities),
        };
        let (connection, output, admitted) = self.links.open(Announcement {
            admission: pass.admission,
            target,
            number: self.clock.now().timestamp_micros().cast_unsigned(),
            is_draining: hello.draining,
        });
        if self.is_clustered {
            connection.send(FromServer::Pace {
                silence_ms: CLUSTER_IDLE_TIMEOUT.as_millis() as u64,
            });
        }

        let (to_store, entries) = mpsc::unbounded_channel();
        let writer = ResultWriter {
            store: self.store.clone(),
            router: self.router.clone(),
            links: self.links.clone(),
            connection: connection.clone(),
        };
        tokio::spawn(writer.run(entries));
        // The input is made first, so that a refusal drops it and so closes the link.
        let input = LinkInput {
            links: self.links.clone(),
            router: self.router.clone(),
            clock: self.clock.clone(),
            requests: LinkRequests::new(
                self.operations.clone(),
                connection.clone(),
                pass.timer_caller,
            ),
            connection,
            to_store,
            log_room: Arc::new(Semaphore::new(MAX_LOG_BACKLOG_BYTES)),
            result_room: Arc::new(Semaphore::new(MAX_RESULT_BACKLOG_BYTES)),
            progress_second: AtomicI64::default(),
            progress_count: AtomicU32::default(),
        };
        admitted.await??;
        Ok((input, output))
    }
}

/// What an executor announces is stored in one row, which every database must be able to take.
fn check_size(hello: &Hello) -> Result<(), FieldError> {
    if hello.group.chars().count() > MAX_GROUP_LENGTH {
        let max = MAX_GROUP_LENGTH;
        return Err(InputError::TooLong { max }.at("group"));
    }
    if hello.handlers.len() > MAX_HANDLERS {
        return Err(InputError::TooMany { max: MAX_HANDLERS }.at("handlers"));
    }
    if serde_json::json!(hello.handlers).to_string().len() > MAX_HANDLERS_BYTES {
        let megabytes = MAX_HANDLERS_BYTES >> 20;
        let detail = format!("These names may take at most {megabytes} MiB together.");
        return Err(InputError::unreadable(detail).at("handlers"));
    }
    Ok(())
}

impl LinkInput {
    /// Notes that the executor's side has closed the connection, as it does when its process ends.
    pub fn hung_up(&self) {
        self.connection.hung_up();
    }

    pub async fn take(&self, message: FromExecutor) {
        let link = &self.connection.id;
        match message {
            FromExecutor::Accepted { attempt }
            | FromExecutor::Queued { attempt }
            | FromExecutor::Declined { attempt }
            | FromExecutor::Refused { attempt, .. } => {
                self.connection.take_reply(Question::Run(attempt), message);
            }
            FromExecutor::Status { attempt, .. } => self
                .connection
                .take_reply(Question::Inquire(attempt), message),
            FromExecutor::Progress { attempt, percent } => {
                if self.count_progress() <= MAX_PROGRESS_PER_SECOND {
                    self.router.update(
                        link.group,
                        AttemptId(attempt),
                        Update::Progress { percent },
                    );
                }
            }
            FromExecutor::Started { attempt, waited_ms } => {
                if self.connection.started(attempt) {
                    self.router.update(
                        link.group,
                        AttemptId(attempt),
                        Update::Started { waited_ms },
                    );
                }
            }
            FromExecutor::Request { id, call } => self.requests.take(id, call),
            FromExecutor::Draining => self.links.draining(link),
            FromExecutor::Log { text, .. } if text.len() > MAX_LOG_CHUNK => {
                tracing::warn!(executor = %link.address, "a log message is over the protocol's limit, so the link is closed");
                self.connection.close();
            }
            FromExecutor::Log {
                attempt,
                line,
                text,
            } => {
                self.store(Entry::Log(AttemptId(attempt), Lines::new(line, text)))
                    .await;
            }
            FromExecutor::Result {
                attempt,
                outcome,
                message,
                diagnosis,
                ago_ms,
                waited_ms,
            } => {
                self.connection.result_received(attempt);
                let state = match outcome {
                    Outcome::Succeeded => RunState::Succeeded,
                    Outcome::Failed => RunState::Failed,
                    Outcome::TimedOut => RunState::TimedOut,
                };
                let age = TimeDelta::milliseconds(ago_ms.min(u32::MAX.into()).cast_signed());
                let report = Report {
                    attempt: AttemptId(attempt),
                    state,
                    message: outcome::shorten_unless_list(message),
                    diagnosis: diagnosis.filter(|_| state != RunState::Succeeded),
                    ended_at: Some(self.clock.now() - age),
                    waited_ms,
                    log_tail: None,
                };
                self.store(Entry::Result(report)).await;
            }
            FromExecutor::Hello(_) | FromExecutor::Ping | FromExecutor::Unknown => {}
        }
    }

    /// Waits until the backlog has room for the entry, which keeps that room until it is stored.
    async fn store(&self, entry: Entry) {
        let (room, bytes) = match &entry {
            Entry::Log(_, lines) => (&self.log_room, ENTRY_BYTES + lines.text.len()),
            Entry::Result(report) => {
                let diagnosis = report.diagnosis.as_ref().map_or(0, |_| MAX_DIAGNOSIS);
                (
                    &self.result_room,
                    ENTRY_BYTES + report.message.len() + diagnosis,
                )
            }
        };
        if let Ok(room) = room.clone().acquire_many_owned(bytes as u32).await {
            _ = self.to_store.send((entry, room));
        }
    }

    /// Counts a report of progress, and gives the number that have come in this second.
    fn count_progress(&self) -> u32 {
        let second = self.clock.now().timestamp();
        if self.progress_second.swap(second, Ordering::Relaxed) != second {
            self.progress_count.store(0, Ordering::Relaxed);
        }
        self.progress_count.fetch_add(1, Ordering::Relaxed) + 1
    }
}

impl Drop for LinkInput {
    fn drop(&mut self) {
        self.connection.close();
    }
}
