//! Finds the lines of logs that have a text. A log lies in chunks, in the tail that is stored with its attempt, or in both.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use onbeat_model::{AttemptId, GroupId, JobId, LogCursor, RunId, Time};
use onbeat_records::{AttemptRecord, LogTail, RunRecord};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};

use super::{Needle, fans_out, further_attempts, has_row, item_pages, of_the_run};
use crate::connection::Db;
use crate::error::Result;
use crate::reading::skip_unreadable_at;
use crate::run_lists::{Filter, Windows, first_lot};
use crate::runs;
use crate::sql::{as_i64, padded};
use crate::stored::{decode_item_attempts, to_time};
use crate::tables::{attempt, log_chunk, run, work};

/// One statement reads this many chunks, which is at most 8 MB, of at most as many logs.
const CHUNKS_AT_ONCE: usize = 64;
/// A number above that of any line.
const END_OF_LOG: u64 = i64::MAX.cast_unsigned();

pub struct LineMatch {
    pub run: RunHead,
    pub attempt: AttemptId,
    pub item: Option<String>,
    pub number: u64,
    pub text: String,
}

/// What a match says of its run.
#[derive(Clone, Copy)]
pub struct RunHead {
    pub id: RunId,
    pub job: JobId,
    pub group: GroupId,
    pub scheduled_at: Time,
}

/// Runs pass from a window to `candidates`, and then as their logs to `queue`.
pub struct LogSearch {
    needle: Needle,
    windows: Windows,
    /// The cursor with which the search began, until it has come to that run.
    start: Option<LogCursor>,
    candidates: VecDeque<Candidate>,
    queue: VecDeque<Part>,
}

/// A run whose logs may have the text.
struct Candidate {
    run: RunHead,
    /// Without this, only the chunks of the run's first attempt can match, and its row need not be read.
    needs_record: bool,
}

enum Part {
    Log(Log),
    Items(Items),
}

struct Log {
    run: RunHead,
    attempt: AttemptId,
    item: Option<ItemPlace>,
    tail: Option<Box<LogTail>>,
    /// The lines below this number are left.
    below: u64,
}

#[derive(Clone)]
struct ItemPlace {
    key: String,
    /// The key above the item's page.
    page_below: String,
}

/// The items of a fan-out that are left, as a [`LogCursor`] describes them.
struct Items {
    run: RunHead,
    below: String,
    line: Option<(AttemptId, u64)>,
    /// If no item has a chunk, the database can leave out those whose tails do not match.
    have_chunks: bool,
}

struct Chunk {
    attempt: AttemptId,
    first_line: u64,
    text: String,
}

impl LogSearch {
    pub async fn open(
        db: &impl Db,
        mut filter: Filter,
        needle: Needle,
        start: Option<LogCursor>,
    ) -> Result<Self> {
        filter.before = start
            .as_ref()
            .map(|start| RunId(start.run.0.saturating_add(1)));
        Ok(Self {
            needle,
            windows: Windows::open(db, &filter).await?,
            start,
            candidates: VecDeque::new(),
            queue: VecDeque::new(),
        })
    }

    /// Gives the cursor with which the search would go on, or `None` at its end.
    pub fn cursor(&self) -> Option<LogCursor> {
        Some(match self.queue.front() {
            Some(Part::Log(log)) => LogCursor {
                run: log.run.id,
                items_below: log.item.as_ref().map(|item| item.page_below.clone()),
                line: Some((log.attempt, log.below)),
            },
            Some(Part::Items(items)) => LogCursor {
                run: items.run.id,
                items_below: Some(items.below.clone()),
                line: items.line,
            },
            None => {
                let candidate = self.candidates.front().map(|candidate| candidate.run.id);
                self.start_in(candidate.or(self.windows.next_id())?)
            }
        })
    }

    /// Does a little of the search, and gives up to `limit` matches.
    pub async fn step(&mut self, db: &impl Db, limit: usize) -> Result<Vec<LineMatch>> {
        if self.queue.is_empty() {
            if self.candidates.is_empty() {
                self.read_window(db).await?;
            }
            self.queue_runs(db).await?;
        }
        if let Some(Part::Items(items)) = self
            .queue
            .pop_front_if(|part| matches!(part, Part::Items(_)))
        {
            self.queue_items(db, items).await?;
        }
        self.search_logs(db, limit).await
    }

    fn start_in(&self, run: RunId) -> LogCursor {
        let start = self.start.clone().filter(|start| start.run == run);
        start.unwrap_or(LogCursor::at(run))
    }

    async fn read_window(&mut self, db: &impl Db) -> Result<()> {
        let in_first_tail = self.needle.may_be_in(db, run::Column::FirstAttempt);
        let in_further_tail = self.needle.may_be_in(db, attempt::Column::Facts);
        let in_own_row = Condition::any().add(in_first_tail).add(fans_out());
        let may_match = Condition::any()
            .add(has_row(of_the_run::<log_chunk::Entity>(
                log_chunk::Column::RunId,
            )))
            .add(in_own_row.clone())
            .add(has_row(further_attempts().filter(in_further_tail)));
        let needs_record = in_own_row.add(has_row(further_attempts()));
        let needs_record =
            Expr::case(needs_record, Expr::Constant(1.into())).finally(Expr::Constant(0.into()));
        let needs_record = as_i64(db, needs_record.into());
        let head = [
            run::Column::Id,
            run::Column::JobId,
            run::Column::GroupId,
            run::Column::ScheduledAt,
        ];
        let rows = self.windows.read(db, |runs| {
            let runs = runs.filter(may_match.clone()).columns(head);
            runs.expr_as(needs_record.clone(), "needs_record")
        });
        let mut rows: Vec<(i64, i32, i32, i64, i64)> = rows.await?;
        rows.sort_unstable_by_key(|(id, ..)| Reverse(*id));
        for (id, job, group, scheduled_at, needs_record) in rows {
            let candidate = to_time(scheduled_at).map(|scheduled_at| Candidate {
                run: RunHead {
                    id: RunId(id),
                    job: JobId(job),
                    group: GroupId(group),
                    scheduled_at,
                },
                needs_record: needs_record != 0,
            });
            self.candidates
                .extend(skip_unreadable_at(db, run::Column::Id, id, candidate)?);
        }
        Ok(())
    }

    /// Queues the logs of as many candidates as may be read at once.
    async fn queue_runs(&mut self, db: &impl Db) -> Result<()> {
        let to_read = self
            .candidates
            .iter()
            .filter(|candidate| candidate.needs_record);
        let to_read = Vec::from_iter(to_read.map(|candidate| candidate.run.id));
        let lot = first_lot(db, to_read.into_iter()).await?;
        let records = runs::get_many(db, &lot).await?;
        let mut records = HashMap::<_, _>::from_iter(records.into_iter().map(|run| (run.id, run)));
        let is_ready =
            |candidate: &mut Candidate| !candidate.needs_record || lot.contains(&candidate.run.id);
        while let Some(Candidate { run, needs_record }) = self.candidates.pop_front_if(is_ready) {
            let start = self.start_in(run.id);
            if let Some(record) = records.remove(&run.id) {
                self.queue_run(db, run, record, start).await?;
            } else if !needs_record {
                let log = Log {
                    run,
                    attempt: AttemptId(run.id.0),
                    item: None,
                    tail: None,
                    below: END_OF_LOG,
                };
                self.queue.extend(left_of(vec![log], start.line));
            }
        }
        Ok(())
    }

    async fn queue_run(
        &mut self,
        db: &impl Db,
        run: RunHead,
        record: RunRecord,
        start: LogCursor,
    ) -> Result<()> {
        let mut items = None;
        if record.facts.fan_out.is_some() {
            items = Some(Part::Items(Items {
                run,
                have_chunks: has_item_chunks(db, &record).await?,
                below: start.items_below.clone().unwrap_or_default(),
                line: start.line.filter(|_| start.items_below.is_some()),
            }));
        }
        if start.items_below.is_none() {
            let logs = record
                .attempts
                .into_iter()
                .map(|attempt| Log::of(run, attempt, None));
            self.queue.extend(left_of(logs.collect(), start.line));
        }
        self.queue.extend(items);
        Ok(())
    }

    /// Puts the logs of a page of items at the front of the queue.
    async fn queue_items(&mut self, db: &impl Db, items: Items) -> Result<()> {
        let page = item_pages::below(db, items.run.id, &items.below).await?;
        let in_tail = (!items.have_chunks).then(|| self.needle.may_be_in(db, work::Column::Facts));
        let rows: Vec<(String, String)> = page
            .items
            .filter(work::Column::Facts.is_not_null())
            .apply_if(in_tail, QueryFilter::filter)
            .select_only()
            .columns([work::Column::WorkKey, work::Column::Facts])
            .into_tuple()
            .all(db)
            .await?;
        let mut logs = Vec::new();
        for (key, facts) in rows {
            let attempts = decode_item_attempts(&facts);
            let attempts = skip_unreadable_at(db, work::Column::Owner, items.run.id.0, attempts)?;
            let place = ItemPlace {
                key,
                page_below: items.below.clone(),
            };
            let log = |attempt| Log::of(items.run, attempt, Some(place.clone()));
            logs.extend(attempts.into_iter().flatten().map(log));
        }
        if let Some(below) = page.next_below {
            self.queue.push_front(Part::Items(Items {
                below,
                line: None,
                ..items
            }));
        }
        for log in left_of(logs, items.line).into_iter().rev() {
            self.queue.push_front(log);
        }
        Ok(())
    }

    /// Searches the logs at the front of the queue, as far as one read of chunks goes.
    async fn search_logs(&mut self, db: &impl Db, limit: usize) -> Result<Vec<LineMatch>> {
        let (attempts, below) = self.next_read();
        let chunks = read_chunks(db, &attempts, below).await?;
        // A full read may have stopped anywhere, even within a log.
        let stop = chunks.last().filter(|_| chunks.len() == CHUNKS_AT_ONCE);
        let mut matches = Vec::new();
        for attempt in attempts {
            let read_down_to = match stop {
                Some(stop) if stop.attempt > attempt => break,
                Some(stop) if stop.attempt == attempt => stop.first_line,
                _ => 1,
            };
            let Some(Part::Log(log)) = self.queue.front_mut() else {
                break;
            };
            let own = chunks.iter().filter(|chunk| chunk.attempt == attempt);
            matches.extend(log.search(&self.needle, own, read_down_to, limit - matches.len()));
            if log.below > 1 {
                break;
            }
            self.queue.pop_front();
            if matches.len() >= limit {
                break;
            }
        }
        Ok(matches)
    }

    /// Chooses the attempts whose chunks the key gives in the order of the queue, and the line that they are below.
    /// A log that has been begun is read by itself.
    fn next_read(&self) -> (Vec<AttemptId>, u64) {
        let mut attempts: Vec<AttemptId> = Vec::new();
        for part in self.queue.iter().take(CHUNKS_AT_ONCE) {
            match (part, attempts.last()) {
                (Part::Log(log), None) if log.below < END_OF_LOG => {
                    return (vec![log.attempt], log.below);
                }
                (Part::Log(log), last) if last.is_none_or(|last| log.attempt < *last) => {
                    attempts.push(log.attempt)
                }
                _ => break,
            }
        }
        (attempts, END_OF_LOG)
    }
}

impl Log {
    fn of(run: RunHead, attempt: AttemptRecord, item: Option<ItemPlace>) -> Self {
        Self {
            run,
            attempt: attempt.id,
            item,
            tail: attempt.log_tail,
            below: END_OF_LOG,
        }
    }

    /// Searches the lines that are left, down to the line `lowest`, and notes how far it has got. `chunks` descend.
    fn search<'c>(
        &mut self,
        needle: &Needle,
        chunks: impl Iterator<Item = &'c Chunk>,
        lowest: u64,
        limit: usize,
    ) -> Vec<LineMatch> {
        let numbers: Range<u64> = lowest..self.below;
        let is_left = |(number, _): &(u64, &str)| numbers.contains(number);
        // A line may be stored both in a chunk and in the tail.
        let mut lines = BTreeMap::new();
        for chunk in chunks {
            if lines.len() < limit {
                lines.extend(
                    needle
                        .lines_in(chunk.first_line, &chunk.text)
                        .filter(is_left),
                );
            }
        }
        if let Some(tail) = &self.tail {
            lines.extend(
                needle
                    .lines_in(tail.first_line.max(1), &tail.text)
                    .filter(is_left),
            );
        }
        let to_match = |(number, line): (u64, &str)| LineMatch {
            run: self.run,
            attempt: self.attempt,
            item: self.item.as_ref().map(|item| item.key.clone()),
            number,
            text: needle.excerpt(line).unwrap_or_default(),
        };
        let matches = Vec::from_iter(lines.into_iter().rev().take(limit).map(to_match));
        let last = matches.last().filter(|_| matches.len() == limit);
        self.below = last.map_or(lowest, |last| last.number);
        matches
    }
}

/// Sorts logs by descending attempt, and leaves out what lies before a cursor's `line`.
fn left_of(mut logs: Vec<Log>, line: Option<(AttemptId, u64)>) -> Vec<Part> {
    logs.sort_unstable_by_key(|log| Reverse(log.attempt));
    if let Some((attempt, below)) = line {
        logs.retain(|log| log.attempt <= attempt);
        if let Some(begun) = logs.first_mut().filter(|log| log.attempt == attempt) {
            begun.below = below.min(END_OF_LOG);
        }
    }
    logs.into_iter().map(Part::Log).collect()
}

async fn read_chunks(db: &impl Db, attempts: &[AttemptId], below: u64) -> Result<Vec<Chunk>> {
    use log_chunk::Column;
    if attempts.is_empty() {
        return Ok(Vec::new());
    }
    let rows: Vec<(i64, i64, String)> = log_chunk::Entity::find()
        .filter(Column::AttemptId.is_in(padded(attempts.iter().map(|attempt| attempt.0))))
        .filter(Column::Line.lt(below.cast_signed()))
        .select_only()
        .columns([Column::AttemptId, Column::Line, Column::Text])
        .order_by_desc(Column::AttemptId)
        .order_by_desc(Column::Line)
        .limit(CHUNKS_AT_ONCE as u64)
        .into_tuple()
        .all(db)
        .await?;
    let to_chunk = |(attempt, line, text): (i64, i64, String)| Chunk {
        attempt: AttemptId(attempt),
        first_line: line.cast_unsigned(),
        text,
    };
    Ok(rows.into_iter().map(to_chunk).collect())
}

async fn has_item_chunks(db: &impl Db, run: &RunRecord) -> Result<bool> {
    let own = run.attempts.iter().map(|attempt| attempt.id.0);
    let of_item: Option<i64> = log_chunk::Entity::find()
        .filter(log_chunk::Column::RunId.eq(run.id.0))
        .filter(log_chunk::Column::AttemptId.is_not_in(own))
        .select_only()
        .column(log_chunk::Column::AttemptId)
        .into_tuple()
        .one(db)
        .await?;
    Ok(of_item.is_some())
}
