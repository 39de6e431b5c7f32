//! The commands for timers and items. Each reads the rows of its keys under a mark, and gives them to the engine.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use onbeat_engine::{Engine, ReadMark, StoredTimers};
use onbeat_model::{
    AttemptId, Conflict, GroupId, JobId, OperationError, Reason, RunState, Timer, validate_item,
};
use onbeat_operations::batching::BatchReader;
use onbeat_protocol::link::{Item, MAX_BATCH, MAX_ITEMS};
use onbeat_records::{
    GroupScope, Partition, Partitions, Report, TimerRequest, WorkOwner, WorkRecord,
};
use onbeat_store::{self as store, Store};

use super::handler::{CommandHandler, among};
use crate::engine_handle::EngineHandle;
use crate::peer::CommandError;

/// What the engine said before a read.
#[derive(Clone)]
struct ReadStart {
    _mark: ReadMark,
    epochs: Arc<[(Partition, i64)]>,
}

type ReadTimer = (ReadStart, Option<Arc<WorkRecord>>);

/// Reads the timers of the requests that name one key each, many in one statement.
pub(crate) struct TimerReader(BatchReader<(JobId, String), ReadTimer>);

impl TimerReader {
    pub fn new(store: Store, engine: EngineHandle) -> Self {
        Self(BatchReader::new(
            (store, engine),
            |(store, engine), keys: Vec<(JobId, String)>| async move {
                let mut found = HashMap::new();
                let Ok(start) = start_read(&engine).await else {
                    return Ok(found);
                };
                for job in HashSet::<JobId>::from_iter(keys.iter().map(|(job, _)| *job)) {
                    let keys = Vec::from_iter(
                        keys.iter()
                            .filter(|(of, _)| *of == job)
                            .map(|(_, key)| key.as_str()),
                    );
                    let mut stored = read_timers(&store, job, &keys).await?;
                    found.extend(
                        keys.into_iter().map(|key| {
                            ((job, key.to_owned()), (start.clone(), stored.remove(key)))
                        }),
                    );
                }
                Ok(found)
            },
        ))
    }
}

async fn start_read(engine: &EngineHandle) -> Result<ReadStart, OperationError> {
    engine
        .query(|engine| ReadStart {
            _mark: engine.read_mark(),
            epochs: engine.epochs().into(),
        })
        .await
}

async fn read_timers(store: &Store, job: JobId, keys: &[&str]) -> store::Result<StoredTimers> {
    let timers =
        store::work::by_keys(store.replanning_readers(), WorkOwner::Timers(job), keys).await?;
    Ok(timers
        .into_iter()
        .map(|timer| (timer.place.key.clone(), Arc::new(timer)))
        .collect())
}

impl CommandHandler {
    pub(super) async fn change_timers(
        &self,
        job: JobId,
        group: GroupId,
        request: TimerRequest,
    ) -> Result<Vec<Timer>, CommandError> {
        let (start, stored) = match request.keys()[..] {
            [key] => {
                // A key has no answer only if the engine gave none.
                let (start, timer) = self
                    .timers
                    .0
                    .get((job, key.to_owned()))
                    .await?
                    .ok_or(OperationError::Unavailable)?;
                (
                    start,
                    timer
                        .into_iter()
                        .map(|timer| (timer.place.key.clone(), timer))
                        .collect(),
                )
            }
            ref keys => (
                start_read(&self.engine).await?,
                read_timers(&self.store, job, keys).await?,
            ),
        };
        self.commit_after(start, job.into(), move |engine| {
            engine.change_timers(job, group, request, &stored)
        })
        .await
    }

    pub(super) async fn emit(
        &self,
        group: GroupId,
        attempt: AttemptId,
        items: Vec<Item>,
    ) -> Result<(), CommandError> {
        let start = start_read(&self.engine).await?;
        let listed = self
            .engine
            .query(move |engine| engine.run_listed_by(attempt))
            .await?;
        let mut stored = HashSet::new();
        let run = listed.filter(|(_, of)| *of == group).map(|(run, _)| run);
        if let Some(run) = run {
            let keys = Vec::from_iter(items.iter().map(|item| item.key.as_str()));
            let found = store::work::by_keys(
                self.store.replanning_readers(),
                WorkOwner::Items(run),
                &keys,
            )
            .await?;
            stored.extend(found.into_iter().map(|item| item.place.key));
        }
        let add = move |engine: &mut Engine| {
            run.ok_or(Conflict::WrongAttempt)?;
            Ok(engine.add_items(attempt, items, |key| stored.contains(key))?)
        };
        self.commit_after(start, attempt.into(), add).await
    }

    /// Takes the items out of the results that are a first task's list. The engine must get those results afterwards.
    pub(super) async fn take_lists(
        &self,
        reports: &[Report],
        scope: &GroupScope,
    ) -> Result<(), CommandError> {
        let has_list = |report: &&Report| {
            report.state == RunState::Succeeded && Item::may_be_list(&report.message)
        };
        let attempts = Vec::from_iter(reports.iter().filter(has_list).map(|report| report.attempt));
        if attempts.is_empty() {
            return Ok(());
        }
        let groups = move |engine: &mut Engine| {
            let group_of = |attempt| Some((attempt, engine.run_listed_by(attempt)?.1));
            HashMap::<_, _>::from_iter(attempts.into_iter().filter_map(group_of))
        };
        let groups = self.engine.query(groups).await?;
        for report in reports.iter().filter(has_list) {
            if let Some(group) = groups
                .get(&report.attempt)
                .filter(|group| scope.includes(**group))
            {
                self.take_list(*group, report).await?;
            }
        }
        Ok(())
    }

    async fn take_list(&self, group: GroupId, report: &Report) -> Result<(), CommandError> {
        let attempt = report.attempt;
        let message = report.message.clone();
        let read = tokio::task::spawn_blocking(move || read_list(&message)).await;
        let mut items = match read.map_err(|_| OperationError::Unavailable)? {
            None => return Ok(()),
            Some(Ok(items)) => items.into_iter(),
            Some(Err(reason)) => {
                return Ok(self
                    .engine
                    .commit(move |engine| engine.refuse_list(attempt, reason))
                    .await?);
            }
        };
        loop {
            match self
                .emit(group, attempt, items.by_ref().take(MAX_BATCH).collect())
                .await
            {
                Ok(()) if items.len() > 0 => {}
                // After a conflict the run has been stopped, or has given the attempt up.
                Ok(()) | Err(CommandError::Operation(OperationError::Conflict(_))) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }

    /// Runs an action that rests on a read, unless the partition has changed hands since its `start`.
    async fn commit_after<T: Send + 'static>(
        &self,
        start: ReadStart,
        partition: Partition,
        action: impl FnOnce(&mut Engine) -> Result<T, OperationError> + Send + 'static,
    ) -> Result<T, CommandError> {
        let partitions = Partitions::only(partition);
        let epochs = among(&start.epochs, partitions).ok_or(CommandError::NotOwner)?;
        let with_mark = move |engine: &mut Engine| {
            let _start = start;
            action(engine)
        };
        self.commit_at(partitions, epochs, with_mark).await
    }
}

/// Gives `None` if the message is no list.
fn read_list(message: &str) -> Option<Result<Vec<Item>, Reason>> {
    let items = Item::list_from_json(message)?;
    if items.len() > MAX_ITEMS {
        return Some(Err(Reason::TooManyItems {
            max: MAX_ITEMS as u32,
        }));
    }
    let valid: Result<_, _> = items
        .into_iter()
        .enumerate()
        .map(|(index, item)| validate_item(index, item))
        .collect();
    Some(valid.map_err(|error| Reason::BadItem {
        detail: error.to_string(),
    }))
}
