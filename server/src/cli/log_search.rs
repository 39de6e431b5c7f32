//! Runs a search as a series of short calls, so that its matches are printed as they are found.

use std::io::{self, IsTerminal, Write};

use onbeat_model::{
    LogFilter, LogMatch, LogMatches, Page, Run, RunFilter, RunId, SpanDraft, Zone, searched_back_to,
};

use super::client::{Client, PAGE_SIZE};
use super::{output, wording};

/// How long each call searches.
const CALL_SECONDS: f64 = 0.2;

/// Hands `print` each matching run, up to `limit`.
pub async fn runs(
    client: &Client,
    filter: RunFilter,
    limit: usize,
    print: impl FnMut(Run) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut cursor = None;
    let next_page = async |size| {
        let filter = RunFilter {
            cursor,
            ..one_call(&filter, size)
        };
        let Page { items, next } = client.get("/runs", &filter).await?;
        cursor = next;
        Ok((items, next.map(RunId)))
    };
    follow(limit, next_page, print, "No runs were found.").await
}

/// Hands `print` each matching line, up to `limit`.
pub async fn lines(
    client: &Client,
    filter: RunFilter,
    limit: usize,
    print: impl FnMut(LogMatch) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut cursor = None;
    let next_page = async |size| {
        let filter = LogFilter::of_runs(one_call(&filter, size), cursor.take());
        let LogMatches { items, next } = client.get("/logs", &filter).await?;
        cursor = next;
        Ok((items, cursor.as_ref().map(|cursor| cursor.run)))
    };
    follow(limit, next_page, print, "No stored log has this text.").await
}

fn one_call(filter: &RunFilter, size: usize) -> RunFilter {
    RunFilter {
        within: Some(SpanDraft::Seconds(CALL_SECONDS)),
        limit: Some(size.min(PAGE_SIZE) as u32),
        ..filter.clone()
    }
}

/// `next_page` gives up to so many matches, and the run that the search has got to unless it has ended.
async fn follow<T>(
    limit: usize,
    mut next_page: impl AsyncFnMut(usize) -> anyhow::Result<(Vec<T>, Option<RunId>)>,
    mut print: impl FnMut(T) -> anyhow::Result<()>,
    if_none: &str,
) -> anyhow::Result<()> {
    let mut left = limit;
    loop {
        let page = next_page(left).await;
        show_progress("");
        let (matches, reached) = page?;
        left = left.saturating_sub(matches.len());
        matches.into_iter().try_for_each(&mut print)?;
        let Some(reached) = reached else {
            if left == limit {
                output::notice(if_none);
            }
            return Ok(());
        };
        let reached = wording::time(searched_back_to(reached), Zone::UTC);
        if left == 0 {
            output::notice(format_args!(
                "Stopped at {reached}. A higher --limit searches further back."
            ));
            return Ok(());
        }
        show_progress(&format!("Searched back to {reached}. Ctrl-C stops."));
    }
}

/// Replaces the terminal's last line. A file or a pipe gets nothing.
fn show_progress(text: &str) {
    let mut terminal = io::stderr().lock();
    if terminal.is_terminal() {
        _ = write!(terminal, "\r{:70}\r{text}", "");
    }
}
