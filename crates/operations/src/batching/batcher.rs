//! Gathers items into batches, and works on one batch at a time.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::yield_now;

/// No item waits for a timer: a batch is whatever has gathered while the one before was worked on. The work has a task
/// of its own, so that a caller who hangs up does not abandon the others. That task ends when the queue is empty.
pub(crate) struct Batcher<T> {
    max_items: usize,
    work: Box<dyn Fn(Vec<T>) -> BoxFuture<'static, ()> + Send + Sync>,
    queue: Mutex<Queue<T>>,
}

struct Queue<T> {
    items: VecDeque<T>,
    has_worker: bool,
}

impl<T: Send + 'static> Batcher<T> {
    pub fn new<F: Future<Output = ()> + Send + 'static>(
        max_items: usize,
        work: impl Fn(Vec<T>) -> F + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            max_items,
            work: Box::new(move |items| work(items).boxed()),
            queue: Mutex::new(Queue {
                items: VecDeque::new(),
                has_worker: false,
            }),
        })
    }

    pub fn push(self: &Arc<Self>, item: T) {
        let mut queue = self.queue();
        queue.items.push_back(item);
        if !queue.has_worker {
            queue.has_worker = true;
            tokio::spawn(self.clone().work_until_empty());
        }
    }

    async fn work_until_empty(self: Arc<Self>) {
        loop {
            // The requests that are ready to run get to add their items first.
            yield_now().await;
            let Some(batch) = self.next_batch() else {
                return;
            };
            // A panic drops its own batch, and the queue goes on.
            _ = AssertUnwindSafe(async { (self.work)(batch).await })
                .catch_unwind()
                .await;
        }
    }

    fn next_batch(&self) -> Option<Vec<T>> {
        let mut queue = self.queue();
        let size = queue.items.len().min(self.max_items);
        queue.has_worker = size > 0;
        queue
            .has_worker
            .then(|| queue.items.drain(..size).collect())
    }

    fn queue(&self) -> MutexGuard<'_, Queue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
