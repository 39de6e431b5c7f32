//! Sends a first task's items to the server, and holds its result back until they are stored.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use onbeat_protocol::link::{Call, Item, Masker, Reply};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::attempt::Outcome;
use crate::handler::HandlerResult;
use crate::requests::{Batch, RequestError, Requests, batches};

/// Three of the largest calls leave room in the link's window for other requests.
const MAX_CALLS_IN_FLIGHT: usize = 3;
const MAX_UNSENT_BATCHES: usize = 2;

/// The items of one attempt. Handlers add batches, and [`send_all`](Self::send_all) takes them.
pub(crate) struct Emitter {
    backlog: watch::Sender<Backlog>,
    masker: Masker,
    /// The link's runtime, for a handler that has a thread of its own.
    pub runtime: Handle,
}

#[derive(Default)]
struct Backlog {
    /// The last batch grows until it is taken, so that items which come one at a time share a call.
    unsent: VecDeque<Batch<Item>>,
    /// How many batches there have been.
    added: u64,
    /// How many batches are stored, counting from the first without a gap.
    stored: u64,
    /// Whether the handler has returned.
    closed: bool,
    /// The first error, after which nothing is sent.
    error: Option<RequestError>,
}

impl Emitter {
    pub fn new(masker: Masker) -> Arc<Self> {
        Arc::new(Self {
            backlog: watch::Sender::default(),
            masker,
            runtime: Handle::current(),
        })
    }

    /// See [`Run::emit`](crate::Run::emit).
    pub async fn emit(
        &self,
        items: impl Iterator<Item = Result<Item, RequestError>>,
    ) -> Result<(), RequestError> {
        let count = self.add(items).await?;
        if count == 1 && self.backlog.borrow().stored > 0 {
            return Ok(());
        }
        self.wait_until_stored().await
    }

    /// Queues the items as there is room, and returns how many they were. Even none make a call.
    pub async fn add(
        &self,
        items: impl Iterator<Item = Result<Item, RequestError>>,
    ) -> Result<usize, RequestError> {
        let mut count = 0;
        let items = items.map(|item| refuse_secret(item?, &self.masker));
        for batch in batches(items) {
            let batch = batch.inspect_err(|error| self.fail(error.clone()))?;
            count += batch.entries.len();
            self.add_batch(batch).await?;
        }
        if count == 0 {
            self.add_batch(Batch::empty()).await?;
        }
        Ok(count)
    }

    /// Queues the elements of a JSON array, and returns whether the text is one. [`finish`](Self::finish) reports any
    /// error.
    pub async fn add_json_array(&self, text: String) -> bool {
        // A million elements take a while to read, and the link may share this thread.
        let Ok(Some(items)) = spawn_blocking(move || Item::list_from_json(&text)).await else {
            return false;
        };
        let _ = self.add(items.into_iter().map(Ok)).await;
        true
    }

    /// Gives the attempt's result once its items are stored. An emit that failed makes it a failure, even if the handler
    /// never saw the error or passed over it.
    pub async fn finish(&self, result: HandlerResult) -> HandlerResult {
        let succeeded = result.outcome == Outcome::Succeeded;
        let has_emitted = self.backlog.borrow().added > 0;
        if succeeded && !has_emitted && Item::may_be_list(&result.message) {
            self.add_json_array(result.message.clone()).await;
        }
        self.backlog.send_modify(|backlog| backlog.closed = true);
        match self.wait_until_stored().await {
            // The stop decides the outcome, and the handler's message goes with it.
            Err(RequestError::RunEnded) => result,
            Err(error) if succeeded => {
                HandlerResult::failed(format!("Cannot emit the items: {error}"))
            }
            _ => result,
        }
    }

    /// Makes the calls, until one fails or the run is asked to stop. Once the future ends or is dropped, every emit fails.
    pub fn send_all(
        self: &Arc<Self>,
        requests: Arc<Requests>,
        attempt: i64,
        cancellation: CancellationToken,
    ) -> impl Future<Output = ()> + use<> {
        // The guard is made here, since a future that is never polled runs none of its code.
        let guard = EndOnDrop(self.clone());
        async move {
            let EndOnDrop(emitter) = &guard;
            let sending = emitter.send_until_error(&requests, attempt);
            if let Some(error) = cancellation.run_until_cancelled(sending).await {
                emitter.fail(error);
            }
        }
    }

    async fn send_until_error(&self, requests: &Requests, attempt: i64) -> RequestError {
        let mut calls = FuturesOrdered::new();
        loop {
            tokio::select! {
                biased;
                Some(reply) = calls.next() => match reply {
                    Ok(Reply::Emitted) => self.backlog.send_modify(|backlog| backlog.stored += 1),
                    Ok(_) => return RequestError::unexpected_reply(),
                    Err(error) => return error,
                },
                batch = self.take_batch(), if calls.len() < MAX_CALLS_IN_FLIGHT => match batch {
                    Ok(batch) => calls.push_back(requests.call(Call::Emit { attempt, items: batch.entries })),
                    Err(error) => return error,
                },
            }
        }
    }

    async fn take_batch(&self) -> Result<Batch<Item>, RequestError> {
        loop {
            self.wait_for(|backlog| !backlog.unsent.is_empty()).await?;
            let mut batch = None;
            self.backlog
                .send_modify(|backlog| batch = backlog.unsent.pop_front());
            if let Some(batch) = batch {
                return Ok(batch);
            }
        }
    }

    async fn add_batch(&self, batch: Batch<Item>) -> Result<(), RequestError> {
        self.wait_for(|backlog| backlog.closed || backlog.unsent.len() <= MAX_UNSENT_BATCHES)
            .await?;
        let is_added = self.backlog.send_if_modified(|backlog| {
            if backlog.closed {
                return false;
            }
            match backlog.unsent.back_mut() {
                Some(last) if last.has_room_for(&batch) => last.append(batch),
                _ => {
                    backlog.unsent.push_back(batch);
                    backlog.added += 1;
                }
            }
            true
        });
        is_added.then_some(()).ok_or(RequestError::RunEnded)
    }

    async fn wait_until_stored(&self) -> Result<(), RequestError> {
        let added = self.backlog.borrow().added;
        self.wait_for(|backlog| backlog.stored >= added).await
    }

    /// Waits for the condition, or for an error, which takes precedence.
    async fn wait_for(&self, condition: impl Fn(&Backlog) -> bool) -> Result<(), RequestError> {
        let mut changes = self.backlog.subscribe();
        let backlog = changes
            .wait_for(|backlog| backlog.error.is_some() || condition(backlog))
            .await;
        let error = backlog.map_err(|_| RequestError::RunEnded)?.error.clone();
        error.map_or(Ok(()), Err)
    }

    fn fail(&self, error: RequestError) {
        self.backlog.send_modify(|backlog| {
            backlog.error.get_or_insert(error);
            backlog.unsent.clear();
        });
    }
}

/// An item is stored as it is, and masking it would give its task other parameters than were meant.
pub(crate) fn refuse_secret(item: Item, masker: &Masker) -> Result<Item, RequestError> {
    if masker.finds_in_item(&item) {
        return Err(RequestError::secret_in_item());
    }
    Ok(item)
}

struct EndOnDrop(Arc<Emitter>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.fail(RequestError::RunEnded);
    }
}
