//! Searches runs and logs for a text. A search works only while it is asked for more matches, so dropping it stops it.

use onbeat_model::{
    InputError, LogCursor, LogFilter, LogMatch, MAX_SEARCH_LENGTH, OperationError, Run, RunFilter,
};
use onbeat_store::search::{LineMatch, LogSearch, Needle, RunSearch};
use onbeat_store::{Pool, Store, moves};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::view::view_runs;
use super::{Logs, Runs, filter};
use crate::caller::Caller;
use crate::runtime::Runtime;
use crate::workload::SearchPermit;

/// What a [`Search`] goes through.
pub trait Scan: Send + 'static {
    type Match: Send;
    type Cursor: Clone + PartialEq + Send;

    /// Says where the scan would go on, or gives `None` at its end.
    fn position(&self) -> Option<Self::Cursor>;

    /// Does a little of the work, and gives up to `limit` matches.
    fn advance(
        &mut self,
        db: &Pool,
        limit: usize,
    ) -> impl Future<Output = Result<Vec<Self::Match>, OperationError>> + Send;
}

/// One page of a search. It ends when it is full, when its time is up, or at the oldest run.
pub struct Search<S: Scan> {
    scan: S,
    page: PageBounds,
    first_cursor: Option<S::Cursor>,
    /// All matches before this have been given.
    cursor: Option<S::Cursor>,
}

struct PageBounds {
    store: Store,
    permit: SearchPermit,
    /// How many more matches the page takes.
    room: usize,
    deadline: Instant,
    shutdown: CancellationToken,
}

impl Runs {
    /// Begins a search of parameters, keys and results, which gives the newest runs first.
    pub async fn search(
        &self,
        caller: &Caller,
        filter: &RunFilter,
    ) -> Result<Search<RunSearch>, OperationError> {
        let needle = needle(filter)?;
        let page = PageBounds::of(filter, &self.store, &*self.runtime).await?;
        let db = self.store.readers();
        let filter = filter::resolve(db, caller, filter).await?;
        Ok(Search::new(
            RunSearch::open(db, &filter, needle).await?,
            page,
        ))
    }
}

impl Logs {
    /// Begins a search of the stored logs, which gives the newest run's last line first.
    pub async fn search(
        &self,
        caller: &Caller,
        filter: LogFilter,
    ) -> Result<Search<LogSearch>, OperationError> {
        let (runs, cursor) = filter.into_parts();
        let needle = needle(&runs)?;
        let page = PageBounds::of(&runs, &self.store, &*self.runtime).await?;
        let db = self.store.readers();
        let runs = filter::resolve(db, caller, &runs).await?;
        Ok(Search::new(
            LogSearch::open(db, runs, needle, cursor).await?,
            page,
        ))
    }
}

fn needle(filter: &RunFilter) -> Result<Needle, OperationError> {
    let text = filter
        .search_text()?
        .ok_or(InputError::Required.at("search"))?;
    let too_long = InputError::TooLong {
        max: MAX_SEARCH_LENGTH,
    };
    Ok(Needle::new(&text).ok_or(too_long.at("search"))?)
}

impl PageBounds {
    async fn of(
        filter: &RunFilter,
        store: &Store,
        runtime: &dyn Runtime,
    ) -> Result<Self, OperationError> {
        Ok(Self {
            room: filter.page_size()? as usize,
            deadline: Instant::now() + filter.search_time()?,
            store: store.clone(),
            shutdown: runtime.shutdown().clone(),
            permit: SearchPermit::take().await?,
        })
    }
}

impl<S: Scan> Search<S> {
    fn new(scan: S, page: PageBounds) -> Self {
        Self {
            first_cursor: scan.position(),
            cursor: scan.position(),
            scan,
            page,
        }
    }

    /// Searches for a few milliseconds, and gives what it has found, which is often nothing. Gives `None` once the page
    /// has ended.
    ///
    /// A page that has got anywhere does not fail. It ends there, so that the caller keeps its matches and can go on.
    pub async fn next_matches(&mut self) -> Result<Option<Vec<S::Match>>, OperationError> {
        let page = &mut self.page;
        let has_advanced = self.cursor != self.first_cursor;
        let is_time_up = Instant::now() >= page.deadline || page.shutdown.is_cancelled();
        if self.cursor.is_none() || page.room == 0 || (is_time_up && has_advanced) {
            return Ok(None);
        }
        let step = self.scan.advance(page.store.readers(), page.room);
        match page.permit.step(step).await {
            Ok(matches) => {
                page.room = page.room.saturating_sub(matches.len());
                self.cursor = self.scan.position();
                Ok(Some(matches))
            }
            Err(error) => {
                page.room = 0;
                has_advanced.then_some(None).ok_or(error)
            }
        }
    }

    /// Gives the cursor with which to go on after the matches so far, or `None` if nothing is left to search.
    pub fn cursor(&self) -> Option<S::Cursor> {
        self.cursor.clone()
    }
}

impl Scan for RunSearch {
    type Match = Run;
    type Cursor = i64;

    fn position(&self) -> Option<i64> {
        self.cursor().map(|run| run.0)
    }

    async fn advance(&mut self, db: &Pool, limit: usize) -> Result<Vec<Run>, OperationError> {
        let (records, places): (Vec<_>, Vec<_>) = self.step(db, limit).await?.into_iter().unzip();
        let mut runs = view_runs(db, &records).await?;
        for (run, found) in runs.iter_mut().zip(places) {
            run.found = Some(Box::new(found));
        }
        Ok(runs)
    }
}

impl Scan for LogSearch {
    type Match = LogMatch;
    type Cursor = LogCursor;

    fn position(&self) -> Option<LogCursor> {
        self.cursor()
    }

    async fn advance(&mut self, db: &Pool, limit: usize) -> Result<Vec<LogMatch>, OperationError> {
        let lines = self.step(db, limit).await?;
        let jobs = Vec::from_iter(lines.iter().map(|line| (line.run.job, line.run.group)));
        let names = moves::names(db, jobs).await?;
        let view = |line: LineMatch| {
            let LineMatch {
                run,
                attempt,
                item,
                number,
                text,
            } = line;
            let known_as = names
                .get(&(run.job, run.group))
                .cloned()
                .unwrap_or_default();
            LogMatch {
                run: run.id,
                job: run.job,
                job_name: known_as.name,
                group: known_as.group,
                scheduled_at: run.scheduled_at,
                attempt,
                item,
                line_number: number,
                text,
            }
        };
        Ok(lines.into_iter().map(view).collect())
    }
}
