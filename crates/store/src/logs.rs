//! Attempts' logs, in chunks of whole lines. A log keeps its start and its end; a gap in the line
//! numbers is where the rest was. A chunk without text stands for lines that could not be kept.
//!
//! The last lines may be stored with the attempt instead, as its [`LogTail`].

use std::collections::{BTreeMap, HashMap};

use onbeat_model::{AttemptId, GapCause, GroupId, LogGap, RunId};
use onbeat_protocol::link::{LOG_KEPT_EACH_END, MAX_LOG_CHUNK, MAX_LOG_LINE};
use onbeat_records::LogTail;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::connection::{Db, commit};
use crate::error::Result;
use crate::open::OpenError;
use crate::refusal;
use crate::store::Store;
use crate::tables::log_chunk;
use crate::{bulk, runs};

const KEPT_EACH_END: i64 = LOG_KEPT_EACH_END as i64;
const PAGE_BYTES: i64 = 256 << 10;
const PAGE_CHUNKS: u64 = 5000;
/// The highest line number. It is far above any real log's, and far below where adding to it
/// overflows.
const LAST_LINE: u64 = 1 << 53;

/// Consecutive whole lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Lines {
    pub first: u64,
    /// One more than the number of the last line.
    pub next: u64,
    pub text: String,
}

impl Lines {
    pub fn new(first: u64, mut text: String) -> Self {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let first = first.clamp(1, LAST_LINE);
        Self {
            first,
            next: first + text.matches('\n').count() as u64,
            text,
        }
    }

    /// Brings text of any length within the limits that executors keep to.
    pub fn split(first: u64, text: &str) -> Vec<Self> {
        let mut chunks = vec![Self::new(first, String::new())];
        for line in text.lines() {
            let kept = &line[..line.floor_char_boundary(MAX_LOG_LINE)];
            let label = if kept.len() < line.len() {
                format!(" [{} bytes cut]", line.len() - kept.len())
            } else {
                String::new()
            };
            if let Some(full) = chunks
                .last()
                .filter(|chunk| chunk.text.len() + kept.len() + label.len() >= MAX_LOG_CHUNK)
            {
                chunks.push(Self::new(full.next, String::new()));
            }
            if let Some(chunk) = chunks.last_mut() {
                chunk.text.extend([kept, &label, "\n"]);
                chunk.next += 1;
            }
        }
        chunks
    }

    fn starting_at(mut self, line: u64) -> Self {
        let skipped = line.saturating_sub(self.first).min(self.next - self.first);
        let start: usize = self
            .text
            .split_inclusive('\n')
            .take(skipped as usize)
            .map(str::len)
            .sum();
        self.text.drain(..start);
        Self {
            first: self.first + skipped,
            ..self
        }
    }
}

impl From<&LogTail> for Lines {
    fn from(tail: &LogTail) -> Self {
        Self::new(tail.first_line, tail.text.clone())
    }
}

impl Store {
    pub fn has_room_for_logs(&self) -> bool {
        let disk = self.disk.as_ref();
        disk.is_none_or(|disk| disk.has_room_for_logs())
    }

    /// Appends lines to logs in a transaction of its own. Lines for which the disk is too full, or that the database
    /// refuses for good, are only noted as not kept. That is a success, so that no executor holds on to them.
    pub async fn append_logs(&self, group: GroupId, lines: Vec<(AttemptId, Lines)>) -> Result<()> {
        if !self.has_room_for_logs() {
            self.note_omission(group, &lines).await;
            return Ok(());
        }
        match self.write_logs(group, lines.clone()).await {
            Err(error) if refusal::is_permanent(&error) => self.write_each_log(group, lines).await,
            outcome => outcome,
        }
    }

    /// Appends lines that were copied from a listening executor. The run is given, because the attempt of an item that
    /// has succeeded cannot be found by its id. A full disk leaves them out, as the executor still has them.
    pub async fn append_copied_log(
        &self,
        run: RunId,
        attempt: AttemptId,
        lines: Vec<Lines>,
    ) -> Result<()> {
        if !self.has_room_for_logs() {
            return Ok(());
        }
        let db = self.write().await?;
        let stored = runs::stored_among(&db, &[run]).await?;
        let runs = stored.into_iter().map(|run| (attempt, run)).collect();
        append_to_runs(&db, &runs, BTreeMap::from([(attempt, lines)])).await?;
        commit(db).await
    }

    async fn write_logs(&self, group: GroupId, lines: Vec<(AttemptId, Lines)>) -> Result<()> {
        let db = self.write().await?;
        append(&db, group, lines).await?;
        commit(db).await
    }

    async fn write_each_log(&self, group: GroupId, lines: Vec<(AttemptId, Lines)>) -> Result<()> {
        for piece in lines {
            match self.write_logs(group, vec![piece.clone()]).await {
                Err(error) if refusal::is_permanent(&error) => {
                    let attempt = piece.0.0;
                    let cause = OpenError::cause_of(error);
                    tracing::error!(
                        attempt,
                        cause,
                        "the database refuses lines of a log, which are not kept"
                    );
                    self.note_omission(group, &[piece]).await;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn note_omission(&self, group: GroupId, lines: &[(AttemptId, Lines)]) {
        let noted = async {
            // Logs get nothing of the disk's reserve.
            let db = self.writers.begin_writing(None).await?;
            omit(&db, group, lines).await?;
            commit(db).await
        };
        if let Err(error) = noted.await {
            tracing::debug!(%error, "a gap in a log could not be noted");
        }
    }
}

/// Notes that lines were not kept. However many follow each other, they take one row.
pub async fn omit(db: &impl Db, group: GroupId, lines: &[(AttemptId, Lines)]) -> Result<()> {
    let mut ends = BTreeMap::new();
    for (attempt, lines) in lines {
        let end = ends.entry(*attempt).or_default();
        *end = lines.next.cast_signed().max(*end);
    }
    let attempts = Vec::from_iter(ends.keys().copied());
    let runs = runs::runs_of_attempts_in(db, group, &attempts).await?;
    for (attempt, end) in ends {
        let Some(run) = runs.get(&attempt) else {
            continue;
        };
        let stored = last_chunk(db, attempt).await?;
        let next = stored.as_ref().map_or(1, |row| row.next_line);
        if end <= next {
            continue;
        }
        if let Some(gap) = stored.as_ref().filter(|row| row.text.is_empty()) {
            log_chunk::Entity::update_many()
                .col_expr(log_chunk::Column::NextLine, Expr::value(end))
                .filter(log_chunk::Column::AttemptId.eq(attempt.0))
                .filter(log_chunk::Column::Line.eq(gap.line))
                .exec(db)
                .await?;
            continue;
        }
        let gap = log_chunk::Model {
            attempt_id: attempt.0,
            line: next,
            next_line: end,
            position: stored.map_or(0, |row| row.position + row.text.len() as i64),
            run_id: run.0,
            text: String::new(),
        };
        bulk::insert::<log_chunk::Entity>(db, [gap]).await?;
    }
    Ok(())
}

/// Appends lines to attempts' logs. It ignores lines that are stored already, and attempts that are
/// not the group's.
pub async fn append(db: &impl Db, group: GroupId, lines: Vec<(AttemptId, Lines)>) -> Result<()> {
    let mut by_attempt: BTreeMap<AttemptId, Vec<Lines>> = BTreeMap::new();
    for (attempt, lines) in lines {
        by_attempt.entry(attempt).or_default().push(lines);
    }
    let runs =
        runs::runs_of_attempts_in(db, group, &by_attempt.keys().copied().collect::<Vec<_>>())
            .await?;
    append_to_runs(db, &runs, by_attempt).await
}

/// Appends lines to the logs of those attempts that have a run.
async fn append_to_runs(
    db: &impl Db,
    runs: &HashMap<AttemptId, RunId>,
    by_attempt: BTreeMap<AttemptId, Vec<Lines>>,
) -> Result<()> {
    let mut rows: Vec<log_chunk::Model> = Vec::new();
    let mut trims = Vec::new();
    for (attempt, chunks) in by_attempt {
        let Some(run) = runs.get(&attempt) else {
            continue;
        };
        let stored = last_chunk(db, attempt).await?;
        let mut next = stored.as_ref().map_or(1, |row| row.next_line);
        let mut position = stored.map_or(0, |row| row.position + row.text.len() as i64);
        for chunk in chunks {
            let Lines {
                first,
                next: end,
                text,
            } = chunk.starting_at(next.cast_unsigned());
            if text.is_empty() {
                continue;
            }
            let line = first.cast_signed();
            let length = text.len();
            next = end.cast_signed();
            match rows.last_mut() {
                Some(row)
                    if (row.attempt_id, row.next_line) == (attempt.0, line)
                        && row.text.len() + length <= MAX_LOG_CHUNK =>
                {
                    row.text += &text;
                    row.next_line = next;
                }
                _ => rows.push(log_chunk::Model {
                    attempt_id: attempt.0,
                    line,
                    next_line: next,
                    position,
                    run_id: run.0,
                    text,
                }),
            }
            position += length as i64;
        }
        trims.extend(
            (position > 2 * KEPT_EACH_END)
                .then_some((attempt, position - KEPT_EACH_END - MAX_LOG_CHUNK as i64)),
        );
    }
    bulk::insert::<log_chunk::Entity>(db, rows).await?;
    for (attempt, until) in trims {
        let middle = log_chunk::Column::Position.between(KEPT_EACH_END, until);
        log_chunk::Entity::delete_many()
            .filter(log_chunk::Column::AttemptId.eq(attempt.0))
            .filter(middle)
            .exec(db)
            .await?;
    }
    Ok(())
}

/// Gives one more than the number of the last stored line, or `None` if nothing is stored.
pub async fn end(db: &impl Db, attempt: AttemptId, tail: Option<&LogTail>) -> Result<Option<u64>> {
    let of_chunks = last_chunk(db, attempt)
        .await?
        .map(|row| row.next_line.cast_unsigned());
    Ok(of_chunks.max(tail.map(|tail| Lines::from(tail).next)))
}

/// Reads a page from line `from` on, with a label in the place of lines that were cut.
pub async fn read(
    db: &impl Db,
    attempt: AttemptId,
    tail: Option<&LogTail>,
    from: u64,
) -> Result<Lines> {
    Ok(read_with_gaps(db, attempt, tail, from).await?.0)
}

/// Like [`read`], and says which of the page's lines are labels.
pub async fn read_with_gaps(
    db: &impl Db,
    attempt: AttemptId,
    tail: Option<&LogTail>,
    from: u64,
) -> Result<(Lines, Vec<LogGap>)> {
    let mut gaps = Vec::new();
    let mut page = Lines::new(from, String::new());
    let mut chunks = page_of_chunks(db, attempt, page.first).await?;
    if let Some(tail) = tail.map(Lines::from) {
        let read_until = chunks.last().map_or(page.first, |chunk| chunk.next);
        let is_last_page = end(db, attempt, None).await? <= Some(read_until);
        chunks.extend((is_last_page && tail.next > read_until).then_some(tail));
    }
    let mut position = 0;
    for chunk in chunks {
        let chunk = chunk.starting_at(page.next);
        let missing = [
            (GapCause::Cut, chunk.first.saturating_sub(page.next)),
            (
                GapCause::NotKept,
                if chunk.text.is_empty() {
                    chunk.next - chunk.first
                } else {
                    0
                },
            ),
        ];
        for (cause, lines) in missing.into_iter().filter(|(_, lines)| *lines > 0) {
            page.text += &gap_label(cause, lines);
            gaps.push(LogGap {
                position,
                lines,
                cause,
            });
            position += 1;
        }
        position += chunk.text.matches('\n').count();
        page.text += &chunk.text;
        page.next = chunk.next;
    }
    Ok((page, gaps))
}

async fn page_of_chunks(db: &impl Db, attempt: AttemptId, from: u64) -> Result<Vec<Lines>> {
    let rest = || {
        chunks_of(attempt)
            .filter(log_chunk::Column::NextLine.gt(from.cast_signed()))
            .order_by_asc(log_chunk::Column::Line)
    };
    let Some(start) = rest().one(db).await? else {
        return Ok(Vec::new());
    };
    let rows = rest()
        .filter(log_chunk::Column::Position.lt(start.position + PAGE_BYTES))
        .limit(PAGE_CHUNKS)
        .all(db)
        .await?;
    let to_lines = |row: log_chunk::Model| Lines {
        first: row.line.cast_unsigned(),
        next: row.next_line.cast_unsigned(),
        text: row.text,
    };
    Ok(rows.into_iter().map(to_lines).collect())
}

fn gap_label(cause: GapCause, lines: u64) -> String {
    let megabytes = KEPT_EACH_END >> 20;
    match cause {
        GapCause::Cut => format!(
            "[{lines} lines were cut here: a log keeps its first and last {megabytes} MB]\n"
        ),
        GapCause::NotKept => format!(
            "[{lines} lines were not kept: the disk was nearly full, or the database refused them]\n"
        ),
    }
}

fn chunks_of(attempt: AttemptId) -> Select<log_chunk::Entity> {
    log_chunk::Entity::find().filter(log_chunk::Column::AttemptId.eq(attempt.0))
}

async fn last_chunk(db: &impl Db, attempt: AttemptId) -> Result<Option<log_chunk::Model>> {
    Ok(chunks_of(attempt)
        .order_by_desc(log_chunk::Column::Line)
        .one(db)
        .await?)
}
