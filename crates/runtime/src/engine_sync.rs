//! Reads from the database what the engine has to learn: edits, partitions that it takes over, messages from other
//! partitions, and executors that other servers have stored.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use onbeat_model::{Address, GroupId, OperationError};
use onbeat_records::{Partition, SharedSnapshot};
use onbeat_store::{self as store, Db, Store, edits, groups, partition_messages, snapshot};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::engine_handle::EngineHandle;
use crate::link_directory::LinkDirectory;

/// Each lock is held from a read until its result is queued for the engine, so that of two reads the later one
/// also reaches the engine later.
pub(crate) struct EngineSync {
    store: Store,
    engine: EngineHandle,
    links: LinkDirectory,
    /// The number of the last edit that the engine has been given. It also guards reads of executors.
    last_edit: Mutex<i64>,
    /// How many calls of `catch_up` have begun, and how many of them had when the last successful read began.
    catch_ups_begun: AtomicU64,
    catch_ups_served: AtomicU64,
    messages: Mutex<()>,
    scheduling: Handle,
}

impl EngineSync {
    pub fn new(
        store: Store,
        engine: EngineHandle,
        links: LinkDirectory,
        scheduling: Handle,
    ) -> Self {
        Self {
            store,
            engine,
            links,
            last_edit: Mutex::default(),
            catch_ups_begun: AtomicU64::new(0),
            catch_ups_served: AtomicU64::new(0),
            messages: Mutex::default(),
            scheduling,
        }
    }

    /// Reads what a new engine starts from. Later calls pass on only the edits that came after it.
    pub async fn start_over(&self) -> store::Result<SharedSnapshot> {
        let mut last_edit = self.last_edit.lock().await;
        let db = self.store.read_for_engine().await?;
        *last_edit = edits::version(&db).await?;
        snapshot::shared(&db).await
    }

    /// Afterwards the engine's next request comes behind every edit that was committed before this call.
    /// Calls that wait together share one read.
    pub async fn catch_up(&self) -> store::Result<()> {
        let earlier_calls = self.catch_ups_begun.fetch_add(1, Ordering::SeqCst);
        let mut last_edit = self.last_edit.lock().await;
        if self.catch_ups_served.load(Ordering::SeqCst) > earlier_calls {
            return Ok(());
        }
        let begun = self.catch_ups_begun.load(Ordering::SeqCst);
        if edits::version(self.store.engine_readers()).await? != *last_edit {
            let db = self.store.read_for_engine().await?;
            self.pass_on_edits(&db, &mut last_edit).await?;
        }
        self.catch_ups_served.store(begun, Ordering::SeqCst);
        Ok(())
    }

    /// Gives the engine partitions. They are read at the same moment as the edits, so no edit is missed and none
    /// is applied twice.
    pub async fn adopt(&self, epochs: Vec<(Partition, i64)>) -> store::Result<()> {
        let mut last_edit = self.last_edit.lock().await;
        let db = self.store.read_for_engine().await?;
        self.pass_on_edits(&db, &mut last_edit).await?;
        let snapshot = snapshot::of_partitions(&db, epochs).await?;
        self.engine.send(|engine| engine.adopt(snapshot));
        Ok(())
    }

    /// Reads one executor again or, given `None`, all executors.
    pub async fn reload_executors(&self, only: Option<(GroupId, Address)>) -> store::Result<()> {
        let _in_order = self.last_edit.lock().await;
        let db = self.store.engine_readers();
        let stored = match only {
            Some((group, address)) => {
                let record = groups::executor(db, group, &address).await?;
                Vec::from_iter(record.map(|record| (group, record)))
            }
            None => groups::executors(db, None).await?,
        };
        self.engine.send(|engine| {
            for (group, record) in stored {
                engine.merge_stored_executor(group, record);
            }
        });
        Ok(())
    }

    /// Gives the engine the messages that wait for its partitions.
    pub async fn deliver_messages(&self) -> store::Result<()> {
        let _in_order = self.messages.lock().await;
        let Ok(epochs) = self.engine.query(|engine| engine.epochs()).await else {
            return Ok(());
        };
        let held = epochs.iter().map(|(partition, _)| *partition).collect();
        let messages = partition_messages::waiting_for(self.store.engine_readers(), held).await?;
        self.engine
            .send(move |engine| engine.take_messages(messages, &epochs));
        Ok(())
    }

    /// Does one of this type's reads for a request. It runs on the threads for commits, so that it holds neither a
    /// lock nor a connection for longer when the requests' threads are busy.
    pub async fn for_request<F>(
        self: &Arc<Self>,
        read: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<(), OperationError>
    where
        F: Future<Output = store::Result<()>> + Send + 'static,
    {
        let read = self.scheduling.spawn(read(self.clone())).await;
        Ok(read.map_err(|_| OperationError::Unavailable)??)
    }

    /// Each piece of a large edit is stored before the next is read, so that neither the engine's thread nor any one
    /// commit is held up by all of it. If this is abandoned half way, the next call repeats some pieces, which changes nothing.
    async fn pass_on_edits(&self, db: &impl Db, last_edit: &mut i64) -> store::Result<()> {
        let mut unread = edits::since(db, *last_edit).await?;
        loop {
            let piece = unread.next_piece(db).await?;
            let groups: Vec<_> = piece.groups.iter().map(|(id, _)| *id).collect();
            self.engine
                .send(|engine| engine.apply_definition_changes(piece));
            if !groups.is_empty() {
                self.links.announce_again(|group| groups.contains(&group));
            }
            if unread.is_finished() {
                *last_edit = unread.latest;
                return Ok(());
            }
            // The engine has the piece even if the commit fails, and stores it with a later one.
            _ = self.engine.commit_at_once(|_| ()).await;
        }
    }
}
