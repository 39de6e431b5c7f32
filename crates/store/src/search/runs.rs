//! Finds the runs that have a text in their parameters, keys or results, or in those of their items.

use std::cmp::Reverse;
use std::collections::VecDeque;

use onbeat_model::{Found, Reason, RunId, SearchedField, placeholder};
use onbeat_records::{AttemptRecord, RunRecord, WorkFacts, WorkRecord};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, QueryFilter, QuerySelect};

use super::item_pages::{self, ITEMS_PER_PAGE};
use super::{Needle, fans_out, further_attempts, has_row};
use crate::connection::Db;
use crate::error::Result;
use crate::reading::decode_all;
use crate::run_lists::{Filter, Windows, first_lot};
use crate::tables::{attempt, run, work};
use crate::{runs, work_rows};

/// One statement reads items with about this many bytes of parameters.
const ITEM_BYTES_AT_ONCE: u64 = 4 << 20;

pub struct RunSearch {
    needle: Needle,
    windows: Windows,
    /// The runs of the latest window that may match, and have not been read yet.
    candidates: VecDeque<RunId>,
    loaded: VecDeque<RunRecord>,
    /// The first loaded run does not match by itself, and its items below this key are next.
    items_below: Option<String>,
}

impl RunSearch {
    pub async fn open(db: &impl Db, filter: &Filter, needle: Needle) -> Result<Self> {
        Ok(Self {
            needle,
            windows: Windows::open(db, filter).await?,
            candidates: VecDeque::new(),
            loaded: VecDeque::new(),
            items_below: None,
        })
    }

    /// Gives the `before` of a filter with which the search would go on, or `None` at its end.
    pub fn cursor(&self) -> Option<RunId> {
        let loaded = self.loaded.front().map(|run| run.id);
        let next = loaded
            .or(self.candidates.front().copied())
            .or(self.windows.next_id())?;
        Some(RunId(next.0.saturating_add(1)))
    }

    /// Does a little of the search, and gives up to `limit` matches.
    pub async fn step(&mut self, db: &impl Db, limit: usize) -> Result<Vec<(RunRecord, Found)>> {
        if let Some(below) = self.items_below.take() {
            return Ok(Vec::from_iter(self.search_items(db, &below).await?));
        }
        if self.loaded.is_empty() && self.candidates.is_empty() {
            self.read_window(db).await?;
        }
        if self.loaded.is_empty() {
            let lot = first_lot(db, self.candidates.iter().copied()).await?;
            self.loaded
                .extend(runs::get_many(db, &lot).await?.into_iter().rev());
            self.candidates.drain(..lot.len());
        }
        let mut matches = Vec::new();
        while matches.len() < limit
            && let Some(run) = self.loaded.pop_front()
        {
            match find_in_run(&self.needle, &run).await {
                Some(found) => matches.push((run, found)),
                None if run.facts.fan_out.is_some() => {
                    self.loaded.push_front(run);
                    self.items_below = Some(String::new());
                    break;
                }
                None => {}
            }
        }
        Ok(matches)
    }

    async fn read_window(&mut self, db: &impl Db) -> Result<()> {
        let needle = &self.needle;
        let in_attempts = may_give(needle, db, attempt::Column::Facts);
        let may_match = Condition::any()
            .add(needle.may_be_in(db, run::Column::IdempotencyKey))
            .add(may_give(needle, db, run::Column::Facts))
            .add(may_give(needle, db, run::Column::FirstAttempt))
            .add(fans_out())
            .add(has_row(further_attempts().filter(in_attempts)));
        let ids = self.windows.read(db, |runs| {
            runs.filter(may_match.clone()).column(run::Column::Id)
        });
        let mut ids: Vec<i64> = ids.await?;
        ids.sort_unstable_by_key(|id| Reverse(*id));
        self.candidates = ids.into_iter().map(RunId).collect();
        Ok(())
    }

    /// Searches a page of the first loaded run's items.
    async fn search_items(
        &mut self,
        db: &impl Db,
        below: &str,
    ) -> Result<Option<(RunRecord, Found)>> {
        let Some(run) = self.loaded.front() else {
            return Ok(None);
        };
        let largest = run
            .facts
            .fan_out
            .as_ref()
            .map_or(0, |fan_out| fan_out.largest);
        let limit = (ITEM_BYTES_AT_ONCE / (u64::from(largest) + 1)).clamp(1, ITEMS_PER_PAGE);
        let may_match = [
            work::Column::WorkKey,
            work::Column::Params,
            work::Column::Facts,
        ]
        .map(|column| self.needle.may_be_in(db, column))
        .into_iter()
        .fold(Condition::any(), Condition::add);
        let page = item_pages::below(db, run.id, below).await?;
        let rows = page.items.filter(may_match).limit(limit).all(db).await?;
        let items = decode_all(db, &rows, work_rows::from_row)?;
        let found = items
            .iter()
            .find_map(|item| find_in_item(&self.needle, item));
        let cut_at = rows.last().filter(|_| rows.len() as u64 == limit);
        let next_below = cut_at.map(|row| row.work_key.clone()).or(page.next_below);
        if found.is_none() && next_below.is_some() {
            self.items_below = next_below;
            return Ok(None);
        }
        Ok(self.loaded.pop_front().zip(found))
    }
}

/// The condition that a column may have the text, or a placeholder that may stand for it.
fn may_give(needle: &Needle, db: &impl Db, column: impl ColumnTrait) -> Expr {
    sea_orm::ExprTrait::or(needle.may_be_in(db, column), column.like("%${%"))
}

async fn find_in_run(needle: &Needle, run: &RunRecord) -> Option<Found> {
    let params = &run.facts.params;
    let timer_key = run.facts.timer.as_ref().map(|timer| &*timer.key);
    let keys = run.idempotency_key.as_deref().into_iter().chain(timer_key);
    let of_shards = run
        .attempts
        .iter()
        .filter_map(|attempt| attempt.shard_params.as_deref());
    let stored = find(needle, SearchedField::Key, keys)
        .or_else(|| {
            find(
                needle,
                SearchedField::Params,
                of_shards.chain([params.as_str()]),
            )
        })
        .or_else(|| find(needle, SearchedField::Result, results(&run.attempts)));
    if stored.is_some() {
        return stored;
    }
    let has_placeholders = placeholder::is_used_in(params);
    for attempt in &run.attempts {
        if has_placeholders
            || attempt
                .shard_params
                .as_deref()
                .is_some_and(placeholder::is_used_in)
        {
            let filled_in = run.expansion(attempt).params(params);
            if let Some(found) = find(needle, SearchedField::Params, [filled_in.as_str()]) {
                return Some(found);
            }
            // A thousand shards may each have a megabyte of parameters.
            tokio::task::consume_budget().await;
        }
    }
    None
}

fn find_in_item(needle: &Needle, item: &WorkRecord) -> Option<Found> {
    let WorkFacts::Item { attempts, .. } = &item.facts else {
        return None;
    };
    let key = &*item.place.key;
    let found = find(needle, SearchedField::Key, [key])
        .or_else(|| find(needle, SearchedField::Params, item.params.as_deref()))
        .or_else(|| find(needle, SearchedField::Result, results(attempts)))?;
    Some(Found {
        item: Some(key.to_owned()),
        ..found
    })
}

/// Gives what executors have reported, and the note of whoever marked an attempt as succeeded.
fn results(attempts: &[AttemptRecord]) -> impl Iterator<Item = &str> {
    attempts.iter().flat_map(|attempt| {
        let note = match &attempt.reason {
            Some(Reason::MarkedSucceeded { note, .. }) => note.as_str(),
            _ => "",
        };
        [attempt.message.as_str(), note]
    })
}

fn find<'t>(
    needle: &Needle,
    field: SearchedField,
    texts: impl IntoIterator<Item = &'t str>,
) -> Option<Found> {
    let text = texts.into_iter().find_map(|text| needle.excerpt(text))?;
    Some(Found {
        field,
        item: None,
        text,
    })
}
