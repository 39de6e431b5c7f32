//! Stores a link's logs and results, and acknowledges each afterwards.

use std::sync::Arc;

use onbeat_model::AttemptId;
use onbeat_protocol::link::FromServer;
use onbeat_records::GroupScope;
use onbeat_store::{self as store, Store};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::write_queue::{Entry, WriteQueue};
use crate::commands::CommandRouter;
use crate::link::Connection;
use crate::link_directory::LinkDirectory;
use crate::task::result_or_panic;

/// The engine takes one batch of results without a break, so a larger one would delay its sends.
const MAX_ENTRIES_AT_ONCE: usize = 1024;

/// For each piece of a log that has been written, its attempt and the number of the next line.
type Written = store::Result<Vec<(AttemptId, u64)>>;

pub(super) struct ResultWriter {
    pub store: Store,
    pub router: Arc<CommandRouter>,
    pub links: LinkDirectory,
    pub connection: Arc<Connection>,
}

impl ResultWriter {
    /// If something cannot be stored, the link is closed. The executor sends it all again on its next link.
    pub async fn run(self, mut entries: mpsc::UnboundedReceiver<(Entry, OwnedSemaphorePermit)>) {
        let mut queue = WriteQueue::default();
        let mut writing = JoinSet::new();
        let mut received = Vec::new();
        let mut is_open = true;
        loop {
            let next_flush = queue.flush_tails(Instant::now());
            self.store_results(&mut queue);
            if writing.is_empty() {
                self.write_logs(&mut queue, &mut writing);
            }
            tokio::select! {
                count = entries.recv_many(&mut received, MAX_ENTRIES_AT_ONCE), if is_open => {
                    self.sort(std::mem::take(&mut received), &mut queue);
                    is_open = count > 0;
                    if !is_open {
                        queue.flush_all_tails(Instant::now());
                    }
                }
                Some(written) = writing.join_next() => {
                    let Ok(written) = result_or_panic(written) else { break };
                    for (attempt, line) in written {
                        self.connection.send(FromServer::LogStored { attempt: attempt.0, line });
                        queue.written(attempt);
                    }
                }
                () = sleep_until(next_flush.unwrap_or_else(Instant::now)), if next_flush.is_some() => {}
                else => break,
            }
        }
        self.connection.close();
        self.links
            .closed(&self.connection.id, self.connection.end());
    }

    fn sort(&self, entries: Vec<(Entry, OwnedSemaphorePermit)>, queue: &mut WriteQueue) {
        let now = Instant::now();
        let has_room_for_logs = self.store.has_room_for_logs();
        for (entry, room) in entries {
            match entry {
                Entry::Log(attempt, lines) => queue.add_lines(attempt, lines, room, now),
                Entry::Result(report) => {
                    // A result may use the disk's reserve, and logs get nothing of that.
                    if !has_room_for_logs {
                        queue.flush_tail(report.attempt);
                    }
                    queue.add_result(report, room);
                }
            }
        }
    }

    fn write_logs(&self, queue: &mut WriteQueue, writing: &mut JoinSet<Written>) {
        let (chunks, room) = queue.take_chunks();
        if chunks.is_empty() {
            return;
        }
        let store = self.store.clone();
        let group = self.connection.id.group;
        writing.spawn(async move {
            let ends = chunks
                .iter()
                .map(|(attempt, lines)| (*attempt, lines.next))
                .collect();
            store.append_logs(group, chunks).await?;
            drop(room);
            Ok(ends)
        });
    }

    /// Results are not awaited, so that those for a server that has frozen hold up no others.
    fn store_results(&self, queue: &mut WriteQueue) {
        let (results, room) = queue.take_results();
        if results.is_empty() {
            return;
        }
        let router = self.router.clone();
        let connection = self.connection.clone();
        tokio::spawn(async move {
            let own_group = GroupScope(Some(vec![connection.id.group]));
            let receipt = |attempt| connection.result_stored(attempt);
            if router
                .store_results(results, own_group, receipt)
                .await
                .is_err()
            {
                connection.close();
            }
            drop(room);
        });
    }
}
