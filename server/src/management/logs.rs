//! The endpoints under `/joblog` that list runs, read a log and cancel a run.

use axum::response::Response;
use chrono::Timelike;
use html_escape::encode_text;
use onbeat_model::{AttemptId, JobId, LogQuery, RunFilter, RunState};
use serde_json::json;

use super::call::Call;
use super::log_rows::{self, Entry, Status};
use super::newest_runs::NewestRuns;
use super::paging::{MAX_ROWS, Paging};
use super::reply::{Reply, XxlError};

/// History may hold millions of runs, so the total counts only this many beyond the page.
const COUNTED_AHEAD: usize = 1000;
/// The most bytes of parameters and messages that are held for one page.
const MAX_PAGE_BYTES: usize = 32 << 20;

pub async fn list(call: Call) -> Result<Response, XxlError> {
    let paging = Paging::of(&call)?;
    let filter = filter(&call).await?;
    let status = match call.fields.number::<i32>("logStatus")? {
        Some(1) => Some(Status::Succeeded),
        Some(2) => Some(Status::Failed),
        Some(3) => Some(Status::Running),
        _ => None,
    };
    let states: Vec<_> = match status {
        Some(status) => RunState::ALL
            .iter()
            .copied()
            .filter(|state| status == (*state).into())
            .map(Some)
            .collect(),
        None => vec![None],
    };
    let wanted = paging.positions().end.min(MAX_ROWS) + COUNTED_AHEAD;
    let in_state = |state| RunFilter {
        state,
        ..filter.clone()
    };
    let mut runs = NewestRuns::new(&call, states.into_iter().map(in_state));
    let mut entries = Vec::new();
    let mut total = 0;
    let mut bytes = 0;
    while total < wanted
        && let Some(run) = runs.next(wanted - total).await?
    {
        let has_status = |entry: &Entry| status.is_none_or(|status| status == entry.state().into());
        let mut run_bytes = run.params.len() + run.message.len();
        for entry in Entry::of(run).filter(has_status) {
            if paging.positions().contains(&total) {
                bytes += std::mem::take(&mut run_bytes) + entry.message_bytes();
                entries.push(entry);
            }
            total += 1;
        }
        if bytes > MAX_PAGE_BYTES {
            return Err(XxlError::new(format!(
                "These rows hold more than {} MB. Ask for a smaller page.",
                MAX_PAGE_BYTES >> 20
            )));
        }
    }
    drop(runs);
    if total.min(paging.positions().end) > MAX_ROWS {
        return Err(XxlError::new(format!(
            "Pages reach the newest {MAX_ROWS} rows. Find older ones with filterTime."
        )));
    }
    Ok(paging.reply(&call, total, log_rows::rows(&call, entries).await?))
}

/// The `executorAddress` that scripts for 2.3 send is ignored, because the attempt knows its
/// executor.
pub async fn read(call: Call) -> Reply {
    let id: AttemptId = call.fields.required("logId")?;
    let from = call
        .fields
        .number::<u64>("fromLineNum")?
        .unwrap_or(1)
        .max(1);
    let run = call.operations.runs.of_attempt(&call.caller, id).await?;
    let query = LogQuery {
        item: None,
        attempt: Some(id),
        cursor: Some(from),
        tail: None,
    };
    let page = call
        .operations
        .logs
        .read(&call.caller, run.id, query)
        .await?;
    call.reply(json!({
        "fromLineNum": from,
        "toLineNum": page.next.unwrap_or(from).saturating_sub(1),
        "logContent": encode_text(&page.text),
        "end": page.next.is_none(),
        "isEnd": page.next.is_none(),
    }))
}

pub async fn kill(call: Call) -> Reply {
    let run = call
        .operations
        .runs
        .of_attempt(&call.caller, call.fields.id()?)
        .await?;
    call.operations.runs.cancel(&call.caller, run.id).await?;
    call.done()
}

async fn filter(call: &Call) -> Result<RunFilter, XxlError> {
    let malformed = || {
        XxlError::at(
            "filterTime",
            "Write it as in 2027-03-01 00:00:00 - 2027-03-01 23:59:59.",
        )
    };
    let range = call
        .fields
        .filled("filterTime")
        .map(|range| range.split_once(" - ").ok_or_else(malformed));
    let (from, to) = range.transpose()?.unzip();
    let mut filter = RunFilter {
        group: call.group().await?,
        job: call.fields.number::<JobId>("jobId")?.filter(|id| id.0 > 0),
        from: from.map(str::to_owned),
        to: to.map(str::to_owned),
        ..RunFilter::default()
    };
    let (from, to) = filter.range(call.zone).map_err(|_| malformed())?;
    // XXL-JOB keeps whole seconds, so all of the last one belongs to the range.
    let to = to.and_then(|to| to.with_nanosecond(999_000_000));
    filter.from = from.map(|from| from.to_rfc3339());
    filter.to = to.map(|to| to.to_rfc3339());
    Ok(filter)
}
