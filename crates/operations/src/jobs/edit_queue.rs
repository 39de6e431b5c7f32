//! Lets the edits of jobs that wait at the same time share one transaction.
//!
//! An edit that is refused leaves nothing behind, and the others go on. No edit is answered before the commit, since
//! even a refusal may rest on what another has written.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use futures_util::future::join_all;
use onbeat_model::{GroupId, OperationError, name_key};
use onbeat_records::{ChangedIds, Partitions};
use onbeat_store::{self as store, LONGEST_TURN, StoreError};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::job_edit::{Edited, EditedJob, JobEdit, Save};
use super::rules;
use super::write::{JobWriter, NewJob};
use crate::batching::Batcher;
use crate::caller::Caller;
use crate::edit::{Edit, Edits};
use crate::workload::pause_for_call;

/// PostgreSQL slows down for everyone while a transaction has more than 64 savepoints that have written.
const MAX_EDITS_PER_COMMIT: usize = 60;

type Reply = oneshot::Sender<Result<EditedJob, OperationError>>;

#[derive(Clone)]
pub(super) struct EditQueue(Arc<Batcher<Queued>>);

struct Queued {
    caller: Caller,
    edit: JobEdit,
    reply: Reply,
}

impl EditQueue {
    pub fn new(edits: Edits) -> Self {
        Self(Batcher::new(MAX_EDITS_PER_COMMIT, move |queued| {
            store_all(edits.clone(), queued.into())
        }))
    }

    /// Gives the job once the edit is committed, and the engines have stored its consequences.
    pub async fn submit(
        &self,
        caller: &Caller,
        edit: JobEdit,
    ) -> Result<EditedJob, OperationError> {
        pause_for_call(async { self.push(caller, edit).await }).await?
    }

    /// Like [`Self::submit`], for edits that are made in this order, and of which each may be refused by itself.
    pub async fn submit_all(
        &self,
        caller: &Caller,
        edits: Vec<JobEdit>,
    ) -> Result<Vec<Result<EditedJob, OperationError>>, OperationError> {
        pause_for_call(async {
            join_all(edits.into_iter().map(|edit| self.push(caller, edit))).await
        })
        .await
    }

    /// Queues the edit at once.
    fn push(
        &self,
        caller: &Caller,
        edit: JobEdit,
    ) -> impl Future<Output = Result<EditedJob, OperationError>> + use<> {
        let (reply, replied) = oneshot::channel();
        let caller = caller.clone();
        self.0.push(Queued {
            caller,
            edit,
            reply,
        });
        async { replied.await.unwrap_or(Err(OperationError::Unavailable)) }
    }
}

async fn store_all(edits: Edits, mut queued: VecDeque<Queued>) {
    while !queued.is_empty() {
        let edit = match edits.begin().await {
            Ok(edit) => edit,
            Err(error) => {
                for Queued { reply, .. } in queued {
                    _ = reply.send(Err(error.clone()));
                }
                return;
            }
        };
        // The lock may have taken long, and an edit whose caller has hung up meanwhile is not made.
        queued.retain(|queued| !queued.reply.is_closed());
        let transaction = SharedTransaction {
            edit,
            changed: ChangedIds::default(),
            outcomes: Vec::new(),
        };
        // If the transaction fails, its replies are dropped, which tells their callers that the database is away.
        for (reply, outcome) in transaction
            .store_some(&mut queued)
            .await
            .unwrap_or_default()
        {
            tokio::spawn(answer(edits.clone(), reply, outcome));
        }
    }
}

/// Each edit waits for its own partitions alone, so that a server which is away fails no other edit.
async fn answer(edits: Edits, reply: Reply, outcome: Outcome) {
    let synced = async {
        let (job, partitions) = outcome?;
        edits.sync(partitions).await?;
        Ok(job)
    };
    _ = reply.send(synced.await);
}

/// An edit's job, and the partitions that must learn of it.
type Outcome = Result<(EditedJob, Partitions), OperationError>;

struct SharedTransaction {
    edit: Edit,
    changed: ChangedIds,
    outcomes: Vec<(Reply, Outcome)>,
}

impl SharedTransaction {
    /// Takes edits from the queue for one turn at the edit lock, and commits them.
    async fn store_some(
        mut self,
        queued: &mut VecDeque<Queued>,
    ) -> Result<Vec<(Reply, Outcome)>, OperationError> {
        let began = Instant::now();
        self.create_together(queued).await?;
        while let Some(Queued {
            caller,
            edit,
            reply,
        }) = queued.pop_front()
        {
            self.edit.db.set_savepoint().await?;
            let edited = edit.write(&self.edit, &caller).await;
            if edited.is_err() {
                self.edit.db.roll_back_to_savepoint().await?;
            }
            self.note(reply, edited);
            if began.elapsed() >= LONGEST_TURN {
                break;
            }
        }
        if !self.changed.jobs.is_empty() {
            self.edit.commit_without_sync(&self.changed).await?;
        }
        Ok(self.outcomes)
    }

    /// Takes the simple creations from the queue. They are checked one by one, and inserted together.
    async fn create_together(
        &mut self,
        queued: &mut VecDeque<Queued>,
    ) -> Result<(), OperationError> {
        let mut callers = Vec::new();
        let mut creations = Vec::new();
        for Queued {
            caller,
            edit,
            reply,
        } in std::mem::take(queued)
        {
            match edit {
                JobEdit::Save(save) if save.is_simple_creation() => {
                    callers.push(caller);
                    creations.push((*save, reply));
                }
                edit => queued.push_back(Queued {
                    caller,
                    edit,
                    reply,
                }),
            }
        }
        let Some(first_caller) = callers.first() else {
            return Ok(());
        };

        let db = &self.edit.db;
        let mut writer = JobWriter::new(&self.edit, first_caller);
        db.set_savepoint().await?;
        load_names(&self.edit, &mut writer, &creations).await?;
        let mut new_jobs = Vec::new();
        let mut replies = Vec::new();
        for (caller, (save, reply)) in callers.iter().zip(creations) {
            writer.act_for(caller);
            match prepare(&self.edit, &mut writer, save).await {
                Ok(new) => {
                    new_jobs.push(new);
                    replies.push(reply);
                }
                Err(error) => {
                    // Nothing has been written, but a failed read may have left the transaction unusable.
                    if error == OperationError::Unavailable {
                        db.roll_back_to_savepoint().await?;
                    }
                    self.outcomes.push((reply, Err(error)));
                }
            }
        }

        let mut entries = Vec::new();
        for (written, reply) in writer.insert(new_jobs).await?.into_iter().zip(replies) {
            let ids = ChangedIds::of_job(&written.job);
            entries.extend(written.entries);
            self.note(
                reply,
                Ok(Edited {
                    job: EditedJob {
                        id: written.job.id,
                        record: None,
                    },
                    ids,
                    is_written: true,
                }),
            );
        }
        Ok(store::audit::add_many(&self.edit.db, entries).await?)
    }

    /// An edit that wrote nothing still waits for the engines, which may not have stored the same change yet.
    fn note(&mut self, reply: Reply, edited: Result<Edited, OperationError>) {
        let outcome = edited.map(
            |Edited {
                 job,
                 ids,
                 is_written,
             }| {
                let partitions = ids.concerns;
                if is_written {
                    self.changed.add(ids);
                }
                (job, partitions)
            },
        );
        self.outcomes.push((reply, outcome));
    }
}

/// Finds out with one read for each group which of the new jobs' names are taken.
async fn load_names(
    edit: &Edit,
    writer: &mut JobWriter<'_>,
    creations: &[(Save, Reply)],
) -> Result<(), StoreError> {
    let mut keys = HashMap::<GroupId, Vec<String>>::new();
    for (Save { spec, .. }, _) in creations {
        // An unreadable group fails only its own jobs, when they are checked.
        let group = store::if_readable(writer.names.group(&edit.db, &spec.group).await)?;
        if let Some(group) = group.flatten() {
            keys.entry(group.id).or_default().push(name_key(&spec.name));
        }
    }
    for (group, keys) in keys {
        writer.names.load_names(&edit.db, group, keys).await?;
    }
    Ok(())
}

async fn prepare(
    edit: &Edit,
    writer: &mut JobWriter<'_>,
    save: Save,
) -> Result<NewJob, OperationError> {
    let new = writer.prepare(save.spec, save.options).await?;
    rules::check_fires(&edit.db, &mut writer.names, &new.job).await?;
    writer.names.reserve(&new.job);
    Ok(new)
}
