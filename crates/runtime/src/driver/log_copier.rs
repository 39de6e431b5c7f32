//! Copies logs from listening executors into the database, a few at a time.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use onbeat_engine::{Answer, LogCopy};
use onbeat_model::{ExecutorFailure, GroupId};
use onbeat_operations::ExecutorLog;
use onbeat_records::Target;
use onbeat_store::logs::Lines;
use onbeat_store::{Store, StoreError};
use rustc_hash::FxHashMap;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::xxl::{self, CallError};

/// The pause before each try. The first is there because executors write a run's last lines after they have reported it.
const DELAYS: [Duration; 3] = [
    Duration::from_secs(1),
    Duration::from_secs(5),
    Duration::from_secs(30),
];
const MAX_COPYING: usize = 12;
/// A group whose executors hang takes no more than this of [`MAX_COPYING`].
const MAX_COPYING_PER_GROUP: usize = 4;
/// Further logs stay on their executors.
const MAX_WAITING_PER_GROUP: usize = 100_000;
/// Copies take no more than this many of the connections that requests write with.
const MAX_WRITING: usize = 2;
const MAX_PAGES: usize = 200;
/// One transaction stores this many chunks, since the engine's commit may have to wait for it.
const CHUNKS_PER_WRITE: usize = 4;

pub(super) struct LogCopier {
    xxl: xxl::Client,
    store: Store,
    copying: Semaphore,
    writing: Semaphore,
    groups: Mutex<FxHashMap<GroupId, Arc<GroupQueue>>>,
}

struct GroupQueue {
    waiting: Semaphore,
    copying: Semaphore,
    /// How many logs have not been copied since the server started.
    given_up: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
enum CopyError {
    #[error("{MAX_WAITING_PER_GROUP} logs of the group already wait to be copied")]
    QueueFull,
    #[error("{0}")]
    Executor(ExecutorFailure),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl LogCopier {
    pub fn new(xxl: xxl::Client, store: Store) -> Self {
        Self {
            xxl,
            store,
            copying: Semaphore::new(MAX_COPYING),
            writing: Semaphore::new(MAX_WRITING),
            groups: Mutex::default(),
        }
    }

    /// An executor that cannot be reached is the engine's to try again. Any other failure is tried again here, and
    /// in the end reported in the server's log.
    pub async fn copy(&self, group: GroupId, target: &Target, copy: LogCopy) -> Answer {
        let queue = self.queue_of(group);
        let mut error = CopyError::QueueFull;
        if let Ok(_waiting) = queue.waiting.try_acquire() {
            for delay in DELAYS {
                sleep(delay).await;
                let _of_group = queue.copying.acquire().await;
                let _of_all = self.copying.acquire().await;
                // The future is boxed, so that a copy takes little memory while it waits.
                match Box::pin(self.try_copy(target, copy)).await {
                    Ok(answer) => return answer,
                    Err(failed) => error = failed,
                }
            }
        }
        // In a flood the warnings grow rarer, and each has the count.
        let given_up = queue.given_up.fetch_add(1, Ordering::Relaxed) + 1;
        if given_up <= 100 || given_up.is_multiple_of(1000) {
            let executor = &target.address;
            tracing::warn!(group = group.0, run = copy.run.0, %executor, given_up, %error, "a log was not copied from its executor");
        }
        Answer::Done
    }

    fn queue_of(&self, group: GroupId) -> Arc<GroupQueue> {
        let mut groups = self.groups.lock().unwrap_or_else(PoisonError::into_inner);
        let new_queue = || {
            Arc::new(GroupQueue {
                waiting: Semaphore::new(MAX_WAITING_PER_GROUP),
                copying: Semaphore::new(MAX_COPYING_PER_GROUP),
                given_up: AtomicU64::new(0),
            })
        };
        groups.entry(group).or_insert_with(new_queue).clone()
    }

    /// Lines that an earlier try has stored are not stored twice.
    async fn try_copy(&self, target: &Target, copy: LogCopy) -> Result<Answer, CopyError> {
        let mut executors_line = 1;
        let mut stored_line = 1;
        for _ in 0..MAX_PAGES {
            let (text, next) = match self.xxl.log(target, copy.log, executors_line).await {
                Ok(ExecutorLog::Lines { text, next }) if !text.is_empty() => (text, next),
                // An executor that refuses has no such log, or keeps none.
                Ok(_) => break,
                Err(CallError::NoConnection { was_refused, .. }) => {
                    return Ok(Answer::NoConnection { was_refused });
                }
                Err(CallError::Draining) => return Ok(Answer::NoConnection { was_refused: false }),
                Err(error) => return Err(CopyError::Executor(error.into())),
            };
            let chunks = Lines::split(stored_line, &text);
            stored_line = chunks.last().map_or(stored_line, |chunk| chunk.next);
            executors_line = next;
            for chunks in chunks.chunks(CHUNKS_PER_WRITE) {
                let _writing = self.writing.acquire().await;
                self.store
                    .append_copied_log(copy.run, copy.log.attempt, chunks.to_vec())
                    .await?;
            }
        }
        Ok(Answer::Done)
    }
}
