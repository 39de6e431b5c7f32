//! Looks up the idempotency keys of triggers, many in one read.

use std::collections::HashMap;
use std::sync::Arc;

use onbeat_model::{JobId, OperationError};
use onbeat_operations::batching::BatchReader;
use onbeat_records::Partition;
use onbeat_store::Store;
use onbeat_store::idempotency_keys::{self, KeyUse};

use crate::engine_handle::EngineHandle;

pub(crate) struct KeyReader(BatchReader<(JobId, String), KeyLookup>);

#[derive(Clone)]
pub(super) struct KeyLookup {
    pub key_use: Option<KeyUse>,
    /// The partitions that the engine held before the read, with their epochs.
    pub epochs: Arc<[(Partition, i64)]>,
}

impl KeyReader {
    pub fn new(store: Store, engine: EngineHandle) -> Self {
        Self(BatchReader::new(
            (store, engine),
            |(store, engine), keys| async move {
                let Ok(epochs) = engine.query(|engine| engine.epochs()).await else {
                    return Ok(HashMap::new());
                };
                let epochs = Arc::<[_]>::from(epochs);
                let uses = idempotency_keys::uses(store.readers(), &keys).await?;
                let lookup = |key| {
                    let key_use = uses.get(&key).copied();
                    let epochs = epochs.clone();
                    (key, KeyLookup { key_use, epochs })
                };
                Ok(keys.into_iter().map(lookup).collect())
            },
        ))
    }

    pub(super) async fn look_up(&self, job: JobId, key: &str) -> Result<KeyLookup, OperationError> {
        // A key has no answer only if the engine gave none.
        let lookup = self.0.get((job, key.to_owned())).await?;
        lookup.ok_or(OperationError::Unavailable)
    }
}
