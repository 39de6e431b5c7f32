//! A page of a search, which is sent while it is found.
//!
//! The reply is one JSON document, with each match on a line of its own. The search runs inside the reply's body, so it
//! keeps to the client's pace, and ends when the client hangs up.

use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderName;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use onbeat_model::OperationError;
use onbeat_operations::{Scan, Search};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use super::problem::Problem;
use super::streamed::Streamed;

/// A search that finds nothing sends a space this often, so that no proxy and no client takes it for dead.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(1);
/// Without this header, nginx would hold the matches back.
const BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");

pub async fn search_reply<S>(mut search: Search<S>) -> Result<Response, Problem>
where
    S: Scan<Match: Serialize, Cursor: Serialize>,
{
    // Only the first step can be refused with a status.
    let found = search.next_matches().await?.unwrap_or_default();
    let writer = Writer {
        search,
        found: found.into_iter(),
        separator: "",
    };
    let pieces = stream::try_unfold(Some(writer), async |writer| match writer {
        Some(writer) => writer.next_piece().await.map(Some),
        None => Ok(None),
    });
    let bytes = stream::iter([Ok(Body::from("{\"items\":[\n"))])
        .chain(pieces)
        .map_ok(Body::into_data_stream)
        .map_err(axum::Error::new)
        .try_flatten();
    let headers = [(CONTENT_TYPE, "application/json"), (BUFFERING, "no")];
    Ok((headers, Body::from_stream(bytes)).into_response())
}

struct Writer<S: Scan> {
    search: Search<S>,
    found: std::vec::IntoIter<S::Match>,
    /// What goes before the next match. A comma after each would keep its line open until another is found.
    separator: &'static str,
}

impl<S: Scan<Match: Serialize, Cursor: Serialize>> Writer<S> {
    /// Gives the writer back, unless the piece is the last.
    async fn next_piece(mut self) -> Result<(Body, Option<Self>), OperationError> {
        let silent_since = Instant::now();
        loop {
            if let Some(found) = self.found.next() {
                let line = [
                    self.separator.into(),
                    Streamed(found).into_body(),
                    "\n".into(),
                ];
                let line = stream::iter(line).flat_map(Body::into_data_stream);
                self.separator = ",";
                return Ok((Body::from_stream(line), Some(self)));
            }
            if silent_since.elapsed() >= KEEP_ALIVE_INTERVAL {
                return Ok((" ".into(), Some(self)));
            }
            let Some(found) = self.search.next_matches().await? else {
                let end = format!("],\"next\":{}}}\n", json!(self.search.cursor()));
                return Ok((end.into(), None));
            };
            self.found = found.into_iter();
        }
    }
}
