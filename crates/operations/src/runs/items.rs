//! The operations on a fan-out's items: for users, and for the executors that run its first task and its `then`.

use onbeat_model::{
    AttemptId, Conflict, GroupId, Item, ItemFilter, ItemState, OperationError, Page, Right, RunId,
    Subject, validate_item, validate_key,
};
use onbeat_protocol::link::{self, ItemResult, MAX_BATCH};
use onbeat_records::{Command, RunRecord, WorkOwner, WorkRecord, item_cursor};
use onbeat_store::{self as store, Db};

use super::Runs;
use super::page_size::MAX_PAGE_BYTES;
use crate::caller::Caller;
use crate::lookup;

const RESULTS_PER_PAGE: u32 = 500;

/// A page of results ends with the one that brings it to this many bytes, so that it fits into a frame.
const MAX_RESULTS_BYTES: usize = 1 << 20;

/// A cursor of results counts the runs before its own in steps of this, which is above any item cursor.
const CURSORS_PER_RUN: i64 = 1_000_000_000;

/// How many timers or items a page may have, if the parameters of each can be this large.
pub(crate) fn max_listed(wanted: u32, largest_params: u32) -> usize {
    (MAX_PAGE_BYTES / (largest_params as usize + 1)).min(wanted as usize)
}

impl Runs {
    /// Lists a run's items, the failed ones first. An item that changes its state between two pages may be in both, or
    /// in neither.
    pub async fn items(
        &self,
        caller: &Caller,
        id: RunId,
        filter: &ItemFilter,
    ) -> Result<Page<Item>, OperationError> {
        let size = filter.page_size()?;
        let db = self.store.read().await?;
        let run = lookup::run(&db, caller, Right::View, id).await?;
        if let Some(key) = &filter.key {
            let item = find(&db, id, key, "key")
                .await?
                .and_then(|item| run.view_item(&item));
            let is_wanted = |item: &Item| filter.state.is_none_or(|state| state == item.state);
            return Ok(Page::whole(Vec::from_iter(item.filter(is_wanted))));
        }
        let is_wanted = |stored: &ItemState| {
            filter
                .state
                .is_none_or(|state| state == run.shown_item_state(*stored))
        };
        let states = Vec::from_iter(ItemState::ALL.iter().copied().filter(is_wanted));
        let limit = max_listed(size, largest_params(&run));
        let page = store::items::page(&db, id, &states, filter.cursor.unwrap_or(0), limit).await?;
        Ok(Page {
            items: page
                .records
                .iter()
                .filter_map(|item| run.view_item(item))
                .collect(),
            next: page.next.map(|next| next.position),
        })
    }

    /// Adds items to the run whose first task this attempt of the group is.
    pub async fn emit(
        &self,
        group: GroupId,
        attempt: AttemptId,
        items: Vec<link::Item>,
    ) -> Result<(), OperationError> {
        if items.len() > MAX_BATCH {
            return Err(onbeat_model::InputError::TooMany { max: MAX_BATCH }
                .at("items")
                .into());
        }
        let items = items
            .into_iter()
            .enumerate()
            .map(|(index, item)| validate_item(index, item));
        let command = Command::Emit(group, attempt, items.collect::<Result<_, _>>()?);
        self.runtime.command(attempt.into(), command).await?;
        Ok(())
    }

    /// Gives a page of the results that an attempt of `then` sees: the successes of the runs that its run repeats, and
    /// then all of its own.
    pub async fn item_results(
        &self,
        group: GroupId,
        attempt: AttemptId,
        cursor: Option<i64>,
    ) -> Result<Page<ItemResult>, OperationError> {
        let db = self.store.read().await?;
        let is_its_run = |run: &RunRecord| {
            run.group == group && run.has(|other| other.id == attempt && other.is_then)
        };
        let run = store::runs::of_attempts(&db, &[attempt]).await?.pop();
        let run = run.filter(is_its_run).ok_or(Conflict::WrongAttempt)?;
        let earlier_runs = run
            .facts
            .fan_out
            .as_ref()
            .map_or(&[][..], |fan_out| &fan_out.earlier_runs);
        require_stored(&db, earlier_runs).await?;

        let cursor = cursor.unwrap_or(0).max(0);
        let run_number = cursor / CURSORS_PER_RUN;
        let (source, states) = match earlier_runs.get(run_number as usize) {
            Some(earlier) => (*earlier, &[ItemState::Succeeded][..]),
            None => (run.id, ItemState::ALL),
        };
        let limit = max_listed(RESULTS_PER_PAGE, largest_params(&run));
        let page = store::items::page(&db, source, states, cursor % CURSORS_PER_RUN, limit).await?;
        let mut next = page
            .next
            .map(|next| next.position)
            .or((source != run.id).then_some(CURSORS_PER_RUN));
        let mut items = Vec::new();
        let mut bytes = 0;
        for record in &page.records {
            if bytes >= MAX_RESULTS_BYTES {
                next = record
                    .item_state()
                    .map(|state| item_cursor(state, record.place.position));
                break;
            }
            if let Some(Item {
                key,
                params,
                state,
                message,
                ..
            }) = run.view_item(record)
            {
                bytes += key.len() + params.len() + message.len();
                items.push(ItemResult {
                    key,
                    params,
                    succeeded: state == ItemState::Succeeded,
                    message,
                });
            }
        }
        Ok(Page {
            items,
            next: next.map(|next| (run_number * CURSORS_PER_RUN).saturating_add(next)),
        })
    }
}

fn largest_params(run: &RunRecord) -> u32 {
    run.facts
        .fan_out
        .as_ref()
        .map_or(0, |fan_out| fan_out.largest)
}

/// Finds the item whose key is in a request's `field`.
async fn find(
    db: &impl Db,
    run: RunId,
    key: &str,
    field: &str,
) -> Result<Option<WorkRecord>, OperationError> {
    let key = validate_key(key).map_err(|error| error.at(field))?;
    Ok(store::work::by_keys(db, WorkOwner::Items(run), &[&key])
        .await?
        .pop())
}

/// Gives the run with the attempts of one of its items in place of its own.
pub(super) async fn with_attempts_of(
    db: &impl Db,
    mut run: RunRecord,
    key: &str,
) -> Result<RunRecord, OperationError> {
    let item = find(db, run.id, key, "item").await?;
    match item.map(|item| item.facts) {
        Some(onbeat_records::WorkFacts::Item { attempts, .. }) if !attempts.is_empty() => {
            run.attempts = attempts;
            run.facts.fan_out = None;
        }
        // The item has no log yet, and gets none once its run is past its items.
        Some(_) => run
            .attempts
            .retain(|attempt| attempt.is_then && attempt.cleared_at.is_none()),
        None => return Err(OperationError::NotFound(Subject::Item)),
    }
    Ok(run)
}

pub(super) async fn require_stored(db: &impl Db, runs: &[RunId]) -> Result<(), OperationError> {
    if store::runs::stored_among(db, runs).await?.len() < runs.len() {
        return Err(Conflict::EarlierItemsCleared.into());
    }
    Ok(())
}
