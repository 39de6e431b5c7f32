//! Answers lookups that come at the same time with one read of the database.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use onbeat_model::OperationError;
use onbeat_store::{self as store, StoreError};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::batcher::Batcher;

const MAX_LOOKUPS_PER_READ: usize = 64;
/// After this long the next read begins beside a slow one, whose connection may have gone silent.
const OVERTAKING_DELAY: Duration = Duration::from_millis(50);

type Reply<V> = oneshot::Sender<Result<Option<V>, OperationError>>;

/// This is no cache. A lookup is answered by a read that began after it, so it sees all that any server had committed
/// by then.
#[derive(Clone)]
pub struct BatchReader<K, V>(Arc<Batcher<(K, Reply<V>)>>);

impl<K, V> BatchReader<K, V>
where
    K: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + 'static,
{
    /// `read` is given a clone of `source`, and gives the values of those of its keys that have one.
    pub fn new<S, F>(source: S, read: fn(S, Vec<K>) -> F) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = store::Result<HashMap<K, V>>> + Send + 'static,
    {
        let read = Arc::new(move |keys| read(source.clone(), keys));
        Self(Batcher::new(MAX_LOOKUPS_PER_READ, move |lookups| {
            let reading = tokio::spawn(answer(lookups, read.clone()));
            async { _ = timeout(OVERTAKING_DELAY, reading).await }
        }))
    }

    pub async fn get(&self, key: K) -> Result<Option<V>, OperationError> {
        let (reply, replied) = oneshot::channel();
        self.0.push((key, reply));
        replied.await.unwrap_or(Err(OperationError::Unavailable))
    }
}

async fn answer<K: Clone + Eq + Hash, V: Clone, F>(
    lookups: Vec<(K, Reply<V>)>,
    read: Arc<impl Fn(Vec<K>) -> F>,
) where
    F: Future<Output = store::Result<HashMap<K, V>>>,
{
    let mut replies = HashMap::<K, Vec<Reply<V>>>::new();
    for (key, reply) in lookups {
        replies.entry(key).or_default().push(reply);
    }
    let mut unread = vec![Vec::from_iter(replies.keys().cloned())];
    while let Some(keys) = unread.pop() {
        let found = match read(keys.clone()).await {
            // An unreadable row must fail only the lookups of its own key.
            Err(StoreError::Unreadable(_)) if keys.len() > 1 => {
                unread.extend(keys.into_iter().map(|key| vec![key]));
                continue;
            }
            found => found.map_err(OperationError::from),
        };
        for key in keys {
            for reply in replies.remove(&key).unwrap_or_default() {
                let value = found.as_ref().map(|found| found.get(&key).cloned());
                _ = reply.send(value.map_err(Clone::clone));
            }
        }
    }
}
